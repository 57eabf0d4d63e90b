//! One line of JSON that ends in its own hash, as an entry does, and carries its format's version as `v`.

use clawfleet_protocol::entry::EntryHash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version of the manifest and of a segment.
pub const FORMAT: u32 = 1;

/// Bytes that are intact, but that only a later program understands. They must be left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Newer(pub String);

#[derive(Serialize, Deserialize)]
struct Version {
    v: u32,
}

fn ending(body: &[u8]) -> String {
    format!(",\"hash\":\"{}\"}}", EntryHash::digest(body))
}

/// The line, without a newline.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let fields = serde_json::to_vec(value).expect("headers and manifests are structs with text for keys");
    let mut line = format!("{{\"v\":{FORMAT},").into_bytes();
    line.extend(&fields[1..fields.len() - 1]);
    line.extend(ending(&line).into_bytes());
    line
}

/// `None` if the line is damaged.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<Option<T>, Newer> {
    let (body, end) = line.split_at(line.len().saturating_sub(ending(b"").len()));
    if end != ending(body).as_bytes() {
        return Ok(None);
    }
    match serde_json::from_slice(line) {
        Ok(Version { v }) if v > FORMAT => {
            Err(Newer(format!("it has format {v}, but this program knows only up to {FORMAT}")))
        }
        _ => match serde_json::from_slice(line) {
            Ok(value) => Ok(Some(value)),
            // An intact line of another sort, where a lost header should have been.
            Err(error) if error.to_string().starts_with("missing field") => Ok(None),
            Err(error) => Err(Newer(error.to_string())),
        },
    }
}
