//! Reading the journal, whether or not a daemon is writing it. It changes nothing, takes no lock, and holds one
//! segment in memory. It does not look at sled, which lets in one process and writes whenever it is opened.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::time::Duration;

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::{Entry, Position};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Checkpoint;

use crate::disk::{Disk, Folder};
use crate::error::OpenError;
use crate::manifest::{self, Manifest, expected_segments};
use crate::segment::{self, Condition, Header, Scan, fits};
use crate::summary::Summary;

/// A verdict lists no more flaws than this.
const MAX_FLAWS: usize = 100;

/// A reason not to take the ledger as whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// The daemon repairs it at its next start or scrub, as far as the second copy has what is missing.
    #[error("{file} {problem}")]
    Damaged { file: String, problem: String },
    /// These entries are gone for good.
    #[error("entries {from} to {to} were lost")]
    Lost { from: u64, to: u64 },
    /// What a `gap` entry says.
    #[error("entry {seq} records a gap: {reason}")]
    Recorded { seq: u64, reason: String },
    /// A newer format, or no permission.
    #[error("{0}")]
    Unreadable(String),
}

impl Flaw {
    fn damaged(first: u64, problem: impl Into<String>) -> Self {
        Self::Damaged { file: segment::path(first), problem: problem.into() }
    }
}

/// The ledger's segments as they were when it was opened.
#[derive(Debug)]
pub struct Reader {
    disk: Box<dyn Disk>,
    manifest: Option<Manifest>,
    segments: BTreeSet<u64>,
    /// How long to wait before a second look at a file that may have been caught in the middle of a write.
    reread_after: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub entries: u64,
    pub oldest: Option<Position>,
    pub newest: Option<Position>,
    pub epochs: u64,
    pub repairs: u64,
    /// Entries that are whole, but of a kind or with a name that only a newer version knows.
    pub unknown: u64,
    /// As of the newest entry.
    pub books: Books,
    /// Empty if the ledger is whole.
    pub flaws: Vec<Flaw>,
}

