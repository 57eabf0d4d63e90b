//! `logs`, `calibrate` and `set-broker`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cabinetd::config::Broker;
use clawfleet_hub::control::commands::{CommandDetail, CommandState, GetCommand};
use clawfleet_hub::control::remote::{Calibrate, ChangeBroker, FetchLog, GetLog};
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::text::counted;
use clawfleet_protocol::message::MAX_LOG_LINES;
use serde_json::Value;

use super::change::TARGET;
use super::command_progress::{Waiting, outcome};
use super::output::{note, say};
use super::{Session, words};

#[derive(Debug, clap::Args)]
pub struct Logs {
    /// The cabinet's id
    cabinet: String,
    /// How many of the last lines to fetch
    #[arg(long, short = 'n', default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_LOG_LINES)))]
    lines: u32,
    /// How long to wait for the cabinet
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value = "30s")]
    timeout: u32,
}

/// If the cabinet does not answer, this prints the log that was fetched before, and fails.
pub fn logs(Logs { cabinet, lines, timeout }: Logs, session: &Session) -> Result<()> {
    let known = session.get(&GetCabinet { cabinet: cabinet.clone() })?.cabinet;
    let problem = if known.online || known.heard_ms.is_none() {
        let number = session.get(&FetchLog { cabinet: cabinet.clone(), lines: Some(lines) })?.number;
        let is_over = |now: &CommandDetail| now.command.state != CommandState::Queued;
        let command = session.follow(&GetCommand { number }, Duration::from_secs(timeout.into()), is_over)?.command;
        (command.state != CommandState::Done).then(|| outcome(&command, session)).transpose()?
    } else {
        Some(format!("{} has been offline since {}.", known.id, words::time(known.since_ms)))
    };
    let mut log = session.get(&GetLog { cabinet })?;
    log.lines.drain(..log.lines.len().saturating_sub(lines as usize));
    session.show(&log, |log| log.lines.iter().try_for_each(say))?;
    match (problem, log.fetched_ms) {
        (None, _) => Ok(()),
        (Some(problem), Some(fetched_ms)) => bail!("{problem} This log was fetched at {}.", words::time(fetched_ms)),
        (Some(problem), None) => bail!("{problem} The hub has no earlier log of it."),
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  clawfleet calibrate mall-07 motion.x_travel_ms=2400 grip.supply_volts=46")]
pub struct Calibration {
    /// The cabinet's id
    cabinet: String,
    /// The travel times, the motors' directions, or the coil's supply
    #[arg(required_unless_present = "unset", value_name = "KEY=VALUE", value_parser = words::assignment)]
    set: Vec<(String, Value)>,
    /// Give this key its config file's value again
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Why, for its ledger
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn calibrate(Calibration { cabinet, set, unset, reason, waiting }: Calibration, session: &Session) -> Result<()> {
    let command =
        session.change(&Calibrate { cabinet, set: words::by_key(set)?, unset, reason: reason.unwrap_or_default() })?;
    if session.is_dry {
        return session.show(&command, |_| session.say_done(format!("calibrated {}", command.cabinet)));
    }
    let detail = waiting.follow(&command, session)?;
    session.show(&detail, |_| Ok(()))?;
    waiting.exit_status(&detail.command, session)
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "A hub must be listening on the new broker. A cabinet that hears no hub there goes back by itself."
)]
pub struct NewBroker {
    #[arg(help = TARGET)]
    target: Target,
    /// The new address, as mqtts://HOST[:PORT]
    #[arg(value_parser = |url: &str| Broker::try_from(url.to_owned()))]
    url: Broker,
    /// Why, for the ledgers
    #[arg(long)]
    reason: Option<String>,
    /// Wait until each cabinet has kept the address or gone back; exit 1 unless all have kept it
    #[arg(long)]
    wait: bool,
    /// How long to wait for them all
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value = "5m", requires = "wait")]
    timeout: u32,
}

pub fn set_broker(NewBroker { target, url, reason, wait, timeout }: NewBroker, session: &Session) -> Result<()> {
    let mut change =
        session.change(&ChangeBroker { target, url: url.to_string(), reason: reason.unwrap_or_default() })?;
    let (is_waiting, started) = (wait && !session.is_dry, Instant::now());
    for command in change.commands.iter_mut().filter(|_| is_waiting) {
        let left = Duration::from_secs(timeout.into()).saturating_sub(started.elapsed());
        let request = GetCommand { number: command.number };
        *command =
            session.follow(&request, left, |now| !now.command.state.is_open() && !now.command.is_checking)?.command;
    }
    session.show(&change, |change| {
        change.left_out.iter().for_each(|group| note(format!("Left out: {}", group.reason)));
        if is_waiting {
            return change.commands.iter().try_for_each(|command| say(outcome(command, session)?));
        }
        let cabinets = counted(change.commands.len() as u64, "cabinet");
        session.say_done(format!("told {cabinets} to try {url}; `clawfleet commands` shows how each ends"))
    })?;
    let missing = change.commands.iter().filter(|it| it.state != CommandState::Done || it.is_checking).count()
        + change.left_out.len();
    ensure!(!is_waiting || missing == 0, "{url} is not in use by {}", counted(missing as u64, "cabinet"));
    Ok(())
}
