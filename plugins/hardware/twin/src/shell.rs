//! The cabinet's fixed parts: floor, glass, each chute with its lip and its prize sensor, and each claw's place.
//!
//! Lengths are metres. x runs to the right, y up from the floor, and z from the front glass to the back.

use rapier3d::parry::query::RayCast;
use rapier3d::prelude::*;

use crate::fingers::{Fingers, OVERRUN, SHORTEST_CORD};
use crate::kinematics::Kinematics;
use crate::spec::{Layout, Mechanism, PrizeShape, Spec};

const WALL: f32 = 0.1;
const LIP: f32 = 0.006;
/// The prize sensor is a curtain of light between these heights. Below it a prize has left the cabinet.
pub const PRIZE_SENSOR: std::ops::Range<f32> = -0.3..-0.08;
/// Between prizes as they are laid.
const GAP: f32 = 0.004;

/// A barbell is laid up to this far from the middle.
pub const JITTER_MM: f32 = 15.0;
/// An arm's shoulder is this far from the left glass and from the front glass, as high as a gantry would be.
const SHOULDER: f32 = 0.03;
/// With its fingers on the floor, the head is at least this high, so an arm need not reach lower.
const LANDED: f32 = 0.07;

/// One claw's place in the cabinet. Its own axes are its player's, who has the chute at the front left.
#[derive(Clone, Copy, Debug)]
pub struct Station {
    /// From its own axes to the cabinet's.
    pub frame: Pose,
    /// Home is this far from its left and from its front.
    pub margin: f32,
    height: f32,
    /// How far it can go from home: to the right, to the back and down.
    pub travel: [f32; 3],
    /// For an arm: how far from its shoulder, on the level, it can still reach the floor.
    radius: Option<f32>,
}

impl Station {
    pub fn home(&self) -> Pose {
        self.frame * Pose::from_translation(Vector::new(self.margin, self.height, self.margin))
    }

    pub fn shoulder(&self) -> Pose {
        self.frame * Pose::from_translation(Vector::new(SHOULDER, self.height, SHOULDER))
    }

    /// The point at this offset from home, measured from the shoulder.
    pub fn seen_from_shoulder(&self, [right, back, down]: [f32; 3]) -> Vector {
        Vector::new(self.margin - SHOULDER + right, -down, self.margin - SHOULDER + back)
    }

    /// How far from home one axis can go, while the others stay at `offset`.
    pub fn end(&self, axis: usize, offset: [f32; 3]) -> f32 {
        let Some(radius) = self.radius.filter(|_| axis < 2) else { return self.travel[axis] };
        let (home, across) = (self.margin - SHOULDER, self.margin - SHOULDER + offset[1 - axis]);
        ((radius * radius - across * across).max(0.0).sqrt() - home).clamp(0.0, self.travel[axis])
    }

    pub fn to_own(self, [x, z]: [f32; 2]) -> [f32; 2] {
        let at = self.frame.inverse() * Vector::new(x, 0.0, z);
        [at.x, at.z]
    }

    pub fn to_cabinet(self, [x, z]: [f32; 2]) -> [f32; 2] {
        let at = self.frame * Vector::new(x, 0.0, z);
        [at.x, at.z]
    }

    /// A place that the claw can reach, and the nearest such unless it is beyond an arm's reach. Both are in its own axes.
    pub fn within_reach(&self, [x, z]: [f32; 2]) -> [f32; 2] {
        let x = x.clamp(self.margin, self.margin + self.end(0, [0.0; 3]));
        [x, z.clamp(self.margin, self.margin + self.end(1, [x - self.margin, 0.0, 0.0]))]
    }
}

#[derive(Clone, Debug)]
pub struct Shell {
    pub size: Vector,
    /// The width and the depth of the opening at the front left.
    pub chute: [f32; 2],
    pub lip: f32,
    /// How near a claw comes to the glass.
    pub margin: f32,
    pub layout: Layout,
    pub stations: Vec<Station>,
    /// The height of the closed fingers' tips, with the claw at the top.
    headroom: f32,
    pub walls: Vec<Aabb>,
}

