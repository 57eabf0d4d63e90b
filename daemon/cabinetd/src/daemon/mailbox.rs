//! Bounded queues between threads, whose reader waits on a descriptor.
//!
//! The reader never sleeps inside the queue, so posting takes no lock that a slower thread could be holding, and the
//! reader can wait for hardware and for mail in one `poll`.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::system;

/// Rings when there is mail in any of its mailboxes.
#[derive(Clone, Debug)]
pub struct Bell(Arc<OwnedFd>);

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    pub fn mailbox<T>(&self, capacity: usize) -> (Post<T>, Receiver<T>) {
        let (sender, receiver) = sync_channel(capacity);
        (Post { sender, bell: self.clone() }, receiver)
    }

    /// Waits for the bell, for `other` to be readable, or for the time to run out. Look in the mailboxes after it.
    pub fn wait(&self, other: Option<BorrowedFd<'_>>, timeout: Option<Duration>) {
        // A signal ends the wait early, which does no harm.
        if let [true, _] = system::poll([Some(self.0.as_fd()), other], timeout) {
            self.silence();
        }
    }

    /// For a reader on tokio. Call it inside the runtime.
    #[allow(unsafe_code)]
    pub fn into_async(self) -> io::Result<AsyncFd<Self>> {
        // SAFETY: a bell keeps its one descriptor open for as long as it lives.
        Ok(unsafe { AsyncFd::register_with_interest(self, Interest::READABLE) }?)
    }

    pub fn silence(&self) {
        let _ = rustix::io::read(&*self.0, &mut [0; 8]);
    }

    pub fn ring(&self) {
        // It can fail only when it is already ringing.
        let _ = rustix::io::write(&*self.0, &1_u64.to_ne_bytes());
    }
}

impl AsRawFd for Bell {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

#[derive(Debug)]
pub struct Post<T> {
    sender: SyncSender<T>,
    bell: Bell,
}

impl<T> Clone for Post<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), bell: self.bell.clone() }
    }
}

impl<T> Post<T> {
    /// Whether there was room for it.
    #[must_use]
    pub fn try_send(&self, message: T) -> bool {
        self.sender.try_send(message).inspect(|()| self.bell.ring()).is_ok()
    }

    /// Waits for room. If the reader has gone, so has the need to tell it.
    pub fn send(&self, message: T) {
        if self.sender.send(message).is_ok() {
            self.bell.ring();
        }
    }
}
