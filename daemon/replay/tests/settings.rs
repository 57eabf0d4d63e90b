//! What the fleet and the menu may change: locks, ceilings, and keys of a newer version.

#![allow(clippy::unwrap_used)]

use clawfleet_core::{Done, Edit, Reply, Request, Service};
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::{Options, VirtualCabinet};
use clawfleet_runtime::PolicyClient;
use serde_json::{Value, json};

fn cabinet() -> VirtualCabinet {
    VirtualCabinet::new(Options::default(), PolicyClient::in_process()).unwrap()
}

fn from_fleet(cabinet: &mut VirtualCabinet, settings: Value, locked: &[&str]) -> Reply {
    let version = cabinet.cabinet().books().in_force.layers.version + 1;
    let (layer, locked) =
        (Layer::from_any_version(&settings).unwrap(), locked.iter().map(ToString::to_string).collect());
    let request = Request::Settings {
        author: String::new(),
        edit: Edit::Fleet { version, layer, locked, plugins: Default::default() },
    };
    cabinet.request(request).unwrap()
}

fn from_menu(cabinet: &mut VirtualCabinet, set: Value, unset: &[&str]) -> Reply {
    let set = set.as_object().unwrap().clone().into_iter().collect();
    let action = Service::Settings { set, unset: unset.iter().map(ToString::to_string).collect() };
    cabinet.request(Request::Service { user: String::new(), pin: None, action }).unwrap()
}

fn running(cabinet: &VirtualCabinet, key: &str) -> Value {
    cabinet.cabinet().books().settings().get(key).unwrap()
}

#[test]
fn a_locked_key_can_be_neither_set_nor_unset() {
    let mut cabinet = cabinet();
    from_menu(&mut cabinet, json!({"motion.cord_ms": 900, "motion.x_travel_ms": 700}), &[]).unwrap();
    from_fleet(&mut cabinet, json!({}), &["motion.cord_ms"]).unwrap();
    for (set, unset) in
        [(json!({"motion.cord_ms": 50}), &[][..]), (json!({}), &["motion.cord_ms"]), (json!({}), &["motion"])]
    {
        assert_eq!(from_menu(&mut cabinet, set, unset), Err("motion.cord_ms is locked by the fleet".into()));
    }
    assert_eq!(from_menu(&mut cabinet, json!({}), &["motion.x_travel_ms"]), Ok(Done::Applied));
    assert_eq!(running(&cabinet, "motion.cord_ms"), 900);
}

#[test]
fn only_the_config_file_can_raise_the_limits_on_the_coils_heat() {
    for (key, default) in [("grip.cooling_percent", 15), ("grip.heat_budget_s", 120), ("grip.max_on_ms", 30_000)] {
        let mut cabinet = cabinet();
        for reply in [
            from_fleet(&mut cabinet, json!({key: default + 1}), &[]),
            from_menu(&mut cabinet, json!({key: default + 1}), &[]),
        ] {
            assert!(reply.unwrap_err().reason.ends_with(&format!("config file can raise it above {default}")), "{key}");
        }
        from_fleet(&mut cabinet, json!({key: default - 1}), &[]).unwrap();
        from_menu(&mut cabinet, json!({key: default}), &[]).unwrap();
        cabinet.set(key, &json!(default + 5)).unwrap();
        from_fleet(&mut cabinet, json!({key: default + 5}), &[]).unwrap();
        assert_eq!(running(&cabinet, key), default + 5);
    }
}

#[test]
fn a_stored_value_above_its_ceiling_is_left_out_with_an_alert_and_blocks_no_price_change() {
    let mut cabinet = cabinet();
    cabinet.set("grip.cooling_percent", &json!(100)).unwrap();
    from_fleet(&mut cabinet, json!({"grip.cooling_percent": 100}), &[]).unwrap();
    cabinet.set("grip.cooling_percent", &json!(20)).unwrap();
    cabinet.power_cut().unwrap();
    assert_eq!(
        (running(&cabinet, "grip.cooling_percent"), cabinet.status().alerts),
        (json!(20), vec![Trouble::SettingsRefused])
    );
    from_fleet(&mut cabinet, json!({"grip.cooling_percent": 100, "pricing.price": 250}), &[]).unwrap();
    assert_eq!([running(&cabinet, "grip.cooling_percent"), running(&cabinet, "pricing.price")], [20, 250]);
}

#[test]
fn keys_and_locks_of_a_newer_version_outlive_a_boot_and_a_change_at_the_menu() {
    let mut cabinet = cabinet();
    from_fleet(&mut cabinet, json!({"pricing.price": 250, "scent.volume": 3}), &["scent"]).unwrap();
    cabinet.power_cut().unwrap();
    from_menu(&mut cabinet, json!({"game.seconds": 20}), &[]).unwrap();
    assert!(
        from_menu(&mut cabinet, json!({"scent.volume": 4}), &[]).unwrap_err().reason.contains("there is no setting")
    );
    let status = cabinet.status();
    assert_eq!((status.price.0, status.settings_version, status.alerts), (250, 1, vec![]));
    assert_eq!(cabinet.cabinet().books().in_force.layers.unknown_names(), ["locked.scent", "scent.volume"]);
}

#[test]
fn a_document_with_a_new_price_is_taken_without_its_value_above_a_ceiling_and_the_alert_lasts() {
    let mut cabinet = cabinet();
    for price in [200, 300] {
        from_fleet(&mut cabinet, json!({"grip.heat_budget_s": 300, "pricing.price": price}), &[]).unwrap();
        assert_eq!([running(&cabinet, "grip.heat_budget_s"), running(&cabinet, "pricing.price")], [120, price]);
        assert!(cabinet.status().details[&Trouble::SettingsRefused].starts_with("grip.heat_budget_s is 300"));
    }
    from_fleet(&mut cabinet, json!({"pricing.price": 300}), &[]).unwrap();
    assert_eq!(cabinet.status().alerts, []);
}
