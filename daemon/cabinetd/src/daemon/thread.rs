//! Starting the daemon's threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};

use anyhow::{Context, Result};

use super::control::Message;
use super::queue::Sender;

/// Starts a thread that stops the daemon if it panics, because a daemon without one of its threads must not take coins.
pub fn spawn(
    name: &'static str,
    to_control: Sender<Message>,
    work: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>> {
    let guarded = move || {
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            to_control.send(Message::Died(name));
        }
    };
    Builder::new().name(name.to_owned()).spawn(guarded).context("cannot start a thread")
}
