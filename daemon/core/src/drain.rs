//! Winding down for a restart, so that it voids no game and swallows no coin.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::secs;

/// A note that went in just before the inhibit rose is still read and stacked, and only then sent as pulses.
const QUIET: Duration = secs(3);
/// An acceptor that never stops must not put a restart off for ever.
const MAX_WAIT_FOR_QUIET: Duration = secs(60);

/// While there is one, coins are refused and nothing new begins. It is not in the books, so no boot can find it there.
#[derive(Debug)]
pub struct Drain {
    quiet_at: Uptime,
    give_up_at: Uptime,
    is_quiet: bool,
}

impl Drain {
    pub fn hear_money(&mut self, now: Uptime) {
        self.quiet_at = self.give_up_at.min(now + QUIET);
    }
}

impl Cabinet {
    /// Whether a drain has run its course: nothing moves, and no more money is on its way.
    pub fn is_drained(&self) -> bool {
        matches!(self.activity, Activity::Rest) && self.drain.as_ref().is_some_and(|drain| drain.is_quiet)
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    pub(crate) fn begin_drain(&mut self) {
        let (quiet_at, give_up_at) = (self.clock.after(QUIET), self.clock.after(MAX_WAIT_FOR_QUIET));
        self.drain.get_or_insert(Drain { quiet_at, give_up_at, is_quiet: false });
    }

    pub(crate) fn run_drain(&mut self) {
        if let Some(drain) = &mut self.drain {
            drain.is_quiet = self.clock.reached(drain.quiet_at);
        }
    }
}
