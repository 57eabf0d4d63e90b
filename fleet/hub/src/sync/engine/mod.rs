//! The hub's side of the protocol, with no network in it. Messages and the time go in. Messages to publish come out,
//! after the transaction that they depend on has committed.
//!
//! - `inbox` is the queue of received messages, and `spill` is its overflow on disk. `missed` names the cabinets
//!   whose retained messages must be fetched again. `parse` decodes the messages.
//! - `update` applies one cabinet's messages in a transaction. `contact` is what this connection has heard of a
//!   cabinet.
//! - `duties` is work that the hub does as time passes. The `scheduler` runs each duty when it is due and the hub's
//!   `mode` allows it.

mod contact;
mod duties;
mod inbox;
mod missed;
mod mode;
mod parse;
mod scheduler;
mod spill;
mod update;

use crate::text;
use std::collections::HashMap;

use clawfleet_language::{Message, message};
use clawfleet_protocol::topic::Name;
use contact::Contact;
pub(crate) use inbox::Inbox;
pub use inbox::{CabinetMessages, RawMessage};
pub use missed::MissedCabinets;
pub use mode::HubMode;
pub use parse::ParsedMessages;
use scheduler::Scheduler;
pub use scheduler::{Duty, DutyRound};
use update::{CabinetUpdate, LockedCabinet};

use super::ingest::Rollup;
use super::ingest::copies::Starts;
use crate::control::key_ring::KeyRing;
use crate::control::outbox::{Outbox, Outgoing};
use crate::control::rollout::evidence::Trials;
use crate::registry::cabinets;
use crate::registry::chain::EntryChain;
use crate::registry::findings::{self, FindingKind};
use crate::registry::rename;
use crate::{Actor, Hub, Result};

#[derive(Debug)]
pub struct Engine {
    hub: Hub,
    mode: HubMode,
    contacts: HashMap<Name, Contact>,
    scheduler: Scheduler,
}

impl Engine {
    /// Each connection to the broker gets a new engine, because what an earlier one heard may no longer hold.
    pub fn new(hub: Hub, mode: HubMode) -> Self {
        hub.set_connected(mode != HubMode::Disconnected);
        Self { scheduler: Scheduler::new(hub.clone(), mode), hub, mode, contacts: HashMap::new() }
    }

    /// Takes in some cabinets' messages in one transaction. If that fails, each is tried alone, so that one cabinet's
    /// trouble is not the others'. An error means that the database itself is failing.
    pub fn store_messages(&mut self, parsed: &[ParsedMessages]) -> Result<Vec<Outgoing>> {
        if parsed.is_empty() {
            return Ok(Vec::new());
        }
        if parsed.iter().any(|one| one.has_retained && self.has_first_status_or_report(one)) {
            self.scheduler.note_retained_message();
        }
        if let Ok(outgoing) = self.store_together(parsed) {
            return Ok(outgoing);
        }
        let mut outgoing = Vec::new();
        for one in parsed {
            // A cabinet is blamed only for failing twice, with a database that worked in between.
            let alone = std::slice::from_ref(one);
            let tried = match self.store_together(alone) {
                Err(_) => self.hub.db().ingest(KeyRing::load).map(|_| self.store_together(alone))?,
                stored => stored,
            };
            match tried {
                Ok(more) => outgoing.extend(more),
                Err(error) => self.hub.db().write(|tx| {
                    let Ok(known) = cabinets::find(tx, &Actor::hub(), one.cabinet.as_str()) else { return Err(error) };
                    let detail = message!(
                        "hub-messages-could-not-stored",
                        error = Message::untranslated(text::detail(&error.message))
                    );
                    findings::note(tx, known.number, FindingKind::BadMessage, "store", &detail)
                })?,
            }
        }
        Ok(outgoing)
    }

    /// Whether these messages have the cabinet's first status or first report since the hub connected.
    ///
    /// Some duties wait until no more retained messages arrive, and only the first ones count for that. Otherwise one
    /// cabinet could delay those duties for ever, by making the hub fetch its status again and again.
    fn has_first_status_or_report(&self, parsed: &ParsedMessages) -> bool {
        self.contacts.get(&parsed.cabinet).is_none_or(|contact| {
            (parsed.presence.is_some() && !contact.has_status) || (parsed.report.is_some() && !contact.has_report)
        })
    }

