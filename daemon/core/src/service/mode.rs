//! Service mode: no game starts, and nothing moves unless the technician asks. The mode times out, so that a cabinet
//! cannot be left in it by mistake.

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble;

use super::menu::Menu;
use super::pin::{Pins, needs_pin};
use super::text::entry_text;
use crate::clock::secs;
use crate::context::Context;
use crate::faults;
use crate::overview::Activity;
use crate::port::{Done, Reply, Request, Service};

#[derive(Debug)]
pub struct ServiceMode {
    /// When the technician last did something. It is `None` outside service mode.
    last_used: Option<Uptime>,
    is_switch_on: bool,
    /// Whether the ledger has service mode as on.
    is_recorded_on: bool,
    menu: Menu,
    pins: Pins,
}

impl ServiceMode {
    pub fn new(cx: &Context) -> Self {
        Self { last_used: None, is_switch_on: false, is_recorded_on: false, menu: Menu::default(), pins: Pins::new(cx) }
    }

    pub fn is_on(&self) -> bool {
        self.last_used.is_some()
    }

    /// Only the switch makes money a test. While only the menu is open, a player's coin still gives credit.
    pub fn takes_test_money(&self) -> bool {
        self.is_switch_on && self.is_on()
    }

    pub fn enter(&mut self, cx: &Context) {
        self.last_used = Some(cx.now());
    }

    pub fn leave(&mut self) -> Result<Done, String> {
        if self.takes_test_money() {
            return Err("the service switch is on; turn it off".to_owned());
        }
        let was_on = self.is_on();
        self.close();
        Ok(if was_on { Done::Applied } else { Done::Unchanged })
    }

    /// Checks the PIN if the action needs one, and returns the action's author.
    pub fn authorize(
        &mut self,
        cx: &mut Context,
        action: &Service,
        user: &str,
        pin: Option<&str>,
    ) -> Result<String, String> {
        let author = match needs_pin(cx, action) {
            true => self.pins.owner_of(cx, pin.ok_or("this takes a personal PIN")?)?,
            false => entry_text(user),
        };
        self.restart_timeout(cx);
        Ok(author)
    }

    /// Takes a press of a menu key, and returns the request that it completes. `fields` holds the parameters of the
    /// policy in force.
    pub fn on_key(&mut self, cx: &mut Context, key: Input, fields: &[Field], activity: Activity) -> Option<Request> {
        if matches!(activity, Activity::Game(_)) {
            return None;
        }
        if !self.menu.is_open() {
            if key == Input::KeyMenu {
                self.enter(cx);
                self.menu.open();
            }
            return None;
        }
        self.restart_timeout(cx);
        let request = self.menu.press(cx, key, &mut self.pins, fields, activity);
        if !self.menu.is_open() {
            self.menu = Menu::default();
            // With the switch on, only the menu closes.
            let _ = self.leave();
        }
        request
    }

    pub fn on_menu_reply(&mut self, reply: &Reply) {
        self.menu.on_reply(reply);
    }

    /// The result is `None` while the menu is closed.
    pub fn menu_text(&self, cx: &Context, fields: &[Field]) -> Option<String> {
        self.menu.text(cx, fields)
    }

    pub fn follow_switch(&mut self, cx: &Context) {
        let is_on = cx.inputs().is_on(Input::Service);
        match (std::mem::replace(&mut self.is_switch_on, is_on), is_on) {
            (false, true) => self.enter(cx),
            (true, false) => self.close(),
            _ => {}
        }
    }

    pub fn advance(&mut self, cx: &mut Context, fields: &[Field]) {
        self.follow_switch(cx);
        let timeout = secs(cx.settings().cabinet.service_timeout_s);
        if self.last_used.is_some_and(|used| cx.clock().reached(used + timeout)) {
            self.close();
        }
        self.menu.repeat_held_key(cx, fields);
        let on = self.is_on();
        if on != self.is_recorded_on && cx.has_room() {
            self.is_recorded_on = on;
            cx.write(Event::Service { on });
        }
        faults::track(cx, Trouble::ServiceLeftOn, self.is_switch_on && !on, || {
            "service mode timed out with its switch still on".to_owned()
        });
    }

    fn restart_timeout(&mut self, cx: &Context) {
        self.last_used = self.last_used.and(Some(cx.now()));
    }

    fn close(&mut self) {
        (self.last_used, self.menu) = (None, Menu::default());
    }
}
