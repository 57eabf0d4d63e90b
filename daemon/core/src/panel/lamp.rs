//! The lamp: lit while there is a game to play, and flashing now and then to attract players.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;

use crate::clock::{Clock, ms, secs};

const BLINK: Duration = ms(150);
const BLINKS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LampMode {
    Dark,
    Lit,
    Attract,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Lamp {
    flashing_since: Option<Uptime>,
    waiting_since: Option<Uptime>,
    has_attracted: bool,
}

impl Lamp {
    pub fn flash(&mut self, now: Uptime) {
        self.flashing_since = Some(now);
    }

    /// Whether the lamp has begun to flash for attention since the last call.
    pub fn take_attract(&mut self) -> bool {
        std::mem::take(&mut self.has_attracted)
    }

    pub fn is_lit(&mut self, mode: LampMode, attract_s: u64, clock: &Clock) -> bool {
        let now = clock.now();
        self.waiting_since = (mode == LampMode::Attract && attract_s > 0).then(|| self.waiting_since.unwrap_or(now));
        if self.waiting_since.is_some_and(|since| clock.reached(since + secs(attract_s))) {
            (self.waiting_since, self.flashing_since) = (Some(now), Some(now));
            self.has_attracted = true;
        }
        self.flashing_since = self.flashing_since.filter(|&since| now < since + BLINK * BLINKS);
        let Some(since) = self.flashing_since else { return mode == LampMode::Lit };
        let blink = (now.since(since).as_millis() / BLINK.as_millis()) as u32;
        clock.reached(since + BLINK * (blink + 1));
        blink.is_multiple_of(2)
    }
}
