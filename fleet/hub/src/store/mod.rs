//! The hub's storage.
//!
//! - [`db`] runs statements on SQLite or PostgreSQL. [`backup`] copies the database and restores it.
//! - [`entries`] reads stored entries. [`compression`] moves the old ones into [`blocks`].
//! - [`folder`] names the hub's files. `names` finds a stored row by a name that a person typed.

pub mod backup;
pub mod blocks;
pub mod compression;
pub mod db;
pub mod entries;
pub mod folder;
pub(crate) mod names;
