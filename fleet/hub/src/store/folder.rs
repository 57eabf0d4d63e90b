//! The hub's data folder.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use clawfleet_language::Message;

use crate::{Error, Result};

pub const DATABASE: &str = "hub.sqlite";
pub const PUBLIC_KEY: &str = "fleet.pub";
pub const ADMIN_TOKEN: &str = "admin.token";

/// Makes the folder if need be, for its owner alone.
pub(crate) fn make(data: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(data);
    made.map_err(|error| Error::caused(format!("cannot make the folder {}", data.display()), &error))
}

/// Keeps every other hub out of the folder while the file is open.
pub(crate) fn lock(data: &Path) -> Result<File> {
    make(data)?;
    let failed = |error: &io::Error| Error::caused(format!("cannot lock {}", data.display()), error);
    let file =
        OpenOptions::new().create(true).append(true).open(data.join("hub.lock")).map_err(|error| failed(&error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::conflict(Message::untranslated(format!(
            "a hub is running in {}; stop it first",
            data.display()
        )))),
        Err(TryLockError::Error(error)) => Err(failed(&error)),
    }
}

/// Replaces a file with one line, all at once and durably. One that has that line already is left alone.
pub fn write_line(path: &Path, line: &str, mode: u32) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|text| text.trim() == line) {
        return Ok(());
    }
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let write = || {
        writeln!(OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(&partial)?, "{line}")?;
        publish(&partial, path)
    };
    write().map_err(|error| Error::caused(format!("cannot write {}", path.display()), &error))
}

/// Gives a finished file its name, durably.
pub(crate) fn publish(partial: &Path, path: &Path) -> io::Result<()> {
    File::open(partial)?.sync_all()?;
    fs::rename(partial, path)?;
    File::open(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))?.sync_all()
}
