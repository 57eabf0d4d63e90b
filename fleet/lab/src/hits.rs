//! Hit rates: the chance that a game with a certain grip wins.

use clawfleet_plugin::grip::Grip;
use clawfleet_protocol::settings::Settings;
use serde::{Deserialize, Serialize};

use crate::history::History;

/// A grip is calibrated once the ledger has this many games with it.
pub(crate) const ENOUGH_GAMES: u64 = 30;
/// An assumed rate counts for as much as this many games.
const ASSUMPTION_GAMES: f64 = 6.0;
/// A regular player's win rate on the twin's default cabinet, by the volts that carry the prize. docs/operator/lab.md has the
/// command that measures it.
const ASSUMED: [(f64, f64); 5] = [(9.0, 0.003), (12.0, 0.03), (15.0, 0.31), (20.0, 0.33), (27.0, 0.56)];

/// Rates that the operator states. They win over a ledger's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GivenHits {
    pub strong: Option<f64>,
    pub weak: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HitSource {
    Given,
    /// Fitted to the cabinet's own games with this very grip.
    Ledger,
    /// Taken from the twin's default cabinet, and scaled by whatever games the ledger has.
    Assumed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HitRate {
    pub grip: Grip,
    pub strong: bool,
    pub rate: f64,
    pub source: HitSource,
    /// The ledger's games with this grip, and how many of them won.
    pub games: u64,
    pub wins: u64,
}

impl HitRate {
    pub(crate) fn fit(grip: Grip, settings: &Settings, given: GivenHits, history: &History) -> Self {
        let strong = settings.grip.is_strong(grip);
        let alike = || history.games.iter().filter(|game| game.grip == grip && game.is_like(settings));
        let (games, wins) = (alike().count() as u64, alike().filter(|game| game.won).count() as u64);
        let (source, rate) = match if strong { given.strong } else { given.weak } {
            Some(rate) => (HitSource::Given, rate),
            // The mean of the posterior from Jeffreys' prior.
            None if games >= ENOUGH_GAMES => (HitSource::Ledger, (wins as f64 + 0.5) / (games as f64 + 1.0)),
            None => {
                let won = history.games.iter().filter(|game| game.won).count() as f64;
                let expected: f64 = history.games.iter().map(|game| assumed(game.grip)).sum();
                let guess = (assumed(grip) * (won + 2.0) / (expected + 2.0)).min(0.95);
                (HitSource::Assumed, (wins as f64 + guess * ASSUMPTION_GAMES) / (games as f64 + ASSUMPTION_GAMES))
            }
        };
        Self { grip, strong, rate, source, games, wins }
    }

    /// One rate that the evidence allows: a draw from its beta posterior.
    pub(crate) fn draw(&self, dice: &mut fastrand::Rng) -> f64 {
        let weight = match self.source {
            HitSource::Given => return self.rate,
            HitSource::Ledger => self.games as f64 + 1.0,
            HitSource::Assumed => self.games as f64 + ASSUMPTION_GAMES,
        };
        let (hits, misses) = (gamma(self.rate * weight, dice), gamma((1.0 - self.rate) * weight, dice));
        if hits > 0.0 { hits / (hits + misses) } else { 0.0 }
    }
}

fn assumed(grip: Grip) -> f64 {
    // A prize that the weakest stage cannot hold is lost, whichever stage that is.
    let volts = grip.grab.min(grip.lift).min(grip.carry).as_f64();
    interpolate(&ASSUMED, volts)
}

/// Joins points, which are in order, with straight lines, and is level beyond them.
pub(crate) fn interpolate(points: &[(f64, f64)], x: f64) -> f64 {
    let after = points.partition_point(|point| point.0 < x);
    match (after.checked_sub(1).map(|before| points[before]), points.get(after)) {
        (Some((x0, y0)), Some((x1, y1))) => y0 + (y1 - y0) * (x - x0) / (x1 - x0),
        (Some((_, y)), None) | (None, Some(&(_, y))) => y,
        (None, None) => 0.0,
    }
}

/// Marsaglia and Tsang's method.
fn gamma(shape: f64, dice: &mut fastrand::Rng) -> f64 {
    if shape < 1.0 {
        return gamma(shape + 1.0, dice) * dice.f64().powf(1.0 / shape);
    }
    let d = shape - 1.0 / 3.0;
    loop {
        let normal = (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (std::f64::consts::TAU * dice.f64()).cos();
        let v = (1.0 + normal / (9.0 * d).sqrt()).powi(3);
        if v > 0.0 && dice.f64().ln() < normal * normal / 2.0 + d - d * v + d * v.ln() {
            return d * v;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_mean_and_the_spread_of_the_posterior() {
        let mut dice = fastrand::Rng::with_seed(1);
        for (wins, games) in [(0, 49), (12, 49)] {
            let rate = (wins as f64 + 0.5) / 50.0;
            let hit = HitRate { grip: Grip::default(), strong: true, rate, source: HitSource::Ledger, games, wins };
            let draws: Vec<f64> = (0..20_000).map(|_| hit.draw(&mut dice)).collect();
            let mean = draws.iter().sum::<f64>() / 20_000.0;
            let variance = draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 20_000.0;
            assert!((mean / rate - 1.0).abs() < 0.03, "{mean}");
            assert!((variance / (rate * (1.0 - rate) / 51.0) - 1.0).abs() < 0.08, "{variance}");
        }
    }
}
