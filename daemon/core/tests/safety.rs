//! Arbitrary edges, times, answers and failures, with the safety rules checked from outside after every turn.

#![allow(clippy::unwrap_used)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use clawfleet_core::{Answer, Ask, Cabinet, Effect, MAX_PENDING, Prepared, Request, Service, Setup, Stimulus, Ticket};
use clawfleet_plugin::grip::{Grip, Volts};
use clawfleet_plugin::hardware::{Edge, Input, Output, Signals, Wiring};
use clawfleet_plugin::policy::{Settlement, Terms};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::{PolicyId, PolicyInForce};
use clawfleet_protocol::message::{Action, Command};
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Hold, Layer};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::{Severity, Trouble};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

const AXES: [(Output, Input, Input); 3] = [
    (Output::MotorX, Input::LimitLeft, Input::LimitRight),
    (Output::MotorY, Input::LimitFront, Input::LimitBack),
    (Output::MotorZ, Input::LimitTop, Input::LimitBottom),
];

const CONTROLS: [Input; 5] = [Input::Left, Input::Right, Input::Forward, Input::Back, Input::Grab];
/// The door counts as open, or as shut, once its switch has said so for this long.
const DOOR_BOUNCE: Duration = Duration::from_millis(100);

/// Tight limits, so that short runs reach them.
#[derive(Clone, Copy, Debug)]
struct Limits {
    timeout_ms: u64,
    max_on_ms: u64,
    strong_volts: u32,
    home_only: bool,
}

const HEAT_BUDGET_S: u64 = 4;
const COOLING_PERCENT: u64 = 2;

#[derive(Clone, Debug)]
enum Act {
    Edge(Input, bool),
    Pulse(Input, u64),
    Wait(u64),
    /// What a sound machine and a keen player would do next. Pure noise seldom gets as far as a grab.
    Oblige,
    /// What the policy answers from now on: a voltage, or nothing.
    Policy(Option<u32>),
    Disk {
        works: bool,
    },
    Serve(Service),
    /// From the office, which cannot see the cabinet.
    Command(Action),
    /// The disk fails, and then many coins come, with this input changing between them.
    Flood(Input),
    FailOutput(Output),
    PowerCut,
}

fn act() -> impl Strategy<Value = Act> {
    let (input, output) = (|| select(Input::ALL.to_vec()), || select(Output::ALL.to_vec()));
    let jog = (output(), any::<bool>(), 1_u64..5000).prop_map(|(output, reverse, millis)| Service::Jog {
        output,
        reverse,
        millis,
    });
    prop_oneof![
        120 => Just(Act::Oblige),
        8 => (input(), any::<bool>()).prop_map(|(input, active)| Act::Edge(input, active)),
        12 => (input(), prop_oneof![0_u64..8000, 0_u64..900_000]).prop_map(|(input, micros)| Act::Pulse(input, micros)),
        12 => prop_oneof![0_u64..20_000, 0_u64..4_000_000].prop_map(Act::Wait),
        2 => prop::option::of(0_u32..70).prop_map(Act::Policy),
        1 => any::<bool>().prop_map(|works| Act::Disk { works }),
        3 => prop_oneof![jog, Just(Service::TestGame(Hold::Strong)), Just(Service::BookPrize)].prop_map(Act::Serve),
        1 => select(vec![Service::Clear(None), Service::Exit]).prop_map(Act::Serve),
        4 => any::<bool>().prop_map(|open| Act::Edge(Input::Door, open)),
        1 => select(vec![Action::SelfTest, Action::Clear { name: None }]).prop_map(Act::Command),
        1 => output().prop_map(Act::FailOutput),
        1 => Just(Act::PowerCut),
    ]
}

/// The door as somebody outside the core sees it.
#[derive(Debug, Default)]
struct Door {
    is_open: bool,
    switched_at: Uptime,
    /// A person at the cabinet has asked for a movement since the door opened, and that movement is not over.
    is_asked: bool,
    /// A test game may wait for homing and cooling before it moves.
    awaits_test_game: bool,
}

