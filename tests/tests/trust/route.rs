//! A route as the manual sets it up: `broker-config`, Mosquitto on real TLS, the hub, `enroll` and real daemons.

use std::fs;
use std::process::Command;

use clawfleet_hub::control::commands::{Instruction, SendCommand};
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_tests::{Broker, Daemon, Office, Postgres, Ran, Site, built, free_port, repository, run, wait_for};
use serde_json::{Value, json};

use crate::problem;

/// The channels that a cabinet writes, and those that it reads.
pub const UP: [&str; 6] = ["status", "telemetry", "ledger", "settings/reported", "command/result", "plugin/want"];
pub const DOWN: [&str; 4] = ["command", "settings/desired", "ledger/ack", "plugin/chunk"];

pub struct Route {
    pub office: Office,
    broker: Broker,
    password_port: u16,
}

impl Route {
    pub fn new(database: Option<&str>) -> Self {
        let (mut broker, password_port) = (Broker::stopped(), free_port());
        let mut office = Office::stopped(broker.port, database);
        office.flags[0] = format!("--broker=mqtts://127.0.0.1:{}", broker.port);
        let mut command = Command::new(built("clawfleet"));
        command.args(["broker-config", "--data=hub", "--install-dir=hub/mosquitto", "--fleet=demo", "--hubs=2"]);
        command.args(["--host=127.0.0.1", "--bind=127.0.0.1"]).current_dir(office.path(""));
        run(command.args([format!("--port={}", broker.port), format!("--password-port={password_port}")])).ok();
        // Started by root, it would otherwise become a user who may not read the keys.
        let config = fs::read_to_string(office.path("hub/mosquitto/clawfleet.conf")).unwrap();
        fs::write(broker.config(), format!("user root\n{config}")).unwrap();
        broker.start();
        office.start();
        fs::write(office.path("mock.toml"), "[hardware]\nplugin = \"mock\"\nsocket = \"mock.sock\"\ntravel_ms = 200\n")
            .unwrap();
        Self { office, broker, password_port }
    }

    fn enroll(&self, id: &str, flags: &[&str]) -> Site {
        self.office
            .clawfleet(&[&["enroll", id, "--data=hub", "--rules=open", "--template=mock.toml"], flags].concat())
            .ok();
        let (site, folder) = (Site::new(""), self.office.path("cabinets").join(id));
        run(Command::new("cp").arg("-rT").args([&folder, &site.path("")])).ok();
        fs::remove_dir_all(folder).unwrap();
        site
    }

    /// Returns the last command that it says to run on the broker's machine.
    fn revoke(&self, id: &str) -> Value {
        let revoked: Value =
            serde_json::from_str(&self.office.clawfleet(&["revoke", id, "--data=hub", "--json"]).ok()).unwrap();
        revoked["commands"][1].clone()
    }

    pub fn restart_broker(&mut self) {
        self.broker.stop();
        self.broker.start();
    }

    /// `mosquitto_pub` or `mosquitto_sub` with what a cabinet's folder holds.
    fn client(&self, program: &str, id: &str, site: &Site) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-V", "5", "-q", "1", "--cafile", "ca.crt"]).current_dir(site.path(""));
        match fs::read_to_string(site.path("password")) {
            Ok(password) => command.args(["-p", &self.password_port.to_string(), "-u", id, "-P", password.trim()]),
            Err(_) => {
                command.args(["-p", &self.broker.port.to_string(), "--cert", "cabinet.crt", "--key", "cabinet.key"])
            }
        };
        command
    }

    fn publish(&self, id: &str, site: &Site, topic: &str, flags: &[&str]) -> Ran {
        let topic = format!("clawfleet/v1/demo/{topic}");
        run(self.client("mosquitto_pub", id, site).args(["-t", &topic, "-n"]).args(flags))
    }

    pub fn can_log_in(&self, id: &str, site: &Site) -> bool {
        self.publish(id, site, &format!("{id}/telemetry"), &[]).code == Some(0)
    }
}

/// Waits until a coin and a credit have each gone all the way.
#[track_caller]
pub fn syncs(office: &Office, id: &str, site: &Site) {
    let before = office.wait_until(id, "it to connect", |found| found.cabinet.online).cabinet.totals;
    site.insert_coins(1);
    let credit = SendCommand::new(id, Instruction::Credit);
    office.client().run(&SendCommand { plays: Some(1), ..credit }).unwrap();
    office.wait_until(id, "its coin and its credit", |found| {
        let added = found.cabinet.totals.since(&before);
        (added.cash.0, added.remote_credits) == (100, 1)
    });
    site.wait_until("the hub's acknowledgement", |status| status["health"]["unsent_entries"] == 0);
}

