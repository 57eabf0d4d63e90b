//! Reading a batch. It needs no database, so it is done before the transaction.

use clawfleet_protocol::entry::{Entry, Epoch};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Checkpoint, MAX_VERSION};
use serde_json::value::RawValue;

use crate::store::entries;

/// The protocol's `Batch`, without a copy of each entry.
#[derive(serde::Deserialize)]
struct Batch<'a> {
    epoch: Epoch,
    #[serde(borrow)]
    entries: Vec<&'a RawValue>,
    #[serde(borrow)]
    checkpoint: Option<&'a RawValue>,
}

/// Entries that match their hashes, are of one epoch, and each follow the one before.
#[derive(Debug)]
pub struct Checked {
    /// An event that is newer than the hub is `None`. Its entry still has its place in the chain.
    pub entries: Vec<(Entry, Option<Event>)>,
    /// The first number and the last. Both are from 1 to 2^53.
    pub span: (u64, u64),
    pub checkpoint: Option<Box<Checkpoint>>,
}

impl Checked {
    pub fn read(payload: &[u8]) -> Result<Self, String> {
        let batch: Batch = serde_json::from_slice(payload).map_err(|error| error.to_string())?;
        let mut entries: Vec<(Entry, _)> = Vec::with_capacity(batch.entries.len());
        let mut scratch = String::new();
        for (line, place) in batch.entries.iter().zip(1..) {
            let entry =
                Entry::parse(line.get().as_bytes()).map_err(|error| format!("entry {place} of the batch: {error}"))?;
            let seq = entry.seq();
            if entry.envelope().epoch != batch.epoch || !(1..=MAX_VERSION).contains(&seq) {
                return Err(format!("entry {seq} cannot be of epoch {}", batch.epoch));
            }
            if entries.last().is_some_and(|(before, _)| !entry.follows(&before.position())) {
                return Err(format!("entry {seq} does not follow the one before it"));
            }
            let event = event(&entry, &mut scratch);
            entries.push((entry, event));
        }
        let (first, last) = entries.first().zip(entries.last()).ok_or("it has no entries")?;
        // A checkpoint that cannot be read must not keep the entries out. They are then taken as after any other gap.
        let checkpoint = batch.checkpoint.and_then(|checkpoint| serde_json::from_str(checkpoint.get()).ok());
        Ok(Self { span: (first.0.seq(), last.0.seq()), entries, checkpoint })
    }
}

/// As `Entry::event`, but serde is spared the envelope and the hash, all of which it would buffer to find the tag.
fn event(entry: &Entry, scratch: &mut String) -> Option<Event> {
    const HASH_BYTES: usize = r#","hash":""}"#.len() + 32;
    let line = entry.line();
    let fields = entries::kind_at(line).and_then(|start| line.get(start..line.len().checked_sub(HASH_BYTES)?));
    scratch.clear();
    scratch.extend(["{", fields.unwrap_or_default(), "}"]);
    serde_json::from_str(scratch).ok().or_else(|| entry.event().ok())
}
