//! The games and the part credit that the player holds.

use serde::{Deserialize, Serialize};

use super::totals::count;
use crate::is_default;
use crate::money::Amount;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Credit {
    /// Games bought with money.
    pub paid: u64,
    /// The money that those games stand for, at the prices they were bought at.
    pub paid_value: Amount,
    pub bonus: u64,
    pub remote: u64,
    /// Money short of a whole game.
    pub balance: Amount,
    /// What has been bought since the last game began or the price changed. More money can turn it into a bundle.
    pub run: Purchase,
}

impl Credit {
    /// All the games held.
    pub fn games(&self) -> u64 {
        self.paid.saturating_add(self.bonus).saturating_add(self.remote)
    }

    pub fn is_empty(&self) -> bool {
        self.games() == 0 && self.balance.is_zero()
    }

    /// The credit that the next game would take, and the money that it stands for.
    pub fn next(&self) -> Option<(Funding, Amount)> {
        match self.paid_value.0.checked_div(self.paid) {
            Some(value) => Some((Funding::Paid, Amount(value))),
            None if self.bonus > 0 => Some((Funding::Bonus, Amount::ZERO)),
            None => (self.remote > 0).then_some((Funding::Remote, Amount::ZERO)),
        }
    }

    pub(crate) fn pay(&mut self, amount: Amount, purchase: &Purchase) {
        self.balance = self.balance + amount - purchase.spent;
        self.give(Funding::Paid, purchase.bought, purchase.spent);
        self.give(Funding::Bonus, purchase.bonus, Amount::ZERO);
        count(&mut self.run.bought, purchase.bought);
        count(&mut self.run.bonus, purchase.bonus);
        self.run.spent += purchase.spent;
    }

    pub(crate) fn give(&mut self, funding: Funding, games: u64, value: Amount) {
        if let Some(held) = self.held(funding) {
            count(held, games);
            self.paid_value += value;
        }
    }

    pub(crate) fn take(&mut self, funding: Funding, value: Amount) {
        if let Some(held) = self.held(funding) {
            *held = held.saturating_sub(1);
            self.paid_value -= value;
        }
        self.close_run();
    }

    pub(crate) fn close_run(&mut self) {
        self.run = Purchase::default();
    }

    fn held(&mut self, funding: Funding) -> Option<&mut u64> {
        match funding {
            Funding::Paid => Some(&mut self.paid),
            Funding::Bonus => Some(&mut self.bonus),
            Funding::Remote => Some(&mut self.remote),
            Funding::Guarantee | Funding::FreePlay | Funding::Test => None,
        }
    }
}

/// Games that money turned into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Purchase {
    /// Games bought, apart from `bonus`.
    #[serde(skip_serializing_if = "is_default")]
    pub bought: u64,
    /// Games that a bundle added.
    #[serde(skip_serializing_if = "is_default")]
    pub bonus: u64,
    /// What they took from the balance.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: Amount,
}

/// What paid for a game.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Funding {
    Paid,
    Bonus,
    Remote,
    /// Free, because the guarantee has been paid in full.
    Guarantee,
    FreePlay,
    /// A technician's. It counts toward nothing.
    Test,
}

impl Funding {
    pub const fn takes_credit(self) -> bool {
        matches!(self, Self::Paid | Self::Bonus | Self::Remote)
    }
}
