//! A file that is pulled from the fleet one chunk at a time. It grows as `<hash>.part`, so a download goes on where a
//! lost link or a power cut left it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::message::{PluginChunk, PluginWant};
use clawfleet_protocol::release::FleetFile;

use crate::files;

/// The ledger needs the card more.
const MIN_FREE_BYTES: u64 = 64 << 20;

/// Why a file from the fleet was not installed.
#[derive(Debug)]
pub enum FetchError {
    /// The same file would fail again.
    Unfit(String),
    /// The cause may pass.
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct PartFile {
    /// It holds one download at a time.
    pub folder: PathBuf,
    pub file: FleetFile,
}

impl PartFile {
    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.part", self.file.hash))
    }

    /// Returns once the whole file is here and has its hash. The future may be dropped at any point.
    pub async fn pull(
        &self,
        mut ask: impl AsyncFnMut(PluginWant) -> Result<PluginChunk, String>,
    ) -> Result<(), FetchError> {
        use FetchError::{Failed, Unfit};
        let FleetFile { hash, bytes } = self.file;
        loop {
            let begun_at = on_disk(self, Self::resume).await?;
            let mut offset = begun_at;
            while offset < bytes {
                let chunk = ask(PluginWant { hash, offset }).await.map_err(Failed)?;
                let data =
                    chunk.bytes().map_err(|why| Unfit(format!("the chunk at {offset} of {bytes} bytes: {why}")))?;
                let end = offset + data.len() as u64;
                if end > bytes {
                    return Err(Unfit(format!("the file is longer than the {bytes} bytes that the document gives")));
                }
                on_disk(self, move |part| part.write(offset, &data)).await?;
                offset = end;
            }
            if on_disk(self, Self::verify).await? {
                return Ok(());
            }
            // What was on the card from before may have been torn by a power cut, and gets one more try from the start.
            if begun_at == 0 {
                return Err(Unfit(format!("the file that arrived does not have the hash {hash}")));
            }
        }
    }

    /// Drops what is left of any other download, makes sure of room, and returns how much of the file is here.
    fn resume(&self) -> Result<u64, String> {
        self.folder.parent().into_iter().chain([&*self.folder]).try_for_each(files::make_folder).map_err(unwritable)?;
        let is_ours = |path: &PathBuf| *path == self.path() && size(path) <= self.file.bytes;
        files::children(&self.folder)
            .filter(|path| !is_ours(path))
            .try_for_each(fs::remove_file)
            .map_err(unwritable)?;
        let here = size(&self.path());
        require_room(&self.folder, self.file.bytes.saturating_sub(here)).map(|()| here)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), String> {
        let file = File::options().write(true).create(true).truncate(false).open(self.path()).map_err(unwritable)?;
        file.write_all_at(data, offset).and_then(|()| file.sync_data()).map_err(unwritable)
    }

    /// Whether it has its size and its hash. If not, it is deleted.
    fn verify(&self) -> Result<bool, String> {
        if is_whole(&self.path(), self.file) {
            Ok(true)
        } else {
            fs::remove_file(self.path()).map(|()| false).map_err(unwritable)
        }
    }
}

pub fn is_whole(path: &Path, file: FleetFile) -> bool {
    size(path) == file.bytes && fs::read(path).is_ok_and(|bytes| Sha256Sum::digest(bytes) == file.hash)
}

pub fn require_room(folder: &Path, bytes: u64) -> Result<(), String> {
    let disk = rustix::fs::statvfs(folder).map_err(|error| unwritable(error.into()))?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES.saturating_add(bytes) {
        return Err(format!("it would leave less than {} MiB of the SD card for the ledger", MIN_FREE_BYTES >> 20));
    }
    Ok(())
}

pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

pub fn unwritable(error: io::Error) -> String {
    format!("it cannot be stored: {error}")
}

/// The network's thread also feeds the watchdog, so it does not wait for the SD card itself.
pub async fn on_disk<S: Clone + Send + 'static, T: Send + 'static>(
    subject: &S,
    work: impl FnOnce(&S) -> Result<T, String> + Send + 'static,
) -> Result<T, FetchError> {
    let subject = subject.clone();
    let done = tokio::task::spawn_blocking(move || work(&subject)).await;
    done.map_err(|error| error.to_string()).flatten().map_err(FetchError::Failed)
}

impl FetchError {
    pub fn into_reason(self) -> String {
        match self {
            Self::Unfit(reason) | Self::Failed(reason) => reason,
        }
    }
}
