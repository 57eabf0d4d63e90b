//! One step of each rollout that is under way.

use std::collections::BTreeSet;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::release::Label;
use clawfleet_protocol::trouble::Trouble;
use serde_json::json;

use super::evidence::counts_against_rollout;
use super::guards::Guards;
use super::{MemberState, RolloutState, coded, orders, refused};
use crate::control::settings::Proposal;
use crate::control::settings::{Config, Edit, Note, commit, desired};
use crate::registry::cabinets::is_fault;
use crate::registry::target::Scope;
use crate::request::audit;
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Actor, Result, params};

/// The longest that a cabinet pauses before it tries its broker again, and the time to connect.
const RECONNECT_MS: i64 = 90_000;
/// After an outage, the cabinets' backlogs get this long to arrive before a wave ends, or the soak if that is shorter.
const BACKLOG_MS: i64 = 30_000;
/// While a cabinet's door is open, the start of its time to report is moved forward this often.
const DOOR_NOTED_EVERY_MS: i64 = 5000;

/// What the hub has been able to hear. A silence from before that says nothing about a cabinet.
pub struct Listening<'a> {
    /// Since when the hub has had its broker without a break.
    pub since_ms: i64,
    /// Whether a cabinet has been online at any time since.
    pub has_heard: &'a dyn Fn(&str) -> bool,
}

struct Run {
    number: i64,
    author: String,
    guards: Guards,
    state: RolloutState,
    /// Waves begun.
    wave: u64,
    soak_from_ms: Option<i64>,
    detail: String,
    release: Option<Label>,
}

from_row!(Run { number, author, guards: json, state: word, wave, soak_from_ms, detail, release });

/// A cabinet that the rollout has reached: what the rollout knows of it, and its present state.
struct Reached {
    cabinet: i64,
    id: String,
    state: MemberState,
    version: u64,
    sent_ms: i64,
    troubles_before: Vec<String>,
    was_offline: bool,
    /// Its plays and prizes under the rollout's settings.
    plays: u64,
    prizes: u64,
    /// What its ledger has raised under them.
    raised: Option<String>,
    detail: String,
    cause: Option<Message>,
    online: bool,
    since_ms: i64,
    desired_version: u64,
    reported_version: u64,
    rejected_version: Option<u64>,
    rejection: String,
    rejection_cause: Option<Message>,
    troubles: Vec<String>,
    /// It has been sent the command to install a release, and its ledger has yet to say how that ended.
    is_installing: bool,
}

