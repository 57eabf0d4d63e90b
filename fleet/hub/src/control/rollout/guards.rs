//! How fast a rollout goes, and what stops it.

use clawfleet_language::{Message, message};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MAX_WAVES: usize = 20;
const MAX_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Guards {
    /// How many cabinets have it after each wave, as a count or a share: `1,10%,50%`. A last wave takes the rest.
    pub waves: String,
    /// How long each wave is watched once all its cabinets that are online have reported the version.
    pub soak_s: u32,
    /// How long a cabinet that is online may take to report the version, a plugin's download included.
    pub report_within_s: u32,
    /// How long a cabinet that was online may stay away before it counts as failed.
    pub silence_s: u32,
    /// One failed cabinet more than this rolls it back.
    pub max_failures: u32,
    /// Bounds on prizes over games, from 0 to 1, across the cabinets that run it.
    pub min_win_rate: Option<f64>,
    pub max_win_rate: Option<f64>,
    /// With a bound, no wave ends until this many games have been played to judge it by.
    pub min_plays: u32,
}

impl Default for Guards {
    fn default() -> Self {
        Self {
            waves: "1,10%,50%".to_owned(),
            soak_s: 600,
            report_within_s: 600,
            silence_s: 180,
            max_failures: 0,
            min_win_rate: None,
            max_win_rate: None,
            min_plays: 100,
        }
    }
}

impl Guards {
    /// Each cabinet has put a release through a trial before it reports it, and a download over 4G can take long.
    pub fn for_release() -> Self {
        Self { soak_s: 120, report_within_s: 2 * 60 * 60, ..Self::default() }
    }

    /// How many of `cabinets` have it after each wave. Waves that would add none are left out.
    pub fn sizes(&self, cabinets: u64) -> Result<Vec<u64>> {
        let mut sizes = Vec::new();
        for wave in self.waves.split(',').map(str::trim) {
            let size = match wave.strip_suffix('%') {
                Some(share) => share
                    .trim()
                    .parse()
                    .ok()
                    .filter(|share| (1..=100_u64).contains(share))
                    .map(|share| (cabinets * share).div_ceil(100)),
                None => wave.parse().ok().filter(|count| *count > 0),
            };
            let malformed = || Error::invalid("waves", message!("hub-wave-no-wave-write", wave = excerpt(wave)));
            let size = size.ok_or_else(malformed)?;
            if size < cabinets && sizes.last().is_none_or(|last| size > *last) {
                sizes.push(size);
            }
        }
        sizes.push(cabinets);
        if sizes.len() > MAX_WAVES {
            return Err(Error::invalid("waves", message!("hub-rollout-may-have-most", most = MAX_WAVES)));
        }
        Ok(sizes)
    }

    pub(super) fn check(&self) -> Result<()> {
        for (field, seconds, least) in
            [("soak_s", self.soak_s, 0), ("report_within_s", self.report_within_s, 1), ("silence_s", self.silence_s, 0)]
        {
            if !(least..=MAX_SECONDS).contains(&seconds) {
                return Err(Error::invalid(
                    field,
                    message!("hub-can-days-days-at", days = MAX_SECONDS / 86_400)
                        .for_programs(format!("{field} is {seconds}; use {least} to {MAX_SECONDS}")),
                ));
            }
        }
        let (least, most) = self.win_rates();
        if !(0.0 <= least && least <= most && most <= 1.0) {
            return Err(Error::invalid(
                "max_win_rate",
                message!("hub-lowest-win-rate-cannot")
                    .for_programs("win rates run from 0 to 1, with the least no more than the most"),
            ));
        }
        if self.min_plays == 0 {
            return Err(Error::invalid("min_plays", Message::untranslated("min_plays must be 1 or more")));
        }
        Ok(())
    }

    fn win_rates(&self) -> (f64, f64) {
        (self.min_win_rate.unwrap_or(0.0), self.max_win_rate.unwrap_or(1.0))
    }

    /// Games still to be played before the win rate can be judged.
    pub(super) fn plays_wanted(&self, plays: u64) -> u64 {
        let is_bounded = self.min_win_rate.is_some() || self.max_win_rate.is_some();
        if is_bounded { u64::from(self.min_plays).saturating_sub(plays) } else { 0 }
    }

    /// What is wrong with the win rate so far. Too many prizes can be certain before the last game of the sample.
    pub(super) fn breach(&self, plays: u64, prizes: u64) -> Option<Message> {
        let (sample, prizes_won) = (plays.max(self.min_plays.into()) as f64, prizes as f64);
        let (side, bound) = match (self.min_win_rate, self.max_win_rate) {
            (_, Some(most)) if prizes_won > most * sample => ("above", most),
            (Some(least), _) if self.plays_wanted(plays) == 0 && prizes_won < least * sample => ("below", least),
            _ => return None,
        };
        let percent = (bound * 1e6).round() / 1e4;
        let cause = match side {
            "above" => message!("hub-prizes-prizes-in-plays", prizes, plays, percent),
            _ => message!("hub-prizes-prizes-in-plays-games", prizes, plays, percent),
        };
        Some(cause.for_programs(format!(
            "the win rate is out of bounds: {prizes} prizes in {plays} games is {side} a win rate of {bound}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_grow_and_the_last_takes_the_rest() {
        let sizes = |waves: &str, cabinets| Guards { waves: waves.to_owned(), ..Guards::default() }.sizes(cabinets);
        assert_eq!(sizes("1, 10%,50%", 300), Ok(vec![1, 30, 150, 300]));
        assert_eq!(sizes("1,10%,50%,100%", 3), Ok(vec![1, 2, 3]));
        assert_eq!(sizes("5", 1), Ok(vec![1]));
        for waves in ["", "0", "101%", "1,,2", "-1", "half"] {
            assert!(sizes(waves, 10).is_err(), "{waves}");
        }
    }

    #[test]
    fn a_flood_of_prizes_is_judged_early_and_a_drought_only_on_the_whole_sample() {
        let guards = Guards { min_win_rate: Some(0.05), max_win_rate: Some(0.2), ..Guards::default() };
        assert_eq!(guards.breach(20, 20), None);
        assert!(guards.breach(21, 21).unwrap().to_string().contains("above"));
        assert_eq!(guards.breach(99, 0), None);
        assert!(guards.breach(100, 4).unwrap().to_string().contains("below"));
        assert_eq!(Guards::default().breach(1000, 2000), None);
    }
}