impl Shell {
    pub fn margin(fingers: &Fingers) -> f32 {
        fingers.span() + OVERRUN
    }

    /// How far the second claw's home is to the right of the first one's. It is 0 unless they stand side by side.
    pub fn spacing(spec: &Spec) -> f32 {
        let barbell = spec.barbell().filter(|_| spec.cabinet.layout == Layout::CoOp);
        barbell.map_or(0.0, |barbell| 2.0 * (barbell.half_size()[0] - barbell.half_size()[2]))
    }

    pub fn new(spec: &Spec) -> Self {
        let (cabinet, fingers) = (spec.cabinet, Fingers::of(&spec.claw));
        let size = Vector::new(cabinet.width_mm, cabinet.height_mm, cabinet.depth_mm) / 1000.0;
        let mut shell = Self {
            size,
            chute: [cabinet.chute_mm / 1000.0 + Self::spacing(spec), cabinet.chute_mm / 1000.0],
            lip: cabinet.lip_mm / 1000.0,
            margin: Self::margin(&fingers),
            layout: cabinet.layout,
            stations: Vec::new(),
            headroom: size.y - SHORTEST_CORD - fingers.length,
            walls: Vec::new(),
        };
        (shell.stations, shell.walls) = (shell.make_stations(spec), shell.make_walls(spec));
        shell
    }

    fn make_stations(&self, spec: &Spec) -> Vec<Station> {
        let (size, margin, spacing) = (self.size, self.margin, Self::spacing(spec));
        let (mut drop, mut radius) = (size.y - SHORTEST_CORD, None);
        if spec.cabinet.mechanism == Mechanism::Arm {
            drop -= LANDED;
            radius = Some((Kinematics::of(&spec.arm).reach()[1].powi(2) - drop * drop).max(0.0).sqrt());
        }
        let travel = [size.x - 2.0 * margin - spacing, size.z - 2.0 * margin, drop];
        let second = match self.layout {
            Layout::Single => None,
            Layout::Versus => Some(Pose::from_parts(size.with_y(0.0), Rotation::from_xyzw(0.0, 1.0, 0.0, 0.0))),
            Layout::CoOp => Some(Pose::from_translation(Vector::X * spacing)),
        };
        let frames = [Pose::IDENTITY].into_iter().chain(second);
        frames.map(|frame| Station { frame, margin, height: size.y, travel, radius }).collect()
    }

    fn make_walls(&self, spec: &Spec) -> Vec<Aabb> {
        let (Vector { x, y, z }, [wide, deep], bottom) = (self.size, self.chute, PRIZE_SENSOR.start - WALL);
        // An arm's elbow needs room above its shoulder.
        let y = y + if spec.cabinet.mechanism == Mechanism::Arm { spec.arm.upper_mm / 1000.0 + WALL } else { 0.0 };
        let opposite = if self.layout == Layout::Versus { deep } else { 0.0 };
        let lips = [
            ([wide, bottom, 0.0], [wide + LIP, self.lip, deep + LIP]),
            ([0.0, bottom, deep], [wide + LIP, self.lip, deep + LIP]),
        ];
        let walls = [
            // The floor, in two parts that leave the chutes open.
            ([wide, bottom, 0.0], [x, 0.0, z - opposite]),
            ([0.0, bottom, deep], [x - opposite, 0.0, z]),
            lips[0],
            lips[1],
            ([-WALL, bottom, -WALL], [0.0, y, z + WALL]),
            ([x, bottom, -WALL], [x + WALL, y, z + WALL]),
            ([-WALL, bottom, -WALL], [x + WALL, y, 0.0]),
            ([-WALL, bottom, z], [x + WALL, y, z + WALL]),
            ([-WALL, y, -WALL], [x + WALL, y + WALL, z + WALL]),
        ];
        let turned = lips.map(|(low, high)| ([x - high[0], low[1], z - high[2]], [x - low[0], high[1], z - low[2]]));
        let walls = walls.into_iter().chain(turned.into_iter().filter(|_| self.layout == Layout::Versus));
        walls.map(|(low, high)| Aabb::new(low.into(), high.into())).collect()
    }

