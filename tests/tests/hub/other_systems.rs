//! Brokers, databases, receivers and providers that differ from the usual ones.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use clawfleet_hub::accounting::payments::PaymentState;
use clawfleet_hub::accounting::reports::ExportEvaDts;
use clawfleet_hub::alerts::{AddWebhook, ListWebhooks, TestWebhook};
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_hub::params;
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_mqtt::Connector;
use clawfleet_tests::{Broker, Office, Postgres, Proxy, Site};
use rumqttc::v5::mqttbytes::v5::Packet;
use rumqttc::v5::{Event, MqttOptions};
use serde_json::json;

use crate::alerts::receiver;
use crate::collections::mark;
use crate::commands::Provider;
use crate::fleet::Fleet;

on_both!(
    takings_arrive_through_a_broker_without_shared_subscriptions,
    a_webhook_is_left_alone_after_410_and_for_as_long_as_it_asks,
    a_provider_may_issue_the_secret_and_write_currencies_in_lower_case,
    an_audit_file_tells_notes_from_coins,
);

/// Accepts a connection, and reads its CONNECT, which is shorter than 128 bytes.
fn accept(listener: &TcpListener) -> (TcpStream, Vec<u8>) {
    let (mut client, _) = listener.accept().unwrap();
    let connect = short_packet(&mut client);
    (client, connect)
}

fn short_packet(stream: &mut TcpStream) -> Vec<u8> {
    let mut packet = vec![0; 2];
    stream.read_exact(&mut packet).unwrap();
    packet.resize(2 + usize::from(packet[1]), 0);
    stream.read_exact(&mut packet[2..]).map(|()| packet).unwrap()
}

/// A port that leads to a broker, but adds to each CONNACK that there are no shared subscriptions.
fn without_shared_subscriptions(broker_port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        loop {
            let ((mut client, connect), mut broker) =
                (accept(&listener), TcpStream::connect(("127.0.0.1", broker_port)).unwrap());
            broker.write_all(&connect).unwrap();
            let mut ack = [short_packet(&mut broker), vec![0x2a, 0]].concat();
            (ack[1], ack[4]) = (ack[1] + 2, ack[4] + 2);
            client.write_all(&ack).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), broker.try_clone().unwrap()), (broker, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    port
}

fn takings_arrive_through_a_broker_without_shared_subscriptions(database: Option<String>) {
    let broker = Broker::running();
    let proxy = Proxy::to(broker.port);
    let office = Office::running(without_shared_subscriptions(proxy.port), database.as_deref());
    let site = Site::new(&office.fleet_table(broker.port));
    let _daemon = site.start();
    site.insert_coins(2);
    office.wait_until("mall-07", "the coins", |now| now.cabinet.totals.cash.0 == 200);
    assert_eq!(proxy.count("$share/"), [0, 0]);
}

/// The broker asks for a ping every second, and answers none, since it is busy sending.
#[tokio::test]
async fn a_connection_lives_while_messages_keep_the_answer_to_its_ping_waiting() {
    const MESSAGES: usize = 40;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut connector =
        Connector::new("127.0.0.1", listener.local_addr().unwrap().port(), None, clawfleet_tests::TIMEOUT);
    let broker = std::thread::spawn(move || {
        let (mut client, _) = accept(&listener);
        client.write_all(&[0x20, 6, 0, 0, 3, 0x13, 0, 1]).unwrap();
        for _ in 0..MESSAGES {
            std::thread::sleep(Duration::from_millis(100));
            client.write_all(&[0x30, 5, 0, 1, b't', 0, b'x']).unwrap();
        }
        client
    });
    let (_client, mut connection) = connector.connect(|host, port| MqttOptions::new("hub", host, port)).await.unwrap();
    let mut received = 0;
    while received < MESSAGES {
        received += usize::from(matches!(connection.poll().await.unwrap(), Event::Incoming(Packet::Publish(_))));
    }
    let _still_open = broker.join().unwrap();
    while connection.poll().await.is_ok() {}
}

