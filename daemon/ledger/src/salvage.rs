//! Puts a damaged segment together from what is left of both copies. It only reads.
//!
//! An entry is declared lost only if the archive and sled both lack it. The salvage never waits for sled. It names
//! the segment that it needs, and the caller reads that from sled and tries again.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;

use crate::archive;
use crate::disk::Disk;
use crate::error::OpenError;
use crate::segment::{Condition, Header, Scan, Segment, fits};
use crate::sled_copy::SledCopy;
use crate::summary::Summary;

/// A segment with more holes than this gets one `gap` entry that spans them all.
const MAX_GAP_NOTES: usize = 8;

/// What has been read from sled so far, by the first number of the segment.
pub type SledCopies = BTreeMap<u64, SledCopy>;

pub struct Copies<'a> {
    pub disk: &'a dyn Disk,
    pub segments: &'a BTreeSet<u64>,
    pub sled: &'a SledCopies,
}

#[derive(Debug)]
pub enum SalvageError {
    /// The salvage needs sled's copy of this segment.
    NeedsSled {
        first: u64,
        until: Option<u64>,
    },
    Journal(OpenError),
}

impl From<OpenError> for SalvageError {
    fn from(error: OpenError) -> Self {
        Self::Journal(error)
    }
}

pub struct Salvage {
    pub segment: Segment,
    /// A `gap` event for each loss that was not known before.
    pub gaps: Vec<Event>,
    /// The file shows no sign of entries after those that were saved.
    pub end_is_certain: bool,
}

pub fn gap(from: u64, to: Option<u64>) -> Event {
    let reason = match to {
        Some(to) if to == from => format!("entry {from} was lost from both copies"),
        Some(to) => format!("entries {from} to {to} were lost from both copies"),
        None => format!("the journal's end was lost, and with it any entries from {from} on"),
    };
    Event::Gap { from, to, reason }
}

/// What the two copies have of one segment.
struct Fragments {
    header: Option<Header>,
    entries: Vec<Entry>,
    end_is_certain: bool,
}

impl Copies<'_> {
    pub fn salvage(&self, first: u64) -> Result<Salvage, SalvageError> {
        let Fragments { header, entries, end_is_certain } = self.fragments(first)?;
        let mut gaps = Vec::new();
        let (opening, known) = match header {
            Some(header) => (header.opening, header.lost),
            None => (self.fold_up_to(first, &mut gaps)?, Vec::new()),
        };
        let lost = holes(first, &entries, self.until(first));
        gaps.extend(lost.iter().filter(|range| !known.contains(range)));
        if gaps.len() > MAX_GAP_NOTES {
            gaps = vec![(gaps[0].0, gaps[gaps.len() - 1].1)];
        }
        let gaps = gaps.into_iter().map(|(from, to)| gap(from, Some(to))).collect();
        Ok(Salvage { segment: Segment { header: Header { room: 0, lost, opening }, entries }, gaps, end_is_certain })
    }

    fn until(&self, first: u64) -> Option<u64> {
        self.segments.range(first..).nth(1).copied()
    }

    fn fragments(&self, first: u64) -> Result<Fragments, SalvageError> {
        let until = self.until(first);
        let scan = Scan::read(self.disk, first, until)?;
        let (archived, _) = Scan::read_with_bytes(self.disk, archive::FOLDER, first, until)?;
        let (mut header, mut spares) = (scan.header.or(archived.header), archived.entries);
        // Only a sound file of a finished segment proves that it has every entry.
        if until.is_none() || ![&scan.condition, &archived.condition].contains(&&Condition::Sound) {
            let sled = self.sled.get(&first).ok_or(SalvageError::NeedsSled { first, until })?;
            header = header.or_else(|| sled.header.clone());
            spares.extend(sled.entries.iter().cloned());
            spares.sort_by_key(Entry::seq);
        }

        let belongs = |entry: &Entry| (first..until.unwrap_or(u64::MAX)).contains(&entry.seq());
        let mut found: BTreeMap<_, _> = scan.entries.into_iter().filter(belongs).map(|it| (it.seq(), it)).collect();
        let last_in_file = found.keys().next_back().copied().unwrap_or(0);
        // The journal is the authority. Going from the newest entry back checks each spare against its successor's hash.
        for spare in spares.into_iter().rev().filter(belongs) {
            if found.get(&(spare.seq() + 1)).is_none_or(|next| next.follows(&spare.position())) {
                found.entry(spare.seq()).or_insert(spare);
            }
        }
        let mut last = header.as_ref().and_then(|header| header.opening.last);
        let (mut entries, mut broken) = (Vec::new(), false);
        for entry in found.into_values() {
            broken = !fits(last, &entry);
            if !broken {
                last = Some(entry.position());
                entries.push(entry);
            }
        }
        let restored = entries.iter().filter(|entry| entry.seq() > last_in_file).map(|entry| entry.line().len());
        // One flipped bit can add one stray byte, by spoiling a newline or a zero.
        let end_is_certain = !scan.cut_off && !broken && scan.stray_bytes <= restored.sum::<usize>() + 1;
        Ok(Fragments { header, entries, end_is_certain })
    }

    /// Works out a header that both copies have lost, from the nearest one before it.
    fn fold_up_to(&self, first: u64, gaps: &mut Vec<(u64, u64)>) -> Result<Summary, SalvageError> {
        let mut base = None;
        for &earlier in self.segments.range(..first).rev() {
            base = self.fragments(earlier)?.header.map(|header| header.opening);
            if base.is_some() {
                break;
            }
        }
        let mut summary = base.unwrap_or_else(|| {
            let oldest = self.segments.first().copied().unwrap_or(first);
            gaps.extend((oldest > 1).then(|| (1, oldest - 1)));
            Summary::empty(oldest)
        });
        for &earlier in self.segments.range(summary.next..first) {
            let entries = self.fragments(earlier)?.entries;
            gaps.extend(holes(earlier, &entries, self.until(earlier)));
            entries.iter().for_each(|entry| summary.fold(entry));
        }
        summary.next = first;
        Ok(summary)
    }
}

/// The ranges from `first` on that `entries` lacks.
fn holes(first: u64, entries: &[Entry], until: Option<u64>) -> Vec<(u64, u64)> {
    let (mut holes, mut next) = (Vec::new(), first);
    for seq in entries.iter().map(Entry::seq).chain(until) {
        if seq > next {
            holes.push((next, seq - 1));
        }
        next = seq.saturating_add(1);
    }
    holes
}
