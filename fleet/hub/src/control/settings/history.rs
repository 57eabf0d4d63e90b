//! Who changed what, and which cabinets run it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::{Config, Difference};
use super::plan::HeldBack;
use super::{one_scope, refusal};
use crate::auth::scope;
use crate::registry::target::{Scope, Target};
use crate::request::operation::page;
use crate::store::db::{FromRow, Json, Row, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// The most refusals that one answer spells out.
const MAX_REFUSALS: u32 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub number: i64,
    pub time_ms: i64,
    pub author: String,
    pub target: String,
    pub note: String,
    /// The number of the change that this one reverts.
    #[serde(default)]
    pub reverts: Option<i64>,
    /// In the target's own layer; for a tag, in one of its cabinets'.
    pub differences: Vec<Difference>,
}

impl FromRow for Change {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            number: row.get("number")?,
            time_ms: row.get("time_ms")?,
            author: row.get("author")?,
            target: row.get("target")?,
            note: row.get("note")?,
            reverts: row.get("reverts")?,
            differences: row.json::<Config>("old")?.differences(&row.json("new")?),
        })
    }
}

/// Changes with a number below `before` and from `from` on, to any of `scopes`, or else to any layer that the actor may
/// see.
fn select(
    tx: &mut Tx,
    by: &Actor,
    scopes: Option<Vec<Scope>>,
    from: i64,
    before: i64,
    limit: u32,
) -> Result<Vec<Change>> {
    let scopes = match (scopes, &by.sites) {
        (None, Some(sites)) => {
            let sites: Vec<_> = sites.iter().copied().map(Scope::Site).collect();
            let cabinets = Scope::cabinets(tx, &sites)?.into_iter().map(Scope::Cabinet);
            Some(sites.into_iter().chain(cabinets).chain([Scope::Fleet]).collect())
        }
        (scopes, _) => scopes,
    };
    let cabinet = "CASE WHEN scope LIKE 'cabinet:%' THEN CAST(SUBSTR(scope, 9) AS BIGINT) END";
    let sql = format!(
        "SELECT h.number, h.time_ms, h.author, h.target, h.note, h.reverts, l.old, l.new
         FROM (SELECT change, MIN(scope) AS scope FROM change_layers
               WHERE ($3 = 1 OR scope IN LIST($4)) AND change >= $5 AND change < $6 AND (scope NOT LIKE 'cabinet:%' OR {})
               GROUP BY change ORDER BY change DESC LIMIT $7) m
         JOIN changes h ON h.number = m.change JOIN change_layers l ON l.change = m.change AND l.scope = m.scope
         ORDER BY h.number DESC",
        scope::sees(cabinet, "(SELECT time_ms FROM changes WHERE number = change)")
    );
    tx.all(&sql, by.seeing(params![scopes.is_none(), Scope::list(scopes.unwrap_or_default()), from, before, limit]))
}

/// The history of settings, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListChanges {
    /// Only changes to it, or to a layer that it inherits.
    pub target: Option<Target>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListChanges {
    type Output = Vec<Change>;
    const ROUTE: Route = Route::get("/changes", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let scopes =
            self.target.map(|target| one_scope(&target, &target.layers(tx, by)?)?.with_lower_layers(tx)).transpose()?;
        select(tx, by, scopes, 0, self.before.unwrap_or(i64::MAX), page(self.limit)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeDetail {
    #[serde(flatten)]
    pub change: Change,
    pub progress: Progress,
}

/// How far a change has got. The four counts add up to all its cabinets. They are kept for 90 days.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// They have reported its version, or a later one.
    pub confirmed: u64,
    /// They are online, and have yet to answer.
    pub waiting: u64,
    /// They catch up when they connect.
    pub offline: u64,
    pub refused: u64,
    /// The first 100.
    pub refusals: Vec<Refusal>,
    /// Cabinets whose version lacks some of the change's keys. The counts above tell how far the other keys have got.
    #[serde(default)]
    pub held_back: Vec<HeldBack>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub cabinet: String,
    pub reason: String,
}

/// One change, and how far it has got.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetChange {
    pub number: i64,
}

impl Operation for GetChange {
    type Output = ChangeDetail;
    const ROUTE: Route = Route::get("/changes/{number}", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<ChangeDetail> {
        let change = select(tx, by, None, self.number, self.number.saturating_add(1), 1)?.pop();
        let change = change.ok_or_else(|| Error::not_found(format!("there is no change {}", self.number)))?;
        let from = format!(
            "FROM deliveries d JOIN cabinets c ON c.number = d.cabinet WHERE d.change = $3 AND {} AND {}",
            Actor::SEES,
            scope::sees("c.number", "(SELECT time_ms FROM changes WHERE number = $3)")
        );
        // A cabinet that is ahead, or calls the desired version stale, runs something else under that number.
        let sql = format!(
            "SELECT CASE WHEN d.refusal IS NOT NULL THEN 0
                WHEN c.reported_version BETWEEN d.version AND c.desired_version
                    AND NOT (c.number IN LIST($4)) THEN 1
                WHEN c.online = 1 THEN 2 ELSE 3 END AS stage, COUNT(*)
             {from} GROUP BY stage"
        );
        let stale: Vec<i64> = refusal::stale_cabinets(tx)?.into_iter().map(|(cabinet, _)| cabinet).collect();
        let mut progress = Progress::default();
        for (stage, count) in tx.all::<(u32, u64)>(&sql, by.seeing(params![self.number, stale]))? {
            match stage {
                0 => progress.refused = count,
                1 => progress.confirmed = count,
                2 => progress.waiting = count,
                _ => progress.offline = count,
            }
        }
        if progress.refused > 0 {
            let sql = format!("SELECT c.id, d.refusal {from} AND d.refusal IS NOT NULL ORDER BY c.id LIMIT $4");
            let refusals = tx.all(&sql, by.seeing(params![self.number, MAX_REFUSALS]))?;
            progress.refusals = refusals.into_iter().map(|(cabinet, reason)| Refusal { cabinet, reason }).collect();
        }
        let sql = format!("SELECT c.id, c.held_back {from} AND c.held_back <> '[]' ORDER BY c.id");
        for (cabinet, Json(mut keys)) in tx.all::<(String, Json<Vec<String>>)>(&sql, by.seeing(params![self.number]))? {
            keys.retain(|key| change.differences.iter().any(|difference| difference.key == *key));
            HeldBack::add(&mut progress.held_back, &keys, &cabinet);
        }
        Ok(ChangeDetail { change, progress })
    }
}
