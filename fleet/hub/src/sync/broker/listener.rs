//! One connection to the broker. It only queues what arrives, and never waits for the database.

use std::sync::Arc;
use std::time::Duration;

use clawfleet_mqtt::{BrokerLimits, Client, Connector};
use clawfleet_protocol::message::MAX_PACKET_BYTES;
use clawfleet_protocol::topic::Channel;
use rumqttc::NetworkOptions;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, PubAck, PubAckReason, SubscribeReasonCode};
use rumqttc::v5::{Event, MqttOptions};

use super::worker_state::{Session, WorkerState};
use crate::Hub;
use crate::store::db::lock;
use crate::sync::engine::{Inbox, RawMessage};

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

/// Receives from the broker, and queues each message for the worker.
pub(super) struct Listener<'a> {
    pub hub: &'a Hub,
    pub shared: &'a WorkerState,
}

impl Listener<'_> {
    /// One connection. Returns why it ended.
    pub async fn listen(&self, connector: &mut Connector, broker: &Broker, is_leading: bool) -> String {
        let (client, mut events) = match connector.connect(|host, port| self.options(broker, host, port)).await {
            Ok(connected) => connected,
            Err(problem) => return problem.explain(Client::Hub),
        };
        let BrokerLimits { lacks_shared_subscriptions, lacks_wildcards, lacks_retained_messages } = events.limits;
        if lacks_wildcards || lacks_retained_messages {
            return "it has no wildcard subscriptions or no retained messages; the hub needs both".to_owned();
        }
        let shares_batches = self.hub.db().is_shared() && !lacks_shared_subscriptions;
        if self.hub.db().is_shared() && !shares_batches {
            tracing::info!("the broker has no shared subscriptions, so the leading hub takes all the batches");
        }
        let mut is_subscribed = false;
        if let Err(error) = client.subscribe_many(self.filters(is_leading, shares_batches)).await {
            return error.to_string();
        }
        self.shared
            .set_session(Some(Session { client: client.clone(), is_leading }), Inbox::new(self.hub.data().into()));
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
                    if let Some((cabinet, channel)) = Channel::parse(topic, self.hub.fleet()) {
                        let message = RawMessage::new(channel, &message.payload, message.retain);
                        self.file(cabinet, message);
                    }
                }
                _ => {}
            }
        }
    }

    fn file(&self, cabinet: clawfleet_protocol::topic::Name, message: RawMessage) {
        let mut state = lock(&self.shared.state);
        let was_empty = state.inbox.is_empty();
        if !state.inbox.push(cabinet, message) {
            self.hub.count_dropped();
        }
        drop(state);
        if was_empty {
            self.shared.changed.notify_all();
        }
    }

    fn options(&self, broker: &Broker, host: &str, port: u16) -> MqttOptions {
        let mut options = MqttOptions::new(format!("{}:@hub-{:08x}", self.hub.fleet(), fastrand::u32(..)), host, port);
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
        let filter = |channel: Channel| match channel.filter(self.hub.fleet()) {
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
