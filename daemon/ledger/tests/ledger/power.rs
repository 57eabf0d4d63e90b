//! Power cuts and failing writes.

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_protocol::event::Event;

use crate::test_ledger::{DAY, TestLedger, coin, entries, segments, verify};

#[test]
fn a_power_cut_at_any_step_loses_no_committed_coin_and_raises_no_alert() {
    let mut torn = 0;
    for seed in 0..400 {
        let card = Card::new(seed);
        card.set_faults(|faults| faults.power_fails_after = Some(seed as u32 % 80));
        let (mut test, mut committed, mut offered) = (TestLedger::on(&card), 0, 0);
        while card.faults().power_fails_after != Some(0) {
            (0..3).for_each(|_| test.ledger.append(test.now, coin()));
            offered += 3;
            committed += test.ledger.commit().unwrap_or(0) as u64;
            test.wait(DAY);
            test.ledger.maintain(test.now);
        }
        card.cut_power();
        let mut test = TestLedger::on(&card);
        assert!((committed..=offered).contains(&test.cash()), "seed {seed}");
        test.pay(1);
        test.settle();
        let verdict = verify(&card);
        assert_eq!((test.alerts(), verdict.flaws), (vec![], vec![]), "seed {seed}");
        assert_eq!(&verdict.books, test.ledger.books());
        torn += verdict.epochs - 1;
    }
    assert!(torn > 10, "only {torn} cuts tore a commit");
}

#[test]
fn a_failed_commit_is_tried_again_with_the_same_numbers() {
    for seed in 0..50 {
        let card = Card::new(seed);
        let mut test = TestLedger::on(&card);
        card.set_faults(|faults| faults.failing_percent = 20);
        for paid in 0..30 {
            test.ledger.append(test.now, coin());
            let committed = loop {
                assert_eq!(test.cash(), paid, "a coin counted before it was durable");
                if let Ok(committed) = test.ledger.commit() {
                    break committed;
                }
            };
            assert_eq!(committed, 1);
        }
        card.set_faults(|faults| faults.failing_percent = 0);
        card.cut_power();
        let verdict = verify(&card);
        assert_eq!((verdict.entries, verdict.epochs, verdict.flaws), (31, 1, vec![]), "seed {seed}");
    }
}

#[test]
fn a_read_only_card_opens_shows_its_books_and_still_sends() {
    let card = Card::new(1);
    TestLedger::on(&card).pay(5);
    card.set_faults(|faults| faults.read_only = true);
    let mut test = TestLedger::on(&card);
    test.ledger.append(test.now, coin());
    assert!(test.ledger.commit().is_err());
    test.ledger.link_up();
    assert_eq!((test.cash(), test.ledger.next_batch(test.now).unwrap().entries.len()), (5, 6));

    card.set_faults(|faults| faults.read_only = false);
    assert_eq!((test.ledger.commit().unwrap(), test.cash()), (1, 6));
}

#[test]
fn a_ledger_that_is_begun_on_a_full_card_starts_once_there_is_room() {
    let card = Card::new(1);
    card.set_faults(|faults| faults.full = true);
    let mut test = TestLedger::on(&card);
    assert_eq!(test.ledger.span(), None);
    card.set_faults(|faults| faults.full = false);
    test.pay(1);
    assert!(matches!(entries(&card)[0].event(), Ok(Event::Epoch { parent: None, .. })));
}

#[test]
fn a_commit_is_one_write_and_one_sync_and_an_idle_ledger_writes_nothing() {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    let before = card.changes();
    test.pay(1);
    assert_eq!(card.changes() - before, 2);

    test.pay(40);
    test.settle();
    let before = card.changes();
    test.wait(2 * DAY);
    test.settle();
    assert_eq!(card.changes(), before);
}

#[test]
fn a_queue_longer_than_a_segment_is_committed_whole() {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    (0..1000).for_each(|_| test.ledger.append(test.now, coin()));
    assert_eq!(test.ledger.commit().unwrap(), 1000);
    card.cut_power();
    assert_eq!((TestLedger::on(&card).cash(), verify(&card).flaws), (1000, vec![]));
    assert!(segments(&card).iter().all(|path| card.read(path).unwrap().len() < 80_000));
}
