//! The hub over HTTP: the [`api`] that serves every operation, a [`client`] that calls it, and [`metrics`] for Prometheus.

pub mod api;
pub mod client;
mod exposition;
pub mod metrics;
