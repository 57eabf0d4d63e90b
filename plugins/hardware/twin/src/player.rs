//! Simulated players: they seek, grab, and wait for the claw to return. They see the machine, and touch only the
//! joystick and the button.

use std::str::FromStr;

use clawfleet_plugin::hardware::{Input, Signals};
use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::Machine;
use crate::planner;
use crate::scene::{DT, STEPS_A_SECOND};
use crate::spec::check_ranges;

/// People allow for their usual reaction time. It varies by this share, and that they cannot allow for.
const REACTION_SPREAD: f32 = 0.15;
const PRESS_STEPS: u32 = STEPS_A_SECOND / 10;
/// How long they wait for the pile to settle, and for a machine that does not answer the joystick.
const MAX_WAIT_STEPS: u32 = 3 * STEPS_A_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    Planner,
    /// Anywhere but over the chute.
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    pub aim: Aim,
    /// The standard deviation along each axis.
    pub aim_error_mm: f32,
    pub reaction_ms: f32,
    /// How long they let the claw's swing die down.
    pub steady_ms: f32,
}

impl Skill {
    pub const NOVICE: Self = Self { aim: Aim::Planner, aim_error_mm: 30.0, reaction_ms: 450.0, steady_ms: 0.0 };
    pub const REGULAR: Self = Self { aim: Aim::Planner, aim_error_mm: 15.0, reaction_ms: 300.0, steady_ms: 500.0 };
    pub const EXPERT: Self = Self { aim: Aim::Planner, aim_error_mm: 3.0, reaction_ms: 150.0, steady_ms: 1500.0 };

    /// With one field changed.
    pub fn with(self, key: &str, value: &Value) -> Result<Self, String> {
        let mut document = serde_json::json!(self);
        document[key] = value.clone();
        let skill: Self = serde_path_to_error::deserialize(&document).map_err(|error| format!("player.{error}"))?;
        let Self { aim_error_mm, reaction_ms, steady_ms, .. } = skill;
        let ranges = [
            ("aim_error_mm", aim_error_mm, 0.0, 500.0),
            ("reaction_ms", reaction_ms, 0.0, 5000.0),
            ("steady_ms", steady_ms, 0.0, 10_000.0),
        ];
        check_ranges("player", &ranges).map(|()| skill)
    }
}

impl FromStr for Skill {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "novice" => Ok(Self::NOVICE),
            "regular" => Ok(Self::REGULAR),
            "expert" => Ok(Self::EXPERT),
            _ => Err(format!("there is no player {:?}; use novice, regular or expert", excerpt(name))),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Look,
    /// `lateness` is how late each hand will be, in seconds.
    Seek {
        target: [f32; 2],
        lateness: [f32; 2],
        pushing: [bool; 2],
    },
    Grab {
        after_steps: u32,
    },
    Return,
}

/// One player, for one game.
#[derive(Debug)]
pub struct Player {
    skill: Skill,
    dice: fastrand::Rng,
    phase: Phase,
    /// Since the phase began.
    steps: u32,
}

impl Player {
    pub fn new(skill: Skill, seed: u64) -> Self {
        Self { skill, dice: fastrand::Rng::with_seed(seed), phase: Phase::Look, steps: 0 }
    }

    /// The controls that they hold for the next step, or `None` once they have walked away.
    pub fn step(&mut self, machine: &Machine, is_powered: bool) -> Option<Signals<Input>> {
        self.steps = self.steps.saturating_add(1);
        let (claw, world) = (&machine.claw, &machine.scene.world);
        let (mut held, is_impatient) = (Signals::default(), self.steps > MAX_WAIT_STEPS);
        let has_dropped = !claw.switches[2][0];
        let next = match &mut self.phase {
            Phase::Look => {
                (!is_powered && (is_impatient || machine.scene.is_pile_at_rest())).then(|| self.choose(machine))
            }
            Phase::Seek { .. } if is_impatient && !is_powered => return None,
            // The game's clock has run out.
            Phase::Seek { .. } if has_dropped => Some(Phase::Return),
            Phase::Seek { target, lateness, pushing } => {
                let (at, velocity) = (claw.gantry(world), claw.gantry_velocity(world));
                for (axis, (at, speed)) in [(at.x, velocity.x), (at.z, velocity.z)].into_iter().enumerate() {
                    let stops_at = at + claw.braking_distance(speed) + speed * (DT - lateness[axis]);
                    // It takes a push to start the game, however near the target is.
                    pushing[axis] &= !is_powered || (stops_at < target[axis] && !claw.switches[axis][1]);
                    held.set([Input::Right, Input::Back][axis], pushing[axis]);
                }
                let wait = (self.skill.steady_ms + self.skill.reaction_ms) / 1000.0;
                (*pushing == [false; 2]).then_some(Phase::Grab { after_steps: (wait / DT) as u32 })
            }
            // A second press would close the claw in mid-air.
            Phase::Grab { after_steps } if has_dropped && self.steps <= *after_steps => Some(Phase::Return),
            Phase::Grab { after_steps } => {
                held.set(Input::Grab, self.steps > *after_steps);
                (self.steps > *after_steps + PRESS_STEPS).then_some(Phase::Return)
            }
            Phase::Return if is_powered => None,
            Phase::Return => return None,
        };
        if let Some(next) = next {
            (self.phase, self.steps) = (next, 0);
        }
        Some(held)
    }

    fn choose(&mut self, machine: &Machine) -> Phase {
        let shell = &machine.shell;
        let meant = match self.skill.aim {
            Aim::Planner => planner::plan(machine).best.at,
            Aim::Random => loop {
                let [x, z] = [shell.size.x, shell.size.z]
                    .map(|side| shell.margin + (side - 2.0 * shell.margin) * self.dice.f32());
                if !shell.is_over_chute(x, z) {
                    break [x, z];
                }
            },
        };
        let target = meant.map(|at| at + self.normal() * self.skill.aim_error_mm / 1000.0);
        let lateness = [(); 2].map(|()| self.normal() * REACTION_SPREAD * self.skill.reaction_ms / 1000.0);
        Phase::Seek { target, lateness, pushing: [true; 2] }
    }

    /// Near enough to a standard normal, and made with sums alone, which every machine rounds alike.
    fn normal(&mut self) -> f32 {
        (0..12).map(|_| self.dice.f32()).sum::<f32>() - 6.0
    }
}
