//! Answering a Pi that asks to join.

use clawfleet_language::Message;
use clawfleet_protocol::claim::{ClaimAnswer, ClaimRequest, Membership};
use clawfleet_protocol::text::clip;
use clawfleet_protocol::topic::Name;

use super::tokens;
use crate::control::key_ring::KeyRing;
use crate::request::hub::Credentials;
use crate::store::db::{Json, Tx, from_row};
use crate::time::{DAY_MS, MINUTE_MS};
use crate::{Error, ErrorKind, Hub, Result, params, text};

const CODE_DIGITS: usize = 6;
/// A waiting Pi asks every few seconds, and is noted as heard only this often.
const NOTE_EVERY_MS: i64 = MINUTE_MS / 2;
/// A card that has been silent this long has been written again, and no longer counts against its token.
const FORGET_AFTER_MS: i64 = 7 * DAY_MS;

struct Stored {
    number: i64,
    token: i64,
    code: String,
    heard_ms: i64,
    rejected: bool,
    /// These two are of the cabinet that it was accepted as.
    id: Option<Name>,
    revoked: Option<bool>,
    credentials: Option<Json<Credentials>>,
}

from_row!(Stored { number, token, code, heard_ms, rejected, id, revoked, credentials });

enum Standing {
    /// It must be stored under this token.
    NotStored(i64),
    Waiting(String),
    Accepted {
        claim: i64,
        id: Name,
        credentials: Option<Credentials>,
    },
}

fn refuse<T>(why: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Forbidden, Message::untranslated(why)))
}

fn standing(tx: &mut Tx, request: &ClaimRequest) -> Result<Standing> {
    let Some(token) = tokens::find(tx, &request.token)? else {
        return refuse("the hub does not know the card's token");
    };
    let stored: Option<Stored> = tx.optional(
        "SELECT k.number, k.token, k.code, k.heard_ms, k.rejected, k.credentials, c.id, c.revoked
         FROM claims k LEFT JOIN cabinets c ON c.number = k.cabinet WHERE k.public_key = $1",
        params![request.key],
    )?;
    match stored {
        Some(Stored { rejected: true, .. } | Stored { revoked: Some(true), .. }) => {
            refuse("the office has rejected this card; write it again")
        }
        Some(Stored { number, id: Some(id), credentials, .. }) => {
            Ok(Standing::Accepted { claim: number, id, credentials: credentials.map(|Json(credentials)| credentials) })
        }
        _ if token.revoked => refuse("the card's token has been revoked; prepare the card again"),
        _ if token.expires_ms <= tx.now => refuse("the card's token has expired; prepare the card again"),
        Some(known) if known.token == token.number && tx.now - known.heard_ms < NOTE_EVERY_MS => {
            Ok(Standing::Waiting(known.code))
        }
        Some(known) if known.token == token.number => Ok(Standing::NotStored(token.number)),
        _ if token.used >= token.cards => {
            refuse("as many cards as its token allows have been used; prepare the card again")
        }
        _ => Ok(Standing::NotStored(token.number)),
    }
}

/// Stores a claim, and returns its code.
fn note(tx: &mut Tx, token: i64, request: &ClaimRequest) -> Result<String> {
    loop {
        let code = text::random_digits(CODE_DIGITS)?;
        // An accepted claim keeps its code, so that a repeated acceptance cannot reach another Pi.
        if !tx.one::<bool>("SELECT COUNT(*) FROM claims WHERE code = $1", params![code])? {
            return tx.one(
                "INSERT INTO claims (token, public_key, code, model, first_ms, heard_ms) VALUES ($1, $2, $3, $4, $5, $5)
                 ON CONFLICT (public_key) DO UPDATE SET token = $1, heard_ms = $5 RETURNING code",
                params![token, request.key, code, text::detail(&clip(&request.model, 64)), tx.now],
            );
        }
    }
}

impl Hub {
    /// Answers one request of a new Pi. It is safe to repeat. This blocks.
    pub fn take_claim(&self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        let standing = match self.db().read(|tx| standing(tx, request))? {
            Standing::NotStored(_) => self.db().write(|tx| match standing(tx, request)? {
                Standing::NotStored(token) => note(tx, token, request).map(Standing::Waiting),
                other => Ok(other),
            })?,
            other => other,
        };
        let (claim, id, credentials) = match standing {
            Standing::Accepted { claim, id, credentials } => (claim, id, credentials),
            Standing::Waiting(code) => return Ok(ClaimAnswer::Waiting { code }),
            Standing::NotStored(_) => return Err(Error::unavailable("the claim was not stored")),
        };
        let Credentials { broker, certificate, authority } = match credentials {
            Some(credentials) => credentials,
            None => self.db().write(|tx| self.certify(tx, claim, &id, request))?,
        };
        let (fleet, fleet_key) = (self.fleet().clone(), self.db().read(KeyRing::load)?.newest().public());
        Ok(ClaimAnswer::Accepted(Box::new(Membership { id, fleet, fleet_key, broker, certificate, authority })))
    }

    /// A new certificate revokes the one before it, so two requests at once must not both make one.
    fn certify(&self, tx: &mut Tx, claim: i64, id: &Name, request: &ClaimRequest) -> Result<Credentials> {
        if let Some(Json(credentials)) =
            tx.one("SELECT credentials FROM claims WHERE number = $1 FOR UPDATE", params![claim])?
        {
            return Ok(credentials);
        }
        let credentials = self.certifier()?.certify(id, &request.key).map_err(|why| {
            tracing::warn!("the certificate of {id} cannot be made: {why}");
            Error::unavailable("the hub cannot make a certificate now; its log says why")
        })?;
        tx.queue("UPDATE claims SET credentials = $2 WHERE number = $1", params![claim, Json(&credentials)])
            .map(|()| credentials)
    }
}

pub fn prune(tx: &mut Tx) -> Result<()> {
    // A Pi that was rejected would come back for as long as its token lasts.
    let sql = "DELETE FROM claims WHERE cabinet IS NULL AND heard_ms < $1
                AND (rejected = 0 OR token IN (SELECT number FROM claim_tokens WHERE expires_ms <= $2 OR revoked = 1))";
    tx.queue(sql, params![tx.now - FORGET_AFTER_MS, tx.now])
}
