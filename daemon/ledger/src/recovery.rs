//! Opening: finding the newest entry, and telling a power cut from damage.
//!
//! Recovery reads the manifest and the newest segment. It waits for sled only if they show damage. Older segments are
//! left to the scrub. If sled is needed but unavailable, a temporary copy of it is read. If that fails too, the ledger
//! does not open, because a repair without sled would declare entries lost that sled still has.

use std::collections::BTreeSet;

use clawfleet_protocol::event::Event;

use crate::archive;
use crate::disk::Disk;
use crate::error::OpenError;
use crate::journal::{Head, Journal, Need};
use crate::manifest::{self, Manifest, expected_segments};
use crate::salvage::{Copies, Salvage, SalvageError, SledCopies, gap};
use crate::segment::{self, Condition, Header, Scan, Segment};
use crate::sled_copy::{self, SledCopy};
use crate::store::{self, Job, Store, StoreError};
use crate::summary::Summary;

/// The journal, and what must be recorded about its state.
pub struct Recovered {
    pub journal: Journal,
    /// Why a new epoch must begin.
    pub new_epoch: Option<&'static str>,
    pub notes: Vec<Event>,
    /// The error of sled, if it was read and failed.
    pub sled_failure: Option<StoreError>,
}

/// What the files hold.
struct Found {
    manifest: Manifest,
    segments: BTreeSet<u64>,
    head: Head,
    new_epoch: Option<&'static str>,
    notes: Vec<Event>,
    sled_failure: Option<StoreError>,
}

pub fn recover(disk: Box<dyn Disk>, store: &mut dyn Store, segment_bytes: usize) -> Result<Recovered, OpenError> {
    let on_disk = Manifest::read(&*disk)?;
    let Found { manifest, segments, head, new_epoch, notes, sled_failure } = find(&*disk, store, on_disk)?;
    let mut summary = head.segment.header.opening.clone();
    head.segment.entries.iter().for_each(|entry| summary.fold(entry));

    let chunked = manifest.chunked.min(summary.head());
    let mut journal = Journal::new(disk, segment_bytes, segments, head, summary);
    journal.manifest = Manifest { closed: false, chunked, ..manifest };
    if on_disk.is_none() {
        journal.manifest_need = Need::SettingAside;
    }
    Ok(Recovered { journal, new_epoch, notes, sled_failure })
}

fn find(disk: &dyn Disk, store: &mut dyn Store, manifest: Option<Manifest>) -> Result<Found, OpenError> {
    let segments = expected_segments(&segment::list(disk, segment::FOLDER)?, manifest.as_ref());
    let has_second_copy =
        |store: &dyn Store| store.exists() || disk.list(archive::FOLDER).is_ok_and(|it| !it.is_empty());
    let new = |segments, head, new_epoch| {
        let manifest = manifest.unwrap_or(Manifest::NEW);
        Ok(Found { manifest, segments, head, new_epoch, notes: Vec::new(), sled_failure: None })
    };
    let Some(&first) = segments.last() else {
        if has_second_copy(store) || disk.read(manifest::PATH).is_ok() {
            return repair(disk, store, manifest, segments);
        }
        let header = Header { room: 0, lost: Vec::new(), opening: Summary::empty(1) };
        let head = Head { segment: Segment { header, entries: Vec::new() }, used: 0, size: 0, need: Need::Replacing };
        return new([1].into(), head, Some("the ledger is new"));
    };
    // A daemon that was killed may have left entries that only the kernel has. They must not be sent as they are.
    disk.refresh(&segment::path(first));
    let scan = Scan::read(disk, first, None)?;
    let (used, size, torn) = (scan.used, scan.size, scan.condition == Condition::Torn);
    let Ok(segment) = scan.into_segment() else { return repair(disk, store, manifest, segments) };
    let as_described = match manifest {
        Some(manifest) => last_seq(&segment) >= manifest.head,
        // The power failed as the ledger was begun, between its first file and its manifest.
        None => first == 1 && last_seq(&segment) <= 1 && !has_second_copy(store),
    };
    if !as_described {
        return repair(disk, store, manifest, segments);
    }
    let head = Head { segment, used, size, need: if torn { Need::Replacing } else { Need::Nothing } };
    new(segments, head, torn.then_some("the power failed during a commit, which was discarded"))
}

fn last_seq(segment: &Segment) -> u64 {
    segment.entries.last().map_or(segment.first() - 1, |entry| entry.seq())
}

enum RebuildError {
    /// sled may have entries that it cannot give at present. The text says why.
    SledUnavailable(String),
    Journal(OpenError),
}

