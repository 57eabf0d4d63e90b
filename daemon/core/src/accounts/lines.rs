//! The health of the money lines: one that is stuck, one that is noisy, and one whose pulses do not fit its settings.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::settings::{MoneyInput, MoneyInputs};
use clawfleet_protocol::trouble::Trouble;

use crate::clock::ms;
use crate::context::Context;
use crate::faults;
use crate::inputs::{Pulse, Verdict};

/// These lists are in the order of [`MoneyInputs::INPUTS`].
const STUCK: [Trouble; 4] = [Trouble::Coin1Stuck, Trouble::Coin2Stuck, Trouble::BillStuck, Trouble::CashlessStuck];
const NOISY: [Trouble; 4] = [Trouble::Coin1Noisy, Trouble::Coin2Noisy, Trouble::BillNoisy, Trouble::CashlessNoisy];
const TIMING: [Trouble; 4] = [Trouble::Coin1Timing, Trouble::Coin2Timing, Trouble::BillTiming, Trouble::CashlessTiming];

/// So many pulses that are too long, or too close to another, raise the alert.
const LONG_OR_CLOSE_LIMIT: u32 = 3;
/// Static also makes short pulses. So the alert takes more short pulses, and the very shortest are not counted.
const SHORT_LIMIT: u32 = 12;
const STATIC: Duration = ms(2);
/// This many valid pulses in a row confirm the input's settings.
const GOOD_LIMIT: u32 = 3;

#[derive(Debug, Default)]
pub struct Lines {
    counts: [TimingCounts; 4],
}

/// How the recent pulses of one line fitted its settings.
#[derive(Clone, Copy, Debug, Default)]
struct TimingCounts {
    long_or_close: u32,
    short: u32,
    good_in_a_row: u32,
}

impl TimingCounts {
    /// Returns what to tell a technician, if there have been too many pulses like this one.
    fn count(&mut self, input: Input, timing: &MoneyInput, Pulse { verdict, width }: Pulse) -> Option<String> {
        let (count, limit) = match verdict {
            Verdict::Money if self.good_in_a_row + 1 >= GOOD_LIMIT => {
                *self = Self { good_in_a_row: GOOD_LIMIT, ..Self::default() };
                return None;
            }
            Verdict::Money => {
                self.good_in_a_row += 1;
                return None;
            }
            // A noisy line needs more quiet than the setting says, and has a fault of its own.
            Verdict::TooClose(gap) if gap >= ms(timing.gap_ms) => return None,
            Verdict::TooLong | Verdict::TooClose(_) => (&mut self.long_or_close, LONG_OR_CLOSE_LIMIT),
            Verdict::TooShort if width >= STATIC => (&mut self.short, SHORT_LIMIT),
            Verdict::TooShort | Verdict::Noise => return None,
        };
        (*count, self.good_in_a_row) = (count.saturating_add(1), 0);
        let millis = |time: Duration| (time.as_micros() as f64 / 100.0).round() / 10.0;
        let (measured, key, value) = match verdict {
            Verdict::TooClose(gap) => (format!("only {} ms apart", millis(gap)), "gap_ms", timing.gap_ms),
            Verdict::TooLong => (format!("{} ms long", millis(width)), "max_ms", timing.max_ms),
            _ => (format!("only {} ms long", millis(width)), "min_ms", timing.min_ms),
        };
        (*count >= limit).then(|| {
            format!("pulses on {input} are {measured} and do not count, because money.{input}.{key} is {value}")
        })
    }
}

impl Lines {
    pub fn check_timing(&mut self, cx: &mut Context, slot: usize, pulse: Pulse) {
        let (counts, timing) = (&mut self.counts[slot], cx.settings().money.all()[slot]);
        match counts.count(MoneyInputs::INPUTS[slot], &timing, pulse) {
            Some(detail) => faults::raise(cx, TIMING[slot], &detail),
            None if counts.good_in_a_row >= GOOD_LIMIT => faults::resolve(cx, TIMING[slot]),
            None => {}
        }
    }

    /// What was measured against a line's old settings says nothing about its new ones.
    pub fn forget_timing(&mut self, cx: &mut Context, before: &MoneyInputs) {
        let limits = |timing: MoneyInput| (timing.min_ms, timing.max_ms, timing.gap_ms);
        for (slot, (old, new)) in before.all().into_iter().zip(cx.settings().money.all()).enumerate() {
            if limits(old) != limits(new) {
                self.counts[slot] = TimingCounts::default();
                faults::clear(cx, TIMING[slot], "");
            }
        }
    }
}

/// Raises and clears the faults for lines that are stuck or noisy.
pub fn watch(cx: &mut Context) {
    for (slot, input) in MoneyInputs::INPUTS.into_iter().enumerate() {
        let reader = cx.inputs().money(slot);
        let is_stuck = reader.stuck_at().is_some_and(|time| cx.clock().reached(time));
        let is_noisy = reader.noisy_until().is_some_and(|time| !cx.clock().reached(time));
        let gap_ms = cx.settings().money.all()[slot].gap_ms;
        faults::track(cx, STUCK[slot], is_stuck, || format!("{input} has been active for 2 s"));
        faults::track(cx, NOISY[slot], is_noisy, || {
            format!("many pulses came on {input} with less than {gap_ms} ms between them, and were not counted")
        });
    }
}
