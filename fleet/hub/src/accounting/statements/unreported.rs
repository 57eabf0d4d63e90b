//! The cabinets that may hold takings which have not reached the hub.

use std::collections::HashMap;

use serde_json::Value;

use crate::auth::scope;
use crate::registry::calendar::{Day, Zones};
use crate::registry::chain::EntryChain;
use crate::registry::sums::Sums;
use crate::store::db::{Json, Tx, from_row};
use crate::{Result, params};

struct Candidate {
    number: i64,
    id: String,
    /// Where it stood at the end of the month, and when the hub last heard from it.
    last_site: i64,
    heard_site: i64,
    online: bool,
    since_ms: i64,
    sums: String,
}

from_row!(Candidate { number, id, last_site, heard_site, online, since_ms, sums });

/// For each site, the cabinets whose entries of the month that begins on `first` may be incomplete.
pub(super) fn by_site(tx: &mut Tx, zones: &Zones, first: Day) -> Result<HashMap<i64, Vec<String>>> {
    let next = first.next_month();
    let sql = format!(
        "SELECT c.number, c.id, {} AS last_site, {} AS heard_site, c.online, c.since_ms, c.sums FROM cabinets c
         WHERE c.revoked = 0 AND c.heard_ms IS NOT NULL AND (c.online = 0 OR $1 <= $2) ORDER BY c.id",
        scope::site_at("c.number", "$1"),
        scope::site_at("c.number", "CASE WHEN c.heard_ms < $1 THEN c.heard_ms ELSE $1 END"),
    );
    let mut unreported: HashMap<i64, Vec<String>> = HashMap::new();
    for cabinet in tx.all::<Candidate>(&sql, params![zones.start_ms(0, next) - 1, tx.now])? {
        let end_ms = zones.start_ms(cabinet.last_site, next);
        // Entries arrive in order, so one from after the month proves that the month is whole.
        let is_whole = serde_json::from_str::<Sums>(&cabinet.sums)?.tally.last_ms >= end_ms;
        let left_before_end = !cabinet.online && cabinet.since_ms < end_ms;
        if is_whole || !(left_before_end || has_backlog(tx, cabinet.number)?) {
            continue;
        }
        if cabinet.heard_site != cabinet.last_site {
            unreported.entry(cabinet.heard_site).or_default().push(cabinet.id.clone());
        }
        unreported.entry(cabinet.last_site).or_default().push(cabinet.id);
    }
    // A hand-read cabinet's takings count on the day of a reading, so a month with no reading has none of them.
    let sql = format!(
        "SELECT c.id, {}, MAX(r.time_ms) FROM cabinets c JOIN readings r ON r.cabinet = c.number
         WHERE c.mode = 'hand_read' AND c.revoked = 0 AND r.withdrawn_by IS NULL GROUP BY c.number, c.id ORDER BY c.id",
        scope::site_at("c.number", "$1")
    );
    for (id, site, last_ms) in tx.all::<(String, i64, i64)>(&sql, params![zones.start_ms(0, next) - 1])? {
        if last_ms < zones.start_ms(site, first) {
            unreported.entry(site).or_default().push(id);
        }
    }
    Ok(unreported)
}

/// Whether a cabinet's last telemetry named an entry that the hub does not hold.
fn has_backlog(tx: &mut Tx, cabinet: i64) -> Result<bool> {
    let telemetry = tx.optional::<Json<Value>>("SELECT message FROM telemetry WHERE cabinet = $1", params![cabinet])?;
    let written = telemetry.and_then(|Json(message)| message["health"]["ledger_seq"].as_u64()).unwrap_or(0);
    Ok(written > EntryChain::present(tx, cabinet)?.map_or(0, |chain| chain.last.seq))
}
