//! What a Clawfleet plugin is written against.
//!
//! There are two kinds of plugin, behind one C ABI:
//!
//! - [`hardware`]: moves edges and levels between the daemon and a cabinet's wires. It knows no game rules.
//! - [`policy`]: decides how hard the claw grips in each game. It is a pure function.
//!
//! They share [`abi`] (the handshake), [`schema`] (descriptions of parameters and settings), [`grip`] (volts),
//! [`text`] (quoting) and [`time`]. [`socket`] is for hardware that is simulated.

pub mod abi;
pub mod grip;
pub mod hardware;
pub mod policy;
pub mod schema;
pub mod socket;
pub mod text;
pub mod time;
