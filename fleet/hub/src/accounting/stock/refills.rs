//! Prizes that were put into a cabinet or counted there, and corrections of those records.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_PRIZES, Stock, at_most, one};
use crate::accounting::corrections::{self, Correction};
use crate::auth::scope;
use crate::registry::cabinets;
use crate::registry::sums::Sums;
use crate::request::operation::page;
use crate::store::db::{Json, Tx, Value, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

/// Enters prizes that were just put into a cabinet, or a count of those inside, or both.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordRefill {
    pub cabinet: String,
    #[serde(default)]
    pub added: u32,
    /// How many are inside now, those added included, if they were counted.
    pub level: Option<u32>,
    #[serde(default)]
    pub note: String,
}

impl Operation for RecordRefill {
    type Output = Stock;
    const ROUTE: Route =
        Route::post("/cabinets/{cabinet}/refills", Role::Technician).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Stock> {
        let (cabinet, note) = (cabinets::find(tx, by, &self.cabinet)?.number, text::line("note", &self.note)?);
        at_most("added", Some(self.added), MAX_PRIZES)?;
        at_most("level", self.level, MAX_PRIZES)?;
        match self.level {
            None if self.added == 0 => return Err(Error::invalid("added", message!("hub-give-prizes-added-or"))),
            Some(level) if level < self.added => {
                return Err(Error::invalid("level", message!("hub-fewer-inside-than-were")));
            }
            _ => {}
        }
        let expected = one(tx, by, cabinet)?.left.map(|left| left + u64::from(self.added));
        let level = self.level.map(u64::from).or(expected).unwrap_or(self.added.into());
        let Json::<Sums>(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet])?;
        tx.queue("INSERT INTO upkeep (cabinet) VALUES ($1) ON CONFLICT DO NOTHING", params![cabinet])?;
        // Prizes that reach the hub late were already missing from a count, but not from a sum.
        tx.queue(
            "UPDATE upkeep SET level = $2, prizes_then = $3, refilled_ms = $4,
                counted_ms = CASE WHEN $5 = 1 THEN $4 ELSE counted_ms END WHERE cabinet = $1",
            params![cabinet, level, sums.totals.prizes, tx.now, self.level.is_some() || expected.is_none()],
        )?;
        tx.queue(
            "INSERT INTO refills (cabinet, time_ms, author, added, expected, level, note, is_counted)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            params![cabinet, tx.now, by.name, self.added, expected, level, note, self.level.is_some()],
        )?;
        one(tx, by, cabinet)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refill {
    pub number: i64,
    pub cabinet: String,
    pub time_ms: i64,
    pub author: String,
    pub added: u64,
    /// How many should have been inside afterwards, by the ledger. Absent for the first.
    pub expected: Option<u64>,
    /// How many were. Fewer than expected means prizes that the prize sensor did not see leave.
    pub level: u64,
    pub note: String,
    /// Oldest first. Each has the `added` and the `level` that it replaced.
    #[serde(default)]
    pub corrections: Vec<Correction>,
}

from_row!(Refill { number, cabinet, time_ms, author, added, expected, level, note; corrections });

/// The refills that the actor may see and that `clauses` pick. Their values begin at `$3`.
fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Refill>> {
    let sql = format!(
        "SELECT r.number, c.id AS cabinet, r.time_ms, r.author, r.added, r.expected, r.level, r.note
         FROM refills r JOIN cabinets c ON c.number = r.cabinet WHERE {} AND {clauses}",
        scope::sees("r.cabinet", "r.time_ms")
    );
    let mut found: Vec<Refill> = tx.all(&sql, by.seeing(values))?;
    let mut corrected = corrections::of(tx, "refills", found.iter().map(|it| it.number).collect())?;
    found.iter_mut().for_each(|it| it.corrections = corrected.remove(&it.number).unwrap_or_default());
    Ok(found)
}

/// Refills, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRefills {
    pub cabinet: Option<String>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListRefills {
    type Output = Vec<Refill>;
    const ROUTE: Route = Route::get("/refills", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let of_cabinet = if cabinet.is_some() { "r.cabinet = $3" } else { "$3 IS NULL" };
        let clauses = format!("{of_cabinet} AND r.number < $4 ORDER BY r.number DESC LIMIT $5");
        select(tx, by, &clauses, params![cabinet, self.before.unwrap_or(i64::MAX), page(self.limit)?])
    }
}

/// Corrects a mistyped refill. The original is kept, and the later refills and the stock follow up to the next count.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CorrectRefill {
    pub number: i64,
    /// How many were really put in.
    pub added: Option<u32>,
    /// How many were really inside afterwards, if they were counted.
    pub level: Option<u32>,
    #[serde(default)]
    pub note: String,
}

