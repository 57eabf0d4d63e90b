//! Sites' opening hours. Cabinets are switched off at night, so silence means something only while the site is open.

use clawfleet_language::message;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calendar;
use super::hours::Hours;
use crate::auth::site_access;
use crate::store::db::{Json, Tx};
use crate::time::MINUTE_MS;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_SPANS: usize = 28;
const WEEK: i64 = 7 * 24 * 60;
/// 1970 began on a Thursday.
const FIRST_MINUTE: i64 = 3 * 24 * 60;

/// The minutes of a week, from Monday's first, in which a site is open. The spans are in order and do not overlap.
#[derive(Clone, Debug)]
pub(crate) struct Week(Vec<(i64, i64)>);

impl Week {
    /// No hours means always.
    pub fn new(hours: &[Hours]) -> Result<Self> {
        let mut spans = Vec::from_iter(hours.is_empty().then_some((0, WEEK)));
        for (from, until) in hours.iter().map(Hours::minutes).collect::<Result<Vec<_>>>()?.concat() {
            spans.push((from, until.min(WEEK)));
            spans.extend((until > WEEK).then(|| (0, until - WEEK)));
        }
        spans.sort_unstable();
        spans.dedup_by(|next, last| (next.0 <= last.1).then(|| last.1 = last.1.max(next.1)).is_some());
        Ok(Self(spans))
    }

    /// How long it was open between two times, by the clock on its wall.
    pub fn open_minutes(&self, from_ms: i64, to_ms: i64, zone: &TimeZone) -> i64 {
        let by = |time_ms| {
            let minute = calendar::wall_ms(time_ms, zone).div_euclid(MINUTE_MS) + FIRST_MINUTE;
            let (weeks, minute) = (minute.div_euclid(WEEK), minute.rem_euclid(WEEK));
            self.0.iter().map(|(from, until)| weeks * (until - from) + minute.clamp(*from, *until) - from).sum::<i64>()
        };
        by(to_ms) - by(from_ms)
    }
}

/// Sets when a site is open, by its own clock. With no hours it is always open.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetOpeningHours {
    pub site: String,
    pub hours: Vec<Hours>,
}

impl Operation for SetOpeningHours {
    type Output = Done;
    const ROUTE: Route = Route::post("/sites/{site}/hours", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let site = site_access::find(tx, by, &self.site)?;
        if self.hours.len() > MAX_SPANS {
            return Err(Error::invalid("hours", message!("hub-site-may-have-most", most = MAX_SPANS)));
        }
        let tidy = |Hours { days, from, until }: &Hours| {
            Ok(Hours {
                days: text::line("days", days)?,
                from: text::line("from", from)?,
                until: text::line("until", until)?,
            })
        };
        let hours: Vec<_> = self.hours.iter().map(tidy).collect::<Result<_>>()?;
        Week::new(&hours)?;
        tx.queue("UPDATE sites SET hours = $2 WHERE number = $1", params![site, Json(hours)]).map(|()| Done {})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY_MS;

    #[test]
    fn open_minutes_are_those_in_which_the_hours_hold() {
        let hours = [("mon-fri", "10:00", "22:00"), ("fri-sun", "20:30", "02:00"), ("wed", "00:00", "00:00")]
            .map(|(days, from, until)| Hours { days: days.into(), from: from.into(), until: until.into() });
        let (week, zone) = (Week::new(&hours).unwrap(), TimeZone::get("Asia/Taipei").unwrap());
        let (start, mut open) = (1_800_000_000_000, 0);
        for now in (start..start + 9 * DAY_MS).step_by(30 * MINUTE_MS as usize) {
            assert_eq!(week.open_minutes(start, now, &zone), open);
            open += 30 * i64::from(hours.iter().any(|hours| hours.hold(&calendar::local(now, &zone)).unwrap()));
        }
        assert_eq!(Week::new(&[]).unwrap().open_minutes(start, start + DAY_MS, &zone), 24 * 60);
    }
}
