//! Shaking the cabinet: warnings, and then a timed lockout. It never refunds a game.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::{Clock, secs};

/// After one bump the pendulum swings on, and touches its ring more often than this. A longer pause means a new bump.
const SWING: Duration = secs(1);
/// It has come to rest by this time. Touches that go on for longer are steady shaking, which counts once a second.
const SETTLE: Duration = secs(4);
/// Warnings lapse after this long without a shake, and when a game starts.
const LAPSE: Duration = secs(60);
const WARNING_SHOWN: Duration = secs(2);

#[derive(Debug, Default)]
pub struct Tilt {
    warnings: u64,
    /// The last touch that counted as a shake.
    last_shake: Option<Uptime>,
    /// The first and the last touch since the pendulum was at rest.
    swinging: Option<(Uptime, Uptime)>,
}

impl Tilt {
    pub fn forgive(&mut self) {
        self.warnings = 0;
    }

    /// Takes a touch of the ring, and returns whether it is a new shake.
    fn touch(&mut self, now: Uptime) -> bool {
        let began = self.swinging.filter(|(_, last)| now.since(*last) < SWING).map(|(began, _)| began);
        self.swinging = Some((began.unwrap_or(now), now));
        began.is_none_or(|began| {
            now.since(began) >= SETTLE && self.last_shake.is_none_or(|shaken| now.since(shaken) >= SWING)
        })
    }

    pub fn is_warning(&self, clock: &mut Clock) -> bool {
        self.warnings > 0 && self.last_shake.is_some_and(|shaken| !clock.reached(shaken + WARNING_SHOWN))
    }
}

impl Cabinet {
    pub(crate) fn on_shake(&mut self) {
        let now = self.clock.now();
        let quiet = self.tilt.last_shake.map_or(Duration::MAX, |shaken| now.since(shaken));
        // A technician with the door open is bound to knock it.
        if !self.tilt.touch(now) || self.is_game_paused() || (self.desk.is_open() && self.books().game.is_none()) {
            return;
        }
        self.tilt.last_shake = Some(now);
        if self.has(Trouble::Tilt) {
            return;
        }
        self.tilt.warnings = if quiet < LAPSE { self.tilt.warnings + 1 } else { 1 };
        let lockout = self.tilt.warnings > self.settings().tilt.warnings;
        if lockout || !self.record.is_crowded() {
            self.write(Event::Tilt { lockout });
        }
        if !lockout {
            return self.lamp.flash(now);
        }
        if let Activity::Game(game) = &mut self.activity
            && game.state() != State::Start
        {
            game.tilt(now);
        }
        self.raise(Trouble::Tilt, &format!("shake {} came after its warnings", self.tilt.warnings));
        self.tilt.forgive();
    }

    /// The lockout runs from the last shake. A power cut starts it again.
    pub(crate) fn run_tilt(&mut self) {
        if self.has(Trouble::Tilt) {
            let shaken = *self.tilt.last_shake.get_or_insert(self.clock.now());
            if self.clock.reached(shaken + secs(self.settings().tilt.lockout_s)) && !self.record.is_crowded() {
                self.clear(Trouble::Tilt, "");
            }
        }
    }
}
