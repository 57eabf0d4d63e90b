//! The ledger through its public interface: on a card in memory, and on real files with real sled.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

mod damage;
mod delayed_archive;
mod files;
mod formats;
mod migration;
mod outbox;
mod power;
mod pruning;
mod sled;
mod test_ledger;
mod unavailable;
