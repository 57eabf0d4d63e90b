//! Local days. A report's day is the one on the wall at the site, however many hours it had.
//! A site that is open past midnight can end its day later.

use std::collections::HashMap;

use clawfleet_language::message;
use clawfleet_protocol::text::excerpt;
use jiff::civil::{Date, Time, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::preferences::Preferences;
use crate::store::db::{FromValue, ToValue, Tx, Value};
use crate::time::{DAY_MS, MINUTE_MS};
use crate::{Error, Result, params};

const FIRST: Date = date(1970, 1, 1);
const YEARS: std::ops::RangeInclusive<i16> = 2000..=2999;

/// Days since 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i64);

/// A day or a month with ASCII digits and dashes, also if it was written as `2027年1月5日` or `2027/1/5`.
fn dashed(text: &str) -> String {
    let text = crate::text::narrow(text).replace(' ', "");
    text.trim_end_matches(['月', '日', '号', '號']).replace(['年', '月', '/'], "-")
}

impl Day {
    pub fn of(date: Date) -> Self {
        Self(date.duration_since(FIRST).as_hours() / 24)
    }

    pub fn at(time_ms: i64, zone: &TimeZone) -> Self {
        Self(wall_ms(time_ms, zone).div_euclid(DAY_MS))
    }

    /// The earliest business day that this time can belong to, in any time zone.
    pub const fn earliest_at(time_ms: i64) -> Self {
        Self(time_ms.div_euclid(DAY_MS) - 1)
    }

    /// Reads `2027-01-31`.
    pub fn parse(field: &str, text: &str) -> Result<Self> {
        Self::read(&dashed(text)).ok_or_else(|| {
            Error::invalid(
                field,
                message!("hub-text-not-day-write", text = excerpt(text))
                    .for_programs(format!("{field} is {:?}; write a day as 2027-01-31", excerpt(text))),
            )
        })
    }

    /// Reads `2027-01`, as that month's first day.
    pub fn parse_month(field: &str, text: &str) -> Result<Self> {
        Self::read(&format!("{}-01", dashed(text))).ok_or_else(|| {
            Error::invalid(
                field,
                message!("hub-text-not-month-write", text = excerpt(text))
                    .for_programs(format!("{field} is {:?}; write a month as 2027-01", excerpt(text))),
            )
        })
    }

    fn read(text: &str) -> Option<Self> {
        Date::strptime("%Y-%m-%d", text).ok().filter(|date| YEARS.contains(&date.year())).map(Self::of)
    }

    pub fn date(self) -> Date {
        FIRST.saturating_add(SignedDuration::from_hours(self.0.clamp(0, 2_000_000) * 24))
    }

    /// As `2027-01`.
    pub fn month(self) -> String {
        self.date().strftime("%Y-%m").to_string()
    }

    #[must_use]
    pub const fn plus(self, days: i64) -> Self {
        Self(self.0 + days)
    }

    #[must_use]
    pub const fn monday(self) -> Self {
        Self(self.0 - (self.0 + 3).rem_euclid(7))
    }

    #[must_use]
    pub fn first_of_month(self) -> Self {
        Self::of(self.date().first_of_month())
    }

    #[must_use]
    pub fn last_of_month(self) -> Self {
        Self::of(self.date().last_of_month())
    }

    /// The first day of the next month.
    #[must_use]
    pub fn next_month(self) -> Self {
        self.last_of_month().plus(1)
    }

    /// The first day of the month before.
    #[must_use]
    pub fn previous_month(self) -> Self {
        self.first_of_month().plus(-1).first_of_month()
    }
}

impl std::fmt::Display for Day {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.date().fmt(f)
    }
}

impl ToValue for Day {
    const NULL: Value = Value::Int(None);

    fn to_value(&self) -> Value {
        self.0.to_value()
    }
}

impl FromValue for Day {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value).map(Self)
    }
}