#[test]
fn tls_to_postgresql_follows_sslmode_and_sslrootcert() {
    let (mut postgres, folder) = (Postgres::running(), tempfile::tempdir().unwrap());
    let url = postgres.database();
    let is_encrypted = |host: &str, query: &str| {
        let db = Db::open(Location::from_url(&format!("{}{query}", url.replace("127.0.0.1", host)))?, system_clock())?;
        db.read(|tx| tx.one::<bool>("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", params![]))
    };
    assert_eq!(is_encrypted("127.0.0.1", ""), Ok(false));
    assert!(is_encrypted("127.0.0.1", "?sslmode=require").unwrap_err().message.contains("does not support TLS"));

    let other = folder.path().join("other.crt");
    std::fs::copy(postgres.serve_tls("127.0.0.1"), &other).unwrap();
    let own = postgres.serve_tls("127.0.0.1");
    let with = |mode: &str, root: &std::path::Path| format!("?sslmode={mode}&sslrootcert={}", root.display());
    for (host, query, expected) in [
        ("127.0.0.1", String::new(), Ok(true)),
        ("127.0.0.1", "?sslmode=require&connect_timeout=9".into(), Ok(true)),
        ("127.0.0.1", "?sslmode=disable".into(), Ok(false)),
        ("127.0.0.1", with("verify-full", &own), Ok(true)),
        ("localhost", with("verify-ca", &own), Ok(true)),
        ("localhost", with("verify-full", &own), Err("certificate")),
        ("127.0.0.1", with("require", &other), Err("certificate")),
        ("127.0.0.1", with("prefer", &other), Err("certificate")),
        ("127.0.0.1", "?sslrootcert=system".into(), Err("certificate")),
        ("127.0.0.1", "?sslmode=verify-full".into(), Err("needs sslrootcert")),
        ("127.0.0.1", with("verify-ca", &folder.path().join("none")), Err("cannot read sslrootcert")),
    ] {
        match (is_encrypted(host, &query), expected) {
            (Err(error), Err(cause)) => assert!(error.message.contains(cause), "{query}: {error}"),
            (found, expected) => {
                assert_eq!(found.map_err(|error| error.message), expected.map_err(str::to_owned), "{query}")
            }
        }
    }
}

fn a_webhook_is_left_alone_after_410_and_for_as_long_as_it_asks(database: Option<String>) {
    let answers = &["429 X\r\nretry-after: 3600", "503 X\r\nretry-after: Fri, 01 Jan 2027 03:00:00 GMT", "410 X"];
    let (mut fleet, (url, requests)) = (Fleet::new(database, &[]), receiver(answers));
    fleet.ok::<AddWebhook>(json!({"name": "chat", "url": url}));
    fleet.ok::<TestWebhook>(json!({"name": "chat"}));
    for (minutes_later, sent) in [(0, 1), (59, 0), (2, 1), (110, 0), (10, 1), (40 * 60, 0)] {
        fleet.jump(Duration::from_secs(60 * minutes_later));
        fleet.hub.send_notices("chat", || true).unwrap();
        assert_eq!(requests.try_iter().count(), sent, "{minutes_later} minutes later");
    }
    assert!(fleet.ok::<ListWebhooks>(json!({}))[0].problem.contains("410 Gone, so nothing is sent"));
    fleet.ok::<TestWebhook>(json!({"name": "Chat"}));
    fleet.hub.send_notices("chat", || true).unwrap();
    assert_eq!(requests.try_iter().count(), 2);
}

fn a_provider_may_issue_the_secret_and_write_currencies_in_lower_case(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let (earlier, issued) = (Provider::new(&fleet), Provider("whsec_c2VjcmV0IG9mIHRoZSBwcm92aWRlcg".to_owned()));
    for _ in 0..2 {
        fleet.ok::<NewPaymentSecret>(json!({"secret": format!("{}\n", issued.0), "keep_previous": true}));
    }
    let body = json!({"id": "p", "cabinet": "A", "amount": 250, "currency": "usd"}).to_string();
    assert_eq!(issued.post(&fleet, &body, 0), Ok(PaymentState::Pending));
    fleet.flush();
    assert_eq!(earlier.post(&fleet, &body, 0), Ok(PaymentState::Credited));
    assert!(!json!(fleet.ok::<ListAudit>(json!({}))).to_string().contains("whsec"));
    assert!(fleet.refused::<NewPaymentSecret>(json!({"secret": "whsec_short"})).contains("16 to 256"));
}

fn an_audit_file_tells_notes_from_coins(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let note = json!({"kind": "money", "input": "bill", "amount": 500, "currency": "USD", "class": "cash"});
    fleet.cabinet("a").write(serde_json::from_value(note.clone()).unwrap());
    mark(&mut fleet);
    fleet.cabinet("a").write(serde_json::from_value(note).unwrap());
    fleet.cabinet("a").pay(1);
    fleet.flush();
    let file = fleet.ok::<ExportEvaDts>(json!({"cabinet": "a"})).text;
    assert!(file.contains("\nCA3*600*100*0*5*1100*100*0*10*500*1000\r"), "{file}");
    assert!(file.contains("\nEA3*1*20270101*000304*CLAWFLEET*20270101*000004\r"), "{file}");
}
