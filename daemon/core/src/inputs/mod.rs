//! From edges to what they mean. Everything here goes by the edges' own timestamps, so a late reader changes nothing.
//!
//! - `switch`: buttons, limits and other contacts.
//! - `pulse`: the money inputs.
//! - `own_pulses`: our own credit pulses on those inputs, in monitor mode.
//! - `prize_sensor`: the sensor in the prize chute.

mod own_pulses;
mod prize_sensor;
mod pulse;
mod switch;

use clawfleet_plugin::hardware::{Edge, Input, Signals, Wiring};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning::InputView;
use clawfleet_protocol::settings::SharedLine;
use clawfleet_protocol::settings::{MoneyInputs, Settings};
pub use own_pulses::OwnPulses;
pub use prize_sensor::{Passage, PrizeSensor};
pub use pulse::{Pulse, PulseReader, Verdict};
use switch::Switch;

use crate::clock::{Clock, ms};

/// Something that the inputs have made certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensed {
    /// A contact has been active for long enough not to be a spike.
    Pressed(Input),
    /// `slot` is the input's place in [`MoneyInputs::INPUTS`].
    Pulse {
        slot: usize,
        pulse: Pulse,
    },
    Passage(Passage),
    /// The hardware dropped edges of this input.
    Loss(Input),
}

#[derive(Debug)]
pub struct Inputs {
    wired: Signals<Input>,
    switches: [Switch; Input::COUNT],
    money: [PulseReader; 4],
    own_pulses: OwnPulses,
    prize_sensor: PrizeSensor,
}

impl Inputs {
    pub fn new(wiring: &Wiring, levels: Signals<Input>, now: Uptime) -> Self {
        let active = |input| wiring.inputs.contains(input) && levels.contains(input);
        Self {
            wired: wiring.inputs,
            switches: Input::ALL.map(|input| Switch::new(input, active(input), now)),
            money: MoneyInputs::INPUTS.map(|input| PulseReader::new(active(input), now)),
            own_pulses: OwnPulses::default(),
            prize_sensor: PrizeSensor::new(active(Input::Prize), now),
        }
    }

    pub fn on_edge(&mut self, edge: Edge, settings: &Settings, sensed: &mut Vec<Sensed>) {
        if !self.is_wired(edge.input) {
            return;
        }
        self.confirm(edge.at, &settings.money, sensed);
        if edge.after_loss {
            sensed.push(Sensed::Loss(edge.input));
        }
        self.switches[edge.input as usize].on_edge(edge.active, edge.at);
        if let Some(slot) = MoneyInputs::INPUTS.iter().position(|&input| input == edge.input) {
            let timing = settings.money.all()[slot];
            if let Some(rose) = self.money[slot].active_since().filter(|_| !edge.active)
                && settings.monitor.shared_line != SharedLine::None
                && self.own_pulses.is_ours(slot, settings.monitor.shared_line, rose, edge.at, ms(timing.min_ms))
            {
                return self.money[slot].discard_pulse();
            }
            self.read_money(slot, sensed, |reader, judged| reader.on_edge(edge, &timing, judged));
        } else if edge.input == Input::Prize {
            sensed.extend(self.prize_sensor.on_edge(edge, ms(settings.prize.max_ms)).map(Sensed::Passage));
        }
    }

    /// Confirms what time alone makes certain. The caller has given every edge up to now.
    pub fn catch_up(&mut self, clock: &Clock, money: &MoneyInputs, sensed: &mut Vec<Sensed>) {
        self.confirm(clock.now(), money, sensed);
        let verdicts = self.money.iter().zip(money.all()).filter_map(|(reader, timing)| reader.verdict_at(&timing));
        for time in self.switches.iter().filter_map(Switch::confirms_at).chain(verdicts) {
            clock.reached(time);
        }
    }

    /// Judges the pulses that still wait for quiet, because no more edges will be read.
    pub fn finish(&mut self, sensed: &mut Vec<Sensed>) {
        (0..self.money.len()).for_each(|slot| self.read_money(slot, sensed, PulseReader::end_burst));
    }

    fn read_money(
        &mut self,
        slot: usize,
        sensed: &mut Vec<Sensed>,
        read: impl FnOnce(&mut PulseReader, &mut Vec<Pulse>),
    ) {
        let mut judged = Vec::new();
        read(&mut self.money[slot], &mut judged);
        sensed.extend(judged.into_iter().map(|pulse| Sensed::Pulse { slot, pulse }));
    }

    fn confirm(&mut self, until: Uptime, money: &MoneyInputs, sensed: &mut Vec<Sensed>) {
        for (slot, timing) in money.all().iter().enumerate() {
            self.read_money(slot, sensed, |reader, judged| reader.catch_up(until, timing, judged));
        }
        for (input, switch) in Input::ALL.into_iter().zip(&mut self.switches) {
            if switch.confirm(until) == Some(true) {
                sensed.push(Sensed::Pressed(input));
            }
        }
    }

    /// `slot` is the input's place in [`MoneyInputs::INPUTS`].
    pub fn money(&self, slot: usize) -> &PulseReader {
        &self.money[slot]
    }

    pub fn own_pulses(&self) -> &OwnPulses {
        &self.own_pulses
    }

    pub fn own_pulses_mut(&mut self) -> &mut OwnPulses {
        &mut self.own_pulses
    }

    pub fn prize_sensor(&self) -> &PrizeSensor {
        &self.prize_sensor
    }

    pub fn is_wired(&self, input: Input) -> bool {
        self.wired.contains(input)
    }

    /// The level at this instant, spikes included.
    pub fn raw(&self, input: Input) -> bool {
        self.switches[input as usize].raw()
    }

    /// The level with spikes filtered out.
    pub fn is_on(&self, input: Input) -> bool {
        self.switches[input as usize].confirmed()
    }

    pub fn view(&self) -> Vec<InputView> {
        self.wired.iter().map(|input| self.switches[input as usize].view(input)).collect()
    }
}
