//! The values that hold for the whole fleet, such as its time zone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::db::Tx;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preferences {
    /// For cabinets that have no site, and for new sites.
    pub time_zone: String,
    /// The most games that a technician may give at once.
    pub goodwill_plays: u64,
    /// The most that one technician may give in any 24 hours.
    pub goodwill_plays_a_day: u64,
    /// The address at which players' phones reach the hub, with no slash at its end. It is empty until it is set.
    pub public_url: String,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { time_zone: "UTC".to_owned(), goodwill_plays: 5, goodwill_plays_a_day: 25, public_url: String::new() }
    }
}

impl Preferences {
    pub fn load(tx: &mut Tx) -> Result<Self> {
        Ok(tx.meta("preferences")?.unwrap_or_default())
    }

    pub(crate) fn save(&self, tx: &mut Tx) -> Result<()> {
        tx.set_meta("preferences", self)
    }
}
