//! Hours that repeat every week, for opening hours and for schedules.

use clawfleet_language::{Message, message};
use clawfleet_protocol::text::excerpt;
use jiff::ZonedDateTime;
use jiff::civil::{Time, Weekday};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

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
                Error::invalid(
                    "days",
                    Message::untranslated(format!(
                        "{:?} is not a day; write days as sat,sun or mon-fri",
                        excerpt(&name)
                    )),
                )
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

pub(crate) fn time(field: &str, text: &str) -> Result<Time> {
    let text = if text.trim() == "24:00" { "00:00" } else { text.trim() };
    Time::strptime("%H:%M", text).map_err(|_| {
        Error::invalid(
            field,
            message!("hub-text-not-time-write", text = excerpt(text))
                .for_programs(format!("{field} is {:?}; write a time as 18:00", excerpt(text))),
        )
    })
}
