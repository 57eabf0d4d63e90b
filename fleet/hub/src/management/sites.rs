//! Adding, changing and removing sites, and the details of one site.

use clawfleet_language::message;
use clawfleet_protocol::text::excerpt;
use jiff::civil::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::reports::history;
use crate::accounting::statements::{self, Commission};
use crate::auth::site_access::{self, find, find_any};
use crate::registry::calendar::{Zones, zone_name};
use crate::registry::hours::Hours;
use crate::registry::preferences::Preferences;
use crate::registry::sites::{Site, one};
use crate::registry::target::Scope;
use crate::store::db::{Json, Tx};
use crate::store::names::{self, Spellings};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

/// Adds a site, or brings back an archived one with its history.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddSite {
    pub name: String,
    /// The fleet's, unless given.
    pub time_zone: Option<String>,
}

impl Operation for AddSite {
    type Output = Site;
    const ROUTE: Route = Route::post("/sites", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Site> {
        by.require_whole_fleet("adding a site")?;
        let name = names::stored(tx, "sites", &text::label("name", &self.name)?)?;
        let site = add(tx, &name, self.time_zone.as_deref())?;
        one(tx, site)
    }
}

/// `name` is a valid one, and spelled as it is stored if an archived site has it.
pub(crate) fn add(tx: &mut Tx, name: &str, time_zone: Option<&str>) -> Result<i64> {
    let time_zone = time_zone.map(zone_name).transpose()?;
    match tx.optional("SELECT number, archived FROM sites WHERE name = $1", params![name])? {
        Some((_, false)) => Err(taken(name)),
        Some((site, true)) => {
            statements::waive_rent_while_archived(tx, site)?;
            let sql = "UPDATE sites SET archived = 0, time_zone = COALESCE($2, time_zone) WHERE number = $1";
            tx.execute(sql, params![site, time_zone])?;
            history::rezoned(tx, Some(site)).map(|()| site)
        }
        None => {
            let time_zone = time_zone.unwrap_or(Preferences::load(tx)?.time_zone);
            tx.one("INSERT INTO sites (name, time_zone) VALUES ($1, $2) RETURNING number", params![name, time_zone])
        }
    }
}

fn taken(name: &str) -> Error {
    Error::conflict(message!("hub-there-site-name-already", name)).at("name")
}

/// A new name for `site`, which no other site has in any spelling.
fn unused(tx: &mut Tx, site: i64, name: &str) -> Result<String> {
    let name = text::label("name", name)?;
    let is_unchanged: bool =
        tx.one("SELECT COUNT(*) FROM sites WHERE number = $1 AND name = $2", params![site, name])?;
    let others =
        tx.all::<String>("SELECT name FROM sites WHERE number <> $1 AND $2 = 0", params![site, is_unchanged])?;
    Spellings::from_iter(others).find(&name)?.map_or(Ok(name), |other| Err(taken(&other)))
}

/// Reads `04:00`, as minutes. Takings are summed by quarters of an hour, so a day cannot end within one.
fn day_end(text: &str) -> Result<i64> {
    let time = Time::strptime("%H:%M", text::narrow(text).replace("24:00", "00:00")).ok();
    let minutes = time.map(|time| i64::from(time.hour()) * 60 + i64::from(time.minute()));
    minutes
        .filter(|minutes| minutes % 15 == 0 && *minutes <= 12 * 60)
        .ok_or_else(|| Error::invalid("day_ends", message!("hub-day-cannot-end-at", text = excerpt(text))))
}

/// Renames a site, or changes its address, its contact, its time zone or the end of its day. Past days are divided again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditSite {
    pub site: String,
    pub name: Option<String>,
    pub time_zone: Option<String>,
    /// As `04:00`: what is earned before this time belongs to the day before.
    pub day_ends: Option<String>,
    /// Where a collector drives to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Whom to ask for there, such as a name and a phone number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
}

impl Operation for EditSite {
    type Output = Done;
    const ROUTE: Route = Route::post("/sites/{site}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let site = find_any(tx, by, &self.site)?;
        let sql = "SELECT time_zone, day_ends FROM sites WHERE number = $1";
        let (old_zone, old_day_ends): (String, i64) = tx.one(sql, params![site])?;
        let name = self.name.map(|name| unused(tx, site, &name)).transpose()?;
        let time_zone = self.time_zone.as_deref().map_or(Ok(old_zone.clone()), zone_name)?;
        let day_ends = self.day_ends.as_deref().map_or(Ok(old_day_ends), day_end)?;
        let has_terms: bool = tx.one("SELECT COUNT(*) FROM commissions WHERE site = $1", params![site])?;
        if day_ends != old_day_ends || (has_terms && time_zone != old_zone) {
            by.require_whole_fleet("moving takings between a site's statements")?;
        }
        let address = self.address.map(|address| text::line("address", &address)).transpose()?;
        let contact = self.contact.map(|contact| text::line("contact", &contact)).transpose()?;
        let sql = "UPDATE sites SET name = COALESCE($2, name), time_zone = $3, day_ends = $4,
                   address = COALESCE($5, address), contact = COALESCE($6, contact) WHERE number = $1";
        tx.execute(sql, params![site, name, time_zone, day_ends, address, contact])?;
        if (time_zone, day_ends) != (old_zone, old_day_ends) {
            history::rezoned(tx, Some(site))?;
        }
        Ok(Done {})
    }
}

/// Archives a site that has no cabinets. Its settings and schedules go, and its rent ends with this month. Its takings
/// and its statements stay.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSite {
    pub site: String,
}

impl Operation for RemoveSite {
    type Output = Done;
    const ROUTE: Route = Route::delete("/sites/{site}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("removing a site")?;
        let site = find(tx, by, &self.site)?;
        let cabinets: u64 = tx.one("SELECT COUNT(*) FROM cabinets WHERE site = $1 AND retired = 0", params![site])?;
        if cabinets > 0 {
            return Err(Error::conflict(message!("hub-site-still-has-cabinets", site = self.site, cabinets)));
        }
        tx.execute("DELETE FROM layers WHERE scope = $1", params![Scope::Site(site)])?;
        let sql = "DELETE FROM schedule_refusals WHERE schedule IN (SELECT name FROM schedules WHERE scope = $1)";
        tx.execute(sql, params![Scope::Site(site)])?;
        tx.execute("DELETE FROM schedules WHERE scope = $1", params![Scope::Site(site)])?;
        let next_month = Zones::of_sites(tx, vec![site])?.day(site, tx.now).next_month();
        tx.execute("UPDATE sites SET archived = $2 WHERE number = $1", params![site, next_month])?;
        Ok(Done {})
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SiteDetail {
    #[serde(flatten)]
    pub site: Site,
    /// Empty if it is always open.
    pub hours: Vec<Hours>,
    /// Newest first.
    pub commissions: Vec<Commission>,
    /// The month that it is at the site, as `2027-01`.
    #[serde(default)]
    pub month: String,
}

/// One site, with its opening hours and its terms.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSite {
    pub site: String,
}

impl Operation for GetSite {
    type Output = SiteDetail;
    const ROUTE: Route = Route::get("/sites/{site}", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<SiteDetail> {
        let number = site_access::find_any(tx, by, &self.site)?;
        let (site, today) =
            (crate::registry::sites::one(tx, number)?, Zones::of_sites(tx, vec![number])?.day(number, tx.now));
        let Json(hours) = tx.one("SELECT hours FROM sites WHERE number = $1", params![number])?;
        Ok(SiteDetail { site, hours, commissions: statements::commissions(tx, number)?, month: today.month() })
    }
}
