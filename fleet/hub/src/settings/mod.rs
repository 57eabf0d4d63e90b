//! The office's settings: layers for the fleet, each site and each cabinet.
//!
//! - `config`: one layer. `desired`: the layers stacked for each cabinet, and their versions.
//! - `plan`: what a change would do. `change`: making and reverting one. `history`: what was changed, and how far it
//!   has got.
//! - `schedule`: settings for some hours of the week. `refusal`: what follows when a cabinet says no.

mod change;
mod config;
pub(crate) mod desired;
mod history;
mod plan;
pub(crate) mod refusal;
pub(crate) mod schedule;

use std::collections::BTreeMap;

pub use change::{ChangeSettings, Changed, PushSettings, RevertChange};
pub(crate) use change::{Edit, commit, editing_operation, edits};
pub use config::{Config, Difference, is_guarded};
pub use history::{Change, ChangeDetail, GetChange, ListChanges, Progress, Refusal};
pub(crate) use plan::reported;
pub use plan::{Group, HeldBack, Plan, running};
pub use schedule::{AddSchedule, Hours, ListSchedules, RemoveSchedule, Schedule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::db::Tx;
use crate::target::{Scope, Target};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route};

/// A value that the office sets, and the layer that it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sourced {
    pub value: Value,
    pub from: Target,
}

/// What the office sets for the fleet, a site or a cabinet, with what it inherits. Schedules and rollouts are not in
/// it; a cabinet's `desired` has those.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSettings {
    pub target: Target,
}

impl Operation for GetSettings {
    type Output = BTreeMap<String, Sourced>;
    const ROUTE: Route = Route::get("/settings", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let scopes = one_scope(&self.target, &self.target.layers(tx, by)?)?.with_those_beneath(tx)?;
        let mut layers = desired::load_layers(tx, scopes.iter().copied())?;
        let mut settings = BTreeMap::new();
        for scope in scopes {
            let (from, config) = (scope.target(tx)?, layers.remove(&(scope, 0)).unwrap_or_default());
            settings.extend(config.0.into_iter().map(|(key, value)| (key, Sourced { value, from: from.clone() })));
        }
        Ok(settings)
    }
}

/// The currencies that a target's cabinets take, by which to read its amounts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCurrencies {
    pub target: Target,
}

impl Operation for ListCurrencies {
    type Output = Vec<String>;
    const ROUTE: Route = Route::get("/settings/currencies", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinets = match self.target.layers(tx, by)?.as_slice() {
            // Even a revoked one, whose history has amounts too.
            [Scope::Cabinet(cabinet)] => vec![*cabinet],
            scopes => Scope::cabinets(tx, scopes)?,
        };
        let sql = format!(
            "SELECT DISTINCT c.currency FROM cabinets c
             WHERE {} AND c.number IN LIST($3) AND c.currency IS NOT NULL ORDER BY c.currency",
            Actor::SEES
        );
        tx.all(&sql, by.seeing(crate::params![cabinets]))
    }
}

fn one_scope(target: &Target, scopes: &[Scope]) -> Result<Scope> {
    match (target, scopes) {
        (Target::Fleet | Target::Site(_) | Target::Cabinet(_), [scope]) => Ok(*scope),
        _ => Err(Error::invalid("target", "a tag has no settings of its own; name the fleet, a site or a cabinet")),
    }
}