fn connections(daemon: &Daemon) -> usize {
    daemon.log().matches("connected to mqtts").count()
}

#[test]
fn one_cabinets_certificate_or_password_can_neither_read_nor_write_anothers_topics() {
    let mut route = Route::new(None);
    let site = route.enroll("mall-07", &[]);
    let others = [("mall-08", route.enroll("mall-08", &[])), ("mall-09", route.enroll("mall-09", &["--password"]))];
    route.restart_broker();
    let daemon = site.start();
    syncs(&route.office, "mall-07", &site);
    // The hub's settings are retained, so a subscriber gets at once all that it may read.
    for id in ["mall-08", "mall-09"] {
        route.office.clawfleet(&["set", id, "pricing.price=200"]).ok();
    }
    route.office.clawfleet(&["set", "mall-07", "pricing.price=300", "--wait"]).ok();
    // Filters are answered in order, so its own comes first only if none of the others gave anything.
    let first_read = |route: &Route, id, site| {
        let filters = ["mall-07/#", "+/status", "+/settings/reported", &format!("{id}/settings/desired")];
        let filters = filters.into_iter().flat_map(|filter| ["-t".to_owned(), format!("clawfleet/v1/demo/{filter}")]);
        run(route.client("mosquitto_sub", id, site).args(filters).args(["-C", "1", "-F", "%t"])).ok()
    };
    let is_refused =
        |route: &Route, id, site, topic: &str| route.publish(id, site, topic, &[]).stderr.contains("Not authorized");
    for (id, other) in &others {
        assert_eq!(first_read(&route, id, other), format!("clawfleet/v1/demo/{id}/settings/desired\n"));
        for channel in UP.iter().chain(&DOWN) {
            assert!(is_refused(&route, id, other, &format!("mall-07/{channel}")), "{id} wrote {channel}");
            assert_eq!(is_refused(&route, id, other, &format!("{id}/{channel}")), DOWN.contains(channel), "{channel}");
        }
        for client_id in ["mall-07", "demo:mall-07", "@office"] {
            route.publish(id, other, &format!("{id}/telemetry"), &["-i", client_id]).ok();
        }
    }
    let as_office = route.publish("mall-08", &others[0].1, "mall-07/command", &["-u", "@office", "-P", "x"]);
    assert!(as_office.stderr.contains("Not authorized"), "{as_office:?}");
    assert!(!route.can_log_in("@office", &others[1].1));
    syncs(&route.office, "mall-07", &site);
    assert_eq!(site.status()["health"]["refused_messages"], 0, "none of it reached the cabinet");
    assert_eq!(connections(&daemon), 1, "nobody took its place");

    // The same probes get through an ACL that allows them.
    fs::write(route.office.path("hub/mosquitto/acl"), "pattern readwrite #\n").unwrap();
    route.broker.reload();
    for (id, other) in &others {
        wait_for("the open ACL", || (!is_refused(&route, id, other, "mall-07/command")).then_some(()));
        assert!(first_read(&route, id, other).contains("/mall-07/"));
    }
    // And a client id does throw a cabinet off a broker that lets clients choose theirs.
    let config = fs::read_to_string(route.broker.config()).unwrap();
    fs::write(route.broker.config(), config.replace("use_username_as_clientid true", "")).unwrap();
    route.restart_broker();
    wait_for("it to come back", || (connections(&daemon) == 2).then_some(()));
    route.publish("mall-08", &others[0].1, "mall-08/telemetry", &["-i", "demo:mall-07"]).ok();
    wait_for("it to be thrown off and come back", || (connections(&daemon) == 3).then_some(()));
}

