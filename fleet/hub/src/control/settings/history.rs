//! Who changed what, and which cabinets run it.

use clawfleet_language::{Message, message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

use super::change::{Given, stored_edits};
use super::config::{Config, Difference};
use super::delivery::{self, Deliveries, DeliveryGroup, DeliveryState};
use super::desired::{self, Assumption, Source};
use super::plan::HeldBack;
use super::revert::may_revert;
use super::{one_scope, refusal};
use crate::auth::scope;
use crate::registry::target::{Scope, Target};
use crate::request::operation::page;
use crate::store::db::{FromRow, Json, Row, Tx, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// The most refusals that one answer spells out.
const MAX_REFUSALS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub number: i64,
    pub time_ms: i64,
    pub author: String,
    pub target: String,
    pub note: String,
    /// `note` as a code and its values, if the hub wrote it.
    #[serde(default)]
    pub cause: Option<Message>,
    /// The number of the change that this one reverts.
    #[serde(default)]
    pub reverts: Option<i64>,
    /// The number of the change that has reverted this one.
    #[serde(default)]
    pub reverted_by: Option<i64>,
    /// In the target's own layer. For the layers of several cabinets, as with a tag, it is what they have in common.
    pub differences: Vec<Difference>,
    /// The differences for each group of cabinets, if they are not the same for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<ChangeGroup>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeGroup {
    pub differences: Vec<Difference>,
    pub cabinets: Vec<String>,
}

impl FromRow for Change {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            number: row.get("number")?,
            time_ms: row.get("time_ms")?,
            author: row.get("author")?,
            target: row.get("target")?,
            note: row.get("note")?,
            cause: row.json("cause")?,
            reverts: row.get("reverts")?,
            reverted_by: row.get("reverted_by")?,
            groups: Vec::new(),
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
        // The changes to the fleet and to sites are the operator's own business.
        (Some(scopes), _) if by.owner.is_some() => {
            Some(scopes.into_iter().filter(|it| matches!(it, Scope::Cabinet(_))).collect())
        }
        (None, _) if by.owner.is_some() => Some(
            tx.all("SELECT number FROM cabinets WHERE owner = $1", params![by.owner])?
                .into_iter()
                .map(Scope::Cabinet)
                .collect(),
        ),
        (None, Some(sites)) => {
            let sites: Vec<_> = sites.iter().copied().map(Scope::Site).collect();
            let cabinets = Scope::cabinets(tx, &sites)?.into_iter().map(Scope::Cabinet);
            Some(sites.into_iter().chain(cabinets).chain([Scope::Fleet]).collect())
        }
        (scopes, _) => scopes,
    };
    let cabinet = "CASE WHEN scope LIKE 'cabinet:%' THEN CAST(SUBSTR(scope, 9) AS BIGINT) END";
    let sql = format!(
        "SELECT m.scope, h.number, h.time_ms, h.author, h.target, h.note, h.cause, h.reverts, l.old, l.new,
            (SELECT MAX(number) FROM changes WHERE reverts = h.number) AS reverted_by
         FROM (SELECT change, MIN(scope) AS scope FROM change_layers
               WHERE ($3 = 1 OR scope IN LIST($4)) AND change >= $5 AND change < $6 AND (scope NOT LIKE 'cabinet:%' OR {})
               GROUP BY change ORDER BY change DESC LIMIT $7) m
         JOIN changes h ON h.number = m.change JOIN change_layers l ON l.change = m.change AND l.scope = m.scope
         ORDER BY h.number DESC",
        scope::sees(cabinet, "(SELECT time_ms FROM changes WHERE number = change)")
    );
    let (is_any, scopes) = (scopes.is_none(), Scope::list(scopes.unwrap_or_default()));
    let mut changes = Vec::new();
    for (scope, mut change) in
        tx.all::<(Scope, Change)>(&sql, by.seeing(params![is_any, scopes, from, before, limit]))?
    {
        if matches!(scope, Scope::Cabinet(_)) && !matches!(change.target.parse(), Ok(Target::Cabinet(_))) {
            let groups = groups(tx, by, &change, is_any, &scopes)?;
            change.differences = Difference::common(groups.iter().map(|group| group.differences.as_slice()));
            change.groups = if groups.len() > 1 { groups } else { Vec::new() };
        }
        changes.push(change);
    }
    Ok(changes)
}

/// The cabinets whose own layers a change edited, by what it changed for them.
fn groups(tx: &mut Tx, by: &Actor, change: &Change, is_any: bool, scopes: &[String]) -> Result<Vec<ChangeGroup>> {
    let sql = format!(
        "SELECT c.id, l.old, l.new FROM change_layers l JOIN cabinets c ON c.number = CAST(SUBSTR(l.scope, 9) AS BIGINT)
         WHERE l.change = $3 AND ($4 = 1 OR l.scope IN LIST($5)) AND {} ORDER BY c.id",
scope::sees("c.number", "$6")
);
    let values = by.seeing(params![change.number, is_any, scopes.to_vec(), change.time_ms]);
    let mut groups: Vec<ChangeGroup> = Vec::new();
    for (cabinet, Json(old), Json(new)) in tx.all::<(String, Json<Config>, Json<Config>)>(&sql, values)? {
        let differences = old.differences(&new);
        match groups.iter_mut().find(|group| group.differences == differences) {
            Some(group) => group.cabinets.push(cabinet),
            None => groups.push(ChangeGroup { differences, cabinets: vec![cabinet] }),
        }
    }
    Ok(groups)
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
    const ROUTE: Route = Route::get("/changes", Role::Viewer).and_for(&[Role::Owner]);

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
    /// Whether the actor can revert it now.
    #[serde(default)]
    pub may_revert: bool,
}

