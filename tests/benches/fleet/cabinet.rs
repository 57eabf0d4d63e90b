//! A simulated cabinet: the real messages, every signature verified, and the daemon's own pace of
//! sending a batch again. It has no game and no disk.
//!
//! It is also a member of a second fleet, `bare`, on the same connection. There it only verifies settings and reports
//! them, which is the baseline.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Epoch, Stamp};
use clawfleet_protocol::event::{
    Basis, Draw, End, Event, Funding, InForce, Meter, MoneyClass, PolicyId, Purchase, SettingsChange, SettingsSource,
    Start, TravelTimes,
};
use clawfleet_protocol::message::{
    Ack, BATCH_BYTES, Desired, LedgerSpan, MAX_PACKET_BYTES, Presence, Reported, Telemetry,
};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use clawfleet_protocol::signature::{PublicKey, Trust};
use clawfleet_protocol::topic::{Channel, Name};
use clawfleet_tests::Office;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Publish;
use rumqttc::v5::{AsyncClient, MqttOptions};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

/// As in the daemon's outbox.
const FIRST_RESEND_MS: u64 = 1000;
const BYTES_A_MS: u64 = 8;

/// The ledger's entry for a document, and the report of it.
type Resolved = (Event, String);

/// What all the cabinets share.
pub struct World {
    pub port: u16,
    pub fleet: Name,
    pub bare: Name,
    pub hub_key: PublicKey,
    /// Without it there is no second fleet, which the shipped access rules would refuse.
    pub bare_key: Option<PublicKey>,
    /// Set once the backlogs may be sent.
    pub open: watch::Sender<bool>,
    pub connected: AtomicU64,
    /// Connections that have failed, and were made again.
    pub failed_links: AtomicU64,
    /// Entries that the hub has acknowledged.
    pub acked: AtomicU64,
    pub batches: AtomicU64,
    /// Reports of a new version that have been sent to the hub.
    pub reported: AtomicU64,
    pub progress: Notify,
    /// Every cabinet makes the same of one document, and working that out 10,000 times here would be charged to the
    /// hub's cores. A real cabinet has its own.
    pub resolved: std::sync::Mutex<Option<(String, Arc<Resolved>)>>,
}

impl World {
    pub fn new(port: u16, office: &Office, bare_key: Option<PublicKey>) -> Arc<Self> {
        let (open, connected, failed_links, acked, batches, reported, progress, resolved) = Default::default();
        let hub_key = std::fs::read_to_string(office.data().join("fleet.pub")).unwrap().parse().unwrap();
        let (fleet, bare) = ("demo".parse().unwrap(), "bare".parse().unwrap());
        Arc::new(Self {
            port,
            fleet,
            bare,
            hub_key,
            bare_key,
            open,
            connected,
            failed_links,
            acked,
            batches,
            reported,
            progress,
            resolved,
        })
    }

    /// Waits until one of its counters has reached `count`.
    pub async fn until(&self, counter: &AtomicU64, count: u64) {
        while counter.load(Relaxed) < count {
            let woken = tokio::time::timeout(Duration::from_secs(300), self.progress.notified()).await;
            woken.unwrap_or_else(|_| panic!("stuck at {counter:?} of {count}"));
        }
    }
}

pub struct Cabinet {
    pub id: Name,
    epoch: Epoch,
    pub entries: Vec<Entry>,
    acked: usize,
    /// When its batch is due again, and the wait before that.
    pub resend: Option<(Instant, Duration)>,
    version: u64,
}

pub fn options(id: &str, port: u16, queue: usize) -> MqttOptions {
    let mut network = rumqttc::NetworkOptions::new();
    network.set_tcp_nodelay(true);
    let mut options = MqttOptions::new(id, "127.0.0.1", port);
    options.set_keep_alive(Duration::from_secs(900)).set_connection_timeout(120).set_network_options(network);
    options.set_max_packet_size(Some(MAX_PACKET_BYTES)).set_receive_maximum(Some(u16::MAX));
    options.set_outgoing_inflight_upper_limit(queue as u16);
    options
}

/// The entries of one paid game.
pub fn game(number: u64) -> [Event; 5] {
    let (amount, grip): (_, Grip) = (Amount(100), Settings::default().grip.weak());
    let purchase = Purchase { bought: 1, bonus: 0, spent: amount };
    let (currency, class) = (Currency::USD, MoneyClass::Cash);
    let policy = Some(PolicyId { name: "feedback".into(), version: "1.0.0".into(), hash: Hex::digest("feedback") });
    let draw = Some(Draw { seed: Hex::from_u64(fastrand::u64(..)), unix_time: 1_800_000_000 + number * 60, streak: 0 });
    let (funding, basis) = (Funding::Paid, Basis::Policy);
    let end = End {
        charged: true,
        heat_ms: 900,
        travel_ms: TravelTimes { x: None, y: None, z: Some(1850) },
        ..End::default()
    };
    [
        Event::Money { input: Input::Coin1.into(), amount, currency, class, purchase, clicks: 1, payment: None },
        Event::Meter { meter: Meter::Coin },
        Event::Start(Box::new(Start {
            funding,
            paid: amount,
            grip,
            strong: false,
            basis,
            policy,
            settings_version: 0,
            draw,
        })),
        Event::Drop,
        Event::End(end),
    ]
}

