//! The main job, with real parts: coin, game, ledger, MQTT and metrics.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use clawfleet_tests::{Broker, Site, Subscriber, built, free_port, get, metric};
use serde_json::{Value, json};

/// 35 V and 9 V, of a 48 V supply.
const STRONG: &str = "0.729";
const WEAK: &str = "0.188";

/// Plays the fleet's part: acknowledges batches until it holds every entry up to the cabinet's newest.
fn receive_ledger(site: &Site, broker: &Broker, batches: &Subscriber) -> Vec<Value> {
    let newest = site.status()["health"]["ledger_seq"].as_u64().unwrap();
    let mut held = BTreeMap::new();
    while (held.len() as u64) < newest {
        let batch = batches.next();
        for entry in batch["entries"].as_array().unwrap() {
            let before = held.insert(entry["seq"].as_u64().unwrap(), entry.clone());
            assert!(before.is_none_or(|before| before == *entry), "one number, two entries");
        }
        broker.publish("ledger/ack", json!({"epoch": batch["epoch"], "seq": held.len()}), false);
    }
    assert!(held.keys().copied().eq(1..=held.len() as u64));
    held.into_values().collect()
}

fn of_kind<'a>(entries: &'a [Value], kind: &str) -> Vec<&'a Value> {
    entries.iter().filter(|entry| entry["kind"] == kind).collect()
}

#[test]
fn a_cabinet_takes_coins_plays_follows_the_fleet_and_survives_sigkill() {
    let (broker, port) = (Broker::running(), free_port());
    let settings = "[settings]\npayout = {policy = \"feedback\", games = 10, wins = 1}";
    let site = Site::new(&format!("{}[metrics]\nlisten = \"127.0.0.1:{port}\"\n{settings}", broker.fleet_table()));
    site.install_plugin(&built("libclawfleet_feedback.so"), "feedback.so");
    site.install_plugin(&built("libclawfleet_mock.so"), "cabinet.so");
    site.edit("plugin = \"mock\"", "plugin = \"plugins/cabinet.so\"");
    let [presence, batches, reported, telemetry] =
        ["status", "ledger", "settings/reported", "telemetry"].map(|channel| broker.subscribe(channel));
    let daemon = site.start();
    presence.until("the cabinet to be online", |status| status["online"] == true);

    let mut outputs = site.watch();
    site.insert_coins(3);
    assert_eq!(site.play()["totals"]["prizes"], 0);
    assert_eq!(outputs.coil_duties(), [STRONG, WEAK]);

    let odds = json!({"policy": "feedback", "games": 1, "wins": 1});
    broker.publish("settings/desired", json!({"version": 7, "settings": {"payout": odds}}), true);
    let report = reported.until("the new odds", |report| report["version"] == 7);
    assert_eq!(report["settings"]["payout"], odds);
    let before = site.play();
    assert_eq!(outputs.coil_duties(), [STRONG]);
    assert_eq!((&before["credits"], &before["totals"]["prizes"]), (&json!(1), &json!(1)));
    telemetry.until("the totals in telemetry", |telemetry| telemetry["totals"] == before["totals"]);

    let entries = receive_ledger(&site, &broker, &batches);
    assert_eq!(of_kind(&entries, "money").iter().map(|entry| entry["amount"].as_u64().unwrap()).sum::<u64>(), 300);
    let starts = of_kind(&entries, "start");
    assert_eq!(starts.iter().map(|start| &start["grip"]["carry"]).collect::<Vec<_>>(), [9, 35]);
    assert_eq!(entries, site.entries()[..entries.len()]);
    // The hash is that of the file, so it was the file that decided and not the linked copy.
    let sum = clawfleet_tests::run(std::process::Command::new("sha256sum").arg(site.path("plugins/feedback.so"))).ok();
    assert_eq!(starts[1]["policy"]["hash"].as_str(), sum.split(' ').next());

    let check_metrics = || {
        let (code, page) = get(port, "/metrics");
        assert_eq!(code, 200);
        let series = ["cabinet_plays_total", "cabinet_prizes_total", "cabinet_credits", "cabinet_settings_version"];
        assert_eq!(series.map(|series| metric(&page, series)), [2, 1, 1, 7]);
        assert_eq!(metric(&page, "cabinet_money_minor_units_total{class=\"cash\"}"), 300);
        assert_eq!(get(port, "/healthz"), (200, "ok\n".to_owned()));
    };
    check_metrics();
    let warnings: Vec<_> = (daemon.log().lines().map(str::to_owned))
        .filter(|line| (line.contains("WARN") || line.contains("ERROR")) && !line.contains("real-time priority"))
        .collect();
    assert_eq!(warnings, [""; 0], "a normal run warns of nothing");

    drop(daemon);
    presence.until("the last will", |status| status["online"] == false);
    let _daemon = site.start();
    let after: Value = serde_json::from_str(&site.cabinetd(&["status", "--json"]).ok()).unwrap();
    for field in ["credits", "balance", "totals", "settings_version", "faults", "alerts"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    check_metrics();
}

#[test]
fn with_no_broker_a_cabinet_plays_and_catches_up_when_there_is_one() {
    let mut broker = Broker::stopped();
    let site = Site::new(&broker.fleet_table());
    let _daemon = site.start();
    site.insert_coins(2);
    let status = site.play();
    assert_eq!((&status["credits"], &status["health"]["fleet_connected"]), (&json!(1), &json!(false)));

    broker.start();
    let entries = receive_ledger(&site, &broker, &broker.subscribe("ledger"));
    assert_eq!((of_kind(&entries, "money").len(), of_kind(&entries, "end").len()), (2, 1));

    // And again after a connection that was cut, this time from where the fleet had got to.
    site.wait_until("the acknowledgement", |status| status["health"]["unsent_entries"].as_u64() < Some(5));
    broker.stop();
    site.wait_until("the loss to be noticed", |status| status["health"]["fleet_connected"] == false);
    site.insert_coins(1);
    broker.start();
    let batch = broker.subscribe("ledger").next();
    assert!(batch["entries"][0]["seq"].as_u64().unwrap() > entries.len() as u64 - 5);
    assert_eq!(of_kind(batch["entries"].as_array().unwrap(), "money").len(), 1);
}
