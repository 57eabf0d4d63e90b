//! `clawfleet match`: two simulated players on one playfield.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use clap::ValueEnum;
use clawfleet_lab::matches::{Match, MatchReport};
use clawfleet_protocol::settings::{Layer, Layers};
use clawfleet_twin::{Layout, Skill, Spec};
use serde_json::json;

use super::question::progress_bar;

const MAX_ROUNDS: i64 = 10_000;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Mode {
    /// Each claw has its own chute, and the higher value wins
    Versus,
    /// Both claws carry one heavy prize, for a shared score
    CoOp,
}

impl From<Mode> for Layout {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Versus => Self::Versus,
            Mode::CoOp => Self::CoOp,
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Mechanism {
    Gantry,
    Arm,
}

impl From<Mechanism> for clawfleet_twin::Mechanism {
    fn from(mechanism: Mechanism) -> Self {
        match mechanism {
            Mechanism::Gantry => Self::Gantry,
            Mechanism::Arm => Self::Arm,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct MatchArgs {
    /// How the claws play [default: versus, or as --twin says]
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,
    /// The two players. Each is novice, regular, expert, learned or none
    #[arg(long, value_name = "A,B", value_parser = players, default_value = "expert,expert")]
    players: [(String, Option<Skill>); 2],
    /// What carries the claws [default: gantry, or as --twin says]
    #[arg(long, ignore_case = true)]
    mechanism: Option<Mechanism>,
    /// How many games each player has
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS))]
    rounds: u32,
    /// Each claw's grip
    #[arg(long, value_name = "A,B", value_parser = volts, default_value = "35,35")]
    volts: [f64; 2],
    /// A file that describes the cabinet and its prizes, in place of the mode's own
    #[arg(long, value_name = "FILE")]
    twin: Option<PathBuf>,
    /// The same seed gives the same match
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print the result as JSON
    #[arg(long)]
    pub(super) json: bool,
}

fn pair<T>(text: &str, example: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<[T; 2], String> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [first, second] => Ok([read(first)?, read(second)?]),
        _ => Err(format!("give two, with a comma between them, as {example}")),
    }
}

fn players(text: &str) -> Result<[(String, Option<Skill>); 2], String> {
    pair(&text.to_lowercase(), "expert,novice", |name| {
        Ok((
            name.to_owned(),
            (name != "none")
                .then(|| name.parse())
                .transpose()
                .map_err(|why| format!("{why}, or none for no player"))?,
        ))
    })
}

fn volts(text: &str) -> Result<[f64; 2], String> {
    pair(text, "35,25", |number| {
        number.parse().ok().filter(|volts: &f64| volts.is_finite()).ok_or_else(|| format!("{number:?} is not a number"))
    })
}

impl MatchArgs {
    pub(super) fn play(&self) -> Result<MatchReport> {
        let layout = self.mode.map_or(Layout::Versus, Layout::from);
        let mut twin =
            self.twin.as_deref().map_or_else(|| Ok(Spec::of_layout(layout)), Spec::load).map_err(Error::msg)?;
        ensure!(
            twin.cabinet.layout == layout || (self.mode.is_none() && twin.cabinet.layout == Layout::CoOp),
            "for this match, the --twin file needs cabinet.layout = {}",
            json!(layout)
        );
        if let Some(mechanism) = self.mechanism.map(clawfleet_twin::Mechanism::from) {
            twin = twin.with("cabinet.mechanism", &json!(mechanism)).map_err(Error::msg)?;
        }
        let [first, second] = self.volts.map(|volts| {
            let grip = json!({"grip": {"strong_volts": volts, "supply_volts": twin.cabinet.supply_volts}});
            let resolved = Layer::from_json(&grip).and_then(|file| Layers { file, ..Layers::default() }.resolve());
            resolved.map_err(|error| Error::msg(error.message)).context("--volts")
        });
        let (players, bar) = (self.players.each_ref().map(|(_, skill)| *skill), progress_bar(Some(self.rounds.into())));
        Match { twin, players, settings: [first?, second?] }
            .run(self.rounds, self.seed, &|| bar.inc(1))
            .map_err(Error::msg)
    }

    pub(super) fn describe(&self, report: &MatchReport) -> String {
        let ([first, second], [a, b]) = (self.players.each_ref().map(|(name, _)| name), report.scores);
        let (row, mut lines) = (|name: &str, [a, b]: [u64; 2]| format!("{name:<16}{a:>12}{b:>12}"), Vec::new());
        lines.push(format!("{:<16}{:>12}{:>12}", "", format!("A: {first}"), format!("B: {second}")));
        lines.extend(
            report.rounds.iter().zip(1..).map(|(scores, round): (_, u32)| row(&format!("round {round}"), *scores)),
        );
        lines.push(row("score", report.scores));
        if report.mode == Layout::Versus {
            lines.push(row("tugs of war won", report.encounters.tugs_won));
        }
        lines.push(match report.winner {
            _ if report.mode == Layout::CoOp => format!("\nTogether they score {a}."),
            None => "\nThe match is a draw.".to_owned(),
            Some(0) => format!("\nA wins, {a} to {b}."),
            Some(_) => format!("\nB wins, {b} to {a}."),
        });
        lines.join("\n") + "\n"
    }
}
