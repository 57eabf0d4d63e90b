//! Accepting and rejecting the Pis that wait, and giving a dead card's books to the one that replaces it.

use clawfleet_language::{Message, message};
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WAITING;
use crate::auth::site_access;
use crate::control::commands::ReplaceCard;
use crate::management::cabinets::{AddCabinet, EditCabinet};
use crate::registry::cabinets::{self, CabinetRecord};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Done, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub number: i64,
    /// Only an admin is given it. Everybody else must read it from the cabinet.
    pub code: Option<String>,
    /// What the computer says that it is.
    pub model: String,
    /// The number of its claim token.
    pub token: i64,
    pub first_ms: i64,
    pub heard_ms: i64,
}

from_row!(Claim { number, code, model, token, first_ms, heard_ms });

/// The new Pis that wait to be accepted, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListClaims {}

impl Operation for ListClaims {
    type Output = Vec<Claim>;
    const ROUTE: Route = Route::get("/claims", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let sql = format!(
            "SELECT k.number, CASE WHEN $2 = 1 THEN k.code END AS code, k.model, k.token, k.first_ms, k.heard_ms
             FROM claims k JOIN claim_tokens t ON t.number = k.token WHERE {WAITING} ORDER BY k.number DESC LIMIT 10000"
        );
        tx.all(&sql, params![tx.now, by.role == Role::Admin])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptedClaim {
    pub cabinet: String,
    /// It gets the totals, credit and calibration of the cabinet's old card when it connects.
    pub replaces_card: bool,
}

/// Accepts the Pi that shows `code`, as a cabinet. The Pi then fetches its certificate and starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AcceptClaim {
    pub code: String,
    /// The id that it is to have.
    pub cabinet: String,
    /// A cabinet that the hub knows keeps its site and its name unless they are given.
    pub site: Option<String>,
    pub name: Option<String>,
    /// The id belongs to a cabinet whose card or Pi has died. Its old certificate is revoked.
    #[serde(default)]
    pub replace: bool,
}

impl Operation for AcceptClaim {
    type Output = AcceptedClaim;
    const ROUTE: Route = Route::post("/claims/accept", Role::Technician);
    const UNAUDITED: &[&str] = &["code"];

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<AcceptedClaim> {
        let code = text::narrow(&self.code).replace([' ', '-'], "");
        let unfit = |english| message!("claim-id-unfit").for_programs(english);
        let id: Name =
            text::narrow(&self.cabinet).parse().map_err(|english| Error::invalid("cabinet", unfit(english)))?;
        // The technician's right is checked below. Adding and placing a cabinet otherwise takes a manager.
        let office = Actor { sites: None, role: by.role.max(Role::Manager), ..by.clone() };
        let known = match cabinets::find(tx, &office, id.as_str()) {
            Err(error) if error.kind == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let sql = format!(
            "SELECT k.number, k.cabinet, k.replaced_epoch IS NOT NULL FROM claims k JOIN claim_tokens t ON t.number = k.token
             WHERE k.code = $2 AND (({WAITING}) OR (k.cabinet = $3 AND k.rejected = 0))"
        );
        let visible = known.as_ref().filter(|known| by.sees(known.site)).map(|known| known.number);
        let found: Option<(i64, Option<i64>, bool)> = tx.optional(&sql, params![tx.now, code, visible])?;
        let (claim, accepted_as, replaces_card) =
            found.ok_or_else(|| Error::not_found(message!("claim-no-such-code", code = excerpt(&code))).at("code"))?;
        let cabinet = known.as_ref().map_or(&id, |known| &known.id).to_string();
        let site = self.site.clone().filter(|site| !site.trim().is_empty());
        let site_number = site.as_deref().map(|site| site_access::find(tx, by, site)).transpose()?;
        if accepted_as.is_some() {
            if site_number.is_some() && site_number != known.and_then(|known| known.site) {
                return Err(Error::conflict(message!("claim-accepted-elsewhere", id = cabinet)).at("site"));
            }
            return Ok(AcceptedClaim { cabinet, replaces_card });
        }

        match &known {
            Some(known) => self.check_known(tx, by, known, site_number)?,
            None if self.replace => return Err(Error::not_found(message!("hub-there-no-cabinet-id", id)).at("cabinet")),
            None if !by.sees(site_number) => return Err(Error::invalid("site", message!("claim-needs-site"))),
            None => {}
        }
        AddCabinet { cabinet: cabinet.clone() }.run(tx, &office, hub)?;
        let name = self.name.filter(|name| !name.trim().is_empty());
        EditCabinet { cabinet: cabinet.clone(), name, site, ..EditCabinet::default() }.run(tx, &office, hub)?;
        let CabinetRecord { number, epoch, .. } = cabinets::find(tx, &office, &cabinet)?;
        tx.queue("UPDATE claims SET rejected = 1, replaced_epoch = NULL WHERE cabinet = $1", params![number])?;
        tx.queue(
            "UPDATE claims SET cabinet = $2, replaced_epoch = $3 WHERE number = $1",
            params![claim, number, epoch],
        )?;
        Ok(AcceptedClaim { cabinet, replaces_card: epoch.is_some() })
    }
}

impl AcceptClaim {
    fn check_known(&self, tx: &mut Tx, by: &Actor, known: &CabinetRecord, site: Option<i64>) -> Result<()> {
        let refuse = |why: Message| Err(Error::conflict(why).at("cabinet"));
        let has_card =
            known.epoch.is_some() || tx.one("SELECT COUNT(*) FROM claims WHERE cabinet = $1", params![known.number])?;
        if !by.sees(known.site) {
            refuse(message!("claim-id-taken", id = self.cabinet))
        } else if known.online {
            refuse(message!("claim-id-online", id = known.id))
        } else if has_card && !self.replace {
            let english = format!(
                "{} has a card already; if that card has died, accept with --replace, and otherwise choose another id",
                known.id
            );
            refuse(message!("claim-id-has-card", id = known.id).for_programs(english))
        } else if known.site.zip(site).is_some_and(|(old, new)| old != new) {
            by.require(Role::Manager, "moving a cabinet to another site")
        } else {
            Ok(())
        }
    }
}

/// Refuses a Pi that waits. Its card has to be written again before it can ask again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectClaim {
    pub number: i64,
}

impl Operation for RejectClaim {
    type Output = Done;
    const ROUTE: Route = Route::delete("/claims/{number}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("rejecting a card")?;
        match tx
            .execute("UPDATE claims SET rejected = 1 WHERE number = $1 AND cabinet IS NULL", params![self.number])?
        {
            0 => Err(Error::not_found(message!("claim-no-such-claim", number = self.number))),
            _ => Ok(Done {}),
        }
    }
}

/// Gives each card that was accepted in place of a dead one the old card's books, once it has connected and taken the
/// office's settings. If that cannot be done, the finding about the new card stays open for a manager.
pub fn fill_new_cards(tx: &mut Tx, hub: &Hub) -> Result<()> {
    let ready: Vec<(i64, String)> = tx.all(
        "SELECT k.number, c.id FROM claims k JOIN cabinets c ON c.number = k.cabinet
         WHERE k.replaced_epoch IS NOT NULL AND k.replaced_epoch <> c.epoch AND k.credentials IS NOT NULL AND c.online = 1
            AND (c.reported_version >= c.desired_version OR c.rejected_version = c.desired_version)
            AND EXISTS (SELECT 1 FROM strands s WHERE s.cabinet = c.number AND s.epoch = c.epoch)",
        params![],
    )?;
    for (claim, cabinet) in ready {
        match hub.run_in(tx, &Actor::hub(), ReplaceCard { cabinet }) {
            Err(error) if error.kind != ErrorKind::Conflict => return Err(error),
            _ => tx.queue("UPDATE claims SET replaced_epoch = NULL WHERE number = $1", params![claim])?,
        }
    }
    Ok(())
}
