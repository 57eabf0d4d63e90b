//! The bytes that a cabinet sends and receives in a day of 300 games.
//!
//! The core plays the day in virtual time. The real ledger, outbox and pace of telemetry decide what goes out, a hub
//! answers each batch with a signed acknowledgement, and rumqttc gives each packet's size. It counts and does not time,
//! so any profile gives the same figures: `cargo bench --profile dev --bench traffic`.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use cabinetd::{KEEP_ALIVE, TelemetryPace};
use clawfleet_ledger::Ledger;
use clawfleet_ledger::memory::Card;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::event::{Event, InForce};
use clawfleet_protocol::message::{Ack, Health, Presence, Reported, Telemetry};
use clawfleet_protocol::signature::FleetKey;
use clawfleet_protocol::status::Status;
use clawfleet_protocol::topic::Channel;
use clawfleet_replay::{Options, VirtualCabinet, run};
use clawfleet_runtime::PolicyClient;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Publish;
use serde_json::json;

const GAMES: u32 = 300;
const OPEN: Duration = Duration::from_secs(14 * 3600);
const ON: Duration = Duration::from_secs(16 * 3600);
const TICK: Duration = Duration::from_millis(100);
const LINK: Hex<8> = Hex::ZERO;

/// TLS 1.3: a record's header, type and tag.
const RECORD_BYTES: usize = 22;
/// IPv4 and TCP with timestamps, and what is left for data in the 1,400 bytes of a mobile link's packet.
const HEADER_BYTES: usize = 52;
const SEGMENT_BYTES: usize = 1400 - HEADER_BYTES;
/// An allowance, each way, for DNS, the handshakes of TCP and TLS with certificates, and MQTT's connect and subscribe.
const HANDSHAKE_BYTES: usize = 3000;

#[derive(Debug)]
enum Happening {
    Entry(Event),
    Status(Box<Status>),
}

/// Sizes are sent, then received.
#[derive(Clone, Copy, Debug, Default)]
struct Row {
    packets: usize,
    mqtt: [usize; 2],
    wire: [usize; 2],
}

