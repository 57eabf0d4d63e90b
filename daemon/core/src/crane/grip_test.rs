//! The grip test: the claw holds a real prize above the chute, and the voltage steps down until the prize drops.
//!
//! A person holds the prize in the open claw, and presses the play button to close it. The prize sensor sees the drop,
//! or the person presses the button again. No motor runs.

use std::time::Duration;

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning::{GripResult, GripTestStep};
use clawfleet_protocol::settings::GripSettings;

use super::mechanism::Drive;
use crate::clock::{ms, secs};
use crate::context::Context;

const WAIT_FOR_BUTTON: Duration = secs(60);
/// The person lets go of the prize in the first step.
const FIRST_STEP: Duration = secs(3);
/// A prize that slips has reached the sensor within this time.
const STEP: Duration = secs(1);
/// With a lower `grip.max_on_ms`, the steps would be too large to tell anything.
pub const MIN_ON_MS: u64 = 10_000;

#[derive(Debug)]
pub struct GripTest {
    step: GripTestStep,
    since: Uptime,
    held_volts: Option<Volts>,
    is_pressed: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Running,
    /// Nobody has pressed the button.
    Abandoned,
    Finished(GripResult),
}

impl GripTest {
    pub fn new(now: Uptime) -> Self {
        Self { step: GripTestStep::Open, since: now, held_volts: None, is_pressed: false }
    }

    pub fn step(&self) -> GripTestStep {
        self.step
    }

    pub fn press(&mut self) {
        self.is_pressed = true;
    }

    pub fn drive(&self) -> Drive {
        match self.step {
            GripTestStep::Open => Drive::default(),
            GripTestStep::Holding(volts) => Drive::powered([None; 3], volts),
        }
    }

    pub fn advance(&mut self, cx: &Context) -> Progress {
        let (grip, is_pressed) = (&cx.settings().grip, std::mem::take(&mut self.is_pressed));
        let finished = |held_volts, dropped_volts| Progress::Finished(GripResult { held_volts, dropped_volts });
        let has_dropped =
            is_pressed || cx.inputs().prize_sensor().blocked_since().is_some_and(|since| since > self.since);
        let next = match self.step {
            GripTestStep::Open if is_pressed => grip.strong_volts,
            GripTestStep::Open if cx.clock().reached(self.since + WAIT_FOR_BUTTON) => return Progress::Abandoned,
            GripTestStep::Open => return Progress::Running,
            GripTestStep::Holding(volts) if has_dropped => return finished(self.held_volts, Some(volts)),
            GripTestStep::Holding(_) if !cx.clock().reached(self.since + self.length()) => return Progress::Running,
            GripTestStep::Holding(volts) if volts <= Volts::MIN_GRIP => return finished(Some(volts), None),
            GripTestStep::Holding(volts) => {
                self.held_volts = Some(volts);
                Volts::from_millivolts(volts.millivolts().saturating_sub(decrement_mv(grip))).max(Volts::MIN_GRIP)
            }
        };
        (self.step, self.since) = (GripTestStep::Holding(next), cx.now());
        cx.clock().wake_in(self.length());
        Progress::Running
    }

    fn length(&self) -> Duration {
        if self.held_volts.is_none() { FIRST_STEP } else { STEP }
    }
}

/// The fewest whole volts with which the last step ends before the coil's time is up.
fn decrement_mv(grip: &GripSettings) -> u32 {
    let steps = ms(grip.max_on_ms).saturating_sub(FIRST_STEP + STEP).as_secs().max(1) as u32;
    grip.strong_volts.millivolts().saturating_sub(Volts::MIN_GRIP.millivolts()).div_ceil(steps * 1000).max(1) * 1000
}
