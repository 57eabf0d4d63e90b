//! One turn of the cabinet: take in a stimulus, let every part catch up, and set the outputs from the result.

use clawfleet_plugin::hardware::{Display, Edge, Input, Output};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::{Event, Interruption, Meter};
use clawfleet_protocol::settings::Settings;
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;

use crate::change::Changes;
use crate::clock::{Clock, secs};
use crate::door::Door;
use crate::drain::Drain;
use crate::game::Game;
use crate::lookahead::Lookahead;
use crate::machine::{Beacon, Counter, Drive, Homing, Lamp, Machine, Z};
use crate::money_lines::TimingCounts;
use crate::payout::next_funding;
use crate::port::{Answer, Ask, Effect, InputView, Reply, Setup, Stimulus, Ticket};
use crate::record::Record;
use crate::sense::{Inputs, Passage, Sensed};
use crate::service::{Desk, Errand, Jog, Orders};
use crate::settle::{Chute, Settling};
use crate::till::Till;
use crate::tilt::Tilt;
use crate::troubles::Failing;

/// Until this many coins have been taken, the play button corrects a motor that runs backwards.
const LEARNING_COINS: u64 = 10;

/// What the machine is busy with. Only homing, a game and a jog power anything.
#[derive(Debug, Default)]
pub(crate) enum Activity {
    #[default]
    Rest,
    Homing(Homing),
    Game(Game),
    Settling(Settling),
    Jog(Jog),
    Stopped,
}

impl Activity {
    /// Homing and jogs count as busy too: a motor's polarity must not change while it turns.
    pub fn is_between_games(&self) -> bool {
        matches!(self, Self::Rest)
    }
}

#[derive(Debug)]
pub struct Cabinet {
    pub(crate) setup: Setup,
    pub(crate) clock: Clock,
    pub(crate) record: Record,
    pub(crate) inputs: Inputs,
    pub(crate) machine: Machine,
    pub(crate) activity: Activity,
    /// The claw is known to be at home.
    pub(crate) homed: bool,
    pub(crate) cool: bool,
    pub(crate) till: Till,
    pub(crate) timing_counts: [TimingCounts; 4],
    pub(crate) door: Door,
    pub(crate) chute: Chute,
    pub(crate) tilt: Tilt,
    pub(crate) lamp: Lamp,
    pub(crate) beacon: Beacon,
    pub(crate) orders: Orders,
    pub(crate) drain: Option<Drain>,
    pub(crate) lookahead: Lookahead,
    pub(crate) changes: Changes,
    pub(crate) desk: Desk,
    pub(crate) failing: Failing,
    pub(crate) effects: Vec<Effect>,
    meters: [Counter; 2],
    stopping: bool,
    questions: u64,
    /// What the outputs and displays were last told.
    outputs: [Option<f32>; Output::COUNT],
    shown: [Option<String>; Display::COUNT],
}

impl Cabinet {
    pub(crate) fn new(books: Books, setup: Setup, now: Uptime) -> Self {
        let mut clock = Clock::default();
        clock.advance(now);
        Self {
            inputs: Inputs::new(&setup.wiring, setup.levels, now),
            machine: Machine::new(books.heat_ms, now),
            chute: Chute::new(&books, now),
            desk: Desk::new(&books, now),
            record: Record::new(books),
            setup,
            clock,
            activity: Activity::Rest,
            homed: false,
            cool: true,
            till: Till::default(),
            timing_counts: Default::default(),
            door: Door::default(),
            tilt: Tilt::default(),
            lamp: Lamp::default(),
            beacon: Beacon::default(),
            orders: Orders::default(),
            drain: None,
            lookahead: Lookahead::default(),
            changes: Changes::default(),
            failing: Failing::default(),
            effects: Vec::new(),
            meters: Default::default(),
            stopping: false,
            questions: 0,
            outputs: Default::default(),
            shown: Default::default(),
        }
    }

