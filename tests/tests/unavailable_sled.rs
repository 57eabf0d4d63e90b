//! The real daemon and real sled, with a damaged journal on a card that is full or read-only.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::fs;

use clawfleet_tests::{LoopCard, Site};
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
