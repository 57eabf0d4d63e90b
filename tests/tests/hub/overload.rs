//! Cabinets send more than the hub's queue holds, and the hub still learns the state of each of them.

use std::time::Duration;

use clawfleet_hub::management::cabinets::ListCabinets;
use clawfleet_hub::store::db::{Location, Tx};
use clawfleet_hub::sync::engine::{Engine, HubMode, MissedCabinets, RawMessage};
use clawfleet_hub::{Hub, Options};
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{Broker, wait_for};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::{AsyncClient, MqttOptions};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::fleet::{Fleet, admin};

on_both!(
    statuses_and_reports_that_a_full_queue_dropped_are_fetched_again,
    no_cabinet_is_marked_offline_while_its_dropped_status_is_yet_to_be_fetched,
    a_will_that_is_fetched_again_counts_only_if_it_is_news,
    a_cabinet_that_makes_the_hub_fetch_its_status_does_not_delay_the_others,
);

/// Results of 1 MB each. The hub's queue holds 64 MiB, and the worker may have taken a few before it had to wait.
const LARGE_RESULTS: u64 = 80;
/// Each sends 8 KiB, so at most 128 of them fit into the room that the results leave.
const NEW_CABINETS: u64 = 700;

fn statuses_and_reports_that_a_full_queue_dropped_are_fetched_again(database: Option<String>) {
    let (mut broker, folder) = (Broker::stopped(), tempfile::tempdir().unwrap());
    broker.add_config("max_queued_messages 250000");
    broker.start();
    let database = database.map(|url| Location::from_url(&url).unwrap());
    let hub = Hub::open(Options { database, ..Options::new(folder.path(), "demo".parse().unwrap()) }).unwrap();
    let runtime = Runtime::new().unwrap();
    broker.connect_hub(&hub, &runtime);

    let mut options = MqttOptions::new("cabinets", "127.0.0.1", broker.port);
    options.set_max_packet_size(Some(2 << 20));
    let (client, mut events) = AsyncClient::new(options, 16);
    runtime.spawn(async move { while events.poll().await.is_ok() {} });
    let publish = |id: &str, channel: Channel, message: Value, bytes: usize| {
        let (topic, mut payload) = (channel.topic(hub.fleet(), &id.parse().unwrap()), message.to_string().into_bytes());
        payload.resize(bytes, b' ');
        runtime.block_on(client.publish(topic, QoS::AtLeastOnce, channel.is_retained(), payload)).unwrap();
    };
    let announce = |id: &str, online: bool, price: u64| {
        publish(id, Channel::Status, json!({"online": online, "link": "0000000000000001"}), 4 << 10);
        let report = json!({"version": 0, "settings": {"pricing": {"price": price}}});
        publish(id, Channel::SettingsReported, report, 4 << 10);
    };
    let count = |online: bool, price: u64| {
        let cabinets = hub.run(&admin(), ListCabinets { limit: Some(10_000), ..ListCabinets::default() }).unwrap();
        cabinets.iter().filter(|it| it.online == online && it.price.is_some_and(|it| it.0 == price)).count() as u64
    };
    announce("known", true, 100);
    wait_for("the first cabinet", || (count(true, 100) == 1).then_some(()));

    // This transaction holds the lock on writing, so the hub stores nothing until it ends.
    let overflow = |_: &mut Tx| {
        (0..LARGE_RESULTS)
            .for_each(|number| publish(&format!("x{number}"), Channel::CommandResult, json!({}), 1_000_000));
        for number in 0..NEW_CABINETS {
            announce(&format!("new-{number}"), true, 200);
            if number == 200 {
                announce("known", false, 300);
            }
        }
        // Messages arrive in order. After this many drops, the hub has dropped those of the known cabinet too.
        wait_for("the queue to overflow", || (hub.dropped_messages() > LARGE_RESULTS + 1000).then_some(()));
        Ok(())
    };
    hub.db().write(overflow).unwrap();
    wait_for("every new cabinet", || (count(true, 200) == NEW_CABINETS).then_some(()));
    wait_for("the will and the report of the known cabinet", || (count(false, 300) == 1).then_some(()));
}

