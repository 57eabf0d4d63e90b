//! One boot of the cabinet: the core, the mock and the ledger, joined as the daemon joins them, in virtual time.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_core::{Answer, Ask, Cabinet, Effect, Prepared, Reply, Setup, Stimulus, Ticket};
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, Options};
use clawfleet_mock::Mock;
use clawfleet_plugin::hardware::{self, Hardware, Output};
use clawfleet_plugin::policy::{Settlement, Terms};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::{PolicyId, PolicyInForce};
use clawfleet_protocol::message::Batch;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::Layer;
use fastrand::Rng;
use serde_json::json;

use crate::board::{Pulse, Wiring};
use crate::{Checked, ensure};

const COMMIT_RETRY: Duration = Duration::from_millis(500);

/// Small and quick, so that a short run fills segments, scrubs them and prunes them.
const OPTIONS: Options = Options {
    keeps_formats: false,
    keep: Duration::from_secs(24 * 3600),
    segment_bytes: 6 * 1024,
    mirror_entries: 16,
    mirror_after: Duration::from_secs(5),
    scrub_every: Duration::from_secs(60),
};

/// What the cabinet sends out.
pub enum Sent {
    Batch(Box<Batch>),
    Reply(Ticket, Reply),
}

pub struct Machine {
    pub core: Cabinet,
    pub ledger: Ledger,
    mock: Mock,
    random: Rng,
    pub now: Uptime,
    /// The wall clock at uptime 0, and whether it has been set from the network.
    pub clock: (i64, bool),
    commit_at: Option<Uptime>,
    maintain_at: Option<Uptime>,
    answers: VecDeque<(Uptime, Ticket, Answer)>,
    pub sent: Vec<Sent>,
    pub failed_commits: u64,
    /// This boot's pulses on `credit_out`, and whether the board refuses coins.
    pub pulses: Vec<Pulse>,
    is_inhibiting: bool,
}

/// A policy of chance, which also gives games away and fails. The real ones have tests of their own.
fn answer(question: Ask, random: &mut Rng) -> Answer {
    match question {
        Ask::Prepare { payout, .. } => {
            let id = PolicyId { name: payout.policy, version: "1".to_owned(), hash: Hex::ZERO };
            let policy = PolicyInForce { id, terms: Terms::new("One game in three is strong.") };
            Answer::Prepared(Prepared { policy, fields: Vec::new(), unconfined: None })
        }
        _ if random.u8(..20) == 0 => Answer::Failed("it crashed".to_owned()),
        Ask::Decide { call, keep_seed } => {
            let seed = if keep_seed { call.context.seed } else { random.u64(..) };
            Answer::Decided { seed, unix_time: 0, grip: call.context.grip(seed % 3 == 0) }
        }
        Ask::Settle { .. } => Answer::Settled(Settlement {
            state: vec![random.u8(..)],
            charged: random.u8(..8) > 0,
            target_unreachable: false,
        }),
    }
}

impl Machine {
    pub fn boot(card: &Card, file: Layer, board: Option<Wiring>, clock: (i64, bool), mut random: Rng) -> Checked<Self> {
        let now = Uptime::ZERO;
        let stamp = Stamp { uptime_ms: 0, time_ms: clock.0, synced: clock.1 };
        let ledger = Ledger::open_on(card.parts(), OPTIONS, stamp).map_err(|error| format!("no boot: {error}"))?;
        let mut config = json!({"travel_ms": 200});
        if let Some(Wiring { pulses_per_game, shared_line, game_signal, .. }) = board {
            config["board"] =
                json!({"pulses_per_game": pulses_per_game, "shared_line": shared_line, "game_signal": game_signal});
        }
        let mock = Mock::open(&hardware::Setup { config, base_dir: "".into() }, now)?;
        let setup = Setup {
            mode: if board.is_some() { Mode::Monitor } else { Mode::Controller },
            file,
            rules: Rules::open(),
            staff: Vec::new(),
            wiring: mock.wiring(),
            levels: mock.levels(),
            policies: Vec::new(),
            id: String::new(),
            release: None,
            software: "simulator".to_owned(),
        };
        let core = Cabinet::boot(ledger.books().clone(), setup, now, &mut |question| answer(question, &mut random));
        let mut machine = Self {
            core: core.map_err(|error| format!("no boot: {error}"))?,
            ledger,
            mock,
            random,
            now,
            clock,
            commit_at: None,
            maintain_at: Some(now),
            answers: VecDeque::new(),
            sent: Vec::new(),
            failed_commits: 0,
            pulses: Vec::new(),
            is_inhibiting: false,
        };
        machine.turn(Stimulus::Edges(&[]))?;
        Ok(machine)
    }

    pub fn stamp(&self) -> Stamp {
        let uptime_ms = self.now.as_millis();
        Stamp { uptime_ms, time_ms: self.clock.0 + uptime_ms as i64, synced: self.clock.1 }
    }

