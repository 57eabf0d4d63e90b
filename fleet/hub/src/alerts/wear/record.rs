//! What the hub keeps about one part, whichever way it is measured.

use clawfleet_protocol::bytes::Hex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A schedule can switch between a few speeds or voltages. The one that was used longest ago is dropped first.
const MAX_BASELINES: usize = 8;
const MAX_POINTS: usize = 40;
/// So many of the newest points of the chart are never merged.
const NEWEST_POINTS: usize = 15;

/// A measurement beside the cabinet's own usual one. For a motor, both are a travel time in milliseconds. For the coil,
/// both are the prizes in 1,000 games with the strong grip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Level {
    pub observed: u32,
    pub usual: u32,
    /// The percentage of the usual level at which the part is worn.
    pub limit_percent: u64,
}

impl Level {
    pub fn percent(self) -> u64 {
        u64::from(self.observed) * 100 / u64::from(self.usual.max(1))
    }
}

/// What a baseline makes of a new level. Between the two limits nothing changes, so an alert does not come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Worn,
    Between,
    Normal,
}

/// A point of the chart: the time of its last level, the mean percentage of the usual level, and how many it stands for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point(pub i64, pub u64, pub u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Games from before this time are not counted.
    pub since_ms: i64,
    pub last: Option<Level>,
    pub is_worn: bool,
    pub points: Vec<Point>,
}

impl Record {
    pub fn starting_at(since_ms: i64) -> Self {
        Self { since_ms, ..Self::default() }
    }

    pub fn add(&mut self, time_ms: i64, level: Level, verdict: Verdict) {
        self.last = Some(level);
        self.is_worn = verdict == Verdict::Worn || (self.is_worn && verdict == Verdict::Between);
        self.points.push(Point(time_ms, level.percent(), 1));
        if self.points.len() > MAX_POINTS {
            let weight = |first: &usize| self.points[*first].2 + self.points[*first + 1].2;
            let first = (0..MAX_POINTS - NEWEST_POINTS).min_by_key(weight).unwrap_or(0);
            let (Point(_, earlier, few), Point(time_ms, later, more)) = (self.points.remove(first), self.points[first]);
            self.points[first] =
                Point(time_ms, (earlier * few + later * more + (few + more) / 2) / (few + more), few + more);
        }
    }
}

/// One baseline for each set of settings that a part has run with, so that a change of settings is not taken for wear.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baselines<T>(Vec<(Hex<8>, T)>);

impl<T: Default> Baselines<T> {
    /// `settings` is a digest of the settings that bear on the part.
    pub fn of(&mut self, settings: Hex<8>) -> &mut T {
        let known = self.0.iter().position(|(digest, _)| *digest == settings);
        let baseline = known.map_or_else(|| (settings, T::default()), |index| self.0.remove(index));
        self.0.truncate(MAX_BASELINES - 1);
        self.0.insert(0, baseline);
        &mut self.0[0].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_stays_bounded_and_keeps_both_its_beginning_and_its_newest_levels() {
        let mut record = Record::default();
        for step in 0..2000 {
            record.add(step.into(), Level { observed: 1000 + step, usual: 1000, limit_percent: 130 }, Verdict::Normal);
        }
        let (first, newest) = (record.points[0], &record.points[MAX_POINTS - NEWEST_POINTS..]);
        assert!(record.points.len() == MAX_POINTS && first.0 < 200 && first.1 < 112, "{first:?}");
        assert_eq!(Vec::from_iter(newest.iter().map(|point| point.0)), Vec::from_iter(1985..2000));
    }
}
