//! The cabinets and sites of the fleet, and the stored facts that the groups above share.
//!
//! - [`cabinets`], [`sites`] and [`owners`] are the records. [`target`] selects some cabinets, and [`preferences`] hold
//!   for all.
//! - [`rename`] changes a cabinet's id. `staff` are the people who have a PIN for the cabinets.
//! - [`calendar`] gives a site's local days. [`opening`] gives its opening hours, which are weekly [`hours`].
//! - `chain` is a stored run of a ledger's entries, and `entry_time` says when each of them happened.
//! - [`ledger_state`] and [`sums`] follow from the entries. [`findings`] record what was wrong with them.

pub mod cabinets;
pub mod calendar;
pub(crate) mod chain;
pub(crate) mod entry_time;
pub mod findings;
pub mod hours;
pub mod ledger_state;
pub mod opening;
pub mod owners;
pub mod preferences;
pub mod rename;
pub mod sites;
pub(crate) mod staff;
pub mod sums;
pub mod target;
