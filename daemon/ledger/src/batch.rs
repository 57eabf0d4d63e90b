//! Cuts the entries after the acknowledged position into a batch for the fleet.

use clawfleet_protocol::books::{Books, Commands};
use clawfleet_protocol::entry::{Entry, Position};
use clawfleet_protocol::message::{BATCH_BYTES, Batch, Checkpoint};
use serde_json::value::RawValue;

use crate::journal::Journal;
use crate::segment::Segment;

/// The batch of the first of these entries that are consecutive and of one epoch, and its last number.
pub fn of_entries(entries: &[Entry]) -> Option<(Batch, u64)> {
    let start = entries.first()?;
    let (epoch, mut bytes) = (start.envelope().epoch, 0);
    let run = entries.iter().zip(start.seq()..).map_while(|(entry, seq)| {
        let wanted = entry.seq() == seq && entry.envelope().epoch == epoch && bytes <= BATCH_BYTES;
        bytes += entry.line().len();
        RawValue::from_string(entry.line().to_owned()).ok().filter(|_| wanted)
    });
    let entries: Vec<_> = run.collect();
    let last = start.seq() + entries.len() as u64 - 1;
    Some((Batch { epoch, entries, checkpoint: None }, last))
}

/// The batch from entry `from` on, and its last number. It is `None` while its segment awaits repair.
pub fn of_journal(journal: &mut Journal, from: u64) -> Option<(Batch, u64)> {
    let mut first = journal.segment_of(from);
    while journal.load(first)?.from(from).is_empty() {
        first = journal.until(first)?;
    }
    let segment = journal.load(first)?;
    let waiting = segment.from(from);
    let checkpoint = waiting.first().filter(|start| start.seq() > from).map(|start| checkpoint_before(start, segment));
    of_entries(waiting).map(|(batch, last)| (Batch { checkpoint, ..batch }, last))
}

/// The checkpoint that replaces the entries before `start`, which are pruned or lost.
fn checkpoint_before(start: &Entry, segment: &Segment) -> Checkpoint {
    let mut summary = segment.header.opening.clone();
    segment.entries.iter().take_while(|entry| entry.seq() < start.seq()).for_each(|entry| summary.fold(entry));
    let (envelope, seq) = (start.envelope(), start.seq() - 1);
    let lost = Position { epoch: envelope.epoch, seq, hash: envelope.prev };
    let after = summary.last.filter(|last| last.seq == seq).unwrap_or(lost);
    Checkpoint { after, books: Books { commands: Commands::default(), ..summary.books } }
}
