//! Personal PINs. Where any are set, odds, collections and booked prizes take one, and the entry names its owner.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::settings::keys;
use clawfleet_protocol::trouble::Trouble;

use super::text;
use crate::cabinet::Cabinet;
use crate::clock::secs;
use crate::port::Service;

const TRIES: u64 = 5;
const LOCKOUT: Duration = secs(300);

#[derive(Debug)]
pub struct Lock {
    locked_until: Uptime,
}

impl Lock {
    /// Switching the cabinet off and on does not end a lockout. The count of wrong PINs is in the books.
    pub fn new(books: &Books, now: Uptime) -> Self {
        let was_locked = books.troubles.contains_key(&Trouble::WrongPin) || books.wrong_pins >= TRIES;
        Self { locked_until: if was_locked { now + LOCKOUT } else { now } }
    }
}

impl Service {
    /// Whether it bears on odds or money.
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

impl Cabinet {
    pub(super) fn wants_pin(&self, action: &Service) -> bool {
        !self.setup.staff.is_empty() && action.takes_pin()
    }

    /// The author of an action.
    pub(super) fn authorize(&mut self, action: &Service, user: &str, pin: Option<&str>) -> Result<String, String> {
        if !self.wants_pin(action) {
            return Ok(text(user));
        }
        self.owner_of(pin.ok_or("this takes a personal PIN")?)
    }

    pub(super) fn owner_of(&mut self, pin: &str) -> Result<String, String> {
        let wait = self.desk.lock.locked_until.since(self.clock.now());
        if !wait.is_zero() {
            return Err(format!("too many wrong PINs; try again in {} s", wait.as_secs() + 1));
        }
        // A guess that could not be recorded would be free.
        self.require_ledger()?;
        let owner = self.setup.staff.iter().find(|staff| staff.pin == pin).map(|staff| text(&staff.name));
        let wrong_before = self.books().wrong_pins;
        let wrong_in_a_row = if owner.is_some() { 0 } else { wrong_before.saturating_add(1) };
        if wrong_in_a_row != wrong_before {
            self.write(Event::Pin { wrong_in_a_row });
        }
        if owner.is_some() {
            self.track(Trouble::WrongPin, false, String::new);
        } else if wrong_in_a_row.is_multiple_of(TRIES) {
            self.desk.lock = Lock { locked_until: self.clock.after(LOCKOUT) };
            self.raise(Trouble::WrongPin, "");
        }
        owner.ok_or_else(|| "that PIN is wrong".to_owned())
    }
}
