//! The gantry, the cord and the claw, as one jointed body.
//!
//! A carriage slides on two rails. From it hangs a guide, on a damped ball joint, and the head slides along that guide.
//! The cord is a stiff spring that can pull the head up the guide but never push it, so it goes slack when the head
//! lands. Three fingers are hinged to the head, and tied together as one plunger ties them.

use std::f32::consts::FRAC_PI_2;

use rapier3d::prelude::*;

use crate::fingers::{Fingers, OPEN, OVERRUN, SHORTEST_CORD};
use crate::scene::{DT, GRAVITY, Scene};
use crate::shell::Shell;
use crate::spec::Spec;

/// A closed switch opens again only this far back.
const LEVER: f32 = 0.004;
/// The bottom switch closes at this much slack.
const SLACK: f32 = 0.03;
/// The cord's natural frequency with the head alone, in radians a second, and its damping ratio.
const CORD: (f32, f32) = (60.0, 0.4);
/// The fingers' top speed, in radians a second.
const SNAP: f32 = 5.0;
/// Each finger's share of the claw's mass.
const FINGER_SHARE: f32 = 0.05;

/// The links after the root, and where their degrees of freedom begin.
const CARRIAGE: usize = 1;
const HEAD: usize = 3;
const FINGERS: [usize; 3] = [4, 5, 6];
const SWING_DOF: usize = 2;
const CORD_DOF: usize = 5;

/// What the motors and the coil are given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drive {
    /// From -1 to 1, for right, back and down.
    pub motors: [f32; 3],
    pub volts: f32,
}

#[derive(Debug)]
pub struct Claw {
    pub fingers: Fingers,
    spec: Spec,
    joint: MultibodyJointHandle,
    carriage: RigidBodyHandle,
    guide: RigidBodyHandle,
    head: RigidBodyHandle,
    pub finger_bodies: [RigidBodyHandle; 3],
    /// How far each axis can go from home.
    travel: [f32; 3],
    /// The cord that the hoist has let out.
    paid_out: f32,
    drive: Option<Drive>,
    /// For right, back and down: the home switch and the far one.
    pub switches: [[bool; 2]; 3],
}

