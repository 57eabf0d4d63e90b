//! The entries that are not yet durable, and the replies that wait for them.
//!
//! The ledger never drops or reorders an entry, and retries one that fails. So the core keeps two copies of the books.
//! It decides from the copy that includes every entry it has written. It shows the player, and tells the fleet, only
//! the copy that would survive a power cut.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::Event;

use crate::clock::{Clock, secs};
use crate::port::{Reply, Ticket};

/// The most entries that are ever waiting to become durable.
pub const MAX_PENDING: usize = 1024;
/// From this many on, coins are held as counts and other entries are put off. The rest of the queue is room for what
/// cannot wait: the end of the game under way, and one entry for each fault.
const NEARLY_FULL: usize = MAX_PENDING - 128;
const SLOW_COMMIT: Duration = secs(2);

#[derive(Debug)]
pub struct Pending {
    books: Books,
    durable_books: Books,
    /// Each entry has the time at which it was written.
    entries: VecDeque<(Event, Uptime)>,
    /// How many entries have been written since the boot.
    written: u64,
    /// Each reply waits until that many entries are durable.
    replies: VecDeque<(u64, Ticket, Reply)>,
    /// Why the last commit failed, until one succeeds.
    failure: Option<String>,
}

impl Pending {
    pub fn new(books: Books) -> Self {
        Self {
            durable_books: books.clone(),
            books,
            entries: VecDeque::new(),
            written: 0,
            replies: VecDeque::new(),
            failure: None,
        }
    }

    pub fn books(&self) -> &Books {
        &self.books
    }

    pub fn durable_books(&self) -> &Books {
        &self.durable_books
    }

    pub(super) fn write(&mut self, event: &Event, now: Uptime) {
        self.books.apply(event);
        self.entries.push_back((event.clone(), now));
        self.written += 1;
    }

    pub(super) fn on_commit(&mut self, result: Result<usize, String>) {
        let count = *result.as_ref().unwrap_or(&0);
        self.failure = result.err();
        for (event, _) in self.entries.drain(..count.min(self.entries.len())) {
            self.durable_books.apply(&event);
        }
    }

    /// Applies an entry that the ledger wrote by itself, and that is durable already.
    pub(super) fn on_ledger_note(&mut self, event: &Event) {
        self.books.apply(event);
        self.durable_books.apply(event);
    }

    /// Holds a reply until every entry written so far is durable.
    pub(super) fn hold_reply(&mut self, ticket: Ticket, reply: Reply) {
        self.replies.push_back((self.written, ticket, reply));
    }

    pub(super) fn next_reply(&mut self) -> Option<(Ticket, Reply)> {
        self.replies.front().filter(|(written, ..)| self.is_durable(*written))?;
        self.replies.pop_front().map(|(_, ticket, reply)| (ticket, reply))
    }

    /// How many entries have been written since the boot.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Whether the first `count` entries since the boot are durable.
    pub fn is_durable(&self, count: u64) -> bool {
        self.written - self.entries.len() as u64 >= count
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_nearly_full(&self) -> bool {
        self.entries.len() + self.replies.len() >= NEARLY_FULL
    }

    /// Why the ledger cannot be relied on at present, if it cannot.
    pub fn problem(&self, clock: &Clock) -> Option<&str> {
        let is_slow = self.entries.front().is_some_and(|(_, since)| clock.reached(*since + SLOW_COMMIT));
        let behind = (is_slow || self.is_nearly_full()).then_some("entries are taking over 2 s to become durable");
        self.failure.as_deref().or(behind)
    }
}
