//! A cabinet and its prizes, as a TOML file describes them.

use serde::{Deserialize, Serialize};

pub(crate) const MAX_PRIZES: u32 = 500;

/// One that has come from [`parse`](Self::parse), [`load`](Self::load) or [`with`](Self::with) has been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub cabinet: CabinetSpec,
    pub gantry: GantrySpec,
    pub claw: ClawSpec,
    pub prizes: Vec<PrizeSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CabinetSpec {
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClawSpec {
    pub mass_g: f32,
    pub finger_mm: f32,
    pub grip_constant: f32,
    pub friction: f32,
    pub swing_damping: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrizeShape {
    Sphere,
    Capsule,
    Box,
}

/// One kind of prize.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrizeSpec {
    pub shape: PrizeShape,
    pub count: u32,
    /// A sphere's or a capsule's diameter.
    pub width_mm: f32,
    /// Of a capsule, end to end, or of a box. Unset, it is the width; and so is a box's height.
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

impl PrizeSpec {
    /// Half its length, height and width as it lies, in metres.
    pub(crate) fn half_size(&self) -> [f32; 3] {
        [self.length_mm, self.height_mm, None].map(|side| side.unwrap_or(self.width_mm) / 2000.0)
    }

    /// The radius of the floor that it may cover as it lies, in metres.
    pub(crate) fn footprint(&self) -> f32 {
        let [length, _, width] = self.half_size();
        if self.shape == PrizeShape::Box { length.hypot(width) } else { length }
    }

    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        let (length, height) = (self.length_mm.unwrap_or(self.width_mm), self.height_mm.unwrap_or(self.width_mm));
        let unused = match self.shape {
            PrizeShape::Sphere if self.length_mm.is_some() => Some("length_mm"),
            PrizeShape::Sphere | PrizeShape::Capsule if self.height_mm.is_some() => Some("height_mm"),
            _ => None,
        };
        if let Some(key) = unused {
            return Err(format!("{name}.{key} is set, but this shape has none; width_mm is its diameter"));
        }
        let shortest = if self.shape == PrizeShape::Capsule { self.width_mm } else { 20.0 };
        check_ranges(
            name,
            &[
                ("count", self.count as f32, 0.0, MAX_PRIZES as f32),
                ("width_mm", self.width_mm, 20.0, 500.0),
                ("length_mm", length, shortest, 500.0),
                ("height_mm", height, 20.0, 500.0),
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
