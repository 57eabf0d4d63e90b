//! The cabinet's half of the sync protocol. The ledger is the outbox: what follows the acknowledged position is sent,
//! one batch at a time, until the fleet says that it has it. Nothing here touches the network or reads a clock.

use std::task::Poll;
use std::time::Duration;

use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::message::{Ack, Batch};

use crate::batch;
use crate::journal::Journal;
use crate::mirror::Mirror;
use crate::writer::Writer;

const FIRST_RESEND_MS: u64 = 1000;
/// A batch is given time to cross a poor link, at 64 kbit/s, before a copy is sent after it.
const BYTES_A_MS: u64 = 8;
/// A full batch at this pace is 9 MB a day, for as long as a broker is up and its hub is not.
const LAST_RESEND_MS: u64 = 5 * 60 * 1000;
/// An acknowledgement that comes later than this after a batch is not its answer, but a hub that has just started.
const ANSWER_MS: u64 = 10_000;

#[derive(Debug)]
pub struct Outbox {
    /// The fleet has every entry up to this number.
    acked: u64,
    linked: bool,
    /// The last attempt that has had no answer.
    sent: Option<Sent>,
    /// An attempt whose answer may still come, though the fleet has since stated another position.
    overtaken: Option<Sent>,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    at_ms: u64,
    wait_ms: u64,
    /// The batch's last entry, if there was a batch.
    last: Option<u64>,
    /// The batch ended with the newest entry, so it has room for more.
    has_room: bool,
}

impl Outbox {
    pub fn new(journal: &Journal) -> Self {
        // If the acknowledged epoch has since lost its end, the numbers beyond that end now belong to other entries.
        let acked = journal.manifest.acked.and_then(|ack| Some(ack.seq.min(journal.summary.extent(ack.epoch)?.1)));
        Self { acked: acked.unwrap_or(0), linked: false, sent: None, overtaken: None }
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn unsent(&self, journal: &Journal) -> u64 {
        journal.summary.head().saturating_sub(self.acked.max(journal.oldest() - 1))
    }

    pub fn link_up(&mut self) {
        *self = Self { acked: self.acked, linked: true, sent: None, overtaken: None };
    }

    pub fn link_down(&mut self) {
        self.linked = false;
    }

    /// How soon a batch is due.
    pub fn next_send(&self, writer: &Writer, now: Stamp) -> Option<Duration> {
        if !self.linked || self.unsent(&writer.journal) == 0 {
            return None;
        }
        let summary = &writer.journal.summary;
        let release_ms = |after| writer.hold.release_ms(after, summary.books.game.is_some());
        let due_ms = match self.sent {
            None => release_ms(self.acked),
            Some(sent) => {
                let more_after = sent.last.filter(|&last| sent.has_room && last < summary.head());
                let more_ms = more_after.map(|last| release_ms(last).max(sent.at_ms.saturating_add(FIRST_RESEND_MS)));
                sent.at_ms.saturating_add(sent.wait_ms).min(more_ms.unwrap_or(u64::MAX))
            }
        };
        Some(Duration::from_millis(due_ms.saturating_sub(now.uptime_ms)))
    }

    /// The batch that is due. sled gives its entries, or the journal if sled cannot give them in time.
    pub fn next_batch(&mut self, writer: &mut Writer, mirror: &mut Mirror, now: Stamp) -> Option<Batch> {
        if !self.next_send(writer, now)?.is_zero() {
            return None;
        }
        let (journal, from) = (&mut writer.journal, self.acked + 1);
        let (batch, last) = match mirror.entries(journal, from, now) {
            Poll::Pending => return None,
            Poll::Ready(Some(entries)) => batch::of_entries(&entries).unzip(),
            Poll::Ready(None) => batch::of_journal(journal, from).unzip(),
        };
        let bytes = batch.iter().flat_map(|batch| &batch.entries).map(|line| line.get().len() as u64).sum::<u64>();
        let first_ms = FIRST_RESEND_MS.max(bytes / BYTES_A_MS);
        let wait_ms = self.sent.map_or(first_ms, |sent| (sent.wait_ms * 2).min(LAST_RESEND_MS));
        let has_room = last == Some(journal.summary.head());
        self.sent = Some(Sent { at_ms: now.uptime_ms, wait_ms, last, has_room });
        writer.hold.release_through(last.unwrap_or(0));
        batch
    }

    /// Takes the fleet's position, or says why not. A position that shows a fork also starts a new epoch.
    pub fn acknowledge(&mut self, writer: &mut Writer, ack: Ack, now: Stamp) -> Result<(), String> {
        let position = self.position_of(writer, ack, now)?;
        // This is a late answer to a batch that has been superseded. Following it would send batches twice, or undo a
        // rewind.
        let answers =
            |sent: &Sent| sent.last == Some(position) && now.uptime_ms.saturating_sub(sent.at_ms) <= ANSWER_MS;
        let is_late = self.overtaken.take_if(|sent| ack.hash.is_some() && answers(sent)).is_some();
        if is_late && !self.sent.as_ref().is_some_and(answers) {
            return Ok(());
        }
        if position != self.acked {
            self.acked = position;
            let epochs = &writer.journal.summary.epochs;
            let epoch = epochs.iter().rfind(|(_, first)| *first <= position).map(|(epoch, _)| *epoch);
            writer.journal.manifest.acked = epoch.map(|epoch| Ack { epoch, seq: position, hash: None });
            let unanswered = self.sent.take().filter(|sent| sent.last != Some(position));
            self.overtaken = unanswered.or(self.overtaken);
        }
        self.sent.take_if(|sent| now.uptime_ms.saturating_sub(sent.at_ms) > ANSWER_MS);
        Ok(())
    }

    /// The number up to which the fleet has our entries, by this acknowledgement.
    fn position_of(&self, writer: &mut Writer, Ack { epoch, seq, hash }: Ack, now: Stamp) -> Result<u64, String> {
        let extent = writer.journal.summary.extent(epoch);
        let unknown = || format!("the ledger has no epoch {epoch}");
        if seq == 0 {
            // Position 0 says nothing of older epochs, whose entries may still be waiting.
            return extent.map(|(first, _)| self.acked.min(first.saturating_sub(1))).ok_or_else(unknown);
        }
        let mut ours = None;
        if (writer.journal.oldest()..=writer.journal.summary.head()).contains(&seq) {
            let segment = writer.journal.load(writer.journal.segment_of(seq));
            let segment = segment.ok_or_else(|| format!("entry {seq} is in a file that awaits repair"))?;
            ours = segment.from(seq).first().map(Entry::position).filter(|ours| ours.seq == seq);
        }
        let problem = match (ours, extent) {
            (Some(ours), _) if ours.epoch == epoch && hash.is_none_or(|hash| hash == ours.hash) => return Ok(seq),
            (Some(ours), _) if ours.epoch == epoch => format!("the fleet holds another entry {seq} of epoch {epoch}"),
            (_, None) => return Err(unknown()),
            (_, Some((first, _))) if seq < first => return Err(format!("epoch {epoch} begins at {first}, not {seq}")),
            (_, Some((_, last))) if seq > last => {
                format!("the fleet holds entry {seq} of epoch {epoch}, which here ends at {last}")
            }
            // The entry is pruned or lost, so there is no hash to compare.
            _ => return Ok(seq),
        };
        if epoch == writer.epoch() {
            writer.start_epoch(now, problem.clone());
            // If this write fails, the background work or the next commit tries again.
            let _ = writer.write_queue();
        }
        Err(problem)
    }
}
