//! Deltas between two stored programs. Making one takes seconds, so it is done outside every transaction, and once.

use std::time::Duration;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::{Delta, FleetFile, Release};
use clawfleet_release::{decompress, make_delta};

use crate::control::chunks;
use crate::store::db::{Json, Tx};
use crate::time::MINUTE_MS;
use crate::{Error, Hub, Result, params};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A delta that ends the hub, by taking all its memory, is not tried for ever.
const MAX_TRIES: u32 = 3;
/// After this, cabinets get the whole program instead.
const WAIT_MS: i64 = 10 * MINUTE_MS;

pub enum DeltaState {
    Pending,
    /// There is none if the hub lacks the base, or if a delta would save nothing.
    Ready(Option<Delta>),
}

/// Asks for the delta that makes `target` from `base`.
pub fn delta_for(tx: &mut Tx, base: Sha256Sum, target: Sha256Sum) -> Result<DeltaState> {
    let sql = "SELECT is_finished = 1 OR wanted_ms < $3, file_hash, file_bytes FROM release_deltas WHERE base = $1 AND target = $2";
    Ok(match tx.optional::<(bool, Option<Sha256Sum>, u64)>(sql, params![base, target, tx.now - WAIT_MS])? {
        Some((true, hash, bytes)) => {
            DeltaState::Ready(hash.map(|hash| Delta { base, file: FleetFile { hash, bytes } }))
        }
        Some(_) => DeltaState::Pending,
        None if base != target && tx.one("SELECT COUNT(*) FROM releases WHERE hash = $1", params![base])? => {
            tx.insert("release_deltas (base, target, wanted_ms)", vec![params![base, target, tx.now]], "")?;
            DeltaState::Pending
        }
        None => DeltaState::Ready(None),
    })
}

/// A stored release and its compressed program.
fn load(tx: &mut Tx, hash: Sha256Sum) -> Result<(Release, Vec<u8>)> {
    let (Json(release), file): (_, Sha256Sum) =
        tx.one("SELECT signed, file_hash FROM releases WHERE hash = $1", params![hash])?;
    let chunks: Vec<Vec<u8>> =
        tx.all("SELECT data FROM release_chunks WHERE hash = $1 ORDER BY start", params![file])?;
    Ok((release, chunks.concat()))
}

impl Hub {
    pub(crate) async fn make_deltas_forever(&self) {
        let mut maker: Option<std::thread::JoinHandle<()>> = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let is_free = self.is_leading() && maker.as_ref().is_none_or(std::thread::JoinHandle::is_finished);
            if is_free && self.blocking(|hub| hub.db().read(next_wanted)).await.is_ok_and(|wanted| wanted.is_some()) {
                let hub = self.clone();
                // The runtime would wait for one of its own threads when the hub stops.
                let make = move || {
                    _ = hub.make_next_delta().inspect_err(|error| tracing::warn!("a delta was not made: {error}"))
                };
                maker = std::thread::Builder::new().spawn(make).ok();
            }
        }
    }

    /// Makes one delta that an update waits for, if there is one. This blocks.
    pub fn make_next_delta(&self) -> Result<()> {
        let Some((base, target)) = self.db().read(next_wanted)? else { return Ok(()) };
        let sql = "UPDATE release_deltas SET tries = tries + 1 WHERE base = $1 AND target = $2";
        self.db().write(|tx| tx.queue(sql, params![base, target]))?;
        let (old, new) = self.db().read(|tx| Ok((load(tx, base)?, load(tx, target)?)))?;
        let unpack =
            |(release, compressed): &(Release, Vec<u8>)| decompress(compressed, release).map_err(Error::unavailable);
        let delta = make_delta(&unpack(&old)?, &unpack(&new)?)
            .map_err(|error| Error::caused("cannot compare two programs", &error))?;
        self.db().write(|tx| {
            let file = (delta.len() < new.1.len()).then(|| chunks::store(tx, "release_chunks", &delta)).transpose()?;
            let sql = "UPDATE release_deltas SET is_finished = 1, file_hash = $3, file_bytes = $4 WHERE base = $1 AND target = $2";
            tx.queue(sql, params![base, target, file.map(|file| file.hash), file.map_or(0, |file| file.bytes)])
        })
    }
}

fn next_wanted(tx: &mut Tx) -> Result<Option<(Sha256Sum, Sha256Sum)>> {
    let sql = "SELECT base, target FROM release_deltas WHERE is_finished = 0 AND tries < $1 ORDER BY wanted_ms LIMIT 1";
    tx.optional(sql, params![MAX_TRIES])
}
