//! The first copy, and the authority: the segment files and the manifest.
//!
//! Any step here can fail or be cut short. Each leaves the files fit to recover from, and can simply be taken again.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;

use crate::damaged;
use crate::disk::Disk;
use crate::manifest::{self, Manifest};
use crate::segment::{self, Header, Scan, Segment};
use crate::summary::Summary;

/// The next segment, while it is being filled with zeros.
const SPARE: &str = "journal/spare";
/// A segment that is about to replace another.
const DRAFT: &str = "journal/draft";
/// The most that one step of background work writes, so that a commit never waits long behind it.
pub const STEP_BYTES: usize = 128 * 1024;
/// The next segment is made when less than this share of the room is left.
const LOW_ROOM: usize = 32;

/// What must happen to a file before it can be written in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// It must be written afresh.
    Replacing,
    /// It is damaged: it must be set aside, and then written afresh.
    SettingAside,
}

impl Need {
    fn set_aside(&mut self, disk: &dyn Disk, path: &str) -> io::Result<()> {
        if *self == Self::SettingAside {
            damaged::keep(disk, path)?;
            *self = Self::Replacing;
        }
        Ok(())
    }
}

/// The newest segment. It is held in memory, and so can be written again from there.
#[derive(Debug)]
pub struct Head {
    pub segment: Segment,
    pub used: usize,
    pub size: usize,
    pub need: Need,
}

#[derive(Debug)]
pub struct Journal {
    pub disk: Box<dyn Disk>,
    /// The first numbers of the segments that there should be, the head's included.
    pub segments: BTreeSet<u64>,
    pub head: Head,
    /// As of the newest durable entry.
    pub summary: Summary,
    /// What the next write of the manifest will say.
    pub manifest: Manifest,
    pub manifest_need: Need,
    /// An older segment that could not be read. The scrub repairs it before it goes on.
    pub unreadable: Option<u64>,
    room: usize,
    spare_bytes: usize,
    /// The head's name is durable, and the manifest names it and does not say `closed`.
    is_head_registered: bool,
    /// The older segment that was read last.
    cached: Option<Segment>,
}

impl Journal {
    pub fn new(disk: Box<dyn Disk>, room: usize, segments: BTreeSet<u64>, head: Head, summary: Summary) -> Self {
        let (manifest, manifest_need) = (Manifest::NEW, Need::Nothing);
        Self {
            disk,
            segments,
            head,
            summary,
            manifest,
            manifest_need,
            unreadable: None,
            room,
            spare_bytes: 0,
            is_head_registered: false,
            cached: None,
        }
    }

    pub fn oldest(&self) -> u64 {
        self.segments.first().copied().unwrap_or(1)
    }

    /// The first number of the segment that holds entry `seq`, or of the oldest.
    pub fn segment_of(&self, seq: u64) -> u64 {
        self.segments.range(..=seq).next_back().copied().unwrap_or(self.oldest())
    }

    /// The first number of the segment after the one that starts at `first`.
    pub fn until(&self, first: u64) -> Option<u64> {
        self.segments.range(first..).nth(1).copied()
    }

    /// The first number of the oldest segment that the archive lacks. That is the head once the archive is complete.
    pub fn first_unarchived(&self) -> u64 {
        self.manifest.archived.max(self.oldest())
    }

    /// The number of finished segments that the archive lacks.
    pub fn unarchived_segments(&self) -> usize {
        self.segments.range(self.first_unarchived()..).count().saturating_sub(1)
    }

