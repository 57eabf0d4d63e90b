//! Small files that a power cut must not leave half written, and that a damaged card must not change unnoticed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clawfleet_protocol::bytes::Sha256Sum;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The modes of a new file, before the umask.
pub const SECRET: u32 = 0o600;
pub const ORDINARY: u32 = 0o666;
pub const PROGRAM: u32 = 0o755;

const MAX_BYTES: u64 = 2 * 1024 * 1024;

/// What is in a folder. One that cannot be read has nothing.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A power cut leaves the old file or the new one. A file that is already right is not written again.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    if fs::read(path).is_ok_and(|found| found == bytes) {
        return Ok(());
    }
    let draft = PathBuf::from(format!("{}.new", path.display()));
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_parent(path)
}

/// Makes a folder, so that it outlasts a power cut.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { fs::create_dir_all(path).and_then(|()| sync_parent(path)) }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}

/// Writes one line of JSON, and a line with its SHA-256.
pub fn save(path: &Path, value: &impl Serialize, mode: u32) -> io::Result<()> {
    let body = serde_json::to_string(value)?;
    replace(path, format!("{body}\n{}\n", Sha256Sum::digest(&body)).as_bytes(), mode)
}

/// Reads what [`save`] wrote. The result is `None` if the file is missing or damaged.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = crate::text::read(path, MAX_BYTES).ok()?;
    let (body, sum) = text.strip_suffix('\n')?.split_once('\n')?;
    (Sha256Sum::digest(body).to_string() == sum).then(|| serde_json::from_str(body).ok())?
}
