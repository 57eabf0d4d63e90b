//! Numbers events, queues them, and commits them to the journal.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Epoch, Position, Stamp};
use clawfleet_protocol::event::Event;

use crate::hold::Hold;
use crate::journal::{Journal, Need};
use crate::segment;

/// A longer queue is committed in several writes.
const COMMIT_BYTES: usize = 64 * 1024;
/// If nobody takes the notes, the oldest are dropped. They are in the ledger all the same.
const MAX_NOTES: usize = 64;

#[derive(Debug)]
struct Queued {
    entry: Entry,
    event: Event,
    /// The ledger wrote it, and not the caller.
    own: bool,
}

#[derive(Debug)]
pub struct Writer {
    pub journal: Journal,
    pub hold: Hold,
    /// The newest entry, queued or durable.
    tip: Position,
    boot: u64,
    random: fastrand::Rng,
    /// The caller bounds it: a cabinet that cannot commit takes no more money.
    queue: VecDeque<Queued>,
    /// How many of the queue's entries a failed write held. They are written again, and no others with them.
    in_flight: usize,
    /// The caller's events that are durable, and that no commit has reported yet.
    unreported: usize,
    notes: VecDeque<Event>,
    now: Stamp,
}

impl Writer {
    pub fn new(journal: Journal, seed: u64, now: Stamp) -> Self {
        let summary = &journal.summary;
        let unknown = Position { epoch: Epoch::ZERO, seq: summary.head(), hash: EntryHash::ZERO };
        Self {
            hold: Hold::default(),
            tip: summary.last.filter(|last| last.seq == summary.head()).unwrap_or(unknown),
            boot: summary.boot.saturating_add(1),
            random: fastrand::Rng::with_seed(seed),
            queue: VecDeque::new(),
            in_flight: 0,
            unreported: 0,
            notes: VecDeque::new(),
            now,
            journal,
        }
    }

    /// The epoch of the next entry.
    pub fn epoch(&self) -> Epoch {
        self.tip.epoch
    }

    /// The time of the newest event.
    pub fn last_stamp(&self) -> Stamp {
        self.now
    }

    pub fn append(&mut self, stamp: Stamp, event: Event) {
        self.enqueue(stamp, event, false);
    }

    /// Makes the queue durable, and returns how many appended events have become durable since the last success.
    pub fn commit(&mut self) -> io::Result<usize> {
        self.write_queue()?;
        Ok(std::mem::take(&mut self.unreported))
    }

    pub fn take_notes(&mut self) -> Vec<Event> {
        self.notes.drain(..).collect()
    }

    fn enqueue(&mut self, stamp: Stamp, mut event: Event, own: bool) {
        self.now = stamp;
        let seq = self.tip.seq.saturating_add(1);
        let envelope = Envelope::new(self.tip.epoch, seq, self.boot, self.tip.hash, stamp);
        let entry = Entry::seal(envelope, &event).unwrap_or_else(|error| {
            // Only a bug makes an event this long. It must neither block the coins behind it nor vanish unseen.
            event = Event::Gap { from: seq, to: Some(seq), reason: format!("an event was not stored: {error}") };
            self.report(&event);
            Entry::seal(envelope, &event).expect("a gap entry is short")
        });
        self.tip = entry.position();
        self.queue.push_back(Queued { entry, event, own });
    }

    /// Queues a `gap` or a `repair`.
    pub fn note(&mut self, now: Stamp, event: Event) {
        self.report(&event);
        self.enqueue(now, event, true);
    }

    fn report(&mut self, event: &Event) {
        if let Event::Gap { reason: text, .. } | Event::Repair { detail: text } = event {
            tracing::warn!("ledger: {text}");
        }
        if self.notes.len() >= MAX_NOTES {
            self.notes.pop_front();
        }
        self.notes.push_back(event.clone());
    }

    pub fn start_epoch(&mut self, now: Stamp, reason: String) {
        let parent = self.queue.back().map(|queued| queued.entry.position()).or(self.journal.summary.last);
        self.tip.epoch = Epoch::from_u64(self.random.u64(1..));
        tracing::info!("ledger: epoch {} begins, because {reason}", self.tip.epoch);
        self.enqueue(now, Event::Epoch { parent, reason }, true);
    }

    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn has_own_queued(&self) -> bool {
        self.queue.iter().any(|queued| queued.own)
    }

    pub fn write_queue(&mut self) -> io::Result<()> {
        while self.has_queue() {
            if self.in_flight == 0 {
                let mut bytes = 0;
                let fits = |queued: &&Queued| {
                    bytes += queued.entry.line().len();
                    bytes <= COMMIT_BYTES
                };
                self.in_flight = self.queue.iter().take_while(fits).count();
            }
            let bytes = segment::commit_bytes(self.queue.range(..self.in_flight).map(|queued| &queued.entry));
            match self.journal.write(&bytes) {
                Err(error) if error.kind() == ErrorKind::NotFound && self.journal.head.need == Need::Nothing => {
                    self.journal.head.need = Need::SettingAside;
                    let detail = "a journal file vanished while in use, and was written again".to_owned();
                    self.note(self.now, Event::Repair { detail });
                    continue;
                }
                result => result?,
            }
            for Queued { entry, event, own } in self.queue.drain(..std::mem::take(&mut self.in_flight)) {
                self.hold.note(&entry, &event);
                self.journal.record(entry, &event);
                self.unreported += usize::from(!own);
            }
        }
        Ok(())
    }
}

/// The entries that tell of one repair. They are made durable before the repair. A power cut between the two repeats
/// the entries, where the other order would hide the damage.
#[derive(Debug, Default)]
pub struct RepairNotice(Vec<Event>);

impl RepairNotice {
    /// Makes these events durable, unless an earlier attempt at the same repair has written them.
    pub fn write(&mut self, writer: &mut Writer, events: Vec<Event>, now: Stamp) -> io::Result<()> {
        if events != self.0 {
            events.iter().for_each(|event| writer.note(now, event.clone()));
            self.0 = events;
        }
        writer.write_queue()
    }

    /// The repair has ended, so the same damage would be a new event.
    pub fn finish(&mut self) {
        self.0.clear();
    }
}
