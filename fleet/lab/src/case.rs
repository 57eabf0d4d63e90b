//! One thing to forecast: settings, and all that a model needs besides.

use std::sync::Arc;

use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use clawfleet_twin::{Skill, Spec};
use serde_json::Value;

use crate::history::History;
use crate::hits::GivenHits;
use crate::physics::Physics;
use crate::report::{Model, Report};
use crate::stats::{RUNS, Stats};

/// The stats model plays so fast that it tells of its games only this many at a time.
const GAMES_PER_REPORT: u64 = 10_000;

/// Is told of games as they are played, from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

#[derive(Clone, Debug)]
pub struct Case {
    pub model: Model,
    pub settings: Settings,
    /// Overrides what the settings say.
    pub prize_cost: Option<Amount>,
    pub plays: u64,
    pub seed: u64,
    /// For `stats`. With a history, the forecast is a prediction of that cabinet's next games.
    pub given: GivenHits,
    pub history: Option<Arc<History>>,
    /// For `physics`.
    pub twin: Spec,
    pub player: Skill,
    /// Whether this twin and this player have been fitted to a ledger.
    pub is_twin_calibrated: bool,
}

impl Case {
    /// The default settings, on the default twin, played by an expert.
    pub fn new(model: Model, plays: u64) -> Self {
        Self {
            model,
            settings: Settings::default(),
            prize_cost: None,
            plays,
            seed: 1,
            given: GivenHits::default(),
            history: None,
            twin: Spec::default(),
            player: Skill::EXPERT,
            is_twin_calibrated: false,
        }
    }

    /// With some keys changed: settings, or the twin's under `twin.`, or the player's under `player.`.
    pub fn with(&self, assignments: &[(String, Value)]) -> Result<Self, String> {
        let (mut case, mut file) = (self.clone(), Layer::difference(&self.settings, &Settings::default()));
        for (key, value) in assignments {
            match key.split_once('.') {
                Some(("twin" | "player", _)) if self.model == Model::Stats => {
                    return Err(format!("{key} means nothing to the stats model; add --model physics"));
                }
                Some(("twin", key)) => {
                    case.twin = case.twin.with(key, value).map_err(|why| format!("the twin: {why}"))?
                }
                Some(("player", key)) => case.player = case.player.with(key, value)?,
                _ => file.set(key, value, &self.settings).map_err(|error| error.message)?,
            }
        }
        case.is_twin_calibrated &= (&case.twin, case.player) == (&self.twin, self.player);
        case.settings = Layers { file, ..Layers::default() }.resolve().map_err(|error| error.message)?;
        crate::stats::prepare(&case.settings).map(|_| case)
    }

    pub fn forecast(&self, progress: Progress) -> Result<Report, String> {
        if self.model == Model::Physics {
            let report = self.physics().run(self.plays, self.seed, &|| progress(1))?;
            return Ok(Report { calibrated: self.is_twin_calibrated, ..report });
        }
        let none = History::default();
        let history = self.history.as_deref().unwrap_or(&none);
        let stats = Stats { settings: &self.settings, history, given: self.given, prize_cost: self.prize_cost };
        let mut untold = self.plays;
        let report = if self.history.is_some() {
            stats.predict(self.plays, RUNS, self.seed)
        } else {
            stats.record(self.plays, self.seed, |event| {
                if matches!(event, Event::End(_)) {
                    untold -= 1;
                    if (self.plays - untold).is_multiple_of(GAMES_PER_REPORT) {
                        progress(GAMES_PER_REPORT);
                    }
                }
            })
        };
        progress(untold + (self.plays - untold) % GAMES_PER_REPORT);
        report
    }

    /// As [`forecast`](Self::forecast), and for `physics` it also finds out whether an expert could win at all.
    pub fn examine(&self, progress: Progress) -> Result<Report, String> {
        let mut report = self.forecast(progress)?;
        if self.model == Model::Physics {
            self.physics().warn_if_unwinnable(&mut report, self.seed)?;
        }
        Ok(report)
    }

    pub fn physics(&self) -> Physics<'_> {
        Physics { settings: &self.settings, twin: &self.twin, player: self.player, prize_cost: self.prize_cost }
    }
}
