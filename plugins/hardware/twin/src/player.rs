//! Simulated players: they seek, grab, and wait for the claw to return. They see the machine, and touch only the
//! joystick and the button.

use std::str::FromStr;

use clawfleet_plugin::hardware::{Input, Signals};
use clawfleet_plugin::text::excerpt;
use rapier3d::prelude::Vector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::joints::Motion;
use crate::learned::{LearnedAim, Prediction};
use crate::machine::Machine;
use crate::planner;
use crate::scene::{DT, STEPS_A_SECOND};
use crate::spec::check_ranges;

/// People allow for their usual reaction time. It varies by this share, and that they cannot allow for.
const REACTION_SPREAD: f32 = 0.15;
const PRESS_STEPS: u32 = STEPS_A_SECOND / 10;
/// How long they wait for the pile to settle, and for a machine that does not answer the joystick.
const MAX_WAIT_STEPS: u32 = 3 * STEPS_A_SECOND;
/// The other claw has taken a prize once it has moved it this far.
const TAKEN: f32 = 0.04;
/// They choose no more often than this in one game, so that they drop the claw before the game's clock runs out.
const MAX_CHOICES: u32 = 4;
/// When they choose again, they move along an axis only if the new target is this far off.
const WORTH_MOVING: f32 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    Planner,
    /// The position for which the neural network predicts the best chance.
    Learned,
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

    /// An expert who aims with the neural network.
    pub const LEARNED: Self = Self { aim: Aim::Learned, ..Self::EXPERT };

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
            "learned" => Ok(Self::LEARNED),
            _ => Err(format!("there is no player {:?}; use novice, regular, expert or learned", excerpt(name))),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Look,
    /// `target` is in the claw's own axes, and `lateness` is how late each hand will be, in seconds. `pushing` is 1
    /// away from home, -1 toward it, and 0 once that hand has let go.
    Seek {
        target: [f32; 2],
        lateness: [f32; 2],
        pushing: [f32; 2],
    },
    Steady,
    /// In co-op, they wait here until their partner is ready too.
    Ready,
    Grab,
    /// They have let go, and the claw drops, closes and rises.
    Lift,
    Return,
}

/// What a player sees at one step.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub machine: &'a Machine,
    pub claw: usize,
    pub is_powered: bool,
    /// Their partner is still aiming.
    pub must_wait: bool,
    pub learned_aim: &'a LearnedAim,
}

/// One player, for one game.
#[derive(Debug)]
pub struct Player {
    skill: Skill,
    dice: fastrand::Rng,
    phase: Phase,
    /// Since the phase began.
    steps: u32,
    /// Where they mean to drop the claw, in the cabinet's axes.
    pub target: Option<[f32; 2]>,
    /// The prize that they go for, and where it lay when they chose it.
    wanted: Option<(usize, Vector)>,
    choices: u32,
    /// What the network said of the target, if it chose the target.
    pub prediction: Option<Prediction>,
}

