//! Finding a site by its typed name among those that an actor may see, and the sites that a user is limited to.

use clawfleet_language::{Message, message};
use clawfleet_protocol::text::excerpt;

use crate::store::db::Tx;
use crate::store::names::Spellings;
use crate::{Actor, Error, Result, Role, params};

/// A site's number, unless it is archived. A site that the actor may not see is reported as not found.
pub fn find(tx: &mut Tx, by: &Actor, name: &str) -> Result<i64> {
    let site = find_any(tx, by, name)?;
    if tx.one("SELECT archived FROM sites WHERE number = $1", params![site])? {
        return Err(missing(message!("hub-site-name-has-been", name = excerpt(name))));
    }
    Ok(site)
}

/// As [`find`], for reading a site's history.
pub fn find_any(tx: &mut Tx, by: &Actor, name: &str) -> Result<i64> {
    let sql = "SELECT number FROM sites WHERE ($1 = 1 OR number IN LIST($2)) AND name = $3";
    if let Some(site) = tx.optional(sql, by.seeing(params![name.trim()]))? {
        return Ok(site);
    }
    let in_sight =
        tx.all::<String>("SELECT name FROM sites WHERE $1 = 1 OR number IN LIST($2)", by.seeing(params![]))?;
    let stored = Spellings::from_iter(in_sight).find(name)?;
    let stored = stored.ok_or_else(|| missing(message!("hub-there-no-site-name", name = excerpt(name))))?;
    tx.one(sql, by.seeing(params![stored]))
}

fn missing(message: Message) -> Error {
    Error::not_found(message).at("site")
}

/// An [`Actor::sites`] from names. None means the whole fleet.
pub fn limit(tx: &mut Tx, by: &Actor, role: Role, names: &[String]) -> Result<Option<Vec<i64>>> {
    if role == Role::Admin && !names.is_empty() {
        return Err(Error::invalid("sites", message!("hub-admin-has-whole-fleet")));
    }
    let number = |name: &String| match (find_any(tx, by, name), name.strip_prefix('#').map(str::parse::<i64>)) {
        (Err(_), Some(Ok(erased)))
            if !tx.one::<bool>("SELECT COUNT(*) FROM sites WHERE number = $1", params![erased])? =>
        {
            Ok(erased)
        }
        (found, _) => found,
    };
    let sites: Vec<_> = names.iter().map(number).collect::<Result<_>>()?;
    Ok((!sites.is_empty()).then_some(sites))
}

/// The names in an [`Actor::sites`]. A site that release 0.1.0 erased is `#` and its number, because an empty list
/// would mean the whole fleet when it is sent back.
pub fn names(tx: &mut Tx, sites: Option<Vec<i64>>) -> Result<Option<Vec<String>>> {
    let Some(sites) = sites else { return Ok(None) };
    let sql = "SELECT number, name FROM sites WHERE number IN LIST($1) ORDER BY name";
    let named: Vec<(i64, String)> = tx.all(sql, params![sites])?;
    let erased = sites.iter().filter(|site| named.iter().all(|(number, _)| number != *site));
    Ok(Some(named.iter().map(|(_, name)| name.clone()).chain(erased.map(|site| format!("#{site}"))).collect()))
}
