//! What a new SD card takes over from the one that it replaces.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::credit::Credit;
use super::guarantee::Guarantee;
use super::totals::Totals;
use crate::bytes::{Hex, PolicyState};
use crate::is_default;
use crate::money::{Amount, Currency};
use crate::settings::Layer;

/// What the next player is owed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub credit: Credit,
    pub guarantee: Guarantee,
    pub policy_state: PolicyState,
    /// The seed of a voided game. The next game uses it again, so a player cannot get a new random draw by
    /// cutting the power.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_seed: Option<Hex<8>>,
}

/// It is added to whatever the new card has counted and holds, since a player may have paid before it arrives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inheritance {
    pub totals: Totals,
    /// The totals at the last collection.
    pub collected: Totals,
    pub takings: BTreeMap<String, Amount>,
    pub coins: u64,
    /// Credit, guarantee and policy state.
    pub standing: Standing,
    /// The currency of that credit and guarantee.
    pub currency: Currency,
    /// The name of the policy whose state that is.
    pub policy: String,
    #[serde(skip_serializing_if = "is_default")]
    pub calibration: Layer,
}
