//! One reading of a cabinet's meters, and lists of them.

use clawfleet_language::message;
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::corrections::{self, Correction};
use crate::auth::scope;
use crate::registry::cabinets;
use crate::request::operation::page;
use crate::store::db::{Tx, Value, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Meters {
    Cash,
    Prizes,
    Both,
}

/// Money is in minor units.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub number: i64,
    pub cabinet: String,
    /// When the meters were read.
    pub time_ms: i64,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// What the meters showed.
    pub cash: u64,
    pub prizes: Option<u64>,
    /// The meters that are new. Their readings are baselines.
    pub replaced: Option<Meters>,
    /// A meter has passed its last digit since the reading before.
    pub rolled_over: bool,
    pub rolls_over_at: Option<u64>,
    /// The differences from the reading before. Each is absent for a baseline, for a reading that was withdrawn, and if
    /// it was earned at a site that the actor may not see.
    pub takings: Option<u64>,
    pub prizes_won: Option<u64>,
    /// The site that those count for: where the cabinet stood longest since the reading before.
    pub site: Option<String>,
    /// They count for a site that the actor may not see.
    pub is_partial: bool,
    /// The actor is a collector, so `takings` is absent.
    #[serde(default)]
    pub is_blind: bool,
    pub author: String,
    pub note: String,
    pub withdrawn_by: Option<String>,
    /// Oldest first. Each has the `cash` and the `prizes` that it replaced.
    pub corrections: Vec<Correction>,
    /// The slot of the reports that the differences are in.
    #[serde(skip)]
    pub(super) slot_ms: i64,
}

from_row!(Reading {
    number, cabinet, time_ms, currency, cash, prizes, replaced: json, rolled_over, rolls_over_at, takings, prizes_won, site,
    is_partial, author, note, withdrawn_by, slot_ms; corrections, is_blind
});

/// The readings that the actor may see and that `clauses` pick. Their values begin at `$3`.
pub(super) fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Reading>> {
    let sql = format!(
        "SELECT r.number, c.id AS cabinet, r.time_ms, r.currency, r.cash, r.prizes, r.replaced, r.rolled_over,
            r.rolls_over_at, r.takings, r.prizes_won, s.name AS site, NOT {earned_in_sight} AS is_partial, r.author, r.note,
            r.withdrawn_by, r.slot_ms
         FROM readings r JOIN cabinets c ON c.number = r.cabinet LEFT JOIN sites s ON s.number = {site}
         WHERE ({read_in_sight} OR {earned_in_sight}) AND {clauses}",
        site = scope::site_at("r.cabinet", "r.slot_ms"),
        earned_in_sight = scope::sees("r.cabinet", "r.slot_ms"),
        read_in_sight = scope::sees("r.cabinet", "r.time_ms"),
    );
    let mut found: Vec<Reading> = tx.all(&sql, by.seeing(values))?;
    let mut corrected = corrections::of(tx, "readings", found.iter().map(|it| it.number).collect())?;
    for reading in &mut found {
        reading.corrections = corrected.remove(&reading.number).unwrap_or_default();
        if reading.is_partial {
            (reading.takings, reading.prizes_won, reading.site) = (None, None, None);
        }
    }
    Ok(found)
}

pub(super) fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Reading> {
    let found = select(tx, by, "r.number = $3", params![number])?.pop();
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-reading-number", number)))
}

/// All of one cabinet's readings, oldest first.
pub(super) fn all_of(tx: &mut Tx, cabinet: i64) -> Result<Vec<Reading>> {
    select(tx, &Actor::hub(), "r.cabinet = $3 ORDER BY r.time_ms, r.number", params![cabinet])
}

/// Meter readings, latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListReadings {
    pub cabinet: Option<String>,
    /// The number of the last on the page before.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListReadings {
    type Output = Vec<Reading>;
    const ROUTE: Route = Route::get("/readings", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let before = self.before.map(|number| find(tx, by, number)).transpose()?;
        let (time_ms, number) = before.map_or((i64::MAX, 0), |before| (before.time_ms, before.number));
        let of_cabinet = if cabinet.is_some() { "r.cabinet = $3" } else { "$3 IS NULL" };
        let clauses = format!(
            "{of_cabinet} AND (r.time_ms, r.number) < ($4, $5) ORDER BY r.time_ms DESC, r.number DESC LIMIT $6"
        );
        select(tx, by, &clauses, params![cabinet, time_ms, number, page(self.limit)?])
    }
}

/// One meter reading.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetReading {
    pub number: i64,
}

impl Operation for GetReading {
    type Output = Reading;
    const ROUTE: Route = Route::get("/readings/{number}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Reading> {
        find(tx, by, self.number)
    }
}
