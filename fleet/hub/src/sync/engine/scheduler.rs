//! Runs the leading hub's background duties when they are due.
//!
//! Each duty has its own transaction. A duty that fails is reported and tried again later, and the others go on. For
//! example, a stored schedule that cannot be read does not hold up a payment.

use std::collections::HashMap;

use clawfleet_protocol::topic::Name;

use super::contact::Contact;
use super::duties;
use super::missed::MissedCabinets;
use super::mode::HubMode;
use crate::alerts::{conditions, notices, wear};
use crate::control::commands::delivery;
use crate::control::outbox::{Outbox, Outgoing};
use crate::control::remote::staff_delivery;
use crate::control::rollout::reached::Listening;
use crate::control::rollout::{advance, orders};
use crate::control::settings::{desired, refusal, schedule};
use crate::management::claims;
use crate::registry::cabinets::capabilities;
use crate::store::compression;
use crate::store::db::Tx;
use crate::sync::ingest::{copies, recount};
use crate::{Error, Hub, Result};

/// After connecting, retained messages must have stopped for this long before any cabinet is taken to be offline.
const SETTLE_MS: i64 = 3000;
/// How long the hub may be without its broker before every cabinet is shown as offline.
const DISCONNECTED_MS: i64 = 30_000;
/// Missing retained messages are asked for in rounds that are small enough for a broker's default queue.
const ASK_EVERY_MS: i64 = 300;
const MAX_ASKED_AT_ONCE: usize = 500;
const RETRY_AFTER_MS: i64 = 1000;
/// The cabinets whose wear is reviewed in one transaction.
const MAX_REVIEWED_AT_ONCE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Duty {
    MarkOffline,
    UpdateAlerts,
    TrimNotices,
    Prune,
    FindDoubleCounts,
    Recount,
    FindWearDue,
    ReviewWear,
    FindOldEntries,
    CompressEntries,
    ApplySchedules,
    FollowRefusals,
    AdvanceRollouts,
    OrderReleases,
    SendStaff,
    FillNewCards,
    ResendSettings,
    PublishSettings,
    SendCommands,
}

impl Duty {
    /// The order in which duties run. Those that change settings come before the one that publishes them.
    const ALL: [Self; 19] = [
        Self::FindWearDue,
        Self::ReviewWear,
        Self::UpdateAlerts,
        Self::Recount,
        Self::TrimNotices,
        Self::MarkOffline,
        Self::Prune,
        Self::FindDoubleCounts,
        Self::ApplySchedules,
        Self::FollowRefusals,
        Self::AdvanceRollouts,
        Self::OrderReleases,
        Self::SendStaff,
        Self::FillNewCards,
        Self::ResendSettings,
        Self::PublishSettings,
        Self::SendCommands,
        Self::FindOldEntries,
        Self::CompressEntries,
    ];

    /// The time between two runs. A duty with none runs in every round.
    const fn interval_ms(self) -> i64 {
        match self {
            Self::Recount | Self::ApplySchedules | Self::FollowRefusals => 0,
            Self::PublishSettings | Self::SendCommands | Self::ReviewWear | Self::CompressEntries => 0,
            Self::AdvanceRollouts | Self::OrderReleases => 500,
            Self::SendStaff | Self::FillNewCards => 2000,
            Self::UpdateAlerts => 5000,
            Self::MarkOffline | Self::TrimNotices | Self::ResendSettings => 30_000,
            Self::FindWearDue => 60_000,
            Self::FindOldEntries => 10 * 60_000,
            Self::Prune | Self::FindDoubleCounts => 6 * 60 * 60 * 1000,
        }
    }

    /// A cabinet's silence means nothing until the retained messages have arrived, or while the hub has no broker.
    const fn may_run(self, is_settled: bool, is_leading: bool) -> bool {
        match self {
            Self::Prune | Self::FindDoubleCounts | Self::Recount | Self::ApplySchedules | Self::FollowRefusals => true,
            Self::MarkOffline | Self::TrimNotices | Self::FindWearDue | Self::ReviewWear => is_settled,
            Self::FindOldEntries | Self::CompressEntries => is_settled,
            Self::PublishSettings | Self::SendCommands => is_leading,
            Self::OrderReleases | Self::SendStaff | Self::FillNewCards => is_settled && is_leading,
            Self::UpdateAlerts | Self::AdvanceRollouts | Self::ResendSettings => is_settled && is_leading,
        }
    }
}

