//! Steers to a win rate, or to a payout percentage, whatever the players' skill.
//!
//! It keeps one account, in prizes. Each game adds its share of a prize and each prize takes one away. The balance is
//! the next game's chance of a strong grip: none at 0 or below, certain at 1 or above. While the balance stays within
//! its bounds, prizes paid differ from the target by no more than those bounds, over any number of games.
//!
//! What would pass a bound is written off, so a run of misses cannot wind the account up. Much writing off means that
//! the target is out of reach, and is reported.
//!
//! A change of parameters or price keeps the balance; only later games' shares change. All sums are whole numbers,
//! so that every machine gets the same answers.

use clawfleet_plugin::policy::{Charge, Context, Grip, Outcome, Policy, Terms};
use serde::{Deserialize, Serialize};

/// One prize, in the account's units.
const PRIZE: i64 = 1_000_000_000;
/// Room for the bad luck of a player who converts 40% of strong grips, at a target of 20%.
const MAX_OWED: i64 = 4 * PRIZE;
/// Room for the good luck of a player who converts 2% of weak grips, at a target of 5%.
const MAX_AHEAD: i64 = 6 * PRIZE;
/// So many strong games with no prize are not bad luck, but a dead eye or an empty cabinet. One prize stays owed.
const HOPELESS_MISSES: u32 = 50;
/// What was written off fades over about this many games.
const FADE_GAMES: i64 = 256;
/// The target is reported out of reach from this much written off, until half of it has faded.
const REPORT_AT: i64 = 3 * PRIZE;

clawfleet_plugin::export_policy! {
    name: "adaptive",
    pub struct Adaptive {
        /// The share of games that should win a prize. Set this, or prize_cost and payout_percent.
        win_rate: Option<f64> = number(0.0, 1.0, 0.005),
        /// What one prize costs the operator.
        prize_cost: Option<u64> = amount(1, 1_000_000_000),
        /// The percentage of takings that should go out as prizes, at prize_cost each.
        payout_percent: Option<f64> = number(0.0, 100.0, 1.0),
        /// At least one game in this many is strong, even when payout is above target.
        strong_every: Option<u64> = integer(1, 10_000),
        /// Each consecutive game without a prize brings the next chance forward by this share of a prize.
        streak_bonus: f64 = number(0.0, 1.0, 0.01).or(0.0),
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Account {
    /// Prizes owed, or paid ahead if negative.
    balance: i64,
    /// Weak games since the last strong one.
    weak_run: u32,
    /// Strong games since the last prize.
    misses: u32,
    /// What passed a bound of late.
    written_off: i64,
    unreachable: bool,
}

impl Account {
    fn post(&mut self, share: i64, prizes: u32) {
        if prizes > 0 {
            self.misses = 0;
        }
        let hopeless = self.misses >= HOPELESS_MISSES;
        let balance = self.balance.clamp(-MAX_AHEAD, MAX_OWED) + share - i64::from(prizes) * PRIZE;
        self.balance = balance.clamp(-MAX_AHEAD, if hopeless { PRIZE } else { MAX_OWED });
        let recent = self.written_off.clamp(0, REPORT_AT);
        self.written_off = (recent - recent / FADE_GAMES + (balance - self.balance).abs()).min(REPORT_AT);
        self.unreachable = self.written_off >= if self.unreachable { REPORT_AT / 2 } else { REPORT_AT };
    }
}

fn in_units(prizes: f64) -> i64 {
    (prizes * PRIZE as f64).round() as i64
}

impl Adaptive {
    /// The share of a prize that a game earns, when `paid` was paid for it.
    fn share(&self, paid: u64) -> i64 {
        let (Some(cost), Some(percent)) = (self.prize_cost, self.payout_percent) else {
            return in_units(self.win_rate.unwrap_or(0.0));
        };
        let share = i128::from(paid) * i128::from(in_units(percent)) / (100 * i128::from(cost));
        share.min(MAX_OWED.into()) as i64
    }
}

impl Policy for Adaptive {
    type State = Account;

    fn terms(&self, price: u64) -> Result<Terms, String> {
        match (self.win_rate, self.prize_cost, self.payout_percent) {
            (Some(_), None, None) => {}
            (None, Some(cost), Some(percent)) if self.share(price) > PRIZE => {
                return Err(format!(
                    "payout.payout_percent is {percent}, which at a price of {price} and a prize_cost of {cost} is \
                     more than a prize a game; lower it, or check that prize_cost is in minor units"
                ));
            }
            (None, Some(_), Some(_)) => {}
            _ => return Err("set either payout.win_rate, or both payout.prize_cost and payout.payout_percent".into()),
        }
        let share = self.share(price);
        let percent = ((share + 500) / 1000) as f64 / 10_000.0;
        let mut odds = format!("The grip is varied so that {percent}% of games win a prize, on average.");
        if let Some(games) = self.strong_every {
            odds += &format!(" At least 1 game in every {games} has a strong grip.");
        }
        if self.streak_bonus > 0.0 {
            odds += " Consecutive games bring a strong grip sooner.";
        }
        Ok(Terms::new(odds).needing_prize_sensor().aiming_at(share as u64, PRIZE as u64))
    }

    fn decide(&self, account: &Account, context: &Context) -> Grip {
        let overdue = self.strong_every.is_some_and(|games| u64::from(account.weak_run) + 1 >= games);
        // The bonus is a loan of at most one prize, so it moves chances and leaves the long-run rate alone.
        let bonus = (i64::from(context.streak) * in_units(self.streak_bonus)).min(PRIZE);
        let chance = account.balance.saturating_add(self.share(context.price) + bonus);
        context.grip(overdue || (context.dice().below(PRIZE as u64) as i64) < chance)
    }

    fn settle(&self, account: &mut Account, _context: &Context, outcome: &Outcome) -> Charge {
        account.weak_run = if outcome.strong { 0 } else { account.weak_run.saturating_add(1) };
        account.misses = account.misses.saturating_add(outcome.strong.into());
        account.post(self.share(outcome.paid), outcome.prizes);
        Charge::Charged
    }

    fn book(&self, account: &mut Account, prizes: u32) {
        account.post(0, prizes);
    }

    fn is_target_unreachable(&self, account: &Account) -> bool {
        account.unreachable
    }
}
