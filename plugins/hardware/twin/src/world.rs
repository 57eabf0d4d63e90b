//! The machine on a clock and on wires: outputs drive it, and its sensors, its player and the steps make edges.

use std::time::Duration;

use clawfleet_plugin::hardware::{Display, Edge, Input, Output, Signals};
use clawfleet_plugin::text::excerpt;
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::step::{Touch, split_verb, words};
use clawfleet_simulated::{Done, Simulation, Trains};
use serde_json::{Value, json};

use crate::claw::Drive;
use crate::frame;
use crate::machine::{Counts, Machine};
use crate::planner;
use crate::player::{Player, Skill};
use crate::scene::STEPS_A_SECOND;
use crate::spec::Spec;

const STEP: Duration = Duration::from_nanos(1_000_000_000 / STEPS_A_SECOND as u64);
/// The power gate's charge pump keeps its relay in for this long after the line has fallen.
const GATE_HOLD: Duration = Duration::from_millis(100);
/// Steps made in one go. On a computer too slow to keep up, the machine runs slow and the control loop runs on.
const MAX_STEPS: u32 = 8;
/// Any more wait for the next read.
const MAX_EDGES: usize = 4096;
const CONTROLS: [Input; 5] = [Input::Left, Input::Right, Input::Forward, Input::Back, Input::Grab];

#[derive(Debug)]
pub struct World {
    machine: Machine,
    dice: fastrand::Rng,
    now: Uptime,
    /// `None` while nothing moves.
    next_step: Option<Uptime>,
    outputs: [f32; Output::COUNT],
    gate_fell_at: Option<Uptime>,
    display: String,
    player: Option<Player>,
    trains: Trains,
    /// What the sensors and the player had on at the last step.
    sensed: Signals<Input>,
    levels: Signals<Input>,
    edges: Vec<Edge>,
    /// The planner's scores, and the version of the pile that they are for.
    scores: Option<(u64, Value)>,
}

impl World {
    pub fn new(spec: &Spec, seed: u64, now: Uptime) -> Result<Self, String> {
        spec.check()?;
        let mut dice = fastrand::Rng::with_seed(seed);
        let machine = Machine::new(spec, dice.u64(..));
        Ok(Self {
            sensed: machine.sensors(),
            levels: machine.sensors(),
            machine,
            dice,
            now,
            next_step: Some(now + STEP),
            outputs: Output::ALL.map(Output::safe_value),
            gate_fell_at: None,
            display: String::new(),
            player: None,
            trains: Trains::default(),
            edges: Vec::new(),
            scores: None,
        })
    }

    pub fn counts(&self) -> Counts {
        self.machine.counts
    }

    /// A player steps up for one game. They do not pay for it.
    pub fn play(&mut self, skill: Skill) {
        self.player = Some(Player::new(skill, self.dice.u64(..)));
        self.wake();
    }

    pub fn has_player(&self) -> bool {
        self.player.is_some()
    }

    pub fn levels(&self) -> Signals<Input> {
        self.levels
    }

    pub fn deadline(&self) -> Option<Uptime> {
        if self.edges.is_empty() { earliest([self.next_step, self.trains.next_edge()]) } else { Some(self.now) }
    }

    pub fn take_edges(&mut self) -> impl Iterator<Item = Edge> {
        self.edges.drain(..)
    }

    /// Whether the value is a change.
    pub fn set(&mut self, output: Output, value: f32) -> bool {
        let changed = std::mem::replace(&mut self.outputs[output as usize], value) != value;
        if changed && output == Output::PowerGate && value == 0.0 {
            self.gate_fell_at = Some(self.now);
        }
        if changed && output.is_power() {
            self.wake();
        }
        changed
    }

    pub fn show(&mut self, display: Display, text: &str) {
        if display == Display::Player {
            text.clone_into(&mut self.display);
        }
    }

    pub fn advance(&mut self, until: Uptime) {
        let mut steps = 0;
        while self.edges.len() < MAX_EDGES {
            let Some(due) = earliest([self.next_step, self.trains.next_edge()]).filter(|due| *due <= until) else {
                self.now = self.now.max(until);
                return;
            };
            self.now = self.now.max(due);
            self.trains.take_due(self.now).into_iter().for_each(|(input, active)| self.edge(input, active));
            if self.next_step == Some(due) {
                steps += 1;
                let is_moving = self.step();
                self.next_step = is_moving.then(|| if steps < MAX_STEPS { due } else { until } + STEP);
            }
        }
    }

