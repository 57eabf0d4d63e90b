//! Looking after a cabinet from afar.
//!
//! - `logs` fetches its log. `broker` gives it another address. `commissioning` watches, moves and calibrates it.
//! - `staff` keeps the people who have a PIN, and `staff_delivery` brings every cabinet up to date with them.

mod broker;
mod commissioning;
mod logs;
mod staff;
pub(crate) mod staff_delivery;

pub use broker::{BrokerChange, ChangeBroker};
pub use commissioning::{Calibrate, CommissioningState, GetCommissioning, MoveCabinet, WatchCabinet};
pub use logs::{FetchLog, GetLog, Log};
pub use staff::{AddStaff, ListStaff, NewStaffPin, RemoveStaff, StaffList, StaffMember, StaffPin};
