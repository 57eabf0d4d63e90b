//! The control thread: it waits for the hardware, for messages or for the core's deadline, and does not tick while
//! idle.

use std::os::fd::AsFd;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Result, bail};
use clawfleet_core::{Ask, Cue, Edit, Reply, Request, Stimulus, Ticket};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_protocol::commissioning::{Commissioning, InputView};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::settings::Payout;
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::Trouble;
use clawfleet_runtime::{Controller, IoEffect, Recording};

use super::queue::{Sender, Waker};
use super::system::uptime;

pub const MAX_INBOX: usize = 256;
/// Messages taken before the hardware is looked at again, so that a flood of them cannot delay a limit switch.
const MESSAGES_PER_TURN: usize = 4;
/// How long a stop waits for its last entries to become durable.
const STOP_WITHIN: Duration = Duration::from_secs(3);
/// How long a restart waits for its result to reach the broker.
const RESTART_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Stop,
    Restart,
}

#[derive(Debug)]
pub enum Message {
    Stimulus(Stimulus<'static>),
    Question(Ticket, Question),
    /// A restart need not wait any longer for its result to reach the broker.
    RestartAnswered,
    /// A thread has panicked.
    Died(&'static str),
}

#[derive(Debug)]
pub enum Question {
    Request(Request),
    Status,
    Inputs,
    Flight,
    Fields,
    Commissioning,
    /// Checks a change of settings without making it.
    CheckEdit(Edit),
}

#[derive(Debug)]
pub enum Response {
    Reply(Reply),
    Status(Box<Status>),
    Inputs(Vec<InputView>),
    Flight(Recording),
    Fields(Vec<Field>),
    Commissioning(Box<Status>, Option<Commissioning>),
    Checked(Result<Payout, Refusal>),
}

/// What the control thread tells the network thread.
#[derive(Debug)]
pub enum Report {
    Response(Ticket, Response),
    /// Sent between games, and when faults or alerts change.
    Status(Box<Status>),
    Fault(Trouble, Recording),
}

#[derive(Debug)]
pub struct Control {
    controller: Controller,
    waker: Waker,
    inbox: Receiver<Message>,
    to_ledger: Sender<(Uptime, Event)>,
    to_policy: Sender<(Ticket, Ask)>,
    to_network: Sender<Report>,
    to_sound: Option<Sender<(Uptime, Cue)>>,
    reported: Option<Status>,
    stop_by: Option<Uptime>,
    /// Until when a restart waits for its result to reach the broker.
    answer_by: Option<Uptime>,
    /// What follows once the core has stopped, or is drained.
    ending: Ending,
}

impl Control {
    pub fn new(
        controller: Controller,
        waker: Waker,
        inbox: Receiver<Message>,
        to_ledger: Sender<(Uptime, Event)>,
        to_policy: Sender<(Ticket, Ask)>,
        to_network: Sender<Report>,
        to_sound: Option<Sender<(Uptime, Cue)>>,
    ) -> Self {
        Self {
            controller,
            waker,
            inbox,
            to_ledger,
            to_policy,
            to_network,
            to_sound,
            reported: None,
            stop_by: None,
            answer_by: None,
            ending: Ending::Restart,
        }
    }

    /// Runs until it is stopped. However it ends, dropping the controller sets the safe state.
    pub fn run(mut self) -> Result<Ending> {
        loop {
            let now = uptime();
            self.controller.poll(now);
            self.run_io_effects(now)?;
            let mut taken = 0;
            while let Some(message) = (taken < MESSAGES_PER_TURN).then(|| self.inbox.try_recv().ok()).flatten() {
                taken += 1;
                self.take(message, now)?;
                self.run_io_effects(now)?;
            }
            self.stop_if_drained(now)?;
            self.report_status();

            let cabinet = self.controller.cabinet();
            if cabinet.state() == State::Stopped && cabinet.is_durable() {
                return Ok(self.ending);
            }
            if self.stop_by.is_some_and(|limit| now >= limit) {
                bail!("stopped with entries that could not be written; the log has each of them");
            }
            let answer_by = self.answer_by.filter(|time| *time > now);
            let deadline = earliest([
                self.controller.deadline(),
                self.stop_by,
                answer_by,
                (taken == MESSAGES_PER_TURN).then_some(now),
            ]);
            let is_reading = self.controller.is_reading();
            let hardware = is_reading.then_some(&*self.controller.device()).map(AsFd::as_fd);
            self.waker.wait(hardware, deadline.map(|deadline| deadline.since(uptime())));
        }
    }

    fn take(&mut self, message: Message, now: Uptime) -> Result<()> {
        match message {
            Message::Stimulus(stimulus) => {
                // A signal wins over the fleet's restart.
                if matches!(stimulus, Stimulus::Stop | Stimulus::Drain) {
                    self.ending = Ending::Stop;
                }
                self.turn(now, stimulus);
            }
            Message::Question(ticket, question) => {
                let response = match question {
                    Question::Request(request) => {
                        self.controller.turn(now, Stimulus::Request(ticket, request));
                        return Ok(());
                    }
                    Question::Status => Response::Status(Box::new(self.controller.cabinet().status())),
                    Question::Inputs => Response::Inputs(self.controller.cabinet().inputs()),
                    Question::Flight => Response::Flight(self.controller.recording(now)),
                    Question::Commissioning => {
                        // The cabinet's clock stands still between turns, and the view must have the present time.
                        self.controller.turn(now, Stimulus::Edges(&[]));
                        let cabinet = self.controller.cabinet();
                        Response::Commissioning(Box::new(cabinet.status()), cabinet.commissioning())
                    }
                    Question::Fields => Response::Fields(self.controller.cabinet().policy_fields().to_vec()),
                    Question::CheckEdit(edit) => Response::Checked(self.controller.cabinet().check_edit(edit)),
                };
                self.report_to_network(Report::Response(ticket, response));
            }
            Message::RestartAnswered => self.answer_by = self.answer_by.and(Some(now)),
            Message::Died(thread) => bail!("the {thread} thread failed"),
        }
        Ok(())
    }

    fn turn(&mut self, now: Uptime, stimulus: Stimulus<'_>) {
        if matches!(stimulus, Stimulus::Stop) {
            self.stop_by.get_or_insert(now + STOP_WITHIN);
        }
        self.controller.turn(now, stimulus);
    }

    /// A restart also waits until its entry is durable: the next run then knows the command, and does not restart
    /// again.
    fn stop_if_drained(&mut self, now: Uptime) -> Result<()> {
        let cabinet = self.controller.cabinet();
        if cabinet.is_restarting() && cabinet.is_durable() {
            self.answer_by.get_or_insert(now + RESTART_WITHIN);
        }
        let is_due = self.ending == Ending::Stop || self.answer_by.is_some_and(|time| now >= time);
        if is_due && cabinet.is_drained() && self.stop_by.is_none() {
            self.turn(now, Stimulus::Stop);
            self.run_io_effects(now)?;
        }
        Ok(())
    }

    fn run_io_effects(&mut self, now: Uptime) -> Result<()> {
        while let Some(effect) = self.controller.next_io_effect() {
            match effect {
                IoEffect::Record(event) => {
                    if let Event::Fault { name, .. } = event {
                        self.report_to_network(Report::Fault(name, self.controller.recording(now)));
                    }
                    // The queue has room for all that the core ever leaves pending.
                    if !self.to_ledger.try_send((now, event)) {
                        bail!("the ledger's thread takes no more entries");
                    }
                }
                // If the policy is that far behind, the core's own deadline gives the game its fallback.
                IoEffect::Ask(ticket, ask) => drop(self.to_policy.try_send((ticket, ask))),
                // A speaker that is behind loses the cue.
                IoEffect::Cue(cue) => self.to_sound.iter().for_each(|to_sound| _ = to_sound.try_send((now, cue))),
                IoEffect::Reply(ticket, reply) => {
                    self.report_to_network(Report::Response(ticket, Response::Reply(reply)));
                }
            }
        }
        Ok(())
    }

    fn report_status(&mut self) {
        let status = self.controller.cabinet().status();
        let has_changed = self.reported.as_ref().is_none_or(|before| match status.state.is_in_game() {
            true => (&before.faults, &before.alerts) != (&status.faults, &status.alerts),
            false => *before != status,
        });
        if has_changed {
            self.reported = self.report_to_network(Report::Status(Box::new(status.clone()))).then_some(status);
        }
    }

    /// If the network thread has stalled, the report is dropped, and this thread does not wait.
    fn report_to_network(&self, report: Report) -> bool {
        self.to_network.try_send(report)
    }
}
