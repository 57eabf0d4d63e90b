//! Repairs a finished segment of the journal while the cabinet runs. Nothing here waits for sled.

use std::collections::BTreeSet;
use std::time::Duration;

use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::Event;

use crate::archive;
use crate::error::StepError;
use crate::journal::Journal;
use crate::mirror::Mirror;
use crate::salvage::{Copies, SalvageError, SledCopies};
use crate::segment::{self, Condition, Scan};
use crate::sled_copy::SledCopy;
use crate::store::{Reply, StoreError};
use crate::writer::{RepairNotice, Writer};

#[derive(Debug, Default)]
pub struct Repair {
    /// The damaged segment, and any damaged ones just before it if no copy has its header.
    sled: SledCopies,
    /// The read of sled that is under way, with the first number of its segment.
    read: Option<(u64, Reply)>,
    notice: RepairNotice,
}

impl Repair {
    /// Takes in the result of a read of sled. While the read is under way, it returns the uptime of the next poll.
    pub fn collect(
        &mut self,
        journal: &mut Journal,
        mirror: &mut Mirror,
        now: Stamp,
    ) -> Result<Option<u64>, StepError> {
        let Some((first, reply)) = self.read.take_if(|(_, reply)| reply.wait(Duration::ZERO)) else {
            return Ok(self.read.as_mut().map(|(_, reply)| reply.next_poll_ms(now.uptime_ms)));
        };
        let copy = reply.into_result().and_then(|pairs| SledCopy::parse(first, &pairs));
        let copy = match copy.inspect_err(|error| mirror.note_failure(journal, error.clone(), now)) {
            Ok(copy) => copy,
            Err(StoreError::Damaged(_)) => SledCopy::default(),
            // An unavailable sled may still have the entries, so the repair waits for it.
            Err(unavailable) => return Err(unavailable.into()),
        };
        if !add_segments(journal, &copy.segments) {
            self.sled.insert(first, copy);
        }
        Ok(None)
    }

    /// Rebuilds a damaged segment. It returns false if it has learned something first, and must be called again.
    pub fn attempt(
        &mut self,
        writer: &mut Writer,
        mirror: &mut Mirror,
        first: u64,
        problem: &str,
        now: Stamp,
    ) -> Result<bool, StepError> {
        let journal = &mut writer.journal;
        // A segment looks too short if the file after it is missing.
        if add_segments(journal, &segment::list(&*journal.disk, archive::FOLDER)?) {
            return Ok(false);
        }
        let (disk, segments) = (&*journal.disk, &journal.segments);
        disk.refresh(&archive::path(first));
        let (archived, bytes) = Scan::read_with_bytes(disk, archive::FOLDER, first, journal.until(first))?;
        let (bytes, mut events) = if archived.condition == Condition::Sound {
            (bytes, Vec::new())
        } else {
            match (Copies { disk, segments, sled: &self.sled }).salvage(first) {
                Ok(salvage) => (salvage.segment.encode(&[], 0).0, salvage.gaps),
                Err(SalvageError::Journal(error)) => return Err(error.into()),
                Err(SalvageError::NeedsSled { first, until }) => {
                    self.read = Some((first, mirror.submit(SledCopy::job(first, until), now)));
                    return Ok(false);
                }
            }
        };
        events.push(Event::Repair { detail: format!("{} {problem}; it was rebuilt", segment::path(first)) });
        self.notice.write(writer, events, now)?;
        writer.journal.replace(first, &bytes)?;
        *self = Self::default();
        Ok(true)
    }
}

/// Adds the finished segments that only the second copy knows of, and says whether there were any.
fn add_segments(journal: &mut Journal, known: &BTreeSet<u64>) -> bool {
    let before = journal.segments.len();
    journal.segments.extend(known.range(journal.oldest()..journal.head.segment.first()));
    journal.segments.len() > before
}
