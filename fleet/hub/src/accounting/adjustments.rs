//! Refunds to players, and takings that a ledger counted but nobody paid. Statements take both off. The ledger and the
//! reports stay as they are.

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reports::history::History;
use super::{closed_months, collections};
use crate::auth::scope;
use crate::registry::cabinets;
use crate::registry::calendar::Day;
use crate::request::audit::AuditScope;
use crate::request::operation::page;
use crate::store::db::{Tx, Value, Word, from_row};
use crate::time::{DAY_MS, MAX_BACKDATE_MS, MINUTE_MS};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

/// The same adjustment within this time is one that was sent twice.
const SAME_MOMENT_MS: i64 = 5 * MINUTE_MS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AdjustmentKind {
    /// The operator gave a player their money back.
    #[default]
    Refund,
    /// The ledger counted money that nobody paid, as from a noisy coin line.
    FalseTakings,
}

impl AdjustmentKind {
    pub fn label(self) -> Message {
        match self {
            Self::Refund => message!("adjustments-refund"),
            Self::FalseTakings => message!("adjustments-false-takings"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Adjustment {
    pub number: i64,
    pub cabinet: String,
    pub kind: AdjustmentKind,
    /// When the money was taken. It decides the month, the site and the owner.
    pub time_ms: i64,
    /// In minor units.
    pub amount: u64,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// The money was a phone or card payment.
    pub cashless: bool,
    pub reason: String,
    pub author: String,
    pub entered_ms: i64,
    pub withdrawn_by: Option<String>,
}

from_row!(Adjustment {
    number,
    cabinet,
    kind: word,
    time_ms,
    amount,
    currency,
    cashless,
    reason,
    author,
    entered_ms,
    withdrawn_by
});

/// The adjustments that the actor may see and that `clauses` pick. Their values begin at `$3`.
fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Adjustment>> {
    let sql = format!(
        "SELECT a.number, c.id AS cabinet, a.kind, a.time_ms, a.amount, a.currency, a.cashless, a.reason, a.author,
            a.entered_ms, a.withdrawn_by
         FROM adjustments a JOIN cabinets c ON c.number = a.cabinet WHERE {} AND {clauses}",
        scope::sees("a.cabinet", "a.time_ms")
    );
    tx.all(&sql, by.seeing(values))
}

fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Adjustment> {
    let found = select(tx, by, "a.number = $3", params![number])?.pop();
    found.ok_or_else(|| Error::not_found(message!("adjustments-there-is-none", number)))
}

/// Refunds and false takings, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAdjustments {
    pub cabinet: Option<String>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListAdjustments {
    type Output = Vec<Adjustment>;
    const ROUTE: Route = Route::get("/adjustments", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let clauses = "($3 IS NULL OR a.cabinet = $3) AND a.number < $4 ORDER BY a.number DESC LIMIT $5";
        select(tx, by, clauses, params![cabinet, self.before.unwrap_or(i64::MAX), page(self.limit)?])
    }
}

/// Records a refund to a player, or false takings. The same request within 5 minutes is recorded once.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordAdjustment {
    pub cabinet: String,
    pub kind: AdjustmentKind,
    /// In minor units.
    pub amount: u64,
    /// The cabinet's, unless given.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// The money was a phone or card payment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cashless: bool,
    pub reason: String,
    /// When the money was taken. Now, unless given.
    pub time_ms: Option<i64>,
}

impl Operation for RecordAdjustment {
    type Output = Adjustment;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/adjustments", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Adjustment> {
        let (known, reason) = (cabinets::find(tx, by, &self.cabinet)?, text::line("reason", &self.reason)?);
        let (Self { kind, amount, cashless, .. }, time_ms) = (self.clone(), self.time_ms.unwrap_or(tx.now));
        if reason.is_empty() {
            return Err(Error::invalid("reason", message!("adjustments-needs-reason")));
        }
        if !(1..=Amount::MAX_SETTING.0).contains(&amount) {
            return Err(Error::invalid("amount", message!("adjustments-amount-out-of-range")));
        }
        if !(tx.now - MAX_BACKDATE_MS..=tx.now).contains(&time_ms) {
            return Err(Error::invalid("time_ms", message!("adjustments-time-out-of-range")));
        }
        scope::require(tx, by, known.number, time_ms, "an adjustment at another site")?;
        let currency = self.currency.map_or_else(|| collections::currency_of(tx, &known), Ok)?;
        let sql = "SELECT COUNT(*) FROM cabinet_days WHERE cabinet = $1 AND currency = $2";
        if let Some(its) = known.currency.filter(|its| *its != currency)
            && !tx.one::<bool>(sql, params![known.number, currency])?
        {
            return Err(Error::invalid(
                "currency",
                message!("hub-id-takes-not-currency", id = known.id, its, currency),
            ));
        }
        let same =
            "a.cabinet = $3 AND a.kind = $4 AND a.amount = $5 AND a.currency = $6 AND a.cashless = $7 AND a.reason = $8
                    AND a.withdrawn_by IS NULL AND (a.time_ms = $9 OR (a.time_ms = a.entered_ms AND a.time_ms >= $10))";
        let resent_since_ms = self.time_ms.is_none().then_some(tx.now - SAME_MOMENT_MS);
        let values = params![known.number, Word(kind), amount, currency, cashless, reason, time_ms, resent_since_ms];
        if let Some(earlier) = select(tx, by, same, values)?.pop() {
            return Ok(earlier);
        }
        if kind == AdjustmentKind::FalseTakings {
            require_taken(tx, known.number, time_ms, currency, cashless, amount)?;
        }
        closed_months::note_since(tx, Day::earliest_at(time_ms))?;
        let number = tx.one(
            "INSERT INTO adjustments (cabinet, kind, time_ms, amount, currency, cashless, reason, author, entered_ms)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING number",
            params![known.number, Word(kind), time_ms, amount, currency, cashless, reason, by.name, tx.now],
        )?;
        find(tx, by, number)
    }

    fn audit_scope(_: &mut Tx, adjustment: &Adjustment) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(adjustment.time_ms))
    }
}

