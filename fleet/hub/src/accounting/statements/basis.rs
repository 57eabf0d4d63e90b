//! The figures that one statement is made from, and the arithmetic on them.
//!
//! A closed month's basis is stored as this type's JSON, so a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::money::Currency;
use serde::{Deserialize, Serialize};

use super::statement::{AdjustmentLine, Cause, Deduction, Statement, StatementLine, signed};
use super::terms::WHOLE;
use crate::accounting::adjustments::AdjustmentKind;
use crate::registry::calendar::Day;

/// Whom statements are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PartyKind {
    Site,
    Owner,
}

/// Some sites, or some owners.
#[derive(Clone, Debug)]
pub(super) struct Parties {
    pub kind: PartyKind,
    /// `None` for all of them.
    pub numbers: Option<Vec<i64>>,
}

/// A site's or an owner's number, and a currency.
pub(super) type Key = (i64, Currency);

/// A site's terms for one month and one currency. The rent and the minimum are for the days that count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rates {
    pub basis_points: Option<u32>,
    pub tax_basis_points: u32,
    pub card_fee_basis_points: u32,
    pub rent: u64,
    pub minimum: u64,
    pub days: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Basis {
    pub rates: Rates,
    /// By the cabinet's number.
    pub lines: BTreeMap<i64, StatementLine>,
    /// By the adjustment's number.
    pub deductions: BTreeMap<i64, Deduction>,
}

/// `part` in `whole` of an amount, to the nearest minor unit. A half is rounded up.
pub(super) fn portion(amount: u64, part: u32, whole: u32) -> u64 {
    let portion = (u128::from(amount) * u128::from(part) + u128::from(whole / 2)) / u128::from(whole);
    u64::try_from(portion).unwrap_or(u64::MAX)
}

impl Basis {
    /// A statement that has only its amounts. `adjusted` is the sum of its adjustment lines.
    pub fn amounts(&self, kind: PartyKind, adjusted: i64) -> Statement {
        let sum = |of: fn(&StatementLine) -> u64| self.lines.values().map(of).fold(0, u64::saturating_add);
        let deducted = |holds: fn(&Deduction) -> bool| {
            self.deductions.values().filter(|it| holds(it)).map(|it| it.amount).sum::<u64>()
        };
        let mut it = Statement {
            takings: sum(|line| line.takings),
            cash: sum(|line| line.cash),
            unsure_takings: sum(|line| line.unsure_takings),
            hand_takings: sum(|line| line.hand_takings),
            false_takings: deducted(|it| it.kind == AdjustmentKind::FalseTakings),
            refunds: deducted(|it| it.kind == AdjustmentKind::Refund),
            adjusted,
            ..Statement::default()
        };
        let (real, cashless) = (it.takings.saturating_sub(it.false_takings + it.refunds), sum(StatementLine::cashless));
        let balance = match kind {
            PartyKind::Owner => {
                it.held =
                    cashless.saturating_sub(deducted(|it| it.cashless && it.kind == AdjustmentKind::FalseTakings));
                (it.net_takings, it.rent) = (real, sum(|line| line.rent));
                signed(it.held) - signed(it.refunds) - signed(it.rent)
            }
            PartyKind::Site => {
                let minimum;
                Rates {
                    basis_points: it.basis_points,
                    tax_basis_points: it.tax_basis_points,
                    card_fee_basis_points: it.card_fee_basis_points,
                    rent: it.rent,
                    days: it.days,
                    minimum,
                } = self.rates;
                it.tax = portion(real, it.tax_basis_points, WHOLE);
                it.card_fees =
                    portion(cashless.saturating_sub(deducted(|it| it.cashless)), it.card_fee_basis_points, WHOLE);
                it.net_takings = real.saturating_sub(it.tax).saturating_sub(it.card_fees);
                it.share = portion(it.net_takings, it.basis_points.unwrap_or(0), WHOLE);
                it.top_up = minimum.saturating_sub(it.share);
                signed((it.share + it.top_up).saturating_add(it.rent))
            }
        };
        let balance = balance.saturating_add(adjusted);
        Statement { due: balance.max(0).unsigned_abs(), receivable: balance.min(0).unsigned_abs(), ..it }
    }

    /// The lines that lead from this basis of a closed month to `new`. Each change is made in turn, and its amount is
    /// what it does to the month's balance. So the amounts add up to the whole difference, whatever is rounded.
    pub fn adjustments(mut self, new: &Self, kind: PartyKind, month: Day) -> Vec<AdjustmentLine> {
        let (mut lines, mut balance) = (Vec::new(), self.amounts(kind, 0).balance());
        let mut add = |basis: &Self, cause, cabinet: &str, reason: &str, takings: i64| {
            let before = std::mem::replace(&mut balance, basis.amounts(kind, 0).balance());
            let (cabinet, reason, amount) = (cabinet.to_owned(), reason.to_owned(), balance - before);
            if takings != 0 || amount != 0 {
                lines.push(AdjustmentLine { month: month.month(), cause, cabinet, reason, takings, amount });
            }
        };
        for number in BTreeSet::from_iter(self.lines.keys().chain(new.lines.keys()).copied()) {
            let old = self.lines.get(&number).cloned().unwrap_or_default();
            let gone = || StatementLine { cabinet: old.cabinet.clone(), ..StatementLine::default() };
            let now = new.lines.get(&number).cloned().unwrap_or_else(gone);
            if now != old {
                self.lines.insert(number, StatementLine { rent: old.rent, ..now.clone() });
                add(&self, Cause::Takings, &now.cabinet, "", signed(now.takings) - signed(old.takings));
                self.lines.insert(number, now.clone());
                add(&self, Cause::Terms, &now.cabinet, "", 0);
            }
        }
        for number in BTreeSet::from_iter(self.deductions.keys().chain(new.deductions.keys()).copied()) {
            match (self.deductions.remove(&number), new.deductions.get(&number)) {
                (Some(kept), Some(_)) => _ = self.deductions.insert(number, kept),
                (Some(old), None) => add(&self, Cause::Withdrawn, &old.cabinet, &old.reason, signed(old.amount)),
                (None, Some(now)) => {
                    let cause = if now.kind == AdjustmentKind::Refund { Cause::Refund } else { Cause::FalseTakings };
                    self.deductions.insert(number, now.clone());
                    add(&self, cause, &now.cabinet, &now.reason, -signed(now.amount));
                }
                (None, None) => {}
            }
        }
        add(new, Cause::Terms, "", "", 0);
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_goes_to_the_site_and_no_amount_overflows() {
        assert_eq!([1001, 1002, 1003].map(|takings| portion(takings, 2500, WHOLE)), [250, 251, 251]);
        assert_eq!([WHOLE, 0].map(|points| portion(u64::MAX, points, WHOLE)), [u64::MAX, 0]);
    }
}
