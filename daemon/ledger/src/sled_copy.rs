//! What sled has of the ledger, in either layout, for a repair.

use std::collections::BTreeSet;

use clawfleet_protocol::entry::Entry;
use serde::de::DeserializeOwned;

use crate::chunks::Kind;
use crate::hashed_line::decode;
use crate::manifest::Manifest;
use crate::records::{self, MAX_PAIRS};
use crate::segment::Header;
use crate::store::{Job, Pair, Store, StoreError};

/// sled's copy of one segment.
#[derive(Debug, Default)]
pub struct SledCopy {
    pub header: Option<Header>,
    /// The entries that match their hashes, oldest first.
    pub entries: Vec<Entry>,
    /// The first numbers of the segments in the range that was read. There are several if a journal file is missing.
    pub segments: BTreeSet<u64>,
}

impl SledCopy {
    /// The job that reads the segment that starts at `first`. `until` is the first number of the next one.
    pub fn job(first: u64, until: Option<u64>) -> Job {
        let until = until.unwrap_or(u64::MAX);
        Job::Read(vec![
            Kind::Header.range(first, until, MAX_PAIRS),
            Kind::Entries.range(first, until, MAX_PAIRS),
            records::headers(first, until, MAX_PAIRS),
            records::entries(first, until, MAX_PAIRS),
        ])
    }

    pub fn parse(first: u64, pairs: &[Pair]) -> Result<Self, StoreError> {
        let chunked = Kind::Header.join(pairs, |seq| seq == first);
        let record = pairs.iter().find(|(key, _)| records::header_number(key) == Some(first));
        let headers = [Some(&chunked), record.map(|(_, value)| value)];
        let header = decode_each::<Header>(headers)?.into_iter().find(|header| header.opening.next == first);

        let chunked = Kind::Entries.join(pairs, |_| true);
        let records = pairs.iter().filter(|(key, _)| records::entry_number(key).is_some());
        let lines = chunked.split(|byte| *byte == b'\n').chain(records.map(|(_, line)| line.as_slice()));
        let mut entries: Vec<_> = lines.filter_map(|line| Entry::parse(line).ok()).collect();
        entries.sort_by_key(Entry::seq);
        Ok(Self { header, entries, segments: pairs.iter().filter_map(|(key, _)| header_number(key)).collect() })
    }
}

fn header_number(key: &[u8]) -> Option<u64> {
    Kind::Header.number(key).or_else(|| records::header_number(key))
}

/// The values of the intact lines. A line of a newer format makes sled unavailable, so that it is left alone.
fn decode_each<T: DeserializeOwned>(lines: [Option<&Vec<u8>>; 2]) -> Result<Vec<T>, StoreError> {
    let values = lines.into_iter().flatten().filter_map(|line| decode(line).transpose());
    values.collect::<Result<_, _>>().map_err(|newer| StoreError::Unavailable(newer.0))
}

/// The manifest as it was at sled's last sync. This waits for sled.
pub fn read_manifest(store: &mut dyn Store) -> Result<Option<Manifest>, StoreError> {
    let pairs = store.submit(Job::Read(vec![Kind::Manifest.range(0, 1, 1), records::manifest()])).into_result()?;
    let chunked = Kind::Manifest.join(&pairs, |_| true);
    let record = pairs.iter().find(|(key, _)| key == records::MANIFEST);
    let manifests = decode_each::<Manifest>([Some(&chunked), record.map(|(_, value)| value)])?;
    Ok(manifests.into_iter().max_by_key(|manifest| manifest.head))
}

/// The first numbers of the segments that sled has a header for. This waits for sled.
pub fn read_segments(store: &mut dyn Store) -> Result<BTreeSet<u64>, StoreError> {
    let (mut segments, mut from) = (BTreeSet::new(), 1);
    loop {
        let next_headers = vec![Kind::Header.range(from, u64::MAX, 1), records::headers(from, u64::MAX, 1)];
        let pairs = store.submit(Job::Read(next_headers)).into_result()?;
        let Some(first) = pairs.iter().map(|(key, _)| header_number(key)).min() else { return Ok(segments) };
        let first = first.filter(|first| (from..u64::MAX).contains(first));
        let first = first.ok_or_else(|| StoreError::Damaged("it has a key that is not valid".to_owned()))?;
        segments.insert(first);
        from = first + 1;
    }
}
