//! The stored schedules, and which of them hold at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::config::Config;
use crate::registry::calendar;
use crate::registry::hours::Hours;
use crate::registry::preferences::Preferences;
use crate::registry::target::Scope;
use crate::store::db::{Tx, from_row};
use crate::{Result, params};

#[derive(Debug)]
pub(super) struct Stored {
    pub(super) name: String,
    pub(super) scope: Scope,
    pub(super) hours: Hours,
    pub(super) config: Config,
    pub(super) author: String,
}

from_row!(Stored { name, scope, hours: json, config: json, author });

pub(super) fn load(tx: &mut Tx) -> Result<Vec<Stored>> {
    tx.all("SELECT name, scope, hours, config, author FROM schedules ORDER BY name", params![])
}

/// Which schedules' hours it is now, at each site.
#[derive(Debug, Default)]
pub struct Timetable {
    schedules: Vec<Stored>,
    /// A site's zone, or the fleet's for no site.
    pub(super) zones: HashMap<Option<i64>, String>,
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
            let now = now.to_zoned_datetime(calendar::time_zone(zone).unwrap_or(TimeZone::UTC));
            let holds = |schedule: &Stored| supposed == Some(&schedule.name) || schedule.hours.hold(&now) == Ok(true);
            let current = timetable.schedules.iter().enumerate().filter(|(_, schedule)| holds(schedule));
            let by_scope = timetable.current.entry(zone.clone()).or_default();
            current.for_each(|(place, schedule)| by_scope.entry(schedule.scope).or_default().push(place));
        }
        Ok(timetable)
    }

    /// The scheduled settings that override the layer of `scope` for a cabinet at `site`. If two schedules overlap, the
    /// one whose name sorts last wins.
    pub fn in_force(&self, scope: Scope, site: Option<i64>) -> impl Iterator<Item = (&str, &Config)> {
        self.at(site, scope..=scope).map(|schedule| (schedule.name.as_str(), &schedule.config))
    }

    pub(super) fn at(&self, site: Option<i64>, scopes: RangeInclusive<Scope>) -> impl Iterator<Item = &Stored> {
        let places = self.zones.get(&site).and_then(|zone| self.current.get(zone)).map(|all| all.range(scopes));
        places.into_iter().flatten().flat_map(|(_, places)| places).filter_map(|place| self.schedules.get(*place))
    }
}
