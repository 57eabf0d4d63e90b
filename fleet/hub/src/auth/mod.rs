//! Who may use the hub, and what they may see.
//!
//! - [`users`] sign in to the console, and [`tokens`] are for programs.
//! - [`site_access`] limits a user to sites, and `owner_access` to one owner's cabinets. `scope` applies those limits to
//!   a cabinet's past.
//! - [`audit_log`] shows who changed what.

pub mod audit_log;
pub(crate) mod owner_access;
pub(crate) mod scope;
pub mod site_access;
pub mod tokens;
pub mod users;