impl Operation for CorrectRefill {
    type Output = Refill;
    const ROUTE: Route = Route::post("/refills/{number}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Refill> {
        let find = |tx: &mut Tx| find(tx, by, self.number);
        let (old, note) = (find(tx)?, text::line("note", &self.note)?);
        at_most("added", self.added, MAX_PRIZES)?;
        at_most("level", self.level, MAX_PRIZES)?;
        if self.added.is_none() && self.level.is_none() {
            return Err(Error::invalid("added", message!("hub-give-prizes-added-or")));
        }
        let sql = "SELECT cabinet, is_counted FROM refills WHERE number = $1";
        let (cabinet, was_counted): (i64, bool) = tx.one(sql, params![self.number])?;
        let added = self.added.map_or(old.added, u64::from);
        let with_added = |prizes: u64| (prizes + added).saturating_sub(old.added);
        let level = self.level.map_or(if was_counted { old.level } else { with_added(old.level) }, u64::from);
        if level < added {
            return Err(Error::invalid("level", message!("hub-fewer-inside-than-were-added")));
        }
        if (added, level) == (old.added, old.level) {
            return Ok(old);
        }
        corrections::add(tx, by, "refills", self.number, &note, &[("added", old.added), ("level", old.level)])?;
        tx.queue(
            "UPDATE refills SET added = $2, expected = $3, level = $4, is_counted = $5 WHERE number = $1",
            params![self.number, added, old.expected.map(with_added), level, was_counted || self.level.is_some()],
        )?;
        carry_forward(tx, cabinet, self.number, |prizes| (prizes + level).saturating_sub(old.level))?;
        find(tx)
    }
}

/// Applies a change of level to the refills after `refill` and to the stock, as far as the next count.
fn carry_forward(tx: &mut Tx, cabinet: i64, refill: i64, change: impl Fn(u64) -> u64) -> Result<()> {
    let sql =
        "SELECT number, expected, level, is_counted FROM refills WHERE cabinet = $1 AND number > $2 ORDER BY number";
    for (number, expected, level, is_counted) in
        tx.all::<(i64, Option<u64>, u64, bool)>(sql, params![cabinet, refill])?
    {
        let (expected, level) = (expected.map(&change), if is_counted { level } else { change(level) });
        tx.queue("UPDATE refills SET expected = $2, level = $3 WHERE number = $1", params![number, expected, level])?;
        if is_counted {
            return Ok(());
        }
    }
    let sql = "UPDATE upkeep SET level = (SELECT level FROM refills WHERE cabinet = $1 ORDER BY number DESC LIMIT 1)
               WHERE cabinet = $1";
    tx.queue(sql, params![cabinet])
}

fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Refill> {
    let found = select(tx, by, "r.number = $3", params![number])?.pop();
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-refill-number", number)))
}

/// One refill.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRefill {
    pub number: i64,
}

impl Operation for GetRefill {
    type Output = Refill;
    const ROUTE: Route = Route::get("/refills/{number}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Refill> {
        find(tx, by, self.number)
    }
}
