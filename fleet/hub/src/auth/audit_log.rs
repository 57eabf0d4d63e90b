//! Reading the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scope;
use crate::request::operation::page;
use crate::store::db::{Tx, from_row};
use crate::store::names;
use crate::{Actor, Hub, Operation, Result, Role, Route, params};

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

from_row!(AuditLine { number, time_ms, author, action, subject, detail: json });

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
