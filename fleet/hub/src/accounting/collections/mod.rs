//! Emptying cash boxes: what was counted, against what the ledger says went in.
//!
//! A collection holds all the cash that the cabinet had taken by then, so its own amount is the difference from the one
//! before, and one can be added or removed anywhere. It comes from the office, from the cabinet's own `collection`
//! entry, or from both.
//!
//! - here: reading and removing them. `record`: entering a count. `marks`: what a ledger adds.
//! - `variances`: how each collector's counts have compared with the ledger.
//! - `unobserved`: when a monitored cabinet's coins could not be counted.

mod marks;
mod record;
pub mod unobserved;
mod variances;

use std::collections::HashMap;

use clawfleet_language::message;
use clawfleet_protocol::money::Currency;
pub(crate) use marks::{Mark, correct_marks, take_late, take_mark, take_recounted};
pub use record::RecordCollection;
pub(crate) use record::{MAX_COUNTED, all_cash, currency_of, emptied, waiting_bag};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use variances::{ListVariances, Variance};

use super::corrections::{self, Correction};
use crate::auth::{scope, site_access};
use crate::registry::cabinets;
use crate::request::audit::{self, AuditScope};
use crate::request::operation::page;
use crate::store::db::{FromRow, Row, Tx, Value};
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

/// How long after a box was emptied its count may be entered, and still be taken for that collection's.
const COUNTED_WITHIN_MS: i64 = 3 * DAY_MS;
/// A mark and a count that follows it within this time are from one visit.
const SAME_VISIT_MS: i64 = HOUR_MS;
/// Two times that are this close are one emptying of the box.
const SAME_MOMENT_MS: i64 = 5 * MINUTE_MS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    pub number: i64,
    pub cabinet: String,
    /// Where the cabinet stood then.
    pub site: Option<String>,
    /// When the box was emptied.
    pub time_ms: i64,
    /// When it was emptied before; absent for the first.
    pub since_ms: Option<i64>,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// The coins and notes that players put in meanwhile, by the ledger, less `false_takings`.
    pub expected: u64,
    /// Cash that the ledger counted meanwhile, and that an adjustment says was never put in.
    #[serde(default)]
    pub false_takings: u64,
    /// Put in during service mode. It is in the box too, unless the technician took it back.
    pub test: u64,
    /// Absent while the cabinet has marked a collection and nobody has entered its count.
    pub counted: Option<u64>,
    /// Counted less expected, so a shortage is negative.
    pub variance: Option<i64>,
    /// Who marked it at the cabinet, which fixes its place in the ledger exactly.
    pub marked_by: Option<String>,
    pub counted_by: Option<String>,
    pub note: String,
    /// The number on the bag that the cash went into.
    #[serde(default)]
    pub bag: String,
    /// Who emptied the box, if that person entered it.
    #[serde(default)]
    pub collected_by: Option<String>,
    /// The actor is a collector. `expected` and `test` are then 0, and there is no variance.
    #[serde(default)]
    pub is_blind: bool,
    /// The cabinet has not been heard from since, so `expected` may still grow.
    pub is_provisional: bool,
    /// The box also held cash from a site that is hidden from the actor. `expected` leaves that cash out, and the count
    /// and the variance are not shown.
    #[serde(default)]
    pub is_partial: bool,
    /// When a monitored cabinet's Pi was not running, since the collection before. Coins from then are in the box, but
    /// not in `expected`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unobserved: Option<unobserved::Unobserved>,
    /// Oldest first. Each has the `counted` that it replaced.
    #[serde(default)]
    pub corrections: Vec<Correction>,
}

impl Collection {
    /// Whether the count is what the ledger says, with or without test money.
    pub fn agrees(&self) -> Option<bool> {
        self.variance.map(|variance| u64::try_from(variance).is_ok_and(|over| over <= self.test))
    }

    fn subtract_false_takings(&mut self, cash: u64) {
        self.false_takings = cash.min(self.expected);
        self.expected -= self.false_takings;
        self.variance = self.variance.map(|variance| variance + self.false_takings.cast_signed());
    }

