//! Commands that reach beyond the core: restarts, keys, epochs and flight records.

use std::fs;
use std::os::unix::net::UnixDatagram;

use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Signer, Site, TIMEOUT, built, run};
use serde_json::{Value, json};

#[track_caller]
fn refused(result: Value, reason: &str) {
    assert!(result["ok"] == false && result["reason"].as_str().unwrap().contains(reason), "{result}");
}

#[test]
fn a_payment_acts_once_in_its_own_epoch_and_a_cancel_says_whether_it_did() {
    let mut fleet = Signer::start();
    let site = Site::new(&fleet.fleet_table());
    let telemetry = fleet.broker.subscribe("telemetry");
    let _daemon = site.start();
    let epoch = fleet.next_link()["epoch"].clone();
    let pay = |id, epoch: &Value| json!({"id": id, "epoch": epoch, "action": "pay", "amount": 250, "currency": "USD"});

    refused(fleet.command(pay("a", &json!("0000000000000007"))), "epoch 0000000000000007");
    telemetry.until("the refusal to be counted", |telemetry| telemetry["health"]["refused_messages"] == 1);
    assert_eq!(fleet.command(pay("a", &epoch)), json!({"id": "a", "ok": true}));
    assert_eq!(fleet.command(pay("a", &epoch)), json!({"id": "a", "ok": true, "duplicate": true}));
    let late = fleet.command(json!({"id": "a", "action": "cancel"}));
    assert_eq!(late["cancel"], true);
    refused(late, "already acted");
    assert_eq!(fleet.command(json!({"id": "b", "action": "cancel"})), json!({"id": "b", "ok": true, "cancel": true}));
    refused(fleet.command(pay("b", &epoch)), "cancelled");
    let entries = site.entries();
    let named = entries.iter().filter(|entry| entry["id"].is_string());
    let named: Vec<_> = named.map(|entry| json!([entry["id"], entry["kind"], entry["class"]])).collect();
    assert_eq!(named, [json!(["a", "money", "cashless"]), json!(["b", "cancelled", null])]);

    fleet.command(json!({"id": "c", "action": "out_of_service", "author": "kim", "reason": "no prizes"}));
    let closed = telemetry.until("the fault", |telemetry| telemetry["state"] == "fault");
    assert_eq!(closed["details"]["out_of_service"], "closed by fleet: kim: no prizes");
    let flight = fleet.command(json!({"id": "d", "action": "flight"}));
    fs::write(site.path("flight.scenario"), flight["flight"].as_str().unwrap()).unwrap();
    let mut replay = std::process::Command::new(built("cabinetd"));
    let replayed = run(replay.args(["replay", "--json"]).arg(site.path("flight.scenario"))).ok();
    let replayed: Value = serde_json::from_str(&replayed).unwrap();
    assert_eq!((&replayed["credits"], &replayed["faults"]), (&json!(2), &json!(["out_of_service"])));
    site.cabinetd(&["audit"]).ok();
}

#[test]
fn a_restart_waits_for_the_game_comes_back_once_and_is_refused_on_a_broken_config() {
    let mut fleet = Signer::start();
    let site = Site::new(&fleet.fleet_table());
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(TIMEOUT)).unwrap();
    let mut command = site.command(&["run"]);
    let mut daemon = site.spawn(command.env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "600000000"));
    fleet.next_link();
    let restart = json!({"id": "r", "action": "restart"});

    site.edit("travel_ms", "travel_s");
    refused(fleet.command(restart.clone()), "would not start again");
    site.edit("travel_s", "travel_ms");
    site.wait_until("the cabinet to be idle", |status| status["state"] == "idle");
    site.insert_coins(1);
    site.start_game();
    fleet.send("command", &restart);
    assert_eq!(fleet.command(json!({"id": "c", "action": "credit", "plays": 1}))["id"], "c");
    site.mock().step("pulse grab 20 10");
    assert_eq!(fleet.result(), json!({"id": "r", "ok": true}));

    fleet.next_link();
    assert_eq!(fleet.command(restart), json!({"id": "r", "ok": true, "duplicate": true}));
    assert_eq!(site.play()["totals"]["voided_plays"], 0);
    let told = std::iter::repeat_with(|| {
        let mut text = [0; 64];
        let length = systemd.recv(&mut text).unwrap();
        String::from_utf8_lossy(&text[..length]).trim().to_owned()
    });
    let told: Vec<_> = told.filter(|text| text != "WATCHDOG=1").take(4).collect();
    assert_eq!(told, ["READY=1", "WATCHDOG_USEC=90000000", "READY=1", "WATCHDOG_USEC=600000000"]);
    assert!(daemon.terminate().success(), "it is still the process that was started");
    assert_eq!(site.entries().iter().filter(|entry| entry["kind"] == "boot").count(), 2);
}

#[test]
fn new_keys_need_a_trusted_signature_outlive_a_power_cut_and_yield_to_an_edit_of_the_config() {
    let mut fleet = Signer::start();
    let site = Site::new(&fleet.fleet_table());
    let [old, new, third] = [1, 2, 3].map(|seed| FleetKey::from_seed([seed; 32]).public().to_string());
    let daemon = site.start();
    assert_eq!(fleet.next_link()["keys"], json!([old]));
    fleet.send("settings/desired", &json!({"version": 1, "settings": {"pricing.price": 5}}));
    fleet.reported.until("version 1", |report| report["version"] == 1);

    let trust = json!({"id": "t", "action": "trust", "keys": [new]});
    fleet.broker.publish("command", &trust, false);
    refused(fleet.result(), "only a key that the cabinet trusts now");
    assert_eq!(fleet.command(trust)["ok"], true);
    fleet.presence.until("the new key", |status| status["keys"] == json!([new]));
    drop(daemon);

    // The broker still holds the settings that the old key signed.
    let daemon = site.start();
    assert_eq!(fleet.next_link()["keys"], json!([new]));
    refused(fleet.command(json!({"id": "a", "action": "credit", "plays": 1})), "not a trusted key's");
    fleet.send("settings/desired", &json!({"version": 2, "settings": {}}));
    let report = fleet.reported.until("a rejection", |report| report.get("rejected").is_some());
    assert_eq!((&report["rejected"]["version"], &site.status()["health"]["refused_messages"]), (&json!(2), &json!(2)));
    fleet.key = FleetKey::from_seed([2; 32]);
    assert_eq!(fleet.command(json!({"id": "a", "action": "credit", "plays": 1}))["ok"], true);
    drop(daemon);

    for (before, after) in [(&old, &third), (&third, &old)] {
        site.edit(before, after);
        let _daemon = site.start();
        assert_eq!(fleet.next_link()["keys"], json!([after]));
        site.sync();
    }
}

#[test]
fn a_flood_is_counted_in_full_does_not_fill_the_log_and_shuts_out_nothing_good() {
    let mut fleet = Signer::start();
    let site = Site::new(&fleet.fleet_table());
    let daemon = site.start();
    fleet.next_link();
    run(fleet.broker.client("mosquitto_pub", "ledger/ack").args(["-m", "junk", "--repeat", "300"])).ok();
    assert_eq!(fleet.command(json!({"id": "a", "action": "credit", "plays": 1}))["ok"], true);
    assert_eq!(site.status()["health"]["refused_messages"], 300);
    assert!(daemon.log().matches("was refused").count() < 100);
}
