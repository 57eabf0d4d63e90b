//! The lists that a cabinet and a hub show while they run: metrics, settings, faults and MQTT topics.

use std::fs;

use clawfleet_protocol::trouble::Trouble;
use clawfleet_tests::{Broker, Office, Site, free_port, get, wait_for};

use crate::fixture::{self, List};

/// Each metric with its type, and each name of a label that it has.
fn metrics(program: &str, page: &str) -> List {
    let (mut list, mut metric) = (List::new(), String::new());
    for line in page.lines().filter(|line| !line.starts_with("# HELP")) {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            metric = format!("{program} {name_and_type}");
            list.insert(metric.clone());
        } else if let Some((_, labels)) = line.split_once('{') {
            let names = labels.split("\",").filter_map(|label| Some(label.split_once('=')?.0));
            list.extend(names.map(|name| format!("{metric} label {name}")));
        }
    }
    list
}

#[test]
fn every_released_metric_is_still_exported() {
    let (broker, port) = (Broker::running(), free_port());
    let office = Office::running(broker.port, None);
    let tables = format!("[metrics]\nlisten = '127.0.0.1:{port}'\n[settings]\npayout.policy = 'feedback'\n");
    let site = Site::new(&(office.fleet_table(broker.port) + &tables));
    let _daemon = site.start();
    // The hub exports some metrics only for a cabinet that has takings, stock, a fault and an alert.
    site.insert_coins(1);
    office.wait_until("mall-07", "its coin", |it| it.cabinet.totals.cash.0 == 100 && it.cabinet.currency.is_some());
    office.clawfleet(&["stock", "set", "mall-07", "--box-holds", "400"]).ok();
    office.clawfleet(&["stock", "refill", "mall-07", "40"]).ok();
    site.start_game();
    site.mock().step("on driver_fault");
    office.wait_until("mall-07", "its fault", |it| !it.cabinet.faults.is_empty() && it.telemetry.is_some());
    wait_for("the hub's alert", || office.clawfleet(&["alerts"]).ok().contains("driver_fault").then_some(()));

    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let request =
        agent.get(format!("{}/metrics", office.url())).header("authorization", format!("Bearer {}", office.token()));
    let mut list = metrics("hub", &request.call().unwrap().body_mut().read_to_string().unwrap());
    list.extend(metrics("cabinetd", &get(port, "/metrics").1));
    fixture::check("metrics", &list);
}

#[test]
fn every_released_setting_fault_and_route_of_a_cabinet_is_still_known() {
    let port = free_port();
    let site = Site::new(&format!("[metrics]\nlisten = '127.0.0.1:{port}'\n"));
    let _daemon = site.start();
    let settings = site.cabinetd(&["service", "settings"]).ok();
    fixture::check("settings", &settings.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect());

    // The daemon lists the names, but shows a number only for an open fault. So the numbers come from its library.
    let page = get(port, "/metrics").1;
    let faults = Trouble::ALL.iter().flat_map(|trouble| ["fault", "alert"].map(|kind| (kind, trouble)));
    let faults = faults.filter(|(kind, trouble)| page.contains(&format!("cabinet_{kind}{{name=\"{trouble}\"}}")));
    fixture::check(
        "faults",
        &faults.map(|(kind, trouble)| format!("{:02} {kind} {trouble}", trouble.number())).collect(),
    );

    let served = ["/healthz", "/metrics"].into_iter().filter(|path| get(port, path).0 == 200);
    fixture::check("cabinet-routes", &served.map(|path| format!("GET {path}")).collect());
}

/// The hub subscribes to all that a cabinet publishes, and a cabinet to all that the hub publishes.
#[test]
fn every_released_topic_is_still_subscribed_to() {
    let (mut broker, folder) = (Broker::stopped(), tempfile::tempdir().unwrap());
    let log = folder.path().join("log");
    broker.add_config(&format!("user root\nlog_type subscribe\nlog_dest file {}", log.display()));
    broker.start();
    let office = Office::running(broker.port, None);
    let site = Site::new(&office.fleet_table(broker.port));
    let _daemon = site.start();
    office.wait_until("mall-07", "its settings", |it| it.reported.is_some());
    let log = fs::read_to_string(log).unwrap();
    let topics = log.lines().filter_map(|line| line.rsplit(' ').next()).map(|topic| {
        let reader = if topic.contains("/+/") { "hub" } else { "cabinet" };
        let topic =
            topic.replace("/demo/", "/<fleet>/").replace("/+/", "/<cabinet>/").replace("/mall-07/", "/<cabinet>/");
        format!("{topic} to the {reader}")
    });
    fixture::check("topics", &topics.collect());
}
