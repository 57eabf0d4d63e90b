//! How rollouts stand.

use clawfleet_language::{Message, message};
use clawfleet_protocol::release::Label;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guards::Guards;
use super::{MemberState, RolloutState, refused};
use crate::auth::scope;
use crate::control::settings::desired::{self, Assumption, Draft};
use crate::control::settings::{DeliveryGroup, DeliveryState, Difference, delivery, may_revert};
use crate::registry::target::Scope;
use crate::request::operation::page;
use crate::store::db::{FromRow, Json, Row, Tx, Word};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    pub number: i64,
    pub created_ms: i64,
    pub author: String,
    pub target: String,
    pub note: String,
    pub differences: Vec<Difference>,
    /// The label of the release that it installs. It is absent for a rollout of settings.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub release: Option<Label>,
    pub guards: Guards,
    pub state: RolloutState,
    /// Waves begun.
    pub wave: u64,
    /// When this wave's soak ends, once it has begun.
    pub soak_until_ms: Option<i64>,
    /// What it is waiting for, or why it was rolled back.
    pub detail: String,
    /// `detail` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    /// Its line in the history of settings, once it is done.
    pub change: Option<i64>,
    /// The number of the change that has reverted it since.
    #[serde(default)]
    pub reverted_by: Option<i64>,
    /// How far it has got. After a rollback, this is how far it had got.
    pub cabinets: MemberCounts,
    /// After a rollback: which of the cabinets that it had reached have gone back.
    #[serde(default)]
    pub rollback: Vec<DeliveryGroup>,
}

/// How many cabinets are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Tally")]
pub struct MemberCounts {
    pub waiting: u64,
    pub pending: u64,
    pub sent: u64,
    pub done: u64,
    pub failed: u64,
}

impl MemberCounts {
    pub fn total(&self) -> u64 {
        self.waiting + self.pending + self.sent + self.done + self.failed
    }
}

impl FromRow for Rollout {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (guards, soak_from_ms): (Guards, Option<i64>) = (row.json("guards")?, row.get("soak_from_ms")?);
        let soak_until_ms = soak_from_ms.map(|from| from + i64::from(guards.soak_s) * 1000);
        Ok(Self {
            number: row.get("number")?,
            created_ms: row.get("created_ms")?,
            author: row.get("author")?,
            target: row.get("target")?,
            note: row.get("note")?,
            differences: row.json("differences")?,
            release: row.get("release")?,
            guards,
            state: row.word("state")?,
            wave: row.get("wave")?,
            soak_until_ms,
            detail: row.get("detail")?,
            cause: row.json("cause")?,
            change: row.get("change")?,
            reverted_by: row.get("reverted_by")?,
            rollback: Vec::new(),
            cabinets: MemberCounts::default(),
        })
    }
}

/// A member's state. Nothing steps a rollout that is done, so those that catch up later are worked out here.
const STATE: &str = "CASE
    WHEN m.state = 'waiting' AND c.online = 0 AND r.state <> 'rolled_back' THEN 'pending'
    WHEN m.state = 'sent' AND c.online = 0 AND r.release IS NOT NULL THEN 'pending'
    WHEN m.state <> 'pending' OR r.state <> 'done' THEN m.state
    WHEN c.reported_version >= m.version THEN 'done'
    WHEN c.rejected_version = c.desired_version THEN 'failed'
    WHEN c.online = 1 THEN 'sent' ELSE 'pending' END";

const MEMBERS: &str = "FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet
    JOIN rollouts r ON r.number = m.rollout WHERE m.rollout = $3 AND c.revoked = 0";

/// A member is visible to the actor if its site is, both now and when the rollout began.
fn visibility_condition() -> String {
    format!("{} AND {}", Actor::SEES, scope::sees("c.number", "r.created_ms"))
}

