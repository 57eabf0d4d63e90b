//! What a cabinet and its fleet share. Nothing here does I/O.
//!
//! - [`money`]: amounts and currencies.
//! - [`settings`]: the one schema for file, menu, fleet and scenario, and its layers.
//! - [`rules`]: the local limits that settings must keep to.
//! - [`event`]: what can happen in a cabinet. [`entry`]: an event as the ledger holds it, stamped and hash-chained.
//!   `narrate`: an event in words.
//! - [`books`]: the lasting state, as a fold over events. `balances`: the counts and amounts in it.
//! - [`trouble`]: the table of faults and alerts. [`status`]: what a cabinet says about itself.
//! - [`evadts`]: the books as an audit file for vending back offices. [`sheet`]: text that is safe in a CSV file.
//! - [`notice`]: the price and the odds, for display. [`audit`]: what an inspector's bundle must hold.
//! - [`topic`] and [`message`]: MQTT. `command`: what the fleet can tell a cabinet to do.
//! - [`refusal`]: the codes with which a cabinet refuses a message.
//! - [`capabilities`]: what a cabinet's version supports. [`maybe_known`]: a name that a newer version may have added.
//! - [`signature`]: whose word a cabinet takes.
//! - [`release`]: signed releases of the daemon. [`claim`]: how a new cabinet gets its certificate.
//! - [`commissioning`]: setting a cabinet up from a phone. [`staff`]: the PINs that the office gives out.
//! - [`bytes`]: hashes and other bytes that are written as hex.

pub mod audit;
mod balances;
pub mod books;
pub mod bytes;
pub mod capabilities;
pub mod claim;
mod command;
pub mod commissioning;
pub mod entry;
pub mod evadts;
pub mod event;
pub mod maybe_known;
pub mod message;
pub mod mode;
pub mod money;
mod narrate;
pub mod notice;
mod position;
pub mod refusal;
pub mod release;
pub mod rules;
pub mod settings;
pub mod sheet;
pub mod signature;
pub mod staff;
pub mod status;
pub mod topic;
pub mod trouble;

pub use clawfleet_plugin::abi::is_plugin_name;
pub use clawfleet_plugin::grip::Volts;
pub use clawfleet_plugin::hardware::{Input, Output};
pub use clawfleet_plugin::{schema, text};

/// For serde: leaves a field out while it is zero, false or empty, to spare the SD card and the data plan.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
