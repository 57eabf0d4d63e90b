//! The manifest says what the other files should hold. Without it, a deleted newest segment or a sled that has rolled
//! back would look like a ledger that is merely shorter.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use clawfleet_protocol::message::Ack;
use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::error::OpenError;
use crate::hashed_line;
use crate::segment::SECTOR_BYTES;

pub const PATH: &str = "manifest";
const DRAFT: &str = "manifest.new";

/// The manifest is written after what it describes is durable, so it can lag but never overstate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The first numbers of the oldest and the newest segment.
    pub oldest: u64,
    pub newest: u64,
    /// The journal reaches at least this entry.
    pub head: u64,
    /// The daemon stopped cleanly, so the journal ends exactly at `head`.
    pub closed: bool,
    /// sled has chunks of layout 1 up to at least this entry. It is 0 after the migration, so release 0.1.0 builds its
    /// own second copy again, without an alert, if a cabinet goes back to it.
    #[serde(rename = "mirrored")]
    pub chunked: u64,
    /// The archive has every segment before the one that starts at this number. Release 0.1.0 does not write it.
    #[serde(default)]
    pub archived: u64,
    /// sled has records up to at least this entry. Release 0.1.0 does not write it.
    #[serde(default)]
    pub stored: u64,
    /// The fleet has everything up to here.
    pub acked: Option<Ack>,
}

impl Manifest {
    pub const NEW: Self =
        Self { oldest: 1, newest: 1, head: 0, closed: false, chunked: 0, archived: 0, stored: 0, acked: None };

    /// `None` if it is missing or damaged.
    pub fn read(disk: &dyn Disk) -> Result<Option<Self>, OpenError> {
        let bytes = match disk.read(PATH) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(OpenError::io(PATH, error)),
            Err(_) => return Ok(None),
        };
        let manifest: Option<Self> =
            hashed_line::decode(bytes.trim_ascii_end()).map_err(|newer| OpenError::newer(PATH, newer))?;
        let padded = bytes.len() == SECTOR_BYTES && bytes.ends_with(b"\n");
        Ok(manifest.filter(|it| padded && (1..=it.newest).contains(&it.oldest) && it.archived <= it.newest))
    }

    /// One sector, which a power cut cannot tear, and which needs no free space to be written again.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = hashed_line::encode(self);
        bytes.resize(SECTOR_BYTES - 1, b' ');
        bytes.push(b'\n');
        bytes
    }

    pub fn overwrite(&self, disk: &dyn Disk) -> io::Result<()> {
        disk.write(PATH, 0, &self.encode())?;
        disk.sync(PATH)
    }

    pub fn create(&self, disk: &dyn Disk) -> io::Result<()> {
        disk.write_new(DRAFT, &self.encode())?;
        disk.rename(DRAFT, PATH)?;
        disk.sync_folder("")
    }
}

/// The segments that there should be, given those that were found.
pub fn expected_segments(found: &BTreeSet<u64>, manifest: Option<&Manifest>) -> BTreeSet<u64> {
    let Some(&Manifest { oldest, newest, archived, .. }) = manifest else { return found.clone() };
    found.range(oldest..).copied().chain([oldest, archived.max(oldest), newest]).collect()
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::bytes::Hex;

    use super::*;

    #[test]
    fn the_longest_manifest_fits_its_sector() {
        let most = u64::MAX;
        let acked = Some(Ack { epoch: Hex::ZERO, seq: most, hash: Some(Hex::ZERO) });
        let manifest = Manifest {
            oldest: most,
            newest: most,
            head: most,
            closed: false,
            chunked: most,
            archived: most,
            stored: most,
            acked,
        };
        assert!(hashed_line::encode(&manifest).len() < SECTOR_BYTES);
    }
}
