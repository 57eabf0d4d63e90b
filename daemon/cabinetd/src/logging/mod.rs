//! Logs: text or JSON on stderr, or straight to journald. A copy goes to the [`file`] that outlasts the night.

pub mod file;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use anyhow::{Context, Result};
use clawfleet_protocol::settings::LogLevel;
use serde::Deserialize;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, dynamic_filter_fn};
use tracing_subscriber::prelude::*;

/// Lines that may wait for stderr, and as many for the file. Beyond that they are dropped: a log that nobody reads must not stall the ledger.
const MAX_WAITING_LINES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    format: Format,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Text,
    Json,
    Journald,
}

static LEVEL: AtomicU8 = AtomicU8::new(LogLevel::Info as u8);

pub fn set_level(level: LogLevel) {
    LEVEL.store(level as u8, Relaxed);
}

enum Message {
    Line(Vec<u8>),
    Flush(SyncSender<()>),
}

#[derive(Clone)]
struct Queue(SyncSender<Message>);

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(Message::Line(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Dropping it gives the last lines a moment to be written.
pub struct Logger {
    queues: [Queue; 2],
    /// The lines that wait for [`Logger::keep_in`].
    for_file: Option<Receiver<Message>>,
}

impl Logger {
    /// Begins to write the file, from the first line on. A start that is refused before this writes nothing.
    pub fn keep_in(&mut self, data_dir: &Path) -> Result<()> {
        let (Some(messages), mut file) = (self.for_file.take(), file::Writer::new(data_dir)) else { return Ok(()) };
        spawn(move || {
            loop {
                match messages.recv_timeout(file.sync_if_due()) {
                    Ok(Message::Line(line)) => file.append(&line),
                    Ok(Message::Flush(done)) => {
                        file.sync();
                        let _ = done.send(());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        self.for_file = None;
        for queue in &self.queues {
            let (done, wait) = mpsc::sync_channel(1);
            if queue.0.try_send(Message::Flush(done)).is_ok() {
                let _ = wait.recv_timeout(Duration::from_secs(1));
            }
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().name("log".to_owned()).spawn(work).map(drop).context("cannot start a thread")
}

pub fn start(log: Log) -> Result<Logger> {
    let [(to_stderr, for_stderr), (to_file, for_file)] = [(); 2].map(|()| mpsc::sync_channel(MAX_WAITING_LINES));
    spawn(move || {
        for message in for_stderr {
            match message {
                Message::Line(line) => drop(io::stderr().write_all(&line)),
                Message::Flush(done) => drop(done.send(())),
            }
        }
    })?;

    let queues = [Queue(to_stderr), Queue(to_file)];
    let lines = |queue: Queue| tracing_subscriber::fmt::layer().with_target(false).with_writer(move || queue.clone());
    let [stderr, file] = queues.clone().map(lines);
    let layer = match log.format {
        Format::Text => stderr.with_ansi(io::stderr().is_terminal()).boxed(),
        Format::Json => stderr.json().flatten_event(true).boxed(),
        Format::Journald => {
            tracing_journald::layer().context("log.format is \"journald\", but there is no journal")?.boxed()
        }
    };
    set_level(log.level);
    let is_wanted = dynamic_filter_fn(|line, _| {
        let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG];
        levels.iter().take(usize::from(LEVEL.load(Relaxed)) + 1).any(|level| level == line.level())
    });
    let ours = Targets::new().with_targets([("cabinetd", Level::DEBUG), ("clawfleet", Level::DEBUG)]);
    let both = layer.and_then(file.with_ansi(false)).with_filter(ours.and(is_wanted));
    tracing_subscriber::registry().with(both).try_init().context("cannot start the log")?;
    Ok(Logger { queues, for_file: Some(for_file) })
}