struct World<'a> {
    cabinet: Cabinet,
    limits: Limits,
    now: Uptime,
    levels: Signals<Input>,
    /// Each output's value, and since when it has had that sign.
    outputs: [(f32, Uptime); Output::COUNT],
    /// Each motor's last direction, and the last moment that it ran so.
    last_run: [Option<(bool, Uptime)>; 3],
    heat_s: f64,
    checked_at: Uptime,
    door: Door,
    pending: usize,
    most_pending: &'a Cell<usize>,
    disk_works: bool,
    policy_volts: Option<u32>,
    seen: &'a RefCell<BTreeSet<String>>,
}

fn boot(books: Books, limits: Limits, levels: Signals<Input>, now: Uptime) -> Cabinet {
    let file = serde_json::json!({
        "motion": {"timeout_ms": limits.timeout_ms, "x_travel_ms": 700, "y_travel_ms": 5000, "cord_ms": 900},
        "grip": {"max_on_ms": limits.max_on_ms, "strong_volts": limits.strong_volts,
                 "heat_budget_s": HEAT_BUDGET_S, "cooling_percent": COOLING_PERCENT},
        "game.seconds": 5, "tilt": {"warnings": 0, "lockout_s": 2},
    });
    let mut wiring = Wiring::full();
    AXES.iter().for_each(|(_, _, far)| wiring.inputs.set(*far, !limits.home_only));
    let (file, rules) = (Layer::from_json(&file).unwrap(), Rules::open());
    let setup = Setup {
        mode: Default::default(),
        file,
        rules,
        staff: Vec::new(),
        wiring,
        levels,
        policies: Vec::new(),
        id: String::new(),
        release: None,
        software: String::new(),
    };
    Cabinet::boot(books, setup, now, &mut |ask| answer(&ask, 48)).unwrap()
}

fn answer(ask: &Ask, volts: u32) -> Answer {
    match ask {
        Ask::Prepare { .. } => {
            let id = PolicyId { name: "skill".to_owned(), version: "0".to_owned(), hash: Hex::ZERO };
            let policy = PolicyInForce { id, terms: Terms::default() };
            Answer::Prepared(Prepared { policy, fields: Vec::new(), unconfined: None })
        }
        Ask::Decide { .. } => Answer::Decided { seed: 0, unix_time: 0, grip: Grip::steady(Volts::new(volts)) },
        Ask::Settle { .. } => Answer::Settled(Settlement { charged: true, ..Settlement::default() }),
    }
}

