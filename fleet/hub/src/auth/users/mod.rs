//! The people who sign in to the console. Nobody sets another's password: a user gets a link, and chooses their own.
//!
//! - `session`: signing in and out, and changing one's password.
//! - `password`: Argon2. `attempts`: limits on guessing.

mod attempts;
mod password;
mod session;

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::{Hex, Sha256Sum};
use clawfleet_protocol::text::excerpt;
pub use password::{MAX_PASSWORD_CHARS, MIN_PASSWORD_CHARS};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use session::{Denial, SESSION_LASTS_MS, Session};

use super::{owner_access, site_access};
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

/// What a user's name follows where they are the author of something. No token's name may begin with it.
pub const AUTHOR_PREFIX: &str = "user:";
/// Where the console takes a sign-in link's secret.
pub const LINK_PATH: &str = "/welcome";
const LINK_LASTS_MS: i64 = 24 * 60 * 60 * 1000;
const MAX_USERS: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    pub role: Role,
    /// The only sites that they may see; absent for the whole fleet.
    pub sites: Option<Vec<String>>,
    /// For the role `owner`: the owner whose cabinets they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub has_password: bool,
    pub created_ms: i64,
    pub signed_in_ms: Option<i64>,
}

/// Signs its user in once, and lets them choose a password.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {
    pub name: String,
    /// The link's path, to append to the hub's URL. The hub returns it only once.
    pub path: String,
    pub expires_ms: i64,
}

/// Phones capitalise the first letter, so case does not count.
fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

pub(crate) fn find(tx: &mut Tx, name: &str) -> Result<i64> {
    let found = tx.optional("SELECT number FROM users WHERE name = $1", params![text::detail(&fold(name))])?;
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-user-name", name = excerpt(name))))
}

fn new_secret() -> Result<(String, Sha256Sum)> {
    let secret = Hex(text::random::<32>()?).to_string();
    let digest = Sha256Sum::digest(&secret);
    Ok((secret, digest))
}

fn refuse_self(by: &Actor, name: &str, what: &str) -> Result<()> {
    if by.name.strip_prefix(AUTHOR_PREFIX) == Some(&fold(name)) {
        return Err(Error::conflict(
            message!("hub-you-cannot-do-to").for_programs(format!("you cannot {what}; ask another admin")),
        ));
    }
    Ok(())
}

/// Every user of the console.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListUsers {}

from_row!(User { name, role: word, has_password, created_ms, signed_in_ms; sites, owner });

impl Operation for ListUsers {
    type Output = Vec<User>;
    const ROUTE: Route = Route::get("/users", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        let rows = tx.all(
            "SELECT sites, owner, name, role, password IS NOT NULL AS has_password, created_ms, signed_in_ms
             FROM users ORDER BY name",
            params![],
        )?;
        let user = |(Json(sites), owner, user)| {
            Ok(User { sites: site_access::names(tx, sites)?, owner: owner_access::name(tx, owner)?, ..user })
        };
        rows.into_iter().map(user).collect()
    }
}

/// Adds a user of the console, and answers with their first sign-in link. They are the author `user:NAME`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddUser {
    /// Case does not count.
    pub name: String,
    pub role: Role,
    /// Limits them to these sites. An admin cannot be limited.
    #[serde(default)]
    pub sites: Vec<String>,
    /// For the role `owner`: the owner whose cabinets they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

impl Operation for AddUser {
    type Output = SignInLink;
    const ROUTE: Route = Route::post("/users", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<SignInLink> {
        let name = text::label("name", &fold(&self.name))?;
        let (sites, owner) = owner_access::limits(tx, by, self.role, &self.sites, self.owner.as_deref())?;
        if tx.one::<u64>("SELECT COUNT(*) FROM users", params![])? >= MAX_USERS {
            return Err(Error::conflict(message!("hub-hub-has-most-users", most = MAX_USERS)));
        }
        let added = tx.execute(
            "INSERT INTO users (name, role, sites, created_ms, owner) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO NOTHING",
            params![name, Word(self.role), Json(sites), tx.now, owner],
        )?;
        if added == 0 {
            let taken = Error::conflict(message!("hub-there-user-name-already", name));
            return Err(taken.at("name"));
        }
        NewSignInLink { name }.run(tx, by, hub)
    }
}

/// Makes a link that signs a user in once within 24 hours, as for a forgotten password. Their last link stops working.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSignInLink {
    pub name: String,
}

