//! The baselines: the least that could do each job.

use std::time::{Duration, Instant};

use clawfleet_hub::params;
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_protocol::message::{BATCH_BYTES, Desired};
use clawfleet_protocol::signature::FleetKey;
use clawfleet_protocol::topic::{Channel, Name};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, RetainForwardRule};
use rumqttc::v5::{AsyncClient, Event};

use crate::cabinet::{Cabinet, World, options};

const ROWS_A_COMMIT: usize = 10_000;

/// Inserts the same rows into the same table of an empty database, with no network, no parsing and no other table.
pub fn insert(location: Location, cabinets: &[Cabinet]) -> Duration {
    let db = Db::open(location, system_clock()).unwrap();
    let mut entries = Vec::new();
    for (cabinet, strand) in cabinets.iter().zip(1_i64..) {
        let mut sent = 0;
        for entry in &cabinet.entries {
            entries.push((sent / BATCH_BYTES, strand, entry));
            sent += entry.line().len();
        }
    }
    // As they reach a hub: every cabinet's first batch, and then every second one.
    entries.sort_by_key(|(batch, ..)| *batch);
    let mut took = Duration::ZERO;
    for chunk in entries.chunks(ROWS_A_COMMIT) {
        let rows = chunk
            .iter()
            .map(|(_, strand, entry)| params![strand, entry.seq(), entry.envelope().time_ms, "money", entry.line()]);
        let (rows, started) = (rows.collect(), Instant::now());
        db.write(|tx| tx.insert("entries (strand, seq, time_ms, kind, line)", rows, "")).unwrap();
        took += started.elapsed();
    }
    took
}

/// Signs a document for each cabinet, publishes it, and waits until each has verified it and reported. It stores
/// nothing and reads no report, and the cabinets write no entry.
pub fn relay(world: &World, key: &FleetKey, cabinets: &[Name], document: &Desired) -> Duration {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let (client, mut events) = AsyncClient::new(options("bare-office", world.port, 1024), 1024);
        let reports = Filter::new(Channel::SettingsReported.filter(&world.bare), QoS::AtLeastOnce);
        client.subscribe_many([Filter { retain_forward_rule: RetainForwardRule::Never, ..reports }]).await.unwrap();
        while !matches!(events.poll().await.unwrap(), Event::Incoming(Packet::SubAck(_))) {}
        let started = Instant::now();
        let send = async {
            for topic in cabinets.iter().map(|id| Channel::SettingsDesired.topic(&world.bare, id)) {
                let payload = key.sign(&topic, None, document).unwrap();
                client.publish(topic, QoS::AtLeastOnce, true, payload).await.unwrap();
            }
        };
        let count = async {
            let mut reports = 0;
            while reports < cabinets.len() {
                reports += usize::from(matches!(events.poll().await.unwrap(), Event::Incoming(Packet::Publish(_))));
            }
        };
        tokio::join!(send, count);
        started.elapsed()
    })
}
