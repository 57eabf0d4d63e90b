//! Changing settings.

use std::collections::BTreeMap;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::settings::{Key, Layer, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::{Config, Difference, is_for_owners, is_guarded};
use super::desired::{self, Assumption, Draft, Source};
use super::drift::Drift;
use super::plan::{self, Plan};
use super::reported::running;
use crate::registry::target::{Scope, Target};
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

/// One layer, before and after.
#[derive(Clone, Debug)]
pub struct Edit {
    pub scope: Scope,
    pub old: Config,
    pub new: Config,
}

/// The values that some edits give to each of their layers.
pub struct Given(BTreeMap<Scope, (Source, Vec<Difference>)>);

impl Given {
    /// `asked` are the keys that the author has set. They count even in a layer that had their values already.
    pub fn new(edits: &[Edit], asked: &[String], source: impl Fn(Scope) -> Source) -> Self {
        let values = |Edit { old, new, .. }: &Edit| {
            let mut old = old.clone();
            old.0.retain(|key, _| !(asked.contains(key) && new.0.contains_key(key)));
            old.differences(new)
        };
        Self(edits.iter().map(|edit| (edit.scope, (source(edit.scope), values(edit)))).collect())
    }

    /// Those that were meant for a cabinet. The edits are of one fleet or site, or else of cabinets' own layers.
    pub fn to(&self, draft: &Draft) -> Option<&(Source, Vec<Difference>)> {
        self.0.get(&Scope::Cabinet(draft.cabinet.number)).or_else(|| self.0.values().next())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    /// Its number in the history, by which to follow or revert it.
    pub change: i64,
    #[serde(flatten)]
    pub plan: Plan,
}

/// The keys of a layer that `set` gives values to. A policy and its parameters are one key.
pub fn asked_keys(set: &BTreeMap<String, Value>) -> Vec<String> {
    set.keys().map(|key| if key.starts_with("payout.") { "payout" } else { key }.to_owned()).collect()
}

/// What `set` and `unset` make of each of `scopes`. It refuses a layer that a rollout is changing.
pub fn edits(tx: &mut Tx, scopes: &[Scope], set: &BTreeMap<String, Value>, unset: &[String]) -> Result<Vec<Edit>> {
    if set.is_empty() && unset.is_empty() {
        return Err(Error::invalid(
            "set",
            Message::untranslated("there is nothing to change; name a key to set or to unset"),
        ));
    }
    let mut layers = free_layers(tx, scopes)?;
    let edit = |&scope: &Scope| {
        let old = layers.remove(&scope).unwrap_or_default();
        let (current, mut new) = (current(tx, scope, set)?, old.clone());
        new.edit(tx, set, unset, &current).map(|()| Edit { scope, old, new })
    };
    scopes.iter().map(edit).collect()
}

/// The settings whose `payout` a single parameter builds on: the office's where it sets one, or else the cabinet's.
pub(super) fn current(tx: &mut Tx, scope: Scope, set: &BTreeMap<String, Value>) -> Result<Settings> {
    let mut settings = Settings::default();
    if set.keys().any(|key| key.starts_with("payout.")) {
        let scopes = scope.with_lower_layers(tx)?;
        let layers = desired::load_layers(tx, scopes.iter().copied())?;
        let payout = scopes.iter().rev().find_map(|scope| layers.get(&(*scope, 0))?.0.get("payout"));
        match (payout, scope) {
            (Some(payout), _) => settings.payout = Deserialize::deserialize(payout)?,
            (None, Scope::Cabinet(cabinet)) => settings = running(tx, cabinet)?.unwrap_or(settings),
            (None, _) if set.contains_key("payout") || set.contains_key("payout.policy") => {}
            (None, _) => {
                let message = "the office sets no policy here for that parameter to belong to; set payout.policy too";
                return Err(Error::invalid("payout", Message::untranslated(message)));
            }
        }
    }
    Ok(settings)
}

pub(super) fn free_layers(tx: &mut Tx, scopes: &[Scope]) -> Result<BTreeMap<Scope, Config>> {
    let layers = desired::load_layers(tx, scopes.iter().copied())?;
    if let Some((scope, rollout)) = layers.keys().find(|(_, rollout)| *rollout != 0) {
        let target = scope.target(tx)?;
        return Err(Error::conflict(message!("hub-rollout-rollout-changing-target", rollout, target = target.label())));
    }
    Ok(layers.into_iter().map(|((scope, _), config)| (scope, config)).collect())
}

/// Why a change was made.
pub enum Note {
    /// In its author's words.
    Typed(String),
    /// In the hub's words.
    Coded(Message),
}

/// Writes the layers and their line in the history. Returns the change's number.
pub fn commit(tx: &mut Tx, &Proposal { author, target, note, edits, asked }: &Proposal) -> Result<i64> {
    let sql = "INSERT INTO changes (time_ms, author, target, note, cause, asked) VALUES ($1, $2, $3, $4, $5, $6)
        RETURNING number";
    let (text, cause) = match note {
        Note::Typed(text) => (text.clone(), None),
        Note::Coded(cause) => (cause.to_string(), Some(cause)),
    };
    let change: i64 = tx.one(sql, params![tx.now, author, target, text, Json(cause), Json(asked)])?;
    let rows = edits.iter().map(|edit| params![change, edit.scope, Json(&edit.old), Json(&edit.new)]).collect();
    tx.insert("change_layers (change, scope, old, new)", rows, "")?;
    let rows = edits.iter().map(|edit| params![edit.scope, 0_i64, Json(&edit.new)]).collect();
    let replace = "ON CONFLICT (scope, rollout) DO UPDATE SET config = excluded.config";
    tx.insert("layers (scope, rollout, config)", rows, replace).map(|()| change)
}

/// A change on its way to the cabinets.
pub struct Proposal<'a> {
    pub author: &'a str,
    pub target: &'a str,
    pub note: &'a Note,
    pub edits: &'a [Edit],
    /// See [`Given::new`].
    pub asked: &'a [String],
}

impl Proposal<'_> {
    /// `is_meant` picks the keys whose drift this is meant to end, even where the office's own value stays the same.
    pub(super) fn carry_out(&self, tx: &mut Tx, hub: &Hub, is_meant: impl Fn(&str) -> bool) -> Result<Changed> {
        let change = commit(tx, self)?;
        let scopes: Vec<_> = self.edits.iter().map(|edit| edit.scope).collect();
        let cabinets = Scope::cabinets(tx, &scopes)?;
        let mut drafts = desired::work_out(tx, &cabinets, Assumption::Nothing)?;
        drafts.iter_mut().try_for_each(|draft| draft.force_new_version(&is_meant))?;
        let mut plan = Plan::of(tx, hub, &drafts)?;
        let given = Given::new(self.edits, self.asked, Source::Layer);
        plan.add_exceptions(tx, &drafts, |draft| given.to(draft))?;
        if plan.groups.is_empty() {
            // No cabinet gets it yet, so nothing has checked it.
            for edit in self.edits.iter().filter(|edit| !matches!(edit.scope, Scope::Cabinet(_))) {
                plan::check(hub, &edit.new, Layer::default())?;
            }
        }
        let versions = desired::issue(tx, &drafts, self.author)?;
        let rows = versions.into_iter().map(|(cabinet, version)| params![change, cabinet, version]).collect();
        tx.insert("deliveries (change, cabinet, version)", rows, "")?;
        Ok(Changed { change, plan })
    }
}

