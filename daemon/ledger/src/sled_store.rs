//! sled, on a thread of its own.
//!
//! sled 0.34 can panic or hang on a damaged file, and does not sync when it flushes. So its thread catches panics,
//! every job has a deadline, and the syncing is done here.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use tempfile::TempDir;

use crate::disk::make_folder;
use crate::store::{FOLDER, Job, JobResult, KeyRange, Pair, Reply, Store, StoreError};
use crate::temporary_copy;

const CACHE_BYTES: u64 = 1 << 20;
/// sled evicts nothing until one of its 256 shards has been used 64 times, so a scan that reads each leaf once keeps
/// all of them, whatever the cache's size. A leaf has 8 keys or more. Asking for each key this many times leaves about
/// one leaf in a shard.
const READS_TO_EVICT: usize = 16;
const DEADLINE: Duration = Duration::from_secs(30);
/// A sled of layout 1 holds the whole ledger, and opening it can read all of that.
const LARGE_DEADLINE: Duration = Duration::from_secs(600);
const LARGE_BYTES: u64 = 16 << 20;
/// With the wait for the last sync, this must stay under the 5 s that the systemd unit allows a stop.
const CLOSE_WITHIN: Duration = Duration::from_secs(1);
/// A hung thread cannot be ended. With this many of them, sled is unavailable until one of them returns.
const MAX_HUNG_THREADS: usize = 4;

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => error.into(),
            error => Self::Damaged(error.to_string()),
        }
    }
}

#[derive(Debug)]
pub struct Sled {
    ledger_folder: PathBuf,
    worker: Option<Worker>,
    hung_threads: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
struct Worker {
    jobs: Sender<(Job, Sender<JobResult>)>,
    is_hung: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Sled {
    pub fn new(ledger_folder: &Path) -> Self {
        Self { ledger_folder: ledger_folder.to_owned(), worker: None, hung_threads: Vec::new() }
    }

    /// The thread that takes jobs. The first job starts it, and a hung one is replaced.
    fn worker(&mut self) -> io::Result<&Worker> {
        if let Some(hung) = self.worker.take_if(|worker| worker.is_hung.load(Ordering::Relaxed)) {
            self.hung_threads.push(hung.thread);
        }
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start_worker()?,
        };
        Ok(self.worker.insert(worker))
    }

    fn start_worker(&mut self) -> io::Result<Worker> {
        let damage = (!self.hung_threads.is_empty()).then(StoreError::hung);
        self.hung_threads.retain(|thread| !thread.is_finished());
        if self.hung_threads.len() >= MAX_HUNG_THREADS {
            return Err(io::Error::other(format!("{MAX_HUNG_THREADS} of its threads hang")));
        }
        let mut database = Database { ledger_folder: self.ledger_folder.clone(), db: None, copy: None, damage };
        let (jobs, queue) = mpsc::channel::<(Job, Sender<JobResult>)>();
        let is_hung = Arc::new(AtomicBool::new(false));
        let is_replaced = is_hung.clone();
        let thread = std::thread::Builder::new().name("sled".to_owned()).spawn(move || {
            // A thread that was replaced must not do its remaining jobs on the folder that its successor uses.
            for (job, result) in queue.iter().take_while(|_| !is_replaced.load(Ordering::Relaxed)) {
                let _ = result.send(database.run(job));
            }
        })?;
        Ok(Worker { jobs, is_hung, thread })
    }
}

impl Store for Sled {
    fn exists(&self) -> bool {
        exists(&self.ledger_folder.join(FOLDER))
    }

    fn submit(&mut self, job: Job) -> Reply {
        let is_large = self.ledger_folder.join(FOLDER).join("db").metadata().is_ok_and(|db| db.len() > LARGE_BYTES);
        match self.worker() {
            Ok(worker) => {
                let deadline = if is_large { LARGE_DEADLINE } else { DEADLINE };
                let (result, reply) = Reply::channel(deadline, worker.is_hung.clone());
                // If the thread has ended, the job is dropped, and the reply reports a hang.
                let _ = worker.jobs.send((job, result));
                reply
            }
            Err(error) => Reply::ready(Err(StoreError::Unavailable(error.to_string()))),
        }
    }
}

impl Drop for Sled {
    fn drop(&mut self) {
        if self.worker.is_some() {
            self.submit(Job::Close).wait(CLOSE_WITHIN);
        }
    }
}

/// A folder that cannot be examined is not known to be missing.
fn exists(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}

/// The state of sled's thread.
struct Database {
    ledger_folder: PathBuf,
    db: Option<sled::Db>,
    /// The temporary copy that is read in place of the real folder.
    copy: Option<TempDir>,
    /// After damage, every read and write reports it until the store is discarded. Opening sled again could erase the
    /// signs of the damage.
    damage: Option<StoreError>,
}

impl Database {
    fn run(&mut self, job: Job) -> JobResult {
        let result = catch_unwind(AssertUnwindSafe(|| self.run_unguarded(job))).unwrap_or_else(|_| {
            // Dropping the database flushes it, which could panic again or never return.
            std::mem::forget(self.db.take());
            Err(StoreError::Damaged("it panicked".to_owned()))
        });
        if let Err(error) = &result {
            // sled stays failed after an error, even when the cause has gone.
            let db = self.db.take();
            let _ = catch_unwind(AssertUnwindSafe(|| drop(db)));
            if matches!(error, StoreError::Damaged(_)) {
                self.damage = Some(error.clone());
            }
        }
        result
    }

