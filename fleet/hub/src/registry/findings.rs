//! Problems that the hub has found in a cabinet's ledger or messages. Each is listed until it is dismissed.

use clawfleet_language::{Message, message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cabinets;
use crate::auth::scope;
use crate::request::operation::page;
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Entries are missing, and the cabinet no longer has them.
    Gap,
    /// A ledger was copied. Either two different entries have one number, and both are kept and counted; or one
    /// ledger was sent under two ids.
    Fork,
    /// The cabinet began a new epoch: it has a new SD card, or had to give up the end of its ledger.
    NewEpoch,
    /// Two cabinets have this id. No money is sent to it until this is dismissed.
    Clone,
    /// It sent something that could not be taken.
    BadMessage,
    /// It trusts none of the hub's keys, so it refuses all that the hub sends.
    Untrusted,
}

impl FindingKind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gap => "gap",
            Self::Fork => "fork",
            Self::NewEpoch => "new_epoch",
            Self::Clone => "clone",
            Self::BadMessage => "bad_message",
            Self::Untrusted => "untrusted",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub number: i64,
    pub cabinet: String,
    pub kind: FindingKind,
    pub detail: String,
    /// `detail` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    pub first_ms: i64,
    pub last_ms: i64,
    pub times: u64,
    pub dismissed_by: Option<String>,
}

from_row!(Finding { number, cabinet, kind: word, detail, cause: json, first_ms, last_ms, times, dismissed_by });

/// Opens a finding, or opens it again. A cabinet has one for each kind and `subject`, so those must be few.
pub(crate) fn note(tx: &mut Tx, cabinet: i64, kind: FindingKind, subject: &str, cause: &Message) -> Result<()> {
    tx.queue(
        "INSERT INTO findings (cabinet, kind, subject, detail, cause, first_ms, last_ms, times)
         VALUES ($1, $2, $3, $4, $6, $5, $5, 1)
         ON CONFLICT (cabinet, kind, subject)
         DO UPDATE SET detail = $4, cause = $6, last_ms = $5, times = findings.times + 1, dismissed_by = NULL",
        params![cabinet, Word(kind), subject, text::detail(&cause.to_string()), tx.now, Json(cause)],
    )
}

/// Opens a finding, unless the cabinet has ever had it.
pub(crate) fn note_once(tx: &mut Tx, cabinet: i64, kind: FindingKind, subject: &str, cause: &Message) -> Result<()> {
    let sql = "SELECT COUNT(*) FROM findings WHERE cabinet = $1 AND kind = $2 AND subject = $3";
    if tx.one(sql, params![cabinet, Word(kind), subject])? { Ok(()) } else { note(tx, cabinet, kind, subject, cause) }
}

/// Closes findings whose cause is known to have gone.
pub(crate) fn close(tx: &mut Tx, cabinet: i64, kind: FindingKind, subject: &str) -> Result<()> {
    tx.queue(
        "UPDATE findings SET dismissed_by = $4 WHERE cabinet = $1 AND kind = $2 AND subject = $3 AND dismissed_by IS NULL",
        params![cabinet, Word(kind), subject, Actor::HUB],
    )
}

pub(crate) fn is_cloned(tx: &mut Tx, cabinet: i64) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM findings WHERE cabinet = $1 AND kind = 'clone' AND dismissed_by IS NULL";
    tx.one(sql, params![cabinet])
}

/// Findings, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFindings {
    pub cabinet: Option<String>,
    /// Those that have been dismissed too.
    #[serde(default)]
    pub all: bool,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListFindings {
    type Output = Vec<Finding>;
    const ROUTE: Route = Route::get("/findings", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let sql = format!(
            "SELECT CASE WHEN $1 <> 1 AND f.kind = 'fork' AND f.subject LIKE '% with %' THEN 1 ELSE 0 END AS is_hidden,
                f.number, c.id AS cabinet, f.kind, f.detail, f.cause, f.first_ms, f.last_ms, f.times, f.dismissed_by
             FROM findings f JOIN cabinets c ON c.number = f.cabinet
             WHERE {} AND ($3 IS NULL OR f.cabinet = $3) AND ($4 = 1 OR f.dismissed_by IS NULL) AND f.number < $5
             ORDER BY f.number DESC LIMIT $6",
            scope::sees("f.cabinet", "f.last_ms")
        );
        let values = params![cabinet, self.all, self.before.unwrap_or(i64::MAX), page(self.limit)?];
        let hidden = message!("hub-shares-entries-with-another");
        let shown = |(is_hidden, finding): (bool, Finding)| {
            if is_hidden {
                Finding { detail: hidden.to_string(), cause: Some(hidden.clone()), ..finding }
            } else {
                finding
            }
        };
        Ok(tx.all(&sql, by.seeing(values))?.into_iter().map(shown).collect())
    }
}

/// Dismisses a finding. It comes back if it happens again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DismissFinding {
    pub number: i64,
}

impl Operation for DismissFinding {
    type Output = Done;
    const ROUTE: Route = Route::post("/findings/{number}/dismiss", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let sql = format!(
            "UPDATE findings SET dismissed_by = $4 WHERE number = $3 AND {}",
            scope::sees("findings.cabinet", "findings.last_ms")
        );
        if tx.execute(&sql, by.seeing(params![self.number, by.name]))? == 0 {
            return Err(Error::not_found(message!("hub-there-no-finding-number", number = self.number)));
        }
        Ok(Done {})
    }
}
