//! A simple original board, for monitor mode. It counts the pulses on its coin input, and plays a game at the button.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_simulated::step::Pulses;
use serde::{Deserialize, Serialize};

const PASSING_THE_SENSOR: Duration = Duration::from_millis(400);
const METER_STROKE: Duration = Duration::from_millis(60);

/// The table `[hardware.board]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoardConfig {
    /// The `game` line is wired.
    pub game_signal: bool,
    /// The `prize_meter` line is wired.
    pub prize_meter: bool,
    /// `credit_out` is joined to `coin1`, so its pulses show there too.
    pub shared_line: bool,
    pub pulses_per_game: u32,
    pub game_ms: u32,
    /// Every so many games, one is won. With 0, none is.
    pub prize_every: u32,
}

impl Default for BoardConfig {
    fn default() -> Self {
        Self {
            game_signal: false,
            prize_meter: false,
            shared_line: false,
            pulses_per_game: 1,
            game_ms: 3000,
            prize_every: 5,
        }
    }
}

#[derive(Debug)]
pub struct Board {
    pub config: BoardConfig,
    /// The pulses that no game has used yet.
    pulses: u32,
    games: u32,
}

impl Board {
    pub fn new(config: BoardConfig) -> Self {
        Self { config, pulses: 0, games: 0 }
    }

    pub fn take_pulse(&mut self) {
        self.pulses = self.pulses.saturating_add(1);
    }

    /// Starts a game if there is credit. Returns what its lines then do, each after a delay.
    pub fn press_button(&mut self) -> Vec<(Duration, Pulses)> {
        let Some(left) = self.pulses.checked_sub(self.config.pulses_per_game) else { return Vec::new() };
        (self.pulses, self.games) = (left, self.games.wrapping_add(1));
        let length = Duration::from_millis(self.config.game_ms.into());
        let once = |input, on| Pulses { input, on, off: Duration::ZERO, count: 1 };
        let mut lines = vec![(Duration::ZERO, once(Input::Game, length))];
        if self.games.checked_rem(self.config.prize_every) == Some(0) {
            lines.push((length, once(Input::Prize, PASSING_THE_SENSOR)));
            lines.push((length + PASSING_THE_SENSOR, once(Input::PrizeMeter, METER_STROKE)));
        }
        lines
    }
}
