//! `owner`: the people who rent or own cabinets.

use anyhow::Result;
use clawfleet_hub::registry::owners::{AddOwner, EditOwner, ListOwners};

use super::output::Table;
use super::{Group, Session};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the owners (the default)
    List,
    /// Add one. `clawfleet edit ID --owner NAME` then gives them a cabinet
    Add {
        name: String,
        /// How to reach them, such as a phone number
        #[arg(long, default_value = "")]
        contact: String,
    },
    /// Rename one, or change their contact
    Edit {
        owner: String,
        /// Their new name
        #[arg(long, required_unless_present = "contact")]
        name: Option<String>,
        /// How to reach them
        #[arg(long)]
        contact: Option<String>,
    },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListOwners {})?, |owners| {
            let mut table = Table::new(&["owner", ">cabinets", "contact"]);
            owners.iter().for_each(|it| table.row(&[&it.name, &it.cabinets, &it.contact]));
            table.print_or("There are no owners; `clawfleet owner add` makes one.")
        }),
        Action::Add { name, contact } => session.show(&session.change(&AddOwner { name, contact })?, |it| {
            session.say_done(format!("added the owner {}", it.name))
        }),
        Action::Edit { owner, name, contact } => {
            session.act(&EditOwner { owner: owner.clone(), name, contact }, format!("changed the owner {owner}"))
        }
    }
}
