//! The hub's side of the protocol, with no network in it. Messages and the time go in. Messages to publish come out, after
//! the transaction that they depend on has committed.
//!
//! - `inbox` is the queue of received messages, and `spill` is its overflow on disk. `parse` decodes the messages.
//! - `update` applies one cabinet's messages in a transaction. `contact` is what this connection has heard of a cabinet.
//! - `duties` is the work that the leading hub does as time passes.

mod contact;
mod duties;
mod inbox;
mod parse;
mod spill;
mod update;

use std::collections::HashMap;

use clawfleet_protocol::topic::Name;
use contact::Contact;
pub(crate) use inbox::Inbox;
pub use inbox::{Letter, Mail};
pub use parse::News;
use update::{Stored, Visit};

use super::ingest::copies::{self, Starts};
use super::ingest::{Rollup, recount};
use crate::alerts::{conditions, notices};
use crate::control::commands::delivery;
use crate::control::keys::Ring;
use crate::control::outbox::{Outgoing, Post};
use crate::control::rollout::advance::{self, Listening};
use crate::control::rollout::evidence::Trials;
use crate::control::settings::{desired, refusal, schedule};
use crate::registry::cabinets::{self, capabilities, rename};
use crate::registry::chain::Strand;
use crate::registry::findings::{self, FindingKind};
use crate::{Actor, Hub, Result};

/// After connecting, the retained messages must have stopped for this long before anybody is taken to be offline.
const SETTLE_MS: i64 = 3000;
/// How long the hub may be without its broker before every cabinet is shown as offline.
const CUT_OFF_MS: i64 = 30_000;
/// Missing retained messages are asked for in rounds that are small enough for a broker's default queue.
const ASK_EVERY_MS: i64 = 300;
const MAX_ASKED_AT_ONCE: usize = 500;
const ROLLOUTS_EVERY_MS: i64 = 500;
const ALERTS_EVERY_MS: i64 = 5000;
const SWEEP_EVERY_MS: i64 = 30_000;
const PRUNE_EVERY_MS: i64 = 6 * 60 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The broker is out of reach.
    CutOff,
    /// It takes its share of the batches.
    Following,
    /// It also keeps the cabinets' state, and runs settings, commands, schedules and rollouts.
    Leading,
}

#[derive(Debug)]
pub struct Engine {
    hub: Hub,
    standing: Standing,
    since_ms: i64,
    contacts: HashMap<Name, Contact>,
    /// When a retained message last arrived, or the last round of them was asked for.
    retained_ms: i64,
    /// When each duty that is not for every turn was last done. A sweep ends the settling.
    swept_ms: Option<i64>,
    rolled_ms: Option<i64>,
    pruned_ms: Option<i64>,
    watched_ms: Option<i64>,
    /// The last cabinet whose uncounted entries have been looked at again, or `None` when all have been.
    recounted: Option<i64>,
}

impl Engine {
    /// One for each connection to the broker, since what an earlier one said may no longer hold.
    pub fn new(hub: Hub, standing: Standing) -> Self {
        hub.set_connected(standing != Standing::CutOff);
        let since_ms = hub.db().now();
        Self {
            hub,
            standing,
            since_ms,
            contacts: HashMap::new(),
            retained_ms: since_ms,
            swept_ms: None,
            rolled_ms: None,
            pruned_ms: None,
            watched_ms: None,
            recounted: Some(0),
        }
    }

    /// Takes in some cabinets' news in one transaction. If that fails, each is tried alone, so that one cabinet's
    /// trouble is not the others'. An error means that the database itself is failing.
    pub fn absorb(&mut self, news: &[News]) -> Result<Vec<Outgoing>> {
        if news.is_empty() {
            return Ok(Vec::new());
        }
        if news.iter().any(|one| one.has_retained) {
            self.retained_ms = self.hub.db().now();
        }
        if let Ok(outgoing) = self.absorb_together(news) {
            return Ok(outgoing);
        }
        let mut outgoing = Vec::new();
        for one in news {
            // A cabinet is blamed only for failing twice, with a database that worked in between.
            let alone = std::slice::from_ref(one);
            let tried = match self.absorb_together(alone) {
                Err(_) => self.hub.db().ingest(Ring::load).map(|_| self.absorb_together(alone))?,
                stored => stored,
            };
            match tried {
                Ok(more) => outgoing.extend(more),
                Err(error) => self.hub.db().write(|tx| {
                    let Ok(known) = cabinets::find(tx, &Actor::hub(), one.cabinet.as_str()) else { return Err(error) };
                    let detail = format!("its messages could not be stored: {error}");
                    findings::note(tx, known.number, FindingKind::BadMessage, "store", &detail)
                })?,
            }
        }
        Ok(outgoing)
    }

