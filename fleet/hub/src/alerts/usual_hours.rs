//! Whether a site with no opening hours is likely to be open, from when its cabinets were in use in the past week.

use std::collections::{HashMap, HashSet};

use crate::store::db::Tx;
use crate::time::{DAY_MS, HOUR_MS};
use crate::{Result, params};

/// A site was open at some time if it had a sale at most this long before it, and another at most this long after it.
/// A night is longer than twice this.
const NEAR_MS: i64 = 2 * HOUR_MS;
const DAYS: i64 = 7;

/// A site's number, or for a cabinet with no site, its own number negated.
pub(super) type Place = i64;
const PLACE: &str = "COALESCE(c.site, -c.number)";

/// Those of `places` that are usually closed at some time from `from_ms` until now. A place is usually open if on most
/// days it was in use both shortly before and shortly after those times. One with no history counts as open.
pub(super) fn usually_closed(tx: &mut Tx, places: Vec<Place>, from_ms: i64) -> Result<HashSet<Place>> {
    if places.is_empty() {
        return Ok(HashSet::new());
    }
    let (now, slots) = (tx.now, "FROM slots s WHERE s.cabinet = c.number AND s.takings + s.plays > 0");
    let sql = format!(
        "SELECT {PLACE}, MIN((SELECT MIN(start_ms) {slots} AND start_ms >= $2)) FROM cabinets c
         WHERE {PLACE} IN LIST($1) GROUP BY 1"
    );
    let first_sales = tx.all::<(Place, Option<i64>)>(&sql, params![places, now - (DAYS + 1) * DAY_MS])?;
    let days_known: HashMap<Place, i64> = (first_sales.into_iter())
        .filter_map(|(place, first_ms)| Some((place, ((from_ms - first_ms?) / DAY_MS).min(DAYS))))
        .collect();
    let in_use = format!(
        "SELECT DISTINCT {PLACE} FROM cabinets c
         WHERE {PLACE} IN LIST($1) AND EXISTS (SELECT 1 {slots} AND start_ms >= $2 AND start_ms < $3)"
    );
    let mut days_open = HashMap::<Place, i64>::new();
    for day in 1..=DAYS {
        let known: Vec<_> = days_known.iter().filter(|(_, days)| **days >= day).map(|(place, _)| *place).collect();
        let (begin_ms, end_ms) = (from_ms - day * DAY_MS, now - day * DAY_MS);
        let used_before: Vec<Place> = tx.all(&in_use, params![known, begin_ms - NEAR_MS, begin_ms])?;
        for place in tx.all::<Place>(&in_use, params![used_before, end_ms, end_ms + NEAR_MS])? {
            *days_open.entry(place).or_default() += 1;
        }
    }
    let is_closed = |(place, days): &(Place, i64)| *days > 0 && days_open.get(place).unwrap_or(&0) * 2 <= *days;
    Ok(days_known.into_iter().filter(is_closed).map(|(place, _)| place).collect())
}
