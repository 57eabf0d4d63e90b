//! The grasp planner: where is the claw best dropped?
//!
//! It scores a grid of drop positions, and then refines the best few by halving the step. A score comes from geometry
//! alone: the open claw is lowered until it lands, and its fingers are closed until they touch.

use rapier3d::parry::query::distance;
use rapier3d::prelude::*;
use serde::Serialize;

use crate::fingers::{Fingers, OPEN};
use crate::machine::Machine;
use crate::shell::{Shell, Station};

const GRID: f32 = 0.025;
const REFINED: usize = 4;
const HALVINGS: u32 = 3;
/// The fingers' angles at which contact is looked for.
const CLOSING_STEPS: usize = 8;
/// A prize is out of the question unless its centre is within this share of the open claw's radius.
const WITHIN: f32 = 0.6;
/// What a drop loses, as a share of its score, for each metre that the prize must be carried.
const CARRY_COST: f32 = 0.2;

/// One drop position. Each part of its score is from 0 to 1, and the score is their product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Candidate {
    /// To the right and to the back, in metres along the cabinet's axes.
    pub at: [f32; 2],
    /// The prize that it goes for.
    pub prize: Option<usize>,
    pub score: f32,
    /// Nothing over the chute, and less the farther from it.
    pub reach: f32,
    /// How near the last finger is to the prize when the first one touches it.
    pub contact: f32,
    /// How far below the prize's centre the tips get, and how near the middle of them it lies.
    pub enclosure: f32,
    /// Beside the most valuable prize.
    pub value: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub grid: Vec<Candidate>,
    pub best: Candidate,
}

/// A prize, or the part of one that a claw can go for.
pub struct Obstacle<'a> {
    pub prize: usize,
    pub pose: Pose,
    shape: &'a dyn Shape,
    pub bounds: Aabb,
    value: f32,
}

pub struct Planner<'a> {
    shell: &'a Shell,
    station: Station,
    pub fingers: Fingers,
    /// The open claw's radius.
    pub span: f32,
    /// Each finger's bends at each closing step, from open to closed, turned as the head is turned now.
    pub sweeps: [[[Vector; 4]; CLOSING_STEPS]; 3],
    pub prizes: Vec<Obstacle<'a>>,
}

/// It leaves out a prize that the other claw holds.
pub fn plan(machine: &Machine, claw: usize) -> Plan {
    let (planner, station) = (Planner::new(machine, claw), machine.shell.stations[claw]);
    let along = |travel: f32| {
        let steps = (travel / GRID).ceil().max(1.0);
        (0..=steps as u32).map(move |step| station.margin + travel * step as f32 / steps)
    };
    let places = along(station.travel[0]).flat_map(|x| along(station.travel[1]).map(move |z| [x, z]));
    let places = places.map(|at| station.to_cabinet(station.within_reach(at)));
    let grid: Vec<Candidate> = places.map(|at| planner.score(at)).collect();
    let mut ranked = grid.clone();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    let best = best_of(ranked.into_iter().take(REFINED).map(|start| planner.refine(start)));
    Plan { grid, best }
}

fn best_of(candidates: impl Iterator<Item = Candidate>) -> Candidate {
    candidates.max_by(|a, b| a.score.total_cmp(&b.score)).unwrap_or_default()
}

impl<'a> Planner<'a> {
    pub fn new(machine: &'a Machine, claw: usize) -> Self {
        let (scene, fingers) = (&machine.scene, machine.claws[claw].fingers);
        let facing = machine.claws[claw].head(&scene.world).rotation * Vector::X;
        let yaw = Rotation::from_rotation_y((-facing.z).atan2(facing.x));
        let angle = |step: usize| OPEN * (1.0 - step as f32 / (CLOSING_STEPS - 1) as f32);
        let sweep = |finger| std::array::from_fn(|step| fingers.bends(finger, angle(step)).map(|bend| yaw * bend));
        let dearest = scene.prizes.iter().map(|prize| prize.kind.value).fold(0.0, f32::max);
        let taken = machine.contest.held_by(1 - claw);
        let prizes = scene.prizes.iter().enumerate().filter(|(index, _)| Some(*index) != taken);
        let prizes = prizes.flat_map(|(index, prize)| {
            prize.grips.iter().map(move |(part, shape)| {
                let (pose, value) = (*scene.pose(index) * *part, prize.kind.value / dearest);
                Obstacle { prize: index, pose, shape: &**shape, bounds: shape.compute_aabb(&pose), value }
            })
        });
        Self {
            shell: &machine.shell,
            station: machine.shell.stations[claw],
            fingers,
            span: fingers.span(),
            sweeps: [0, 1, 2].map(sweep),
            prizes: prizes.collect(),
        }
    }

    fn refine(&self, start: Candidate) -> Candidate {
        (1..=HALVINGS).fold(start, |best, halving| {
            let ([x, z], step) = (best.at, GRID / 2_f32.powi(halving as i32));
            let around = [-step, 0.0, step].into_iter().flat_map(|dx| [-step, 0.0, step].map(|dz| [x + dx, z + dz]));
            best_of(around.map(|at| self.score(self.within_reach(at))))
        })
    }

    /// The nearest position that the claw can reach. Both are in the cabinet's axes.
    pub fn within_reach(&self, at: [f32; 2]) -> [f32; 2] {
        self.station.to_cabinet(self.station.within_reach(self.station.to_own(at)))
    }

