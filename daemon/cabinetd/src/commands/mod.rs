//! The commands, apart from `run`. Results go to `out`.

pub mod audit;
pub mod check;
pub mod claim;
pub mod ledger;
pub mod notice;
pub mod plugin;
pub mod replay;
pub mod safe_off;
pub mod service;
pub mod sound;
pub mod status;
mod watch;
