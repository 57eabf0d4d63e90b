//! The core and its hardware: edges go straight in, and outputs straight out, with nothing in between that can wait.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_core::{Ask, Cabinet, Cue, Effect, Reply, Stimulus, Ticket};
use clawfleet_plugin::hardware::{Device, Display, Edge, Output, Signals};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_protocol::event::Event;

use crate::recorder::{Recorder, Recording};

/// Half a period of the power gate's square wave. A charge pump turns it into a closed relay; a line that stays
/// high or low, because this loop has stopped, opens it.
const GATE_STEP: Duration = Duration::from_millis(10);
/// Hardware that cannot be read may say for ever that it has something to read.
const READ_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Toggled,
    /// Held high, so that virtual time need not stop at every edge.
    Steady,
}

/// An effect that takes more than the hardware, and that the controller's owner carries out.
#[derive(Clone, Debug, PartialEq)]
pub enum IoEffect {
    Record(Event),
    Ask(Ticket, Ask),
    Reply(Ticket, Reply),
    Cue(Cue),
}

#[derive(Debug)]
pub struct Controller {
    cabinet: Cabinet,
    device: Device,
    recorder: Recorder,
    gate: Gate,
    /// While the gate toggles: its level, and when that changes next.
    toggling: Option<(bool, Uptime)>,
    read_again_at: Option<Uptime>,
    failing_outputs: Signals<Output>,
    failing_displays: Signals<Display>,
    io_effects: VecDeque<IoEffect>,
    /// What the hardware has had to say about the last outputs.
    reports: VecDeque<Stimulus<'static>>,
    /// Kept between turns for their capacity.
    edges: Vec<Edge>,
    effects: Vec<Effect>,
}

impl Controller {
    /// Takes a cabinet that has just booted with this device's wiring and levels.
    pub fn new(cabinet: Cabinet, device: Device, gate: Gate, now: Uptime) -> Self {
        Self {
            recorder: Recorder::new(&cabinet, &device, now),
            cabinet,
            device,
            gate,
            toggling: None,
            read_again_at: None,
            failing_outputs: Signals::default(),
            failing_displays: Signals::default(),
            io_effects: VecDeque::new(),
            reports: VecDeque::new(),
            edges: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub fn cabinet(&self) -> &Cabinet {
        &self.cabinet
    }

    pub fn device(&mut self) -> &mut Device {
        &mut self.device
    }

    pub fn into_device(self) -> Device {
        self.device
    }

    /// Whether the device's descriptor is worth waiting on.
    pub fn is_reading(&self) -> bool {
        self.read_again_at.is_none()
    }

    /// When [`poll`](Self::poll) is due, if the device's descriptor stays quiet.
    pub fn deadline(&self) -> Option<Uptime> {
        let device = self.read_again_at.or_else(|| self.device.deadline());
        earliest([self.cabinet.deadline(), device, self.toggling.map(|(_, next)| next)])
    }

    /// Reads the inputs, and does what is due. Call it before any [`turn`](Self::turn) at the same time.
    pub fn poll(&mut self, now: Uptime) {
        let mut edges = std::mem::take(&mut self.edges);
        self.read_again_at = self.read_again_at.filter(|&retry| now < retry);
        if self.is_reading()
            && let Err(reason) = self.device.read(now, &mut edges)
        {
            self.read_again_at = Some(now + READ_RETRY);
            self.reports.push_back(Stimulus::ReadFailed(reason));
        }
        if let Some((level, _)) = self.toggling.filter(|(_, next)| *next <= now) {
            self.toggling = Some((!level, now + GATE_STEP));
            self.set(Output::PowerGate, f32::from(u8::from(!level)), now);
        }
        self.recorder.edges(&edges);
        self.turn(now, Stimulus::Edges(&edges));
        edges.clear();
        self.edges = edges;
    }

    pub fn turn(&mut self, now: Uptime, stimulus: Stimulus<'_>) {
        let mut effects = std::mem::take(&mut self.effects);
        self.cabinet.handle(now, stimulus, &mut effects);
        loop {
            effects.drain(..).for_each(|effect| self.carry_out(effect, now));
            let Some(report) = self.reports.pop_front() else { break };
            self.cabinet.handle(now, report, &mut effects);
        }
        self.effects = effects;
        self.recorder.observe(&self.cabinet, &self.device, now);
    }

    pub fn next_io_effect(&mut self) -> Option<IoEffect> {
        self.io_effects.pop_front()
    }

    /// A copy of the flight record, up to now.
    pub fn recording(&self, now: Uptime) -> Recording {
        self.recorder.recording(now)
    }

    fn carry_out(&mut self, effect: Effect, now: Uptime) {
        match effect {
            Effect::Set(output, value) => {
                if output == Output::PowerGate && self.gate == Gate::Toggled {
                    self.toggling = (value > 0.0).then(|| (true, now + GATE_STEP));
                }
                self.set(output, value, now);
            }
            Effect::Show(display, text) => {
                let result = self.device.show(display, &text);
                if result.is_err() != self.failing_displays.contains(display) {
                    self.failing_displays.set(display, result.is_err());
                    self.reports.push_back(Stimulus::Display(display, result));
                }
            }
            Effect::Record(event) => {
                self.recorder.event(&event, now);
                self.io_effects.push_back(IoEffect::Record(event));
            }
            Effect::Cue(cue) => self.io_effects.push_back(IoEffect::Cue(cue)),
            Effect::Ask(ticket, ask) => self.io_effects.push_back(IoEffect::Ask(ticket, ask)),
            Effect::Reply(ticket, reply) => self.io_effects.push_back(IoEffect::Reply(ticket, reply)),
        }
    }

    fn set(&mut self, output: Output, value: f32, now: Uptime) {
        let result = self.device.set(output, value, now);
        // Every failure is reported: a fault that has been cleared must come back if its cause is still there.
        if result.is_err() || self.failing_outputs.contains(output) {
            self.failing_outputs.set(output, result.is_err());
            self.reports.push_back(Stimulus::Output(output, result));
        }
    }
}
