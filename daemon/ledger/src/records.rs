//! The keys and values of sled in layout 2. sled holds the newest segment, with a record for each entry. It also
//! holds the segments before that while the archive is behind.
//!
//! | Key | Value |
//! |---|---|
//! | `ledger/books/<number>` | the segment's header, which has the books before the entry with that number |
//! | `ledger/entry/<number>` | the entry's line |
//! | `ledger/manifest` | the manifest at the last sync, which has the position that the fleet acknowledged |
//!
//! A number has 20 digits, so keys sort by it.

use clawfleet_protocol::entry::Entry;

use crate::hashed_line;
use crate::manifest::Manifest;
use crate::segment::{Header, Segment};
use crate::store::{KeyRange, Pair, StoreError};

const BOOKS: &str = "ledger/books/";
const ENTRY: &str = "ledger/entry/";
pub const MANIFEST: &[u8] = b"ledger/manifest";
/// A read returns no more pairs than this. One segment has far fewer.
pub const MAX_PAIRS: usize = 16 * 1024;

fn key(prefix: &str, seq: u64) -> Vec<u8> {
    format!("{prefix}{seq:020}").into_bytes()
}

fn number(prefix: &str, key: &[u8]) -> Option<u64> {
    str::from_utf8(key).ok()?.strip_prefix(prefix)?.parse().ok()
}

/// The first number of the segment, if this is the key of a header.
pub fn header_number(key: &[u8]) -> Option<u64> {
    number(BOOKS, key)
}

/// The entry's number, if this is the key of an entry.
pub fn entry_number(key: &[u8]) -> Option<u64> {
    number(ENTRY, key)
}

pub fn header_record(header: &Header) -> Pair {
    (key(BOOKS, header.opening.next), hashed_line::encode(header))
}

pub fn entry_record(entry: &Entry) -> Pair {
    (key(ENTRY, entry.seq()), entry.line().into())
}

pub fn manifest_record(manifest: &Manifest) -> Pair {
    (MANIFEST.into(), hashed_line::encode(manifest))
}

pub fn headers(from: u64, until: u64, limit: usize) -> KeyRange {
    KeyRange { from: key(BOOKS, from), until: key(BOOKS, until), limit }
}

pub fn entries(from: u64, until: u64, limit: usize) -> KeyRange {
    KeyRange { from: key(ENTRY, from), until: key(ENTRY, until), limit }
}

pub fn manifest() -> KeyRange {
    KeyRange { from: MANIFEST.into(), until: [MANIFEST, b"\0"].concat(), limit: 1 }
}

/// The part of the ledger that sled holds.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The first number of the oldest segment.
    pub first: u64,
    /// The first number of the newest segment whose header sled is known to have, or 0 before the first write.
    pub newest: u64,
    /// The number of the last entry, or `newest - 1` if that segment has none.
    pub last: u64,
}

/// The read that [`check`] needs: the oldest header, and every record from the head's first number on.
pub fn check_ranges(head: &Segment) -> Vec<KeyRange> {
    let first = head.first();
    vec![headers(0, first, 1), headers(first, u64::MAX, 2), entries(first, u64::MAX, MAX_PAIRS), manifest()]
}

/// Checks the pairs of [`check_ranges`] against the journal's head, and returns `None` if there are none. Records of
/// older segments are not compared, because they are deleted as soon as the archive has them.
pub fn check(pairs: &[Pair], head: &Segment) -> Result<Option<Extent>, StoreError> {
    let damaged = |problem: &str| Err(StoreError::Damaged(problem.to_owned()));
    let Some(((key, _), after_first)) = pairs.split_first() else { return Ok(None) };
    let Some(first) = header_number(key).filter(|first| *first > 0) else { return damaged("it lacks the books") };
    let (mut of_head, mut synced) = (if first < head.first() { after_first } else { pairs }, 0);
    if let Some(((_, manifest), others)) = of_head.split_last().filter(|((key, _), _)| key == MANIFEST) {
        let Ok(Some(manifest)) = hashed_line::decode::<Manifest>(manifest) else {
            return damaged("its copy of the manifest is damaged");
        };
        (of_head, synced) = (others, manifest.stored);
    }
    let Some(((key, header), entries)) = of_head.split_first() else {
        return Ok(Some(Extent { first, newest: first, last: synced.clamp(first - 1, head.first() - 1) }));
    };
    let header = hashed_line::decode::<Header>(header).ok().flatten();
    let matches_head = header.is_some_and(|header| header.opening.last == head.header.opening.last);
    if header_number(key) != Some(head.first()) || !matches_head {
        return damaged(&format!("it lacks the books before entry {}", head.first()));
    }
    let mut expected = head.entries.iter().map(entry_record);
    if let Some((key, _)) = entries.iter().find(|pair| expected.next().as_ref() != Some(pair)) {
        return damaged(&format!("it differs from the journal at entry {}", entry_number(key).unwrap_or(first)));
    }
    let last = entries.last().and_then(|(key, _)| entry_number(key)).unwrap_or(head.first() - 1);
    Ok(Some(Extent { first, newest: head.first(), last }))
}

/// Reads the pairs of [`entries`], which must be exactly the entries from `from` to `to`, each with a valid hash.
pub fn parse_entries(pairs: &[Pair], from: u64, to: u64) -> Result<Vec<Entry>, StoreError> {
    let mut values = pairs.iter().map(|(_, value)| Entry::parse(value).ok());
    let parse = |seq| {
        let entry = values.next().flatten().filter(|entry| entry.seq() == seq);
        entry.ok_or_else(|| StoreError::Damaged(format!("it lacks entry {seq}")))
    };
    (from..=to).map(parse).collect()
}
