//! Looking after a real daemon from the office: its log, its PINs, its broker, its calibration and its health.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::fs;

use clawfleet_hub::control::remote::GetCommissioning;
use clawfleet_protocol::commissioning::Movement;
use clawfleet_protocol::message::Action;
use clawfleet_tests::{Broker, Daemon, Office, Proxy, Ran, Signer, Site, free_port, get, metric, wait_for};
use serde_json::json;

const CABINET: &str = "mall-07";

struct Route {
    daemon: Option<Daemon>,
    site: Site,
    office: Office,
    broker: Broker,
}

impl Route {
    fn open(tables: &str) -> Self {
        let broker = Broker::running();
        let office = Office::running(broker.port, None);
        let site = Site::new(&format!("{tables}\n{}", office.fleet_table(broker.port)));
        let mut route = Self { daemon: None, site, office, broker };
        route.boot();
        route
    }

    /// It follows a power cut.
    fn boot(&mut self) {
        self.daemon = None;
        self.daemon =
            Some(self.site.spawn(self.site.command(&["run"]).env("CABINETD_SYSTEM_ROOT", self.site.path("system"))));
        self.site.wait_until("the hub to have its boot", |now| {
            now["state"] == "idle" && now["health"]["unsent_entries"] == 0
        });
    }

    #[track_caller]
    fn clawfleet(&self, line: &str) -> Ran {
        self.office.clawfleet(&Vec::from_iter(line.split(' ')))
    }
}

#[test]
fn the_log_outlasts_a_power_cut_follows_its_level_and_can_be_read_when_the_cabinet_is_offline() {
    let mut route = Route::open("");
    let connections = |route: &Route| route.clawfleet("logs mall-07").ok().matches("connected to mqtt").count();
    assert_eq!(connections(&route), 1);
    let file = route.site.path("data/log/current");
    wait_for("the line to be on the card", || fs::read_to_string(&file).ok()?.contains("connected to").then_some(()));
    route.boot();
    assert_eq!((connections(&route), route.clawfleet("logs mall-07 -n 2").ok().lines().count()), (2, 2));

    route.clawfleet("set mall-07 cabinet.log_level=error --wait").ok();
    route.broker.stop();
    route.broker.start();
    route.site.insert_coins(1);
    route.office.wait_until(CABINET, "it to come back", |seen| seen.cabinet.totals.cash.0 == 100);
    assert_eq!(connections(&route), 2);

    route.daemon = None;
    route.office.wait_until(CABINET, "it to be offline", |seen| !seen.cabinet.online);
    let offline = route.clawfleet("logs mall-07");
    assert!(offline.stdout.contains("connected to") && offline.failed().contains("has been offline since"));
}

#[test]
fn a_pin_from_the_office_replaces_the_configs_outlasts_a_boot_and_is_removed_with_one_command() {
    let mut route = Route::open("[[staff]]\nname = \"from the file\"\npin = \"4821\"");
    let delivered = |route: &Route| {
        wait_for("the PINs", || route.clawfleet("staff --json").ok().contains("\"waiting\":[]").then_some(()))
    };
    let collect = |route: &Route, pin: &str| route.site.cabinetd(&["service", "collect", "--pin", pin.trim()]);
    let pin = route.clawfleet("staff add 林").ok();
    delivered(&route);
    assert!(collect(&route, "4821").failed().contains("wrong"));
    route.boot();
    collect(&route, &pin).ok();
    assert!(route.site.entries().iter().any(|entry| entry["kind"] == "collection" && entry["author"] == "林"));
    let quoted = format!("\"{}\"", pin.trim());
    assert!(route.site.snapshot().values().all(|file| !String::from_utf8_lossy(file).contains(&quoted)));

    route.clawfleet("staff remove 林").ok();
    delivered(&route);
    for pin in [&pin, "4821"] {
        collect(&route, pin).failed();
    }
    route.site.cabinetd(&["service", "collect"]).failed();
}