impl From<OpenError> for RebuildError {
    fn from(error: OpenError) -> Self {
        Self::Journal(error)
    }
}

/// Reads sled, and remembers the first damage that it meets.
struct SledReader<'a> {
    store: &'a mut dyn Store,
    damage: Option<StoreError>,
}

impl SledReader<'_> {
    /// A damaged sled has nothing to give, but an unavailable one is an error.
    fn read<T: Default>(
        &mut self,
        read: impl FnOnce(&mut dyn Store) -> Result<T, StoreError>,
    ) -> Result<T, RebuildError> {
        match if self.damage.is_none() { read(self.store) } else { Ok(T::default()) } {
            Ok(found) => Ok(found),
            Err(StoreError::Unavailable(why)) => Err(RebuildError::SledUnavailable(why)),
            Err(damage) => {
                self.damage = Some(damage);
                Ok(T::default())
            }
        }
    }

    fn salvage(&mut self, disk: &dyn Disk, segments: &BTreeSet<u64>, head: u64) -> Result<Salvage, RebuildError> {
        let mut sled = SledCopies::new();
        loop {
            match (Copies { disk, segments, sled: &sled }).salvage(head) {
                Ok(salvage) => return Ok(salvage),
                Err(SalvageError::Journal(error)) => return Err(error.into()),
                Err(SalvageError::NeedsSled { first, until }) => {
                    let job = SledCopy::job(first, until);
                    sled.insert(first, self.read(|store| SledCopy::parse(first, &store.submit(job).into_result()?))?);
                }
            }
        }
    }
}

fn repair(
    disk: &dyn Disk,
    store: &mut dyn Store,
    on_disk: Option<Manifest>,
    mut segments: BTreeSet<u64>,
) -> Result<Found, OpenError> {
    segments.extend(segment::list(disk, archive::FOLDER)?);
    let cause = match rebuild(disk, store, on_disk, segments.clone()) {
        Ok(found) => return Ok(found),
        Err(RebuildError::Journal(error)) => return Err(error),
        Err(RebuildError::SledUnavailable(cause)) => cause,
    };
    tracing::warn!("ledger: sled cannot be used in place ({cause}), so a temporary copy of it is read");
    let copied = store.submit(Job::UseCopy).into_result().map_err(|it| RebuildError::SledUnavailable(it.to_string()));
    let rebuilt = copied.and_then(|_| rebuild(disk, store, on_disk, segments));
    let _ = store.submit(Job::Close).into_result();
    let copy_cause = match rebuilt {
        // The damage may be in the copy alone, so it does not prove that anything is lost.
        Ok(Found { sled_failure: Some(damage), .. }) => damage.to_string(),
        Ok(found) => return Ok(Found { sled_failure: Some(StoreError::Unavailable(cause)), ..found }),
        Err(RebuildError::SledUnavailable(why)) => why,
        Err(RebuildError::Journal(error)) => return Err(error),
    };
    Err(OpenError::SledUnavailable { path: store::FOLDER.into(), cause, copy_cause })
}

/// Puts the newest segment together in memory.
fn rebuild(
    disk: &dyn Disk,
    store: &mut dyn Store,
    on_disk: Option<Manifest>,
    mut segments: BTreeSet<u64>,
) -> Result<Found, RebuildError> {
    let mut sled = SledReader { store, damage: None };
    segments.extend(sled.read(sled_copy::read_segments)?);
    // Segments may have been pruned since sled's copy of the manifest was written.
    let oldest = |copy: Manifest| copy.oldest.max(segments.first().copied().unwrap_or(1));
    let copy = sled.read(sled_copy::read_manifest)?.map(|copy| Manifest {
        oldest: oldest(copy),
        newest: copy.newest.max(oldest(copy)),
        ..copy
    });
    let mut segments = expected_segments(&segments, on_disk.or(copy).as_ref());
    let first = segments.last().copied().unwrap_or(1);
    segments.insert(first);
    // With no manifest at all, a damaged sled is taken to have held the newest segment, so it is kept as evidence.
    let unknown = Manifest { stored: if sled.damage.is_some() { first } else { 0 }, ..Manifest::NEW };
    let manifest = on_disk.or(copy).unwrap_or(unknown);

    let condition = Scan::read(disk, first, None)?.condition;
    let Salvage { segment, gaps: mut notes, end_is_certain } = sled.salvage(disk, &segments, first)?;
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
    Ok(Found { manifest, segments, head, new_epoch, notes, sled_failure: sled.damage })
}
