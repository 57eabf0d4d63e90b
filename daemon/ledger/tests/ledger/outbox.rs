//! The cabinet's half of the sync protocol.

use std::time::Duration;

use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, Options};
use clawfleet_protocol::entry::{Entry, EntryHash, Epoch};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Ack, BATCH_BYTES, Batch};

use crate::test_ledger::{DAY, START, TestLedger, entries, segments};

pub fn numbers(batch: &Batch) -> Vec<u64> {
    batch.entries.iter().map(|line| Entry::parse(line.get().as_bytes()).unwrap().seq()).collect()
}

fn linked(coins: u64) -> (Card, TestLedger, Epoch) {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(coins);
    test.ledger.link_up();
    let epoch = test.ledger.span().unwrap().epoch;
    (card, test, epoch)
}

impl TestLedger {
    pub fn ack(&mut self, epoch: Epoch, seq: u64) -> Result<(), String> {
        self.ledger.acknowledge(Ack { epoch, seq, hash: None }, self.now)
    }

    /// Answers a batch as a hub does: with its last entry, and that entry's hash.
    fn answer(&mut self, batch: &Batch) {
        let last = Entry::parse(batch.entries.last().unwrap().get().as_bytes()).unwrap().position();
        self.ledger.acknowledge(Ack { epoch: last.epoch, seq: last.seq, hash: Some(last.hash) }, self.now).unwrap();
    }

    fn sent(&mut self) -> Vec<u64> {
        self.ledger.next_batch(self.now).as_ref().map(numbers).unwrap_or_default()
    }
}

#[test]
fn a_batch_is_sent_again_with_backoff_until_it_is_acknowledged() {
    let (_, mut test, epoch) = linked(2);
    let mut waits = Vec::new();
    for _ in 0..11 {
        assert_eq!((test.sent(), test.sent()), (vec![1, 2, 3], vec![]));
        let wait = test.ledger.next_send(test.now).unwrap();
        waits.push(wait.as_secs());
        test.wait(wait);
    }
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);

    test.sent();
    test.pay(1);
    test.wait(Duration::from_secs(5));
    assert_eq!(test.sent(), [1, 2, 3, 4], "a new entry does not wait for the backoff");
    test.ack(epoch, 3).unwrap();
    assert_eq!(test.sent(), [4]);
    test.ack(epoch, 4).unwrap();
    assert_eq!((test.ledger.unsent(), test.ledger.next_send(test.now)), (0, None));
}

#[test]
fn a_full_batch_is_given_time_to_cross_a_poor_link() {
    // A batch ends with its segment, so these must be of the usual size.
    let ledger = Ledger::open_on(Card::new(1).parts(), Options::default(), START).unwrap();
    let mut test = TestLedger { ledger, now: START };
    test.ledger.link_up();
    (0..400).for_each(|_| test.ledger.append(test.now, crate::test_ledger::coin()));
    test.ledger.commit().unwrap();
    assert!(test.sent().len() > 100);
    assert_eq!(test.ledger.next_send(test.now).unwrap().as_secs(), 4);
}

#[test]
fn nothing_is_sent_without_a_link_or_before_it_is_durable() {
    let (_, mut test, _) = linked(1);
    test.ledger.append(test.now, crate::test_ledger::coin());
    test.ledger.link_down();
    assert_eq!(test.sent(), [0; 0]);
    test.ledger.link_up();
    assert_eq!(test.sent(), [1, 2]);
}

#[test]
fn a_backlog_goes_in_bounded_batches_and_the_position_outlasts_a_restart() {
    let (card, mut test, epoch) = linked(0);
    (0..400).for_each(|_| test.ledger.append(test.now, crate::test_ledger::coin()));
    test.ledger.commit().unwrap();
    let mut received = Vec::new();
    while let Some(batch) = test.ledger.next_batch(test.now) {
        assert!(serde_json::to_vec(&batch).unwrap().len() < BATCH_BYTES + 1024);
        received.extend(numbers(&batch));
        test.ack(epoch, *received.last().unwrap()).unwrap();
    }
    assert_eq!(received, (1..=401).collect::<Vec<_>>());
    test.settle();
    card.cut_power();
    assert_eq!(TestLedger::on(&card).ledger.unsent(), 0);
}

#[test]
fn a_lower_position_rewinds() {
    let (_, mut test, epoch) = linked(3);
    test.ack(epoch, 4).unwrap();
    test.ack(epoch, 2).unwrap();
    assert_eq!(test.sent(), [3, 4]);
    test.ack(epoch, 0).unwrap();
    assert_eq!(test.sent(), [1, 2, 3, 4]);
}

