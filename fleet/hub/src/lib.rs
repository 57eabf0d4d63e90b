//! The office's side of a fleet of claw machines: it keeps a copy of every ledger, tells cabinets what to run, and
//! answers people. The database is the only state, so a hub can be killed at any moment, and several can share one.
//!
//! How it runs:
//! - [`Hub`]: one hub. [`db`]: SQLite or PostgreSQL. [`folder`]: its files. [`backup`]: copies of the database.
//! - [`Broker`]: its MQTT connection. [`engine`]: its side of the protocol. [`ingest`]: taking in ledgers.
//! - [`Operation`]: anything that can be asked of it, by an [`Actor`]. [`api`] serves those over HTTP, and [`Client`]
//!   calls them. [`web`]: calling out. `seal`: signing webhooks. [`text`]: bounds on what is sent.
//! - `scope`: what a user who is limited to sites sees of the past. `names`: matching typed names.
//! - [`slots`]: how many requests are worked on at once.
//!
//! What can be asked:
//! - [`fleet`], [`sites`], [`cabinets`], and the [`findings`] about them. [`import`]: those from a spreadsheet.
//! - [`settings`] for a [`target`], at once or by [`rollout`], and the [`plugins`] that they name.
//! - [`commands`], and the [`payments`] that become them.
//! - [`reports`] by each site's [`calendar`], [`collections`] of cash, prize [`stock`], and [`corrections`] of both.
//! - [`alerts`], some of which go by sites' [`opening`] hours; and [`metrics`] for Prometheus.
//! - [`users`], [`tokens`], signing [`keys`], and the [`audit`] log.

mod access;
pub mod alerts;
pub mod api;
pub mod audit;
pub mod backup;
mod broker;
pub mod cabinets;
pub mod calendar;
mod client;
pub mod collections;
pub mod commands;
pub mod corrections;
pub mod db;
pub mod engine;
mod error;
pub mod findings;
pub mod fleet;
pub mod folder;
mod hub;
pub mod import;
pub mod ingest;
pub mod keys;
pub mod metrics;
mod names;
pub mod opening;
pub mod operation;
pub mod payments;
pub mod plugins;
pub mod reports;
pub mod rollout;
mod scope;
mod seal;
pub mod settings;
pub mod sites;
pub mod slots;
pub mod stock;
pub mod target;
pub mod text;
pub mod tokens;
pub mod users;
pub mod web;

pub use access::{Actor, Role};
pub use broker::Broker;
pub use client::Client;
pub use error::{Error, ErrorKind, Result};
pub use hub::{Hub, Options};
pub use operation::{Done, Operation, Route};