#[test]
fn a_new_broker_is_kept_only_if_the_hub_answers_there() {
    let mut route = Route::open("[update]\nconnect_s = 5");
    let (without_hub, other_name) = (Broker::running(), Proxy::to(route.broker.port));
    for port in [free_port(), without_hub.port] {
        let undone = route.clawfleet(&format!("set-broker mall-07 mqtt://127.0.0.1:{port} --wait"));
        assert!(undone.stdout.contains("so the cabinet went back") && undone.code == Some(1), "{undone:?}");
    }
    assert!(route.clawfleet("set-broker mall-07 mqtts://127.0.0.1:1 --wait").stdout.contains("only the config file"));
    route.clawfleet(&format!("set-broker fleet mqtt://127.0.0.1:{} --wait", other_name.port)).ok();
    route.boot();
    route.site.insert_coins(1);
    route.office.wait_until(CABINET, "the coin", |seen| seen.cabinet.totals.cash.0 == 100);
    assert!(route.daemon.unwrap().log().contains(&format!("connected to mqtt://127.0.0.1:{}", other_name.port)));
}

#[test]
fn calibration_from_the_office_is_the_cabinets_own_and_outlasts_new_settings() {
    let mut route = Route::open("");
    let shown = |route: &Route| route.site.cabinetd(&["service", "settings", "grip.supply_volts"]).ok();
    route.clawfleet("calibrate mall-07 grip.supply_volts=44 --reason measured --wait").ok();
    route.clawfleet("set mall-07 game.seconds=20 --wait").ok();
    route.boot();
    assert!(shown(&route).contains("44"));
    assert!(route.clawfleet("calibrate mall-07 grip.supply_volts=20 --wait").failed().contains("refused"));
    route.clawfleet("calibrate mall-07 --unset grip.supply_volts --wait").ok();
    assert!(shown(&route).contains("48"));
    assert_eq!(route.office.client().run(&GetCommissioning { cabinet: CABINET.to_owned() }).unwrap().watched, None);
}

#[test]
fn health_is_reported_where_the_system_offers_it() {
    let port = free_port();
    let mut route = Route::open(&format!("[metrics]\nlisten = \"127.0.0.1:{port}\""));
    assert!(
        !get(port, "/metrics").1.contains("\ncabinet_temperature_celsius")
            && !route.clawfleet("show mall-07").ok().contains("°C")
    );
    for (name, text) in [
        ("sys/class/thermal/thermal_zone0/temp", "81500\n"),
        ("sys/class/hwmon/hwmon1/name", "rpi_volt\n"),
        ("sys/class/hwmon/hwmon1/in0_lcrit_alarm", "1\n"),
        ("proc/self/net/wireless", "Inter-|\n face |\n wlan0: 0000   7.  -103.  -256  0\n"),
    ] {
        let path = route.site.path("system").join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    route.boot();
    let has_all =
        |alerts: String| ["overheating", "under_voltage", "weak_signal"].iter().all(|kind| alerts.contains(kind));
    wait_for("the alerts", || has_all(route.clawfleet("alerts --json").ok()).then_some(()));
    assert!(route.clawfleet("show mall-07").ok().contains("81 °C, supply too low, signal 10%"));
    let page = get(port, "/metrics").1;
    assert_eq!(
        ["temperature_celsius", "under_voltage", "signal_percent"]
            .map(|name| metric(&page, &format!("cabinet_{name}"))),
        [81, 1, 10]
    );
}

/// The fleet's key signs these itself, as a stolen hub could.
#[test]
fn the_cabinet_itself_refuses_a_movement_without_permission_or_after_its_deadline() {
    let mut fleet = Signer::start();
    let site = Site::new(&fleet.fleet_table());
    let _daemon = site.start();
    fleet.next_link();
    let send = |action: Action| {
        let mut command = json!(action);
        command["id"] = fastrand::u64(..).to_string().into();
        let result = fleet.command(command);
        if result["ok"] == true { json!("ok") } else { result["code"].clone() }
    };
    let grip_test = |by_ms| send(Action::Move { movement: Movement::GripTest, by_ms });
    let hold_button = || site.mock().step("pulse grab 3300 50");

    send(Action::Watch { seconds: 600 });
    hold_button();
    assert_eq!(grip_test(u64::MAX >> 12), "movement_not_allowed", "a player can hold the button too");
    site.mock().step("on service");
    site.wait_until("service mode", |now| now["state"] == "service");
    assert_eq!(grip_test(u64::MAX >> 12), "movement_not_allowed");
    hold_button();
    assert_eq!(grip_test(1), "too_late");
    site.mock().step("pulse grab 50 50");
    assert_eq!(grip_test(u64::MAX >> 12), "movement_not_allowed");
    hold_button();
    assert_eq!(grip_test(u64::MAX >> 12), "ok");
}