#[test]
fn a_position_beyond_our_head_or_with_another_hash_starts_one_epoch_and_the_old_entries_still_go() {
    for (seq, hash) in [(9, None), (2, Some(EntryHash::ZERO))] {
        let (card, mut test, old) = linked(2);
        for _ in 0..2 {
            test.ledger.acknowledge(Ack { epoch: old, seq, hash }, test.now).unwrap_err();
        }
        let new = test.ledger.span().unwrap().epoch;
        assert!(new != old && entries(&card).len() == 4);
        test.ack(new, 0).unwrap();
        assert_eq!(test.sent(), [1, 2, 3]);
        test.ack(old, 3).unwrap();
        assert_eq!(test.ledger.next_batch(test.now).map(|batch| (batch.epoch, numbers(&batch))), Some((new, vec![4])));
    }
}

#[test]
fn a_position_in_a_strange_epoch_changes_nothing() {
    let (_, mut test, epoch) = linked(2);
    for seq in [0, 2, u64::MAX] {
        assert!(test.ack(Epoch::from_u64(7), seq).unwrap_err().contains("no epoch 0000000000000007"));
    }
    assert_eq!((test.ledger.unsent(), test.ledger.span().unwrap().epoch), (3, epoch));
}

#[test]
fn a_damaged_segment_is_repaired_before_it_is_sent() {
    let (card, mut test, _) = linked(40);
    test.settle();
    card.tamper(&segments(&card)[0], None);
    assert_eq!(test.sent(), [0; 0]);
    test.settle();
    test.wait(Duration::from_secs(1));
    assert_eq!(test.sent()[..3], [1, 2, 3]);
}

#[test]
fn a_gap_is_bridged_by_a_checkpoint() {
    let (card, mut test, epoch) = linked(40);
    let lost = segments(&card).remove(1);
    card.tamper(&lost, None);
    test.settle();
    let before = test.sent();
    test.ack(epoch, *before.last().unwrap()).unwrap();
    let batch = test.ledger.next_batch(test.now).unwrap();
    let (resumes, checkpoint) = (numbers(&batch)[0], batch.checkpoint.unwrap());
    assert!(resumes > before.len() as u64 + 1);
    assert_eq!((checkpoint.after.seq, checkpoint.books.totals.cash.0), (resumes - 1, resumes - 2));
}

#[test]
fn coins_wait_for_five_quiet_seconds_but_never_for_long_and_other_news_does_not_wait() {
    let (_, mut test, epoch) = linked(0);
    test.ack(epoch, 1).unwrap();
    test.pay(1);
    test.wait(Duration::from_secs(4));
    test.pay(1);
    assert_eq!((test.sent(), test.ledger.next_send(test.now)), (vec![], Some(Duration::from_secs(5))));
    test.ledger.append(test.now, Event::Door { open: true });
    test.ledger.commit().unwrap();
    assert_eq!(test.sent(), [2, 3, 4]);
    test.ack(epoch, 4).unwrap();

    let coins = (1..100).find(|_| {
        test.pay(1);
        test.wait(Duration::from_secs(4));
        !test.sent().is_empty()
    });
    assert_eq!(coins, Some(30), "a coin every 4 s is sent after 2 minutes");
}

#[test]
fn a_rewind_after_a_long_rest_is_answered_at_once_even_while_a_coin_is_held() {
    let (_, mut test, epoch) = linked(3);
    let batch = test.ledger.next_batch(test.now).unwrap();
    test.answer(&batch);
    test.wait(DAY);
    test.pay(1);
    test.ack(epoch, 2).unwrap();
    assert_eq!(test.sent(), [3, 4, 5]);
}

#[test]
fn a_position_that_crosses_a_batch_neither_stalls_the_outbox_nor_doubles_the_batches() {
    for stated in [0, 10, 20, 22, 40, 61] {
        let (_, mut test, epoch) = linked(60);
        test.ack(epoch, 20).unwrap();
        let mut in_flight = Vec::from_iter(test.ledger.next_batch(test.now));
        test.ack(epoch, stated).unwrap();
        let mut after = Vec::new();
        if stated == 20 {
            after = numbers(&in_flight[0]);
        }
        loop {
            in_flight.extend(test.ledger.next_batch(test.now).inspect(|batch| after.extend(numbers(batch))));
            if in_flight.is_empty() {
                break;
            }
            test.answer(&in_flight.remove(0));
        }
        assert_eq!((after, test.ledger.unsent()), ((stated + 1..=61).collect(), 0), "{stated}");
    }
}

#[test]
fn a_coin_and_its_game_go_in_one_batch_as_soon_as_the_game_ends() {
    let (_, mut test, epoch) = linked(0);
    test.ack(epoch, 1).unwrap();
    let start = r#"{"kind": "start", "funding": "paid", "grip": {"grab": 35, "lift": 9, "carry": 9}, "strong": false,
        "basis": "fixed", "settings_version": 0}"#;
    test.pay(1);
    for (seconds, event) in
        [(4, start), (30, r#"{"kind": "drop"}"#), (20, r#"{"kind": "end", "charged": true, "prizes": 0}"#)]
    {
        test.wait(Duration::from_secs(seconds));
        assert_eq!(test.sent(), [0; 0]);
        test.ledger.append(test.now, serde_json::from_str(event).unwrap());
        test.ledger.commit().unwrap();
    }
    assert_eq!(test.sent(), [2, 3, 4, 5]);
}
