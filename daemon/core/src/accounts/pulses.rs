//! From pulses to ledger entries, both for money and for the pulses that were rejected.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, MoneyClass, Purchase};
use clawfleet_protocol::settings::MoneyInputs;

use super::board_run::BoardRun;
use super::credit::purchase;
use crate::clock::secs;
use crate::context::Context;
use crate::inputs::{Pulse, Verdict};

/// A noisy wire must not wear out the SD card. After a burst of entries, rejected pulses are added up into one entry
/// for each period.
const REJECT_PERIOD: Duration = secs(60);
const REJECT_BURST: u32 = 20;

/// The pulses that have no entry yet. Money waits here only while the queue of entries is nearly full.
#[derive(Debug, Default)]
pub struct Pulses {
    slots: [Slot; 4],
    board_run: BoardRun,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    paid: u64,
    test: u64,
    rejected: u64,
    rejected_width: Duration,
    /// When a whole burst of entries for rejected pulses will be allowed again.
    burst_allowed_at: Uptime,
}

impl Pulses {
    pub fn add(&mut self, slot: usize, Pulse { verdict, width }: Pulse, is_test: bool) {
        let slot = &mut self.slots[slot];
        match verdict {
            Verdict::Money if is_test => slot.test += 1,
            Verdict::Money => slot.paid += 1,
            _ => (slot.rejected, slot.rejected_width) = (slot.rejected + 1, width),
        }
    }

    /// New settings may have another price, so what was paid before makes no bundle with what follows.
    pub fn close_board_run(&mut self) {
        self.board_run = BoardRun::default();
    }

    pub fn unrecorded_rejects(&self) -> u64 {
        self.slots.iter().map(|slot| slot.rejected).sum()
    }

    pub fn record(&mut self, cx: &mut Context, is_stopping: bool) {
        for (index, (slot, input)) in self.slots.iter_mut().zip(MoneyInputs::INPUTS).enumerate() {
            let class = if input == Input::Cashless { MoneyClass::Cashless } else { MoneyClass::Cash };
            for (count, class) in [(&mut slot.paid, class), (&mut slot.test, MoneyClass::Test)] {
                while *count > 0 && cx.has_room() {
                    *count -= 1;
                    record_money(cx, index, class, &mut self.board_run);
                }
            }
            slot.record_rejects(cx, input, is_stopping);
        }
    }
}

impl Slot {
    fn record_rejects(&mut self, cx: &mut Context, input: Input, is_stopping: bool) {
        if self.rejected == 0 || !cx.has_room() {
            return;
        }
        let wait = self.burst_allowed_at.since(cx.now()).saturating_sub(REJECT_PERIOD * REJECT_BURST);
        if !is_stopping && !cx.clock().reached(cx.now() + wait) {
            return;
        }
        self.burst_allowed_at = self.burst_allowed_at.max(cx.now()) + REJECT_PERIOD;
        let (count, width_us) = (std::mem::take(&mut self.rejected), self.rejected_width.as_micros() as u64);
        cx.write(Event::Rejected { input: input.into(), count, width_us });
    }
}

fn record_money(cx: &mut Context, slot: usize, class: MoneyClass, board_run: &mut BoardRun) {
    let (books, settings) = (cx.books(), cx.settings());
    let amount = settings.money.all()[slot].value;
    let purchase = match class {
        MoneyClass::Test => Purchase::default(),
        _ if cx.is_monitor() => board_run.purchase(cx, amount),
        _ => purchase(&books.standing.credit, amount, &settings.pricing),
    };
    let unit = settings.cabinet.meter_unit.unwrap_or(settings.money.coin1.value).0.max(1);
    let is_metered = class == MoneyClass::Cash && cx.setup().wiring.outputs.contains(Output::MeterCoin);
    let clicks = if is_metered { (books.totals.cash + amount).0 / unit - books.totals.cash.0 / unit } else { 0 };
    let (input, currency) = (MoneyInputs::INPUTS[slot].into(), settings.pricing.currency);
    cx.write(Event::Money { input, amount, currency, class, purchase, clicks, payment: None });
}