    fn run_unguarded(&mut self, job: Job) -> JobResult {
        match job {
            Job::Read(_) if self.db.is_none() && !exists(&self.path()) => {}
            Job::Read(ranges) => return read(self.open()?, ranges),
            Job::Write { pairs, durable } => self.write(pairs, durable)?,
            Job::UseCopy => {
                self.close();
                let copy = temporary_copy::copy(&self.path(), &temporary_copy::places());
                self.copy = Some(copy.map_err(|error| StoreError::Unavailable(error.to_string()))?);
            }
            Job::Close => self.close(),
            Job::Discard { keep_as } => self.discard(keep_as)?,
        }
        Ok(Vec::new())
    }

    fn path(&self) -> PathBuf {
        self.copy.as_ref().map_or_else(|| self.ledger_folder.join(FOLDER), |copy| copy.path().to_owned())
    }

    fn open(&mut self) -> Result<&sled::Db, StoreError> {
        let db = match (self.db.take(), &self.damage) {
            (Some(db), _) => db,
            (None, Some(damage)) => return Err(damage.clone()),
            (None, None) => open(&self.path())?,
        };
        Ok(self.db.insert(db))
    }

    fn write(&mut self, pairs: Vec<Pair>, durable: bool) -> Result<(), StoreError> {
        let (path, db) = (self.path(), self.open()?);
        // Single inserts stay in memory until the flush. A `sled::Batch` would write to the card twice for each call.
        pairs.into_iter().try_for_each(|(key, value)| db.insert(key, value).map(drop))?;
        if durable {
            db.flush()?;
            sync(&path)?;
        }
        Ok(())
    }

    fn close(&mut self) {
        self.db = None;
        if self.copy.take().is_some() {
            self.damage = None;
        }
    }

    fn discard(&mut self, keep_as: Option<String>) -> io::Result<()> {
        self.close();
        match keep_as.map(|place| self.ledger_folder.join(place)) {
            _ if !exists(&self.path()) => {}
            None => fs::remove_dir_all(self.path())?,
            Some(place) => {
                place.parent().map_or(Ok(()), make_folder)?;
                fs::rename(self.path(), place)?;
            }
        }
        self.damage = None;
        Ok(())
    }
}

fn open(path: &Path) -> Result<sled::Db, StoreError> {
    make_folder(path)?;
    // A power cut while sled opens leaves such a file, and sled would never open again with it there.
    for file in fs::read_dir(path)? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file)?;
        }
    }
    // sled would write a lost or empty `conf` again without reporting it.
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

fn read(db: &sled::Db, ranges: Vec<KeyRange>) -> JobResult {
    let mut pairs = Vec::new();
    for KeyRange { from, until, limit } in ranges {
        for pair in db.range(from..until).take(limit) {
            let (key, value) = pair?;
            (0..READS_TO_EVICT).try_for_each(|_| db.get(&key).map(drop))?;
            pairs.push((key.to_vec(), value.to_vec()));
        }
    }
    Ok(pairs)
}

/// Syncs the log, and before it the files in `blobs/`, where sled puts large leaves.
fn sync(path: &Path) -> io::Result<()> {
    let (blobs, mut has_blobs) = (path.join("blobs"), false);
    for blob in fs::read_dir(&blobs)? {
        match File::open(blob?.path()) {
            // sled deletes old blobs in the background.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            blob => blob?.sync_data()?,
        }
        has_blobs = true;
    }
    if has_blobs {
        File::open(blobs)?.sync_all()?;
    }
    File::open(path.join("db"))?.sync_data()
}