    fn store_together(&mut self, parsed: &[ParsedMessages]) -> Result<Vec<Outgoing>> {
        // What the hub remembers changes only if the transaction commits.
        let mut contacts = Vec::with_capacity(parsed.len());
        let outgoing = self.hub.db().ingest(|tx| {
            let mut outbox = Outbox::new(tx, self.hub.fleet())?;
            let mut by_id: HashMap<_, _> = parsed.iter().map(|parsed| (&parsed.cabinet, parsed)).collect();
            let mut rows = LockedCabinet::lock(tx, by_id.keys().map(ToString::to_string).collect())?;
            if rows.len() < by_id.len() {
                let mut unknown = by_id.clone();
                rows.iter().for_each(|row| _ = unknown.remove(&row.id));
                // Noise on a topic is not a cabinet.
                unknown
                    .retain(|_, parsed| parsed.presence.is_some() || parsed.batch.is_some() || parsed.report.is_some());
                for (old, cabinet, new) in rename::former_ids(tx, unknown.keys().map(ToString::to_string).collect())? {
                    if unknown.remove(&old).is_some_and(|parsed| parsed.batch.is_some()) {
                        rename::note_use_of_former_id(tx, cabinet, &old, &new)?;
                    }
                }
                let unknown: Vec<_> = unknown.into_keys().map(ToString::to_string).collect();
                cabinets::admit(tx, unknown.clone())?;
                rows.extend(LockedCabinet::lock(tx, unknown)?);
            }
            let needs_chains = |row: &&LockedCabinet| {
                by_id.get(&row.id).is_some_and(|parsed| parsed.batch.is_some() || parsed.presence.is_some())
            };
            let mut chains = EntryChain::of(tx, rows.iter().filter(needs_chains).map(|row| row.number).collect())?;
            let has_batch = |row: &&LockedCabinet| by_id.get(&row.id).is_some_and(|parsed| parsed.batch.is_some());
            let mut rollup = Rollup::new(tx, rows.iter().filter(has_batch).map(|row| row.number).collect())?;
            let trials = Trials::load(tx, rows.iter().filter(has_batch).map(|row| row.number).collect())?;
            let newest = rows.iter().filter(has_batch).filter_map(|row| Some(chains.get(&row.number)?.last()?.number));
            let books = EntryChain::books_of(tx, newest.collect())?;
            let mut starts = Starts::load(tx, parsed.iter().filter_map(|parsed| parsed.batch.as_ref()))?;
            for stored in rows.into_iter().filter(|row| !row.revoked) {
                let Some(parsed) = by_id.remove(&stored.id) else { continue };
                let mut contact = self.contacts.get(&stored.id).cloned().unwrap_or_default();
                let (chains, is_leading) =
                    (chains.remove(&stored.number).unwrap_or_default(), self.mode == HubMode::Leading);
                CabinetUpdate {
                    stored,
                    chains,
                    books: &books,
                    starts: &mut starts,
                    contact: &mut contact,
                    outbox: &mut outbox,
                    rollup: &mut rollup,
                    trials: &trials,
                    is_leading,
                }
                .take(tx, parsed)?;
                contacts.push((parsed.cabinet.clone(), contact));
            }
            rollup.write(tx)?;
            Ok(outbox.outgoing)
        })?;
        self.contacts.extend(contacts);
        Ok(outgoing)
    }

    /// The leading hub asks the broker for these cabinets' retained messages, once it has stored all that waits. A hub
    /// that follows needs only each cabinet's link. Without a link, that hub asks when a batch arrives. With an old
    /// link, the cabinet refuses the hub's answer and sends its status again.
    pub fn note_missed(&mut self, cabinets: MissedCabinets) {
        if self.mode == HubMode::Leading {
            self.scheduler.note_missed(cabinets);
        }
    }

    /// Runs the leading hub's duties that are due. `is_caught_up` says that no received message waits to be stored.
    pub fn run_duties(&mut self, is_caught_up: bool) -> DutyRound {
        self.scheduler.run_due(&mut self.contacts, is_caught_up)
    }
}
