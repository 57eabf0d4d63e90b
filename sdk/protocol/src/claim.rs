//! How a new cabinet asks the hub for its certificate, over HTTPS.

use serde::{Deserialize, Serialize};

use crate::bytes::Hex;
use crate::signature::PublicKey;
use crate::topic::Name;

/// Under the hub's `/api/v1`. The cabinet posts a [`ClaimRequest`] there until it is accepted.
pub const PATH: &str = "/claim";

/// A point on the curve P-256, uncompressed.
pub type CabinetKey = Hex<65>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimRequest {
    pub token: String,
    pub key: CabinetKey,
    /// What the computer says that it is, such as `Raspberry Pi 4 Model B`.
    #[serde(default)]
    pub model: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum ClaimAnswer {
    /// The cabinet shows `code` until a technician has typed it in.
    Waiting {
        code: String,
    },
    Accepted(Box<Membership>),
}

/// All that a cabinet needs to join its fleet, apart from its own key. None of it is secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub id: Name,
    pub fleet: Name,
    pub fleet_key: PublicKey,
    pub broker: String,
    /// In PEM.
    pub certificate: String,
    /// The authority of the broker's certificate, in PEM. It is absent if that is a public one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
}