fn needs_manager(by: &Actor, key: &str) -> bool {
    if by.role == Role::Owner { !is_for_owners(key) } else { is_guarded(key) }
}

/// A technician may change one cabinet at a time, and nothing that bears on odds or money. An owner may
/// change one cabinet at a time, and only the keys for owners.
pub(super) fn permit<'a>(
    tx: &mut Tx,
    by: &Actor,
    edits: &[Edit],
    keys: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    let scopes: Vec<_> = edits.iter().map(|edit| edit.scope).collect();
    Scope::require(tx, &scopes, by)?;
    if !matches!(scopes.as_slice(), [Scope::Cabinet(_)]) {
        by.require(Role::Manager, "changing more than one cabinet")?;
    }
    let guarded = keys.into_iter().find(|key| needs_manager(by, key));
    guarded.map_or(Ok(()), |key| by.require(Role::Manager, &format!("changing {}", text::detail(key))))
}

/// Declares an operation that edits a target's layers, with any fields of its own. serde's `flatten` would do, but its
/// errors no longer name the field at fault.
macro_rules! editing_operation {
    ($(#[$about:meta])* $name:ident { $($own_fields:tt)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub target: $crate::registry::target::Target,
            /// Values by dotted key, with money in minor units. `payout.NAME` is one parameter of the policy.
            /// `locked.KEY` is true or false, and `plugin.NAME` is `"latest"` or the start of a file's hash.
            #[serde(default)]
            pub set: std::collections::BTreeMap<String, serde_json::Value>,
            /// Keys and groups to take out of this layer.
            #[serde(default)]
            pub unset: Vec<String>,
            #[serde(default)]
            pub note: String,
            $($own_fields)*
        }
    };
}
pub(crate) use editing_operation;

