//! One step of each rollout that is under way.

use std::collections::BTreeSet;

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::release::Label;
use serde_json::json;

use super::guards::Guards;
use super::reached::{Listening, Reached, is_door_open};
use super::{MemberState, RolloutState, coded, orders};
use crate::control::settings::Proposal;
use crate::control::settings::{Config, Edit, Note, commit, desired};
use crate::registry::cabinets::is_fault;
use crate::registry::target::Scope;
use crate::request::audit;
use crate::store::db::{Json, Tx, from_row};
use crate::{Actor, Result, params};

/// After an outage, the cabinets' backlogs get this long to arrive before a wave ends, or the soak if that is shorter.
const BACKLOG_MS: i64 = 30_000;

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

pub fn step_all(tx: &mut Tx, listening: &Listening) -> Result<()> {
    let sql = "SELECT number, author, guards, state, wave, soak_from_ms, detail, release FROM rollouts
               WHERE state IN ('running', 'paused') ORDER BY number";
    tx.all::<Run>(sql, params![])?.into_iter().try_for_each(|run| run.step(tx, listening))
}

impl Run {
    fn step(mut self, tx: &mut Tx, listening: &Listening) -> Result<()> {
        let mut reached = Reached::load(tx, self.number)?;
        for member in &mut reached {
            member.update(tx, &self.guards, self.release.is_some(), listening)?;
        }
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