    /// The room for entries in a segment, in bytes.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn is_archive_complete(&self) -> bool {
        self.first_unarchived() >= self.head.segment.first()
    }

    /// Whether sled still has the chunks of layout 1.
    pub fn is_migrating(&self) -> bool {
        self.manifest.chunked > 0
    }

    /// The newest entry that has a durable second copy.
    pub fn second_copy_end(&self) -> u64 {
        (self.first_unarchived() - 1).max(self.manifest.stored).max(self.manifest.chunked)
    }

    /// Whether sled is the only second copy of some entry.
    pub fn relies_on_sled(&self) -> bool {
        self.second_copy_end() >= self.first_unarchived()
    }

    /// The number of durable entries that only the journal has so far.
    pub fn unmirrored(&self) -> u64 {
        self.summary.head().saturating_sub(self.second_copy_end())
    }

    /// Returns `None` if the segment is damaged, and marks it for repair.
    pub fn load(&mut self, first: u64) -> Option<&Segment> {
        if first == self.head.segment.first() {
            return Some(&self.head.segment);
        }
        if self.cached.as_ref().is_none_or(|cached| cached.first() != first) {
            self.cached = None;
            self.cached =
                Scan::read(&*self.disk, first, self.until(first)).ok().and_then(|scan| scan.into_segment().ok());
        }
        if self.cached.is_none() {
            self.unreadable = Some(first);
        }
        self.cached.as_ref()
    }

    /// Makes one commit durable. After a failure it must be given the same bytes again.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.head.need != Need::Nothing {
            return self.replace_head(bytes);
        }
        if self.head.used + bytes.len() >= self.head.size {
            self.rotate(bytes.len() + 1)?;
        }
        self.register_head()?;
        let path = segment::path(self.head.segment.first());
        self.disk.write(&path, self.head.used, bytes)?;
        self.disk.sync(&path)?;
        self.head.used += bytes.len();
        Ok(())
    }

    /// Takes in an entry that [`Self::write`] has made durable.
    pub fn record(&mut self, entry: Entry, event: &Event) {
        self.summary.advance(&entry);
        self.summary.books.apply(event);
        self.head.segment.entries.push(entry);
    }

    /// The entries that tell of a repair go into the same file as the repair, so no power cut can hide the repair.
    fn replace_head(&mut self, more: &[u8]) -> io::Result<()> {
        let path = segment::path(self.head.segment.first());
        let (bytes, used) = self.head.segment.encode(more, self.room);
        self.disk.write_new(DRAFT, &bytes)?;
        self.head.need.set_aside(&*self.disk, &path)?;
        self.disk.rename(DRAFT, &path)?;
        self.is_head_registered = false;
        self.register_head()?;
        (self.head.used, self.head.size, self.head.need) = (used, bytes.len(), Need::Nothing);
        Ok(())
    }

    /// Sets an older segment's file aside, and puts these bytes in its place.
    pub fn replace(&mut self, first: u64, bytes: &[u8]) -> io::Result<()> {
        let path = segment::path(first);
        self.cached = None;
        self.disk.write_new(DRAFT, bytes)?;
        damaged::keep(&*self.disk, &path)?;
        self.disk.rename(DRAFT, &path)?;
        self.disk.sync_folder(segment::FOLDER)
    }

    fn register_head(&mut self) -> io::Result<()> {
        if !self.is_head_registered {
            self.disk.sync_folder(segment::FOLDER)?;
            self.write_manifest()?;
            self.is_head_registered = true;
        }
        Ok(())
    }

    /// The manifest as of now.
    pub fn described(&self) -> Manifest {
        Manifest {
            oldest: self.oldest(),
            newest: self.head.segment.first(),
            head: self.summary.head(),
            ..self.manifest
        }
    }

    pub fn save_manifest(&mut self) -> io::Result<()> {
        if self.is_head_registered { self.write_manifest() } else { self.register_head() }
    }

    fn write_manifest(&mut self) -> io::Result<()> {
        let manifest = self.described();
        if self.manifest_need == Need::Nothing {
            match manifest.overwrite(&*self.disk) {
                Err(error) if error.kind() == ErrorKind::NotFound => self.manifest_need = Need::Replacing,
                result => return result,
            }
        }
        self.manifest_need.set_aside(&*self.disk, manifest::PATH)?;
        manifest.create(&*self.disk)?;
        self.manifest_need = Need::Nothing;
        Ok(())
    }

    /// Whether the head should be finished. The migration finishes it early, because sled's chunks can be deleted
    /// only when the archive has all of their entries.
    pub fn needs_next(&self) -> bool {
        let is_nearly_full = self.head.size.saturating_sub(self.head.used) <= self.room / LOW_ROOM;
        let ends_migration = self.is_migrating() && self.is_archive_complete() && self.relies_on_sled();
        self.head.need == Need::Nothing && (is_nearly_full || ends_migration)
    }

    /// One step toward the next segment, so that no commit has to wait for it.
    pub fn prepare_next(&mut self) -> io::Result<()> {
        if self.spare_bytes < self.room {
            return self.fill_spare(self.room.min(self.spare_bytes + STEP_BYTES));
        }
        self.rotate(0)?;
        self.register_head()
    }

    /// Real zeros, not `fallocate`: the first write to an allocated but unwritten block changes metadata too.
    fn fill_spare(&mut self, size: usize) -> io::Result<()> {
        // After a failure nothing is known of the file, so it is begun again.
        let filled = std::mem::take(&mut self.spare_bytes);
        if filled == 0 {
            self.disk.create(SPARE)?;
        }
        self.disk.write(SPARE, filled, &vec![0; size - filled])?;
        self.disk.sync(SPARE)?;
        self.spare_bytes = size;
        Ok(())
    }

    fn rotate(&mut self, least_room: usize) -> io::Result<()> {
        let header = Header { room: self.room.max(least_room), lost: Vec::new(), opening: self.summary.clone() };
        let (line, first) = (header.line(), self.summary.next);
        let size = line.len() + header.room;
        self.fill_spare(size)?;
        self.spare_bytes = 0;
        self.disk.write(SPARE, 0, &line)?;
        self.disk.sync(SPARE)?;
        // A rename that reports failure may yet have happened, so the old head takes no more entries either way.
        self.head.size = 0;
        self.disk.rename(SPARE, &segment::path(first))?;
        let segment = Segment { header, entries: Vec::new() };
        let old = std::mem::replace(&mut self.head, Head { segment, used: line.len(), size, need: Need::Nothing });
        self.cached = self.segments.insert(first).then_some(old.segment);
        self.is_head_registered = false;
        Ok(())
    }

    /// Frees the memory of the older segment that was read last.
    pub fn forget_cached(&mut self) {
        self.cached = None;
    }

    /// Deletes the files in `folder` that lie before the oldest segment.
    pub fn remove_pruned(&self, folder: &str) -> io::Result<()> {
        let files = segment::list(&*self.disk, folder).map_err(io::Error::other)?;
        files.range(..self.oldest()).try_for_each(|first| self.disk.remove(&segment::path_in(folder, *first)))
    }
}
