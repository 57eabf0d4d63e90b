//! Forms that act once, however often they are sent.
//!
//! A form's outcome is stored in the transaction that acts, so a repeat gets the same outcome from any hub. An outcome
//! can hold a new token or a sign-in link. So it is encrypted, under a key that the database does not have.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::message;
use clawfleet_protocol::bytes::Sha256Sum;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::db::Tx;
use crate::time::DAY_MS;
use crate::{Error, Result, params};

const KEEP_MS: i64 = 7 * DAY_MS;

/// One sending of a form, and all its repeats.
#[derive(Clone, Debug)]
pub struct Submission {
    digest: Sha256Sum,
    key: Sha256Sum,
}

impl Submission {
    /// `secret` is the same for each repeat, and nobody but the sender knows it.
    pub fn new(secret: &str) -> Self {
        Self { digest: Sha256Sum::digest(secret), key: Sha256Sum::digest(format!("key {secret}")) }
    }

    /// Its outcome and the time at which it acted, if it has acted within the last week.
    pub fn outcome<T: DeserializeOwned>(&self, tx: &mut Tx) -> Result<Option<(T, i64)>> {
        let sql = "SELECT outcome, time_ms FROM submissions WHERE digest = $1";
        let Some((stored, time_ms)) = tx.optional::<(String, i64)>(sql, params![self.digest])? else { return Ok(None) };
        // Release 0.1.0 stored only that a form had acted.
        if stored.is_empty() {
            return Err(Error::conflict(message!("hub-form-has-acted-already")));
        }
        let mut bytes = BASE64_STANDARD.decode(stored).map_err(unreadable)?;
        let json = self.cipher()?.open_in_place(nonce(time_ms), Aad::empty(), &mut bytes).map_err(unreadable)?;
        Ok(Some((serde_json::from_slice(json)?, time_ms)))
    }

    /// Does `work` and stores its outcome, unless an outcome is stored already. `tx` must be a write.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        tx: &mut Tx,
        work: impl FnOnce(&mut Tx) -> Result<T>,
    ) -> Result<T> {
        tx.execute("DELETE FROM submissions WHERE time_ms < $1", params![tx.now - KEEP_MS])?;
        if let Some((outcome, _)) = self.outcome(tx)? {
            return Ok(outcome);
        }
        let outcome = work(tx)?;
        let mut bytes = serde_json::to_vec(&outcome)?;
        self.cipher()?.seal_in_place_append_tag(nonce(tx.now), Aad::empty(), &mut bytes).map_err(unreadable)?;
        let row = params![self.digest, tx.now, BASE64_STANDARD.encode(bytes)];
        tx.insert("submissions (digest, time_ms, outcome)", vec![row], "").map(|()| outcome)
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.key.0).map(LessSafeKey::new).map_err(unreadable)
    }
}

/// The time is a safe nonce, because a key is used again only after its outcome has been deleted, which is much later.
fn nonce(time_ms: i64) -> Nonce {
    let mut bytes = [0; NONCE_LEN];
    bytes[..8].copy_from_slice(&time_ms.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the outcome of a form cannot be read or stored: {error}"))
}
