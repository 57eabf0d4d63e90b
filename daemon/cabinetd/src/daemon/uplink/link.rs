//! What the futures of one connection share: publishing, subscribing, and counting refusals.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::PluginChunk;
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::Channel;
use rumqttc::v5::AsyncClient;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Filter;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::pace::RateLimit;
use crate::config::Fleet;
use crate::daemon::control_client::ControlClient;
use crate::daemon::system;

const SUBSCRIBE_WITHIN: Duration = Duration::from_secs(40);
/// Every refusal is counted, but a flood of them must not fill the log.
const WARNINGS: RateLimit = RateLimit::new(50, Duration::from_secs(10));
pub const CLOSED: &str = "the daemon is stopping";

/// The futures of a link end only when the link does, and say why.
pub type Ended = Result<Infallible, String>;

pub struct Link<'a> {
    pub control: &'a ControlClient,
    /// The last chunk of a file that arrived.
    pub chunk: watch::Sender<Option<PluginChunk>>,
    pub fleet: &'a Fleet,
    /// The random name of this connection, which the fleet signs its messages for.
    pub token: Hex<8>,
    client: AsyncClient,
    subscribed: Notify,
    /// Messages that the broker has yet to confirm.
    unconfirmed: watch::Sender<u64>,
    warnings: Cell<RateLimit>,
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

impl<'a> Link<'a> {
    pub fn new(control: &'a ControlClient, fleet: &'a Fleet, token: Hex<8>, client: AsyncClient) -> Self {
        Self {
            control,
            fleet,
            token,
            client,
            subscribed: Notify::new(),
            chunk: watch::Sender::default(),
            unconfirmed: watch::Sender::default(),
            warnings: Cell::new(WARNINGS),
        }
    }

    pub fn topic(&self, channel: Channel) -> String {
        channel.topic(&self.fleet.name, &self.control.config.id)
    }

    pub fn trusted_keys(&self) -> Vec<PublicKey> {
        self.control.ledger.keys.borrow().trusted(&self.fleet.trusted_keys).to_vec()
    }

    pub async fn publish(&self, channel: Channel, message: &impl Serialize) -> Result<(), String> {
        let payload = serde_json::to_vec(message).map_err(|error| error.to_string())?;
        self.unconfirmed.send_modify(|count| *count += u64::from(qos(channel) == QoS::AtLeastOnce));
        let published = self.client.publish(self.topic(channel), qos(channel), channel.is_retained(), payload).await;
        published.map_err(|error| error.to_string())
    }

    pub fn on_subscribed(&self) {
        self.subscribed.notify_one();
    }

    pub fn on_confirmed(&self) {
        self.unconfirmed.send_modify(|count| *count = count.saturating_sub(1));
    }

    /// Waits until the broker has confirmed every message that it must confirm.
    pub async fn delivered(&self) {
        let _ = self.unconfirmed.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn refuse(&self, what: &str, reason: &str) {
        self.control.refused.send_modify(|count| *count += 1);
        let (mut warnings, now) = (self.warnings.get(), system::uptime());
        if warnings.wait(now).is_zero() {
            warnings.spend(now);
            self.warnings.set(warnings);
            tracing::warn!("{what} was refused: {reason}");
        }
    }

    /// Nothing is published before this is done, so whoever sees the cabinet online can reach it.
    pub async fn subscribe(&self) -> Result<(), String> {
        let filter = |channel| Filter { preserve_retain: true, ..Filter::new(self.topic(channel), qos(channel)) };
        self.client.subscribe_many(Channel::FROM_FLEET.map(filter)).await.map_err(|error| error.to_string())?;
        let limit = Instant::now() + SUBSCRIBE_WITHIN;
        timeout_at(limit, self.subscribed.notified())
            .await
            .map_err(|_| "the broker did not confirm the subscriptions; check the signal, and the broker's log")?;
        self.control.connected.set(true);
        self.control.fleet_problem.take();
        self.control.connections.set(self.control.connections.get() + 1);
        tracing::info!("connected to {}", self.fleet.broker);
        Ok(())
    }
}
