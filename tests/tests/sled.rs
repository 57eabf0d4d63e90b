//! The real daemon, with a real sled that hangs or is on a card that is full or read-only.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::fs;
use std::process::Command;

use clawfleet_tests::{LoopCard, SCRUBBED, Site, run, wait_for};
use serde_json::json;

fn every_entry_comes_back(set_unwritable: fn(&LoopCard, bool)) {
    let (site, card) = (Site::new(""), LoopCard::new(24, "defaults"));
    site.configure(&card.data_dir_line(), "");
    let mut daemon = site.start();
    site.insert_coins(3);
    daemon.terminate();
    let before = site.entries();
    fs::remove_dir_all(card.path().join("data/ledger/journal")).unwrap();
    set_unwritable(&card, true);

    // The temporary folder is on the card too, as it is on a Pi.
    let _daemon = site.spawn(site.command(&["run"]).env("TMPDIR", card.path()));
    let status = site.wait_until("the fault", |status| status["faults"] == json!(["ledger_unwritable"]));
    assert_eq!((&status["totals"]["cash"], &status["coin_inhibit"]), (&json!(300), &json!(true)));

    set_unwritable(&card, false);
    let status = site.wait_until("service", |status| status["state"] == "idle" && status["faults"] == json!([]));
    assert_eq!((&status["credits"], &status["alerts"]), (&json!(3), &json!(["ledger_repaired"])));
    site.cabinetd(&["ledger", "verify"]).ok();
    let after = site.entries();
    assert!(after.starts_with(&before) && after.iter().all(|entry| entry["epoch"] == before[0]["epoch"]));
}

#[test]
fn a_journal_that_is_lost_on_a_full_card_is_rebuilt_from_sled() {
    every_entry_comes_back(LoopCard::set_full);
}

#[test]
fn a_journal_that_is_lost_on_a_read_only_card_is_rebuilt_from_sled() {
    every_entry_comes_back(LoopCard::set_read_only);
}

#[test]
fn with_sled_hung_a_coin_gives_credit_a_game_is_played_and_the_daemon_stops() {
    let site = Site::new("");
    assert!(site.start().terminate().success());
    // sled reads its newest snapshot as it opens, and opening a named pipe waits for a writer that never comes.
    let pipe = site.path("data/ledger/sled/snap.7FFFFFFFFFFFFFFF");
    run(Command::new("mkfifo").arg(&pipe)).ok();
    let mut daemon = site.start();
    let threads = format!("/proc/{}/task", daemon.process.0.id());
    let waits_for_the_pipe = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("wchan"))
            .is_ok_and(|at| at.contains("wait_for_partner") || at.contains("fifo_open"))
    };
    wait_for("sled to hang", || fs::read_dir(&threads).unwrap().flatten().any(waits_for_the_pipe).then_some(()));

    site.insert_coins(2);
    let status = site.play();
    assert_eq!((&status["credits"], &status["totals"]["plays"], &status["faults"]), (&json!(1), &json!(1), &json!([])));
    assert!(daemon.terminate().success());

    let _ = fs::remove_file(pipe);
    let daemon = site.start();
    wait_for("the scrub", || daemon.log().contains(SCRUBBED).then_some(()));
    assert_eq!(site.status()["totals"]["cash"], 200);
    site.cabinetd(&["ledger", "verify"]).ok();
}