    fn absorb_together(&mut self, news: &[News]) -> Result<Vec<Outgoing>> {
        // What the hub remembers changes only if the transaction commits.
        let mut contacts = Vec::with_capacity(news.len());
        let outgoing = self.hub.db().ingest(|tx| {
            let mut post = Post::new(tx, self.hub.fleet())?;
            let mut by_id: HashMap<_, _> = news.iter().map(|news| (&news.cabinet, news)).collect();
            let mut rows = Stored::lock(tx, by_id.keys().map(ToString::to_string).collect())?;
            if rows.len() < by_id.len() {
                let mut strangers = by_id.clone();
                rows.iter().for_each(|row| _ = strangers.remove(&row.id));
                // Noise on a topic is not a cabinet.
                strangers.retain(|_, news| news.presence.is_some() || news.batch.is_some() || news.report.is_some());
                for (old, cabinet, new) in rename::former_ids(tx, strangers.keys().map(ToString::to_string).collect())?
                {
                    if strangers.remove(&old).is_some_and(|news| news.batch.is_some()) {
                        rename::note_use_of_former_id(tx, cabinet, &old, &new)?;
                    }
                }
                let strangers: Vec<_> = strangers.into_keys().map(ToString::to_string).collect();
                cabinets::admit(tx, strangers.clone())?;
                rows.extend(Stored::lock(tx, strangers)?);
            }
            let needs_strands =
                |row: &&Stored| by_id.get(&row.id).is_some_and(|news| news.batch.is_some() || news.presence.is_some());
            let mut strands = Strand::of(tx, rows.iter().filter(needs_strands).map(|row| row.number).collect())?;
            let has_batch = |row: &&Stored| by_id.get(&row.id).is_some_and(|news| news.batch.is_some());
            let mut rollup = Rollup::new(tx, rows.iter().filter(has_batch).map(|row| row.number).collect())?;
            let trials = Trials::load(tx, rows.iter().filter(has_batch).map(|row| row.number).collect())?;
            let newest = rows.iter().filter(has_batch).filter_map(|row| Some(strands.get(&row.number)?.last()?.number));
            let books = Strand::books_of(tx, newest.collect())?;
            let mut starts = Starts::load(tx, news.iter().filter_map(|news| news.batch.as_ref()))?;
            for stored in rows.into_iter().filter(|row| !row.revoked) {
                let Some(news) = by_id.remove(&stored.id) else { continue };
                let mut contact = self.contacts.get(&stored.id).cloned().unwrap_or_default();
                let (strands, is_leading) =
                    (strands.remove(&stored.number).unwrap_or_default(), self.standing == Standing::Leading);
                Visit {
                    stored,
                    strands,
                    books: &books,
                    starts: &mut starts,
                    contact: &mut contact,
                    post: &mut post,
                    rollup: &mut rollup,
                    trials: &trials,
                    is_leading,
                }
                .take(tx, news)?;
                contacts.push((news.cabinet.clone(), contact));
            }
            rollup.write(tx)?;
            Ok(post.outgoing)
        })?;
        self.contacts.extend(contacts);
        Ok(outgoing)
    }

