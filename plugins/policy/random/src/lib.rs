//! Exactly `wins` strong games, at random places, in each `games` games. It needs no prize eye, and a missed chance
//! is not owed.
//!
//! The places are not drawn ahead: each game is strong with a chance of (strong games left) / (games left), which
//! makes every arrangement equally likely and leaves nothing in the ledger that tells where the next one is.
//!
//! A change of parameters keeps the games played and the strong games given, and measures the cycle under way by the
//! new numbers. If it is already past the new length, its next game is its last. Chances that no longer fit lapse.

use clawfleet_plugin::policy::{Charge, Context, Dice, Grip, Outcome, Policy, Terms, Volts};
use serde::{Deserialize, Serialize};

clawfleet_plugin::export_policy! {
    name: "random",
    pub struct Random {
        /// The games in one cycle.
        games: u64 = integer(1, 10_000).or(10),
        /// The strong games in one cycle.
        wins: u64 = integer(1, 10_000).or(1),
        /// The weak grip varies by up to this many volts either way.
        spread_volts: f64 = number(0.0, 20.0, 0.5).or(0.0),
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cycle {
    /// Games of this cycle so far.
    played: u32,
    /// Those of them that this policy made strong.
    given: u32,
}

impl Random {
    /// This game included.
    fn games_left(&self, cycle: &Cycle) -> u64 {
        self.games.saturating_sub(cycle.played.into()).max(1)
    }

    fn is_chance(&self, cycle: &Cycle, dice: &mut Dice) -> bool {
        dice.below(self.games_left(cycle)) < self.wins.saturating_sub(cycle.given.into())
    }

    /// The weak grip's voltage, spread evenly, and never so high that the game would count as strong.
    fn spread(&self, context: &Context, dice: &mut Dice) -> Volts {
        let spread = Volts::from_f64(self.spread_volts).unwrap_or_default().millivolts();
        let weak = context.weak.carry.millivolts();
        let low = weak.saturating_sub(spread).max(Volts::MIN_GRIP.millivolts()).min(weak);
        let high = weak.saturating_add(spread).min(context.strong.carry.millivolts().saturating_sub(1)).max(weak);
        Volts::from_millivolts(low + dice.below(u64::from(high - low) + 1) as u32)
    }
}

impl Policy for Random {
    type State = Cycle;

    fn terms(&self, _price: u64) -> Result<Terms, String> {
        let Self { games, wins, spread_volts } = *self;
        if wins > games {
            return Err(format!("payout.wins is {wins}, but a cycle has {games} games; use 1 to {games}"));
        }
        let mut odds = format!("The grip is strong in {wins} of every {games} games, chosen at random.");
        if spread_volts > 0.0 {
            odds += &format!(" The weak grip varies by up to {spread_volts} V.");
        }
        Ok(Terms::new(odds))
    }

    fn decide(&self, cycle: &Cycle, context: &Context) -> Grip {
        let mut dice = context.dice();
        if self.is_chance(cycle, &mut dice) {
            return context.strong;
        }
        Grip { carry: self.spread(context, &mut dice), ..context.weak }
    }

    fn settle(&self, cycle: &mut Cycle, context: &Context, outcome: &Outcome) -> Charge {
        if outcome.is_guarantee_repeat() {
            return Charge::Charged;
        }
        if self.games_left(cycle) == 1 {
            *cycle = Cycle::default();
        } else {
            // Not `outcome.strong`: a game that the guarantee made strong is not one of this policy's chances.
            cycle.given += u32::from(self.is_chance(cycle, &mut context.dice()));
            cycle.played += 1;
        }
        Charge::Charged
    }
}