impl Cabinet {
    pub fn new(number: u64, games: u64) -> Self {
        let (id, epoch) = (format!("cab-{number:05}").parse().unwrap(), Hex::from_u64(fastrand::u64(..)));
        let mut cabinet = Self { id, epoch, entries: Vec::new(), acked: 0, resend: None, version: 0 };
        cabinet.write(&Event::Epoch { parent: None, reason: "a new ledger".into() });
        (0..games).flat_map(game).for_each(|event| cabinet.write(&event));
        cabinet
    }

    fn write(&mut self, event: &Event) {
        let (seq, prev) =
            (self.entries.len() as u64 + 1, self.entries.last().map_or(EntryHash::ZERO, |last| last.position().hash));
        let stamp = Stamp { uptime_ms: seq * 9000, time_ms: jiff::Timestamp::now().as_millisecond(), synced: true };
        self.entries.push(Entry::seal(Envelope::new(self.epoch, seq, 1, prev, stamp), event).unwrap());
    }

    fn publish(&self, client: &AsyncClient, fleet: &Name, channel: Channel, payload: String) {
        let qos = if channel.is_retained() { QoS::AtLeastOnce } else { QoS::AtMostOnce };
        client.try_publish(channel.topic(fleet, &self.id), qos, channel.is_retained(), payload).unwrap();
    }

    pub fn announce(&self, world: &World, client: &AsyncClient, link: Hex<8>) {
        let ledger = Some(LedgerSpan { epoch: self.epoch, oldest: 1, newest: self.entries.len() as u64 });
        let presence = Presence {
            program: None,
            staff: None,
            online: true,
            link,
            software: "0.2.0".into(),
            supports: Some(Capabilities::current()),
            ledger,
            keys: vec![world.hub_key],
        };
        let telemetry = Telemetry { status: Default::default(), health: Default::default(), commissioning: None };
        for (channel, payload) in [
            (Channel::Status, serde_json::to_string(&presence)),
            (Channel::SettingsReported, serde_json::to_string(&Reported::new(&InForce::default(), None))),
            (Channel::Telemetry, serde_json::to_string(&telemetry)),
        ] {
            self.publish(client, &world.fleet, channel, payload.unwrap());
        }
        world.connected.fetch_add(1, Relaxed);
        world.progress.notify_one();
    }

    pub fn send_batch(&mut self, world: &World, client: &AsyncClient) {
        if self.acked == self.entries.len() {
            return self.resend = None;
        }
        let mut batch = format!("{{\"epoch\":\"{}\",\"entries\":[", self.epoch);
        for entry in &self.entries[self.acked..] {
            batch.extend([entry.line(), ","]);
            if batch.len() > BATCH_BYTES {
                break;
            }
        }
        batch.pop();
        let first_wait = Duration::from_millis(FIRST_RESEND_MS.max(batch.len() as u64 / BYTES_A_MS));
        self.publish(client, &world.fleet, Channel::Ledger, batch + "]}");
        world.batches.fetch_add(1, Relaxed);
        let wait = self.resend.map_or(first_wait, |(_, wait)| wait * 2);
        self.resend = Some((Instant::now() + wait, wait));
    }

    pub fn receive(&mut self, world: &World, client: &AsyncClient, link: Hex<8>, message: &Publish) {
        let topic = std::str::from_utf8(&message.topic).unwrap();
        let (is_bare, is_ack) = (Channel::parse(topic, &world.bare).is_some(), topic.ends_with("/ack"));
        let keys = [if is_bare { world.bare_key.unwrap() } else { world.hub_key }];
        let (payload, verdict) =
            Trust { keys: &keys, accept_unsigned: false }.open(topic, is_ack.then_some(link), &message.payload);
        verdict.unwrap();
        if is_ack {
            return self.acknowledge(world, client, serde_json::from_slice(payload).unwrap());
        }
        let desired: Desired = serde_json::from_slice(payload).unwrap();
        if !is_bare && desired.version <= self.version {
            return;
        }
        let resolved = resolve(world, payload, &desired);
        self.publish(
            client,
            if is_bare { &world.bare } else { &world.fleet },
            Channel::SettingsReported,
            resolved.1.clone(),
        );
        if !is_bare {
            self.version = desired.version;
            world.reported.fetch_add(1, Relaxed);
            self.write(&resolved.0);
            self.send_batch(world, client);
        }
    }

    fn acknowledge(&mut self, world: &World, client: &AsyncClient, Ack { seq, hash, .. }: Ack) {
        if seq as usize > self.acked {
            assert_eq!(hash, Some(self.entries[seq as usize - 1].position().hash));
            world.acked.fetch_add(seq - self.acked as u64, Relaxed);
            world.progress.notify_one();
            (self.acked, self.resend) = (seq as usize, None);
            self.send_batch(world, client);
        }
    }
}

fn resolve(world: &World, payload: &[u8], desired: &Desired) -> Arc<Resolved> {
    let mut last = world.resolved.lock().unwrap();
    if let Some((_, resolved)) = last.as_ref().filter(|(document, _)| document.as_bytes() == payload) {
        return resolved.clone();
    }
    let layers =
        Layers { fleet: Layer::from_json(&desired.settings).unwrap(), version: desired.version, ..Layers::default() };
    let in_force = InForce { settings: layers.resolve().unwrap(), layers, rules: "open".into(), ..InForce::default() };
    let report = serde_json::to_string(&Reported::new(&in_force, None)).unwrap();
    let change = SettingsChange::new(SettingsSource::Fleet, desired.author.clone(), &InForce::default(), in_force);
    let resolved = Arc::new((Event::Settings(Box::new(change)), report));
    *last = Some((String::from_utf8_lossy(payload).into_owned(), resolved.clone()));
    resolved
}
