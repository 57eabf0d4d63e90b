//! The real programs beside other versions.
//!
//! - `future`: a ledger and a settings document from a version that does not exist yet.
//! - `first_release`: what the programs of release 0.1.0 sent and stored. `tests/campaign released` runs those programs.
//! - `identity`: a data folder is tied to its cabinet's id.

#![allow(clippy::unwrap_used)]

mod first_release;
mod future;
mod identity;

use clawfleet_tests::{Office, Site, wait_for};
use serde_json::Value;

/// Waits until the hub's copy is the whole ledger.
#[track_caller]
fn await_copy(office: &Office, id: &str, site: &Site) {
    site.sync();
    office.wait_until(id, "the cabinet to be online", |now| now.cabinet.online);
    let is_copied = || office.entries(id).iter().eq(site.cabinetd(&["ledger", "export"]).ok().lines());
    wait_for("the hub's copy to be the ledger", || is_copied().then_some(()));
}

#[track_caller]
fn json_of(office: &Office, line: &str) -> Value {
    serde_json::from_str(&office.clawfleet(&Vec::from_iter(line.split(' ').chain(["--json"]))).ok()).unwrap()
}
