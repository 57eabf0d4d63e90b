//! Naming, placing and revoking cabinets.

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::topic::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::ownership::NewOwnership;
use crate::accounting::reports::history;
use crate::auth::site_access;
use crate::control::commands;
use crate::control::settings::Plan;
use crate::control::settings::desired::{self, Assumption};
use crate::registry::cabinets::{MAX_CABINETS, admit, find};
use crate::registry::rename;
use crate::store::db::Tx;
use crate::store::names;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, alerts, params, text};

const MAX_TAGS: usize = 32;

/// Makes a cabinet known before it has connected, or lets a revoked one back in. For any other it does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddCabinet {
    pub cabinet: String,
}

impl Operation for AddCabinet {
    type Output = Done;
    const ROUTE: Route = Route::post("/cabinets", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("adding a cabinet")?;
        let id: Name =
            self.cabinet.parse().map_err(|message| Error::invalid("cabinet", Message::untranslated(message)))?;
        let stored = names::cabinet_id(tx, id.as_str())?;
        if stored != id.as_str() {
            return Err(Error::conflict(message!("hub-there-cabinet-stored-already", stored, id)));
        }
        admit(tx, vec![stored])?;
        let full = |_| Error::conflict(message!("hub-fleet-has-most-cabinets", most = MAX_CABINETS));
        let known = find(tx, by, &self.cabinet).map_err(full)?;
        rename::reuse(tx, known.number, &id)?;
        if known.revoked {
            by.require(Role::Admin, "letting a revoked cabinet back in")?;
            tx.execute("UPDATE cabinets SET revoked = 0, retired = 0 WHERE number = $1", params![known.number])?;
            let sql = "UPDATE cabinets SET site = NULL WHERE number = $1 AND site IN (SELECT number FROM sites WHERE archived <> 0)";
            if tx.execute(sql, params![known.number])? > 0 {
                history::moved(tx, known.number, None)?;
            }
            tx.execute("UPDATE desired SET config = NULL, sent_ms = NULL WHERE cabinet = $1", params![known.number])?;
        }
        Ok(Done {})
    }
}

/// Changes a cabinet's name, site, owner or tags. A new site brings its settings, and the answer shows them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditCabinet {
    pub cabinet: String,
    pub name: Option<String>,
    /// Empty for none.
    pub site: Option<String>,
    #[serde(default)]
    pub add_tags: Vec<String>,
    #[serde(default)]
    pub remove_tags: Vec<String>,
    /// Who rents or owns it from now on. Empty for none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// What the owner pays for a whole month, in minor units. A new owner pays nothing unless this is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rent: Option<u64>,
    /// Of `rent`. The cabinet's, unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// The day from whose start `owner` and `rent` hold, as `2027-01-31`. It replaces all owners since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
}

impl Operation for EditCabinet {
    type Output = Plan;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Plan> {
        let mut tags = names::tags_for(tx, &[self.add_tags.as_slice(), &self.remove_tags].concat())?;
        let mut spell = |typed: &[String]| typed.iter().map(|tag| tags.find_or_add(tag)).collect::<Result<_>>();
        let edit = Self { add_tags: spell(&self.add_tags)?, remove_tags: spell(&self.remove_tags)?, ..self };
        let moved = Vec::from_iter(edit.apply(tx, by)?);
        let Self { cabinet, owner, rent, currency, since, .. } = edit;
        if owner.is_some() || rent.is_some() || since.is_some() {
            let known = find(tx, by, &cabinet)?;
            if (NewOwnership { owner, rent, currency, since }).apply(tx, by, &known)? != known.owner {
                alerts::clear_figures(tx, known.number)?;
            }
        }
        if moved.is_empty() { Ok(Plan::default()) } else { give_site_settings(tx, by, hub, &moved) }
    }
}

/// Issues the settings of their new sites to cabinets that have just moved.
pub(crate) fn give_site_settings(tx: &mut Tx, by: &Actor, hub: &Hub, moved: &[i64]) -> Result<Plan> {
    let drafts = desired::work_out(tx, moved, Assumption::Nothing)?;
    let plan = Plan::of(tx, hub, &drafts)?;
    desired::issue(tx, &drafts, &by.name).map(|_| plan)
}

impl EditCabinet {
    /// Changes all but the owner and the settings. Returns the cabinet's number if it has moved.
    pub(crate) fn apply(&self, tx: &mut Tx, by: &Actor) -> Result<Option<i64>> {
        let known = find(tx, by, &self.cabinet)?;
        if let Some(name) = &self.name {
            let name = text::line("name", name)?;
            tx.execute("UPDATE cabinets SET name = $2 WHERE number = $1", params![known.number, name])?;
        }
        tx.execute("DELETE FROM tags WHERE cabinet = $1 AND tag IN LIST($2)", params![known.number, self.remove_tags])?;
        for tag in self.add_tags.iter().take(MAX_TAGS + 1) {
            let sql = "INSERT INTO tags (cabinet, tag) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            tx.execute(sql, params![known.number, text::label("tag", tag)?])?;
        }
        let tags: u64 = tx.one("SELECT COUNT(*) FROM tags WHERE cabinet = $1", params![known.number])?;
        if tags > MAX_TAGS as u64 || self.add_tags.len() > MAX_TAGS {
            return Err(Error::invalid("add_tags", message!("hub-cabinet-may-have-most", most = MAX_TAGS)));
        }
        let site = match self.site.as_deref().map(str::trim) {
            None => known.site,
            Some("") => by.require_whole_fleet("taking a cabinet out of every site").map(|()| None)?,
            Some(name) if Some(site_access::find_any(tx, by, name)?) == known.site => known.site,
            Some(name) => Some(site_access::find(tx, by, name)?),
        };
        if site == known.site {
            return Ok(None);
        }
        tx.execute("UPDATE cabinets SET site = $2 WHERE number = $1", params![known.number, site])?;
        history::moved(tx, known.number, site)?;
        // Its first site also gets its past, and so its alerts.
        if tx.one::<u64>("SELECT COUNT(*) FROM stays WHERE cabinet = $1", params![known.number])? > 1 {
            alerts::clear_all(tx, known.number)?;
        }
        Ok(Some(known.number))
    }
}

/// Shuts a cabinet out of the hub: nothing that it sends is taken, and nothing is signed for it. Its history stays.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeCabinet {
    pub cabinet: String,
    #[serde(default)]
    pub reason: String,
}

impl Operation for RevokeCabinet {
    type Output = Done;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/revoke", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        text::line("reason", &self.reason)?;
        let number = find(tx, by, &self.cabinet)?.number;
        let sql =
            "UPDATE cabinets SET revoked = 1, online = 0, link = NULL, since_ms = $2 WHERE number = $1 AND revoked = 0";
        tx.execute(sql, params![number, tx.now])?;
        commands::hold_all(tx, number, &message!("hub-cabinet-was-revoked")).map(|()| Done {})
    }
}
