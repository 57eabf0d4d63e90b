//! One run: players, the mains, the card, the clock and the network, all acting from one seed.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_core::{Done, Edit, Request, Service, Stimulus, Ticket};
use clawfleet_ledger::Reader;
use clawfleet_ledger::memory::{Card, Faults};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::{Books, Totals};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::message::{Ack, Batch};
use clawfleet_protocol::message::{Action, Command};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::status::State;
use clawfleet_tests::Counts;
use fastrand::Rng;
use serde_json::json;

use crate::board::{self, Pulse, Wiring};
use crate::machine::{Machine, Sent};
use crate::office::{self, Office};
use crate::{Checked, audit, ensure};

const ACTS: usize = 60;
const DAY_MS: i64 = 24 * 3600 * 1000;
/// Each money input, and what its pulse is worth.
const INPUTS: [(&str, u64); 4] = [("coin1", 100), ("coin2", 25), ("bill", 500), ("cashless", 10)];

/// A fault put into the cabinet, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InjectedBug {
    None,
    /// A commit's `fdatasync` does nothing.
    NoSync,
    /// Every copy of a command gets an id of its own, so the core's check never matches.
    NoDuplicateCheck,
    /// The first pulse on `credit_out` of each boot comes twice.
    RepeatedPulse,
    /// That pulse never reaches the board.
    LostPulse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    PowerCut,
    /// The process dies, and the kernel keeps its cache.
    Crash,
    Stop,
}

#[derive(Clone)]
enum Message {
    Batch(Box<Batch>),
    Ack(Ack),
    Command(String, u64),
    Confirmation(String),
}

pub struct World {
    random: Rng,
    injected_bug: InjectedBug,
    narrate: bool,
    card: Card,
    file: Layer,
    /// The original board, in monitor mode, and the pulses that it was given in earlier boots.
    board: Option<Wiring>,
    pulses: Vec<Pulse>,
    /// `None` only during a restart.
    machine: Option<Machine>,
    /// The world's time at the last boot.
    booted_ms: u64,
    linked: bool,
    /// The share of messages that are lost, and again of those that come twice.
    chaos_percent: u8,
    /// By time of arrival, and order of sending.
    wire: BTreeMap<(u64, u64), Message>,
    serial: u64,
    office: Office,
    backup: Office,
    /// Every entry that was ever sent, whether or not it arrived.
    sent: BTreeMap<u64, Entry>,
    unconfirmed: BTreeMap<String, u64>,
    confirmed: BTreeSet<String>,
    asked: BTreeMap<Ticket, String>,
    /// What players have put in, less what a power cut swallowed before it gave credit.
    paid: u64,
    /// Pulses are still on their way.
    paying: bool,
    counts: Counts,
}

fn money(totals: &Totals) -> u64 {
    (totals.cash + totals.cashless).0
}

impl World {
    pub fn new(mode: Mode, seed: u64, injected_bug: InjectedBug, narrate: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let card = Card::new(random.u64(..));
        card.set_faults(|faults| faults.commits_unsynced = injected_bug == InjectedBug::NoSync);
        let inputs: BTreeMap<_, _> = INPUTS.iter().map(|(name, value)| (name, json!({"value": value}))).collect();
        let guarantee = if random.bool() { 300 } else { 0 };
        let mut file =
            json!({"money": inputs, "game": {"seconds": 5, "watch_ms": 1000}, "guarantee": {"amount": guarantee}});
        let board = (mode == Mode::Monitor).then(|| Wiring::draw(&mut random));
        if let Some(Wiring { pulses_per_game, pulse_ms, gap_ms, shared_line, .. }) = board {
            file["monitor"] = json!({"pulses_per_game": pulses_per_game, "pulse_ms": pulse_ms, "gap_ms": gap_ms,
                "shared_line": if shared_line { "coin1" } else { "none" }, "fault_after_s": 3});
        }
        Self {
            chaos_percent: random.u8(..40),
            random,
            injected_bug,
            narrate,
            card,
            file: Layer::from_json(&file).unwrap(),
            board,
            pulses: Vec::new(),
            machine: None,
            booted_ms: 0,
            linked: true,
            wire: BTreeMap::new(),
            serial: 0,
            office: Office::default(),
            backup: Office::default(),
            sent: BTreeMap::new(),
            unconfirmed: BTreeMap::new(),
            confirmed: BTreeSet::new(),
            asked: BTreeMap::new(),
            paid: 0,
            paying: false,
            counts: Counts::new(),
        }
    }