    fn blind(self) -> Self {
        let (expected, false_takings, test, variance, unobserved, corrections) = Default::default();
        Self { expected, false_takings, test, variance, unobserved, corrections, is_blind: true, ..self }
    }

    fn leave_out(&mut self, cash: u64) {
        if cash > 0 {
            (self.is_partial, self.expected) = (true, self.expected.saturating_sub(cash));
            (self.counted, self.variance, self.unobserved, self.corrections) = (None, None, None, Vec::new());
        }
    }
}

/// The collections that the actor may see and that `clauses` pick. Their values begin at `$3`.
fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Collection>> {
    // The one before is found by cash and not by time, which may be a guess; so no amount is ever negative.
    let sql = format!(
        "SELECT k.cabinet, k.cash_by, k.number, c.id AS cabinet, s.name AS site, k.time_ms, p.time_ms AS since_ms,
            k.currency, k.cash_by - COALESCE(p.cash_by, 0) AS expected, k.test_by - COALESCE(p.test_by, 0) AS test,
            k.counted, k.marked_by, k.counted_by, k.note, k.bag,
            k.collected_by,
            k.marked_by IS NULL AND c.online = 0 AND c.mode <> 'hand_read' AND COALESCE(c.heard_ms, 0) < k.time_ms
                AS is_provisional
         FROM collections k JOIN cabinets c ON c.number = k.cabinet LEFT JOIN sites s ON s.number = {}
         LEFT JOIN collections p ON p.number = (
            SELECT number FROM collections WHERE cabinet = k.cabinet AND currency = k.currency
                AND (cash_by, test_by, time_ms, number) < (k.cash_by, k.test_by, k.time_ms, k.number)
            ORDER BY cash_by DESC, test_by DESC, time_ms DESC, number DESC LIMIT 1)
         WHERE {} AND {clauses}",
        scope::site_at("k.cabinet", "k.time_ms"),
        scope::sees("k.cabinet", "k.time_ms"),
    );
    let mut found: Vec<(i64, u64, Collection)> = tx.all(&sql, by.seeing(values))?;
    let mut corrected = corrections::of(tx, "collections", found.iter().map(|(.., it)| it.number).collect())?;
    let partly_hidden = scope::partly_hidden(tx, by, found.iter().map(|(cabinet, ..)| *cabinet).collect())?;
    let monitored = unobserved::among(tx, found.iter().map(|(cabinet, ..)| *cabinet).collect())?;
    let sql = format!(
        "SELECT cabinet, currency, time_ms, amount FROM adjustments a WHERE {} AND cabinet IN LIST($3)
         AND kind = 'false_takings' AND cashless = 0 AND withdrawn_by IS NULL",
        scope::sees("a.cabinet", "a.time_ms")
    );
    let mut false_cash = HashMap::<(i64, Currency), Vec<(i64, u64)>>::new();
    for (key, adjustment) in tx.all(&sql, by.seeing(params![Vec::from_iter(found.iter().map(|it| it.0))]))? {
        false_cash.entry(key).or_default().push(adjustment);
    }
    for (cabinet, cash_by, it) in &mut found {
        if monitored.contains(cabinet) {
            it.unobserved = unobserved::between(tx, *cabinet, it.since_ms.unwrap_or(0), it.time_ms)?;
        }
        it.corrections = corrected.remove(&it.number).unwrap_or_default();
        if partly_hidden.contains(cabinet) {
            let cash = cash_by.saturating_sub(it.expected)..*cash_by;
            it.leave_out(scope::hidden_cash(tx, by, *cabinet, it.currency, cash)?);
        }
        let period = it.since_ms.map_or(0, |since_ms| since_ms + 1)..=it.time_ms;
        let adjustments = false_cash.get(&(*cabinet, it.currency)).into_iter().flatten();
        it.subtract_false_takings(
            adjustments.filter(|(time_ms, _)| period.contains(time_ms)).map(|(_, amount)| amount).sum(),
        );
    }
    Ok(found.into_iter().map(|(.., it)| it).collect())
}

