//! `cabinetd service`: the service menu's functions, for a technician over SSH.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Subcommand;
use clawfleet_core::{Done, Service};
use clawfleet_plugin::hardware::Output;
use clawfleet_plugin::text::clip;
use clawfleet_protocol::event::InForce;
use clawfleet_protocol::settings::{Hold, Key, Layer, Layers, keys};
use clawfleet_protocol::trouble::Trouble;
use rustix::termios::{self, LocalModes, OptionalActions};
use serde_json::Value;

use super::status::write_totals;
use crate::arguments::ConfigArg;
use crate::config::Config;
use crate::local::{self, Call};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Your personal PIN, where the config or the office lists staff; it is asked for if left out
    #[arg(long, global = true, env = "CABINETD_PIN", hide_env_values = true)]
    pin: Option<String>,
    #[command(subcommand)]
    function: Function,
}

#[derive(Debug, Subcommand)]
enum Function {
    /// List the settings in force, and where each comes from
    Settings {
        /// Only this key, or this group
        key: Option<String>,
    },
    /// Change settings, all or none, as `pricing.price=200 payout.games=12`
    Set {
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = assignment)]
        assignments: Vec<(String, Value)>,
    },
    /// Undo changes made at the cabinet, so that the config file and the fleet decide again
    Unset {
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Show the totals, since the last collection and for the cabinet's life
    Totals,
    /// Watch the inputs live, with the width of each one's last pulse
    Inputs {
        /// Print them once, and exit
        #[arg(long)]
        once: bool,
    },
    /// Drive one output briefly; after a motor, the cabinet stays in service mode until `done`
    Jog {
        /// motor_x, motor_y, motor_z, coil, coin_inhibit, power_gate, meter_coin, meter_prize or lamp
        output: Output,
        /// Run a motor toward home (left, front, up)
        #[arg(long)]
        home: bool,
        /// For how long, up to 5000
        #[arg(long, default_value_t = 300)]
        ms: u64,
    },
    /// Start a game that is not charged and counts toward nothing
    TestGame {
        /// With the weak grip, in place of the strong one
        #[arg(long)]
        weak: bool,
    },
    /// Find home, and test each motor and its home switch
    SelfTest,
    /// Book a prize that the prize sensor missed
    BookPrize,
    /// Mark a cash collection, and show the totals since the last one
    Collect,
    /// Wipe the progress toward the guarantee
    ResetGuarantee {
        /// Why; it goes into the ledger
        #[arg(long)]
        reason: String,
    },
    /// Take away all the credit that the cabinet holds, part credit too
    WriteOff {
        /// Why; it goes into the ledger
        #[arg(long)]
        reason: String,
    },
    /// Clear one fault or alert by its name or number, or all that can be cleared by hand
    Clear { fault: Option<Trouble> },
    /// Print the last minutes of edges, as a scenario for `cabinetd replay`
    Flight,
    /// Load the policy's file again
    Reload,
    /// Leave service mode; the claw goes home
    Done,
}

pub fn run(args: Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let socket = &config.socket;
    let (action, said) = match args.function {
        Function::Settings { key } => return list_settings(&local::call(socket, &Call::Settings)?, key, out),
        Function::Inputs { once } => return super::watch::run(socket, once, out),
        Function::Flight => return Ok(write!(out, "{}", local::call::<String>(socket, &Call::Flight)?)?),
        Function::Reload => {
            return report(local::call(socket, &Call::ReloadPolicy)?, "the new plugin is in force", out);
        }
        Function::Totals => {
            let status = local::status(socket)?.status;
            let columns = [("since collection", status.since_collection), ("lifetime", status.totals)];
            return Ok(write_totals(status.currency, &columns, out)?);
        }
        Function::Set { assignments } => (Service::Settings { set: assignments, unset: Vec::new() }, "changed"),
        Function::Unset { keys } => (Service::Settings { set: Vec::new(), unset: keys }, "changed"),
        Function::Jog { output, home, ms } => {
            let is_motor = matches!(output, Output::MotorX | Output::MotorY | Output::MotorZ);
            let said = if is_motor { "jogged; `cabinetd service done` ends service mode" } else { "jogged" };
            (Service::Jog { output, reverse: home, millis: ms }, said)
        }
        Function::TestGame { weak } => (
            Service::TestGame(if weak { Hold::Weak } else { Hold::Strong }),
            "a test game is starting: steer, and grab",
        ),
        Function::SelfTest => (Service::SelfTest, "the self-test is starting; `cabinetd status` shows any fault"),
        Function::BookPrize => (Service::BookPrize, "booked"),
        Function::Collect => (Service::Collect, ""),
        Function::ResetGuarantee { reason } => (Service::ResetGuarantee { reason }, "the guarantee starts again"),
        Function::WriteOff { reason } => (Service::WriteOff { reason }, "the credit is written off"),
        Function::Clear { fault } => (Service::Clear(fault), ""),
        Function::Done => (Service::Exit, "service mode has ended"),
    };
    let pin = pin(&config, &action, args.pin)?;
    if matches!(action, Service::Settings { .. }) && local::status(socket)?.status.state.is_in_game() {
        eprintln!("waiting for the game to end");
    }
    let sudo_user = std::env::var("SUDO_USER").ok();
    report(local::call(socket, &Call::Service { sudo_user, pin, action })?, said, out)
}

