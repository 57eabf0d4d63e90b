//! Keeps sled's copy of the newest segment up to date, and reads from it. Nothing here waits for sled.
//!
//! Entries go to sled straight after their commit, and sled is synced less often. When the archive has the segment that
//! sled holds, sled is deleted and begun again. That keeps its memory and its files small. While the archive is
//! delayed, sled keeps what it has and takes the next segments too, so that every entry has a second copy.

use std::task::Poll;
use std::time::Duration;

use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Ack;

use crate::backoff::Backoff;
use crate::damaged;
use crate::error::StepError;
use crate::journal::Journal;
use crate::manifest::Manifest;
use crate::options::{Options, millis};
use crate::records::{self, Extent};
use crate::store::{self, Job, Pair, Reply, Store, StoreError};
use crate::writer::{RepairNotice, Writer};

/// The most entries in one write or read. One batch for the fleet has fewer.
const STEP_ENTRIES: usize = 256;
/// The outbox waits this long for sled, and then reads the journal.
const READ_WITHIN_MS: u64 = 200;
/// A new sled begins at most this many segments back. Older entries wait for the archive.
const MAX_SEGMENTS_TO_TAKE: usize = 16;
const WORK: &str = "writing the second copy";

#[derive(Debug)]
enum State {
    /// sled has not been compared with the journal since the start, or since a failure.
    Unchecked,
    Empty,
    /// The extent includes the write that is under way.
    Holding(Extent),
    /// sled must be discarded. A power cut can leave a sled that was half made or half deleted, so the problem is
    /// recorded only if some entry relied on sled when it was found.
    Damaged {
        to_record: Option<String>,
    },
}

#[derive(Debug)]
enum Task {
    /// A comparison with the head that starts at this number.
    Check(u64),
    Write,
    /// A durable write, with the manifest that it stores.
    Sync(Manifest),
    Discard,
}

/// A read for the outbox, of the entries from `from` to `to`.
#[derive(Debug)]
struct Read {
    from: u64,
    to: u64,
    reply: Reply,
}

#[derive(Debug)]
pub struct Mirror {
    store: Box<dyn Store>,
    options: Options,
    state: State,
    task: Option<(Task, Reply)>,
    read: Option<Read>,
    backoff: Backoff,
    notice: RepairNotice,
    /// The uptime at which something was first seen that sled has not synced. `Some(0)` makes the sync due at once.
    unsynced_since_ms: Option<u64>,
    synced_ack: Option<Ack>,
}

impl Mirror {
    pub fn new(store: Box<dyn Store>, options: Options, journal: &Journal) -> Self {
        Self {
            store,
            options,
            state: State::Unchecked,
            task: None,
            read: None,
            backoff: Backoff::default(),
            notice: RepairNotice::default(),
            unsynced_since_ms: None,
            synced_ack: journal.manifest.acked,
        }
    }

    /// Takes in the result of the last job, and submits the next. Returns the uptime at which there is more to do.
    pub fn step(&mut self, writer: &mut Writer, is_archive_delayed: bool, now: Stamp) -> u64 {
        self.collect(&mut writer.journal, now);
        let mut due_ms = self.backoff.paused_until(now);
        if self.task.is_none() && due_ms.is_none() {
            let begun = self.begin_task(writer, is_archive_delayed, now);
            due_ms = Some(begun.unwrap_or_else(|error| self.backoff.pause(WORK, &error, now)));
        }
        match &mut self.task {
            Some((_, reply)) => reply.next_poll_ms(now.uptime_ms),
            None => due_ms.unwrap_or(now.uptime_ms),
        }
    }

    /// Whether sled has been checked, holds the newest segment, and has no work due.
    pub fn is_current(&self, journal: &Journal) -> bool {
        let is_idle = self.task.is_none() && self.unsynced_since_ms != Some(0);
        is_idle && self.last_of_head(journal).is_some() && !journal.is_migrating()
    }