pub fn local(time_ms: i64, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(time_ms).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// A time for people to read, as `2027-01-31 14:05 UTC+8`.
pub fn local_text(time_ms: i64, zone: &TimeZone) -> String {
    let time = local(time_ms, zone);
    format!("{} {}", time.strftime("%Y-%m-%d %H:%M"), offset_text(time.offset()))
}

/// As `UTC+8` or `UTC+5:30`. An abbreviation such as CST stands for several zones.
pub fn offset_text(offset: jiff::tz::Offset) -> String {
    let (sign, minutes) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
    match (minutes / 60, minutes % 60) {
        (0, 0) => "UTC".to_owned(),
        (hours, 0) => format!("UTC{sign}{hours}"),
        (hours, minutes) => format!("UTC{sign}{hours}:{minutes:02}"),
    }
}

/// What the clock on the wall reads, counted as if it were UTC.
pub fn wall_ms(time_ms: i64, zone: &TimeZone) -> i64 {
    let time = Timestamp::from_millisecond(time_ms).unwrap_or_default();
    time.as_millisecond() + i64::from(zone.to_offset(time).seconds()) * 1000
}

/// Sites' time zones and business days. Site 0 is none, and has the fleet's zone.
#[derive(Debug)]
pub struct Zones {
    pub fleet: TimeZone,
    /// Each with the minutes after midnight at which its day ends.
    sites: HashMap<i64, (TimeZone, i64)>,
}

impl Zones {
    pub fn load(tx: &mut Tx) -> Result<Self> {
        let sites = tx.all("SELECT number, time_zone, day_ends FROM sites", params![])?;
        Self::new(tx, sites)
    }

    pub fn of_sites(tx: &mut Tx, mut sites: Vec<i64>) -> Result<Self> {
        sites.sort_unstable();
        sites.dedup();
        let sites = tx.all("SELECT number, time_zone, day_ends FROM sites WHERE number IN LIST($1)", params![sites])?;
        Self::new(tx, sites)
    }

    fn new(tx: &mut Tx, sites: Vec<(i64, String, i64)>) -> Result<Self> {
        let mut known = HashMap::new();
        let mut zone = |name: String| {
            known.entry(name).or_insert_with_key(|name| time_zone(name).unwrap_or(TimeZone::UTC)).clone()
        };
        let fleet = zone(Preferences::load(tx)?.time_zone);
        Ok(Self {
            fleet,
            sites: sites.into_iter().map(|(site, name, day_ends)| (site, (zone(name), day_ends))).collect(),
        })
    }

    /// For one site, or for none.
    pub fn of_site(tx: &mut Tx, site: Option<i64>) -> Result<(Self, i64)> {
        let site = site.unwrap_or(0);
        Ok((Self::of_sites(tx, vec![site])?, site))
    }

    /// One site's time zone.
    pub fn one(tx: &mut Tx, site: Option<i64>) -> Result<TimeZone> {
        Self::of_site(tx, site).map(|(zones, site)| zones.at(site).clone())
    }

    pub fn at(&self, site: i64) -> &TimeZone {
        self.sites.get(&site).map_or(&self.fleet, |(zone, _)| zone)
    }

    fn day_ends_ms(&self, site: i64) -> i64 {
        self.sites.get(&site).map_or(0, |(_, minutes)| minutes * MINUTE_MS)
    }

    /// The business day that a time belongs to at a site.
    pub fn day(&self, site: i64, time_ms: i64) -> Day {
        Day((wall_ms(time_ms, self.at(site)) - self.day_ends_ms(site)).div_euclid(DAY_MS))
    }

    /// The first instant of a business day at a site.
    pub fn start_ms(&self, site: i64, day: Day) -> i64 {
        let ends = SignedDuration::from_millis(self.day_ends_ms(site));
        let start = self.at(site).to_timestamp(day.date().to_datetime(Time::midnight()).saturating_add(ends));
        start.map_or(day.0 * DAY_MS, Timestamp::as_millisecond)
    }

    /// Every site, and 0 for none.
    pub fn sites(&self) -> impl Iterator<Item = i64> {
        self.sites.keys().copied().chain([0])
    }

    /// The earliest business day that it is at any of them.
    pub fn earliest_day(&self, now: i64) -> Day {
        self.sites().map(|site| self.day(site, now)).fold(Day(i64::MAX), Day::min)
    }

    /// The latest business day that it is at any of them.
    pub fn latest_day(&self, now: i64) -> Day {
        self.sites().map(|site| self.day(site, now)).fold(Day(0), Day::max)
    }
}

pub fn time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim()).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        let hint = "use an IANA name, such as Asia/Taipei or Europe/London";
        Error::invalid(
            "time_zone",
            message!("hub-there-no-time-zone", name = excerpt(name))
                .for_programs(format!("there is no time zone {:?}; {hint}", excerpt(name))),
        )
    })
}

/// The name as the time zone database spells it.
pub fn zone_name(name: &str) -> Result<String> {
    Ok(time_zone(name)?.iana_name().unwrap_or(name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR_MS;

    #[test]
    fn a_day_has_the_hours_that_its_clocks_give_it() {
        let hours = |zone: &str, day: &str, day_ends| {
            let (zone, day) = (TimeZone::get(zone).unwrap(), Day::parse("day", day).unwrap());
            let zones = Zones { fleet: TimeZone::UTC, sites: [(1, (zone, day_ends))].into() };
            let (start, end) = (zones.start_ms(1, day), zones.start_ms(1, day.plus(1)));
            assert_eq!([start - 1, start, end - 1].map(|at| zones.day(1, at)), [day.plus(-1), day, day]);
            (end - start) / HOUR_MS
        };
        assert_eq!(hours("Europe/London", "2027-03-28", 0), 23);
        assert_eq!(hours("Europe/London", "2027-10-31", 0), 25);
        assert_eq!(hours("America/Santiago", "2024-09-08", 0), 23);
        assert_eq!(hours("Europe/London", "2027-03-27", 240), 23);
        assert_eq!(hours("Asia/Kathmandu", "2027-01-01", 0), 24);
    }

    #[test]
    fn days_and_months_are_read_strictly() {
        let day = Day::parse("from", " 2028-02-10 ").unwrap();
        assert_eq!([day.monday(), day.last_of_month()].map(|day| day.to_string()), ["2028-02-07", "2028-02-29"]);
        assert_eq!(Day::parse_month("month", "2028-02"), Ok(day.first_of_month()));
        for text in ["", "2027-02-30", "10/02/2027", "27-02-10", "2027-02-10T10:00", "9999-12-31"] {
            assert!(Day::parse("from", text).is_err(), "{text}");
        }
    }
}
