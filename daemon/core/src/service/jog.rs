//! Driving one output by hand, briefly. It works during a fault too, which is when a technician needs it.

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::hardware::Output;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::Settings;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::ms;
use crate::machine::{AXES, Drive, Way};
use crate::port::{Done, Reply, Ticket};

const LONGEST_MS: u64 = 5000;

#[derive(Debug)]
pub struct Jog {
    pub output: Output,
    way: Way,
    until: Uptime,
    request: Ticket,
}

impl Jog {
    pub fn drive(&self, settings: &Settings) -> Drive {
        let motors = AXES.each_ref().map(|spec| (spec.motor == self.output).then_some(self.way));
        let coil = if self.output == Output::Coil { settings.grip.strong_volts } else { Volts::ZERO };
        Drive { power: self.output.is_power(), motors, coil }
    }
}

impl Cabinet {
    pub(super) fn begin_jog(
        &mut self,
        request: Ticket,
        output: Output,
        reverse: bool,
        millis: u64,
    ) -> Result<Activity, String> {
        if !self.setup.wiring.outputs.contains(output) {
            return Err(format!("{output} is not wired"));
        }
        if !(1..=LONGEST_MS).contains(&millis) {
            return Err(format!("a jog lasts 1 to {LONGEST_MS} ms, not {millis}"));
        }
        if output == Output::Coil && !self.cool {
            return Err("the coil must cool first".to_owned());
        }
        let way = if reverse { Way::Home } else { Way::Away };
        if let Some(axis) = self.machine.axes.iter().find(|axis| axis.spec().motor == output) {
            if axis.is_at_end(way, &self.inputs, &self.settings().motion) {
                return Err(format!("{output} is already at that end of its travel"));
            }
            // The gantry stays where it is put until service mode ends.
            self.homed = false;
            self.desk.open(self.clock.now());
        }
        let pull_in = if output.is_power() { self.settings().motion.gate_ms } else { 0 };
        Ok(Activity::Jog(Jog { output, way, until: self.clock.after(ms(pull_in + millis)), request }))
    }

    pub(crate) fn advance_jog(&mut self, jog: Jog) -> Activity {
        if jog.output.is_power() && !self.door_allows_movement() {
            return self.end_jog(jog, Err("it was stopped because the door opened".to_owned()));
        }
        if self.clock.reached(jog.until) { self.end_jog(jog, Ok(Done::Applied)) } else { Activity::Jog(jog) }
    }

    pub(crate) fn end_jog(&mut self, jog: Jog, reply: Reply) -> Activity {
        self.reply(jog.request, reply);
        Activity::Rest
    }
}