/// The result of one round of duties.
#[derive(Debug, Default)]
pub struct DutyRound {
    /// The messages of the duties that committed.
    pub outgoing: Vec<Outgoing>,
    /// A duty has more to do, so the next round should follow at once.
    pub has_more: bool,
    pub failures: Vec<(Duty, Error)>,
}

#[derive(Debug)]
pub struct Scheduler {
    hub: Hub,
    mode: HubMode,
    connected_ms: i64,
    /// When a cabinet's first retained message last arrived, or the last round of them was asked for.
    retained_ms: i64,
    /// The retained messages of this connection have all arrived.
    is_settled: bool,
    /// The cabinets whose retained messages have yet to be asked for.
    missed: MissedCabinets,
    /// When each duty last ran, and how long it waits after that.
    last_runs: HashMap<Duty, (i64, i64)>,
    /// The last cabinet whose uncounted entries have been looked at again, or `None` when all have been.
    recounted: Option<i64>,
    /// The cabinets whose wear has yet to be reviewed.
    wear_due: Vec<i64>,
    /// The chains that may have entries to compress, or to expand again.
    compression_due: Vec<i64>,
}

impl Scheduler {
    pub fn new(hub: Hub, mode: HubMode) -> Self {
        let (now, last_runs) = (hub.db().now(), HashMap::new());
        Self {
            hub,
            mode,
            connected_ms: now,
            retained_ms: now,
            is_settled: false,
            missed: MissedCabinets::default(),
            last_runs,
            recounted: Some(0),
            wear_due: Vec::new(),
            compression_due: Vec::new(),
        }
    }

    pub fn note_retained_message(&mut self) {
        self.retained_ms = self.hub.db().now();
    }

    pub fn note_missed(&mut self, mut cabinets: MissedCabinets) {
        cabinets.drain().for_each(|cabinet| self.missed.add(cabinet));
    }

    /// Runs the duties that are due. `is_caught_up` says that no received message waits to be stored.
    pub fn run_due(&mut self, contacts: &mut HashMap<Name, Contact>, is_caught_up: bool) -> DutyRound {
        let (now, is_leading, mut round) = (self.hub.db().now(), self.mode == HubMode::Leading, DutyRound::default());
        // A clock that was set back makes everything due.
        let has_passed = |since_ms: i64, wait_ms: i64| !(0..wait_ms).contains(&(now - since_ms));
        let settle_ms = if self.mode == HubMode::Disconnected { DISCONNECTED_MS } else { SETTLE_MS };
        self.is_settled |= is_caught_up && self.missed.is_empty() && has_passed(self.retained_ms, settle_ms);
        for duty in Duty::ALL {
            let is_due = self.last_runs.get(&duty).is_none_or(|(last_ms, wait_ms)| has_passed(*last_ms, *wait_ms));
            if is_due && duty.may_run(self.is_settled, is_leading) {
                let result = self.run(duty, contacts, &mut round);
                self.last_runs.insert(duty, (now, if result.is_ok() { duty.interval_ms() } else { RETRY_AFTER_MS }));
                round.failures.extend(result.err().map(|error| (duty, error)));
            }
        }
        if is_caught_up && is_leading && has_passed(self.retained_ms, ASK_EVERY_MS) {
            round.outgoing.extend(self.next_to_ask(contacts, now).into_iter().map(Outgoing::AskAgain));
        }
        round
    }

    /// Chooses the cabinets whose retained messages the hub asks for in this round. The missed cabinets come first.
    fn next_to_ask(&mut self, contacts: &mut HashMap<Name, Contact>, now: i64) -> Vec<Name> {
        let mut cabinets = Vec::from_iter(self.missed.drain().take(MAX_ASKED_AT_ONCE));
        // Until the hub has settled, a contact's other message may still be on its way.
        if self.is_settled {
            let incomplete = contacts.iter_mut().filter_map(|(id, contact)| contact.asks_now(now).then_some(id));
            cabinets.extend(incomplete.take(MAX_ASKED_AT_ONCE - cabinets.len()).cloned());
        }
        if self.is_settled || !cabinets.is_empty() {
            self.retained_ms = now;
        }
        cabinets
    }

