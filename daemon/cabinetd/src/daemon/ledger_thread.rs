//! The ledger's thread: commits first, then the outbox, then background work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clawfleet_core::{MAX_PENDING, Stimulus};
use clawfleet_ledger::{Ledger, Options};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::{Books, Keys, Upkeep};
use clawfleet_protocol::event::{Event, InForce};
use clawfleet_protocol::message::{Ack, Batch, LedgerSpan};
use prometheus::{Histogram, HistogramOpts};
use tokio::sync::watch;

use super::control::Message;
use super::queue::{Sender, Waker};
use super::system;
use crate::config::Config;

const RETRY: Duration = Duration::from_secs(1);
const CLOSE_WITHIN: Duration = Duration::from_secs(10);
/// Acknowledgements beyond this are dropped; the batch is then sent, and acknowledged, again.
const MAX_FROM_UPLINK: usize = 64;
const COMMIT_BUCKETS_S: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.0];

#[derive(Debug)]
pub enum FromUplink {
    LinkUp,
    LinkDown,
    Ack(Ack),
    /// The release that is running has passed its trial.
    TrialPassed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub span: Option<LedgerSpan>,
    pub unsent: u64,
}

/// The network thread's way to the ledger.
#[derive(Clone, Debug)]
pub struct LedgerHandle {
    pub sender: Sender<FromUplink>,
    pub progress: watch::Receiver<Progress>,
    /// The settings as far as they are durable.
    pub in_force: watch::Receiver<Arc<InForce>>,
    pub keys: watch::Receiver<Keys>,
    pub upkeep: watch::Receiver<Upkeep>,
    /// The batch that is due. One that is not taken in time is replaced by the next.
    pub batch: watch::Receiver<Option<Arc<Batch>>>,
    pub commit_seconds: Histogram,
}

#[derive(Debug)]
pub struct LedgerThread {
    entries: Sender<(Uptime, Event)>,
    close: Sender<SyncSender<Result<()>>>,
    handle: LedgerHandle,
}

impl LedgerThread {
    /// Opens the ledger on its own thread, and returns its books.
    pub fn start(config: &Config, is_on_trial: bool, to_control: Sender<Message>) -> Result<(Self, Books)> {
        let waker = Waker::new()?;
        let (entries, from_control) = waker.queue(2 * MAX_PENDING);
        let (sender, from_uplink) = waker.queue(MAX_FROM_UPLINK);
        let (close, closing) = waker.queue(1);
        let help = "How long a commit of the ledger took.";
        let commit_seconds = Histogram::with_opts(
            HistogramOpts::new("cabinet_ledger_commit_seconds", help).buckets(COMMIT_BUCKETS_S.into()),
        )?;
        let publishers = Publishers {
            to_control: to_control.clone(),
            progress: watch::Sender::default(),
            in_force: watch::Sender::default(),
            keys: watch::Sender::default(),
            upkeep: watch::Sender::default(),
            batch: watch::Sender::default(),
            commit_seconds: commit_seconds.clone(),
        };
        let (progress, in_force, keys, upkeep, batch) = (
            publishers.progress.subscribe(),
            publishers.in_force.subscribe(),
            publishers.keys.subscribe(),
            publishers.upkeep.subscribe(),
            publishers.batch.subscribe(),
        );

        let folder = config.ledger_dir();
        let options = Options {
            keep: Duration::from_secs(u64::from(config.keep_days) * 86_400),
            keeps_formats: is_on_trial,
            ..Options::default()
        };
        let (opened, opening) = sync_channel(1);
        super::thread::spawn("ledger", to_control, move || match Ledger::open(&folder, options, system::now()) {
            Ok(ledger) => {
                let worker = Worker { ledger, publishers, uncommitted: VecDeque::new(), retry_at: None };
                worker.publish();
                let _ = opened.send(Ok(worker.ledger.books().clone()));
                worker.run(&waker, &from_control, &from_uplink, &closing);
            }
            Err(error) => drop(opened.send(Err(error))),
        })?;
        let books = opening.recv().context("the ledger's thread failed")??;
        Ok((
            Self {
                entries,
                close,
                handle: LedgerHandle { sender, progress, in_force, keys, upkeep, batch, commit_seconds },
            },
            books,
        ))
    }

    pub fn entries(&self) -> Sender<(Uptime, Event)> {
        self.entries.clone()
    }

    pub fn handle(&self) -> LedgerHandle {
        self.handle.clone()
    }

    pub fn close(self) -> Result<()> {
        let (done, result) = sync_channel(1);
        self.close.send(done);
        result.recv_timeout(CLOSE_WITHIN).map_err(|_| anyhow!("the disk does not answer"))?
    }
}

