//! Rewrites a stopped ledger's second copy in layout 1, so that tests can migrate ledgers of any length.

use std::error::Error;

use crate::archive;
use crate::chunks::Kind;
use crate::disk::Disk;
use crate::hashed_line;
use crate::manifest::Manifest;
use crate::segment::{self, Scan};
use crate::store::{Job, Pair, Store};

const CHUNK_BYTES: usize = 1000;

fn chunks(kind: Kind, seq: u64, bytes: &[u8]) -> impl Iterator<Item = Pair> {
    bytes.chunks(CHUNK_BYTES).zip(0..).map(move |(chunk, index)| (kind.key(seq, index), chunk.to_vec()))
}

/// Leaves the ledger as a clean stop of release 0.1.0 does: no archive, and every segment as chunks in sled.
pub fn to_layout_1(disk: &dyn Disk, store: &mut dyn Store) -> Result<(), Box<dyn Error>> {
    let manifest = Manifest::read(disk)?.ok_or("the ledger has no manifest")?;
    let manifest = Manifest { chunked: manifest.head, archived: 0, stored: 0, ..manifest };
    store.submit(Job::Discard { keep_as: None }).into_result()?;
    for first in segment::list(disk, segment::FOLDER)? {
        let segment = Scan::read(disk, first, None)?.into_segment()?;
        let lines: String = segment.entries.iter().flat_map(|entry| [entry.line(), "\n"]).collect();
        let mut pairs: Vec<_> = chunks(Kind::Manifest, 0, &hashed_line::encode(&manifest)).collect();
        pairs.extend(chunks(Kind::Header, first, &hashed_line::encode(&segment.header)));
        pairs.extend(chunks(Kind::Entries, first, lines.as_bytes()));
        store.submit(Job::Write { pairs, durable: true }).into_result()?;
    }
    disk.remove(archive::FOLDER)?;
    Ok(manifest.overwrite(disk)?)
}
