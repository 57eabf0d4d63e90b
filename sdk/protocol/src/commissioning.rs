//! Setting a cabinet up from a phone: what the cabinet shows, what it may be asked to move, and the values that follow.

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::hardware::{Input, Output};
use serde::{Deserialize, Serialize};

use crate::settings::Hold;

pub const MAX_WATCH_SECONDS: u32 = 1800;
/// Nobody at the office sees the gantry, so a jog from there is short.
pub const MAX_JOG_MS: u64 = 1000;

/// A part of the telemetry while somebody is watching.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commissioning {
    /// The cabinet's own clock, which a `move` command's deadline refers to.
    pub now_ms: u64,
    pub watched_until_ms: u64,
    /// Until when the person at the cabinet allows movements.
    pub allowed_until_ms: Option<u64>,
    pub inputs: Vec<InputView>,
    /// The money inputs that have had a pulse since the last `watch` command.
    pub pulses: Vec<PulseSample>,
    pub grip_test: Option<GripTestStep>,
    /// The last grip test that was finished since the daemon started.
    pub grip_result: Option<GripResult>,
}

/// One wired input, for a technician's live view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputView {
    pub input: Input,
    pub active: bool,
    /// How often it has gone active since the boot, spikes included.
    pub count: u64,
    /// How long it was last active.
    pub last_width_us: Option<u64>,
}

/// The pulses on one money input, whether or not its settings count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PulseSample {
    pub input: Input,
    pub count: u64,
    pub shortest_ms: u64,
    pub longest_ms: u64,
    pub shortest_gap_ms: Option<u64>,
}

impl PulseSample {
    /// `min_ms`, `max_ms` and `gap_ms` for this input. They leave room for an acceptor whose timing drifts. One pulse
    /// says nothing about the gap.
    pub fn proposed_timing(&self) -> (u64, u64, Option<u64>) {
        let gap_ms = self.shortest_gap_ms.map(|gap_ms| (gap_ms.min(1000) * 2 / 3).min(25));
        ((self.shortest_ms / 2).clamp(1, 1000), self.longest_ms.saturating_mul(2).clamp(1, 1500), gap_ms)
    }
}

/// What the office asks a cabinet to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Movement {
    /// A motor runs toward home if `home` is true.
    Jog {
        output: Output,
        home: bool,
        millis: u64,
    },
    /// The crane finds its home, which runs every motor.
    Home,
    TestGame(Hold),
    /// The crane must be at home.
    GripTest,
}

impl Movement {
    pub const JOGGED: [Output; 5] = [Output::MotorX, Output::MotorY, Output::MotorZ, Output::Coil, Output::Lamp];

    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Jog { output, .. } if !Self::JOGGED.contains(output) => {
                Err(format!("{output} can be jogged only at the cabinet"))
            }
            Self::Jog { millis, .. } if !(1..=MAX_JOG_MS).contains(millis) => {
                Err(format!("millis is {millis}; use 1 to {MAX_JOG_MS}"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GripTestStep {
    /// The claw is open, and closes when the play button is pressed.
    Open,
    Holding(Volts),
}

/// The two steps of a grip test between which the prize dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GripResult {
    /// It is absent if the prize dropped at the first step.
    pub held_volts: Option<Volts>,
    /// It is absent if the prize was still held at the last step.
    pub dropped_volts: Option<Volts>,
}

impl GripResult {
    /// A strong and a weak grip for this prize. A prize swings in a game, so the strong grip is half as much again as
    /// what held it at rest. The weak grip is two thirds of what let it go.
    pub fn proposed_grips(&self, supply: Volts) -> Option<(Volts, Volts)> {
        let (held, dropped) = self.held_volts.zip(self.dropped_volts)?;
        let strong = Volts::new((held.millivolts().saturating_mul(3)).div_ceil(2000).max(15));
        let weak = Volts::new((dropped.millivolts() / 1500).min(40));
        Some((strong.min(supply).min(Volts::MAX_GRIP), weak.max(Volts::MIN_GRIP)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proposed_grips_lie_on_either_side_of_the_drop_and_within_their_ranges() {
        let proposed = |held, dropped, supply| {
            let result = GripResult { held_volts: Some(Volts::new(held)), dropped_volts: Some(Volts::new(dropped)) };
            result.proposed_grips(Volts::new(supply)).map(|(strong, weak)| (strong.as_f64(), weak.as_f64()))
        };
        assert_eq!(proposed(19, 17, 48), Some((29.0, 11.0)));
        assert_eq!(proposed(7, 5, 48), Some((15.0, 5.0)));
        assert_eq!(proposed(35, 33, 42), Some((42.0, 22.0)));
        assert_eq!(
            GripResult { held_volts: None, dropped_volts: Some(Volts::new(35)) }.proposed_grips(Volts::new(48)),
            None
        );
    }

    #[test]
    fn proposed_timing_admits_the_pulses_that_were_seen() {
        let sample =
            PulseSample { input: Input::Bill, count: 5, shortest_ms: 48, longest_ms: 52, shortest_gap_ms: Some(18) };
        assert_eq!(sample.proposed_timing(), (24, 104, Some(12)));
        assert_eq!(PulseSample { shortest_gap_ms: Some(300), ..sample }.proposed_timing().2, Some(25));
    }
}
