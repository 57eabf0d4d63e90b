//! Requests that change or show several of the lower groups at once. For example, moving a cabinet changes its site, its
//! reports, its alerts and its settings.
//!
//! - [`cabinets`], [`sites`] and [`fleet`] list and edit those. [`import`] reads them from a spreadsheet.
//! - [`claims`] let a new cabinet join from a prepared SD card.
//! - [`round`] says where a collector should drive, and [`visit`] saves what was done there.
//! - [`overview`] shows today's figures and the cabinets that need attention. `startup` opens a hub.
//! - [`inspection`] signs what an inspector's bundle must hold. [`storage`] says when entries are compressed.

pub mod cabinets;
pub mod claims;
pub mod fleet;
pub mod import;
pub mod inspection;
pub mod overview;
pub mod round;
pub mod sites;
pub(crate) mod startup;
pub mod storage;
pub mod visit;
