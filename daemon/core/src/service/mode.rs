//! Service mode: no game starts, and nothing moves unasked. It times out, so a cabinet cannot be forgotten in it.

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::trouble::Trouble;

use super::menu::Menu;
use super::pin::Lock;
use crate::cabinet::Cabinet;
use crate::clock::secs;
use crate::port::{Done, Reply};

/// A movement that a technician has asked for, and that may need homing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    SelfTest,
    TestGame(Hold),
}

#[derive(Debug)]
pub struct Desk {
    /// In service mode, when something was last done.
    last_used: Option<Uptime>,
    switch_on: bool,
    /// Whether the ledger has service mode as on.
    recorded: bool,
    pub errand: Option<Errand>,
    /// A correction of polarity is on its way.
    pub(super) correcting: bool,
    pub(super) menu: Menu,
    pub(super) lock: Lock,
}

impl Desk {
    pub fn new(books: &Books, now: Uptime) -> Self {
        Self {
            last_used: None,
            switch_on: false,
            recorded: false,
            errand: None,
            correcting: false,
            menu: Menu::default(),
            lock: Lock::new(books, now),
        }
    }

    pub fn is_open(&self) -> bool {
        self.last_used.is_some()
    }

    /// Whether a movement has been asked for that has yet to begin.
    pub fn has_pending_movement(&self) -> bool {
        self.errand.is_some() || self.correcting
    }

    /// Only the switch makes money a test: with the menu alone open, a player's coin is still a player's.
    pub fn takes_test_money(&self) -> bool {
        self.switch_on && self.is_open()
    }

    pub(super) fn open(&mut self, now: Uptime) {
        self.last_used = Some(now);
    }

    pub(super) fn touch(&mut self, now: Uptime) {
        self.last_used = self.last_used.and(Some(now));
    }

    fn close(&mut self) {
        (self.last_used, self.menu) = (None, Menu::default());
    }
}

impl Cabinet {
    pub(crate) fn follow_service_switch(&mut self) {
        let on = self.inputs.is_on(Input::Service);
        match (std::mem::replace(&mut self.desk.switch_on, on), on) {
            (false, true) => self.desk.open(self.clock.now()),
            (true, false) => self.desk.close(),
            _ => {}
        }
    }

    pub(crate) fn run_desk(&mut self) {
        self.follow_service_switch();
        let timeout = secs(self.settings().cabinet.service_timeout_s);
        if self.desk.last_used.is_some_and(|used| self.clock.reached(used + timeout)) {
            self.desk.close();
        }
        self.repeat_key();
        let on = self.desk.is_open();
        if on != self.desk.recorded && !self.record.is_crowded() {
            self.desk.recorded = on;
            self.write(Event::Service { on });
        }
        let left_on = self.desk.switch_on && !on;
        self.track(Trouble::ServiceLeftOn, left_on, || "service mode timed out with its switch still on".to_owned());
    }

    pub(super) fn leave_service(&mut self) -> Reply {
        if self.desk.takes_test_money() {
            return Err("the service switch is on; turn it off".to_owned());
        }
        let was_open = self.desk.is_open();
        self.desk.close();
        Ok(if was_open { Done::Applied } else { Done::Unchanged })
    }
}
