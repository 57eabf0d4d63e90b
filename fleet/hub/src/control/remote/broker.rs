//! Giving cabinets another address of the broker.

use clawfleet_language::Message;
use clawfleet_protocol::message::Action;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::control::commands::{self, Command};
use crate::control::settings::{DeliveryGroup, DeliveryState};
use crate::registry::cabinets;
use crate::registry::target::{Scope, Target};
use crate::store::db::Tx;
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

const LASTS_S: u32 = 30 * 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerChange {
    /// A command is refused in the end if its cabinet had to go back.
    pub commands: Vec<Command>,
    /// The cabinets that cannot be told, and why.
    pub left_out: Vec<DeliveryGroup>,
}

/// Has cabinets try another address of the broker. Each keeps it only if a hub answers there, and otherwise goes back.
/// A cabinet that is offline is told when it connects, within 30 days.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeBroker {
    pub target: Target,
    /// As `mqtts://HOST[:PORT]`. The scheme must be the one that the cabinet uses now.
    pub url: String,
    #[serde(default)]
    pub reason: String,
}

impl Operation for ChangeBroker {
    type Output = BrokerChange;
    const ROUTE: Route = Route::post("/broker", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<BrokerChange> {
        let (url, reason) = (self.url.trim(), text::line("reason", &self.reason)?);
        let action = Action::Broker { url: url.to_owned() };
        // The address goes into ledgers, so it must not hold a password.
        let is_broker = url.parse().is_ok_and(|url: Uri| matches!(url.scheme_str(), Some("mqtt" | "mqtts")));
        if !is_broker || url.contains('@') || action.check().is_err() {
            return Err(Error::invalid(
                "url",
                Message::untranslated("write the address as mqtts://HOST or mqtts://HOST:PORT"),
            ));
        }
        let scopes = self.target.scopes(tx, by)?;
        let numbers = Scope::cabinets(tx, &scopes)?;
        let (mut sent, mut left_out) = (Vec::new(), Vec::new());
        for id in tx.all::<String>("SELECT id FROM cabinets WHERE number IN LIST($1) ORDER BY id", params![numbers])? {
            let known = cabinets::find(tx, by, &id)?;
            // A cabinet that comes back must not try an address that has been replaced since.
            tx.queue(
                "UPDATE commands SET state = 'cancelling', tries = 0, due_ms = 0
                 WHERE cabinet = $1 AND state = 'queued' AND action LIKE '{\"action\":\"broker\"%'",
                params![known.number],
            )?;
            match commands::send(tx, by, &known, &action, &reason, LASTS_S) {
                Err(error) if error.kind == ErrorKind::Conflict && !matches!(self.target, Target::Cabinet(_)) => {
                    DeliveryGroup::add(&mut left_out, &id, (DeliveryState::Refused, Some(error.to_message())));
                }
                command => sent.push(command?),
            }
        }
        Ok(BrokerChange { commands: sent, left_out })
    }
}
