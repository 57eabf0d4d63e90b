//! The keys and values that the second copy lives in: sled, kept at arm's length.
//!
//! sled 0.34 can panic on a damaged file, takes long to open, and does not sync when it flushes. So it runs on a
//! thread of its own, every call has a deadline, and the syncing is done here.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use tempfile::TempDir;

use crate::disk::make_folder;
use crate::scratch;

pub(crate) const FOLDER: &str = "sled";
const CACHE_BYTES: u64 = 1 << 20;
/// sled evicts nothing until one of its 256 shards has been used 64 times, so a scan that reads each leaf once keeps
/// over 100 MB whatever the cache's size. A leaf has 8 keys or more. Asking for each this many times, once it has been
/// read or written, leaves about one leaf in a shard.
const TOUCHES: usize = 16;
const CALL_DEADLINE: Duration = Duration::from_secs(30);
/// Opening reads all that was written since the last opening, which can be a whole rebuild.
const OPEN_DEADLINE: Duration = Duration::from_secs(600);

pub type Pair = (Vec<u8>, Vec<u8>);
/// A key, and its new value or `None` to remove it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The disk is full or read-only, say. The store may be sound, and is tried again later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Damaged(String),
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        use ErrorKind::*;
        // sled reports a lock that is still held as `Other`.
        let passing = matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem | PermissionDenied)
            || matches!(error.kind(), FileTooLarge | OutOfMemory | ResourceBusy | Interrupted | WouldBlock)
            || matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE))
            || error.to_string().contains("could not acquire lock");
        if passing { Self::Unavailable(error.to_string()) } else { Self::Damaged(error.to_string()) }
    }
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => error.into(),
            error => Self::Damaged(error.to_string()),
        }
    }
}

/// An ordered map. After any error it must be closed.
pub trait Store: Debug + Send {
    /// Whether anything has been stored, sound or not.
    fn exists(&self) -> bool;
    /// Opens or creates it, and says whether that is done. Without `wait`, call again until it is.
    fn open(&mut self, wait: bool) -> Result<bool, StoreError>;
    /// Closes it, and opens a temporary copy that is not on the card. The copy is only for reading, and closing
    /// deletes it.
    fn open_copy(&mut self) -> Result<(), StoreError>;
    /// The first `limit` pairs with keys from `from` up to, and without, `until`.
    fn range(&mut self, from: &[u8], until: &[u8], limit: usize) -> Result<Vec<Pair>, StoreError>;
    /// Makes all the changes durable, or none.
    fn write(&mut self, changes: Vec<Change>) -> Result<(), StoreError>;
    fn close(&mut self);
    /// Closes it and moves it to a path in the ledger's folder, or deletes it. The next opening finds it empty.
    fn discard(&mut self, keep_as: Option<&str>) -> io::Result<()>;
}

type Job = Box<dyn FnOnce(&sled::Db) + Send>;

#[derive(Debug)]
pub struct Sled {
    ledger_folder: PathBuf,
    worker: Option<Worker>,
    /// The temporary copy that the worker has open, if it does not have the real folder.
    copy: Option<TempDir>,
}

#[derive(Debug)]
struct Worker {
    jobs: Sender<Job>,
    /// Gives the result of opening, and hangs up when the thread has ended.
    life: Receiver<Result<(), StoreError>>,
    opening_since: Option<Instant>,
}

impl Sled {
    pub fn new(ledger_folder: &Path) -> Self {
        Self { ledger_folder: ledger_folder.to_owned(), worker: None, copy: None }
    }

    fn path(&self) -> PathBuf {
        self.ledger_folder.join(FOLDER)
    }

    fn call<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&sled::Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let worker = self.worker.as_ref().ok_or_else(|| StoreError::Unavailable("it is not open".to_owned()))?;
        let (answer, answered) = mpsc::channel();
        // If the thread has gone, the job is dropped, and `answered` says so.
        let _ = worker.jobs.send(Box::new(move |db| drop(answer.send(job(db)))));
        answered.recv_timeout(CALL_DEADLINE).unwrap_or_else(|error| Err(self.abandon(error)))
    }

    fn abandon(&mut self, error: RecvTimeoutError) -> StoreError {
        self.worker = None;
        StoreError::Damaged(if error == RecvTimeoutError::Timeout { "it hung" } else { "it panicked" }.to_owned())
    }
}

