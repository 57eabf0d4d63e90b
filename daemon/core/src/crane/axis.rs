//! One motor and its limit switches: speed, soft start, the pause before reversing, and the run timeout.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::Motion;
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{Clock, ms};
use crate::faults::Halt;
use crate::inputs::Inputs;

pub const X: usize = 0;
pub const Y: usize = 1;
pub const Z: usize = 2;

/// A soft start begins at this share of the set speed, in thousandths; much less would not turn the motor.
const FIRST_STEP: u32 = 400;
const FULL: u32 = 1000;
const RAMP_STEP: Duration = ms(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Home,
    Away,
}

/// The signals, faults and setting that belong to one axis.
#[derive(Debug)]
pub struct AxisSpec {
    /// What the motor moves, for messages.
    pub part: &'static str,
    pub motor: Output,
    pub home: Input,
    pub far: Input,
    pub timeout: Trouble,
    pub reversed: Trouble,
    pub conflict: Trouble,
    pub home_stuck: Trouble,
    pub reversed_key: &'static str,
}

pub const AXES: [AxisSpec; 3] = [
    AxisSpec {
        part: "gantry",
        motor: Output::MotorX,
        home: Input::LimitLeft,
        far: Input::LimitRight,
        timeout: Trouble::MotorXTimeout,
        reversed: Trouble::MotorXReversed,
        conflict: Trouble::LimitXConflict,
        home_stuck: Trouble::LimitLeftStuck,
        reversed_key: "motion.x_reversed",
    },
    AxisSpec {
        part: "gantry",
        motor: Output::MotorY,
        home: Input::LimitFront,
        far: Input::LimitBack,
        timeout: Trouble::MotorYTimeout,
        reversed: Trouble::MotorYReversed,
        conflict: Trouble::LimitYConflict,
        home_stuck: Trouble::LimitFrontStuck,
        reversed_key: "motion.y_reversed",
    },
    AxisSpec {
        part: "hoist",
        motor: Output::MotorZ,
        home: Input::LimitTop,
        far: Input::LimitBottom,
        timeout: Trouble::MotorZTimeout,
        reversed: Trouble::MotorZReversed,
        conflict: Trouble::LimitZConflict,
        home_stuck: Trouble::LimitTopStuck,
        reversed_key: "motion.z_reversed",
    },
];

#[derive(Debug)]
pub struct Axis {
    index: usize,
    /// The direction in which the motor is told to run, and since when. A spike on a limit does not end a run.
    run: Option<(Direction, Uptime)>,
    /// The motor's output now, in thousandths of its set speed.
    speed_share: u32,
    /// The direction in which the motor last turned, and the last moment at which it did.
    last_turned: Option<(Direction, Uptime)>,
    /// How far the axis is from home. It is estimated from how long the motor has run, as time at the set speed.
    position: Duration,
    /// How far the axis has gone in one direction, across stops, so that a player's short pushes also reach the timeout.
    pushed: Duration,
    /// How far the axis has gone in this run, if the run began at the far switch and leads home.
    returning: Option<Duration>,
    /// The length of the last such run that reached the home switch.
    travel_time: Option<Duration>,
    updated: Uptime,
}

impl Axis {
    pub fn new(index: usize, now: Uptime) -> Self {
        Self {
            index,
            run: None,
            speed_share: 0,
            last_turned: None,
            position: Duration::ZERO,
            pushed: Duration::ZERO,
            returning: None,
            travel_time: None,
            updated: now,
        }
    }

