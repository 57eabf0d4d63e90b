//! What cabinets have sent, waiting for the database.
//!
//! Each cabinet has one place in the queue, and there the newest message of each channel replaces the one before. So a
//! cabinet that floods gets no more of the hub's time than any other, and loses only its own messages. All of them
//! are either state, or sent again until they are answered.
//!
//! A message that finds no room is dropped. If the broker retains that message, the inbox notes its cabinet as missed.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use clawfleet_protocol::topic::{Channel, Name};

use super::missed::MissedCabinets;
use super::spill::{Place, SpillFile};
use crate::registry::cabinets::MAX_CABINETS;

/// Batches beyond this wait in the spill file.
const BATCH_ROOM_BYTES: usize = 32 << 20;
/// For everything but batches.
const ROOM_BYTES: usize = 64 << 20;
/// A burst is a turn in which at least this many cabinets have messages other than batches. People wait for those, so
/// batches are held back until `QUIET_TURNS` turns pass with no burst, or for `MAX_BURST_TURNS` turns at most.
const BURST_CABINETS: usize = 16;
const QUIET_TURNS: u32 = 8;
const MAX_BURST_TURNS: u32 = 256;
const MAX_RESULTS: usize = 256;
/// One transaction takes up to this many cabinets, and ends with the one that takes it past this size.
const TURN_CABINETS: usize = 1000;
const TURN_BYTES: usize = 4 << 20;

/// The largest payload that the hub reads.
pub const fn max_bytes(channel: Channel) -> usize {
    match channel {
        Channel::Ledger => 256 << 10,
        Channel::CommandResult => 1 << 20,
        Channel::SettingsReported | Channel::Telemetry => 32 << 10,
        _ => 4 << 10,
    }
}

#[derive(Clone, Debug)]
pub struct RawMessage {
    pub channel: Channel,
    /// Or the size of one that was too large.
    pub payload: Result<Vec<u8>, usize>,
    /// It may be old: the broker kept it from earlier, or it is a batch that a newer status has overtaken.
    pub retained: bool,
}

impl RawMessage {
    pub fn new(channel: Channel, payload: &[u8], retained: bool) -> Self {
        let payload = if payload.len() <= max_bytes(channel) { Ok(payload.to_vec()) } else { Err(payload.len()) };
        Self { channel, payload, retained }
    }

    fn bytes(&self) -> usize {
        self.payload.as_ref().map_or(0, Vec::len) + size_of::<Self>()
    }
}

/// One cabinet's messages.
pub type CabinetMessages = (Name, Vec<RawMessage>);

/// Cabinets in the order that they came, each with what it has waiting.
#[derive(Debug)]
struct Queue<T> {
    order: VecDeque<Name>,
    waiting: HashMap<Name, T>,
    /// Of what is in memory.
    bytes: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), waiting: HashMap::new(), bytes: 0 }
    }
}

impl<T> Queue<T> {
    fn has_place_for(&self, cabinet: &Name) -> bool {
        (self.order.len() as u64) < MAX_CABINETS || self.waiting.contains_key(cabinet)
    }

    fn pop(&mut self) -> Option<(Name, T)> {
        self.waiting.remove_entry(&self.order.pop_front()?)
    }
}

#[derive(Debug)]
enum Batch {
    Here(RawMessage),
    Spilled(Place),
}

#[derive(Debug, Default)]
pub struct Inbox {
    messages: Queue<Vec<RawMessage>>,
    batches: Queue<Batch>,
    spill_file: SpillFile,
    missed: MissedCabinets,
    burst_turns: u32,
    /// Turns for which the rush is still taken to last.
    burst_left: u32,
}

impl Inbox {
    pub fn new(folder: PathBuf) -> Self {
        Self { spill_file: SpillFile::new(folder), ..Self::default() }
    }

    /// Returns false if there was no room.
    pub fn push(&mut self, cabinet: Name, message: RawMessage) -> bool {
        if message.channel == Channel::Ledger {
            self.push_batch(cabinet, message)
        } else {
            if message.channel == Channel::Status
                && !message.retained
                && let Some(Batch::Here(overtaken)) = self.batches.waiting.get_mut(&cabinet)
            {
                overtaken.retained = true;
            }
            self.push_message(cabinet, message)
        }
    }

    fn push_message(&mut self, cabinet: Name, message: RawMessage) -> bool {
        let queue = &mut self.messages;
        if queue.bytes + message.bytes() > ROOM_BYTES || !queue.has_place_for(&cabinet) {
            if message.channel.is_retained() {
                self.missed.add(cabinet);
            }
            return false;
        }
        queue.order.extend((!queue.waiting.contains_key(&cabinet)).then(|| cabinet.clone()));
        let messages = queue.waiting.entry(cabinet).or_default();
        if message.channel == Channel::CommandResult {
            let results = || messages.iter().filter(|earlier| earlier.channel == message.channel);
            if results().count() >= MAX_RESULTS
                || results().map(RawMessage::bytes).sum::<usize>() > max_bytes(message.channel)
            {
                return false;
            }
        } else if let Some(place) = messages.iter().position(|earlier| earlier.channel == message.channel) {
            queue.bytes -= messages.remove(place).bytes();
        }
        queue.bytes += message.bytes();
        messages.push(message);
        true
    }

