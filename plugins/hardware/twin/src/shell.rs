//! The cabinet's fixed parts: floor, glass, and the chute with its lip and its prize sensor.
//!
//! Lengths are metres. x runs to the right, y up from the floor, and z from the front glass to the back.

use rapier3d::parry::query::RayCast;
use rapier3d::prelude::*;

use crate::fingers::{Fingers, OVERRUN, SHORTEST_CORD};
use crate::spec::Spec;

const WALL: f32 = 0.1;
const LIP: f32 = 0.006;
/// The prize sensor is a curtain of light between these heights. Below it a prize has left the cabinet.
pub const PRIZE_SENSOR: std::ops::Range<f32> = -0.3..-0.08;
/// Between prizes as they are laid.
const GAP: f32 = 0.004;

#[derive(Clone, Debug)]
pub struct Shell {
    pub size: Vector,
    pub chute: f32,
    pub lip: f32,
    /// How near the gantry comes to the glass. Home is this far from the left and from the front.
    pub margin: f32,
    /// The height of the closed fingers' tips, with the claw at the top.
    headroom: f32,
    pub walls: Vec<Aabb>,
}

impl Shell {
    pub fn margin(fingers: &Fingers) -> f32 {
        fingers.span() + OVERRUN
    }

    pub fn new(spec: &Spec) -> Self {
        let cabinet = spec.cabinet;
        let size = Vector::new(cabinet.width_mm, cabinet.height_mm, cabinet.depth_mm) / 1000.0;
        let (chute, lip, bottom) = (cabinet.chute_mm / 1000.0, cabinet.lip_mm / 1000.0, PRIZE_SENSOR.start - WALL);
        let Vector { x, y, z } = size;
        let walls = [
            // The floor, in two parts that leave the chute open.
            ([chute, bottom, 0.0], [x, 0.0, z]),
            ([0.0, bottom, chute], [x, 0.0, z]),
            ([chute, bottom, 0.0], [chute + LIP, lip, chute + LIP]),
            ([0.0, bottom, chute], [chute + LIP, lip, chute + LIP]),
            ([-WALL, bottom, -WALL], [0.0, y, z + WALL]),
            ([x, bottom, -WALL], [x + WALL, y, z + WALL]),
            ([-WALL, bottom, -WALL], [x + WALL, y, 0.0]),
            ([-WALL, bottom, z], [x + WALL, y, z + WALL]),
            ([-WALL, y, -WALL], [x + WALL, y + WALL, z + WALL]),
        ];
        let fingers = Fingers::of(&spec.claw);
        Self {
            size,
            chute,
            lip,
            margin: Self::margin(&fingers),
            headroom: y - SHORTEST_CORD - fingers.length,
            walls: walls.map(|(low, high)| Aabb::new(low.into(), high.into())).into(),
        }
    }

    pub fn build(&self, world: &mut PhysicsWorld) {
        for wall in &self.walls {
            let half = wall.half_extents();
            let collider = ColliderBuilder::cuboid(half.x, half.y, half.z).translation(wall.center());
            // With no bounce of its own it leaves that to the prize, which takes the greater of the two.
            world.insert_collider(collider.friction(0.5), None);
        }
    }

    pub fn is_over_chute(&self, x: f32, z: f32) -> bool {
        x < self.chute + LIP && z < self.chute + LIP
    }

    /// The nearest place to this one that the gantry can reach.
    pub fn within_reach(&self, [x, z]: [f32; 2]) -> [f32; 2] {
        [x.clamp(self.margin, self.size.x - self.margin), z.clamp(self.margin, self.size.z - self.margin)]
    }

    /// Whether a prize whose centre has moved in this straight line has gone into a wall, or through one.
    pub fn is_breached(&self, from: Vector, to: Vector) -> bool {
        let (path, ray) = (Aabb::new(from.min(to), from.max(to)), Ray::new(from, to - from));
        let is_near = |wall: &Aabb| wall.mins.cmple(path.maxs).all() && path.mins.cmple(wall.maxs).all();
        !to.is_finite() || self.walls.iter().any(|wall| is_near(wall) && wall.intersects_local_ray(&ray, 1.0))
    }

    /// Where prizes can be laid so that none touches another: layer by layer, and far from the chute first.
    pub fn places(&self, spec: &Spec) -> Vec<Vector> {
        let kinds = || spec.prizes.iter().filter(|kind| kind.count > 0);
        let radius = kinds().map(|kind| kind.footprint()).fold(0.0, f32::max) + GAP / 2.0;
        let rise = kinds().map(|kind| kind.half_size()[1]).fold(0.0, f32::max) * 2.0 + GAP;
        let along = |side: f32| {
            let count = (side / (2.0 * radius)) as u32;
            (0..count).map(move |index| side * (index as f32 + 0.5) / count as f32)
        };
        let cells = along(self.size.x).flat_map(|x| along(self.size.z).map(move |z| (x, z)));
        let mut cells: Vec<_> = cells.filter(|(x, z)| !self.is_over_chute(x - radius, z - radius)).collect();
        cells.sort_by(|a, b| (b.0 + b.1).total_cmp(&(a.0 + a.1)));
        let layers = (0..(self.headroom / rise) as u32).map(|layer| rise * (layer as f32 + 0.5));
        layers.flat_map(|y| cells.iter().map(move |&(x, z)| Vector::new(x, y, z))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_through_the_lip_or_the_glass_is_a_breach_and_one_over_the_lip_is_not() {
        let shell = Shell::new(&Spec::default());
        let is_breached = |from: [f32; 3], to: [f32; 3]| shell.is_breached(from.into(), to.into());
        assert!(is_breached([0.3, 0.05, 0.1], [0.1, 0.05, 0.1]));
        assert!(is_breached([0.4, 0.3, 0.1], [0.4, 0.3, -0.5]));
        assert!(is_breached([0.4, 0.05, 0.3], [0.4, -0.01, 0.3]));
        assert!(!is_breached([0.3, 0.2, 0.1], [0.1, 0.2, 0.1]) && !is_breached([0.1, 0.2, 0.1], [0.1, -0.3, 0.1]));
    }
}
