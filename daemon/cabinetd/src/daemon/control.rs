//! The control thread: it waits for the hardware, for mail or for the core's deadline, and does not tick while idle.

use std::os::fd::AsFd;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Result, bail};
use clawfleet_core::{Ask, InputView, Reply, Request, Stimulus, Ticket};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::{Errand, Recording, Rig};

use super::mailbox::{Bell, Post};
use super::system::uptime;

pub const MAX_INBOX: usize = 256;
/// Messages taken before the hardware is looked at again, so that a flood of them cannot delay a limit switch.
const MAIL_A_TURN: usize = 4;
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
    /// The broker has the result of a `restart` command.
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
}

#[derive(Debug)]
pub enum Response {
    Reply(Reply),
    Status(Box<Status>),
    Inputs(Vec<InputView>),
    Flight(Recording),
    Fields(Vec<Field>),
}

/// For the network thread.
#[derive(Debug)]
pub enum Report {
    Response(Ticket, Response),
    /// Sent between games, and when faults or alerts change.
    Status(Box<Status>),
    Fault(Trouble, Recording),
}

#[derive(Debug)]
pub struct Control {
    rig: Rig,
    bell: Bell,
    inbox: Receiver<Message>,
    to_scribe: Post<(Uptime, Event)>,
    to_umpire: Post<(Ticket, Ask)>,
    to_network: Post<Report>,
    reported: Option<Status>,
    stop_by: Option<Uptime>,
    /// Until when a restart waits for its result to reach the broker.
    answer_by: Option<Uptime>,
    /// What follows once the core has stopped, or is drained.
    ending: Ending,
}

impl Control {
    pub fn new(
        rig: Rig,
        bell: Bell,
        inbox: Receiver<Message>,
        to_scribe: Post<(Uptime, Event)>,
        to_umpire: Post<(Ticket, Ask)>,
        to_network: Post<Report>,
    ) -> Self {
        Self {
            rig,
            bell,
            inbox,
            to_scribe,
            to_umpire,
            to_network,
            reported: None,
            stop_by: None,
            answer_by: None,
            ending: Ending::Restart,
        }
    }

    /// Runs until it is stopped. However it ends, dropping the rig sets the safe state.
    pub fn run(mut self) -> Result<Ending> {
        loop {
            let now = uptime();
            self.rig.poll(now);
            self.run_errands(now)?;
            let mut mail = 0;
            while let Some(message) = (mail < MAIL_A_TURN).then(|| self.inbox.try_recv().ok()).flatten() {
                mail += 1;
                self.take(message, now)?;
                self.run_errands(now)?;
            }
            self.stop_if_drained(now)?;
            self.report_status();

            let cabinet = self.rig.cabinet();
            if cabinet.state() == State::Stopped && cabinet.is_settled() {
                return Ok(self.ending);
            }
            if self.stop_by.is_some_and(|limit| now >= limit) {
                bail!("stopped with entries that could not be written; the log has each of them");
            }
            let answer_by = self.answer_by.filter(|time| *time > now);
            let deadline =
                earliest([self.rig.deadline(), self.stop_by, answer_by, (mail == MAIL_A_TURN).then_some(now)]);
            let is_reading = self.rig.is_reading();
            let hardware = is_reading.then_some(&*self.rig.device()).map(AsFd::as_fd);
            self.bell.wait(hardware, deadline.map(|deadline| deadline.since(uptime())));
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
                        self.rig.turn(now, Stimulus::Request(ticket, request));
                        return Ok(());
                    }
                    Question::Status => Response::Status(Box::new(self.rig.cabinet().status())),
                    Question::Inputs => Response::Inputs(self.rig.cabinet().inputs()),
                    Question::Flight => Response::Flight(self.rig.recording(now)),
                    Question::Fields => Response::Fields(self.rig.cabinet().policy_fields().to_vec()),
                };
                self.tell(Report::Response(ticket, response));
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
        self.rig.turn(now, stimulus);
    }

    /// A restart also waits until its entry is durable: the next run then knows the command, and does not restart again.
    fn stop_if_drained(&mut self, now: Uptime) -> Result<()> {
        let cabinet = self.rig.cabinet();
        if cabinet.is_restarting() && cabinet.is_settled() {
            self.answer_by.get_or_insert(now + RESTART_WITHIN);
        }
        let is_due = self.ending == Ending::Stop || self.answer_by.is_some_and(|time| now >= time);
        if is_due && cabinet.is_drained() && self.stop_by.is_none() {
            self.turn(now, Stimulus::Stop);
            self.run_errands(now)?;
        }
        Ok(())
    }

    fn run_errands(&mut self, now: Uptime) -> Result<()> {
        while let Some(errand) = self.rig.next_errand() {
            match errand {
                Errand::Record(event) => {
                    if let Event::Fault { name, .. } = event {
                        self.tell(Report::Fault(name, self.rig.recording(now)));
                    }
                    // The mailbox has room for all that the core ever leaves pending.
                    if !self.to_scribe.try_send((now, event)) {
                        bail!("the ledger's thread takes no more entries");
                    }
                }
                // If the policy is that far behind, the core's own deadline gives the game its fallback.
                Errand::Ask(ticket, ask) => drop(self.to_umpire.try_send((ticket, ask))),
                Errand::Reply(ticket, reply) => drop(self.tell(Report::Response(ticket, Response::Reply(reply)))),
            }
        }
        Ok(())
    }

    fn report_status(&mut self) {
        let status = self.rig.cabinet().status();
        let is_news = self.reported.as_ref().is_none_or(|before| match status.state.is_in_game() {
            true => (&before.faults, &before.alerts) != (&status.faults, &status.alerts),
            false => *before != status,
        });
        if is_news {
            self.reported = self.tell(Report::Status(Box::new(status.clone()))).then_some(status);
        }
    }

    /// A network thread that has stalled costs its own answers, and nothing here.
    fn tell(&self, report: Report) -> bool {
        self.to_network.try_send(report)
    }
}
