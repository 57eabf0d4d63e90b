//! Claim tokens. Only a token's digest is stored.

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::{Hex, Sha256Sum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::{Tx, from_row};
use crate::time::DAY_MS;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_CARDS: u64 = 10_000;
const MAX_DAYS: u64 = 365;
const MAX_IN_USE: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimToken {
    pub number: i64,
    pub note: String,
    /// How many cards may use it.
    pub cards: u64,
    /// How many have been accepted with it, or wait to be.
    pub used: u64,
    pub author: String,
    pub created_ms: i64,
    pub expires_ms: i64,
    pub revoked: bool,
}

from_row!(ClaimToken { number, note, cards, used, author, created_ms, expires_ms, revoked });

const SELECT: &str = "SELECT number, note, cards, author, created_ms, expires_ms, revoked,
    (SELECT COUNT(*) FROM claims k WHERE k.token = t.number AND (k.rejected = 0 OR k.cabinet IS NOT NULL)) AS used FROM claim_tokens t";

pub(super) fn find(tx: &mut Tx, token: &str) -> Result<Option<ClaimToken>> {
    tx.optional(&format!("{SELECT} WHERE digest = $1"), params![Sha256Sum::digest(token)])
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewClaimToken {
    pub number: i64,
    /// It is shown this once.
    pub token: String,
    pub cards: u64,
    pub expires_ms: i64,
}

/// Makes the token that `clawfleet card` writes to a card. It lets a Pi wait to be accepted, and nothing else.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddClaimToken {
    /// How many cards may use it; 20 unless given.
    pub cards: Option<u64>,
    /// Seconds until it expires; 30 days unless given.
    pub expires_s: Option<u64>,
    #[serde(default)]
    pub note: String,
}

impl Operation for AddClaimToken {
    type Output = NewClaimToken;
    const ROUTE: Route = Route::post("/claim-tokens", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<NewClaimToken> {
        let (cards, lasts_s) = (self.cards.unwrap_or(20), self.expires_s.unwrap_or(30 * 86_400));
        if !(1..=MAX_CARDS).contains(&cards) {
            return Err(Error::invalid(
                "cards",
                Message::untranslated(format!("a token can be for 1 to {MAX_CARDS} cards")),
            ));
        }
        if !(1..=MAX_DAYS * 86_400).contains(&lasts_s) {
            return Err(Error::invalid(
                "expires_s",
                Message::untranslated(format!("a token can last from 1 second to {MAX_DAYS} days")),
            ));
        }
        hub.certifier()?.check().map_err(|why| Error::conflict(Message::untranslated(why)))?;
        let sql = "SELECT COUNT(*) FROM claim_tokens WHERE revoked = 0 AND expires_ms > $1";
        if tx.one::<u64>(sql, params![tx.now])? >= MAX_IN_USE {
            return Err(Error::conflict(Message::untranslated(format!(
                "{MAX_IN_USE} claim tokens are in use, which is the most"
            ))));
        }
        let (token, expires_ms) = (format!("cfclaim_{}", Hex(text::random::<32>()?)), tx.now + lasts_s as i64 * 1000);
        let number = tx.one(
            "INSERT INTO claim_tokens (digest, note, cards, author, created_ms, expires_ms) VALUES ($1, $2, $3, $4, $5, $6) RETURNING number",
            params![Sha256Sum::digest(&token), text::line("note", &self.note)?, cards, by.name, tx.now, expires_ms],
        )?;
        Ok(NewClaimToken { number, token, cards, expires_ms })
    }
}

/// The claim tokens, newest first and without their secrets. One that expired more than 90 days ago is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListClaimTokens {}

impl Operation for ListClaimTokens {
    type Output = Vec<ClaimToken>;
    const ROUTE: Route = Route::get("/claim-tokens", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        tx.all(
            &format!("{SELECT} WHERE expires_ms > $1 ORDER BY number DESC LIMIT 10000"),
            params![tx.now - 90 * DAY_MS],
        )
    }
}

/// Ends a claim token at once. The cards that wait with it can no longer be accepted. Accepted cabinets stay.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeClaimToken {
    pub number: i64,
}

impl Operation for RevokeClaimToken {
    type Output = Done;
    const ROUTE: Route = Route::delete("/claim-tokens/{number}", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        match tx.execute("UPDATE claim_tokens SET revoked = 1 WHERE number = $1", params![self.number])? {
            0 => Err(Error::not_found(message!("claim-no-such-token", number = self.number))),
            _ => Ok(Done {}),
        }
    }
}
