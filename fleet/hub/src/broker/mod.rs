//! The hub's connection to its broker, and the thread that works through what arrives.
//!
//! The connection only files messages in the inbox and never waits for the database, so the broker never finds the hub
//! slow. `worker` does the rest, with `intake` to read the mail and `lead` to learn whether this hub leads.

mod intake;
mod lead;
mod worker;

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use clawfleet_mqtt::{BrokerLimits, Client, Connector};
use clawfleet_protocol::message::MAX_PACKET_BYTES;
use clawfleet_protocol::topic::Channel;
use rumqttc::NetworkOptions;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, PubAck, PubAckReason, SubscribeReasonCode};
use rumqttc::v5::{AsyncClient, Event, MqttOptions};
use tokio::sync::watch;

use crate::db::lock;
use crate::engine::{Inbox, Letter};
use crate::{Hub, Result};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// For each of the broker's addresses.
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const MAX_OUTBOUND: u16 = 1024;

/// Where the broker is, and how the hub proves who it is.
#[derive(Clone, Default)]
pub struct Broker {
    pub host: String,
    pub port: u16,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// What the connection, the worker and the API share.
#[derive(Debug, Default)]
pub(crate) struct Desk {
    state: Mutex<DeskState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct DeskState {
    inbox: Inbox,
    session: Option<Session>,
    /// Counts changes of `session`.
    generation: u64,
    /// Something was changed that the duties should see.
    is_woken: bool,
    is_stopping: bool,
}

#[derive(Clone, Debug)]
struct Session {
    client: AsyncClient,
    is_leading: bool,
}

impl Desk {
    fn change<T>(&self, change: impl FnOnce(&mut DeskState) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }

    pub fn wake(&self) {
        self.change(|state| state.is_woken = true);
    }

    fn set_session(&self, session: Option<Session>, inbox: Inbox) {
        self.change(|state| {
            if state.session.is_some() || session.is_some() {
                (state.session, state.inbox) = (session, inbox);
                state.generation += 1;
            }
        });
    }
}

/// Tells the worker to end when the future that started it is dropped.
struct StopOnDrop(Hub);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.desk().change(|state| (state.is_stopping, state.session) = (true, None));
    }
}

impl Hub {
    /// Keeps the hub connected and at work for as long as this is polled. It returns only if the worker dies.
    pub async fn work(&self, broker: &Broker) -> Result<()> {
        let (set_leading, mut leading) = watch::channel(None);
        let (runtime, _stop) = (tokio::runtime::Handle::current(), StopOnDrop(self.clone()));
        let worker = self.blocking(move |hub| {
            worker::run(hub, &runtime, &set_leading);
            Ok(())
        });
        let connect = async {
            let mut connector = Connector::new(&broker.host, broker.port, broker.tls.clone(), CONNECT_WITHIN);
            let (mut pause, mut last_failure) = (FIRST_RETRY, String::new());
            loop {
                let role = *leading.borrow_and_update();
                let failure = tokio::select! {
                    // Leading takes other subscriptions, and the retained messages that come with them.
                    Ok(()) = leading.changed() => None,
                    failure = self.listen(&mut connector, broker, role == Some(true)), if role.is_some() => Some(failure),
                    else => std::future::pending().await,
                };
                if lock(&self.desk().state).session.is_some() {
                    (pause, last_failure) = (FIRST_RETRY, String::new());
                }
                self.desk().set_session(None, Inbox::default());
                if let Some(failure) = failure {
                    if failure != last_failure {
                        tracing::warn!("no connection to the broker at {broker:?}: {failure}");
                    }
                    tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                    (pause, last_failure) = ((pause * 2).min(LAST_RETRY), failure);
                }
            }
        };
        tokio::select! {
            ended = worker => ended,
            never = connect => never,
            () = self.keep_notifying() => Ok(()),
        }
    }

