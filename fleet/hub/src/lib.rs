//! The office's side of a fleet of claw machines. The hub keeps a copy of every ledger, tells cabinets what to run, and
//! answers people. The database is its only state, so a hub can be killed at any moment, and several can share one.
//!
//! The modules form groups. A group imports only the groups below it, which `tests/tests/imports.rs` checks.
//!
//! | Group | Holds |
//! |---|---|
//! | [`http`] | The API, its OpenAPI document, a typed client, and the metrics. |
//! | [`sync`] | The broker connection, the protocol engine, and ledger ingest. |
//! | [`notifications`] | Alerts and summaries for each user, by email and chat. |
//! | [`management`] | Requests that change or show several groups at once, such as moving a cabinet, an import or a claim. |
//! | [`players`] | What a player sees and does: stickers, the odds, reports of problems, and paying by phone. |
//! | [`control`] | Settings, schedules, rollouts, commands, plugins, releases, remote care and signing keys. |
//! | [`alerts`] | Alert conditions, and notices to webhooks. |
//! | [`accounting`] | Reports, collections, stock, statements and payments. |
//! | [`registry`] | Cabinets, sites, owners, calendars, and what the hub has stored about each ledger. |
//! | [`auth`] | Users, tokens, site limits, and reading the audit log. |
//! | [`request`] | The [`Hub`], the [`Actor`] who asks, and the [`Operation`] trait that every request implements. |
//! | [`store`] | SQLite and PostgreSQL, migrations, and backups. |
//! | [`payment_provider`] | What the hub needs of a company that takes players' money, and Stripe. |
//!
//! The remaining modules are below all groups: [`text`], [`time`], [`http_client`] and [`webhook_signature`].

pub mod accounting;
pub mod alerts;
pub mod auth;
pub mod control;
mod error;
pub mod http;
pub mod http_client;
mod json;
pub mod management;
pub mod notifications;
pub mod payment_provider;
pub mod players;
pub mod registry;
pub mod request;
pub mod store;
pub mod sync;
pub mod text;
pub mod time;
pub mod webhook_signature;

pub use error::{Error, ErrorKind, Result};
pub use request::actor::{Access, Actor, Role};
pub use request::hub::{Hub, Options};
pub use request::operation::{Done, Operation, Route};
