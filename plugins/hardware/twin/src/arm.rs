//! A jointed arm that carries the claw: a base that turns, an upper arm and a forearm.
//!
//! The three motor outputs move a target point. Inverse kinematics give the joints' angles for it, and motors of limited
//! speed and torque follow those. The edge of the arm's reach works the far limit switches.

use rapier3d::prelude::*;

use crate::fingers::LEVER;
use crate::joints::{Chain, Motion, Mount, free, lump};
use crate::kinematics::{self, AXES, Angles, Kinematics};
use crate::scene::{DT, Scene};
use crate::shell::Station;
use crate::spec::{GantrySpec, Spec};

const LINK_RADIUS: f32 = 0.015;
/// The time constant with which the joints' targets are smoothed, in seconds.
const SMOOTHING: f32 = 0.04;
/// A motor's speed for each radian that its joint is behind its target.
const GAIN: f32 = 40.0;
/// The target point waits for a tip that is held back by this much, so that the daemon sees a stall.
const MAX_LAG: f32 = 0.12;
/// A far switch stays open this near to home, because a daemon takes two closed switches on one axis for a fault.
const NEAR_HOME: f32 = 0.02;

#[derive(Debug)]
pub struct Arm {
    kinematics: Kinematics,
    speeds: GantrySpec,
    /// In radians a second.
    top_speed: f32,
    torques: [f32; 3],
    station: Station,
    mount: Mount,
    links: [RigidBodyHandle; 3],
    /// The engine's coordinates are measured from these.
    home: Angles,
    /// The target point's offset from home: to the right, to the back and down.
    target: [f32; 3],
    motors: [f32; 3],
    solved: Angles,
    smoothed: Angles,
}

impl Arm {
    pub fn new(spec: &Spec, station: Station, world: &mut PhysicsWorld) -> (Self, Mount) {
        let (kinematics, kg) = (Kinematics::of(&spec.arm), spec.arm.link_mass_g / 1000.0);
        let home = kinematics.inverse(station.seen_from_shoulder([0.0; 3]), Kinematics::MIDDLE);
        let root = world.insert_body(RigidBodyBuilder::fixed().pose(station.shoulder()));
        let [upper, fore] = kinematics.lengths.map(|length| {
            // A link stops short of its ends, so that the tip and the shoulder may come up to the glass.
            let [from, to] = [3.0 * LINK_RADIUS, length - 3.0 * LINK_RADIUS].map(|along| Vector::X * along);
            let tube = ColliderBuilder::capsule_from_endpoints(from, to, LINK_RADIUS).mass(kg).friction(0.0);
            world.insert(Scene::body(RigidBodyBuilder::dynamic()), tube).0
        });
        let links = [world.insert_body(lump(kg)), upper, fore];
        let chains = [(root, 0.0), (links[0], 0.0), (upper, kinematics.lengths[0])].into_iter().enumerate();
        let chains = Vec::from_iter(chains.map(|(joint, (parent, offset))| {
            // A hinge turns about its own x.
            let pin = Pose::from_rotation(Rotation::from_rotation_arc(Vector::X, AXES[joint]));
            let at_home = Pose::from_parts(Vector::X * offset, Rotation::from_axis_angle(AXES[joint], home[joint]));
            let hinge = free(JointAxesMask::ANG_X).local_frame1(at_home * pin).local_frame2(pin);
            let hinge = hinge.limits(JointAxis::AngX, kinematics::limits(joint).map(|limit| limit - home[joint]));
            Chain(world.insert_multibody_joint(parent, links[joint], hinge).expect("the joints form a tree"))
        }));
        let frame = Pose::from_parts(Vector::X * kinematics.lengths[1], kinematics.forward(home)[3].rotation.inverse());
        let mount = Mount { chain: chains[0], body: fore, frame, links: 3, dofs: 3 };
        let arm = Self {
            kinematics,
            speeds: spec.gantry,
            top_speed: spec.arm.joint_speed_deg_s.to_radians(),
            torques: [spec.arm.base_torque_nm, spec.arm.shoulder_torque_nm, spec.arm.elbow_torque_nm],
            station,
            mount,
            links,
            home,
            target: [0.0; 3],
            motors: [0.0; 3],
            solved: home,
            smoothed: home,
        };
        (arm, mount)
    }

    pub fn angles(&self, world: &PhysicsWorld) -> Angles {
        [0, 1, 2].map(|joint| self.home[joint] + self.mount.chain.coordinate(world, joint + 1, JointAxis::AngX))
    }

    /// The shoulder and the elbow.
    pub fn joints(&self, world: &PhysicsWorld) -> [Vector; 2] {
        [1, 2].map(|link| world.bodies[self.links[link]].translation())
    }

    /// The tip comes to rest at the target point, so a player goes by that.
    pub fn motion(&self) -> [Motion; 2] {
        [0, 1].map(|axis| Motion {
            at: self.station.margin + self.target[axis],
            speed: self.motors[axis] * self.speeds.speed_mm_s / 1000.0,
            run_on: 0.0,
        })
    }

    /// Sets the motors for the next step.
    pub fn drive(&mut self, world: &mut PhysicsWorld, motors: [f32; 3]) {
        let angles = self.angles(world);
        self.motors = motors;
        if motors != [0.0; 3] {
            self.move_target(self.kinematics.tip(angles));
        }
        for (joint, angle) in angles.into_iter().enumerate() {
            let toward = (self.solved[joint] - self.smoothed[joint]) / SMOOTHING;
            self.smoothed[joint] += toward.clamp(-self.top_speed, self.top_speed) * DT;
            let speed = (GAIN * (self.smoothed[joint] - angle)).clamp(-self.top_speed, self.top_speed);
            self.mount.chain.set_motor(world, joint + 1, JointAxis::AngX, speed, self.torques[joint]);
        }
    }

    fn move_target(&mut self, tip: Vector) {
        let (GantrySpec { speed_mm_s, hoist_mm_s, .. }, before) = (self.speeds, self.target);
        for (axis, speed) in [speed_mm_s, speed_mm_s, hoist_mm_s].into_iter().enumerate() {
            let end = self.station.end(axis, self.target).max(self.target[axis]);
            self.target[axis] = (self.target[axis] + self.motors[axis] * speed / 1000.0 * DT).clamp(-LEVER / 2.0, end);
        }
        let [from, to] = [before, self.target].map(|target| self.station.seen_from_shoulder(target));
        if to.distance(tip) > from.distance(tip).max(MAX_LAG) {
            self.target = before;
        } else {
            self.solved = self.kinematics.inverse(to, self.solved);
        }
    }

    /// For right, back and down: the distance to the home switch and to the far one.
    pub fn gaps(&self) -> [[f32; 2]; 3] {
        [0, 1, 2].map(|axis| {
            let at = self.target[axis];
            [at, self.station.end(axis, self.target).max(NEAR_HOME) - at]
        })
    }
}
