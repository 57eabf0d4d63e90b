//! Opening: finding the newest entry, and telling a power cut from damage.
//!
//! It reads the manifest and the newest segment. Only if they show damage does it wait for sled. Older segments are
//! left to the scrub. If sled is needed but unavailable, a temporary copy of it is read. If that fails too, the ledger
//! does not open, because a repair without sled would declare entries lost that sled still has.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::Event;

use crate::disk::Disk;
use crate::journal::{Head, Journal, Need};
use crate::ledger::{Ledger, Options, Parts};
use crate::manifest::{self, Manifest};
use crate::mirror::Mirror;
use crate::salvage::{Copies, Salvage, SalvageError, gap};
use crate::seal::Newer;
use crate::segment::{self, Condition, Header, Scan, Segment};
use crate::store::{self, Store, StoreError};
use crate::tally::Tally;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{path} was written by a newer version ({detail}); run that version or a later one")]
    Newer { path: PathBuf, detail: String },
    #[error("{path} cannot be read: {error}")]
    Unreadable { path: PathBuf, error: io::Error },
    #[error(
        "the journal is damaged, and its second copy in {path} cannot be opened ({cause}). A temporary copy of that \
         failed too ({copy_cause}). No entry was changed. Make room on the card or make it writable, and start again"
    )]
    SledUnavailable { path: PathBuf, cause: String, copy_cause: String },
    #[error("there is no ledger in {path}; the daemon begins one when it first runs")]
    Absent { path: PathBuf },
    #[error("the system gives no random numbers: {0}")]
    Random(String),
}

impl OpenError {
    pub(crate) fn newer(path: &str, Newer(detail): Newer) -> Self {
        Self::Newer { path: path.into(), detail }
    }

    pub(crate) fn io(path: &str, error: io::Error) -> Self {
        Self::Unreadable { path: path.into(), error }
    }

    pub(crate) fn within(mut self, folder: &Path) -> Self {
        if let Self::Newer { path, .. }
        | Self::Unreadable { path, .. }
        | Self::SledUnavailable { path, .. }
        | Self::Absent { path } = &mut self
        {
            *path = folder.join(&path);
        }
        self
    }
}

/// What the files hold, and what must be said about them.
struct Found {
    manifest: Manifest,
    segments: BTreeSet<u64>,
    head: Head,
    /// Why a new epoch must begin.
    new_epoch: Option<&'static str>,
    notes: Vec<Event>,
    /// sled was asked for help, and failed.
    sled_failure: Option<StoreError>,
}

impl Ledger {
    /// [`Ledger::open`] on any disk and store.
    pub fn open_on(parts: Parts, options: Options, now: Stamp) -> Result<Self, OpenError> {
        let (disk, mut mirror) = (parts.disk, Mirror(parts.store));
        let manifest = Manifest::read(&*disk)?;
        let found = find(&*disk, &mut mirror, manifest)?;
        let mut tally = found.head.segment.header.opening.clone();
        found.head.segment.entries.iter().for_each(|entry| tally.fold(entry));

        let mut journal = Journal::new(disk, options.segment_bytes, found.segments, found.head, tally);
        journal.manifest = Manifest { closed: false, ..found.manifest };
        if manifest.is_none() {
            journal.manifest_need = Need::SettingAside;
        }
        let mut ledger = Self::new(options, journal, mirror, parts.seed, now);
        if let Some(error) = found.sled_failure {
            ledger.sled_failed(error, now);
        }
        if let Some(reason) = found.new_epoch {
            ledger.start_epoch(now, reason.to_owned());
        }
        found.notes.into_iter().for_each(|note| ledger.note(now, note));
        // They come first in the queue, so applying them again when they are durable changes nothing.
        ledger.take_notes().iter().for_each(|note| ledger.journal.tally.books.apply(note));
        // The caller's first commit tries again, and reports the failure.
        let _ = ledger.write_queue();
        Ok(ledger)
    }
}

/// The segments that there should be.
pub(crate) fn expected(files: &BTreeSet<u64>, manifest: Option<&Manifest>) -> BTreeSet<u64> {
    let Some(manifest) = manifest else { return files.clone() };
    files.range(manifest.oldest..).copied().chain([manifest.oldest, manifest.newest]).collect()
}

fn find(disk: &dyn Disk, mirror: &mut Mirror, manifest: Option<Manifest>) -> Result<Found, OpenError> {
    let segments = expected(&segment::list(disk)?, manifest.as_ref());
    let new = |segments, head, new_epoch| {
        let manifest = manifest.unwrap_or(Manifest::NEW);
        Ok(Found { manifest, segments, head, new_epoch, notes: Vec::new(), sled_failure: None })
    };
    let Some(&first) = segments.last() else {
        if mirror.0.exists() || disk.read(manifest::PATH).is_ok() {
            return repair(disk, mirror, manifest, segments);
        }
        let header = Header { room: 0, lost: Vec::new(), opening: Tally::empty(1) };
        let head = Head { segment: Segment { header, entries: Vec::new() }, used: 0, size: 0, need: Need::Replacing };
        return new([1].into(), head, Some("the ledger is new"));
    };
    // A daemon that was killed may have left entries that only the kernel has. They must not be sent as they are.
    disk.refresh(&segment::path(first));
    let scan = Scan::read(disk, first, None)?;
    let (used, size, torn) = (scan.used, scan.size, scan.condition == Condition::Torn);
    let Ok(segment) = scan.into_segment() else { return repair(disk, mirror, manifest, segments) };
    let as_described = match manifest {
        Some(manifest) => last_seq(&segment) >= manifest.head,
        // The power went as the ledger was begun, between its first file and its manifest.
        None => first == 1 && last_seq(&segment) <= 1 && !mirror.0.exists(),
    };
    if !as_described {
        return repair(disk, mirror, manifest, segments);
    }
    let head = Head { segment, used, size, need: if torn { Need::Replacing } else { Need::Nothing } };
    new(segments, head, torn.then_some("the power failed during a commit, which was discarded"))
}

