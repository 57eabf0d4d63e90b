//! The program on the Pi in each cabinet.
//!
//! - `cli`: the command line. `arguments`: what several commands share of it.
//! - `launcher`: the start of `run`, which chooses the program. `update`: what it shares with that program.
//! - `daemon`: the rest of `run`. `commands`: one module for each other command.
//! - [`audit`]: deriving every game again, which the office program does too.
//! - `lock`: only one daemon may use a data folder. `neighbours`: the other cabinets on this Pi.
//! - `sound`: playing a cue through ALSA.
//! - [`config`]: the config file, and rule profiles. `text`: reading a file that a person has typed.
//! - `local`: what the commands and a running daemon say to each other.
//! - `wiring`: the last wiring that worked, kept for `safe-off`. `storage`: whether the data folder lasts.
//! - `files`: writing small files durably.
//! - `logging`: text, JSON or journald. [`manual`]: completions and man pages. `version`: the version.

mod arguments;
pub mod audit;
mod cli;
mod commands;
pub mod config;
mod daemon;
mod files;
mod launcher;
mod local;
mod lock;
mod logging;
pub mod manual;
mod neighbours;
mod sound;
mod storage;
pub mod text;
mod update;
mod version;
mod wiring;

pub use cli::main;
pub use commands::claim::ClaimFile;
pub use commands::service::assignment;
/// For the fuzz target.
#[doc(hidden)]
pub use daemon::MessageReader;
/// For the benchmark of traffic.
#[doc(hidden)]
pub use daemon::{KEEP_ALIVE, TelemetryPace};
pub use local::status;
/// For the fuzz target.
#[doc(hidden)]
pub use sound::read_sound;
