//! Writing the audit log: one line for every change, in the change's own transaction.

use serde_json::Value;

use crate::store::db::{Json, Tx};
use crate::store::names;
use crate::{Result, params};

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
