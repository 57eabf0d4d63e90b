//! The learned aim: a small neural network predicts the chance of a win for a drop position, and the player takes the
//! position with the best chance.
//!
//! - This file searches for that position.
//! - `features` turns the prizes around a position, and the grip, into the network's inputs.
//! - `network` computes the chance. `training` fits its weights to games that have been played.

mod features;
mod network;
mod training;

use std::sync::{Arc, LazyLock};

pub use features::Features;
pub use network::Network;
pub use training::{Example, train};

use crate::machine::Machine;
use crate::planner::{Candidate, Planner};

/// The search begins above each prize. It refines this many of those positions, with these steps in metres.
const REFINED: usize = 4;
const STEPS: [f32; 3] = [0.012, 0.006, 0.003];
/// While it explores, the player moves the chosen position by up to this many metres along each axis.
const EXPLORED_OFFSET: f32 = 0.02;

static TRAINED: LazyLock<Arc<Network>> =
    LazyLock::new(|| Arc::new(serde_json::from_str(include_str!("../../aim.json")).expect("a test reads the weights")));

/// How a learned player chooses a drop position.
#[derive(Clone, Debug)]
pub struct LearnedAim {
    /// The grip that the player expects: the volts that close the claw, and the fewest that hold the prize after that.
    pub volts: [f32; 2],
    /// Without a network, the player uses the weights that are committed.
    pub network: Option<Arc<Network>>,
    /// The share of games in which the player tries any prize, and not the best one. Training needs such games.
    pub exploration: f32,
}

impl Default for LearnedAim {
    fn default() -> Self {
        Self { volts: [35.0; 2], network: None, exploration: 0.0 }
    }
}

/// A drop position, and what the network thinks of it.
#[derive(Clone, Debug)]
pub struct Prediction {
    pub(crate) candidate: Candidate,
    pub features: Features,
    /// The chance of a win, from 0 to 1.
    pub chance: f32,
}

impl Prediction {
    fn expected_value(&self) -> f32 {
        self.chance * self.candidate.value
    }
}

impl LearnedAim {
    /// Returns `None` if the claw can reach no prize.
    pub(crate) fn choose(&self, machine: &Machine, claw: usize, dice: &mut fastrand::Rng) -> Option<Prediction> {
        let (planner, network) = (Planner::new(machine, claw), self.network.as_ref().unwrap_or_else(|| &TRAINED));
        let predict = |at: [f32; 2]| {
            let candidate = planner.score(planner.within_reach(at));
            let features = Features::of(machine, &planner, &candidate, self.volts)?;
            Some(Prediction { candidate, chance: network.chance(&features), features })
        };
        let centres = planner.prizes.iter().map(|prize| prize.pose.translation);
        let mut starts = Vec::from_iter(centres.filter_map(|centre| predict([centre.x, centre.z])));
        if dice.f32() < self.exploration {
            let start = dice.choice(starts)?;
            // Most offsets are small, because the difference between good positions matters most.
            let spread = EXPLORED_OFFSET * dice.f32();
            return predict(start.candidate.at.map(|at| at + spread * (2.0 * dice.f32() - 1.0))).or(Some(start));
        }
        starts.sort_by(|a, b| b.expected_value().total_cmp(&a.expected_value()));
        let refine = |best: Prediction, step: f32| {
            let [x, z] = best.candidate.at;
            let around = [-step, 0.0, step].into_iter().flat_map(|dx| [-step, 0.0, step].map(|dz| [x + dx, z + dz]));
            best_of(around.filter_map(predict)).unwrap_or(best)
        };
        best_of(starts.into_iter().take(REFINED).map(|start| STEPS.into_iter().fold(start, refine)))
    }
}

fn best_of(predictions: impl Iterator<Item = Prediction>) -> Option<Prediction> {
    predictions.max_by(|a, b| a.expected_value().total_cmp(&b.expected_value()))
}

#[cfg(test)]
mod tests {
    use rapier3d::prelude::{Pose, Vector};

    use super::*;
    use crate::spec::Spec;

    /// Chooses among balls of these masses in grams, at these places.
    fn choice(balls: &[(u32, [f32; 2])], volts: [f32; 2]) -> Option<Prediction> {
        let kinds: String = balls.iter().map(|(mass, _)| format!("[[prizes]]\nmass_g = {mass}\n")).collect();
        let mut machine = Machine::new(&Spec::parse(&kinds).unwrap(), 1);
        for (prize, (_, [x, z])) in balls.iter().enumerate() {
            machine.scene.place(prize, Pose::from_translation(Vector::new(*x, 0.045, *z)));
        }
        LearnedAim { volts, ..LearnedAim::default() }.choose(&machine, 0, &mut fastrand::Rng::with_seed(1))
    }

    #[test]
    fn the_predicted_chance_depends_on_the_grip() {
        let [weak, strong] = [9.0, 35.0].map(|volts| choice(&[(200, [0.4, 0.3])], [35.0, volts]).unwrap().chance);
        assert!(weak < 0.15 && strong > 0.75, "{weak} {strong}");
    }

    #[test]
    fn with_a_weak_grip_it_takes_the_light_ball_although_the_heavy_one_is_nearer() {
        let best = choice(&[(900, [0.2, 0.4]), (120, [0.5, 0.4])], [35.0, 16.0]).unwrap();
        assert_eq!(best.candidate.prize, Some(1));
    }

    #[test]
    fn it_has_no_choice_if_the_only_prize_is_over_the_chute() {
        assert!(choice(&[(200, [0.1, 0.1])], [35.0; 2]).is_none());
    }
}