from_row!(Reached {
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

fn is_door_open(troubles: &[String]) -> bool {
    troubles.iter().any(|name| name == Trouble::DoorOpen.name())
}

impl Reached {
    /// The cabinet runs a version that this hub did not issue, so the hub was restored from a backup.
    fn is_ahead(&self) -> bool {
        self.reported_version > self.desired_version
    }

    /// A cabinet does not switch to a release while somebody may be working in it.
    fn waits_for_door(&self) -> bool {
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

    fn update(&mut self, tx: &mut Tx, run: &Run, listening: &Listening) -> Result<()> {
        if run.release.is_some() && self.waits_for_door() {
            // Its time to report begins when the door is shut.
            let sql = "UPDATE rollout_cabinets SET since_ms = $3 WHERE rollout = $1 AND cabinet = $2 AND since_ms < $4";
            return tx.queue(sql, params![run.number, self.cabinet, tx.now, tx.now - DOOR_NOTED_EVERY_MS]);
        }
        let judge = if run.release.is_some() { Self::judge_release } else { Self::judge };
        let (state, cause) = judge(self, &run.guards, listening, tx.now);
        if state == self.state {
            return Ok(());
        }
        self.detail = cause.as_ref().map(Message::to_string).unwrap_or_default();
        (self.state, self.cause, self.sent_ms) = (state, cause, tx.now);
        tx.queue(
            "UPDATE rollout_cabinets SET state = $3, detail = $4, since_ms = $5, cause = $6
             WHERE rollout = $1 AND cabinet = $2",
            params![run.number, self.cabinet, Word(state), self.detail, tx.now, Json(&self.cause)],
        )
    }
}

pub fn step_all(tx: &mut Tx, listening: &Listening) -> Result<()> {
    let sql = "SELECT number, author, guards, state, wave, soak_from_ms, detail, release FROM rollouts
               WHERE state IN ('running', 'paused') ORDER BY number";
    tx.all::<Run>(sql, params![])?.into_iter().try_for_each(|run| run.step(tx, listening))
}

impl Run {
    fn step(mut self, tx: &mut Tx, listening: &Listening) -> Result<()> {
        let mut reached: Vec<Reached> = tx.all(
            "SELECT m.cabinet, c.id, m.state, m.version, m.since_ms AS sent_ms, m.troubles AS troubles_before, m.plays,
                m.prizes, m.detail, m.cause, m.was_offline, m.raised, c.online, c.since_ms, c.desired_version,
                c.reported_version, c.rejected_version, c.rejection, c.rejection_cause, c.troubles,
                (SELECT COUNT(command) FROM release_orders o WHERE o.cabinet = c.number) AS is_installing
             FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet
             WHERE m.rollout = $1 AND m.wave IS NOT NULL AND c.revoked = 0",
            params![self.number],
        )?;
        reached.iter_mut().try_for_each(|member| member.update(tx, &self, listening))?;
        let those = |state| reached.iter().filter(move |member| member.state == state);
        let counts = those(MemberState::Done).map(|member| (member.plays, member.prizes));
        let (plays, prizes) = counts.fold((0, 0), |(plays, prizes), more| (plays + more.0, prizes + more.1));
        let failure = those(MemberState::Failed).nth(self.guards.max_failures as usize);
        let failure = failure.map(|member| {
            message!("rollout-member-failed", id = member.id, why = coded(member.cause.clone(), &member.detail))
        });
        if let Some(why) = failure.or_else(|| self.guards.breach(plays, prizes)) {
            audit::record(
                tx,
                Actor::HUB,
                "roll_back_rollout",
                &json!({"number": self.number, "reason": why.to_string(), "cause": why}),
            )?;
            return roll_back(tx, self.number, Actor::HUB, &why);
        }

        let before = (self.soak_from_ms, self.detail.clone());
        let (unanswered, away) = self.waited_for(&reached, tx.now);
        if unanswered == 0 && self.wave > 0 {
            self.soak_from_ms.get_or_insert(tx.now);
        }
        let soak_ms = i64::from(self.guards.soak_s) * 1000;
        let soak_ends = |from_ms: i64| (from_ms + soak_ms).max(listening.since_ms + soak_ms.min(BACKLOG_MS));
        // Each cabinet goes on guarding a release by itself, so the last wave has nothing to be watched for.
        let sql = "SELECT COUNT(*) FROM rollout_cabinets WHERE rollout = $1 AND wave IS NULL";
        let is_watched = self.release.is_none() || tx.one(sql, params![self.number])?;
        let is_soaking = is_watched && self.soak_from_ms.is_some_and(|from_ms| tx.now < soak_ends(from_ms));
        let plays_wanted = if self.wave > 0 { self.guards.plays_wanted(plays) } else { 0 };
        let cause = if let Some(Reached { id, .. }) =
            reached.iter().find(|member| self.release.is_none() && member.is_ahead())
        {
            message!("hub-waiting-for-manager-because", id)
        } else if let Some(Reached { id, .. }) = reached.iter().find(|member| {
            self.release.is_some()
                && unanswered == 1
                && member.waits_for_door()
                && those(MemberState::Done).next().is_none()
        }) {
            message!("update-door-open", id)
        } else if unanswered > 0 {
            message!("hub-waiting-for-count-cabinets", count = unanswered)
        } else if away > 0 {
            message!("hub-waiting-for-count-cabinets-to", count = away)
        } else if is_soaking {
            message!("hub-watching-this-wave").for_programs("soaking")
        } else if plays_wanted > 0 {
            message!("hub-waiting-for-count-more", count = plays_wanted)
        } else if self.state == RolloutState::Paused {
            message!("hub-paused")
        } else if self.go_on(tx, reached.len() as u64, those(MemberState::Done).next().is_some())? {
            return Ok(());
        } else {
            message!("hub-waiting-for-cabinet-online")
        };
        self.detail = cause.to_string();
        if before != (self.soak_from_ms, self.detail.clone()) {
            let sql = "UPDATE rollouts SET soak_from_ms = $2, detail = $3, cause = $4 WHERE number = $1";
            tx.queue(sql, params![self.number, self.soak_from_ms, self.detail, Json(cause)])?;
        }
        Ok(())
    }

    /// How many members hold up the wave: those that have yet to answer, and those that have to come back.
    fn waited_for(&self, reached: &[Reached], now: i64) -> (u64, u64) {
        let count = |state, is_counted: &dyn Fn(&Reached) -> bool| {
            reached.iter().filter(|member| member.state == state && is_counted(member)).count() as u64
        };
        if self.release.is_none() {
            return (count(MemberState::Sent, &|_| true), count(MemberState::Done, &|member| !member.online));
        }
        let has_just_gone =
            |member: &Reached, seconds: u32| !member.online && now - member.since_ms < i64::from(seconds) * 1000;
        let (done, offline) = (count(MemberState::Done, &|_| true), count(MemberState::Sent, &|member| !member.online));
        let silent = count(MemberState::Sent, &|member| !member.online && member.is_installing);
        // The release may be why they are silent, so they are passed over only once it has worked on more of the others.
        let away = if done <= silent {
            offline
        } else {
            count(MemberState::Sent, &|member| {
                member.is_installing && has_just_gone(member, self.guards.report_within_s)
            })
        };
        // One with an open door keeps its order, and holds up the wave only until another has passed.
        let answering = count(MemberState::Sent, &|member| member.online && (done == 0 || !member.waits_for_door()));
        (answering, away + count(MemberState::Done, &|member| has_just_gone(member, self.guards.silence_s)))
    }

    /// Begins the next wave, or finishes. Returns false if there is no cabinet to try it on.
    fn go_on(&self, tx: &mut Tx, reached: u64, is_tried: bool) -> Result<bool> {
        let mut waiting: Vec<(i64, bool, Json<Vec<String>>)> = tx.all(
            "SELECT c.number, c.online, c.troubles FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet
             WHERE m.rollout = $1 AND m.wave IS NULL AND c.revoked = 0",
            params![self.number],
        )?;
        if waiting.is_empty() {
            return self.finish(tx).map(|()| true);
        }
        let total = reached + waiting.len() as u64;
        let sizes = self.guards.sizes(total)?;
        let size = sizes.iter().copied().find(|size| *size > reached).unwrap_or(total);
        // Only a cabinet that can be played proves anything, so the others are left for the last wave.
        let can_try = |(_, online, troubles): &(i64, bool, Json<Vec<String>>)| {
            *online
                && !troubles.0.iter().any(|name| is_fault(name))
                && !(self.release.is_some() && is_door_open(&troubles.0))
        };
        if size < total && waiting.iter().any(can_try) {
            waiting.retain(can_try);
            // A wave should span sites, and not be the same cabinets each time.
            waiting.sort_by_cached_key(|(cabinet, ..)| Hex::<8>::digest(format!("{} {cabinet}", self.number)));
            waiting.truncate(usize::try_from(size - reached).unwrap_or(usize::MAX));
        } else if !is_tried && sizes.len() > 1 && !waiting.iter().any(can_try) {
            return Ok(false);
        }
        let (wave, cabinets): (_, Vec<_>) = (self.wave + 1, waiting.iter().map(|(cabinet, ..)| *cabinet).collect());
        let sql = "UPDATE rollout_cabinets SET wave = $3 WHERE rollout = $1 AND cabinet IN LIST($2)";
        tx.queue(sql, params![self.number, cabinets, wave])?;
        match &self.release {
            Some(label) => orders::begin_wave(tx, self.number, label, &self.author, cabinets)?,
            None => self.send_settings(tx, &cabinets)?,
        }
        let sql = "UPDATE rollouts SET wave = $2, soak_from_ms = NULL, detail = $3, cause = $4 WHERE number = $1";
        let cause = message!("rollout-sending");
        tx.queue(sql, params![self.number, wave, cause.to_string(), Json(cause)]).map(|()| true)
    }

    fn send_settings(&self, tx: &mut Tx, cabinets: &[i64]) -> Result<()> {
        let versions = desired::refresh(tx, cabinets, &format!("{} (rollout {})", self.author, self.number))?;
        for (cabinet, version) in versions {
            tx.queue(
                "UPDATE rollout_cabinets SET version = $3, since_ms = $4, (state, troubles, was_offline) =
                    (SELECT CASE WHEN online = 1 THEN 'sent' ELSE 'pending' END, troubles, 1 - online
                     FROM cabinets WHERE number = $2)
                 WHERE rollout = $1 AND cabinet = $2",
                params![self.number, cabinet, version, tx.now],
            )?;
        }
        Ok(())
    }

    /// Makes the rollout's layers permanent. The cabinets' settings are the same as before, so they get no new version.
    fn finish(&self, tx: &mut Tx) -> Result<()> {
        if self.release.is_some() {
            tx.queue(
                "UPDATE rollouts SET state = 'done', detail = '', cause = 'null' WHERE number = $1",
                params![self.number],
            )?;
            return audit::record(tx, Actor::HUB, "finish_rollout", &json!({"number": self.number}));
        }
        let layers: Vec<(Scope, Json<Config>, Json<Config>)> = tx.all(
            "SELECT t.scope, COALESCE(l.config, '{}'), t.config FROM layers t
             LEFT JOIN layers l ON l.scope = t.scope AND l.rollout = 0 WHERE t.rollout = $1",
            params![self.number],
        )?;
        let edits: Vec<_> = layers.into_iter().map(|(scope, Json(old), Json(new))| Edit { scope, old, new }).collect();
        let target: String = tx.one("SELECT target FROM rollouts WHERE number = $1", params![self.number])?;
        let changed = edits.iter().flat_map(|edit| edit.old.differences(&edit.new)).map(|difference| difference.key);
        let asked = &Vec::from_iter(BTreeSet::from_iter(changed));
        let note = &Note::Coded(message!("rollout-numbered", number = self.number));
        let change = commit(tx, &Proposal { author: &self.author, target: &target, note, edits: &edits, asked })?;
        tx.queue("DELETE FROM layers WHERE rollout = $1", params![self.number])?;
        let sql = "UPDATE rollouts SET state = 'done', detail = '', cause = 'null', change = $2 WHERE number = $1";
        tx.queue(sql, params![self.number, change])?;
        // Cabinets may have joined the fleet or the site meanwhile.
        let cabinets = Scope::cabinets(tx, &edits.iter().map(|edit| edit.scope).collect::<Vec<_>>())?;
        let versions = desired::refresh(tx, &cabinets, &self.author)?;
        let rows = versions.into_iter().map(|(cabinet, version)| params![change, cabinet, version]).collect();
        tx.insert("deliveries (change, cabinet, version)", rows, "")?;
        audit::record(tx, Actor::HUB, "finish_rollout", &json!({"number": self.number, "change": change}))
    }
}

pub(super) fn roll_back(tx: &mut Tx, rollout: i64, author: &str, why: &Message) -> Result<()> {
    let sql = "UPDATE rollouts SET state = 'rolled_back', detail = $2, cause = $3 WHERE number = $1";
    tx.queue(sql, params![rollout, why.to_string(), Json(why)])?;
    if tx.one("SELECT COUNT(release) FROM rollouts WHERE number = $1", params![rollout])? {
        return orders::roll_back(tx, rollout, author);
    }
    tx.queue("DELETE FROM layers WHERE rollout = $1", params![rollout])?;
    let sql = "SELECT cabinet FROM rollout_cabinets WHERE rollout = $1 AND wave IS NOT NULL";
    let reached: Vec<i64> = tx.all(sql, params![rollout])?;
    desired::refresh(tx, &reached, &format!("{author} (rolling back {rollout})"))?;
    tx.queue(
        "UPDATE rollout_cabinets SET rollback_version = (SELECT desired_version FROM cabinets WHERE number = cabinet)
         WHERE rollout = $1 AND wave IS NOT NULL",
        params![rollout],
    )
}
