//! The cabinets whose status or settings report may not have reached the hub.
//!
//! A cabinet sends those two messages only when they change, but the broker retains the newest of each. So the hub
//! keeps only the cabinet's id, and asks the broker again when it has time.

use std::collections::BTreeSet;

use clawfleet_protocol::topic::Name;

use crate::registry::cabinets::MAX_CABINETS;

/// It holds each id once, and at most `MAX_CABINETS` ids.
#[derive(Debug, Default)]
pub struct MissedCabinets(BTreeSet<Name>);

impl MissedCabinets {
    pub fn add(&mut self, cabinet: Name) {
        if (self.0.len() as u64) < MAX_CABINETS {
            self.0.insert(cabinet);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes each id as the iterator returns it.
    pub fn drain(&mut self) -> impl Iterator<Item = Name> {
        std::iter::from_fn(|| self.0.pop_first())
    }
}
