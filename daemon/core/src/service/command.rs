//! The fleet's commands. Each acts once, and leaves one entry with its id.
//!
//! Where a command has other entries too, that one comes last: after a power cut in between, the command is sent
//! again, and finds part of its work done.

use std::collections::VecDeque;

use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::books::{Inheritance, Seen};
use clawfleet_protocol::event::{Event, MoneyClass, Payment};
use clawfleet_protocol::message::{Action, Command, MAX_TEXT_CHARS};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::trouble::Trouble;

use super::{Errand, text};
use crate::cabinet::Cabinet;
use crate::clock::secs;
use crate::credit::purchase;
use crate::port::{Done, Reply, Ticket};

const MAX_DEFERRED: usize = 8;

#[derive(Debug, Default)]
pub struct Orders {
    /// Commands that wait for the machine to come to rest.
    deferred: VecDeque<(Ticket, Command)>,
    /// A restart has been ordered. It is not in the books, so no boot can find it there.
    pub restarting: bool,
}

impl Cabinet {
    /// `None` means that the reply comes later.
    pub(super) fn take_command(&mut self, ticket: Ticket, command: Command) -> Result<Option<Done>, String> {
        if !command.action.waits_for_rest() || !self.is_new(&command)? {
            return self.obey(command).map(Some);
        }
        if self.orders.deferred.len() >= MAX_DEFERRED {
            return Err(format!("{MAX_DEFERRED} commands are already waiting for the game to end"));
        }
        self.orders.deferred.push_back((ticket, command));
        Ok(None)
    }

    /// Call it only at rest. A change of settings goes first: it was worked out from the settings as they are.
    pub(crate) fn run_deferred_commands(&mut self) {
        while self.changes.is_idle() || self.is_stopping() {
            let Some((ticket, command)) = self.orders.deferred.pop_front() else { return };
            let reply = self.obey(command);
            self.reply(ticket, reply);
        }
    }

    /// Whether there is anything left to do for a command that is not refused.
    fn is_new(&self, Command { id, action, .. }: &Command) -> Result<bool, String> {
        if id.is_empty() || text(id) != *id {
            return Err(format!("the id must have 1 to {MAX_TEXT_CHARS} printable characters"));
        }
        self.require_ledger()?;
        match (self.books().commands.seen(id, action), action) {
            (Seen::Never, _) if self.is_stopping() => Err("the cabinet is shutting down".to_owned()),
            (Seen::Never, _) => action.check().map(|()| true),
            (Seen::Cancelled, Action::Cancel) | (Seen::Before, _) => Ok(false),
            (Seen::Cancelled, _) => Err("this command was cancelled".to_owned()),
            (Seen::WithOtherContent, Action::Cancel) => Err("this command has already acted".to_owned()),
            (Seen::WithOtherContent, _) => Err("this id has already been used for a different command".to_owned()),
        }
    }

    fn obey(&mut self, command: Command) -> Reply {
        if !self.is_new(&command)? {
            return Ok(Done::Unchanged);
        }
        let (id, author, reason) = (command.id, text(&command.author), text(&command.reason));
        let event = match command.action {
            Action::Cancel => Event::Cancelled { id, author },
            Action::Credit { plays } => Event::Credit { id, plays, author, reason },
            Action::Pay { amount, currency } => self.payment(amount, currency, Payment { id, author, reason })?,
            Action::Restore { inheritance } => return self.restore(Some(id), author, reason, inheritance),
            action => {
                self.act(&action, &author, &reason)?;
                Event::Command { id, action, author, reason }
            }
        };
        self.write(event);
        Ok(Done::Applied)
    }