impl World<'_> {
    fn turn(&mut self, stimulus: Stimulus<'_>) {
        let mut effects = Vec::new();
        self.cabinet.handle(self.now, stimulus, &mut effects);
        self.check_time_since_last_turn();
        let was_powered = self.value(Output::PowerGate) > 0.0;
        let mut asks = Vec::new();
        for effect in effects {
            match effect {
                Effect::Cue(_) => {}
                Effect::Set(output, value) => {
                    let (before, since) = self.outputs[output as usize];
                    self.outputs[output as usize] = (value, if before * value > 0.0 { since } else { self.now });
                }
                Effect::Record(_) => self.pending += 1,
                Effect::Ask(ticket, ask) => asks.push((ticket, ask)),
                Effect::Reply(..) | Effect::Show(..) => {}
            }
        }
        self.check_outputs();
        self.check_door(was_powered);
        for (ticket, ask) in asks {
            if let Some(volts) = self.policy_volts {
                self.turn(Stimulus::Answer(ticket, answer(&ask, volts)));
            }
        }
    }

    fn value(&self, output: Output) -> f32 {
        self.outputs[output as usize].0
    }

    fn lasted(&self, output: Output) -> Duration {
        self.now.since(self.outputs[output as usize].1)
    }

    fn check_time_since_last_turn(&mut self) {
        let elapsed = self.now.since(std::mem::replace(&mut self.checked_at, self.now)).as_secs_f64();
        let duty = f64::from(self.value(Output::Coil));
        self.heat_s = (self.heat_s + elapsed * (duty * duty - COOLING_PERCENT as f64 / 100.0)).max(0.0);
        assert!(self.heat_s <= HEAT_BUDGET_S as f64 + 0.001, "the coil holds {} s of heat", self.heat_s);
        assert!(duty == 0.0 || self.lasted(Output::Coil) <= Duration::from_millis(self.limits.max_on_ms));
        for (index, (motor, ..)) in AXES.into_iter().enumerate() {
            if self.value(motor) != 0.0 {
                assert!(self.lasted(motor) <= Duration::from_millis(self.limits.timeout_ms), "{motor} ran on");
                self.last_run[index] = Some((self.value(motor) > 0.0, self.now));
            }
        }
    }

    fn check_outputs(&mut self) {
        let (state, books) = (self.cabinet.state(), self.cabinet.books());
        let motion = &books.settings().motion;
        for (index, (motor, home, far)) in AXES.into_iter().enumerate() {
            let value = self.value(motor);
            let is_away = (value > 0.0) != [motion.x_reversed, motion.y_reversed, motion.z_reversed][index];
            let ahead = if is_away { (!self.limits.home_only).then_some(far) } else { Some(home) };
            assert!(
                value == 0.0 || !ahead.is_some_and(|limit| self.levels.contains(limit)),
                "{motor} drives into a limit"
            );
            let reversed_after = self.last_run[index].filter(|(forward, _)| value != 0.0 && *forward != (value > 0.0));
            assert!(
                reversed_after.is_none_or(|(_, ran)| self.now.since(ran) >= Duration::from_millis(80)),
                "{motor} had no pause"
            );
            assert!(value.abs() <= 1.0);
        }
        assert!(
            self.value(Output::Coil) * 48.0 <= self.limits.strong_volts as f32 + 0.001,
            "the coil is over its voltage"
        );

        let is_driven =
            [Output::MotorX, Output::MotorY, Output::MotorZ, Output::Coil].iter().any(|&o| self.value(o) != 0.0);
        let gate = self.value(Output::PowerGate) > 0.0;
        assert!(
            !is_driven || (gate && self.lasted(Output::PowerGate) >= Duration::from_millis(50)),
            "driven before the gate"
        );
        assert!(
            !(is_driven && state.is_in_game()) || self.cabinet.durable_books().game.is_some(),
            "driven before the entry"
        );
        // Only a technician's jog may power anything in a fault.
        let is_jogging = state == State::Service;
        let is_halted = books.troubles.keys().any(|trouble| trouble.severity() == Severity::Halt);
        assert!(!gate || is_jogging || !(is_halted || state == State::Fault), "powered in a fault");
        assert!(self.cabinet.deadline().is_none_or(|deadline| deadline > self.now), "the control loop would spin");
        assert!(self.pending <= MAX_PENDING, "{} entries are pending", self.pending);
        self.most_pending.set(self.most_pending.get().max(self.pending));

        let mut seen = self.seen.borrow_mut();
        seen.insert(state.to_string());
        seen.extend(books.troubles.keys().map(Trouble::to_string));
    }

    fn check_door(&mut self, was_powered: bool) {
        let (is_powered, state) = (self.value(Output::PowerGate) > 0.0, self.cabinet.state());
        let is_moving = AXES.iter().any(|(motor, ..)| self.value(*motor) != 0.0);
        let (door, level) = (&mut self.door, self.levels.contains(Input::Door));
        if level != door.is_open && self.now.since(door.switched_at) >= DOOR_BOUNCE {
            *door = Door { is_open: level, switched_at: door.switched_at, ..Door::default() };
        }
        door.awaits_test_game &= !state.is_in_game();
        door.is_asked &= is_powered || !was_powered || door.awaits_test_game || state == State::Start;
        door.is_asked |= CONTROLS.iter().any(|control| self.levels.contains(*control));
        assert!(!(is_moving && door.is_open) || door.is_asked, "it moves by itself with the door open, in {state}");
        if door.is_open {
            let what = if is_moving { "moves" } else { "stands" };
            self.seen.borrow_mut().insert(format!("{state} {what} with the door open"));
        }
    }

    fn wait(&mut self, micros: u64) {
        let until = self.now + Duration::from_micros(micros);
        while self.now < until {
            if self.disk_works && self.pending > 0 {
                let count = std::mem::take(&mut self.pending);
                self.turn(Stimulus::Committed(count));
                continue;
            }
            self.now = self.cabinet.deadline().map_or(until, |deadline| deadline.min(until));
            self.turn(Stimulus::Edges(&[]));
        }
    }

    fn edge(&mut self, input: Input, active: bool) {
        if input == Input::Door && active != self.levels.contains(input) {
            self.door.switched_at = self.now;
        }
        self.levels.set(input, active);
        self.turn(Stimulus::Edges(&[Edge::new(input, active, self.now)]));
    }

    fn pulse(&mut self, input: Input, micros: u64) {
        self.edge(input, true);
        self.wait(micros);
        self.edge(input, false);
    }

    fn serve(&mut self, action: Service) {
        self.door.is_asked |= matches!(action, Service::Jog { .. } | Service::TestGame(_));
        self.door.awaits_test_game |= matches!(action, Service::TestGame(_));
        self.turn(Stimulus::Request(Ticket(1), Request::Service { user: String::new(), pin: None, action }));
    }

    fn oblige(&mut self) {
        match self.cabinet.state() {
            State::Idle => [Input::Coin1, Input::Grab].into_iter().for_each(|input| self.pulse(input, 20_000)),
            State::Aim => [Input::Right, Input::Grab].into_iter().for_each(|input| self.pulse(input, 20_000)),
            State::Fault | State::Service => {
                self.disk_works = true;
                let homes = AXES.map(|(_, home, _)| home);
                self.levels.iter().filter(|input| !homes.contains(input)).for_each(|input| self.edge(input, false));
                self.wait(30_000);
                [Service::Clear(None), Service::Exit].into_iter().for_each(|action| self.serve(action));
            }
            State::Watch | State::Cooling => self.wait(2_000_000),
            _ => {}
        }
        let motion = self.cabinet.books().settings().motion.clone();
        for ((motor, home, far), reversed) in
            AXES.into_iter().zip([motion.x_reversed, motion.y_reversed, motion.z_reversed])
        {
            let value = if reversed { -self.value(motor) } else { self.value(motor) };
            let (behind, ahead) = if value > 0.0 { (home, far) } else { (far, home) };
            match (value != 0.0, self.levels.contains(behind)) {
                (true, true) => self.edge(behind, false),
                (true, false) => self.edge(ahead, true),
                (false, _) => {}
            }
        }
        self.wait(150_000);
    }

    fn take(&mut self, act: Act) {
        match act {
            Act::Edge(input, active) => self.edge(input, active),
            Act::Pulse(input, micros) => self.pulse(input, micros),
            Act::Wait(micros) => self.wait(micros),
            Act::Oblige => self.oblige(),
            Act::Policy(volts) => self.policy_volts = volts,
            Act::Disk { works } => self.disk_works = works,
            Act::Serve(action) => self.serve(action),
            Act::Command(action) => {
                let (id, author, reason) = (format!("{:?}", self.now), String::new(), String::new());
                let command = Command { id, epoch: None, author, reason, action };
                self.turn(Stimulus::Request(Ticket(2), Request::Command(Box::new(command))));
            }
            Act::Flood(input) => {
                self.disk_works = false;
                for coin in 0..MAX_PENDING + 100 {
                    self.edge(input, coin % 8 < 4);
                    self.pulse(Input::Coin2, 40_000);
                    self.wait(30_000);
                }
            }
            Act::FailOutput(output) => self.turn(Stimulus::Output(output, Err(String::new()))),
            Act::PowerCut => {
                let books = self.cabinet.durable_books().clone();
                // What heat came after the last durable game's end is unknown to the next boot.
                self.heat_s = self.heat_s.min(books.heat_ms as f64 / 1000.0);
                self.outputs = Output::ALL.map(|output| (output.safe_value(), self.now));
                (self.pending, self.last_run) = (0, [None; 3]);
                self.door = Door { is_open: self.levels.contains(Input::Door), ..Door::default() };
                self.cabinet = boot(books, self.limits, self.levels, self.now);
                self.turn(Stimulus::Edges(&[]));
            }
        }
    }
}

