//! Passwords, hashed with Argon2id in 19 MiB and two passes.
//!
//! One thread does all the hashing. A limit on how many hash at once would not bound memory: the allocator keeps a
//! freed block for each thread that has used one.

use std::sync::LazyLock;
use std::sync::mpsc::{self, SyncSender};

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};

use crate::{Error, Result};

pub const MIN_PASSWORD_CHARS: usize = 10;
pub const MAX_PASSWORD_CHARS: usize = 256;
/// More than this many waiting their turn are told to try again.
const MAX_WAITING: usize = 16;

type Job = Box<dyn FnOnce() + Send>;

fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static QUEUE: LazyLock<SyncSender<Job>> = LazyLock::new(|| {
        let (queue, jobs) = mpsc::sync_channel::<Job>(MAX_WAITING);
        // Without its thread the queue is closed, and each job is refused.
        _ = std::thread::Builder::new().name("argon2".to_owned()).spawn(|| jobs.into_iter().for_each(|job| job()));
        queue
    });
    let (reply, answer) = mpsc::channel();
    let queued = QUEUE.try_send(Box::new(move || _ = reply.send(work()))).ok();
    let busy = || Error::unavailable("too many people are signing in at once; try again in a moment");
    queued.and_then(|()| answer.recv().ok()).ok_or_else(busy)
}

pub fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    in_turn(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string()))?
        .map_err(|error| Error::unavailable(format!("the password could not be hashed: {error}")))
}

/// It takes as long with no hash as with one, so that the time does not tell which names exist.
pub fn matches(password: &str, stored: Option<String>) -> Result<bool> {
    let Some(stored) = stored else { return hash(password).map(|_| false) };
    let password = password.to_owned();
    in_turn(move || Argon2::default().verify_password(password.as_bytes(), stored.as_str()).is_ok())
}
