//! The interface to sled: jobs that run on another thread, and their replies. Submitting a job never waits.

use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rustix::io::Errno;

pub(crate) const FOLDER: &str = "sled";

pub type Pair = (Vec<u8>, Vec<u8>);
/// The pairs that a job read. Only [`Job::Read`] gives any.
pub type JobResult = Result<Vec<Pair>, StoreError>;

/// The first `limit` pairs with keys from `from` up to, and without, `until`.
#[derive(Clone, Debug)]
pub struct KeyRange {
    pub from: Vec<u8>,
    pub until: Vec<u8>,
    pub limit: usize,
}

#[derive(Clone, Debug)]
pub enum Job {
    /// Reads the ranges in order. A store that does not exist has no pairs.
    Read(Vec<KeyRange>),
    /// Stores the pairs in order, and makes the store if it does not exist. With `durable`, these pairs and all
    /// earlier ones are synced to the card. A power cut before that may lose the later pairs.
    Write { pairs: Vec<Pair>, durable: bool },
    /// Makes a temporary copy that is not on the card. Reads go to the copy until [`Job::Close`].
    UseCopy,
    /// Closes the store, and deletes any temporary copy. The next job opens the store again.
    Close,
    /// Moves the store to a path in the ledger's folder, or deletes it. Later jobs find an empty store.
    Discard { keep_as: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The disk is full or read-only, say. The store may be sound, and is tried again later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Damaged(String),
}

impl StoreError {
    pub(crate) fn hung() -> Self {
        Self::Damaged("it hung".to_owned())
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        use ErrorKind::*;
        // sled reports a lock that is still held as `Other`.
        let is_temporary = matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem | PermissionDenied)
            || matches!(error.kind(), FileTooLarge | OutOfMemory | ResourceBusy | Interrupted | WouldBlock)
            || matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE))
            || error.to_string().contains("could not acquire lock");
        if is_temporary { Self::Unavailable(error.to_string()) } else { Self::Damaged(error.to_string()) }
    }
}

/// An ordered map. It does its jobs in the order in which they were submitted.
pub trait Store: Debug + Send {
    /// Whether anything has been stored, sound or not.
    fn exists(&self) -> bool;
    /// Queues a job. The ledger has at most three waiting: one each for the mirror, the outbox and a repair.
    fn submit(&mut self, job: Job) -> Reply;
}

/// The result of a job, which may not have arrived yet.
#[derive(Debug)]
pub struct Reply {
    receiver: Receiver<JobResult>,
    result: Option<JobResult>,
    deadline: Instant,
    /// All replies of one thread share this flag. The first reply that passes its deadline sets it.
    is_hung: Arc<AtomicBool>,
    submitted_ms: u64,
}

impl Reply {
    /// Returns the sender for the result, and the reply. A result that takes longer than `limit` counts as damage.
    pub fn channel(limit: Duration, is_hung: Arc<AtomicBool>) -> (Sender<JobResult>, Self) {
        let (sender, receiver) = mpsc::channel();
        (sender, Self { receiver, result: None, deadline: Instant::now() + limit, is_hung, submitted_ms: 0 })
    }

    pub fn ready(result: JobResult) -> Self {
        Self { result: Some(result), ..Self::channel(Duration::ZERO, Arc::default()).1 }
    }

    /// Records the uptime at which the job was submitted.
    pub(crate) fn at(self, submitted_ms: u64) -> Self {
        Self { submitted_ms, ..self }
    }

    pub(crate) fn age_ms(&self, now_ms: u64) -> u64 {
        now_ms.saturating_sub(self.submitted_ms)
    }

    /// The uptime at which to look for the result again. A slow job is polled less and less often.
    pub(crate) fn next_poll_ms(&mut self, now_ms: u64) -> u64 {
        if self.wait(Duration::ZERO) { now_ms } else { now_ms.saturating_add((self.age_ms(now_ms) / 4).clamp(1, 1000)) }
    }

    /// Waits for `at_most`, and says whether the result has arrived.
    pub(crate) fn wait(&mut self, at_most: Duration) -> bool {
        if self.result.is_none() {
            let is_hung = self.is_hung.load(Ordering::Relaxed);
            let left = if is_hung { Duration::ZERO } else { self.deadline.saturating_duration_since(Instant::now()) };
            self.result = match self.receiver.recv_timeout(at_most.min(left)) {
                Ok(result) => Some(result),
                Err(RecvTimeoutError::Timeout) if at_most < left => None,
                Err(_) => {
                    self.is_hung.store(true, Ordering::Relaxed);
                    Some(Err(StoreError::hung()))
                }
            };
        }
        self.result.is_some()
    }

    /// Waits for the result, until the job's deadline at most.
    pub fn into_result(mut self) -> JobResult {
        self.wait(Duration::MAX);
        self.result.unwrap_or_else(|| Err(StoreError::hung()))
    }
}
