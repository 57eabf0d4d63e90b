//! Pulses to ledger entries: money, and what was not money.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, MoneyClass, Purchase};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::MoneyInputs;

use crate::cabinet::Cabinet;
use crate::clock::secs;
use crate::credit::purchase;
use crate::sense::{Pulse, Verdict};

/// A noisy wire must not wear out the SD card: after a burst of entries, rejected pulses are added up into one entry
/// for each period.
const REJECT_PERIOD: Duration = secs(60);
const REJECT_BURST: u32 = 20;

/// Pulses that have no entry yet. Money waits here only while the ledger is crowded.
#[derive(Debug, Default)]
pub struct Till {
    slots: [Slot; 4],
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    paid: u64,
    test: u64,
    rejected: u64,
    rejected_width: Duration,
    /// When the allowance of entries for rejected pulses will be whole again.
    rested_at: Uptime,
}

impl Till {
    pub fn take(&mut self, slot: usize, Pulse { verdict, width }: Pulse, is_test: bool) {
        let slot = &mut self.slots[slot];
        match verdict {
            Verdict::Money if is_test => slot.test += 1,
            Verdict::Money => slot.paid += 1,
            _ => (slot.rejected, slot.rejected_width) = (slot.rejected + 1, width),
        }
    }

    pub fn unrecorded_rejects(&self) -> u64 {
        self.slots.iter().map(|slot| slot.rejected).sum()
    }
}

impl Cabinet {
    pub(crate) fn run_till(&mut self) {
        for (index, input) in MoneyInputs::INPUTS.into_iter().enumerate() {
            let class = if input == Input::Cashless { MoneyClass::Cashless } else { MoneyClass::Cash };
            while self.till.slots[index].paid > 0 && !self.record.is_crowded() {
                self.till.slots[index].paid -= 1;
                self.record_money(index, class);
            }
            while self.till.slots[index].test > 0 && !self.record.is_crowded() {
                self.till.slots[index].test -= 1;
                self.record_money(index, MoneyClass::Test);
            }
            self.record_rejects(index);
        }
    }

    /// After a price has fallen, part credit may be enough for a game.
    pub(crate) fn exchange_balance(&mut self) {
        let books = self.books();
        let purchase = purchase(&books.standing.credit, Amount::ZERO, &books.settings().pricing);
        if purchase != Purchase::default() {
            self.write(Event::Exchange(purchase));
        }
    }

    fn record_money(&mut self, index: usize, class: MoneyClass) {
        let (books, settings) = (self.books(), self.settings());
        let amount = settings.money.all()[index].value;
        let purchase = match class {
            MoneyClass::Test => Purchase::default(),
            _ => purchase(&books.standing.credit, amount, &settings.pricing),
        };
        let unit = settings.cabinet.meter_unit.unwrap_or(settings.money.coin1.value).0.max(1);
        let metered = class == MoneyClass::Cash && self.setup.wiring.outputs.contains(Output::MeterCoin);
        let clicks = if metered { (books.totals.cash + amount).0 / unit - books.totals.cash.0 / unit } else { 0 };
        let (input, currency) = (MoneyInputs::INPUTS[index].into(), settings.pricing.currency);
        self.write(Event::Money { input, amount, currency, class, purchase, clicks, payment: None });
    }

    fn record_rejects(&mut self, index: usize) {
        let (now, stopping) = (self.clock.now(), self.is_stopping());
        let slot = &mut self.till.slots[index];
        if slot.rejected == 0 || self.record.is_crowded() {
            return;
        }
        let wait = slot.rested_at.since(now).saturating_sub(REJECT_PERIOD * REJECT_BURST);
        if !stopping && !self.clock.reached(now + wait) {
            return;
        }
        slot.rested_at = slot.rested_at.max(now) + REJECT_PERIOD;
        let (count, width_us) = (std::mem::take(&mut slot.rejected), slot.rejected_width.as_micros() as u64);
        self.write(Event::Rejected { input: MoneyInputs::INPUTS[index].into(), count, width_us });
    }
}
