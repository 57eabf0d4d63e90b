//! What a cabinet says about itself. Money and counts in it are durable.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::books::Totals;
use crate::is_default;
use crate::mode::Mode;
use crate::money::{Amount, Currency};
use crate::trouble::Trouble;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    pub state: State,
    /// In monitor mode, the games that have yet to be pulsed into the board.
    pub credits: u64,
    /// Money short of a whole game.
    pub balance: Amount,
    pub guarantee_paid: Amount,
    /// The amount at which the guarantee in progress is due; 0 if there is none.
    pub guarantee_at: Amount,
    pub faults: Vec<Trouble>,
    pub alerts: Vec<Trouble>,
    /// What was seen when each fault or alert was raised.
    pub details: BTreeMap<Trouble, String>,
    pub settings_version: u64,
    pub totals: Totals,
    pub since_collection: Totals,
    pub currency: Currency,
    pub price: Amount,
    /// It is empty in monitor mode.
    pub policy: String,
    /// In monitor mode, whether the original board refuses coins.
    pub coin_inhibit: bool,
    /// A change of settings has been accepted, and waits for the game to end.
    pub settings_waiting: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Finding home, and testing the motors and their switches.
    #[default]
    Homing,
    /// A game could start.
    Idle,
    /// The next game waits for the coil to cool.
    Cooling,
    /// A game's start is being made durable.
    Start,
    /// The player steers.
    Aim,
    Drop,
    Grab,
    Lift,
    Carry,
    Release,
    /// Watching the chute, and then settling the game.
    Watch,
    Service,
    /// Out of service.
    Fault,
    Stopped,
}

impl State {
    pub const ALL: [Self; 14] = [
        Self::Homing,
        Self::Idle,
        Self::Cooling,
        Self::Start,
        Self::Aim,
        Self::Drop,
        Self::Grab,
        Self::Lift,
        Self::Carry,
        Self::Release,
        Self::Watch,
        Self::Service,
        Self::Fault,
        Self::Stopped,
    ];

    pub const fn is_in_game(self) -> bool {
        use State::*;
        matches!(self, Start | Aim | Drop | Grab | Lift | Carry | Release | Watch)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
