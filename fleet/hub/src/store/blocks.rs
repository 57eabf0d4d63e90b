//! The format of a block of compressed entries: gzip of JSON Lines, without the hashes that can be worked out again.
//!
//! Hashes do not compress, and would be half of a block. So every entry but the first has an empty `prev`, and every
//! entry but the last has no `hash`. The last hash covers the whole block, so reading a block also checks it.

use std::io::{Read, Write};

use clawfleet_protocol::entry::{Entry, EntryHash};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::value::RawValue;

use crate::{Error, Result};

/// A block ends with the entry that takes it past this size, before compression.
pub const FULL_BYTES: usize = 512 << 10;
/// A damaged block is not unpacked beyond this size.
const MAX_BYTES: u64 = 2 * FULL_BYTES as u64;
const EMPTY_PREV: &str = r#""prev":"""#;

fn prev_field(hash: EntryHash) -> String {
    format!(r#""prev":"{hash}""#)
}

fn ending(hash: EntryHash) -> String {
    format!(r#","hash":"{hash}"}}"#)
}

fn damaged(error: &dyn std::error::Error) -> Error {
    Error::caused("a block of stored entries is damaged", error)
}

/// Each line must be an entry that follows the one before it.
pub fn encode(lines: &[&str]) -> Result<Vec<u8>> {
    let (mut text, mut prev) = (String::new(), None);
    for (line, place) in lines.iter().zip(1..) {
        let hash = Entry::parse(line.as_bytes()).map_err(|error| damaged(&error))?.position().hash;
        let short = prev
            .replace(hash)
            .map_or_else(|| (*line).to_owned(), |prev| line.replacen(&prev_field(prev), EMPTY_PREV, 1));
        match short.strip_suffix(&ending(hash)).filter(|_| place < lines.len()) {
            Some(body) => text.extend([body, "}\n"]),
            None => text.extend([&short, "\n"]),
        }
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let written = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
    written.map_err(|error| Error::caused("cannot compress entries", &error))
}

/// Gives each entry with its number.
pub fn decode(first_seq: u64, block: &[u8]) -> Result<Vec<(u64, String)>> {
    let mut text = String::new();
    GzDecoder::new(block).take(MAX_BYTES).read_to_string(&mut text).map_err(|error| damaged(&error))?;
    // JSON allows a line break inside an entry, so the text is split into values and not into lines.
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>().peekable();
    let (mut lines, mut prev) = (Vec::new(), None);
    while let Some(value) = values.next() {
        let short = value.map_err(|error| damaged(&error))?.get();
        let mut line = prev.map_or_else(|| short.to_owned(), |prev| short.replacen(EMPTY_PREV, &prev_field(prev), 1));
        if values.peek().is_some() {
            line.pop();
            line += &ending(*prev.insert(EntryHash::digest(&line)));
        } else {
            Entry::parse(line.as_bytes()).map_err(|error| damaged(&error))?;
        }
        lines.push(line);
    }
    Ok((first_seq..).zip(lines).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chain of entries that have these further fields.
    fn chain(fields: &[&str]) -> Vec<String> {
        let mut prev = EntryHash::ZERO;
        let seal = |fields: &&str| {
            let envelope =
                r#""v":1,"epoch":"00000000000000ab","seq":7,"boot":1,"uptime_ms":1,"time_ms":1,"synced":true"#;
            let body = format!("{{{envelope},{},{fields}", prev_field(prev));
            prev = EntryHash::digest(&body);
            body + &ending(prev)
        };
        fields.iter().map(seal).collect()
    }

    #[test]
    fn odd_entries_come_back_byte_for_byte() {
        let deep = format!(r#""a":{}{}"#, "[".repeat(100), "]".repeat(100));
        let lines = chain(&[r#""a":1"#, "\"a\":\n1e999 ,\r\n\"b\":\"\\u0000 台\"", &deep, r#""a":{"prev":""}"#]);
        for count in [1, 4] {
            let block = encode(&Vec::from_iter(lines[..count].iter().map(String::as_str))).unwrap();
            assert_eq!(decode(7, &block).unwrap(), Vec::from_iter((7..).zip(lines[..count].to_vec())));
        }
    }

    #[test]
    fn a_flipped_bit_or_an_altered_entry_is_noticed() {
        let lines = chain(&[r#""amount":100"#, r#""amount":200"#, r#""amount":300"#]);
        let (mut flipped, mut text) =
            (encode(&Vec::from_iter(lines.iter().map(String::as_str))).unwrap(), String::new());
        GzDecoder::new(&flipped[..]).read_to_string(&mut text).unwrap();
        let mut altered = GzEncoder::new(Vec::new(), Compression::default());
        altered.write_all(text.replace(":200", ":900").as_bytes()).unwrap();
        flipped[20] ^= 1;
        for block in [flipped, altered.finish().unwrap()] {
            assert!(decode(7, &block).unwrap_err().message.starts_with("a block of stored entries is damaged"));
        }
    }
}
