//! Judges the coil by how often the strong grip wins.
//!
//! Good and bad players come in runs, and the pile is better on some days. So each sample must cover enough games of
//! any grip, which takes days, as well as enough strong ones.

use serde::{Deserialize, Serialize};

use super::record::{Level, Verdict};

/// The least sizes of the usual sample, of the recent sample, and of each step by which the recent one moves on.
const USUAL: Sample = Sample { strong: 250, games: 1000, wins: 0 };
const RECENT: Sample = Sample { strong: 200, games: 500, wins: 0 };
const STEP: Sample = Sample { strong: 25, games: 50, wins: 0 };
/// The coil is worn at this percentage of the usual hit rate, if the fall is also this many standard errors.
const WORN_PERCENT: u64 = 70;
const STANDARD_ERRORS: f64 = 3.3;
const NORMAL_PERCENT: u64 = 85;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sample {
    strong: u32,
    games: u32,
    wins: u32,
}

impl Sample {
    fn plus(self, other: &Self) -> Self {
        let games = self.games.saturating_add(other.games);
        Self { strong: self.strong + other.strong, games, wins: self.wins + other.wins }
    }

    fn sum(samples: &[Self]) -> Self {
        samples.iter().fold(Self::default(), Self::plus)
    }

    fn covers(self, least: Self) -> bool {
        self.strong >= least.strong && self.games >= least.games
    }

    fn wins_in_1000(self) -> u32 {
        self.wins * 1000 / self.strong.max(1)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    usual: Sample,
    recent: Vec<Sample>,
    step: Sample,
}

impl Baseline {
    /// Takes one game, and returns a level once there are enough games. A worn coil teaches no new baseline.
    pub fn add(&mut self, is_strong: bool, is_won: bool, is_worn: bool) -> Option<(Level, Verdict)> {
        let game = Sample { strong: is_strong.into(), games: 1, wins: (is_strong && is_won).into() };
        if !self.usual.covers(USUAL) {
            self.usual = if is_worn { self.usual } else { self.usual.plus(&game) };
            return None;
        }
        self.step = self.step.plus(&game);
        if !self.step.covers(STEP) {
            return None;
        }
        self.recent.push(std::mem::take(&mut self.step));
        while Sample::sum(&self.recent[1..]).covers(RECENT) {
            self.recent.remove(0);
        }
        let recent = Some(Sample::sum(&self.recent)).filter(|recent| recent.covers(RECENT))?;
        let level =
            Level { observed: recent.wins_in_1000(), usual: self.usual.wins_in_1000(), limit_percent: WORN_PERCENT };
        let [observed, usual] = [level.observed, level.usual].map(|wins| f64::from(wins) / 1000.0);
        let variance = usual * (1.0 - usual) * (1.0 / f64::from(recent.strong) + 1.0 / f64::from(self.usual.strong));
        let verdict = match level.percent() {
            ..=WORN_PERCENT if usual - observed > STANDARD_ERRORS * variance.sqrt() => Verdict::Worn,
            ..NORMAL_PERCENT => Verdict::Between,
            _ => Verdict::Normal,
        };
        Some((level, verdict))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One game in four is strong. Of 100 strong games, `usual` win at first, and `later` win after that.
    fn verdict(usual: u32, later: u32) -> Verdict {
        let mut baseline = Baseline::default();
        let levels = (0..2400).filter_map(|game| {
            let percent = if game < 1200 { usual } else { later };
            baseline.add(game % 4 == 0, game / 4 * percent % 100 < percent, false)
        });
        levels.last().unwrap().1
    }

    #[test]
    fn a_fall_must_be_large_and_also_beyond_chance() {
        assert_eq!([55, 45, 35].map(|later| verdict(60, later)), [Verdict::Normal, Verdict::Between, Verdict::Worn]);
        assert_eq!([verdict(6, 3), verdict(0, 0)], [Verdict::Between; 2]);
    }
}