/// Which cabinets run a change now. The five counts add up to all its cabinets. They are kept for 90 days.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// By their last reports, they run its values.
    pub confirmed: u64,
    /// They run other values, such as their own, a schedule's, or those of a later change.
    #[serde(default)]
    pub overridden: u64,
    /// They are online, and have yet to answer.
    pub waiting: u64,
    /// They catch up when they connect.
    pub offline: u64,
    pub refused: u64,
    /// The cabinets by name, with the reason for each that refuses or overrides it.
    #[serde(default)]
    pub groups: Vec<DeliveryGroup>,
    /// The first 100.
    pub refusals: Vec<Refusal>,
    /// Cabinets whose version lacks some of the change's keys.  They are counted as overridden.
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
    const ROUTE: Route = Route::get("/changes/{number}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<ChangeDetail> {
        let change = select(tx, by, None, self.number, self.number.saturating_add(1), 1)?.pop();
        let change =
            change.ok_or_else(|| Error::not_found(message!("hub-there-no-change-number", number = self.number)))?;
        Ok(ChangeDetail { progress: progress(tx, by, &change)?, may_revert: may_revert(tx, by, self.number)?, change })
    }
}

/// A change as it was sent to one cabinet.
struct Sent {
    version: u64,
    refusal: Option<String>,
    cause: Option<Message>,
}

from_row!(Sent { version, refusal, cause: json });

fn progress(tx: &mut Tx, by: &Actor, change: &Change) -> Result<Progress> {
    let sql = format!(
        "SELECT d.cabinet, d.version, d.refusal, d.cause FROM deliveries d JOIN cabinets c ON c.number = d.cabinet
         WHERE d.change = $3 AND {} AND {}",
        Actor::SEES,
        scope::sees("c.number", "$4")
    );
    let sent: HashMap<i64, Sent> = HashMap::from_iter(tx.all(&sql, by.seeing(params![change.number, change.time_ms]))?);
    let stale: HashMap<i64, u64> = HashMap::from_iter(refusal::stale_cabinets(tx)?);
    let Json::<Vec<String>>(asked) = tx.one("SELECT asked FROM changes WHERE number = $1", params![change.number])?;
    let given = Given::new(&stored_edits(tx, change.number)?, &asked, Source::Layer);
    let mut deliveries = Deliveries::default();
    let mut progress = Progress::default();
    for draft in desired::work_out(tx, &Vec::from_iter(sent.keys().copied()), Assumption::Nothing)? {
        let (cabinet, id) = (&draft.cabinet, draft.cabinet.id.as_str());
        let Some((sent, (source, values))) = sent.get(&cabinet.number).zip(given.to(&draft)) else { continue };
        let now = deliveries.of(tx, &draft, source, values, sent.version)?;
        let delivery = match &sent.refusal {
            // A cabinet that calls the desired version stale runs something else under that number.
            _ if stale.contains_key(&cabinet.number) => delivery::undelivered(cabinet),
            // The hub may have taken the change back since, but the refusal is what its author must see.
            Some(reason) if now.0 == DeliveryState::Overridden && change.reverted_by.is_some() => {
                (DeliveryState::Refused, sent.cause.clone().or_else(|| Some(Message::untranslated(reason))))
            }
            // The hub records a refusal in the transaction in which it decides whether to take the change back.
            None if now.0 == DeliveryState::Refused && cabinet.reported_version < sent.version => {
                (DeliveryState::Waiting, None)
            }
            _ => now,
        };
        if let (DeliveryState::Refused, Some(cause)) = &delivery
            && progress.refusals.len() < MAX_REFUSALS
        {
            progress.refusals.push(Refusal { cabinet: id.to_owned(), reason: cause.to_string() });
        }
        DeliveryGroup::add(&mut progress.groups, id, delivery);
        let mut held_back = draft.new.awaiting_upgrade();
        held_back.retain(|key| values.iter().any(|value| value.key == *key));
        HeldBack::add(&mut progress.held_back, &held_back, id);
    }
    let count = |state| DeliveryGroup::count(&progress.groups, state);
    Ok(Progress {
        confirmed: count(DeliveryState::Confirmed),
        overridden: count(DeliveryState::Overridden),
        waiting: count(DeliveryState::Waiting),
        offline: count(DeliveryState::Offline),
        refused: count(DeliveryState::Refused),
        ..progress
    })
}
