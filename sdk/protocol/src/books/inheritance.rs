//! Making an inheritance from the books of an old SD card, and adding it to the books of a new one.

use serde::{Deserialize, Serialize};

use super::{Board, Books, Credit, Inheritance, count};
use crate::bytes::PolicyState;
use crate::event::Funding;
use crate::money::Amount;

/// An inherited state whose policy is not in force, because the fleet's settings have yet to arrive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldState {
    pub policy: String,
    pub state: PolicyState,
}

impl Inheritance {
    /// A game that was left open gets its credit back, and keeps its chance.
    pub fn of(books: &Books) -> Self {
        let (mut standing, settings) = (books.standing.clone(), books.settings());
        if let Some(start) = books.game.as_ref().map(|game| &game.start) {
            standing.credit.give(start.funding, 1, start.paid);
            standing.kept_seed = start.draw.map(|draw| draw.seed).or(standing.kept_seed);
        }
        let Board { owed, pulsing, phone_balance, .. } = books.board;
        standing.credit.give(Funding::Remote, owed.saturating_add(pulsing), Amount::ZERO);
        standing.credit.balance += phone_balance;
        // The new card may have other prices.
        standing.credit.close_run();
        Self {
            totals: books.totals,
            collected: books.collected,
            takings: books.takings.clone(),
            coins: books.coins,
            standing,
            currency: settings.pricing.currency,
            policy: settings.payout.policy.clone(),
            calibration: books.in_force.layers.calibration.clone(),
        }
    }
}

impl Books {
    /// Calibration is left to a change of settings, which has its own entry.
    pub(super) fn inherit(&mut self, from: &Inheritance) {
        self.totals = self.totals.plus(&from.totals);
        self.collected = self.collected.plus(&from.collected);
        for (currency, amount) in &from.takings {
            *self.takings.entry(currency.clone()).or_default() += *amount;
        }
        count(&mut self.coins, from.coins);
        // These count games from a mark, and the inherited games were not played since.
        let marks = self.troubles.values_mut().map(|raised| &mut raised.at_play).chain(&mut self.refunded_at_play);
        marks.for_each(|mark| count(mark, from.totals.plays));

        let mut theirs = from.standing.clone();
        if self.is_monitor() {
            // The old card may have pulsed its games since, so the core reports them as in doubt.
            theirs.credit = Credit { balance: theirs.credit.balance, ..Credit::default() };
        }
        let ours = &mut self.standing;
        if ours.credit.is_empty() {
            ours.credit.run = theirs.credit.run;
        }
        ours.credit.give(Funding::Paid, theirs.credit.paid, theirs.credit.paid_value);
        count(&mut ours.credit.bonus, theirs.credit.bonus);
        count(&mut ours.credit.remote, theirs.credit.remote);
        ours.credit.balance += theirs.credit.balance;
        ours.guarantee.join(theirs.guarantee, theirs.credit.paid > 0);
        ours.kept_seed = ours.kept_seed.or(theirs.kept_seed);

        // Two states cannot be added, and the old card's has the longer history.
        if theirs.policy_state.as_bytes().is_empty() {
            return;
        }
        if from.policy == self.in_force.settings.payout.policy {
            ours.policy_state = theirs.policy_state.clone();
        } else if self.in_force.layers.version == 0 {
            self.held_state = Some(HeldState { policy: from.policy.clone(), state: theirs.policy_state.clone() });
        }
    }
}
