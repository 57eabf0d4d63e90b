//! The network's inputs: numbers that describe the prizes around one drop position, and the grip.
//!
//! Lengths are divided by the open claw's radius, so one network serves claws of several sizes. The three fingers are
//! alike, so what is measured at each finger is sorted. A change here needs new weights.

use rapier3d::prelude::*;

use crate::machine::Machine;
use crate::planner::{Candidate, Obstacle, Planner};
use crate::scene::GRAVITY;
use crate::spec::PrizeShape;

/// A length counts up to this many claw radii, and a gap up to `MAX_GAP`.
const MAX_LENGTH: f32 = 2.0;
const MAX_GAP: f32 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub struct Features(pub(super) Vec<f32>);

/// The open claw, where it has landed.
struct Landing<'a> {
    machine: &'a Machine,
    planner: &'a Planner<'a>,
    head: Vector,
    target: &'a Obstacle<'a>,
    others: Vec<&'a Obstacle<'a>>,
}

impl Features {
    /// Returns `None` if the claw would close on no prize. `volts` close the claw, and then hold the prize.
    pub(super) fn of(machine: &Machine, planner: &Planner, candidate: &Candidate, volts: [f32; 2]) -> Option<Self> {
        let (prize, near) = (candidate.prize?, planner.near(candidate.at));
        let head = planner.landing(candidate.at, &near);
        // A barbell has two parts that a claw can go for.
        let parts = near.iter().copied().filter(|part| part.prize == prize);
        let target = parts.min_by(|a, b| level_distance(a, head).total_cmp(&level_distance(b, head)))?;
        let others = near.iter().copied().filter(|other| other.prize != prize).collect();
        let landing = Landing { machine, planner, head, target, others };
        let scores = vec![candidate.contact, candidate.enclosure, candidate.reach];
        Some(Self([scores, landing.grip(volts), landing.prize(), landing.neighbours(), landing.fingers()].concat()))
    }
}

fn level_distance(prize: &Obstacle, from: Vector) -> f32 {
    (prize.pose.translation - from).with_y(0.0).length()
}

impl Landing<'_> {
    fn scaled(&self, metres: f32) -> f32 {
        (metres / self.planner.span).clamp(-MAX_LENGTH, MAX_LENGTH)
    }

    /// The fingers' torque beside the prize's weight, and the friction between them.
    fn grip(&self, volts: [f32; 2]) -> Vec<f32> {
        let (kind, claw) = (self.machine.scene.prizes[self.target.prize].kind, self.machine.spec.claw);
        let load = kind.mass_g / 1000.0 * GRAVITY * self.planner.fingers.length;
        let [closing, holding] = volts.map(|volts| claw.grip_constant * volts * volts / load);
        // A grip holds from a ratio of about 0.15, so these keep the detail near that ratio and are level far above it.
        let ratios = [closing / (closing + 0.5), holding / (holding + 0.15), (4.0 * holding).min(1.0)];
        [&ratios[..], &[kind.friction.min(claw.friction), kind.friction, kind.mass_g / (kind.mass_g + claw.mass_g)]]
            .concat()
    }

    /// The prize's shape and size, and how it lies under the claw.
    fn prize(&self) -> Vec<f32> {
        let (kind, pose) = (self.machine.scene.prizes[self.target.prize].kind, self.target.pose);
        let shapes =
            [PrizeShape::Capsule, PrizeShape::Box, PrizeShape::Plush].map(|shape| f32::from(kind.shape == shape));
        let centre = pose.translation;
        let place = [
            level_distance(self.target, self.head),
            centre.y,
            self.head.y - centre.y,
            self.target.bounds.half_extents().y,
        ];
        let lengths = kind.half_size().into_iter().chain(place).map(|metres| self.scaled(metres));
        let is_round = kind.shape == PrizeShape::Sphere;
        let tilts = [Vector::X, Vector::Y].map(|axis| if is_round { 0.0 } else { (pose.rotation * axis).y.abs() });
        shapes.into_iter().chain(lengths).chain(tilts).collect()
    }

    /// How crowded the prize is, whether another lies on it, and how near the glass is.
    fn neighbours(&self) -> Vec<f32> {
        let (centre, size) = (self.target.pose.translation, self.machine.shell.size);
        let mut others = self.others.clone();
        others.sort_by(|a, b| level_distance(a, self.head).total_cmp(&level_distance(b, self.head)));
        let nearest = (0..3).flat_map(|rank| match others.get(rank) {
            Some(other) => [level_distance(other, self.head), other.pose.translation.y - centre.y],
            None => [f32::MAX, 0.0],
        });
        let glass = centre.x.min(centre.z).min(size.x - centre.x).min(size.z - centre.z);
        nearest.chain([glass]).map(|metres| self.scaled(metres)).chain([others.len() as f32 / 8.0]).collect()
    }

    /// What each finger lands on, and what it meets as it closes.
    fn fingers(&self) -> Vec<f32> {
        let (planner, walls) = (self.planner, &self.machine.shell.walls);
        let gap = |bends: &[Vector; 4], prizes: &[&Obstacle]| {
            let gaps = prizes.iter().map(|prize| planner.gap(bends, self.head, prize));
            self.scaled(gaps.fold(f32::MAX, f32::min)).min(MAX_GAP)
        };
        let each = planner.sweeps.each_ref().map(|sweep| {
            let (open, half_closed, closed) = (&sweep[0], &sweep[sweep.len() / 2], &sweep[sweep.len() - 1]);
            let tip = self.head + open[3];
            // The floor is left out. What remains is the glass, and the chute's lip, which the planner does not see.
            let standing = walls.iter().filter(|wall| wall.maxs.y > 0.0 && wall.mins.y < tip.y);
            let wall_gaps = standing.map(|wall| (tip.clamp(wall.mins, wall.maxs) - tip).with_y(0.0).length());
            [
                self.scaled(planner.surface(tip, &self.others) - self.target.pose.translation.y),
                self.scaled(wall_gaps.fold(f32::MAX, f32::min)).min(MAX_GAP),
                gap(open, &self.others),
                gap(half_closed, &self.others),
                gap(open, &[self.target]),
                gap(half_closed, &[self.target]),
                gap(closed, &[self.target]),
            ]
        });
        let sorted = |measure: usize| {
            let mut values = each.map(|finger| finger[measure]);
            values.sort_by(f32::total_cmp);
            values
        };
        (0..each[0].len()).flat_map(sorted).collect()
    }
}
