//! Payout policies: pure functions that decide the grip of each game.
//!
//! Declare the parameters with [`export_policy!`](crate::export_policy), and implement [`Policy`]:
//!
//! ```
//! use clawfleet_plugin::policy::{Context, Grip, Policy, Terms};
//!
//! clawfleet_plugin::export_policy! {
//!     name: "lottery",
//!     pub struct Lottery {
//!         /// One game in this many is strong, on average.
//!         games: u64 = integer(1, 1000).or(10),
//!     }
//! }
//!
//! impl Policy for Lottery {
//!     type State = ();
//!
//!     fn terms(&self, _price: u64) -> Result<Terms, String> {
//!         Ok(Terms::new(format!("Each game has a 1 in {} chance of a strong grip.", self.games)))
//!     }
//!
//!     fn decide(&self, _state: &(), context: &Context) -> Grip {
//!         context.grip(context.dice().below(self.games) == 0)
//!     }
//! }
//! ```
//!
//! - `game`: what a policy is told, and what it answers.
//! - [`param`]: the kinds of parameter.
//! - `dice`: chance, from the game's seed.
//! - [`raw`]: the C table. `export`: the plugin's side of it. `plugin`: the host's side.
//! - `subject`: a policy that can be asked, wherever it runs. `failure`: why it gave no answer.
//! - `trial`: plays games against a policy, for its tests. [`conformance`]: what every policy must do.

pub mod conformance;
mod dice;
mod export;
mod failure;
mod game;
pub mod param;
mod plugin;
pub mod raw;
mod subject;
mod trial;

pub use dice::Dice;
pub use failure::{Cause, Failure};
pub use game::{Context, MAX_STATE_BYTES, Outcome, Settlement, Terms};
pub use param::Parameters;
pub use plugin::{Params, Plugin, Values, check_fields};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use subject::{InProcess, Subject};
pub use trial::{Played, Trial};

pub use crate::grip::{Grip, Volts};

/// Whether a game keeps its credit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    Charged,
    /// The player gets the credit back.
    Free,
}

/// A payout policy. `self` holds the operator's parameters, each within its declared range.
///
/// The same arguments must always give the same answer, on every machine: an audit asks again.
pub trait Policy: Parameters {
    /// What it keeps from game to game: `()`, a number, a tuple, or a struct that derives these traits.
    ///
    /// It is stored in the postcard format, in at most [`MAX_STATE_BYTES`]. It outlives changes of the parameters, the
    /// price and the plugin's version, so no method may assume that it fits the parameters. Bytes that do not decode
    /// give the default. A field that a later version adds at the end starts as zero, `false` or `None`.
    type State: Default + Serialize + DeserializeOwned;

    /// Says what the policy promises at this price, or refuses the parameters with a sentence for the operator.
    fn terms(&self, price: u64) -> Result<Terms, String>;

    /// The grip of the next game. It may be asked many times for one game, and for a game that is never played.
    fn decide(&self, state: &Self::State, context: &Context) -> Grip;

    /// Takes note of a finished game. `state` and `context` are those that [`decide`](Self::decide) was given.
    fn settle(&self, _state: &mut Self::State, _context: &Context, _outcome: &Outcome) -> Charge {
        Charge::Charged
    }

    /// Takes note of prizes that the prize sensor missed and an attendant booked. No game was played.
    fn book(&self, _state: &mut Self::State, _prizes: u32) {}

    /// Whether the target is out of reach. Asked after each `settle` and `book`; `true` raises an alert.
    fn is_target_unreachable(&self, _state: &Self::State) -> bool {
        false
    }
}