impl Operation for NewSignInLink {
    type Output = SignInLink;
    const ROUTE: Route = Route::post("/users/{name}/link", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<SignInLink> {
        let (account, (secret, digest), expires_ms) = (find(tx, &self.name)?, new_secret()?, tx.now + LINK_LASTS_MS);
        tx.execute(
            "INSERT INTO sign_in_links (account, digest, expires_ms) VALUES ($1, $2, $3)
             ON CONFLICT (account) DO UPDATE SET digest = $2, expires_ms = $3",
            params![account, digest, expires_ms],
        )?;
        Ok(SignInLink { name: fold(&self.name), path: format!("{LINK_PATH}?key={secret}"), expires_ms })
    }
}

/// Gives a user another role, other sites or another owner, from their next request on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditUser {
    pub name: String,
    pub role: Option<Role>,
    /// An empty list is the whole fleet.
    pub sites: Option<Vec<String>>,
    /// For the role `owner`: the owner whose cabinets they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

impl Operation for EditUser {
    type Output = Done;
    const ROUTE: Route = Route::post("/users/{name}", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        refuse_self(by, &self.name, "change your own role")?;
        let account = find(tx, &self.name)?;
        let old = actor(tx, account)?;
        let role = self.role.unwrap_or(old.role);
        let is_owner = role == Role::Owner;
        let sites = match self.sites {
            Some(names) => names,
            None if is_owner || role == Role::Admin => Vec::new(),
            None if old.owner.is_some() => return Err(Error::invalid("sites", message!("owners-say-which-sites"))),
            None => site_access::names(tx, old.sites)?.unwrap_or_default(),
        };
        let owner = self.owner.or(owner_access::name(tx, old.owner.filter(|_| is_owner))?);
        let (sites, owner) = owner_access::limits(tx, by, role, &sites, owner.as_deref())?;
        let sql = "UPDATE users SET role = $2, sites = $3, owner = $4 WHERE number = $1";
        tx.execute(sql, params![account, Word(role), Json(sites), owner])?;
        Ok(Done {})
    }
}

/// Removes a user, and signs them out everywhere. What they did stays in the audit log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveUser {
    pub name: String,
}

impl Operation for RemoveUser {
    type Output = Done;
    const ROUTE: Route = Route::delete("/users/{name}", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        refuse_self(by, &self.name, "remove yourself")?;
        let account = find(tx, &self.name)?;
        tx.execute("DELETE FROM sessions WHERE account = $1", params![account])?;
        tx.execute("DELETE FROM sign_in_links WHERE account = $1", params![account])?;
        tx.execute("DELETE FROM subscriptions WHERE account = $1", params![account])?;
        tx.execute("DELETE FROM sign_in_addresses WHERE name = $1", params![fold(&self.name)])?;
        tx.execute("DELETE FROM users WHERE number = $1", params![account]).map(|_| Done {})
    }
}

/// An author as a page names them: a user without the prefix that programs see.
pub fn author_label(author: &str) -> Message {
    message!("language-name", name = author.strip_prefix(AUTHOR_PREFIX).unwrap_or(author)).for_programs(author)
}

/// A user as the author of a request, with the role and the sites that they have now.
pub(crate) fn actor(tx: &mut Tx, account: i64) -> Result<Actor> {
    let (name, Word(role), Json(sites), owner) =
        tx.one::<(String, _, _, _)>("SELECT name, role, sites, owner FROM users WHERE number = $1", params![account])?;
    Ok(Actor { name: format!("{AUTHOR_PREFIX}{name}"), role, sites, owner })
}
