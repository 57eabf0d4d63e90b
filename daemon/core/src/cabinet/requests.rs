//! Carrying out one request of a technician, of the fleet or of the daemon.

use clawfleet_protocol::books::Inheritance;
use clawfleet_protocol::commissioning::Movement;
use clawfleet_protocol::event::{Booking, Event, Payment};
use clawfleet_protocol::message::{Action, Command};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::trouble::Trouble;

use crate::accounts::bookings;
use crate::clock::secs;
use crate::commissioning::Commissioning;
use crate::context::{Context, UNANSWERED};
use crate::crane::{Crane, PendingTest};
use crate::overview::Overview;
use crate::panel::Panel;
use crate::play::Play;
use crate::port::{Done, Edit, Reply, Request, Service, Ticket};
use crate::service::{Commands, ServiceMode, entry_text, is_new_command};
use crate::settings::{self, Changes};
use crate::shutdown::Shutdown;
use crate::{faults, monitor};

/// The parts that a request can reach. The cabinet lends them for one request.
pub struct Requests<'a> {
    /// How the parts stood when the request arrived.
    pub overview: Overview,
    pub cx: &'a mut Context,
    pub play: &'a mut Play,
    pub crane: &'a mut Crane,
    pub service: &'a mut ServiceMode,
    pub commissioning: &'a mut Commissioning,
    pub commands: &'a mut Commands,
    pub changes: &'a mut Changes,
    pub panel: &'a mut Panel,
    pub shutdown: &'a mut Shutdown,
}

