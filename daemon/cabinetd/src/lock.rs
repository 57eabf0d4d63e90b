//! One daemon to a data folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// A lock on the folder itself: it needs no write, so it works on a full or read-only disk, and it cannot go stale.
#[derive(Debug)]
pub struct InstanceLock {
    _folder: File,
    /// Folders made for it, innermost first. A start that fails takes them away again.
    made: Vec<PathBuf>,
}

impl InstanceLock {
    pub fn take(data_dir: &Path) -> Result<Self> {
        let shown = data_dir.display();
        let made = data_dir.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        let folder = fs::create_dir_all(data_dir).and_then(|()| File::open(data_dir));
        let folder = folder.with_context(|| format!("cannot use {shown} as the data folder"))?;
        match folder.try_lock() {
            Ok(()) => Ok(Self { _folder: folder, made }),
            Err(TryLockError::WouldBlock) => {
                bail!("another cabinetd is already running on {shown}, and holds its lock")
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {shown}")),
        }
    }

    /// Whether a daemon has it. One that has just been killed is given a moment to let go.
    pub fn is_held(data_dir: &Path) -> bool {
        let is_held =
            || File::open(data_dir).is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)));
        (0..50).all(|_| is_held().then(|| std::thread::sleep(Duration::from_millis(10))).is_some())
    }

    /// The start is going ahead, so new folders stay, also through a power cut.
    pub fn keep(&mut self) {
        for parent in self.made.drain(..).filter_map(|folder| File::open(folder.parent()?).ok()) {
            // A disk on which this fails will fail the first commit too, and that is reported.
            let _ = parent.sync_all();
        }
    }
}

impl Drop for InstanceLock {
    fn drop(&mut self) {
        // This removes only what is empty.
        self.made.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