    /// Works the mock, as a scenario does.
    pub fn step(&mut self, line: &str) -> Checked {
        self.mock.step(line, self.now)?;
        self.read_edges()
    }

    pub fn set_inhibit(&mut self, is_on: bool) -> Checked {
        self.is_inhibiting = is_on;
        if let Some(pulse) = self.pulses.last_mut().filter(|pulse| pulse.ended.is_none()) {
            pulse.was_inhibited |= is_on;
        }
        self.step(if is_on { "on board_inhibit" } else { "off board_inhibit" })
    }

    fn watch_credit_out(&mut self, is_on: bool) {
        match self.pulses.last_mut().filter(|pulse| pulse.ended.is_none()) {
            Some(pulse) if !is_on => pulse.ended = Some(self.now),
            None if is_on => {
                let durable =
                    self.ledger.span().filter(|_| self.ledger.books().board.pulsing > 0).map_or(0, |span| span.newest);
                self.pulses.push(Pulse { durable, began: self.now, ended: None, was_inhibited: self.is_inhibiting });
            }
            _ => {}
        }
    }

    /// Mostly a few milliseconds, and now and then longer than the core will wait.
    fn delay(&mut self) -> Duration {
        let most = if self.random.u8(..40) == 0 { 3000 } else { 40 };
        Duration::from_millis(self.random.u64(..most))
    }

    pub fn turn(&mut self, stimulus: Stimulus<'_>) -> Checked {
        let mut effects = Vec::new();
        self.core.handle(self.now, stimulus, &mut effects);
        for effect in effects {
            match effect {
                Effect::Set(output, value) => {
                    if output == Output::CreditOut {
                        self.watch_credit_out(value > 0.0);
                    }
                    self.mock.set(output, value, self.now)?;
                }
                Effect::Show(..) | Effect::Cue(_) => {}
                Effect::Record(event) => {
                    self.ledger.append(self.stamp(), event);
                    let at = self.now + self.delay();
                    self.commit_at.get_or_insert(at);
                }
                Effect::Ask(ticket, question) => {
                    let at = self.now + self.delay();
                    self.answers.push_back((at, ticket, answer(question, &mut self.random)));
                }
                Effect::Reply(ticket, reply) => self.sent.push(Sent::Reply(ticket, reply)),
            }
        }
        Ok(())
    }

    fn read_edges(&mut self) -> Checked {
        let mut edges = Vec::new();
        self.mock.read(self.now, &mut |edge| edges.push(edge))?;
        if edges.is_empty() && self.core.deadline().is_none_or(|deadline| deadline > self.now) {
            return Ok(());
        }
        self.turn(Stimulus::Edges(&edges))
    }

    pub fn deadline(&self) -> Option<Uptime> {
        let send_at = self.ledger.next_send(self.stamp()).map(|wait| self.now + wait);
        let answer_at = self.answers.front().map(|(at, ..)| *at);
        earliest([self.core.deadline(), self.mock.deadline(), self.commit_at, self.maintain_at, answer_at, send_at])
    }

    /// Moves the clock on, to its deadline at most, and does what is due.
    pub fn advance(&mut self, to: Uptime) -> Checked {
        self.now = self.now.max(to);
        let now = self.now;
        self.read_edges()?;
        if self.answers.front().is_some_and(|(at, ..)| *at <= now) {
            let (_, ticket, answer) = self.answers.pop_front().unwrap();
            self.turn(Stimulus::Answer(ticket, answer))?;
        }
        if self.commit_at.take_if(|at| *at <= now).is_some() {
            self.commit()?;
        }
        // The daemon's ledger thread commits what it has been given before it does anything else.
        if self.maintain_at.take_if(|at| *at <= now).is_some() && self.commit_at.is_none() {
            self.maintain_at = self.ledger.maintain(self.stamp()).map(|wait| now + wait);
        }
        let notes = self.ledger.take_notes();
        ensure!(notes.is_empty(), "the ledger saw damage where there was none: {notes:?}");
        self.sent.extend(self.ledger.next_batch(self.stamp()).map(Box::new).map(Sent::Batch));
        Ok(())
    }

    pub fn wake_ledger(&mut self) {
        self.maintain_at = Some(self.now);
    }

    fn commit(&mut self) -> Checked {
        match self.ledger.commit() {
            Ok(count) => {
                self.wake_ledger();
                self.turn(Stimulus::Committed(count))?;
                ensure!(
                    self.core.durable_books() == self.ledger.books(),
                    "the core and the ledger keep different books"
                );
                Ok(())
            }
            Err(error) => {
                self.failed_commits += 1;
                self.commit_at = Some(self.now + COMMIT_RETRY);
                self.turn(Stimulus::CommitFailed(error.to_string()))
            }
        }
    }
}
