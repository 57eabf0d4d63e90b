//! What every request to the hub is made of.
//!
//! - [`operation`] has the trait that each request implements, and `actor` says who is asking.
//! - [`hub`] is the state that requests run against. [`slots`] limits how many run at once.
//! - [`audit`] writes a line for each change. `background` runs the work that waits on other servers.

pub(crate) mod actor;
pub mod audit;
mod background;
pub mod hub;
pub mod operation;
pub mod slots;
pub mod submission;
