//! Copies of the plugin files that the ledger names, each under its hash, so that old games can be derived again.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use clawfleet_protocol::bytes::Sha256Sum;

use crate::image::{Image, read_file};

/// The folder of copies. A clone may remove unused copies from another thread.
#[derive(Clone, Debug)]
pub struct PluginArchive {
    dir: PathBuf,
    /// What this run has put here. An entry may be about to name it, so it is never removed.
    in_use: Arc<Mutex<BTreeSet<Sha256Sum>>>,
    is_read_only: bool,
}

impl PluginArchive {
    pub(super) fn new(dir: PathBuf, is_read_only: bool) -> Self {
        Self { dir, in_use: Arc::default(), is_read_only }
    }

    /// The hash of each copy, by its file's name.
    pub fn hashes(&self) -> Vec<Sha256Sum> {
        let files = self.dir.read_dir().into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.strip_suffix(".so")?.parse().ok()).collect()
    }

    /// Deletes each copy that is not `named` and has not been used since these policies were made. Returns how many.
    pub fn remove_unused(&self, named: &BTreeSet<Sha256Sum>) -> usize {
        let is_deleted = |hash: &Sha256Sum| {
            // Held across the deletion, so that `put` either spares a copy or finds it gone.
            let in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
            !named.contains(hash) && !in_use.contains(hash) && fs::remove_file(self.path(*hash)).is_ok()
        };
        if self.is_read_only { 0 } else { self.hashes().into_iter().filter(is_deleted).count() }
    }

    fn path(&self, hash: Sha256Sum) -> PathBuf {
        self.dir.join(format!("{hash}.so"))
    }

    /// `None` if there is no copy, or if it is damaged.
    pub(super) fn get(&self, hash: Sha256Sum) -> Option<Image> {
        Image::read(&self.path(hash)).ok().filter(|image| image.hash == hash)
    }

    /// Makes sure that a sound copy is on the disk. A failure is logged, and stops no game.
    pub(super) fn put(&self, image: &Image) {
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner).insert(image.hash);
        let path = self.path(image.hash);
        if self.is_read_only || read_file(&path).is_ok_and(|bytes| Sha256Sum::digest(bytes) == image.hash) {
            return;
        }
        if path.exists() {
            tracing::warn!("{} was damaged, and is written again from the plugin", path.display());
        }
        if let Err(error) = self.write(image) {
            tracing::warn!("cannot keep a copy of the policy as {}, which an audit may need: {error}", path.display());
        }
    }

    fn write(&self, image: &Image) -> io::Result<()> {
        let mut bytes = vec![0; image.memory.metadata()?.len() as usize];
        image.memory.read_exact_at(&mut bytes, 0)?;
        fs::create_dir_all(&self.dir)?;
        let partial = self.dir.join("partial");
        let written = File::create(&partial).and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()));
        if let Err(error) = written {
            // On a full card, the ledger needs the space more.
            let _ = fs::remove_file(&partial);
            return Err(error);
        }
        fs::rename(&partial, self.path(image.hash))?;
        // The folder may be new too.
        let parent = self.dir.join("..");
        [&self.dir, &parent].into_iter().try_for_each(|dir| File::open(dir)?.sync_all())
    }
}
