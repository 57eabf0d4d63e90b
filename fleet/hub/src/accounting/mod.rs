//! The fleet's money and prizes.
//!
//! - [`reports`] sum what cabinets took. `counted` says what one entry adds, and [`entries`] lists the entries.
//! - [`collections`] compare counted cash with the ledger. [`stock`] follows prizes and cash boxes.
//! - [`readings`] are the meters of cabinets with no Pi.
//! - [`statements`] say what sites and owners are owed. [`ownership`] says who had a cabinet, and [`adjustments`] are
//!   refunds and false takings. `closed_months` knows which months have changed since they were closed.
//! - [`corrections`] keep what a record said before it was corrected. [`payments`] lists phone payments.

pub mod adjustments;
mod closed_months;
pub mod collections;
pub mod corrections;
pub(crate) mod counted;
pub mod entries;
pub mod ownership;
pub mod payments;
pub mod readings;
pub mod reports;
pub mod statements;
pub mod stock;
