//! The ledger as its users see it. It connects the writer, the mirror, the outbox and the background work.

use std::path::Path;
use std::time::Duration;

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Ack, Batch, LedgerSpan};

use crate::disk::{Disk, Folder};
use crate::error::{CommitError, OpenError};
use crate::maintenance::Maintenance;
use crate::mirror::Mirror;
use crate::options::Options;
use crate::outbox::Outbox;
use crate::recovery;
use crate::sled_store::Sled;
use crate::store::Store;
use crate::writer::Writer;

/// How often to ask for a batch while sled is reading it.
const READ_POLL: Duration = Duration::from_millis(1);

/// All that a ledger takes from the world, apart from the time.
#[derive(Debug)]
pub struct Parts {
    pub disk: Box<dyn Disk>,
    pub store: Box<dyn Store>,
    /// The names of new epochs are drawn from it. It must differ at each opening.
    pub seed: u64,
}

/// Only one ledger may be open on a folder at a time. The caller holds the lock.
#[derive(Debug)]
pub struct Ledger {
    writer: Writer,
    mirror: Mirror,
    outbox: Outbox,
    maintenance: Maintenance,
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

    /// Does what [`Ledger::open`] does, on any disk and store.
    pub fn open_on(parts: Parts, options: Options, now: Stamp) -> Result<Self, OpenError> {
        let Parts { disk, mut store, seed } = parts;
        let found = recovery::recover(disk, &mut *store, options.segment_bytes)?;
        let (outbox, mut mirror) = (Outbox::new(&found.journal), Mirror::new(store, options, &found.journal));
        let mut writer = Writer::new(found.journal, seed, now);
        if let Some(error) = found.sled_failure {
            mirror.note_failure(&writer.journal, error, now);
        }
        if let Some(reason) = found.new_epoch {
            writer.start_epoch(now, reason.to_owned());
        }
        found.notes.into_iter().for_each(|note| writer.note(now, note));
        // The notes come first in the queue, so applying them again when they are durable changes nothing.
        writer.take_notes().iter().for_each(|note| writer.journal.summary.books.apply(note));
        // If this write fails, the caller's first commit tries again and reports the failure.
        let _ = writer.write_queue();
        Ok(Self { writer, mirror, outbox, maintenance: Maintenance::new(options) })
    }

    /// The books as of the newest durable entry, with what recovery found even if that is not durable yet.
    pub fn books(&self) -> &Books {
        &self.writer.journal.summary.books
    }

    /// Returns `None` until the first entry is durable.
    pub fn span(&self) -> Option<LedgerSpan> {
        let last = self.writer.journal.summary.last?;
        Some(LedgerSpan { epoch: last.epoch, oldest: self.writer.journal.oldest(), newest: last.seq })
    }

    /// The number of durable entries that only the journal has so far.
    pub fn unmirrored(&self) -> u64 {
        self.writer.journal.unmirrored()
    }

    /// Queues an event. It counts once [`Self::commit`] has reported it.
    pub fn append(&mut self, stamp: Stamp, event: Event) {
        self.writer.append(stamp, event);
    }

    /// Makes the queue durable, and returns how many appended events have become so since the last success. After a
    /// failure, call it again: it writes the same numbers with the same bytes.
    pub fn commit(&mut self) -> Result<usize, CommitError> {
        Ok(self.writer.commit()?)
    }

    /// The `gap` and `repair` events that the ledger has written by itself since it was opened. Whoever keeps books
    /// of their own applies them, and does not append them again.
    pub fn take_notes(&mut self) -> Vec<Event> {
        self.writer.take_notes()
    }

    /// Does one short step of the background work, and says how soon to call again. Call it also after each commit
    /// and each acknowledgement, which can bring work forward. It never waits for sled.
    pub fn maintain(&mut self, now: Stamp) -> Option<Duration> {
        let due_ms = self.maintenance.step(&mut self.writer, &mut self.mirror, self.outbox.acked(), now);
        (due_ms < u64::MAX).then(|| Duration::from_millis(due_ms.saturating_sub(now.uptime_ms)))
    }

    /// Ends [`Options::keeps_formats`].
    pub fn allow_upgrades(&mut self) {
        self.maintenance.keeps_formats = false;
    }

    /// Whether every entry has its second copy, and a whole scrub has ended since the ledger was opened.
    pub fn is_at_rest(&self) -> bool {
        let journal = &self.writer.journal;
        let is_copied = self.mirror.is_current(journal) && journal.is_archive_complete() && journal.unmirrored() == 0;
        is_copied && self.maintenance.has_scrubbed() && journal.unreadable.is_none()
    }

    /// The number of durable entries that the fleet has not acknowledged.
    pub fn unsent(&self) -> u64 {
        self.outbox.unsent(&self.writer.journal)
    }

    /// There is a new connection, so whatever waits is due at once.
    pub fn link_up(&mut self) {
        self.outbox.link_up();
        self.writer.hold.release_through(u64::MAX);
    }

    pub fn link_down(&mut self) {
        self.outbox.link_down();
    }

    /// How soon to call [`Self::next_batch`]. It is `None` if a commit or a link must come first.
    pub fn next_send(&self, now: Stamp) -> Option<Duration> {
        let wait = self.outbox.next_send(&self.writer, now)?;
        Some(if self.mirror.is_reading(now) { wait.max(READ_POLL) } else { wait })
    }

    /// The batch to publish now, if one is due and has been read.
    pub fn next_batch(&mut self, now: Stamp) -> Option<Batch> {
        self.outbox.next_batch(&mut self.writer, &mut self.mirror, now)
    }

    /// Takes the fleet's position, or says why not. A position that shows a fork also starts a new epoch.
    pub fn acknowledge(&mut self, ack: Ack, now: Stamp) -> Result<(), String> {
        self.outbox.acknowledge(&mut self.writer, ack, now)
    }

    /// Stops cleanly: commits, brings the second copy up to date, and records where the journal ends.
    pub fn close(mut self) -> Result<(), CommitError> {
        self.writer.write_queue()?;
        self.maintenance.finish(&mut self.writer, &mut self.mirror);
        self.writer.write_queue()?;
        self.writer.journal.manifest.closed = true;
        Ok(self.writer.journal.save_manifest()?)
    }
}
