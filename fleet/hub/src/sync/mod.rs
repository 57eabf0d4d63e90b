//! The hub's side of the MQTT protocol.
//!
//! - [`broker`] holds the connection and the worker thread. [`engine`] is the protocol without a network.
//! - [`ingest`] stores the ledger entries that arrive.

pub mod broker;
pub mod engine;
pub mod ingest;
