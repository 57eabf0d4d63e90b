//! `user`: the people who sign in to the console. A password is chosen there, and never typed here.

use anyhow::Result;
use clawfleet_hub::Role;
use clawfleet_hub::auth::users::{AddUser, EditUser, ListUsers, NewSignInLink, RemoveUser, SignInLink, User};

use super::output::Table;
use super::tokens::Holder;
use super::{Group, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the users (the default)
    List,
    /// Add one, and print the link with which they sign in and choose a password
    Add(Holder),
    /// Print a new sign-in link, as for a forgotten password
    Link { name: String },
    /// Give one another role, or other sites
    #[command(group(clap::ArgGroup::new("edits").required(true).multiple(true)))]
    Edit {
        name: String,
        /// collector, owner, viewer, technician, manager or admin
        #[arg(long, group = "edits")]
        role: Option<Role>,
        /// Limit them to this site in place of their others; give it again for more
        #[arg(long, group = "edits")]
        site: Option<Vec<String>>,
        /// Let them see the whole fleet
        #[arg(long, group = "edits", conflicts_with = "site")]
        all_sites: bool,
        /// For the role owner: whose cabinets they see
        #[arg(long, group = "edits", value_name = "NAME")]
        owner: Option<String>,
    },
    /// Remove one, and sign them out everywhere
    Remove { name: String },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListUsers {})?, |users| {
            let mut table = Table::new(&["user", "role", "last signed in", "sites"]);
            for User { name, role, sites, owner, signed_in_ms, .. } in users {
                let signed_in = signed_in_ms.map_or_else(|| "never".to_owned(), words::time);
                table.row(&[name, role, &signed_in, &words::reach(sites.as_deref(), owner.as_deref())]);
            }
            table.print_or("There are no users; `clawfleet user add` makes one.")
        }),
        Action::Add(Holder { name, role, site, owner }) => {
            reveal(&session.change(&AddUser { name, role, sites: site, owner })?, session)
        }
        Action::Link { name } => reveal(&session.change(&NewSignInLink { name })?, session),
        Action::Edit { name, role, site, all_sites, owner } => {
            let sites = site.or(all_sites.then(Vec::new));
            session.act(&EditUser { name: name.clone(), role, sites, owner }, format!("changed the user {name}"))
        }
        Action::Remove { name } => session.act(&RemoveUser { name: name.clone() }, format!("removed the user {name}")),
    }
}

fn reveal(link: &SignInLink, session: &Session) -> Result<()> {
    let what = format!("a link that signs {} in once, until {}", link.name, words::time(link.expires_ms));
    session.reveal(link, &format!("{}{}", session.url, link.path), &what)
}
