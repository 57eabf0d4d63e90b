//! What every part of the cabinet is given: the time, the inputs, the books, and a way to produce effects.
//!
//! A part changes the books only by writing an entry. The entry is applied at once, so the part's next decision sees
//! it. Writing an entry never calls another part.

mod pending;

use std::collections::VecDeque;

use clawfleet_plugin::hardware::Edge;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::Settings;
use clawfleet_protocol::staff::PinTable;
use clawfleet_protocol::trouble::Trouble;
pub use pending::MAX_PENDING;
use pending::Pending;

use crate::clock::Clock;
use crate::cue::Cue;
use crate::inputs::{Inputs, OwnPulses, Sensed};
use crate::port::{Ask, Effect, Reply, Setup, Ticket};

/// The ticket of a request from the service menu.
pub const MENU: Ticket = Ticket(u64::MAX);
/// The ticket of the change of settings that corrects a motor's polarity.
pub const POLARITY: Ticket = Ticket(u64::MAX - 1);
/// The ticket of a movement whose end nobody waits for.
pub const UNANSWERED: Ticket = Ticket(u64::MAX - 2);

#[derive(Debug)]
pub struct Context {
    setup: Setup,
    clock: Clock,
    inputs: Inputs,
    pending: Pending,
    effects: Vec<Effect>,
    /// The replies to [`MENU`] and [`POLARITY`], which stay inside the core.
    internal_replies: VecDeque<(Ticket, Reply)>,
    /// How many questions have been put to the policy.
    questions: u64,
    policy_revision: u64,
    office_staff: Option<PinTable>,
}

impl Context {
    pub fn new(books: Books, setup: Setup, now: Uptime) -> Self {
        let setup = Setup { wiring: setup.mode.used(&setup.wiring), ..setup };
        let mut clock = Clock::default();
        clock.advance(now);
        Self {
            inputs: Inputs::new(&setup.wiring, setup.levels, now),
            setup,
            clock,
            pending: Pending::new(books),
            effects: Vec::new(),
            internal_replies: VecDeque::new(),
            questions: 0,
            policy_revision: 0,
            office_staff: None,
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Where the office has given PINs, they replace those of the config file.
    pub fn office_staff(&self) -> Option<&PinTable> {
        self.office_staff.as_ref()
    }

    pub fn is_monitor(&self) -> bool {
        self.setup.mode == Mode::Monitor
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn now(&self) -> Uptime {
        self.clock.now()
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    /// The books with every entry that has been written, durable or not.
    pub fn books(&self) -> &Books {
        self.pending.books()
    }

    /// The books as far as they would survive a power cut.
    pub fn durable_books(&self) -> &Books {
        self.pending.durable_books()
    }

    pub fn settings(&self) -> &Settings {
        self.books().settings()
    }

    /// Whether this fault or alert is open.
    pub fn has(&self, trouble: Trouble) -> bool {
        self.books().troubles.contains_key(&trouble)
    }

    pub fn open_faults(&self) -> impl Iterator<Item = Trouble> {
        self.books().troubles.keys().copied().filter(|trouble| trouble.is_fault())
    }

    pub fn has_fault(&self) -> bool {
        self.open_faults().next().is_some()
    }

    /// Whether there is room for an entry that could also be written later.
    pub fn has_room(&self) -> bool {
        !self.pending.is_nearly_full()
    }

    pub fn require_ledger(&self) -> Result<(), Refusal> {
        if self.has(Trouble::LedgerUnwritable) || !self.has_room() {
            return Err(Refusal::new(RefusalCode::LedgerUnwritable, "the ledger cannot be written at present"));
        }
        Ok(())
    }

    /// A number that rises with every entry that changes what the policy would be asked about the next game.
    pub fn policy_revision(&self) -> u64 {
        self.policy_revision
    }

    pub fn write(&mut self, event: Event) {
        self.policy_revision += u64::from(matches!(
            event,
            Event::Settings(_) | Event::Start(_) | Event::End(_) | Event::Prize { .. } | Event::Restore { .. }
        ));
        self.pending.write(&event, self.clock.now());
        let cue = Cue::of(&event);
        self.effects.push(Effect::Record(event));
        self.effects.extend(cue.map(Effect::Cue));
    }

    /// Tells the money inputs what `credit_out` does, so that they do not count its pulses.
    pub fn own_pulses(&mut self) -> &mut OwnPulses {
        self.inputs.own_pulses_mut()
    }

    /// Puts a question to the policy. The answer comes in a later turn, with the ticket that is returned here.
    pub fn ask(&mut self, question: Ask) -> Ticket {
        self.questions += 1;
        self.effects.push(Effect::Ask(Ticket(self.questions), question));
        Ticket(self.questions)
    }

    /// Sends a refusal at once, and a success when every entry written so far is durable.
    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        if reply.is_ok() { self.reply_when_durable(ticket, reply) } else { self.send(ticket, reply) }
    }

    pub fn reply_when_durable(&mut self, ticket: Ticket, reply: Reply) {
        self.pending.hold_reply(ticket, reply);
    }

    fn send(&mut self, ticket: Ticket, reply: Reply) {
        match ticket {
            UNANSWERED => {}
            MENU | POLARITY => self.internal_replies.push_back((ticket, reply)),
            _ => self.effects.push(Effect::Reply(ticket, reply)),
        }
    }
}

/// These functions drive a turn, so only `cabinet` calls them.
impl Context {
    pub fn begin_turn(&mut self, now: Uptime) {
        self.clock.advance(now);
    }

    pub fn read_edge(&mut self, edge: Edge, sensed: &mut Vec<Sensed>) {
        self.inputs.on_edge(edge, self.pending.books().settings(), sensed);
    }

    pub fn catch_up_inputs(&mut self, sensed: &mut Vec<Sensed>) {
        self.inputs.catch_up(&self.clock, &self.pending.books().settings().money, sensed);
    }

    pub fn finish_inputs(&mut self, sensed: &mut Vec<Sensed>) {
        self.inputs.finish(sensed);
    }

    /// Takes how many more entries are durable, or why the commit failed.
    pub fn on_commit(&mut self, result: Result<usize, String>) {
        self.pending.on_commit(result);
    }

    pub fn set_office_staff(&mut self, table: PinTable) {
        self.office_staff = Some(table);
    }

    pub fn on_ledger_note(&mut self, event: &Event) {
        self.pending.on_ledger_note(event);
    }

    /// Sends the oldest held reply if its entries are durable, and returns whether it did.
    pub fn release_reply(&mut self) -> bool {
        self.pending.next_reply().map(|(ticket, reply)| self.send(ticket, reply)).is_some()
    }

    pub fn next_internal_reply(&mut self) -> Option<(Ticket, Reply)> {
        self.internal_replies.pop_front()
    }

    /// Takes the last effect back if it is a question, for a caller that asks the policy itself.
    pub fn take_question(&mut self) -> Option<(Ticket, Ask)> {
        match self.effects.pop_if(|effect| matches!(effect, Effect::Ask(..)))? {
            Effect::Ask(ticket, question) => Some((ticket, question)),
            _ => None,
        }
    }

    pub fn end_turn(&mut self, effects: &mut Vec<Effect>) {
        effects.append(&mut self.effects);
    }
}
