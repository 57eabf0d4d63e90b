//! The whole mechanism, one fixed step at a time: the claw, the pile, the chute, and the attendant who restocks it.

use std::f32::consts::TAU;

use clawfleet_plugin::hardware::{Input, Signals};
use rapier3d::prelude::*;
use serde::Serialize;

use crate::claw::{Claw, Drive};
use crate::scene::{STEPS_A_SECOND, Scene};
use crate::shell::{PRIZE_SENSOR, Shell};
use crate::spec::Spec;

const LIMITS: [Input; 6] =
    [Input::LimitLeft, Input::LimitRight, Input::LimitFront, Input::LimitBack, Input::LimitTop, Input::LimitBottom];
/// A prize counts as grabbed once it has risen this far while the claw is closed.
const LIFTED: f32 = 0.06;
/// Whatever still trembles this long after the power went off is put to sleep, so that an idle twin costs nothing.
const MAX_UNPOWERED_STEPS: u32 = 15 * STEPS_A_SECOND;

/// What has happened so far. These only watch: nothing in the mechanism depends on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Times that the claw has closed.
    pub closings: u64,
    /// Those of them that lifted a prize.
    pub grabs: u64,
    /// Prizes that have left by the chute.
    pub delivered: u64,
    /// Times that a prize's centre has entered a wall or crossed one. Any is a fault of the simulation.
    pub breaches: u64,
}

#[derive(Debug)]
pub struct Machine {
    pub spec: Spec,
    pub shell: Shell,
    pub scene: Scene,
    pub claw: Claw,
    pub counts: Counts,
    /// Goes up at each step in which a prize may have moved.
    pub pile_version: u64,
    dice: fastrand::Rng,
    /// Each prize's centre after the last step.
    centres: Vec<Vector>,
    /// While the claw is closed and has lifted nothing: how high each prize lay when it closed.
    heights: Option<Vec<f32>>,
    is_closed: bool,
    is_sensor_blocked: bool,
    restocked_at: u64,
    unpowered_steps: u32,
}

impl Machine {
    pub fn new(spec: &Spec, seed: u64) -> Self {
        let (shell, mut scene) = (Shell::new(spec), Scene::new());
        shell.build(&mut scene.world);
        let claw = Claw::new(spec, &shell, &mut scene.world);
        for kind in &spec.prizes {
            (0..kind.count).for_each(|_| scene.add_prize(*kind, Pose::IDENTITY));
        }
        let mut machine = Self {
            centres: vec![Vector::ZERO; scene.prizes.len()],
            spec: spec.clone(),
            shell,
            scene,
            claw,
            counts: Counts::default(),
            pile_version: 0,
            dice: fastrand::Rng::with_seed(seed),
            heights: None,
            is_closed: false,
            is_sensor_blocked: false,
            restocked_at: 0,
            unpowered_steps: 0,
        };
        machine.restock();
        machine
    }

    /// The limit switches and the prize sensor.
    pub fn sensors(&self) -> Signals<Input> {
        let limits = LIMITS.into_iter().zip(self.claw.switches.as_flattened().iter().copied());
        limits.chain([(Input::Prize, self.is_sensor_blocked)]).filter(|(_, on)| *on).map(|(input, _)| input).collect()
    }

    /// Whether a step without power would change nothing.
    pub fn is_at_rest(&self) -> bool {
        let is_claw_asleep = self.scene.world.bodies[self.claw.head_body()].is_sleeping();
        self.unpowered_steps > 0 && is_claw_asleep && self.scene.is_pile_at_rest()
    }

