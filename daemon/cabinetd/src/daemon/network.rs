//! The tokio thread: signals, systemd, the listeners and the uplink. The cabinet plays on whatever happens here.

use std::net::TcpListener;
use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clawfleet_core::{Edit, Request, Stimulus};
use clawfleet_plugin::socket::SocketFile;
use tokio::io::unix::AsyncFd;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::LocalSet;

use super::control::{Message, Question, Report};
use super::control_client::{ControlClient, RELOAD, Start};
use super::flight::FlightFolder;
use super::ledger_thread::LedgerHandle;
use super::queue::{Sender, Waker};
use super::{metrics, socket, systemd, update, uplink};
use crate::config::{Config, Credentials};
use crate::logging;

const MAX_REPORTS: usize = 1024;

/// Everything that can be refused, taken before the ledger is opened.
#[derive(Debug)]
pub struct Network {
    runtime: Runtime,
    /// Terminate, interrupt, hang up, and SIGUSR1.
    signals: [Signal; 4],
    metrics: Option<TcpListener>,
    socket: Option<SocketFile>,
    credentials: Credentials,
}

#[derive(Debug)]
pub struct Running {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Network {
    pub fn bind(config: &Config) -> Result<Self> {
        let credentials = config.credentials()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let signals = {
            let _inside = runtime.enter();
            let [terminate, interrupt] = [SignalKind::terminate(), SignalKind::interrupt()].map(signal);
            [terminate?, interrupt?, signal(SignalKind::hangup())?, signal(SignalKind::user_defined1())?]
        };
        let metrics = config.metrics.map(|address| {
            let listener =
                TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
            listener
                .map_err(|error| config.error("metrics.listen", format!("metrics cannot listen on {address}: {error}")))
        });
        Ok(Self { runtime, signals, metrics: metrics.transpose()?, socket: socket::bind(config)?, credentials })
    }

    pub fn start(
        self,
        config: Config,
        start: Start,
        ledger: LedgerHandle,
        to_control: Sender<Message>,
    ) -> Result<(Running, Sender<Report>)> {
        let Self { runtime, signals, metrics, socket, credentials } = self;
        let waker = Waker::new()?;
        let (sender, reports) = waker.queue(MAX_REPORTS);
        let (waker, metrics) = {
            let _inside = runtime.enter();
            let metrics = metrics.map(tokio::net::TcpListener::from_std).transpose()?;
            (waker.into_async().context("cannot watch a descriptor")?, metrics)
        };
        let (stop, stopped) = oneshot::channel();
        let thread = super::thread::spawn("network", to_control.clone(), move || {
            let control = Rc::new(ControlClient::new(config, start, ledger, to_control));
            // Being one future, a panic in any of them takes the daemon down.
            let tasks = async {
                tokio::join!(
                    take_reports(&control, &waker, &reports),
                    take_signals(&control, signals),
                    systemd::serve(&control),
                    socket::serve(&control, socket),
                    metrics::serve(&control, metrics),
                    uplink::run(&control, &credentials),
                    update::run(&control),
                    control.sensors.watch(&control.telemetry_due),
                    follow_log_level(&control),
                )
            };
            LocalSet::new().block_on(&runtime, async {
                tokio::select! {
                    _ = stopped => {}
                    _ = tasks => {}
                }
            });
            // A name that is being looked up is not worth waiting for.
            runtime.shutdown_background();
        })?;
        Ok((Running { stop, thread }, sender))
    }
}

impl Running {
    /// Closes the broker's connection with no goodbye, so that the broker publishes the last will.
    pub fn stop(self) {
        let _ = self.stop.send(());
        let limit = Instant::now() + Duration::from_secs(2);
        while !self.thread.is_finished() && Instant::now() < limit {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

async fn take_reports(control: &ControlClient, waker: &AsyncFd<Waker>, reports: &Receiver<Report>) {
    let mut flights = FlightFolder::new(&control.config.data_dir);
    while let Ok(mut ready) = waker.readable().await {
        ready.clear_ready();
        waker.get_ref().reset();
        for report in reports.try_iter() {
            match report {
                Report::Response(ticket, response) => control.deliver(ticket, response),
                Report::Status(status) => drop(control.status.send_replace(*status)),
                Report::Fault(fault, recording) => flights.save(fault, recording),
            }
        }
    }
}

async fn follow_log_level(control: &ControlClient) {
    let mut in_force = control.ledger.in_force.clone();
    while in_force.changed().await.is_ok() {
        logging::set_level(in_force.borrow_and_update().settings.cabinet.log_level.unwrap_or(control.config.log.level));
    }
}

async fn take_signals(control: &ControlClient, [mut terminate, mut interrupt, mut hang_up, mut drain]: [Signal; 4]) {
    let stop = || {
        systemd::stopping();
        Message::Stimulus(Stimulus::Stop)
    };
    loop {
        control.to_control.send(tokio::select! {
            _ = terminate.recv() => stop(),
            _ = interrupt.recv() => stop(),
            _ = hang_up.recv() => {
                Message::Question(RELOAD, Question::Request(Request::Settings { author: "SIGHUP".to_owned(), edit: Edit::ReloadPolicy }))
            }
            _ = drain.recv() => {
                tracing::info!("refusing coins, and stopping once any game has ended");
                control.draining.notify_one();
                Message::Stimulus(Stimulus::Drain)
            }
        });
    }
}
