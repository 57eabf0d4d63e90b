//! Finding home, and the self-test: each motor must then move off its home switch, and come back.

use std::time::Duration;

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::hardware::Input;

use super::axis::{Axis, AxisSpec, Direction, Z};
use super::mechanism::{Drive, Mechanism};
use crate::clock::{Clock, secs};
use crate::faults::Halt;
use crate::inputs::Inputs;

/// A switch that is still closed after its motor has run away from it for this long is not going to open.
const LEAVE_WITHIN: Duration = secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The claw goes up first, so that it is not dragged through the prizes.
    Raise,
    Return,
    Leave,
    ComeBack,
}

#[derive(Debug)]
pub struct Homing {
    stage: Stage,
    /// The far limits that were closed at the start. They may take a moment to open.
    began_at_far: [bool; 3],
    /// In a new cabinet, a motor that does not leave its switch may be wired backwards, and gets the fault for that.
    is_learning: bool,
    drive: Drive,
}

impl Homing {
    pub fn new(mechanism: &Mechanism, inputs: &Inputs, is_learning: bool) -> Self {
        let began_at_far = mechanism.axes().each_ref().map(|axis| inputs.is_on(axis.spec().far));
        Self { stage: Stage::Raise, began_at_far, is_learning, drive: Drive::default() }
    }

    pub fn drive(&self) -> Drive {
        self.drive
    }

    /// Returns whether homing is done.
    pub fn advance(&mut self, mechanism: &Mechanism, inputs: &Inputs, clock: &Clock) -> Result<bool, Halt> {
        for (axis, began_at_far) in mechanism.axes().iter().zip(self.began_at_far) {
            self.check_direction(axis, began_at_far, inputs, clock)?;
        }
        let home = mechanism.axes().each_ref().map(|axis| inputs.is_on(axis.spec().home));
        if self.stage == Stage::Raise && home[Z] {
            self.stage = Stage::Return;
        }
        self.stage = match (self.stage, home) {
            (Stage::Return, [true, true, true]) => Stage::Leave,
            (Stage::Leave, [false, false, false]) => Stage::ComeBack,
            (Stage::ComeBack, [true, true, true]) => return Ok(true),
            (stage, _) => stage,
        };
        let motors = match self.stage {
            Stage::Raise => [None, None, Some(Direction::Home)],
            Stage::Return | Stage::ComeBack => [Some(Direction::Home); 3],
            Stage::Leave => home.map(|home| home.then_some(Direction::Away)),
        };
        self.drive = Drive::powered(motors, Volts::ZERO);
        Ok(false)
    }

    /// With no far limit to run into, a motor that is wired backwards can only time out.
    pub fn interpret(&self, halt: Halt, mechanism: &Mechanism, inputs: &Inputs) -> Halt {
        let mut specs = mechanism.axes().iter().map(Axis::spec);
        match specs.find(|spec| self.is_learning && spec.timeout == halt.fault && !inputs.is_wired(spec.far)) {
            Some(spec) => reversed_or_jammed(spec, &halt.detail),
            None => halt,
        }
    }

    fn check_direction(&self, axis: &Axis, began_at_far: bool, inputs: &Inputs, clock: &Clock) -> Result<(), Halt> {
        let spec = axis.spec();
        let has_run =
            |direction| axis.running_since(direction).is_some_and(|since| clock.reached(since + LEAVE_WITHIN));
        let heading_home = axis.running_since(Direction::Home).is_some();
        if heading_home && inputs.is_on(spec.far) && !began_at_far {
            return Err(Halt::new(spec.reversed, format!("ran into {} on its way to {}", spec.far, spec.home)));
        }
        if inputs.is_on(spec.far) && has_run(Direction::Home) {
            return Err(reversed_or_jammed(spec, &stayed_closed(spec.far)));
        }
        if inputs.is_on(spec.home) && has_run(Direction::Away) {
            let seen = stayed_closed(spec.home);
            return Err(if self.is_learning {
                reversed_or_jammed(spec, &seen)
            } else {
                Halt::new(spec.home_stuck, seen)
            });
        }
        Ok(())
    }
}

fn stayed_closed(limit: Input) -> String {
    format!("{limit} stayed closed while the motor ran away from it")
}

/// When no switch changes, the core cannot tell a motor that runs the wrong way from one that cannot move.
fn reversed_or_jammed(spec: &AxisSpec, seen: &str) -> Halt {
    Halt::new(spec.reversed, format!("{seen} (reversed wiring, or a jammed or blocked {})", spec.part))
}
