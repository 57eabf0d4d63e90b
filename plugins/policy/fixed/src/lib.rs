//! Every Nth game is strong, won or not. It needs no prize eye, and a missed chance is not owed.
//!
//! A change of `games` keeps the count. If the count is already past the new length, the next game is strong.

use clawfleet_plugin::policy::{Charge, Context, Grip, Outcome, Policy, Terms};
use serde::{Deserialize, Serialize};

clawfleet_plugin::export_policy! {
    name: "fixed",
    pub struct Fixed {
        /// One game in this many is strong.
        games: u64 = integer(1, 10_000).or(10),
        /// Start the first cycle at a random place, so that new cabinets do not pay in step.
        random_phase: bool = flag().or(false),
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cycle {
    /// Games since the last strong one. `None` before the first game.
    played: Option<u64>,
}

impl Fixed {
    /// This game's place in the cycle, from 1 to `games`.
    fn place(&self, cycle: &Cycle, context: &Context) -> u64 {
        let phase = || if self.random_phase { context.dice().below(self.games) } else { 0 };
        cycle.played.unwrap_or_else(phase).min(self.games - 1) + 1
    }
}

impl Policy for Fixed {
    type State = Cycle;

    fn terms(&self, _price: u64) -> Result<Terms, String> {
        Ok(Terms::new(format!("1 game in every {} has a strong grip, at a fixed interval.", self.games)))
    }

    fn decide(&self, cycle: &Cycle, context: &Context) -> Grip {
        context.grip(self.place(cycle, context) == self.games)
    }

    fn settle(&self, cycle: &mut Cycle, context: &Context, outcome: &Outcome) -> Charge {
        if !outcome.is_guarantee_repeat() {
            cycle.played = Some(self.place(cycle, context) % self.games);
        }
        Charge::Charged
    }
}
