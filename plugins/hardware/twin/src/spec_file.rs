//! Reading a [`Spec`] from its file, and checking that such a cabinet can be built.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use clawfleet_plugin::text::excerpt;
use serde_json::Value;

use crate::fingers::Fingers;
use crate::kinematics::Kinematics;
use crate::shell::{JITTER_MM, Shell};
use crate::spec::{Layout, MAX_PRIZES, Mechanism, PrizeShape, Spec, check_ranges};

/// The default cabinet, with a comment on each key.
const DEFAULT: &str = include_str!("../twin.toml");

const MAX_FILE_BYTES: u64 = 64 * 1024;

impl Default for Spec {
    fn default() -> Self {
        toml::from_str(DEFAULT).expect("a test reads the default cabinet")
    }
}

impl Spec {
    /// The cabinet that a match is played in, unless a file describes another.
    pub fn of_layout(layout: Layout) -> Self {
        let text = match layout {
            Layout::Single => "",
            Layout::Versus => include_str!("../versus.toml"),
            Layout::CoOp => include_str!("../co-op.toml"),
        };
        Self::parse(text).expect("a test reads each layout's cabinet")
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark.
    pub fn load(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("{} is larger than {} KiB", path.display(), MAX_FILE_BYTES / 1024));
        }
        // Only comments can have letters that another encoding would spoil.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        Self::parse(&text).map_err(|reason| format!("{}: {reason}", path.display()))
    }

    /// What the text leaves out is as in the default cabinet.
    pub fn parse(text: &str) -> Result<Self, String> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(before).filter(|&byte| byte == b'\n').count();
            format!("line {line}: {}", error.message().trim().replace('\n', "; "))
        })?;
        let mut document = serde_json::json!(Self::default());
        for (name, given) in table {
            match (&mut document[&name], serde_json::json!(given)) {
                (Value::Object(section), Value::Object(keys)) => section.extend(keys),
                (whole, given) => *whole = given,
            }
        }
        Self::from_json(&document)
    }

    /// The text of a file that describes this cabinet.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a spec has only numbers, names and tables")
    }

    /// With one key changed, as `claw.friction`. A key under `prizes` changes every kind of prize.
    pub fn with(&self, key: &str, value: &Value) -> Result<Self, String> {
        let mut document = serde_json::json!(self);
        let (section, name) = key.split_once('.').unwrap_or((key, ""));
        match document.get_mut(section) {
            Some(whole) if name.is_empty() => *whole = value.clone(),
            Some(Value::Array(kinds)) => kinds.iter_mut().for_each(|kind| kind[name] = value.clone()),
            Some(table) => table[name] = value.clone(),
            None => {
                return Err(format!(
                    "the twin has no {:?}; use cabinet, gantry, arm, claw, wear or prizes",
                    excerpt(section)
                ));
            }
        }
        Self::from_json(&document)
    }

    fn from_json(document: &Value) -> Result<Self, String> {
        let spec: Self = serde_path_to_error::deserialize(document).map_err(|error| error.to_string())?;
        spec.check().map(|()| spec)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { cabinet, gantry, claw, wear, prizes, .. } = self;
        let rates =
            [("motor_x", wear.motor_x), ("motor_y", wear.motor_y), ("motor_z", wear.motor_z), ("coil", wear.coil)];
        check_ranges("wear", &rates.map(|(part, rate)| (part, rate, 0.0, 10_000.0)))?;
        check_ranges(
            "claw",
            &[
                ("mass_g", claw.mass_g, 100.0, 3000.0),
                ("finger_mm", claw.finger_mm, 60.0, 400.0),
                ("grip_constant", claw.grip_constant, 1e-6, 1e-2),
                ("friction", claw.friction, 0.0, 2.0),
                ("swing_damping", claw.swing_damping, 0.001, 1.0),
            ],
        )?;
        check_ranges(
            "gantry",
            &[
                ("speed_mm_s", gantry.speed_mm_s, 50.0, 1000.0),
                ("hoist_mm_s", gantry.hoist_mm_s, 50.0, 1000.0),
                ("mass_g", gantry.mass_g, 500.0, 20_000.0),
                ("force_n", gantry.force_n, (gantry.mass_g / 1000.0).ceil(), 200.0),
            ],
        )?;
        // The open claw must fit over the chute, and have somewhere else to go.
        let margin = (Shell::margin(&Fingers::of(claw)) * 1000.0).ceil();
        check_ranges(
            "cabinet",
            &[
                ("chute_mm", cabinet.chute_mm, margin + 40.0, 800.0),
                ("lip_mm", cabinet.lip_mm, 10.0, 800.0),
                ("width_mm", cabinet.width_mm, cabinet.chute_mm + margin + 100.0, 3000.0),
                ("depth_mm", cabinet.depth_mm, cabinet.chute_mm + margin, 3000.0),
                ("height_mm", cabinet.height_mm, cabinet.lip_mm + claw.finger_mm + 300.0, 2000.0),
                ("supply_volts", cabinet.supply_volts, 15.0, 60.0),
            ],
        )?;
        let total = prizes.iter().fold(0_u32, |total, kind| total.saturating_add(kind.count));
        if !(1..=MAX_PRIZES).contains(&total) {
            return Err(format!("there are {total} prizes; use 1 to {MAX_PRIZES}"));
        }
        for (index, kind) in prizes.iter().enumerate() {
            kind.check(&format!("prizes[{index}]"))?;
            if kind.footprint() * 2000.0
                >= cabinet.chute_mm
                    + if kind.shape == PrizeShape::Barbell { Shell::spacing(self) * 1000.0 } else { 0.0 }
            {
                let across = (kind.footprint() * 2000.0).round();
                return Err(format!("prizes[{index}] is {across} mm across, and would stick in cabinet.chute_mm"));
            }
        }
        self.check_layout(margin)?;
        self.check_arm()?;
        match Shell::new(self).places(self).len() + usize::from(self.barbell().is_some()) {
            room if room < total as usize => {
                Err(format!("there are {total} prizes, but only {room} of this size fit under the claw"))
            }
            _ => Ok(()),
        }
    }

    fn check_layout(&self, margin: f32) -> Result<(), String> {
        let (cabinet, barbells) = (self.cabinet, self.prizes.iter().filter(|kind| kind.shape == PrizeShape::Barbell));
        if barbells.map(|kind| kind.count).sum::<u32>() > 1 {
            return Err("there may be only one barbell, because it lies in the middle".to_owned());
        }
        let (chute, spacing) = (cabinet.chute_mm, (Shell::spacing(self) * 1000.0).round());
        let (length, width) =
            self.barbell().map_or((0.0, 0.0), |kind| (kind.length_mm.unwrap_or(kind.width_mm), kind.width_mm));
        let [least_width, least_depth] = match cabinet.layout {
            Layout::Single => [length + 2.0 * JITTER_MM, chute + 2.0 * width],
            Layout::Versus => [2.0 * chute + margin, 2.0 * chute + width + 2.0 * JITTER_MM],
            Layout::CoOp if spacing < 2.0 * margin => {
                return Err(format!(
                    "the layout co-op needs a barbell whose length_mm is at least {} more than its width_mm",
                    2.0 * margin
                ));
            }
            Layout::CoOp => [chute + spacing + margin + 100.0, chute + 2.0 * width],
        };
        check_ranges(
            "cabinet",
            &[("width_mm", cabinet.width_mm, least_width, 3000.0), ("depth_mm", cabinet.depth_mm, least_depth, 3000.0)],
        )
    }

    fn check_arm(&self) -> Result<(), String> {
        let arm = self.arm;
        check_ranges(
            "arm",
            &[
                ("upper_mm", arm.upper_mm, 200.0, 1500.0),
                ("fore_mm", arm.fore_mm, 200.0, 1500.0),
                ("link_mass_g", arm.link_mass_g, 100.0, 5000.0),
                ("joint_speed_deg_s", arm.joint_speed_deg_s, 30.0, 720.0),
                ("base_torque_nm", arm.base_torque_nm, 1.0, 500.0),
                ("shoulder_torque_nm", arm.shoulder_torque_nm, 1.0, 500.0),
                ("elbow_torque_nm", arm.elbow_torque_nm, 1.0, 500.0),
            ],
        )?;
        let (kinematics, station) = (Kinematics::of(&arm), Shell::new(self).stations[0]);
        let past_chute = self.cabinet.chute_mm / 1000.0;
        let can_reach = |offset| {
            let target = station.seen_from_shoulder(offset);
            kinematics.tip(kinematics.inverse(target, Kinematics::MIDDLE)).distance(target) < 0.001
        };
        match self.cabinet.mechanism {
            Mechanism::Arm if !can_reach([0.0; 3]) => {
                Err("the arm cannot fold up to its home; make arm.upper_mm and arm.fore_mm shorter, or more alike"
                    .to_owned())
            }
            Mechanism::Arm if !can_reach([past_chute, 0.0, station.travel[2]]) => {
                Err("the arm cannot reach the floor beyond the chute; make arm.upper_mm and arm.fore_mm longer"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_needs_only_what_differs_from_the_default() {
        assert_eq!(Spec::parse(""), Ok(Spec::default()));
        [Layout::Versus, Layout::CoOp]
            .into_iter()
            .for_each(|layout| assert_eq!(Spec::of_layout(layout).cabinet.layout, layout));
        let spec = Spec::parse("claw.friction = 1\n[[prizes]]\ncount = 3").unwrap();
        assert_eq!((spec.claw.friction, spec.claw.mass_g, spec.prizes.len()), (1.0, 400.0, 1));
        let heavy = Spec::default().with("prizes.mass_g", &json!(500)).unwrap();
        assert!(heavy.prizes.iter().all(|kind| kind.mass_g == 500.0));
    }

    #[test]
    fn a_file_from_notepad_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let (path, typed) = (folder.path().join("twin.toml"), "\u{feff}# 娃娃機\r\nclaw.friction = 1\r\n");
        for bytes in [typed.into(), typed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()] {
            std::fs::write(&path, bytes).unwrap();
            assert_eq!(Spec::load(&path).unwrap().claw.friction, 1.0);
        }
    }

    #[test]
    fn a_cabinet_that_cannot_be_built_is_refused_with_the_cause() {
        for (text, error) in [
            ("\n[claw\n", "line 2: "),
            ("claw.frction = 1", "claw.frction: unknown field `frction`, expected one of"),
            ("claw.friction = nan", "claw.friction: invalid type"),
            ("claw.mass_g = 1e300", "claw.mass_g is inf; use 100 to 3000"),
            ("claw.finger_mm = 300", "cabinet.chute_mm is 220; use "),
            ("prizes = []", "there are 0 prizes; use 1 to 500"),
            ("[[prizes]]\nshape = \"bear\"", "prizes[0].shape: unknown variant `bear`"),
            ("[[prizes]]\nlength_mm = 100", "prizes[0].length_mm is set, but this shape has none"),
            ("[[prizes]]\nwidth_mm = 300", "prizes[0] is 300 mm across, and would stick"),
            ("cabinet.layout = \"co-op\"", "the layout co-op needs a barbell"),
            ("cabinet.layout = \"versus\"\ncabinet.depth_mm = 400", "cabinet.depth_mm is 400; use "),
            ("cabinet.mechanism = \"arm\"\narm.fore_mm = 200", "the arm cannot fold up"),
            ("cabinet.mechanism = \"arm\"\narm.fore_mm = 250\narm.upper_mm = 250", "the arm cannot reach the floor"),
            ("[[prizes]]\nshape = \"plush\"\nheight_mm = 90", "prizes[0].height_mm is 90; use 20 to 68"),
            ("[[prizes]]\ncount = 400", "there are 400 prizes, but only "),
        ] {
            let found = Spec::parse(text).unwrap_err();
            assert!(found.starts_with(error), "{found}");
        }
    }
}
