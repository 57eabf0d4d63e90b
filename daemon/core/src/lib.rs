//! A claw machine as a pure state machine.
//!
//! [`Cabinet::handle`] takes the time and a [`Stimulus`], and returns [`Effect`]s; [`Cabinet::deadline`] says when to
//! call it again. The core reads no clock, disk, socket or random source, so the daemon, `replay` and the simulator
//! all run the same code.
//!
//! `cabinet` routes each stimulus to the parts, and is the only module that connects them. No part imports another:
//!
//! - `accounts`: pulses to money, money to credit, the guarantee, collections and the meters.
//! - `play`: asking the policy, starting and settling a game, prizes and tilt.
//! - `crane`: the motors, the coil, homing, the phases of a game, and the interlock that allows each movement.
//! - `monitor`: in place of those two where the original board plays: its games and prizes, and credit for it.
//! - `service`: service mode, its menu, PINs, and the queue of the fleet's commands.
//! - `commissioning`: the live view for a phone, and the permission to move the cabinet from there.
//! - `settings`: checking and applying a change.
//! - `panel`: the lamp, the displays, and the last value of every output.
//! - `shutdown`: draining and stopping.
//!
//! Every part may use the modules below:
//!
//! - `overview`: what the parts are doing, and the state and status that follow from it.
//! - `faults`: raising and clearing faults and alerts.
//! - [`payout`]: the rules that say who pays for a game, how hard it grips and what it counts toward.
//! - `context`: the books, the entries that are not yet durable, and the effects of the current turn.
//! - `inputs`: edges to presses, pulses and prizes.
//! - `port`: the types that go in and come out. `cue`: the moments that have a sound.
//! - `clock`: the time and the next deadline.

mod accounts;
mod cabinet;
mod clock;
mod commissioning;
mod context;
mod crane;
mod cue;
mod faults;
mod inputs;
mod monitor;
mod overview;
mod panel;
pub mod payout;
mod play;
mod port;
mod service;
mod settings;
mod shutdown;

pub use accounts::purchase;
pub use cabinet::Cabinet;
pub use context::MAX_PENDING;
pub use cue::Cue;
pub use port::{
    Answer, Ask, Done, Edit, Effect, PolicyCall, Prepared, Reply, Request, Service, Setup, Staff, Stimulus, Ticket,
};
pub use settings::{BootSettings, validate};
