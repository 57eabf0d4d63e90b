//! Alerts: what somebody should know about a cabinet now. Each opens once, and clears by itself when its cause has gone.
//!
//! - `watch`: finding causes. `webhooks`: where alerts are sent. `notices`: the queue, and sending.

pub(crate) mod notices;
pub(crate) mod watch;
mod webhooks;

use clawfleet_protocol::trouble::Trouble;
pub use notices::{Notice, NoticeType};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use watch::look;
pub use webhooks::{AddWebhook, ListWebhooks, RemoveWebhook, TestWebhook, Webhook, WebhookSecret};

use crate::calendar::{self, DAY_MS, Zones};
use crate::db::{FromRow, Row, Tx, Value, Word};
use crate::operation::page;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, cabinets, params, scope, sites, text};

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Fault,
    /// In opening hours.
    Offline,
    DoorOpened,
    LedgerDamage,
    SilentSensor,
    PayoutDrift,
    NoSales,
    CashBoxFull,
    LowStock,
}

impl AlertKind {
    pub const ALL: [Self; 9] = [
        Self::Fault,
        Self::Offline,
        Self::DoorOpened,
        Self::LedgerDamage,
        Self::SilentSensor,
        Self::PayoutDrift,
        Self::NoSales,
        Self::CashBoxFull,
        Self::LowStock,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Offline => "offline",
            Self::DoorOpened => "door_opened",
            Self::LedgerDamage => "ledger_damage",
            Self::SilentSensor => "silent_sensor",
            Self::PayoutDrift => "payout_drift",
            Self::NoSales => "no_sales",
            Self::CashBoxFull => "cash_box_full",
            Self::LowStock => "low_stock",
        }
    }

    /// The alert that a cabinet's own fault or alert becomes, if any.
    fn of_trouble(name: &str) -> Option<Self> {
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
    /// The name of the cabinet's fault or alert, or the kind of the hub's finding, that it stands for. Otherwise empty.
    pub subject: String,
    /// What was seen when it opened, in English.
    pub detail: String,
    pub opened_ms: i64,
    pub acknowledged_by: Option<String>,
    pub acknowledged_ms: Option<i64>,
    pub cleared_ms: Option<i64>,
}

/// The alerts in sight that `clauses` pick. Their values begin at `$3`.
fn select(tx: &mut Tx, by: &Actor, clauses: &str, values: Vec<Value>) -> Result<Vec<Alert>> {
    // A finding's text can tell of other cabinets. That text, and a cash box's, can tell of money from before a move.
    let sql = format!(
        "SELECT a.number, c.id, CASE WHEN {present} THEN c.name ELSE '' END, s.name, a.kind, a.subject,
            CASE WHEN $1 = 1 THEN a.detail
                WHEN a.subject IN ('gap', 'fork') THEN 'the hub has a finding about its ledger'
                WHEN a.kind = 'cash_box_full' AND EXISTS (SELECT 1 FROM stays y WHERE y.cabinet = a.cabinet
                    AND y.from_ms <= a.opened_ms AND NOT (y.site IN LIST($2))) THEN 'the cash box is nearly full'
                ELSE a.detail END,
            a.opened_ms, a.acknowledged_by, a.acknowledged_ms, a.cleared_ms
         FROM alerts a JOIN cabinets c ON c.number = a.cabinet LEFT JOIN sites s ON s.number = {site}
         WHERE ($1 = 1 OR s.number IN LIST($2)) AND {clauses}",
        present = Actor::SEES,
        site = scope::site_at("a.cabinet", "a.opened_ms"),
    );
    tx.all(&sql, by.seeing(values))
}

impl FromRow for Alert {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (number, cabinet, name, site, Word(kind), subject, detail, opened_ms) = FromRow::from_row(row)?;
        let (acknowledged_by, acknowledged_ms, cleared_ms) = FromRow::from_row(row)?;
        Ok(Self {
            number,
            cabinet,
            name,
            site,
            kind,
            subject,
            detail,
            opened_ms,
            acknowledged_by,
            acknowledged_ms,
            cleared_ms,
        })
    }
}

/// Opens an alert, unless it is open. Returns its number if it is new.
fn open(tx: &mut Tx, cabinet: i64, kind: AlertKind, subject: &str, detail: &str) -> Result<Option<i64>> {
    tx.optional(
        "INSERT INTO alerts (cabinet, kind, subject, detail, opened_ms) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT DO NOTHING RETURNING number",
        params![cabinet, Word(kind), subject, text::detail(detail), tx.now],
    )
}

/// A cabinet has moved. Its alerts stay with the old site, and those whose cause is still there open again at the new one.
pub(crate) fn clear_all(tx: &mut Tx, cabinet: i64) -> Result<()> {
    let sql = "UPDATE alerts SET cleared_ms = $2 WHERE cabinet = $1 AND cleared_ms IS NULL RETURNING number";
    let cleared = tx.all(sql, params![cabinet, tx.now])?;
    notices::queue(tx, NoticeType::Cleared, cleared)
}

