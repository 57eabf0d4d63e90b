//! `release`: new versions of the daemon, from the signing key to the cabinets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clawfleet_hub::control::releases::{AddRelease, ListReleases, RemoveRelease};
use clawfleet_hub::control::rollout::{Guards, InstallRelease, Installation};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::text::counted;
use clawfleet_protocol::release::Label;
use clawfleet_release::MAX_BUNDLE_BYTES;

use super::change::{self, TARGET};
use super::output::{Table, note, say};
use super::{Changing, Group, Session, input, release_files, rollout, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the releases that the hub holds (the default)
    List,
    /// Write a new release.key and release.pub. It needs no hub
    Keygen {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Make a signed bundle of a program. It needs no hub
    Sign(release_files::Sign),
    /// Give the hub a bundle. No cabinet gets it until it is installed
    Add { bundle: PathBuf },
    /// Install a release in waves. A cabinet on which it does not work goes back by itself
    Install(Install),
    /// Delete a release that no cabinet runs
    Remove {
        #[arg(value_name = "V")]
        label: String,
    },
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "To go back, install the older release. `clawfleet rollout` lists, pauses and rolls back installations."
)]
pub struct Install {
    #[arg(help = TARGET)]
    target: Target,
    /// The release's label, or "package" for the program of the cabinet's Debian package
    #[arg(value_name = "V")]
    release: Label,
    /// Follow it to its end; exit 1 if any cabinet refuses it or goes back
    #[arg(long, alias = "watch")]
    wait: bool,
    /// Why, for the list of rollouts
    #[arg(long)]
    note: Option<String>,
    /// How many cabinets have it after each wave. A last wave takes the rest
    #[arg(long, default_value_t = Guards::for_release().waves)]
    waves: String,
    /// How long each wave but the last is watched after its trials, in seconds or as 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value_t = Guards::for_release().soak_s)]
    soak: u32,
    /// How long a cabinet that stays online may take to download and try it
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value_t = Guards::for_release().report_within_s)]
    report_within: u32,
    /// How many cabinets may fail before all go back
    #[arg(long, value_name = "COUNT", default_value_t = Guards::for_release().max_failures)]
    max_failures: u32,
}

pub fn run(command: Changing<Group<Action>>) -> Result<()> {
    match command.without_hub() {
        (Group { action: Some(Action::Keygen { folder }) }, is_json, is_dry) => {
            release_files::keygen(folder, is_json, is_dry)
        }
        (Group { action: Some(Action::Sign(args)) }, is_json, is_dry) => release_files::sign(args, is_json, is_dry),
        _ => command.run(|Group { action }, session| match action {
            Some(Action::Add { bundle }) => add(&bundle, session),
            Some(Action::Install(args)) => install(args, session),
            Some(Action::Remove { label }) => {
                session.act(&RemoveRelease { name: label.clone() }, format!("removed release {label}"))
            }
            _ => list(session),
        }),
    }
}

fn list(session: &Session) -> Result<()> {
    session.show(&session.get(&ListReleases {})?, |releases| {
        let mut table = Table::new(&["release", "architecture", "hash", ">bytes", ">cabinets", "added", "author"]);
        for it in releases {
            let (hash, added) = (format!("{:.12}", it.hash), words::time(it.added_ms));
            table.row(&[&it.label, &it.architecture, &hash, &it.compressed_bytes, &it.cabinets, &added, &it.author]);
        }
        table.print_or("The hub holds no release; `clawfleet release add` gives it one.")
    })
}

fn add(path: &Path, session: &Session) -> Result<()> {
    let bundle = input::read(path, MAX_BUNDLE_BYTES, "give the bundle that `clawfleet release sign` wrote")?;
    let added = session.change(&AddRelease::new(&bundle)).with_context(|| path.display().to_string())?;
    session.show(&added, |added| {
        session.say_done(format!("added release {} for {}", added.label, added.architecture))?;
        note(format!("To install it: clawfleet release install fleet {}", added.label));
        Ok(())
    })
}

fn install(args: Install, session: &Session) -> Result<()> {
    let Install { target, release, wait, note, waves, soak: soak_s, report_within: report_within_s, max_failures } =
        args;
    let guards = Guards { waves, soak_s, report_within_s, max_failures, ..Guards::for_release() };
    let started =
        session.change(&InstallRelease { target, release: release.clone(), note: note.unwrap_or_default(), guards })?;
    let is_waiting = wait && !session.is_dry;
    let watched = started.rollout.filter(|_| is_waiting);
    // With --json there is one document: how it ended, if that is waited for.
    if !(watched.is_some() && session.is_json) {
        session.show(&started, |started| print_start(started, &release, session))?;
    }
    watched.map_or(Ok(()), |number| rollout::watch(number, session))?;
    let left_out = change::exceptions(&started.left_out).join("; ");
    ensure!(!is_waiting || left_out.is_empty(), "release {release} was {left_out}");
    Ok(())
}

fn print_start(
    Installation { rollout, waves, unchanged, left_out }: &Installation,
    release: &Label,
    session: &Session,
) -> Result<()> {
    if *unchanged > 0 {
        say(format!("Release {release} is on {} already.", counted(*unchanged, "cabinet")))?;
    }
    for group in left_out {
        say(format!("Left out: {} ({})", words::some_of(&group.cabinets), group.reason))?;
    }
    let (Some(number), Some(total)) = (rollout, waves.last()) else { return Ok(()) };
    let name = if session.is_dry { "a rollout".to_owned() } else { format!("rollout {number}") };
    let sizes = Vec::from_iter(waves.iter().map(u64::to_string)).join(", then ");
    let waves = if waves.len() > 1 { format!(", in waves that reach {sizes} of them") } else { String::new() };
    session.say_done(format!("started {name} of release {release} for {}{waves}", counted(*total, "cabinet")))
}
