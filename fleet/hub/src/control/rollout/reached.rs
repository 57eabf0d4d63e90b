//! Decides, for one cabinet that a rollout has reached, whether it has passed, has failed, or has yet to answer.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::trouble::Trouble;

use super::evidence::counts_against_rollout;
use super::guards::Guards;
use super::{MemberState, coded, refused};
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Result, params};

/// The longest that a cabinet pauses before it tries its broker again, and the time to connect.
const RECONNECT_MS: i64 = 90_000;
/// While a cabinet's door is open, the start of its time to report is moved forward this often.
const DOOR_NOTED_EVERY_MS: i64 = 5000;

/// What the hub has been able to hear. A silence from before that says nothing about a cabinet.
pub struct Listening<'a> {
    /// Since when the hub has had its broker without a break.
    pub since_ms: i64,
    /// Whether a cabinet has been online at any time since.
    pub has_heard: &'a dyn Fn(&str) -> bool,
}

/// A cabinet that the rollout has reached: what the rollout knows of it, and its present state.
pub struct Reached {
    rollout: i64,
    cabinet: i64,
    pub id: String,
    pub state: MemberState,
    version: u64,
    sent_ms: i64,
    troubles_before: Vec<String>,
    was_offline: bool,
    /// Its plays and prizes under the rollout's settings.
    pub plays: u64,
    pub prizes: u64,
    /// What its ledger has raised under them.
    raised: Option<String>,
    pub detail: String,
    pub cause: Option<Message>,
    pub online: bool,
    pub since_ms: i64,
    desired_version: u64,
    reported_version: u64,
    rejected_version: Option<u64>,
    rejection: String,
    rejection_cause: Option<Message>,
    troubles: Vec<String>,
    /// It has been sent the command to install a release, and its ledger has yet to say how that ended.
    pub is_installing: bool,
}

from_row!(Reached {
    rollout,
    cabinet,
    id,
    state: word,
    version,
    sent_ms,
    troubles_before: json,
    was_offline,
    plays,
    prizes,
    raised,
    detail,
    cause: json,
    online,
    since_ms,
    desired_version,
    reported_version,
    rejected_version,
    rejection,
    rejection_cause: json,
    troubles: json,
    is_installing
});

pub fn is_door_open(troubles: &[String]) -> bool {
    troubles.iter().any(|name| name == Trouble::DoorOpen.name())
}

impl Reached {
    pub fn load(tx: &mut Tx, rollout: i64) -> Result<Vec<Self>> {
        tx.all(
            "SELECT m.rollout, m.cabinet, c.id, m.state, m.version, m.since_ms AS sent_ms, m.troubles AS troubles_before,
                m.plays, m.prizes, m.detail, m.cause, m.was_offline, m.raised, c.online, c.since_ms, c.desired_version,
                c.reported_version, c.rejected_version, c.rejection, c.rejection_cause, c.troubles,
                (SELECT COUNT(command) FROM release_orders o WHERE o.cabinet = c.number) AS is_installing
             FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet
             WHERE m.rollout = $1 AND m.wave IS NOT NULL AND c.revoked = 0",
            params![rollout],
        )
    }

    /// The cabinet runs a version that this hub did not issue, so the hub was restored from a backup.
    pub fn is_ahead(&self) -> bool {
        self.reported_version > self.desired_version
    }

    /// A cabinet does not switch to a release while somebody may be working in it.
    pub fn waits_for_door(&self) -> bool {
        self.state == MemberState::Sent && self.online && is_door_open(&self.troubles)
    }

