//! The hub's storage.
//!
//! - [`db`] runs statements on SQLite or PostgreSQL. [`backup`] copies the database and restores it.
//! - [`folder`] names the hub's files. `names` finds a stored row by a name that a person typed.

pub mod backup;
pub mod db;
pub mod folder;
pub(crate) mod names;
