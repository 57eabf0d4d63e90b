//! Scenarios, which drive a whole cabinet in virtual time.
//!
//! - `scenario`: the scenario language.
//! - `runner`: carrying a scenario out.
//! - `virtual_cabinet`: the runtime on the mock, with a virtual clock and a ledger in memory.

mod runner;
mod scenario;
mod virtual_cabinet;

pub use runner::run;
pub use scenario::{Scenario, ScenarioError};
pub use virtual_cabinet::{Options, VirtualCabinet};