    /// `drive` is `None` while the power gate is open.
    pub fn step(&mut self, drive: Option<Drive>) {
        self.unpowered_steps = if drive.is_some() { 0 } else { self.unpowered_steps.saturating_add(1) };
        let (drive, every) = (drive.unwrap_or_default(), u64::from(self.spec.cabinet.restock_games));
        // Only with the claw at home is there room to work.
        let is_between_games = self.unpowered_steps == 1 && self.claw.switches.iter().all(|[home, _]| *home);
        if is_between_games && every > 0 && self.counts.closings - self.restocked_at >= every {
            self.restock();
        }
        self.claw.drive(&mut self.scene.world, drive);
        self.scene.step();
        self.claw.sense(&self.scene.world);
        self.follow_prizes();
        self.follow_grab(drive.volts > 0.0);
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
        places[..layer].sort_by_key(|at| shell.within_reach([at.x, at.z]) != [at.x, at.z]);
        places.truncate(self.centres.len());
        self.dice.shuffle(&mut places);
        for (prize, place) in places.into_iter().enumerate() {
            self.place(prize, place);
            // A push, or each would stay balanced on the one below.
            let push = Vector::new(self.dice.f32() - 0.5, 0.0, self.dice.f32() - 0.5) * 0.3;
            self.scene.world.bodies[self.scene.prizes[prize].body].set_linvel(push, true);
        }
        (self.restocked_at, self.unpowered_steps) = (self.counts.closings, self.unpowered_steps.min(2));
    }

    fn place(&mut self, prize: usize, centre: Vector) {
        self.scene.place(prize, Pose::from_parts(centre, Rotation::from_rotation_y(self.dice.f32() * TAU)));
        self.centres[prize] = centre;
        self.pile_version += 1;
    }

    /// Lays a prize that has left the cabinet back on the pile, away from the chute.
    fn put_back(&mut self, prize: usize) {
        let (kind, shell) = (self.scene.prizes[prize].kind, &self.shell);
        let radius = kind.footprint();
        let mut anywhere = |from: f32, to: f32| from + (to - from).max(0.0) * self.dice.f32();
        let clear = radius.max(shell.margin);
        let spots = [(); 4].map(|()| {
            let x = anywhere((shell.chute + 2.0 * radius).min(shell.size.x - radius), shell.size.x - clear);
            let z = anywhere(clear, shell.size.z - clear);
            let tops = self.scene.prizes.iter().zip(&self.centres).filter_map(|(other, centre)| {
                let reach = Vector::from(other.kind.half_size()).length();
                ((centre.x - x).hypot(centre.z - z) < radius + reach).then_some(centre.y + reach)
            });
            Vector::new(x, (tops.fold(0.0, f32::max) + kind.half_size()[1] + 0.005).min(shell.size.y - radius), z)
        });
        self.place(prize, spots.into_iter().min_by(|a, b| a.y.total_cmp(&b.y)).unwrap_or(spots[0]));
        self.heights.iter_mut().for_each(|heights| heights[prize] = f32::INFINITY);
    }

    fn follow_prizes(&mut self) {
        self.is_sensor_blocked = false;
        for prize in 0..self.centres.len() {
            let (before, centre) = (self.centres[prize], self.scene.pose(prize).translation);
            if centre != before {
                self.centres[prize] = centre;
                self.pile_version += 1;
                let (breached, delivered) = (self.shell.is_breached(before, centre), centre.y < PRIZE_SENSOR.start);
                self.counts.breaches += u64::from(breached);
                self.counts.delivered += u64::from(delivered && !breached);
                if breached || delivered {
                    self.put_back(prize);
                }
            }
            self.is_sensor_blocked |= PRIZE_SENSOR.contains(&self.centres[prize].y);
        }
    }

    fn follow_grab(&mut self, is_closed: bool) {
        if std::mem::replace(&mut self.is_closed, is_closed) != is_closed {
            self.counts.closings += u64::from(is_closed);
            self.heights = is_closed.then(|| self.centres.iter().map(|centre| centre.y).collect());
        }
        let has_risen =
            |heights: &mut Vec<f32>| self.centres.iter().zip(heights).any(|(now, then)| now.y > *then + LIFTED);
        self.counts.grabs += u64::from(self.heights.take_if(has_risen).is_some());
    }
}
