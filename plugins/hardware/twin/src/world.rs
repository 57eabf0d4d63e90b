//! The machine on a clock, with a port for each claw's daemon.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::text::excerpt;
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::step::{Touch, split_verb, words};
use clawfleet_simulated::{Done, Simulation};
use serde_json::{Value, json};

use crate::claw::Drive;
use crate::frame;
use crate::machine::Machine;
use crate::planner;
use crate::player::{Player, Skill, View};
use crate::port::{CONTROLS, Port};
use crate::scene::STEPS_A_SECOND;
use crate::spec::{Layout, Spec};

pub const STEP: Duration = Duration::from_nanos(1_000_000_000 / STEPS_A_SECOND as u64);
/// Steps made in one go. On a computer too slow to keep up, the machine runs slow and the control loop runs on.
const MAX_STEPS: u32 = 8;

#[derive(Debug)]
pub struct World {
    pub machine: Machine,
    pub ports: Vec<Port>,
    dice: fastrand::Rng,
    pub now: Uptime,
    /// A daemon in another process drives the second claw.
    pub is_joined: bool,
    /// `None` while nothing moves.
    next_step: Option<Uptime>,
    /// The planner's scores, and the claw and the version of the pile that they are for.
    scores: Option<((usize, u64), Value)>,
}

impl World {
    pub fn new(spec: &Spec, seed: u64, now: Uptime) -> Result<Self, String> {
        spec.check()?;
        let mut dice = fastrand::Rng::with_seed(seed);
        let machine = Machine::new(spec, dice.u64(..));
        let ports = (0..machine.claws.len()).map(|claw| Port::new(machine.sensors(claw))).collect();
        Ok(Self { machine, ports, dice, now, is_joined: false, next_step: Some(now + STEP), scores: None })
    }

    /// A player steps up to a claw for one game. They do not pay for it.
    pub fn play(&mut self, claw: usize, skill: Skill) {
        self.ports[claw].player = Some(Player::new(skill, self.dice.u64(..)));
        self.wake();
    }

    pub fn deadline(&self, claw: usize) -> Option<Uptime> {
        earliest([self.next_step, self.ports[claw].deadline()])
    }

    /// Whether the value is a change.
    pub fn set(&mut self, claw: usize, output: Output, value: f32) -> bool {
        let changed = self.ports[claw].set(output, value, self.now);
        if changed && output.is_power() {
            self.wake();
        }
        changed
    }

