//! The background work: making the next segment, feeding sled, scrubbing both copies, and pruning.
//!
//! A repair's entry is made durable before the repair. A power cut between them repeats the entry, where the other
//! order would hide the damage.

use std::io;
use std::time::Duration;

use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::event::Event;

use crate::journal::Need;
use crate::ledger::Ledger;
use crate::manifest::Manifest;
use crate::salvage::{Copies, SalvageError};
use crate::segment::{self, Scan, Segment};
use crate::store::{self, StoreError};
use crate::{OpenError, aside};

const OPENING_POLL_MS: u64 = 20;
/// Between two segments, so that the scrub leaves the card and a core mostly free.
const SCRUB_PAUSE_MS: u64 = 100;
const FIRST_RETRY_MS: u64 = 1000;
const LAST_RETRY_MS: u64 = 5 * 60 * 1000;
/// The most entries that go to sled in one write.
const MIRROR_STEP: usize = 512;

#[derive(Debug, Default, PartialEq, Eq)]
enum Second {
    #[default]
    Closed,
    /// Open, and it agrees with the journal where it ends.
    Ready,
    /// To be set aside, for this reason.
    Damaged(String),
}

#[derive(Debug, Default)]
pub struct Upkeep {
    sled: Second,
    /// After a failure, nothing is done until this uptime.
    resume_ms: u64,
    retry_ms: u64,
    /// When something was first seen that sled or the manifest lacks. `Some(0)` makes it due at once.
    behind_since_ms: Option<u64>,
    /// The scrub goes from the newest segment back. This is the one that it checked last.
    scrubbed: Option<u64>,
    scrub_due_ms: u64,
    /// A segment that could not be read, which the scrub takes first.
    pub suspect: Option<u64>,
    /// The newest entry known to be older than the age to keep.
    aged: u64,
    /// What has been said of the repair under way, so that trying again does not say it again.
    noted: Vec<Event>,
    /// The fleet's position has changed since the manifest was written.
    pub ack_unsaved: bool,
}