    fn wake(&mut self) {
        self.next_step.get_or_insert(self.now + STEP);
    }

    fn drive(&self) -> Option<Drive> {
        let is_held = self.gate_fell_at.is_some_and(|fell| self.now.since(fell) < GATE_HOLD);
        // What comes over a wire may be anything.
        let duty =
            |output, least| Some(self.output(output)).filter(|duty| !duty.is_nan()).unwrap_or(0.0).clamp(least, 1.0);
        (self.output(Output::PowerGate) > 0.0 || is_held).then(|| Drive {
            motors: [Output::MotorX, Output::MotorY, Output::MotorZ].map(|motor| duty(motor, -1.0)),
            volts: duty(Output::Coil, 0.0) * self.machine.spec.cabinet.supply_volts,
        })
    }

    /// Whether another step is needed.
    fn step(&mut self) -> bool {
        let drive = self.drive();
        self.machine.step(drive);
        let held = self.player.as_mut().and_then(|player| player.step(&self.machine, drive.is_some()));
        self.player.take_if(|_| held.is_none());
        let mut sensed = self.machine.sensors();
        CONTROLS.into_iter().for_each(|control| sensed.set(control, held.is_some_and(|held| held.contains(control))));
        self.sense(sensed);
        self.player.is_some() || !self.machine.is_at_rest()
    }

    fn sense(&mut self, sensed: Signals<Input>) {
        let before = std::mem::replace(&mut self.sensed, sensed);
        if before != sensed {
            let changed = Input::ALL.into_iter().filter(|&input| before.contains(input) != sensed.contains(input));
            changed.for_each(|input| self.edge(input, sensed.contains(input)));
        }
    }

    fn edge(&mut self, input: Input, active: bool) {
        self.levels.set(input, active);
        self.edges.push(Edge::new(input, active, self.now));
    }

    fn touch(&mut self, touch: Touch) -> Result<Uptime, String> {
        let input = match touch {
            Touch::Level(input, _) => input,
            Touch::Pulse(pulses) => pulses.input,
        };
        // A simulated player makes way for anybody else at the controls.
        if CONTROLS.contains(&input) && self.player.take().is_some() {
            self.sense(self.machine.sensors());
        }
        match touch {
            Touch::Level(input, active) => self.edge(input, active),
            Touch::Pulse(pulses) => return self.trains.start(pulses, self.now),
        }
        Ok(self.now)
    }

    fn frame(&mut self, with_overlay: bool) -> Value {
        let mut frame = frame::picture(&self.machine);
        frame["volts"] = json!(frame::rounded(self.drive().unwrap_or_default().volts));
        frame["display"] = json!(self.display);
        frame["moving"] = json!(self.next_step.is_some());
        frame["player"] = json!(self.player.is_some());
        frame["powered"] = json!(self.drive().is_some());
        if with_overlay {
            let version = self.machine.pile_version;
            // While the pile moves the scores stay as they were, which are those that the player went by.
            let is_stale = |(scored, _): &mut (u64, Value)| *scored != version && self.machine.scene.is_pile_at_rest();
            self.scores.take_if(is_stale);
            let (_, scores) =
                self.scores.get_or_insert_with(|| (version, frame::scores(&planner::plan(&self.machine))));
            (frame["scores"], frame["contacts"]) = (scores.clone(), frame::contacts(&self.machine));
        }
        frame
    }
}

impl Simulation for World {
    fn now(&self) -> Uptime {
        self.now
    }

    fn output(&self, output: Output) -> f32 {
        self.outputs[output as usize]
    }

    fn take(&mut self, line: &str) -> Result<Done, String> {
        if let Some(touch) = Touch::parse(line)? {
            return self.touch(touch).map(Done::At);
        }
        let (verb, rest) = split_verb(line);
        match (verb, words(rest).as_slice()) {
            ("frame", []) => return Ok(Done::Answer(self.frame(false).to_string())),
            ("frame", ["all"]) => return Ok(Done::Answer(self.frame(true).to_string())),
            ("frame", _) => return Err("write `frame` or `frame all`".to_owned()),
            ("play", [skill]) => self.play(skill.parse()?),
            ("play", _) => return Err("write `play novice`, `play regular` or `play expert`".to_owned()),
            _ => return Err(format!("there is no step {:?}; use on, off, pulse, play or frame", excerpt(verb))),
        }
        Ok(Done::At(self.now))
    }
}
