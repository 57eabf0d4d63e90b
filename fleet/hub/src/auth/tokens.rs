//! Tokens for the API. Only a token's digest is stored.

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::{Hex, Sha256Sum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::users::AUTHOR_PREFIX;
use super::{owner_access, site_access};
use crate::store::db::{Json, Tx, Word};
use crate::store::names;
use crate::{Actor, Done, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    /// The only sites that it may see; absent for the whole fleet.
    pub sites: Option<Vec<String>>,
    /// For the role `owner`: the owner whose cabinets they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub created_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    pub name: String,
    /// Shown this once.
    pub token: String,
}

pub fn authenticate(tx: &mut Tx, token: &str) -> Result<Actor> {
    let found = tx.optional("SELECT name, role, sites, owner FROM tokens WHERE digest = $1", params![digest(token)])?;
    let unknown = || {
        Error::new(
            ErrorKind::Unauthenticated,
            Message::untranslated("the hub does not know this token; it may be revoked"),
        )
    };
    found.map(|(name, Word(role), Json(sites), owner)| Actor { name, role, sites, owner }).ok_or_else(unknown)
}

/// A token is 256 random bits, so a fast hash is enough.
fn digest(token: &str) -> Sha256Sum {
    Sha256Sum::digest(token.trim())
}

/// Makes a token. Its name is the author of all that is done with it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddToken {
    pub name: String,
    pub role: Role,
    /// Limits it to these sites. An admin cannot be limited.
    #[serde(default)]
    pub sites: Vec<String>,
    /// For the role `owner`: the owner whose cabinets they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

impl Operation for AddToken {
    type Output = NewToken;
    const ROUTE: Route = Route::post("/tokens", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<NewToken> {
        let name = text::label("name", &self.name)?;
        if name == Actor::HUB {
            return Err(Error::invalid("name", message!("hub-name-name-kept-for", name)));
        }
        if name.to_lowercase().starts_with(AUTHOR_PREFIX) {
            return Err(Error::invalid("name", message!("hub-names-begin-with-prefix", prefix = AUTHOR_PREFIX)));
        }
        let name = names::stored(tx, "tokens", &name)?;
        let (sites, owner) = owner_access::limits(tx, by, self.role, &self.sites, self.owner.as_deref())?;
        let token = format!("cf_{}", Hex(text::random::<32>()?));
        let added = tx.execute(
            "INSERT INTO tokens (name, digest, role, sites, created_ms, owner) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (name) DO NOTHING",
            params![name, digest(&token), Word(self.role), Json(sites), tx.now, owner],
        )?;
        if added == 0 {
            return Err(Error::conflict(message!("hub-there-token-named-name", name)));
        }
        Ok(NewToken { name, token })
    }
}

/// Every token, without its secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTokens {}

impl Operation for ListTokens {
    type Output = Vec<Token>;
    const ROUTE: Route = Route::get("/tokens", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        let rows = tx.all("SELECT name, role, sites, owner, created_ms FROM tokens ORDER BY name", params![])?;
        let token = |(name, Word(role), (Json(sites), owner), created_ms)| {
            Ok(Token {
                name,
                role,
                sites: site_access::names(tx, sites)?,
                owner: owner_access::name(tx, owner)?,
                created_ms,
            })
        };
        rows.into_iter().map(token).collect()
    }
}

/// Ends a token at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: String,
}

impl Operation for RevokeToken {
    type Output = Done;
    const ROUTE: Route = Route::delete("/tokens/{name}", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        let name = names::stored(tx, "tokens", &self.name)?;
        if tx.execute("DELETE FROM tokens WHERE name = $1", params![name])? == 0 {
            return Err(Error::not_found(message!("hub-there-no-token-named", name = text::detail(&self.name))));
        }
        Ok(Done {})
    }
}
