//! Shaking the cabinet: warnings, and then a timed lockout. A tilt never refunds a game.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble;

use crate::clock::secs;
use crate::context::Context;
use crate::faults;

/// After one bump the pendulum swings on, and touches its ring more often than this. A longer pause means a new bump.
const SWING: Duration = secs(1);
/// The pendulum is at rest by this time. Touches that go on for longer are steady shaking, which counts once a second.
const AT_REST_AFTER: Duration = secs(4);
/// Warnings expire after this long without a shake, and when a game starts.
const WARNINGS_EXPIRE_AFTER: Duration = secs(60);
const WARNING_SHOWN: Duration = secs(2);

#[derive(Debug, Default)]
pub struct Tilt {
    warnings: u64,
    /// The last touch that counted as a shake.
    last_shake: Option<Uptime>,
    /// The first and the last touch since the pendulum was at rest.
    swinging: Option<(Uptime, Uptime)>,
}

/// What one touch of the tilt switch has led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Shake {
    Nothing,
    Warning,
    /// The caller must open the claw.
    Lockout,
}

impl Tilt {
    pub fn reset_warnings(&mut self) {
        self.warnings = 0;
    }

    /// Until when the last warning is shown.
    pub fn warning_until(&self) -> Option<Uptime> {
        self.last_shake.filter(|_| self.warnings > 0).map(|shaken| shaken + WARNING_SHOWN)
    }

    pub fn on_touch(&mut self, cx: &mut Context, is_ignored: bool) -> Shake {
        let now = cx.now();
        if !self.is_new_shake(now) || is_ignored {
            return Shake::Nothing;
        }
        let quiet = self.last_shake.replace(now).map_or(Duration::MAX, |shaken| now.since(shaken));
        if cx.has(Trouble::Tilt) {
            return Shake::Nothing;
        }
        self.warnings = if quiet < WARNINGS_EXPIRE_AFTER { self.warnings + 1 } else { 1 };
        let lockout = self.warnings > cx.settings().tilt.warnings;
        if lockout || cx.has_room() {
            cx.write(Event::Tilt { lockout });
        }
        if !lockout {
            return Shake::Warning;
        }
        faults::raise(cx, Trouble::Tilt, &format!("shake {} came after its warnings", self.warnings));
        self.reset_warnings();
        Shake::Lockout
    }

    /// The lockout runs from the last shake. A power cut starts it again.
    pub fn advance(&mut self, cx: &mut Context) {
        if cx.has(Trouble::Tilt) {
            let shaken = *self.last_shake.get_or_insert(cx.now());
            if cx.clock().reached(shaken + secs(cx.settings().tilt.lockout_s)) {
                faults::resolve(cx, Trouble::Tilt);
            }
        }
    }

    /// Takes a touch of the ring, and returns whether it is more than the swing after an earlier bump.
    fn is_new_shake(&mut self, now: Uptime) -> bool {
        let began = self.swinging.filter(|(_, last)| now.since(*last) < SWING).map(|(began, _)| began);
        self.swinging = Some((began.unwrap_or(now), now));
        began.is_none_or(|began| {
            now.since(began) >= AT_REST_AFTER && self.last_shake.is_none_or(|shaken| now.since(shaken) >= SWING)
        })
    }
}
