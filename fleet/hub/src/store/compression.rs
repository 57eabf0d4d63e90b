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

/// The chains that may have something to move. This reads one row of each chain.
pub fn due(tx: &mut Tx) -> Result<Vec<i64>> {
    let days = after_days(tx)?;
    due_among(tx, None, days)
}

/// With `only`, no other chain is looked at.
fn due_among(tx: &mut Tx, only: Option<i64>, days: u32) -> Result<Vec<i64>> {
    let of_chain = if only.is_some() { "s.number = $1" } else { "$1 IS NULL" };
    if days == 0 {
        let sql = format!(
            "SELECT number FROM strands s WHERE {of_chain} AND EXISTS (SELECT 1 FROM entry_blocks WHERE strand = s.number)"
        );
        return tx.all(&sql, params![only]);
    }
    let sql = format!(
        "SELECT s.number FROM strands s WHERE {of_chain} AND (SELECT CASE WHEN time_ms BETWEEN $3 AND $4 THEN 0 ELSE 1 END
         FROM entries WHERE strand = s.number AND seq = $2 + (SELECT MIN(seq) FROM entries WHERE strand = s.number)) = 1"
    );
    let (from, to) = recent_times(tx.now, days);
    tx.all(&sql, params![only, BLOCK_ENTRIES - 1, from, to])
}

/// The first and the last time that count as recent. An entry that is more than a day in the future had a wrong clock.
/// It does not count as recent, because it would otherwise delay the compression of all later entries for years.
fn recent_times(now: i64, days: u32) -> (i64, i64) {
    (now - i64::from(days) * DAY_MS, now + DAY_MS)
}

/// Whether no entry of the chain's next block is recent, and its last entry or a later one is old.
fn is_next_block_old(tx: &mut Tx, chain: i64, days: u32) -> Result<bool> {
    let sql = "SELECT MIN(seq) + $2 FROM entries WHERE strand = $1";
    let last: u64 = tx.one(sql, params![chain, BLOCK_ENTRIES - 1])?;
    let sql = "SELECT CASE WHEN EXISTS (SELECT 1 FROM entries WHERE strand = $1 AND seq <= $2 AND time_ms BETWEEN $3 AND $4) THEN 0
               WHEN EXISTS (SELECT 1 FROM entries WHERE strand = $1 AND seq >= $2 AND time_ms < $3) THEN 1 ELSE 0 END";
    let (from, to) = recent_times(tx.now, days);
    tx.one(sql, params![chain, last, from, to])
}

/// Moves one block of a chain, if one is due. Returns whether it did.
pub fn step(tx: &mut Tx, chain: i64) -> Result<bool> {
    let days = after_days(tx)?;
    if due_among(tx, Some(chain), days)?.is_empty() {
        return Ok(false);
    }
    match days {
        0 => expand_newest(tx, chain)?,
        _ if is_next_block_old(tx, chain, days)? => compress_oldest(tx, chain)?,
        _ => return Ok(false),
    }
    Ok(true)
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
    let block = encode_and_check(first_seq, &lines).or_else(|error| {
        let place = entries::describe_range(tx, chain, first_seq, last_seq)?;
        let problem = format!("{place} have a gap or are damaged, so they stay as rows: {}", error.message);
        Err(Error::conflict(Message::untranslated(problem)))
    })?;
    tx.queue(
        "INSERT INTO entry_blocks (strand, first_seq, last_seq, lines) VALUES ($1, $2, $3, $4)",
        params![chain, first_seq, last_seq, block],
    )?;
    tx.queue("DELETE FROM entries WHERE strand = $1 AND seq <= $2", params![chain, last_seq])
}

/// Makes a block, and checks that it decodes to the same entries, because the caller then deletes their rows.
fn encode_and_check(first_seq: u64, lines: &[entries::Line]) -> Result<Vec<u8>> {
    let block = blocks::encode(&Vec::from_iter(lines.iter().map(|(_, line)| line.as_str())))?;
    if blocks::decode(first_seq, &block)? != lines {
        return Err(Error::unavailable("their block does not give the same entries back"));
    }
    Ok(block)
}

fn expand_newest(tx: &mut Tx, chain: i64) -> Result<()> {
    let sql = "SELECT first_seq, last_seq, lines FROM entry_blocks WHERE strand = $1 ORDER BY last_seq DESC LIMIT 1";
    let block: entries::Block = tx.one(sql, params![chain])?;
    let row = |(seq, line): entries::Line| {
        let Envelope { time_ms, .. } = serde_json::from_str(&line)?;
        Ok(params![chain, seq, time_ms, entries::kind(&line), line])
    };
    let rows = entries::unpack(tx, chain, &block)?.into_iter().map(row).collect::<Result<_>>()?;
    tx.insert("entries (strand, seq, time_ms, kind, line)", rows, "")?;
    tx.queue("DELETE FROM entry_blocks WHERE strand = $1 AND last_seq = $2", params![chain, block.last_seq])
}
