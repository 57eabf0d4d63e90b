//! The release that each cabinet is to install: from a rollout's wave, through an `install` command, to the entry that
//! says how it ended.
//!
//! The command is made only while the cabinet is online, since its delta depends on what the cabinet runs by then.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::release::{Label, Program, Update};

use super::MemberState;
use crate::control::commands::{CommandState, Order};
use crate::control::releases::{self, DeltaState};
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Result, alerts, params, text};

const COMMAND_LASTS_S: u32 = 24 * 60 * 60;
const MAX_AT_ONCE: u32 = 1000;
/// A cabinet also refuses a command for a temporary reason, such as being switched off at that moment.
const MAX_REFUSALS: u32 = 3;
const FINAL_REFUSALS: [&str; 4] =
    ["refusal-update-forbidden", "refusal-untrusted-release", "refusal-wrong-architecture", "refusal-no-room"];

/// Gives the cabinets of a wave their orders. What each was to run until now is kept for a rollback.
pub fn begin_wave(tx: &mut Tx, rollout: i64, label: &Label, author: &str, cabinets: Vec<i64>) -> Result<()> {
    let sql = "SELECT c.number, o.label, c.program FROM cabinets c LEFT JOIN release_orders o ON o.cabinet = c.number
               WHERE c.number IN LIST($1)";
    for (cabinet, ordered, Json(program)) in
        tx.all::<(i64, Option<Label>, Json<Option<Program>>)>(sql, params![cabinets])?
    {
        tx.queue(
            "UPDATE rollout_cabinets SET state = 'sent', since_ms = $3, release_before = $4 WHERE rollout = $1 AND cabinet = $2",
            params![rollout, cabinet, tx.now, ordered.or(program.map(|program| program.id.label))],
        )?;
        // An earlier rollout that has ended no longer waits for this cabinet.
        tx.queue(
            "DELETE FROM rollout_cabinets WHERE cabinet = $1
                AND rollout IN (SELECT rollout FROM release_orders WHERE cabinet = $1 AND is_rollback = 0)",
            params![cabinet],
        )?;
        replace_order(tx, cabinet, rollout, label, author, false)?;
    }
    Ok(())
}

/// Orders the earlier release for every cabinet that has this rollout's, or may be about to have it.
pub fn roll_back(tx: &mut Tx, rollout: i64, author: &str) -> Result<()> {
    let members: Vec<(i64, Label, Option<i64>)> = tx.all(
        "SELECT m.cabinet, m.release_before,
            (SELECT MIN(later.rollout) FROM rollout_cabinets later JOIN rollouts r ON r.number = later.rollout
                WHERE later.cabinet = m.cabinet AND later.rollout > $1 AND later.release_before IS NOT NULL
                    AND r.state <> 'rolled_back')
         FROM rollout_cabinets m WHERE m.rollout = $1 AND m.release_before IS NOT NULL",
        params![rollout],
    )?;
    for (cabinet, before, later) in members {
        let Some(later) = later else {
            replace_order(tx, cabinet, rollout, &before, author, true)?;
            continue;
        };
        // The cabinet keeps the later release. If that is rolled back too, it must not return to this one.
        let sql = "UPDATE rollout_cabinets SET release_before = $3 WHERE rollout = $1 AND cabinet = $2";
        tx.queue(sql, params![later, cabinet, before])?;
        set_rollback_cause(tx, rollout, cabinet, &message!("update-keeps-later", number = later))?;
    }
    Ok(())
}

fn set_rollback_cause(tx: &mut Tx, rollout: i64, cabinet: i64, cause: &Message) -> Result<()> {
    let sql = "UPDATE rollout_cabinets SET rollback_cause = $3 WHERE rollout = $1 AND cabinet = $2";
    tx.queue(sql, params![rollout, cabinet, Json(cause)])
}

fn replace_order(
    tx: &mut Tx,
    cabinet: i64,
    rollout: i64,
    label: &Label,
    author: &str,
    is_rollback: bool,
) -> Result<()> {
    tx.queue(
        "UPDATE commands SET state = 'cancelling', tries = 0, due_ms = 0
         WHERE cabinet = $1 AND state = 'queued' AND id IN (SELECT command FROM release_orders WHERE cabinet = $1)",
        params![cabinet],
    )?;
    tx.queue("DELETE FROM release_orders WHERE cabinet = $1", params![cabinet])?;
    let row = params![cabinet, rollout, label, author, is_rollback];
    tx.insert("release_orders (cabinet, rollout, label, author, is_rollback)", vec![row], "")
}

/// An order whose cabinet is online, and that has no command on its way.
struct DueOrder {
    cabinet: i64,
    rollout: i64,
    label: Label,
    author: String,
    is_rollback: bool,
    refusals: u32,
    epoch: Epoch,
    program: Option<Program>,
    /// These three are of its last command.
    number: Option<i64>,
    state: Option<Word<CommandState>>,
    cause: Option<Json<Option<Message>>>,
}

from_row!(DueOrder {
    cabinet,
    rollout,
    label,
    author,
    is_rollback,
    refusals,
    epoch,
    program: json,
    number,
    state,
    cause
});

/// Makes the commands. It makes one again if the last never acted, or acted on a ledger that has been replaced.
pub fn place_due(tx: &mut Tx) -> Result<()> {
    let due: Vec<DueOrder> = tx.all(
        "SELECT o.cabinet, o.rollout, o.label, o.author, o.is_rollback, o.refusals, c.epoch, c.program, m.number, m.state, m.cause
         FROM release_orders o JOIN cabinets c ON c.number = o.cabinet LEFT JOIN commands m ON m.cabinet = o.cabinet AND m.id = o.command
         WHERE c.online = 1 AND c.epoch IS NOT NULL
            AND (m.number IS NULL OR m.state NOT IN ('queued', 'cancelling', 'done') OR m.epoch <> c.epoch)
         ORDER BY o.cabinet LIMIT $1",
        params![MAX_AT_ONCE],
    )?;
    due.into_iter().try_for_each(|order| order.place(tx))
}

