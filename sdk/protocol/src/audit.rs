//! The manifest of an audit bundle: which entries the bundle must hold, signed with the fleet's key.
//!
//! A manifest is stored as this type's JSON, so a new field needs a default.

use serde::{Deserialize, Serialize};

use crate::books::Books;
use crate::entry::Position;
use crate::signature::{FleetKey, PublicKey, Trust};

/// The version of a bundle's layout.
pub const BUNDLE_FORMAT: u32 = 1;
/// The signature covers it. It is no MQTT topic, so a manifest cannot pass for a message to a cabinet.
const TOPIC: &str = "audit bundle";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub fleet: String,
    pub cabinet: String,
    /// The first and the last day that were asked for.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The zone of those days.
    pub time_zone: String,
    /// When the hub signed it, in RFC 3339.
    pub made: String,
    pub key: PublicKey,
    /// In the order of the bundle's entries.
    pub segments: Vec<Segment>,
}

/// An unbroken run of entries. Each holds the hash of the one before it, so the hash in `last` covers every byte of them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub first_seq: u64,
    pub last: Position,
    /// The books before the first entry, as the hub has worked them out.
    pub books: Books,
    /// Entries just before the first one never reached the hub.
    pub follows_gap: bool,
}

impl Segment {
    pub const fn entries(&self) -> u64 {
        self.last.seq.saturating_add(1).saturating_sub(self.first_seq)
    }
}

impl Manifest {
    pub fn sign(&self, key: &FleetKey) -> serde_json::Result<String> {
        key.sign(TOPIC, None, self)
    }

    /// Reads a manifest, and checks that the key which it names has signed it.
    pub fn open(signed: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
            key: PublicKey,
        }
        let open = |keys| Trust { keys, accept_unsigned: false }.open(TOPIC, None, signed);
        let (message, malformed) = (open(&[]).0, |error| format!("it is not the manifest of a bundle: {error}"));
        let Header { format, key } = serde_json::from_slice(message).map_err(malformed)?;
        if format > BUNDLE_FORMAT {
            return Err(format!(
                "it has format {format}, but this program knows only up to {BUNDLE_FORMAT}; upgrade it"
            ));
        }
        let keys = [key];
        open(&keys).1.map_err(|_| "it does not match its signature, so it has been altered".to_owned())?;
        serde_json::from_slice(message).map_err(malformed)
    }
}
