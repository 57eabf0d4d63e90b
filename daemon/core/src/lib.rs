//! A claw machine as a pure state machine.
//!
//! [`Cabinet::handle`] takes the time and a [`Stimulus`], and returns [`Effect`]s; [`Cabinet::deadline`] says when to
//! call it again. It reads no clock, disk, socket or random source, so the daemon, `replay` and the simulator all run
//! the same code.
//!
//! - `port`: what goes in and what comes out. `cabinet`: one turn of the machine. `boot`: the first turn.
//!   `drain`: the last ones before a restart.
//! - `sense`: edges to presses, pulses and prizes.
//! - `machine`: motors, coil, homing, meters, lamp and display.
//! - `record`: the books, and the entries that are not yet durable.
//! - `till` and `credit`: pulses to money, and money to games. `money_lines`: faults of those inputs.
//! - `game`: one game, as it moves. `settle`: what it comes to. `tilt`: shaking.
//! - `door`: what may move while the door is open.
//! - [`payout`]: who pays for a game, how hard it grips and what it counts toward. `lookahead`: asking the policy.
//! - `change`: settings. `troubles`: faults and alerts. `status`: what the cabinet shows.
//! - `service`: the technician's functions, the four-key menu, and PINs.

mod boot;
mod cabinet;
mod change;
mod clock;
mod credit;
mod door;
mod drain;
mod game;
mod lookahead;
mod machine;
mod money_lines;
pub mod payout;
mod port;
mod record;
mod sense;
mod service;
mod settle;
mod status;
mod till;
mod tilt;
mod troubles;

pub use boot::BootSettings;
pub use cabinet::Cabinet;
pub use change::vet;
pub use port::{
    Answer, Ask, Done, Effect, InputView, PolicyCall, Prepared, Reply, Request, Service, Setup, Staff, Stimulus, Ticket,
};
pub use record::MAX_PENDING;
