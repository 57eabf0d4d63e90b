//! What a cabinet does with settings and commands from the fleet, good and bad.

#![allow(clippy::unwrap_used)]

mod commands;
mod plugins;

use clawfleet_tests::{Broker, Site};
use serde_json::{Value, json};

#[test]
fn bad_settings_are_refused_with_a_reason_and_leave_the_old_ones_and_the_connection() {
    let broker = Broker::running();
    let site = Site::new(&broker.fleet_table());
    let reported = broker.subscribe("settings/reported");
    let _daemon = site.start();
    broker.publish("settings/desired", json!({"version": 5, "settings": {"pricing": {"price": 200}}}), true);
    let good = reported.until("version 5", |report| report["version"] == 5);
    let link = broker.subscribe("status").next()["link"].clone();

    let document = |version: u64, settings: Value| json!({"version": version, "settings": settings}).to_string();
    let padded = |version, bytes| document(version, json!({"payout": {"policy": "skill", "x": "x".repeat(bytes)}}));
    for (payload, version, reason) in [
        ("{\"version\": 6, \"sett".to_owned(), Value::Null, "malformed"),
        ("\u{0}\u{1}".to_owned(), Value::Null, "malformed"),
        (document(6, json!({"pricing": {"price": 300, "prise": 1}})), json!(6), "pricing.prise"),
        (
            document(7, json!({"pricing": {"price": 300}, "grip": {"strong_volts": 500}})),
            json!(7),
            "grip.strong_volts is 500",
        ),
        (document(8, json!({"payout": {"policy": "feedback", "games": 0}})), json!(8), "games is 0"),
        (document(9, json!({"payout": {"policy": "nosuch"}})), json!(9), "nosuch"),
        (document(9, json!({"motion": {"x_reversed": true}})), json!(9), "calibration"),
        (document(4, json!({"pricing": {"price": 300}})), json!(4), "stale"),
        (document(5, json!({"pricing": {"price": 300}})), json!(5), "stale"),
        (padded(10, 500_000), json!(10), "too large"),
    ] {
        broker.publish("settings/desired", payload, true);
        let mut report = reported.until(reason, |report| report.get("rejected").is_some());
        let rejected = report.as_object_mut().unwrap().remove("rejected").unwrap();
        assert!(rejected["version"] == version && rejected["reason"].as_str().unwrap().contains(reason), "{rejected}");
        assert_eq!(rejected["stale"], reason == "stale", "{rejected}");
        let code = match reason {
            "stale" => "stale_version",
            "malformed" | "too large" => "malformed",
            "games is 0" | "nosuch" => "policy_failed",
            "grip.strong_volts is 500" => "invalid_value",
            _ => "refused",
        };
        assert_eq!(rejected["code"], code, "{rejected}");
        assert_eq!(report, good);
    }

    // One beyond the packet limit never leaves the broker.
    broker.publish("settings/desired", padded(11, 3_000_000), true);
    broker.publish("settings/desired", document(12, json!({})), true);
    let report = reported.next();
    assert_eq!((&report["version"], &report["settings"]["pricing"]["price"]), (&json!(12), &json!(100)));
    assert_eq!(report.get("rejected"), None);
    assert_eq!(broker.subscribe("status").next()["link"], link, "it is still the first connection");
    assert_eq!(site.status()["health"]["refused_messages"], 10);
}

#[test]
fn a_change_that_comes_in_a_game_waits_for_its_end() {
    let broker = Broker::running();
    let site = Site::new(&broker.fleet_table());
    let _daemon = site.start();
    let mut outputs = site.watch();
    site.insert_coins(1);
    site.start_game();
    broker.publish("settings/desired", json!({"version": 1, "settings": {"grip.weak_volts": 12}}), true);
    let status = site.wait_until("the change to be accepted", |status| status["settings_waiting"] == true);
    assert_eq!(status["settings_version"], 0);
    site.mock().step("pulse grab 20 0");
    assert_eq!(outputs.coil_duties(), ["0.729", "0.188"]);
    site.wait_until("the change", |status| status["settings_version"] == 1);
}

