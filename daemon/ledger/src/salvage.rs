//! Puts a damaged segment together from what is left of both copies. It only reads.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;

use crate::disk::Disk;
use crate::mirror::Mirror;
use crate::recovery::OpenError;
use crate::segment::{Header, Scan, Segment, fits};
use crate::tally::Tally;

/// A segment that is riddled with holes gets one `gap` entry that spans them, and not hundreds.
const MAX_GAP_NOTES: usize = 8;

pub struct Copies<'a> {
    pub disk: &'a dyn Disk,
    /// `None` if sled cannot be opened.
    pub mirror: Option<&'a mut Mirror>,
    pub segments: &'a BTreeSet<u64>,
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

impl Copies<'_> {
    pub fn salvage(&mut self, first: u64) -> Result<Salvage, OpenError> {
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

    fn remains(&mut self, first: u64) -> Result<Remains, OpenError> {
        let until = self.until(first);
        let scan = Scan::read(self.disk, first, until)?;
        // A sled that fails here has nothing to give. Upkeep meets the same failure, and deals with it.
        let header = scan.header.or_else(|| self.mirror.as_mut()?.header(first).ok()?);
        let spares = self.mirror.as_mut().and_then(|mirror| mirror.entries(first, until).ok()).unwrap_or_default();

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
    fn fold_up_to(&mut self, first: u64, gaps: &mut Vec<(u64, u64)>) -> Result<Tally, OpenError> {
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
