//! The cord and the claw, which form one jointed body with the gantry or the arm that carries them.
//!
//! From the carrier hangs a guide, on a damped ball joint, and the head slides along that guide. The cord is a stiff
//! spring that can pull the head up the guide but never push it, so it goes slack when the head lands. Three fingers are
//! hinged to the head, and tied together as one plunger ties them.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_6};

use rapier3d::prelude::*;

use crate::arm::Arm;
use crate::fingers::{Fingers, LEVER, OPEN, SHORTEST_CORD};
use crate::gantry::Gantry;
use crate::joints::{Motion, Mount, free, lump};
use crate::scene::{DT, GRAVITY, Scene};
use crate::shell::Station;
use crate::spec::{ClawSpec, Layout, Mechanism, Spec};

/// The bottom switch closes at this much slack.
const SLACK: f32 = 0.03;
/// The cord's natural frequency with the head alone, in radians a second, and its damping ratio.
const CORD: (f32, f32) = (60.0, 0.4);
/// The fingers' top speed, in radians a second.
const SNAP: f32 = 5.0;
/// Each finger's share of the claw's mass.
const FINGER_SHARE: f32 = 0.05;

/// The links and the degrees of freedom, counted from the last of the carrier's.
const HEAD: usize = 2;
const FINGERS: [usize; 3] = [3, 4, 5];
const CORD_DOF: usize = 3;

/// What the motors and the coil are given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drive {
    /// From -1 to 1, for right, back and down.
    pub motors: [f32; 3],
    pub volts: f32,
}

#[derive(Debug)]
pub enum Carrier {
    Gantry(Gantry),
    Arm(Arm),
}

#[derive(Debug)]
pub struct Claw {
    pub fingers: Fingers,
    pub carrier: Carrier,
    spec: ClawSpec,
    mount: Mount,
    guide: RigidBodyHandle,
    head: RigidBodyHandle,
    /// All that move, the carrier's too.
    pub bodies: Vec<RigidBodyHandle>,
    drive: Option<Drive>,
    /// For right, back and down: the home switch and the far one.
    pub switches: [[bool; 2]; 3],
}