    /// The leading hub's duties. `is_caught_up` says that no mail waits. Also returns whether there is more to do now.
    pub fn attend(&mut self, is_caught_up: bool) -> Result<(Vec<Outgoing>, bool)> {
        let now = self.hub.db().now();
        let is_due = |last: Option<i64>, every_ms| last.is_none_or(|last| !(0..every_ms).contains(&(now - last)));
        let settle_ms = if self.standing == Standing::CutOff { CUT_OFF_MS } else { SETTLE_MS };
        let is_settled = self.swept_ms.is_some() || (is_caught_up && is_due(Some(self.retained_ms), settle_ms));
        let sweeps = is_settled && is_due(self.swept_ms, SWEEP_EVERY_MS);
        // A cabinet's silence says nothing while it is the hub that cannot hear.
        let rolls = is_settled && self.standing == Standing::Leading && is_due(self.rolled_ms, ROLLOUTS_EVERY_MS);
        let watches = is_settled && self.standing == Standing::Leading && is_due(self.watched_ms, ALERTS_EVERY_MS);
        let prunes = is_due(self.pruned_ms, PRUNE_EVERY_MS);
        // Before the rest, whose messages a failure here would otherwise lose; and not tried again at once if it fails.
        if watches {
            self.watched_ms = Some(now);
            conditions::look(self.hub.db(), self.since_ms)?;
        }
        self.recount_next()?;
        let (mut outgoing, has_more, gone) = self.hub.db().write(|tx| {
            let (mut post, mut has_more, mut gone) = (Post::new(tx, self.hub.fleet())?, false, Vec::new());
            if sweeps {
                notices::trim(tx)?;
                gone = duties::sweep(tx, self.since_ms, |id| {
                    self.contacts.get(id).is_some_and(|contact| contact.is_online(now))
                })?;
                // Its status may only have been lost in the rush at the start.
                gone.iter().filter(|(_, is_silent)| !is_silent).for_each(|(id, _)| post.ask_again(id));
            }
            if prunes {
                duties::prune(tx)?;
                conditions::prune(tx)?;
                capabilities::prune(tx)?;
                copies::note_double_counts(tx)?;
            }
            schedule::keep_time(tx)?;
            // This comes first, since a cabinet that was rolled back refuses the keys that it has lost.
            desired::follow_capabilities(tx)?;
            refusal::follow_up(tx, &self.hub)?;
            if rolls {
                let has_heard =
                    |id: &str| id.parse().is_ok_and(|id: Name| self.contacts.get(&id).is_some_and(|it| it.was_online));
                advance::step_all(tx, &Listening { since_ms: self.since_ms, has_heard: &has_heard })?;
            }
            if self.standing == Standing::Leading {
                if sweeps {
                    duties::nag(tx, &mut post)?;
                }
                has_more = duties::publish_settings(tx, &mut post)?;
                delivery::send_due(tx, &mut post)?;
            }
            Ok((post.outgoing, has_more, gone))
        })?;
        gone.iter().for_each(|(id, _)| _ = self.contacts.remove(id));
        if is_settled
            && is_caught_up
            && self.standing == Standing::Leading
            && is_due(Some(self.retained_ms), ASK_EVERY_MS)
        {
            self.retained_ms = now;
            let missing = self.contacts.iter_mut().filter_map(|(id, contact)| contact.asks_now(now).then_some(id));
            outgoing.extend(missing.take(MAX_ASKED_AT_ONCE).cloned().map(Outgoing::AskAgain));
        }
        for (last, was_done) in
            [(&mut self.swept_ms, sweeps), (&mut self.rolled_ms, rolls), (&mut self.pruned_ms, prunes)]
        {
            *last = if was_done { Some(now) } else { *last };
        }
        Ok((outgoing, has_more || self.recounted.is_some()))
    }

    /// Counts one cabinet's entries that another version of the hub could not read. A failure there leaves that cabinet
    /// for the next start, and does not hold up the others.
    fn recount_next(&mut self) -> Result<()> {
        let Some(after) = self.recounted else { return Ok(()) };
        self.recounted = self.hub.db().read(|tx| recount::next_cabinet(tx, after))?;
        if let Some(cabinet) = self.recounted
            && let Err(error) = self.hub.db().write(|tx| recount::run(tx, cabinet))
        {
            tracing::warn!("the stored entries of cabinet number {cabinet} could not be counted again: {error}");
        }
        Ok(())
    }
}