/// Refuses false takings above what the cabinet took in that month for that site and owner. A refund has no such limit,
/// because a cabinet may have swallowed a coin without counting it.
fn require_taken(
    tx: &mut Tx,
    cabinet: i64,
    time_ms: i64,
    currency: Currency,
    cashless: bool,
    amount: u64,
) -> Result<()> {
    let (mut histories, zones) = History::of(tx, &[cabinet])?;
    let history = histories.remove(&cabinet).unwrap_or_default();
    let statement = |time_ms| {
        let site = history.site(time_ms);
        (site, history.owner(time_ms), zones.day(site, time_ms).first_of_month())
    };
    let rows: Vec<(i64, i64)> = tx.all(
        "SELECT start_ms, CASE WHEN $3 = 1 THEN takings - cash ELSE cash END FROM slots
         WHERE cabinet = $1 AND currency = $2 AND start_ms BETWEEN $4 AND $5
         UNION ALL SELECT time_ms, -amount FROM adjustments
         WHERE cabinet = $1 AND currency = $2 AND cashless = $3 AND kind = 'false_takings' AND withdrawn_by IS NULL",
        params![cabinet, currency, cashless, time_ms - 33 * DAY_MS, time_ms + 33 * DAY_MS],
    )?;
    let left: i64 =
        rows.into_iter().filter(|(at, _)| statement(*at) == statement(time_ms)).map(|(_, amount)| amount).sum();
    let left = left.max(0).unsigned_abs();
    if amount > left {
        let (left, month) = (currency.format(Amount(left)), statement(time_ms).2.month());
        return Err(Error::invalid("amount", message!("adjustments-more-than-taken", left, month)));
    }
    Ok(())
}

/// Withdraws an adjustment that was wrong. It stays in the list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WithdrawAdjustment {
    pub number: i64,
}

impl Operation for WithdrawAdjustment {
    type Output = Adjustment;
    const ROUTE: Route = Route::post("/adjustments/{number}/withdraw", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Adjustment> {
        let time_ms = find(tx, by, self.number)?.time_ms;
        closed_months::note_since(tx, Day::earliest_at(time_ms))?;
        let sql = "UPDATE adjustments SET withdrawn_by = $2 WHERE number = $1 AND withdrawn_by IS NULL";
        tx.queue(sql, params![self.number, by.name])?;
        find(tx, by, self.number)
    }

    fn audit_scope(_: &mut Tx, adjustment: &Adjustment) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(adjustment.time_ms))
    }
}