    /// The prizes that lie under some part of the open claw.
    pub fn near(&self, [x, z]: [f32; 2]) -> Vec<&Obstacle<'a>> {
        let is_under = |Aabb { mins, maxs }: Aabb| {
            mins.x < x + self.span && maxs.x > x - self.span && mins.z < z + self.span && maxs.z > z - self.span
        };
        self.prizes.iter().filter(|prize| is_under(prize.bounds)).collect()
    }

    pub fn score(&self, at: [f32; 2]) -> Candidate {
        let ([x, z], span) = (at, self.span);
        if self.shell.is_near_chute(at, 0.0) {
            return Candidate { at, ..Candidate::default() };
        }
        let home = self.station.home().translation;
        let reach = (1.0 - CARRY_COST * (x - home.x).hypot(z - home.z)).max(0.1);
        let near = self.near(at);
        let head = self.landing(at, &near);
        let within = near.iter().filter(|prize| (prize.pose.translation - head).with_y(0.0).length() < WITHIN * span);
        best_of(
            within
                .map(|prize| {
                    let (contact, enclosure) = self.close_on(prize, head);
                    Candidate {
                        at,
                        prize: Some(prize.prize),
                        score: reach * contact * enclosure * prize.value,
                        reach,
                        contact,
                        enclosure,
                        value: prize.value,
                    }
                })
                .chain([Candidate { at, reach, ..Candidate::default() }]),
        )
    }

    /// Where the open claw comes to rest: on its palm or on a tip, whichever lands first.
    pub fn landing(&self, [x, z]: [f32; 2], near: &[&Obstacle]) -> Vector {
        let below = Vector::new(x, 0.0, z);
        let feet = self.sweeps.iter().map(|sweep| sweep[0][3]).chain([Vector::NEG_Y * self.fingers.hub / 2.0]);
        let heights = feet.map(|foot| self.surface(below + foot, near) - foot.y + self.fingers.thickness);
        below.with_y(heights.fold(0.0, f32::max))
    }

    /// The height of the highest of these prizes at a point of the floor.
    pub fn surface(&self, at: Vector, prizes: &[&Obstacle]) -> f32 {
        let top = self.shell.size.y;
        let ray = Ray::new(at.with_y(top), Vector::NEG_Y);
        top - prizes.iter().filter_map(|prize| prize.shape.cast_ray(&prize.pose, &ray, top, true)).fold(top, f32::min)
    }

    /// The distance from a finger to a prize.
    pub fn gap(&self, bends: &[Vector; 4], head: Vector, prize: &Obstacle) -> f32 {
        let rods = bends[1..].windows(2).map(|rod| Capsule::new(rod[0], rod[1], self.fingers.thickness));
        let gaps = rods.filter_map(|rod| distance(&Pose::from_translation(head), &rod, &prize.pose, prize.shape).ok());
        gaps.fold(f32::MAX, |least, gap| least.min(gap.distance))
    }

    /// The scores for contact and for enclosure.
    fn close_on(&self, prize: &Obstacle, head: Vector) -> (f32, f32) {
        // The fingers are tied together, so the first to touch stops them all, or else pushes the prize about.
        let (mut step, mut gaps) = (0, [0.0; 3]);
        for closing in 0..CLOSING_STEPS {
            (step, gaps) = (closing, self.sweeps.each_ref().map(|sweep| self.gap(&sweep[closing], head, prize)));
            if gaps.contains(&0.0) {
                break;
            }
        }
        let contact = (1.0 - gaps.into_iter().fold(0.0, f32::max) / self.span).max(0.0);

        let centre = prize.pose.translation - head;
        let tips = self.sweeps[0][step][3].y;
        let half_height = prize.bounds.half_extents().y;
        let under = ((centre.y - tips) / half_height + 1.0) / 2.0;
        let central = 1.0 - centre.with_y(0.0).length() / self.span / WITHIN;
        (contact, (under.clamp(0.02, 1.0) * central).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Spec;

    /// A cabinet with one ball of each value, at these places.
    fn best_drop(balls: &[(f32, [f32; 2])]) -> Candidate {
        let kinds: String = balls.iter().map(|(value, _)| format!("[[prizes]]\nvalue = {value}\n")).collect();
        let mut machine = Machine::new(&Spec::parse(&kinds).unwrap(), 1);
        for (prize, (_, [x, z])) in balls.iter().enumerate() {
            machine.scene.place(prize, Pose::from_translation(Vector::new(*x, 0.045, *z)));
        }
        plan(&machine, 0).best
    }

    #[track_caller]
    fn assert_at(best: Candidate, [x, z]: [f32; 2]) {
        assert!((best.at[0] - x).hypot(best.at[1] - z) < 0.004, "{best:?}");
    }

    #[test]
    fn refining_finds_a_ball_that_lies_between_the_grids_points() {
        assert_at(best_drop(&[(1.0, [0.412, 0.287])]), [0.412, 0.287]);
    }

    #[test]
    fn of_two_balls_it_takes_the_nearer_unless_the_farther_is_worth_more() {
        let (near, far) = ([0.2, 0.4], [0.5, 0.4]);
        assert_at(best_drop(&[(1.0, near), (1.0, far)]), near);
        assert_at(best_drop(&[(1.0, near), (2.0, far)]), far);
    }

    #[test]
    fn a_ball_in_a_corner_scores_far_less_than_one_in_the_open() {
        assert!(best_drop(&[(1.0, [0.6, 0.5])]).score < 0.2 * best_drop(&[(1.0, [0.4, 0.3])]).score);
    }
}
