//! What each cabinet's version supports, as it last announced it.

use std::collections::HashMap;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;

use super::CabinetMode;
use crate::store::db::{Json, Tx, Word};
use crate::{Result, params};

/// What a status announces, ready to be stored.
#[derive(Clone, Debug, Default)]
pub struct Announced {
    /// It is empty for a cabinet that announces nothing.
    pub digest: String,
    json: String,
    mode: CabinetMode,
}

impl Announced {
    pub fn new(capabilities: Option<&Capabilities>) -> Self {
        capabilities.map_or_else(Self::default, |capabilities| {
            let json = serde_json::json!(capabilities).to_string();
            Self { digest: Hex::<16>::digest(&json).to_string(), json, mode: capabilities.mode().into() }
        })
    }

    /// Gives them to a cabinet, and has its settings worked out again.
    pub fn store(&self, tx: &mut Tx, cabinet: i64) -> Result<()> {
        if !self.digest.is_empty() {
            let sql = "INSERT INTO capabilities (digest, announced) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            tx.queue(sql, params![&self.digest, &self.json])?;
        }
        let sql = "UPDATE cabinets SET capabilities = $2, mode = $3 WHERE number = $1";
        tx.queue(sql, params![cabinet, &self.digest, Word(self.mode)])?;
        tx.queue("UPDATE desired SET outdated = 1 WHERE cabinet = $1", params![cabinet])
    }
}

/// Some cabinets' capabilities, by their digests.
#[derive(Debug)]
pub struct ByDigest {
    announced: HashMap<String, Capabilities>,
    unannounced: Capabilities,
}

impl ByDigest {
    pub fn load<'a>(tx: &mut Tx, digests: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let digests = std::collections::BTreeSet::from_iter(digests).into_iter().cloned().collect::<Vec<_>>();
        let rows = tx.all("SELECT digest, announced FROM capabilities WHERE digest IN LIST($1)", params![digests])?;
        let announced = rows.into_iter().map(|(digest, Json(capabilities))| (digest, capabilities)).collect();
        Ok(Self { announced, unannounced: Capabilities::release_0_1() })
    }

    pub fn get(&self, digest: &str) -> &Capabilities {
        self.announced.get(digest).unwrap_or(&self.unannounced)
    }
}

pub fn of(tx: &mut Tx, cabinet: i64) -> Result<Capabilities> {
    let digest: String = tx.one("SELECT capabilities FROM cabinets WHERE number = $1", params![cabinet])?;
    Ok(ByDigest::load(tx, [&digest])?.get(&digest).clone())
}

/// Drops the announcements that no cabinet makes any more.
pub fn prune(tx: &mut Tx) -> Result<()> {
    tx.queue("DELETE FROM capabilities WHERE digest NOT IN (SELECT capabilities FROM cabinets)", params![])
}
