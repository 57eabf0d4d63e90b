//! Requests from outside, and the technician's functions: the same ones at the four keys and over SSH.
//!
//! - `command`: the fleet's commands.
//! - `mode`: entering and leaving service mode.
//! - `jog`: driving one output by hand.
//! - `pin`: who may change odds and handle money.
//! - `menu` and `dial`: the four keys, and choosing a value with them.

mod command;
mod dial;
mod jog;
mod menu;
mod mode;
mod pin;

use clawfleet_plugin::schema::clip;
use clawfleet_protocol::books::Inheritance;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::MAX_TEXT_CHARS;
use clawfleet_protocol::trouble::Trouble;
pub use command::Orders;
pub use jog::Jog;
pub use mode::{Desk, Errand};
use serde_json::Value;

use crate::cabinet::{Activity, Cabinet};
use crate::change::Edit;
use crate::machine::AXES;
use crate::port::{Done, Effect, Reply, Request, Service, Ticket};

/// The tickets of requests that the cabinet makes of itself.
const MENU: Ticket = Ticket(u64::MAX);
const POLARITY: Ticket = Ticket(u64::MAX - 1);

impl Cabinet {
    pub(crate) fn on_request(&mut self, ticket: Ticket, request: Request) {
        let mark = self.record.mark();
        match self.take_request(ticket, request).transpose() {
            // Nobody hears that a PIN was wrong before the guess would outlive a power cut.
            Some(reply) if self.record.mark() > mark => self.record.reply_when_durable(ticket, reply),
            Some(reply) => self.reply(ticket, reply),
            None => {}
        }
    }

    pub(crate) fn deliver(&mut self, ticket: Ticket, reply: Reply) {
        match ticket {
            MENU => self.on_menu_reply(&reply),
            POLARITY => self.on_polarity_learned(&reply),
            _ => self.effects.push(Effect::Reply(ticket, reply)),
        }
    }

    /// `None` means that the reply comes later.
    fn take_request(&mut self, ticket: Ticket, request: Request) -> Result<Option<Done>, String> {
        if self.is_stopping() {
            return Err("the cabinet is shutting down".to_owned());
        }
        let (author, edit) = match request {
            Request::FileSettings(layer) => ("config file".to_owned(), Edit::File(layer)),
            Request::FleetSettings { version, layer, locked, plugins, author } => {
                (author, Edit::Fleet { version, layer, locked, plugins })
            }
            Request::ReloadPolicy { author } => (author, Edit::Reload),
            Request::Command(command) => return self.take_command(ticket, *command),
            Request::Restore { author, standing } => {
                self.require_rest()?;
                let (currency, policy) = (self.settings().pricing.currency, self.settings().payout.policy.clone());
                let inheritance = Inheritance { standing: *standing, currency, policy, ..Inheritance::default() };
                return self.restore(None, text(&author), String::new(), Box::new(inheritance)).map(Some);
            }
            Request::Service { user, pin, action } => {
                let author = self.authorize(&action, &user, pin.as_deref())?;
                return self.serve(ticket, author, action);
            }
        };
        self.request_change(ticket, text(&author), edit);
        Ok(None)
    }

    fn serve(&mut self, ticket: Ticket, author: String, action: Service) -> Result<Option<Done>, String> {
        self.desk.touch(self.clock.now());
        if action != Service::Exit {
            self.require_ledger()?;
        }
        let done = match action {
            Service::Settings { set, unset } => {
                self.request_change(ticket, author, Edit::Local { set, unset });
                return Ok(None);
            }
            Service::Jog { output, reverse, millis } => {
                self.require_rest()?;
                self.activity = self.begin_jog(ticket, output, reverse, millis)?;
                self.permit_movement();
                return Ok(None);
            }
            Service::BookPrize => {
                self.require_rest()?;
                self.activity = self.book_prize(ticket, author);
                return Ok(None);
            }
            Service::TestGame(hold) => self.send_on(Errand::TestGame(hold))?,
            Service::SelfTest => self.send_on(Errand::SelfTest)?,
            Service::Collect => {
                let (currency, totals) = (self.settings().pricing.currency, self.books().since_collection());
                self.write(Event::Collection { author, currency, totals });
                Done::Collected { currency, totals }
            }
            Service::ResetGuarantee { reason } => {
                self.require_rest()?;
                let paid = self.books().standing.guarantee.paid;
                self.write(Event::GuaranteeReset { author, paid, reason: text(&reason) });
                Done::Applied
            }
            Service::WriteOff { reason } => {
                self.require_rest()?;
                let credit = self.books().standing.credit;
                if credit.is_empty() {
                    return Ok(Some(Done::Unchanged));
                }
                let (games, amount) = (credit.games(), credit.paid_value + credit.balance);
                self.write(Event::WriteOff { author, games, amount, reason: text(&reason) });
                Done::Applied
            }
            Service::Clear(only) => self.clear_by_hand(only, &author)?,
            Service::Exit => self.leave_service()?,
        };
        Ok(Some(done))
    }

    /// The fleet's self-test comes here only with the door shut, so with it open, a technician is asking.
    fn send_on(&mut self, errand: Errand) -> Reply {
        self.require_rest()?;
        if let Some(fault) = self.faults().find(|fault| *fault != Trouble::DoorBlocksHoming) {
            return Err(format!("the fault {fault} must be cleared first"));
        }
        self.permit_movement();
        self.homed &= errand != Errand::SelfTest;
        self.desk.errand = Some(errand);
        Ok(Done::Applied)
    }

    fn require_ledger(&self) -> Result<(), String> {
        if self.has(Trouble::LedgerUnwritable) || self.record.is_crowded() {
            return Err("the ledger cannot be written at present".to_owned());
        }
        Ok(())
    }

    fn require_rest(&self) -> Result<(), String> {
        match self.activity {
            Activity::Rest => self.require_ledger(),
            Activity::Homing(_) => Err("the cabinet is homing; try again when it has finished".to_owned()),
            Activity::Jog(_) => Err("an output is being jogged; try again when it has stopped".to_owned()),
            _ => Err("a game is under way; try again when it has ended".to_owned()),
        }
    }

    /// On a new cabinet, the play button corrects a motor that has been found to run backwards.
    pub(crate) fn learn_polarity(&mut self) {
        if !self.is_learning() || self.desk.correcting {
            return;
        }
        let motion = &self.settings().motion;
        let backwards = self.machine.axes.iter().filter(|axis| self.has(axis.spec().reversed));
        let set: Vec<_> = backwards
            .map(|axis| (axis.spec().reversed_key.to_owned(), Value::Bool(!axis.is_reversed(motion))))
            .collect();
        if !set.is_empty() {
            self.desk.correcting = true;
            self.permit_movement();
            self.request_change(POLARITY, "play button".to_owned(), Edit::Local { set, unset: Vec::new() });
        }
    }

    fn on_polarity_learned(&mut self, reply: &Reply) {
        self.desk.correcting = false;
        if reply.is_ok() {
            AXES.iter().for_each(|spec| self.clear(spec.reversed, "play button"));
        }
    }
}

/// Somebody's name or reason, made fit for an entry.
fn text(given: &str) -> String {
    if given.chars().count() <= MAX_TEXT_CHARS { clip(given, MAX_TEXT_CHARS) } else { clip(given, MAX_TEXT_CHARS - 1) }
}
