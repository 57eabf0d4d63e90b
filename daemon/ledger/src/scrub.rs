//! The scrub reads both copies back from the card, newest segment first, and has any damage repaired.

use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::event::Event;

use crate::archive;
use crate::error::StepError;
use crate::journal::Need;
use crate::manifest::{self, Manifest};
use crate::mirror::Mirror;
use crate::options::{Options, millis};
use crate::repair::Repair;
use crate::segment::{self, Scan, Segment};
use crate::writer::{RepairNotice, Writer};

/// The pause between two segments, so that the scrub leaves the card and a core mostly free.
const PAUSE_MS: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The segments before the one that starts at this number are still to be checked.
    Before(u64),
    /// The files have been checked, and the scrub ends when sled has been checked too. If sled or the archive is
    /// stuck, the next scrub begins at this uptime all the same.
    AwaitingSled(u64),
    Done,
}

#[derive(Debug)]
pub struct Scrub {
    options: Options,
    stage: Stage,
    due_ms: u64,
    /// The newest entry that is known to be older than the age to keep.
    expired: u64,
    repair: Repair,
    archive_notice: RepairNotice,
}

impl Scrub {
    pub fn new(options: Options) -> Self {
        let (repair, archive_notice) = Default::default();
        Self { options, stage: Stage::Before(u64::MAX), due_ms: 0, expired: 0, repair, archive_notice }
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub fn newest_expired(&self) -> u64 {
        self.expired
    }

    /// Checks one segment at most, and returns the uptime at which there is more to do.
    pub fn step(&mut self, writer: &mut Writer, mirror: &mut Mirror, now: Stamp) -> Result<u64, StepError> {
        if let Some(poll_ms) = self.repair.collect(&mut writer.journal, mirror, now)? {
            return Ok(poll_ms);
        }
        if let Some(seq) = writer.journal.unreadable {
            if self.check_segment(writer, mirror, writer.journal.segment_of(seq), now)? {
                writer.journal.unreadable = None;
            }
            return Ok(now.uptime_ms);
        }
        match self.stage {
            _ if now.uptime_ms < self.due_ms => return Ok(self.due_ms),
            Stage::Done => {
                mirror.check_again();
                self.stage = Stage::Before(u64::MAX);
            }
            Stage::Before(checked) => match writer.journal.segments.range(..checked).next_back().copied() {
                Some(first) if self.check_segment(writer, mirror, first, now)? => {
                    (self.stage, self.due_ms) = (Stage::Before(first), now.uptime_ms.saturating_add(PAUSE_MS));
                }
                Some(_) => {}
                None => {
                    check_manifest(writer, now)?;
                    self.stage = Stage::AwaitingSled(self.next_scrub_ms(now));
                }
            },
            Stage::AwaitingSled(_) if mirror.is_current(&writer.journal) && writer.journal.is_archive_complete() => {
                tracing::info!("ledger: both copies have been checked");
                self.stage = Stage::Done;
                self.due_ms = self.next_scrub_ms(now);
            }
            Stage::AwaitingSled(next_ms) if now.uptime_ms < next_ms => return Ok(next_ms),
            Stage::AwaitingSled(_) => self.stage = Stage::Before(u64::MAX),
        }
        Ok(now.uptime_ms)
    }

    fn next_scrub_ms(&self, now: Stamp) -> u64 {
        now.uptime_ms.saturating_add(millis(self.options.scrub_every))
    }

    /// Checks one segment in the journal and the archive. It returns false if a repair needs another step.
    fn check_segment(
        &mut self,
        writer: &mut Writer,
        mirror: &mut Mirror,
        first: u64,
        now: Stamp,
    ) -> Result<bool, StepError> {
        let journal = &writer.journal;
        let until = journal.until(first);
        journal.disk.refresh(&segment::path(first));
        let (scan, mut bytes) = Scan::read_with_bytes(&*journal.disk, segment::FOLDER, first, until)?;
        match (scan.into_segment(), until) {
            (Ok(segment), None) if segment.entries != journal.head.segment.entries => {
                rewrite_head(writer, "lacks entries that it once had", now)?;
            }
            (Ok(segment), _) => self.note_age(&segment, now),
            (Err(problem), None) => rewrite_head(writer, &problem, now)?,
            (Err(problem), Some(_)) => {
                if !self.repair.attempt(writer, mirror, first, &problem, now)? {
                    return Ok(false);
                }
                bytes = writer.journal.disk.read(&segment::path(first))?;
            }
        }
        if first < writer.journal.first_unarchived() {
            self.check_archive(writer, first, &bytes, now)?;
        }
        Ok(true)
    }

    /// Compares the archive's file with the bytes of the journal's sound file.
    fn check_archive(&mut self, writer: &mut Writer, first: u64, bytes: &[u8], now: Stamp) -> Result<(), StepError> {
        let path = archive::path(first);
        writer.journal.disk.refresh(&path);
        if !writer.journal.disk.read(&path).is_ok_and(|archived| archived == bytes) {
            let detail = format!("{path} was damaged or missing; it was copied from the journal again");
            self.archive_notice.write(writer, vec![Event::Repair { detail }], now)?;
            archive::replace(&*writer.journal.disk, first, bytes)?;
            self.archive_notice.finish();
        }
        Ok(())
    }

    fn note_age(&mut self, segment: &Segment, now: Stamp) {
        if now.synced {
            // An entry that was stamped by an unset clock is at least as old as any that follows it.
            let limit_ms = now.time_ms.saturating_sub_unsigned(millis(self.options.keep));
            let old = segment.entries.iter().map(Entry::envelope).rfind(|it| it.synced && it.time_ms <= limit_ms);
            self.expired = self.expired.max(old.map_or(0, |envelope| envelope.seq));
        }
    }
}

/// Writes the head again from memory.
fn rewrite_head(writer: &mut Writer, problem: &str, now: Stamp) -> Result<(), StepError> {
    let path = segment::path(writer.journal.head.segment.first());
    writer.journal.head.need = Need::SettingAside;
    writer.note(now, Event::Repair { detail: format!("{path} {problem}; it was rebuilt") });
    Ok(writer.write_queue()?)
}

fn check_manifest(writer: &mut Writer, now: Stamp) -> Result<(), StepError> {
    writer.journal.disk.refresh(manifest::PATH);
    if writer.journal.manifest_need == Need::Nothing && Manifest::read(&*writer.journal.disk)?.is_none() {
        writer.note(now, Event::Repair { detail: "the manifest was damaged, and was written again".to_owned() });
        writer.journal.manifest_need = Need::SettingAside;
        writer.write_queue()?;
        writer.journal.save_manifest()?;
    }
    Ok(())
}