    pub fn build(&self, world: &mut PhysicsWorld) {
        for wall in &self.walls {
            let half = wall.half_extents();
            let collider = ColliderBuilder::cuboid(half.x, half.y, half.z).translation(wall.center());
            // With no bounce of its own it leaves that to the prize, which takes the greater of the two.
            world.insert_collider(collider.friction(0.5), None);
        }
    }

    /// Whether this place is over a chute, or within `radius` of one.
    pub fn is_near_chute(&self, [x, z]: [f32; 2], radius: f32) -> bool {
        let is_near = |x: f32, z: f32| x - radius < self.chute[0] + LIP && z - radius < self.chute[1] + LIP;
        is_near(x, z) || (self.layout == Layout::Versus && is_near(self.size.x - x, self.size.z - z))
    }

    /// Whether a prize that falls through a chute here passes this claw's prize sensor.
    pub fn is_chute_of(&self, claw: usize, at: Vector) -> bool {
        self.layout != Layout::Versus || (at.x > self.size.x / 2.0) == (claw == 1)
    }

    pub fn can_be_reached(&self, at: [f32; 2]) -> bool {
        self.stations.iter().any(|station| station.within_reach(station.to_own(at)) == station.to_own(at))
    }

    /// Where a barbell lies: in the middle of the floor that the chutes leave.
    pub fn middle(&self) -> Vector {
        let front = if self.layout == Layout::Versus { 0.0 } else { self.chute[1] };
        Vector::new(self.size.x / 2.0, 0.0, (front + self.size.z) / 2.0)
    }

    /// Whether a prize whose centre has moved in this straight line has gone into a wall, or through one.
    pub fn is_breached(&self, from: Vector, to: Vector) -> bool {
        let (path, ray) = (Aabb::new(from.min(to), from.max(to)), Ray::new(from, to - from));
        let is_near = |wall: &Aabb| wall.mins.cmple(path.maxs).all() && path.mins.cmple(wall.maxs).all();
        !to.is_finite() || self.walls.iter().any(|wall| is_near(wall) && wall.intersects_local_ray(&ray, 1.0))
    }

    /// Where prizes other than a barbell can be laid so that none touches another: layer by layer, and far from the chute first.
    pub fn places(&self, spec: &Spec) -> Vec<Vector> {
        let kinds = || spec.prizes.iter().filter(|kind| kind.count > 0 && kind.shape != PrizeShape::Barbell);
        if kinds().next().is_none() {
            return Vec::new();
        }
        let radius = kinds().map(|kind| kind.footprint()).fold(0.0, f32::max) + GAP / 2.0;
        let rise = kinds().map(|kind| kind.half_size()[1]).fold(0.0, f32::max) * 2.0 + GAP;
        let along = |side: f32| {
            let count = (side / (2.0 * radius)) as u32;
            (0..count).map(move |index| side * (index as f32 + 0.5) / count as f32)
        };
        let cells = along(self.size.x).flat_map(|x| along(self.size.z).map(move |z| (x, z)));
        let is_on_barbell = |x: f32, z: f32| {
            spec.barbell().is_some_and(|barbell| {
                let ([length, _, width], away) = (barbell.half_size(), (Vector::new(x, 0.0, z) - self.middle()).abs());
                away.x < length + radius + JITTER_MM / 1000.0 && away.z < width + radius + JITTER_MM / 1000.0
            })
        };
        let mut cells: Vec<_> =
            cells.filter(|&(x, z)| !self.is_near_chute([x, z], radius) && !is_on_barbell(x, z)).collect();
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
