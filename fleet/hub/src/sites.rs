//! Sites: where cabinets stand, and what time it is there.

use clawfleet_protocol::text::excerpt;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calendar::Zones;
use crate::db::Tx;
use crate::fleet::Preferences;
use crate::names::{self, Spellings};
use crate::reports::{self, history};
use crate::target::Scope;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub name: String,
    /// An IANA name, such as `Asia/Taipei`.
    pub time_zone: String,
    /// When its business day ends, as `04:00`.
    #[serde(default)]
    pub day_ends: String,
    /// It has been removed, and only its history is left.
    #[serde(default)]
    pub archived: bool,
    pub cabinets: u64,
    pub online: u64,
}

/// A site's number, unless it is archived. One that is out of sight is as if it did not exist.
pub fn find(tx: &mut Tx, by: &Actor, name: &str) -> Result<i64> {
    let site = find_any(tx, by, name)?;
    if tx.one("SELECT archived FROM sites WHERE number = $1", params![site])? {
        return Err(missing(format!("the site {:?} has been removed; add it again to use it", excerpt(name))));
    }
    Ok(site)
}

/// As [`find`], for reading a site's history.
pub fn find_any(tx: &mut Tx, by: &Actor, name: &str) -> Result<i64> {
    let sql = "SELECT number FROM sites WHERE ($1 = 1 OR number IN LIST($2)) AND name = $3";
    if let Some(site) = tx.optional(sql, by.seeing(params![name.trim()]))? {
        return Ok(site);
    }
    let in_sight =
        tx.all::<String>("SELECT name FROM sites WHERE $1 = 1 OR number IN LIST($2)", by.seeing(params![]))?;
    let stored = Spellings::from_iter(in_sight).find(name)?;
    let stored = stored.ok_or_else(|| missing(format!("there is no site {:?}", excerpt(name))))?;
    tx.one(sql, by.seeing(params![stored]))
}

fn missing(message: String) -> Error {
    Error { field: Some("site".to_owned()), ..Error::not_found(message) }
}

/// An [`Actor::sites`] from names. None means the whole fleet.
pub fn limit(tx: &mut Tx, by: &Actor, role: Role, names: &[String]) -> Result<Option<Vec<i64>>> {
    if role == Role::Admin && !names.is_empty() {
        return Err(Error::invalid("sites", "an admin has the whole fleet; make a manager to limit them to sites"));
    }
    let number = |name: &String| match (find_any(tx, by, name), name.strip_prefix('#').map(str::parse::<i64>)) {
        (Err(_), Some(Ok(erased)))
            if !tx.one::<bool>("SELECT COUNT(*) FROM sites WHERE number = $1", params![erased])? =>
        {
            Ok(erased)
        }
        (found, _) => found,
    };
    let sites: Vec<_> = names.iter().map(number).collect::<Result<_>>()?;
    Ok((!sites.is_empty()).then_some(sites))
}

/// The names in an [`Actor::sites`]. A site that release 0.1.0 erased is `#` and its number, because an empty list
/// would mean the whole fleet when it is sent back.
pub fn names(tx: &mut Tx, sites: Option<Vec<i64>>) -> Result<Option<Vec<String>>> {
    let Some(sites) = sites else { return Ok(None) };
    let sql = "SELECT number, name FROM sites WHERE number IN LIST($1) ORDER BY name";
    let named: Vec<(i64, String)> = tx.all(sql, params![sites])?;
    let erased = sites.iter().filter(|site| named.iter().all(|(number, _)| number != *site));
    Ok(Some(named.iter().map(|(_, name)| name.clone()).chain(erased.map(|site| format!("#{site}"))).collect()))
}

pub fn time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim()).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        let hint = "use an IANA name, such as Asia/Taipei or Europe/London";
        Error::invalid("time_zone", format!("there is no time zone {:?}; {hint}", excerpt(name)))
    })
}

/// The name as the time zone database spells it.
pub fn zone_name(name: &str) -> Result<String> {
    Ok(time_zone(name)?.iana_name().unwrap_or(name).to_owned())
}

/// Every site in sight that is not archived.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSites {}

impl Operation for ListSites {
    type Output = Vec<Site>;
    const ROUTE: Route = Route::get("/sites", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        Ok(select(tx, by.sites.clone())?.into_iter().filter(|site| !site.archived).collect())
    }
}

/// These sites, or all, by name.
pub(crate) fn select(tx: &mut Tx, sites: Option<Vec<i64>>) -> Result<Vec<Site>> {
    let rows = tx.all::<(_, _, i64, _, _, _)>(
        &format!(
            "SELECT s.name, s.time_zone, s.day_ends, s.archived, COUNT(c.number), CAST(COALESCE(SUM(c.online), 0) AS BIGINT)
             FROM sites s LEFT JOIN cabinets c ON c.site = s.number AND c.retired = 0
             WHERE $1 = 1 {} s.number IN LIST($2) GROUP BY s.number ORDER BY s.name",
            // Spelled apart, so that a few sites are found by their key.
            if sites.is_some() { "AND" } else { "OR" }
        ),
        params![true, sites.unwrap_or_default()],
    )?;
    let site = |(name, time_zone, minutes, archived, cabinets, online)| {
        let day_ends = format!("{:02}:{:02}", minutes / 60, minutes % 60);
        Site { name, time_zone, day_ends, archived, cabinets, online }
    };
    Ok(rows.into_iter().map(site).collect())
}

pub(crate) fn one(tx: &mut Tx, site: i64) -> Result<Site> {
    select(tx, Some(vec![site]))?.pop().ok_or_else(|| Error::not_found("the site has gone"))
}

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
            reports::waive_rent_while_archived(tx, site)?;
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
    Error { field: Some("name".to_owned()), ..Error::conflict(format!("there is a site {name:?} already")) }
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
    minutes.filter(|minutes| minutes % 15 == 0 && *minutes <= 12 * 60).ok_or_else(|| {
        let hint = "write a time from 00:00 to 12:00, on a quarter of an hour, such as 04:00";
        Error::invalid("day_ends", format!("a day cannot end at {:?}; {hint}", excerpt(text)))
    })
}

/// Renames a site, or changes its time zone or the end of its day. Past days are divided again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditSite {
    pub site: String,
    pub name: Option<String>,
    pub time_zone: Option<String>,
    /// As `04:00`: what is earned before this time belongs to the day before.
    pub day_ends: Option<String>,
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
        let sql = "UPDATE sites SET name = COALESCE($2, name), time_zone = $3, day_ends = $4 WHERE number = $1";
        tx.execute(sql, params![site, name, time_zone, day_ends])?;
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
            let cabinets = text::counted(cabinets, "cabinet");
            return Err(Error::conflict(format!("{:?} still has {cabinets}; move or retire them first", self.site)));
        }
        tx.execute("DELETE FROM layers WHERE scope = $1", params![Scope::Site(site)])?;
        tx.execute("DELETE FROM schedules WHERE scope = $1", params![Scope::Site(site)])?;
        let next_month = Zones::of_sites(tx, vec![site])?.day(site, tx.now).last_of_month().plus(1);
        tx.execute("UPDATE sites SET archived = $2 WHERE number = $1", params![site, next_month])?;
        Ok(Done {})
    }
}
