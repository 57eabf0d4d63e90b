//! The thread that feeds the engine, and publishes what it says.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use clawfleet_protocol::topic::Channel;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::{AsyncClient, ClientError};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::intake::Intake;
use super::leadership::Leadership;
use super::worker_state::{Pending, Session, WorkerState};
use crate::control::outbox::Outgoing;
use crate::store::db::lock;
use crate::sync::engine::{CabinetMessages, Duty, Engine, HubMode};
use crate::{Error, Hub};

/// The longest between looks at the duties. It is how soon a change made through another hub is noticed.
const IDLE: Duration = Duration::from_millis(500);
/// The shortest, while messages keep coming.
const BUSY: Duration = Duration::from_millis(50);
/// A trickle of messages is gathered for this long, so that one cabinet cannot keep the database to itself.
const SHORTEST_TURN: Duration = Duration::from_millis(5);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
const LOG_AGAIN_AFTER: Duration = Duration::from_secs(600);

pub fn run(hub: &Hub, shared: &WorkerState, runtime: &Handle, set_leading: &watch::Sender<Option<bool>>) {
    let (engine, leadership) = (Engine::new(hub.clone(), HubMode::Disconnected), Leadership::new(hub, set_leading));
    let (intake, session, generation, duties_at) = (Intake::default(), None, 0, Instant::now());
    let mut worker = Worker {
        hub,
        shared,
        runtime,
        engine,
        leadership,
        intake,
        session,
        generation,
        duties_at,
        has_lost_messages: false,
        logged_failures: HashMap::new(),
    };
    let mut last_failure = None;
    loop {
        // Statuses and reports were lost with those messages, and only a new connection brings them again.
        if hub.db().test_writes() && std::mem::take(&mut worker.has_lost_messages) {
            worker.leadership.reconnect();
        }
        worker.leadership.keep();
        let Some(Turn { received, is_woken, is_caught_up }) = worker.wait() else { return hub.db().resign() };
        let stored = worker.store(received, is_caught_up);
        worker.run_duties(is_woken, is_caught_up);
        if let Err(error) = stored {
            if last_failure.as_ref() != Some(&error) {
                tracing::error!("{error}");
            }
            last_failure = Some(error);
            std::thread::sleep(AFTER_FAILURE);
        }
    }
}

struct Worker<'a> {
    hub: &'a Hub,
    shared: &'a WorkerState,
    runtime: &'a Handle,
    leadership: Leadership<'a>,
    /// These four belong to one connection.
    engine: Engine,
    intake: Intake,
    session: Option<Session>,
    generation: u64,
    duties_at: Instant,
    has_lost_messages: bool,
    /// When the failure of each duty was last logged.
    logged_failures: HashMap<Duty, Instant>,
}

struct Turn {
    received: Vec<CabinetMessages>,
    is_woken: bool,
    /// No more messages wait in the inbox.
    is_caught_up: bool,
}

impl Worker<'_> {
    /// Until there is something to do. `None` when the hub is stopping.
    fn wait(&mut self) -> Option<Turn> {
        let is_quiet = |state: &mut Pending| {
            let has_messages = !state.inbox.is_empty() || !self.intake.is_empty();
            !has_messages && !state.is_woken && !state.is_stopping && state.generation == self.generation
        };
        let (shared, wait) = (self.shared, self.duties_at.saturating_duration_since(Instant::now()));
        let waited = shared.changed.wait_timeout_while(lock(&shared.state), wait, is_quiet);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.is_stopping {
            return None;
        }
        let (received, is_woken) = (state.inbox.take_turn(), std::mem::take(&mut state.is_woken));
        let (missed, is_caught_up, generation) = (state.inbox.take_missed(), state.inbox.is_empty(), state.generation);
        self.session.clone_from(&state.session);
        drop(state);
        if std::mem::replace(&mut self.generation, generation) != generation {
            let mode = |session: &Session| if session.is_leading { HubMode::Leading } else { HubMode::Following };
            self.engine = Engine::new(self.hub.clone(), self.session.as_ref().map_or(HubMode::Disconnected, mode));
            self.intake = Intake::default();
        }
        self.engine.note_missed(missed);
        Some(Turn { received, is_woken, is_caught_up })
    }

    fn store(&mut self, received: Vec<CabinetMessages>, is_caught_up: bool) -> Result<(), Error> {
        if received.is_empty() && self.intake.is_empty() && is_caught_up {
            return Ok(());
        }
        let (started, publisher) = (Instant::now(), publisher(self.hub, self.runtime, self.session.as_ref()));
        let stored =
            self.intake.take(received, is_caught_up, |parsed| self.engine.store_messages(parsed).map(&publisher));
        self.has_lost_messages |= stored.is_err();
        self.duties_at = self.duties_at.min(Instant::now() + BUSY);
        std::thread::sleep(SHORTEST_TURN.saturating_sub(started.elapsed()));
        stored
    }

    fn run_duties(&mut self, is_woken: bool, is_caught_up: bool) {
        if !is_woken && Instant::now() < self.duties_at {
            return;
        }
        self.duties_at = Instant::now() + IDLE;
        // After messages were lost, the hub's view of the cabinets is out of date, and no duty may act on it.
        if self.hub.is_leading() && !self.has_lost_messages && self.session.as_ref().is_none_or(|it| it.is_leading) {
            let round = self.engine.run_duties(is_caught_up);
            publisher(self.hub, self.runtime, self.session.as_ref())(round.outgoing);
            for (duty, error) in round.failures {
                if self.logged_failures.get(&duty).is_none_or(|at| at.elapsed() >= LOG_AGAIN_AFTER) {
                    tracing::error!("the background duty {duty:?} failed, and will be tried again: {error}");
                    self.logged_failures.insert(duty, Instant::now());
                }
            }
            if round.has_more {
                self.duties_at = Instant::now();
            }
        }
    }
}

fn publisher(hub: &Hub, runtime: &Handle, session: Option<&Session>) -> impl Fn(Vec<Outgoing>) {
    move |outgoing| _ = session.map(|session| runtime.block_on(send(hub, &session.client, outgoing)))
}

/// It fails only when the connection has, and the next one makes up for whatever was not sent.
async fn send(hub: &Hub, client: &AsyncClient, outgoing: Vec<Outgoing>) -> Result<(), Box<ClientError>> {
    for one in outgoing {
        match one {
            Outgoing::Publish { cabinet, channel, payload } => {
                // A cabinet asks again for an answer that it misses, which is cheaper than the broker's receipt.
                let is_answer = matches!(channel, Channel::LedgerAck | Channel::PluginChunk);
                let qos = if is_answer { QoS::AtMostOnce } else { QoS::AtLeastOnce };
                client.publish(channel.topic(hub.fleet(), &cabinet), qos, channel.is_retained(), payload).await?;
            }
            Outgoing::AskAgain(cabinet) => {
                let channels = [Channel::Status, Channel::SettingsReported];
                for channel in channels.into_iter().filter(|channel| hub.is_leading() || *channel == Channel::Status) {
                    client.subscribe(channel.topic(hub.fleet(), &cabinet), QoS::AtLeastOnce).await?;
                    client.unsubscribe(channel.topic(hub.fleet(), &cabinet)).await?;
                }
            }
        }
    }
    Ok(())
}
