//! Whether a fault outlasts a `clear` or a `self_test`.
//!
//! A cabinet answers these commands as soon as it begins them. It then homes, and what it finds is a later entry.

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::trouble::Trouble;

use crate::store::db::{Json, Tx, from_row};
use crate::{Result, params};

/// A fault that is raised this soon after the command is counted as its result.
const CHECK_MS: i64 = 60_000;
/// A cabinet says within this time that it has begun to home.
const REPORT_MS: i64 = 1500;
/// Faults that people cause, and that say nothing about the command.
const UNRELATED: [Trouble; 2] = [Trouble::Tilt, Trouble::OutOfService];

/// What the hub has heard since a command was sent.
pub(super) struct Heard {
    /// When its entry arrived.
    heard_ms: Option<i64>,
    cabinet_state: Option<String>,
}

from_row!(Heard { heard_ms, cabinet_state });

impl Heard {
    /// Whether a command that has acted may yet be followed by a fault.
    pub(super) fn is_checking(&self, expires_ms: i64, now_ms: i64) -> bool {
        let lasts_ms = if self.cabinet_state.as_deref() == Some("homing") { CHECK_MS } else { REPORT_MS };
        now_ms < self.heard_ms.map_or(expires_ms, |heard_ms| heard_ms + lasts_ms)
    }
}

/// Takes note of an entry. `books` are those just after it.
pub fn take_entry(tx: &mut Tx, cabinet: i64, entry: &Entry, event: &Event, books: &Books) -> Result<()> {
    let time_ms = entry.envelope().time_ms;
    match event {
        Event::Command { id, action: action @ (Action::Clear { .. } | Action::SelfTest), .. } => {
            let is_meant = |open: &&Trouble| match action {
                Action::Clear { name: Some(name) } => *open == name,
                _ => open.is_fault() && **open != Trouble::OutOfService,
            };
            let remaining: Vec<_> = books.troubles.keys().filter(is_meant).collect();
            let sql = "UPDATE commands SET acted_ms = $3, heard_ms = $4, faults = $5 WHERE cabinet = $1 AND id = $2";
            tx.queue(sql, params![cabinet, id, time_ms, tx.now, Json(remaining)])
        }
        Event::Fault { name, .. } if !UNRELATED.contains(name) => {
            let sql = "SELECT number, faults FROM commands WHERE cabinet = $1 AND acted_ms BETWEEN $2 AND $3
                ORDER BY acted_ms DESC, number DESC LIMIT 1";
            let latest: Option<(i64, Json<Vec<String>>)> =
                tx.optional(sql, params![cabinet, time_ms.saturating_sub(CHECK_MS), time_ms])?;
            let Some((number, Json(mut faults))) = latest else { return Ok(()) };
            faults.retain(|known| known != name.name());
            faults.push(name.name().to_owned());
            tx.queue("UPDATE commands SET faults = $2 WHERE number = $1", params![number, Json(faults)])
        }
        _ => Ok(()),
    }
}
