//! A ledger with coins to put in it and a clock to move.

use std::time::Duration;

use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, Options, Reader, Verdict};
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_protocol::event::{Event, MoneyClass, Purchase};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::trouble::Trouble;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const START: Stamp = Stamp { uptime_ms: 1000, time_ms: 1_800_000_000_000, synced: true };

/// About a dozen coins to a segment.
pub fn small() -> Options {
    Options { segment_bytes: 4096, keep: 30 * DAY, ..Options::default() }
}

pub fn coin() -> Event {
    Event::Money {
        payment: None,
        input: Input::Coin1.into(),
        amount: Amount(1),
        currency: Currency::USD,
        class: MoneyClass::Cash,
        purchase: Purchase::default(),
        clicks: 0,
    }
}

pub struct TestLedger {
    pub ledger: Ledger,
    pub now: Stamp,
}

impl TestLedger {
    pub fn on(card: &Card) -> Self {
        Self { ledger: Ledger::open_on(card.parts(), small(), START).unwrap(), now: START }
    }

    pub fn pay(&mut self, coins: u64) {
        for _ in 0..coins {
            self.ledger.append(self.now, coin());
            assert_eq!(self.ledger.commit().unwrap(), 1);
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now.uptime_ms += time.as_millis() as u64;
        self.now.time_ms += time.as_millis() as i64;
    }

    /// Does the background work until there is none for an hour.
    pub fn settle(&mut self) {
        for _ in 0..100_000 {
            let pause = self.ledger.maintain(self.now).unwrap();
            if pause > Duration::from_secs(3600) {
                return assert!(self.ledger.is_at_rest());
            }
            // Real sled works on a thread of its own, in real time.
            std::thread::sleep(pause.min(Duration::from_micros(500)));
            self.wait(pause);
        }
        panic!("the background work never ends");
    }

    /// Does the background work for this long, whether or not it succeeds.
    pub fn work_for(&mut self, time: Duration) {
        let end_ms = self.now.uptime_ms + time.as_millis() as u64;
        while self.now.uptime_ms < end_ms {
            let pause = self.ledger.maintain(self.now).unwrap();
            self.wait(pause.min(Duration::from_millis(end_ms - self.now.uptime_ms)));
        }
    }

    pub fn cash(&self) -> u64 {
        self.ledger.books().totals.cash.0
    }

    pub fn alerts(&self) -> Vec<Trouble> {
        self.ledger.books().troubles.keys().copied().collect()
    }
}

pub fn reader(card: &Card) -> Reader {
    Reader::open_on(Box::new(card.clone())).unwrap()
}

pub fn verify(card: &Card) -> Verdict {
    reader(card).verify(drop)
}

pub fn entries(card: &Card) -> Vec<Entry> {
    reader(card).entries(0).flatten().collect()
}

/// The number of coins that the journal has entries for.
pub fn coins(card: &Card) -> u64 {
    entries(card).iter().filter(|entry| entry.line().contains(r#""kind":"money""#)).count() as u64
}

pub fn segments(card: &Card) -> Vec<String> {
    card.paths().into_iter().filter(|path| path.starts_with("journal/0")).collect()
}

pub fn archived(card: &Card) -> Vec<String> {
    card.paths().into_iter().filter(|path| path.starts_with("archive/0")).collect()
}

/// The keys in the card's store, as text.
pub fn store_keys(card: &Card) -> Vec<String> {
    let mut keys = Vec::new();
    card.tamper_with_store(|store| {
        keys.extend(store.iter().flatten().map(|(key, _)| String::from_utf8_lossy(key).into()))
    });
    keys
}
