//! The releases of the daemon that the hub holds. The hub cannot sign one, and never runs one.
//!
//! - `catalogue` has the requests that add, list and remove them. `deltas` makes the smaller files between two of them.

mod catalogue;
mod deltas;

pub use catalogue::{AddRelease, ListReleases, RemoveRelease, StoredRelease};
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::{ANY_ARCHITECTURE, FleetFile, Label, Offer};
pub(crate) use deltas::{DeltaState, delta_for};

use crate::store::db::{Json, Tx};
use crate::{Result, params};

/// The release of that label which a cabinet of that architecture can run, without a delta.
pub(crate) fn offer(tx: &mut Tx, label: &Label, architecture: &str) -> Result<Option<Offer>> {
    let found: Option<(Json<_>, Sha256Sum, u64)> = tx.optional(
        "SELECT signed, file_hash, file_bytes FROM releases WHERE label = $1 AND architecture IN ($2, $3)
         ORDER BY CASE WHEN architecture = $2 THEN 0 ELSE 1 END",
        params![label, architecture, ANY_ARCHITECTURE],
    )?;
    Ok(found.map(|(Json(release), hash, bytes)| Offer { release, compressed: FleetFile { hash, bytes }, delta: None }))
}