    pub fn run(mut self) -> Checked<Counts> {
        self.boot()?;
        for _ in 0..ACTS {
            self.act()?;
            let most = if self.random.u8(..4) == 0 { 3000 } else { 100 };
            let pause = self.random.u64(..most);
            self.wait(pause)?;
        }
        self.end_faults()?;
        self.check()?;
        Ok(self.counts)
    }

    fn machine(&mut self) -> &mut Machine {
        self.machine.as_mut().unwrap()
    }

    /// Ends a boot, and keeps what the board has seen of it.
    fn take_machine(&mut self) -> Machine {
        let machine = self.machine.take().unwrap();
        self.pulses.extend(machine.pulses.iter().skip(usize::from(self.injected_bug == InjectedBug::LostPulse)));
        self.pulses.extend(machine.pulses.first().filter(|_| self.injected_bug == InjectedBug::RepeatedPulse));
        machine
    }

    fn now_ms(&self) -> u64 {
        self.booted_ms + self.machine.as_ref().map_or(0, |machine| machine.now.as_millis())
    }

    fn tell(&mut self, what: &'static str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
        if self.narrate {
            println!("{:>7} ms: {what}, with {:?}", self.now_ms(), self.card.faults());
        }
    }

    fn act(&mut self) -> Checked {
        match self.random.u8(..100) {
            0..28 => return self.pay(),
            28..38 if self.board.is_some() => {
                let is_on = self.random.u8(..3) == 0;
                return self.machine().set_inhibit(is_on);
            }
            28..50 => return self.press(),
            50..58 => self.command(),
            58..62 => self.repeat_commands(),
            62..66 => return self.change_price(),
            66..68 => {
                return self.request(Request::Service { user: "kim".into(), pin: None, action: Service::Collect });
            }
            68..70 => return self.restart(Ending::PowerCut),
            70..72 => return self.restart(Ending::Crash),
            72..73 => return self.restart(Ending::Stop),
            73..79 => {
                let steps = self.random.u32(1..10);
                self.card.set_faults(|faults| faults.power_fails_after = Some(steps));
            }
            79..83 => {
                self.tell("card faults");
                let kind = self.random.u8(..4);
                self.card.set_faults(|faults| {
                    (faults.read_only, faults.full, faults.failing_percent) = (kind == 0, kind == 1, kind / 2 * 30);
                });
            }
            83..91 => self.repair_card(),
            91..94 => {
                self.tell("clock steps");
                let step = (self.random.i64(-3 * DAY_MS..6 * DAY_MS), self.random.u8(..4) > 0);
                self.machine().clock = (self.machine().clock.0 + step.0, step.1);
            }
            94..97 => self.set_link(!self.linked),
            97..98 => self.backup = self.office.clone(),
            _ => {
                self.tell("restored offices");
                self.office = self.backup.clone();
                self.state_position();
            }
        }
        Ok(())
    }

    fn repair_card(&mut self) {
        self.card.set_faults(|faults| (faults.read_only, faults.full, faults.failing_percent) = (false, false, 0));
    }

    /// Coins also land while the inhibit is up: some were already falling.
    fn pay(&mut self) -> Checked {
        let ((input, value), count) = (INPUTS[self.random.usize(..4)], self.random.u64(1..4));
        // On a shared line no program can see a coin that lies wholly within our own pulse, and on another line an
        // exact copy is taken for ours. Scenarios have the overlaps.
        let now = self.machine().now;
        let is_near = |pulse: &Pulse| match input {
            "coin1" => pulse.ended.is_none_or(|ended| now.since(ended).as_millis() <= 30),
            _ => now.since(pulse.began).as_millis() <= 3,
        };
        if self.board.is_some_and(|board| board.shared_line) && self.machine().pulses.last().is_some_and(is_near) {
            return Ok(());
        }
        self.paid += value * count;
        self.machine().step(&format!("pulse {input} 30 30 {count}"))?;
        self.paying = true;
        self.wait(60 * count)?;
        self.paying = false;
        Ok(())
    }

    fn press(&mut self) -> Checked {
        let control = ["right", "back", "grab", "grab"][self.random.usize(..4)];
        self.machine().step(&format!("pulse {control} 80 20"))?;
        self.wait(100)
    }

    fn change_price(&mut self) -> Checked {
        let price = [30, 75, 100, 250][self.random.usize(..4)];
        let bundles = if self.random.bool() { json!([{"pay": 3 * price, "plays": 4}]) } else { json!([]) };
        let layer = Layer::from_json(&json!({"pricing": {"price": price, "bundles": bundles}})).unwrap();
        let version = self.serial + 1;
        let edit = Edit::Fleet { version, layer, locked: Vec::new(), plugins: Default::default() };
        self.request(Request::Settings { author: "kim".into(), edit })
    }

