//! `claims`: the new Pis that wait to be accepted, and the tokens on their cards.

use anyhow::Result;
use clawfleet_hub::management::claims::{AcceptClaim, ListClaimTokens, ListClaims, RejectClaim, RevokeClaimToken};

use super::output::{Table, say};
use super::{Group, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the Pis that wait (the default)
    List,
    /// Accept the Pi that shows this code, as a cabinet
    Accept {
        /// The six digits on its display, or in its log
        code: String,
        /// The id that it is to have
        #[arg(value_name = "ID")]
        cabinet: String,
        /// Where it stands
        #[arg(long)]
        site: Option<String>,
        /// What people call it
        #[arg(long)]
        name: Option<String>,
        /// The id is that of a cabinet whose card or Pi has died. The new card gets its totals, credit and calibration
        #[arg(long)]
        replace: bool,
    },
    /// Refuse a Pi that waits, by its number in the list
    Reject { number: i64 },
    /// List the tokens that `clawfleet card` has made
    Tokens,
    /// End a token, by its number. Its cards can no longer be accepted
    RevokeToken { number: i64 },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListClaims {})?, |claims| {
            let mut table = Table::new(&[">number", "code", ">token", "first asked", "last asked", "model"]);
            for claim in claims {
                let (first, last) = (words::time(claim.first_ms), words::time(claim.heard_ms));
                table.row(&[&claim.number, &claim.code.as_deref().unwrap_or("on its display"), &claim.token, &first, &last, &claim.model]);
            }
            table.print_or("No Pi is waiting. One appears here when it starts from a card that `clawfleet card` has prepared.")
        }),
        Action::Accept { code, cabinet, site, name, replace } => {
            session.show(&session.change(&AcceptClaim { code, cabinet, site, name, replace })?, |accepted| {
                session.say_done(format!("accepted it as {}. It starts within a minute", accepted.cabinet))?;
                if !accepted.replaces_card {
                    return Ok(());
                }
                say("It gets the old card's totals, credit and calibration when it connects.")?;
                say("It runs the program of its package; `clawfleet release install` gives it a release again.")?;
                say("The broker takes the old card's certificate until it is given the new revoked.crl; `clawfleet broker-config` says how.")
            })
        }
        Action::Reject { number } => session.act(&RejectClaim { number }, format!("rejected Pi number {number}")),
        Action::Tokens => session.show(&session.get(&ListClaimTokens {})?, |tokens| {
            let mut table = Table::new(&[">token", "made", "author", ">used", ">cards", "expires", "note"]);
            for token in tokens {
                let expires = if token.revoked { "revoked".to_owned() } else { words::time(token.expires_ms) };
                table.row(&[&token.number, &words::time(token.created_ms), &token.author, &token.used, &token.cards, &expires, &token.note]);
            }
            table.print_or("There is no claim token; `clawfleet card` makes one.")
        }),
        Action::RevokeToken { number } => session.act(&RevokeClaimToken { number }, format!("revoked the claim token {number}")),
    }
}
