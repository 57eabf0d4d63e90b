//! Listing alerts and acknowledging them.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::alert::{Alert, AlertKind, select};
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
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListAlerts {
    type Output = Vec<Alert>;
    const ROUTE: Route = Route::get("/alerts", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let site = self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?;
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
            .ok_or_else(|| Error::not_found(message!("hub-there-no-alert-number", number = self.number)))?;
        if alert.acknowledged_by.is_some() || alert.cleared_ms.is_some() {
            return Ok(alert);
        }
        let sql = "UPDATE alerts SET acknowledged_by = $2, acknowledged_ms = $3 WHERE number = $1";
        tx.queue(sql, params![self.number, by.name, tx.now])?;
        notices::queue(tx, NoticeType::Acknowledged, vec![self.number])?;
        Ok(Alert { acknowledged_by: Some(by.name.clone()), acknowledged_ms: Some(tx.now), ..alert })
    }
}