    fn request(&mut self, request: Request) -> Checked {
        self.serial += 1;
        let ticket = Ticket(self.serial);
        if let Request::Command(command) = &request {
            let id = &command.id;
            self.asked.insert(ticket, audit::true_id(id).to_owned());
        }
        self.machine().turn(Stimulus::Request(ticket, request))
    }

    fn command(&mut self) {
        self.serial += 1;
        let (id, plays) = (format!("c{}", self.serial), self.random.u64(1..4));
        self.unconfirmed.insert(id.clone(), plays);
        self.send(Message::Command(id, plays));
    }

    fn repeat_commands(&mut self) {
        self.unconfirmed.clone().into_iter().for_each(|(id, plays)| self.send(Message::Command(id, plays)));
    }

    fn set_link(&mut self, linked: bool) {
        self.linked = linked;
        if linked {
            self.machine().ledger.link_up();
            self.state_position();
        } else {
            self.machine().ledger.link_down();
        }
    }

    fn state_position(&mut self) {
        if let Some(span) = self.machine().ledger.span() {
            self.send(Message::Ack(self.office.position(span.epoch)));
        }
    }

    fn send(&mut self, message: Message) {
        let chaos = self.chaos_percent;
        let copies = 1 + u8::from(self.random.u8(..100) < chaos) - u8::from(self.random.u8(..100) < chaos);
        for _ in 0..copies {
            let most = if self.random.u8(..100) < chaos { 8000 } else { 80 };
            self.serial += 1;
            self.wire.insert((self.now_ms() + self.random.u64(1..most), self.serial), message.clone());
        }
    }

    fn deliver(&mut self, message: Message) -> Checked {
        match message {
            Message::Batch(batch) => {
                let ack = self.office.receive(&batch)?;
                self.send(Message::Ack(ack));
            }
            Message::Confirmation(id) => {
                self.unconfirmed.remove(&id);
                self.confirmed.insert(id);
            }
            Message::Ack(_) | Message::Command(..) if !self.linked => {}
            Message::Ack(ack) => {
                let machine = self.machine();
                let taken = machine.ledger.acknowledge(ack, machine.stamp());
                taken.map_err(|why| format!("an honest acknowledgement was refused: {why}"))?;
                machine.wake_ledger();
            }
            Message::Command(mut id, plays) => {
                if self.injected_bug == InjectedBug::NoDuplicateCheck {
                    id = format!("{id}#{}", self.serial);
                }
                let (author, action) = ("kim".into(), Action::Credit { plays });
                self.request(Request::Command(Box::new(Command {
                    id,
                    epoch: None,
                    author,
                    reason: String::new(),
                    action,
                })))?;
            }
        }
        Ok(())
    }

