//! A carriage that slides on two rails, and the hoist that lets the cord out.

use rapier3d::prelude::*;

use crate::fingers::{LEVER, OVERRUN};
use crate::joints::{Chain, Motion, Mount, free, lump};
use crate::scene::DT;
use crate::shell::Station;
use crate::spec::{GantrySpec, Layout, Spec};

const CARRIAGE: usize = 1;
const RAILS: [JointAxis; 2] = [JointAxis::LinX, JointAxis::LinZ];
/// The carriage is round, so that two of them slide past each other.
const CARRIAGE_RADIUS: f32 = 0.035;

#[derive(Debug)]
pub struct Gantry {
    spec: GantrySpec,
    station: Station,
    mount: Mount,
    /// The duties that the rails' motors have been given.
    duties: Option<[f32; 2]>,
    /// The cord that the hoist has let out.
    pub paid_out: f32,
}

impl Gantry {
    pub fn new(spec: &Spec, station: Station, world: &mut PhysicsWorld) -> (Self, Mount) {
        let root = world.insert_body(RigidBodyBuilder::fixed().pose(station.home()));
        let body = world.insert_body(lump(spec.gantry.mass_g / 1000.0));
        if spec.cabinet.layout != Layout::Single {
            let below = Vector::NEG_Y * (CARRIAGE_RADIUS + 0.01);
            let bumper = ColliderBuilder::ball(CARRIAGE_RADIUS).translation(below).mass(0.0).friction(0.0);
            world.insert_collider(bumper, Some(body));
        }
        let rails = free(JointAxesMask::LIN_X | JointAxesMask::LIN_Z)
            .limits(JointAxis::LinX, [-OVERRUN, station.travel[0] + OVERRUN])
            .limits(JointAxis::LinZ, [-OVERRUN, station.travel[1] + OVERRUN]);
        let chain = Chain(world.insert_multibody_joint(root, body, rails).expect("the joints form a tree"));
        let mount = Mount { chain, body, frame: Pose::IDENTITY, links: 1, dofs: 2 };
        (Self { spec: spec.gantry, station, mount, duties: None, paid_out: 0.0 }, mount)
    }

    pub fn motion(&self, world: &PhysicsWorld) -> [Motion; 2] {
        let (carriage, GantrySpec { mass_g, force_n, .. }) = (&world.bodies[self.mount.body], self.spec);
        let (at, velocity) = (carriage.translation(), self.station.frame.rotation.inverse() * carriage.linvel());
        let ([x, z], run_on) =
            (self.station.to_own([at.x, at.z]), |speed: f32| speed * speed.abs() * (mass_g / 1000.0) / (2.0 * force_n));
        [(x, velocity.x), (z, velocity.z)].map(|(at, speed)| Motion { at, speed, run_on: run_on(speed) })
    }

    /// Sets the motors for the next step.
    pub fn drive(&mut self, world: &mut PhysicsWorld, motors: [f32; 3]) {
        let duties = [motors[0], motors[1]];
        let is_change = self.duties.replace(duties) != Some(duties);
        for (axis, duty) in RAILS.into_iter().zip(duties).filter(|_| is_change) {
            self.mount.chain.set_motor(world, CARRIAGE, axis, duty * self.spec.speed_mm_s / 1000.0, self.spec.force_n);
        }
        let paid_out = self.paid_out + motors[2] * self.spec.hoist_mm_s / 1000.0 * DT;
        self.paid_out = paid_out.clamp(-LEVER, self.station.travel[2]);
    }

    /// For right, back and down: the distance to the home switch and to the far one.
    pub fn gaps(&self, world: &PhysicsWorld) -> [[f32; 2]; 3] {
        let [x, z] = RAILS.map(|axis| self.mount.chain.coordinate(world, CARRIAGE, axis));
        let travel = self.station.travel;
        [[x, travel[0] - x], [z, travel[1] - z], [self.paid_out, travel[2] - self.paid_out]]
    }
}