impl Requests<'_> {
    /// A result of `None` means that the reply comes later.
    pub fn take(&mut self, ticket: Ticket, request: Request) -> Result<Option<Done>, Refusal> {
        if self.shutdown.is_stopping() {
            return Err("the cabinet is shutting down".into());
        }
        match request {
            Request::Settings { author, edit } => {
                self.changes.request(self.cx, ticket, entry_text(&author), edit);
                Ok(None)
            }
            Request::Command(command) => {
                self.commands.admit(self.cx, ticket, *command)?.map(|command| self.run_command(command)).transpose()
            }
            Request::Restore { author, standing } => {
                self.overview.require_rest(self.cx)?;
                let (currency, policy) =
                    (self.cx.settings().pricing.currency, self.cx.settings().payout.policy.clone());
                let inheritance = Inheritance { standing: *standing, currency, policy, ..Inheritance::default() };
                self.restore(None, entry_text(&author), String::new(), Box::new(inheritance)).map(Some)
            }
            Request::Record(event) => {
                self.cx.require_ledger()?;
                self.cx.write(*event);
                Ok(Some(Done::Applied))
            }
            Request::Restart => {
                self.overview.require_rest(self.cx)?;
                if !self.cx.is_monitor() {
                    self.overview.require_nobody_inside(self.cx)?;
                }
                self.shutdown.begin_restart(self.cx.clock());
                Ok(Some(Done::Applied))
            }
            Request::Service { user, pin, action } => {
                let author = self.service.authorize(self.cx, &action, &user, pin.as_deref())?;
                self.run_service_action(ticket, author, action)
            }
        }
    }

    fn run_service_action(&mut self, ticket: Ticket, author: String, action: Service) -> Result<Option<Done>, Refusal> {
        let (overview, cx) = (self.overview, &mut *self.cx);
        if matches!(action, Service::Jog { .. } | Service::TestGame(_) | Service::SelfTest) && cx.is_monitor() {
            return Err(Refusal::new(RefusalCode::MonitorMode, Mode::BOARD_DECIDES));
        }
        if action != Service::Exit {
            cx.require_ledger()?;
        }
        if !matches!(action, Service::Settings { .. } | Service::Collect | Service::Clear(_) | Service::Exit) {
            overview.require_rest(cx)?;
        }
        Ok(Some(match action {
            Service::Settings { set, unset } => {
                self.changes.request(cx, ticket, author, Edit::Local { set, unset });
                return Ok(None);
            }
            Service::Jog { output, reverse, millis } => {
                // The gantry stays where it is put until service mode ends.
                if self.crane.begin_jog(cx, ticket, output, reverse, millis)? {
                    self.service.enter(cx);
                }
                return Ok(None);
            }
            Service::BookPrize => {
                self.play.book_prize(cx, ticket, author, None);
                return Ok(None);
            }
            Service::TestGame(hold) => self.crane.request_test(cx, PendingTest::TestGame(hold))?,
            Service::SelfTest => self.crane.request_test(cx, PendingTest::SelfTest)?,
            Service::Collect => bookings::collect(cx, author),
            Service::ResetGuarantee { reason } => bookings::reset_guarantee(cx, author, entry_text(&reason)),
            Service::WriteOff { reason } => bookings::write_off(cx, author, entry_text(&reason)),
            Service::Clear(Some(trouble)) => self.clear_one(trouble, &author)?,
            Service::Clear(None) => self.clear_each(|_| true, &author),
            Service::Exit => self.service.leave()?,
        }))
    }

    /// Runs a command that has waited for the cabinet to come to rest, and replies to it.
    pub fn run_deferred(&mut self, ticket: Ticket, command: Command) {
        if command.action == Action::BookPrize
            && is_new_command(self.cx, &command, self.shutdown.is_stopping()) == Ok(true)
        {
            let booking = Booking { id: command.id, reason: entry_text(&command.reason) };
            return self.play.book_prize(self.cx, ticket, entry_text(&command.author), Some(booking));
        }
        let reply = self.run_command(command);
        self.cx.reply(ticket, reply);
    }

    /// Each command leaves one entry with its id. If the command has other entries too, that one comes last. After a
    /// power cut in between, the command is then sent again, and finds part of its work done.
    fn run_command(&mut self, command: Command) -> Reply {
        if !is_new_command(self.cx, &command, self.shutdown.is_stopping())? {
            return Ok(Done::Unchanged);
        }
        monitor::require_command_allowed(self.cx, &command.action)?;
        let (id, author, reason) = (command.id, entry_text(&command.author), entry_text(&command.reason));
        match command.action {
            Action::Cancel => self.cx.write(Event::Cancelled { id, author }),
            Action::Credit { plays } => self.cx.write(Event::Credit { id, plays, author, reason }),
            Action::Pay { amount, currency } => {
                bookings::take_payment(self.cx, &self.overview, amount, currency, Payment { id, author, reason })?;
            }
            Action::Restore { inheritance } => return self.restore(Some(id), author, reason, inheritance),
            action => {
                self.run_action(&action, &author, &reason)?;
                self.cx.write(Event::Command { id, action, author, reason });
            }
        }
        Ok(Done::Applied)
    }

    fn run_action(&mut self, action: &Action, author: &str, reason: &str) -> Result<(), Refusal> {
        let (overview, cx) = (self.overview, &mut *self.cx);
        // The claw goes home after a restart, and after a fault that stopped it has been cleared. While the office may
        // move the cabinet, it is in service mode, where it does not go home by itself.
        let ends_halt = matches!(action, Action::Clear { .. } | Action::InService)
            && cx.has_fault()
            && !overview.is_homed
            && !overview.is_remote_allowed;
        if (ends_halt || matches!(action, Action::SelfTest | Action::Restart)) && !cx.is_monitor() {
            overview.require_nobody_inside(cx)?;
        }
        match action {
            Action::OutOfService => {
                let separator = if reason.is_empty() { "" } else { ": " };
                faults::raise(cx, Trouble::OutOfService, &format!("closed by {author}{separator}{reason}"));
            }
            Action::InService => faults::clear(cx, Trouble::OutOfService, author),
            Action::Clear { name: Some(name) } => drop(self.clear_one(*name, author)?),
            Action::Clear { name: None } => drop(self.clear_each(|trouble| trouble != Trouble::OutOfService, author)),
            Action::SelfTest => {
                overview.require_rest(cx)?;
                self.crane.request_test(cx, PendingTest::SelfTest)?;
            }
            Action::ResetGuarantee => drop(bookings::reset_guarantee(cx, author.to_owned(), reason.to_owned())),
            Action::Restart => self.shutdown.begin_restart(cx.clock()),
            Action::Identify { seconds } => self.panel.identify(cx, secs(u64::from(*seconds))),
            Action::Calibrate { set, unset } => settings::calibrate(cx, set, unset, author)?,
            Action::Watch { seconds } => self.commissioning.watch(cx, secs(u64::from(*seconds))),
            Action::Move { movement, by_ms } => {
                self.commissioning.require_permission(cx, *by_ms)?;
                overview.require_rest(cx)?;
                match *movement {
                    Movement::Jog { output, home, millis } => {
                        _ = self.crane.begin_jog(cx, UNANSWERED, output, home, millis)?
                    }
                    Movement::Home => _ = self.crane.request_test(cx, PendingTest::SelfTest)?,
                    Movement::TestGame(hold) => _ = self.crane.request_test(cx, PendingTest::TestGame(hold))?,
                    Movement::GripTest => _ = self.crane.request_test(cx, PendingTest::GripTest)?,
                }
                self.service.enter(cx);
            }
            // For the other actions, the entry is all that the core has to do.
            _ => {}
        }
        Ok(())
    }

    fn restore(&mut self, id: Option<String>, author: String, reason: String, inheritance: Box<Inheritance>) -> Reply {
        let cx = &mut *self.cx;
        bookings::check_inheritance(cx, &inheritance)?;
        settings::adopt_calibration(cx, &inheritance.calibration, &author);
        if cx.is_monitor() {
            monitor::report_doubt(cx, inheritance.standing.credit.games(), "the old SD card failed while they waited");
        }
        cx.write(Event::Restore { id, author, reason, inheritance });
        bookings::exchange_balance(cx);
        Ok(Done::Applied)
    }

    fn clear_one(&mut self, trouble: Trouble, author: &str) -> Reply {
        faults::require_clearable(self.cx, trouble)?;
        Ok(self.clear_each(|open| open == trouble, author))
    }

    fn clear_each(&mut self, is_wanted: impl Fn(Trouble) -> bool, author: &str) -> Done {
        let cleared = faults::clear_by_hand(self.cx, is_wanted, author);
        if cleared.contains(&Trouble::HardwareFailed) {
            self.panel.forget_outputs();
        }
        if cleared.is_empty() { Done::Unchanged } else { Done::Cleared(cleared) }
    }
}
