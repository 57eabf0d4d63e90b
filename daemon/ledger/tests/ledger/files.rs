//! On real files, with real sled.

use std::fs;
use std::path::Path;

use clawfleet_ledger::{Ledger, Reader};
use clawfleet_protocol::trouble::Trouble;

use crate::test_ledger::{START, TestLedger, small};

fn open(folder: &Path) -> TestLedger {
    TestLedger { ledger: Ledger::open(folder, small(), START).unwrap(), now: START }
}

fn with_coins(coins: u64) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut test = open(folder.path());
    test.pay(coins);
    test.settle();
    test.ledger.close().unwrap();
    folder
}

#[test]
fn coins_outlast_a_restart_and_a_reader_sees_them_meanwhile() {
    let folder = with_coins(40);
    let mut test = open(folder.path());
    test.pay(2);
    test.settle();
    assert_eq!((test.cash(), test.alerts()), (42, vec![]));
    let reader = Reader::open(folder.path()).unwrap();
    assert_eq!(&reader.latest().unwrap().0, test.ledger.books());
    assert_eq!(reader.verify(drop).flaws, []);
    let boots: Vec<_> = reader.entries(41).map(|entry| entry.unwrap().envelope().boot).collect();
    assert_eq!(boots, [1, 2, 2]);
}

#[test]
fn each_copy_is_rebuilt_from_the_other() {
    let folder = with_coins(40);
    for copy in ["journal", "sled", "journal", "archive", "journal"] {
        fs::remove_dir_all(folder.path().join(copy)).unwrap();
        let mut test = open(folder.path());
        test.settle();
        assert_eq!((test.cash(), test.alerts()), (40, vec![Trouble::LedgerRepaired]));
        test.ledger.close().unwrap();
        assert_eq!(Reader::open(folder.path()).unwrap().verify(drop).flaws, []);
    }
}

#[test]
fn a_sled_that_was_cut_off_while_opening_opens_without_an_alert() {
    let folder = with_coins(5);
    fs::write(folder.path().join("sled/snap.0000000000001000.generating"), "half").unwrap();
    let mut test = open(folder.path());
    test.settle();
    assert_eq!(test.alerts(), []);
}

#[test]
fn whatever_sled_makes_of_a_flipped_bit_it_ends_up_whole() {
    let mut repairs = 0;
    for round in 0..24 {
        let folder = with_coins(9);
        let file = folder.path().join("sled/db");
        let mut bytes = fs::read(&file).unwrap();
        let used = bytes.iter().rposition(|byte| *byte != 0).unwrap();
        bytes[round * round * used / 600] ^= 1 << (round % 8);
        fs::write(file, bytes).unwrap();
        let mut test = open(folder.path());
        test.settle();
        repairs += test.ledger.take_notes().len();
        test.ledger.close().unwrap();
        fs::remove_dir_all(folder.path().join("journal")).unwrap();
        assert_eq!(open(folder.path()).cash(), 9, "round {round}");
    }
    assert!(repairs > 10);
}
