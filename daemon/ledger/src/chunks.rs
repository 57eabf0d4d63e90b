//! The keys and values of sled in layout 1, which release 0.1.0 wrote. The ledger reads them until it has migrated.
//!
//! sled then holds every segment. A key is a kind, a sequence number and a chunk number. A value is up to 1,000 bytes
//! of a header, of the manifest, or of the lines of consecutive entries.

use crate::store::{KeyRange, Pair};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Entries = b'e' as isize,
    Header = b'h' as isize,
    Manifest = b'm' as isize,
}

impl Kind {
    pub fn key(self, seq: u64, chunk: u32) -> Vec<u8> {
        [&[self as u8][..], &seq.to_be_bytes(), &chunk.to_be_bytes()].concat()
    }

    pub fn range(self, from: u64, until: u64, limit: usize) -> KeyRange {
        KeyRange { from: self.key(from, 0), until: self.key(until, 0), limit }
    }

    /// The sequence number of a key of this kind.
    pub fn number(self, key: &[u8]) -> Option<u64> {
        key.strip_prefix(&[self as u8])?.first_chunk().copied().map(u64::from_be_bytes)
    }

    /// Joins the chunks of this kind whose sequence number is `wanted`.
    pub fn join(self, pairs: &[Pair], wanted: impl Fn(u64) -> bool) -> Vec<u8> {
        let chunks = pairs.iter().filter(|(key, _)| self.number(key).is_some_and(&wanted));
        chunks.flat_map(|(_, chunk)| chunk).copied().collect()
    }
}
