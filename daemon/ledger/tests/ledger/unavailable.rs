//! A damaged journal, while sled is sound but cannot be used.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::{Card, Faults};
use clawfleet_ledger::store::{Change, Pair, Store, StoreError};
use clawfleet_ledger::{Ledger, Parts, Reader};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::trouble::Trouble::LedgerRepaired;

use crate::till::{DAY, START, Till, coin, entries, segments, small, verify};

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

    fn open(&mut self, wait: bool) -> Result<bool, StoreError> {
        self.card.open(wait)
    }

    fn open_copy(&mut self) -> Result<(), StoreError> {
        Err(no_space())
    }

    fn range(&mut self, from: &[u8], until: &[u8], limit: usize) -> Result<Vec<Pair>, StoreError> {
        self.reads_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).map_err(|_| no_space())?;
        self.card.range(from, until, limit)
    }

    fn write(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        Store::write(&mut self.card, changes)
    }

    fn close(&mut self) {}

    fn discard(&mut self, keep_as: Option<&str>) -> io::Result<()> {
        self.card.discard(keep_as)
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
    let mut till = Till::on(&card);
    till.pay(COINS);
    till.rest();
    till.ledger.close().unwrap();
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
fn assert_whole(card: &Card, till: &mut Till, before: &[Entry]) {
    till.rest();
    let verdict = verify(card);
    assert_eq!((till.alerts(), verdict.flaws, verdict.epochs), (vec![LedgerRepaired], vec![], 1));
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
            let mut till = Till::on(&card);
            assert_eq!((till.cash(), till.alerts()), (COINS, vec![LedgerRepaired]));
            till.ledger.append(till.now, coin());
            till.ledger.maintain(till.now);
            assert!(till.ledger.commit().is_err() && files(&card) == damaged);

            card.set_faults(|now| *now = Faults::default());
            assert_eq!((till.ledger.commit().unwrap(), till.cash()), (1, COINS + 1));
            assert_whole(&card, &mut till, &before);
        }
    }
}

#[test]
fn a_start_that_loses_sled_at_any_read_stops_and_changes_nothing() {
    for damage in DAMAGES {
        let (card, before) = stopped();
        damage(&card);
        let damaged = files(&card);
        let (mut till, reads) = (0..)
            .find_map(|reads| {
                let (parts, reads_left) = limited(&card, reads);
                match Ledger::open_on(parts, small(), START) {
                    Ok(ledger) => {
                        reads_left.store(usize::MAX, Relaxed);
                        return Some((Till { ledger, now: START }, reads));
                    }
                    Err(error) => assert!(error.to_string().contains("Make room on the card"), "{error}"),
                }
                assert_eq!(files(&card), damaged);
                None
            })
            .unwrap();
        assert!(reads > 3, "it started after {reads} reads of sled");
        assert_whole(&card, &mut till, &before);
    }
}

#[test]
fn a_scrub_that_loses_sled_at_any_read_waits_for_it() {
    let mut interrupted = 0;
    for reads in 0..30 {
        let (card, before) = stopped();
        card.tamper(&segments(&card)[0], Some(b"noise".to_vec()));
        let (parts, reads_left) = limited(&card, reads);
        let mut till = Till { ledger: Ledger::open_on(parts, small(), START).unwrap(), now: START };
        for _ in 0..40 {
            let pause = till.ledger.maintain(till.now).unwrap();
            till.wait(pause);
        }
        interrupted += usize::from(till.alerts().is_empty());
        reads_left.store(usize::MAX, Relaxed);
        till.wait(DAY);
        assert_whole(&card, &mut till, &before);
    }
    assert!((5..30).contains(&interrupted), "{interrupted} scrubs lost sled before the repair");
}

#[test]
fn a_real_sled_that_is_locked_is_read_through_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Till { ledger: Ledger::open(folder.path(), small(), START).unwrap(), now: START };
    let mut till = open();
    till.pay(COINS);
    till.rest();
    till.ledger.close().unwrap();
    fs::remove_dir_all(folder.path().join("journal")).unwrap();
    let sled = File::open(folder.path().join("sled/db")).unwrap();
    sled.lock().unwrap();
    let before = fs::read(folder.path().join("sled/db")).unwrap();

    let mut till = open();
    assert_eq!((till.cash(), till.alerts()), (COINS, vec![LedgerRepaired]));
    assert!(fs::read(folder.path().join("sled/db")).unwrap() == before);
    drop(sled);
    till.rest();
    let verdict = Reader::open(folder.path()).unwrap().verify(drop);
    assert_eq!((verdict.flaws, verdict.epochs), (vec![], 1));
}
