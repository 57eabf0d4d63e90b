//! Schedules the background work: the next segment, sled, the archive, the scrub and pruning.
//!
//! Each kind of work pauses by itself after a failure, so a failing sled does not stop the others.

use std::io;
use std::time::{Duration, Instant};

use clawfleet_protocol::entry::Stamp;

use crate::archive::{self, Archiver};
use crate::backoff::Backoff;
use crate::journal::Journal;
use crate::mirror::Mirror;
use crate::options::Options;
use crate::scrub::Scrub;
use crate::segment;
use crate::writer::Writer;

/// How soon to look again while the caller has events to commit.
const COMMIT_FIRST_MS: u64 = 1000;
/// A clean stop gives the second copy this long to catch up. The next start goes on with the rest.
const STOP_WITHIN: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Maintenance {
    archiver: Archiver,
    scrub: Scrub,
    journal_backoff: Backoff,
    archive_backoff: Backoff,
    scrub_backoff: Backoff,
    /// No stored format may be upgraded.
    pub keeps_formats: bool,
}

impl Maintenance {
    pub fn new(options: Options) -> Self {
        let (archiver, journal_backoff, archive_backoff, scrub_backoff) = Default::default();
        Self {
            archiver,
            scrub: Scrub::new(options),
            journal_backoff,
            archive_backoff,
            scrub_backoff,
            keeps_formats: options.keeps_formats,
        }
    }

    pub fn has_scrubbed(&self) -> bool {
        self.scrub.is_done()
    }

    /// Does one step that uses the card, and returns the uptime at which there is more to do. `acked` is the newest
    /// entry that the fleet has.
    pub fn step(&mut self, writer: &mut Writer, mirror: &mut Mirror, acked: u64, now: Stamp) -> u64 {
        if writer.has_queue() && !writer.has_own_queued() {
            return now.uptime_ms.saturating_add(COMMIT_FIRST_MS);
        }
        let mut due_ms = u64::MAX;
        if writer.has_queue() || writer.journal.needs_next() {
            due_ms = self.journal_backoff.run("writing the journal", now, || {
                let written = if writer.has_queue() { writer.write_queue() } else { writer.journal.prepare_next() };
                written.map(|()| now.uptime_ms)
            });
        }
        // The other work goes on when there is no room for the next segment, because pruning may make that room.
        if due_ms <= now.uptime_ms || writer.has_queue() || self.is_held(&writer.journal) {
            return due_ms;
        }
        due_ms = due_ms.min(mirror.step(writer, self.archiver.is_delayed(&writer.journal), now));
        if due_ms > now.uptime_ms {
            let archive = || self.archiver.step(&mut writer.journal, now);
            due_ms = due_ms.min(self.archive_backoff.run("archiving a segment", now, archive));
        }
        if due_ms > now.uptime_ms {
            due_ms = due_ms.min(self.scrub_backoff.run("the scrub", now, || self.scrub.step(writer, mirror, now)));
        }
        if due_ms > now.uptime_ms && may_prune(&writer.journal, self.scrub.newest_expired().min(acked), now) {
            let prune = || prune_oldest(&mut writer.journal).map(|()| now.uptime_ms);
            due_ms = due_ms.min(self.scrub_backoff.run("pruning", now, prune));
        }
        if acked >= writer.journal.head.segment.first() {
            writer.journal.forget_cached();
        }
        due_ms
    }

    /// All work on the second copy of an older layout would begin to migrate it.
    fn is_held(&self, journal: &Journal) -> bool {
        self.keeps_formats && journal.is_migrating()
    }

    /// Brings the second copy up to date before a clean stop. It does not wait for a migration or a hung sled.
    pub fn finish(&mut self, writer: &mut Writer, mirror: &mut Mirror) {
        if self.is_held(&writer.journal) {
            return;
        }
        let (deadline, mut now) = (Instant::now() + STOP_WITHIN, writer.last_stamp());
        let time_left = || deadline.saturating_duration_since(Instant::now());
        while !writer.journal.is_migrating() && !time_left().is_zero() {
            match self.archiver.step(&mut writer.journal, now) {
                Ok(due_ms) if due_ms < u64::MAX => now.uptime_ms = due_ms,
                _ => break,
            }
        }
        // The archiver does not run again before the stop, so sled must take every segment that the archive lacks.
        let is_archive_delayed = !writer.journal.is_archive_complete();
        // Opening sled can erase the signs of damage, so damage that the first round meets is recorded in a second.
        for _ in 0..2 {
            mirror.sync_next_step();
            mirror.step(writer, is_archive_delayed, now);
            while !time_left().is_zero() && mirror.wait(time_left()) {
                mirror.step(writer, is_archive_delayed, now);
            }
            if !mirror.is_damaged() {
                break;
            }
        }
    }
}

/// Whether the oldest segment ends at or before entry `removable`, and the books after it have a second copy.
fn may_prune(journal: &Journal, removable: u64, now: Stamp) -> bool {
    let next = journal.until(journal.oldest());
    now.synced && next.is_some_and(|next| removable >= next - 1 && journal.second_copy_end() >= next)
}

/// Deletes the oldest segment from both copies, and any files that an interrupted pruning left.
fn prune_oldest(journal: &mut Journal) -> io::Result<()> {
    journal.segments.pop_first();
    journal.save_manifest()?;
    journal.remove_pruned(archive::FOLDER)?;
    journal.remove_pruned(segment::FOLDER)
}
