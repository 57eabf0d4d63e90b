//! One connection to the broker, from its first packet to its last.
//!
//! Each channel has its own future. The one that polls the connection waits for none of the others, since they wait
//! for it to take what they publish.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use clawfleet_mqtt::{Connection, Connector};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::message::{LedgerSpan, PluginChunk, Presence, Telemetry};
use clawfleet_protocol::signature::{PublicKey, Trust};
use clawfleet_protocol::topic::Channel;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, PubAck, PubAckReason, Publish, SubscribeReasonCode};
use rumqttc::v5::{AsyncClient, Event};
use serde::Serialize;
use tokio::sync::{Notify, broadcast, mpsc, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::dial;
use super::inbound::{Document, Order, Reader};
use super::pace::{Allowance, TelemetryPace};
use super::settings::Refusals;
use crate::config::{Credentials, Fleet};
use crate::daemon::scribe::FromUplink;
use crate::daemon::switchboard::Switchboard;
use crate::daemon::system;

const SUBSCRIBE_WITHIN: Duration = Duration::from_secs(40);
/// Beyond this, the oldest document is dropped, since the newest replaces it anyway.
const MAX_DOCUMENTS: usize = 32;
/// Beyond these, a new command is dropped, and its sender, who gets no result, sends it again.
const MAX_COMMANDS: usize = 1024;
const MAX_SLOW_COMMANDS: usize = 32;
/// Faster than this, messages are left with the broker. To drop them would drop the good with the bad.
const INBOUND: Allowance = Allowance::new(1000, Duration::from_millis(2));
/// Every refusal is counted, but a flood of them must not fill the log.
const WARNINGS: Allowance = Allowance::new(50, Duration::from_secs(10));
/// When a batch has had no answer for this long, the status is sent again, since the fleet may hold a stale one.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(2);
/// While batches stay unanswered, the status is repeated no more often than this.
const ANNOUNCE_AGAIN_AFTER: Duration = Duration::from_secs(60);
pub const CLOSED: &str = "the daemon is stopping";

/// The futures of a link end only when the link does, and say why.
pub type Ended = Result<Infallible, String>;

pub struct Link<'a> {
    pub board: &'a Switchboard,
    /// The last one that arrived.
    pub chunk: watch::Sender<Option<PluginChunk>>,
    fleet: &'a Fleet,
    token: Hex<8>,
    client: AsyncClient,
    subscribed: Notify,
    /// While batches wait for an acknowledgement, the time after which one more batch repeats the status.
    announce_at: Cell<Option<Instant>>,
    unanswered: Notify,
    /// Messages that the broker has yet to confirm.
    unconfirmed: watch::Sender<u64>,
    warnings: Cell<Allowance>,
}

/// Where what arrives waits its turn.
struct Queues {
    documents: broadcast::Sender<Arc<Document>>,
    commands: mpsc::Sender<Order>,
    /// Those that wait for a game to end, and must not hold up a payment.
    slow_commands: mpsc::Sender<Order>,
}

/// Connects, serves until the connection fails, and returns why it did. The client is new each time, so nothing
/// queued for a dead connection goes out on the next.
pub async fn run(
    connector: &mut Connector,
    board: &Switchboard,
    fleet: &Fleet,
    credentials: &Credentials,
    refusals: &RefCell<Refusals>,
) -> String {
    let token = Hex::from_u64(getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)));
    let (client, mut events) = match dial::connect(connector, &board.config.id, fleet, credentials, token).await {
        Ok(connected) => connected,
        Err(reason) => return reason,
    };
    let link = Link {
        board,
        fleet,
        token,
        client,
        subscribed: Notify::new(),
        announce_at: Cell::new(None),
        unanswered: Notify::new(),
        chunk: watch::Sender::default(),
        unconfirmed: watch::Sender::default(),
        warnings: Cell::new(WARNINGS),
    };
    let (to_settings, documents) = broadcast::channel(MAX_DOCUMENTS);
    let (to_commands, commands) = mpsc::channel(MAX_COMMANDS);
    let (to_slow_commands, slow_commands) = mpsc::channel(MAX_SLOW_COMMANDS);
    let queues = Queues { documents: to_settings, commands: to_commands, slow_commands: to_slow_commands };
    let serve = async {
        link.subscribe().await?;
        tokio::select! {
            biased;
            ended = link.announce() => ended,
            ended = link.follow_settings(documents, refusals) => ended,
            ended = link.obey(commands) => ended,
            ended = link.obey(slow_commands) => ended,
            ended = link.send_batches() => ended,
            ended = link.send_telemetry() => ended,
        }
    };
    let Err(reason) = tokio::select! {
        biased;
        ended = link.listen(&mut events, &queues) => ended,
        ended = serve => ended,
    };
    reason
}

