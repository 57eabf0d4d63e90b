//! The cabinet's ledger: every event, durable before it counts, in two copies that repair each other.
//!
//! A commit is one write into a journal file that was filled with zeros beforehand, and one `fdatasync`. sled follows
//! in batches. `docs/ledger.md` tells how it behaves, and `docs/formats.md` what it stores.
//!
//! - [`Ledger`] is the writer: `ledger` appends and commits, `recovery` opens, `upkeep` is the background work, and
//!   `outbox` is the cabinet's half of the sync protocol.
//! - [`Reader`] reads and verifies, whether or not a daemon runs.
//! - The first copy: `journal` keeps the `segment` files and the `manifest`. Each segment opens with a `tally`.
//! - The second copy: `mirror` lays the ledger out in a [`store::Store`], which is sled. `scratch` makes a temporary
//!   copy of sled, for when the card cannot be written.
//! - `salvage` puts a damaged segment together from both copies, and `aside` keeps what was damaged.
//! - `seal`: the checksummed line that headers and the manifest are written as.
//! - [`disk`] and [`store`] are all the I/O. [`memory`] has stand-ins for both that lose power and fail on demand.

mod aside;
pub mod disk;
mod journal;
mod ledger;
mod manifest;
pub mod memory;
mod mirror;
mod outbox;
mod reader;
mod recovery;
mod salvage;
mod scratch;
mod seal;
mod segment;
pub mod store;
mod tally;
mod upkeep;

pub use ledger::{CommitError, Ledger, Options, Parts};
pub use reader::{Entries, Flaw, Reader, Verdict};
pub use recovery::OpenError;
