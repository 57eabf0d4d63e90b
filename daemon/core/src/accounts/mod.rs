//! Money: from pulses to entries, from money to credit, and the meters that count it.
//!
//! - `pulses`: the pulses that have no entry yet.
//! - `lines`: faults and alerts about the money inputs.
//! - `credit`: how many games an amount buys.
//! - `board_run`: the same for an original board, which keeps its own credit.
//! - `bookings`: money that no pulse brings, such as payments, collections and write-offs.
//! - `meters`: the electromechanical counters.

mod board_run;
pub mod bookings;
mod credit;
mod lines;
mod meters;
mod pulses;

use clawfleet_plugin::hardware::{Output, Signals};
use clawfleet_protocol::settings::MoneyInputs;
pub use credit::purchase;
use lines::Lines;
use meters::Meters;
use pulses::Pulses;

use crate::context::Context;
use crate::inputs::Pulse;

#[derive(Debug, Default)]
pub struct Accounts {
    pulses: Pulses,
    lines: Lines,
    meters: Meters,
}

impl Accounts {
    /// `slot` is the input's place in [`MoneyInputs::INPUTS`].
    pub fn on_pulse(&mut self, cx: &mut Context, slot: usize, pulse: Pulse, is_test: bool) {
        self.pulses.add(slot, pulse, is_test);
        self.lines.check_timing(cx, slot, pulse);
    }

    /// `before` holds the settings of the money inputs before the change.
    pub fn on_new_settings(&mut self, cx: &mut Context, before: &MoneyInputs) {
        self.lines.forget_timing(cx, before);
        self.pulses.close_board_run();
    }

    /// Writes the entries for the pulses that have come, and checks the money inputs.
    pub fn advance(&mut self, cx: &mut Context, is_stopping: bool) {
        self.pulses.record(cx, is_stopping);
        lines::watch(cx);
    }

    /// `failing` holds the outputs that cannot be set at present.
    pub fn advance_meters(&mut self, cx: &mut Context, failing: Signals<Output>, is_stopping: bool) {
        self.meters.advance(cx, failing, is_stopping);
    }

    /// Whether the coin meter's output is on, and whether the prize meter's is.
    pub fn meter_outputs(&self) -> [bool; 2] {
        self.meters.outputs()
    }

    pub fn unrecorded_rejects(&self) -> u64 {
        self.pulses.unrecorded_rejects()
    }
}
