//! The cabinet's ledger: every event, durable before it counts, in two copies that repair each other.
//!
//! A commit is one write into a journal file that was filled with zeros beforehand, and one `fdatasync`. The second
//! copy follows in the background: sled holds the newest segment, and the archive holds the older ones.
//! `docs/developer/ledger.md` tells how the ledger behaves, and `docs/reference/formats.md` what it stores.
//!
//! Each line of this map imports only from itself and the lines below it.
//!
//! - [`Ledger`] writes, and [`Reader`] reads and verifies whether or not a daemon runs.
//! - `recovery` opens the ledger. `maintenance` schedules the background work, with a `backoff` after failures.
//! - `outbox` is the cabinet's half of the sync protocol, and `batch` cuts the entries into messages.
//! - `scrub` checks both copies. `repair` rebuilds a segment from what `salvage` and `sled_copy` find.
//! - `mirror` keeps the newest segment in sled as `records`, and `archive` copies the finished segments. `chunks` reads
//!   the sled of release 0.1.0.
//! - `writer` numbers and commits events, and `hold` delays routine ones on their way to the fleet.
//! - `journal` keeps the `segment` files and the `manifest`. Each segment opens with a `summary`. `damaged` keeps
//!   replaced files, and `hashed_line` is the checksummed line that headers and the manifest are written as.
//! - [`disk`] and [`store`] are all the I/O. [`Sled`] is the real store, which reads a `temporary_copy` of itself when
//!   the card cannot be written.
//!
//! For tests, [`memory`] has a card that loses power and fails on demand, and [`downgrade`] writes layout 1.

mod archive;
mod backoff;
mod batch;
mod chunks;
mod damaged;
pub mod disk;
pub mod downgrade;
mod error;
mod hashed_line;
mod hold;
mod journal;
mod ledger;
mod maintenance;
mod manifest;
pub mod memory;
mod mirror;
mod options;
mod outbox;
mod reader;
mod records;
mod recovery;
mod repair;
mod salvage;
mod scrub;
mod segment;
mod sled_copy;
mod sled_store;
pub mod store;
mod summary;
mod temporary_copy;
mod writer;

pub use error::{CommitError, OpenError};
pub use ledger::{Ledger, Parts};
pub use options::Options;
pub use reader::{Entries, Flaw, Reader, Verdict};
pub use sled_store::Sled;