    /// Takes one turn, and appends its effects to `effects`, outputs first.
    pub fn handle(&mut self, now: Uptime, stimulus: Stimulus<'_>, effects: &mut Vec<Effect>) {
        let edges = if let Stimulus::Edges(edges) = stimulus { edges } else { &[] };
        self.clock.advance(edges.iter().map(|edge| edge.at).fold(now, Uptime::max));
        self.machine.catch_up(self.clock.now(), &self.inputs, self.record.books.settings());
        self.sense(edges);
        match stimulus {
            Stimulus::Edges(_) => {}
            Stimulus::Committed(count) => self.record.committed(count),
            Stimulus::CommitFailed(reason) => self.record.failed(reason),
            Stimulus::LedgerNote(event) => self.record.note(&event),
            Stimulus::Answer(ticket, answer) => self.on_answer(ticket, answer),
            Stimulus::Request(ticket, request) => self.on_request(ticket, request),
            Stimulus::Output(output, result) => self.on_output(output, result),
            Stimulus::Display(display, result) => self.on_display(display, result),
            Stimulus::ReadFailed(reason) => self.raise(Trouble::HardwareFailed, &reason),
            Stimulus::Drain => self.begin_drain(),
            Stimulus::Stop => {
                let mut sensed = Vec::new();
                self.inputs.finish(&mut sensed);
                sensed.into_iter().for_each(|sensed| self.on_sensed(sensed));
                self.stopping = true;
                self.interrupt(Interruption::Stop);
            }
        }
        self.run();
        self.run_drain();
        self.set_outputs(effects);
        effects.append(&mut self.effects);
    }

    /// When the next turn is due, if nothing happens before.
    pub fn deadline(&self) -> Option<Uptime> {
        self.clock.deadline()
    }

    /// The books as the cabinet has decided them, durable or not.
    pub fn books(&self) -> &Books {
        &self.record.books
    }

    /// The books as far as they would outlive a power cut.
    pub fn durable_books(&self) -> &Books {
        &self.record.durable
    }

    /// Whether every entry is durable.
    pub fn is_settled(&self) -> bool {
        self.record.is_settled()
    }

    /// Whether a command has ordered a restart. Once it is drained, whoever runs the cabinet is to stop it and boot.
    pub fn is_restarting(&self) -> bool {
        self.orders.restarting
    }

    /// The parameters of the policy in force.
    pub fn policy_fields(&self) -> &[Field] {
        &self.changes.fields
    }

    pub fn inputs(&self) -> Vec<InputView> {
        self.inputs.view()
    }

    /// What an output was last set to.
    pub fn output(&self, output: Output) -> f32 {
        self.outputs[output as usize].unwrap_or(output.safe_value())
    }

    /// What a display was last told to show.
    pub fn display(&self, display: Display) -> &str {
        self.shown[display as usize].as_deref().unwrap_or_default()
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.books().settings()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping
    }

    pub(crate) fn is_learning(&self) -> bool {
        self.books().coins < LEARNING_COINS
    }

    pub(crate) fn write(&mut self, event: Event) {
        if matches!(
            event,
            Event::Settings(_) | Event::Start(_) | Event::End(_) | Event::Prize { .. } | Event::Restore { .. }
        ) {
            self.lookahead.forget();
        }
        self.record.write(&event, self.clock.now());
        self.effects.push(Effect::Record(event));
    }

    pub(crate) fn ask(&mut self, question: Ask) -> Ticket {
        self.questions += 1;
        self.effects.push(Effect::Ask(Ticket(self.questions), question));
        Ticket(self.questions)
    }

    /// A refusal goes out at once, and a success when it is durable.
    pub(crate) fn reply(&mut self, ticket: Ticket, reply: Reply) {
        if reply.is_ok() { self.record.reply_when_durable(ticket, reply) } else { self.deliver(ticket, reply) }
    }

    pub(crate) fn write_outputs_again(&mut self) {
        self.outputs = Default::default();
    }

    fn sense(&mut self, edges: &[Edge]) {
        let mut sensed = Vec::new();
        for &edge in edges {
            self.inputs.on_edge(edge, self.record.books.settings(), &mut sensed);
            sensed.drain(..).for_each(|sensed| self.on_sensed(sensed));
        }
        self.inputs.catch_up(&mut self.clock, &self.record.books.settings().money, &mut sensed);
        sensed.into_iter().for_each(|sensed| self.on_sensed(sensed));
    }

