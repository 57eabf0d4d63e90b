//! Holds routine entries back from the fleet for a short time, so that a coin and its game travel in one batch.

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;

/// A batch and its answer cost as much as three entries, so a coin waits this long for the game that it pays for.
const QUIET_MS: u64 = 5000;
/// No entry is held back for longer, or behind more others, however busy the cabinet is.
const HOLD_MS: u64 = 120_000;
const HOLD_ENTRIES: u64 = 64;

#[derive(Debug, Default)]
pub struct Hold(Option<Held>);

/// The newest entries, while they are all routine and none has been sent.
#[derive(Clone, Copy, Debug)]
struct Held {
    from: u64,
    first_ms: u64,
    last_ms: u64,
}

impl Hold {
    /// Takes note of an entry that has become durable. An entry that is not routine releases all before it.
    pub fn note(&mut self, entry: &Entry, event: &Event) {
        use Event::{Drop, Games, Meter, Money, Prize, Rejected, Start};
        let is_routine = matches!(
            event,
            Money { payment: None, .. }
                | Meter { .. }
                | Rejected { .. }
                | Start(_)
                | Drop
                | Prize { command: None, .. }
                | Games { .. }
        );
        let (seq, at_ms) = (entry.seq(), entry.envelope().uptime_ms);
        let held = Held { last_ms: at_ms, ..self.0.unwrap_or(Held { from: seq, first_ms: at_ms, last_ms: at_ms }) };
        self.0 = (is_routine && seq.saturating_sub(held.from) < HOLD_ENTRIES).then_some(held);
    }

    /// The uptime at which the entries after `seq` are worth a batch. In a game they wait for its end.
    pub fn release_ms(&self, seq: u64, is_in_game: bool) -> u64 {
        self.0.filter(|held| held.from <= seq.saturating_add(1)).map_or(0, |held| {
            let quiet_ms = if is_in_game { HOLD_MS } else { QUIET_MS };
            held.last_ms.saturating_add(quiet_ms).min(held.first_ms.saturating_add(HOLD_MS))
        })
    }

    /// Ends the hold if it began at or before entry `seq`.
    pub fn release_through(&mut self, seq: u64) {
        self.0.take_if(|held| seq >= held.from);
    }
}
