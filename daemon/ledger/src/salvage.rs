//! Puts a damaged segment together from what is left of both copies. It only reads.
//!
//! An entry is declared lost only if sled lacks it or is damaged. If sled is unavailable, the salvage fails.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;

use crate::disk::Disk;
use crate::mirror::Mirror;
use crate::recovery::OpenError;
use crate::segment::{Header, Scan, Segment, fits};
use crate::store::StoreError;
use crate::tally::Tally;

/// A segment that is riddled with holes gets one `gap` entry that spans them, and not hundreds.
const MAX_GAP_NOTES: usize = 8;

pub struct Copies<'a> {
    disk: &'a dyn Disk,
    /// `None` if sled is missing, or too damaged to open.
    mirror: Option<&'a mut Mirror>,
    segments: &'a BTreeSet<u64>,
    /// The first damage that a read of sled met.
    pub sled_damage: Option<StoreError>,
}

#[derive(Debug)]
pub enum SalvageError {
    /// sled may have entries that it cannot give at present. The text says why.
    SledUnavailable(String),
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
struct Remains {
    header: Option<Header>,
    entries: Vec<Entry>,
    end_is_certain: bool,
}

impl<'a> Copies<'a> {
    pub fn new(disk: &'a dyn Disk, mirror: Option<&'a mut Mirror>, segments: &'a BTreeSet<u64>) -> Self {
        Self { disk, mirror, segments, sled_damage: None }
    }

    pub fn salvage(&mut self, first: u64) -> Result<Salvage, SalvageError> {
        let Remains { header, entries, end_is_certain } = self.remains(first)?;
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

    /// A damaged sled has nothing to give. Upkeep meets the same damage later, and rebuilds it.
    fn read_sled<T: Default>(
        &mut self,
        read: impl FnOnce(&mut Mirror) -> Result<T, StoreError>,
    ) -> Result<T, SalvageError> {
        match self.mirror.as_deref_mut().map_or(Ok(T::default()), read) {
            Ok(found) => Ok(found),
            // A sled that has panicked is closed, so after damage it also reports that it is unavailable.
            Err(StoreError::Unavailable(why)) if self.sled_damage.is_none() => Err(SalvageError::SledUnavailable(why)),
            Err(damage) => {
                self.sled_damage.get_or_insert(damage);
                Ok(T::default())
            }
        }
    }

    fn remains(&mut self, first: u64) -> Result<Remains, SalvageError> {
        let until = self.until(first);
        let scan = Scan::read(self.disk, first, until)?;
        let header = match scan.header {
            None => self.read_sled(|mirror| mirror.header(first))?,
            header => header,
        };
        let spares = self.read_sled(|mirror| mirror.entries(first, until))?;

        let belongs = |entry: &Entry| (first..until.unwrap_or(u64::MAX)).contains(&entry.seq());
        let mut found: BTreeMap<_, _> = scan.entries.into_iter().filter(belongs).map(|it| (it.seq(), it)).collect();
        let last_in_file = found.keys().next_back().copied().unwrap_or(0);
        // From the newest back, so that the journal, which is the authority, vouches for each by its hash.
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
        Ok(Remains { header, entries, end_is_certain })
    }

    /// Works out a header that both copies have lost, from the nearest one before it.
    fn fold_up_to(&mut self, first: u64, gaps: &mut Vec<(u64, u64)>) -> Result<Tally, SalvageError> {
        let segments = self.segments;
        let mut base = None;
        for &earlier in segments.range(..first).rev() {
            base = self.remains(earlier)?.header.map(|header| header.opening);
            if base.is_some() {
                break;
            }
        }
        let mut tally = base.unwrap_or_else(|| {
            let oldest = segments.first().copied().unwrap_or(first);
            gaps.extend((oldest > 1).then(|| (1, oldest - 1)));
            Tally::empty(oldest)
        });
        for &earlier in segments.range(tally.next..first) {
            let entries = self.remains(earlier)?.entries;
            gaps.extend(holes(earlier, &entries, self.until(earlier)));
            entries.iter().for_each(|entry| tally.fold(entry));
        }
        tally.next = first;
        Ok(tally)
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
