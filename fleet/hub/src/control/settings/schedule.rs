//! Settings for some hours of the week, by the clock at each cabinet's site.
//!
//! The hub sends them as the hours begin and end. A cabinet that is out of reach keeps what it has until it is back.

use clawfleet_language::{Message, message};
use clawfleet_protocol::settings::Layer;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use clawfleet_protocol::text::excerpt;
use jiff::ZonedDateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Config;
use super::delivery::{Deliveries, DeliveryGroup, DeliveryState};
use super::desired::{self, Assumption, Source};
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
            // A refusal is out of date if the schedule is sent again now, or if the cabinet has taken it since.
            let begun = Vec::from_iter(now.get(site).unwrap_or(&none).iter().cloned());
            tx.queue(
                "DELETE FROM schedule_refusals WHERE schedule IN LIST($1) AND cabinet IN LIST($2) AND (schedule IN LIST($3)
                    OR EXISTS (SELECT 1 FROM cabinets WHERE number = cabinet AND reported_version = desired_version))",
params![Vec::from_iter(turned.iter().map(ToString::to_string)), cabinets.clone(), begun],
)?;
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
    /// Whether its hours are running now, for any of its cabinets.
    #[serde(default)]
    pub in_force: bool,
    /// The cabinets for which its hours are running, and those that refused it when its hours last ran.
    #[serde(default)]
    pub cabinets: Vec<DeliveryGroup>,
}

/// The schedules that bear on anything that the actor may see.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSchedules {
    /// Only those that bear on its cabinets, and only with those cabinets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
}

impl Operation for ListSchedules {
    type Output = Vec<Schedule>;
    const ROUTE: Route = Route::get("/schedules", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let wanted = self.target.as_ref().map_or(Ok(vec![Scope::Fleet]), |target| target.layers(tx, by))?;
        let stored = load(tx)?;
        if stored.is_empty() {
            return Ok(Vec::new());
        }
        let scheduled = BTreeSet::from_iter(Scope::cabinets(tx, &Vec::from_iter(stored.iter().map(|one| one.scope)))?);
        let cabinets =
            Vec::from_iter(Scope::cabinets(tx, &wanted)?.into_iter().filter(|cabinet| scheduled.contains(cabinet)));
        let drafts = desired::work_out(tx, &cabinets, Assumption::Nothing)?;
        let mut under: BTreeMap<Scope, Vec<_>> = BTreeMap::new();
        for draft in drafts.iter().filter(|draft| by.sees(draft.cabinet.site)) {
            Scope::stack(draft.cabinet.number, draft.cabinet.site)
                .for_each(|scope| under.entry(scope).or_default().push(draft));
        }
        let refusals: Vec<((String, i64), Json<Message>)> =
            tx.all("SELECT schedule, cabinet, cause FROM schedule_refusals", params![])?;
        let (refusals, timetable) = (HashMap::<_, _>::from_iter(refusals), Timetable::load(tx, None)?);
        let (mut schedules, mut deliveries) = (Vec::new(), Deliveries::default());
        for Stored { name, scope, hours, config, author } in stored {
            let is_wanted = self.target.is_none() || under.contains_key(&scope) || wanted.contains(&scope);
            if !is_wanted || !(scope == Scope::Fleet || Scope::are_within(tx, &[scope], by)?) {
                continue;
            }
            let (source, values) = (Source::Schedule(scope, name.clone()), Config::default().differences(&config));
            let (mut in_force, mut cabinets) = (false, Vec::new());
            for draft in under.get(&scope).into_iter().flatten() {
                let is_running = timetable.in_force(scope, draft.cabinet.site).any(|(other, _)| other == name);
                in_force |= is_running;
                let now = is_running.then(|| deliveries.of(tx, draft, &source, &values, 0)).transpose()?;
                let delivery = match (now, refusals.get(&(name.clone(), draft.cabinet.number))) {
                    (None | Some((DeliveryState::Refused, _)), Some(Json(cause))) => {
                        (DeliveryState::Refused, Some(cause.clone()))
                    }
                    (Some(now), _) => now,
                    (None, None) => continue,
                };
                DeliveryGroup::add(&mut cabinets, draft.cabinet.id.as_str(), delivery);
            }
            schedules.push(Schedule {
                name,
                target: scope.target(tx)?,
                hours,
                settings: config,
                author,
                in_force,
                cabinets,
            });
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
            return Err(Error::invalid("set", Message::untranslated("a schedule needs a key to set")));
        }
        if tx.one::<u64>("SELECT COUNT(*) FROM schedules", params![])? >= MAX_SCHEDULES {
            return Err(Error::conflict(message!("hub-fleet-has-most-schedules", most = MAX_SCHEDULES)));
        }
        let added = tx.execute(
            "INSERT INTO schedules (name, scope, hours, config, author) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            params![name, scope, Json(&self.hours), Json(&config), by.name],
        )?;
        if added == 0 {
            return Err(Error::conflict(message!("hub-there-schedule-name-remove", name)));
        }
        let cabinets = Scope::cabinets(tx, &[scope])?;
        let drafts = desired::work_out(tx, &cabinets, Assumption::Schedule(&name))?;
        if drafts.is_empty() {
            plan::check(hub, &config, Layer::default())?;
        }
        let mut plan = Plan::of(tx, hub, &drafts)?;
        let given = (Source::Schedule(scope, name), Config::default().differences(&config));
        plan.add_exceptions(tx, &drafts, |_| Some(&given))?;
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
        let scope = scope
            .ok_or_else(|| Error::not_found(message!("hub-there-no-schedule-name", name = excerpt(&self.name))))?;
        Scope::require(tx, &[scope], by)?;
        tx.execute("DELETE FROM schedule_refusals WHERE schedule = $1", params![name])?;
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
