//! One statement, and the steps from its takings to what is owed.
//!
//! Closed statements are stored as this type's JSON, so a new field needs a default.

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::adjustments::AdjustmentKind;

/// One cabinet's figures, for the time in which the site or the owner had it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StatementLine {
    pub cabinet: String,
    pub takings: u64,
    pub cash: u64,
    pub unsure_takings: u64,
    pub hand_takings: u64,
    /// The days at whose end the site or the owner had it.
    pub days: u32,
    /// What an owner pays for those days.
    pub rent: u64,
}

impl StatementLine {
    pub const fn cashless(&self) -> u64 {
        self.takings.saturating_sub(self.cash)
    }
}

/// A refund or false takings of the statement's own month.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Deduction {
    /// The adjustment's.
    pub number: i64,
    pub cabinet: String,
    pub kind: AdjustmentKind,
    pub amount: u64,
    pub cashless: bool,
    pub reason: String,
}

/// What has changed in a closed month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Entries that arrived late, a corrected meter reading, or a move or a change of owner that was entered late.
    Takings,
    Refund,
    FalseTakings,
    /// A refund or false takings was withdrawn, or now belongs to another site or owner.
    Withdrawn,
    /// The terms, or the days of rent.
    Terms,
}

impl Cause {
    pub fn label(self) -> Message {
        match self {
            Self::Takings => message!("statements-late-or-corrected"),
            Self::Refund => AdjustmentKind::Refund.label(),
            Self::FalseTakings => AdjustmentKind::FalseTakings.label(),
            Self::Withdrawn => message!("statements-adjustment-withdrawn"),
            Self::Terms => message!("statements-terms-changed"),
        }
    }
}

/// A change to an earlier month that was closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AdjustmentLine {
    /// That month, as `2026-11`.
    pub month: String,
    pub cause: Cause,
    /// Empty for a change of a site's terms.
    pub cabinet: String,
    pub reason: String,
    /// How that month's takings have changed.
    pub takings: i64,
    /// How much more the operator owes because of it, by that month's terms.
    pub amount: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Paid {
    /// When the mark was made.
    pub time_ms: i64,
    pub author: String,
    pub note: String,
}

/// What one site or one owner is owed for one month in one currency, in minor units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    /// Empty on an owner's statement.
    pub site: String,
    #[serde(default)]
    pub owner: Option<String>,
    /// As `2027-01`.
    pub month: String,
    /// The month has not ended at the site.
    pub is_running: bool,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// Cash and cashless by the ledgers and the meter readings, without test money.
    pub takings: u64,
    pub cash: u64,
    /// The part of the takings whose time is a guess.
    pub unsure_takings: u64,
    /// The part of the takings that comes from meters which were read by hand.
    #[serde(default)]
    pub hand_takings: u64,
    /// The sums of `deductions`.
    #[serde(default)]
    pub false_takings: u64,
    #[serde(default)]
    pub refunds: u64,
    #[serde(default)]
    pub tax_basis_points: u32,
    #[serde(default)]
    pub tax: u64,
    #[serde(default)]
    pub card_fee_basis_points: u32,
    #[serde(default)]
    pub card_fees: u64,
    /// The takings less the four amounts above, but never below 0. A site's share is a share of this.
    #[serde(default)]
    pub net_takings: u64,
    /// Absent where the site has no terms for that month.
    pub basis_points: Option<u32>,
    /// Of the month's net takings as a whole, to the nearest minor unit. A half goes to the site.
    pub share: u64,
    /// What raises the share to the site's minimum.
    #[serde(default)]
    pub top_up: u64,
    /// A site gets it, and an owner pays it.
    pub rent: u64,
    /// The days for which a site gets rent, if its terms count days.
    #[serde(default)]
    pub days: Option<u32>,
    /// The phone and card payments that the operator holds for an owner.
    #[serde(default)]
    pub held: u64,
    /// The sum of `adjustments`.
    #[serde(default)]
    pub adjusted: i64,
    /// What the operator pays. For a site it is the share, the top-up, the rent and the adjustments.
    pub due: u64,
    /// What the operator is paid, if the sum is below 0. `due` is then 0.
    #[serde(default)]
    pub receivable: u64,
    /// The cabinets that may hold takings of this month which have not reached the hub. On a closed statement, those
    /// that did at the close.
    #[serde(default)]
    pub unreported: Vec<String>,
    /// One for each cabinet, by id.
    #[serde(default)]
    pub lines: Vec<StatementLine>,
    #[serde(default)]
    pub deductions: Vec<Deduction>,
    #[serde(default)]
    pub adjustments: Vec<AdjustmentLine>,
    /// When its month was closed. From then on only `paid` changes.
    #[serde(default)]
    pub closed_ms: Option<i64>,
    #[serde(default)]
    pub paid: Option<Paid>,
}

