//! The order in which alerts opened and cleared. A reader keeps the number of the last change that it has seen.

use std::collections::HashMap;

use super::alert::{Alert, select};
use crate::store::db::Tx;
use crate::time::DAY_MS;
use crate::{Actor, Result, params};

const KEEP_MS: i64 = 7 * DAY_MS;
/// The most alerts that one reading gives. The newest are kept.
const MAX_READ: u32 = 50_000;

/// What happened to one alert between two changes.
#[derive(Clone, Debug)]
pub(crate) struct AlertChange {
    pub alert: Alert,
    pub has_opened: bool,
    pub has_cleared: bool,
    /// When the later of the two happened.
    pub time_ms: i64,
}

pub(super) fn record(tx: &mut Tx, alerts: &[i64], is_cleared: bool) -> Result<()> {
    let rows: Vec<_> = alerts.iter().map(|alert| params![alert, is_cleared, tx.now]).collect();
    tx.insert("alert_changes (alert, is_cleared, time_ms)", rows, "")
}

/// The number of the last change. Ask in a writing transaction: hubs that ingest side by side commit their changes in
/// any order, and only a writer waits for them all.
pub(crate) fn last(tx: &mut Tx) -> Result<i64> {
    tx.one("SELECT COALESCE(MAX(number), 0) FROM alert_changes", params![])
}

/// What the actor may see of the changes after number `after`, up to number `last`, gravest first.
pub(crate) fn between(tx: &mut Tx, by: &Actor, after: i64, last: i64) -> Result<Vec<AlertChange>> {
    let sql = "SELECT alert, MIN(is_cleared) = 0, MAX(is_cleared), MAX(time_ms) FROM alert_changes
               WHERE number > $1 AND number <= $2 GROUP BY alert ORDER BY alert DESC LIMIT $3";
    let rows = tx.all::<(i64, bool, bool, i64)>(sql, params![after, last, MAX_READ])?;
    let changes: HashMap<_, _> = rows.into_iter().map(|row| (row.0, row)).collect();
    let mut alerts = select(tx, by, "a.number IN LIST($3)", params![changes.keys().copied().collect::<Vec<_>>()])?;
    alerts.sort_by_key(|alert| (alert.kind, alert.number));
    let with_change = |alert: Alert| {
        let (_, has_opened, has_cleared, time_ms) = *changes.get(&alert.number)?;
        Some(AlertChange { alert, has_opened, has_cleared, time_ms })
    };
    Ok(alerts.into_iter().filter_map(with_change).collect())
}

pub(super) fn prune(tx: &mut Tx) -> Result<()> {
    // The last one stays, because SQLite would give its number out again.
    let sql = "DELETE FROM alert_changes WHERE time_ms < $1 AND number < (SELECT MAX(number) FROM alert_changes)";
    tx.queue(sql, params![tx.now - KEEP_MS])
}
