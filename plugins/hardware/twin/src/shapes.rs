//! The shape of each kind of prize. Its length lies along x, and its height along y.

use std::f32::consts::PI;

use rapier3d::prelude::*;

use crate::spec::{PrizeShape, PrizeSpec};

/// The radius of a barbell's rod.
const ROD: f32 = 0.006;

/// The shape, and the area with which it meets the air. Tumbling, a convex body does so with a quarter of its surface on
/// average.
pub fn of(kind: &PrizeSpec) -> (SharedShape, f32) {
    let [length, height, width] = kind.half_size();
    match kind.shape {
        PrizeShape::Sphere => (SharedShape::ball(width), PI * width * width),
        PrizeShape::Capsule => (SharedShape::capsule_x(length - width, width), PI * width * length),
        PrizeShape::Box => {
            (SharedShape::cuboid(length, height, width), 2.0 * (length * height + height * width + width * length))
        }
        PrizeShape::Plush => (SharedShape::compound(plush(length, height, width)), PI * height * length),
        PrizeShape::Barbell => {
            let rod = (Pose::IDENTITY, SharedShape::capsule_x(length - width, ROD));
            (SharedShape::compound(grips(kind).into_iter().chain([rod]).collect()), 2.0 * PI * width * width)
        }
    }
}

/// The parts that a claw can go for: each end of a barbell, and the whole of any other prize.
pub fn grips(kind: &PrizeSpec) -> Vec<(Pose, SharedShape)> {
    let [length, _, width] = kind.half_size();
    match kind.shape {
        PrizeShape::Barbell => [-1.0, 1.0]
            .map(|side| (Pose::from_translation(Vector::X * side * (length - width)), SharedShape::ball(width)))
            .into(),
        _ => vec![(Pose::IDENTITY, of(kind).0)],
    }
}

/// A trunk, a head, two arms and two legs, lying on its back.
fn plush(length: f32, height: f32, width: f32) -> Vec<(Pose, SharedShape)> {
    let (head, limb, at) = (0.8 * height, 0.35 * height, |x: f32, z: f32| Vector::new(x, 0.0, z));
    let rod = |from, to, radius| (Pose::IDENTITY, SharedShape::capsule(from, to, radius));
    let limbs = [-1.0, 1.0].into_iter().flat_map(|side: f32| {
        [
            rod(at(0.1 * length, 0.0), at(0.3 * length, side * (width - limb)), limb),
            rod(at(-0.2 * length, 0.0), at(limb - length, side * 0.5 * width), limb),
        ]
    });
    let trunk = rod(at(-0.2 * length, 0.0), at(0.0, 0.0), height);
    limbs.chain([trunk, (Pose::from_translation(at(length - head, 0.0)), SharedShape::ball(head))]).collect()
}
