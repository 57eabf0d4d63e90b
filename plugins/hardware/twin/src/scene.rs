//! The physics engine's world, and the prizes in it.

use rapier3d::prelude::*;

use crate::shapes;
use crate::spec::PrizeSpec;

pub const STEPS_A_SECOND: u32 = 120;
pub const DT: f32 = 1.0 / STEPS_A_SECOND as f32;
pub const GRAVITY: f32 = 9.81;
const AIR_KG_M3: f32 = 1.2;
/// The rolling resistance of something soft, as the slowing of its spin in radians a second squared. Without it a ball
/// would roll for ever.
const ROLLING: f32 = 40.0;

#[derive(Clone, Debug)]
pub struct Prize {
    pub kind: PrizeSpec,
    pub body: RigidBodyHandle,
    /// The parts that a claw can go for, in its own frame.
    pub grips: Vec<(Pose, SharedShape)>,
    /// Drag's deceleration, over the speed squared.
    drag_per_metre: f32,
}

pub struct Scene {
    pub world: PhysicsWorld,
    pub prizes: Vec<Prize>,
}

impl std::fmt::Debug for Scene {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scene").field("prizes", &self.prizes.len()).finish_non_exhaustive()
    }
}

impl Scene {
    pub fn new() -> Self {
        // The engine's defaults are for crates and people. With them a finger sinks into a prize and loses it.
        let contacts = SpringCoefficients::new(120.0, 10.0);
        let integration_parameters = IntegrationParameters {
            dt: DT,
            length_unit: 0.1,
            contact_softness: contacts,
            static_contact_softness: contacts,
            normalized_prediction_distance: 0.04,
            ..IntegrationParameters::default()
        };
        let world = PhysicsWorld { gravity: Vector::NEG_Y * GRAVITY, integration_parameters, ..PhysicsWorld::new() };
        Self { world, prizes: Vec::new() }
    }

    /// A moving body that falls asleep, and then costs nothing, once it has all but stopped.
    pub fn body(builder: RigidBodyBuilder) -> RigidBody {
        let mut body = builder.build();
        let activation = body.activation_mut();
        (activation.normalized_linear_threshold, activation.time_until_sleep) = (0.1, 0.25);
        body
    }

    pub fn add_prize(&mut self, kind: PrizeSpec, pose: Pose) {
        let (shape, area) = shapes::of(&kind);
        let mass = kind.mass_g / 1000.0;
        let collider = ColliderBuilder::new(shape)
            .mass(mass)
            .friction(kind.friction)
            .restitution(kind.bounce)
            .restitution_combine_rule(CoefficientCombineRule::Max);
        let body = RigidBodyBuilder::dynamic().pose(pose).ccd_enabled(true);
        let (body, _) = self.world.insert(Self::body(body), collider);
        self.prizes.push(Prize {
            kind,
            body,
            grips: shapes::grips(&kind),
            drag_per_metre: 0.5 * AIR_KG_M3 * kind.drag * area / mass,
        });
    }

    pub fn pose(&self, prize: usize) -> &Pose {
        self.world.bodies[self.prizes[prize].body].position()
    }

    /// Puts a prize somewhere else, at rest.
    pub fn place(&mut self, prize: usize, pose: Pose) {
        let body = &mut self.world.bodies[self.prizes[prize].body];
        body.set_position(pose, true);
        body.set_vels(RigidBodyVelocity::zero(), true);
    }

    pub fn is_pile_at_rest(&self) -> bool {
        self.prizes.iter().all(|prize| self.world.bodies[prize.body].is_sleeping())
    }

