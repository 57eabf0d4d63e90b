//! Fitting the twin's grip constant to the hit rates in a cabinet's ledger.
//!
//! The twin plays each of the ledger's grips at a range of constants, which gives a rising curve for each grip. The
//! constant is where those curves best meet the ledger's rates. The last third of the ledger's games take no part in
//! that, and are kept to test the result.

use clawfleet_plugin::grip::{Grip, Volts};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Hold, Settings};
use serde::Serialize;

use crate::case::{Case, Progress};
use crate::history::History;
use crate::hits::{ENOUGH_GAMES, interpolate};
use crate::parallel::on_all_cores;
use crate::physics::skill;

const MAX_GRIPS: usize = 4;
/// The first constants tried, as powers of this times the twin's own.
const FACTOR: f64 = 3.0;
const FIRST_POWERS: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
/// Each further round tries two constants, where the doubt is.
const ROUNDS: usize = 3;
const SLICES: usize = 400;
/// A held-out rate may be off by this much, or by what chance explains, before the twin is said not to fit.
const CLOSE_ENOUGH: f64 = 0.05;
/// The most that the interval's high end may be, in multiples of its low end.
const MAX_INTERVAL_RATIO: f64 = 5.0;
/// The highest that `grip.weak_volts` goes.
const MAX_WEAK: Volts = Volts::new(40);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calibration {
    pub grip_constant: f64,
    /// Its 95% interval. It is wide where every grip in the ledger is far too weak, or far more than strong enough.
    pub low: f64,
    pub high: f64,
    pub held_out: Vec<HeldOut>,
    /// The mean distance between the twin's rates and the held-out ones, weighted by games.
    pub error: f64,
    /// Whether the twin, with this constant, plays as the held-out games went.
    pub fits: bool,
}

