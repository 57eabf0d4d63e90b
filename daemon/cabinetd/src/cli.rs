//! The command line. Exit 0 is success, 1 is failure, and 2 is bad usage.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::{BadUsage, ConfigArg};
use crate::version::BUILD;
use crate::{commands, launcher, manual};

/// Runs one claw machine: coins, motors, claw, ledger and fleet.
#[derive(Debug, Parser)]
#[command(name = "cabinetd", version = BUILD, after_long_help = WHERE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const WHERE: &str = "The Debian package runs it as cabinetd.service, with the config /etc/cabinetd/cabinet.toml and \
    the ledger in /var/lib/cabinetd. A further cabinet on the same Pi is \
    cabinetd@NAME.service, with /etc/cabinetd/NAME/cabinet.toml. Examples of the config are in /usr/share/cabinetd, and the manual in \
    /usr/share/doc/cabinetd.";

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the cabinet
    ///
    /// SIGTERM and SIGINT set the safe state at once, and void a game under way. SIGUSR1 refuses coins, and exits once
    /// any game has ended. SIGHUP loads the policy's file again.
    Run(ConfigArg),
    /// On a new SD card: make this cabinet's key, show a code, and wait until the office accepts it
    Claim(commands::claim::Args),
    /// Validate the config, its settings and its plugins, touching no output
    Check(ConfigArg),
    /// Show what the running daemon is doing
    Status(commands::status::Args),
    /// Export or verify the ledger, with the daemon running or stopped
    Ledger(commands::ledger::Args),
    /// A technician's functions: settings, live inputs, jogging, test games, collections, faults
    Service(commands::service::Args),
    /// Derive every game's grip and settlement again from the ledger or a bundle, and report any that differs
    Audit(commands::audit::Args),
    /// Print the price, guarantee and odds in force, with versions and hashes
    Notice(commands::status::Args),
    /// Play the cabinet's sounds, to try the speaker and your own files
    Sound(commands::sound::Args),
    /// List, inspect and test plugins
    Plugin(commands::plugin::Args),
    /// Switch motors, coil and power gate off, and inhibit coins, even if the config is broken
    SafeOff(ConfigArg),
    /// Run a scenario on simulated hardware, in virtual time
    Replay(commands::replay::Args),
    #[command(flatten)]
    Manual(manual::Command),
}

/// Runs the command in `args`, whose first is the program's name. The program's `main` must have called
/// [`clawfleet_host::run_if_policy_child`].
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let out = &mut io::stdout();
    let result = match Cli::parse_from(args).command {
        Command::Run(config) => launcher::run(&config),
        Command::Check(config) => config.load().and_then(|config| commands::check::run(&config, out)),
        Command::Claim(args) => commands::claim::run(&args),
        Command::Status(args) => commands::status::run(&args, out),
        Command::Ledger(args) => commands::ledger::run(&args, out),
        Command::Service(args) => commands::service::run(args, out),
        Command::Audit(args) => commands::audit::run(&args, out),
        Command::Notice(args) => commands::notice::run(&args, out),
        Command::Sound(args) => commands::sound::run(&args, out),
        Command::Plugin(args) => commands::plugin::run(&args, out),
        Command::SafeOff(config) => commands::safe_off::run(&config.config, out),
        Command::Replay(args) => commands::replay::run(&args, out),
        Command::Manual(command) => manual::run(&command, Cli::command(), out),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<BadUsage>() => {
            Cli::command().error(clap::error::ErrorKind::InvalidValue, error).exit()
        }
        // The reader of the output, such as `head`, has stopped reading.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Only a bare error can be from writing results: every other has been given a context.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().count() == 1 && error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe)
}
