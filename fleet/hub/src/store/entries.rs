//! Reads the stored entries of one chain. Recent entries are rows of `entries`, and old ones may be in compressed blocks.
//! Callers see no difference.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::blocks;
use super::db::{FromRow, Tx, from_row};
use crate::{Error, Result, params};

/// Rows that are read at once. An entry may have 32 KiB.
const PAGE_ROWS: u32 = 256;
const MAX_DAMAGED_BLOCKS: usize = 100;
const KIND: &str = r#""kind":""#;

/// An entry's number, and its JSON.
pub type Line = (u64, String);

/// A row of `entry_blocks`.
pub(super) struct Block {
    pub first_seq: u64,
    pub last_seq: u64,
    pub lines: Vec<u8>,
}
from_row!(Block { first_seq, last_seq, lines });

/// Names some entries, so that an operator can find them in the database.
pub(super) fn describe_range(tx: &mut Tx, chain: i64, first_seq: u64, last_seq: u64) -> Result<String> {
    let sql = "SELECT c.id FROM strands s JOIN cabinets c ON c.number = s.cabinet WHERE s.number = $1";
    let id: String = tx.one(sql, params![chain])?;
    Ok(format!("entries {first_seq} to {last_seq} of cabinet {id} (strand {chain})"))
}

pub(super) fn unpack(tx: &mut Tx, chain: i64, block: &Block) -> Result<Vec<Line>> {
    blocks::decode(block.first_seq, &block.lines).or_else(|error| {
        let place = describe_range(tx, chain, block.first_seq, block.last_seq)?;
        Err(Error::unavailable(format!("cannot read {place}: {}", error.message)))
    })
}

/// Unpacks every block, and names the first few that are damaged.
pub(super) fn damaged_blocks(tx: &mut Tx) -> Result<Vec<String>> {
    let mut damaged = Vec::new();
    tx.each("SELECT strand, first_seq, last_seq, lines FROM entry_blocks", params![], |mut row| {
        let (chain, Block { first_seq, last_seq, lines }) = <(i64, Block)>::from_row(&mut row)?;
        if damaged.len() < MAX_DAMAGED_BLOCKS && blocks::decode(first_seq, &lines).is_err() {
            damaged.push((chain, first_seq, last_seq));
        }
        Ok(())
    })?;
    damaged.into_iter().map(|(chain, first_seq, last_seq)| describe_range(tx, chain, first_seq, last_seq)).collect()
}

/// Where the field `kind` begins, and with it the entry's event.
pub fn kind_at(line: &str) -> Option<usize> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(KIND));
    FINDER.find(line.as_bytes())
}

/// An entry's `kind`, also if this program does not know that kind.
pub fn kind(line: &str) -> &str {
    let rest = kind_at(line).map_or("", |start| &line[start + KIND.len()..]);
    rest.split_once('"').map(|(kind, _)| kind).filter(|kind| kind.len() <= 32).unwrap_or("")
}

/// The first few entries from `from` to `to`, oldest first. The page is empty only if there are no such entries.
pub fn page_from(tx: &mut Tx, chain: i64, from: u64, to: u64) -> Result<Vec<Line>> {
    let sql = "SELECT first_seq, last_seq, lines FROM entry_blocks
               WHERE strand = $1 AND last_seq >= $2 ORDER BY last_seq LIMIT 1";
    if let Some(block) = tx.optional(sql, params![chain, from])? {
        let lines = unpack(tx, chain, &block)?.into_iter();
        return Ok(lines.filter(|(seq, _)| (from..=to).contains(seq)).collect());
    }
    let sql = "SELECT seq, line FROM entries WHERE strand = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq LIMIT $4";
    tx.all(sql, params![chain, from, to, PAGE_ROWS])
}

/// Which kinds of entry a reader wants.
#[derive(Clone, Debug)]
pub enum Kinds {
    Only(Vec<String>),
    AllBut(Vec<String>),
}

/// The last few entries of these kinds before number `before`, newest first. The page is empty only if there are none.
pub fn page_before(tx: &mut Tx, chain: i64, mut before: u64, kinds: &Kinds) -> Result<Vec<Line>> {
    let (names, is_wanted, not) = match kinds {
        Kinds::Only(names) => (names, true, ""),
        Kinds::AllBut(names) => (names, false, "NOT"),
    };
    let sql = format!(
        "SELECT seq, line FROM entries WHERE strand = $1 AND seq < $2 AND {not} (kind IN LIST($3)) ORDER BY seq DESC LIMIT $4"
    );
    let mut page: Vec<Line> = tx.all(&sql, params![chain, before, names, PAGE_ROWS])?;
    let sql = "SELECT first_seq, last_seq, lines FROM entry_blocks
               WHERE strand = $1 AND first_seq < $2 ORDER BY last_seq DESC LIMIT 1";
    while page.is_empty()
        && let Some(block) = tx.optional(sql, params![chain, before])?
    {
        let is_picked = |(seq, line): &Line| *seq < before && names.iter().any(|name| name == kind(line)) == is_wanted;
        page = unpack(tx, chain, &block)?.into_iter().rev().filter(is_picked).collect();
        before = block.first_seq;
    }
    Ok(page)
}

/// Visits the entries from `from` to `to`, oldest first.
pub fn visit(tx: &mut Tx, chain: i64, mut from: u64, to: u64, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    while from <= to {
        let page = page_from(tx, chain, from, to)?;
        let Some((last, _)) = page.last() else { break };
        from = last + 1;
        page.iter().try_for_each(|(_, line)| visit(line))?;
    }
    Ok(())
}

/// How many entries the database holds: as rows, and in blocks.
pub fn count(tx: &mut Tx) -> Result<(u64, u64)> {
    let sql = "SELECT (SELECT COUNT(*) FROM entries),
               (SELECT CAST(COALESCE(SUM(last_seq - first_seq + 1), 0) AS BIGINT) FROM entry_blocks)";
    tx.one(sql, params![])
}
