//! How the network thread's tasks ask the control thread, and what they know of the cabinet.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use clawfleet_core::{Edit, Reply, Request, Ticket};
use clawfleet_plugin::schema::Field;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::commissioning::{Commissioning, InputView};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Health, PluginChunk, PluginWant, Telemetry};
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::settings::Payout;
use clawfleet_protocol::status::Status;
use clawfleet_runtime::Recording;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use super::control::{Message, Question, Response};
use super::health::Sensors;
use super::ledger_thread::{LedgerHandle, Progress};
use super::queue::Sender;
use super::system;
use crate::config::Config;
use crate::update::Handover;

/// The ticket of a reload that nobody waits for.
pub const RELOAD: Ticket = Ticket(0);
/// The control thread answers in microseconds, so one that takes this long has hung.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the control loop does not answer";

/// How this run of the daemon began.
#[derive(Debug)]
pub struct Start {
    pub status: Status,
    pub handover: Handover,
    /// The socket of a trial.
    pub launcher: Option<UnixStream>,
    /// The digest of the office's staff PINs.
    pub staff: Option<Hex<8>>,
    /// The ledger's newest entry from before this run.
    pub opened_at_seq: u64,
}

#[derive(Debug)]
pub struct ControlClient {
    pub config: Config,
    pub ledger: LedgerHandle,
    /// Changes between games, and when faults or alerts change.
    pub status: watch::Sender<Status>,
    pub connected: Cell<bool>,
    /// Why the last connection failed, until there is a new one.
    pub fleet_problem: RefCell<Option<String>>,
    pub connections: Cell<u64>,
    pub refused: watch::Sender<u64>,
    /// Notified when a signal has begun a drain.
    pub draining: Notify,
    pub to_control: Sender<Message>,
    pub start: Start,
    pub sensors: Sensors,
    /// Notified when telemetry should not wait for its usual time.
    pub telemetry_due: Notify,
    /// The digest of the office's staff PINs.
    pub staff: watch::Sender<Option<Hex<8>>>,
    /// It changes whenever the hub's acknowledgement arrives.
    pub hub_answered: watch::Sender<()>,
    /// The chunk of a release that is wanted, and where to put it. Whichever connection is open asks for it.
    pub wanted_chunk: watch::Sender<Option<(PluginWant, mpsc::Sender<PluginChunk>)>>,
    pub started: Instant,
    tickets: Cell<u64>,
    /// There is one sender for each task that is asking, and the number of tasks is bounded.
    waiting: RefCell<BTreeMap<Ticket, oneshot::Sender<Response>>>,
}

impl ControlClient {
    pub fn new(config: Config, start: Start, ledger: LedgerHandle, to_control: Sender<Message>) -> Self {
        Self {
            config,
            ledger,
            status: watch::Sender::new(start.status.clone()),
            staff: watch::Sender::new(start.staff),
            start,
            sensors: Sensors::find(),
            telemetry_due: Notify::new(),
            hub_answered: watch::Sender::default(),
            wanted_chunk: watch::Sender::default(),
            connected: Cell::new(false),
            fleet_problem: RefCell::default(),
            connections: Cell::new(0),
            refused: watch::Sender::new(0),
            draining: Notify::new(),
            to_control,
            started: Instant::now(),
            tickets: Cell::new(0),
            waiting: RefCell::default(),
        }
    }

    /// The reply may take as long as a game, or as long as the ledger cannot be written.
    pub async fn request(&self, request: Request) -> Reply {
        match self.ask(Question::Request(request)).await {
            Some(Response::Reply(reply)) => reply,
            _ => Err(NO_ANSWER.into()),
        }
    }

    /// The payout settings that an edit would lead to, or why the core would refuse the edit.
    pub async fn check_edit(&self, edit: Edit) -> Result<Payout, Refusal> {
        match self.query(Question::CheckEdit(edit)).await {
            Some(Response::Checked(result)) => result,
            _ => Err(NO_ANSWER.into()),
        }
    }

