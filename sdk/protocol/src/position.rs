//! The place of an entry in a ledger. The public paths to these types are in `entry`.

use serde::{Deserialize, Serialize};

use crate::bytes::Hex;

/// Names one unbroken run of sequence numbers. Random.
pub type Epoch = Hex<8>;

pub type EntryHash = Hex<16>;

/// Names one entry. Sequence numbers start at 1, and a new epoch counts on from its parent's last good entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub epoch: Epoch,
    pub seq: u64,
    pub hash: EntryHash,
}
