//! One daemon's wires: its outputs drive a claw, and that claw's sensors, its player and the steps make edges.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output, Signals};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::Trains;

use crate::claw::Drive;
use crate::learned::{LearnedAim, Prediction};
use crate::player::Player;

/// The power gate's charge pump keeps its relay in for this long after the line has fallen.
const GATE_HOLD: Duration = Duration::from_millis(100);
/// Any more wait for the next read.
const MAX_EDGES: usize = 4096;
pub const CONTROLS: [Input; 5] = [Input::Left, Input::Right, Input::Forward, Input::Back, Input::Grab];

#[derive(Debug)]
pub struct Port {
    pub outputs: [f32; Output::COUNT],
    gate_fell_at: Option<Uptime>,
    pub display: String,
    pub player: Option<Player>,
    pub learned_aim: LearnedAim,
    /// What the network said of the last player's target.
    pub prediction: Option<Prediction>,
    pub trains: Trains,
    /// What the sensors and the player had on at the last step.
    sensed: Signals<Input>,
    pub levels: Signals<Input>,
    edges: VecDeque<(Input, bool, Uptime)>,
}

impl Port {
    pub fn new(sensors: Signals<Input>) -> Self {
        Self {
            outputs: Output::ALL.map(Output::safe_value),
            gate_fell_at: None,
            display: String::new(),
            player: None,
            learned_aim: LearnedAim::default(),
            prediction: None,
            trains: Trains::default(),
            sensed: sensors,
            levels: sensors,
            edges: VecDeque::new(),
        }
    }

    /// When it next has an edge to give.
    pub fn deadline(&self) -> Option<Uptime> {
        earliest([self.edges.front().map(|(.., at)| *at), self.trains.next_edge()])
    }

    pub fn is_full(&self) -> bool {
        self.edges.len() >= MAX_EDGES
    }

    /// The other daemon may have taken the world ahead of this one's clock, and those edges are kept for later.
    pub fn take_edges(&mut self, until: Uptime) -> impl Iterator<Item = (Input, bool, Uptime)> {
        self.edges.drain(..self.edges.partition_point(|(.., at)| *at <= until))
    }

    /// Whether the value is a change.
    pub fn set(&mut self, output: Output, value: f32, now: Uptime) -> bool {
        let changed = std::mem::replace(&mut self.outputs[output as usize], value) != value;
        if changed && output == Output::PowerGate && value == 0.0 {
            self.gate_fell_at = Some(now);
        }
        changed
    }

    /// `None` while the power gate is open.
    pub fn drive(&self, supply_volts: f32, now: Uptime) -> Option<Drive> {
        let is_held = self.gate_fell_at.is_some_and(|fell| now.since(fell) < GATE_HOLD);
        // What comes over a wire may be anything.
        let duty = |output: Output, least| {
            Some(self.outputs[output as usize]).filter(|duty| !duty.is_nan()).unwrap_or(0.0).clamp(least, 1.0)
        };
        (duty(Output::PowerGate, 0.0) > 0.0 || is_held).then(|| Drive {
            motors: [Output::MotorX, Output::MotorY, Output::MotorZ].map(|motor| duty(motor, -1.0)),
            volts: duty(Output::Coil, 0.0) * supply_volts,
        })
    }

    pub fn sense(&mut self, sensed: Signals<Input>, now: Uptime) {
        let before = std::mem::replace(&mut self.sensed, sensed);
        if before != sensed {
            let changed = Input::ALL.into_iter().filter(|&input| before.contains(input) != sensed.contains(input));
            changed.for_each(|input| self.edge(input, sensed.contains(input), now));
        }
    }

    pub fn edge(&mut self, input: Input, active: bool, now: Uptime) {
        self.levels.set(input, active);
        self.edges.push_back((input, active, now));
    }
}
