//! The counts behind the alerts and limits on payout.

use serde::{Deserialize, Serialize};

use super::count;
use crate::event::{End, Funding, Start};

/// The drift from a payout target fades over about this many games.
const DRIFT_GAMES: i64 = 500;
const MILLION: i64 = 1_000_000;
/// Games that the prize sensor could not see are forgotten after this many in a row that it could.
const BLIND_MEMORY: u64 = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PayoutWatch {
    /// Strong games since the last prize.
    pub misses: u64,
    /// Those of them that were not charged, free play aside.
    pub free_misses: u64,
    /// Strong games that the prize sensor could not see. A prize does not reset this, or letting one be seen now and
    /// then would hide all the others.
    pub blind_misses: u64,
    pub games_since_blind: u64,
    /// As of the last prize, where prizes an hour are limited.
    pub prizes_in_hour: u64,
    /// Prizes over (positive) or under the policy's target, in millionths.
    pub drift: i64,
}

impl PayoutWatch {
    /// The drift in whole prizes, toward zero.
    pub fn drift_prizes(&self) -> i64 {
        self.drift / MILLION
    }

    pub(super) fn count_game(&mut self, start: &Start, end: &End, target_ppm: Option<u32>) {
        if let Some(target) = target_ppm {
            let faded = self.drift - self.drift / DRIFT_GAMES;
            self.drift = faded.saturating_add(i64::from(end.prizes) * MILLION - i64::from(target));
        }
        if end.prizes > 0 {
            (self.misses, self.free_misses) = (0, 0);
        } else if start.strong {
            count(&mut self.misses, 1);
            count(&mut self.free_misses, u64::from(!end.charged && start.funding != Funding::FreePlay));
        }
        if end.blind && start.strong {
            (self.blind_misses, self.games_since_blind) = (self.blind_misses.saturating_add(1), 0);
        } else if self.blind_misses > 0 {
            count(&mut self.games_since_blind, 1);
            self.blind_misses *= u64::from(self.games_since_blind < BLIND_MEMORY);
        }
    }

    pub(super) fn book_prize(&mut self, target_ppm: Option<u32>) {
        self.forgive();
        self.drift = self.drift.saturating_add(target_ppm.map_or(0, |_| MILLION));
    }

    /// An attendant has looked at the cabinet.
    pub(super) fn forgive(&mut self) {
        (self.misses, self.free_misses, self.blind_misses) = (0, 0, 0);
    }
}