    /// Has sled compared with the journal again.
    pub fn check_again(&mut self) {
        if matches!(self.state, State::Holding(_)) {
            self.state = State::Unchecked;
        }
    }

    /// Makes the next step sync sled, even after a failure. A clean stop does this.
    pub fn sync_next_step(&mut self) {
        (self.unsynced_since_ms, self.backoff) = (Some(0), Backoff::default());
    }

    /// Waits for the job that is under way, and says whether there was one and it has ended.
    pub fn wait(&mut self, at_most: Duration) -> bool {
        self.task.as_mut().is_some_and(|(_, reply)| reply.wait(at_most))
    }

    pub fn is_damaged(&self) -> bool {
        matches!(self.state, State::Damaged { .. })
    }

    /// Submits a read for a repair. The caller passes any error of it to [`Self::note_failure`].
    pub fn submit(&mut self, job: Job, now: Stamp) -> Reply {
        self.store.submit(job).at(now.uptime_ms)
    }

    pub fn note_failure(&mut self, journal: &Journal, error: StoreError, now: Stamp) {
        self.backoff.pause(WORK, &StepError::Sled(error.clone()), now);
        // A read that was queued behind a failed write lacks that write's entries, which would look like damage.
        self.read = None;
        match error {
            _ if self.is_damaged() => {}
            StoreError::Damaged(problem) => {
                self.state = State::Damaged { to_record: journal.relies_on_sled().then_some(problem) }
            }
            StoreError::Unavailable(_) => self.state = State::Unchecked,
        }
    }

    /// The entries from number `from` on, for one batch. It gives `None` if sled lacks them, fails or is slow, and the
    /// caller then reads the journal.
    pub fn entries(&mut self, journal: &mut Journal, from: u64, now: Stamp) -> Poll<Option<Vec<Entry>>> {
        let to = journal.summary.head().min(from.saturating_add(STEP_ENTRIES as u64 - 1));
        let is_wanted = |read: &Read| (read.from, read.to) == (from, to);
        self.read.take_if(|read| !is_wanted(read) && read.reply.wait(Duration::ZERO));
        // Jobs end in order, so the result of a write is known before that of the read behind it.
        let mut has_ended = self.read.as_mut().is_some_and(|read| read.reply.wait(Duration::ZERO));
        self.collect(journal, now);
        if self.read.is_none() {
            if let (None, State::Holding(held)) = (&self.task, &self.state)
                && self.last_of_head(journal).is_some_and(|last| last < to)
            {
                self.write(*held, journal, now);
            }
            let head = &journal.head.segment;
            if from < head.first() || !head.header.lost.is_empty() || self.last_of_head(journal) < Some(to) {
                return Poll::Ready(None);
            }
            let job = Job::Read(vec![records::entries(from, to.saturating_add(1), STEP_ENTRIES)]);
            let mut reply = self.submit(job, now);
            has_ended = reply.wait(Duration::ZERO);
            self.read = Some(Read { from, to, reply });
            self.collect(journal, now);
        }
        // A late read stays here until it ends, so that reads do not pile up behind a hung sled.
        let Some(read) = self.read.take_if(|read| is_wanted(read) && has_ended) else {
            let is_awaited = self.read.as_ref().is_some_and(is_wanted) && self.is_reading(now);
            return if is_awaited { Poll::Pending } else { Poll::Ready(None) };
        };
        let entries = read.reply.into_result().and_then(|pairs| records::parse_entries(&pairs, from, to));
        Poll::Ready(entries.map_err(|error| self.note_failure(journal, error, now)).ok())
    }

    /// Whether the outbox is waiting for a read.
    pub fn is_reading(&self, now: Stamp) -> bool {
        self.read.as_ref().is_some_and(|read| read.reply.age_ms(now.uptime_ms) < READ_WITHIN_MS)
    }

