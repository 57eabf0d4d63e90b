//! Finding an owner by a typed name, and the owner whom a user or a token stands for.

use clawfleet_language::message;
use clawfleet_protocol::text::excerpt;

use super::site_access;
use crate::store::db::Tx;
use crate::store::names;
use crate::{Actor, Error, Result, Role, params};

/// An owner finds only themselves. Somebody who is limited to sites finds none, since an owner's cabinets may stand
/// anywhere.
pub fn find(tx: &mut Tx, by: &Actor, name: &str) -> Result<i64> {
    if by.owner.is_none() {
        by.require_whole_fleet("an owner's business")?;
    }
    let missing = || Error::not_found(message!("owners-there-is-none", name = excerpt(name))).at("owner");
    let stored = names::stored(tx, "owners", name)?;
    let found = tx.optional("SELECT number FROM owners WHERE name = $1", params![stored])?;
    found.filter(|number| by.owner.is_none_or(|own| own == *number)).ok_or_else(missing)
}

pub fn name(tx: &mut Tx, owner: Option<i64>) -> Result<Option<String>> {
    owner.map(|owner| tx.one("SELECT name FROM owners WHERE number = $1", params![owner])).transpose()
}

/// The [`Actor::sites`] and the [`Actor::owner`] of a new user or token, from names.
pub fn limits(
    tx: &mut Tx,
    by: &Actor,
    role: Role,
    sites: &[String],
    owner: Option<&str>,
) -> Result<(Option<Vec<i64>>, Option<i64>)> {
    match (role, owner) {
        (Role::Owner, None) => Err(Error::invalid("owner", message!("owners-role-needs-owner"))),
        (Role::Owner, _) if !sites.is_empty() => Err(Error::invalid("sites", message!("owners-have-no-sites"))),
        (Role::Owner, Some(owner)) => Ok((Some(Vec::new()), Some(find(tx, by, owner)?))),
        (_, Some(_)) => Err(Error::invalid("owner", message!("owners-only-with-role"))),
        (_, None) => Ok((site_access::limit(tx, by, role, sites)?, None)),
    }
}