/// Takes each list of acts on a new cabinet. Returns the states and troubles that were seen, and the most entries that
/// were ever pending.
fn explore(cases: u32, acts: impl Strategy<Value = Vec<Act>>) -> (BTreeSet<String>, usize) {
    let limits = (800_u64..3000, 300_u64..3900, 15_u32..=48, any::<bool>()).prop_map(
        |(timeout_ms, max_on_ms, strong_volts, home_only)| Limits { timeout_ms, max_on_ms, strong_volts, home_only },
    );
    let (seen, most_pending) = (RefCell::default(), Cell::new(0));
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() };
    let verdict = TestRunner::new(config).run(&(limits, acts), |(limits, acts)| {
        let (levels, now) = (AXES.iter().map(|(_, home, _)| *home).collect(), Uptime::ZERO);
        let mut world = World {
            cabinet: boot(Books::default(), limits, levels, now),
            limits,
            now,
            levels,
            outputs: Output::ALL.map(|output| (output.safe_value(), now)),
            last_run: [None; 3],
            heat_s: 0.0,
            checked_at: now,
            door: Door::default(),
            pending: 0,
            most_pending: &most_pending,
            disk_works: true,
            policy_volts: Some(50),
            seen: &seen,
        };
        world.turn(Stimulus::Edges(&[]));
        acts.into_iter().for_each(|act| world.take(act));
        world.turn(Stimulus::Stop);
        prop_assert!(Output::ALL.iter().all(|&output| !output.is_power() || world.value(output) == 0.0));
        Ok(())
    });
    verdict.unwrap();
    (seen.into_inner(), most_pending.get())
}

