//! The office program.
//!
//! - `demo`: a whole fleet on this machine. `hub`: the real one's server.
//! - `lab`: `sim`, `tune` and `match`.
//! - `operator`: the commands that ask a hub. `help`: the list of them all.
//! - `trust`: certificates, passwords and the broker's config.

mod demo;
mod help;
mod hub;
mod lab;
mod operator;
mod trust;

use std::io;
use std::process::ExitCode;

use cabinetd::manual;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// The office program for a fleet of claw machines.
#[derive(Debug, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Operator(operator::Command),
    #[command(flatten)]
    Trust(trust::Command),
    /// Run a small fleet on this machine: a broker, real daemons on simulated hardware, and simulated players
    Demo(demo::Args),
    /// Run the hub: it keeps every cabinet's ledger, sends out settings and commands, and serves the API and console
    Hub(hub::Args),
    /// Forecast what settings will pay out, before a cabinet runs them
    Sim(lab::SimArgs),
    /// Find the settings for a target payout
    Tune(lab::TuneArgs),
    /// Let two simulated players compete or work together, with two claws on one playfield
    Match(lab::MatchArgs),
    #[command(flatten)]
    Manual(manual::Command),
}

fn main() -> ExitCode {
    clawfleet_host::run_if_policy_child();
    if let Some(code) = demo::run_if_cabinet() {
        return code;
    }
    let cli = Cli::from_arg_matches(&help::grouped(Cli::command()).get_matches()).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        Command::Operator(command) => operator::run(command),
        Command::Trust(command) => trust::run(command),
        Command::Demo(args) => demo::run(&args),
        Command::Hub(args) => hub::run(&args),
        Command::Sim(args) => lab::sim(&args),
        Command::Tune(args) => lab::tune(&args),
        Command::Match(args) => lab::play_match(&args),
        Command::Manual(command) => manual::run(&command, Cli::command(), &mut io::stdout()),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            format!("error: {error:#}").lines().for_each(operator::output::note);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// As after `| head`. A socket's error has a context, and so is never taken for it.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().count() == 1 && error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_of_any_command_clash() {
        Cli::command().debug_assert();
    }
}
