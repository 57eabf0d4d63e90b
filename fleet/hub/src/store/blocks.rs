//! The format of a block of compressed entries: gzip of JSON Lines.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::value::RawValue;

use crate::{Error, Result};

/// A block ends with the entry that takes it past this size, before compression.
pub const FULL_BYTES: usize = 512 << 10;
/// A damaged block is not unpacked beyond this size.
const MAX_BYTES: u64 = 2 * FULL_BYTES as u64;

pub fn encode<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let written = lines.try_for_each(|line| writeln!(encoder, "{line}")).and_then(|()| encoder.finish());
    written.map_err(|error| Error::caused("cannot compress entries", &error))
}

/// Gives each entry with its number.
pub fn decode(first_seq: u64, block: &[u8]) -> Result<Vec<(u64, String)>> {
    let damaged = |error: &dyn std::error::Error| Error::caused("a block of stored entries is damaged", error);
    let mut text = String::new();
    GzDecoder::new(block).take(MAX_BYTES).read_to_string(&mut text).map_err(|error| damaged(&error))?;
    // JSON allows a line break inside an entry, so the text is split into values and not into lines.
    let values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    (first_seq..)
        .zip(values)
        .map(|(seq, value)| Ok((seq, value.map_err(|error| damaged(&error))?.get().to_owned())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_entries_come_back_byte_for_byte_and_a_flipped_bit_is_noticed() {
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(500), "]".repeat(500));
        let lines = ["{\"a\":\n1e999 ,\r\n\"b\":\"\\u0000 台\"}", &deep, "{}"];
        let mut block = encode(lines.into_iter()).unwrap();
        assert_eq!(decode(7, &block).unwrap(), Vec::from_iter((7..).zip(lines.map(str::to_owned))));
        block[20] ^= 1;
        assert!(decode(7, &block).unwrap_err().message.starts_with("a block of stored entries is damaged"));
    }
}