impl Player {
    pub fn new(skill: Skill, seed: u64) -> Self {
        Self {
            skill,
            dice: fastrand::Rng::with_seed(seed),
            phase: Phase::Look,
            steps: 0,
            target: None,
            wanted: None,
            choices: 0,
            prediction: None,
        }
    }

    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::Look => "idle",
            Phase::Seek { .. } | Phase::Steady | Phase::Ready => "seek",
            Phase::Grab | Phase::Lift => "grab",
            Phase::Return => "return",
        }
    }

    pub fn is_aiming(&self) -> bool {
        matches!(self.phase, Phase::Look | Phase::Seek { .. } | Phase::Steady)
    }

    /// The controls that they hold for the next step, or `None` once they have walked away.
    pub fn step(&mut self, view: View) -> Option<Signals<Input>> {
        self.steps = self.steps.saturating_add(1);
        let (View { machine, is_powered, must_wait, .. }, claw) = (view, &view.machine.claws[view.claw]);
        let (mut held, is_impatient) = (Signals::default(), self.steps > MAX_WAIT_STEPS);
        let (has_dropped, is_taken) = (!claw.switches[2][0], self.is_target_taken(machine));
        let next = match &mut self.phase {
            Phase::Look => {
                (!is_powered && (is_impatient || machine.scene.is_pile_at_rest())).then(|| self.choose(view))
            }
            Phase::Seek { .. } if is_impatient && !is_powered => return None,
            // The game's clock has run out, and a press would close the claw in mid-air.
            Phase::Seek { .. } | Phase::Steady | Phase::Ready if has_dropped => Some(Phase::Lift),
            Phase::Seek { .. } | Phase::Steady if is_taken && is_powered => Some(self.choose(view)),
            Phase::Seek { target, lateness, pushing } => {
                for (axis, Motion { at, speed, run_on }) in claw.motion(&machine.scene.world).into_iter().enumerate() {
                    let (stops_at, is_outward) = (at + run_on + speed * (DT - lateness[axis]), pushing[axis] > 0.0);
                    let has_arrived = (target[axis] - stops_at) * pushing[axis] <= 0.0;
                    // It takes a push to start the game, however near the target is.
                    if is_powered && (has_arrived || claw.switches[axis][usize::from(is_outward)]) {
                        pushing[axis] = 0.0;
                    }
                    let control =
                        [[Input::Left, Input::Right], [Input::Forward, Input::Back]][axis][usize::from(is_outward)];
                    held.set(control, pushing[axis] != 0.0);
                }
                (*pushing == [0.0; 2]).then_some(Phase::Steady)
            }
            Phase::Steady => {
                let wait = ((self.skill.steady_ms + self.skill.reaction_ms) / 1000.0 / DT) as u32;
                (self.steps >= wait).then_some(if must_wait { Phase::Ready } else { Phase::Grab })
            }
            Phase::Ready => (!must_wait).then_some(Phase::Grab),
            Phase::Grab => {
                held.set(Input::Grab, true);
                (self.steps > PRESS_STEPS).then_some(Phase::Lift)
            }
            Phase::Lift | Phase::Return if !is_powered => return None,
            Phase::Lift => (claw.is_closed() && !has_dropped).then_some(Phase::Return),
            Phase::Return => None,
        };
        if let Some(next) = next {
            (self.phase, self.steps) = (next, 0);
        }
        Some(held)
    }

    fn is_target_taken(&self, machine: &Machine) -> bool {
        let has_moved = |(prize, lay): (usize, Vector)| machine.scene.pose(prize).translation.distance(lay) > TAKEN;
        machine.claws.len() > 1 && self.choices < MAX_CHOICES && self.wanted.is_some_and(has_moved)
    }

    fn choose(&mut self, View { machine, claw, is_powered, learned_aim, .. }: View) -> Phase {
        let station = machine.shell.stations[claw];
        let is_learned = self.skill.aim == Aim::Learned;
        self.prediction = is_learned.then(|| learned_aim.choose(machine, claw, &mut self.dice)).flatten();
        let (meant, prize) = match self.skill.aim {
            Aim::Planner | Aim::Learned => {
                let predicted = self.prediction.as_ref().map(|prediction| prediction.candidate);
                let best = predicted.unwrap_or_else(|| planner::plan(machine, claw).best);
                (best.at, best.prize)
            }
            Aim::Random => loop {
                let own = [0, 1].map(|axis| station.margin + station.travel[axis] * self.dice.f32());
                let at = station.to_cabinet(own);
                if !machine.shell.is_near_chute(at, 0.0) {
                    break (at, None);
                }
            },
        };
        (self.target, self.wanted) = (Some(meant), prize.map(|prize| (prize, machine.scene.pose(prize).translation)));
        self.choices += 1;
        let target = station.to_own(meant).map(|at| at + self.normal() * self.skill.aim_error_mm / 1000.0);
        let lateness = [(); 2].map(|()| self.normal() * REACTION_SPREAD * self.skill.reaction_ms / 1000.0);
        let motion = machine.claws[claw].motion(&machine.scene.world);
        let pushing = [0, 1].map(|axis| match target[axis] - motion[axis].at - motion[axis].run_on {
            _ if !is_powered => 1.0,
            offset if offset.abs() < WORTH_MOVING => 0.0,
            offset => offset.signum(),
        });
        Phase::Seek { target, lateness, pushing }
    }

    /// Near enough to a standard normal, and made with sums alone, which every machine rounds alike.
    fn normal(&mut self) -> f32 {
        (0..12).map(|_| self.dice.f32()).sum::<f32>() - 6.0
    }
}

#[cfg(test)]
mod tests {
    use rapier3d::prelude::Pose;

    use super::*;
    use crate::spec::{Layout, Spec};

    #[test]
    fn a_player_chooses_again_when_their_prize_is_taken() {
        let mut machine = Machine::new(&Spec::of_layout(Layout::Versus), 1);
        while !machine.scene.is_pile_at_rest() {
            machine.step([None; 2]);
        }
        let mut player = Player::new(Skill::EXPERT, 1);
        let mut step = |machine: &Machine, is_powered| {
            player.step(View { machine, claw: 1, is_powered, must_wait: false, learned_aim: &LearnedAim::default() });
            (player.state(), player.wanted.unwrap().0)
        };
        let (state, first) = step(&machine, false);
        assert_eq!((state, step(&machine, true)), ("seek", ("seek", first)));
        machine.scene.place(first, Pose::from_translation(Vector::new(0.1, 0.4, 0.1)));
        let (state, second) = step(&machine, true);
        assert!(state == "seek" && second != first);
    }
}