#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("{0}")]
    Disk(#[from] io::Error),
    #[error("sled: {0}")]
    Sled(#[from] StoreError),
    #[error("{0}")]
    Unreadable(#[from] OpenError),
}

impl From<SalvageError> for Setback {
    fn from(error: SalvageError) -> Self {
        match error {
            SalvageError::SledUnavailable(why) => Self::Sled(StoreError::Unavailable(why)),
            SalvageError::Journal(error) => Self::Unreadable(error),
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn damaged(problem: String) -> Setback {
    Setback::Sled(StoreError::Damaged(problem))
}

impl Ledger {
    /// Does one short step of the background work, and says how soon to call again. Call it also after each commit
    /// and each acknowledgement, which can bring work forward. A step handles one segment at most.
    pub fn maintain(&mut self, now: Stamp) -> Option<Duration> {
        let mut due_ms = self.upkeep.resume_ms;
        if now.uptime_ms >= due_ms {
            due_ms = self.step(now).unwrap_or_else(|setback| {
                self.fall_back(setback, now);
                self.upkeep.resume_ms
            });
        }
        Some(Duration::from_millis(due_ms.saturating_sub(now.uptime_ms)))
    }

    /// Whether sled is up to date, and a whole scrub has ended since the ledger was opened.
    pub fn is_at_rest(&self) -> bool {
        let Upkeep { sled, scrubbed, suspect, scrub_due_ms, .. } = &self.upkeep;
        *sled == Second::Ready && scrubbed.or(*suspect).is_none() && *scrub_due_ms > 0 && self.unmirrored() == 0
    }

    fn fall_back(&mut self, setback: Setback, now: Stamp) {
        if let Setback::Sled(error) = setback {
            return self.sled_failed(error, now);
        }
        self.pause(&setback, now);
    }

    pub(crate) fn sled_failed(&mut self, error: StoreError, now: Stamp) {
        self.mirror.0.close();
        self.upkeep.sled = match &error {
            StoreError::Damaged(problem) => Second::Damaged(problem.clone()),
            StoreError::Unavailable(_) => Second::Closed,
        };
        if self.upkeep.sled == Second::Closed || self.upkeep.retry_ms > 0 {
            self.pause(&error.into(), now);
        } else {
            // The first damage is dealt with at once; a sled that keeps failing must not keep the card busy.
            self.upkeep.retry_ms = FIRST_RETRY_MS / 2;
        }
    }

    fn pause(&mut self, setback: &Setback, now: Stamp) {
        self.upkeep.retry_ms = (self.upkeep.retry_ms * 2).clamp(FIRST_RETRY_MS, LAST_RETRY_MS);
        self.upkeep.resume_ms = now.uptime_ms.saturating_add(self.upkeep.retry_ms);
        tracing::warn!("ledger: background work failed, and waits {} s: {setback}", self.upkeep.retry_ms / 1000);
    }

    /// Returns the uptime at which there is more to do.
    fn step(&mut self, now: Stamp) -> Result<u64, Setback> {
        if self.has_own_queued() {
            self.write_queue()?;
        } else if self.has_queue() {
            // The caller's commit comes first.
            return Ok(now.uptime_ms + FIRST_RETRY_MS);
        } else if self.journal.is_nearly_full() {
            self.journal.prepare_next()?;
        } else if let Second::Damaged(problem) = &self.upkeep.sled {
            self.discard_sled(problem.clone(), now)?;
        } else if self.upkeep.sled == Second::Closed {
            if !self.attach_sled(false)? {
                return Ok(now.uptime_ms + OPENING_POLL_MS);
            }
        } else if let Some(first) = self.upkeep.suspect {
            self.scrub(self.journal.segment_of(first), now)?;
            self.upkeep.suspect = None;
        } else if self.mirror_due_ms(now) <= now.uptime_ms {
            self.feed_sled()?;
        } else if self.upkeep.scrub_due_ms <= now.uptime_ms {
            self.scrub_next(now)?;
        } else if !self.prune(now)? {
            if self.upkeep.scrubbed.is_none() {
                self.upkeep.retry_ms = 0;
            }
            return Ok(self.mirror_due_ms(now).min(self.upkeep.scrub_due_ms));
        }
        Ok(now.uptime_ms)
    }

    /// Makes these events durable, unless an earlier try at the same repair has.
    fn announce(&mut self, events: Vec<Event>, now: Stamp) -> io::Result<()> {
        if events != self.upkeep.noted {
            events.iter().for_each(|event| self.note(now, event.clone()));
            self.upkeep.noted = events;
        }
        self.write_queue()
    }

    /// Opens sled, and checks that it ends where it should.
    fn attach_sled(&mut self, wait: bool) -> Result<bool, Setback> {
        let promised = self.journal.manifest.mirrored;
        if promised > 0 && !self.mirror.0.exists() {
            return Err(damaged("it is missing".to_owned()));
        }
        if !self.mirror.0.open(wait)? {
            return Ok(false);
        }
        let mirrored = self.mirror.manifest()?.map_or(0, |manifest| manifest.mirrored);
        if mirrored < promised || mirrored > self.journal.tally.head() {
            return Err(damaged(format!("it ends at entry {mirrored} instead of {promised}")));
        }
        self.journal.manifest.mirrored = mirrored;
        // A segment whose file is gone is known only to sled.
        let known = self.mirror.segments(self.journal.oldest())?;
        self.journal.segments.extend(known.range(..self.journal.head.segment.first()));
        let first = self.journal.segment_of(mirrored);
        if let Some(segment) = self.journal.load(first).cloned() {
            self.compare(&segment)?;
        }
        (self.upkeep.sled, self.upkeep.behind_since_ms) = (Second::Ready, Some(0));
        Ok(true)
    }

    fn discard_sled(&mut self, problem: String, now: Stamp) -> Result<(), Setback> {
        // One that has never held an entry was cut short as it was made, which is no damage.
        let mut place = None;
        if self.journal.manifest.mirrored > 0 {
            let detail = format!("sled was damaged ({problem}); it is rebuilt from the journal");
            self.announce(vec![Event::Repair { detail }], now)?;
            if self.mirror.0.exists() {
                place = Some(aside::place_for(&*self.journal.disk, store::FOLDER)?);
            }
        }
        self.mirror.0.discard(place.as_deref())?;
        self.journal.manifest.mirrored = 0;
        self.upkeep.sled = Second::Closed;
        self.upkeep.noted.clear();
        Ok(self.journal.save_manifest()?)
    }

    fn mirror_due_ms(&mut self, now: Stamp) -> u64 {
        if self.unmirrored() == 0 && !self.upkeep.ack_unsaved {
            self.upkeep.behind_since_ms = None;
            return u64::MAX;
        }
        let since_ms = *self.upkeep.behind_since_ms.get_or_insert(now.uptime_ms.max(1));
        let at_once = since_ms == 0 || self.unmirrored() >= self.options.mirror_entries;
        if at_once { 0 } else { since_ms.saturating_add(millis(self.options.mirror_after)) }
    }

    fn feed_sled(&mut self) -> Result<(), Setback> {
        if self.unmirrored() > 0 {
            let from = (self.journal.manifest.mirrored + 1).max(self.journal.oldest());
            let first = self.journal.segment_of(from);
            let end = self.journal.until(first).unwrap_or(self.journal.tally.next);
            let described = self.journal.described();
            let Some(segment) = self.journal.load(first) else {
                self.upkeep.suspect = Some(first);
                return Ok(());
            };
            let waiting = segment.from(from);
            let mirrored = waiting.get(MIRROR_STEP).map_or(end, Entry::seq) - 1;
            let (header, entries) = ((from == first).then_some(&segment.header), waiting.len().min(MIRROR_STEP));
            self.mirror.add(header, &waiting[..entries], &Manifest { mirrored, ..described })?;
            self.journal.manifest.mirrored = mirrored;
        }
        self.journal.save_manifest()?;
        self.upkeep.ack_unsaved = false;
        self.upkeep.behind_since_ms = (self.unmirrored() > 0).then_some(0);
        Ok(())
    }

    /// A stop does not wait for a rebuild, nor for a large sled to open: the next start goes on with them.
    pub(crate) fn mirror_before_closing(&mut self, now: Stamp) {
        let mut catch_up = || {
            if self.upkeep.sled == Second::Closed {
                self.attach_sled(self.journal.segments.len() <= 2)?;
            }
            for _ in 0..8 {
                if self.upkeep.sled == Second::Ready && self.unmirrored() > 0 {
                    self.feed_sled()?;
                }
            }
            Ok(())
        };
        if let Err(setback) = catch_up() {
            self.fall_back(setback, now);
        }
        // Opening sled can wipe out the signs of damage, so the next start might not find them again.
        if let Second::Damaged(problem) = &self.upkeep.sled {
            let _ = self.discard_sled(problem.clone(), now);
        }
    }

    fn scrub_next(&mut self, now: Stamp) -> Result<(), Setback> {
        let next = self.journal.segments.range(..self.upkeep.scrubbed.unwrap_or(u64::MAX)).next_back().copied();
        match next {
            Some(first) => self.scrub(first, now)?,
            None => {
                self.scrub_manifest(now)?;
                tracing::info!("ledger: both copies have been checked");
            }
        }
        self.upkeep.scrubbed = next;
        let pause_ms = if next.is_some() { SCRUB_PAUSE_MS } else { millis(self.options.scrub_every) };
        self.upkeep.scrub_due_ms = now.uptime_ms.saturating_add(pause_ms);
        Ok(())
    }

    fn scrub_manifest(&mut self, now: Stamp) -> Result<(), Setback> {
        self.journal.disk.refresh(crate::manifest::PATH);
        if self.journal.manifest_need == Need::Nothing && Manifest::read(&*self.journal.disk)?.is_none() {
            self.note(now, Event::Repair { detail: "the manifest was damaged, and was written again".to_owned() });
            self.journal.manifest_need = Need::SettingAside;
            self.write_queue()?;
            self.journal.save_manifest()?;
        }
        Ok(())
    }

    /// Reads one segment from the card, mends it if need be, and compares sled's copy with it.
    fn scrub(&mut self, first: u64, now: Stamp) -> Result<(), Setback> {
        let (path, until) = (segment::path(first), self.journal.until(first));
        self.journal.disk.refresh(&path);
        let scan = Scan::read(&*self.journal.disk, first, until)?;
        let repair = |problem| Event::Repair { detail: format!("{path} {problem}; it was rebuilt") };
        let segment = match (scan.into_segment(), until) {
            (Ok(segment), None) if segment.entries != self.journal.head.segment.entries => {
                return self.mend_head(repair("lacks entries that it once had".to_owned()), now);
            }
            (Err(problem), None) => return self.mend_head(repair(problem), now),
            (Ok(segment), _) => segment,
            (Err(problem), Some(_)) => {
                let (disk, segments) = (&*self.journal.disk, &self.journal.segments);
                let mut salvage = Copies::new(disk, Some(&mut self.mirror), segments).salvage(first)?;
                salvage.gaps.push(repair(problem));
                self.announce(salvage.gaps, now)?;
                self.journal.replace(&salvage.segment)?;
                self.upkeep.noted.clear();
                salvage.segment
            }
        };
        if now.synced {
            // An entry that was stamped by an unset clock is at least as old as any that follows it.
            let limit_ms = now.time_ms.saturating_sub_unsigned(millis(self.options.keep));
            let old = segment.entries.iter().map(Entry::envelope).rfind(|it| it.synced && it.time_ms <= limit_ms);
            self.upkeep.aged = self.upkeep.aged.max(old.map_or(0, |envelope| envelope.seq));
        }
        self.compare(&segment)
    }

    fn mend_head(&mut self, repair: Event, now: Stamp) -> Result<(), Setback> {
        self.journal.head.need = Need::SettingAside;
        self.note(now, repair);
        Ok(self.write_queue()?)
    }

    /// Checks that sled has exactly what it should of a segment.
    fn compare(&mut self, segment: &Segment) -> Result<(), Setback> {
        let (first, mirrored) = (segment.first(), self.journal.manifest.mirrored);
        if mirrored < first {
            return Ok(());
        }
        if self.mirror.header(first)?.is_none_or(|header| header.opening.last != segment.header.opening.last) {
            return Err(damaged(format!("it lacks the books before entry {first}")));
        }
        let lines = self.mirror.lines(first, self.journal.until(first))?;
        let mut lines = lines.split(|byte| *byte == b'\n');
        let mut entries = segment.entries.iter().take_while(|entry| entry.seq() <= mirrored);
        match entries.find(|entry| lines.next() != Some(entry.line().as_bytes())) {
            Some(entry) => Err(damaged(format!("it differs from the journal at entry {}", entry.seq()))),
            None => Ok(()),
        }
    }

    /// Deletes the oldest segment if it is old, acknowledged, and sled has the checkpoint behind it.
    fn prune(&mut self, now: Stamp) -> Result<bool, Setback> {
        let Some(next) = self.journal.until(self.journal.oldest()) else { return Ok(false) };
        let done_with = self.upkeep.aged.min(self.outbox.acked);
        if !now.synced || done_with < next - 1 || self.journal.manifest.mirrored < next {
            return Ok(false);
        }
        self.journal.prune_oldest()?;
        self.mirror.prune(&self.journal.described())?;
        Ok(true)
    }
}
