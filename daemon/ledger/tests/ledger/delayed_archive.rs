//! The archive cannot be written, and everything else goes on.

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_protocol::trouble::Trouble::LedgerRepaired;

use crate::test_ledger::{DAY, TestLedger, archived, coins, segments, store_keys, verify};

/// Pays 100 coins over several segments, with this many of them between two rounds of background work.
fn pay_without_archive(card: &Card, at_once: u64, restarts: bool) -> TestLedger {
    card.set_faults(|faults| faults.archive_unwritable = true);
    let mut test = TestLedger::on(card);
    test.work_for(DAY / 24);
    for _ in 0..100 / at_once {
        test.pay(at_once);
        if restarts {
            card.cut_power();
            card.set_faults(|faults| faults.archive_unwritable = true);
            test = TestLedger::on(card);
        }
        test.work_for(DAY / 24);
        assert_eq!((test.ledger.unmirrored(), test.alerts()), (0, vec![]));
    }
    assert!(segments(card).len() > 3 && archived(card).is_empty());
    test
}

#[test]
fn sled_alone_has_every_entry_meanwhile() {
    for (at_once, restarts) in [1, 10, 50].into_iter().flat_map(|at_once| [(at_once, false), (at_once, true)]) {
        let card = Card::new(at_once);
        pay_without_archive(&card, at_once, restarts);
        card.cut_power();
        card.remove("journal").unwrap();
        let mut test = TestLedger::on(&card);
        test.work_for(DAY);
        assert_eq!((test.cash(), coins(&card)), (100, 100), "{at_once} at once, restarts: {restarts}");
    }
}

#[test]
fn sled_holds_one_segment_again_once_the_archive_has_caught_up() {
    let card = Card::new(1);
    let mut test = pay_without_archive(&card, 10, false);
    card.set_faults(|faults| faults.archive_unwritable = false);
    for _ in 0..40 {
        test.pay(1);
        test.work_for(DAY / 24);
    }
    let headers = store_keys(&card).iter().filter(|key| key.starts_with("ledger/books/")).count();
    assert_eq!((headers, archived(&card).len(), test.alerts()), (1, segments(&card).len() - 1, vec![]));
}

#[test]
fn the_daily_scrub_goes_on_and_repairs_from_sled() {
    let card = Card::new(1);
    let mut test = pay_without_archive(&card, 10, false);
    test.work_for(DAY * 2);
    card.tamper(&segments(&card)[1], Some(b"noise".to_vec()));
    test.work_for(DAY * 2);
    assert_eq!((test.alerts(), verify(&card).flaws, coins(&card)), (vec![LedgerRepaired], vec![], 100));
}

#[test]
fn a_segment_that_begins_while_sled_is_being_checked_is_not_taken_for_damage() {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(3);
    test.ledger.close().unwrap();
    card.set_faults(|faults| faults.archive_unwritable = true);
    let mut test = TestLedger::on(&card);
    // This step submits the check, and the next one takes in its result.
    test.ledger.maintain(test.now).unwrap();
    test.pay(15);
    test.work_for(DAY);
    assert_eq!((segments(&card).len(), test.alerts(), test.ledger.unmirrored()), (2, vec![], 0));
}
