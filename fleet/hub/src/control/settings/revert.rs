//! Putting back what a change altered.

use clawfleet_language::{Message, message, terms};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{Changed, Edit, Note, Proposal, free_layers, permit, refuse_side_effects, stored_edits};
use super::config::is_guarded;
use super::drift::Drift;
use crate::registry::target::Scope;
use crate::store::db::Tx;
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

/// The edits that put back what a change altered, if the actor may make them now.
fn reversal(tx: &mut Tx, by: &Actor, number: i64) -> Result<Vec<Edit>> {
    let made = stored_edits(tx, number)?;
    let scopes: Vec<_> = made.iter().map(|edit| edit.scope).collect();
    Scope::require(tx, &scopes, by)?;
    let mut layers = free_layers(tx, &scopes)?;
    let (mut edits, mut keys) = (Vec::new(), Vec::new());
    for Edit { scope, old: before, new: after } in made {
        let old = layers.remove(&scope).unwrap_or_default();
        let mut new = old.clone();
        for difference in before.differences(&after) {
            let now = old.0.get(&difference.key);
            if now != difference.to.as_ref() && now != difference.from.as_ref() {
                let (key, target) = (difference.key, scope.target(tx)?);
                let message = message!("hub-key-target-has-been", key = terms::setting(&key), target = target.label());
                return Err(Error::conflict(message));
            }
            new.0.remove(&difference.key);
            new.0.extend(difference.from.map(|value| (difference.key.clone(), value)));
            keys.push(difference.key);
        }
        edits.push(Edit { scope, old, new });
    }
    permit(tx, by, &edits, &keys)?;
    if edits.iter().all(|edit| edit.old == edit.new) {
        return Err(Error::conflict(message!("hub-nothing-change-number-in", number)));
    }
    Ok(edits)
}

/// Whether the actor can revert a change now. This writes nothing.
pub fn may_revert(tx: &mut Tx, by: &Actor, number: i64) -> Result<bool> {
    let scopes: Vec<_> = match reversal(tx, by, number) {
        Ok(edits) => edits.iter().map(|edit| edit.scope).collect(),
        Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
        Err(_) => return Ok(false),
    };
    let ends_guarded_drift = |tx| {
        Ok::<_, Error>(
            Drift::under(tx, by, &scopes)?.iter().any(|(_, drift)| drift.values.0.keys().any(|key| is_guarded(key))),
        )
    };
    Ok(by.role >= Role::Manager || (RevertChange::ROUTE.access.admits(by.role) && !ends_guarded_drift(tx)?))
}

/// Puts back what one change altered, as a new change. It is refused if a later one altered the same key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevertChange {
    pub number: i64,
    #[serde(default)]
    pub note: String,
}

impl Operation for RevertChange {
    type Output = Changed;
    const ROUTE: Route = Route::post("/changes/{number}/revert", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Changed> {
        let name = text::line("note", &self.note)?;
        revert(tx, by, hub, self.number, (!name.is_empty()).then(|| message!("language-name", name)))
    }
}

pub fn revert(tx: &mut Tx, by: &Actor, hub: &Hub, number: i64, why: Option<Message>) -> Result<Changed> {
    let target: Option<String> = tx.optional("SELECT target FROM changes WHERE number = $1", params![number])?;
    let target = target.ok_or_else(|| Error::not_found(message!("hub-there-no-change-number", number)))?;
    let edits = reversal(tx, by, number)?;
    let note = Note::Coded(match why {
        Some(why) => message!("hub-reverts-change-number-why", number, why),
        None => message!("hub-reverts-change-number", number),
    });
    let changed = Proposal { author: &by.name, target: &target, note: &note, edits: &edits, asked: &[] }.carry_out(
        tx,
        hub,
        |_| false,
    )?;
    tx.execute("UPDATE changes SET reverts = $2 WHERE number = $1", params![changed.change, number])?;
    refuse_side_effects(by, &changed.plan).map(|()| changed)
}
