//! The claw's measurements, which both the claw and the cabinet around it are built from.

use std::f32::consts::TAU;

use rapier3d::prelude::*;

use crate::spec::ClawSpec;

/// From the gantry to the fingers' pivots, with the claw at the top.
pub const SHORTEST_CORD: f32 = 0.18;

/// How far the carriage can run past a limit switch before it meets the end stop.
pub const OVERRUN: f32 = 0.014;

/// A closed switch opens again only this far back.
pub const LEVER: f32 = 0.004;

/// From closed to open, in radians.
pub const OPEN: f32 = 0.7;

/// The fingers' shape. Each is a bent rod, which hangs from the rim of the head.
#[derive(Clone, Copy, Debug)]
pub struct Fingers {
    pub length: f32,
    /// The pivots' distance from the axis, which is also the radius of the head.
    pub hub: f32,
    pub thickness: f32,
    /// A closed finger's bends from its pivot to its tip: outward along x, and up along y.
    pub bends: [Vector; 4],
}

impl Fingers {
    pub fn of(claw: &ClawSpec) -> Self {
        let length = claw.finger_mm / 1000.0;
        let bends = [(0.0, 0.0), (0.3, -0.35), (0.27, -0.68), (-0.03, -1.0)];
        let bends = bends.map(|(x, y)| Vector::new(x, y, 0.0) * length);
        Self { length, hub: 0.19 * length, thickness: 0.03 * length, bends }
    }

    /// One finger's pivot, in the head's frame.
    pub fn mount(&self, finger: usize) -> Pose {
        let around = Rotation::from_rotation_y(TAU * finger as f32 / 3.0);
        Pose::from_parts(around * Vector::X * self.hub, around)
    }

    /// One finger's bends in the head's frame, when it is open by `angle`.
    pub fn bends(&self, finger: usize, angle: f32) -> [Vector; 4] {
        let pose = self.mount(finger) * Pose::from_rotation(Rotation::from_rotation_z(angle));
        self.bends.map(|bend| pose * bend)
    }

    /// The open claw's radius.
    pub fn span(&self) -> f32 {
        self.bends(0, OPEN).iter().map(|bend| bend.x).fold(0.0, f32::max) + self.thickness
    }
}