    fn push_batch(&mut self, cabinet: Name, message: RawMessage) -> bool {
        let queue = &mut self.batches;
        let fits = queue.bytes + message.bytes() <= BATCH_ROOM_BYTES;
        match queue.waiting.get_mut(&cabinet) {
            Some(Batch::Here(earlier)) if fits => {
                queue.bytes = queue.bytes + message.bytes() - earlier.bytes();
                *earlier = message;
            }
            // The answer to the one that waits brings whatever this one has more.
            Some(_) => {}
            None => {
                let batch = match &message.payload {
                    _ if !queue.has_place_for(&cabinet) => return false,
                    Ok(payload) if !fits => match self.spill_file.put(payload) {
                        Ok(place) => Batch::Spilled(place),
                        Err(_) => return false,
                    },
                    _ => {
                        queue.bytes += message.bytes();
                        Batch::Here(message)
                    }
                };
                queue.order.push_back(cabinet.clone());
                queue.waiting.insert(cabinet, batch);
            }
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.messages.order.is_empty() && self.batches.order.is_empty()
    }

    /// The cabinets whose status or report was dropped since the last call.
    pub fn take_missed(&mut self) -> MissedCabinets {
        std::mem::take(&mut self.missed)
    }

    /// The messages for one transaction, from those that have waited longest.
    pub fn take_turn(&mut self) -> Vec<CabinetMessages> {
        let (mut turn, before): (HashMap<_, _>, _) = (HashMap::new(), self.messages.bytes);
        while turn.len() < TURN_CABINETS
            && before - self.messages.bytes <= TURN_BYTES
            && let Some((cabinet, messages)) = self.messages.pop()
        {
            self.messages.bytes -= messages.iter().map(RawMessage::bytes).sum::<usize>();
            turn.insert(cabinet, messages);
        }
        self.burst_left = if turn.len() >= BURST_CABINETS { QUIET_TURNS } else { self.burst_left.saturating_sub(1) };
        let is_burst = self.burst_left > 0 && self.burst_turns < MAX_BURST_TURNS;
        self.burst_turns = if is_burst { self.burst_turns + 1 } else { 0 };
        let (mut batches, mut bytes) = (0, 0);
        while !is_burst
            && batches < TURN_CABINETS
            && bytes <= TURN_BYTES
            && let Some((cabinet, batch)) = self.batches.pop()
        {
            let message = match batch {
                Batch::Here(message) => {
                    self.batches.bytes -= message.bytes();
                    message
                }
                Batch::Spilled(place) => match self.spill_file.take(place) {
                    Ok(payload) => RawMessage { channel: Channel::Ledger, payload: Ok(payload), retained: true },
                    // Its cabinet sends it again.
                    Err(_) => continue,
                },
            };
            (batches, bytes) = (batches + 1, bytes + message.bytes());
            turn.entry(cabinet).or_default().push(message);
        }
        turn.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(number: usize) -> Name {
        number.to_string().parse().unwrap()
    }

    #[test]
    fn a_flood_takes_one_place_in_the_queue_and_little_room() {
        let mut inbox = Inbox::default();
        for channel in Channel::FROM_CABINET {
            let payload = vec![0; max_bytes(channel)];
            (0..500).for_each(|_| _ = inbox.push(name(0), RawMessage::new(channel, &payload, false)));
        }
        assert!(inbox.messages.bytes + inbox.batches.bytes < 2 << 20);
        assert!(inbox.push(name(1), RawMessage::new(Channel::Ledger, b"{}", false)));
        assert_eq!(inbox.take_turn().len(), 2);
        assert_eq!((inbox.messages.bytes, inbox.batches.bytes, inbox.is_empty()), (0, 0, true));
    }

    #[test]
    fn a_backlog_beyond_memory_comes_back_whole_and_holds_up_no_other_mail() {
        let folder = tempfile::tempdir().unwrap();
        let (mut inbox, payload) = (Inbox::new(folder.path().into()), |number| vec![number as u8; 200_000]);
        for number in (0..250).chain(0..250) {
            assert!(inbox.push(name(number), RawMessage::new(Channel::Ledger, &payload(number), false)));
        }
        assert!(inbox.batches.bytes <= BATCH_ROOM_BYTES);
        (1000..1100).for_each(|number| _ = inbox.push(name(number), RawMessage::new(Channel::Status, b"{}", false)));
        assert!(inbox.take_turn().iter().all(|(_, messages)| messages[0].channel == Channel::Status));
        let mut taken = HashMap::new();
        while !inbox.is_empty() {
            taken.extend(inbox.take_turn());
        }
        assert!((0..250).all(|number| taken[&name(number)][0].payload == Ok(payload(number))));
    }

    #[test]
    fn a_full_inbox_names_the_cabinets_whose_retained_messages_it_dropped() {
        let mut inbox = Inbox::default();
        let mut push = |number, channel| inbox.push(name(number), RawMessage::new(channel, &[0; 4 << 10], false));
        let full = (0..).find(|number| !push(*number, Channel::Telemetry)).unwrap();
        assert!(!push(1, Channel::Status) && !push(1, Channel::SettingsReported));
        assert!(!push(full + 1, Channel::SettingsReported) && !push(full + 2, Channel::CommandResult));
        assert_eq!(Vec::from_iter(inbox.take_missed().drain()), [name(1), name(full + 1)]);
        assert!(inbox.take_missed().is_empty());
    }

    #[test]
    fn no_number_of_floods_keeps_batches_waiting_for_good() {
        let mut inbox = Inbox::default();
        inbox.push(name(999), RawMessage::new(Channel::Ledger, b"{}", false));
        assert!((0..=MAX_BURST_TURNS).any(|_| {
            (0..BURST_CABINETS)
                .for_each(|number| _ = inbox.push(name(number), RawMessage::new(Channel::Status, b"{}", false)));
            inbox.take_turn().iter().any(|(cabinet, _)| *cabinet == name(999))
        }));
    }
}