    pub fn spec(&self) -> &'static AxisSpec {
        &AXES[self.index]
    }

    pub fn position(&self) -> Duration {
        self.position
    }

    pub fn travel_time(&self) -> Option<Duration> {
        self.travel_time
    }

    pub fn forget_travel_time(&mut self) {
        self.travel_time = None;
    }

    /// Since when the motor has been told to run in this direction.
    pub fn running_since(&self, direction: Direction) -> Option<Uptime> {
        self.run.filter(|(running, _)| *running == direction).map(|(_, since)| since)
    }

    pub fn catch_up(&mut self, now: Uptime, inputs: &Inputs) {
        let moved = now.since(self.updated).saturating_mul(self.speed_share) / FULL;
        self.updated = now;
        if let Some((direction, _)) = self.run.filter(|_| self.speed_share > 0) {
            self.position =
                if direction == Direction::Away { self.position + moved } else { self.position.saturating_sub(moved) };
            self.pushed += moved;
            self.returning = self.returning.map(|distance| distance + moved);
            self.last_turned = Some((direction, now));
        }
        if inputs.is_on(self.spec().home) && self.running_since(Direction::Away).is_none() {
            self.position = Duration::ZERO;
        }
    }

    /// Whether the axis can go no further in this direction.
    pub fn is_at_end(&self, direction: Direction, inputs: &Inputs, motion: &Motion) -> bool {
        inputs.is_on(self.limit(direction))
            || (direction == Direction::Away
                && self.travel(inputs, motion).is_some_and(|travel| self.position >= travel))
    }

    /// Runs the motor in one direction, or stops it.
    pub fn drive(
        &mut self,
        want: Option<Direction>,
        clock: &Clock,
        inputs: &Inputs,
        motion: &Motion,
    ) -> Result<(), Halt> {
        self.speed_share = 0;
        if self.last_turned.is_some_and(|(direction, _)| self.is_at_end(direction, inputs, motion)) {
            self.pushed = Duration::ZERO;
        }
        let Some(direction) = want.filter(|&direction| !self.is_at_end(direction, inputs, motion)) else {
            let returned = self.returning.take().filter(|_| inputs.is_on(self.spec().home));
            (self.run, self.travel_time) = (None, returned.or(self.travel_time));
            return Ok(());
        };
        if let Some((_, stopped)) = self.last_turned.filter(|(last, _)| *last != direction) {
            if !clock.reached(stopped + ms(motion.reverse_pause_ms)) {
                self.run = None;
                return Ok(());
            }
            self.pushed = Duration::ZERO;
        }
        if self.running_since(direction).is_none() {
            self.returning = (direction == Direction::Home && inputs.is_on(self.spec().far)).then_some(Duration::ZERO);
        }
        let since = self.running_since(direction).unwrap_or(clock.now());
        self.run = Some((direction, since));
        let timeout = ms(motion.timeout_ms);
        if clock.reached(since + timeout) || self.pushed >= timeout {
            return self.time_out(direction, clock, inputs, motion);
        }
        // A limit or a short circuit stops the motor at once. If it was only a spike, the run goes on.
        if !inputs.raw(self.limit(direction)) && !inputs.raw(Input::DriverFault) {
            self.speed_share = self.ramp(since, clock, motion);
            self.wake_after(timeout - self.pushed, clock);
            if let Some(travel) = self.travel(inputs, motion).filter(|_| direction == Direction::Away) {
                self.wake_after(travel - self.position, clock);
            }
        }
        Ok(())
    }

    /// Asks for a turn when the motor will have moved this far.
    pub fn wake_after(&self, distance: Duration, clock: &Clock) {
        if let Some(time) = distance.saturating_mul(FULL).checked_div(self.speed_share) {
            clock.wake_in(time + Duration::from_micros(1));
        }
    }

    /// The value for the motor's output: negative is toward home, unless the motor is wired the other way round.
    pub fn output(&self, motion: &Motion) -> f32 {
        let Some((direction, _)) = self.run.filter(|_| self.speed_share > 0) else { return 0.0 };
        let speed = [motion.x_speed, motion.y_speed, motion.z_speed][self.index];
        let duty = (u64::from(self.speed_share) * speed) as f32 / (FULL * 100) as f32;
        if (direction == Direction::Home) == self.is_reversed(motion) { duty } else { -duty }
    }

    pub fn is_reversed(&self, motion: &Motion) -> bool {
        [motion.x_reversed, motion.y_reversed, motion.z_reversed][self.index]
    }

    fn limit(&self, direction: Direction) -> Input {
        if direction == Direction::Home { self.spec().home } else { self.spec().far }
    }

    /// How far from home the axis may go, unless a limit switch alone decides that.
    fn travel(&self, inputs: &Inputs, motion: &Motion) -> Option<Duration> {
        if self.index == Z {
            return motion.cord_ms.map(ms);
        }
        (!inputs.is_wired(self.spec().far)).then(|| ms([motion.x_travel_ms, motion.y_travel_ms][self.index]))
    }

    fn ramp(&self, since: Uptime, clock: &Clock, motion: &Motion) -> u32 {
        let (ramp, elapsed) = (ms(motion.soft_start_ms), clock.now().since(since));
        if elapsed >= ramp {
            return FULL;
        }
        let steps = (elapsed.as_millis() / RAMP_STEP.as_millis()) as u32;
        clock.reached(since + ramp.min(RAMP_STEP * (steps + 1)));
        FIRST_STEP + ((RAMP_STEP * steps * (FULL - FIRST_STEP)).as_millis() / ramp.as_millis()) as u32
    }

    fn time_out(&mut self, direction: Direction, clock: &Clock, inputs: &Inputs, motion: &Motion) -> Result<(), Halt> {
        (self.run, self.pushed, self.returning) = (None, Duration::ZERO, None);
        let limit = self.limit(direction);
        match self.travel(inputs, motion).filter(|_| !inputs.is_wired(limit)) {
            // With no switch to reach, the end of the allowed time is simply the end of the travel.
            Some(travel) => {
                self.position = travel;
                clock.wake_in(Duration::from_micros(1));
                Ok(())
            }
            None => {
                let seconds = ms(motion.timeout_ms).as_secs_f32();
                Err(Halt::new(self.spec().timeout, format!("ran {seconds} s without reaching {limit}")))
            }
        }
    }
}
