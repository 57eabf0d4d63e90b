//! Everything that the hub tells cabinets to do.
//!
//! - [`settings`] change at once, on a schedule, or by [`rollout`]. They may name one of the [`plugins`].
//! - [`releases`] of the daemon are installed by a rollout too. `chunks` stores their files, and those of plugins.
//! - [`commands`] act once on one cabinet. [`payment_intake`] turns a phone payment into a command.
//! - [`remote`] has the requests that look after a cabinet from afar: its log, staff PINs, broker and commissioning.
//! - [`keys`] are rotated, and the [`key_ring`] signs every message with one of them.
//! - The [`outbox`] holds the messages until their transaction has committed.

pub(crate) mod chunks;
pub mod commands;
pub mod key_ring;
pub mod keys;
pub mod outbox;
pub mod payment_intake;
pub mod plugins;
pub mod releases;
pub mod remote;
pub mod rollout;
pub mod settings;
