//! How a cabinet and a hub connect to their MQTT broker.
//!
//! rumqttc has one timeout for all the addresses of a host, so one address that drops packets hides the others. This
//! crate gives each address an attempt of its own.
//!
//! - `connector`: finding the broker's addresses, and trying each.
//! - `tls`: TLS to one address, verified against the broker's host name.
//! - `problem`: why a connection failed, and what to check.

mod connector;
mod problem;
mod tls;

pub use connector::{BrokerLimits, Connection, Connector};
pub use problem::{Client, Problem};
