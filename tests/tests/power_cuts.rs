//! Power cuts of the real daemon, on ext4 on a loop device. `CLAWFLEET_CUTS` says how many.
//!
//! A cut is SIGKILL, and then going on from a copy of the device that was taken while it was mounted. That loses all
//! that was not synced. It tears no write; the simulator does that.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use clawfleet_ledger::disk::Folder;
use clawfleet_ledger::{Reader, Sled, downgrade};
use clawfleet_protocol::entry::Entry;
use clawfleet_tests::{Counts, Daemon, History, LoopCard, SCRUBBED, Site, number, run, share_out, wait_for};
use fastrand::Rng;
use serde_json::Value;

struct Cabinet {
    site: Site,
    card: LoopCard,
    /// The most cash that has been shown, and the most that can have gone in.
    shown: u64,
    offered: u64,
    boot_time: Duration,
}

fn total(status: &Value, name: &str) -> u64 {
    status["totals"][name].as_u64().unwrap()
}

impl Cabinet {
    fn new() -> Self {
        let (site, card) = (Site::new(""), LoopCard::new(24, "defaults"));
        site.configure(&card.data_dir_line(), "[settings]\ngame.watch_ms = 1000\nmoney.coin1.gap_ms = 5");
        Self { site, card, shown: 0, offered: 0, boot_time: Duration::from_millis(30) }
    }

    fn spawn(&self) -> Daemon {
        self.site.spawn(&mut self.site.command(&["run"]))
    }

    /// Boots, and checks the books against what was shown before the cut.
    fn boot(&mut self) -> Daemon {
        let (started, mut daemon) = (Instant::now(), self.spawn());
        wait_for("the daemon to boot", || {
            assert_eq!(daemon.process.0.try_wait().unwrap(), None, "it did not boot");
            self.site.try_status()
        });
        self.boot_time = started.elapsed();
        let status = self.check();
        (self.shown, self.offered) = (total(&status, "cash"), total(&status, "cash"));
        daemon
    }

    fn check(&self) -> Value {
        self.site.sync();
        let status = self.site.status();
        let (cash, charged) = (total(&status, "cash"), total(&status, "plays") - total(&status, "free_plays"));
        assert!(
            (self.shown..=self.offered).contains(&cash),
            "{} was shown, {} went in: {status}",
            self.shown,
            self.offered
        );
        assert_eq!(cash, 100 * (charged + status["credits"].as_u64().unwrap()), "{status}");
        assert!(!status["alerts"].to_string().contains("ledger"), "a power cut was taken for damage: {status}");
        status
    }

    /// Pours coins in, and returns just after some of them have been shown.
    fn take_coins(&mut self, random: &mut Rng) -> std::thread::JoinHandle<()> {
        let (coins, mut mock) = (random.u64(1..40), self.site.mock());
        let pouring = std::thread::spawn(move || drop(mock.ask(&format!("pulse coin1 6 6 {coins}"))));
        let (goal, started) = (self.offered + 100 * random.u64(1..=coins), Instant::now());
        self.offered += 100 * coins;
        while self.shown < goal {
            assert!(started.elapsed() < clawfleet_tests::TIMEOUT, "the coins were not credited");
            self.shown = total(&self.site.try_status().unwrap(), "cash");
            std::thread::sleep(Duration::from_micros(500));
        }
        pouring
    }

    fn cut(&mut self, trial: u64, counts: &mut Counts) {
        let mut random = Rng::with_seed(trial);
        let when = if trial % 10 < 3 {
            // At any point of start-up: recovery, the voiding of a game, opening sled, or feeding it.
            let daemon = self.spawn();
            std::thread::sleep(self.boot_time.min(Duration::from_secs(1)).mul_f64(1.5 * random.f64()));
            drop(daemon);
            "cuts during start-up"
        } else {
            let (daemon, before) = (self.boot(), self.shown);
            let in_game = trial % 10 == 9 && self.site.status()["credits"] != 0;
            if in_game {
                self.site.start_game();
                self.site.mock().step("pulse grab 20 10");
            }
            let pouring = self.take_coins(&mut random);
            std::thread::sleep(Duration::from_micros(random.u64(..12_000)));
            drop(daemon);
            pouring.join().unwrap();
            *counts.entry("coins shown".to_owned()).or_default() += (self.shown - before) / 100;
            if in_game { "cuts in a game, with coins coming" } else { "cuts with coins coming" }
        };
        self.card.cut_power();
        *counts.entry(when.to_owned()).or_default() += 1;
    }
}

