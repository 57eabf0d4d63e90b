//! The motors and the coil together, behind the power gate. Their limits hold whatever a movement asks for.

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::TravelTimes;
use clawfleet_protocol::settings::Settings;

use super::axis::{Axis, Direction, X, Y, Z};
use super::coil::Coil;
use crate::clock::ms;
use crate::context::Context;
use crate::faults::Halt;

/// What a movement wants of the powered parts. The default is the safe state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drive {
    pub power: bool,
    pub motors: [Option<Direction>; 3],
    pub coil: Volts,
}

impl Drive {
    pub const fn powered(motors: [Option<Direction>; 3], coil: Volts) -> Self {
        Self { power: true, motors, coil }
    }
}

/// The values for the outputs of the powered parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerOutputs {
    pub motors: [f32; 3],
    pub coil_duty: f32,
    pub is_gate_on: bool,
}

#[derive(Debug)]
pub struct Mechanism {
    axes: [Axis; 3],
    coil: Coil,
    /// Since when the power gate has been toggling.
    gate: Option<Uptime>,
}

impl Mechanism {
    pub fn new(heat_ms: u64, now: Uptime) -> Self {
        Self { axes: [X, Y, Z].map(|index| Axis::new(index, now)), coil: Coil::new(heat_ms, now), gate: None }
    }

    pub fn axes(&self) -> &[Axis; 3] {
        &self.axes
    }

    pub fn travel_times(&self) -> TravelTimes {
        let [x, y, z] = self.axes.each_ref().map(|axis| u32::try_from(axis.travel_time()?.as_millis()).ok());
        TravelTimes { x, y, z }
    }

    pub fn forget_travel_times(&mut self) {
        self.axes.iter_mut().for_each(Axis::forget_travel_time);
    }

    pub fn coil(&self) -> &Coil {
        &self.coil
    }

    /// Brings the positions and the heat up to now, from the outputs that were in force.
    pub fn catch_up(&mut self, cx: &Context) {
        self.axes.iter_mut().for_each(|axis| axis.catch_up(cx.now(), cx.inputs()));
        self.coil.catch_up(cx.now(), &cx.settings().grip);
    }

    pub fn outputs(&self, settings: &Settings) -> PowerOutputs {
        PowerOutputs {
            motors: self.axes.each_ref().map(|axis| axis.output(&settings.motion)),
            coil_duty: self.coil.duty(&settings.grip),
            is_gate_on: self.gate.is_some(),
        }
    }

    /// Whether the gate's relay has had time to close.
    pub fn is_powered(&self, cx: &Context) -> bool {
        self.gate.is_some_and(|since| cx.clock().reached(since + ms(cx.settings().motion.gate_ms)))
    }

    /// Does what is wanted, as far as is safe. After a fault, the caller must call again with the default drive.
    pub fn drive(&mut self, cx: &Context, want: Drive) -> Result<(), Halt> {
        self.gate = want.power.then(|| self.gate.unwrap_or(cx.now()));
        let want = if self.is_powered(cx) { want } else { Drive::default() };
        let mut result = self.coil.drive(want.coil, cx.clock(), &cx.settings().grip);
        for (axis, direction) in self.axes.iter_mut().zip(want.motors) {
            result = result.and(axis.drive(direction, cx.clock(), cx.inputs(), &cx.settings().motion));
        }
        result
    }
}