    pub fn advance(&mut self, until: Uptime) {
        let mut steps = 0;
        while !self.ports.iter().any(Port::is_full) {
            let trains = self.ports.iter().map(|port| port.trains.next_edge());
            let Some(due) = earliest(trains.chain([self.next_step])).filter(|due| *due <= until) else {
                self.now = self.now.max(until);
                return;
            };
            self.now = self.now.max(due);
            for port in &mut self.ports {
                port.trains
                    .take_due(self.now)
                    .into_iter()
                    .for_each(|(input, active)| port.edge(input, active, self.now));
            }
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

    fn drive(&self, claw: usize) -> Option<Drive> {
        self.ports.get(claw)?.drive(self.machine.spec.cabinet.supply_volts, self.now)
    }

    /// A person is taken to be aiming while their claw has power, is open and is at the top.
    fn is_aiming(&self, claw: usize) -> bool {
        let mechanism = &self.machine.claws[claw];
        let is_person_aiming = self.drive(claw).is_some() && mechanism.switches[2][0] && !mechanism.is_closed();
        self.ports[claw].player.as_ref().map_or(is_person_aiming, Player::is_aiming)
    }

    /// Whether another step is needed.
    fn step(&mut self) -> bool {
        let drives = [0, 1].map(|claw| self.drive(claw));
        self.machine.step(drives);
        let must_wait = self.machine.spec.cabinet.layout == Layout::CoOp && (0..2).any(|claw| self.is_aiming(claw));
        for (claw, port) in self.ports.iter_mut().enumerate() {
            let view = View {
                machine: &self.machine,
                claw,
                is_powered: drives[claw].is_some(),
                must_wait,
                learned_aim: &port.learned_aim,
            };
            let held = port.player.as_mut().and_then(|player| player.step(view));
            if let Some(player) = port.player.take_if(|_| held.is_none()) {
                port.prediction = player.prediction;
            }
            let mut sensed = self.machine.sensors(claw);
            CONTROLS
                .into_iter()
                .for_each(|control| sensed.set(control, held.is_some_and(|held| held.contains(control))));
            port.sense(sensed, self.now);
        }
        self.ports.iter().any(|port| port.player.is_some()) || !self.machine.is_at_rest()
    }

    fn touch(&mut self, claw: usize, touch: Touch) -> Result<Uptime, String> {
        let port = &mut self.ports[claw];
        let input = match touch {
            Touch::Level(input, _) => input,
            Touch::Pulse(pulses) => pulses.input,
        };
        // A simulated player makes way for anybody else at the controls.
        if CONTROLS.contains(&input) && port.player.take().is_some() {
            port.sense(self.machine.sensors(claw), self.now);
        }
        match touch {
            Touch::Level(input, active) => port.edge(input, active, self.now),
            Touch::Pulse(pulses) => return port.trains.start(pulses, self.now),
        }
        Ok(self.now)
    }

    /// What the frame says of one claw, its daemon and its player.
    fn claw_frame(&self, claw: usize) -> Value {
        let (mut frame, port) = (frame::claw(&self.machine, claw), &self.ports[claw]);
        frame["volts"] = json!(frame::rounded(self.drive(claw).unwrap_or_default().volts));
        frame["display"] = json!(port.display);
        frame["player"] = json!(port.player.is_some());
        frame["intent"] = json!(port.player.as_ref().map(frame::intent));
        frame["powered"] = json!(self.drive(claw).is_some());
        frame
    }

    fn frame(&mut self, claw: usize, with_overlay: bool) -> Value {
        let mut frame = self.claw_frame(claw);
        (frame["cabinet"], frame["prizes"]) = (frame::cabinet(&self.machine), frame::prizes(&self.machine));
        frame["moving"] = json!(self.next_step.is_some());
        if self.ports.len() > 1 {
            frame["other"] = self.claw_frame(1 - claw);
        }
        if with_overlay {
            let version = (claw, self.machine.pile_version);
            // While the pile moves the scores stay as they were, which are those that the player went by.
            self.scores.take_if(|(scored, _)| *scored != version && self.machine.scene.is_pile_at_rest());
            let (_, scores) =
                self.scores.get_or_insert_with(|| (version, frame::scores(&planner::plan(&self.machine, claw))));
            (frame["scores"], frame["contacts"]) = (scores.clone(), frame::contacts(&self.machine));
        }
        frame
    }
}

/// The world as one claw's socket sees it.
#[derive(Debug)]
pub struct Side<'a> {
    pub world: &'a mut World,
    pub claw: usize,
}

impl Simulation for Side<'_> {
    fn now(&self) -> Uptime {
        self.world.now
    }

    fn output(&self, output: Output) -> f32 {
        self.world.ports[self.claw].outputs[output as usize]
    }

    fn take(&mut self, line: &str) -> Result<Done, String> {
        let (world, claw) = (&mut *self.world, self.claw);
        if let Some(touch) = Touch::parse(line)? {
            return world.touch(claw, touch).map(Done::At);
        }
        let (verb, rest) = split_verb(line);
        match (verb, words(rest).as_slice()) {
            ("frame", []) => return Ok(Done::Answer(world.frame(claw, false).to_string())),
            ("frame", ["all"]) => return Ok(Done::Answer(world.frame(claw, true).to_string())),
            ("frame", _) => return Err("write `frame` or `frame all`".to_owned()),
            ("play", [skill]) => world.play(claw, skill.parse()?),
            ("play", _) => {
                return Err("write `play novice`, `play regular`, `play expert` or `play learned`".to_owned());
            }
            ("join", []) if claw == 0 => {
                return Err("this socket is the first claw's; join the second_socket".to_owned());
            }
            ("join", []) if world.is_joined => return Err("another daemon has already joined this claw".to_owned()),
            ("join", []) => {}
            ("levels", []) => {
                let on = Input::ALL.into_iter().filter(|input| world.ports[claw].levels.contains(*input));
                return Ok(Done::Answer(on.fold("levels".to_owned(), |line, input| format!("{line} {input}"))));
            }
            // The first claw's daemon is in this process, and nobody else may work its outputs.
            ("drive", [output, value]) if claw > 0 => {
                let value = value.parse().map_err(|_| format!("{:?} is not a number", excerpt(value)))?;
                world.set(claw, output.parse()?, value);
            }
            ("show", _) if claw > 0 => rest.clone_into(&mut world.ports[claw].display),
            _ => return Err(format!("there is no step {:?}; use on, off, pulse, play or frame", excerpt(verb))),
        }
        Ok(Done::At(world.now))
    }
}
