//! Which months are closed, and which past months have changed. A month is its first day.
//!
//! Whatever changes the figures of a past month notes that here, so that a statement has to sum only those months again
//! to find its adjustment lines.

use std::collections::BTreeSet;

use crate::registry::calendar::Day;
use crate::store::db::Tx;
use crate::{Result, params};

pub fn all(tx: &mut Tx) -> Result<BTreeSet<Day>> {
    Ok(tx.all("SELECT month FROM closed_months", params![])?.into_iter().collect())
}

/// The figures of these cabinets have changed on these days.
pub fn note_days(tx: &mut Tx, days: impl Iterator<Item = (i64, Day)>) -> Result<()> {
    // Only a month that has ended can be closed. Most new entries are from this month, so they write nothing here.
    let running = Day::earliest_at(tx.now).plus(2).first_of_month();
    let past = BTreeSet::from_iter(
        days.filter(|(_, day)| *day < running).map(|(cabinet, day)| (day.first_of_month(), cabinet)),
    );
    let rows = past.into_iter().map(|(month, cabinet)| params![month, cabinet]).collect();
    tx.insert("changed_months (month, cabinet)", rows, "ON CONFLICT DO NOTHING")
}

/// The figures of any month from this day on may have changed.
pub fn note_since(tx: &mut Tx, day: Day) -> Result<()> {
    let sql = "INSERT INTO changed_months (month, cabinet) SELECT month, 0 FROM closed_months WHERE month >= $1
               ON CONFLICT DO NOTHING";
    tx.queue(sql, params![day.first_of_month()])
}

/// The closed months whose changes belong on the statements of `month`: those with no open month between them and it.
pub fn changed_before(tx: &mut Tx, month: Day) -> Result<Vec<Day>> {
    let closed = all(tx)?;
    let mut first = month;
    while closed.contains(&first.previous_month()) {
        first = first.previous_month();
    }
    let sql = "SELECT DISTINCT month FROM changed_months WHERE month >= $1 AND month < $2 ORDER BY month";
    tx.all(sql, params![first, month])
}

/// Closed statements now include every change to this month.
pub fn note_settled(tx: &mut Tx, month: Day) -> Result<()> {
    tx.queue("DELETE FROM changed_months WHERE month = $1", params![month])
}
