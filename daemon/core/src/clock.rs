//! The time of one turn, and the deadline that the turn leads to. A *turn* is one call of `Cabinet::handle`.

use std::cell::Cell;
use std::time::Duration;

use clawfleet_plugin::time::{Uptime, earliest};

/// Every turn checks every timer again, and the check itself sets the deadline. So a timer cannot be checked and then
/// forgotten, and a cabinet with nothing to wait for has no deadline at all.
#[derive(Debug, Default)]
pub struct Clock {
    now: Uptime,
    deadline: Cell<Option<Uptime>>,
}

impl Clock {
    /// Starts a turn. Time never runs backwards.
    pub fn advance(&mut self, now: Uptime) {
        *self = Self { now: self.now.max(now), deadline: Cell::new(None) };
    }

    pub fn now(&self) -> Uptime {
        self.now
    }

    pub fn after(&self, duration: Duration) -> Uptime {
        self.now + duration
    }

    /// Whether `time` has come. If it has not, there will be a turn when it does.
    pub fn reached(&self, time: Uptime) -> bool {
        if time > self.now {
            self.deadline.set(earliest([self.deadline.get(), Some(time)]));
        }
        time <= self.now
    }

    pub fn wake_in(&self, duration: Duration) {
        self.reached(self.after(duration));
    }

    pub fn deadline(&self) -> Option<Uptime> {
        self.deadline.get()
    }
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
