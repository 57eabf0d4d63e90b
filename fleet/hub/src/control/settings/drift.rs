//! Values that were set in a cabinet's menu. They last only until the cabinet takes a new version from the office.

use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::delivery::is_same;
use super::desired::CabinetVersions;
use crate::registry::target::{Scope, Target};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Hub, Operation, Result, Role, Route, params};

/// What was changed at one cabinet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    pub cabinet: String,
    pub values: Config,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
}

from_row!(Drift { cabinet, values: json, currency });

impl Drift {
    /// The values of a cabinet's menu that `new` does not have too.
    pub(super) fn lost(cabinet: &CabinetVersions, mut values: Config, new: &Config) -> Option<Self> {
        values.0.retain(|key, value| !is_same(Some(value), new.0.get(key)));
        (!values.0.is_empty()).then(|| Self { cabinet: cabinet.id.to_string(), values, currency: cabinet.currency })
    }

    /// Those of the cabinets under `scopes` that the actor may see, with the cabinets' numbers.
    pub(crate) fn under(tx: &mut Tx, by: &Actor, scopes: &[Scope]) -> Result<Vec<(i64, Self)>> {
        let sql = format!(
            "SELECT c.number, c.id AS cabinet, c.drift AS \"values\", c.currency FROM cabinets c
             WHERE {} AND c.drift <> '{{}}' AND c.number IN LIST($3) ORDER BY c.id",
            Actor::SEES
        );
        let cabinets = Scope::cabinets(tx, scopes)?;
        tx.all(&sql, by.seeing(params![cabinets]))
    }
}

/// The values that were set in the menus of a target's cabinets. The next change or schedule ends them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListDrift {
    pub target: Target,
}

impl Operation for ListDrift {
    type Output = Vec<Drift>;
    const ROUTE: Route = Route::get("/settings/drift", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Vec<Drift>> {
        let scopes = self.target.layers(tx, by)?;
        Ok(Drift::under(tx, by, &scopes)?.into_iter().map(|(_, drift)| drift).collect())
    }
}
