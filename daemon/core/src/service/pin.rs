//! Personal PINs. Where any are set, odds, collections and booked prizes need one, and the entry names its owner.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::settings::keys;
use clawfleet_protocol::staff::PIN_DIGITS;
use clawfleet_protocol::trouble::Trouble;

use super::text::entry_text;
use crate::clock::secs;
use crate::context::Context;
use crate::faults;
use crate::port::Service;

const TRIES: u64 = 5;
const LOCKOUT: Duration = secs(300);

#[derive(Debug)]
pub struct Pins {
    locked_until: Uptime,
}

impl Pins {
    /// Switching the cabinet off and on does not end a lockout, because the count of wrong PINs is in the books.
    pub fn new(cx: &Context) -> Self {
        let was_locked = cx.has(Trouble::WrongPin) || cx.books().wrong_pins >= TRIES;
        Self { locked_until: if was_locked { cx.clock().after(LOCKOUT) } else { cx.now() } }
    }

    /// The name of the person whose PIN this is.
    pub fn owner_of(&mut self, cx: &mut Context, pin: &str) -> Result<String, String> {
        let wait = self.locked_until.since(cx.now());
        if !wait.is_zero() {
            return Err(format!("too many wrong PINs; try again in {} s", wait.as_secs() + 1));
        }
        // A guess that could not be recorded would not count toward the lockout.
        cx.require_ledger()?;
        let owner = match cx.office_staff() {
            Some(table) => table.owner_of(pin).map(entry_text),
            None => cx.setup().staff.iter().find(|staff| staff.pin == pin).map(|staff| entry_text(&staff.name)),
        };
        let wrong_before = cx.books().wrong_pins;
        let wrong_in_a_row = if owner.is_some() { 0 } else { wrong_before.saturating_add(1) };
        if wrong_in_a_row != wrong_before {
            cx.write(Event::Pin { wrong_in_a_row });
        }
        if owner.is_some() {
            faults::resolve(cx, Trouble::WrongPin);
        } else if wrong_in_a_row.is_multiple_of(TRIES) {
            self.locked_until = cx.clock().after(LOCKOUT);
            faults::raise(cx, Trouble::WrongPin, "");
        }
        owner.ok_or_else(|| "that PIN is wrong".to_owned())
    }
}

pub fn needs_pin(cx: &Context, action: &Service) -> bool {
    digits(cx) > 0 && action.takes_pin()
}

/// The length of every PIN, or 0 if none is needed. After the office has removed its last person, no PIN is right.
pub fn digits(cx: &Context) -> usize {
    cx.office_staff().map_or_else(|| cx.setup().staff.first().map_or(0, |staff| staff.pin.len()), |_| PIN_DIGITS)
}

impl Service {
    /// Whether the action affects odds or money.
    pub fn takes_pin(&self) -> bool {
        match self {
            Self::Settings { set, unset } => set.iter().map(|(name, _)| name).chain(unset).any(|name| {
                let is_parameter = name.starts_with("payout.");
                is_parameter || name.is_empty() || keys().iter().any(|key| key.guarded && key.is_under(name))
            }),
            Self::BookPrize | Self::Collect | Self::ResetGuarantee { .. } | Self::WriteOff { .. } => true,
            Self::Jog { .. } | Self::TestGame(_) | Self::SelfTest | Self::Clear(_) | Self::Exit => false,
        }
    }
}
