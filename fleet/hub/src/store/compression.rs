//! Moves old entries into compressed blocks, or back into rows once compression has been turned off.
//!
//! Each step moves one block in the caller's transaction, so an entry is always in exactly one place.

use clawfleet_language::Message;
use clawfleet_protocol::entry::Envelope;

use super::db::{COMPRESS_AFTER_DAYS, Tx};
use super::{blocks, entries};
use crate::time::DAY_MS;
use crate::{Error, Result, params};

/// A block is made once this many entries in a row are old enough. Fewer go into it if they are large.
const BLOCK_ENTRIES: u64 = 1000;

/// The age in days at which entries are compressed, or 0 for never.
pub fn after_days(tx: &mut Tx) -> Result<u32> {
    Ok(tx.meta(COMPRESS_AFTER_DAYS)?.unwrap_or(0))
}

/// The chains that have something to move. With `only`, no other chain is looked at.
pub fn due(tx: &mut Tx, only: Option<i64>) -> Result<Vec<i64>> {
    let (days, of_chain) = (after_days(tx)?, if only.is_some() { "s.number = $1" } else { "$1 IS NULL" });
    if days == 0 {
        let sql = format!(
            "SELECT number FROM strands s WHERE {of_chain} AND EXISTS (SELECT 1 FROM entry_blocks WHERE strand = s.number)"
        );
        return tx.all(&sql, params![only]);
    }
    // An entry whose clock was years ahead must not hold up all those after it.
    let sql = format!(
        "SELECT s.number FROM strands s WHERE {of_chain} AND (SELECT CASE WHEN time_ms BETWEEN $3 AND $4 THEN 0 ELSE 1 END
         FROM entries WHERE strand = s.number AND seq = $2 + (SELECT MIN(seq) FROM entries WHERE strand = s.number)) = 1"
    );
    tx.all(&sql, params![only, BLOCK_ENTRIES - 1, tx.now - i64::from(days) * DAY_MS, tx.now + DAY_MS])
}

/// Moves one block of a chain, if one is due. Returns whether it did.
pub fn step(tx: &mut Tx, chain: i64) -> Result<bool> {
    if due(tx, Some(chain))?.is_empty() {
        return Ok(false);
    }
    if after_days(tx)? == 0 { expand_newest(tx, chain) } else { compress_oldest(tx, chain) }.map(|()| true)
}

/// Moves a chain's oldest rows into one block, whatever their age.
pub fn compress_oldest(tx: &mut Tx, chain: i64) -> Result<()> {
    let sql = "SELECT seq, line FROM entries WHERE strand = $1 ORDER BY seq LIMIT $2";
    let (mut lines, mut bytes) = (tx.all::<entries::Line>(sql, params![chain, BLOCK_ENTRIES])?, 0);
    lines.retain(|(_, line)| {
        let has_room = bytes < blocks::FULL_BYTES;
        bytes += line.len() + 1;
        has_room
    });
    let Some((&(first_seq, _), &(last_seq, _))) = lines.first().zip(lines.last()) else { return Ok(()) };
    let block = blocks::encode(&Vec::from_iter(lines.iter().map(|(_, line)| line.as_str())))?;
    // The rows are about to be deleted, so the block must be seen to give them back.
    if blocks::decode(first_seq, &block)? != lines {
        let problem = format!(
            "entries {first_seq} to {last_seq} of strand {chain} have a gap or are damaged, so they stay as rows"
        );
        return Err(Error::conflict(Message::untranslated(problem)));
    }
    tx.queue(
        "INSERT INTO entry_blocks (strand, first_seq, last_seq, lines) VALUES ($1, $2, $3, $4)",
        params![chain, first_seq, last_seq, block],
    )?;
    tx.queue("DELETE FROM entries WHERE strand = $1 AND seq <= $2", params![chain, last_seq])
}

fn expand_newest(tx: &mut Tx, chain: i64) -> Result<()> {
    let sql = "SELECT first_seq, last_seq, lines FROM entry_blocks WHERE strand = $1 ORDER BY last_seq DESC LIMIT 1";
    let (first_seq, last_seq, block): (u64, u64, Vec<u8>) = tx.one(sql, params![chain])?;
    let row = |(seq, line): entries::Line| {
        let Envelope { time_ms, .. } = serde_json::from_str(&line)?;
        Ok(params![chain, seq, time_ms, entries::kind(&line), line])
    };
    let rows = blocks::decode(first_seq, &block)?.into_iter().map(row).collect::<Result<_>>()?;
    tx.insert("entries (strand, seq, time_ms, kind, line)", rows, "")?;
    tx.queue("DELETE FROM entry_blocks WHERE strand = $1 AND last_seq = $2", params![chain, last_seq])
}
