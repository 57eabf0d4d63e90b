//! What is stored must open in every later release, and what a later release stores must be left alone.

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, OpenError};
use clawfleet_protocol::entry::EntryHash;

use crate::test_ledger::{START, TestLedger, segments, small, verify};

/// Changes the first line that has `old`, and gives it a hash that fits. The file keeps its length.
fn reseal(card: &Card, path: &str, old: &str, new: &str) {
    let text = String::from_utf8(card.read(path).unwrap()).unwrap();
    let line = text.lines().find(|line| line.contains(old)).unwrap().trim_end();
    let body = line.rsplit_once(",\"hash\"").unwrap().0.replacen(old, new, 1);
    let sealed = format!("{body},\"hash\":\"{}\"}}", EntryHash::digest(&body));
    card.tamper(path, Some(text.replace(line, &sealed).into_bytes()));
}

#[test]
fn a_manifest_segment_or_entry_of_a_newer_format_is_refused_with_nothing_touched() {
    let segment = "journal/00000000000000000001.journal";
    for (path, old, new) in [
        ("manifest", "{\"v\":1", "{\"v\":2"),
        (segment, "{\"v\":1,\"room", "{\"v\":2,\"room"),
        (segment, "{\"v\":1,\"epoch", "{\"v\":2,\"epoch"),
    ] {
        let card = Card::new(1);
        TestLedger::on(&card).pay(1);
        reseal(&card, path, old, new);
        let before = card.changes();
        let error = Ledger::open_on(card.parts(), small(), START).unwrap_err();
        assert!(matches!(&error, OpenError::Newer { path: named, .. } if named.ends_with(path)), "{error}");
        assert_eq!(card.changes(), before);
    }
}

#[test]
fn an_entry_of_an_unknown_kind_is_kept_and_the_ledger_goes_on() {
    let card = Card::new(1);
    TestLedger::on(&card).pay(1);
    reseal(&card, "journal/00000000000000000001.journal", "\"money\",", "\"token\",");
    let mut test = TestLedger::on(&card);
    test.pay(20);
    test.settle();
    let verdict = verify(&card);
    assert_eq!((test.cash(), test.alerts(), verdict.unknown, verdict.flaws), (20, vec![], 1, vec![]));
}

#[test]
fn a_checkpoint_that_the_entries_do_not_add_up_to_fails_verification() {
    let card = Card::new(1);
    TestLedger::on(&card).pay(20);
    reseal(&card, &segments(&card)[1], "\"cash\":1", "\"cash\":9");
    assert!(verify(&card).flaws[0].to_string().contains("do not add up"));
}

#[test]
fn a_ledger_of_format_1_opens() {
    let card = Card::new(1);
    let mut segment = include_bytes!("format-1/segment").to_vec();
    segment.resize(segment.iter().position(|byte| *byte == b'\n').unwrap() + 1 + 4096, 0);
    card.tamper("journal/00000000000000000001.journal", Some(segment));
    card.tamper("manifest", Some(include_bytes!("format-1/manifest").to_vec()));
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_eq!((test.cash(), test.alerts(), verify(&card).flaws), (3, vec![], vec![]));
}
