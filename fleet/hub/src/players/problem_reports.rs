//! "Report a problem". The limits are for each cabinet, so the hub need not remember who has written.

use clawfleet_language::message;
use clawfleet_protocol::bytes::Hex;

use super::stickers;
use crate::alerts::{self, AlertKind};
use crate::store::db::Tx;
use crate::time::{DAY_MS, MINUTE_MS};
use crate::{Error, Hub, Result, params};

pub const MAX_REPORT_CHARS: usize = 400;
/// A time, and the most reports that one cabinet takes in it.
const LIMITS: [(i64, u64); 2] = [(10 * MINUTE_MS, 3), (DAY_MS, 10)];

/// The text on one line, without the characters that steer a terminal or turn the direction of writing.
fn plain(typed: &str) -> Result<String> {
    let is_steering = |it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let text = Vec::from_iter(typed.replace(is_steering, " ").split_whitespace().map(str::to_owned)).join(" ");
    if !(1..=MAX_REPORT_CHARS).contains(&text.chars().count()) {
        return Err(Error::invalid("text", message!("players-report-needs-text", most = MAX_REPORT_CHARS)));
    }
    Ok(text)
}

/// The cabinet's number. `None` if it has this very report already.
fn admit(tx: &mut Tx, code: &str, subject: &str) -> Result<Option<i64>> {
    let cabinet = stickers::find(tx, code)?.number;
    let sql = "SELECT subject, opened_ms FROM alerts WHERE cabinet = $1 AND kind = 'player_report' AND opened_ms > $2";
    let earlier: Vec<(String, i64)> = tx.all(sql, params![cabinet, tx.now - DAY_MS])?;
    if earlier.iter().any(|(other, _)| other == subject) {
        return Ok(None);
    }
    let count = |within_ms| earlier.iter().filter(|(_, opened_ms)| tx.now - opened_ms < within_ms).count() as u64;
    if LIMITS.iter().any(|(within_ms, most)| count(*within_ms) >= *most) {
        return Err(Error::conflict(message!("players-too-many-reports")));
    }
    Ok(Some(cabinet))
}

impl Hub {
    /// Opens an alert with a player's text. The same text with the same `once` opens one alert. This blocks.
    pub fn report_problem(&self, code: &str, once: &str, text: &str) -> Result<()> {
        let text = plain(text)?;
        let subject = Hex::<6>::digest(format!("{once} {text}")).to_string();
        // What is refused does not get as far as the lock on writing.
        if self.db().read(|tx| admit(tx, code, &subject))?.is_none() {
            return Ok(());
        }
        self.db().write(|tx| {
            let Some(cabinet) = admit(tx, code, &subject)? else { return Ok(()) };
            alerts::open_once(tx, cabinet, AlertKind::PlayerReport, &subject, &message!("players-a-player-wrote", text))
        })
    }
}