/// `PROPTEST_CASES` sets how many runs there are.
#[test]
fn whatever_happens_no_limit_is_passed_and_nothing_is_driven_in_a_fault_or_unasked_with_the_door_open() {
    let (seen, _) = explore(ProptestConfig::default().cases, prop::collection::vec(act(), 0..500));

    // The runs prove something only if they got everywhere.
    let states = State::ALL.map(|state| state.to_string());
    let troubles =
        [Trouble::MotorXTimeout, Trouble::LimitZConflict, Trouble::CoilTimeout, Trouble::DriverFault, Trouble::Tilt];
    let with_the_door = ["homing stands", "homing moves", "lift stands", "lift moves", "service moves"];
    let missed: Vec<_> = (states.into_iter())
        .chain(troubles.map(|trouble| trouble.to_string()))
        .chain(with_the_door.map(|what| format!("{what} with the door open")))
        .filter(|name| !seen.contains(name))
        .collect();
    assert_eq!(missed, [""; 0]);
}

#[test]
fn more_coins_than_the_queue_holds_never_overfill_it_whatever_else_happens() {
    let some_acts = || prop::collection::vec(act(), 0..60);
    let acts = (some_acts(), select(Input::ALL.to_vec()), some_acts())
        .prop_map(|(before, input, after)| [before, vec![Act::Flood(input)], after].concat());
    let (_, most_pending) = explore(ProptestConfig::default().cases / 4, acts);
    assert!(most_pending > MAX_PENDING * 7 / 8, "only {most_pending} entries were pending, so the bound was not tried");
}
