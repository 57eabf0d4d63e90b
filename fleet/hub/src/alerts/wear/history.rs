//! One cabinet's wear, as a fold over its entries.

use clawfleet_language::{Message, message};
use clawfleet_plugin::grip::Grip;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::{Basis, End, Event, TravelTimes};
use clawfleet_protocol::settings::Settings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::record::{Baselines, Level, Record};
use super::{coil, motor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    MotorX,
    MotorY,
    MotorZ,
    Coil,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::MotorX, Self::MotorY, Self::MotorZ, Self::Coil];

    pub const fn name(self) -> &'static str {
        match self {
            Self::MotorX => "motor_x",
            Self::MotorY => "motor_y",
            Self::MotorZ => "motor_z",
            Self::Coil => "coil",
        }
    }

    pub fn title(self) -> Message {
        Message::named("part", self.name()).unwrap_or_else(|| Message::untranslated(self.name()))
    }

    /// Says what was measured, in words.
    pub fn describe(self, Level { observed, usual, .. }: Level) -> Message {
        match self {
            Self::Coil => message!("wear-hit-rate", observed = (observed + 5) / 10, usual = (usual + 5) / 10),
            _ => message!("wear-travel-time", observed, usual),
        }
    }

    /// The text of the alert.
    pub(super) fn cause(self, level: Level) -> Message {
        let (part, measured) = (self.title(), self.describe(level));
        match self {
            Self::MotorX | Self::MotorY => message!("wear-gantry-alert", part, measured),
            Self::MotorZ => message!("wear-hoist-alert", part, measured),
            Self::Coil => message!("wear-coil-alert", part, measured),
        }
    }
}

/// What the settings in force mean for the measurements.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Conditions {
    /// For each part, a digest of the settings that change its measurement.
    digests: [Hex<8>; 4],
    strong: Grip,
    timeout_ms: u64,
}

impl Conditions {
    fn of(Settings { motion, grip, game, prize, .. }: &Settings) -> Self {
        let speeds = [motion.x_speed, motion.y_speed, motion.z_speed];
        let [x, y, z] = speeds.map(|speed| Hex::digest(speed.to_string()));
        // A faster claw swings more, and a shorter game or cord makes players miss.
        let coil = json!([
            speeds,
            motion.cord_ms,
            grip.strong(),
            grip.supply_volts,
            grip.grab_ms,
            game,
            prize.value,
            prize.max_ms
        ]);
        Self { digests: [x, y, z, Hex::digest(coil.to_string())], strong: grip.strong(), timeout_ms: motion.timeout_ms }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// In the order of [`Part::ALL`].
    pub records: [Record; 4],
    motors: [Baselines<motor::Baseline>; 3],
    coil: Baselines<coil::Baseline>,
    conditions: Option<Conditions>,
    /// Whether the game under way has the strong grip. It is `None` if the game says nothing about the coil.
    is_game_strong: Option<bool>,
}

impl History {
    /// Goes on from entries that follow no entry that has been read.
    pub fn continue_with(&mut self, settings: &Settings) {
        (self.conditions, self.is_game_strong) = (Some(Conditions::of(settings)), None);
    }

    /// Forgets one part's past. Its games from before `now` are not counted, even if they arrive later.
    pub fn start_again(&mut self, part: Part, now: i64) {
        self.records[part as usize] = Record::starting_at(now);
        match part {
            Part::Coil => self.coil = Baselines::default(),
            motor => self.motors[motor as usize] = Baselines::default(),
        }
    }

    pub fn take(&mut self, event: &Event, time_ms: i64) {
        match event {
            Event::Settings(change) => self.continue_with(&change.in_force.settings),
            Event::Start(start) => {
                let is_strong = self.conditions.as_ref().map(|conditions| start.grip == conditions.strong);
                self.is_game_strong = is_strong.filter(|_| start.basis != Basis::Test);
            }
            Event::Tilt { lockout: true } => self.is_game_strong = None,
            Event::End(end) => self.take_end(end, time_ms),
            _ => {}
        }
    }

    fn take_end(&mut self, end: &End, time_ms: i64) {
        let (Some(conditions), TravelTimes { x, y, z }) = (&self.conditions, end.travel_ms) else { return };
        let is_strong = self.is_game_strong.take().filter(|_| end.interrupted.is_none() && !end.blind);
        let runs = [(x, motor::GANTRY), (y, motor::GANTRY), (z, motor::HOIST)];
        for (part, record) in self.records.iter_mut().enumerate().filter(|(_, record)| time_ms >= record.since_ms) {
            let (digest, is_worn) = (conditions.digests[part], record.is_worn);
            let judged = match runs.get(part) {
                Some((run, rule)) => {
                    run.and_then(|run| self.motors[part].of(digest).add(*rule, run, conditions.timeout_ms, is_worn))
                }
                None => is_strong.and_then(|is_strong| self.coil.of(digest).add(is_strong, end.prizes > 0, is_worn)),
            };
            judged.into_iter().for_each(|(level, verdict)| record.add(time_ms, level, verdict));
        }
    }

    /// The parts that need service, each with the text of its alert.
    pub fn worn(&self) -> Vec<(Part, Message)> {
        let worn = Part::ALL.into_iter().zip(&self.records).filter(|(_, record)| record.is_worn);
        worn.filter_map(|(part, record)| Some((part, part.cause(record.last?)))).collect()
    }
}