    /// The last entry that sled has been given, if sled holds the journal's head.
    fn last_of_head(&self, journal: &Journal) -> Option<u64> {
        match self.state {
            State::Holding(Extent { newest, last, .. }) if newest == journal.head.segment.first() => Some(last),
            _ => None,
        }
    }

    fn begin(&mut self, task: Task, job: Job, now: Stamp) {
        self.task = Some((task, self.submit(job, now)));
    }

    /// Submits a job if one is due. Otherwise it returns the uptime at which one will be.
    fn begin_task(&mut self, writer: &mut Writer, is_archive_delayed: bool, now: Stamp) -> Result<u64, StepError> {
        let journal = &mut writer.journal;
        match self.state {
            State::Unchecked => {
                let head = &journal.head.segment;
                self.begin(Task::Check(head.first()), Job::Read(records::check_ranges(head)), now);
            }
            State::Damaged { .. } => self.discard(writer, now)?,
            _ if self.is_obsolete(journal) => self.discard(writer, now)?,
            // The scrub must repair a finished segment before sled can be given it.
            _ if is_archive_delayed && journal.unreadable.is_some() && self.last_of_head(journal).is_none() => {
                return Ok(u64::MAX);
            }
            State::Empty => {
                let head = journal.head.segment.first();
                let first = if is_archive_delayed { oldest_to_take(journal) } else { head };
                self.write(Extent { first, newest: 0, last: first - 1 }, journal, now);
            }
            // The archive is about to get the finished segment, and sled will then be begun again.
            State::Holding(_) if self.last_of_head(journal).is_none() && !is_archive_delayed => return Ok(u64::MAX),
            State::Holding(held) => {
                let sync_due_ms = self.sync_due_ms(journal, now);
                if self.last_of_head(journal) >= Some(journal.summary.head()) && sync_due_ms > now.uptime_ms {
                    return Ok(sync_due_ms);
                }
                self.write(held, journal, now);
            }
        }
        Ok(now.uptime_ms)
    }

    /// Whether sled holds older segments, and the archive now has all of them.
    fn is_obsolete(&self, journal: &Journal) -> bool {
        let holds_older = matches!(self.state, State::Holding(it) if it.first < journal.head.segment.first());
        journal.is_archive_complete() && !journal.relies_on_sled() && (holds_older || journal.is_migrating())
    }

    fn sync_due_ms(&mut self, journal: &Journal, now: Stamp) -> u64 {
        let unsynced = journal.summary.head().saturating_sub(journal.manifest.stored);
        if unsynced == 0 && journal.manifest.acked == self.synced_ack {
            self.unsynced_since_ms = None;
            return u64::MAX;
        }
        let since_ms = *self.unsynced_since_ms.get_or_insert(now.uptime_ms.max(1));
        let at_once = since_ms == 0 || unsynced >= self.options.mirror_entries;
        if at_once { 0 } else { since_ms.saturating_add(millis(self.options.mirror_after)) }
    }

    /// Gives sled the entries after those that it holds.
    /// The write is durable if it has the newest entry and a sync is due.
    fn write(&mut self, held: Extent, journal: &mut Journal, now: Stamp) {
        let head = journal.head.segment.first();
        let next = held.last.saturating_add(1).max(journal.first_unarchived());
        let newest = journal.segment_of(next);
        let end = journal.until(newest).map_or(journal.summary.head(), |until| until - 1);
        let Some(segment) = journal.load(newest) else { return };
        let lacks_header = held.newest != newest;
        let mut pairs: Vec<_> = lacks_header.then(|| records::header_record(&segment.header)).into_iter().collect();
        let waiting = segment.from(next);
        pairs.extend(waiting.iter().take(STEP_ENTRIES).map(records::entry_record));
        let last = waiting.get(STEP_ENTRIES).map_or(end, |next| next.seq() - 1);
        self.state = State::Holding(Extent { newest, last, ..held });

        let is_complete = newest == head && last == end;
        let durable = is_complete && self.sync_due_ms(journal, now) <= now.uptime_ms;
        let mut task = Task::Write;
        if durable {
            let manifest = Manifest { stored: last, ..journal.described() };
            pairs.push(records::manifest_record(&manifest));
            (task, self.unsynced_since_ms) = (Task::Sync(manifest), None);
        }
        self.begin(task, Job::Write { pairs, durable }, now);
    }