#[derive(Debug, Default)]
struct Meter(BTreeMap<&'static str, Row>);

impl Meter {
    /// Each packet is a record of its own, and each of its segments draws a bare TCP acknowledgement.
    fn packet(&mut self, name: &'static str, is_received: bool, bytes: usize) {
        let (row, way) = (self.0.entry(name).or_default(), usize::from(is_received));
        let sealed = bytes + RECORD_BYTES * bytes.div_ceil(16 * 1024);
        let headers = HEADER_BYTES * sealed.div_ceil(SEGMENT_BYTES);
        row.packets += 1;
        row.mqtt[way] += bytes;
        row.wire[way] += sealed + headers;
        row.wire[1 - way] += headers;
    }

    fn publish(&mut self, channel: Channel, payload: impl ToString) {
        let topic = channel.topic(&"my-route".parse().unwrap(), &"mall-07".parse().unwrap());
        let is_received = Channel::FROM_FLEET.contains(&channel);
        // Of the channels that a day uses, the retained ones are those with QoS 1.
        let qos = if channel.is_retained() { QoS::AtLeastOnce } else { QoS::AtMostOnce };
        let packet = Publish { pkid: 1, ..Publish::new(topic, qos, payload.to_string(), None) };
        self.packet(channel.path(), is_received, packet.size());
        if qos == QoS::AtLeastOnce {
            self.packet(channel.path(), !is_received, 4);
        }
    }

    fn total(&self) -> Row {
        self.0.values().fold(Row::default(), |sum, row| Row {
            packets: sum.packets + row.packets,
            mqtt: [0, 1].map(|way| sum.mqtt[way] + row.mqtt[way]),
            wire: [0, 1].map(|way| sum.wire[way] + row.wire[way]),
        })
    }
}

/// Each player puts in one coin, waits `dawdle_ms`, and aims for 10 s. One game in ten is won.
fn play_day(dawdle_ms: u64) -> (Vec<(Uptime, Happening)>, InForce) {
    let mut cabinet = VirtualCabinet::new(Options::default(), PolicyClient::in_process()).unwrap();
    cabinet.set("payout", &json!({"policy": "feedback", "games": 10, "wins": 1})).unwrap();
    let day = Rc::new(RefCell::new(Vec::new()));
    let heard = day.clone();
    cabinet.listen(move |at, event| heard.borrow_mut().push((at, Happening::Entry(event.clone()))));
    let take = |cabinet: &mut VirtualCabinet, steps: &str| {
        run(&steps.parse().unwrap(), cabinet).unwrap();
        let status = Box::new(cabinet.status());
        day.borrow_mut().push((cabinet.now(), Happening::Status(status)));
    };
    take(&mut cabinet, "reboot");
    take(&mut cabinet, "until state = \"idle\"");
    for game in 0..GAMES {
        cabinet.wait((Uptime::ZERO + (ON - OPEN) / 2 + OPEN * game / GAMES).since(cabinet.now()));
        take(&mut cabinet, "pulse coin1 50 100");
        take(&mut cabinet, &format!("wait {dawdle_ms}\npulse right 500 9500\nplay"));
    }
    assert_eq!(cabinet.status().totals.plays, u64::from(GAMES));
    (day.take(), cabinet.cabinet().books().in_force.clone())
}

fn measure(dawdle_ms: u64, holds_back: bool) -> Meter {
    let (day, in_force) = play_day(dawdle_ms);
    let stamp = |at: Uptime| Stamp {
        uptime_ms: at.as_millis(),
        time_ms: 1_800_000_000_000 + at.as_millis() as i64,
        synced: true,
    };
    let mut ledger = Ledger::open_on(Card::new(1).parts(), Default::default(), stamp(Uptime::ZERO)).unwrap();
    ledger.commit().unwrap();
    let (mut meter, key) = (Meter::default(), FleetKey::from_seed([1; 32]));

    meter.0.insert("connecting", Row { wire: [HANDSHAKE_BYTES; 2], ..Row::default() });
    let (span, software) = (ledger.span(), env!("CARGO_PKG_VERSION").to_owned());
    meter.publish(
        Channel::Status,
        json!(Presence {
            program: None,
            staff: None,
            online: true,
            link: LINK,
            software,
            supports: Some(Capabilities::current()),
            keys: vec![key.public()],
            ledger: span
        }),
    );
    let desired = json!({"version": 1, "settings": {"payout": in_force.settings.payout}, "author": "kim"});
    meter.publish(Channel::SettingsDesired, key.sign("", None, &desired).unwrap());
    meter.publish(Channel::SettingsReported, json!(Reported::new(&in_force, None)));
    let position = Ack { epoch: span.unwrap().epoch, seq: 0, hash: None };
    meter.publish(Channel::LedgerAck, key.sign("", Some(LINK), &position).unwrap());
    ledger.link_up();
    // rumqttc pings at this pace whatever else it sends.
    (0..2 * (ON.as_secs() / KEEP_ALIVE.as_secs())).for_each(|index| meter.packet("keep-alive", index % 2 == 1, 2));

    let (mut day, mut status, mut pace) = (day.into_iter().peekable(), Status::default(), TelemetryPace::default());
    for now in (0..ON.as_millis() / TICK.as_millis()).map(|tick| Uptime::ZERO + TICK * tick as u32) {
        while let Some((at, happening)) = day.next_if(|(at, _)| *at <= now) {
            match happening {
                Happening::Status(new) => status = *new,
                Happening::Entry(event) => {
                    ledger.append(stamp(at), event);
                    ledger.commit().unwrap();
                }
            }
        }
        if !holds_back {
            // On a new link, all that waits is due at once.
            ledger.link_up();
        }
        while let Some(batch) = ledger.next_batch(stamp(now)) {
            meter.publish(Channel::Ledger, serde_json::to_string(&batch).unwrap());
            let last = Entry::parse(batch.entries.last().unwrap().get().as_bytes()).unwrap().position();
            let ack = Ack { epoch: last.epoch, seq: last.seq, hash: Some(last.hash) };
            meter.publish(Channel::LedgerAck, key.sign("", Some(LINK), &ack).unwrap());
            ledger.acknowledge(ack, stamp(now)).unwrap();
        }
        if pace.wait(&status, 0, now).is_zero() {
            pace.sent(status.clone(), 0, now);
            let (uptime_s, ledger_seq) = (now.as_millis() / 1000, ledger.span().unwrap().newest);
            let (disk_free_mib, fleet_connected) = (Some(12_000), Some(true));
            let health = Health {
                uptime_s,
                ledger_seq,
                disk_free_mib,
                fleet_connected,
                clock_synced: true,
                ..Health::default()
            };
            meter.publish(Channel::Telemetry, json!(Telemetry { status: status.clone(), health, commissioning: None }));
        }
    }
    assert_eq!((ledger.unsent(), ledger.books().totals.plays), (0, u64::from(GAMES)));
    meter
}

fn main() {
    for (title, meter) in [
        ("Each player starts 3 s after the coin", measure(3000, true)),
        ("Each player starts 10 s after the coin", measure(10_000, true)),
        ("Baseline: 3 s, and no entry is held back", measure(3000, false)),
    ] {
        println!(
            "\n{title}\n{:18} {:>8} {:>10} {:>10} {:>10} {:>10}",
            "", "packets", "MQTT out", "MQTT in", "wire out", "wire in"
        );
        let total = meter.total();
        for (name, Row { packets, mqtt, wire }) in meter.0.iter().chain([(&"total", &total)]) {
            println!("{name:18} {packets:8} {:10} {:10} {:10} {:10}", mqtt[0], mqtt[1], wire[0], wire[1]);
        }
        println!(
            "both ways: {} bytes of MQTT, {} on the wire",
            total.mqtt[0] + total.mqtt[1],
            total.wire[0] + total.wire[1]
        );
    }
}
