//! The periods in which a monitored cabinet's Pi was not running. The original board may have taken coins then, so a
//! count can be above the ledger.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::scope;
use crate::registry::calendar::Zones;
use crate::registry::hours::Hours;
use crate::registry::opening::Week;
use crate::store::db::{Json, Tx, from_row};
use crate::time::MINUTE_MS;
use crate::{Result, params};

const MAX_LISTED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    /// The last entry before the Pi stopped. It may have run for up to 15 minutes after that.
    pub from_ms: i64,
    pub to_ms: i64,
    /// Without this, the Pi's clock was not synced when it came back, and the period may have been longer.
    pub is_sure: bool,
}

from_row!(Period { from_ms, to_ms, is_sure });

/// The periods between two collections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unobserved {
    pub count: u64,
    pub total_ms: i64,
    /// The part of that in the site's opening hours. Absent if the site has none.
    pub open_ms: Option<i64>,
    /// The latest 100, oldest first.
    pub periods: Vec<Period>,
}

/// `guessed_uptime_ms` is the uptime at the period's end, while a later entry of that boot may still date it.
pub(crate) fn add(tx: &mut Tx, cabinet: i64, period: Period, guessed_uptime_ms: Option<i64>) -> Result<()> {
    tx.queue(
        "INSERT INTO unobserved (cabinet, from_ms, to_ms, is_sure, guessed_uptime_ms) VALUES ($1, $2, $3, $4, $5)",
        params![cabinet, period.from_ms, period.to_ms, period.is_sure, guessed_uptime_ms],
    )
}

/// Gives the periods whose end was a guess the time at their uptime, where that is known, and guesses no more.
pub(crate) fn correct(tx: &mut Tx, cabinet: i64, time_at: impl Fn(i64) -> Option<i64>) -> Result<()> {
    let sql = "SELECT number, guessed_uptime_ms FROM unobserved WHERE cabinet = $1 AND guessed_uptime_ms IS NOT NULL";
    for (number, uptime_ms) in tx.all::<(i64, i64)>(sql, params![cabinet])? {
        let sql = "UPDATE unobserved SET to_ms = COALESCE($2, to_ms), is_sure = $3, guessed_uptime_ms = NULL
                   WHERE number = $1";
        tx.queue(sql, params![number, time_at(uptime_ms), time_at(uptime_ms).is_some()])?;
    }
    Ok(())
}

/// Those of `cabinets` that have any such period.
pub(super) fn among(tx: &mut Tx, cabinets: Vec<i64>) -> Result<HashSet<i64>> {
    let sql = "SELECT DISTINCT cabinet FROM unobserved WHERE cabinet IN LIST($1)";
    Ok(tx.all(sql, params![cabinets])?.into_iter().collect())
}

/// The periods as far as they lie between two times, if there are any.
pub(super) fn between(tx: &mut Tx, cabinet: i64, from_ms: i64, to_ms: i64) -> Result<Option<Unobserved>> {
    let sql = "SELECT from_ms, to_ms, is_sure FROM unobserved WHERE cabinet = $1 AND to_ms > $2 AND from_ms < $3
               ORDER BY from_ms, number";
    let mut periods: Vec<Period> = tx.all(sql, params![cabinet, from_ms, to_ms])?;
    if periods.is_empty() {
        return Ok(None);
    }
    for period in &mut periods {
        period.from_ms = period.from_ms.max(from_ms);
        period.to_ms = period.to_ms.min(to_ms).max(period.from_ms);
    }
    let sql =
        format!("SELECT number, hours FROM sites WHERE hours <> '[]' AND number = {}", scope::site_at("$1", "$2"));
    let open_ms = match tx.optional::<(i64, Json<Vec<Hours>>)>(&sql, params![cabinet, to_ms])? {
        Some((site, Json(hours))) => {
            let (week, zone) = (Week::new(&hours)?, Zones::one(tx, Some(site))?);
            Some(periods.iter().map(|it| week.open_minutes(it.from_ms, it.to_ms, &zone).max(0) * MINUTE_MS).sum())
        }
        None => None,
    };
    let (count, total_ms) = (periods.len() as u64, periods.iter().map(|it| it.to_ms - it.from_ms).sum());
    periods.drain(..periods.len().saturating_sub(MAX_LISTED));
    Ok(Some(Unobserved { count, total_ms, open_ms, periods }))
}
