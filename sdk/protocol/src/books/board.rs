//! What the books keep of a cabinet whose original board plays the game. That board holds the player's credit.

use serde::{Deserialize, Serialize};

use super::{Credit, count};
use crate::event::Purchase;
use crate::money::Amount;

/// Further orders are joined to the last one.
const MAX_ORDERS: usize = 64;

/// The games of one command, which are pulsed as one train.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// It is empty if the games have no single command.
    pub id: String,
    pub games: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Board {
    /// Coins and card pulses that are short of a whole game, as the board is taken to hold them.
    pub balance: Amount,
    /// The part of phone payments that is short of a whole game. The board knows nothing of it.
    pub phone_balance: Amount,
    /// Games from commands and phone payments whose pulses have not begun.
    pub owed: u64,
    /// The games whose pulses have begun and not ended.
    pub pulsing: u64,
    /// The games of those two counts by their commands, oldest first. A train is always of the first.
    pub orders: Vec<Order>,
    /// The games that the board has been paid for since games were last counted.
    pub uncounted: u64,
}

impl Board {
    pub(super) fn take_pulse(&mut self, amount: Amount, purchase: &Purchase) {
        self.balance = self.balance + amount - purchase.spent;
        count(&mut self.uncounted, purchase.bought.saturating_add(purchase.bonus));
    }

    pub(super) fn take_payment(&mut self, id: &str, amount: Amount, purchase: &Purchase) {
        self.phone_balance = self.phone_balance + amount - purchase.spent;
        self.owe(id, purchase.bought.saturating_add(purchase.bonus));
    }

    pub(super) fn owe(&mut self, id: &str, games: u64) {
        count(&mut self.owed, games);
        let is_full = self.orders.len() >= MAX_ORDERS;
        match self.orders.last_mut().filter(|_| is_full) {
            Some(last) => *last = Order { id: String::new(), games: last.games.saturating_add(games) },
            None => self.orders.extend((games > 0).then(|| Order { id: id.to_owned(), games })),
        }
    }

    /// Takes over the credit that a player holds in the daemon, such as after a conversion.
    pub(super) fn take_credit(&mut self, credit: Credit) {
        self.owe("", credit.games());
        self.phone_balance += credit.balance;
    }

    pub(super) fn write_off(&mut self) {
        (self.owed, self.phone_balance) = (0, Amount::ZERO);
        self.orders.truncate(usize::from(self.pulsing > 0));
    }

    pub(super) fn begin_pulses(&mut self, games: u64) {
        (self.owed, self.pulsing) = (self.owed.saturating_sub(games), games);
    }

    pub(super) fn end_pulses(&mut self, sent: u64, in_doubt: u64) {
        let left = std::mem::take(&mut self.pulsing).saturating_sub(sent).saturating_sub(in_doubt);
        count(&mut self.owed, left);
        count(&mut self.uncounted, sent);
        if let Some(first) = self.orders.first_mut() {
            first.games = left;
        }
        self.orders.retain(|order| order.games > 0);
    }
}
