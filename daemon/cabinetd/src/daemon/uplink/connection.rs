//! One connection to the broker, from its first packet to its last.
//!
//! Each channel has its own future. The future that polls the connection waits for none of the others, because they
//! wait for it to take what they publish.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use clawfleet_mqtt::{Connection, Connector};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::release::Program;
use clawfleet_protocol::signature::Trust;
use clawfleet_protocol::topic::Channel;
use rumqttc::v5::Event;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAck, PubAckReason, Publish, SubscribeReasonCode};
use tokio::sync::{broadcast, mpsc};
use tokio::time::sleep;

use super::inbound::{Document, Reader, ReceivedCommand};
use super::link::{Ended, Link};
use super::pace::RateLimit;
use super::reports::{self, Unanswered};
use super::settings::{self, Refusals};
use super::{chunks, commands, connect};
use crate::config::{Credentials, Fleet};
use crate::daemon::control_client::ControlClient;
use crate::daemon::ledger_thread::FromUplink;
use crate::daemon::system;

/// Beyond this, the oldest document is dropped, since the newest replaces it anyway.
const MAX_DOCUMENTS: usize = 32;
/// Beyond these, a new command is dropped, and its sender, who gets no result, sends it again.
const MAX_COMMANDS: usize = 1024;
const MAX_SLOW_COMMANDS: usize = 32;
/// Faster than this, messages are left with the broker. To drop them would drop the good with the bad.
const INBOUND: RateLimit = RateLimit::new(1000, Duration::from_millis(2));

/// The messages that have arrived, and wait to be handled.
struct Queues {
    documents: broadcast::Sender<Arc<Document>>,
    commands: mpsc::Sender<ReceivedCommand>,
    /// The commands that wait for a game to end. They must not hold up a payment.
    slow_commands: mpsc::Sender<ReceivedCommand>,
}

/// Connects, serves until the connection fails, and returns why it did. The client is new each time, so nothing
/// queued for a dead connection goes out on the next.
pub async fn run(
    connector: &mut Connector,
    control: &ControlClient,
    fleet: &Fleet,
    credentials: &Credentials,
    refusals: &RefCell<Refusals>,
    program: Option<&Program>,
) -> String {
    let token = Hex::from_u64(getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)));
    let (client, mut events) = match connect::connect(connector, &control.config.id, fleet, credentials, token).await {
        Ok(connected) => connected,
        Err(reason) => return reason,
    };
    let link = Link::new(control, fleet, token, client);
    let unanswered = Unanswered::default();
    let (to_settings, documents) = broadcast::channel(MAX_DOCUMENTS);
    let (to_commands, commands) = mpsc::channel(MAX_COMMANDS);
    let (to_slow_commands, slow_commands) = mpsc::channel(MAX_SLOW_COMMANDS);
    let queues = Queues { documents: to_settings, commands: to_commands, slow_commands: to_slow_commands };
    let serve = async {
        link.subscribe().await?;
        tokio::select! {
            biased;
            ended = reports::announce(&link, program, &unanswered) => ended,
            ended = settings::follow(&link, documents, refusals) => ended,
            ended = commands::serve(&link, commands) => ended,
            ended = commands::serve(&link, slow_commands) => ended,
            ended = reports::send_batches(&link, &unanswered) => ended,
            ended = reports::send_telemetry(&link) => ended,
            ended = chunks::serve_update(&link) => ended,
        }
    };
    let Err(reason) = tokio::select! {
        biased;
        ended = listen(&link, &mut events, &queues, &unanswered) => ended,
        ended = serve => ended,
    };
    reason
}

async fn listen(link: &Link<'_>, events: &mut Connection, queues: &Queues, unanswered: &Unanswered) -> Ended {
    let mut inbound = INBOUND;
    loop {
        match events.poll().await.map_err(connect::explain)? {
            Event::Incoming(Packet::SubAck(ack)) => {
                let refusal = ack.return_codes.iter().find(|code| !matches!(code, SubscribeReasonCode::Success(_)));
                refusal.map_or(Ok(()), |code| {
                    Err(format!("the broker refused a subscription ({code:?}); check its ACL"))
                })?;
                link.on_subscribed();
            }
            // `publish` only queues, so this is the one place where a broker's ACL shows.
            Event::Incoming(Packet::PubAck(PubAck { reason, .. }))
                if !matches!(reason, PubAckReason::Success | PubAckReason::NoMatchingSubscribers) =>
            {
                return Err(format!("the broker refused a message ({reason:?}); check its ACL"));
            }
            Event::Incoming(Packet::PubAck(_)) => link.on_confirmed(),
            Event::Incoming(Packet::Publish(message)) => {
                route(link, &message, queues, unanswered);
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

fn route(link: &Link<'_>, message: &Publish, queues: &Queues, unanswered: &Unanswered) {
    let channel = Channel::FROM_FLEET.into_iter().find(|&channel| message.topic == link.topic(channel));
    let (topic, keys) = (String::from_utf8_lossy(&message.topic), link.trusted_keys());
    let trust = Trust { keys: &keys, accept_unsigned: link.fleet.accept_unsigned };
    let reader = Reader { trust, topic: &topic, link: link.token };
    match channel {
        Some(Channel::SettingsDesired) => drop(queues.documents.send(Arc::new(reader.desired(&message.payload)))),
        // An empty message is how a retained one is taken away.
        Some(Channel::Command) if message.payload.is_empty() => {}
        Some(Channel::Command) if message.retain => link.refuse("a command", "it is retained, so it may be old"),
        Some(Channel::Command) => {
            let received = reader.command(&message.payload);
            let is_slow = received.command.as_ref().is_ok_and(|command| command.action.waits_for_rest());
            let queue = if is_slow { &queues.slow_commands } else { &queues.commands };
            if queue.try_send(received).is_err() {
                link.refuse("a command", "too many are waiting; it gets no result, and can be sent again");
            }
        }
        Some(Channel::PluginChunk) => match reader.chunk(&message.payload) {
            Ok(chunk) => drop(link.chunk.send_replace(Some(chunk))),
            Err(reason) => link.refuse("a plugin's chunk", &reason),
        },
        Some(Channel::LedgerAck) => match reader.ack(&message.payload) {
            Ok(ack) => {
                unanswered.on_acknowledgement();
                link.control.hub_answered.send_replace(());
                let _ = link.control.ledger.sender.try_send(FromUplink::Ack(ack));
            }
            Err(reason) => link.refuse("an acknowledgement", &reason),
        },
        _ => {}
    }
}
