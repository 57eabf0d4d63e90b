//! An SD card in memory, for tests and the simulator. It fails in every way that a real card may.
//!
//! A power cut keeps any mix of the sectors and names that were not synced. A failed write may have happened in
//! part. A failed sync forgets which sectors were waiting, as Linux does, while reads go on showing them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::disk::{Disk, folder_of};
use crate::ledger::Parts;
use crate::segment::SECTOR_BYTES;
use crate::store::{Job, JobResult, KeyRange, Reply, Store, StoreError};

/// What the store holds, or `None` if it does not exist.
pub type StoreContent = Option<BTreeMap<Vec<u8>, Vec<u8>>>;

/// What goes wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// The share of writes and syncs that fail.
    pub failing_percent: u8,
    pub read_only: bool,
    /// No file can be made or grow.
    pub full: bool,
    /// The free room that the card reports, in bytes.
    pub free_bytes: Option<u64>,
    /// No file can be made in the archive's folder.
    pub archive_unwritable: bool,
    /// The power fails after this many more writes and syncs, and all others fail until [`Card::cut_power`].
    pub power_fails_after: Option<u32>,
    /// Syncing a segment does nothing, as if the commit's `fdatasync` had been taken out.
    pub commits_unsynced: bool,
    /// The store does no job until this is cleared.
    pub store_hangs: bool,
}

#[derive(Clone, Debug, Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    waiting_sectors: BTreeSet<usize>,
}

impl File {
    /// Writes those of the waiting sectors that `chosen` picks, and forgets the others.
    fn flush(&mut self, mut chosen: impl FnMut() -> bool) {
        for sector in std::mem::take(&mut self.waiting_sectors).into_iter().filter(|_| chosen()) {
            let range = sector * SECTOR_BYTES..self.cached.len().min((sector + 1) * SECTOR_BYTES);
            self.durable.resize(self.durable.len().max(range.end), 0);
            self.durable[range.clone()].copy_from_slice(&self.cached[range]);
        }
    }
}

#[derive(Debug, Default)]
struct MemoryStore {
    content: StoreContent,
    /// The keys that were written since the last durable write, oldest first.
    unsynced: Vec<Vec<u8>>,
    is_open: bool,
    /// Reading this store never writes to the card, so it can stand for its own temporary copy.
    is_copy: bool,
    /// The jobs that were submitted while the store hung.
    waiting: Vec<(Job, Sender<JobResult>)>,
    reads: u64,
}

#[derive(Debug)]
struct State {
    random: fastrand::Rng,
    faults: Faults,
    files: Vec<File>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    store: MemoryStore,
    changes: u64,
}

impl State {
    fn file(&mut self, path: &str) -> io::Result<&mut File> {
        Ok(&mut self.files[*self.names.get(path).ok_or(ErrorKind::NotFound)?])
    }

    /// Whether a change can begin at all.
    fn begin(&mut self, needs_space: bool) -> io::Result<()> {
        match self.faults {
            Faults { power_fails_after: Some(0), .. } | Faults { read_only: true, .. } => {
                Err(ErrorKind::ReadOnlyFilesystem.into())
            }
            Faults { full: true, .. } if needs_space => Err(ErrorKind::StorageFull.into()),
            _ => {
                self.faults.power_fails_after = self.faults.power_fails_after.map(|left| left - 1);
                self.changes += 1;
                Ok(())
            }
        }
    }

    /// How a change that has begun ends.
    fn outcome(&mut self) -> io::Result<()> {
        let fails = self.random.u8(..100) < self.faults.failing_percent;
        if fails { Err(io::Error::other("input/output error")) } else { Ok(()) }
    }
}

/// The card, and both of the ledger's copies on it. Clones share it.
#[derive(Clone, Debug)]
pub struct Card(Arc<Mutex<State>>);

