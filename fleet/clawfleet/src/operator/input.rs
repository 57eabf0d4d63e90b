//! Reading a program, a plugin or a package that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// `advice` says what to do about a file that has more than `max_bytes`.
pub fn read(path: &Path, max_bytes: u64, advice: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= max_bytes, "{} is larger than {} MiB; {advice}", path.display(), max_bytes >> 20);
    Ok(bytes)
}
