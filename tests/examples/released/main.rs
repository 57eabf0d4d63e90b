//! Runs the programs of release 0.1.0 beside today's. `tests/campaign released` builds them from git, and then runs this
//! with the folder that has them.
//!
//! - `record`: keeps what those programs send and store, for the quick form of this in `tests/tests/versions`.

#![allow(clippy::unwrap_used)]

mod record;

use std::path::{Path, PathBuf};
use std::process::Command;

use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_tests::{Broker, Daemon, Office, Site, run, wait_for};
use serde_json::{Value, json};

const SETTINGS: &str = "[settings]\ngame.watch_ms = 1000\n";

fn main() {
    let released = std::env::args_os().nth(1).map(PathBuf::from).expect("name the folder of the released programs");
    let released = released.canonicalize().unwrap();
    assert_eq!(run(Command::new(released.join("cabinetd")).arg("--version")).ok().trim(), "cabinetd 0.1.0");
    record::missing_fixtures(&released);
    old_cabinets_under_the_new_hub(&released);
    a_new_cabinet_under_the_old_hub(&released);
    println!("Release 0.1.0 and this version work together.");
}

fn start_old_daemon(released: &Path, site: &Site) -> Daemon {
    let daemon = site.spawn(Command::new(released.join("cabinetd")).args(["run", "--config"]).arg(site.config()));
    site.wait_until("it to be idle", |now| now["state"] == "idle" && now["health"]["fleet_connected"] == true);
    daemon
}

fn start_old_hub(released: &Path, broker: &Broker) -> Office {
    let mut office = Office::stopped(broker.port, None);
    office.hub = Some(Daemon::spawn(Command::new(released.join("clawfleet")).args(office.hub_command().get_args())));
    let is_ready = || office.client().run(&GetFleet {}).ok().filter(|fleet| fleet.broker_connected);
    wait_for("the old hub", || office.data().join("admin.token").exists().then(is_ready).flatten());
    office
}

/// The JSON that the released `clawfleet` prints, if it succeeds.
fn old_clawfleet(released: &Path, office: &Office, line: &str) -> Option<Value> {
    let mut command = Command::new(released.join("clawfleet"));
    command.args(line.split(' ')).env("CLAWFLEET_HUB", office.url()).env("CLAWFLEET_TOKEN", office.token());
    let ran = run(command.current_dir(office.path("")));
    (ran.code == Some(0)).then(|| serde_json::from_str(&ran.stdout).unwrap())
}

fn await_cash(office: &Office, id: &str, cash: u64) {
    office.wait_until(id, "its money", |now| now.cabinet.totals.cash.0 == cash);
}

fn old_cabinets_under_the_new_hub(released: &Path) {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let clawfleet = |line: &str| office.clawfleet(&Vec::from_iter(line.split(' '))).ok();
    let table = office.fleet_table(broker.port);
    let [mall, pier] = ["mall-07", "pier-2"].map(|id| Site::named(id, &format!("{table}{SETTINGS}")));
    // Both kinds of plugin come from files that the release built.
    mall.install_plugin(&released.join("libclawfleet_fixed.so"), "house.so");
    mall.install_plugin(&released.join("libclawfleet_mock.so"), "board.so");
    mall.edit("plugin = \"mock\"", "plugin = \"plugins/board.so\"");
    mall.edit("[settings]", "[settings]\npayout = {policy = \"house\", games = 2}");
    let [mut mall_daemon, mut pier_daemon] = [&mall, &pier].map(|site| start_old_daemon(released, site));
    [&mall, &pier].iter().for_each(|site| site.insert_coins(5));
    mall.play();
    ["mall-07", "pier-2"].iter().for_each(|id| await_cash(&office, id, 500));
    println!("Money arrives from two cabinets of 0.1.0.");

    let said = clawfleet("set fleet prize.max_ms=3000 --wait");
    assert!(said.contains("Held back from 2 cabinets"), "{said}");
    clawfleet("set fleet pricing.price=50 --wait");
    clawfleet("credit mall-07 1 --wait");
    assert_eq!([&mall, &pier].map(|site| site.status()["price"].clone()), [50, 50]);
    assert_eq!(old_clawfleet(released, &office, "cabinets --json").unwrap()[0]["settings"]["sync"], "in_sync");
    println!("prize.max_ms is held back, a price and a credit reach them, and the old `clawfleet` reads the new hub.");

    pier_daemon.terminate();
    pier.edit("pier-2", "pier-02");
    let _pier_daemon = start_old_daemon(released, &pier);
    pier.insert_coins(1);
    await_cash(&office, "pier-02", 100);
    await_cash(&office, "pier-2", 500);
    assert!(clawfleet("findings").contains("its ledger is that of pier-2"));
    println!("An id that is changed on a cabinet of 0.1.0 counts no coin twice.");

    mall_daemon.terminate();
    let before = mall.cabinetd(&["ledger", "export"]).ok();
    let _mall_daemon = mall.start();
    let upgraded = office.wait_until("mall-07", "the key that was held back", |now| {
        now.reported.as_ref().is_some_and(|reported| reported["settings"]["prize"]["max_ms"] == 3000)
    });
    assert_eq!(
        (upgraded.cabinet.software.as_str(), upgraded.cabinet.settings.held_back.len()),
        (env!("CARGO_PKG_VERSION"), 0)
    );
    let status = mall.play();
    assert_eq!(json!([status["credits"], status["totals"]["prizes"], status["alerts"]]), json!([4, 1, []]));
    assert!(mall.cabinetd(&["ledger", "export"]).ok().starts_with(&before));
    mall.cabinetd(&["ledger", "verify"]).ok();
    assert!(mall.cabinetd(&["audit"]).ok().contains("games: 2"));
    println!("The new daemon opens that data, loads those plugin files, and gets the key that was held back.");
}

fn a_new_cabinet_under_the_old_hub(released: &Path) {
    let broker = Broker::running();
    let office = start_old_hub(released, &broker);
    let site = Site::new(&format!("{}{SETTINGS}", office.fleet_table(broker.port)));
    let mut daemon = site.start();
    site.insert_coins(3);
    site.play();
    await_cash(&office, "mall-07", 300);
    old_clawfleet(released, &office, "set mall-07 pricing.price=50 --wait --json").unwrap();
    assert_eq!(old_clawfleet(released, &office, "findings --json").unwrap(), json!([]));
    println!("A new cabinet works under the hub of 0.1.0.");

    daemon.terminate();
    let _daemon = start_old_daemon(released, &site);
    assert_eq!(json!([site.status()["credits"], site.status()["price"]]), json!([2, 50]));
    println!("The daemon of 0.1.0 opens a ledger in which the new one has used nothing new.");
}