#[test]
fn a_revoked_certificate_is_shut_out_for_good_and_its_id_can_be_enrolled_again() {
    let mut route = Route::new(None);
    let (stolen, other) = (route.enroll("mall-07", &[]), route.enroll("mall-08", &[]));
    let thief = stolen.start();
    syncs(&route.office, "mall-07", &stolen);

    assert_eq!(route.revoke("mall-07"), "sudo systemctl restart mosquitto");
    stolen.insert_coins(5);
    // Why it asks for a restart: a reload refuses new connections, and leaves the one that is open.
    let sign = route.enroll("mall-09", &["--password"]);
    route.broker.reload();
    wait_for("the reload", || route.can_log_in("mall-09", &sign).then_some(()));
    assert!(!route.can_log_in("mall-07", &stolen) && stolen.status()["health"]["fleet_connected"] == true);
    route.restart_broker();
    problem(&stolen, "has been revoked");
    assert!(route.can_log_in("mall-08", &other));
    let held = route.office.client().run(&GetCabinet { cabinet: "mall-07".to_owned() }).unwrap().cabinet;
    assert_eq!((held.revoked, held.online, held.totals.cash.0), (true, false, 100));

    let new = route.enroll("mall-07", &[]);
    route.restart_broker();
    assert!(!route.can_log_in("mall-07", &stolen));
    let _daemon = new.start();
    syncs(&route.office, "mall-07", &new);
    assert_eq!(connections(&thief), 1);
}

#[test]
fn a_password_works_after_a_reload_and_a_reload_cuts_off_a_revoked_one() {
    let route = Route::new(None);
    let (site, other) = (route.enroll("mall-07", &["--password"]), route.enroll("mall-08", &[]));
    assert!(!site.path("cabinet.key").exists() && !route.can_log_in("mall-07", &site));
    route.broker.reload();
    let daemons = [site.start(), other.start()];
    syncs(&route.office, "mall-07", &site);
    syncs(&route.office, "mall-08", &other);

    assert_eq!(route.revoke("mall-07"), "sudo systemctl reload mosquitto");
    route.broker.reload();
    problem(&site, "does not accept this cabinet's password");
    syncs(&route.office, "mall-08", &other);
    assert_eq!(connections(&daemons[1]), 1, "a reload leaves the others connected");
}

#[test]
fn two_hubs_stay_connected_side_by_side_and_one_can_be_revoked() {
    let postgres = Postgres::running();
    let mut route = Route::new(Some(&postgres.database()));
    let (mut second, tls) = (Office::stopped(0, None), route.office.path("hub/tls"));
    let files = [("ca", "ca.crt"), ("certificate", "office-2.crt"), ("key", "office-2.key")];
    second.flags = route.office.flags.clone();
    second.flags.extend(files.map(|(flag, name)| format!("--{flag}={}", tls.join(name).display())));
    second.start();
    let log = |office: &Office| office.hub.as_ref().unwrap().log();
    wait_for("both hubs", || {
        [&route.office, &second].iter().all(|hub| log(hub).contains("connected to")).then_some(())
    });
    let site = route.enroll("mall-07", &[]);
    let _daemon = site.start();
    // Batches go to each in turn.
    (0..4).for_each(|_| syncs(&route.office, "mall-07", &site));
    assert!(!log(&route.office).contains("no connection") && !log(&second).contains("no connection"));

    route.revoke("@office-2");
    route.restart_broker();
    wait_for("the second hub to be refused", || log(&second).contains("has been revoked").then_some(()));
    assert!(!second.client().run(&GetFleet {}).unwrap().broker_connected);
    syncs(&route.office, "mall-07", &site);
}

#[test]
fn an_enrolled_cabinet_connects_although_its_clock_is_years_behind() {
    let route = Route::new(None);
    let site = route.enroll("mall-07", &[]);
    let mut build = Command::new("cc");
    build
        .args(["-shared", "-fPIC", "-o"])
        .args([site.path("clock.so"), repository().join("tests/plugins/stale_clock.c")]);
    run(&mut build).ok();
    let mut command = site.command(&["run"]);
    let _daemon = site.spawn(command.env("LD_PRELOAD", site.path("clock.so")).env("STALE_CLOCK", site.config()));
    let status = site.wait_until("the connection", |status| status["health"]["fleet_connected"] == true);
    assert_eq!(status["health"]["clock_synced"], json!(false));

    // Nor does the broker's clock matter, from 2001 to 2100.
    for time in ["1000000000", "4102444800"] {
        let mut verify = Command::new("openssl");
        verify.args([
            "verify",
            "-x509_strict",
            "-crl_check",
            "-CAfile",
            "ca.crt",
            "-CRLfile",
            "revoked.crl",
            "-attime",
            time,
        ]);
        verify.current_dir(route.office.path("hub/mosquitto")).args(["-purpose", "sslclient"]);
        run(verify.arg(site.path("cabinet.crt"))).ok();
    }
}