    fn discard(&mut self, writer: &mut Writer, now: Stamp) -> Result<(), StepError> {
        let mut keep_as = None;
        if let State::Damaged { to_record: Some(problem) } = &self.state {
            let detail = format!("sled was damaged ({problem}); it is rebuilt from the journal");
            self.notice.write(writer, vec![Event::Repair { detail }], now)?;
            if self.store.exists() {
                keep_as = Some(damaged::place_for(&*writer.journal.disk, store::FOLDER)?);
            }
        }
        // The manifest on the card must know the archive's extent, or the next start would miss sled.
        writer.journal.save_manifest()?;
        self.begin(Task::Discard, Job::Discard { keep_as }, now);
        Ok(())
    }

    /// Takes in the result of the job that was under way, if it has ended.
    fn collect(&mut self, journal: &mut Journal, now: Stamp) {
        let Some((task, reply)) = self.task.take_if(|(_, reply)| reply.wait(Duration::ZERO)) else { return };
        match reply.into_result().map_err(StepError::Sled).and_then(|pairs| self.finish_task(task, &pairs, journal)) {
            Ok(()) => {}
            Err(StepError::Sled(error)) => self.note_failure(journal, error, now),
            Err(error) => drop(self.backoff.pause(WORK, &error, now)),
        }
    }

    fn finish_task(&mut self, task: Task, pairs: &[Pair], journal: &mut Journal) -> Result<(), StepError> {
        match task {
            // If a new segment began during the read, sled stays unchecked and is read again.
            Task::Check(head) if head == journal.head.segment.first() && !self.is_damaged() => {
                self.state = self.check(pairs, journal)?.map_or(State::Empty, State::Holding);
                self.unsynced_since_ms = Some(0);
            }
            Task::Check(_) | Task::Write => {}
            Task::Sync(manifest) => {
                (journal.manifest.stored, self.synced_ack) = (manifest.stored, manifest.acked);
                journal.save_manifest()?;
            }
            Task::Discard => {
                if journal.is_migrating() && !self.is_damaged() {
                    tracing::info!("ledger: the second copy has been migrated to layout 2");
                }
                (journal.manifest.stored, journal.manifest.chunked) = (0, 0);
                (self.state, self.read, self.unsynced_since_ms) = (State::Empty, None, Some(0));
                self.notice.finish();
                journal.save_manifest()?;
            }
        }
        Ok(())
    }

    /// Checks that sled agrees with the journal, and reaches as far as the manifest says.
    fn check(&self, pairs: &[Pair], journal: &Journal) -> Result<Option<Extent>, StoreError> {
        if journal.relies_on_sled() && !self.store.exists() {
            return Err(StoreError::Damaged("it is missing".to_owned()));
        }
        let extent = records::check(pairs, &journal.head.segment)?;
        let (last, promised) = (extent.map_or(0, |extent| extent.last), journal.manifest.stored);
        if last < promised {
            return Err(StoreError::Damaged(format!("it ends at entry {last} instead of {promised}")));
        }
        Ok(extent)
    }
}

/// The first number of the oldest recent segment in which some entry has no second copy, or else of the head.
fn oldest_to_take(journal: &Journal) -> u64 {
    let limit = journal.segments.iter().rev().take(MAX_SEGMENTS_TO_TAKE).min().copied().unwrap_or(1);
    journal.segment_of(journal.second_copy_end().saturating_add(1)).max(limit)
}
