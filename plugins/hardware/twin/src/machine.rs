//! The whole mechanism, one fixed step at a time: the claws, the pile, the chutes, and the attendant who restocks it.

use std::f32::consts::TAU;

use clawfleet_plugin::hardware::{Input, Signals};
use rapier3d::prelude::*;
use serde::Serialize;

use crate::claw::{Claw, Drive};
use crate::contest::Contest;
use crate::scene::{STEPS_A_SECOND, Scene};
use crate::shell::{JITTER_MM, PRIZE_SENSOR, Shell};
use crate::spec::{Layout, PrizeShape, Spec};
use crate::wear::worn;

const LIMITS: [Input; 6] =
    [Input::LimitLeft, Input::LimitRight, Input::LimitFront, Input::LimitBack, Input::LimitTop, Input::LimitBottom];
/// A prize counts as grabbed once it has risen this far while the claw is closed.
const LIFTED: f32 = 0.06;
/// Whatever still trembles this long after the power went off is put to sleep, so that an idle twin costs nothing.
const MAX_UNPOWERED_STEPS: u32 = 15 * STEPS_A_SECOND;

/// What has happened at one claw so far. These only watch: nothing in the mechanism depends on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Times that the claw has closed.
    pub closings: u64,
    /// Those of them that lifted a prize.
    pub grabs: u64,
    /// Prizes that have left by its chute, and the sum of their values.
    pub delivered: u64,
    pub points: u64,
    /// Times that a prize's centre has entered a wall or crossed one. Any is a fault of the simulation.
    pub breaches: u64,
}

/// What is followed for each claw.
#[derive(Clone, Debug, Default)]
struct Watch {
    counts: Counts,
    /// While the claw is closed and has lifted nothing: how high each prize lay when it closed.
    heights: Option<Vec<f32>>,
    is_closed: bool,
    is_sensor_blocked: bool,
}

#[derive(Debug)]
pub struct Machine {
    pub spec: Spec,
    pub shell: Shell,
    pub scene: Scene,
    pub claws: Vec<Claw>,
    pub contest: Contest,
    /// Goes up at each step in which a prize may have moved.
    pub pile_version: u64,
    watches: Vec<Watch>,
    dice: fastrand::Rng,
    /// Each prize's centre after the last step.
    centres: Vec<Vector>,
    restocked_at: u64,
    unpowered_steps: u32,
}

impl Machine {
    pub fn new(spec: &Spec, seed: u64) -> Self {
        let (shell, mut scene) = (Shell::new(spec), Scene::new());
        shell.build(&mut scene.world);
        let claws = Vec::from_iter(shell.stations.iter().map(|station| Claw::new(spec, *station, &mut scene.world)));
        for kind in &spec.prizes {
            (0..kind.count).for_each(|_| scene.add_prize(*kind, Pose::IDENTITY));
        }
        let mut machine = Self {
            centres: vec![Vector::ZERO; scene.prizes.len()],
            watches: vec![Watch::default(); claws.len()],
            spec: spec.clone(),
            shell,
            scene,
            claws,
            contest: Contest::default(),
            pile_version: 0,
            dice: fastrand::Rng::with_seed(seed),
            restocked_at: 0,
            unpowered_steps: 0,
        };
        machine.restock();
        machine
    }

    pub fn counts(&self, claw: usize) -> Counts {
        self.watches[claw].counts
    }

    /// One claw's limit switches and prize sensor.
    pub fn sensors(&self, claw: usize) -> Signals<Input> {
        let limits = LIMITS.into_iter().zip(self.claws[claw].switches.as_flattened().iter().copied());
        let sensors = limits.chain([(Input::Prize, self.watches[claw].is_sensor_blocked)]);
        sensors.filter(|(_, on)| *on).map(|(input, _)| input).collect()
    }

    /// Whether a step without power would change nothing.
    pub fn is_at_rest(&self) -> bool {
        let are_claws_asleep = self.claws.iter().all(|claw| claw.is_asleep(&self.scene.world));
        self.unpowered_steps > 0 && are_claws_asleep && self.scene.is_pile_at_rest()
    }

    fn games(&self) -> u64 {
        self.watches.iter().map(|watch| watch.counts.closings).max().unwrap_or(0)
    }

    /// A claw's drive is `None` while its power gate is open.
    pub fn step(&mut self, drives: [Option<Drive>; 2]) {
        self.unpowered_steps = if drives == [None; 2] { self.unpowered_steps.saturating_add(1) } else { 0 };
        let every = u64::from(self.spec.cabinet.restock_games);
        // Only with the claws at home is there room to work.
        let is_between_games = self.unpowered_steps == 1 && self.claws.iter().all(Claw::is_home);
        if is_between_games && every > 0 && self.games() - self.restocked_at >= every {
            self.restock();
        }
        for ((claw, drive), watch) in self.claws.iter_mut().zip(drives).zip(&self.watches) {
            claw.drive(&mut self.scene.world, worn(drive.unwrap_or_default(), self.spec.wear, watch.counts.closings));
        }
        self.scene.step();
        self.claws.iter_mut().for_each(|claw| claw.sense(&self.scene.world));
        self.follow_prizes();
        self.follow_grabs();
        if let [first, second] = &self.claws[..] {
            self.contest.watch(&mut self.scene, [first, second], self.shell.layout);
        }
        if self.unpowered_steps >= MAX_UNPOWERED_STEPS {
            self.scene.world.bodies.iter_mut().for_each(|(_, body)| body.sleep());
        }
    }

