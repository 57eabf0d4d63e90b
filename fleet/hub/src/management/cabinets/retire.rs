//! Cabinets that were sold or scrapped, or that never existed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edit::RevokeCabinet;
use crate::registry::cabinets::find;
use crate::registry::target::Scope;
use crate::store::db::Tx;
use crate::{Actor, Hub, Operation, Result, Role, Route, params};

/// A cabinet with a row in one of these has a history.
const HISTORY: [&str; 9] =
    ["strands", "adjustments", "ownerships", "collections", "refills", "readings", "checkouts", "payments", "commands"];

/// The other tables that have a column `cabinet`.
const STATE: [&str; 19] = [
    "alert_notes",
    "alerts",
    "claims",
    "deliveries",
    "desired",
    "findings",
    "former_ids",
    "logs",
    "past_epochs",
    "prize_costs",
    "release_orders",
    "reported",
    "schedule_refusals",
    "rollout_cabinets",
    "stays",
    "tags",
    "telemetry",
    "upkeep",
    "wear",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Retired {
    /// It had no history, so the hub has forgotten it.
    pub is_removed: bool,
}

/// Archives a cabinet that was sold or scrapped. It is revoked and leaves the list of cabinets, and its history stays.
/// A cabinet that has no history and is not revoked is removed. Adding a retired cabinet again brings it back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetireCabinet {
    pub cabinet: String,
}

impl Operation for RetireCabinet {
    type Output = Retired;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/retire", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Retired> {
        let known = find(tx, by, &self.cabinet)?;
        for table in HISTORY {
            // To forget a revoked cabinet would let it back in.
            if known.revoked
                || tx.one(&format!("SELECT COUNT(*) FROM {table} WHERE cabinet = $1"), params![known.number])?
            {
                if !known.revoked {
                    RevokeCabinet { cabinet: self.cabinet, reason: String::new() }.run(tx, by, hub)?;
                }
                tx.queue("UPDATE cabinets SET retired = 1 WHERE number = $1", params![known.number])?;
                return Ok(Retired { is_removed: false });
            }
        }
        for table in STATE {
            tx.queue(&format!("DELETE FROM {table} WHERE cabinet = $1"), params![known.number])?;
        }
        for table in ["layers", "schedules", "change_layers"] {
            tx.queue(&format!("DELETE FROM {table} WHERE scope = $1"), params![Scope::Cabinet(known.number)])?;
        }
        tx.queue("DELETE FROM cabinets WHERE number = $1", params![known.number])?;
        Ok(Retired { is_removed: true })
    }
}