impl Claw {
    /// At home, and open.
    pub fn new(spec: &Spec, shell: &Shell, world: &mut PhysicsWorld) -> Self {
        let (fingers, mass) = (Fingers::of(&spec.claw), spec.claw.mass_g / 1000.0);
        let travel =
            [shell.size.x - 2.0 * shell.margin, shell.size.z - 2.0 * shell.margin, shell.size.y - SHORTEST_CORD];
        let lump = |kg: f32| {
            let mass = MassProperties::new(Vector::ZERO, kg, Vector::splat(kg * 1e-3));
            Scene::body(RigidBodyBuilder::dynamic().additional_mass_properties(mass))
        };
        let steel = |collider: ColliderBuilder| {
            collider.friction(spec.claw.friction).friction_combine_rule(CoefficientCombineRule::Min)
        };
        let home = Vector::new(shell.margin, shell.size.y, shell.margin);
        let root = world.insert_body(RigidBodyBuilder::fixed().translation(home));
        let carriage = world.insert_body(lump(spec.gantry.mass_g / 1000.0));
        let guide = world.insert_body(lump(0.01));
        let palm = ColliderBuilder::ball(fingers.hub).translation(Vector::Y * fingers.hub / 2.0);
        let palm = steel(palm).mass(mass * (1.0 - 3.0 * FINGER_SHARE));
        let (head, _) = world.insert(Scene::body(RigidBodyBuilder::dynamic()), palm);

        let free = |axes: JointAxesMask| GenericJointBuilder::new(JointAxesMask::all() - axes);
        let rails = free(JointAxesMask::LIN_X | JointAxesMask::LIN_Z)
            .limits(JointAxis::LinX, [-OVERRUN, travel[0] + OVERRUN])
            .limits(JointAxis::LinZ, [-OVERRUN, travel[1] + OVERRUN]);
        let slide = free(JointAxesMask::LIN_Y).local_anchor1(Vector::NEG_Y * SHORTEST_CORD);
        let joint = world.insert_multibody_joint(root, carriage, rails).expect("the joints form a tree");
        world.insert_multibody_joint(carriage, guide, free(JointAxesMask::ANG_AXES));
        world.insert_multibody_joint(guide, head, slide);
        let finger_bodies = [0, 1, 2].map(|finger| {
            let body = world.insert_body(Scene::body(RigidBodyBuilder::dynamic()));
            for rod in fingers.bends.windows(2) {
                let rod = ColliderBuilder::capsule_from_endpoints(rod[0], rod[1], fingers.thickness);
                world.insert_collider(steel(rod).mass(mass * FINGER_SHARE / 3.0), Some(body));
            }
            // A hinge turns about its own x, and a finger about its z.
            let pin = Pose::from_rotation(Rotation::from_rotation_y(-FRAC_PI_2));
            let hinge = free(JointAxesMask::ANG_X).local_frame1(fingers.mount(finger) * pin).local_frame2(pin);
            world.insert_multibody_joint(head, body, hinge.limits(JointAxis::AngX, [0.0, OPEN]));
            body
        });

        let (body, _) = world.multibody_joints.get_mut(joint).expect("it has just been made");
        body.set_self_contacts_enabled(false);
        // This also finds that the root is fixed, and so gives the degrees of freedom their final numbers.
        body.forward_kinematics(&world.bodies, true);
        for link2 in [FINGERS[1], FINGERS[2]] {
            let (link1, axis) = (FINGERS[0], JointAxis::AngX as usize);
            let (axis1, axis2) = (axis, axis);
            body.add_dof_coupling(MultibodyDofCoupling {
                link1,
                dof1: 0,
                axis1,
                link2,
                dof2: 0,
                axis2,
                coeff: 1.0,
                offset: 0.0,
            });
        }
        let swing = spec.claw.swing_damping;
        body.damping_mut().fill(0.0);
        body.damping_mut().as_mut_slice()[SWING_DOF..CORD_DOF].copy_from_slice(&[swing, swing / 5.0, swing]);
        body.apply_displacements(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, OPEN, OPEN, OPEN]);
        body.forward_kinematics(&world.bodies, false);
        body.update_rigid_bodies(&mut world.bodies, true);
        let (spec, switches) = (spec.clone(), [[true, false]; 3]);
        Self {
            fingers,
            spec,
            joint,
            carriage,
            guide,
            head,
            finger_bodies,
            travel,
            paid_out: 0.0,
            drive: None,
            switches,
        }
    }

    /// Where the cord hangs from.
    pub fn gantry(&self, world: &PhysicsWorld) -> Vector {
        world.bodies[self.carriage].translation()
    }

    pub fn head<'a>(&self, world: &'a PhysicsWorld) -> &'a Pose {
        world.bodies[self.head].position()
    }

    pub fn head_body(&self) -> RigidBodyHandle {
        self.head
    }

    /// How far each finger is open, in radians.
    pub fn angles(&self, world: &PhysicsWorld) -> [f32; 3] {
        FINGERS.map(|link| self.coordinate(world, link, JointAxis::AngX))
    }

    /// The cord that is let out and not pulled straight.
    pub fn slack(&self, world: &PhysicsWorld) -> f32 {
        self.paid_out + self.coordinate(world, HEAD, JointAxis::LinY)
    }

    /// How far the carriage runs on from this speed, once its motor brakes.
    pub fn braking_distance(&self, speed: f32) -> f32 {
        speed * speed * (self.spec.gantry.mass_g / 1000.0) / (2.0 * self.spec.gantry.force_n)
    }

    pub fn gantry_velocity(&self, world: &PhysicsWorld) -> Vector {
        world.bodies[self.carriage].linvel()
    }

    fn body<'a>(&self, world: &'a PhysicsWorld) -> &'a Multibody {
        world.multibody_joints.get(self.joint).expect("the claw is never removed").0
    }

    fn coordinate(&self, world: &PhysicsWorld, link: usize, axis: JointAxis) -> f32 {
        self.body(world).link(link).map_or(0.0, |link| link.joint.coords()[axis as usize])
    }

    /// Sets the forces for the next step.
    pub fn drive(&mut self, world: &mut PhysicsWorld, drive: Drive) {
        if self.drive.replace(drive) != Some(drive) || drive.motors != [0.0; 3] {
            self.set_motors(world, drive);
        }
        if world.bodies[self.head].is_sleeping() {
            return;
        }
        let paid_out = self.paid_out + drive.motors[2] * self.spec.gantry.hoist_mm_s / 1000.0 * DT;
        let paid_out = paid_out.clamp(-LEVER, self.travel[2]);
        let stretch = -self.slack(world);
        let stretching = -self.body(world).generalized_velocity()[CORD_DOF] - (paid_out - self.paid_out) / DT;
        let (frequency, damping) = CORD;
        let pull = frequency * frequency * stretch + 2.0 * damping * frequency * stretching;
        let tension = if stretch > 0.0 { pull.max(0.0) * self.spec.claw.mass_g / 1000.0 } else { 0.0 };
        let force = self.head(world).rotation * Vector::Y * tension;
        for (body, force) in [(self.head, force), (self.guide, -force)] {
            world.bodies[body].reset_forces(false);
            world.bodies[body].add_force(force, false);
        }
        self.paid_out = paid_out;
    }

    fn set_motors(&self, world: &mut PhysicsWorld, drive: Drive) {
        /// So stiff that the motor's limit decides its force.
        const STIFF: f32 = 1e4;
        let Some((body, _)) = world.multibody_joints.get_mut(self.joint) else { return };
        let mut set = |link: usize, axis: JointAxis, speed: f32, limit: f32| {
            let Some(link) = body.link_mut(link) else { return };
            let joint = link.joint.data.set_motor_model(axis, MotorModel::ForceBased);
            joint.set_motor_velocity(axis, speed, STIFF).set_motor_max_force(axis, limit);
        };
        let (gantry, claw) = (self.spec.gantry, self.spec.claw);
        for (axis, duty) in [JointAxis::LinX, JointAxis::LinZ].into_iter().zip(drive.motors) {
            set(CARRIAGE, axis, duty * gantry.speed_mm_s / 1000.0, gantry.force_n);
        }
        // With the coil off, the plunger's weight opens the fingers against their own.
        let plunger = 1.5 * claw.mass_g / 1000.0 * FINGER_SHARE * GRAVITY * self.fingers.length;
        let (speed, torque) =
            if drive.volts > 0.0 { (-SNAP, claw.grip_constant * drive.volts * drive.volts) } else { (SNAP, plunger) };
        FINGERS.into_iter().for_each(|link| set(link, JointAxis::AngX, speed, torque));
        [self.carriage, self.guide, self.head]
            .iter()
            .chain(&self.finger_bodies)
            .for_each(|body| world.wake_up(*body, true));
    }

    /// Works the limit switches, after a step.
    pub fn sense(&mut self, world: &PhysicsWorld) {
        let [x, z] = [JointAxis::LinX, JointAxis::LinZ].map(|axis| self.coordinate(world, CARRIAGE, axis));
        let to_bottom = (self.travel[2] - self.paid_out).min(SLACK - self.slack(world));
        let gaps = [[x, self.travel[0] - x], [z, self.travel[1] - z], [self.paid_out, to_bottom]];
        for (closed, gap) in self.switches.as_flattened_mut().iter_mut().zip(gaps.as_flattened()) {
            *closed = *gap <= 0.0 || (*closed && *gap < LEVER);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::scene::STEPS_A_SECOND;

    struct Rig(Scene, Claw);

    impl Rig {
        /// In a cabinet with a floor and nothing else.
        fn new(spec: &Spec) -> Self {
            let mut scene = Scene::new();
            scene.world.insert_collider(ColliderBuilder::cuboid(2.0, 0.1, 2.0).translation(Vector::NEG_Y * 0.1), None);
            let claw = Claw::new(spec, &Shell::new(spec), &mut scene.world);
            Self(scene, claw)
        }

        fn run(&mut self, motors: [f32; 3], volts: f32, steps: u32) {
            for _ in 0..steps {
                self.1.drive(&mut self.0.world, Drive { motors, volts });
                self.0.step();
                self.1.sense(&self.0.world);
            }
        }
    }

    #[test]
    fn the_head_swings_with_a_pendulums_period() {
        let mut spec = Spec::default();
        (spec.claw.swing_damping, spec.cabinet.height_mm) = (0.001, 1200.0);
        for lowering_steps in [60, 300] {
            let mut rig = Rig::new(&spec);
            rig.run([0.0, 0.0, 1.0], 0.0, lowering_steps);
            rig.run([0.5, 0.0, 0.0], 0.0, 40);
            rig.run([0.0; 3], 0.0, 20);
            let (mut crossings, mut before) = (Vec::new(), 0.0);
            for step in 0..8 * STEPS_A_SECOND {
                rig.run([0.0; 3], 0.0, 1);
                let aside = rig.1.head(&rig.0.world).translation.x - rig.1.gantry(&rig.0.world).x;
                crossings.extend((before < 0.0 && aside >= 0.0).then_some(step as f32 * DT));
                before = aside;
            }
            let period = (crossings[crossings.len() - 1] - crossings[0]) / (crossings.len() - 1) as f32;
            let cord = SHORTEST_CORD + 0.25 * lowering_steps as f32 * DT;
            let theory = TAU * (cord / GRAVITY).sqrt();
            println!("{period} for {theory}: {:+.2}%", 100.0 * (period / theory - 1.0));
            assert!((period / theory - 1.0).abs() < 0.02, "{period} for {theory}");
        }
    }

    #[test]
    fn the_gantry_takes_time_to_start_and_runs_on_after_it_is_stopped() {
        let mut rig = Rig::new(&Spec::default());
        rig.run([1.0, 0.0, 0.0], 0.0, 6);
        // 6 N on 3 kg, for 50 ms.
        assert!((rig.1.gantry_velocity(&rig.0.world).x - 0.1).abs() < 0.01);
        rig.run([1.0, 0.0, 0.0], 0.0, 120);
        let stopped_at = rig.1.gantry(&rig.0.world).x;
        rig.run([0.0; 3], 0.0, 60);
        assert!((rig.1.gantry(&rig.0.world).x - stopped_at - rig.1.braking_distance(0.2)).abs() < 0.002);
    }

    #[test]
    fn the_cord_goes_slack_when_the_claw_lands_and_that_closes_the_bottom_switch() {
        let mut rig = Rig::new(&Spec::default());
        rig.run([0.0, 0.0, 1.0], 0.0, 200);
        assert!(rig.1.slack(&rig.0.world) < 0.0 && rig.1.switches[2] == [false, false]);
        rig.run([0.0, 0.0, 1.0], 0.0, 45);
        assert!(rig.1.slack(&rig.0.world) > SLACK && rig.1.switches[2] == [false, true]);
        assert!(rig.1.head(&rig.0.world).translation.y > 0.08, "the fingers hold the head up");
    }

    #[test]
    fn the_fingers_close_together_under_the_coil_and_fall_open_without_it() {
        let mut rig = Rig::new(&Spec::default());
        for (volts, angle) in [(35.0, 0.0), (0.0, OPEN)] {
            rig.run([0.0; 3], volts, 36);
            let angles = rig.1.angles(&rig.0.world);
            assert!(angles.iter().all(|found| (found - angle).abs() < 0.02), "{angles:?}");
        }
    }
}