    /// One connection. Returns why it ended.
    async fn listen(&self, connector: &mut Connector, broker: &Broker, is_leading: bool) -> String {
        let (client, mut events) = match connector.connect(|host, port| self.options(broker, host, port)).await {
            Ok(connected) => connected,
            Err(problem) => return problem.explain(Client::Hub),
        };
        let BrokerLimits { lacks_shared_subscriptions, lacks_wildcards, lacks_retained_messages } = events.limits;
        if lacks_wildcards || lacks_retained_messages {
            return "it has no wildcard subscriptions or no retained messages; the hub needs both".to_owned();
        }
        let shares_batches = self.db().is_shared() && !lacks_shared_subscriptions;
        if self.db().is_shared() && !shares_batches {
            tracing::info!("the broker has no shared subscriptions, so the leading hub takes all the batches");
        }
        let mut is_subscribed = false;
        if let Err(error) = client.subscribe_many(self.filters(is_leading, shares_batches)).await {
            return error.to_string();
        }
        self.desk().set_session(Some(Session { client: client.clone(), is_leading }), Inbox::new(self.data().into()));
        loop {
            let packet = match events.poll().await {
                Ok(Event::Incoming(packet)) => packet,
                Ok(Event::Outgoing(_)) => continue,
                Err(problem) => return problem.explain(Client::Hub),
            };
            match packet {
                Packet::SubAck(ack) if !is_subscribed => {
                    if let Some(code) =
                        ack.return_codes.iter().find(|code| !matches!(code, SubscribeReasonCode::Success(_)))
                    {
                        return format!("it refused a subscription ({code:?}); check its ACL");
                    }
                    is_subscribed = true;
                    tracing::info!(
                        "connected to the broker at {broker:?}, {}",
                        if is_leading { "leading" } else { "following" }
                    );
                }
                Packet::PubAck(PubAck { reason: reason @ PubAckReason::NotAuthorized, .. }) => {
                    return format!("it refused a message ({reason:?}); check its ACL");
                }
                // An empty message is how a retained one is taken away.
                Packet::Publish(message) if !message.payload.is_empty() => {
                    let topic = std::str::from_utf8(&message.topic).unwrap_or_default();
                    if let Some((cabinet, channel)) = Channel::parse(topic, self.fleet()) {
                        let letter = Letter::new(channel, &message.payload, message.retain);
                        self.file(cabinet, letter);
                    }
                }
                _ => {}
            }
        }
    }

    fn file(&self, cabinet: clawfleet_protocol::topic::Name, letter: Letter) {
        let mut state = lock(&self.desk().state);
        let was_empty = state.inbox.is_empty();
        if !state.inbox.push(cabinet, letter) {
            self.count_dropped();
        }
        drop(state);
        if was_empty {
            self.desk().changed.notify_all();
        }
    }

    fn options(&self, broker: &Broker, host: &str, port: u16) -> MqttOptions {
        let mut options = MqttOptions::new(format!("{}:@hub-{:08x}", self.fleet(), fastrand::u32(..)), host, port);
        let mut network = NetworkOptions::new();
        network.set_tcp_nodelay(true);
        options
            .set_keep_alive(Duration::from_secs(10))
            .set_network_options(network)
            .set_outgoing_inflight_upper_limit(MAX_OUTBOUND)
            // A broker drops what it cannot have in flight, and a whole fleet may report at once.
            .set_receive_maximum(Some(u16::MAX))
            .set_max_packet_size(Some(MAX_PACKET_BYTES));
        if let Some((user, password)) = &broker.login {
            options.set_credentials(user, password);
        }
        options
    }

    /// Only batches are shared out among hubs, since a shared subscription gets no retained messages.
    fn filters(&self, is_leading: bool, shares_batches: bool) -> Vec<Filter> {
        let wanted = |channel: &Channel| {
            is_leading || *channel == Channel::Status || (*channel == Channel::Ledger && shares_batches)
        };
        let filter = |channel: Channel| match channel.filter(self.fleet()) {
            filter if channel == Channel::Ledger && shares_batches => format!("$share/hubs/{filter}"),
            filter => filter,
        };
        Channel::FROM_CABINET
            .into_iter()
            .filter(wanted)
            .map(|channel| Filter::new(filter(channel), QoS::AtLeastOnce))
            .collect()
    }
}