fn last_seq(segment: &Segment) -> u64 {
    segment.entries.last().map_or(segment.first() - 1, |entry| entry.seq())
}

/// Opens sled in place, or a temporary copy of it.
type OpenSled = fn(&mut dyn Store) -> Result<(), StoreError>;

/// The manifest and the segments that sled knows of.
fn consult(mirror: &mut Mirror, open: OpenSled) -> Result<(Option<Manifest>, BTreeSet<u64>), StoreError> {
    if !mirror.0.exists() {
        return Err(StoreError::Damaged("it is missing".to_owned()));
    }
    open(&mut *mirror.0)?;
    Ok((mirror.manifest()?, mirror.segments(1)?))
}

fn repair(
    disk: &dyn Disk,
    mirror: &mut Mirror,
    on_disk: Option<Manifest>,
    segments: BTreeSet<u64>,
) -> Result<Found, OpenError> {
    let cause = match rebuild(disk, mirror, |sled| sled.open(true).map(drop), on_disk, segments.clone()) {
        Ok((found, _)) => return Ok(found),
        Err(SalvageError::Journal(error)) => return Err(error),
        Err(SalvageError::SledUnavailable(cause)) => cause,
    };
    tracing::warn!("ledger: sled cannot be used in place ({cause}), so a temporary copy of it is read");
    let rebuilt = rebuild(disk, mirror, |sled| sled.open_copy(), on_disk, segments);
    mirror.0.close();
    let copy_cause = match rebuilt {
        Ok((found, None)) => return Ok(Found { sled_failure: Some(StoreError::Unavailable(cause)), ..found }),
        // The fault may be in the copy alone, so it does not prove that anything is lost.
        Ok((_, Some(damage))) => damage.to_string(),
        Err(SalvageError::SledUnavailable(why)) => why,
        Err(SalvageError::Journal(error)) => return Err(error),
    };
    Err(OpenError::SledUnavailable { path: store::FOLDER.into(), cause, copy_cause })
}

/// Puts the newest segment together in memory. It also returns any damage that it met in sled.
fn rebuild(
    disk: &dyn Disk,
    mirror: &mut Mirror,
    open: OpenSled,
    on_disk: Option<Manifest>,
    mut segments: BTreeSet<u64>,
) -> Result<(Found, Option<StoreError>), SalvageError> {
    let (copy, sled_failure) = match consult(mirror, open) {
        Ok((copy, mirrored)) => {
            segments.extend(mirrored);
            (copy, None)
        }
        Err(StoreError::Unavailable(why)) => return Err(SalvageError::SledUnavailable(why)),
        Err(damage) => (None, Some(damage)),
    };
    let mut segments = expected(&segments, on_disk.or(copy).as_ref());
    // With no manifest at all, whatever sled holds is taken to be worth keeping.
    let unknown = Manifest { mirrored: u64::from(sled_failure.is_some() && mirror.0.exists()), ..Manifest::NEW };
    let manifest = on_disk.or(copy).unwrap_or(unknown);
    let first = segments.last().copied().unwrap_or(1);
    segments.insert(first);

    let condition = Scan::read(disk, first, None)?.condition;
    let mut copies = Copies::new(disk, sled_failure.is_none().then_some(mirror), &segments);
    let Salvage { segment, gaps: mut notes, end_is_certain } = copies.salvage(first)?;
    let sled_damage = sled_failure.clone().or(copies.sled_damage);
    let last = last_seq(&segment);
    // Without either manifest, nothing says that this segment was the newest.
    let end_is_certain = end_is_certain && on_disk.or(copy).is_some();
    let end_is_lost = last < manifest.head || !(end_is_certain || (manifest.closed && last == manifest.head));
    let problem = match &condition {
        Condition::Damaged(problem) => Some(problem.as_str()),
        _ => on_disk.map(|_| "lacks entries that it once had"),
    };
    let repairs = [
        on_disk.is_none().then(|| "the manifest was damaged or missing, and was written again".to_owned()),
        problem.map(|problem| format!("{} {problem}; it was rebuilt", segment::path(first))),
    ];
    notes.extend(end_is_lost.then(|| gap(last.saturating_add(1), None)));
    notes.extend(repairs.into_iter().flatten().map(|detail| Event::Repair { detail }));
    let new_epoch = (end_is_lost || condition == Condition::Torn).then_some("the journal's end was lost");
    let need = if problem.is_some() { Need::SettingAside } else { Need::Replacing };
    let head = Head { segment, used: 0, size: 0, need };
    Ok((Found { manifest, segments, head, new_epoch, notes, sled_failure }, sled_damage))
}
