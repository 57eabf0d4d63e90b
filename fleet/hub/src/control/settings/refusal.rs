//! What the hub does when a cabinet refuses the version that it should run.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::message::{MAX_VERSION, Rejection};
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::settings::Key;
use serde::Deserialize;
use serde_json::json;

use super::delivery::is_same;
use super::desired::{self, Assumption, Draft, Source};
use super::reported::running;
use super::revert::{RevertChange, revert};
use crate::Operation;
use crate::registry::target::Scope;
use crate::request::audit;
use crate::store::db::{Json, Tx};
use crate::{Actor, ErrorKind, Hub, Result, params, text};

/// Stores why a cabinet has refused a version. Its report has been stored. If a schedule is the cause, this names it.
pub fn record(tx: &mut Tx, cabinet: i64, rejection: &Rejection, currency: Currency) -> Result<()> {
    let refusal = Refusal {
        reason: text::detail(&rejection.reason),
        key: rejection.key.as_deref().map(text::detail),
        ..rejection.refusal()
    };
    let mut cause = terms::refusal(&refusal, currency);
    let draft = desired::work_out(tx, &[cabinet], Assumption::Nothing)?.pop();
    if let Some(draft) = draft.filter(|draft| draft.cabinet.refusal().is_some())
        && let Some(name) = refused_schedule(tx, &draft, refusal.key.as_ref())?
    {
        let sql = "INSERT INTO schedule_refusals (schedule, cabinet, cause) VALUES ($1, $2, $3) ON CONFLICT (schedule, cabinet) DO UPDATE SET cause = $3";
        tx.queue(sql, params![name, cabinet, Json(&cause)])?;
        cause = message!("hub-schedule-refused", name, cause);
    }
    let sql = "UPDATE cabinets SET rejection = $2, rejection_cause = $3 WHERE number = $1";
    tx.queue(sql, params![cabinet, cause.to_string(), Json(&cause)])
}

/// The schedule that a cabinet's refusal is about. Release 0.1.0 names no key, and a key can be refused because of
/// another. So a schedule is also the cause if it has all that is new to the cabinet, or has been refused before.
fn refused_schedule(tx: &mut Tx, Draft { cabinet, new, .. }: &Draft, key: Option<&String>) -> Result<Option<String>> {
    let Some(running) = running(tx, cabinet.number)? else { return Ok(None) };
    let is_new =
        |key: &&String| Key::find(key).is_some() && !is_same(new.config.0.get(*key), running.get(key).as_ref());
    let schedule_of = |key: &String| new.sources.get(key).and_then(Source::schedule);
    if let Some(key) = key.filter(|key| new.config.0.contains_key(*key)).filter(is_new) {
        return Ok(schedule_of(key).map(str::to_owned));
    }
    let suspects: Vec<_> = new.config.0.keys().filter(is_new).map(schedule_of).collect();
    let known: Vec<String> =
        tx.all("SELECT schedule FROM schedule_refusals WHERE cabinet = $1", params![cabinet.number])?;
    let is_cause =
        |name: &&str| known.iter().any(|known| known == name) || suspects.iter().all(|other| *other == Some(name));
    Ok(suspects.iter().flatten().copied().find(is_cause).map(str::to_owned))
}

pub fn follow_up(tx: &mut Tx, hub: &Hub) -> Result<()> {
    reissue_with_higher_version(tx)?;
    let refused: Vec<(i64, i64, String, String)> = tx.all(
        "SELECT d.change, c.number, c.rejection, c.rejection_cause FROM cabinets c JOIN deliveries d ON d.cabinet = c.number
         WHERE c.rejected_version = c.desired_version AND c.reported_version < c.desired_version
            AND d.version > c.reported_version AND d.refusal IS NULL",
params![],
)?;
    for (change, cabinet, reason, cause) in &refused {
        let sql = "UPDATE deliveries SET refusal = $3, cause = $4 WHERE change = $1 AND cabinet = $2";
        tx.queue(sql, params![change, cabinet, reason, cause])?;
    }
    for (change, cabinet, reason, cause) in &refused {
        // A change that a schedule blocks is not at fault, and takes effect when the schedule ends.
        let cause = serde_json::from_str::<Option<Message>>(cause)?.unwrap_or_else(|| Message::untranslated(reason));
        if cause.code != "hub-schedule-refused" {
            undo(tx, hub, *change, *cabinet, &cause)?;
        }
    }
    Ok(())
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
fn undo(tx: &mut Tx, hub: &Hub, change: i64, cabinet: i64, cause: &Message) -> Result<()> {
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
    match revert(tx, &Actor::hub(), hub, change, Some(message!("hub-cabinet-refused"))) {
        Ok(_) => audit::record(
            tx,
            Actor::HUB,
            &RevertChange::name(),
            &json!({"number": change, "reason": cause.to_string(), "cause": cause}),
        ),
        Err(error) if error.kind == ErrorKind::Unavailable => Err(error),
        Err(_) => tx.execute("ROLLBACK TO SAVEPOINT undo", params![]).map(drop),
    }
}
