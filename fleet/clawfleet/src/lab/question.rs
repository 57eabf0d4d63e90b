//! The options that say what is to be forecast.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use clawfleet_lab::calibrate::{self, Calibration};
use clawfleet_lab::tune::Target;
use clawfleet_lab::{Case, GivenHits, Model};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::settings::Layers;
use clawfleet_twin::{Skill, Spec};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

const MAX_PLAYS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum ModelName {
    /// The payout rules and the policy, with a hit rate for each grip
    Stats,
    /// The whole cabinet, in a physics engine
    Physics,
}

#[derive(Debug, clap::Args)]
pub struct Question {
    #[arg(long, value_enum, default_value = "stats")]
    model: ModelName,
    /// Change a setting; with physics, also a key of the twin or the player, as twin.prizes.mass_g or player.aim_error_mm
    #[arg(long, value_name = "KEY=VALUE", value_parser = cabinetd::assignment)]
    set: Vec<(String, Value)>,
    /// Games to play [default: 100000 for stats, 1000 with a ledger, 100 for physics]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_PLAYS))]
    plays: Option<u64>,
    /// The same seed gives the same games
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// What one prize costs, as 3.50 [default: payout.prize_cost, or else prize.value]
    #[arg(long, value_name = "AMOUNT", conflicts_with = "prize_cost")]
    cost_per_prize: Option<String>,
    /// The same in minor units, as 350
    #[arg(long, value_name = "AMOUNT", value_parser = minor_units)]
    prize_cost: Option<Amount>,
    /// Start from the settings in this cabinet's config file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Calibrate to this output of `cabinetd ledger export`, and start from its last settings
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// The chance that a strong game wins, from 0 to 1
    #[arg(long, value_name = "P", value_parser = number_in(0.0, 1.0), help_heading = "The stats model")]
    strong_hit: Option<f64>,
    /// The chance that any other game wins
    #[arg(long, value_name = "P", value_parser = number_in(0.0, 1.0), help_heading = "The stats model")]
    weak_hit: Option<f64>,
    /// A file that describes the cabinet and its prizes
    #[arg(long, value_name = "FILE", help_heading = "The physics model")]
    twin: Option<PathBuf>,
    /// novice, regular, expert or learned [default: expert, or regular with a ledger]
    #[arg(long, value_name = "SKILL", help_heading = "The physics model")]
    player: Option<Skill>,
    /// With a ledger: the games for each grip at each grip constant that is tried
    #[arg(long, value_name = "N", default_value_t = 40, help_heading = "The physics model")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=100_000))]
    calibration_plays: u64,
}

pub fn number_in(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("use a number from {least} to {most}"))
    }
}

fn is_prize_cost(cost: &Amount) -> bool {
    (Amount(1)..=Amount::MAX_SETTING).contains(cost)
}

fn minor_units(text: &str) -> Result<Amount, String> {
    text.parse().ok().map(Amount).filter(is_prize_cost).ok_or_else(|| {
        let most = Amount::MAX_SETTING;
        format!("use a whole number from 1 to {most}, as 350 for 3.50; or give the amount itself with --cost-per-prize")
    })
}

fn major_units(text: &str, currency: Currency) -> Result<Amount> {
    let cost = currency.parse_major(text).map_err(Error::msg)?;
    let (least, most) = (currency.major(Amount(1)), currency.format(Amount::MAX_SETTING));
    ensure!(is_prize_cost(&cost), "a prize cannot cost {}; use {least} to {most}", currency.format(cost));
    Ok(cost)
}

/// It shows only on a terminal.
pub fn progress_bar(games: Option<u64>) -> ProgressBar {
    let (bar, template) = match games {
        Some(games) => (ProgressBar::new(games), "{wide_bar} {human_pos} of {human_len} games, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {human_pos} games"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Question {
    /// Reads the files, and calibrates the twin if there is a ledger to calibrate it to. `target` is `tune`'s.
    pub fn ask(&self, target: Option<Target>) -> Result<(Case, Option<Calibration>)> {
        let given = GivenHits { strong: self.strong_hit, weak: self.weak_hit };
        let (model, plays) = match (self.model, &self.ledger) {
            (ModelName::Physics, _) => (Model::Physics, 100),
            (ModelName::Stats, Some(_)) => (Model::Stats, 1000),
            (ModelName::Stats, None) => (Model::Stats, 100_000),
        };
        let (is_physics, has_twin) = (model == Model::Physics, self.twin.is_some() || self.player.is_some());
        ensure!(is_physics || !has_twin, "--twin and --player mean nothing to the stats model; add --model physics");
        ensure!(!is_physics || given == GivenHits::default(), "--strong-hit and --weak-hit are for --model stats");

        let history = self.ledger.as_deref().map(super::ledger::read).transpose()?.map(Arc::new);
        let mut case = Case {
            prize_cost: self.prize_cost,
            seed: self.seed,
            given,
            twin: self.twin.as_deref().map(Spec::load).transpose().map_err(Error::msg)?.unwrap_or_default(),
            player: self.player.unwrap_or(if history.is_some() { Skill::REGULAR } else { Skill::EXPERT }),
            history: history.clone(),
            ..Case::new(model, self.plays.unwrap_or(plays))
        };
        if let Some(path) = &self.config {
            case.settings =
                Layers { file: cabinetd::config::Config::load(path)?.settings, ..Layers::default() }.resolve()?;
        } else if let Some(settings) = history.as_ref().and_then(|history| history.settings()) {
            case.settings = settings.clone();
        }
        let mut case = case.assigned(&self.set).map_err(Error::msg)?;
        // The currency is known only now.
        if let Some(text) = &self.cost_per_prize {
            case.prize_cost = Some(major_units(text, case.settings.pricing.currency).context("--cost-per-prize")?);
        }
        if let Some(target) = target {
            target.give_to_policy(&mut case.settings);
        }
        let mut case = case.checked().map_err(Error::msg)?;

        let Some(history) = history.filter(|_| is_physics) else { return Ok((case, None)) };
        let trial = Case { plays: self.calibration_plays, ..case.clone() };
        let bar = progress_bar(Some(calibrate::games(&trial, &history)));
        let calibration = calibrate::calibrate(&trial, &history, &|games| bar.inc(games)).map_err(Error::msg)?;
        case.twin.claw.grip_constant = calibration.grip_constant as f32;
        case.is_twin_calibrated = calibration.fits && calibration.is_pinned();
        Ok((case, Some(calibration)))
    }
}