/// One line of a statement's sum.
#[derive(Clone, Debug)]
pub struct Step {
    pub label: Message,
    pub amount: i64,
    pub is_total: bool,
}

pub(super) fn signed(amount: u64) -> i64 {
    i64::try_from(amount).unwrap_or(i64::MAX)
}

impl Statement {
    /// The name of its site or its owner.
    pub fn party(&self) -> &str {
        self.owner.as_ref().unwrap_or(&self.site)
    }

    /// What the operator pays. It is below 0 if the operator is paid.
    pub fn balance(&self) -> i64 {
        signed(self.due) - signed(self.receivable)
    }

    /// Whether it can still change, and whether it has been paid.
    pub fn state(&self) -> Message {
        match self {
            Self { paid: Some(_), .. } => message!("statements-paid"),
            Self { closed_ms: Some(_), .. } => message!("statements-closed"),
            _ if self.is_running || !self.unreported.is_empty() => message!("statements-not-final"),
            _ => message!("statements-not-closed"),
        }
    }

    /// The sum as a page or a file shows it. Steps that do not apply are left out.
    pub fn steps(&self) -> Vec<Step> {
        let total = |label, amount| Some(Step { label, amount: signed(amount), is_total: true });
        let shown = |label, amount| Some(Step { label, amount, is_total: false });
        let plus = |label, amount| shown(label, signed(amount)).filter(|_| amount > 0);
        let minus = |label, amount| shown(label, -signed(amount)).filter(|_| amount > 0);
        let percent = |basis_points: u32| f64::from(basis_points) / 100.0;
        let mut steps = vec![
            total(message!("common-takings"), self.takings),
            minus(AdjustmentKind::FalseTakings.label(), self.false_takings),
        ];
        let refunds = minus(message!("statements-refunds"), self.refunds);
        if self.owner.is_some() {
            let own_cash = self.takings.saturating_sub(self.false_takings).saturating_sub(self.held);
            steps.extend([
                minus(message!("statements-cash-in-owners-boxes"), own_cash),
                total(message!("statements-held"), self.held),
                refunds,
                minus(message!("common-rent"), self.rent),
            ]);
        } else {
            let rent = self.days.map_or(message!("common-rent"), |days| message!("statements-rent-for-days", days));
            steps.extend([
                refunds,
                minus(message!("statements-tax-at", percent = percent(self.tax_basis_points)), self.tax),
                minus(
                    message!("statements-card-fees-at", percent = percent(self.card_fee_basis_points)),
                    self.card_fees,
                ),
                total(message!("statements-net-takings"), self.net_takings)
                    .filter(|_| self.net_takings != self.takings),
                self.basis_points.and_then(|points| {
                    shown(message!("statements-share-at", percent = percent(points)), signed(self.share))
                }),
                plus(message!("statements-top-up"), self.top_up),
                plus(rent, self.rent),
            ]);
        }
        steps
            .push(shown(message!("statements-earlier-months"), self.adjusted).filter(|_| !self.adjustments.is_empty()));
        steps.push(match self.receivable {
            0 => total(message!("statements-due-to", name = self.party()), self.due),
            owed => total(message!("statements-due-from", name = self.party()), owed),
        });
        steps.into_iter().flatten().collect()
    }
}
