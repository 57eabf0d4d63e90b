//! The cabinet's half of the sync protocol. The ledger is the outbox: what follows the acknowledged position is sent,
//! one batch at a time, until the fleet says that it has it. Nothing here touches the network or reads a clock.

use std::time::Duration;

use clawfleet_protocol::books::{Books, Commands};
use clawfleet_protocol::entry::{Entry, Position, Stamp};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Ack, BATCH_BYTES, Batch, Checkpoint};
use serde_json::value::RawValue;

use crate::ledger::Ledger;
use crate::segment::Segment;
use crate::tally::Tally;

const FIRST_RESEND_MS: u64 = 1000;
/// A batch is given time to cross a poor link, at 64 kbit/s, before a copy is sent after it.
const BYTES_A_MS: u64 = 8;
/// A full batch at this pace is 9 MB a day, for as long as a broker is up and its hub is not.
const LAST_RESEND_MS: u64 = 5 * 60 * 1000;
/// An acknowledgement that comes later than this after a batch is not its answer, but a hub that has just started.
const ANSWER_MS: u64 = 10_000;
/// A batch and its answer cost as much as three entries, so a coin waits this long for the game that it pays for.
const QUIET_MS: u64 = 5000;
/// No entry is held back for longer, or behind more others, however busy the cabinet is.
const HOLD_MS: u64 = 120_000;
const HOLD_ENTRIES: u64 = 64;

#[derive(Debug)]
pub struct Outbox {
    /// The fleet has every entry up to this number.
    pub acked: u64,
    linked: bool,
    /// The last try that has had no answer.
    sent: Option<Sent>,
    /// A try whose answer may still come, though the fleet has since stated another position.
    overtaken: Option<Sent>,
    held: Option<Held>,
}

/// The newest entries, while they are all routine and none has been sent.
#[derive(Clone, Copy, Debug)]
struct Held {
    from: u64,
    first_ms: u64,
    last_ms: u64,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    at_ms: u64,
    wait_ms: u64,
    /// The batch's last entry, if there was a batch.
    last: Option<u64>,
    /// That was the newest entry, so the batch has room for more.
    has_room: bool,
}

impl Outbox {
    pub fn new(acked: Option<Ack>, tally: &Tally) -> Self {
        // If its epoch has since lost its end, the numbers beyond that end now belong to other entries.
        let acked = acked.and_then(|ack| Some(ack.seq.min(tally.extent(ack.epoch)?.1)));
        Self { acked: acked.unwrap_or(0), linked: false, sent: None, overtaken: None, held: None }
    }

    /// Takes note of an entry that has become durable. Any but a routine one takes those before it along at once.
    pub fn note(&mut self, entry: &Entry, event: &Event) {
        use Event::{Drop, Meter, Money, Prize, Rejected, Start};
        let is_routine = matches!(
            event,
            Money { payment: None, .. } | Meter { .. } | Rejected { .. } | Start(_) | Drop | Prize { .. }
        );
        let (seq, at_ms) = (entry.seq(), entry.envelope().uptime_ms);
        let held = Held { last_ms: at_ms, ..self.held.unwrap_or(Held { from: seq, first_ms: at_ms, last_ms: at_ms }) };
        self.held = (is_routine && seq.saturating_sub(held.from) < HOLD_ENTRIES).then_some(held);
    }
}

impl Ledger {
    /// Durable entries that the fleet has not acknowledged.
    pub fn unsent(&self) -> u64 {
        self.journal.tally.head().saturating_sub(self.outbox.acked.max(self.journal.oldest() - 1))
    }

    /// There is a new connection, so whatever waits is due at once.
    pub fn link_up(&mut self) {
        self.outbox = Outbox { acked: self.outbox.acked, linked: true, sent: None, overtaken: None, held: None };
    }

    pub fn link_down(&mut self) {
        self.outbox.linked = false;
    }

    /// How soon [`Self::next_batch`] has something to send; `None` if that takes a commit or a link first.
    pub fn next_send(&self, now: Stamp) -> Option<Duration> {
        if !self.outbox.linked || self.unsent() == 0 {
            return None;
        }
        let due_ms = match self.outbox.sent {
            None => self.release_ms(self.outbox.acked),
            Some(sent) => {
                let news_after = sent.last.filter(|&last| sent.has_room && last < self.journal.tally.head());
                let news_ms =
                    news_after.map(|last| self.release_ms(last).max(sent.at_ms.saturating_add(FIRST_RESEND_MS)));
                sent.at_ms.saturating_add(sent.wait_ms).min(news_ms.unwrap_or(u64::MAX))
            }
        };
        Some(Duration::from_millis(due_ms.saturating_sub(now.uptime_ms)))
    }

    /// When the entries after `seq` are worth a batch. In a game they wait for its end.
    fn release_ms(&self, seq: u64) -> u64 {
        self.outbox.held.filter(|held| held.from <= seq.saturating_add(1)).map_or(0, |held| {
            let quiet_ms = if self.books().game.is_some() { HOLD_MS } else { QUIET_MS };
            held.last_ms.saturating_add(quiet_ms).min(held.first_ms.saturating_add(HOLD_MS))
        })
    }