#[test]
fn a_credit_command_acts_once_even_across_sigkill_and_never_if_retained() {
    let broker = Broker::running();
    let site = Site::new(&broker.fleet_table());
    broker.publish("command", json!({"id": "old", "action": "credit", "plays": 9}), true);
    let results = broker.subscribe("command/result");
    let start = || {
        let daemon = site.start();
        site.wait_until("the broker", |status| status["health"]["fleet_connected"] == true);
        daemon
    };
    let send = |command: Value| {
        broker.publish("command", command, false);
        results.next()
    };
    let five = json!({"id": "a", "action": "credit", "plays": 5});

    let daemon = start();
    assert_eq!(send(five.clone()), json!({"id": "a", "ok": true}));
    drop(daemon);
    let _daemon = start();
    broker.publish("command", json!({"id": "live", "action": "credit", "plays": 9}), true);
    assert_eq!(send(five), json!({"id": "a", "ok": true, "duplicate": true}));
    for (command, reason) in [
        (json!({"id": "a", "action": "credit", "plays": 6}), "different command"),
        (json!({"id": "b", "action": "credit", "plays": 0}), "plays is 0"),
        (json!({"id": "c", "action": "credit", "plays": -1}), "-1"),
        (json!({"id": "d", "action": "dance"}), "dance"),
        (json!({"action": "credit", "plays": 1}), "id"),
    ] {
        let result = send(command.clone());
        assert_eq!((&result["id"], &result["ok"]), (&command["id"], &json!(false)));
        assert!(result["reason"].as_str().unwrap().contains(reason), "{result}");
    }
    let status = site.status();
    assert_eq!((&status["credits"], &status["totals"]["remote_credits"]), (&json!(5), &json!(5)));
}

#[test]
fn a_change_at_the_cabinet_shows_as_drift_until_a_higher_version_and_can_be_locked_out() {
    let broker = Broker::running();
    let site = Site::new(&broker.fleet_table());
    let reported = broker.subscribe("settings/reported");
    let _daemon = site.start();
    site.cabinetd(&["service", "set", "pricing.price=150", "grip.supply_volts=46"]).ok();
    let report = reported.until("the drift", |report| report.get("drift").is_some());
    assert_eq!(report["drift"], json!({"pricing.price": 150}));

    broker.publish("settings/desired", json!({"version": 1, "settings": {}, "locked": ["pricing"]}), true);
    let report = reported.until("version 1", |report| report["version"] == 1);
    assert_eq!((report.get("drift"), &report["settings"]["pricing"]["price"]), (None, &json!(100)));
    assert_eq!(report["settings"]["grip"]["supply_volts"], 46, "calibration is the cabinet's own");
    assert!(site.cabinetd(&["service", "set", "pricing.price=1"]).failed().contains("locked by the fleet"));
}

#[test]
fn an_edit_of_the_config_costs_only_the_fleets_value_that_no_longer_fits() {
    let broker = Broker::running();
    let site = Site::new(&broker.fleet_table());
    let daemon = site.start();
    let settings = json!({"pricing": {"currency": "EUR", "price": 50}, "grip": {"strong_volts": 45}});
    broker.publish("settings/desired", json!({"version": 1, "settings": settings}), true);
    site.wait_until("version 1", |status| status["settings_version"] == 1);
    site.insert_coins(1);
    drop(daemon);

    site.configure("", &format!("{}[settings]\ngrip.supply_volts = 40", broker.fleet_table()));
    assert!(site.cabinetd(&["check"]).ok().contains("warning: a start would leave out a value"));
    let _daemon = site.start();
    let report =
        broker.subscribe("settings/reported").until("the refusal", |report| report["rejected"]["version"] == 1);
    assert_eq!((&report["version"], &report["settings"]["grip"]["strong_volts"]), (&json!(0), &json!(35)));
    let status = site.status();
    assert_eq!(
        json!([status["alerts"], status["currency"], status["price"], status["credits"]]),
        json!([["settings_refused"], "EUR", 50, 2])
    );
}