    fn run(&mut self, duty: Duty, contacts: &mut HashMap<Name, Contact>, round: &mut DutyRound) -> Result<()> {
        let (db, since_ms) = (self.hub.db(), self.connected_ms);
        match duty {
            Duty::UpdateAlerts => conditions::update_alerts(db, since_ms)?,
            Duty::TrimNotices => db.write(notices::trim)?,
            Duty::MarkOffline => {
                let now = db.now();
                let is_online = |id: &Name| contacts.get(id).is_some_and(|contact| contact.is_online(now));
                for (id, was_silent) in db.write(|tx| duties::mark_offline(tx, since_ms, is_online))? {
                    contacts.remove(&id);
                    // The broker may have dropped the cabinet's status among the many that it sent at the start.
                    if !was_silent {
                        self.missed.add(id);
                    }
                }
            }
            Duty::Prune => db.write(|tx| {
                duties::prune(tx)?;
                conditions::prune(tx)?;
                claims::prune(tx)?;
                capabilities::prune(tx)
            })?,
            Duty::FindDoubleCounts => db.write(copies::note_double_counts)?,
            Duty::Recount => round.has_more |= self.recount_next()?,
            Duty::FindWearDue => self.wear_due = db.read(wear::review::due)?,
            Duty::ReviewWear if self.wear_due.is_empty() => {}
            Duty::ReviewWear => {
                let cabinets = self.wear_due.split_off(self.wear_due.len().saturating_sub(MAX_REVIEWED_AT_ONCE));
                self.wear_due.extend(db.write(|tx| wear::review::run(tx, cabinets))?);
                round.has_more |= !self.wear_due.is_empty();
            }
            Duty::FindOldEntries => self.compression_due = db.read(compression::due)?,
            // A chain that fails has left the list, so it does not hold up the others.
            Duty::CompressEntries => {
                if let Some(chain) = self.compression_due.pop() {
                    self.compression_due.extend(db.write(|tx| compression::step(tx, chain))?.then_some(chain));
                    round.has_more = true;
                }
            }
            Duty::ApplySchedules => db.write(schedule::apply_due)?,
            Duty::FollowRefusals => db.write(|tx| {
                // This comes first, because a cabinet that was rolled back refuses the keys that it no longer knows.
                desired::follow_capabilities(tx)?;
                refusal::follow_up(tx, &self.hub)
            })?,
            Duty::AdvanceRollouts => {
                let has_heard =
                    |id: &str| id.parse().is_ok_and(|id: Name| contacts.get(&id).is_some_and(|it| it.was_online));
                db.write(|tx| advance::step_all(tx, &Listening { since_ms, has_heard: &has_heard }))?;
            }
            Duty::OrderReleases => db.write(orders::place_due)?,
            Duty::SendStaff => db.write(staff_delivery::place_due)?,
            Duty::FillNewCards => db.write(|tx| claims::fill_new_cards(tx, &self.hub))?,
            Duty::ResendSettings => self.write_and_send(round, duties::resend_overdue)?,
            Duty::PublishSettings => round.has_more |= self.write_and_send(round, duties::publish_settings)?,
            Duty::SendCommands => self.write_and_send(round, delivery::send_due)?,
        }
        Ok(())
    }

    /// Runs `work` in a transaction, and adds its messages to `round` only if the transaction commits.
    fn write_and_send<T>(&self, round: &mut DutyRound, work: fn(&mut Tx, &mut Outbox) -> Result<T>) -> Result<T> {
        let (value, outgoing) = self.hub.db().write(|tx| {
            let mut outbox = Outbox::new(tx, self.hub.fleet())?;
            Ok((work(tx, &mut outbox)?, outbox.outgoing))
        })?;
        round.outgoing.extend(outgoing);
        Ok(value)
    }

    /// Counts one cabinet's entries that another version of the hub could not read, and returns whether it found such a
    /// cabinet. If the counting fails, that cabinet is left for the next connection and the others go on.
    fn recount_next(&mut self) -> Result<bool> {
        let Some(after) = self.recounted else { return Ok(false) };
        self.recounted = self.hub.db().read(|tx| recount::next_cabinet(tx, after))?;
        if let Some(cabinet) = self.recounted
            && let Err(error) = self.hub.db().write(|tx| recount::run(tx, cabinet))
        {
            tracing::warn!("the stored entries of cabinet number {cabinet} could not be counted again: {error}");
        }
        Ok(self.recounted.is_some())
    }
}
