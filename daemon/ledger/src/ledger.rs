//! The writer: appending and committing.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Epoch, Position, Stamp};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::LedgerSpan;

use crate::disk::{Disk, Folder};
use crate::journal::{Journal, Need};
use crate::mirror::Mirror;
use crate::outbox::Outbox;
use crate::recovery::OpenError;
use crate::segment;
use crate::store::{Sled, Store};
use crate::upkeep::Upkeep;

/// A longer queue is committed in several writes.
const COMMIT_BYTES: usize = 64 * 1024;
/// If nobody takes the notes, the oldest are dropped. They are in the ledger all the same.
const MAX_NOTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Entries that the fleet has acknowledged are pruned once they are this old.
    pub keep: Duration,
    /// The room for entries in one segment. It bounds the work of a restart, and of one step of the scrub.
    pub segment_bytes: usize,
    /// Entries go to sled once this many wait, or the first has waited `mirror_after`. Each such write costs the card
    /// as much as several commits.
    pub mirror_entries: u64,
    pub mirror_after: Duration,
    /// The pause between scrubs. The first begins at the start.
    pub scrub_every: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep: Duration::from_secs(400 * 24 * 3600),
            segment_bytes: 512 * 1024,
            mirror_entries: 128,
            mirror_after: Duration::from_secs(120),
            scrub_every: Duration::from_secs(24 * 3600),
        }
    }
}

/// All that a ledger takes from the world, apart from the time.
#[derive(Debug)]
pub struct Parts {
    pub disk: Box<dyn Disk>,
    pub store: Box<dyn Store>,
    /// The names of new epochs are drawn from it. It must differ at each opening.
    pub seed: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("the journal cannot be written: {0}")]