    /// Lays the pile afresh. The prizes then fall into place by themselves.
    pub fn restock(&mut self) {
        let mut places = self.shell.places(&self.spec);
        // With too few to cover the floor they go where the claw can reach them, as far as there is room.
        let (floor, shell) = (places.first().map_or(0.0, |place| place.y), &self.shell);
        let layer = places.iter().take_while(|place| place.y == floor).count();
        self.dice.shuffle(&mut places[..layer]);
        places[..layer].sort_by_key(|at| !shell.can_be_reached([at.x, at.z]));
        let is_barbell = |prize: &usize| self.scene.prizes[*prize].kind.shape == PrizeShape::Barbell;
        let (barbells, others): (Vec<_>, Vec<_>) = (0..self.centres.len()).partition(is_barbell);
        barbells.into_iter().for_each(|barbell| self.lay_barbell(barbell, 0.0));
        places.truncate(others.len());
        self.dice.shuffle(&mut places);
        for (prize, place) in others.into_iter().zip(places) {
            self.place(prize, place);
            // A push, or each would stay balanced on the one below.
            let push = Vector::new(self.dice.f32() - 0.5, 0.0, self.dice.f32() - 0.5) * 0.3;
            self.scene.world.bodies[self.scene.prizes[prize].body].set_linvel(push, true);
        }
        (self.restocked_at, self.unpowered_steps) = (self.games(), self.unpowered_steps.min(2));
    }

    fn place(&mut self, prize: usize, centre: Vector) {
        let turn = self.dice.f32() * TAU;
        self.place_turned(prize, centre, turn);
    }

    fn place_turned(&mut self, prize: usize, centre: Vector, turn: f32) {
        self.scene.place(prize, Pose::from_parts(centre, Rotation::from_rotation_y(turn)));
        self.centres[prize] = centre;
        self.pile_version += 1;
    }

    fn lay_barbell(&mut self, prize: usize, above: f32) {
        let [x, z] = [(); 2].map(|()| (2.0 * self.dice.f32() - 1.0) * JITTER_MM / 1000.0);
        let height = above + self.scene.prizes[prize].kind.half_size()[1] + 0.002;
        self.place_turned(prize, self.shell.middle() + Vector::new(x, height, z), 0.0);
    }

    /// The top of whatever lies within `radius` of a place.
    fn top_near(&self, [x, z]: [f32; 2], radius: f32) -> f32 {
        let tops = self.scene.prizes.iter().zip(&self.centres).filter_map(|(other, centre)| {
            let reach = Vector::from(other.kind.half_size()).length();
            ((centre.x - x).hypot(centre.z - z) < radius + reach).then_some(centre.y + reach)
        });
        tops.fold(0.0, f32::max)
    }

    /// Lays a prize that has left the cabinet back on the pile, away from the chutes.
    fn put_back(&mut self, prize: usize) {
        let (kind, Shell { size, margin, chute, layout, .. }) = (self.scene.prizes[prize].kind, self.shell.clone());
        let (radius, middle) = (kind.footprint(), self.shell.middle());
        self.watches.iter_mut().flat_map(|watch| &mut watch.heights).for_each(|heights| heights[prize] = f32::INFINITY);
        if kind.shape == PrizeShape::Barbell {
            return self.lay_barbell(prize, self.top_near([middle.x, middle.z], radius).min(size.y / 2.0));
        }
        let (clear, past_chute) = (radius.max(margin), chute[0] + 2.0 * radius);
        let right = size.x - if layout == Layout::Versus { past_chute } else { clear };
        let spots = [(); 4].map(|()| {
            let mut anywhere = |from: f32, to: f32| from + (to - from).max(0.0) * self.dice.f32();
            let [x, z] = [anywhere(past_chute.min(size.x - radius), right), anywhere(clear, size.z - clear)];
            Vector::new(x, (self.top_near([x, z], radius) + kind.half_size()[1] + 0.005).min(size.y - radius), z)
        });
        self.place(prize, spots.into_iter().min_by(|a, b| a.y.total_cmp(&b.y)).unwrap_or(spots[0]));
    }

    fn follow_prizes(&mut self) {
        self.watches.iter_mut().for_each(|watch| watch.is_sensor_blocked = false);
        for prize in 0..self.centres.len() {
            let (before, centre) = (self.centres[prize], self.scene.pose(prize).translation);
            let (mut breached, mut delivered) = (false, false);
            if centre != before {
                self.centres[prize] = centre;
                self.pile_version += 1;
                breached = self.shell.is_breached(before, centre);
                delivered = centre.y < PRIZE_SENSOR.start && !breached;
            }
            if !breached && centre.y >= PRIZE_SENSOR.end {
                continue;
            }
            for (_, watch) in
                self.watches.iter_mut().enumerate().filter(|(claw, _)| self.shell.is_chute_of(*claw, centre))
            {
                watch.counts.breaches += u64::from(breached);
                watch.counts.delivered += u64::from(delivered);
                watch.counts.points += if delivered { self.scene.prizes[prize].kind.points() } else { 0 };
                watch.is_sensor_blocked |= !breached && PRIZE_SENSOR.contains(&centre.y);
            }
            if breached || delivered {
                self.put_back(prize);
            }
        }
    }

    fn follow_grabs(&mut self) {
        for (watch, is_closed) in self.watches.iter_mut().zip(self.claws.iter().map(Claw::is_closed)) {
            if std::mem::replace(&mut watch.is_closed, is_closed) != is_closed {
                watch.counts.closings += u64::from(is_closed);
                watch.heights = is_closed.then(|| self.centres.iter().map(|centre| centre.y).collect());
            }
            let has_risen =
                |heights: &mut Vec<f32>| self.centres.iter().zip(heights).any(|(now, then)| now.y > *then + LIFTED);
            watch.counts.grabs += u64::from(watch.heights.take_if(has_risen).is_some());
        }
    }
}