/// A ledger says that a door was opened. It may have been shut again before any telemetry was sent.
pub(crate) fn door_opened(tx: &mut Tx, cabinet: i64, time_ms: i64) -> Result<()> {
    // Telemetry may have told of it already; and a hub that is filling up again hears of long ago.
    let sql = "SELECT COUNT(*) FROM alerts WHERE cabinet = $1 AND kind = 'door_opened' AND cleared_ms >= $2";
    if tx.now - time_ms > 7 * DAY_MS || tx.one(sql, params![cabinet, time_ms])? {
        return Ok(());
    }
    let site = tx.one("SELECT site FROM cabinets WHERE number = $1", params![cabinet])?;
    let detail = format!("the door was opened {}", calendar::local_text(time_ms, &Zones::one(tx, site)?));
    let opened = open(tx, cabinet, AlertKind::DoorOpened, "", &detail)?;
    notices::queue(tx, NoticeType::Opened, opened.into_iter().collect())
}

/// Alerts, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAlerts {
    pub cabinet: Option<String>,
    pub site: Option<String>,
    pub kind: Option<AlertKind>,
    /// Those that have cleared too.
    #[serde(default)]
    pub all: bool,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListAlerts {
    type Output = Vec<Alert>;
    const ROUTE: Route = Route::get("/alerts", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let site = self.site.map(|site| sites::find_any(tx, by, &site)).transpose()?;
        // Spelled apart, so that each is found by its index.
        let of_cabinet = if cabinet.is_some() { "a.cabinet = $3" } else { "$3 IS NULL" };
        let open = if self.all { "" } else { "AND a.number IN (SELECT number FROM alerts WHERE cleared_ms IS NULL)" };
        let sql = format!(
            "{of_cabinet} {open} AND ($4 IS NULL OR s.number = $4) AND ($5 IS NULL OR a.kind = $5)
             AND a.number < $6 ORDER BY a.number DESC LIMIT $7"
        );
        let before = self.before.unwrap_or(i64::MAX);
        select(tx, by, &sql, params![cabinet, site, self.kind.map(Word), before, page(self.limit)?])
    }
}

/// Says that somebody is seeing to an alert. It stays open until its cause has gone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AcknowledgeAlert {
    pub number: i64,
}

impl Operation for AcknowledgeAlert {
    type Output = Alert;
    const ROUTE: Route = Route::post("/alerts/{number}/acknowledge", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Alert> {
        let alert = (select(tx, by, "a.number = $3", params![self.number])?.pop())
            .ok_or_else(|| Error::not_found(format!("there is no alert {}", self.number)))?;
        if alert.acknowledged_by.is_some() || alert.cleared_ms.is_some() {
            return Ok(alert);
        }
        let sql = "UPDATE alerts SET acknowledged_by = $2, acknowledged_ms = $3 WHERE number = $1";
        tx.queue(sql, params![self.number, by.name, tx.now])?;
        notices::queue(tx, NoticeType::Acknowledged, vec![self.number])?;
        Ok(Alert { acknowledged_by: Some(by.name.clone()), acknowledged_ms: Some(tx.now), ..alert })
    }
}

/// When the hub raises the alerts that it judges itself. A 0 turns one off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AlertRules {
    /// Minutes in a row that a cabinet is offline and its site open.
    pub offline_minutes: u32,
    /// Opening hours with no money and no game.
    pub no_sales_hours: u32,
    /// How full a cash box is.
    pub cash_box_percent: u32,
}

impl Default for AlertRules {
    fn default() -> Self {
        Self { offline_minutes: 15, no_sales_hours: 12, cash_box_percent: 80 }
    }
}

impl AlertRules {
    fn load(tx: &mut Tx) -> Result<Self> {
        Ok(tx.meta("alert_rules")?.unwrap_or_default())
    }
}

/// When the hub raises the alerts that it judges itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAlertRules {}

impl Operation for GetAlertRules {
    type Output = AlertRules;
    const ROUTE: Route = Route::get("/alert-rules", Role::Viewer);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<AlertRules> {
        AlertRules::load(tx)
    }
}

/// Changes when the hub raises the alerts that it judges itself. A 0 turns one off.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditAlertRules {
    pub offline_minutes: Option<u32>,
    pub no_sales_hours: Option<u32>,
    pub cash_box_percent: Option<u32>,
}

impl Operation for EditAlertRules {
    type Output = AlertRules;
    const ROUTE: Route = Route::post("/alert-rules", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<AlertRules> {
        by.require_whole_fleet("changing when alerts are raised")?;
        let mut rules = AlertRules::load(tx)?;
        for (field, rule, new, most) in [
            ("offline_minutes", &mut rules.offline_minutes, self.offline_minutes, 480),
            ("no_sales_hours", &mut rules.no_sales_hours, self.no_sales_hours, 720),
            ("cash_box_percent", &mut rules.cash_box_percent, self.cash_box_percent, 100),
        ] {
            *rule = new.unwrap_or(*rule);
            if *rule > most {
                return Err(Error::invalid(field, format!("{field} is {rule}; use 1 to {most}, or 0 for no alert")));
            }
        }
        tx.set_meta("alert_rules", &rules).map(|()| rules)
    }
}
