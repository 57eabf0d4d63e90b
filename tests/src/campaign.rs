//! Trials by the thousand, and a ledger with a past to try them on.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use clawfleet_ledger::{Ledger, Options};
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::{Event, MoneyClass, Purchase};
use clawfleet_protocol::money::{Amount, Currency};

/// What the daemon logs when a scrub has ended.
pub const SCRUBBED: &str = "both copies have been checked";

/// How often each thing happened.
pub type Counts = BTreeMap<String, u64>;

/// A number from the environment, by which `tests/campaign` asks for the full counts.
pub fn number(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Shares the trials numbered from 0 to `trials` among threads, and adds up what they count.
pub fn share_out(trials: u64, threads: u64, work: impl Fn(&[u64], &mut Counts) + Sync) -> Counts {
    let mut all = Counts::new();
    std::thread::scope(|scope| {
        let start = |first| {
            let (share, work): (Vec<_>, _) = ((first..trials).step_by(threads as usize).collect(), &work);
            scope.spawn(move || {
                let mut counts = Counts::new();
                work(&share, &mut counts);
                counts
            })
        };
        for thread in (0..threads).map(start).collect::<Vec<_>>() {
            let counts = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            counts.into_iter().for_each(|(what, count)| *all.entry(what).or_default() += count);
        }
    });
    all
}

/// A technician's coin, which leaves no credit behind.
fn test_coin() -> Event {
    let (amount, currency, purchase) = (Amount(100), Currency::USD, Purchase::default());
    Event::Money {
        input: Input::Coin1.into(),
        amount,
        currency,
        class: MoneyClass::Test,
        purchase,
        clicks: 0,
        payment: None,
    }
}

/// The real ledger, on a clock that the caller moves.
#[derive(Debug)]
pub struct History {
    pub ledger: Ledger,
    pub now: Stamp,
}

impl History {
    pub fn open(folder: &Path) -> Self {
        let now = Stamp { uptime_ms: 1_000_000, time_ms: 1_700_000_000_000, synced: true };
        let mut history = Self { ledger: Ledger::open(folder, Options::default(), now).unwrap(), now };
        while !history.ledger.is_at_rest() {
            history.pass(100);
            std::thread::sleep(Duration::from_millis(1));
        }
        history
    }

    /// Moves the clock, and does the background work that is then due.
    pub fn pass(&mut self, millis: u64) {
        self.now =
            Stamp { uptime_ms: self.now.uptime_ms + millis, time_ms: self.now.time_ms + millis as i64, ..self.now };
        while self.ledger.maintain(self.now) == Some(Duration::ZERO) {}
    }

    /// Moves the clock as [`Self::pass`] does, and gives sled's thread the time to keep up with it.
    pub fn pass_slowly(&mut self, millis: u64) {
        self.pass(millis);
        while self.ledger.maintain(self.now).is_some_and(|pause| pause <= Duration::from_millis(2)) {
            std::thread::sleep(Duration::from_millis(1));
            self.pass(1);
        }
    }

    /// Commits test coins all at once.
    pub fn add(&mut self, entries: u64) {
        (0..entries).for_each(|_| self.ledger.append(self.now, test_coin()));
        self.ledger.commit().unwrap();
    }

    /// Leaves a closed ledger with this many more entries in `folder`.
    pub fn write(folder: &Path, entries: u64) {
        let mut history = Self::open(folder);
        for done in (0..entries).step_by(100) {
            history.add((entries - done).min(100));
            history.pass(1);
        }
        history.ledger.close().unwrap();
    }
}
