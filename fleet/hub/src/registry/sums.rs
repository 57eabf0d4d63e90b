//! The running sums that the hub keeps of each cabinet's entries.

use std::collections::BTreeMap;

use clawfleet_protocol::books::Totals;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry_time::Boot;

/// The hub's own sums of the entries that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sums {
    pub totals: Totals,
    /// Cash and cashless, by currency.
    pub takings: BTreeMap<String, Amount>,
    pub entries: u64,
    pub tally: RollupState,
}

impl Sums {
    /// Adds what one entry counted. Its money is in `currency`.
    pub(crate) fn add(&mut self, added: &Totals, currency: Currency) {
        self.totals = self.totals.plus(added);
        if !(added.cash + added.cashless).is_zero() {
            *self.takings.entry(currency.code().to_owned()).or_default() += added.cash + added.cashless;
        }
    }
}

/// Money in a cash box, in minor units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cash {
    pub cash: u64,
    /// Put in during service mode.
    pub test: u64,
}

/// What the rollups remember of a cabinet from one batch to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RollupState {
    pub(crate) boot: Boot,
    /// When its newest entry happened.
    pub last_ms: i64,
    /// When the last entry before its present boot happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_boot_ms: Option<i64>,
    /// When it last took money or finished a game.
    pub sale_ms: i64,
    /// The prizes in a million games that its policy aims at.
    pub target_ppm: Option<u32>,
    /// All that ever went into its cash box, by currency.
    pub cash: BTreeMap<String, Cash>,
}
