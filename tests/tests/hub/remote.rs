//! Staff PINs, logs and health.

use clawfleet_hub::Role;
use clawfleet_hub::control::commands::ListCommands;
use clawfleet_hub::control::remote::{
    AddStaff, Calibrate, FetchLog, GetLog, ListStaff, MoveCabinet, NewStaffPin, RemoveStaff,
};
use clawfleet_protocol::topic::Channel;
use serde_json::json;

use crate::fleet::{Fleet, admin};

on_both!(
    pins_follow_a_move_a_new_card_and_a_removal_while_offline,
    a_manager_of_one_site_changes_only_the_pins_of_that_site,
    a_log_hides_the_time_at_another_site,
    health_alerts_open_once_and_clear_at_a_milder_value,
    odds_and_movements_need_more_than_a_technicians_word,
);

fn owner(fleet: &mut Fleet, cabinet: &str, pin: &str) -> Option<String> {
    fleet.cabinet(cabinet).pins.as_ref()?.owner_of(pin).map(str::to_owned)
}

fn pins_follow_a_move_a_new_card_and_a_removal_while_offline(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.place("a", "Mall", "UTC");
    fleet.place("b", "Pier", "UTC");
    let kim = fleet.ok::<AddStaff>(json!({"name": "Kim", "sites": ["Mall"]})).pin;
    fleet.pass(5);
    assert_eq!((owner(&mut fleet, "a", &kim).as_deref(), &fleet.cabinet("b").pins), (Some("Kim"), &None));
    let hash = fleet.cabinet("a").pins.as_ref().unwrap().staff[0].hash.to_string();
    let readable = format!("{} {:?}", json!(fleet.ok::<ListCommands>(json!({}))), fleet.cabinet("a").lines());
    assert!(readable.contains("staff") && !readable.contains(&hash));

    // The table returns to one that the cabinet has just had.
    let lee = fleet.ok::<AddStaff>(json!({"name": "Lee"})).pin;
    fleet.pass(5);
    assert_eq!(owner(&mut fleet, "b", &lee).as_deref(), Some("Lee"));
    fleet.cabinet("b").disconnect();
    fleet.ok::<RemoveStaff>(json!({"name": "lee"}));
    fleet.pass(5);
    assert_eq!((owner(&mut fleet, "a", &lee), fleet.ok::<ListStaff>(json!({})).waiting), (None, vec!["b".to_owned()]));
    fleet.pass(60 * 86_400);
    ["a", "b"].iter().for_each(|name| fleet.connect(name));
    fleet.pass(5);
    assert_eq!(fleet.cabinet("b").pins.as_ref().unwrap().staff, []);

    fleet.place("a", "Pier", "UTC");
    fleet.place("b", "Mall", "UTC");
    fleet.pass(5);
    fleet.add("b", "b");
    fleet.pass(5);
    assert_eq!((owner(&mut fleet, "a", &kim), owner(&mut fleet, "b", &kim).as_deref()), (None, Some("Kim")));
    let new = fleet.ok::<NewStaffPin>(json!({"name": "Kim"})).pin;
    fleet.pass(5);
    assert_eq!((owner(&mut fleet, "b", &kim), owner(&mut fleet, "b", &new).as_deref()), (None, Some("Kim")));
}

fn a_manager_of_one_site_changes_only_the_pins_of_that_site(database: Option<String>) {
    let fleet = Fleet::new(database, &["a", "b"]);
    fleet.place("a", "Mall", "UTC");
    fleet.place("b", "Pier", "UTC");
    for (name, sites) in [("Both", json!(["Mall", "Pier"])), ("Everywhere", json!([])), ("Far", json!(["Pier"]))] {
        fleet.ok::<AddStaff>(json!({"name": name, "sites": sites}));
    }
    let manager = fleet.limited(Role::Manager, "Mall");
    for sites in [json!([]), json!(["Pier"])] {
        assert!(fleet.ask::<AddStaff>(&manager, json!({"name": "Near", "sites": sites})).is_err());
    }
    fleet.ask::<AddStaff>(&manager, json!({"name": "Near", "sites": ["Mall"]})).unwrap();
    let listed = fleet.ask::<ListStaff>(&manager, json!({})).unwrap().staff;
    let listed = Vec::from_iter(listed.iter().map(|it| json!([it.name, it.sites, it.may_change])));
    assert_eq!(
        json!(listed),
        json!([["Both", ["Mall"], false], ["Everywhere", null, false], ["Near", ["Mall"], true]])
    );
    for name in ["Both", "Everywhere", "Far"] {
        assert!(fleet.ask::<NewStaffPin>(&manager, json!({"name": name})).is_err());
        assert!(fleet.ask::<RemoveStaff>(&manager, json!({"name": name})).is_err());
    }
    assert!(fleet.refused::<AddStaff>(json!({"name": " NEAR "})).contains("the name NEAR is in use"));
}

