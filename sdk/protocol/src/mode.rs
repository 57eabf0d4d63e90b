//! Who plays the game: the daemon, or the cabinet's original board.

use clawfleet_plugin::hardware::{Display, Input, Output, Signals, Wiring};
use serde::{Deserialize, Serialize};

use crate::settings::is_under;

/// The settings that still have an effect where the original board plays the game.
const MONITOR_SETTINGS: [&str; 10] = [
    "pricing.currency",
    "pricing.price",
    "pricing.bundles",
    "pricing.max_credits",
    "money",
    "prize.max_ms",
    "cabinet.service_timeout_s",
    "cabinet.log_level",
    "monitor",
    "sound",
];
/// These commands need the motors, the lamp, the coin inhibit or the guarantee.
const CONTROLLER_COMMANDS: [&str; 6] =
    ["out_of_service", "self_test", "identify", "reset_guarantee", "calibrate", "move"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The daemon drives the motors and the claw, and decides the odds.
    #[default]
    Controller,
    /// The original board plays the game. The daemon counts money and prizes, and passes on remote credit.
    Monitor,
}

impl Mode {
    /// Why a monitored cabinet does not take a setting or a command.
    pub const BOARD_DECIDES: &str = "the cabinet is in monitor mode, and its original board runs the game";

    /// Whether a setting has an effect in this mode.
    pub fn uses_setting(self, key: &str) -> bool {
        match self {
            Self::Controller => !is_under(key, "monitor"),
            Self::Monitor => MONITOR_SETTINGS.iter().any(|pattern| is_under(key, pattern)),
        }
    }

    pub fn takes_command(self, action: &str) -> bool {
        self == Self::Controller || !CONTROLLER_COMMANDS.contains(&action)
    }

    /// Every signal that this mode can use.
    pub fn signals(self) -> Wiring {
        use Input::*;
        match self {
            Self::Controller => Wiring::full(),
            Self::Monitor => Wiring {
                inputs: [Coin1, Coin2, Bill, Cashless, Prize, PrizeMeter, Game, BoardInhibit, Door, Service]
                    .into_iter()
                    .chain([KeyMenu, KeyMinus, KeyPlus, KeyTest])
                    .collect(),
                // If a coin inhibit is wired, it stays off, so coins are accepted.
                outputs: Signals::from_iter([Output::CreditOut, Output::CoinInhibit]),
                displays: Signals::from_iter([Display::Service]),
            },
        }
    }

    /// The part of a cabinet's wiring that this mode uses.
    pub fn used(self, wiring: &Wiring) -> Wiring {
        let known = self.signals();
        Wiring {
            inputs: wiring.inputs.iter().filter(|input| known.inputs.contains(*input)).collect(),
            outputs: wiring.outputs.iter().filter(|output| known.outputs.contains(*output)).collect(),
            displays: wiring.displays.iter().filter(|display| known.displays.contains(*display)).collect(),
        }
    }
}