impl DueOrder {
    fn place(self, tx: &mut Tx) -> Result<()> {
        let (cabinet, label) = (self.cabinet, &self.label);
        let is_refused = self.state.as_ref().is_some_and(|state| state.0 == CommandState::Refused);
        if let Some(why) = self.cause.as_ref().and_then(|cause| cause.0.clone()).filter(|_| is_refused)
            && (self.refusals + 1 >= MAX_REFUSALS || FINAL_REFUSALS.contains(&why.code.as_str()))
        {
            return end(tx, cabinet, Some(message!("hub-refused-it-why", why)));
        }
        let Some(program) = &self.program else { return end(tx, cabinet, Some(message!("update-takes-none"))) };
        let offer = match releases::offer(tx, label, &program.architecture)? {
            _ if label.is_package() => None,
            None if !tx.one::<bool>("SELECT COUNT(*) FROM releases WHERE label = $1", params![label])? => {
                return end(tx, cabinet, Some(message!("update-needs-removed", label)));
            }
            None => {
                return end(
                    tx,
                    cabinet,
                    Some(message!("update-not-built-for", label, architecture = program.architecture)),
                );
            }
            Some(mut offer) => {
                let DeltaState::Ready(delta) = releases::delta_for(tx, program.id.hash, offer.release.hash)? else {
                    return Ok(());
                };
                offer.delta = delta;
                Some(Box::new(offer))
            }
        };
        // Nobody has to review it, because installing a release twice does no harm.
        let sql =
            "UPDATE commands SET state = 'dropped' WHERE number = $1 AND state IN ('queued', 'cancelling', 'held')";
        tx.queue(sql, params![self.number])?;
        let id = format!("install:{}", Hex(text::random::<8>()?));
        let reason = format!("{} {}", if self.is_rollback { "rolling back" } else { "rollout" }, self.rollout);
        let (action, author) = (&Action::Install { offer }, &self.author);
        Order { cabinet, epoch: self.epoch, id: &id, action, author, reason: &reason, lasts_s: COMMAND_LASTS_S }
            .place(tx)?;
        let sql = "UPDATE release_orders SET command = $2, refusals = refusals + $3 WHERE cabinet = $1";
        tx.queue(sql, params![cabinet, id, is_refused])?;
        tx.queue(
            "UPDATE rollout_cabinets SET troubles = (SELECT troubles FROM cabinets WHERE number = $2)
             WHERE rollout = $1 AND cabinet = $2 AND state = 'sent'",
            params![self.rollout, cabinet],
        )
    }
}

/// Ends a cabinet's order, and gives its rollout the outcome.
fn end(tx: &mut Tx, cabinet: i64, failure: Option<Message>) -> Result<()> {
    let sql = "DELETE FROM release_orders WHERE cabinet = $1 RETURNING rollout, is_rollback";
    match tx.one::<(i64, bool)>(sql, params![cabinet])? {
        (rollout, false) => set_outcome(tx, rollout, cabinet, failure),
        (rollout, true) => failure.map_or(Ok(()), |why| {
            let cause = message!("update-rollback-failed", why);
            set_rollback_cause(tx, rollout, cabinet, &cause)?;
            alerts::update_failed(tx, cabinet, &cause)
        }),
    }
}

fn set_outcome(tx: &mut Tx, rollout: i64, cabinet: i64, failure: Option<Message>) -> Result<()> {
    let state = if failure.is_some() { MemberState::Failed } else { MemberState::Done };
    let detail = failure.as_ref().map(Message::to_string).unwrap_or_default();
    tx.queue(
        "UPDATE rollout_cabinets SET state = $3, detail = $4, cause = $5, since_ms = $6,
            release_before = CASE WHEN $3 = 'done' THEN release_before END WHERE rollout = $1 AND cabinet = $2",
        params![rollout, cabinet, Word(state), detail, Json(failure), tx.now],
    )
}

/// Takes a ledger's word of how an update ended. A cabinet also gives up a release by itself, long after its trial.
pub fn take_entry(tx: &mut Tx, cabinet: i64, update: &Update) -> Result<()> {
    let (label, detail) = (&update.release.label, text::detail(&update.detail));
    let failure = update.failure.map(|failure| {
        let why = terms::name("update-failure", &text::word(failure));
        message!("update-undone", label, why).for_programs(format!("gave up release {label}: {detail}"))
    });
    match &failure {
        Some(why) => alerts::update_failed(tx, cabinet, why)?,
        None => alerts::update_succeeded(tx, cabinet)?,
    }
    let sql = "SELECT COUNT(*) FROM release_orders WHERE cabinet = $1 AND command = $2";
    if tx.one(sql, params![cabinet, text::detail(&update.id)])? {
        return end(tx, cabinet, failure);
    }
    let sql = "SELECT MAX(r.number) FROM rollouts r JOIN rollout_cabinets m ON m.rollout = r.number
               WHERE m.cabinet = $1 AND m.state = 'done' AND r.release = $2 AND r.state <> 'rolled_back'";
    match tx.one::<Option<i64>>(sql, params![cabinet, label])? {
        Some(rollout) if failure.is_some() => set_outcome(tx, rollout, cabinet, failure),
        _ => Ok(()),
    }
}
