//! Power cuts during the download, the switch and the trial. `CLAWFLEET_UPDATE_CUTS` says how many.
//!
//! A cut is made as in `tests/power_cuts.rs`, and coins go in just before each one.

use std::fs;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use clawfleet_tests::{Counts, LoopCard, MockSocket, TIMEOUT, number, share_out, wait_for};
use fastrand::Rng;
use serde_json::Value;

use crate::{GOOD, Route, padding};

/// The card has room for three of these, beside the 64 MiB that an update leaves free.
const RELEASE_BYTES: usize = 1_500_000;

struct Cabinet {
    route: Route,
    card: LoopCard,
    /// The most cash that has been shown, and the most that can have gone in.
    shown: u64,
    offered: u64,
    /// How many updates have been ordered. Each one is a rollout.
    ordered: usize,
}

impl Cabinet {
    fn new() -> Self {
        let card = LoopCard::new(112, "defaults");
        let mut route = Route::stopped(&card.data_dir_line(), (1, 20));
        route.boot();
        Self { route, card, shown: 0, offered: 0, ordered: 0 }
    }

    fn state(&self) -> Value {
        let text = fs::read_to_string(self.card.path().join("data/releases/state.json")).unwrap_or_default();
        serde_json::from_str::<Value>(text.lines().next().unwrap_or_default()).unwrap_or_default()["state"].clone()
    }

    /// What the card shows of the update that is under way.
    fn phase(&self) -> &'static str {
        let (state, label) = (self.state(), self.ordered.to_string());
        let downloads = fs::read_dir(self.card.path().join("data/releases/download")).map_or(0, Iterator::count);
        match state["trial"]["starts"].as_u64() {
            _ if state["current"]["label"] == label => "after the trial",
            Some(0) => "during the switch",
            Some(_) if self.route.site.try_status().is_none() => "during the switch",
            Some(_) => "during the trial",
            None if downloads > 0 => "during the download",
            None => "before the download",
        }
    }

    fn boot(&mut self) {
        let site = &self.route.site;
        let mut daemon = site.spawn(&mut site.command(&["run"]));
        let status = wait_for("the daemon to boot", || {
            assert_eq!(daemon.process.0.try_wait().unwrap(), None, "it did not boot");
            site.try_status()
        });
        let cash = status["totals"]["cash"].as_u64().unwrap();
        assert!(
            (self.shown..=self.offered).contains(&cash),
            "{} was shown, {} went in: {status}",
            self.shown,
            self.offered
        );
        assert_eq!(
            (status["credits"].as_u64(), status["alerts"].to_string().contains("ledger")),
            (Some(cash / 100), false)
        );
        (self.route.daemon, self.shown, self.offered) = (Some(daemon), cash, cash);
    }

    /// Every second release differs little from the one before it, and so comes as a delta.
    fn order_next(&mut self) {
        if self.ordered > 0 {
            self.route.clawfleet(&format!("rollout watch {}", self.ordered)).ok();
        }
        if self.ordered > 2 {
            self.route.clawfleet(&format!("release remove {}", self.ordered - 2)).ok();
        }
        self.ordered += 1;
        self.route.add(&self.ordered.to_string(), GOOD, &padding(self.ordered as u64 / 2, RELEASE_BYTES));
        self.route.clawfleet(&format!("release install mall-07 {}", self.ordered)).ok();
    }

    /// A daemon that is switching does not answer, and may miss the coin as it would without power.
    fn offer_coin(&mut self) {
        let site = &self.route.site;
        if let Ok(stream) = UnixStream::connect(site.path("mock.sock")) {
            self.offered += 100;
            MockSocket::from(stream).ask("pulse coin1 6 6 1");
        }
    }

    fn cut(&mut self, trial: u64, counts: &mut Counts) {
        let (mut random, started) = (Rng::with_seed(trial), Instant::now());
        if self.ordered == 0 || self.phase() == "after the trial" {
            self.order_next();
        }
        let phases =
            ["before the download", "during the download", "during the switch", "during the trial", "after the trial"];
        let place = |phase| phases.iter().position(|other| *other == phase).unwrap();
        let aim = (place(self.phase()) + random.usize(..2)).clamp(1, phases.len() - 1);
        while place(self.phase()) < aim {
            assert!(
                started.elapsed() < TIMEOUT,
                "the update does not go on: {}",
                self.route.clawfleet("rollout").stdout
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        self.offer_coin();
        std::thread::sleep(Duration::from_micros(random.u64(..400_000) >> random.u8(..8)));
        self.shown =
            self.route.site.try_status().map_or(self.shown, |status| status["totals"]["cash"].as_u64().unwrap());
        *counts.entry(format!("cuts {}", self.phase())).or_default() += 1;
        self.route.daemon = None;
        // A release on trial ends a moment after its launcher.
        wait_for("the release to end", || self.route.site.try_status().is_none().then_some(()));
        self.card.cut_power();
        self.boot();
    }
}

#[test]
fn it_always_boots_loses_no_coin_and_finishes_every_update() {
    let cuts = number("CLAWFLEET_UPDATE_CUTS").unwrap_or(16);
    let counts = share_out(cuts, if cuts > 100 { 3 } else { 1 }, |trials, counts| {
        let mut cabinet = Cabinet::new();
        trials.iter().for_each(|trial| cabinet.cut(*trial, counts));
        let Cabinet { route, ordered, shown, .. } = &cabinet;
        route.clawfleet(&format!("rollout watch {ordered}")).ok();
        let recorded = Vec::from_iter(
            route.updates().iter().map(|update| format!("{} {}", update["release"]["label"], update["failure"])),
        );
        assert_eq!(recorded, Vec::from_iter((1..=*ordered).map(|label| format!("\"{label}\" null"))));
        route.assert_whole(shown / 100);
        counts.extend([("updates".to_owned(), *ordered as u64), ("coins".to_owned(), shown / 100)]);
    });
    println!("{cuts} power cuts held: {counts:#?}");
}
