//! The audit log: one line for every change, written in the change's own transaction.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::db::{FromRow, Json, Row, Tx};
use crate::operation::page;
use crate::{Actor, Hub, Operation, Result, Role, Route, names, params, scope};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditLine {
    pub number: i64,
    pub time_ms: i64,
    pub author: String,
    pub action: String,
    /// The cabinet, target or other thing that it was done to.
    pub subject: String,
    /// What was asked for.
    pub detail: Value,
}

impl FromRow for AuditLine {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (number, time_ms, author, action, subject, Json(detail)) = FromRow::from_row(row)?;
        Ok(Self { number, time_ms, author, action, subject, detail })
    }
}

/// Which site's managers may read a line about a cabinet. Managers of the whole fleet read every line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditScope {
    /// The site where the cabinet stood at this time.
    SiteAt(i64),
    WholeFleet,
}

/// Writes a line about the present. The subject is taken from `detail`.
pub fn record(tx: &mut Tx, author: &str, action: &str, detail: &Value) -> Result<()> {
    record_for(tx, AuditScope::SiteAt(tx.now), author, action, detail)
}

pub fn record_for(tx: &mut Tx, scope: AuditScope, author: &str, action: &str, detail: &Value) -> Result<()> {
    let found =
        ["cabinet", "target", "name", "site", "number", "id"].iter().find_map(|it| Some((*it, detail.get(it)?)));
    // A user, a token or a site may have the same name as a cabinet, so only these two fields name a cabinet.
    let id = match found {
        Some(("cabinet" | "target", Value::String(typed))) => {
            Some(names::cabinet_id(tx, typed).unwrap_or(typed.clone()))
        }
        _ => None,
    };
    let as_text = |(_, subject): (_, &Value)| subject.as_str().map_or_else(|| subject.to_string(), str::to_owned);
    let subject = id.clone().or(found.map(as_text)).unwrap_or_default();
    let scope_ms = match scope {
        AuditScope::SiteAt(time_ms) => Some(time_ms),
        AuditScope::WholeFleet => None,
    };
    tx.queue(
        "INSERT INTO audit (time_ms, author, action, subject, detail, cabinet, scope_ms)
         VALUES ($1, $2, $3, $4, $5, (SELECT number FROM cabinets WHERE id = $6), $7)",
        params![tx.now, author, action, subject, Json(detail), id, scope_ms],
    )
}

/// The audit log, newest first. Somebody who has only sites sees the lines about cabinets while they stood there.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAudit {
    pub subject: Option<String>,
    pub author: Option<String>,
    /// Only lines with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListAudit {
    type Output = Vec<AuditLine>;
    const ROUTE: Route = Route::get("/audit", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let sql = format!(
            "SELECT number, time_ms, author, action, subject, detail FROM audit a
             WHERE {} AND ($3 IS NULL OR subject = $3 OR cabinet = (SELECT number FROM cabinets WHERE id = $7))
               AND ($4 IS NULL OR author = $4) AND number < $5
             ORDER BY number DESC LIMIT $6",
            scope::sees("a.cabinet", "a.scope_ms")
        );
        let cabinet = self.subject.as_deref().and_then(|typed| names::cabinet_id(tx, typed).ok());
        let (before, limit) = (self.before.unwrap_or(i64::MAX), page(self.limit)?);
        tx.all(&sql, by.seeing(params![self.subject, self.author, before, limit, cabinet]))
    }
}
