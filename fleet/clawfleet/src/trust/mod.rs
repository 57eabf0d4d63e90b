//! Who may speak to the broker.
//!
//! - `broker_config`, `card`, `enroll`, `revoke`: the commands. `certifier`: the hub's part in a card's first start.
//! - `boot_partition`, `network`: the files on a card.
//! - `register`: what has been given out. `authority`: certificates. `mosquitto`: the broker's files.
//! - `list`: the cabinets to enroll. `profile`: their rules. `config`: their `cabinet.toml`.
//! - `template`: the config that it starts from. `starting`: the settings that are chosen for it.
//! - `files`: writing all of those.

mod authority;
mod boot_partition;
mod broker_config;
mod broker_setup;
mod card;
mod certifier;
mod config;
mod enroll;
mod files;
mod list;
mod mosquitto;
mod network;
mod profile;
mod register;
mod revoke;
mod starting;
mod template;

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
pub use certifier::FolderCertifier;
use serde::Serialize;
use starting::Chosen;

use crate::operator::Changing;
use crate::operator::output::{self, Table, say};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write Mosquitto's config, ACL and certificate, and each hub's certificate
    BrokerConfig(broker_config::Args),
    /// Prepare a new SD card, so that its Pi installs the daemon and asks to join the fleet
    Card(Changing<card::Args>),
    /// Make the key, certificate and config of new cabinets
    Enroll(enroll::Args),
    /// Shut a stolen Pi out of the broker and the hub
    Revoke(revoke::Args),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::BrokerConfig(args) => broker_config::run(args),
        Command::Card(args) => args.run(card::run),
        Command::Enroll(args) => enroll::run(args),
        Command::Revoke(args) => revoke::run(args),
    }
}

/// What the commands that work on the hub's folder take.
#[derive(Debug, clap::Args)]
struct CommonArgs {
    /// The hub's folder. The certificate authority is in its tls/
    #[arg(long, value_name = "DIR", env = "CLAWFLEET_DATA")]
    data: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Show what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// What a command did, as JSON or in words.
trait Report: Serialize {
    fn print_result(&self, place: &CommonArgs) -> Result<()>;
}

impl CommonArgs {
    fn lock(&self) -> Result<Option<File>> {
        (!self.dry_run).then(|| register::lock(&self.data)).transpose()
    }

    fn print(&self, report: &impl Report) -> Result<()> {
        if !self.json {
            return report.print_result(self);
        }
        let mut result = serde_json::to_value(report)?;
        if self.dry_run {
            result["dry_run"] = true.into();
        }
        output::json(&result)
    }

    fn print_authority(&self, is_new: bool) -> Result<()> {
        let (verb, folder) = (if self.dry_run { "Would make" } else { "Made" }, register::folder(&self.data));
        let line =
            format!("{verb} a new certificate authority in {}. Keep it secret, and back it up.", folder.display());
        if is_new { say(line) } else { Ok(()) }
    }
}

/// Commands for a person to run.
fn print_steps(heading: &str, commands: &[impl AsRef<str>]) -> Result<()> {
    if !commands.is_empty() {
        say("")?;
        say(heading)?;
    }
    commands.iter().try_for_each(|command| say(format!("  {}", command.as_ref())))
}

fn print_broker_steps(commands: &[String], notes: &[String]) -> Result<()> {
    print_steps("On the broker's machine, with the new files:", commands)?;
    if !notes.is_empty() {
        say("")?;
    }
    notes.iter().try_for_each(say)
}

/// `advice` says where to check them.
fn print_chosen(advice: &str, chosen: &[Chosen]) -> Result<()> {
    if chosen.is_empty() {
        return Ok(());
    }
    say("")?;
    say(format!("These settings were chosen for you. {advice} before a cabinet takes money:"))?;
    let mut table = Table::default();
    chosen.iter().for_each(|Chosen { key, meaning, .. }| table.row(&[&"", key, meaning]));
    table.print()
}
