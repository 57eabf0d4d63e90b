//! Settings for some hours of the week, by the clock at each cabinet's site.
//!
//! The hub sends them as the hours begin and end. A cabinet that is out of reach keeps what it has until it is back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use clawfleet_protocol::text::excerpt;
use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::desired::{self, Suppose};
use super::{Config, Plan, change, one_scope, plan};
use crate::db::{FromRow, Json, Row, Tx};
use crate::fleet::Preferences;
use crate::target::{Scope, Target};
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, names, params, sites, text};

const MAX_SCHEDULES: u64 = 1000;
const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Some hours of the week, by a local clock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    /// The days on which they begin, as `sat,sun` or `mon-fri`.
    pub days: String,
    /// As `18:00`.
    pub from: String,
    /// One that is not after `from` is on the next day, so `00:00` to `00:00` is the whole day.
    pub until: String,
}

impl Hours {
    /// Whether they hold at `now`. The error says what is malformed.
    pub fn hold(&self, now: &ZonedDateTime) -> Result<bool> {
        let (days, from, until) = (self.weekdays()?, time("from", &self.from)?, time("until", &self.until)?);
        let begin_on = |day: Weekday| days[day.to_monday_zero_offset() as usize];
        let (today, clock) = (now.weekday(), now.time());
        Ok(if from < until {
            begin_on(today) && (from..until).contains(&clock)
        } else {
            (begin_on(today) && clock >= from) || (begin_on(today.previous()) && clock < until)
        })
    }

    /// Each span's first minute and the one after its last, from the start of Monday. Sunday's may run past the week.
    pub(crate) fn minutes(&self) -> Result<Vec<(i64, i64)>> {
        let minute = |time: Time| i64::from(time.hour()) * 60 + i64::from(time.minute());
        let (from, until) = (minute(time("from", &self.from)?), minute(time("until", &self.until)?));
        let until = if from < until { until } else { until + 24 * 60 };
        let days = (0..).step_by(24 * 60).zip(self.weekdays()?).filter(|(_, is_on)| *is_on);
        Ok(days.map(|(day, _)| (day + from, day + until)).collect())
    }

    fn weekdays(&self) -> Result<[bool; 7]> {
        let day = |name: &str| {
            let name = name.trim().to_lowercase();
            DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name)).ok_or_else(|| {
                Error::invalid("days", format!("{:?} is not a day; write days as sat,sun or mon-fri", excerpt(&name)))
            })
        };
        let mut days = [false; 7];
        for part in self.days.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (day(first)?, day(last)?);
            (0..=(last + 7 - first) % 7).for_each(|step| days[(first + step) % 7] = true);
        }
        Ok(days)
    }
}

fn time(field: &str, text: &str) -> Result<Time> {
    let text = if text.trim() == "24:00" { "00:00" } else { text.trim() };
    Time::strptime("%H:%M", text)
        .map_err(|_| Error::invalid(field, format!("{field} is {:?}; write a time as 18:00", excerpt(text))))
}

#[derive(Debug)]
struct Stored {
    name: String,
    scope: Scope,
    hours: Hours,
    config: Config,
    author: String,
}

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (name, scope, Json(hours), Json(config), author) = FromRow::from_row(row)?;
        Ok(Self { name, scope, hours, config, author })
    }
}

fn load(tx: &mut Tx) -> Result<Vec<Stored>> {
    tx.all("SELECT name, scope, hours, config, author FROM schedules ORDER BY name", params![])
}

/// Which schedules' hours it is now, at each site.
#[derive(Debug, Default)]
pub struct Timetable {
    schedules: Vec<Stored>,
    /// A site's zone, or the fleet's for no site.
    zones: HashMap<Option<i64>, String>,
    /// For each zone and scope, the places in `schedules`.
    current: BTreeMap<String, BTreeMap<Scope, Vec<usize>>>,
}

impl Timetable {
    pub fn load(tx: &mut Tx, supposed: Option<&str>) -> Result<Self> {
        let mut timetable = Self { schedules: load(tx)?, ..Self::default() };
        if timetable.schedules.is_empty() {
            return Ok(timetable);
        }
        timetable.zones = HashMap::from_iter(tx.all("SELECT number, time_zone FROM sites", params![])?);
        timetable.zones.insert(None, Preferences::load(tx)?.time_zone);
        let now = Timestamp::from_millisecond(tx.now).unwrap_or_default();
        for zone in timetable.zones.values().collect::<BTreeSet<_>>() {
            let now = now.to_zoned_datetime(sites::time_zone(zone).unwrap_or(TimeZone::UTC));
            let holds = |schedule: &Stored| supposed == Some(&schedule.name) || schedule.hours.hold(&now) == Ok(true);
            let current = timetable.schedules.iter().enumerate().filter(|(_, schedule)| holds(schedule));
            let by_scope = timetable.current.entry(zone.clone()).or_default();
            current.for_each(|(place, schedule)| by_scope.entry(schedule.scope).or_default().push(place));
        }
        Ok(timetable)
    }

    /// What lies over the layer of `scope` for a cabinet at `site`. Of two that overlap, the later name wins.
    pub fn in_force(&self, scope: Scope, site: Option<i64>) -> impl Iterator<Item = &Config> {
        self.at(site, scope..=scope).map(|schedule| &schedule.config)
    }

    fn at(&self, site: Option<i64>, scopes: RangeInclusive<Scope>) -> impl Iterator<Item = &Stored> {
        let places = self.zones.get(&site).and_then(|zone| self.current.get(zone)).map(|all| all.range(scopes));
        places.into_iter().flatten().flat_map(|(_, places)| places).filter_map(|place| self.schedules.get(*place))
    }
}

/// Issues what has begun or ended since the last look, however long ago that was.
pub fn keep_time(tx: &mut Tx) -> Result<()> {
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

/// The schedules that bear on anything in sight.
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

/// Adds a schedule. It lies over its target's layer, and under narrower ones. The answer shows what it does in its
/// hours.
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
        let drafts = desired::work_out(tx, &cabinets, Suppose::Schedule(&name))?;
        if drafts.is_empty() {
            plan::check(hub, &config, None, &[])?;
        }
        let plan = Plan::of(tx, hub, &drafts)?;
        keep_time(tx).map(|()| plan)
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
        let drafts = desired::work_out(tx, &cabinets, Suppose::Nothing)?;
        let plan = match Plan::of(tx, hub, &drafts) {
            // A schedule can be removed even if the settings beneath it are not valid.
            Err(error) if error.kind == ErrorKind::Invalid => Plan::default(),
            plan => plan?,
        };
        keep_time(tx).map(|()| plan)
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
