//! Nothing that a release offered has disappeared: its commands, routes, metrics, keys, faults and topics.
//!
//! Each test derives one list from today's programs, and compares it with the same list in every
//! `tests/fixtures/release-*` folder. Additions pass. To record a new release, run this in a checkout of it:
//!
//! ```sh
//! CLAWFLEET_RECORD_RELEASE=0.2.0 cargo test -p clawfleet-tests --test released_interfaces
//! ```
//!
//! With `CLAWFLEET_BUILT=FOLDER` too, the lists come from the programs in that folder.
//!
//! - `commands`, `routes` and `config` each derive one list. `running` derives those that need a cabinet at work.
//! - `fixture`: reading, recording and comparing lists. `source`: names that no program lists.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

mod commands;
mod config;
mod fixture;
mod routes;
mod running;
mod source;
#[path = "../console/visitor.rs"]
#[allow(dead_code, reason = "the console's tests use the rest")]
mod visitor;
