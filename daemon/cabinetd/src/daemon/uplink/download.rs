//! A plugin's file on its way to the plugin archive. Every call here blocks.
//!
//! It grows as `download/<hash>.part`, and takes its place by a rename only when it is whole and has passed the kit.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use clawfleet_host::{Catalog, LoadError};
use clawfleet_plugin::policy::Params;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::message::PluginFile;

use crate::config::Config;

/// The most that the archive may hold, with this file in it.
const MAX_ARCHIVE_BYTES: u64 = 256 << 20;
/// The ledger needs the card more.
const MIN_FREE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Download {
    file: PluginFile,
    data_dir: PathBuf,
    archive_dir: PathBuf,
}

impl Download {
    pub fn new(config: &Config, file: PluginFile) -> Self {
        Self { file, data_dir: config.data_dir.clone(), archive_dir: config.plugin_archive_dir() }
    }

    fn folder(&self) -> PathBuf {
        self.data_dir.join("download")
    }

    fn part(&self) -> PathBuf {
        self.folder().join(format!("{}.part", self.file.hash))
    }

    fn installed(&self) -> PathBuf {
        self.archive_dir.join(format!("{}.so", self.file.hash))
    }

    fn is_whole(&self, path: &Path) -> bool {
        size(path) == self.file.bytes && fs::read(path).is_ok_and(|bytes| Sha256Sum::digest(bytes) == self.file.hash)
    }

    pub fn is_installed(&self) -> bool {
        self.is_whole(&self.installed())
    }

    /// Drops what is left of any other download, makes sure of room, and returns how much of the file is here.
    pub fn resume(&self) -> Result<u64, String> {
        fs::create_dir_all(self.folder()).map_err(unwritable)?;
        let is_ours = |path: &PathBuf| *path == self.part() && size(path) <= self.file.bytes;
        files(&self.folder()).filter(|path| !is_ours(path)).try_for_each(fs::remove_file).map_err(unwritable)?;
        let (here, kept) = (size(&self.part()), files(&self.archive_dir).map(|path| size(&path)).sum::<u64>());
        if kept.saturating_add(self.file.bytes) > MAX_ARCHIVE_BYTES {
            let (kept, most) = (kept >> 20, MAX_ARCHIVE_BYTES >> 20);
            return Err(format!("the plugins that are kept for audits take {kept} MiB, and {most} MiB is the most"));
        }
        let disk = rustix::fs::statvfs(&self.data_dir).map_err(|error| unwritable(error.into()))?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES + self.file.bytes.saturating_sub(here) {
            return Err(format!("it would leave less than {} MiB of the SD card for the ledger", MIN_FREE_BYTES >> 20));
        }
        Ok(here)
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> Result<(), String> {
        let file = File::options().write(true).create(true).truncate(false).open(self.part()).map_err(unwritable)?;
        file.write_all_at(data, offset).and_then(|()| file.sync_data()).map_err(unwritable)
    }

    /// Whether it has its size and its hash. If not, it is deleted.
    pub fn verify(&self) -> Result<bool, String> {
        let is_whole = self.is_whole(&self.part());
        if is_whole { Ok(true) } else { fs::remove_file(self.part()).map(|()| false).map_err(unwritable) }
    }

    /// Runs the conformance kit on it, in a confined child.
    pub fn examine(&self, params: &Params) -> Result<(), String> {
        match Catalog::default().test(&format!("./{}.part", self.file.hash), &self.folder(), params) {
            Ok((_, verdict)) => verdict.map(drop).map_err(|breach| format!("it does not conform: {breach}")),
            Err(LoadError::File { reason, .. }) => Err(reason),
            Err(error) => Err(error.to_string()),
        }
    }

    /// It is durable when this returns, and so before any entry names it.
    pub fn install(&self) -> Result<(), String> {
        let install = || {
            fs::create_dir_all(&self.archive_dir)?;
            File::open(self.part())?.sync_all()?;
            fs::rename(self.part(), self.installed())?;
            [&self.archive_dir, &self.data_dir].into_iter().try_for_each(|folder| File::open(folder)?.sync_all())
        };
        install().map_err(unwritable)
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path())
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

fn unwritable(error: io::Error) -> String {
    format!("it cannot be stored: {error}")
}