impl FromRow for Collection {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (expected, counted): (i64, Option<i64>) = (row.get("expected")?, row.get("counted")?);
        Ok(Self {
            number: row.get("number")?,
            cabinet: row.get("cabinet")?,
            site: row.get("site")?,
            time_ms: row.get("time_ms")?,
            since_ms: row.get("since_ms")?,
            currency: row.get("currency")?,
            expected: expected.max(0).cast_unsigned(),
            test: row.get::<i64>("test")?.max(0).cast_unsigned(),
            counted: counted.map(i64::cast_unsigned),
            variance: counted.map(|counted| counted - expected),
            marked_by: row.get("marked_by")?,
            counted_by: row.get("counted_by")?,
            note: row.get("note")?,
            is_provisional: row.get("is_provisional")?,
            bag: row.get("bag")?,
            collected_by: row.get("collected_by")?,
            false_takings: 0,
            is_blind: false,
            is_partial: false,
            unobserved: None,
            corrections: Vec::new(),
        })
    }
}

fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Collection> {
    let found = select(tx, by, "k.number = $3", params![number])?.pop();
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-collection-number", number)))
}

/// Who may read the audit log's lines about a collection. A count that has cash from two sites is for the whole fleet.
fn audit_scope(tx: &mut Tx, number: i64) -> Result<AuditScope> {
    let sql = format!("SELECT {} FROM collections k WHERE number = $1", scope::site_at("k.cabinet", "k.time_ms"));
    let of_that_site = Actor { sites: Some(vec![tx.one(&sql, params![number])?]), ..Actor::hub() };
    let seen = select(tx, &of_that_site, "k.number = $3", params![number])?.pop().filter(|it| !it.is_partial);
    Ok(seen.map_or(AuditScope::WholeFleet, |collection| AuditScope::SiteAt(collection.time_ms)))
}

/// Collections, latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCollections {
    pub cabinet: Option<String>,
    /// Those that were made there.
    pub site: Option<String>,
    /// Only those that wait for their count.
    #[serde(default)]
    pub uncounted: bool,
    /// The number of the last on the page before.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListCollections {
    type Output = Vec<Collection>;
    const ROUTE: Route = Route::get("/collections", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let site = self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?;
        let before = self.before.map(|number| find(tx, by, number)).transpose()?;
        let (time_ms, number) = before.map_or((i64::MAX, 0), |before| (before.time_ms, before.number));
        // Spelled apart, so that one cabinet's are found by its index.
        let of_cabinet = if cabinet.is_some() { "k.cabinet = $3" } else { "$3 IS NULL" };
        let sql = format!(
            "{of_cabinet} AND ($4 IS NULL OR s.number = $4) AND ($5 = 0 OR k.counted IS NULL)
             AND (k.time_ms, k.number) < ($6, $7) ORDER BY k.time_ms DESC, k.number DESC LIMIT $8"
        );
        select(tx, by, &sql, params![cabinet, site, self.uncounted, time_ms, number, page(self.limit)?])
    }
}

/// One collection.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCollection {
    pub number: i64,
}

impl Operation for GetCollection {
    type Output = Collection;
    const ROUTE: Route = Route::get("/collections/{number}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Collection> {
        find(tx, by, self.number)
    }
}

/// Removes a collection that never took place. Its cash goes to the next one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveCollection {
    pub number: i64,
}

impl Operation for RemoveCollection {
    type Output = Done;
    const ROUTE: Route = Route::delete("/collections/{number}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        // The request has only the number, and what was counted must not vanish without trace.
        let removed = find(tx, by, self.number)?;
        if removed.is_partial {
            by.require_whole_fleet("removing a collection that has cash from another site")?;
        }
        let (removed, scope) = (serde_json::to_value(removed)?, audit_scope(tx, self.number)?);
        audit::record_for(tx, scope, &by.name, "removed_collection", &removed)?;
        tx.queue("DELETE FROM collections WHERE number = $1", params![self.number]).map(|()| Done {})
    }
}