struct Publishers {
    to_control: Sender<Message>,
    progress: watch::Sender<Progress>,
    in_force: watch::Sender<Arc<InForce>>,
    keys: watch::Sender<Keys>,
    upkeep: watch::Sender<Upkeep>,
    batch: watch::Sender<Option<Arc<Batch>>>,
    commit_seconds: Histogram,
}

struct Worker {
    ledger: Ledger,
    publishers: Publishers,
    /// Kept for the log, which tells of an event once it is durable.
    uncommitted: VecDeque<Event>,
    /// While commits fail, when to try again.
    retry_at: Option<Uptime>,
}

impl Worker {
    fn run(
        mut self,
        waker: &Waker,
        from_control: &Receiver<(Uptime, Event)>,
        from_uplink: &Receiver<FromUplink>,
        closing: &Receiver<SyncSender<Result<()>>>,
    ) {
        let done = loop {
            let close = closing.try_recv();
            for (at, event) in from_control.try_iter() {
                self.ledger.append(system::stamp(at), event.clone());
                self.uncommitted.push_back(event);
            }
            if let Ok(done) = close {
                break done;
            }
            if !self.uncommitted.is_empty() && self.retry_at.is_none_or(|retry| system::uptime() >= retry) {
                self.commit();
            }
            from_uplink.try_iter().take(MAX_FROM_UPLINK).for_each(|message| self.on_uplink_message(message));
            if let Some(batch) = self.ledger.next_batch(system::now()) {
                self.publishers.batch.send_replace(Some(Arc::new(batch)));
            }
            let maintenance = self.ledger.maintain(system::now());
            for note in self.ledger.take_notes() {
                self.publishers.to_control.send(Message::Stimulus(Stimulus::LedgerNote(note)));
            }
            self.publish();
            let retry = self.retry_at.map(|retry| retry.since(system::uptime()));
            waker.wait(None, [maintenance, retry, self.ledger.next_send(system::now())].into_iter().flatten().min());
        };
        let closed = self.ledger.close();
        if closed.is_err() {
            self.uncommitted.iter().for_each(|event| tracing::error!("not in the ledger: {event}"));
        }
        let _ = done.send(closed.map_err(Into::into));
    }

    fn commit(&mut self) {
        let timer = self.publishers.commit_seconds.start_timer();
        match self.ledger.commit() {
            Ok(count) => {
                timer.observe_duration();
                self.retry_at = None;
                // Before the core answers whoever asked for the change, so that they find it reported.
                self.publish();
                self.publishers.to_control.send(Message::Stimulus(Stimulus::Committed(count)));
                self.uncommitted.drain(..count.min(self.uncommitted.len())).for_each(|event| log(&event));
            }
            Err(error) => {
                timer.stop_and_discard();
                if self.retry_at.replace(system::uptime() + RETRY).is_none() {
                    tracing::error!("{error}; coins are refused until it can");
                }
                self.publishers.to_control.send(Message::Stimulus(Stimulus::CommitFailed(error.to_string())));
            }
        }
    }

    fn on_uplink_message(&mut self, message: FromUplink) {
        match message {
            FromUplink::TrialPassed => self.ledger.allow_upgrades(),
            FromUplink::LinkUp => self.ledger.link_up(),
            FromUplink::LinkDown => self.ledger.link_down(),
            FromUplink::Ack(ack) => {
                if let Err(reason) = self.ledger.acknowledge(ack, system::now()) {
                    tracing::warn!("an acknowledgement was not taken: {reason}");
                }
            }
        }
    }

    fn publish(&self) {
        let progress = Progress { span: self.ledger.span(), unsent: self.ledger.unsent() };
        self.publishers.progress.send_if_modified(|known| std::mem::replace(known, progress) != progress);
        let Books { in_force, keys, upkeep, .. } = self.ledger.books();
        if *self.publishers.upkeep.borrow() != *upkeep {
            self.publishers.upkeep.send_replace(upkeep.clone());
        }
        if *self.publishers.keys.borrow() != *keys {
            self.publishers.keys.send_replace(keys.clone());
        }
        if **self.publishers.in_force.borrow() != *in_force {
            self.publishers.in_force.send_replace(Arc::new(in_force.clone()));
        }
    }
}

fn log(event: &Event) {
    match event {
        Event::Fault { name, .. } => tracing::error!(fault = name.name(), "{event}"),
        Event::Alert { name, .. } => tracing::warn!(alert = name.name(), "{event}"),
        Event::Update(update) if update.failure.is_some() => tracing::warn!("{event}"),
        Event::Meter { .. } | Event::Observing | Event::Drop | Event::Rejected { .. } => tracing::debug!("{event}"),
        _ => tracing::info!("{event}"),
    }
}