    pub fn step(&mut self) {
        for prize in &self.prizes {
            let RigidBodyVelocity { linvel, angvel } = *self.world.bodies[prize.body].vels();
            if !self.world.bodies[prize.body].is_sleeping() {
                let linvel = linvel / (1.0 + prize.drag_per_metre * linvel.length() * DT);
                let angvel = angvel - angvel.clamp_length_max(ROLLING * DT);
                self.world.bodies[prize.body].set_vels(RigidBodyVelocity { linvel, angvel }, false);
            }
        }
        self.world.step();
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::PI;

    use super::*;

    fn scene(balls: &[(PrizeSpec, [f32; 3])]) -> Scene {
        let mut scene = Scene::new();
        balls.iter().for_each(|(kind, at)| scene.add_prize(*kind, Pose::from_translation((*at).into())));
        scene
    }

    fn run(scene: &mut Scene, seconds: f32) {
        (0..(seconds / DT).round() as u32).for_each(|_| scene.step());
    }

    fn velocity(scene: &Scene, prize: usize) -> Vector {
        scene.world.bodies[scene.prizes[prize].body].linvel()
    }

    #[track_caller]
    fn assert_near(found: f32, theory: f32, percent: f32) {
        let error = 100.0 * (found / theory - 1.0);
        println!("{found} for {theory}: {error:+.2}%");
        assert!(error.abs() < percent, "{found} for {theory}");
    }

    const NO_DRAG: fn() -> PrizeSpec = || PrizeSpec { drag: 0.0, ..PrizeSpec::default() };

    #[test]
    fn a_prize_falls_half_g_t_squared() {
        let mut scene = scene(&[(NO_DRAG(), [0.0; 3])]);
        run(&mut scene, 0.5);
        assert_near(-scene.pose(0).translation.y, 0.5 * GRAVITY * 0.25, 1.0);
    }

    #[test]
    fn a_light_ball_reaches_its_terminal_velocity() {
        let balloon = PrizeSpec { width_mm: 150.0, mass_g: 20.0, drag: 0.47, ..PrizeSpec::default() };
        let mut scene = scene(&[(balloon, [0.0; 3])]);
        run(&mut scene, 5.0);
        let theory = (2.0 * 0.02 * GRAVITY / (AIR_KG_M3 * 0.47 * PI * 0.075 * 0.075)).sqrt();
        assert_near(-velocity(&scene, 0).y, theory, 1.0);
    }

    #[test]
    fn a_ball_rebounds_to_e_squared_of_its_drop() {
        for bounce in [0.3, 0.5, 0.8] {
            let mut scene = scene(&[(PrizeSpec { bounce, ..NO_DRAG() }, [0.0, 0.545, 0.0])]);
            scene.world.insert_collider(ColliderBuilder::cuboid(1.0, 0.1, 1.0).translation(Vector::NEG_Y * 0.1), None);
            let mut apex = 0.0_f32;
            for step in 0..STEPS_A_SECOND {
                scene.step();
                // It lands after 0.32 s.
                apex = apex.max(if step as f32 * DT > 0.33 { scene.pose(0).translation.y - 0.045 } else { 0.0 });
            }
            assert_near(apex, bounce * bounce * 0.5, 5.0);
        }
    }

    #[test]
    fn a_collision_keeps_momentum_and_parts_at_e_times_the_closing_speed() {
        let ball = |mass_g| PrizeSpec { mass_g, bounce: 0.6, ..NO_DRAG() };
        let mut scene = scene(&[(ball(100.0), [0.0; 3]), (ball(300.0), [0.3, 0.0, 0.0])]);
        scene.world.bodies[scene.prizes[0].body].set_linvel(Vector::X * 1.5, true);
        run(&mut scene, 0.4);
        let (light, heavy) = (velocity(&scene, 0).x, velocity(&scene, 1).x);
        assert_near(0.1 * light + 0.3 * heavy, 0.1 * 1.5, 0.1);
        assert_near(heavy - light, 0.6 * 1.5, 2.0);
    }

    #[test]
    fn a_small_prize_at_20_metres_a_second_does_not_pass_through_a_thin_plate() {
        let mut scene = scene(&[(PrizeSpec { width_mm: 20.0, ..NO_DRAG() }, [0.0; 3])]);
        scene.world.insert_collider(ColliderBuilder::cuboid(0.003, 5.0, 5.0).translation(Vector::X * 0.57), None);
        scene.world.bodies[scene.prizes[0].body].set_linvel(Vector::X * 20.0, true);
        run(&mut scene, 0.2);
        assert!(scene.pose(0).translation.x < 0.57);
    }
}
