//! What somebody who is limited to sites may see of a cabinet that has moved.
//!
//! A cabinet's present state belongs to its present site. Each fact about its past, such as a coin, a count, an alert
//! or a line of the audit log, belongs to the site where the cabinet stood at that time.

use std::collections::HashSet;
use std::ops::Range;

use clawfleet_protocol::money::Currency;

use crate::store::db::Tx;
use crate::{Actor, Result, params};

/// SQL for the number of the site where a cabinet stood at a time, or 0 for none. Both arguments are SQL.
pub fn site_at(cabinet: &str, time_ms: &str) -> String {
    format!(
        "COALESCE((SELECT y.site FROM stays y WHERE y.cabinet = {cabinet} AND y.from_ms <= {time_ms}
            ORDER BY y.from_ms DESC LIMIT 1), 0)"
    )
}

/// An SQL condition that holds if a fact is visible to the actor. It takes `$1` and `$2` from [`Actor::seeing`].
pub fn sees(cabinet: &str, time_ms: &str) -> String {
    format!("($1 = 1 OR {} IN LIST($2))", site_at(cabinet, time_ms))
}

/// Those of `cabinets` that have stood at a site that the actor may not see.
pub fn partly_hidden(tx: &mut Tx, by: &Actor, cabinets: Vec<i64>) -> Result<HashSet<i64>> {
    let Some(sites) = by.sites.clone() else { return Ok(HashSet::new()) };
    let sql = "SELECT cabinet FROM stays WHERE cabinet IN LIST($1) AND NOT (site IN LIST($2))";
    Ok(tx.all(sql, params![cabinets, sites])?.into_iter().collect())
}

pub fn is_partly_hidden(tx: &mut Tx, by: &Actor, cabinet: i64) -> Result<bool> {
    Ok(!partly_hidden(tx, by, vec![cabinet])?.is_empty())
}

/// How much of some cash was taken at sites that the actor may not see. `cash` runs between two readings of the
/// cabinet's lifetime cash.
pub fn hidden_cash(tx: &mut Tx, by: &Actor, cabinet: i64, currency: Currency, cash: Range<u64>) -> Result<u64> {
    let stays: Vec<(i64, u64)> = tx.all(
        "SELECT site, (SELECT CAST(COALESCE(SUM(cash), 0) AS BIGINT) FROM slots
            WHERE cabinet = $1 AND currency = $2 AND start_ms < from_ms)
         FROM stays WHERE cabinet = $1 ORDER BY from_ms",
        params![cabinet, currency],
    )?;
    let ends = stays.iter().skip(1).map(|(_, start)| *start).chain([u64::MAX]);
    let hidden = stays.iter().zip(ends).filter(|((site, _), _)| !by.sees(Some(*site)));
    Ok(hidden.map(|((_, start), end)| end.min(cash.end).saturating_sub(cash.start.max(*start))).sum())
}
