//! Whether a fault outlasts a `clear`, a `self_test` or an `in_service`, and whether a cabinet is back after a `restart`.
//!
//! A cabinet answers these commands as soon as it begins them. It then homes or boots, and the result is a later
//! entry.

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::trouble::{Severity, Trouble};

use crate::store::db::{Json, Tx, from_row};
use crate::{Result, params};

/// A fault of homing that is raised this soon after the command is counted as its result.
const CHECK_MS: i64 = 60_000;
/// A cabinet that restarts may first wait a minute for its money inputs to be quiet.
const RESTART_MS: i64 = 180_000;
/// A cabinet says within this time that it has begun to home.
const REPORT_MS: i64 = 1500;

/// What the hub has heard since a command was sent.
pub(super) struct Heard {
    /// When its entry arrived.
    heard_ms: Option<i64>,
    cabinet_state: Option<String>,
}

from_row!(Heard { heard_ms, cabinet_state });

impl Heard {
    /// Whether a cabinet that has begun to restart is still expected back.
    pub(super) fn is_restarting(&self, is_away: bool, expires_ms: i64, now_ms: i64) -> bool {
        self.heard_ms.map_or(now_ms < expires_ms, |heard_ms| is_away && now_ms < heard_ms + RESTART_MS)
    }

    /// Whether a command that has acted may yet be followed by a fault.
    pub(super) fn is_checking(&self, expires_ms: i64, now_ms: i64) -> bool {
        let lasts_ms = if self.cabinet_state.as_deref() == Some("homing") { CHECK_MS } else { REPORT_MS };
        now_ms < self.heard_ms.map_or(expires_ms, |heard_ms| heard_ms + lasts_ms)
    }
}

/// Whether homing can find this fault.
fn is_found_by_homing(fault: Trouble) -> bool {
    fault.severity() == Severity::Halt || fault == Trouble::DoorBlocksHoming
}

/// Takes note of an entry. `books` are those just after it.
pub fn take_entry(tx: &mut Tx, cabinet: i64, entry: &Entry, event: &Event, books: &Books) -> Result<()> {
    let (time_ms, games_begun) = (entry.envelope().time_ms, books.totals.plays.min(i64::MAX as u64));
    match event {
        Event::Command {
            id, action: action @ (Action::Clear { .. } | Action::SelfTest | Action::InService), ..
        } => {
            let is_meant = |open: &&Trouble| match action {
                Action::Clear { name: Some(name) } => *open == name,
                _ => open.is_fault() && **open != Trouble::OutOfService,
            };
            let remaining: Vec<_> = books.troubles.keys().filter(is_meant).collect();
            let needs_homing = !matches!(action, Action::Clear { name: Some(name) } if !is_found_by_homing(*name));
            let is_unchecked =
                needs_homing && remaining.is_empty() && books.troubles.keys().any(|open| open.is_fault());
            let sql =
                "UPDATE commands SET acted_ms = $3, heard_ms = $4, faults = $5, games_begun = $6, is_unchecked = $7
                WHERE cabinet = $1 AND id = $2";
            tx.queue(sql, params![cabinet, id, time_ms, tx.now, Json(remaining), games_begun, is_unchecked])
        }
        Event::Command { id, action: Action::Restart, .. } => {
            let sql = "UPDATE commands SET heard_ms = $3, is_unchecked = 1 WHERE cabinet = $1 AND id = $2";
            tx.queue(sql, params![cabinet, id, tx.now])
        }
        Event::Boot { .. } => {
            let sql = "UPDATE commands SET is_unchecked = 0 WHERE cabinet = $1 AND action = $2 AND is_unchecked = 1";
            tx.queue(sql, params![cabinet, Json(Action::Restart)])
        }
        Event::Fault { name, .. } if is_found_by_homing(*name) => {
            // A game that has begun since proves that homing had ended well.
            let sql = "SELECT number, faults FROM commands WHERE cabinet = $1 AND acted_ms BETWEEN $2 AND $3
                AND games_begun = $4 ORDER BY acted_ms DESC, number DESC LIMIT 1";
            let latest: Option<(i64, Json<Vec<String>>)> =
                tx.optional(sql, params![cabinet, time_ms.saturating_sub(CHECK_MS), time_ms, games_begun])?;
            let Some((number, Json(mut faults))) = latest else { return Ok(()) };
            faults.retain(|known| known != name.name());
            faults.push(name.name().to_owned());
            tx.queue("UPDATE commands SET faults = $2 WHERE number = $1", params![number, Json(faults)])
        }
        _ => Ok(()),
    }
}
