//! Bounded queues between threads, whose reader waits on a descriptor.
//!
//! The reader never sleeps inside the queue, so sending takes no lock that a slower thread could be holding, and the
//! reader can wait for hardware and for messages in one `poll`.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::system;

/// Wakes the reader when there is a message in any of its queues.
#[derive(Clone, Debug)]
pub struct Waker(Arc<OwnedFd>);

impl Waker {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    pub fn queue<T>(&self, capacity: usize) -> (Sender<T>, Receiver<T>) {
        let (sender, receiver) = sync_channel(capacity);
        (Sender { sender, waker: self.clone() }, receiver)
    }

    /// Waits for the waker, for `other` to be readable, or for the time to run out. The caller then reads the queues.
    pub fn wait(&self, other: Option<BorrowedFd<'_>>, timeout: Option<Duration>) {
        // A signal ends the wait early, which does no harm.
        if let [true, _] = system::poll([Some(self.0.as_fd()), other], timeout) {
            self.reset();
        }
    }

    /// For a reader on tokio. Call it inside the runtime.
    #[allow(unsafe_code)]
    pub fn into_async(self) -> io::Result<AsyncFd<Self>> {
        // SAFETY: a waker keeps its one descriptor open for as long as it lives.
        Ok(unsafe { AsyncFd::register_with_interest(self, Interest::READABLE) }?)
    }

    pub fn reset(&self) {
        let _ = rustix::io::read(&*self.0, &mut [0; 8]);
    }

    pub fn wake(&self) {
        // The write can fail only when the reader is already being woken.
        let _ = rustix::io::write(&*self.0, &1_u64.to_ne_bytes());
    }
}

impl AsRawFd for Waker {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

#[derive(Debug)]
pub struct Sender<T> {
    sender: SyncSender<T>,
    waker: Waker,
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), waker: self.waker.clone() }
    }
}

impl<T> Sender<T> {
    /// Returns whether there was room for the message.
    #[must_use]
    pub fn try_send(&self, message: T) -> bool {
        self.sender.try_send(message).inspect(|()| self.waker.wake()).is_ok()
    }

    /// Waits for room. If the reader has gone, the message is dropped.
    pub fn send(&self, message: T) {
        if self.sender.send(message).is_ok() {
            self.waker.wake();
        }
    }
}
