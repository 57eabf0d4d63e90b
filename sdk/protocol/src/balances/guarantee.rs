//! Progress toward a guaranteed prize.

use serde::{Deserialize, Serialize};

use crate::money::Amount;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guarantee {
    /// Paid for finished games since the last prize, while there was a guarantee.
    pub paid: Amount,
    /// The lowest amount that has been promised since that progress began. Zero is no guarantee.
    pub threshold: Amount,
}

impl Guarantee {
    /// Whether it is paid in full, so that games are free and strong until a prize drops.
    pub fn is_due(&self) -> bool {
        self.is_reached_by(Amount::ZERO)
    }

    /// Whether a game that stands for `value` falls under the guarantee.
    pub fn is_reached_by(&self, value: Amount) -> bool {
        !self.threshold.is_zero() && self.paid + value >= self.threshold
    }

    /// What is still to pay, if there is a guarantee.
    pub fn remaining(&self) -> Option<Amount> {
        (!self.threshold.is_zero()).then(|| self.threshold - self.paid)
    }

    pub(crate) fn add(&mut self, value: Amount) {
        if !self.threshold.is_zero() {
            self.paid += value;
        }
    }

    /// Adds progress that was made elsewhere, which keeps its promise if that is the better one.
    pub(crate) fn join(&mut self, other: Self, prepaid: bool) {
        let has_begun = !other.threshold.is_zero() && (prepaid || !other.paid.is_zero());
        if has_begun && (self.threshold.is_zero() || other.threshold < self.threshold) {
            self.threshold = other.threshold;
        }
        self.paid += other.paid;
    }

    /// A player who has begun to pay keeps the better promise, even if the guarantee is raised or switched off.
    pub(crate) fn set_amount(&mut self, amount: Amount, prepaid: bool) {
        let has_begun = !self.threshold.is_zero() && (prepaid || !self.paid.is_zero());
        if !has_begun || (!amount.is_zero() && amount < self.threshold) {
            self.threshold = amount;
        }
    }
}