impl Claw {
    /// At home, and open.
    pub fn new(spec: &Spec, station: Station, world: &mut PhysicsWorld) -> Self {
        let (fingers, mass) = (Fingers::of(&spec.claw), spec.claw.mass_g / 1000.0);
        let (carrier, mount) = match spec.cabinet.mechanism {
            Mechanism::Gantry => {
                let (gantry, mount) = Gantry::new(spec, station, world);
                (Carrier::Gantry(gantry), mount)
            }
            Mechanism::Arm => {
                let (arm, mount) = Arm::new(spec, station, world);
                (Carrier::Arm(arm), mount)
            }
        };
        let steel = |collider: ColliderBuilder| {
            collider.friction(spec.claw.friction).friction_combine_rule(CoefficientCombineRule::Min)
        };
        let guide = world.insert_body(lump(0.01));
        let palm = ColliderBuilder::ball(fingers.hub).translation(Vector::Y * fingers.hub / 2.0);
        let palm = steel(palm).mass(mass * (1.0 - 3.0 * FINGER_SHARE));
        let (head, _) = world.insert(Scene::body(RigidBodyBuilder::dynamic()), palm);

        let slide = free(JointAxesMask::LIN_Y).local_anchor1(Vector::NEG_Y * SHORTEST_CORD);
        // Where there may be a barbell, the claw is turned so that no finger comes down on its rod.
        let turn = Rotation::from_rotation_y(if spec.cabinet.layout == Layout::Single { 0.0 } else { FRAC_PI_6 });
        let swivel = free(JointAxesMask::ANG_AXES).local_frame1(mount.frame * Pose::from_rotation(turn));
        world.insert_multibody_joint(mount.body, guide, swivel);
        world.insert_multibody_joint(guide, head, slide);
        for finger in 0..3 {
            let body = world.insert_body(Scene::body(RigidBodyBuilder::dynamic()));
            for rod in fingers.bends.windows(2) {
                let rod = ColliderBuilder::capsule_from_endpoints(rod[0], rod[1], fingers.thickness);
                world.insert_collider(steel(rod).mass(mass * FINGER_SHARE / 3.0), Some(body));
            }
            // A hinge turns about its own x, and a finger about its z.
            let pin = Pose::from_rotation(Rotation::from_rotation_y(-FRAC_PI_2));
            let hinge = free(JointAxesMask::ANG_X).local_frame1(fingers.mount(finger) * pin).local_frame2(pin);
            world.insert_multibody_joint(head, body, hinge.limits(JointAxis::AngX, [0.0, OPEN]));
        }

        let (body, _) = world.multibody_joints.get_mut(mount.chain.0).expect("it has just been made");
        body.set_self_contacts_enabled(false);
        // This also finds that the root is fixed, and so gives the degrees of freedom their final numbers.
        body.forward_kinematics(&world.bodies, true);
        for link2 in [FINGERS[1], FINGERS[2]].map(|link| mount.links + link) {
            let (link1, axis) = (mount.links + FINGERS[0], JointAxis::AngX as usize);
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
        // A damped joint would turn the claw with an arm's forearm, so `damp_swing` damps that claw against the room.
        let swing = if spec.cabinet.mechanism == Mechanism::Arm { 0.0 } else { spec.claw.swing_damping };
        body.damping_mut().fill(0.0);
        body.damping_mut().as_mut_slice()[mount.dofs..][..CORD_DOF].copy_from_slice(&[swing, swing / 5.0, swing]);
        body.apply_displacements(&[vec![0.0; mount.dofs + CORD_DOF + 1], vec![OPEN; 3]].concat());
        body.forward_kinematics(&world.bodies, false);
        body.update_rigid_bodies(&mut world.bodies, true);
        let bodies = body.links().skip(1).map(MultibodyLink::rigid_body_handle).collect();
        Self {
            fingers,
            carrier,
            spec: spec.claw,
            mount,
            guide,
            head,
            bodies,
            drive: None,
            switches: [[true, false]; 3],
        }
    }

    /// Where the cord hangs from.
    pub fn top(&self, world: &PhysicsWorld) -> Vector {
        world.bodies[self.guide].translation()
    }

    pub fn head<'a>(&self, world: &'a PhysicsWorld) -> &'a Pose {
        world.bodies[self.head].position()
    }

    pub fn is_asleep(&self, world: &PhysicsWorld) -> bool {
        world.bodies[self.head].is_sleeping()
    }

    pub fn is_home(&self) -> bool {
        self.switches.iter().all(|[home, _]| *home)
    }

    pub fn is_closed(&self) -> bool {
        self.drive.is_some_and(|drive| drive.volts > 0.0)
    }

    /// How far each finger is open, in radians.
    pub fn angles(&self, world: &PhysicsWorld) -> [f32; 3] {
        FINGERS.map(|link| self.mount.chain.coordinate(world, self.mount.links + link, JointAxis::AngX))
    }

    /// The cord that is let out and not pulled straight.
    pub fn slack(&self, world: &PhysicsWorld) -> f32 {
        self.paid_out() + self.mount.chain.coordinate(world, self.mount.links + HEAD, JointAxis::LinY)
    }

    /// An arm has no hoist, and lowers its tip instead.
    fn paid_out(&self) -> f32 {
        match &self.carrier {
            Carrier::Gantry(gantry) => gantry.paid_out,
            Carrier::Arm(_) => 0.0,
        }
    }

    /// To the right and to the back.
    pub fn motion(&self, world: &PhysicsWorld) -> [Motion; 2] {
        match &self.carrier {
            Carrier::Gantry(gantry) => gantry.motion(world),
            Carrier::Arm(arm) => arm.motion(),
        }
    }

    pub fn set_groups(&self, world: &mut PhysicsWorld, groups: InteractionGroups) {
        for collider in self.bodies.iter().flat_map(|body| world.bodies[*body].colliders()) {
            world.colliders[*collider].set_collision_groups(groups);
        }
    }

    /// Sets the forces for the next step.
    pub fn drive(&mut self, world: &mut PhysicsWorld, drive: Drive) {
        if self.drive.replace(drive) != Some(drive) || drive.motors != [0.0; 3] {
            self.set_coil(world, drive.volts);
            self.bodies.iter().for_each(|body| world.wake_up(*body, true));
        }
        if self.is_asleep(world) {
            return;
        }
        let (stretch, before) = (-self.slack(world), self.paid_out());
        match &mut self.carrier {
            Carrier::Gantry(gantry) => gantry.drive(world, drive.motors),
            Carrier::Arm(arm) => {
                arm.drive(world, drive.motors);
                self.damp_swing(world);
            }
        }
        let sliding = self.mount.chain.body(world).generalized_velocity()[self.mount.dofs + CORD_DOF];
        let (stretching, (frequency, damping)) = (-sliding - (self.paid_out() - before) / DT, CORD);
        let pull = frequency * frequency * stretch + 2.0 * damping * frequency * stretching;
        let tension = if stretch > 0.0 { pull.max(0.0) * self.spec.mass_g / 1000.0 } else { 0.0 };
        let force = self.head(world).rotation * Vector::Y * tension;
        for (body, force) in [(self.head, force), (self.guide, -force)] {
            world.bodies[body].reset_forces(false);
            world.bodies[body].add_force(force, false);
        }
    }

    fn damp_swing(&self, world: &mut PhysicsWorld) {
        let (head, swing) = (&mut world.bodies[self.head], self.spec.swing_damping);
        let turning_inertia = head.mass_properties().local_mprops.principal_inertia().min_element();
        let swinging_inertia = self.spec.mass_g / 1000.0 * SHORTEST_CORD * SHORTEST_CORD;
        // One step takes at most half of the speed away, so that the damping cannot overshoot.
        let most = Vector::new(swinging_inertia, turning_inertia, swinging_inertia) * 0.5 / DT;
        head.reset_torques(false);
        head.add_torque(-Vector::new(swing, swing / 5.0, swing).min(most) * head.angvel(), false);
    }

    fn set_coil(&self, world: &mut PhysicsWorld, volts: f32) {
        // With the coil off, the plunger's weight opens the fingers against their own.
        let plunger = 1.5 * self.spec.mass_g / 1000.0 * FINGER_SHARE * GRAVITY * self.fingers.length;
        let (speed, torque) =
            if volts > 0.0 { (-SNAP, self.spec.grip_constant * volts * volts) } else { (SNAP, plunger) };
        for link in FINGERS {
            self.mount.chain.set_motor(world, self.mount.links + link, JointAxis::AngX, speed, torque);
        }
    }

    /// Works the limit switches, after a step.
    pub fn sense(&mut self, world: &PhysicsWorld) {
        let mut gaps = match &self.carrier {
            Carrier::Gantry(gantry) => gantry.gaps(world),
            Carrier::Arm(arm) => arm.gaps(),
        };
        // The other mechanism can push a head up at the top, where a daemon would take slack for a broken switch.
        if gaps[2][0] > LEVER {
            gaps[2][1] = gaps[2][1].min(SLACK - self.slack(world));
        }
        for (closed, gap) in self.switches.as_flattened_mut().iter_mut().zip(gaps.as_flattened()) {
            *closed = *gap <= 0.0 || (*closed && *gap < LEVER);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::kinematics::{self, Kinematics};
    use crate::scene::STEPS_A_SECOND;
    use crate::shell::Shell;
    use crate::spec::PrizeSpec;

    struct Rig(Scene, Claw);

    impl Rig {
        /// In a cabinet with a floor and nothing else.
        fn new(spec: &Spec) -> Self {
            let mut scene = Scene::new();
            scene.world.insert_collider(ColliderBuilder::cuboid(2.0, 0.1, 2.0).translation(Vector::NEG_Y * 0.1), None);
            let claw = Claw::new(spec, Shell::new(spec).stations[0], &mut scene.world);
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
                let aside = rig.1.head(&rig.0.world).translation.x - rig.1.top(&rig.0.world).x;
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
        assert!((rig.1.motion(&rig.0.world)[0].speed - 0.1).abs() < 0.01);
        rig.run([1.0, 0.0, 0.0], 0.0, 120);
        let Motion { at: stopped_at, run_on, .. } = rig.1.motion(&rig.0.world)[0];
        rig.run([0.0; 3], 0.0, 60);
        assert!((rig.1.top(&rig.0.world).x - stopped_at - run_on).abs() < 0.002);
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

    fn with_arm() -> Spec {
        let mut spec = Spec::default();
        (spec.cabinet.mechanism, spec.cabinet.width_mm, spec.cabinet.depth_mm) = (Mechanism::Arm, 1500.0, 1500.0);
        spec
    }

    #[test]
    fn the_outputs_move_an_arms_tip_until_the_edge_of_its_reach_closes_a_far_switch() {
        let (spec, mut rig) = (with_arm(), Rig::new(&with_arm()));
        let (home, shoulder) = (rig.1.top(&rig.0.world), Shell::new(&spec).stations[0].shoulder().translation);
        rig.run([1.0, 0.5, 0.0], 0.0, 120);
        rig.run([0.0; 3], 0.0, 60);
        assert!(rig.1.top(&rig.0.world).distance(home + Vector::new(0.2, 0.0, 0.1)) < 0.001);
        rig.run([1.0, 0.0, 0.0], 0.0, 400);
        assert_eq!(rig.1.switches[0], [false, true]);
        // It can still reach the floor from there, and the engine's joints agree with the kinematics.
        rig.run([0.0, 0.0, 1.0], 0.0, 300);
        let Carrier::Arm(arm) = &rig.1.carrier else { unreachable!() };
        let (angles, tip) = (arm.angles(&rig.0.world), rig.1.top(&rig.0.world) - shoulder);
        assert!(Kinematics::of(&spec.arm).tip(angles).distance(tip) < 0.001);
        assert!((angles[2] - kinematics::limits(2)[1]).abs() < 0.03 && rig.1.slack(&rig.0.world) > 0.0, "{angles:?}");
        rig.run([-1.0; 3], 0.0, 500);
        assert!(rig.1.is_home() && rig.1.top(&rig.0.world).distance(home) < 0.005);
    }

    #[test]
    fn an_arm_keeps_to_its_joints_speed_and_sags_if_its_torque_is_too_low() {
        let (mut slow, mut weak) = (with_arm(), with_arm());
        (slow.arm.joint_speed_deg_s, weak.arm.shoulder_torque_nm) = (30.0, 1.0);
        let mut rig = Rig::new(&slow);
        let base = |rig: &Rig| match &rig.1.carrier {
            Carrier::Arm(arm) => arm.angles(&rig.0.world)[0],
            Carrier::Gantry(_) => unreachable!(),
        };
        let before = base(&rig);
        rig.run([1.0, 0.0, 0.0], 0.0, 60);
        assert!((12.0..15.1).contains(&(before - base(&rig)).to_degrees()), "{}", (before - base(&rig)).to_degrees());
        let mut rig = Rig::new(&weak);
        rig.run([1.0, 1.0, 0.0], 0.0, 240);
        assert!(rig.1.top(&rig.0.world).y < 0.7);
    }

    #[test]
    fn a_prize_that_an_arm_lets_go_of_keeps_the_tips_velocity_and_flies_in_a_parabola() {
        let mut spec = with_arm();
        (spec.claw.swing_damping, spec.gantry.speed_mm_s) = (0.2, 400.0);
        let mut rig = Rig::new(&spec);
        rig.run([0.0, 0.5, 0.0], 35.0, 120);
        rig.run([0.0; 3], 35.0, 240);
        let inside = rig.1.head(&rig.0.world).translation - Vector::Y * 0.075;
        rig.0
            .add_prize(PrizeSpec { drag: 0.0, width_mm: 70.0, ..PrizeSpec::default() }, Pose::from_translation(inside));
        rig.run([0.0; 3], 35.0, 120);
        rig.run([1.0, 0.0, 0.0], 35.0, 100);
        rig.run([1.0, 0.0, 0.0], 0.0, 20);
        let (from, velocity) = (rig.0.pose(0).translation, rig.0.world.bodies[rig.0.prizes[0].body].linvel());
        assert!((velocity.x - 0.4).abs() < 0.06, "{velocity}");
        rig.run([0.0; 3], 0.0, 15);
        let time = 15.0 * DT;
        let theory = from + velocity * time + Vector::NEG_Y * GRAVITY * time * time / 2.0;
        assert!(rig.0.pose(0).translation.distance(theory) < 0.002, "{} for {theory}", rig.0.pose(0).translation);
    }
}
