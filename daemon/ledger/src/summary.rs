//! A summary is everything that follows from the entries up to some point. Each segment opens with one, so a restart
//! reads only the newest segment, and the oldest segment can be deleted.

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::{Entry, Epoch, Position};
use serde::{Deserialize, Serialize};

/// Older epochs are forgotten. The fleet can still name their entries, but no longer their beginnings.
const MAX_EPOCHS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The number of the entry that comes next.
    pub next: u64,
    /// The last entry that was folded in. It is older than `next - 1` only after a gap.
    pub last: Option<Position>,
    pub boot: u64,
    /// Each epoch and its first number, oldest first.
    pub epochs: Vec<(Epoch, u64)>,
    pub books: Books,
}

impl Summary {
    pub fn empty(next: u64) -> Self {
        Self { next, last: None, boot: 0, epochs: Vec::new(), books: Books::default() }
    }

    pub fn fold(&mut self, entry: &Entry) {
        self.advance(entry);
        self.books.fold(entry);
    }

    /// Takes in all of an entry but its event.
    pub fn advance(&mut self, entry: &Entry) {
        let position = entry.position();
        if self.epochs.last().is_none_or(|(epoch, _)| *epoch != position.epoch) {
            if self.epochs.len() >= MAX_EPOCHS {
                self.epochs.remove(0);
            }
            self.epochs.push((position.epoch, position.seq));
        }
        (self.next, self.last, self.boot) = (position.seq.saturating_add(1), Some(position), entry.envelope().boot);
    }

    /// The number of the newest entry; 0 if there is none.
    pub fn head(&self) -> u64 {
        self.next.saturating_sub(1)
    }

    /// The first and last numbers of an epoch.
    pub fn extent(&self, epoch: Epoch) -> Option<(u64, u64)> {
        let index = self.epochs.iter().position(|(known, _)| *known == epoch)?;
        let end = self.epochs.get(index + 1).map_or(self.next, |(_, first)| *first);
        Some((self.epochs[index].1, end.saturating_sub(1)))
    }
}
