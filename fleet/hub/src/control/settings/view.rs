//! Reading a target's settings, each with the layer that it comes from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{desired, one_scope};
use crate::registry::target::{Scope, Target};
use crate::store::db::Tx;
use crate::{Actor, Hub, Operation, Result, Role, Route};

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
    const ROUTE: Route = Route::get("/settings", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let scopes = one_scope(&self.target, &self.target.layers(tx, by)?)?.with_lower_layers(tx)?;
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
    const ROUTE: Route = Route::get("/settings/currencies", Role::Viewer).and_for(&[Role::Owner]);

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
