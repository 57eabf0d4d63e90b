//! Alerts open once, clear themselves, and reach a webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use clawfleet_hub::Role;
use clawfleet_hub::accounting::collections::RecordCollection;
use clawfleet_hub::accounting::stock::{EditStock, RecordRefill};
use clawfleet_hub::alerts::*;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::sync::engine::{Engine, HubMode};
use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{Broker, Office, Site, TIMEOUT};
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::simulated_cabinet::SimulatedCabinet;

on_both!(
    what_a_cabinet_reports_opens_once_and_clears_with_its_cause,
    silence_is_an_alert_only_in_opening_hours,
    the_hubs_own_outage_raises_nothing,
    a_site_with_no_hours_raises_offline_by_day_and_not_by_night,
    notes_are_kept_once_also_after_the_alert_and_stay_with_their_site,
    a_door_that_is_shut_again_keeps_its_alert_until_a_refill_or_collection_explains_it,
    a_webhook_gets_signed_notices_in_order_through_failures_and_a_restart,
);

const MINUTE: Duration = Duration::from_secs(60);

fn open(fleet: &Fleet) -> Vec<&'static str> {
    let mut kinds: Vec<_> = fleet.ok::<ListAlerts>(json!({})).iter().map(|alert| alert.kind).collect();
    kinds.sort();
    kinds.into_iter().map(AlertKind::name).collect()
}

fn ever(fleet: &Fleet) -> usize {
    fleet.ok::<ListAlerts>(json!({"all": true})).len()
}

pub fn tell(fleet: &mut Fleet, faults: &[&str], alerts: &[&str]) {
    let details = json!({"motor_x_timeout": "ran 8 s <!channel>"});
    let message = json!({"state": "idle", "faults": faults, "alerts": alerts, "details": details});
    fleet.inject("a", Channel::Telemetry, message.to_string().as_bytes());
    fleet.flush();
}

fn what_a_cabinet_reports_opens_once_and_clears_with_its_cause(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.ok::<EditStock>(json!({"cabinet": "a", "low_at": 2, "box_capacity": 500}));
    fleet.ok::<RecordRefill>(json!({"cabinet": "a", "added": 4}));
    fleet.cabinet("a").pay(3);
    fleet.cabinet("a").play(1, 1);
    tell(&mut fleet, &["out_of_service"], &["wrong_pin"]);
    assert_eq!(ever(&fleet), 0);
    fleet.cabinet("a").pay(1);
    fleet.cabinet("a").play(1, 1);
    for _ in 0..2 {
        tell(&mut fleet, &["motor_x_timeout"], &["payout_drift", "prize_eye_silent", "ledger_repaired"]);
        fleet.restart_hub();
    }
    let all = ["fault", "ledger_damage", "silent_sensor", "payout_drift", "cash_box_full", "low_stock"];
    assert_eq!((open(&fleet), ever(&fleet)), (all.to_vec(), 6));
    let fault = fleet.ok::<ListAlerts>(json!({"kind": "fault", "cabinet": "a"})).remove(0);
    assert!(fault.detail.contains("ran 8 s") && fault.detail.contains("skewed gantry"), "{fault:?}");
    let acknowledged = fleet.ok::<AcknowledgeAlert>(json!({"number": fault.number}));
    assert_eq!((acknowledged.acknowledged_by.as_deref(), open(&fleet).len()), (Some("ada"), 6));
    assert_eq!(fleet.ask::<ListAlerts>(&Fleet::viewer_of(1), json!({})).unwrap(), []);

    fleet.ok::<RecordRefill>(json!({"cabinet": "a", "added": 9}));
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 400}));
    tell(&mut fleet, &[], &[]);
    assert_eq!((open(&fleet), ever(&fleet)), (vec![], 6));
}

