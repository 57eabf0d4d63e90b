//! The thresholds of the alerts that the hub raises by itself.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route};

/// When the hub raises the alerts that it judges itself. A 0 turns one off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AlertRules {
    /// Minutes in a row that a cabinet is offline and its site open.
    pub offline_minutes: u32,
    /// Opening hours with no money and no game.
    pub no_sales_hours: u32,
    /// How full a cash box is.
    pub cash_box_percent: u32,
}

impl Default for AlertRules {
    fn default() -> Self {
        Self { offline_minutes: 15, no_sales_hours: 12, cash_box_percent: 80 }
    }
}

impl AlertRules {
    pub(crate) fn load(tx: &mut Tx) -> Result<Self> {
        Ok(tx.meta("alert_rules")?.unwrap_or_default())
    }
}

/// When the hub raises the alerts that it judges itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAlertRules {}

impl Operation for GetAlertRules {
    type Output = AlertRules;
    const ROUTE: Route = Route::get("/alert-rules", Role::Viewer);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<AlertRules> {
        AlertRules::load(tx)
    }
}

/// Changes when the hub raises the alerts that it judges itself. A 0 turns one off.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditAlertRules {
    pub offline_minutes: Option<u32>,
    pub no_sales_hours: Option<u32>,
    pub cash_box_percent: Option<u32>,
}

impl Operation for EditAlertRules {
    type Output = AlertRules;
    const ROUTE: Route = Route::post("/alert-rules", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<AlertRules> {
        by.require_whole_fleet("changing when alerts are raised")?;
        let mut rules = AlertRules::load(tx)?;
        for (field, rule, new, most) in [
            ("offline_minutes", &mut rules.offline_minutes, self.offline_minutes, 480),
            ("no_sales_hours", &mut rules.no_sales_hours, self.no_sales_hours, 720),
            ("cash_box_percent", &mut rules.cash_box_percent, self.cash_box_percent, 100),
        ] {
            *rule = new.unwrap_or(*rule);
            if *rule > most {
                return Err(Error::invalid(
                    field,
                    message!("hub-use-1-to-most", most)
                        .for_programs(format!("{field} is {rule}; use 1 to {most}, or 0 for no alert")),
                ));
            }
        }
        tx.set_meta("alert_rules", &rules).map(|()| rules)
    }
}
