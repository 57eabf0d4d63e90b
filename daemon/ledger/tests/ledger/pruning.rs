//! Old history goes, and only when that is safe.

use clawfleet_ledger::memory::Card;
use clawfleet_protocol::event::Event;

use crate::outbox::numbers;
use crate::test_ledger::{DAY, TestLedger, archived, reader, segments, verify};

/// 60 coins, and `days` later.
fn aged(days: u32, acked: u64, written_synced: bool) -> (Card, TestLedger) {
    let card = Card::new(1);
    let mut test = TestLedger { now: clawfleet_protocol::entry::Stamp::default(), ..TestLedger::on(&card) };
    if written_synced {
        test.now = crate::test_ledger::START;
    }
    test.ledger.append(test.now, Event::Credit { id: "a".into(), plays: 1, author: "b".into(), reason: String::new() });
    test.ledger.commit().unwrap();
    test.pay(60);
    test.now = crate::test_ledger::START;
    test.ack(test.ledger.span().unwrap().epoch, acked).unwrap();
    test.wait(days * DAY);
    (card, test)
}

fn oldest_when_settled(mut test: TestLedger) -> u64 {
    test.settle();
    test.ledger.span().unwrap().oldest
}

#[test]
fn nothing_is_pruned_that_is_young_or_unsent_or_dated_by_an_unset_clock() {
    assert_eq!(oldest_when_settled(aged(29, 62, true).1), 1);
    assert_eq!(oldest_when_settled(aged(31, 5, true).1), 1);
    assert_eq!(oldest_when_settled(aged(31, 62, false).1), 1);
    let (_, mut unsynced_now) = aged(31, 62, true);
    unsynced_now.now.synced = false;
    assert_eq!(oldest_when_settled(unsynced_now), 1);
    assert!((2..=41).contains(&oldest_when_settled(aged(31, 40, true).1)));
}

#[test]
fn a_pruned_ledger_keeps_its_totals_verifies_and_can_be_rebuilt_from_the_second_copy() {
    let (card, mut test) = aged(31, 62, true);
    test.settle();
    let books = test.ledger.books().clone();
    test.ledger.close().unwrap();
    assert_eq!((segments(&card).len(), archived(&card).len()), (1, 0));
    let (verdict, checkpoint) = (verify(&card), reader(&card).checkpoint().unwrap().unwrap());
    assert_eq!((verdict.flaws, verdict.books), (vec![], books));
    assert_eq!(checkpoint.books.totals.cash.0 + verdict.entries, 60);

    segments(&card).iter().for_each(|path| card.tamper(path, None));
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_eq!((test.cash(), verify(&card).flaws), (60, vec![]));
}

#[test]
fn a_fleet_that_is_behind_the_oldest_entry_gets_the_checkpoint_without_command_ids() {
    let (_, mut test) = aged(31, 62, true);
    test.settle();
    let span = test.ledger.span().unwrap();
    test.ack(span.epoch, 3).unwrap();
    test.ledger.link_up();
    let batch = test.ledger.next_batch(test.now).unwrap();
    assert_eq!(numbers(&batch)[0], span.oldest);
    let checkpoint = batch.checkpoint.unwrap();
    assert_eq!((checkpoint.after.seq, checkpoint.books.totals.remote_credits), (span.oldest - 1, 1));
    assert_eq!(checkpoint.books.commands, Default::default());
}

#[test]
fn pruning_goes_on_when_a_full_card_has_no_room_for_the_next_segment() {
    // One of these lengths leaves the newest segment so full that the next one is wanted.
    for length in (0..).step_by(64) {
        let (card, mut test) = aged(0, 62, true);
        test.settle();
        card.set_faults(|faults| faults.full = true);
        let reason = "x".repeat(length);
        test.ledger.append(test.now, Event::Credit { id: "b".into(), plays: 1, author: "b".into(), reason });
        if test.ledger.commit().is_err() {
            return assert!(length > 0);
        }
        test.wait(DAY * 40);
        test.work_for(DAY * 2);
        assert!(test.ledger.span().unwrap().oldest > 1, "after an entry of {length} more bytes");
    }
}
