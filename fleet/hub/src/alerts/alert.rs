//! An alert and its kinds, as they are stored.

use clawfleet_language::{Message, message};
use clawfleet_protocol::trouble::Trouble;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::notes::{self, AlertNote};
use crate::auth::scope;
use crate::registry::cabinets;
use crate::store::db::{Json, Tx, Value, Word, from_row};
use crate::{Actor, Result, params, text};

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Fault,
    /// In opening hours.
    Offline,
    DoorOpened,
    LedgerDamage,
    /// A monitored cabinet's board may have missed credit that was paid for or given.
    CreditInDoubt,
    /// A phone payment needs a person: it cannot be settled, or the provider and the ledger disagree about it.
    PaymentProblem,
    /// A player has written from the cabinet's public page.
    PlayerReport,
    SilentSensor,
    PayoutDrift,
    NoSales,
    CashBoxFull,
    LowStock,
    /// The cabinet gave up a release, or could not go back to the one before.
    UpdateFailed,
    /// A motor has become slow, or the strong grip wins less than it did. The subject names the part.
    ServiceSoon,
    UnderVoltage,
    Overheating,
    LowDisk,
    WeakSignal,
}

impl AlertKind {
    pub const ALL: [Self; 18] = [
        Self::Fault,
        Self::Offline,
        Self::DoorOpened,
        Self::LedgerDamage,
        Self::CreditInDoubt,
        Self::PaymentProblem,
        Self::PlayerReport,
        Self::SilentSensor,
        Self::PayoutDrift,
        Self::NoSales,
        Self::CashBoxFull,
        Self::LowStock,
        Self::UpdateFailed,
        Self::ServiceSoon,
        Self::UnderVoltage,
        Self::Overheating,
        Self::LowDisk,
        Self::WeakSignal,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Offline => "offline",
            Self::DoorOpened => "door_opened",
            Self::LedgerDamage => "ledger_damage",
            Self::CreditInDoubt => "credit_in_doubt",
            Self::PaymentProblem => "payment_problem",
            Self::PlayerReport => "player_report",
            Self::SilentSensor => "silent_sensor",
            Self::PayoutDrift => "payout_drift",
            Self::NoSales => "no_sales",
            Self::CashBoxFull => "cash_box_full",
            Self::LowStock => "low_stock",
            Self::UpdateFailed => "update_failed",
            Self::ServiceSoon => "service_soon",
            Self::UnderVoltage => "under_voltage",
            Self::Overheating => "overheating",
            Self::LowDisk => "low_disk",
            Self::WeakSignal => "weak_signal",
        }
    }

    /// The alert that a cabinet's own fault or alert becomes, if any.
    pub(super) fn of_trouble(name: &str) -> Option<Self> {
        match name.parse() {
            // The office did that itself.
            Ok(Trouble::OutOfService) => None,
            Ok(Trouble::PayoutDrift | Trouble::TargetUnreachable) => Some(Self::PayoutDrift),
            Ok(Trouble::PrizeEyeSilent | Trouble::PrizeEyeBlocked) => Some(Self::SilentSensor),
            Ok(Trouble::LedgerGap | Trouble::LedgerRepaired) => Some(Self::LedgerDamage),
            Ok(Trouble::DoorOpen) => Some(Self::DoorOpened),
            _ => cabinets::is_fault(name).then_some(Self::Fault),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub number: i64,
    pub cabinet: String,
    /// The cabinet's.
    pub name: String,
    /// Where the cabinet stood when it opened.
    pub site: Option<String>,
    pub kind: AlertKind,
    /// The name of the cabinet's fault or alert, or the kind of the hub's finding, that it stands for. For a
    /// kind of which a cabinet can have several, it tells them apart. Otherwise empty.
    pub subject: String,
    /// What was seen, in English. A count of prizes or of cash is kept up to date while the alert is open.
    pub detail: String,
    /// `detail` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    pub opened_ms: i64,
    pub acknowledged_by: Option<String>,
    pub acknowledged_ms: Option<i64>,
    pub cleared_ms: Option<i64>,
    /// What people have written about it, oldest first.
    #[serde(default)]
    pub notes: Vec<AlertNote>,
    /// The console's address of more detail: for a player's report, that minute of the cabinet's timeline, and for a
    /// worn part, its chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl Alert {
    /// Whether it is open, and nobody has acknowledged it.
    pub const fn is_new(&self) -> bool {
        self.cleared_ms.is_none() && self.acknowledged_by.is_none()
    }
}

/// The other kinds tell of sales or of money.
const FOR_COLLECTORS: &str = "AND a.kind IN ('fault', 'offline', 'cash_box_full', 'low_stock')";

/// The alerts that the actor may see and that `clauses` pick. Their values begin at `$3`.
pub(super) fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Alert>> {
    // The details of a finding or a cash box can reveal other cabinets, or takings from before a move.
    let sql = format!(
        "SELECT CASE WHEN $1 <> 1 AND a.subject IN ('gap', 'fork') THEN 1
                WHEN a.kind = 'cash_box_full' AND {hides_cash} THEN 1 ELSE 0 END AS is_hidden,
            a.number, c.id AS cabinet, CASE WHEN {present} THEN c.name ELSE '' END AS name, s.name AS site,
            a.kind, a.subject, a.detail, a.cause, a.opened_ms, a.acknowledged_by, a.acknowledged_ms, a.cleared_ms
         FROM alerts a JOIN cabinets c ON c.number = a.cabinet LEFT JOIN sites s ON s.number = {site}
         WHERE {sees} {kinds} AND {clauses}",
        present = Actor::SEES,
        sees = scope::sees("a.cabinet", "a.opened_ms"),
        hides_cash =
            if by.is_money_hidden() { "1 = 1".to_owned() } else { scope::has_hidden_past("a.cabinet", "a.opened_ms") },
        kinds = if by.is_money_hidden() { FOR_COLLECTORS } else { "" },
        site = scope::site_at("a.cabinet", "a.opened_ms"),
    );
    let shown = |(is_hidden, alert): (bool, Alert)| {
        let cause = match alert.kind {
            _ if !is_hidden => return alert,
            AlertKind::CashBoxFull => message!("hub-cash-box-nearly-full"),
            _ => message!("hub-hub-has-finding-about"),
        };
        Alert { detail: cause.to_string(), cause: Some(cause), ..alert }
    };
    let mut alerts: Vec<Alert> = tx.all(&sql, by.seeing(values))?.into_iter().map(shown).collect();
    for alert in &mut alerts {
        alert.link = match alert.kind {
            AlertKind::PlayerReport => Some(format!("/cabinets/{}/timeline?at={}", alert.cabinet, alert.opened_ms)),
            AlertKind::ServiceSoon => Some(format!("/cabinets/{}/wear#{}", alert.cabinet, alert.subject)),
            _ => None,
        };
    }
    // People write amounts into notes.
    if by.is_money_hidden() {
        return Ok(alerts);
    }
    let mut notes = notes::of_alerts(tx, alerts.iter().map(|alert| alert.number).collect())?;
    alerts.iter_mut().for_each(|alert| alert.notes = notes.remove(&alert.number).unwrap_or_default());
    Ok(alerts)
}

from_row!(Alert {
    number,
    cabinet,
    name,
    site,
    kind: word,
    subject,
    detail,
    cause: json,
    opened_ms,
    acknowledged_by,
    acknowledged_ms,
    cleared_ms; notes, link });

/// Opens an alert, unless it is open. Returns its number if it is new.
pub(super) fn open(tx: &mut Tx, cabinet: i64, kind: AlertKind, subject: &str, cause: &Message) -> Result<Option<i64>> {
    tx.optional(
        "INSERT INTO alerts (cabinet, kind, subject, detail, opened_ms, cause) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING RETURNING number",
        params![cabinet, Word(kind), subject, text::detail(&cause.to_string()), tx.now, Json(cause)],
    )
}