    /// The cabinet's state in the rollout now, and the reason if it has failed.
    fn judge(&self, guards: &Guards, listening: &Listening, now: i64) -> (MemberState, Option<Message>) {
        use MemberState::{Done, Failed, Pending, Sent};
        let reachable_ms = listening.since_ms + if (listening.has_heard)(&self.id) { 0 } else { RECONNECT_MS };
        let has_lasted = |from_ms: i64, seconds: u32| now - from_ms.max(reachable_ms) >= i64::from(seconds) * 1000;
        let is_refused =
            self.rejected_version == Some(self.desired_version) && self.reported_version < self.desired_version;
        let runs_it = (self.version..=self.desired_version).contains(&self.reported_version);
        // A cabinet that was offline may come back with an older fault, so only its ledger can blame the rollout.
        let is_new =
            |name: &&String| !self.was_offline && counts_against_rollout(name) && !self.troubles_before.contains(name);
        let trouble = self.raised.as_ref().or_else(|| self.troubles.iter().find(is_new));
        let why = match (self.state, trouble) {
            (Failed, _) => coded(self.cause.clone(), &self.detail),
            // Neither a rollback nor the next wave may replace newer settings until a person has decided.
            (state, _) if self.is_ahead() => return (state, None),
            _ if is_refused && !runs_it => refused(self.rejection_cause.clone(), &self.rejection),
            (Sent | Done, _) if !self.online && has_lasted(self.since_ms, guards.silence_s) => {
                message!("hub-went-silent")
            }
            (Sent | Done, Some(trouble)) if runs_it => {
                message!("hub-raised-trouble", trouble = terms::trouble(trouble))
            }
            _ if runs_it || self.state == Done => return (Done, None),
            (Sent, _) if has_lasted(self.sent_ms, guards.report_within_s) => {
                message!("hub-did-not-report-version", seconds = guards.report_within_s)
            }
            (Pending, _) if !self.online => return (Pending, None),
            _ => return (Sent, None),
        };
        (Failed, Some(why))
    }

    /// As [`judge`](Self::judge), for a release. Its ledger says whether the trial passed. Silence is never a failure,
    /// because a cabinet restarts for the trial, and may be switched off for the night.
    fn judge_release(&self, guards: &Guards, listening: &Listening, now: i64) -> (MemberState, Option<Message>) {
        let is_new = |name: &&String| counts_against_rollout(name) && !self.troubles_before.contains(name);
        let online_ms = now - self.sent_ms.max(self.since_ms).max(listening.since_ms);
        let why = match (self.state, self.raised.as_ref().or_else(|| self.troubles.iter().find(is_new))) {
            (MemberState::Done, Some(trouble)) => message!("hub-raised-trouble", trouble = terms::trouble(trouble)),
            (MemberState::Sent, _) if self.online && online_ms >= i64::from(guards.report_within_s) * 1000 => {
                message!("hub-did-not-report-version", seconds = guards.report_within_s)
            }
            (state, _) => return (state, None),
        };
        (MemberState::Failed, Some(why))
    }

    /// Judges the cabinet, and stores its state if that has changed.
    pub fn update(&mut self, tx: &mut Tx, guards: &Guards, is_release: bool, listening: &Listening) -> Result<()> {
        if is_release && self.waits_for_door() {
            // Its time to report begins when the door is shut.
            let sql = "UPDATE rollout_cabinets SET since_ms = $3 WHERE rollout = $1 AND cabinet = $2 AND since_ms < $4";
            return tx.queue(sql, params![self.rollout, self.cabinet, tx.now, tx.now - DOOR_NOTED_EVERY_MS]);
        }
        let judge = if is_release { Self::judge_release } else { Self::judge };
        let (state, cause) = judge(self, guards, listening, tx.now);
        if state == self.state {
            return Ok(());
        }
        self.detail = cause.as_ref().map(Message::to_string).unwrap_or_default();
        (self.state, self.cause, self.sent_ms) = (state, cause, tx.now);
        tx.queue(
            "UPDATE rollout_cabinets SET state = $3, detail = $4, since_ms = $5, cause = $6
             WHERE rollout = $1 AND cabinet = $2",
            params![self.rollout, self.cabinet, Word(state), self.detail, tx.now, Json(&self.cause)],
        )
    }
}
