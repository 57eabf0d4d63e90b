//! What the hub does when a cabinet refuses the version that it should run.

use clawfleet_protocol::message::{MAX_VERSION, Rejection};
use serde::Deserialize;
use serde_json::json;

use super::change::RevertChange;
use super::desired::{self, Assumption};
use crate::Operation;
use crate::registry::target::Scope;
use crate::request::audit;
use crate::store::db::{Json, Tx};
use crate::{Actor, ErrorKind, Hub, Result, params};

pub fn follow_up(tx: &mut Tx, hub: &Hub) -> Result<()> {
    reissue_with_higher_version(tx)?;
    let refused: Vec<(i64, i64, String)> = tx.all(
        "SELECT d.change, c.number, c.rejection FROM cabinets c JOIN deliveries d ON d.cabinet = c.number
         WHERE c.rejected_version = c.desired_version AND c.reported_version < c.desired_version
           AND d.version > c.reported_version AND d.refusal IS NULL",
        params![],
    )?;
    for (change, cabinet, reason) in &refused {
        let sql = "UPDATE deliveries SET refusal = $3 WHERE change = $1 AND cabinet = $2";
        tx.queue(sql, params![change, cabinet, reason])?;
    }
    refused.iter().try_for_each(|(change, cabinet, reason)| undo(tx, hub, *change, *cabinet, reason))
}

/// The cabinets that call their desired version stale, each with the version that it runs.
pub(super) fn stale_cabinets(tx: &mut Tx) -> Result<Vec<(i64, u64)>> {
    #[derive(Deserialize)]
    struct Report {
        rejected: Option<Rejection>,
    }
    let refusing: Vec<(i64, u64, Json<Report>)> = tx.all(
        "SELECT c.number, c.reported_version, r.message FROM cabinets c JOIN reported r ON r.cabinet = c.number
         WHERE c.rejected_version = c.desired_version AND c.reported_version >= c.desired_version AND c.revoked = 0",
        params![],
    )?;
    let stale = refusing.into_iter().filter(|(.., report)| report.0.rejected.as_ref().is_some_and(Rejection::is_stale));
    Ok(stale.map(|(cabinet, version, _)| (cabinet, version)).collect())
}

/// A version was issued without knowing how high the cabinet had got, as after a restore. It goes again, higher.
fn reissue_with_higher_version(tx: &mut Tx) -> Result<()> {
    for (cabinet, _) in stale_cabinets(tx)?.into_iter().filter(|(_, version)| *version < MAX_VERSION) {
        let author: String = tx.one("SELECT author FROM desired WHERE cabinet = $1", params![cabinet])?;
        let mut drafts = desired::work_out(tx, &[cabinet], Assumption::Nothing)?;
        drafts.iter_mut().for_each(|draft| draft.is_news = true);
        desired::reissue(tx, &drafts, &author)?;
    }
    Ok(())
}

/// A cabinet takes all of a document or none, so a refused value would block every later change too. Where it can
/// only be this one change, to this one cabinet, the hub takes it back.
fn undo(tx: &mut Tx, hub: &Hub, change: i64, cabinet: i64, reason: &str) -> Result<()> {
    let scopes: Vec<Scope> = tx.all("SELECT scope FROM change_layers WHERE change = $1 LIMIT 2", params![change])?;
    let (author, is_alone): (String, bool) = tx.one(
        "SELECT h.author, CASE WHEN d.version = c.desired_version AND NOT EXISTS (
            SELECT 1 FROM deliveries o WHERE o.cabinet = c.number AND o.version > c.reported_version AND o.change <> d.change
         ) THEN 1 ELSE 0 END
         FROM deliveries d JOIN changes h ON h.number = d.change JOIN cabinets c ON c.number = d.cabinet
         WHERE d.change = $1 AND d.cabinet = $2",
        params![change, cabinet],
    )?;
    if scopes != [Scope::Cabinet(cabinet)] || author == Actor::HUB || !is_alone {
        return Ok(());
    }
    // If it cannot be reverted, half of a revert must not be kept with the rest of this transaction.
    tx.execute("SAVEPOINT undo", params![])?;
    let revert = RevertChange { number: change, note: "the cabinet refused it".to_owned() };
    match revert.run(tx, &Actor::hub(), hub) {
        Ok(_) => audit::record(tx, Actor::HUB, &RevertChange::name(), &json!({"number": change, "reason": reason})),
        Err(error) if error.kind == ErrorKind::Unavailable => Err(error),
        Err(_) => tx.execute("ROLLBACK TO SAVEPOINT undo", params![]).map(drop),
    }
}
