//! What a forecast says.

use std::fmt;

use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::settings::Settings;
use serde::{Deserialize, Serialize};

use crate::hits::HitRate;
use crate::purchases::Bundles;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Stats,
    Physics,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub model: Model,
    /// Whether the chance of winning with every grip that was played was fitted to a cabinet's own games.
    pub calibrated: bool,
    pub plays: u64,
    pub prizes: u64,
    pub strong_plays: u64,
    /// Games that were not charged.
    pub free_plays: u64,
    /// Games that a bundle added, which bring no takings.
    #[serde(default)]
    pub bonus_plays: u64,
    pub currency: Currency,
    pub takings: Amount,
    pub prize_cost: Option<Amount>,
    pub prize_cost_source: Option<CostSource>,
    /// The prize cost that the policy steers by, if it has a payout target.
    pub policy_prize_cost: Option<Amount>,
    /// What players are taken to buy. `None` if no bundle is sold.
    pub bundles: Option<Bundles>,
    #[serde(flatten)]
    pub figures: Figures,
    pub interval: IntervalKind,
    /// The ends of each figure's 95% interval.
    pub low: Figures,
    pub high: Figures,
    /// For `stats`: the rates that stood for the claw.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hit_rates: Vec<HitRate>,
    pub warnings: Vec<Warning>,
}

/// A figure is `None` where the games do not give it, as there is no cost to win without a win.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// The share of games that won.
    pub win_rate: f64,
    /// For `physics`: the share of games that lifted a prize, and the share of those that brought it to the chute.
    pub grab_rate: Option<f64>,
    pub hold_rate: Option<f64>,
    /// What the prizes cost, as a percentage of the takings.
    pub payout_percent: Option<f64>,
    /// The payout if every player buys the best bundle.
    pub best_bundle_payout_percent: Option<f64>,
    /// The takings less what the prizes cost, in minor units.
    pub margin: Option<i64>,
    /// What players paid from one prize to the next.
    pub cost_median: Option<Amount>,
    pub cost_p95: Option<Amount>,
    /// It counts the games after the last prize too.
    pub cost_worst: Amount,
    /// The most games in a row with no prize.
    pub longest_dry_run: u64,
}

/// Where a forecast's prize cost came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostSource {
    Given,
    /// `payout.prize_cost`.
    Policy,
    /// `prize.value`.
    PrizeValue,
    /// `payout.prize_cost` of a policy that the forecast has replaced.
    ReplacedPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntervalKind {
    /// Where the model's long-run figure lies. It says nothing of how well the model fits a cabinet.
    Confidence,
    /// Where the cabinet's next `plays` games will land, counting both luck and the doubt about its hit rates.
    Prediction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// The firmest grip that the policy gives wins no more than 1 game in 30.
    Unwinnable,
    TargetUnreachable,
    CallsAttendant,
    LosesMoney,
    /// The policy keeps to its payout target, but the alert `payout_drift` expects the prizes of full-price games.
    DriftAlert,
}

impl Warning {
    /// At or below this win rate a grip counts as one that cannot win.
    pub(crate) const HOPELESS_ONE_IN: u64 = 30;
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unwinnable => {
                "even the best simulated player cannot win: this policy's firmest grip wins 1 game in 30 at most"
            }
            Self::TargetUnreachable => "the policy reports that it cannot reach its target",
            Self::CallsAttendant => "the cabinet would stop and call an attendant; the forecast went on as if one came",
            Self::LosesMoney => "the prizes cost more than the takings",
            Self::DriftAlert => {
                "the cabinet would report too few prizes, because its drift alert counts bonus games at the full price; \
                 raise prize.drift_alert"
            }
        })
    }
}

impl Report {
    /// Adds the warning that follows from the figures alone.
    pub(crate) fn warn_of_loss(&mut self) {
        self.warnings.extend(self.figures.margin.is_some_and(|margin| margin < 0).then_some(Warning::LosesMoney));
    }

    /// Takes over the payout of `best`, which is the same forecast with every player buying the best bundle.
    pub(crate) fn add_best_bundle(&mut self, best: &Self) {
        self.figures.best_bundle_payout_percent = best.figures.payout_percent;
        self.low.best_bundle_payout_percent = best.low.payout_percent;
        self.high.best_bundle_payout_percent = best.high.payout_percent;
    }
}

/// The policy's parameter for what a prize costs.
pub(crate) const PRIZE_COST: &str = "prize_cost";

pub(crate) fn policy_prize_cost(settings: &Settings) -> Option<Amount> {
    settings.payout.params.get(PRIZE_COST).and_then(|cost| cost.as_u64()).map(Amount)
}

/// What a prize costs the operator: the amount given, or else the policy's `prize_cost`, or else `prize.value`.
pub(crate) fn prize_cost(given: Option<Amount>, settings: &Settings) -> Option<(Amount, CostSource)> {
    (given.zip(Some(CostSource::Given)))
        .or(policy_prize_cost(settings).zip(Some(CostSource::Policy)))
        .or(settings.prize.value.zip(Some(CostSource::PrizeValue)))
}