fn a_log_hides_the_time_at_another_site(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    fleet.pass(7200);
    fleet.place("a", "Pier", "UTC");
    fleet.pass(7200);
    let id = fleet.ok::<FetchLog>(json!({"cabinet": "a"})).id;
    let lines = ["2027-01-01T01:00:00Z at the mall", "2027-01-01T03:00:00Z at the \u{1b}pier"];
    fleet.inject(
        "a",
        Channel::CommandResult,
        json!({"id": id, "ok": true, "log": lines.join("\n")}).to_string().as_bytes(),
    );
    let read = |by| fleet.ask::<GetLog>(&by, json!({"cabinet": "a"})).map(|log| log.lines);
    assert_eq!(read(admin()).unwrap().len(), 2);
    assert_eq!(read(fleet.limited(Role::Technician, "Pier")).unwrap(), ["2027-01-01T03:00:00Z at the  pier"]);
    assert!(
        read(fleet.limited(Role::Technician, "Mall")).is_err() && read(fleet.limited(Role::Viewer, "Pier")).is_err()
    );
}

fn health_alerts_open_once_and_clear_at_a_milder_value(database: Option<String>) {
    // Of hubs that share a database, only the one that has its broker gives the cabinets' figures.
    let (has_figures, mut fleet) = (database.is_none(), Fleet::new(database, &["a"]));
    let mut report = |degrees: i64, is_low: bool, mib: i64, percent: i64| {
        let health =
            json!({"temperature_c": degrees, "under_voltage": is_low, "disk_free_mib": mib, "signal_percent": percent});
        fleet.cabinet("a").report_health(health);
        fleet.pass(10);
        (fleet.open_alerts().join(", "), fleet.hub.metrics(&admin()).unwrap())
    };
    assert_eq!(report(79, false, 200, 15).0, "");
    let (alerts, metrics) = report(80, true, 199, 14);
    assert_eq!(alerts, "a low_disk, a overheating, a under_voltage, a weak_signal");
    for (name, value) in [("temperature_celsius", 80), ("under_voltage", 1), ("signal_percent", 14)] {
        let line = format!("clawfleet_cabinet_{name}{{cabinet=\"a\",site=\"\"}} {value}\n");
        assert_eq!(metrics.contains(&line), has_figures, "{metrics}");
    }
    assert_eq!(report(75, false, 299, 24).0, "a low_disk, a overheating, a weak_signal");
    assert_eq!(report(74, false, 300, 25).0, "");
}

fn odds_and_movements_need_more_than_a_technicians_word(database: Option<String>) {
    let fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    let technician = fleet.limited(Role::Technician, "Mall");
    let calibrate =
        |set| fleet.ask::<Calibrate>(&technician, json!({"cabinet": "a", "set": set})).map_err(|error| error.message);
    calibrate(json!({"motion.x_reversed": true})).unwrap();
    assert!(calibrate(json!({"motion.x_travel_ms": 900})).unwrap_err().contains("manager"));
    assert!(calibrate(json!({"pricing.price": 1})).unwrap_err().contains("not a key of the calibration"));
    assert!(
        fleet
            .refused::<MoveCabinet>(json!({"cabinet": "a", "movement": "grip_test"}))
            .contains("nobody at the cabinet")
    );
}
