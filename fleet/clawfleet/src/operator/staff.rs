//! `staff`: the PINs of the cabinets' service menu.

use anyhow::Result;
use clawfleet_hub::control::remote::{AddStaff, ListStaff, NewStaffPin, RemoveStaff, StaffList};

use super::output::{Table, note};
use super::{Group, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the people who have a PIN, and the cabinets that lack the last change (the default)
    List,
    /// Make a PIN and print it, this once. Its cabinets no longer take the PINs of their config files
    Add {
        /// The author of what they do at a cabinet
        name: String,
        /// Only the cabinets at this site take the PIN; give it again for more
        #[arg(long)]
        site: Vec<String>,
    },
    /// Replace a person's PIN, and print the new one
    NewPin { name: String },
    /// Take a person's PIN from every cabinet
    Remove { name: String },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    let made = match action.unwrap_or(Action::List) {
        Action::List => return session.show(&session.get(&ListStaff {})?, print),
        Action::Remove { name } => {
            session.act(&RemoveStaff { name: name.clone() }, format!("removed the PIN of {name}"))?;
            note("A cabinet that is offline still accepts the PIN until it connects. `clawfleet staff` lists those.");
            return Ok(());
        }
        Action::Add { name, site } => session.change(&AddStaff { name, sites: site })?,
        Action::NewPin { name } => session.change(&NewStaffPin { name })?,
    };
    session.reveal(&made, &made.pin, &format!("the PIN of {}", made.name))
}

fn print(StaffList { staff, waiting, unsupported }: &StaffList) -> Result<()> {
    let mut table = Table::new(&["name", "added", "author", "sites"]);
    for member in staff {
        table.row(&[
            &member.name,
            &words::time(member.added_ms),
            &member.author,
            &words::sites(member.sites.as_deref()),
        ]);
    }
    table.print_or("Nobody has a PIN from the office; `clawfleet staff add` makes one.")?;
    for (cabinets, why) in [
        (waiting, "have yet to take the last change"),
        (unsupported, "take PINs only from their config files until they are upgraded"),
    ] {
        if !cabinets.is_empty() {
            note(format!("These {why}: {}", words::some_of(cabinets)));
        }
    }
    Ok(())
}
