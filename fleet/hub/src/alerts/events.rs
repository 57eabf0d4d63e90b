//! Alerts that open or clear because of one event, such as a move or an opened door.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::trouble::Trouble;

use super::alert::{AlertKind, open};
use super::notices::{self, NoticeType};
use crate::registry::calendar::{self, Zones};
use crate::store::db::{Json, Tx, Value};
use crate::time::DAY_MS;
use crate::{Result, params, text};

/// Clears the cabinet's open alerts that meet `condition`. Its values begin at `$3`.
fn clear(tx: &mut Tx, cabinet: i64, condition: &str, values: Vec<Value>) -> Result<()> {
    let sql = format!(
        "UPDATE alerts SET cleared_ms = $2 WHERE cabinet = $1 AND cleared_ms IS NULL AND {condition} RETURNING number"
    );
    let cleared = tx.all(&sql, [params![cabinet, tx.now], values].concat())?;
    notices::queue(tx, NoticeType::Cleared, cleared)
}

/// A cabinet has moved. Its alerts stay with the old site, and those whose cause is still there open again at the new
/// one. An alert about one payment or one player stays open, because nothing would open it again.
pub(crate) fn clear_all(tx: &mut Tx, cabinet: i64) -> Result<()> {
    clear(tx, cabinet, "kind NOT IN ('credit_in_doubt', 'payment_problem', 'player_report')", params![])
}

/// Clears the alerts whose figures are kept up to date, so that a former owner cannot see the new owner's cash
/// and stock in them. Those whose cause is still there open again.
pub(crate) fn clear_figures(tx: &mut Tx, cabinet: i64) -> Result<()> {
    clear(tx, cabinet, "kind IN ('cash_box_full', 'low_stock')", params![])
}

/// A ledger says that a door was opened. It may have been shut again before any telemetry was sent.
pub(crate) fn door_opened(tx: &mut Tx, cabinet: i64, time_ms: i64) -> Result<()> {
    // Telemetry may have opened this alert already, and a restored hub receives old entries again.
    let sql = "SELECT COUNT(*) FROM alerts WHERE cabinet = $1 AND kind = 'door_opened' AND cleared_ms >= $2";
    if tx.now - time_ms > 7 * DAY_MS || tx.one(sql, params![cabinet, time_ms])? {
        return Ok(());
    }
    let site = tx.one("SELECT site FROM cabinets WHERE number = $1", params![cabinet])?;
    let detail = message!("hub-door-was-opened-time", time = calendar::local_text(time_ms, &Zones::one(tx, site)?));
    let opened = open(tx, cabinet, AlertKind::DoorOpened, "", &detail)?;
    notices::queue(tx, NoticeType::Opened, opened.into_iter().collect())
}

/// A ledger says that some credit may have missed the original board. Each doubt is a refund of its own, so each has an
/// alert. `subject` tells them apart.
pub(crate) fn credit_in_doubt(tx: &mut Tx, cabinet: i64, subject: &str, detail: &str) -> Result<()> {
    let (trouble, detail) = (Trouble::CreditInDoubt, text::detail(detail));
    let cause =
        message!("hub-credit-in-doubt", causes = terms::causes(trouble), detail = Message::untranslated(&detail));
    let opened = open(tx, cabinet, AlertKind::CreditInDoubt, subject, &cause.for_programs(trouble.explain(&detail)))?;
    notices::queue(tx, NoticeType::Opened, opened.into_iter().collect())
}

/// It stays open until somebody acknowledges it, or until a later update succeeds.
pub(crate) fn update_failed(tx: &mut Tx, cabinet: i64, cause: &Message) -> Result<()> {
    let sql = "UPDATE alerts SET detail = $2, cause = $3 WHERE cabinet = $1 AND kind = 'update_failed' AND cleared_ms IS NULL";
    tx.queue(sql, params![cabinet, text::detail(&cause.to_string()), Json(cause)])?;
    let opened = open(tx, cabinet, AlertKind::UpdateFailed, "", cause)?;
    notices::queue(tx, NoticeType::Opened, opened.into_iter().collect())
}

pub(crate) fn update_succeeded(tx: &mut Tx, cabinet: i64) -> Result<()> {
    clear(tx, cabinet, "kind = 'update_failed'", params![])
}

/// Opens an alert that stays until somebody acknowledges it. A subject that the cabinet has had opens no second one.
pub(crate) fn open_once(tx: &mut Tx, cabinet: i64, kind: AlertKind, subject: &str, cause: &Message) -> Result<()> {
    let sql = "SELECT COUNT(*) FROM alerts WHERE cabinet = $1 AND kind = $2 AND subject = $3";
    if tx.one(sql, params![cabinet, kind.name(), subject])? {
        return Ok(());
    }
    let opened = open(tx, cabinet, kind, subject, cause)?;
    notices::queue(tx, NoticeType::Opened, opened.into_iter().collect())
}

/// Clears the alerts that waited for a payment to be settled.
pub(crate) fn payment_settled(tx: &mut Tx, cabinet: i64, subjects: Vec<String>) -> Result<()> {
    clear(tx, cabinet, "kind = 'payment_problem' AND subject IN LIST($3)", params![subjects])
}
