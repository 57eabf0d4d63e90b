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

/// The subject is taken from `detail`.
pub fn record(tx: &mut Tx, author: &str, action: &str, detail: &Value) -> Result<()> {
    let found =
        ["cabinet", "target", "name", "site", "number", "id"].iter().find_map(|it| Some((*it, detail.get(it)?)));
    let subject = match found {
        Some(("cabinet" | "target", Value::String(typed))) => {
            Some(names::cabinet_id(tx, typed).unwrap_or(typed.clone()))
        }
        other => other.map(|(_, subject)| subject.as_str().map_or_else(|| subject.to_string(), str::to_owned)),
    };
    tx.queue(
        "INSERT INTO audit (time_ms, author, action, subject, detail) VALUES ($1, $2, $3, $4, $5)",
        params![tx.now, author, action, subject.unwrap_or_default(), Json(detail)],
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
        // A user, a token or a site may have the same name as a cabinet, so the line must name a cabinet or a target.
        let sql = format!(
            r#"SELECT number, time_ms, author, action, subject, detail FROM audit a
             WHERE ($1 = 1 OR ((detail LIKE '%"cabinet":%' OR detail LIKE '%"target":%') AND EXISTS (
                    SELECT 1 FROM cabinets c WHERE c.id = a.subject AND c.added_ms <= a.time_ms AND {})))
               AND ($3 IS NULL OR subject = $3 OR subject = $7) AND ($4 IS NULL OR author = $4) AND number < $5
             ORDER BY number DESC LIMIT $6"#,
            scope::sees("c.number", "a.time_ms")
        );
        let cabinet = self.subject.as_deref().and_then(|typed| names::cabinet_id(tx, typed).ok());
        let (before, limit) = (self.before.unwrap_or(i64::MAX), page(self.limit)?);
        tx.all(&sql, by.seeing(params![self.subject, self.author, before, limit, cabinet]))
    }
}