impl Card {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: fastrand::Rng::with_seed(seed),
            faults: Faults::default(),
            files: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            store: MemoryStore::default(),
            changes: 0,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For [`crate::Ledger::open_on`].
    pub fn parts(&self) -> Parts {
        let State { store, random, .. } = &mut *self.state();
        (store.is_open, store.is_copy, store.waiting) = (false, false, Vec::new());
        Parts { disk: Box::new(self.clone()), store: Box::new(self.clone()), seed: random.u64(..) }
    }

    pub fn faults(&self) -> Faults {
        self.state().faults
    }

    pub fn set_faults(&self, change: impl FnOnce(&mut Faults)) {
        let mut state = self.state();
        change(&mut state.faults);
        state.run_jobs();
    }

    /// How many writes, syncs and changes of name there have been.
    pub fn changes(&self) -> u64 {
        self.state().changes
    }

    /// How many reads the store has answered.
    pub fn store_reads(&self) -> u64 {
        self.state().store.reads
    }

    /// Loses some or all of what was not synced, and brings the power back.
    pub fn cut_power(&self) {
        let State { random, faults, files, names, durable_names, store, .. } = &mut *self.state();
        faults.power_fails_after = None;
        store.waiting.clear();
        let lost = std::mem::take(&mut store.unsynced);
        if let Some(content) = store.content.as_mut().filter(|_| random.bool()) {
            lost.iter().for_each(|key| drop(content.remove(key)));
        }
        for file in files {
            file.flush(|| random.bool());
            file.cached.clone_from(&file.durable);
        }
        // The file system's own journal keeps a folder's changes together, so a rename is never half done.
        let folders: BTreeSet<_> =
            names.keys().chain(durable_names.keys()).map(|it| folder_of(it).to_owned()).collect();
        for folder in folders.iter().filter(|_| random.bool()) {
            persist_names(names, durable_names, folder);
        }
        names.clone_from(durable_names);
    }

    pub fn paths(&self) -> Vec<String> {
        self.state().names.keys().cloned().collect()
    }

    /// Replaces a file's content without the ledger's knowledge, or deletes the file.
    pub fn tamper(&self, path: &str, content: Option<Vec<u8>>) {
        let State { files, names, durable_names, .. } = &mut *self.state();
        for names in [names, durable_names] {
            match content {
                Some(_) => names.insert(path.to_owned(), files.len()),
                None => names.remove(path),
            };
        }
        files.extend(content.map(|bytes| File { cached: bytes.clone(), durable: bytes, ..File::default() }));
    }

    /// Changes the second copy without the ledger's knowledge.
    pub fn tamper_with_store(&self, change: impl FnOnce(&mut StoreContent)) {
        change(&mut self.state().store.content);
    }
}

fn persist_names(names: &BTreeMap<String, usize>, durable: &mut BTreeMap<String, usize>, folder: &str) {
    durable.retain(|path, _| folder_of(path) != folder);
    durable.extend(names.iter().filter(|(path, _)| folder_of(path) == folder).map(|(path, id)| (path.clone(), *id)));
}

impl Disk for Card {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let name = |path: &String| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
        Ok(self.state().names.keys().filter_map(name).collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        Ok(self.state().file(path)?.cached.clone())
    }

    fn refresh(&self, path: &str) {
        let state = &mut *self.state();
        let writable = state.faults.power_fails_after != Some(0);
        if writable {
            persist_names(&state.names, &mut state.durable_names, folder_of(path));
        }
        if let Ok(file) = state.file(path) {
            file.flush(|| writable);
            file.cached.clone_from(&file.durable);
        }
    }

