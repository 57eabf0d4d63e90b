//! `plugin`: policy files for the hub to send out. None of their code runs here.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clawfleet_hub::control::plugins::{AddPlugin, ListPlugins, Plugin};
use clawfleet_protocol::message::MAX_PLUGIN_BYTES;

use super::output::{Table, note};
use super::words::{self, HASH_DIGITS};
use super::{Group, Session, input};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the files that the hub holds (the default)
    List,
    /// Give the hub a policy's .so, built for the cabinets. None gets it until a change sets plugin.NAME
    Add {
        file: PathBuf,
        /// The policy's name in settings [default: NAME, from NAME.so, libNAME.so or libclawfleet_NAME.so]
        #[arg(long)]
        name: Option<String>,
    },
}

fn short_hash(plugin: &Plugin) -> String {
    plugin.hash.to_string().chars().take(HASH_DIGITS).collect()
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListPlugins {})?, |plugins| {
            let mut table = Table::new(&["plugin", "hash", ">bytes", "added", "author"]);
            for plugin in plugins {
                let added = words::time(plugin.added_ms);
                table.row(&[&plugin.name, &short_hash(plugin), &plugin.bytes, &added, &plugin.author]);
            }
            table.print_or("The hub holds no plugin file. The bundled policies need none.")
        }),
        Action::Add { file, name } => add(&file, name, session),
    }
}

fn add(path: &Path, name: Option<String>, session: &Session) -> Result<()> {
    let (shown, bytes) = (path.display(), input::read(path, MAX_PLUGIN_BYTES, "build it with --release")?);
    let name = name.or_else(|| clawfleet_host::name_of(path));
    let name = name.with_context(|| format!("{shown} is not named NAME.so or libNAME.so; give the policy's --name"))?;
    session.show(&session.change(&AddPlugin::new(name, &bytes))?, |plugin| {
        let (name, hash) = (&plugin.name, short_hash(plugin));
        session.say_done(format!("added {name} as {hash}, of {} bytes", plugin.bytes))?;
        note(format!("To run it: clawfleet rollout start fleet plugin.{name}={hash} payout.policy={name}"));
        Ok(())
    })
}
