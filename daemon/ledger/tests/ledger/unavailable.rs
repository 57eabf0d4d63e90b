//! A damaged journal, while sled is sound but cannot be used.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::{Card, Faults};
use clawfleet_ledger::store::{Job, Reply, Store, StoreError};
use clawfleet_ledger::{Ledger, Parts, Reader, downgrade};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::trouble::Trouble::LedgerRepaired;

use crate::test_ledger::{DAY, START, TestLedger, coin, entries, segments, small, verify};

const COINS: u64 = 30;

/// The card's store, which is unavailable after a number of reads. No copy of it can be made.
#[derive(Debug)]
struct LimitedStore {
    card: Card,
    reads_left: Arc<AtomicUsize>,
}

fn no_space() -> StoreError {
    io::Error::from(io::ErrorKind::StorageFull).into()
}

impl Store for LimitedStore {
    fn exists(&self) -> bool {
        self.card.exists()
    }

    fn submit(&mut self, job: Job) -> Reply {
        let is_refused = match job {
            Job::Read(_) => self.reads_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err(),
            Job::UseCopy => true,
            _ => false,
        };
        if is_refused { Reply::ready(Err(no_space())) } else { self.card.submit(job) }
    }
}

fn limited(card: &Card, reads: usize) -> (Parts, Arc<AtomicUsize>) {
    let reads_left = Arc::new(AtomicUsize::new(reads));
    let store = Box::new(LimitedStore { card: card.clone(), reads_left: reads_left.clone() });
    (Parts { store, ..card.parts() }, reads_left)
}

/// A card after a clean stop, and its entries.
fn stopped() -> (Card, Vec<Entry>) {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(COINS);
    test.settle();
    test.ledger.close().unwrap();
    let before = entries(&card);
    (card, before)
}

/// Each of these makes a start ask sled for help.
const DAMAGES: [fn(&Card); 4] = [
    |card| card.tamper(segments(card).last().unwrap(), None),
    |card| card.tamper(segments(card).last().unwrap(), Some(b"noise".to_vec())),
    |card| card.tamper("manifest", None),
    |card| segments(card).iter().for_each(|path| card.tamper(path, None)),
];

fn files(card: &Card) -> BTreeMap<String, Vec<u8>> {
    card.paths().into_iter().map(|path| (path.clone(), card.read(&path).unwrap())).collect()
}

#[track_caller]
fn assert_whole(card: &Card, test: &mut TestLedger, before: &[Entry]) {
    test.settle();
    let verdict = verify(card);
    assert_eq!((test.alerts(), verdict.flaws, verdict.epochs), (vec![LedgerRepaired], vec![], 1));
    assert!(entries(card).starts_with(before));
}

#[test]
fn a_start_on_a_full_or_read_only_card_has_every_entry_and_repairs_once_it_can_write() {
    for faults in [Faults { full: true, ..Faults::default() }, Faults { read_only: true, ..Faults::default() }] {
        for damage in DAMAGES {
            let (card, before) = stopped();
            damage(&card);
            let damaged = files(&card);
            card.set_faults(|now| *now = faults);
            let mut test = TestLedger::on(&card);
            assert_eq!((test.cash(), test.alerts()), (COINS, vec![LedgerRepaired]));
            test.ledger.append(test.now, coin());
            test.ledger.maintain(test.now);
            assert!(test.ledger.commit().is_err() && files(&card) == damaged);

            card.set_faults(|now| *now = Faults::default());
            assert_eq!((test.ledger.commit().unwrap(), test.cash()), (1, COINS + 1));
            assert_whole(&card, &mut test, &before);
        }
    }
}

#[test]
fn a_start_that_loses_sled_at_any_read_stops_and_changes_nothing() {
    for damage in DAMAGES {
        let (card, before) = stopped();
        damage(&card);
        let damaged = files(&card);
        let (mut test, reads) = (0..)
            .find_map(|reads| {
                let (parts, reads_left) = limited(&card, reads);
                match Ledger::open_on(parts, small(), START) {
                    Ok(ledger) => {
                        reads_left.store(usize::MAX, Relaxed);
                        return Some((TestLedger { ledger, now: START }, reads));
                    }
                    Err(error) => assert!(error.to_string().contains("Make room on the card"), "{error}"),
                }
                assert_eq!(files(&card), damaged);
                None
            })
            .unwrap();
        assert!(reads > 3, "it started after {reads} reads of sled");
        assert_whole(&card, &mut test, &before);
    }
}

#[test]
fn a_scrub_that_loses_sled_at_any_read_waits_for_it() {
    let mut interrupted = 0;
    for reads in 0..10 {
        let (card, before) = stopped();
        // In layout 1, sled has the only second copy of an older segment.
        downgrade::to_layout_1(&card, &mut card.clone()).unwrap();
        card.tamper(&segments(&card)[0], Some(b"noise".to_vec()));
        let (parts, reads_left) = limited(&card, reads);
        let mut test = TestLedger { ledger: Ledger::open_on(parts, small(), START).unwrap(), now: START };
        for _ in 0..40 {
            let pause = test.ledger.maintain(test.now).unwrap_or_default();
            test.wait(pause);
        }
        interrupted += usize::from(test.alerts().is_empty());
        reads_left.store(usize::MAX, Relaxed);
        test.wait(DAY);
        assert_whole(&card, &mut test, &before);
    }
    assert!((2..10).contains(&interrupted), "{interrupted} scrubs lost sled before the repair");
}

#[test]
fn a_real_sled_that_is_locked_is_read_through_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let open = || TestLedger { ledger: Ledger::open(folder.path(), small(), START).unwrap(), now: START };
    let mut test = open();
    test.pay(COINS);
    test.settle();
    test.ledger.close().unwrap();
    fs::remove_dir_all(folder.path().join("journal")).unwrap();
    let sled = File::open(folder.path().join("sled/db")).unwrap();
    sled.lock().unwrap();
    let before = fs::read(folder.path().join("sled/db")).unwrap();

    let mut test = open();
    assert_eq!((test.cash(), test.alerts()), (COINS, vec![LedgerRepaired]));
    assert!(fs::read(folder.path().join("sled/db")).unwrap() == before);
    drop(sled);
    test.settle();
    let verdict = Reader::open(folder.path()).unwrap().verify(drop);
    assert_eq!((verdict.flaws, verdict.epochs), (vec![], 1));
}
