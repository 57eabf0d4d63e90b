//! Starting the rollout of a release.

use std::collections::HashMap;

use clawfleet_language::{Message, message};
use clawfleet_protocol::release::{Label, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::{NewRollout, require_free};
use super::guards::Guards;
use crate::control::releases;
use crate::control::settings::{DeliveryGroup, DeliveryState};
use crate::registry::target::{Scope, Target};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Installation {
    /// It is absent if every cabinet that can take the release runs it already.
    pub rollout: Option<i64>,
    /// How many cabinets have it after each wave.
    pub waves: Vec<u64>,
    /// How many cabinets run it already.
    pub unchanged: u64,
    /// The cabinets that cannot take it, and why.
    pub left_out: Vec<DeliveryGroup>,
}

/// Installs a release of the daemon, in waves. Each cabinet tries it, and goes back by itself if it does not work. The
/// rollout then takes it from the other cabinets too. Installing an older release is how the office goes back to it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallRelease {
    pub target: Target,
    /// The release's label, or `package` for the program of the cabinet's Debian package.
    #[schemars(with = "String")]
    pub release: Label,
    #[serde(default)]
    pub note: String,
    #[serde(default = "Guards::for_release")]
    pub guards: Guards,
}

struct Candidate {
    number: i64,
    id: String,
    program: Option<Program>,
    /// The release that it has been ordered to install, if any.
    ordered: Option<Label>,
}

from_row!(Candidate { number, id, program: json, ordered });

impl Operation for InstallRelease {
    type Output = Installation;
    const ROUTE: Route = Route::post("/installations", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Installation> {
        self.guards.check()?;
        let label = &if self.release.is_package() { Label::package() } else { self.release };
        if !label.is_package() && !tx.one::<bool>("SELECT COUNT(*) FROM releases WHERE label = $1", params![label])? {
            return Err(Error::not_found(message!("update-no-such-release", label)).at("release"));
        }
        let scopes = self.target.scopes(tx, by)?;
        Scope::require(tx, &scopes, by)?;
        let cabinets = Scope::cabinets(tx, &scopes)?;
        let candidates: Vec<Candidate> = tx.all(
            "SELECT c.number, c.id, c.program, o.label AS ordered FROM cabinets c LEFT JOIN release_orders o ON o.cabinet = c.number
             WHERE c.number IN LIST($1) AND c.epoch IS NOT NULL ORDER BY c.id",
            params![cabinets],
        )?;
        let (mut members, mut unchanged, mut left_out, mut built_for) = (Vec::new(), 0, Vec::new(), HashMap::new());
        for Candidate { number, id, program, ordered } in candidates {
            let mut leave_out = |why| DeliveryGroup::add(&mut left_out, &id, (DeliveryState::Refused, Some(why)));
            let Some(Program { id: running, architecture }) = program else {
                leave_out(message!("update-takes-none"));
                continue;
            };
            if !built_for.contains_key(&architecture) {
                built_for.insert(
                    architecture.clone(),
                    label.is_package() || releases::offer(tx, label, &architecture)?.is_some(),
                );
            }
            match built_for[&architecture] {
                _ if running.label == *label && ordered.is_none() => unchanged += 1,
                true => members.push(number),
                false => leave_out(message!("update-not-built-for", label, architecture)),
            }
        }
        if members.is_empty() {
            return match left_out.first() {
                _ if unchanged > 0 => Ok(Installation { rollout: None, waves: Vec::new(), unchanged, left_out }),
                Some(group) => Err(Error::conflict(why_left_out(group))),
                None => Err(Error::conflict(message!("update-no-cabinet-connected"))),
            };
        }
        require_free(tx, members.clone())?;
        let new = NewRollout {
            target: &self.target,
            note: &self.note,
            guards: &self.guards,
            differences: &[],
            release: Some(label),
        };
        let rollout = new.store(tx, by)?;
        let rows = members.iter().map(|cabinet| params![rollout, cabinet, "waiting"]).collect();
        tx.insert("rollout_cabinets (rollout, cabinet, state)", rows, "")?;
        Ok(Installation {
            rollout: Some(rollout),
            waves: self.guards.sizes(members.len() as u64)?,
            unchanged,
            left_out,
        })
    }
}

fn why_left_out(group: &DeliveryGroup) -> Message {
    let why = group.cause.clone().unwrap_or_else(|| Message::untranslated(&group.reason));
    message!("update-left-out", id = group.cabinets.first().cloned().unwrap_or_default(), why)
}
