//! One thing to forecast: settings, and all that a model needs besides.

use std::sync::Arc;

use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use clawfleet_twin::{Skill, Spec};
use serde_json::{Value, json};

use crate::history::History;
use crate::hits::GivenHits;
use crate::physics::Physics;
use crate::purchases::Purchases;
use crate::report::{self, CostSource, Model, PRIZE_COST, Report};
use crate::stats::{RUNS, Stats};

/// The stats model plays so fast that it tells of its games only this many at a time.
const GAMES_PER_REPORT: u64 = 10_000;

pub(crate) const NO_PRIZE_COST: &str =
    "a payout target needs the cost of a prize, and none is set; give --cost-per-prize";

/// Is told of games as they are played, from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

#[derive(Clone, Debug)]
pub struct Case {
    pub model: Model,
    pub settings: Settings,
    /// Overrides what the settings say.
    pub prize_cost: Option<Amount>,
    /// The prize cost of a policy that has been replaced. It is used if there is no other.
    pub replaced_prize_cost: Option<Amount>,
    /// Whether the policy's `prize_cost` in `settings` is a copy of [`cost`](Self::cost), because it was not set.
    pub is_policy_cost_copied: bool,
    pub plays: u64,
    pub seed: u64,
    /// For `stats`. With a history, the forecast is a prediction of that cabinet's next games.
    pub given: GivenHits,
    /// Both models take from it what players pay at a time.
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
            replaced_prize_cost: None,
            is_policy_cost_copied: false,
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
        self.assigned(assignments)?.checked()
    }

    /// As [`with`](Self::with), but the policy has not yet been asked whether it accepts the settings.
    pub fn assigned(&self, assignments: &[(String, Value)]) -> Result<Self, String> {
        let mut case = Self { settings: self.own_settings(), is_policy_cost_copied: false, ..self.clone() };
        case.replaced_prize_cost = report::policy_prize_cost(&case.settings).or(self.replaced_prize_cost);
        let mut file = Layer::difference(&case.settings, &Settings::default());
        for (key, value) in assignments {
            match key.split_once('.') {
                Some(("twin" | "player", _)) if self.model == Model::Stats => {
                    return Err(format!("{key} means nothing to the stats model; add --model physics"));
                }
                Some(("twin", key)) => {
                    case.twin = case.twin.with(key, value).map_err(|why| format!("the simulator: {why}"))?
                }
                Some(("player", key)) => case.player = case.player.with(key, value)?,
                _ => file.set(key, value, &case.settings).map_err(|error| error.message)?,
            }
        }
        case.is_twin_calibrated &= (&case.twin, case.player) == (&self.twin, self.player);
        case.settings = Layers { file, ..Layers::default() }.resolve().map_err(|error| error.message)?;
        Ok(case)
    }

    /// Gives a policy with a payout target the prize cost if it has none, and asks it whether it accepts the settings.
    pub fn checked(mut self) -> Result<Self, String> {
        if self.payout_target().is_some() && !self.settings.payout.params.contains_key(PRIZE_COST) {
            let (cost, _) = self.cost().ok_or(NO_PRIZE_COST)?;
            self.settings.payout.params.insert(PRIZE_COST.to_owned(), json!(cost));
            self.is_policy_cost_copied = true;
        }
        match crate::stats::prepare(&self.settings) {
            Ok(_) => Ok(self),
            Err(refusal) => Err(self.explain_refusal().unwrap_or(refusal)),
        }
    }

    /// What a prize costs, and where that comes from.
    pub fn cost(&self) -> Option<(Amount, CostSource)> {
        report::prize_cost(self.prize_cost, &self.own_settings())
            .or(self.replaced_prize_cost.zip(Some(CostSource::ReplacedPolicy)))
    }

    /// The settings without a prize cost that was copied into them.
    fn own_settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        if self.is_policy_cost_copied {
            settings.payout.params.remove(PRIZE_COST);
        }
        settings
    }

    fn payout_target(&self) -> Option<f64> {
        let payout = &self.settings.payout;
        payout.params.get("payout_percent").filter(|_| payout.policy == "adaptive")?.as_f64()
    }

    /// The policy's own messages give amounts in minor units, and ask for a prize cost that the lab may have already.
    fn explain_refusal(&self) -> Option<String> {
        let Settings { payout, pricing, .. } = &self.settings;
        let [has_rate, has_payout] = ["win_rate", "payout_percent"].map(|name| payout.params.contains_key(name));
        if payout.policy == "adaptive" && has_rate == has_payout {
            return Some(
                "the adaptive policy needs one target; set either payout.win_rate or payout.payout_percent".into(),
            );
        }
        let (percent, cost) = (self.payout_target()?, report::policy_prize_cost(&self.settings)?);
        (percent <= 100.0 && percent * pricing.price.0 as f64 > 100.0 * cost.0 as f64).then(|| {
            let [price, cost] = [pricing.price, cost].map(|amount| pricing.currency.format(amount));
            format!(
                "a payout of {percent}% needs more than one prize in every game, since a game costs {price} and a prize \
                 {cost}; lower the payout, or correct the prize cost"
            )
        })
    }

    /// The figures for the purchases that are expected.
    pub fn forecast(&self, progress: Progress) -> Result<Report, String> {
        let report = self.play(self.purchases(), progress)?;
        Ok(Report { prize_cost_source: self.cost().map(|(_, source)| source), ..report })
    }

    fn purchases(&self) -> Purchases {
        Purchases::expected(&self.settings.pricing, self.history.as_deref().unwrap_or(&History::default()))
    }

    /// `None` if no bundle is sold, or if there is no payout to compare.
    fn best_bundle_only(&self) -> Option<Purchases> {
        self.cost().and(Purchases::best_bundle_only(&self.settings.pricing))
    }

    fn play(&self, purchases: Purchases, progress: Progress) -> Result<Report, String> {
        if self.model == Model::Physics {
            let report = Physics { purchases, ..self.physics() }.run(self.plays, self.seed, &|| progress(1))?;
            return Ok(Report { calibrated: self.is_twin_calibrated, ..report });
        }
        let none = History::default();
        let history = self.history.as_deref().unwrap_or(&none);
        let prize_cost = self.cost().map(|(cost, _)| cost);
        let stats = Stats { settings: &self.settings, history, given: self.given, prize_cost, purchases: &purchases };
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

    /// How many games [`examine`](Self::examine) reports as progress.
    pub fn games_to_examine(&self) -> u64 {
        self.plays * if self.best_bundle_only().is_some() { 2 } else { 1 }
    }

    /// As [`forecast`](Self::forecast), with the payout if every player buys the best bundle. For `physics` it also
    /// finds out whether anybody could win at all.
    pub fn examine(&self, progress: Progress) -> Result<Report, String> {
        let mut report = self.forecast(progress)?;
        if let Some(purchases) = self.best_bundle_only() {
            report.add_best_bundle(&self.play(purchases, progress)?);
        }
        if self.model == Model::Physics {
            self.physics().warn_if_unwinnable(&mut report, self.seed)?;
        }
        Ok(report)
    }

    pub fn physics(&self) -> Physics<'_> {
        let (prize_cost, purchases) = (self.cost().map(|(cost, _)| cost), self.purchases());
        Physics { settings: &self.settings, twin: &self.twin, player: self.player, prize_cost, purchases }
    }
}
