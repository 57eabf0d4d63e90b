//! How loud a cabinet is, and when.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SoundSettings {
    pub volume: u64,
    pub quiet_from_hour: u64,
    pub quiet_until_hour: u64,
    pub quiet_volume: u64,
}

impl Default for SoundSettings {
    fn default() -> Self {
        Self { volume: 70, quiet_from_hour: 0, quiet_until_hour: 0, quiet_volume: 0 }
    }
}

impl SoundSettings {
    pub fn has_quiet_hours(&self) -> bool {
        self.quiet_from_hour != self.quiet_until_hour
    }

    /// The volume in percent, in this hour of the local day.
    pub fn volume_at(&self, hour: u64) -> u64 {
        let after_start = |hour: u64| (hour + 24 - self.quiet_from_hour) % 24;
        let is_quiet = after_start(hour) < after_start(self.quiet_until_hour);
        if is_quiet { self.quiet_volume.min(self.volume) } else { self.volume }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_hours_may_pass_midnight_and_equal_hours_mean_none() {
        let quiet_hours = |quiet_from_hour, quiet_until_hour| {
            let sound = SoundSettings { quiet_from_hour, quiet_until_hour, ..SoundSettings::default() };
            Vec::from_iter((0..24).filter(|hour| sound.volume_at(*hour) == 0))
        };
        assert_eq!(quiet_hours(22, 2), [0, 1, 22, 23]);
        assert_eq!(quiet_hours(12, 14), [12, 13]);
        assert_eq!(quiet_hours(7, 7), [0; 0]);
    }
}