impl Reader {
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let reader = Self::open_on(Box::new(Folder::new(folder))).map_err(|error| error.within(folder))?;
        Ok(Self { reread_after: Duration::from_millis(50), ..reader })
    }

    /// [`Reader::open`] on any disk.
    pub fn open_on(disk: Box<dyn Disk>) -> Result<Self, OpenError> {
        // The manifest first, since it may lag behind the files but never lead them.
        let manifest = Manifest::read(&*disk)?.map_or_else(|| Manifest::read(&*disk), |found| Ok(Some(found)))?;
        let segments = expected_segments(&segment::list(&*disk, segment::FOLDER)?, manifest.as_ref());
        if segments.is_empty() {
            return Err(OpenError::Absent { path: "".into() });
        }
        Ok(Self { disk, manifest, segments, reread_after: Duration::ZERO })
    }

    /// The number of the oldest entry that has not been pruned.
    pub fn oldest(&self) -> u64 {
        self.segments.first().copied().unwrap_or(1)
    }

    /// A number at or a little before the newest entry's, for showing progress.
    pub fn newest_known(&self) -> u64 {
        self.newest_segment().max(self.manifest.map_or(0, |manifest| manifest.head))
    }

    fn newest_segment(&self) -> u64 {
        self.segments.last().copied().unwrap_or(1)
    }

    /// The books before the oldest entry; `None` if nothing has been pruned, and they start empty.
    pub fn checkpoint(&self) -> Result<Option<Checkpoint>, Flaw> {
        let Summary { last, books, .. } = self.opening(self.oldest())?;
        Ok(last.map(|after| Checkpoint { after, books }))
    }

    fn opening(&self, first: u64) -> Result<Summary, Flaw> {
        let Scan { header, condition, .. } = self.scan(first)?;
        match (header, condition) {
            (Some(header), _) => Ok(header.opening),
            (None, Condition::Damaged(problem)) => Err(Flaw::damaged(first, problem)),
            (None, _) => Err(Flaw::damaged(first, "has no header")),
        }
    }

    /// The books as of the newest entry, and that entry's position. It reads only the newest segment.
    pub fn latest(&self) -> Result<(Books, Option<Position>), Flaw> {
        let first = self.newest_segment();
        let mut summary = self.opening(first)?;
        for item in self.entries(first) {
            match item {
                Ok(entry) => summary.fold(&entry),
                // The books themselves carry the alert.
                Err(Flaw::Lost { .. }) => {}
                Err(flaw) => return Err(flaw),
            }
        }
        Ok((summary.books, summary.last))
    }

    /// The entries from number `from` on, in order. A flaw comes as an error, and what can be read follows it.
    pub fn entries(&self, from: u64) -> Entries<'_> {
        let first = self.segments.range(..=from).next_back().copied().unwrap_or(self.oldest());
        Entries { reader: self, from, next_segment: Some(first), last: None, ready: VecDeque::new() }
    }

    fn until(&self, first: u64) -> Option<u64> {
        self.segments.range(first..).nth(1).copied()
    }

    fn scan(&self, first: u64) -> Result<Scan, Flaw> {
        let read = || Scan::read(&*self.disk, first, self.until(first)).map_err(|it| Flaw::Unreadable(it.to_string()));
        let scan = read()?;
        if matches!(scan.condition, Condition::Damaged(_)) && self.until(first).is_none() {
            std::thread::sleep(self.reread_after);
            return read();
        }
        Ok(scan)
    }

    /// One segment's header, and its entries and flaws in order. `last` is the entry before, and is moved on.
    fn examine(&self, first: u64, last: &mut Option<Position>) -> (Option<Header>, VecDeque<Result<Entry, Flaw>>) {
        let Scan { condition, header, entries, .. } = match self.scan(first) {
            Ok(scan) => scan,
            Err(flaw) => return (None, [Err(flaw)].into()),
        };
        let mut items = VecDeque::with_capacity(entries.len());
        if let Condition::Damaged(problem) = condition {
            items.push_back(Err(Flaw::damaged(first, problem)));
        }
        let sound = items.is_empty();
        let mut lost = header.iter().flat_map(|header| header.lost.iter().copied()).peekable();
        for entry in entries.into_iter().filter(|it| (first..self.until(first).unwrap_or(u64::MAX)).contains(&it.seq()))
        {
            items.extend(lost.next_if(|(from, _)| *from < entry.seq()).map(|(from, to)| Err(Flaw::Lost { from, to })));
            if !fits(*last, &entry) {
                items.push_back(Err(Flaw::damaged(first, format!("breaks the chain at entry {}", entry.seq()))));
            }
            if last.is_none_or(|last| last.seq < entry.seq()) {
                *last = Some(entry.position());
                items.push_back(Ok(entry));
            }
        }
        items.extend(lost.map(|(from, to)| Err(Flaw::Lost { from, to })));
        let (reached, promised) =
            (last.map_or(0, |last| last.seq).max(first - 1), self.manifest.map_or(0, |it| it.head));
        if sound && self.until(first).is_none() && reached < promised {
            items.push_back(Err(Flaw::damaged(first, format!("ends at entry {reached}, but once reached {promised}"))));
        }
        (header, items)
    }

    /// Checks every hash and every link, and that each checkpoint's money is the sum of the entries before it.
    /// `progress` is told how far it has come.
    pub fn verify(&self, mut progress: impl FnMut(u64)) -> Verdict {
        let mut verdict = Verdict::default();
        let mut flaws = Vec::new();
        if self.manifest.is_none() {
            flaws.push(Flaw::Damaged { file: manifest::PATH.to_owned(), problem: "is damaged or missing".to_owned() });
        }
        // `summed` says that the books are the sum of a whole segment on top of its checkpoint.
        let (mut last, mut summed) = (None, false);
        for &first in &self.segments {
            let (header, items) = self.examine(first, &mut last);
            if let Some(Header { opening: Summary { books, .. }, .. }) = header {
                let money = |books: &Books| (books.totals, books.standing.credit);
                if summed && money(&books) != money(&verdict.books) {
                    flaws.push(Flaw::damaged(first, "opens with totals that the entries before it do not add up to"));
                }
                verdict.books = books;
            }
            summed = true;
            for item in items {
                if let Err(flaw) = item.and_then(|entry| verdict.count(&entry)) {
                    summed &= matches!(flaw, Flaw::Recorded { .. });
                    flaws.push(flaw);
                }
            }
            flaws.truncate(MAX_FLAWS);
            progress(last.map_or(0, |last| last.seq));
        }
        Verdict { flaws, ..verdict }
    }
}

impl Verdict {
    fn count(&mut self, entry: &Entry) -> Result<(), Flaw> {
        let position = entry.position();
        self.entries += 1;
        self.epochs += u64::from(self.newest.is_none_or(|newest| newest.epoch != position.epoch));
        (self.oldest, self.newest) = (self.oldest.or(Some(position)), Some(position));
        let event = self.books.fold(entry);
        self.unknown += u64::from(event.is_none());
        self.repairs += u64::from(matches!(event, Some(Event::Repair { .. })));
        match event {
            Some(Event::Gap { reason, .. }) => Err(Flaw::Recorded { seq: position.seq, reason }),
            _ => Ok(()),
        }
    }
}

/// See [`Reader::entries`].
#[derive(Debug)]
pub struct Entries<'a> {
    reader: &'a Reader,
    from: u64,
    next_segment: Option<u64>,
    last: Option<Position>,
    ready: VecDeque<Result<Entry, Flaw>>,
}

impl Iterator for Entries<'_> {
    type Item = Result<Entry, Flaw>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.ready.pop_front() {
                Some(Ok(entry)) if entry.seq() < self.from => {}
                Some(Err(Flaw::Lost { to, .. })) if to < self.from => {}
                Some(item) => return Some(item),
                None => {
                    let first = self.next_segment?;
                    self.next_segment = self.reader.until(first);
                    self.ready = self.reader.examine(first, &mut self.last).1;
                }
            }
        }
    }
}
