//! `wins` prizes in each `games` games, counted by the prize eye.
//!
//! The chances come in the last games of a cycle, and stay until they are won. Every prize counts, whatever the grip.
//! In the vending form, a cycle's last game is free until the cycle's prizes have dropped.
//!
//! A change of parameters or price keeps the games played, the prizes won and the chances owed, and measures the
//! cycle under way by the new numbers. If it is already past the new length, its next game is its last.

use clawfleet_plugin::policy::{Charge, Context, Grip, Outcome, Policy, Terms};
use serde::{Deserialize, Serialize};

/// At most this many cycles' prizes are carried as owed, so that a dead eye or an empty cabinet runs up no more.
const MAX_CYCLES_OWED: i64 = 20;
/// At most this many cycles' prizes are carried as paid ahead, so that a lucky hour does not cost a week's chances.
const MAX_CYCLES_AHEAD: i64 = 5;

clawfleet_plugin::export_policy! {
    name: "feedback",
    pub struct Feedback {
        /// The games in one cycle.
        games: u64 = integer(1, 10_000).or(10),
        /// The prizes in one cycle.
        wins: u64 = integer(1, 10_000).or(1),
        /// The cycle's last game is free until its prizes have dropped.
        vending: bool = flag().or(false),
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cycle {
    /// Games of this cycle so far.
    played: u32,
    /// Prizes of this cycle so far.
    won: u32,
    /// Prizes that earlier cycles still owe, or paid ahead if negative.
    carried: i64,
}

impl Feedback {
    /// The games of the cycle that come after this one.
    fn games_after(&self, cycle: &Cycle) -> u64 {
        self.games.saturating_sub(u64::from(cycle.played) + 1)
    }

    fn most_owed(&self) -> i64 {
        MAX_CYCLES_OWED * self.wins as i64
    }

    fn bounded(&self, carried: i64) -> i64 {
        // A vending cycle sells its prizes, so one customer's luck is never taken from the next.
        let most_ahead = if self.vending { 0 } else { MAX_CYCLES_AHEAD * self.wins as i64 };
        carried.clamp(-most_ahead, self.most_owed())
    }

    /// The prizes that should have dropped by the end of this game, and have not.
    fn owed(&self, cycle: &Cycle) -> i64 {
        let due = self.wins.saturating_sub(self.games_after(cycle));
        self.bounded(cycle.carried) + due as i64 - i64::from(cycle.won)
    }
}

impl Policy for Feedback {
    type State = Cycle;

    fn terms(&self, _price: u64) -> Result<Terms, String> {
        let Self { games, wins, vending } = *self;
        if wins > games {
            return Err(format!("payout.wins is {wins}, but a cycle has {games} games; use 1 to {games}"));
        }
        let prizes = if wins == 1 { "1 prize".to_owned() } else { format!("{wins} prizes") };
        let terms = if vending {
            // Its free games are not bounded, so it has no rate of prizes to games.
            Terms::new(format!("{prizes} for every {games} paid games: the last game is repeated free until then."))
        } else {
            Terms::new(format!("{prizes} in every {games} games: the grip is strong while a prize is due."))
                .aiming_at(wins, games)
        };
        Ok(terms.needing_prize_sensor())
    }

    fn decide(&self, cycle: &Cycle, context: &Context) -> Grip {
        context.grip(self.owed(cycle) > 0)
    }

    fn settle(&self, cycle: &mut Cycle, _context: &Context, outcome: &Outcome) -> Charge {
        self.book(cycle, outcome.prizes);
        if outcome.is_guarantee_repeat() {
            return Charge::Charged;
        }
        if self.games_after(cycle) > 0 {
            cycle.played += 1;
        } else if self.vending && u64::from(cycle.won) < self.wins {
            return Charge::Free;
        } else {
            *cycle = Cycle { played: 0, won: 0, carried: self.bounded(self.owed(cycle)) };
        }
        Charge::Charged
    }

    fn book(&self, cycle: &mut Cycle, prizes: u32) {
        cycle.won = cycle.won.saturating_add(prizes);
    }

    fn is_target_unreachable(&self, cycle: &Cycle) -> bool {
        cycle.carried >= self.most_owed()
    }
}
