//! The lifetime counters. They never reset.

use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::money::Amount;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Coins and notes.
    pub cash: Amount,
    pub cashless: Amount,
    /// Money put in during service mode.
    pub test: Amount,
    /// Games given by commands.
    pub remote_credits: u64,
    /// Games that bundles added.
    pub bonus_credits: u64,
    /// Finished games, apart from test games.
    pub plays: u64,
    /// Those of them that were not charged.
    pub free_plays: u64,
    /// Those of them that were held strong to the chute.
    pub strong_plays: u64,
    /// Those of them that nobody saw, and that follow from the money and the price. Only monitor mode has any.
    #[serde(skip_serializing_if = "is_default")]
    pub derived_plays: u64,
    pub voided_plays: u64,
    pub test_plays: u64,
    /// Won, stray and booked.
    pub prizes: u64,
    pub test_prizes: u64,
    pub rejected_pulses: u64,
}

impl Totals {
    /// What has been added since the totals were `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn combine(&self, other: &Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            cash: Amount(with(self.cash.0, other.cash.0)),
            cashless: Amount(with(self.cashless.0, other.cashless.0)),
            test: Amount(with(self.test.0, other.test.0)),
            remote_credits: with(self.remote_credits, other.remote_credits),
            bonus_credits: with(self.bonus_credits, other.bonus_credits),
            plays: with(self.plays, other.plays),
            free_plays: with(self.free_plays, other.free_plays),
            strong_plays: with(self.strong_plays, other.strong_plays),
            derived_plays: with(self.derived_plays, other.derived_plays),
            voided_plays: with(self.voided_plays, other.voided_plays),
            test_plays: with(self.test_plays, other.test_plays),
            prizes: with(self.prizes, other.prizes),
            test_prizes: with(self.test_prizes, other.test_prizes),
            rejected_pulses: with(self.rejected_pulses, other.rejected_pulses),
        }
    }
}

pub(crate) fn count(counter: &mut u64, more: u64) {
    *counter = counter.saturating_add(more);
}
