//! Blinking the lamp and the displays, so that somebody can pick this cabinet out of a row.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;

use crate::clock::{Clock, ms};

const BLINK: Duration = ms(400);

/// When the blinking began, and when it ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beacon(Option<(Uptime, Uptime)>);

impl Beacon {
    pub fn start(&mut self, now: Uptime, duration: Duration) {
        self.0 = Some((now, now + duration));
    }

    /// Whether this is the bright half of a blink. The result is `None` while the cabinet is not blinking.
    pub fn phase(&mut self, clock: &Clock) -> Option<bool> {
        self.0 = self.0.filter(|&(_, until)| !clock.reached(until));
        let (since, _) = self.0?;
        let blink = (clock.now().since(since).as_millis() / BLINK.as_millis()) as u32;
        clock.reached(since + BLINK * (blink + 1));
        Some(blink.is_multiple_of(2))
    }
}
