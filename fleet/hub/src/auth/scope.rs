//! What somebody who is limited to sites, or to one owner's cabinets, may see of a cabinet's past.
//!
//! A cabinet's present state belongs to its present site and owner. Each fact about its past, such as a coin, a count,
//! an alert or a line of the audit log, belongs to the site and the owner that the cabinet had at that time.

use std::collections::HashSet;
use std::ops::Range;

use clawfleet_protocol::money::Currency;

use crate::store::db::Tx;
use crate::{Actor, Result, params};

fn value_at(table: &str, column: &str, cabinet: &str, time_ms: &str) -> String {
    format!(
        "COALESCE((SELECT y.{column} FROM {table} y WHERE y.cabinet = {cabinet} AND y.from_ms <= {time_ms}
            ORDER BY y.from_ms DESC LIMIT 1), 0)"
    )
}

/// SQL for the number of the site where a cabinet stood at a time, or 0 for none. Both arguments are SQL.
pub fn site_at(cabinet: &str, time_ms: &str) -> String {
    value_at("stays", "site", cabinet, time_ms)
}

/// As [`site_at`], for the cabinet's owner.
pub fn owner_at(cabinet: &str, time_ms: &str) -> String {
    value_at("ownerships", "owner", cabinet, time_ms)
}

/// An SQL condition that holds if a fact is visible to the actor. It takes `$1` and `$2` from [`Actor::seeing`].
pub fn sees(cabinet: &str, time_ms: &str) -> String {
    let (site, owner) = (site_at(cabinet, time_ms), owner_at(cabinet, time_ms));
    format!("($1 = 1 OR {site} IN LIST($2) OR ($1 < 0 AND {owner} = -$1))")
}

/// Refuses `what` if it is about a time of the cabinet that is hidden from the actor.
pub fn require(tx: &mut Tx, by: &Actor, cabinet: i64, time_ms: i64, what: &str) -> Result<()> {
    let is_visible = tx.one(&format!("SELECT {}", sees("$3", "$4")), by.seeing(params![cabinet, time_ms]))?;
    if is_visible { Ok(()) } else { by.require_whole_fleet(what) }
}

/// An SQL condition that holds if some of a cabinet's past, up to a time, is hidden from the actor. It takes `$1` and
/// `$2` from [`Actor::seeing`]. It always holds for an owner, because every cabinet begins with none.
pub fn has_hidden_past(cabinet: &str, time_ms: &str) -> String {
    format!(
        "($1 < 0 OR ($1 = 0 AND EXISTS (SELECT 1 FROM stays y
            WHERE y.cabinet = {cabinet} AND y.from_ms <= {time_ms} AND NOT (y.site IN LIST($2)))))"
    )
}

/// Those of `cabinets` that have a past which the actor may not see.
pub fn partly_hidden(tx: &mut Tx, by: &Actor, cabinets: Vec<i64>) -> Result<HashSet<i64>> {
    if by.sites.is_none() {
        return Ok(HashSet::new());
    }
    let sql =
        format!("SELECT number FROM cabinets c WHERE number IN LIST($3) AND {}", has_hidden_past("c.number", "$4"));
    Ok(tx.all(&sql, by.seeing(params![cabinets, i64::MAX]))?.into_iter().collect())
}

pub fn is_partly_hidden(tx: &mut Tx, by: &Actor, cabinet: i64) -> Result<bool> {
    Ok(!partly_hidden(tx, by, vec![cabinet])?.is_empty())
}

/// The cabinets that an owner has, or has had.
pub fn ever_owned(tx: &mut Tx, owner: i64) -> Result<Vec<i64>> {
    tx.all("SELECT DISTINCT cabinet FROM ownerships WHERE owner = $1", params![owner])
}

/// How much of some cash was taken in periods that the actor may not see. `cash` runs between two readings of the
/// cabinet's lifetime cash.
pub fn hidden_cash(tx: &mut Tx, by: &Actor, cabinet: i64, currency: Currency, cash: Range<u64>) -> Result<u64> {
    let sql = format!(
        "SELECT {}, (SELECT CAST(COALESCE(SUM(cash), 0) AS BIGINT) FROM slots
            WHERE cabinet = $3 AND currency = $4 AND start_ms < p.from_ms)
         FROM {} p WHERE p.cabinet = $3 ORDER BY p.from_ms",
        sees("p.cabinet", "p.from_ms"),
        if by.owner.is_some() { "ownerships" } else { "stays" },
    );
    let periods: Vec<(bool, u64)> = tx.all(&sql, by.seeing(params![cabinet, currency]))?;
    let ends = periods.iter().skip(1).map(|(_, start)| *start).chain([u64::MAX]);
    let hidden = periods.iter().zip(ends).filter(|((is_visible, _), _)| !is_visible);
    Ok(hidden.map(|((_, start), end)| end.min(cash.end).saturating_sub(cash.start.max(*start))).sum())
}
