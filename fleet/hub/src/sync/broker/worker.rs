//! The thread that feeds the engine, and publishes what it says.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use clawfleet_protocol::topic::Channel;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::{AsyncClient, ClientError};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::intake::Intake;
use super::leadership::Lead;
use super::worker_state::{Desk, DeskState, Session};
use crate::control::outbox::Outgoing;
use crate::store::db::lock;
use crate::sync::engine::{Engine, Mail, Standing};
use crate::{Error, Hub};

/// The longest between looks at the duties. It is how soon a change made through another hub is noticed.
const IDLE: Duration = Duration::from_millis(500);
/// The shortest, while mail keeps coming.
const BUSY: Duration = Duration::from_millis(50);
/// A trickle of mail is gathered for this long, so that one cabinet cannot keep the database to itself.
const SHORTEST_TURN: Duration = Duration::from_millis(5);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

pub fn run(hub: &Hub, desk: &Desk, runtime: &Handle, set_leading: &watch::Sender<Option<bool>>) {
    let (engine, lead) = (Engine::new(hub.clone(), Standing::CutOff), Lead::new(hub, set_leading));
    let (intake, session, generation, attend_at) = (Intake::default(), None, 0, Instant::now());
    let mut worker =
        Worker { hub, desk, runtime, engine, lead, intake, session, generation, attend_at, has_lost_mail: false };
    let mut last_failure = None;
    loop {
        // Statuses and reports were lost with that mail, and only a new connection brings them again.
        if hub.db().test_writes() && std::mem::take(&mut worker.has_lost_mail) {
            worker.lead.reconnect();
        }
        worker.lead.keep();
        let Some(Turn { mail, is_woken, is_caught_up }) = worker.wait() else { return hub.db().resign() };
        let stored = worker.store(mail, is_caught_up);
        if let Err(error) = worker.attend(is_woken, is_caught_up).and(stored) {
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
    desk: &'a Desk,
    runtime: &'a Handle,
    lead: Lead<'a>,
    /// These four belong to one connection.
    engine: Engine,
    intake: Intake,
    session: Option<Session>,
    generation: u64,
    attend_at: Instant,
    has_lost_mail: bool,
}

struct Turn {
    mail: Vec<Mail>,
    is_woken: bool,
    /// No more mail waits in the inbox.
    is_caught_up: bool,
}

impl Worker<'_> {
    /// Until there is something to do. `None` when the hub is stopping.
    fn wait(&mut self) -> Option<Turn> {
        let is_quiet = |state: &mut DeskState| {
            let has_mail = !state.inbox.is_empty() || !self.intake.is_empty();
            !has_mail && !state.is_woken && !state.is_stopping && state.generation == self.generation
        };
        let (desk, wait) = (self.desk, self.attend_at.saturating_duration_since(Instant::now()));
        let waited = desk.changed.wait_timeout_while(lock(&desk.state), wait, is_quiet);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.is_stopping {
            return None;
        }
        let (mail, is_woken) = (state.inbox.take_turn(), std::mem::take(&mut state.is_woken));
        let (is_caught_up, generation) = (state.inbox.is_empty(), state.generation);
        self.session.clone_from(&state.session);
        drop(state);
        if std::mem::replace(&mut self.generation, generation) != generation {
            let standing = |session: &Session| if session.is_leading { Standing::Leading } else { Standing::Following };
            self.engine = Engine::new(self.hub.clone(), self.session.as_ref().map_or(Standing::CutOff, standing));
            self.intake = Intake::default();
        }
        Some(Turn { mail, is_woken, is_caught_up })
    }

    fn store(&mut self, mail: Vec<Mail>, is_caught_up: bool) -> Result<(), Error> {
        if mail.is_empty() && self.intake.is_empty() && is_caught_up {
            return Ok(());
        }
        let (started, post) = (Instant::now(), post(self.hub, self.runtime, self.session.as_ref()));
        let stored = self.intake.take(mail, is_caught_up, |news| self.engine.absorb(news).map(post));
        self.has_lost_mail |= stored.is_err();
        self.attend_at = self.attend_at.min(Instant::now() + BUSY);
        std::thread::sleep(SHORTEST_TURN.saturating_sub(started.elapsed()));
        stored
    }

    fn attend(&mut self, is_woken: bool, is_caught_up: bool) -> Result<(), Error> {
        if !is_woken && Instant::now() < self.attend_at {
            return Ok(());
        }
        self.attend_at = Instant::now() + IDLE;
        // With mail lost, the hub's view of the cabinets is out of date, and no duty may act on it.
        if self.hub.is_leading() && !self.has_lost_mail && self.session.as_ref().is_none_or(|it| it.is_leading) {
            let (outgoing, has_more) = self.engine.attend(is_caught_up && self.intake.is_empty())?;
            post(self.hub, self.runtime, self.session.as_ref())(outgoing);
            if has_more {
                self.attend_at = Instant::now();
            }
        }
        Ok(())
    }
}

fn post(hub: &Hub, runtime: &Handle, session: Option<&Session>) -> impl FnOnce(Vec<Outgoing>) {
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
