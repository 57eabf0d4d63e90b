//! Settings for some hours of the week, by the clock at each cabinet's site.
//!
//! The hub sends them as the hours begin and end. A cabinet that is out of reach keeps what it has until it is back.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::text::excerpt;
use jiff::ZonedDateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Config;
use super::desired::{self, Assumption};
use super::plan::{self, Plan};
use super::timetable::{Stored, Timetable, load};
use super::{change, one_scope};
use crate::registry::hours::Hours;
use crate::registry::target::{Scope, Target};
use crate::store::db::{Json, Tx};
use crate::store::names;
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

const MAX_SCHEDULES: u64 = 1000;

/// Issues what has begun or ended since the last look, however long ago that was.
pub fn apply_due(tx: &mut Tx) -> Result<()> {
    // By site, so that a change of time zone shows too. No site is 0.
    type Current = BTreeMap<i64, BTreeSet<String>>;
    let timetable = Timetable::load(tx, None)?;
    let names = |site: Option<i64>| {
        let own = Scope::Site(site.unwrap_or(0));
        let scopes = [Scope::Fleet..=Scope::Fleet, own..=own, Scope::Cabinet(0)..=Scope::Cabinet(i64::MAX)];
        scopes.into_iter().flat_map(|scopes| timetable.at(site, scopes)).map(|one| one.name.clone()).collect()
    };
    let mut now: Current = timetable.zones.keys().map(|site| (site.unwrap_or(0), names(*site))).collect();
    now.retain(|_, names| !names.is_empty());
    let before: Current = tx.meta("schedules")?.unwrap_or_default();
    if now == before {
        return Ok(());
    }
    let none = BTreeSet::new();
    for site in now.keys().chain(before.keys()).collect::<BTreeSet<_>>() {
        let turned = now.get(site).unwrap_or(&none).symmetric_difference(before.get(site).unwrap_or(&none));
        let turned: Vec<_> = turned.map(String::as_str).collect();
        if !turned.is_empty() {
            let cabinets: Vec<i64> =
                tx.all("SELECT number FROM cabinets WHERE COALESCE(site, 0) = $1", params![site])?;
            let author = clawfleet_protocol::text::clip(&format!("schedule {}", turned.join(", ")), 100);
            desired::refresh(tx, &cabinets, &author)?;
        }
    }
    tx.set_meta("schedules", &now)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub name: String,
    pub target: Target,
    pub hours: Hours,
    pub settings: Config,
    pub author: String,
}

/// The schedules that bear on anything that the actor may see.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSchedules {}

impl Operation for ListSchedules {
    type Output = Vec<Schedule>;
    const ROUTE: Route = Route::get("/schedules", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let mut schedules = Vec::new();
        for Stored { name, scope, hours, config, author } in load(tx)? {
            if scope == Scope::Fleet || Scope::are_within(tx, &[scope], by)? {
                schedules.push(Schedule { name, target: scope.target(tx)?, hours, settings: config, author });
            }
        }
        Ok(schedules)
    }
}

/// Adds a schedule. A site's schedule overrides the site's settings, and a cabinet's own setting overrides both.
/// The answer shows what the schedule changes during its hours.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddSchedule {
    pub name: String,
    /// The fleet, a site or a cabinet.
    pub target: Target,
    pub hours: Hours,
    pub set: BTreeMap<String, Value>,
}

impl Operation for AddSchedule {
    type Output = Plan;
    const ROUTE: Route = Route::post("/schedules", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Plan> {
        let name = names::stored(tx, "schedules", &text::label("name", &self.name)?)?;
        let scope = one_scope(&self.target, &self.target.scopes(tx, by)?)?;
        Scope::require(tx, &[scope], by)?;
        self.hours.hold(&ZonedDateTime::default())?;
        let (current, mut config) = (change::current(tx, scope, &self.set)?, Config::default());
        config.edit(tx, &self.set, &[], &current)?;
        if config.0.is_empty() {
            return Err(Error::invalid("set", "a schedule needs a key to set"));
        }
        if tx.one::<u64>("SELECT COUNT(*) FROM schedules", params![])? >= MAX_SCHEDULES {
            return Err(Error::conflict(format!("the fleet has {MAX_SCHEDULES} schedules, which is the most")));
        }
        let added = tx.execute(
            "INSERT INTO schedules (name, scope, hours, config, author) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            params![name, scope, Json(&self.hours), Json(&config), by.name],
        )?;
        if added == 0 {
            return Err(Error::conflict(format!("there is a schedule {name:?}; remove it, or use another name")));
        }
        let cabinets = Scope::cabinets(tx, &[scope])?;
        let drafts = desired::work_out(tx, &cabinets, Assumption::Schedule(&name))?;
        if drafts.is_empty() {
            plan::check(hub, &config, None, &[])?;
        }
        let plan = Plan::of(tx, hub, &drafts)?;
        apply_due(tx).map(|()| plan)
    }
}

/// Removes a schedule. Where its hours are running, they end at once, and the answer shows what that changes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSchedule {
    pub name: String,
}

impl Operation for RemoveSchedule {
    type Output = Plan;
    const ROUTE: Route = Route::delete("/schedules/{name}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Plan> {
        let name = names::stored(tx, "schedules", &self.name)?;
        let scope = tx.optional("DELETE FROM schedules WHERE name = $1 RETURNING scope", params![name])?;
        let scope = scope.ok_or_else(|| Error::not_found(format!("there is no schedule {:?}", excerpt(&self.name))))?;
        Scope::require(tx, &[scope], by)?;
        let cabinets = Scope::cabinets(tx, &[scope])?;
        let drafts = desired::work_out(tx, &cabinets, Assumption::Nothing)?;
        let plan = match Plan::of(tx, hub, &drafts) {
            // A schedule can be removed even if the settings beneath it are not valid.
            Err(error) if error.kind == ErrorKind::Invalid => Plan::default(),
            plan => plan?,
        };
        apply_due(tx).map(|()| plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hold(days: &str, from: &str, until: &str, at: &str) -> Result<bool> {
        let hours = Hours { days: days.to_owned(), from: from.to_owned(), until: until.to_owned() };
        hours.hold(&format!("{at}[Europe/London]").parse().unwrap())
    }

    #[test]
    fn hours_that_pass_midnight_belong_to_the_day_on_which_they_begin() {
        // 2027-01-01 is a Friday.
        for (at, expected) in
            [("01T17:59", false), ("01T18:00", true), ("02T01:59", true), ("02T02:00", false), ("01T01:00", false)]
        {
            assert_eq!(hold("Fri", "18:00", "2:00", &format!("2027-01-{at}")), Ok(expected), "{at}");
        }
        for (at, expected) in [("01T23:59", false), ("02T00:00", true), ("04T23:59", true), ("05T00:00", false)] {
            assert_eq!(hold("saturday-mon", "00:00", "24:00", &format!("2027-01-{at}")), Ok(expected), "{at}");
        }
    }

    #[test]
    fn malformed_hours_name_their_field() {
        for (days, from, field) in
            [("", "10:00", "days"), ("s", "10:00", "days"), ("mon", "25:00", "from"), ("mon", "6pm", "from")]
        {
            assert_eq!(hold(days, from, "12:00", "2027-01-01T00:00").unwrap_err().field.unwrap(), field);
        }
    }
}
