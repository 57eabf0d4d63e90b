//! The second copy goes from layout 1 to layout 2.

use std::time::Duration;

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, Options, downgrade};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::trouble::Trouble::LedgerRepaired;

use crate::test_ledger::{DAY, START, TestLedger, archived, coins, entries, segments, small, store_keys, verify};

const COINS: u64 = 60;

/// A ledger of several segments as release 0.1.0 leaves it, and its entries.
fn layout_1(seed: u64) -> (Card, Vec<Entry>) {
    let card = Card::new(seed);
    let mut test = TestLedger::on(&card);
    test.pay(COINS);
    test.ledger.close().unwrap();
    downgrade::to_layout_1(&card, &mut card.clone()).unwrap();
    let before = entries(&card);
    (card, before)
}

fn has_chunks(card: &Card) -> bool {
    store_keys(card).iter().any(|key| !key.starts_with("ledger/"))
}

#[track_caller]
fn assert_migrated(card: &Card, before: &[Entry]) {
    assert!(!has_chunks(card) && entries(card).starts_with(before));
    assert_eq!((archived(card).len(), verify(card).flaws), (segments(card).len() - 1, vec![]));
}

/// Starts a migration, and cuts the power after this many writes. Returns whether the migration had ended by then.
fn migrate_until_power_cut(card: &Card, writes: u32) -> bool {
    card.set_faults(|faults| faults.power_fails_after = Some(writes));
    let mut test = TestLedger::on(card);
    while card.faults().power_fails_after != Some(0) && !test.ledger.is_at_rest() {
        let pause = test.ledger.maintain(test.now).unwrap();
        test.wait(pause);
    }
    card.cut_power();
    test.ledger.is_at_rest()
}

#[test]
fn the_first_boot_migrates_without_an_alert_or_a_changed_entry() {
    let (card, before) = layout_1(1);
    assert!(has_chunks(&card) && archived(&card).is_empty());
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_migrated(&card, &before);
    assert_eq!((test.cash(), test.alerts(), entries(&card)), (COINS, vec![], before));
    // Release 0.1.0 reads this field, and expects no chunks if it is 0.
    assert!(String::from_utf8(card.read("manifest").unwrap()).unwrap().contains("\"mirrored\":0,"));
}

#[test]
fn a_release_on_trial_takes_money_and_migrates_only_once_it_has_passed() {
    let (card, before) = layout_1(1);
    let chunks = store_keys(&card);
    let options = Options { keeps_formats: true, ..small() };
    let mut test = TestLedger { ledger: Ledger::open_on(card.parts(), options, START).unwrap(), now: START };
    for _ in 0..2 * COINS {
        test.pay(1);
        test.ledger.maintain(test.now);
        test.wait(Duration::from_secs(60));
    }
    assert_eq!((store_keys(&card), archived(&card).len(), test.cash()), (chunks, 0, 3 * COINS));
    assert!(!String::from_utf8(card.read("manifest").unwrap()).unwrap().contains("\"mirrored\":0,"));
    test.ledger.allow_upgrades();
    test.settle();
    assert_migrated(&card, &before);
}

#[test]
fn a_power_cut_at_any_step_raises_no_alert_and_the_next_boot_finishes() {
    for writes in 0.. {
        let (card, before) = layout_1(writes.into());
        let has_ended = migrate_until_power_cut(&card, writes);
        let mut test = TestLedger::on(&card);
        test.pay(1);
        test.settle();
        assert_eq!((test.cash(), test.alerts()), (COINS + 1, vec![]), "cut after {writes} writes");
        assert_migrated(&card, &before);
        if has_ended {
            return assert!(writes > 30);
        }
    }
}

#[test]
fn after_a_power_cut_at_any_step_the_second_copy_alone_has_every_entry() {
    for writes in 0.. {
        let (card, before) = layout_1(writes.into());
        let has_ended = migrate_until_power_cut(&card, writes);
        card.remove("journal").unwrap();
        let mut test = TestLedger::on(&card);
        test.settle();
        assert!(test.cash() == COINS && entries(&card).starts_with(&before), "cut after {writes} writes");
        if has_ended {
            break;
        }
    }
}

#[test]
fn a_segment_that_is_damaged_or_missing_is_repaired_from_the_chunks_before_they_are_deleted() {
    for (index, content) in (0..4).flat_map(|index| [(index, None), (index, Some(b"noise".to_vec()))]) {
        let (card, before) = layout_1(1);
        card.tamper(&segments(&card)[index], content);
        let mut test = TestLedger::on(&card);
        test.settle();
        assert_eq!((test.alerts(), verify(&card).repairs), (vec![LedgerRepaired], 1), "segment {index}");
        assert_migrated(&card, &before);
    }
}

#[test]
fn a_sled_of_layout_1_that_is_missing_is_reported() {
    let (card, before) = layout_1(1);
    card.tamper_with_store(|store| *store = None);
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_eq!(test.alerts(), [LedgerRepaired]);
    assert_migrated(&card, &before);
}

#[test]
fn coins_that_come_during_the_migration_get_their_second_copy() {
    let (card, before) = layout_1(1);
    let mut test = TestLedger::on(&card);
    for _ in 0..100 {
        test.pay(1);
        let pause = test.ledger.maintain(test.now).unwrap();
        test.wait(pause);
    }
    test.settle();
    assert_migrated(&card, &before);
    card.cut_power();
    card.remove("journal").unwrap();
    assert_eq!(TestLedger::on(&card).cash(), COINS + 100);
}

#[test]
fn without_room_for_all_of_it_the_migration_leaves_the_room_to_the_journal() {
    let (card, before) = layout_1(1);
    card.set_faults(|faults| faults.free_bytes = Some((4 << 20) + 1000));
    let mut test = TestLedger::on(&card);
    test.work_for(DAY);
    assert!(has_chunks(&card) && archived(&card).is_empty());
    test.pay(20);
    card.set_faults(|faults| faults.free_bytes = None);
    test.wait(DAY);
    test.settle();
    assert_eq!(test.alerts(), []);
    assert_migrated(&card, &before);
}

#[test]
fn while_the_migration_waits_for_room_new_entries_get_their_second_copy() {
    let (card, _) = layout_1(1);
    card.set_faults(|faults| faults.free_bytes = Some(1 << 20));
    let mut test = TestLedger::on(&card);
    for _ in 0..4 {
        test.pay(25);
        test.work_for(DAY);
    }
    card.cut_power();
    card.remove("journal").unwrap();
    let mut test = TestLedger::on(&card);
    test.work_for(DAY);
    assert_eq!((test.cash(), coins(&card)), (COINS + 100, COINS + 100));
}