    fn on_sensed(&mut self, sensed: Sensed) {
        use Input::{Back, Forward, Grab, KeyMenu, KeyMinus, KeyPlus, KeyTest, Left, Right};
        match sensed {
            Sensed::Pulse { slot, pulse } => {
                self.follow_service_switch();
                if let Some(drain) = &mut self.drain {
                    drain.hear_money(self.clock.now());
                }
                self.till.take(slot, pulse, self.desk.takes_test_money());
                self.check_pulse_timing(slot, pulse);
            }
            Sensed::Passage(Passage::Prize { entered }) => self.on_prize(entered),
            Sensed::Passage(Passage::TooSlow { entered, width }) => self.on_slow_passage(entered, width),
            Sensed::Loss(input) => self.raise(Trouble::EdgesLost, &format!("edges on {input} were dropped")),
            Sensed::Pressed(control @ (Left | Right | Forward | Back | Grab)) => self.on_control(control),
            Sensed::Pressed(key @ (KeyMenu | KeyMinus | KeyPlus | KeyTest)) => self.on_key(key),
            Sensed::Pressed(Input::Tilt) => self.on_shake(),
            Sensed::Pressed(_) => {}
        }
    }

    /// Only a fresh press starts a game, so a joystick that is stuck cannot play off somebody's credit.
    fn on_control(&mut self, control: Input) {
        let is_entering_service = self.inputs.raw(Input::Service) && !self.inputs.is_on(Input::Service);
        if let Activity::Game(game) = &mut self.activity {
            if control == Input::Grab {
                game.press_grab(secs(self.record.books.settings().game.seconds), self.clock.now());
            }
            // The joystick asks only for steering.
            if control == Input::Grab || game.state() == State::Aim {
                self.permit_movement();
            }
        } else if self.state() == State::Idle && !is_entering_service && next_funding(self.books()).is_some() {
            self.lookahead.forget_failure();
            self.activity = Activity::Game(Game::new(None, self.clock.now()));
            self.permit_movement();
        } else if control == Input::Grab && self.door.blocks_homing {
            self.permit_movement();
        } else if control == Input::Grab {
            self.learn_polarity();
        }
    }

    fn on_answer(&mut self, ticket: Ticket, answer: Answer) {
        let Some(answer) = self.lookahead.take(ticket, answer) else { return };
        match std::mem::take(&mut self.activity) {
            Activity::Settling(settling) if settling.ticket == ticket => {
                self.activity = self.advance_settling(settling, Some(answer));
            }
            other => {
                self.activity = other;
                self.on_prepared(ticket, answer);
            }
        }
    }

    /// One part's step can make another's due, so they go round until a round changes nothing.
    fn run(&mut self) {
        loop {
            let before = (self.record.mark(), self.machine.outputs(self.record.books.settings()));
            self.watch_ledger();
            self.watch_wires();
            self.run_till();
            self.watch_money_lines();
            self.run_chute();
            self.run_tilt();
            self.run_desk();
            self.run_changes();
            self.run_door();
            let moved_on = self.advance_activity();
            self.drive_machine();
            self.run_meters();
            while let Some((ticket, reply)) = self.record.next_reply() {
                self.deliver(ticket, reply);
            }
            let is_unchanged = before == (self.record.mark(), self.machine.outputs(self.record.books.settings()));
            if !moved_on && is_unchanged && !self.end_permission_at_rest() {
                return;
            }
        }
    }

    /// Whether the activity, or its phase, changed.
    fn advance_activity(&mut self) -> bool {
        self.cool = self.machine.coil.is_cool(&mut self.clock, &self.record.books.settings().grip);
        let before = std::mem::discriminant(&self.activity);
        match std::mem::take(&mut self.activity) {
            Activity::Rest => self.activity = self.next_activity(),
            Activity::Homing(_) if self.has_fault() || !self.may_home() => {}
            Activity::Homing(mut homing) => match homing.advance(&self.machine, &self.inputs, &mut self.clock) {
                Ok(false) => self.activity = Activity::Homing(homing),
                Ok(true) => self.homed = true,
                Err((trouble, detail)) => self.raise(trouble, &detail),
            },
            // A fault that lets a game finish does not let one begin.
            Activity::Game(game) if game.state() == State::Start && self.has_fault() => {
                self.activity = self.settle(Some(Interruption::Fault), false);
            }
            Activity::Game(game) if game.may_move() && !self.door_allows_movement() => {
                self.activity = self.pause_game(game);
            }
            Activity::Game(game) => {
                let game = game.resumed(self.clock.now());
                let next = self.advance_game(game);
                let moved_on = next.is_some();
                self.activity = next.unwrap_or(Activity::Game(game));
                return moved_on;
            }
            Activity::Settling(settling) => self.activity = self.advance_settling(settling, None),
            Activity::Jog(jog) => self.activity = self.advance_jog(jog),
            Activity::Stopped => self.activity = Activity::Stopped,
        }
        before != std::mem::discriminant(&self.activity)
    }