    /// The batch to publish now, if one is due.
    pub fn next_batch(&mut self, now: Stamp) -> Option<Batch> {
        if !self.next_send(now)?.is_zero() {
            return None;
        }
        let (batch, last) = self.assemble().unzip();
        let bytes = batch.iter().flat_map(|batch| &batch.entries).map(|line| line.get().len() as u64).sum::<u64>();
        let first_ms = FIRST_RESEND_MS.max(bytes / BYTES_A_MS);
        let wait_ms = self.outbox.sent.map_or(first_ms, |sent| (sent.wait_ms * 2).min(LAST_RESEND_MS));
        let has_room = last == Some(self.journal.tally.head());
        self.outbox.sent = Some(Sent { at_ms: now.uptime_ms, wait_ms, last, has_room });
        self.outbox.held.take_if(|held| last >= Some(held.from));
        batch
    }

    /// The batch after the acknowledged position, and its last number. `None` while its segment awaits repair.
    fn assemble(&mut self) -> Option<(Batch, u64)> {
        let from = self.outbox.acked + 1;
        let mut first = self.journal.segment_of(from);
        while self.readable(first)?.from(from).is_empty() {
            first = self.journal.until(first)?;
        }
        let segment = self.readable(first)?;
        let waiting = segment.from(from);
        let start = waiting.first()?;
        let (epoch, mut bytes) = (start.envelope().epoch, 0);
        let run = waiting.iter().zip(start.seq()..).map_while(|(entry, seq)| {
            let wanted = entry.seq() == seq && entry.envelope().epoch == epoch && bytes <= BATCH_BYTES;
            bytes += entry.line().len();
            RawValue::from_string(entry.line().to_owned()).ok().filter(|_| wanted)
        });
        let entries: Vec<_> = run.collect();
        let last = start.seq() + entries.len() as u64 - 1;
        let checkpoint = (start.seq() > from).then(|| checkpoint_before(start, segment));
        Some((Batch { epoch, entries, checkpoint }, last))
    }

    fn readable(&mut self, first: u64) -> Option<&Segment> {
        let segment = self.journal.load(first);
        if segment.is_none() {
            self.upkeep.suspect = Some(first);
        }
        segment
    }

    /// Takes the fleet's position, or says why not. A position that shows a fork also starts a new epoch.
    pub fn acknowledge(&mut self, ack: Ack, now: Stamp) -> Result<(), String> {
        let position = self.place(ack, now)?;
        // To follow this answer too would put a second run of batches beside the first, or undo a rewind.
        let answers =
            |sent: &Sent| sent.last == Some(position) && now.uptime_ms.saturating_sub(sent.at_ms) <= ANSWER_MS;
        let is_late = self.outbox.overtaken.take_if(|sent| ack.hash.is_some() && answers(sent)).is_some();
        if is_late && !self.outbox.sent.as_ref().is_some_and(answers) {
            return Ok(());
        }
        if position != self.outbox.acked {
            self.outbox.acked = position;
            let epochs = &self.journal.tally.epochs;
            let epoch = epochs.iter().rfind(|(_, first)| *first <= position).map(|(epoch, _)| *epoch);
            self.journal.manifest.acked = epoch.map(|epoch| Ack { epoch, seq: position, hash: None });
            self.upkeep.ack_unsaved = true;
            let unanswered = self.outbox.sent.take().filter(|sent| sent.last != Some(position));
            self.outbox.overtaken = unanswered.or(self.outbox.overtaken);
        }
        self.outbox.sent.take_if(|sent| now.uptime_ms.saturating_sub(sent.at_ms) > ANSWER_MS);
        Ok(())
    }

    /// The number up to which the fleet has our entries, by this acknowledgement.
    fn place(&mut self, Ack { epoch, seq, hash }: Ack, now: Stamp) -> Result<u64, String> {
        let extent = self.journal.tally.extent(epoch);
        let unknown = || format!("the ledger has no epoch {epoch}");
        if seq == 0 {
            // That says nothing of older epochs, whose entries may still be waiting.
            return extent.map(|(first, _)| self.outbox.acked.min(first.saturating_sub(1))).ok_or_else(unknown);
        }
        let mut ours = None;
        if (self.journal.oldest()..=self.journal.tally.head()).contains(&seq) {
            let segment = self.readable(self.journal.segment_of(seq));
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
            // Pruned or lost, so there is no hash to compare.
            _ => return Ok(seq),
        };
        if epoch == self.tip.epoch {
            self.start_epoch(now, problem.clone());
            // Upkeep or the next commit tries again.
            let _ = self.write_queue();
        }
        Err(problem)
    }
}

/// Stands in for the entries before `start`, which are pruned or lost.
fn checkpoint_before(start: &Entry, segment: &Segment) -> Checkpoint {
    let mut tally = segment.header.opening.clone();
    segment.entries.iter().take_while(|entry| entry.seq() < start.seq()).for_each(|entry| tally.fold(entry));
    let (envelope, seq) = (start.envelope(), start.seq() - 1);
    let lost = Position { epoch: envelope.epoch, seq, hash: envelope.prev };
    let after = tally.last.filter(|last| last.seq == seq).unwrap_or(lost);
    Checkpoint { after, books: Books { commands: Commands::default(), ..tally.books } }
}
