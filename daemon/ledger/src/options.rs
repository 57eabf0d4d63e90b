//! The sizes and intervals of a ledger.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Entries that the fleet has acknowledged are pruned once they are this old.
    pub keep: Duration,
    /// The room for entries in one segment. It bounds the work of a restart, and of one step of the scrub.
    pub segment_bytes: usize,
    /// sled is synced to the card once it has this many new entries, or when the first of them has waited for
    /// `mirror_after`. Each sync costs the card as much as several commits.
    pub mirror_entries: u64,
    pub mirror_after: Duration,
    /// The pause between scrubs. The first begins at the start.
    pub scrub_every: Duration,
    /// No stored format is upgraded until [`Ledger::allow_upgrades`](crate::Ledger::allow_upgrades). A release that is
    /// on trial sets this, so that the program before it can still open the ledger.
    pub keeps_formats: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep: Duration::from_secs(400 * 24 * 3600),
            segment_bytes: 512 * 1024,
            mirror_entries: 128,
            mirror_after: Duration::from_secs(120),
            scrub_every: Duration::from_secs(24 * 3600),
            keeps_formats: false,
        }
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
