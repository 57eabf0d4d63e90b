//! The games that a pulse of money buys on an original board, as far as the daemon can tell.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Credit;
use clawfleet_protocol::event::Purchase;
use clawfleet_protocol::money::Amount;

use super::credit::purchase;
use crate::clock::secs;
use crate::context::Context;

/// Coins that follow each other within this time count toward one bundle.
const SAME_PLAYER: Duration = secs(10);

/// What the coins of one player have bought so far.
#[derive(Debug, Default)]
pub struct BoardRun {
    run: Purchase,
    last_pulse: Uptime,
}

impl BoardRun {
    pub fn purchase(&mut self, cx: &Context, amount: Amount) -> Purchase {
        let run = if cx.now().since(self.last_pulse) < SAME_PLAYER { self.run } else { Purchase::default() };
        let credit = Credit { balance: cx.books().board.balance, run, ..Credit::default() };
        let more = purchase(&credit, amount, &cx.settings().pricing);
        let (bought, bonus) = (run.bought.saturating_add(more.bought), run.bonus.saturating_add(more.bonus));
        *self = Self { run: Purchase { bought, bonus, spent: run.spent + more.spent }, last_pulse: cx.now() };
        more
    }
}