/// A batch and a chunk are asked for again if they or their answers are lost, and telemetry is not worth it.
fn qos(channel: Channel) -> QoS {
    match channel {
        Channel::Ledger | Channel::LedgerAck | Channel::PluginWant | Channel::PluginChunk | Channel::Telemetry => {
            QoS::AtMostOnce
        }
        _ => QoS::AtLeastOnce,
    }
}

impl Link<'_> {
    fn topic(&self, channel: Channel) -> String {
        channel.topic(&self.fleet.name, &self.board.config.id)
    }

    fn trusted_keys(&self) -> Vec<PublicKey> {
        self.board.ledger.keys.borrow().trusted(&self.fleet.trusted_keys).to_vec()
    }

    pub async fn publish(&self, channel: Channel, message: &impl Serialize) -> Result<(), String> {
        let payload = serde_json::to_vec(message).map_err(|error| error.to_string())?;
        self.unconfirmed.send_modify(|count| *count += u64::from(qos(channel) == QoS::AtLeastOnce));
        let published = self.client.publish(self.topic(channel), qos(channel), channel.is_retained(), payload).await;
        published.map_err(|error| error.to_string())
    }

    /// Waits until the broker has confirmed all that it is to confirm.
    pub async fn delivered(&self) {
        let _ = self.unconfirmed.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn refuse(&self, what: &str, reason: &str) {
        self.board.refused.send_modify(|count| *count += 1);
        let (mut warnings, now) = (self.warnings.get(), system::uptime());
        if warnings.wait(now).is_zero() {
            warnings.spend(now);
            self.warnings.set(warnings);
            tracing::warn!("{what} was refused: {reason}");
        }
    }

    async fn listen(&self, events: &mut Connection, queues: &Queues) -> Ended {
        let mut inbound = INBOUND;
        loop {
            match events.poll().await.map_err(dial::explain)? {
                Event::Incoming(Packet::SubAck(ack)) => {
                    let refusal = ack.return_codes.iter().find(|code| !matches!(code, SubscribeReasonCode::Success(_)));
                    refusal.map_or(Ok(()), |code| {
                        Err(format!("the broker refused a subscription ({code:?}); check its ACL"))
                    })?;
                    self.subscribed.notify_one();
                }
                // `publish` only queues, so this is the one place where a broker's ACL shows.
                Event::Incoming(Packet::PubAck(PubAck { reason, .. }))
                    if !matches!(reason, PubAckReason::Success | PubAckReason::NoMatchingSubscribers) =>
                {
                    return Err(format!("the broker refused a message ({reason:?}); check its ACL"));
                }
                Event::Incoming(Packet::PubAck(_)) => {
                    self.unconfirmed.send_modify(|count| *count = count.saturating_sub(1))
                }
                Event::Incoming(Packet::Publish(message)) => {
                    self.route(&message, queues);
                    inbound.spend(system::uptime());
                    match inbound.wait(system::uptime()) {
                        // A flood must not starve the futures that answer it.
                        Duration::ZERO => tokio::task::yield_now().await,
                        pause => sleep(pause).await,
                    }
                }
                _ => {}
            }
        }
    }

    fn route(&self, message: &Publish, queues: &Queues) {
        let channel = Channel::FROM_FLEET.into_iter().find(|&channel| message.topic == self.topic(channel));
        let (topic, keys) = (String::from_utf8_lossy(&message.topic), self.trusted_keys());
        let trust = Trust { keys: &keys, accept_unsigned: self.fleet.accept_unsigned };
        let reader = Reader { trust, topic: &topic, link: self.token };
        match channel {
            Some(Channel::SettingsDesired) => drop(queues.documents.send(Arc::new(reader.desired(&message.payload)))),
            // An empty message is how a retained one is taken away.
            Some(Channel::Command) if message.payload.is_empty() => {}
            Some(Channel::Command) if message.retain => self.refuse("a command", "it is retained, so it may be old"),
            Some(Channel::Command) => {
                let order = reader.command(&message.payload);
                let is_slow = order.command.as_ref().is_ok_and(|command| command.action.waits_for_rest());
                let queue = if is_slow { &queues.slow_commands } else { &queues.commands };
                if queue.try_send(order).is_err() {
                    self.refuse("a command", "too many are waiting; it gets no result, and can be sent again");
                }
            }
            Some(Channel::PluginChunk) => match reader.chunk(&message.payload) {
                Ok(chunk) => drop(self.chunk.send_replace(Some(chunk))),
                Err(reason) => self.refuse("a plugin's chunk", &reason),
            },
            Some(Channel::LedgerAck) => match reader.ack(&message.payload) {
                Ok(ack) => {
                    self.announce_at.set(None);
                    let _ = self.board.ledger.post.try_send(FromUplink::Ack(ack));
                }
                Err(reason) => self.refuse("an acknowledgement", &reason),
            },
            _ => {}
        }
    }

    /// Nothing is published before this is done, so whoever sees the cabinet online can reach it.
    async fn subscribe(&self) -> Result<(), String> {
        let filter = |channel| Filter { preserve_retain: true, ..Filter::new(self.topic(channel), qos(channel)) };
        self.client.subscribe_many(Channel::FROM_FLEET.map(filter)).await.map_err(|error| error.to_string())?;
        let limit = Instant::now() + SUBSCRIBE_WITHIN;
        timeout_at(limit, self.subscribed.notified())
            .await
            .map_err(|_| "the broker did not confirm the subscriptions; check the signal, and the broker's log")?;
        self.board.connected.set(true);
        self.board.fleet_problem.take();
        self.board.connections.set(self.board.connections.get() + 1);
        tracing::info!("connected to {}", self.fleet.broker);
        Ok(())
    }

    /// The retained status: at the start of a link, and again when the trusted keys, the ledger's epoch or its oldest
    /// entry change, or when batches go unacknowledged.
    async fn announce(&self) -> Ended {
        let (mut progress, mut rotation) = (self.board.ledger.progress.clone(), self.board.ledger.keys.clone());
        loop {
            let (ledger, keys) = (progress.borrow_and_update().span, self.trusted_keys());
            let (software, supports) = (crate::VERSION.to_owned(), Some(Capabilities::current()));
            self.publish(
                Channel::Status,
                &Presence { online: true, link: self.token, software, supports, keys: keys.clone(), ledger },
            )
            .await?;
            let start = |span: Option<LedgerSpan>| span.map(|span| (span.epoch, span.oldest));
            let is_open = tokio::select! {
                moved = progress.wait_for(|now| start(now.span) != start(ledger)) => moved.is_ok(),
                rotated = rotation.wait_for(|now| now.trusted(&self.fleet.trusted_keys) != keys) => rotated.is_ok(),
                () = self.unanswered.notified() => true,
            };
            if !is_open {
                return Err(CLOSED.to_owned());
            }
        }
    }

    async fn send_batches(&self) -> Ended {
        let mut due = self.board.ledger.batch.clone();
        due.mark_unchanged();
        while !self.board.ledger.post.try_send(FromUplink::LinkUp) {
            sleep(Duration::from_secs(1)).await;
        }
        loop {
            due.changed().await.map_err(|_| CLOSED)?;
            let batch = due.borrow_and_update().clone();
            if let Some(batch) = batch {
                match self.announce_at.get() {
                    None => self.announce_at.set(Some(Instant::now() + ANNOUNCE_AFTER)),
                    Some(due) if Instant::now() >= due => {
                        self.announce_at.set(Some(Instant::now() + ANNOUNCE_AGAIN_AFTER));
                        self.unanswered.notify_one();
                    }
                    Some(_) => {}
                }
                self.publish(Channel::Ledger, &*batch).await?;
            }
        }
    }

    async fn send_telemetry(&self) -> Ended {
        let (mut watched, mut refusals) = (self.board.status.subscribe(), self.board.refused.subscribe());
        let mut pace = TelemetryPace::default();
        loop {
            let (status, refused) = (watched.borrow_and_update().clone(), *refusals.borrow_and_update());
            let wait = pace.wait(&status, refused, system::uptime());
            if wait.is_zero() {
                pace.sent(status.clone(), refused, system::uptime());
                self.publish(Channel::Telemetry, &Telemetry { status, health: self.board.health() }).await?;
                continue;
            }
            tokio::select! {
                () = sleep(wait) => {}
                _ = watched.changed() => {}
                _ = refusals.changed() => {}
            }
        }
    }
}
