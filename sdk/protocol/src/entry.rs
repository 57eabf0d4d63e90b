//! An event as the ledger holds it and the fleet receives it: one line of JSON, stamped and hash-chained.
//!
//! The line ends in `,"hash":"<32 hex digits>"}`. That hash is the first half of the SHA-256 of all the bytes before
//! that ending, which include `prev`, the hash of the entry before. Lines are stored and sent byte for byte, so a
//! reader can check the chain through kinds and fields that are newer than it is.

use serde::{Deserialize, Serialize};

use crate::event::Event;
pub use crate::position::{EntryHash, Epoch, Position};
use crate::settings::Settings;

/// The version of an entry's format: its `v` field.
pub const ENTRY_FORMAT: u32 = 1;
/// The most that one entry may take. The largest, a change of settings with every key set in every layer, takes less
/// than half of it.
pub const MAX_ENTRY_BYTES: usize = 32 * 1024;

const HASH_KEY: &str = ",\"hash\":\"";
const ENDING_BYTES: usize = HASH_KEY.len() + 32 + "\"}".len();

/// When an event happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Monotonic. It orders and spaces the entries of one boot, whatever the wall clock does.
    pub uptime_ms: u64,
    /// Since 1970, by the wall clock.
    pub time_ms: i64,
    /// Whether the wall clock had been set from the network. A Pi has no clock of its own, and can boot days behind.
    pub synced: bool,
}

/// The fields that every entry has, whatever its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub v: u32,
    pub epoch: Epoch,
    pub seq: u64,
    /// Counts the daemon's starts.
    pub boot: u64,
    pub uptime_ms: u64,
    pub time_ms: i64,
    pub synced: bool,
    /// Zeros in a ledger's first entry.
    pub prev: EntryHash,
}

impl Envelope {
    pub fn new(epoch: Epoch, seq: u64, boot: u64, prev: EntryHash, stamp: Stamp) -> Self {
        let Stamp { uptime_ms, time_ms, synced } = stamp;
        Self { v: ENTRY_FORMAT, epoch, seq, boot, uptime_ms, time_ms, synced, prev }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    #[error("the entry has {0} bytes, but {MAX_ENTRY_BYTES} is the most")]
    TooLong(usize),
    #[error("the entry does not match its hash")]
    WrongHash,
    #[error("the entry has format {0}, but this program knows only up to {ENTRY_FORMAT}; upgrade it")]
    NewerFormat(u32),
    #[error("the entry cannot be read: {0}")]
    Malformed(String),
}

/// One entry, whose bytes are known to match its hash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    line: String,
    envelope: Envelope,
    hash: EntryHash,
}

impl Entry {
    pub fn seal(envelope: Envelope, event: &Event) -> Result<Self, EntryError> {
        #[derive(Serialize)]
        struct Body<'a> {
            #[serde(flatten)]
            envelope: Envelope,
            #[serde(flatten)]
            event: &'a Event,
        }
        let mut line = serde_json::to_string(&Body { envelope, event }).map_err(malformed)?;
        line.pop();
        let hash = EntryHash::digest(&line);
        line.extend([HASH_KEY, &String::from(hash), "\"}"]);
        if line.len() > MAX_ENTRY_BYTES {
            return Err(EntryError::TooLong(line.len()));
        }
        Ok(Self { line, envelope, hash })
    }

    /// Checks the hash and reads the envelope. The event is read only on demand.
    pub fn parse(bytes: &[u8]) -> Result<Self, EntryError> {
        if bytes.len() > MAX_ENTRY_BYTES {
            return Err(EntryError::TooLong(bytes.len()));
        }
        let (body, ending) = bytes.split_at(bytes.len().checked_sub(ENDING_BYTES).ok_or(EntryError::WrongHash)?);
        let hash = EntryHash::digest(body);
        let digits = ending.strip_prefix(HASH_KEY.as_bytes()).and_then(|rest| rest.strip_suffix(b"\"}"));
        if digits != Some(String::from(hash).as_bytes()) {
            return Err(EntryError::WrongHash);
        }
        let line = String::from_utf8(bytes.to_vec()).map_err(malformed)?;
        match serde_json::from_str::<Envelope>(&line) {
            Ok(envelope) if envelope.v <= ENTRY_FORMAT => Ok(Self { line, envelope, hash }),
            Ok(envelope) => Err(EntryError::NewerFormat(envelope.v)),
            Err(error) => Err(newer_format(&line).unwrap_or_else(|| malformed(error))),
        }
    }

    /// Fails for a kind, a fault or a command that is newer than this program. [`Books::fold`](crate::books::Books::fold)
    /// takes those too.
    pub fn event(&self) -> Result<Event, EntryError> {
        serde_json::from_str(&self.line).or_else(|error| self.with_readable_settings().ok_or_else(|| malformed(error)))
    }

    /// A change of settings still holds if some of its values are newer than this program.
    fn with_readable_settings(&self) -> Option<Event> {
        let mut fields: serde_json::Value = serde_json::from_str(&self.line).ok()?;
        Settings::remove_unreadable(fields.get_mut("settings")?);
        Event::deserialize(fields).ok()
    }

    /// The JSON, with no newline.
    pub fn line(&self) -> &str {
        &self.line
    }

    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    pub fn seq(&self) -> u64 {
        self.envelope.seq
    }

    pub fn position(&self) -> Position {
        Position { epoch: self.envelope.epoch, seq: self.envelope.seq, hash: self.hash }
    }

    /// Whether this is the entry that comes straight after `previous`.
    pub fn follows(&self, previous: &Position) -> bool {
        previous.seq.checked_add(1) == Some(self.envelope.seq) && self.envelope.prev == previous.hash
    }
}

