//! Draining and stopping.
//!
//! While the cabinet drains, it refuses coins and begins nothing new. A restart that waits for the drain therefore
//! voids no game and loses no coin. None of this is in the books, so the next boot starts without it.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;

use crate::clock::{Clock, secs};

/// A note that went in just before the inhibit rose is still read and stacked, and only then sent as pulses.
const QUIET: Duration = secs(3);
/// An acceptor that never stops must not put a restart off for ever.
const MAX_WAIT_FOR_QUIET: Duration = secs(60);

#[derive(Debug, Default)]
pub struct Shutdown {
    drain: Option<Drain>,
    is_restarting: bool,
    stop: Stop,
}

#[derive(Debug)]
struct Drain {
    quiet_at: Uptime,
    give_up_at: Uptime,
    is_quiet: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Stop {
    #[default]
    NotAsked,
    Asked,
    /// The last entry has been written.
    Done,
}

impl Shutdown {
    pub fn begin_drain(&mut self, clock: &Clock) {
        let (quiet_at, give_up_at) = (clock.after(QUIET), clock.after(MAX_WAIT_FOR_QUIET));
        self.drain.get_or_insert(Drain { quiet_at, give_up_at, is_quiet: false });
    }

    pub fn begin_restart(&mut self, clock: &Clock) {
        self.is_restarting = true;
        self.begin_drain(clock);
    }

    pub fn begin_stop(&mut self) {
        if self.stop == Stop::NotAsked {
            self.stop = Stop::Asked;
        }
    }

    pub fn finish_stop(&mut self) {
        self.stop = Stop::Done;
    }

    pub fn on_money_pulse(&mut self, now: Uptime) {
        if let Some(drain) = &mut self.drain {
            drain.quiet_at = drain.give_up_at.min(now + QUIET);
        }
    }

    pub fn advance(&mut self, clock: &Clock) {
        if let Some(drain) = &mut self.drain {
            drain.is_quiet = clock.reached(drain.quiet_at);
        }
    }

    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// Whether the cabinet is draining, and no more money is on its way.
    pub fn is_quiet(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.is_quiet)
    }

    pub fn is_restarting(&self) -> bool {
        self.is_restarting
    }

    /// Whether a stop has been asked for. It stays true once the cabinet has stopped.
    pub fn is_stopping(&self) -> bool {
        self.stop != Stop::NotAsked
    }

    pub fn has_stopped(&self) -> bool {
        self.stop == Stop::Done
    }
}