pub struct CommitError(#[from] pub io::Error);

#[derive(Debug)]
struct Queued {
    entry: Entry,
    event: Event,
    /// The ledger wrote it, and not the caller.
    own: bool,
}

/// Only one may be open on a folder at a time; the caller holds the lock.
#[derive(Debug)]
pub struct Ledger {
    pub(crate) options: Options,
    pub(crate) journal: Journal,
    pub(crate) mirror: Mirror,
    pub(crate) upkeep: Upkeep,
    pub(crate) outbox: Outbox,
    /// The newest entry, queued or durable.
    pub(crate) tip: Position,
    boot: u64,
    random: fastrand::Rng,
    /// The caller bounds it: a cabinet that cannot commit takes no more money.
    queue: VecDeque<Queued>,
    /// How many of the queue's entries a failed write held. They are written again, and no others with them.
    in_flight: usize,
    /// The caller's events that are durable, and that no commit has reported yet.
    unreported: usize,
    notes: VecDeque<Event>,
    now: Stamp,
}

impl Ledger {
    /// Opens the ledger in `folder`, or begins one; recovers and repairs it; and counts a boot. On a disk that cannot
    /// be written it still opens, and commits fail until writing works. The exception is
    /// [`OpenError::SledUnavailable`].
    pub fn open(folder: &Path, options: Options, now: Stamp) -> Result<Self, OpenError> {
        let seed = getrandom::u64().map_err(|error| OpenError::Random(error.to_string()))?;
        let parts = Parts { disk: Box::new(Folder::new(folder)), store: Box::new(Sled::new(folder)), seed };
        Self::open_on(parts, options, now).map_err(|error| error.within(folder))
    }

    pub(crate) fn new(options: Options, journal: Journal, mirror: Mirror, seed: u64, now: Stamp) -> Self {
        let tally = &journal.tally;
        let unknown = Position { epoch: Epoch::ZERO, seq: tally.head(), hash: EntryHash::ZERO };
        Self {
            options,
            mirror,
            upkeep: Upkeep::default(),
            outbox: Outbox::new(journal.manifest.acked, tally),
            tip: tally.last.filter(|last| last.seq == tally.head()).unwrap_or(unknown),
            boot: tally.boot.saturating_add(1),
            random: fastrand::Rng::with_seed(seed),
            queue: VecDeque::new(),
            in_flight: 0,
            unreported: 0,
            notes: VecDeque::new(),
            now,
            journal,
        }
    }

    /// The books as of the newest durable entry, with what recovery found even if that is not durable yet.
    pub fn books(&self) -> &Books {
        &self.journal.tally.books
    }

    /// `None` until the first entry is durable.
    pub fn span(&self) -> Option<LedgerSpan> {
        let last = self.journal.tally.last?;
        Some(LedgerSpan { epoch: last.epoch, oldest: self.journal.oldest(), newest: last.seq })
    }

    /// Durable entries that only the journal has so far.
    pub fn unmirrored(&self) -> u64 {
        self.journal.tally.head().saturating_sub(self.journal.manifest.mirrored.max(self.journal.oldest() - 1))
    }

    /// Queues an event. It counts once [`Self::commit`] has reported it.
    pub fn append(&mut self, stamp: Stamp, event: Event) {
        self.enqueue(stamp, event, false);
    }

    /// Makes the queue durable, and returns how many appended events have become so since the last success. After a
    /// failure, call it again: it writes the same numbers with the same bytes.
    pub fn commit(&mut self) -> Result<usize, CommitError> {
        self.write_queue()?;
        Ok(std::mem::take(&mut self.unreported))
    }

    /// The `gap` and `repair` events that the ledger has written by itself since it was opened. Whoever keeps books
    /// of their own applies them, and does not append them again.
    pub fn take_notes(&mut self) -> Vec<Event> {
        self.notes.drain(..).collect()
    }

    /// A clean stop: commits, brings sled up to date, and records where the journal ends.
    pub fn close(mut self) -> Result<(), CommitError> {
        self.write_queue()?;
        self.mirror_before_closing(self.now);
        self.write_queue()?;
        self.mirror.0.close();
        self.journal.manifest.closed = true;
        Ok(self.journal.save_manifest()?)
    }

    fn enqueue(&mut self, stamp: Stamp, mut event: Event, own: bool) {
        self.now = stamp;
        let seq = self.tip.seq.saturating_add(1);
        let envelope = Envelope::new(self.tip.epoch, seq, self.boot, self.tip.hash, stamp);
        let entry = Entry::seal(envelope, &event).unwrap_or_else(|error| {
            // Only a bug makes an event this long. It must neither block the coins behind it nor vanish unseen.
            event = Event::Gap { from: seq, to: Some(seq), reason: format!("an event was not stored: {error}") };
            self.tell(&event);
            Entry::seal(envelope, &event).expect("a gap entry is short")
        });
        self.tip = entry.position();
        self.queue.push_back(Queued { entry, event, own });
    }

    /// Queues a `gap` or a `repair`.
    pub(crate) fn note(&mut self, now: Stamp, event: Event) {
        self.tell(&event);
        self.enqueue(now, event, true);
    }

    fn tell(&mut self, event: &Event) {
        if let Event::Gap { reason: text, .. } | Event::Repair { detail: text } = event {
            tracing::warn!("ledger: {text}");
        }
        if self.notes.len() >= MAX_NOTES {
            self.notes.pop_front();
        }
        self.notes.push_back(event.clone());
    }

    pub(crate) fn start_epoch(&mut self, now: Stamp, reason: String) {
        let parent = self.queue.back().map(|queued| queued.entry.position()).or(self.journal.tally.last);
        self.tip.epoch = Epoch::from_u64(self.random.u64(1..));
        tracing::info!("ledger: epoch {} begins, because {reason}", self.tip.epoch);
        self.enqueue(now, Event::Epoch { parent, reason }, true);
    }

    pub(crate) fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(crate) fn has_own_queued(&self) -> bool {
        self.queue.iter().any(|queued| queued.own)
    }

    pub(crate) fn write_queue(&mut self) -> io::Result<()> {
        while self.has_queue() {
            if self.in_flight == 0 {
                let mut bytes = 0;
                let fits = |queued: &&Queued| {
                    bytes += queued.entry.line().len();
                    bytes <= COMMIT_BYTES
                };
                self.in_flight = self.queue.iter().take_while(fits).count();
            }
            let bytes = segment::commit_bytes(self.queue.range(..self.in_flight).map(|queued| &queued.entry));
            match self.journal.write(&bytes) {
                Err(error) if error.kind() == ErrorKind::NotFound && self.journal.head.need == Need::Nothing => {
                    self.journal.head.need = Need::SettingAside;
                    let detail = "a journal file vanished while in use, and was written again".to_owned();
                    self.note(self.now, Event::Repair { detail });
                    continue;
                }
                result => result?,
            }
            for Queued { entry, event, own } in self.queue.drain(..std::mem::take(&mut self.in_flight)) {
                self.outbox.note(&entry, &event);
                self.journal.record(entry, &event);
                self.unreported += usize::from(!own);
            }
        }
        Ok(())
    }
}