fn malformed(error: impl std::fmt::Display) -> EntryError {
    EntryError::Malformed(error.to_string())
}

/// A later format may have another envelope, but it keeps `v`.
fn newer_format(line: &str) -> Option<EntryError> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    let Versioned { v } = serde_json::from_str(line).ok()?;
    (v > ENTRY_FORMAT).then_some(EntryError::NewerFormat(v))
}

#[cfg(test)]
mod tests {
    use clawfleet_plugin::hardware::Input;

    use super::*;
    use crate::event::{MoneyClass, Purchase};
    use crate::money::{Amount, Currency};

    fn coin() -> (Envelope, Event) {
        let stamp = Stamp { uptime_ms: 9000, time_ms: 1_800_000_000_000, synced: true };
        let event = Event::Money {
            input: Input::Coin1.into(),
            amount: Amount(100),
            currency: Currency::USD,
            class: MoneyClass::Cash,
            purchase: Purchase { bought: 1, bonus: 0, spent: Amount(100) },
            clicks: 0,
            payment: None,
        };
        (Envelope::new(Epoch::from_u64(0xab), 7, 2, EntryHash::ZERO, stamp), event)
    }

    #[test]
    fn the_stored_format_is_fixed() {
        let (envelope, event) = coin();
        let body = concat!(
            r#"{"v":1,"epoch":"00000000000000ab","seq":7,"boot":2,"uptime_ms":9000,"time_ms":1800000000000,"#,
            r#""synced":true,"prev":"00000000000000000000000000000000","kind":"money","input":"coin1","#,
            r#""amount":100,"currency":"USD","class":"cash","bought":1,"spent":100"#
        );
        let entry = Entry::seal(envelope, &event).unwrap();
        assert_eq!(entry.line(), format!(r#"{body},"hash":"{}"}}"#, EntryHash::digest(body)));
        assert_eq!(Entry::parse(entry.line().as_bytes()).unwrap(), entry);
        assert_eq!(entry.event().unwrap(), event);
    }

    #[test]
    fn every_flipped_bit_and_every_truncation_is_noticed() {
        let (envelope, event) = coin();
        let bytes = Entry::seal(envelope, &event).unwrap().line().as_bytes().to_vec();
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Entry::parse(&damaged), Err(EntryError::WrongHash));
            assert_eq!(Entry::parse(&bytes[..bit / 8]), Err(EntryError::WrongHash));
        }
    }

    #[test]
    fn a_newer_format_is_told_apart_from_damage() {
        let body = r#"{"v":2,"anything":"else""#;
        let line = format!(r#"{body},"hash":"{}"}}"#, EntryHash::digest(body));
        assert_eq!(Entry::parse(line.as_bytes()), Err(EntryError::NewerFormat(2)));
    }
}
