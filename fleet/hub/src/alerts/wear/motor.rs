//! Judges one motor by its travel times.

use serde::{Deserialize, Serialize};

use super::record::{Level, Verdict};

/// The usual level is the median of this many first levels.
const LEARNED_LEVELS: usize = 3;
/// However near the timeout is, a motor must be this many percent slower than usual to be worn.
const LEAST_PERCENT: u64 = 110;

/// How a motor's runs become a level, and which level is too slow.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    runs: usize,
    /// The level is the run at this place, counted from 0 for the fastest. So a few snagged runs do not count.
    rank: usize,
    worn_percent: u64,
}

/// The gantry runs from switch to switch, which is always the same distance.
pub const GANTRY: Rule = Rule { runs: 5, rank: 2, worn_percent: 130 };
/// The hoist lifts from wherever the claw has landed. Its longest lifts begin near the floor, but a full pile still
/// shortens them, so it has more room.
pub const HOIST: Rule = Rule { runs: 20, rank: 17, worn_percent: 160 };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    first_levels: Vec<u32>,
    runs: Vec<u32>,
    /// Whether the previous level was too slow. A few blocked runs can make one level slow, but seldom two in a row.
    #[serde(default)]
    was_slow: bool,
}

impl Baseline {
    /// Takes one run, and returns a level once there are enough runs. A worn motor teaches no new baseline.
    pub fn add(&mut self, rule: Rule, travel_ms: u32, timeout_ms: u64, is_worn: bool) -> Option<(Level, Verdict)> {
        let is_learning = self.first_levels.len() < LEARNED_LEVELS;
        if is_learning && is_worn {
            return None;
        }
        self.runs.push(travel_ms);
        if self.runs.len() < rule.runs {
            return None;
        }
        self.runs.sort_unstable();
        let observed = std::mem::take(&mut self.runs)[rule.rank];
        if is_learning {
            self.first_levels.push(observed);
            self.first_levels.sort_unstable();
            return None;
        }
        let usual = self.first_levels[LEARNED_LEVELS / 2];
        // A motor that usually comes near its timeout is worn half way to that timeout.
        let half_way = (100 + timeout_ms.saturating_mul(100) / u64::from(usual.max(1))) / 2;
        let worn_percent = half_way.clamp(LEAST_PERCENT, rule.worn_percent);
        let level = Level { observed, usual, limit_percent: worn_percent };
        let was_slow = std::mem::replace(&mut self.was_slow, level.percent() >= worn_percent);
        let verdict = match level.percent() {
            percent if percent >= worn_percent && was_slow => Verdict::Worn,
            percent if percent > (100 + worn_percent) / 2 => Verdict::Between,
            _ => Verdict::Normal,
        };
        Some((level, verdict))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(usual_ms: u32, levels: &[[u32; 5]]) -> Vec<Verdict> {
        let mut baseline = Baseline::default();
        let all = [usual_ms; 15].into_iter().chain(levels.concat());
        all.filter_map(|run| Some(baseline.add(GANTRY, run, 8000, false)?.1)).collect()
    }

    fn verdict(usual_ms: u32, runs: [u32; 5]) -> Verdict {
        verdicts(usual_ms, &[runs; 2])[1]
    }

    #[test]
    fn only_two_slow_levels_in_a_row_are_wear() {
        use Verdict::{Between, Normal, Worn};
        let levels = [3000, 2000, 3000, 3000].map(|run| [run; 5]);
        assert_eq!(verdicts(2000, &levels), [Between, Normal, Between, Worn]);
    }

    #[test]
    fn two_snagged_runs_in_five_are_not_wear() {
        assert_eq!(verdict(2000, [7000, 2000, 2100, 7000, 1900]), Verdict::Normal);
        assert_eq!(verdict(2000, [2400; 5]), Verdict::Between);
        assert_eq!(verdict(2000, [2600, 2000, 2600, 2600, 2000]), Verdict::Worn);
    }

    #[test]
    fn a_slow_gantry_is_worn_before_it_reaches_its_timeout() {
        assert_eq!([6700, 7300].map(|run| verdict(6500, [run; 5])), [Verdict::Normal, Verdict::Worn]);
    }
}
