//! What sled holds and serves, and that nothing waits for it.

use std::time::Duration;

use clawfleet_ledger::Sled;
use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::store::{Job, Store};
use clawfleet_protocol::trouble::Trouble::LedgerRepaired;

use crate::outbox::numbers;
use crate::test_ledger::{DAY, TestLedger, archived, entries, segments, store_keys, verify};

fn settled(coins: u64) -> (Card, TestLedger) {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(coins);
    test.settle();
    (card, test)
}

/// A settled ledger whose fleet has every entry, and then one more coin that is due to be sent.
fn with_a_coin_to_send() -> (Card, TestLedger) {
    let (card, mut test) = settled(3);
    test.ack(test.ledger.span().unwrap().epoch, 4).unwrap();
    test.pay(1);
    test.ledger.link_up();
    (card, test)
}

fn entry_key(seq: u64) -> String {
    format!("ledger/entry/{seq:020}")
}

#[test]
fn sled_holds_the_newest_segment_as_records_and_the_archive_holds_the_others() {
    let (card, mut test) = settled(0);
    for _ in 0..10 {
        test.pay(17);
        test.settle();
        let mut journal = segments(&card);
        let first: u64 = journal.pop().unwrap()["journal/".len()..][..20].parse().unwrap();
        let mut expected = vec![format!("ledger/books/{first:020}")];
        expected.extend((first..=test.ledger.span().unwrap().newest).map(entry_key));
        expected.push("ledger/manifest".to_owned());
        assert_eq!(store_keys(&card), expected);
        let contents = |paths: Vec<String>| paths.iter().map(|path| card.read(path).unwrap()).collect::<Vec<_>>();
        assert!(contents(archived(&card)) == contents(journal));
    }
}

#[test]
fn sled_restores_the_acknowledged_position_when_the_manifest_is_lost() {
    let (card, mut test) = with_a_coin_to_send();
    test.settle();
    card.cut_power();
    card.tamper("manifest", None);
    // The coin, and the entry that tells of the repair.
    assert_eq!(TestLedger::on(&card).ledger.unsent(), 2);
}

#[test]
fn sled_serves_the_outbox() {
    let (card, mut test) = with_a_coin_to_send();
    let reads = card.store_reads();
    let batch = test.ledger.next_batch(test.now).unwrap();
    assert_eq!((batch.entries.len(), batch.entries[0].get()), (1, entries(&card)[4].line()));
    assert_eq!(card.store_reads(), reads + 1);
}

#[test]
fn an_entry_that_sled_gives_wrongly_is_sent_from_the_journal_and_sled_is_rebuilt() {
    let (card, mut test) = with_a_coin_to_send();
    test.ledger.maintain(test.now);
    card.tamper_with_store(|store| store.as_mut().unwrap().get_mut(entry_key(5).as_bytes()).unwrap()[40] ^= 1);
    assert_eq!(test.ledger.next_batch(test.now).unwrap().entries[0].get(), entries(&card)[4].line());
    test.settle();
    assert_eq!(test.alerts(), [LedgerRepaired]);
}

#[test]
fn the_outbox_waits_200_ms_for_a_slow_sled_once_and_then_reads_the_journal() {
    let (card, mut test) = with_a_coin_to_send();
    card.set_faults(|faults| faults.store_hangs = true);
    let (epoch, mut waits) = (test.ledger.span().unwrap().epoch, Vec::new());
    for seq in [5, 6] {
        let mut waited = Duration::ZERO;
        while test.ledger.next_batch(test.now).inspect(|batch| assert_eq!(numbers(batch), [seq])).is_none() {
            let pause = test.ledger.next_send(test.now).unwrap();
            assert!(!pause.is_zero());
            test.wait(pause);
            waited += pause;
        }
        waits.push(waited.as_millis());
        test.ack(epoch, seq).unwrap();
        test.pay(1);
        test.ledger.link_up();
    }
    assert_eq!(waits, [200, 0]);
}

#[test]
fn with_sled_hung_coins_are_committed_archived_and_repaired_and_sled_catches_up_later() {
    for hangs_from_the_start in [true, false] {
        let card = Card::new(1);
        card.set_faults(|faults| faults.store_hangs = hangs_from_the_start);
        let mut test = TestLedger::on(&card);
        for paid in 0..200 {
            test.pay(1);
            for _ in 0..10 {
                let pause = test.ledger.maintain(test.now).unwrap();
                test.wait(pause.min(Duration::from_secs(1)));
            }
            card.set_faults(|faults| faults.store_hangs |= paid == 20);
        }
        assert_eq!((test.cash(), archived(&card).len()), (200, segments(&card).len() - 1));
        card.tamper(&segments(&card)[0], None);
        test.ledger.link_up();
        while test.alerts().is_empty() {
            assert!(test.ledger.next_batch(test.now).is_none());
            let pause = test.ledger.maintain(test.now).unwrap();
            test.wait(pause);
        }
        assert_eq!(verify(&card).flaws, []);

        card.set_faults(|faults| faults.store_hangs = false);
        test.wait(DAY);
        test.settle();
        assert!(store_keys(&card).contains(&entry_key(test.ledger.span().unwrap().newest)));
    }
}

#[test]
fn entries_that_wait_for_a_sync_do_not_wear_the_card() {
    let folder = tempfile::tempdir().unwrap();
    let mut sled = Sled::new(folder.path());
    let mut log_after_write = |key: u8, durable| {
        sled.submit(Job::Write { pairs: vec![(vec![key], vec![1; 300])], durable }).into_result().unwrap();
        std::fs::read(folder.path().join("sled/db")).unwrap()
    };
    let synced = log_after_write(0, true);
    assert!((1..50).all(|key| log_after_write(key, false) == synced));
    assert!(log_after_write(50, true) != synced);
}
