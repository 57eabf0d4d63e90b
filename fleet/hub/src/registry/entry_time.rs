//! When an entry happened. A Pi has no clock of its own, so it can boot days behind; but its uptime is good, and one
//! synced entry therefore dates its whole boot.

use clawfleet_protocol::entry::Envelope;
use serde::{Deserialize, Serialize};

use crate::store::db::Tx;
use crate::time::DAY_MS;
use crate::{Result, params};

/// 2020-01-01. No cabinet is older, whatever its clock says.
const EARLIEST_MS: i64 = 1_577_836_800_000;

/// What is known of one start of a cabinet's daemon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Boot {
    #[serde(rename = "strand")]
    pub chain: i64,
    pub boot: u64,
    /// The time at an uptime of 0; or else the earliest that it can have been.
    pub began_ms: i64,
    pub is_sure: bool,
    /// It has entries that cannot date themselves, and so a row in `boots`.
    pub is_stored: bool,
}

fn is_plausible(time_ms: i64, now: i64) -> bool {
    (EARLIEST_MS..=now.saturating_add(DAY_MS)).contains(&time_ms)
}

pub fn uptime_ms(envelope: &Envelope) -> i64 {
    i64::try_from(envelope.uptime_ms).unwrap_or(i64::MAX)
}

/// The entry's own time, if that can be believed.
pub fn own_time(envelope: &Envelope, now: i64) -> Option<i64> {
    Some(envelope.time_ms).filter(|time| envelope.synced && is_plausible(*time, now))
}

impl Boot {
    /// What the table `boots` knows of it, which may be nothing.
    pub fn load(tx: &mut Tx, chain: i64, boot: u64) -> Result<Self> {
        let sql = "SELECT began_ms, is_sure FROM boots WHERE strand = $1 AND boot = $2";
        let (began_ms, is_sure) = tx.optional(sql, params![chain, boot])?.unwrap_or_default();
        Ok(Self { began_ms, is_sure, ..Self::default() })
    }

    /// The time at an uptime, if that is known.
    pub fn time_at(&self, uptime_ms: i64, now: i64) -> Option<i64> {
        Some(self.began_ms.saturating_add(uptime_ms)).filter(|time| self.is_sure && is_plausible(*time, now))
    }

    /// What the entry's own clock says, but no earlier than the boot allows, and before `now`.
    pub fn guess(&self, envelope: &Envelope, now: i64) -> i64 {
        let own = if is_plausible(envelope.time_ms, now) { envelope.time_ms } else { EARLIEST_MS };
        own.max(self.began_ms.saturating_add(uptime_ms(envelope))).min(now - 1)
    }

    /// The earliest that the boot of `first` can have begun: not before the entry before it, at `last_ms`. With nothing
    /// else to go by, `newest` of the same batch is taken to have just happened.
    pub fn earliest_start(first: &Envelope, newest: &Envelope, last_ms: i64, now: i64) -> i64 {
        let after_last = last_ms.saturating_sub(uptime_ms(first));
        if is_plausible(first.time_ms, now) {
            return after_last.min(now);
        }
        let just_now = now.saturating_sub(uptime_ms(if newest.boot == first.boot { newest } else { first }));
        if last_ms == 0 || newest.boot == first.boot { just_now.max(after_last) } else { after_last }
    }
}