/// Whether the cause of a rollback may name a cabinet that is hidden from the actor, or sum the games of one.
fn mentions_hidden_cabinets(tx: &mut Tx, by: &Actor, rollout: i64) -> Result<bool> {
    let sql = format!(
        "SELECT COUNT(*) FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet JOIN rollouts r ON r.number = m.rollout
         WHERE m.rollout = $3 AND (m.state = 'failed' OR m.plays + m.prizes > 0) AND (c.site IS NULL OR NOT ({}))",
        visibility_condition()
    );
    tx.one(&sql, by.seeing(params![rollout]))
}

fn select(tx: &mut Tx, by: &Actor, from: i64, before: i64, limit: u32) -> Result<Vec<Rollout>> {
    let sql = format!(
        "SELECT number, created_ms, author, target, note, differences, release, state, guards, wave, soak_from_ms, detail, cause,
            change, (SELECT MAX(h.number) FROM changes h WHERE h.reverts = r.change) AS reverted_by
         FROM rollouts r WHERE number >= $3 AND number < $4 AND ($1 = 1 OR EXISTS (
            SELECT 1 FROM rollout_cabinets m JOIN cabinets c ON c.number = m.cabinet WHERE m.rollout = r.number AND {}))
         ORDER BY number DESC LIMIT $5",
        visibility_condition()
    );
    let mut rollouts: Vec<Rollout> = tx.all(&sql, by.seeing(params![from, before, limit]))?;
    let sql = format!("SELECT {STATE} AS stage, COUNT(*) {MEMBERS} AND {} GROUP BY stage", visibility_condition());
    for Rollout { number, cabinets, state, detail, cause, rollback, release, .. } in &mut rollouts {
        if *state == RolloutState::RolledBack && by.sites.is_some() && mentions_hidden_cabinets(tx, by, *number)? {
            let hidden = message!("hub-cause-known-only-to");
            (*detail, *cause) = (hidden.to_string(), Some(hidden));
        }
        if *state == RolloutState::RolledBack {
            *rollback = if release.is_some() { release_rollback_progress } else { rollback_progress }(tx, by, *number)?;
        }
        for (Word(state), count) in tx.all(&sql, by.seeing(params![*number]))? {
            match state {
                MemberState::Waiting => cabinets.waiting = count,
                MemberState::Pending => cabinets.pending = count,
                MemberState::Sent => cabinets.sent = count,
                MemberState::Done => cabinets.done = count,
                MemberState::Failed => cabinets.failed = count,
            }
        }
    }
    Ok(rollouts)
}

fn rollback_progress(tx: &mut Tx, by: &Actor, rollout: i64) -> Result<Vec<DeliveryGroup>> {
    // Release 0.1.0 did not store the version. Its rollbacks always gave a higher one than the rollout's.
    let sql = format!(
        "SELECT c.number, c.id, COALESCE(m.rollback_version, m.version + 1) <= c.reported_version {MEMBERS}
            AND m.wave IS NOT NULL AND {} ORDER BY c.id",
        visibility_condition()
    );
    let (mut groups, mut behind) = (Vec::new(), Vec::new());
    for (number, id, is_back) in tx.all::<(i64, String, bool)>(&sql, by.seeing(params![rollout]))? {
        if is_back {
            DeliveryGroup::add(&mut groups, &id, (DeliveryState::Confirmed, None))
        } else {
            behind.push(number)
        }
    }
    for Draft { cabinet, .. } in desired::work_out(tx, &behind, Assumption::Nothing)? {
        DeliveryGroup::add(&mut groups, cabinet.id.as_str(), delivery::undelivered(&cabinet));
    }
    Ok(groups)
}