    /// In service mode, or with the door open, somebody's hands may be inside. Nothing then moves unless they ask.
    fn may_home(&self) -> bool {
        self.door_allows_movement() && (!self.desk.is_open() || self.desk.errand.is_some())
    }

    fn next_activity(&mut self) -> Activity {
        if self.stopping {
            self.run_deferred_commands();
            self.write(Event::Stop);
            return Activity::Stopped;
        }
        // An accepted change goes first; it may be the polarity that homing needs.
        if self.changes.is_accepted() {
            self.run_changes();
        }
        self.run_deferred_commands();
        if self.has_fault() || self.is_draining() {
            self.desk.errand = None;
            return Activity::Rest;
        }
        if !self.homed {
            let homing = Homing::new(&self.machine, &self.inputs, self.is_learning());
            return if self.may_home() { Activity::Homing(homing) } else { Activity::Rest };
        }
        match self.desk.errand.take_if(|_| self.cool) {
            Some(Errand::TestGame(hold)) => return Activity::Game(Game::new(Some(hold), self.clock.now())),
            Some(Errand::SelfTest) | None => self.look_ahead(),
        }
        Activity::Rest
    }

    fn drive_machine(&mut self) {
        let want = match &self.activity {
            Activity::Homing(homing) => homing.drive(),
            Activity::Game(game) => game.drive(&self.inputs, self.machine.axes[Z].position()),
            Activity::Jog(jog) => jog.drive(self.settings()),
            Activity::Rest | Activity::Settling(_) | Activity::Stopped => Drive::default(),
        };
        if let Err(fault) = self.machine.drive(want, &mut self.clock, &self.inputs, self.record.books.settings()) {
            let (trouble, detail) = match &self.activity {
                Activity::Homing(homing) => homing.interpret(fault, &self.machine, &self.inputs),
                _ => fault,
            };
            self.raise(trouble, &detail);
            self.drive_machine();
        }
    }

    fn run_meters(&mut self) {
        for (index, (meter, output)) in
            [(Meter::Coin, Output::MeterCoin), (Meter::Prize, Output::MeterPrize)].into_iter().enumerate()
        {
            let owed = |books: &Books| [books.coin_clicks_owed, books.prize_clicks_owed][index] > 0;
            // It counts only what is durable, and waits while its own clicks could not be recorded.
            let may_click =
                self.setup.wiring.outputs.contains(output) && !self.stopping && !self.has(Trouble::LedgerUnwritable);
            let owed = may_click && owed(self.books()) && owed(self.durable_books());
            if self.meters[index].advance(owed, !self.failing.outputs.contains(output), &mut self.clock) {
                self.write(Event::Meter { meter });
            }
        }
    }

    fn set_outputs(&mut self, effects: &mut Vec<Effect>) {
        let ([x, y, z], coil, gate) = self.machine.outputs(self.settings());
        let (mood, attract_s) = (self.mood(), self.settings().cabinet.attract_s);
        let beacon = self.beacon.phase(&mut self.clock);
        let lamp = !self.stopping && beacon.unwrap_or(self.lamp.is_lit(mood, attract_s, &mut self.clock));
        let jogged = if let Activity::Jog(jog) = &self.activity { Some(jog.output) } else { None };
        for output in Output::ALL {
            let switch = |on: bool| f32::from(u8::from(on || jogged == Some(output)));
            let value = match output {
                Output::MotorX => x,
                Output::MotorY => y,
                Output::MotorZ => z,
                Output::Coil => coil,
                Output::PowerGate => switch(gate),
                Output::CoinInhibit => switch(self.inhibits_coins()),
                Output::MeterCoin => switch(self.meters[0].is_on()),
                Output::MeterPrize => switch(self.meters[1].is_on()),
                Output::Lamp => switch(lamp),
            };
            if self.outputs[output as usize].replace(value) != Some(value) {
                effects.push(Effect::Set(output, value));
            }
        }
        for (display, text) in [(Display::Player, self.player_text()), (Display::Service, self.service_text())] {
            // A player keeps the countdown, and a technician the menu.
            let is_read = if display == Display::Player { self.state().is_in_game() } else { self.desk.is_open() };
            let text = if beacon == Some(true) && !is_read { "HErE".to_owned() } else { text };
            if self.shown[display as usize].as_ref() != Some(&text) {
                self.shown[display as usize] = Some(text.clone());
                effects.push(Effect::Show(display, text));
            }
        }
    }
}
