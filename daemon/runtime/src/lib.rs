//! The core wired to its hardware and its policy. The daemon and a replay both run this code.
//!
//! - `controller`: the core and a hardware plugin, with the power gate's square wave.
//! - `policy_client`: puts the core's questions to the payout policies.
//! - `recorder`: the last minutes of edges, which the controller keeps and can write out as a scenario.

mod controller;
mod policy_client;
mod recorder;

pub use controller::{Controller, Gate, IoEffect};
pub use policy_client::PolicyClient;
pub use recorder::Recording;
