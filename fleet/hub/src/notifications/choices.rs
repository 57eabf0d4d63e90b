//! What a user wants to be told, and when.

use clawfleet_language::{Language, message};
use jiff::civil::Time;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alerts::AlertKind;
use crate::registry::calendar::{self, Day};
use crate::registry::hours;
use crate::time::DAY_MS;
use crate::{Error, Result, text};

/// Each time is written as `22:00`, by the clock of `time_zone`. An empty one turns its feature off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NotificationChoices {
    /// Without alerts, only the summary is sent.
    pub alerts: bool,
    /// Empty for all.
    pub kinds: Vec<AlertKind>,
    pub language: String,
    pub time_zone: String,
    pub quiet_from: String,
    pub quiet_until: String,
    pub summary_at: String,
}

fn optional_time(field: &str, typed: &str) -> Result<Option<Time>> {
    (!typed.trim().is_empty()).then(|| hours::time(field, &text::narrow(typed))).transpose()
}

impl NotificationChoices {
    /// The choices as they are stored, or what is wrong with them.
    pub(super) fn checked(mut self) -> Result<Self> {
        let language = text::language(&self.language)?;
        (self.language, self.time_zone) = (language.tag().to_owned(), calendar::zone_name(&self.time_zone)?);
        self.kinds.sort_unstable();
        self.kinds.dedup();
        let times = [
            ("quiet_from", &mut self.quiet_from),
            ("quiet_until", &mut self.quiet_until),
            ("summary_at", &mut self.summary_at),
        ];
        for (field, time) in times {
            *time = optional_time(field, time)?.map(|time| time.strftime("%H:%M").to_string()).unwrap_or_default();
        }
        let has_quiet_hours = !self.quiet_from.is_empty() || !self.quiet_until.is_empty();
        if has_quiet_hours && self.quiet_hours().is_none_or(|(from, until)| from == until) {
            return Err(Error::invalid("quiet_until", message!("hub-quiet-hours-need-two-times")));
        }
        if self.summary_time().is_some_and(|time| self.is_quiet(time)) {
            return Err(Error::invalid("summary_at", message!("hub-summary-in-quiet-hours")));
        }
        Ok(self)
    }

    pub(super) fn language(&self) -> Language {
        self.language.parse().unwrap_or_default()
    }

    pub(super) fn wants(&self, kind: AlertKind) -> bool {
        self.alerts && (self.kinds.is_empty() || self.kinds.contains(&kind))
    }

    /// When the quiet hours end, if they hold now.
    pub(super) fn quiet_until_ms(&self, now: i64) -> Option<i64> {
        let (_, until) = self.quiet_hours()?;
        self.is_quiet(calendar::local(now, &self.zone()).time()).then(|| self.next_ms(until, now))
    }

    pub(super) fn next_summary_ms(&self, now: i64) -> Option<i64> {
        self.summary_time().map(|time| self.next_ms(time, now))
    }

    /// A time by the user's clock, as `01-31 14:05`.
    pub(super) fn clock_text(&self, time_ms: i64) -> String {
        calendar::local(time_ms, &self.zone()).strftime("%m-%d %H:%M").to_string()
    }

    fn zone(&self) -> TimeZone {
        calendar::time_zone(&self.time_zone).unwrap_or(TimeZone::UTC)
    }

    fn summary_time(&self) -> Option<Time> {
        self.summary_at.parse().ok()
    }

    fn quiet_hours(&self) -> Option<(Time, Time)> {
        self.quiet_from.parse().ok().zip(self.quiet_until.parse().ok())
    }

    fn is_quiet(&self, clock: Time) -> bool {
        self.quiet_hours().is_some_and(|(from, until)| {
            if from < until { (from..until).contains(&clock) } else { !(until..from).contains(&clock) }
        })
    }

    /// The first instant after `now` at which the clock reads `time`.
    fn next_ms(&self, time: Time, now: i64) -> i64 {
        let zone = self.zone();
        let on_day = |days| zone.to_timestamp(Day::at(now, &zone).plus(days).date().to_datetime(time)).ok();
        (0..2).filter_map(on_day).map(jiff::Timestamp::as_millisecond).find(|it| *it > now).unwrap_or(now + DAY_MS)
    }
}
