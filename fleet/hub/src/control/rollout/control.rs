//! Starting, pausing and rolling back.

use crate::auth::users::author_label;
use crate::control::settings::asked_keys;
use clawfleet_language::message;
use clawfleet_protocol::release::Label;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guards::Guards;
use super::view::{GetRollout, Rollout, scopes_of};
use super::{RolloutState, advance};
use crate::control::settings::desired::{self, Assumption, Source};
use crate::control::settings::editing_operation;
use crate::control::settings::{Difference, Given, Plan, edits, revert};
use crate::registry::target::{Scope, Target};
use crate::store::db::{Json, Tx, Word};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_ACTIVE: u64 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub rollout: i64,
    /// How many cabinets have it after each wave.
    pub waves: Vec<u64>,
    #[serde(flatten)]
    pub plan: Plan,
}

editing_operation! {
    /// Starts a change of settings or of a plugin, in waves. It rolls back by itself if cabinets refuse it, fault, go
    /// silent or pay out beyond its bounds.
    StartRollout {
        #[serde(default)]
        pub guards: Guards,
    }
}

impl Operation for StartRollout {
    type Output = Started;
    const ROUTE: Route = Route::post("/rollouts", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Started> {
        self.guards.check()?;
        let scopes = self.target.scopes(tx, by)?;
        Scope::require(tx, &scopes, by)?;
        let edits = edits(tx, &scopes, &self.set, &self.unset)?;
        let differences: Vec<_> = edits.iter().map(|edit| edit.old.differences(&edit.new)).collect();
        let differences = &Difference::common(differences.iter().map(Vec::as_slice));
        let new =
            NewRollout { target: &self.target, note: &self.note, guards: &self.guards, differences, release: None };
        let rollout = new.store(tx, by)?;
        let rows = edits.iter().map(|edit| params![edit.scope, rollout, Json(&edit.new)]).collect();
        tx.insert("layers (scope, rollout, config)", rows, "")?;

        let cabinets = Scope::cabinets(tx, &scopes)?;
        require_free(tx, cabinets.clone())?;
        let drafts = desired::work_out(tx, &cabinets, Assumption::Rollout(rollout))?;
        let mut plan = Plan::of(tx, hub, &drafts)?;
        let given = Given::new(&edits, &asked_keys(&self.set), |scope| Source::Rollout(scope, rollout));
        plan.add_exceptions(tx, &drafts, |draft| given.to(draft))?;
        // A cabinet that it changes nothing for would make a wave look safe without having tried it.
        let members = drafts.iter().filter(|draft| draft.is_news);
        let rows: Vec<_> = members.map(|draft| params![rollout, draft.cabinet.number, "waiting"]).collect();
        if rows.is_empty() {
            if drafts.iter().any(|draft| draft.new.is_monitor)
                && let Some(why) = plan.exceptions.first().and_then(|group| group.cause.clone())
            {
                return Err(Error::conflict(message!("hub-nothing-to-roll-out", why)));
            }
            let held_back = plan
                .held_back
                .first()
                .map(|group| format!("; {} is held back until an upgrade", group.keys.join(", ")));
            let why = held_back.unwrap_or_default();
            return Err(Error::conflict(
                message!("hub-changes-nothing-for-any").for_programs(format!(
                    "this changes nothing for any cabinet, so there is nothing to roll out{why}"
                )),
            ));
        }
        let waves = self.guards.sizes(rows.len() as u64)?;
        tx.insert("rollout_cabinets (rollout, cabinet, state)", rows, "")?;
        Ok(Started { rollout, waves, plan })
    }
}

pub(super) struct NewRollout<'a> {
    pub target: &'a Target,
    pub note: &'a str,
    pub guards: &'a Guards,
    pub differences: &'a [Difference],
    pub release: Option<&'a Label>,
}

impl NewRollout<'_> {
    /// Returns its number.
    pub fn store(&self, tx: &mut Tx, by: &Actor) -> Result<i64> {
        let Self { target, note, guards, differences, release } = self;
        let note = text::line("note", note)?;
        if tx.one::<u64>("SELECT COUNT(*) FROM rollouts WHERE state IN ('running', 'paused')", params![])? >= MAX_ACTIVE
        {
            return Err(Error::conflict(message!("hub-most-rollouts-under-way", most = MAX_ACTIVE)));
        }
        tx.one(
            "INSERT INTO rollouts (created_ms, author, target, note, differences, guards, release, state)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 'running') RETURNING number",
            params![tx.now, by.name, target.to_string(), note, Json(differences), Json(guards), release],
        )
    }
}

/// A cabinet is in one rollout at a time, so that a failure has one cause.
pub(super) fn require_free(tx: &mut Tx, cabinets: Vec<i64>) -> Result<()> {
    let busy: Option<(i64, String)> = tx.optional(
            "SELECT r.number, c.id FROM rollouts r JOIN rollout_cabinets m ON m.rollout = r.number
             JOIN cabinets c ON c.number = m.cabinet WHERE r.state IN ('running', 'paused') AND m.cabinet IN LIST($1) LIMIT 1",
            params![cabinets],
        )?;
    busy.map_or(Ok(()), |(other, cabinet)| {
        Err(Error::conflict(message!("hub-cabinet-in-rollout-other", cabinet, other)))
    })
}

/// A rollout that the actor may steer.
fn steerable(tx: &mut Tx, by: &Actor, hub: &Hub, number: i64) -> Result<Rollout> {
    let rollout = GetRollout { number, members: false }.run(tx, by, hub)?.rollout;
    let scopes = scopes_of(tx, &rollout)?;
    Scope::require(tx, &scopes, by).map(|()| rollout)
}

fn switch(tx: &mut Tx, by: &Actor, hub: &Hub, number: i64, state: RolloutState) -> Result<Rollout> {
    if !steerable(tx, by, hub, number)?.state.is_active() {
        return Err(Error::conflict(message!("hub-rollout-number-has-ended", number)));
    }
    tx.execute("UPDATE rollouts SET state = $2 WHERE number = $1", params![number, Word(state)])?;
    steerable(tx, by, hub, number)
}

/// Begins no further wave until it is resumed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseRollout {
    pub number: i64,
}

impl Operation for PauseRollout {
    type Output = Rollout;
    const ROUTE: Route = Route::post("/rollouts/{number}/pause", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Rollout> {
        switch(tx, by, hub, self.number, RolloutState::Paused)
    }
}

/// Goes on with a rollout that was paused.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeRollout {
    pub number: i64,
}

impl Operation for ResumeRollout {
    type Output = Rollout;
    const ROUTE: Route = Route::post("/rollouts/{number}/resume", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Rollout> {
        switch(tx, by, hub, self.number, RolloutState::Running)
    }
}

/// Takes a rollout back from every cabinet that has it, whether it is under way or done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBackRollout {
    pub number: i64,
}

impl Operation for RollBackRollout {
    type Output = Rollout;
    const ROUTE: Route = Route::post("/rollouts/{number}/roll-back", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Rollout> {
        let (number, rollout) = (self.number, steerable(tx, by, hub, self.number)?);
        if rollout.state == RolloutState::RolledBack {
            return Err(Error::conflict(message!("hub-rollout-number-has-been", number)));
        }
        if let Some(change) = rollout.change {
            revert(tx, by, hub, change, Some(message!("hub-rolls-back-rollout-number", number)))?;
        }
        advance::roll_back(tx, number, &by.name, &message!("hub-rolled-back-by-name", name = author_label(&by.name)))?;
        steerable(tx, by, hub, number)
    }
}
