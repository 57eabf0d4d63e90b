//! Requests about cabinets.
//!
//! - `view` lists them and shows one. `edit` adds, moves and revokes them. `retire` takes one out of the fleet.

mod edit;
mod retire;
mod view;

pub(crate) use edit::give_site_settings;
pub use edit::{AddCabinet, EditCabinet, RevokeCabinet};
pub use retire::{RetireCabinet, Retired};
pub use view::{Cabinet, CabinetDetail, GetCabinet, ListCabinets, SettingsState, Sync};
