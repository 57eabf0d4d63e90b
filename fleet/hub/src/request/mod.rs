//! What every request to the hub is made of.
//!
//! - [`operation`] has the trait that each request implements, and `actor` says who is asking.
//! - [`hub`] is the state that requests run against. [`slots`] limits how many run at once.
//! - [`audit`] writes a line for each change.

pub(crate) mod actor;
pub mod audit;
pub mod hub;
pub mod operation;
pub mod slots;
pub mod submission;