    fn create(&self, path: &str) -> io::Result<()> {
        if self.faults().archive_unwritable && folder_of(path) == crate::archive::FOLDER {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let mut state = self.state();
        state.begin(true)?;
        let id = state.files.len();
        state.files.push(File::default());
        state.names.insert(path.to_owned(), id);
        state.outcome()
    }

    fn write(&self, path: &str, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let mut end = offset + bytes.len();
        let grows = end > state.file(path)?.cached.len();
        state.begin(grows)?;
        let outcome = state.outcome();
        if outcome.is_err() {
            end = offset.max(state.random.usize(offset..=end) / SECTOR_BYTES * SECTOR_BYTES);
        }
        let file = state.file(path)?;
        file.cached.resize(file.cached.len().max(end), 0);
        file.cached[offset..end].copy_from_slice(&bytes[..end - offset]);
        file.waiting_sectors.extend(offset / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
        outcome
    }

    fn sync(&self, path: &str) -> io::Result<()> {
        let mut state = self.state();
        state.begin(false)?;
        if state.faults.commits_unsynced && path.ends_with(".journal") {
            return Ok(());
        }
        let (outcome, mut random) = (state.outcome(), state.random.fork());
        state.file(path)?.flush(|| outcome.is_ok() || random.bool());
        outcome
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        let state = &mut *self.state();
        state.begin(false)?;
        state.outcome()?;
        persist_names(&state.names, &mut state.durable_names, folder);
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        state.begin(false)?;
        state.outcome()?;
        let id = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.to_owned(), id);
        state.outcome()
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        let id = *state.names.get(from).ok_or(ErrorKind::NotFound)?;
        state.begin(true)?;
        state.names.insert(to.to_owned(), id);
        state.outcome()
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let mut state = self.state();
        state.begin(false)?;
        state.outcome()?;
        let State { names, durable_names, .. } = &mut *state;
        names.remove(path);
        // Only tests remove a whole folder, and they expect it to stay away.
        [names, durable_names].into_iter().for_each(|names| names.retain(|name, _| folder_of(name) != path));
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(match self.faults() {
            Faults { full: true, .. } => 0,
            Faults { free_bytes, .. } => free_bytes.unwrap_or(u64::MAX),
        })
    }
}

impl State {
    fn run_jobs(&mut self) {
        if !self.faults.store_hangs {
            for (job, result) in std::mem::take(&mut self.store.waiting) {
                let outcome = self.run_job(job).inspect_err(|_| self.store.is_open = false);
                let _ = result.send(outcome.map_err(|error| StoreError::Unavailable(error.to_string())));
            }
        }
    }

    fn run_job(&mut self, job: Job) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        match job {
            Job::Read(ranges) => {
                // sled writes as it opens.
                if self.store.content.is_some() && !self.store.is_open && !self.store.is_copy {
                    self.begin(true)?;
                    self.store.is_open = true;
                }
                self.store.reads += 1;
                let read = |KeyRange { from, until, limit }| {
                    self.store
                        .content
                        .iter()
                        .flat_map(move |content| content.range(from.clone()..until.clone()))
                        .take(limit)
                };
                return Ok(ranges
                    .into_iter()
                    .flat_map(read)
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect());
            }
            Job::Write { pairs, durable } => {
                self.begin(true).and_then(|()| self.outcome())?;
                self.store.is_open = true;
                let content = self.store.content.get_or_insert_default();
                for (key, value) in pairs {
                    if content.insert(key.clone(), value).is_none() {
                        self.store.unsynced.push(key);
                    }
                }
                if durable {
                    self.store.unsynced.clear();
                }
                self.outcome()?;
            }
            Job::UseCopy => self.store.is_copy = true,
            Job::Close => (self.store.is_open, self.store.is_copy) = (false, false),
            Job::Discard { .. } => {
                self.begin(false)?;
                (self.store.content, self.store.unsynced) = (None, Vec::new());
            }
        }
        Ok(Vec::new())
    }
}

impl Store for Card {
    fn exists(&self) -> bool {
        self.state().store.content.is_some()
    }

    fn submit(&mut self, job: Job) -> Reply {
        let (result, reply) = Reply::channel(Duration::from_secs(600), Arc::default());
        let mut state = self.state();
        state.store.waiting.push((job, result));
        state.run_jobs();
        reply
    }
}
