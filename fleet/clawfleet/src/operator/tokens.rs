//! `token`: who may ask the hub, and for what.

use anyhow::Result;
use clawfleet_hub::Role;
use clawfleet_hub::auth::tokens::{AddToken, ListTokens, RevokeToken, Token};

use super::output::Table;
use super::{Group, Session, words};

/// Whom a new token or user is for.
#[derive(Debug, clap::Args)]
pub struct Holder {
    /// The author of all that they do
    pub name: String,
    /// collector, owner, viewer, technician, manager or admin
    #[arg(long)]
    pub role: Role,
    /// Limit them to this site; give it again for more
    #[arg(long)]
    pub site: Vec<String>,
    /// For the role owner: whose cabinets they see
    #[arg(long, value_name = "NAME")]
    pub owner: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the tokens, without their secrets (the default)
    List,
    /// Make one and print it, this once
    Add(Holder),
    /// End one at once
    Revoke { name: String },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListTokens {})?, |tokens| {
            let mut table = Table::new(&["token", "role", "made", "sites"]);
            for Token { name, role, sites, owner, created_ms } in tokens {
                table.row(&[name, role, &words::time(*created_ms), &words::reach(sites.as_deref(), owner.as_deref())]);
            }
            table.print()
        }),
        Action::Add(Holder { name, role, site, owner }) => {
            let made = session.change(&AddToken { name, role, sites: site, owner })?;
            session.reveal(&made, &made.token, &format!("the token of {}, as {role}", made.name))
        }
        Action::Revoke { name } => {
            session.act(&RevokeToken { name: name.clone() }, format!("revoked the token {name}"))
        }
    }
}