    /// The status at this moment, which also proves that the control loop runs.
    pub async fn telemetry(&self) -> Result<Telemetry, String> {
        match self.query(Question::Status).await {
            Some(Response::Status(status)) => {
                Ok(Telemetry { status: *status, health: self.health(), commissioning: None })
            }
            _ => Err(NO_ANSWER.to_owned()),
        }
    }

    pub async fn is_responding(&self) -> bool {
        self.query(Question::Status).await.is_some()
    }

    pub async fn inputs(&self) -> Result<Vec<InputView>, String> {
        match self.query(Question::Inputs).await {
            Some(Response::Inputs(inputs)) => Ok(inputs),
            _ => Err(NO_ANSWER.to_owned()),
        }
    }

    /// The status at this moment and the live view, while the office is watching.
    pub async fn commissioning(&self) -> Option<(Status, Commissioning)> {
        match self.query(Question::Commissioning).await? {
            Response::Commissioning(status, view) => Some((*status, view?)),
            _ => None,
        }
    }

    /// Writes an entry, and waits until it is durable.
    pub async fn record(&self, event: Event) {
        while self.request(Request::Record(Box::new(event.clone()))).await.is_err() {
            tokio::time::sleep(ANSWER_WITHIN).await;
        }
    }

    /// Waits until the hub has acknowledged an entry of this run, which also proves that the ledger can be written.
    pub async fn reached_hub(&self) {
        let has_reached = |it: &Progress| {
            it.span.is_some_and(|span| span.newest.saturating_sub(it.unsent) > self.start.opened_at_seq)
        };
        if self.ledger.progress.clone().wait_for(has_reached).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub async fn flight(&self) -> Result<Recording, String> {
        match self.query(Question::Flight).await {
            Some(Response::Flight(recording)) => Ok(recording),
            _ => Err(NO_ANSWER.to_owned()),
        }
    }

    /// The parameters of the policy in force.
    pub async fn fields(&self) -> Vec<Field> {
        match self.query(Question::Fields).await {
            Some(Response::Fields(fields)) => fields,
            _ => Vec::new(),
        }
    }

    pub fn health(&self) -> Health {
        let progress = *self.ledger.progress.borrow();
        let disk = rustix::fs::statvfs(&self.config.data_dir).ok();
        Health {
            uptime_s: self.started.elapsed().as_secs(),
            clock_synced: system::is_clock_synced(),
            ledger_seq: progress.span.map_or(0, |span| span.newest),
            unsent_entries: progress.unsent,
            disk_free_mib: disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20),
            fleet_connected: self.config.fleet.as_ref().map(|_| self.connected.get()),
            fleet_problem: self.fleet_problem.borrow().clone(),
            refused_messages: *self.refused.borrow(),
            temperature_c: self.sensors.temperature_c(),
            under_voltage: self.sensors.under_voltage(),
            signal_percent: self.sensors.signal_percent(),
        }
    }

    /// Hands a response to whoever asked, if they are still there.
    pub fn deliver(&self, ticket: Ticket, response: Response) {
        match (self.waiting.borrow_mut().remove(&ticket), response) {
            (Some(asker), response) => drop(asker.send(response)),
            (None, Response::Reply(Err(reason))) if ticket == RELOAD => {
                tracing::warn!("the policy's file has changed, but the old plugin stays in force: {reason}");
            }
            (None, _) => {}
        }
    }

    async fn query(&self, question: Question) -> Option<Response> {
        timeout(ANSWER_WITHIN, self.ask(question)).await.ok().flatten()
    }

    async fn ask(&self, question: Question) -> Option<Response> {
        self.tickets.set(self.tickets.get() + 1);
        let (ticket, (asker, response)) = (Ticket(self.tickets.get()), oneshot::channel());
        self.to_control.try_send(Message::Question(ticket, question)).then_some(())?;
        self.waiting.borrow_mut().retain(|_, asker| !asker.is_closed());
        self.waiting.borrow_mut().insert(ticket, asker);
        response.await.ok()
    }
}