fn release_rollback_progress(tx: &mut Tx, by: &Actor, rollout: i64) -> Result<Vec<DeliveryGroup>> {
    let sql = format!(
        "SELECT c.id, c.online, (SELECT COUNT(*) FROM release_orders o WHERE o.cabinet = c.number AND o.rollout = r.number),
            m.rollback_cause
         {MEMBERS} AND m.wave IS NOT NULL AND {} ORDER BY c.id",
        visibility_condition()
    );
    let mut groups = Vec::new();
    for (id, online, is_ordered, Json(cause)) in
        tx.all::<(String, bool, bool, Json<Option<Message>>)>(&sql, by.seeing(params![rollout]))?
    {
        let delivery = match (is_ordered, online) {
            (true, true) => (DeliveryState::Waiting, None),
            (true, false) => (DeliveryState::Offline, None),
            _ if cause.is_some() => (DeliveryState::Overridden, cause),
            _ => (DeliveryState::Confirmed, None),
        };
        DeliveryGroup::add(&mut groups, &id, delivery);
    }
    Ok(groups)
}

/// What an actor must be allowed to change in order to steer a rollout.
pub(super) fn scopes_of(tx: &mut Tx, rollout: &Rollout) -> Result<Vec<Scope>> {
    if rollout.release.is_none() {
        return tx.all("SELECT scope FROM layers WHERE rollout = $1", params![rollout.number]);
    }
    let cabinets = tx.all("SELECT cabinet FROM rollout_cabinets WHERE rollout = $1", params![rollout.number])?;
    Ok(cabinets.into_iter().map(Scope::Cabinet).collect())
}

/// Rollouts that reach any cabinet that the actor may see, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRollouts {
    /// Only those with a lower number.
    pub before: Option<i64>,
    /// 20 unless given.
    pub limit: Option<u32>,
}

impl Operation for ListRollouts {
    type Output = Vec<Rollout>;
    const ROUTE: Route = Route::get("/rollouts", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        select(tx, by, 0, self.before.unwrap_or(i64::MAX), page(self.limit.or(Some(20)))?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub cabinet: String,
    pub state: MemberState,
    pub wave: Option<u64>,
    /// Why it failed.
    pub detail: String,
    /// `detail` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutDetail {
    #[serde(flatten)]
    pub rollout: Rollout,
    /// Empty unless they were asked for.
    pub members: Vec<Member>,
    /// Whether the actor can roll it back now, and can pause or resume it if it is under way.
    #[serde(default)]
    pub may_steer: bool,
}

/// One rollout.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRollout {
    pub number: i64,
    /// With each of its cabinets.
    #[serde(default)]
    pub members: bool,
}

impl Operation for GetRollout {
    type Output = RolloutDetail;
    const ROUTE: Route = Route::get("/rollouts/{number}", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<RolloutDetail> {
        let rollout = select(tx, by, self.number, self.number.saturating_add(1), 1)?.pop();
        let rollout =
            rollout.ok_or_else(|| Error::not_found(message!("hub-there-no-rollout-number", number = self.number)))?;
        let sql = format!(
            "SELECT c.id AS cabinet, {STATE} AS state, m.wave, m.detail, m.cause, c.rejection, c.rejection_cause
             {MEMBERS} AND {} ORDER BY c.id",
            visibility_condition()
        );
        let members = if self.members { tx.all(&sql, by.seeing(params![self.number]))? } else { Vec::new() };
        let scopes = scopes_of(tx, &rollout)?;
        let may_steer = by.role >= Role::Manager
            && match rollout.change {
                _ if rollout.state == RolloutState::RolledBack => false,
                Some(change) => may_revert(tx, by, change)?,
                None => Scope::are_within(tx, &scopes, by)?,
            };
        Ok(RolloutDetail { rollout, members, may_steer })
    }
}

impl FromRow for Member {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (state, mut detail): (MemberState, String) = (row.word("state")?, row.get("detail")?);
        let mut cause = row.json("cause")?;
        // A cabinet that refused the settings after its wave has no detail of its own.
        if state == MemberState::Failed && detail.is_empty() {
            let why = refused(row.json("rejection_cause")?, &row.get::<String>("rejection")?);
            (detail, cause) = (why.to_string(), Some(why));
        }
        Ok(Self { cabinet: row.get("cabinet")?, state, wave: row.get("wave")?, detail, cause })
    }
}