fn silence_is_an_alert_only_in_opening_hours(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "Asia/Taipei");
    // 02:00 to 14:00 UTC.
    let hours = json!([{"days": "mon-sun", "from": "10:00", "until": "22:00"}]);
    fleet.ok::<SetOpeningHours>(json!({"site": "Mall", "hours": hours}));
    fleet.ok::<EditAlertRules>(json!({"no_sales_hours": 14}));
    fleet.cabinet("a").disconnect();
    fleet.settle();
    fleet.at_hour(2);
    for (minutes, kinds) in [(14, vec![]), (1, vec!["offline"]), (20 * 60, vec!["offline"])] {
        fleet.jump(minutes * MINUTE);
        fleet.settle();
        assert_eq!(open(&fleet), kinds);
    }
    // Twelve of the 14 hours were yesterday's.
    for (hour, kinds) in [(26, vec![]), (27, vec![]), (28, vec!["no_sales"])] {
        fleet.at_hour(hour);
        fleet.connect("a");
        fleet.flush();
        assert_eq!(open(&fleet), kinds, "{hour}");
    }
    fleet.cabinet("a").pay(1);
    fleet.flush();
    assert_eq!((open(&fleet), ever(&fleet)), (vec![], 2));
    let hours = json!([{"days": "someday", "from": "10:00", "until": "22:00"}]);
    assert!(fleet.refused::<SetOpeningHours>(json!({"site": "Mall", "hours": hours})).contains("is not a day"));
}

fn a_site_with_no_hours_raises_offline_by_day_and_not_by_night(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Bar", "UTC");
    fleet.ok::<EditAlertRules>(json!({"no_sales_hours": 0}));
    let sell = |fleet: &mut Fleet, hours: std::ops::Range<i64>| {
        for hour in hours {
            fleet.at_hour(hour);
            fleet.connect("a");
            fleet.cabinet("a").pay(1);
            fleet.flush();
        }
        fleet.cabinet("a").disconnect();
        fleet.settle();
    };
    // It is on from 17:00 until just after 02:00. On the first night the hub cannot know that.
    for day in 0..3 {
        sell(&mut fleet, day * 24 + 17..day * 24 + 27);
        (0..3).for_each(|_| fleet.pass(4 * 3600 + 55 * 60));
        assert_eq!(ever(&fleet), 1, "night {day}");
    }
    sell(&mut fleet, 3 * 24 + 17..3 * 24 + 21);
    fleet.pass(16 * 60);
    assert_eq!((open(&fleet), ever(&fleet)), (vec!["offline"], 2));
}

fn notes_are_kept_once_also_after_the_alert_and_stay_with_their_site(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    tell(&mut fleet, &["motor_x_timeout"], &["payout_drift"]);
    assert_eq!(fleet.ok::<AddAlertNote>(json!({"number": 1, "note": "Going there"})).acknowledged_by, None);
    let note = |fleet: &Fleet, text: &str| fleet.ok::<AcknowledgeAlert>(json!({"number": 1, "note": text}));
    ["Going there", " Going there ", ""].iter().for_each(|text| drop(note(&fleet, text)));
    tell(&mut fleet, &[], &[]);
    note(&fleet, "換了皮帶");
    assert!(fleet.refused::<AcknowledgeAlert>(json!({"number": 1, "note": "x".repeat(200)})).contains("too long"));
    fleet.place("a", "Pier", "UTC");
    fleet.pass(500 * 86_400);
    let history = |site| {
        let asked = json!({"all": true, "noted": true});
        let alerts = fleet.ask::<ListAlerts>(&fleet.limited(Role::Viewer, site), asked).unwrap();
        Vec::from_iter(alerts.into_iter().flat_map(|alert| alert.notes).map(|note| note.text))
    };
    assert_eq!(history("Mall"), ["Going there", "換了皮帶"]);
    assert_eq!(history("Pier"), [""; 0]);
}

fn the_hubs_own_outage_raises_nothing(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinets.values_mut().for_each(SimulatedCabinet::disconnect);
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Disconnected);
    fleet.pass(3600);
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Leading);
    fleet.pass(600);
    assert_eq!(ever(&fleet), 0);
    fleet.connect("a");
    fleet.pass(600);
    assert_eq!(fleet.ok::<ListAlerts>(json!({"all": true})).iter().map(|it| &it.cabinet).collect::<Vec<_>>(), ["b"]);
}

fn a_door_that_is_shut_again_keeps_its_alert_until_a_refill_or_collection_explains_it(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.ok::<EditAlertRules>(json!({"no_sales_hours": 0, "offline_minutes": 0}));
    for answer in 0..3 {
        fleet.jump(120 * MINUTE);
        [true, false, true, false].into_iter().for_each(|open| fleet.cabinet("a").write(Event::Door { open }));
        fleet.flush();
        assert_eq!(open(&fleet), ["door_opened"]);
        match answer {
            0 => drop(fleet.ok::<AcknowledgeAlert>(json!({"number": 1}))),
            1 => drop(fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 0}))),
            _ => fleet.jump(24 * 60 * MINUTE),
        }
        fleet.flush();
        assert_eq!((open(&fleet), ever(&fleet)), (vec![], answer + 1));
    }
}

