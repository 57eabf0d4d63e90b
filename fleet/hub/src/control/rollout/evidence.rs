//! What a cabinet's ledger says about the rollout that has reached it. Only the entries that were written under the
//! rollout's settings count, however late the earlier ones arrive.

use std::collections::HashMap;

use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble;

use crate::accounting::counted::Counted;
use crate::store::db::{Tx, from_row};
use crate::{Result, params};

/// Alerts that say that the settings or the plugin do not work.
const SETTINGS_ALERTS: [Trouble; 5] = [
    Trouble::PolicyFailed,
    Trouble::PayoutDrift,
    Trouble::TargetUnreachable,
    Trouble::SettingsRefused,
    Trouble::PolicyFileRefused,
];

/// Faults that people cause.
const HUMAN_FAULTS: [Trouble; 3] = [Trouble::Tilt, Trouble::OutOfService, Trouble::DoorBlocksHoming];

/// Whether a new fault or alert counts against a rollout. A name that is newer than the hub does.
pub fn counts_against_rollout(name: &str) -> bool {
    name.parse()
        .map_or(true, |it: Trouble| SETTINGS_ALERTS.contains(&it) || (it.is_fault() && !HUMAN_FAULTS.contains(&it)))
}

/// One cabinet's part in a rollout that is under way.
#[derive(Debug)]
struct Trial {
    rollout: i64,
    version: u64,
    /// When the cabinet reported that version.
    reported_ms: Option<i64>,
    troubles_before: Vec<String>,
    is_release: bool,
}

from_row!(Trial { rollout, version, reported_ms, troubles_before: json, is_release });

impl Trial {
    /// A gap in the ledger can hide the change of settings. Then an entry's time decides, if its clock was synced.
    fn covers(&self, counted: &Counted) -> bool {
        // A member is done once its `update` entry has arrived, and the entries arrive in order.
        if self.is_release {
            return self.reported_ms.is_some();
        }
        let envelope = counted.entry.envelope();
        counted.settings_version >= self.version
            || (envelope.synced && self.reported_ms.is_some_and(|reported_ms| envelope.time_ms > reported_ms))
    }
}

/// The trials of some cabinets.
#[derive(Debug, Default)]
pub struct Trials(HashMap<i64, Trial>);

impl Trials {
    pub fn load(tx: &mut Tx, cabinets: Vec<i64>) -> Result<Self> {
        if cabinets.is_empty() {
            return Ok(Self::default());
        }
        let sql =
            "SELECT m.cabinet, m.rollout, m.version, CASE WHEN m.state = 'done' THEN m.since_ms END AS reported_ms,
                m.troubles AS troubles_before, r.release IS NOT NULL AS is_release
                   FROM rollouts r JOIN rollout_cabinets m ON m.rollout = r.number
                   WHERE r.state IN ('running', 'paused') AND m.wave IS NOT NULL AND m.cabinet IN LIST($1)";
        Ok(Self(HashMap::from_iter(tx.all::<(i64, Trial)>(sql, params![cabinets])?)))
    }

    /// Adds a cabinet's new entries to its trial, if it has one.
    pub fn take(&self, tx: &mut Tx, cabinet: i64, new: &[Counted]) -> Result<()> {
        let Some(trial) = self.0.get(&cabinet) else { return Ok(()) };
        let (mut plays, mut prizes, mut raised) = (0_u64, 0_u64, None);
        for Counted { event, added, .. } in new.iter().filter(|counted| trial.covers(counted)) {
            (plays, prizes) = (plays + added.plays, prizes + added.prizes);
            if let Event::Fault { name, .. } | Event::Alert { name, .. } = event
                && counts_against_rollout(name.name())
                && !trial.troubles_before.iter().any(|before| before == name.name())
            {
                raised.get_or_insert(name.name().to_owned());
            }
        }
        tx.queue(
            "UPDATE rollout_cabinets SET plays = plays + $3, prizes = prizes + $4, raised = COALESCE(raised, $5)
             WHERE rollout = $1 AND cabinet = $2",
            params![trial.rollout, cabinet, plays, prizes, raised],
        )
    }
}
