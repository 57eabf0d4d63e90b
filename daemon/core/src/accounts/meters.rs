//! The electromechanical counters. The clicks that each one owes are in the books, so they survive a power cut.

use std::time::Duration;

use clawfleet_plugin::hardware::{Output, Signals};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::{Event, Meter};
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{Clock, ms, secs};
use crate::context::Context;

/// A counter is on, and then off, for this long. Common counters manage ten clicks a second.
const STROKE: Duration = ms(60);
const RETRY: Duration = secs(30);
const METERS: [(Meter, Output); 2] = [(Meter::Coin, Output::MeterCoin), (Meter::Prize, Output::MeterPrize)];

#[derive(Debug, Default)]
pub struct Meters {
    counters: [Counter; 2],
}

#[derive(Clone, Copy, Debug, Default)]
struct Counter {
    is_on: bool,
    until: Uptime,
}

impl Meters {
    pub fn advance(&mut self, cx: &mut Context, failing: Signals<Output>, is_stopping: bool) {
        for (index, (meter, output)) in METERS.into_iter().enumerate() {
            let owes = |books: &Books| [books.coin_clicks_owed, books.prize_clicks_owed][index] > 0;
            // A meter counts only what is durable, and waits while its own clicks could not be recorded.
            let may_click =
                cx.setup().wiring.outputs.contains(output) && !is_stopping && !cx.has(Trouble::LedgerUnwritable);
            let is_owed = may_click && owes(cx.books()) && owes(cx.durable_books());
            if self.counters[index].advance(is_owed, !failing.contains(output), cx.clock()) {
                cx.write(Event::Meter { meter });
            }
        }
    }

    pub fn outputs(&self) -> [bool; 2] {
        self.counters.map(|counter| counter.is_on)
    }
}

impl Counter {
    /// Returns whether a click has just been completed. A click on an output that was not working is tried again later.
    fn advance(&mut self, is_owed: bool, is_working: bool, clock: &Clock) -> bool {
        if !(self.is_on || is_owed) || !clock.reached(self.until) {
            return false;
        }
        self.is_on = !self.is_on;
        self.until = clock.after(if self.is_on || is_working { STROKE } else { RETRY });
        clock.reached(self.until);
        !self.is_on && is_working
    }
}
