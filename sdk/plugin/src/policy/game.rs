//! What a policy is told, and what it answers. Nothing here says who is playing.
//!
//! [`Context`] and [`Outcome`] cross the C ABI as they are, and may grow only as [`Roomy`](super::raw::Roomy) says.

use serde::{Deserialize, Serialize};

use super::Dice;
use crate::grip::Grip;

/// The most that a policy may keep from one game to the next.
pub const MAX_STATE_BYTES: usize = 64;

/// The cabinet at the moment when a game is decided. `settle` gets the same context as `decide` did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Context {
    /// The policy's only source of chance. Drawn from the operating system, and recorded in the ledger.
    pub seed: u64,
    /// Seconds since 1970, or 0 while the cabinet's clock is not synced.
    pub unix_time: u64,
    /// Games finished in the cabinet's life.
    pub plays: u64,
    /// Prizes seen in the cabinet's life.
    pub prizes: u64,
    /// The price of one game, in minor units.
    pub price: u64,
    /// How many games without a prize came straight before this one, each with credit in soon after the last.
    pub streak: u32,
    /// The operator's grip for a winning chance.
    pub strong: Grip,
    /// The operator's grip for any other game.
    pub weak: Grip,
}

impl Context {
    /// The operator's strong grip, or the weak one.
    pub const fn grip(&self, strong: bool) -> Grip {
        if strong { self.strong } else { self.weak }
    }

    /// This game's dice. Each call starts the same throws again, so `settle` can see what `decide` threw.
    pub const fn dice(&self) -> Dice {
        Dice::new(self.seed)
    }
}

/// How a game ended. A voided game is never settled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Outcome {
    /// The money that the game's credit stood for, in minor units. Less than the price in a bundle, 0 if it was given.
    pub paid: u64,
    /// Prizes seen between the grab and the end of the chute watch.
    pub prizes: u32,
    /// The game was given a strong grip, by the policy or by the guarantee.
    pub strong: bool,
    /// The guarantee made it strong, whatever the policy had decided.
    pub guaranteed: bool,
    /// It took no credit (free play, or a free game under the guarantee), so there is none to return.
    pub free: bool,
    /// No game was played: an attendant booked a prize that the prize sensor had missed. Only `prizes` has meaning.
    pub booked: bool,
}

impl Outcome {
    /// A free game under the guarantee. It repeats a game that was paid for, so it takes no place in a cycle.
    pub const fn is_guarantee_repeat(&self) -> bool {
        self.guaranteed && self.free
    }
}

/// A policy's answer to an [`Outcome`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settlement {
    /// The state for the next game: at most [`MAX_STATE_BYTES`].
    pub state: Vec<u8>,
    /// `false` gives the player the game's credit back.
    pub charged: bool,
    /// The policy can no longer reach its target. This raises an alert, until a later settlement says otherwise.
    pub target_unreachable: bool,
}

/// What a policy promises with one set of parameters at one price.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The odds in a sentence, for the notice on the cabinet.
    pub odds: String,
    /// It counts prizes, so it is refused where no prize sensor is wired.
    pub needs_prize_sensor: bool,
    /// The prizes that it aims to pay in a million games, if it aims at a rate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_ppm: Option<u32>,
}

impl Terms {
    /// Terms that need no sensor and aim at no rate.
    pub fn new(odds: impl Into<String>) -> Self {
        Self { odds: odds.into(), ..Self::default() }
    }

    #[must_use]
    pub fn needing_prize_sensor(self) -> Self {
        Self { needs_prize_sensor: true, ..self }
    }

    /// Aims at `prizes` in every `games`. The cabinet raises an alert when its payout drifts far from that.
    #[must_use]
    pub fn aiming_at(self, prizes: u64, games: u64) -> Self {
        let ppm = (u128::from(prizes) * 1_000_000).checked_div(games.into());
        Self { target_ppm: ppm.map(|ppm| u32::try_from(ppm).unwrap_or(u32::MAX)), ..self }
    }
}
