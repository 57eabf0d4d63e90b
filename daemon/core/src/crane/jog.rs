//! Driving one output by hand, briefly. A jog also works during a fault, which is when a technician needs it.

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::hardware::Output;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::Settings;

use super::axis::{AXES, Direction};
use super::mechanism::{Drive, Mechanism};
use crate::clock::ms;
use crate::context::Context;
use crate::port::Ticket;

const LONGEST_MS: u64 = 5000;

#[derive(Debug)]
pub struct Jog {
    output: Output,
    direction: Direction,
    until: Uptime,
    request: Ticket,
}

impl Jog {
    pub fn new(cx: &Context, request: Ticket, output: Output, reverse: bool, millis: u64) -> Result<Self, String> {
        if !cx.setup().wiring.outputs.contains(output) {
            return Err(format!("{output} is not wired"));
        }
        if !(1..=LONGEST_MS).contains(&millis) {
            return Err(format!("a jog lasts 1 to {LONGEST_MS} ms, not {millis}"));
        }
        let direction = if reverse { Direction::Home } else { Direction::Away };
        let gate_ms = if output.is_power() { cx.settings().motion.gate_ms } else { 0 };
        Ok(Self { output, direction, until: cx.clock().after(ms(gate_ms + millis)), request })
    }

    pub fn output(&self) -> Output {
        self.output
    }

    /// The request that is answered when the jog ends.
    pub fn request(&self) -> Ticket {
        self.request
    }

    pub fn runs_motor(&self) -> bool {
        AXES.iter().any(|spec| spec.motor == self.output)
    }

    /// Whether the jog would run a motor that can go no further.
    pub fn is_at_end(&self, cx: &Context, mechanism: &Mechanism) -> bool {
        let axis = mechanism.axes().iter().find(|axis| axis.spec().motor == self.output);
        axis.is_some_and(|axis| axis.is_at_end(self.direction, cx.inputs(), &cx.settings().motion))
    }

    pub fn is_over(&self, cx: &Context) -> bool {
        cx.clock().reached(self.until)
    }

    pub fn drive(&self, settings: &Settings) -> Drive {
        let motors = AXES.each_ref().map(|spec| (spec.motor == self.output).then_some(self.direction));
        let coil = if self.output == Output::Coil { settings.grip.strong_volts } else { Volts::ZERO };
        Drive { power: self.output.is_power(), motors, coil }
    }
}