fn no_cabinet_is_marked_offline_while_its_dropped_status_is_yet_to_be_fetched(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["z"]);
    let since_ms = fleet.show("z").cabinet.since_ms;
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Leading);
    // The hub asks for these in three rounds, and for `z` in the last one.
    let mut missed = MissedCabinets::default();
    (0..1200).map(|number| number.to_string()).chain(["z".to_owned()]).for_each(|id| missed.add(id.parse().unwrap()));
    fleet.engine.note_missed(missed);

    fleet.jump(Duration::from_secs(10));
    assert_eq!(fleet.engine.run_duties(false).outgoing.len(), 0, "the queue must have room for the answers");
    assert_eq!(fleet.engine.run_duties(true).outgoing.len(), 500);
    assert_eq!(fleet.engine.run_duties(true).outgoing.len(), 0, "the rounds must not overflow the broker's queue");
    fleet.pass(100);
    let seen = fleet.show("z").cabinet;
    assert_eq!((seen.online, seen.since_ms), (true, since_ms));
}

/// Hands the hub a status of this cabinet, with a link that ends in this digit.
fn send_status(fleet: &mut Fleet, id: &str, online: bool, link: u8, retained: bool) {
    let status = json!({"online": online, "link": format!("{link:016}")}).to_string();
    fleet.store_message(id, RawMessage::new(Channel::Status, status.as_bytes(), retained));
}

fn a_will_that_is_fetched_again_counts_only_if_it_is_news(database: Option<String>) {
    let mut fleet = Fleet::new(database, &[]);
    let mut is_online_after = |id, statuses: &[(bool, u8, bool)]| {
        statuses.iter().for_each(|(online, link, retained)| send_status(&mut fleet, id, *online, *link, *retained));
        fleet.show(id).cabinet.online
    };
    // Each status is given as whether it says online, its link, and whether the broker retained it.
    assert!(is_online_after("a", &[(true, 2, false), (false, 1, false), (false, 1, true)]), "a late will is repeated");
    assert!(is_online_after("b", &[(true, 1, false), (true, 2, false), (false, 1, true)]), "a late will was missed");
    assert!(!is_online_after("a", &[(false, 3, true)]), "the hub missed a whole connection");
    assert!(!is_online_after("a", &[(true, 3, false), (false, 3, true)]), "the cabinet had corrected the first will");

    // The hub misses the next connection's status and will, but not the telemetry between them.
    fleet.inject("a", Channel::Telemetry, br#"{"state": "idle", "faults": [], "alerts": []}"#);
    send_status(&mut fleet, "a", false, 3, true);
    assert!(fleet.show("a").cabinet.online);
    send_status(&mut fleet, "a", false, 4, true);
    assert!(!fleet.show("a").cabinet.online);

    // On a new connection, a message can arrive before the retained will that is older than it.
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Leading);
    fleet.inject("a", Channel::Telemetry, br#"{"state": "idle", "faults": [], "alerts": []}"#);
    send_status(&mut fleet, "a", false, 4, true);
    assert!(fleet.show("a").cabinet.online);
}

fn a_cabinet_that_makes_the_hub_fetch_its_status_does_not_delay_the_others(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["gone"]);
    fleet.cabinets.clear();
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Leading);
    for _ in 0..5 {
        send_status(&mut fleet, "noisy", false, 1, true);
        let report = RawMessage::new(Channel::SettingsReported, br#"{"version": 0, "settings": {}}"#, true);
        fleet.store_message("noisy", report);
        fleet.pass(1);
    }
    assert!(!fleet.show("gone").cabinet.online, "the hub has noticed that the retained messages have ended");
}