    fn act(&mut self, action: &Action, author: &str, reason: &str) -> Result<(), String> {
        // A cabinet that comes out of such a fault homes at once, and whoever is freeing the gantry does not expect it.
        if matches!(action, Action::Clear { .. } | Action::InService) && self.has_fault() && !self.homed {
            self.require_nobody_inside()?;
        }
        match action {
            Action::OutOfService => {
                let separator = if reason.is_empty() { "" } else { ": " };
                self.raise(Trouble::OutOfService, &format!("closed by {author}{separator}{reason}"));
            }
            Action::InService => self.clear(Trouble::OutOfService, author),
            Action::Clear { name: Some(name) } => drop(self.clear_by_hand(Some(*name), author)?),
            Action::Clear { name: None } => drop(self.clear_each(|trouble| trouble != Trouble::OutOfService, author)),
            Action::SelfTest => {
                self.require_nobody_inside()?;
                self.send_on(Errand::SelfTest)?;
            }
            Action::Restart => {
                // It homes when it comes back.
                self.require_nobody_inside()?;
                self.orders.restarting = true;
                self.begin_drain();
            }
            Action::Identify { seconds } => self.beacon.light(self.clock.now(), secs(u64::from(*seconds))),
            // For the rest, the entry is all that the core has to do.
            _ => {}
        }
        Ok(())
    }

    /// The office cannot see whose hands are in the cabinet.
    fn require_nobody_inside(&self) -> Result<(), String> {
        if self.desk.is_open() {
            return Err("the cabinet is in service mode, so somebody may be working in it".to_owned());
        }
        if self.books().door_open {
            return Err("the door is open, so somebody may be working in the cabinet".to_owned());
        }
        Ok(())
    }

    /// A coin that has fallen must be taken. A payment can still be turned down, and is if it could not be played.
    fn payment(&self, amount: Amount, currency: Currency, payment: Payment) -> Result<Event, String> {
        let (pricing, credit) = (&self.settings().pricing, &self.books().standing.credit);
        if let Some(fault) = self.faults().next() {
            return Err(format!("the cabinet has the fault {fault}"));
        }
        if self.desk.is_open() {
            return Err("the cabinet is in service mode".to_owned());
        }
        if self.door.blocks_homing {
            return Err("the cabinet's door is open".to_owned());
        }
        if pricing.free_play {
            return Err("the cabinet is on free play".to_owned());
        }
        if currency != pricing.currency {
            return Err(format!("the payment is in {currency}, but the cabinet takes {}", pricing.currency));
        }
        let purchase = purchase(credit, amount, pricing);
        let (games, most) =
            (credit.games().saturating_add(purchase.bought).saturating_add(purchase.bonus), pricing.max_credits);
        if games > most || credit.games() >= most {
            return Err(format!("it would take the cabinet over its {most} credits (pricing.max_credits)"));
        }
        let (input, class, payment) = (Input::Cashless.into(), MoneyClass::Cashless, Some(Box::new(payment)));
        Ok(Event::Money { input, amount, currency, class, purchase, clicks: 0, payment })
    }

    pub(super) fn restore(
        &mut self,
        id: Option<String>,
        author: String,
        reason: String,
        inheritance: Box<Inheritance>,
    ) -> Reply {
        let (ours, theirs, standing) = (self.settings().pricing.currency, inheritance.currency, &inheritance.standing);
        if ours != theirs && !(standing.credit.is_empty() && standing.guarantee.paid.is_zero()) {
            return Err(format!(
                "the old card's credit is in {theirs}, but the cabinet takes {ours}; set pricing.currency first"
            ));
        }
        if inheritance.takings.keys().any(|code| code.parse::<Currency>().is_err()) {
            return Err("takings must be given by currency code".to_owned());
        }
        // The totals and the player's credit matter more than values that can be measured again.
        if let Err(reason) = self.adopt_calibration(&inheritance.calibration, &author) {
            self.raise(Trouble::SettingsRefused, &format!("the old card's calibration was left out: {reason}"));
        }
        self.write(Event::Restore { id, author, reason, inheritance });
        self.exchange_balance();
        Ok(Done::Applied)
    }
}
