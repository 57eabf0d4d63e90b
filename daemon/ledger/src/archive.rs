//! The second copy of older history: each finished segment, byte for byte, in `archive/`.

use std::io::{self, ErrorKind};

use clawfleet_protocol::entry::Stamp;

use crate::damaged;
use crate::disk::Disk;
use crate::error::StepError;
use crate::journal::{Journal, STEP_BYTES};
use crate::segment::{self, Condition, Scan};

pub const FOLDER: &str = "archive";
const DRAFT: &str = "archive/draft";
/// The pause between two segments, so that a migration leaves the card mostly free.
const PAUSE_MS: u64 = 100;
/// A migration needs room for the whole archive before it can delete sled. It leaves this much room for the journal.
const MIGRATION_RESERVE_BYTES: u64 = 4 << 20;

pub fn path(first: u64) -> String {
    segment::path_in(FOLDER, first)
}

/// Copies finished segments to the archive, oldest first.
#[derive(Debug, Default)]
pub struct Archiver {
    draft: Option<Draft>,
    resume_ms: u64,
    /// The last attempt to copy a segment failed.
    has_failed: bool,
    /// The card had room for the whole migration when that began.
    had_room: bool,
}

/// The segment that is being copied.
#[derive(Debug)]
struct Draft {
    first: u64,
    bytes: Vec<u8>,
    written: usize,
}

impl Archiver {
    /// Whether the archive will be behind for long, because copying fails or a migration is under way.
    pub fn is_delayed(&self, journal: &Journal) -> bool {
        let lacking = journal.unarchived_segments();
        (lacking > 0 && self.has_failed) || (lacking > 1 && journal.is_migrating())
    }

    /// Copies part of one segment, and returns the uptime at which there is more to do.
    pub fn step(&mut self, journal: &mut Journal, now: Stamp) -> Result<u64, StepError> {
        let result = self.copy_part(journal, now);
        self.has_failed = result.is_err();
        result
    }

    /// A migration frees nothing until it ends, so it does not begin unless it can end. The last segment is always
    /// copied, because the old sled is deleted straight after it.
    fn require_room(&mut self, journal: &Journal) -> io::Result<()> {
        let lacking = journal.unarchived_segments();
        if journal.is_migrating() && !self.had_room && lacking > 1 {
            let needed = lacking as u64 * journal.room() as u64 + MIGRATION_RESERVE_BYTES;
            let free = journal.disk.free_bytes()?;
            if free < needed {
                let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
                let advice = format!("the migration needs {needed} MiB of free room on the card, which has {free} MiB");
                return Err(io::Error::new(ErrorKind::StorageFull, advice));
            }
        }
        self.had_room = true;
        Ok(())
    }

    fn copy_part(&mut self, journal: &mut Journal, now: Stamp) -> Result<u64, StepError> {
        let first = journal.first_unarchived();
        // After a failure nothing is known of the draft's file, so the copy is begun again.
        let draft = self.draft.take().filter(|draft| draft.first == first);
        let Some(until) = journal.until(first).filter(|_| journal.unreadable.is_none()) else { return Ok(u64::MAX) };
        if now.uptime_ms < self.resume_ms {
            return Ok(self.resume_ms);
        }
        let disk = &*journal.disk;
        let mut draft = match draft {
            Some(draft) => draft,
            None => {
                self.require_room(journal)?;
                let (scan, bytes) = Scan::read_with_bytes(disk, segment::FOLDER, first, Some(until))?;
                if scan.condition != Condition::Sound {
                    journal.unreadable = Some(first);
                    return Ok(now.uptime_ms);
                }
                disk.create(DRAFT)?;
                Draft { first, bytes, written: 0 }
            }
        };
        let end = draft.bytes.len().min(draft.written + STEP_BYTES);
        disk.write(DRAFT, draft.written, &draft.bytes[draft.written..end])?;
        disk.sync(DRAFT)?;
        draft.written = end;
        if end < draft.bytes.len() {
            self.draft = Some(draft);
            return Ok(now.uptime_ms);
        }
        disk.rename(DRAFT, &path(first))?;
        disk.sync_folder(FOLDER)?;
        journal.manifest.archived = until;
        journal.save_manifest()?;
        if !journal.is_archive_complete() {
            self.resume_ms = now.uptime_ms.saturating_add(PAUSE_MS);
        }
        Ok(now.uptime_ms)
    }
}

/// Sets a damaged file of the archive aside, and puts these bytes in its place.
pub fn replace(disk: &dyn Disk, first: u64, bytes: &[u8]) -> io::Result<()> {
    // The archiver may be in the middle of its own draft.
    let draft = format!("{FOLDER}/repair");
    disk.write_new(&draft, bytes)?;
    damaged::keep(disk, &path(first))?;
    disk.rename(&draft, &path(first))?;
    disk.sync_folder(FOLDER)
}
