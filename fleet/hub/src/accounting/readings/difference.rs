//! What a cabinet's meters counted between one reading and the next.

use clawfleet_language::message;
use clawfleet_protocol::money::Amount;

use super::reading::{Meters, Reading};
use crate::{Error, Result};

/// A difference up to this is never questioned: so many major units of money, or so many prizes.
const USUAL_MAJOR_UNITS: u64 = 5000;
const USUAL_PRIZES: u64 = 1000;
/// A larger one is questioned if it is this many times the largest before it. An extra digit gives about ten times.
const UNUSUAL_FACTOR: u64 = 5;

/// What one reading adds. Each count is `None` for a baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub takings: Option<u64>,
    pub prizes: Option<u64>,
    /// The time of the reading before.
    pub since_ms: Option<i64>,
    /// The field that is probably mistyped, if one is.
    pub unusual: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Meter {
    /// The number of its last reading, and what it showed then.
    last: Option<(i64, u64)>,
    largest_difference: Option<u64>,
    /// Its last rollover left it only a little lower, as a typing mistake would.
    is_barely_lower: bool,
}

impl Meter {
    /// `wrap` gives the value at which the meter has returned to zero, if it has. The error is the last reading, if this
    /// one is below it.
    fn take(&mut self, number: i64, value: u64, wrap: impl Fn(u64) -> Option<u64>) -> Result<Option<u64>, (i64, u64)> {
        let Some(last @ (_, before)) = self.last.replace((number, value)) else { return Ok(None) };
        self.is_barely_lower = value < before && value > before / 2;
        let rolled = || wrap(before).filter(|wrap| *wrap > before).map(|wrap| wrap - before + value);
        value.checked_sub(before).or_else(rolled).map(Some).ok_or(last)
    }

    /// With no earlier difference to go by, the meter's own value before is the measure.
    fn is_unusual(&mut self, value: u64, difference: Option<u64>, usual: u64) -> bool {
        let Some(difference) = difference else { return false };
        let measure = self.largest_difference.unwrap_or(value.checked_sub(difference).unwrap_or(usual));
        self.largest_difference = self.largest_difference.max(Some(difference)).filter(|largest| *largest > 0);
        self.is_barely_lower || (difference > usual && difference > measure.saturating_mul(UNUSUAL_FACTOR))
    }
}

/// Where a meter that showed `before` returns to zero, if it was near enough to its last digit to tell.
fn next_power_of_ten(before: u64) -> Option<u64> {
    10_u64.checked_pow(before.checked_ilog10()? + 1).filter(|wrap| before >= wrap / 2)
}

/// The difference of each reading, in their order. It is an error if a meter runs backwards.
pub fn of_each(readings: &[Reading]) -> Result<Vec<Difference>> {
    let (mut cash, mut prizes, mut before) = (Meter::default(), Meter::default(), None::<&Reading>);
    let mut differences = Vec::with_capacity(readings.len());
    for reading @ Reading { number, currency, replaced, rolled_over, .. } in readings {
        if reading.withdrawn_by.is_some() {
            differences.push(Difference::default());
            continue;
        }
        if matches!(replaced, Some(Meters::Cash | Meters::Both)) {
            cash.last = None;
        }
        if matches!(replaced, Some(Meters::Prizes | Meters::Both)) {
            prizes.last = None;
        }
        if let Some(other) = before.filter(|before| before.currency != *currency && cash.last.is_some()) {
            let why =
                message!("hub-reading-in-other-currency", currency, other = other.currency, number = other.number);
            return Err(Error::invalid("currency", why));
        }
        let backwards = |field, shown: &dyn Fn(u64) -> String, value, (earlier, was): (i64, u64)| {
            let (now, was) = (shown(value), shown(was));
            let why = match rolled_over {
                true => message!("hub-meter-not-near-its-end", earlier, was),
                false => message!("hub-meter-runs-backwards", earlier, was, now),
            };
            Error::conflict(why).at(field)
        };
        let by_digits = |before| next_power_of_ten(before).filter(|_| *rolled_over);
        let takings = (cash.take(*number, reading.cash, |before| reading.rolls_over_at.or(by_digits(before))))
            .map_err(|last| backwards("cash", &|value| currency.format(Amount(value)), reading.cash, last))?;
        let won = reading.prizes.map_or(Ok(None), |value| {
            prizes
                .take(*number, value, by_digits)
                .map_err(|last| backwards("prizes", &|it| it.to_string(), value, last))
        })?;
        let checks = [
            ("cash", cash.is_unusual(reading.cash, takings, USUAL_MAJOR_UNITS * 10_u64.pow(currency.decimals()))),
            ("prizes", prizes.is_unusual(reading.prizes.unwrap_or(0), won, USUAL_PRIZES)),
        ];
        let unusual = checks.into_iter().find_map(|(field, is_unusual)| is_unusual.then_some(field));
        let since_ms = before.replace(reading).map(|before| before.time_ms);
        differences.push(Difference { takings, prizes: won, since_ms, unusual });
    }
    Ok(differences)
}
