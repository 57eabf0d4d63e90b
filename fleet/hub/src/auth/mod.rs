//! Who may use the hub, and what they may see.
//!
//! - [`users`] sign in to the console, and [`tokens`] are for programs.
//! - [`site_access`] limits a user to sites. `scope` applies that limit to the past of a cabinet that has moved.
//! - [`audit_log`] shows who changed what.

pub mod audit_log;
pub(crate) mod scope;
pub mod site_access;
pub mod tokens;
pub mod users;