#[test]
fn no_credit_that_was_shown_is_lost_and_it_always_boots() {
    let cuts = number("CLAWFLEET_CUTS").unwrap_or(30);
    let counts = share_out(cuts, 3, |trials, counts| {
        let mut cabinet = Cabinet::new();
        trials.iter().for_each(|trial| cabinet.cut(*trial, counts));
        let daemon = cabinet.boot();
        wait_for("the scrub", || daemon.log().contains(SCRUBBED).then_some(()));
        cabinet.check();
        cabinet.site.cabinetd(&["ledger", "verify"]).ok();
    });
    println!("{cuts} power cuts held: {counts:#?}");
}

fn copy_folder(from: &Path, to: &Path) {
    run(Command::new("cp").arg("--recursive").arg(from).arg(to)).ok();
}

fn entries(ledger: &Path) -> Vec<Entry> {
    Reader::open(ledger).unwrap().entries(1).flatten().collect()
}

/// Cuts the power during the first boot on a ledger of layout 1, and says how far the migration had come.
fn cut_migration(cabinet: &mut Cabinet, original: &Path, trial: u64) -> &'static str {
    let (mut random, ledger) = (Rng::with_seed(trial), cabinet.card.path().join("data/ledger"));
    fs::remove_dir_all(&ledger).unwrap();
    copy_folder(original, &ledger);
    cabinet.card.sync();
    (cabinet.shown, cabinet.offered) = (0, 0);

    // The cut follows one of the migration's steps closely, however fast this machine is.
    let files = |folder| fs::read_dir(ledger.join(folder)).map_or(0, Iterator::count);
    // The migration adds a file to the archive for each segment, and one new segment to the journal.
    let steps = files("journal") + random.usize(1..=files("journal") + 1);
    let (daemon, started) = (cabinet.spawn(), Instant::now());
    while files("journal") + files("archive") < steps {
        assert!(started.elapsed() < clawfleet_tests::TIMEOUT, "the migration does not go on");
        std::thread::sleep(Duration::from_micros(200));
    }
    std::thread::sleep(Duration::from_micros(random.u64(..40_000) >> random.u8(..4)));
    drop(daemon);
    cabinet.card.cut_power();
    let manifest: Value = serde_json::from_slice(&fs::read(ledger.join("manifest")).unwrap()).unwrap();

    let (before, second_copy) = (entries(original), tempfile::tempdir().unwrap());
    let second_copy = second_copy.path().join("ledger");
    copy_folder(&ledger, &second_copy);
    fs::remove_dir_all(second_copy.join("journal")).unwrap();
    drop(History::open(&second_copy));
    assert!(entries(&second_copy).starts_with(&before), "trial {trial}: an entry had only one copy");

    let daemon = cabinet.boot();
    cabinet.take_coins(&mut random).join().unwrap();
    wait_for("the scrub", || daemon.log().contains(SCRUBBED).then_some(()));
    cabinet.check();
    assert!(entries(&ledger).starts_with(&before), "trial {trial}");
    if manifest["mirrored"] == 0 { "cuts just after the migration" } else { "cuts during the migration" }
}

#[test]
fn a_migration_that_is_cut_keeps_two_copies_of_every_entry_and_is_finished_at_the_next_boot() {
    let original = tempfile::tempdir().unwrap();
    let original = original.path().join("ledger");
    History::write(&original, 4000);
    downgrade::to_layout_1(&Folder::new(&original), &mut Sled::new(&original)).unwrap();
    let cuts = number("CLAWFLEET_CUTS").unwrap_or(30) / 5;
    let counts = share_out(cuts, 2, |trials, counts| {
        let mut cabinet = Cabinet::new();
        drop(cabinet.boot());
        for &trial in trials {
            *counts.entry(cut_migration(&mut cabinet, &original, trial).to_owned()).or_default() += 1;
        }
    });
    assert!(counts.contains_key("cuts during the migration"));
    println!("{cuts} power cuts held: {counts:#?}");
}