    fn publish(&mut self) -> Checked {
        for sent in std::mem::take(&mut self.machine().sent) {
            match sent {
                Sent::Batch(batch) => {
                    for entry in office::entries(&batch)? {
                        let earlier = self.sent.entry(entry.seq()).or_insert_with(|| entry.clone());
                        ensure!(*earlier == entry, "number {} was sent twice, with different content", entry.seq());
                    }
                    if batch.checkpoint.is_some() {
                        self.tell("checkpoints sent");
                    }
                    self.send(Message::Batch(batch));
                }
                Sent::Reply(ticket, reply) => {
                    if reply.is_err() && self.asked.contains_key(&ticket) {
                        self.tell("refused commands");
                    }
                    if let (Some(id), Ok(done)) = (self.asked.remove(&ticket), reply) {
                        if done == Done::Unchanged {
                            self.tell("repeated commands");
                        }
                        self.send(Message::Confirmation(id));
                    }
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self, millis: u64) -> Checked {
        let end_ms = self.now_ms() + millis;
        for _ in 0..100_000 {
            self.publish()?;
            if self.card.faults().power_fails_after == Some(0) {
                self.restart(Ending::PowerCut)?;
                continue;
            }
            let arrival_ms = self.wire.first_key_value().map_or(u64::MAX, |((at_ms, _), _)| *at_ms);
            let limit = Uptime::from_millis(arrival_ms.min(end_ms).saturating_sub(self.booted_ms));
            let due = self.machine().deadline().filter(|due| *due <= limit);
            self.machine().advance(due.unwrap_or(limit))?;
            if due.is_none() && arrival_ms > end_ms {
                return self.publish();
            }
            if due.is_none() {
                let (_, message) = self.wire.pop_first().unwrap();
                self.deliver(message)?;
            }
        }
        Err("the cabinet spins without time passing".to_owned())
    }

    fn boot(&mut self) -> Checked {
        // A Pi has no clock of its own.
        let clock =
            (1_800_000_000_000 + self.booted_ms as i64 + self.random.i64(-DAY_MS..4 * DAY_MS), self.random.bool());
        self.machine = Some(Machine::boot(&self.card, self.file.clone(), self.board, clock, self.random.fork())?);
        self.set_link(self.linked);
        Ok(())
    }

    fn restart(&mut self, ending: Ending) -> Checked {
        self.tell(if ending == Ending::PowerCut { "power cuts" } else { "crashes and stops" });
        if ending == Ending::Stop {
            self.machine().turn(Stimulus::Stop)?;
        }
        self.booted_ms = self.now_ms() + 1;
        let machine = self.take_machine();
        let shown = machine.core.status().totals;
        let all_durable = machine.core.is_durable() && !self.paying;
        ensure!(!all_durable || money(&shown) == self.paid, "{} was paid, but {} is shown", self.paid, money(&shown));
        *self.counts.entry("failed commits".to_owned()).or_default() += machine.failed_commits;
        if ending == Ending::Stop {
            // On a failing card this is no better than a crash.
            let _ = machine.ledger.close();
        }
        if ending == Ending::PowerCut || self.card.faults().power_fails_after == Some(0) {
            self.card.cut_power();
            if self.random.u8(..4) == 0 {
                // Again, during recovery.
                let steps = self.random.u32(1..12);
                self.card.set_faults(|faults| faults.power_fails_after = Some(steps));
            }
        }
        self.asked.clear();
        self.boot()?;
        let kept = self.machine().ledger.books().totals;
        let counts = |totals: &Totals| [money(totals), totals.remote_credits, totals.plays, totals.prizes];
        let none_lost = counts(&kept).iter().zip(counts(&shown)).all(|(kept, shown)| *kept >= shown);
        ensure!(none_lost, "something that had been shown was lost: {:?} became {:?}", counts(&shown), counts(&kept));
        ensure!(money(&kept) <= self.paid, "{} was paid, but {} is counted", self.paid, money(&kept));
        self.paid = money(&kept);
        Ok(())
    }

    /// The faults end. Service must resume, and the fleet must catch up, without any help.
    fn end_faults(&mut self) -> Checked {
        self.card
            .set_faults(|faults| *faults = Faults { commits_unsynced: faults.commits_unsynced, ..Faults::default() });
        self.chaos_percent = 0;
        if self.board.is_some() {
            self.machine().set_inhibit(false)?;
        }
        self.wait(20_000)?;
        self.repeat_commands();
        self.set_link(true);
        for _ in 0..100 {
            self.wait(1000)?;
            let machine = self.machine.as_ref().unwrap();
            let board = &machine.core.books().board;
            let resting =
                machine.core.state() == State::Idle && machine.core.is_durable() && board.owed + board.pulsing == 0;
            if resting && machine.ledger.unsent() == 0 && self.wire.is_empty() {
                return Ok(());
            }
        }
        Err(format!("the cabinet never came to rest: {:?}", self.machine().core.status()))
    }

    fn check(&mut self) -> Checked {
        ensure!(self.unconfirmed.is_empty(), "the commands {:?} were never confirmed", self.unconfirmed);
        let machine = self.take_machine();
        let books = machine.core.books();
        audit::check(&self.sent, books, self.paid, &self.confirmed, &mut self.counts)?;
        self.board.map_or(Ok(()), |wiring| board::check(&self.sent, &self.pulses, wiring, &mut self.counts))?;

        self.card.cut_power();
        let reader = Reader::open_on(Box::new(self.card.clone())).map_err(|error| error.to_string())?;
        let verdict = reader.verify(drop);
        ensure!(verdict.flaws.is_empty(), "the ledger does not verify: {:?}", verdict.flaws);
        ensure!(verdict.books == *books, "the card holds other books than the cabinet ran on");
        // The hash of the last entry stands for every byte before it.
        ensure!(
            self.office.last == verdict.newest,
            "the fleet ends at {:?}, not {:?}",
            self.office.last,
            verdict.newest
        );
        let without_ids = |books: &Books| Books { commands: Default::default(), ..books.clone() };
        ensure!(without_ids(&self.office.books) == without_ids(books), "the fleet's books are not the cabinet's");
        Ok(())
    }
}
