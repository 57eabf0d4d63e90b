//! Listing alerts and acknowledging them.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::alert::{Alert, AlertKind, select};
use super::notes;
use super::notices::{self, NoticeType};
use crate::auth::site_access;
use crate::registry::cabinets;
use crate::request::operation::page;
use crate::store::db::{Tx, Word};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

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
    /// Only those that have a note. With `cabinet` and `all`, this is the history of its repairs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub noted: bool,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListAlerts {
    type Output = Vec<Alert>;
    const ROUTE: Route = Route::get("/alerts", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let site = self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?;
        // Spelled apart, so that each is found by its index.
        let of_cabinet = if cabinet.is_some() { "a.cabinet = $3" } else { "$3 IS NULL" };
        let open = if self.all { "" } else { "AND a.number IN (SELECT number FROM alerts WHERE cleared_ms IS NULL)" };
        let noted = if self.noted { "AND a.number IN (SELECT alert FROM alert_notes)" } else { "" };
        let sql = format!(
            "{of_cabinet} {open} {noted} AND ($4 IS NULL OR s.number = $4) AND ($5 IS NULL OR a.kind = $5)
             AND a.number < $6 ORDER BY a.number DESC LIMIT $7"
        );
        let before = self.before.unwrap_or(i64::MAX);
        select(tx, by, &sql, params![cabinet, site, self.kind.map(Word), before, page(self.limit)?])
    }
}

fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Alert> {
    let found = select(tx, by, "a.number = $3", params![number])?.pop();
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-alert-number", number)))
}

/// Writes a note on an alert, and leaves it as it is. Acknowledging would close some kinds, such as an unpaid refund.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddAlertNote {
    pub number: i64,
    pub note: String,
}

impl Operation for AddAlertNote {
    type Output = Alert;
    const ROUTE: Route = Route::post("/alerts/{number}/notes", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Alert> {
        let mut alert = find(tx, by, self.number)?;
        if self.note.trim().is_empty() {
            return Err(Error::invalid("note", message!("hub-note-is-empty")));
        }
        notes::add(tx, by, self.number, &mut alert.notes, &self.note).map(|()| alert)
    }
}

/// Says that somebody is seeing to an alert. It stays open until its cause has gone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AcknowledgeAlert {
    pub number: i64,
    /// What was found or done. It is kept also if the alert has been acknowledged already, or has cleared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Operation for AcknowledgeAlert {
    type Output = Alert;
    const ROUTE: Route = Route::post("/alerts/{number}/acknowledge", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Alert> {
        let mut alert = find(tx, by, self.number)?;
        notes::add(tx, by, self.number, &mut alert.notes, self.note.as_deref().unwrap_or_default())?;
        if !alert.is_new() {
            return Ok(alert);
        }
        let sql = "UPDATE alerts SET acknowledged_by = $2, acknowledged_ms = $3 WHERE number = $1";
        tx.queue(sql, params![self.number, by.name, tx.now])?;
        notices::queue(tx, NoticeType::Acknowledged, vec![self.number])?;
        Ok(Alert { acknowledged_by: Some(by.name.clone()), acknowledged_ms: Some(tx.now), ..alert })
    }
}