impl Calibration {
    /// Whether the ledger says enough about the constant. One whose games were all lost fits any that is small.
    pub fn is_pinned(&self) -> bool {
        self.high <= MAX_INTERVAL_RATIO * self.low
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct HeldOut {
    pub grip: Grip,
    pub games: u64,
    pub ledger_rate: f64,
    pub twin_rate: f64,
}

#[derive(Clone, Copy, Debug)]
struct Score {
    wins: f64,
    games: f64,
}

impl Score {
    fn of(results: &[bool]) -> Self {
        Self { wins: results.iter().filter(|won| **won).count() as f64, games: results.len() as f64 }
    }

    fn rate(self) -> f64 {
        self.wins / self.games
    }

    /// The square of the difference between two rates, in standard errors.
    fn squared_error(self, other: Self) -> f64 {
        let pooled = (self.wins + other.wins + 0.5) / (self.games + other.games + 1.0);
        (self.rate() - other.rate()).powi(2) / (pooled * (1.0 - pooled) * (1.0 / self.games + 1.0 / other.games))
    }
}

/// The games with one grip.
#[derive(Debug)]
struct Evidence {
    grip: Grip,
    fitted: Score,
    held_out: Score,
    /// The twin's rate at each power that has been tried.
    curve: Vec<(f64, f64)>,
}

fn evidence(history: &History, settings: &Settings) -> Vec<Evidence> {
    let mut groups = std::collections::BTreeMap::<_, (Grip, Vec<bool>)>::new();
    for game in history.games.iter().filter(|game| game.is_like(settings)) {
        groups.entry(game.grip.stages()).or_insert((game.grip, Vec::new())).1.push(game.won);
    }
    let mut groups: Vec<_> = groups.into_values().filter(|(_, games)| games.len() as u64 >= ENOUGH_GAMES).collect();
    groups.sort_by_key(|(_, games)| std::cmp::Reverse(games.len()));
    let split = |(grip, games): (Grip, Vec<bool>)| {
        let (fitted, held_out) = games.split_at(games.len() * 2 / 3);
        Evidence { grip, fitted: Score::of(fitted), held_out: Score::of(held_out), curve: Vec::new() }
    };
    groups.into_iter().take(MAX_GRIPS).map(split).collect()
}

/// How many games [`calibrate`] will play.
pub fn games(case: &Case, history: &History) -> u64 {
    let grips = evidence(history, history.settings().unwrap_or(&case.settings)).len();
    (grips * (FIRST_POWERS.len() + 2 * ROUNDS + 1)) as u64 * case.plays
}

/// `case` gives the twin, the player who stands for the cabinet's players, and the games for each try.
pub fn calibrate(case: &Case, history: &History, progress: Progress) -> Result<Calibration, String> {
    let settings = history.settings().unwrap_or(&case.settings);
    let mut grips = evidence(history, settings);
    if grips.is_empty() {
        let games = history.games();
        return Err(format!("calibration needs {ENOUGH_GAMES} games with one grip, and the ledger has {games} in all"));
    }
    let constant = |power: f64| (f64::from(case.twin.claw.grip_constant) * FACTOR.powf(power)).clamp(1.1e-6, 0.009);
    let play = |&(grip, power): &(Grip, f64)| {
        let mut trial = Case { settings: always(grip, settings), seed: case.seed ^ power.to_bits(), ..case.clone() };
        trial.twin.claw.grip_constant = constant(power) as f32;
        trial.physics().run(trial.plays, trial.seed, &|| progress(1)).map(|report| report.figures.win_rate)
    };
    let mut powers = FIRST_POWERS.to_vec();
    for _ in 0..=ROUNDS {
        let tries: Vec<_> = grips.iter().flat_map(|one| powers.iter().map(|power| (one.grip, *power))).collect();
        for (one, rates) in grips.iter_mut().zip(on_all_cores(&tries, play)?.chunks(powers.len())) {
            one.curve.extend(powers.iter().copied().zip(rates.iter().copied()));
            one.curve.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        powers = posterior(&grips, case.plays, [0.2, 0.8]).into();
    }

    let [low, power, high] = posterior(&grips, case.plays, [0.025, 0.5, 0.975]);
    let rates = on_all_cores(&grips.iter().map(|one| (one.grip, power)).collect::<Vec<_>>(), play)?;
    let (mut held_out, mut fits) = (Vec::new(), true);
    for (one, twin_rate) in grips.iter().zip(rates) {
        let (ledger_rate, games) = (one.held_out.rate(), case.plays as f64);
        // Three standard errors, since there are several grips and the constant has an error of its own.
        fits &= (twin_rate - ledger_rate).abs() <= CLOSE_ENOUGH
            || one.held_out.squared_error(Score { wins: twin_rate * games, games }) < 9.0;
        held_out.push(HeldOut { grip: one.grip, games: one.held_out.games as u64, ledger_rate, twin_rate });
    }
    let misses = held_out.iter().map(|one| (one.twin_rate - one.ledger_rate).abs() * one.games as f64);
    let error = misses.sum::<f64>() / held_out.iter().map(|one| one.games as f64).sum::<f64>();
    Ok(Calibration { grip_constant: constant(power), low: constant(low), high: constant(high), held_out, error, fits })
}

/// These settings, with this grip in every game.
fn always(grip: Grip, settings: &Settings) -> Settings {
    let mut settings =
        Settings { payout: skill(if grip.carry > MAX_WEAK { Hold::Strong } else { Hold::Weak }), ..settings.clone() };
    let grips = &mut settings.grip;
    (grips.grab_volts, grips.lift_volts, grips.guarantee_volts) = (Some(grip.grab), Some(grip.lift), None);
    *(if grip.carry > MAX_WEAK { &mut grips.strong_volts } else { &mut grips.weak_volts }) = grip.carry;
    settings.guarantee.amount = Amount::ZERO;
    settings
}

/// Quantiles of the power, given the curves so far and no preference within the range tried.
fn posterior<const N: usize>(grips: &[Evidence], plays: u64, shares: [f64; N]) -> [f64; N] {
    let (first, last) = (FIRST_POWERS[0], FIRST_POWERS[FIRST_POWERS.len() - 1]);
    let power = |slice: usize| first + (last - first) * slice as f64 / SLICES as f64;
    let curves: Vec<_> = grips.iter().map(|one| (one.fitted, rising(&one.curve))).collect();
    let squared_error = |slice| {
        let twin = |curve| Score { wins: interpolate(curve, power(slice)) * plays as f64, games: plays as f64 };
        curves.iter().map(|(ledger, curve)| ledger.squared_error(twin(curve))).sum::<f64>()
    };
    let squared_errors: Vec<f64> = (0..=SLICES).map(squared_error).collect();
    let (least, mut total) = (squared_errors.iter().copied().fold(f64::INFINITY, f64::min), 0.0);
    let add = |squared_error: &f64| {
        total += ((least - squared_error) / 2.0).exp();
        total
    };
    let sums: Vec<f64> = squared_errors.iter().map(add).collect();
    shares.map(|share| power(sums.partition_point(|sum| *sum < share * total)))
}

/// The nearest curve that never falls, by pooling neighbours that do: more torque never holds less, so a dip is chance.
fn rising(curve: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut pools: Vec<(f64, usize)> = Vec::new();
    for (_, rate) in curve {
        let (mut sum, mut count) = (*rate, 1);
        while let Some(before) = pools.pop_if(|before| before.0 / before.1 as f64 > sum / count as f64) {
            (sum, count) = (sum + before.0, count + before.1);
        }
        pools.push((sum, count));
    }
    let rates = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    curve.iter().map(|(power, _)| *power).zip(rates).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dip_in_a_curve_is_pooled_with_its_neighbours() {
        let curve = [(0.0, 0.0), (1.0, 0.75), (2.0, 0.5), (3.0, 0.25), (4.0, 1.0)];
        assert_eq!(rising(&curve), [(0.0, 0.0), (1.0, 0.5), (2.0, 0.5), (3.0, 0.5), (4.0, 1.0)]);
    }
}
