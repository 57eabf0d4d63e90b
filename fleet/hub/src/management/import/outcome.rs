//! What an import did, or would do.

use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::skipped::SkippedRow;
use crate::control::settings::Difference;

/// One value before and after, as people read it. A value that is not set is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    /// The name of its column.
    pub field: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Added,
    Changed,
    Same,
}

/// A cabinet as the file leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedCabinet {
    pub id: String,
    pub outcome: Outcome,
    pub name: String,
    pub site: Option<String>,
    pub tags: Vec<String>,
    pub prize: String,
    /// As `2.50 USD`, if the file gives it.
    pub prize_cost: Option<String>,
    /// Its new site has other settings, which it is sent.
    pub gets_settings: bool,
    /// No game can be won with those settings.
    #[serde(default)]
    pub unwinnable: bool,
    /// What the file changes.
    #[serde(default)]
    pub changes: Vec<FieldChange>,
    /// What its new site's settings change.
    #[serde(default)]
    pub settings: Vec<Difference>,
    /// The currency of the money in `settings`, if the cabinet has reported one.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
}

/// A site as the file leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedSite {
    pub name: String,
    pub outcome: Outcome,
    pub time_zone: String,
    /// Its commission, in hundredths of a percent.
    pub basis_points: Option<u32>,
    /// As `500.00 USD`.
    pub rent: Option<String>,
    /// What the file changes.
    #[serde(default)]
    pub changes: Vec<FieldChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// What the file was read as.
    pub encoding: String,
    /// The file does not say its encoding, so check its names.
    pub is_guessed: bool,
    /// Headings that mean nothing to the hub.
    pub ignored: Vec<String>,
    /// Every row that is not blank, and is neither a cabinet nor a site.
    #[serde(default)]
    pub skipped: Vec<SkippedRow>,
    /// The sheets of a workbook that were not read.
    #[serde(default)]
    pub other_sheets: Vec<String>,
    pub sites: Vec<ImportedSite>,
    pub cabinets: Vec<ImportedCabinet>,
}
