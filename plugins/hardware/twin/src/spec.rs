//! A cabinet and its prizes, as a TOML file describes them.

use serde::{Deserialize, Serialize};

pub(crate) const MAX_PRIZES: u32 = 500;

/// One that has come from [`parse`](Self::parse), [`load`](Self::load) or [`with`](Self::with) has been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub cabinet: CabinetSpec,
    pub gantry: GantrySpec,
    pub arm: ArmSpec,
    pub claw: ClawSpec,
    pub wear: WearSpec,
    pub prizes: Vec<PrizeSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CabinetSpec {
    pub layout: Layout,
    pub mechanism: Mechanism,
    pub width_mm: f32,
    pub depth_mm: f32,
    pub height_mm: f32,
    pub chute_mm: f32,
    pub lip_mm: f32,
    pub supply_volts: f32,
    pub restock_games: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GantrySpec {
    pub speed_mm_s: f32,
    pub hoist_mm_s: f32,
    pub mass_g: f32,
    pub force_n: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    Single,
    /// Two claws face each other, and each has a chute in its own front left corner.
    Versus,
    /// Two claws stand side by side, as far apart as a barbell's ends, and their chutes form one opening.
    CoOp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    Gantry,
    Arm,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmSpec {
    pub upper_mm: f32,
    pub fore_mm: f32,
    pub link_mass_g: f32,
    pub joint_speed_deg_s: f32,
    pub base_torque_nm: f32,
    pub shoulder_torque_nm: f32,
    pub elbow_torque_nm: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClawSpec {
    pub mass_g: f32,
    pub finger_mm: f32,
    pub grip_constant: f32,
    pub friction: f32,
    pub swing_damping: f32,
}

/// Slow wear. Each rate is the percentage that the part loses in 100 games.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WearSpec {
    pub after_games: u32,
    pub motor_x: f32,
    pub motor_y: f32,
    pub motor_z: f32,
    pub coil: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrizeShape {
    Sphere,
    Capsule,
    Box,
    /// A body with a head and four limbs.
    Plush,
    /// Two balls on a rod, one for each claw.
    Barbell,
}

/// One kind of prize.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrizeSpec {
    pub shape: PrizeShape,
    pub count: u32,
    /// The diameter of a sphere, a capsule or a barbell's ball. For a plush, it is from hand to hand.
    pub width_mm: f32,
    /// From end to end. Unset, it is the width. So is a box's height, and a plush's is half of it.
    pub length_mm: Option<f32>,
    pub height_mm: Option<f32>,
    pub mass_g: f32,
    pub friction: f32,
    pub bounce: f32,
    pub drag: f32,
    pub value: f32,
}

impl Default for PrizeSpec {
    fn default() -> Self {
        Self {
            shape: PrizeShape::Sphere,
            count: 1,
            width_mm: 90.0,
            length_mm: None,
            height_mm: None,
            mass_g: 200.0,
            friction: 0.5,
            bounce: 0.2,
            drag: 0.5,
            value: 1.0,
        }
    }
}

impl Spec {
    pub(crate) fn barbell(&self) -> Option<&PrizeSpec> {
        self.prizes.iter().find(|kind| kind.shape == PrizeShape::Barbell && kind.count > 0)
    }
}

impl PrizeSpec {
    /// What it scores in a match: its value as a whole number, and at least 1.
    pub(crate) fn points(&self) -> u64 {
        (self.value.round() as u64).max(1)
    }

    /// Half its length, height and width as it lies, in metres.
    pub(crate) fn half_size(&self) -> [f32; 3] {
        let height = self.height_mm.or((self.shape == PrizeShape::Plush).then_some(self.width_mm / 2.0));
        [self.length_mm, height, None].map(|side| side.unwrap_or(self.width_mm) / 2000.0)
    }

    /// The radius of the floor that it may cover as it lies, in metres.
    pub(crate) fn footprint(&self) -> f32 {
        let [length, _, width] = self.half_size();
        match self.shape {
            PrizeShape::Box => length.hypot(width),
            PrizeShape::Plush => length.max(width) * 1.15,
            _ => length,
        }
    }

    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        let (length, height) =
            (self.length_mm.unwrap_or(self.width_mm), self.height_mm.unwrap_or(self.half_size()[1] * 2000.0).round());
        let unused = match self.shape {
            PrizeShape::Sphere if self.length_mm.is_some() => Some("length_mm"),
            PrizeShape::Sphere | PrizeShape::Capsule | PrizeShape::Barbell if self.height_mm.is_some() => {
                Some("height_mm")
            }
            _ => None,
        };
        if let Some(key) = unused {
            return Err(format!("{name}.{key} is set, but this shape has none; width_mm is its diameter"));
        }
        let (shortest, highest) = match self.shape {
            PrizeShape::Capsule => (self.width_mm, 500.0),
            PrizeShape::Barbell => (2.0 * self.width_mm, 500.0),
            PrizeShape::Plush => (20.0, (0.75 * length.min(self.width_mm)).round()),
            _ => (20.0, 500.0),
        };
        check_ranges(
            name,
            &[
                ("count", self.count as f32, 0.0, MAX_PRIZES as f32),
                ("width_mm", self.width_mm, 20.0, 500.0),
                ("length_mm", length, shortest, 500.0),
                ("height_mm", height, 20.0, highest),
                ("mass_g", self.mass_g, 5.0, 3000.0),
                ("friction", self.friction, 0.0, 2.0),
                ("bounce", self.bounce, 0.0, 0.9),
                ("drag", self.drag, 0.0, 2.0),
                ("value", self.value, 0.001, 1e9),
            ],
        )
    }
}

pub(crate) fn check_ranges(section: &str, keys: &[(&str, f32, f32, f32)]) -> Result<(), String> {
    match keys.iter().find(|(_, value, least, most)| !(least..=most).contains(&value)) {
        Some((key, value, least, most)) => Err(format!("{section}.{key} is {value}; use {least} to {most}")),
        None => Ok(()),
    }
}
