//! Updates of the real daemon through a real hub.
//!
//! A release here is a script that starts the workspace's `cabinetd`, so that each can go wrong in its own way.
//!
//! - `installing`: releases that work. `undoing`: those that do not. `trust`: those that must never run.
//! - `power_cuts`: cuts at any point of an update.

#![allow(clippy::unwrap_used)]

mod installing;
mod power_cuts;
mod trust;
mod undoing;

use std::fs;

use clawfleet_tests::{Broker, Daemon, Office, Proxy, Ran, Site, built, number};
use serde_json::Value;

const CABINET: &str = "mall-07";

/// `CLAWFLEET_REAL_TIMES=1` leaves a trial its real length, in place of these few seconds.
fn trial_seconds() -> (u64, u64) {
    if number("CLAWFLEET_REAL_TIMES") == Some(1) { (90, 60) } else { (4, 10) }
}

struct Route {
    daemon: Option<Daemon>,
    site: Site,
    office: Office,
    /// Between the cabinet and the broker.
    proxy: Proxy,
    broker: Broker,
}

impl Route {
    /// `top` goes at the top of the cabinet's config.
    fn stopped(top: &str, (trial_s, connect_s): (u64, u64)) -> Self {
        let broker = Broker::running();
        let (office, proxy) = (Office::running(broker.port, None), Proxy::to(broker.port));
        office.clawfleet(&["release", "keygen", "keys"]).ok();
        let key = fs::read_to_string(office.path("keys/release.pub")).unwrap();
        let update =
            format!("[update]\ntrusted_keys = [{:?}]\ntrial_s = {trial_s}\nconnect_s = {connect_s}", key.trim());
        let site = Site::new("");
        site.configure(top, &format!("[settings]\nmoney.coin1.gap_ms = 5\n{}{update}", office.fleet_table(proxy.port)));
        Self { daemon: None, site, office, proxy, broker }
    }

    /// With a cabinet that holds 3 games of credit.
    fn open() -> Self {
        let mut route = Self::stopped("", trial_seconds());
        route.boot();
        route.site.insert_coins(3);
        route
    }

    fn boot(&mut self) {
        self.daemon = None;
        self.daemon = Some(self.site.start());
        self.site.wait_until("the hub to have its boot", |now| now["health"]["unsent_entries"] == 0);
    }

    #[track_caller]
    fn clawfleet(&self, line: &str) -> Ran {
        self.office.clawfleet(&Vec::from_iter(line.split(' ')))
    }

    /// Signs a script as `LABEL.bundle`. `$DAEMON` in it is the real program. Each run adds a line to `LABEL.runs`.
    fn sign(&self, label: &str, script: &str, padding: &str, keys: &str) {
        let (daemon, runs) = (built("cabinetd"), self.office.path(&format!("{label}.runs")));
        let program = format!("#!/bin/sh\nDAEMON={daemon:?}\necho \"$1\" >>{runs:?}\n{script}\nexit\n{padding}");
        fs::write(self.office.path(label), program).unwrap();
        self.clawfleet(&format!(
            "release sign {label} --key {keys}/release.key --version {label} --out {label}.bundle"
        ))
        .ok();
    }

    fn add(&self, label: &str, script: &str, padding: &str) {
        self.sign(label, script, padding, "keys");
        self.clawfleet(&format!("release add {label}.bundle")).ok();
    }

    fn runs(&self, label: &str) -> usize {
        fs::read_to_string(self.office.path(&format!("{label}.runs"))).unwrap_or_default().lines().count()
    }

    /// It may take longer than other commands, so it has no limit of the harness's.
    fn install(&self, label: &str) -> Ran {
        let output = self
            .office
            .command(&["release", "install", CABINET, label, "--wait", "--report-within=400"])
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), stdout, stderr }
    }

    /// `release` in `clawfleet cabinets --json`.
    fn release(&self) -> Value {
        serde_json::from_str::<Value>(&self.clawfleet("cabinets --json").ok()).unwrap()[0]["release"].clone()
    }

    fn updates(&self) -> Vec<Value> {
        self.site.entries().into_iter().filter(|entry| entry["kind"] == "update").collect()
    }

    /// The cabinet still has its credit, takes a coin, and has a ledger that is whole and that the hub has.
    #[track_caller]
    fn assert_whole(&self, credits: u64) {
        let status = self.site.wait_until("it to be idle", |now| now["state"] == "idle");
        assert_eq!((status["credits"].as_u64(), &status["alerts"]), (Some(credits), &serde_json::json!([])));
        self.site.insert_coins(1);
        let cash = self.site.status()["totals"]["cash"].as_u64().unwrap();
        let seen = self.office.wait_until(CABINET, "the coin", |seen| seen.cabinet.totals.cash.0 == cash);
        assert_eq!(seen.open_findings, []);
        self.site.cabinetd(&["ledger", "verify"]).ok();
    }
}

const GOOD: &str = "exec \"$DAEMON\" \"$@\"";

/// Text that does not compress much, and is the same for one seed.
fn padding(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect()
}