editing_operation! {
    /// Changes settings at once for the fleet, a site, the cabinets with a tag, or one cabinet. Only a manager or an
    /// admin may change odds, money, or more than one cabinet. An owner may change the price, the odds and the guarantee
    /// of a cabinet of their own.
    ChangeSettings {}
}

impl Operation for ChangeSettings {
    type Output = Changed;
    const ROUTE: Route = Route::post("/settings", Role::Technician).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Changed> {
        let scopes = self.target.scopes(tx, by)?;
        let edits = edits(tx, &scopes, &self.set, &self.unset)?;
        let named = || self.set.keys().chain(&self.unset);
        permit(tx, by, &edits, named())?;
        let is_meant = |key: &str| {
            let is_under = |pattern: &String| Key::find(key).is_some_and(|key| key.is_under(pattern));
            named().any(|name| is_under(name) || (key == "payout" && name.starts_with("payout.")))
        };
        let (target, note) = (self.target.to_string(), Note::Typed(text::line("note", &self.note)?));
        let asked = &asked_keys(&self.set);
        let changed = Proposal { author: &by.name, target: &target, note: &note, edits: &edits, asked }
            .carry_out(tx, hub, is_meant)?;
        refuse_side_effects(by, &changed.plan).map(|()| changed)
    }
}

/// A new version ends all drift, so a harmless change could undo a price that was set at the cabinet.
pub(super) fn refuse_side_effects(by: &Actor, plan: &Plan) -> Result<()> {
    let mut differences = plan.groups.iter().flat_map(|group| &group.differences);
    differences.find(|difference| needs_manager(by, &difference.key)).map_or(Ok(()), |difference| {
        let what = format!("this would also undo {} as it was set at the cabinet, which", difference.key);
        by.require(Role::Manager, &what).map_err(|error| {
            error.within(|english| {
                message!("hub-would-also-undo-setting", setting = terms::setting(&difference.key))
                    .for_programs(english.to_string())
            })
        })
    })
}

/// What a change in the history did to each layer.
pub(super) fn stored_edits(tx: &mut Tx, change: i64) -> Result<Vec<Edit>> {
    let rows = tx.all("SELECT scope, old, new FROM change_layers WHERE change = $1 ORDER BY scope", params![change])?;
    Ok(rows.into_iter().map(|(scope, Json(old), Json(new))| Edit { scope, old, new }).collect())
}

/// Sends the office's settings again to the cabinets that do not run them: those that have drifted, are ahead, or
/// refused them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushSettings {
    pub target: Target,
}

impl Operation for PushSettings {
    type Output = Changed;
    const ROUTE: Route = Route::post("/settings/push", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Changed> {
        let scopes = self.target.scopes(tx, by)?;
        Scope::require(tx, &scopes, by)?;
        let layers = free_layers(tx, &scopes)?;
        let same = |&scope: &Scope| {
            let old = layers.get(&scope).cloned().unwrap_or_default();
            Edit { scope, new: old.clone(), old }
        };
        let (edits, target): (Vec<_>, _) = (scopes.iter().map(same).collect(), self.target.to_string());
        Proposal {
            author: &by.name,
            target: &target,
            note: &Note::Coded(message!("hub-sent-again")),
            edits: &edits,
            asked: &[],
        }
        .carry_out(tx, hub, |_| true)
    }
}

/// Makes the values that were set in the menus of a target's cabinets into each one's own settings at the office, so
/// that later changes and schedules keep them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptSettings {
    pub target: Target,
}

impl Operation for AdoptSettings {
    type Output = Changed;
    const ROUTE: Route = Route::post("/settings/adopt", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Changed> {
        let scopes = self.target.scopes(tx, by)?;
        let (drifts, mut adopted) = (Drift::under(tx, by, &scopes)?, Vec::new());
        if drifts.is_empty() {
            return Err(Error::conflict(message!("hub-nothing-has-been-changed")));
        }
        for (cabinet, drift) in &drifts {
            adopted.extend(edits(tx, &[Scope::Cabinet(*cabinet)], &drift.values.0, &[])?);
        }
        permit(tx, by, &adopted, drifts.iter().flat_map(|(_, drift)| drift.values.0.keys()))?;
        let target = self.target.to_string();
        Proposal {
            author: &by.name,
            target: &target,
            note: &Note::Coded(message!("hub-adopted-from-cabinets-menu")),
            edits: &adopted,
            asked: &[],
        }
        .carry_out(tx, hub, |_| true)
    }
}
