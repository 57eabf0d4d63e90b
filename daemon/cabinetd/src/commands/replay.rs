//! `cabinetd replay`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clawfleet_host::Catalog;
use clawfleet_protocol::event::Event;
use clawfleet_replay::{Options, Scenario, ScenarioError, VirtualCabinet};
use clawfleet_runtime::PolicyClient;

use super::status::{write_status, write_totals};
use crate::config::Config;

const MAX_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A scenario file, or a flight record
    scenario: PathBuf,
    /// Print only the final status, as JSON
    #[arg(long)]
    json: bool,
    /// Start from this cabinet's settings, rule profile and plugins, in place of the defaults
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the policy's random draws come from
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let located = |error: ScenarioError| anyhow!("{}, {error}", args.scenario.display());
    let scenario: Scenario = crate::text::read(&args.scenario, MAX_BYTES)?.parse().map_err(located)?;
    let mut options = Options { seed: args.seed, ..Options::default() };
    let catalog = match args.config.as_deref().map(Config::load).transpose()? {
        Some(config) => {
            options.mode = config.mode;
            (options.file, options.rules, options.staff) =
                (config.settings.clone(), config.rules.clone(), config.staff.clone());
            config.catalog()
        }
        None => Catalog::new(Vec::new(), &[]),
    };
    let cabinet = VirtualCabinet::new(options, PolicyClient::new(catalog));
    let mut cabinet = cabinet.map_err(|reason| anyhow!(reason)).context("the cabinet did not start")?;
    if !args.json {
        let start = cabinet.now();
        cabinet.listen(move |now, event| {
            if !matches!(event, Event::Meter { .. }) {
                // If nobody reads on, the scenario's verdict is still worth having.
                let _ = writeln!(io::stdout(), "{:10.3} s  {event}", now.since(start).as_secs_f64());
            }
        });
    }
    let verdict = clawfleet_replay::run(&scenario, &mut cabinet).map_err(located);
    if let Some(why) = cabinet.unconfined() {
        writeln!(io::stderr(), "warning: the policy ran unconfined: {why}")?;
    }
    let Some(status) = cabinet.is_running().then(|| cabinet.status()) else { return verdict.map(drop) };
    let written = if args.json {
        writeln!(out, "{}", serde_json::json!(status))
    } else {
        writeln!(out)
            .and_then(|()| write_status(&status, out))
            .and_then(|()| write_totals(status.currency, &[("totals", status.totals)], out))
            .and_then(|()| verdict.as_ref().map_or(Ok(()), |held| writeln!(out, "\nexpectations that held: {held}")))
    };
    verdict?;
    Ok(written?)
}