fn start(path: PathBuf) -> Result<Worker, StoreError> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let (opened, life) = mpsc::channel();
    let work = move || match open(&path) {
        Err(error) => drop(opened.send(Err(error))),
        Ok(db) => {
            let _ = opened.send(Ok(()));
            if catch_unwind(AssertUnwindSafe(|| queue.iter().for_each(|job| job(&db)))).is_err() {
                // Dropping it flushes, which could panic again or never return.
                std::mem::forget(db);
            }
        }
    };
    let spawned = std::thread::Builder::new().name("sled".to_owned()).spawn(work);
    spawned.map_err(|error| StoreError::Unavailable(error.to_string()))?;
    Ok(Worker { jobs, life, opening_since: Some(Instant::now()) })
}

fn open(path: &Path) -> Result<sled::Db, StoreError> {
    make_folder(path)?;
    // Left by a power cut while opening. sled would never open again with it there.
    for file in fs::read_dir(path)? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file)?;
        }
    }
    // sled would write a lost or empty `conf` again without a word.
    let has = |name| match path.join(name).metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        file => file.map(|file| file.len() > 8),
    };
    if has("db")? && !has("conf")? {
        return Err(StoreError::Damaged("its conf file is lost".to_owned()));
    }
    let db = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
    File::open(path.join("conf"))?.sync_all()?;
    File::open(path)?.sync_all()?;
    Ok(db)
}

fn let_go(db: &sled::Db, key: &[u8]) -> sled::Result<()> {
    (0..TOUCHES).try_for_each(|_| db.get(key).map(drop))
}

impl Store for Sled {
    fn exists(&self) -> bool {
        // A folder that cannot be examined is not known to be missing.
        self.path().try_exists().unwrap_or(true)
    }

    fn open(&mut self, wait: bool) -> Result<bool, StoreError> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => start(self.path())?,
        };
        let worker = self.worker.insert(worker);
        let Some(since) = worker.opening_since else { return Ok(true) };
        let left = OPEN_DEADLINE.saturating_sub(since.elapsed());
        match worker.life.recv_timeout(if wait { left } else { Duration::ZERO }) {
            Ok(result) => {
                worker.opening_since = None;
                result.map(|()| true)
            }
            Err(RecvTimeoutError::Timeout) if !wait && !left.is_zero() => Ok(false),
            Err(error) => Err(self.abandon(error)),
        }
    }

    fn open_copy(&mut self) -> Result<(), StoreError> {
        self.close();
        let copy = scratch::copy(&self.path(), &scratch::places());
        let copy = self.copy.insert(copy.map_err(|error| StoreError::Unavailable(error.to_string()))?);
        self.worker = Some(start(copy.path().to_owned())?);
        self.open(true).map(drop)
    }

    fn range(&mut self, from: &[u8], until: &[u8], limit: usize) -> Result<Vec<Pair>, StoreError> {
        let keys = from.to_vec()..until.to_vec();
        self.call(move |db| {
            let mut pairs = Vec::new();
            for pair in db.range(keys).take(limit) {
                let (key, value) = pair?;
                let_go(db, &key)?;
                pairs.push((key.to_vec(), value.to_vec()));
            }
            Ok(pairs)
        })
    }

    fn write(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        let file = self.path().join("db");
        self.call(move |db| {
            let mut batch = sled::Batch::default();
            let keys: Vec<_> = changes.iter().map(|(key, _)| key.clone()).collect();
            for (key, value) in changes {
                match value {
                    Some(value) => batch.insert(key, value),
                    None => batch.remove(key),
                }
            }
            db.apply_batch(batch)?;
            db.flush()?;
            File::open(file)?.sync_data()?;
            Ok(keys.iter().try_for_each(|key| let_go(db, key))?)
        })
    }

    fn close(&mut self) {
        // One that is still opening is left to finish by itself: a stop must not wait for it.
        if let Some(Worker { jobs, life, opening_since: None }) = self.worker.take() {
            drop(jobs);
            let _ = life.recv_timeout(CALL_DEADLINE);
        }
        self.copy = None;
    }

    fn discard(&mut self, keep_as: Option<&str>) -> io::Result<()> {
        self.close();
        if !self.exists() {
            return Ok(());
        }
        let Some(place) = keep_as.map(|place| self.ledger_folder.join(place)) else {
            return fs::remove_dir_all(self.path());
        };
        place.parent().map_or(Ok(()), make_folder)?;
        fs::rename(self.path(), place)
    }
}

impl Drop for Sled {
    fn drop(&mut self) {
        self.close();
    }
}
