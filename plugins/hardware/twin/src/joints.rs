//! What the gantry, the arm and the claw build their joints from.

use rapier3d::prelude::*;

use crate::scene::Scene;

/// A joint that moves only along these axes.
pub fn free(axes: JointAxesMask) -> GenericJointBuilder {
    GenericJointBuilder::new(JointAxesMask::all() - axes)
}

/// A body with no shape.
pub fn lump(kg: f32) -> RigidBody {
    let mass = MassProperties::new(Vector::ZERO, kg, Vector::splat(kg * 1e-3));
    Scene::body(RigidBodyBuilder::dynamic().additional_mass_properties(mass))
}

/// The jointed body that one of its joints belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Chain(pub MultibodyJointHandle);

impl Chain {
    pub fn body(self, world: &PhysicsWorld) -> &Multibody {
        world.multibody_joints.get(self.0).expect("a mechanism is never removed").0
    }

    pub fn coordinate(self, world: &PhysicsWorld, link: usize, axis: JointAxis) -> f32 {
        self.body(world).link(link).map_or(0.0, |link| link.joint.coords()[axis as usize])
    }

    /// Has a link's motor keep this speed, with a force or a torque of no more than `limit`.
    pub fn set_motor(self, world: &mut PhysicsWorld, link: usize, axis: JointAxis, speed: f32, limit: f32) {
        /// So stiff that the motor's limit decides its force.
        const STIFF: f32 = 1e4;
        let Some(link) = world.multibody_joints.get_mut(self.0).and_then(|(body, _)| body.link_mut(link)) else {
            return;
        };
        let joint = link.joint.data.set_motor_model(axis, MotorModel::ForceBased);
        joint.set_motor_velocity(axis, speed, STIFF).set_motor_max_force(axis, limit);
    }
}

/// Where a claw hangs from a gantry or an arm.
#[derive(Clone, Copy, Debug)]
pub struct Mount {
    pub chain: Chain,
    pub body: RigidBodyHandle,
    /// The top of the cord, in that body's frame. At home it is upright.
    pub frame: Pose,
    /// How many links and how many degrees of freedom come before the claw's own.
    pub links: usize,
    pub dofs: usize,
}

/// How a gantry or an arm stands on one level axis, as its player sees it.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    /// From the player's left or front glass.
    pub at: f32,
    pub speed: f32,
    /// How far it runs on if it brakes now. It has the sign of the speed.
    pub run_on: f32,
}
