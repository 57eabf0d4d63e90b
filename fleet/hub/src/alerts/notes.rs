//! What people have written about alerts. The notes on a cabinet's alerts are the history of its repairs.

use std::collections::HashMap;

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, Result, params, text};

/// For each alert.
const MAX_NOTES: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AlertNote {
    pub author: String,
    pub time_ms: i64,
    pub text: String,
}

from_row!(AlertNote { author, time_ms, text });

/// The notes of these alerts, oldest first, by the alert's number.
pub(super) fn of_alerts(tx: &mut Tx, alerts: Vec<i64>) -> Result<HashMap<i64, Vec<AlertNote>>> {
    let sql = "SELECT alert, author, time_ms, text FROM alert_notes WHERE alert IN LIST($1) ORDER BY number";
    let mut notes = HashMap::<_, Vec<_>>::new();
    for (alert, note) in tx.all(sql, params![alerts])? {
        notes.entry(alert).or_default().push(note);
    }
    Ok(notes)
}

/// Adds a note to `notes`, which are the alert's. An empty one, or one that is sent twice, adds nothing.
pub(super) fn add(tx: &mut Tx, by: &Actor, alert: i64, notes: &mut Vec<AlertNote>, text: &str) -> Result<()> {
    let text = text::line("note", text)?;
    if text.is_empty() || notes.iter().rfind(|note| note.author == by.name).is_some_and(|note| note.text == text) {
        return Ok(());
    }
    if notes.len() >= MAX_NOTES {
        return Err(Error::invalid("note", message!("hub-alert-has-most-notes", most = MAX_NOTES)));
    }
    let sql = "INSERT INTO alert_notes (alert, cabinet, author, time_ms, text)
               VALUES ($1, (SELECT cabinet FROM alerts WHERE number = $1), $2, $3, $4)";
    tx.queue(sql, params![alert, by.name, tx.now, text])?;
    notes.push(AlertNote { author: by.name.clone(), time_ms: tx.now, text });
    Ok(())
}