fn report(done: Done, said: &str, out: &mut impl Write) -> Result<()> {
    match done {
        Done::Applied => writeln!(out, "{said}")?,
        Done::Unchanged => writeln!(out, "nothing needed to change")?,
        Done::Collected { currency, totals } => write_totals(currency, &[("collected", totals)], out)?,
        Done::Cleared(troubles) => troubles.iter().try_for_each(|trouble| writeln!(out, "cleared {trouble}"))?,
    }
    Ok(())
}

/// The value is TOML. A bare word, whose quotes the shell has taken, is text.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    match (clawfleet_mock::step::assignment(text), text.split_once('=')) {
        (Ok((key, value)), _) => Ok((key, serde_json::json!(value))),
        (_, Some((key, word))) if word.starts_with(char::is_alphabetic) => Ok((key.trim().to_owned(), word.into())),
        (Err(reason), _) => Err(reason),
    }
}

fn pin(config: &Config, action: &Service, given: Option<String>) -> Result<Option<String>> {
    if given.is_some() || (config.staff.is_empty() && !config.staff_file().exists()) || !action.takes_pin() {
        return Ok(given);
    }
    let terminal = io::stdin();
    ensure!(terminal.is_terminal(), "this takes a personal PIN; give it with --pin or CABINETD_PIN");
    eprint!("PIN: ");
    let shown = termios::tcgetattr(&terminal)?;
    let mut hidden = shown.clone();
    hidden.local_modes.remove(LocalModes::ECHO);
    hidden.local_modes.insert(LocalModes::ECHONL);
    termios::tcsetattr(&terminal, OptionalActions::Now, &hidden)?;
    let mut typed = String::new();
    let read = terminal.read_line(&mut typed);
    termios::tcsetattr(&terminal, OptionalActions::Now, &shown)?;
    read.context("cannot read the PIN")?;
    Ok(Some(typed.trim().to_owned()))
}

fn list_settings(in_force: &InForce, only: Option<String>, out: &mut impl Write) -> Result<()> {
    Layers::check_patterns(only.as_slice()).map_err(|error| anyhow!(error.message))?;
    let layers = &in_force.layers.within_ceilings();
    let sets = |layer: &Layer, key: &Key| layer.keys().any(|set| set.name == key.name);
    let used = keys().iter().filter(|key| in_force.mode.uses_setting(&key.name));
    for key in used.filter(|key| only.as_ref().is_none_or(|pattern| key.is_under(pattern))) {
        let from = [
            ("calibration", &layers.calibration),
            ("menu", &layers.menu),
            ("fleet", &layers.fleet),
            ("file", &layers.file),
        ];
        let from = from.into_iter().find(|(_, layer)| sets(layer, key)).map_or("default", |(name, _)| name);
        let value = in_force.settings.get(&key.name).and_then(|value| toml::Value::try_from(value).ok());
        let value = value.map_or("unset".to_owned(), |value| value.to_string());
        let locked = if layers.is_locked(key) { ", locked" } else { "" };
        writeln!(out, "{:<27} {value:<12} {from}{locked}", key.name)?;
    }
    for name in layers.unknown_names().iter().filter(|_| only.is_none()) {
        writeln!(out, "{:<27} is from a newer version, and has no effect", clip(name, 128))?;
    }
    Ok(())
}