/// A request's `webhook-` headers and its body.
type Received = ([String; 3], String);

/// A receiver on loopback that gives these statuses, each with any headers, and 204 after them. Returns its URL.
pub fn receiver(statuses: &'static [&str]) -> (String, mpsc::Receiver<Received>) {
    let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/secret-path", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, status) in listener.incoming().zip(statuses.iter().chain(["204 X"].iter().cycle())) {
            let mut reader = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap()[2..].to_owned();
            let mut body = vec![0; header("content-length").parse().unwrap()];
            reader.read_exact(&mut body).unwrap();
            let _ = heard.send((
                ["webhook-id", "webhook-timestamp", "webhook-signature"].map(header),
                String::from_utf8(body).unwrap(),
            ));
            write!(reader.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    });
    (url, requests)
}

fn a_webhook_gets_signed_notices_in_order_through_failures_and_a_restart(database: Option<String>) {
    let (mut fleet, (url, requests)) =
        (Fleet::new(database, &["a"]), receiver(&["500 X", "302 X", "204 X", "400 X", "400 X", "400 X"]));
    let secret = fleet.ok::<AddWebhook>(json!({"name": "chat", "url": url, "kinds": ["fault"]})).secret;
    tell(&mut fleet, &["motor_x_timeout"], &["payout_drift"]);
    fleet.ok::<AcknowledgeAlert>(json!({"number": 1}));
    tell(&mut fleet, &[], &[]);
    let send = |fleet: &Fleet| fleet.hub.send_notices("chat", || true).unwrap();
    send(&fleet);
    send(&fleet);
    let state = fleet.ok::<ListWebhooks>(json!({})).remove(0);
    assert_eq!((state.waiting, state.failures, state.problem.contains("500")), (3, 1, true));
    fleet.restart_hub();
    for _ in 0..4 {
        fleet.jump(MINUTE);
        send(&fleet);
    }
    let heard: Vec<_> = requests.try_iter().collect();
    for ([id, timestamp, signature], body) in &heard {
        assert_eq!(WebhookSignature::sign(id, timestamp, &secret, body.as_bytes()).as_ref(), Some(signature));
    }
    let notices: Vec<Notice> = heard.iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect();
    let types = [[NoticeType::Opened; 3].as_slice(), &[NoticeType::Acknowledged; 3], &[NoticeType::Cleared]].concat();
    assert_eq!(notices.iter().map(|notice| notice.r#type).collect::<Vec<_>>(), types);
    assert!(heard[0].0[0] == heard[2].0[0] && heard[2].0[0] != heard[3].0[0], "a notice keeps its id");
    assert!(notices[0].text.contains("&lt;!channel&gt;"), "{}", notices[0].text);

    fleet.ok::<TestWebhook>(json!({"name": "chat"}));
    fleet.pass(4 * 24 * 3600);
    let state = fleet.ok::<ListWebhooks>(json!({})).remove(0);
    assert_eq!((state.waiting, state.dropped), (0, 2));
    let shown = json!([state, fleet.ok::<clawfleet_hub::auth::audit_log::ListAudit>(json!({}))]).to_string();
    assert!(!shown.contains("secret-path") && !shown.contains(&secret));
    assert!(fleet.refused::<AddWebhook>(json!({"name": "x", "url": "not a url"})).contains("write the URL as"));
}

#[test]
fn a_real_cabinets_open_door_reaches_a_webhook_while_another_hangs() {
    let (broker, hanging, (url, requests)) =
        (Broker::running(), TcpListener::bind("127.0.0.1:0").unwrap(), receiver(&[]));
    let office = Office::running(broker.port, None);
    office.clawfleet(&["webhook", "add", "a-hanging-one", &format!("http://{}", hanging.local_addr().unwrap())]).ok();
    office.clawfleet(&["webhook", "add", "chat", &url, "--kinds", "door-opened"]).ok();
    let site = Site::new(&office.fleet_table(broker.port));
    let _daemon = site.start();
    site.mock().step("on door");
    let notice: Value = serde_json::from_str(&requests.recv_timeout(TIMEOUT).unwrap().1).unwrap();
    assert_eq!(json!([notice["type"], notice["data"]["cabinet"]]), json!(["alert.opened", "mall-07"]));
    assert!(office.clawfleet(&["alerts"]).ok().contains("door opened"));
    assert_eq!(office.client().run(&ListWebhooks {}).unwrap()[0].waiting, 1);
}
