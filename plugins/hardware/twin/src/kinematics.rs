//! The arm's geometry: where its joints are at given angles, and which angles bring its tip to a place.
//!
//! The shoulder is at the origin. The base turns from x toward z, the shoulder raises the upper arm from level, and the
//! elbow bends the forearm down from it.

use rapier3d::prelude::*;

use crate::spec::ArmSpec;

/// The base's, the shoulder's and the elbow's, in radians.
pub type Angles = [f32; 3];

/// The least and the most of each angle, in degrees. An elbow that is nearly straight could not move the tip outward.
const LIMITS_DEGREES: [[f32; 2]; 3] = [[-10.0, 100.0], [-70.0, 95.0], [-172.0, -20.0]];
const TOLERANCE: f32 = 5e-5;
const MAX_ROUNDS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Kinematics {
    /// The upper arm's and the forearm's.
    pub lengths: [f32; 2],
}

pub fn limits(joint: usize) -> [f32; 2] {
    LIMITS_DEGREES[joint].map(f32::to_radians)
}

/// What each joint turns about, in the frame of the link before it.
pub const AXES: [Vector; 3] = [Vector::NEG_Y, Vector::Z, Vector::Z];

impl Kinematics {
    /// A pose to search from when there is none yet.
    pub const MIDDLE: Angles = [0.8, 0.3, -1.7];

    pub fn of(arm: &ArmSpec) -> Self {
        Self { lengths: [arm.upper_mm / 1000.0, arm.fore_mm / 1000.0] }
    }

    /// The frame of each link, at its joint, and then that of the tip.
    pub fn forward(&self, angles: Angles) -> [Pose; 4] {
        let (offsets, mut frames) = ([0.0, 0.0, self.lengths[0]], [Pose::IDENTITY; 4]);
        let mut frame = Pose::IDENTITY;
        for joint in 0..3 {
            let turn = Rotation::from_axis_angle(AXES[joint], angles[joint]);
            frame *= Pose::from_parts(Vector::X * offsets[joint], turn);
            frames[joint] = frame;
        }
        frames[3] = frame * Pose::from_translation(Vector::X * self.lengths[1]);
        frames
    }

    pub fn tip(&self, angles: Angles) -> Vector {
        self.forward(angles)[3].translation
    }

    /// The least and the greatest distance of the tip from the shoulder.
    pub fn reach(&self) -> [f32; 2] {
        limits(2).map(|elbow| self.tip([0.0, 0.0, elbow]).length())
    }

    /// Angles that bring the tip as near to `target` as the limits allow, by cyclic coordinate descent from `angles`.
    /// Each joint in turn points the tip at the target.
    pub fn inverse(&self, target: Vector, mut angles: Angles) -> Angles {
        let within = |joint, angle: f32| angle.clamp(limits(joint)[0], limits(joint)[1]);
        // The base alone decides the arm's plane, so it needs only one turn.
        angles[0] = within(0, target.z.atan2(target.x));
        for _ in 0..MAX_ROUNDS {
            if self.tip(angles).distance(target) < TOLERANCE {
                break;
            }
            for joint in [2, 1] {
                let frames = self.forward(angles);
                let [from, to] = [frames[3].translation, target].map(|at| (frames[joint].inverse() * at).with_z(0.0));
                angles[joint] = within(joint, angles[joint] + from.cross(to).z.atan2(from.dot(to)));
            }
        }
        angles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARM: Kinematics = Kinematics { lengths: [0.45, 0.4] };

    fn any_angles(dice: &mut fastrand::Rng) -> Angles {
        [0, 1, 2].map(limits).map(|[least, most]| least + (most - least) * dice.f32())
    }

    fn is_within_limits(angles: Angles) -> bool {
        (0..3).all(|joint| (limits(joint)[0]..=limits(joint)[1]).contains(&angles[joint]))
    }

    #[test]
    fn forward_kinematics_equal_the_closed_form() {
        let mut dice = fastrand::Rng::with_seed(1);
        for angles @ [base, shoulder, elbow] in (0..1000).map(|_| any_angles(&mut dice)) {
            let out = 0.45 * shoulder.cos() + 0.4 * (shoulder + elbow).cos();
            let up = 0.45 * shoulder.sin() + 0.4 * (shoulder + elbow).sin();
            assert!(ARM.tip(angles).distance(Vector::new(out * base.cos(), up, out * base.sin())) < 1e-6);
        }
    }

    #[test]
    fn inverse_kinematics_come_within_a_millimetre_of_1000_points_with_no_joint_past_its_limit() {
        let mut dice = fastrand::Rng::with_seed(2);
        // The arm works in front of its base, and never folds back under it.
        let poses = std::iter::repeat_with(|| any_angles(&mut dice));
        let in_front = poses.filter(|[_, shoulder, elbow]| ARM.tip([0.0, *shoulder, *elbow]).x > 0.05);
        for target in in_front.take(1000).map(|angles| ARM.tip(angles)) {
            let found = ARM.inverse(target, Kinematics::MIDDLE);
            assert!(ARM.tip(found).distance(target) < 0.001 && is_within_limits(found), "{target} {found:?}");
        }
    }

    #[test]
    fn for_a_point_out_of_reach_the_arm_stretches_toward_it() {
        let found = ARM.inverse(Vector::new(2.0, 0.0, 0.0), Kinematics::MIDDLE);
        assert!(ARM.tip(found).distance(Vector::X * ARM.reach()[1]) < 0.001 && is_within_limits(found));
    }
}
