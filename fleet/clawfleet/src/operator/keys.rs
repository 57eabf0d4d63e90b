//! `key`: the keys that the hub signs with.

use anyhow::Result;
use clawfleet_hub::control::keys::{ListKeys, RetireKey, RotateKey, SigningKey};
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::text::counted;

use super::output::{Table, note};
use super::{Group, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the keys, and how many cabinets trust each (the default)
    List,
    /// Make a new key, and have every cabinet trust it in place of the old
    Rotate,
    /// Delete an old key's private half
    Retire {
        number: i64,
        /// Even though cabinets still trust it. Each then needs its config changed by hand
        #[arg(long)]
        force: bool,
    },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListKeys {})?, |keys| print(keys)),
        Action::Rotate => {
            let mut keys = session.change(&RotateKey {})?;
            if session.is_dry {
                // The key of a rehearsal has been thrown away, and nobody must put it in a config.
                keys.drain(..1.min(keys.len()));
                let cabinets = counted(session.get(&GetFleet {})?.cabinets, "cabinet");
                return session.show(&keys, |_| session.say_done(format!("made a new key for {cabinets} to trust")));
            }
            note("Cabinets change to the new key as they connect. Take a backup now: older ones lack it.");
            session.show(&keys, |keys| print(keys))
        }
        Action::Retire { number, force } => session.act(&RetireKey { number, force }, format!("retired key {number}")),
    }
}

fn print(keys: &[SigningKey]) -> Result<()> {
    let mut table = Table::new(&[">key", "made", "state", ">trusted by", "public key"]);
    for (place, SigningKey { number, public_key, created_ms, retired, trusted_by }) in keys.iter().enumerate() {
        let state = match (place, retired) {
            (0, _) => "newest",
            (_, false) => "old",
            (_, true) => "retired",
        };
        table.row(&[number, &words::time(*created_ms), &state, trusted_by, public_key]);
    }
    table.print()
}
