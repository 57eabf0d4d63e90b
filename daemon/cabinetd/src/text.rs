//! Reading a file that a person has typed, however their editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

/// Reads UTF-8, or UTF-16 with a byte-order mark, and gives every line a plain newline.
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= max_bytes, "{} is larger than {} KiB", path.display(), max_bytes / 1024);
    decode(&bytes).map_err(|line| anyhow!("{}:{line}: this is not UTF-8 text; save the file as UTF-8", path.display()))
}

/// The error is the number of the first line that cannot be decoded.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find(|letter| letter == '\0' || (is_damaged && letter == char::REPLACEMENT_CHARACTER)) {
        Some(offset) => Err(text[..offset].matches('\n').count() + 1),
        None => Ok(text.trim_start_matches('\u{feff}').to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_that_notepad_saves_reads_the_same() {
        let typed = "\u{feff}id = \"a\"\r\n# 娃娃機\r\n";
        let little: Vec<u8> = typed.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = typed.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [typed.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "id = \"a\"\n# 娃娃機\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        assert_eq!(decode(b"id = 1\n# caf\xe9\n"), Err(2));
        assert_eq!(decode(b"i\0d\0"), Err(1));
    }
}
