//! When each stored entry happened, and so at which site.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Place;

use clawfleet_protocol::entry::Envelope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::History;
use crate::auth::scope;
use crate::registry::chain::EntryChain;
use crate::registry::entry_time::{self, Boot};
use crate::store::db::Tx;
use crate::store::entries;
use crate::{Actor, Result};

/// How an entry's time is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    Synced,
    /// From its uptime, and another entry of its boot whose clock was synced.
    Placed,
    /// No clock in its boot has been synced.
    Unsure,
}

/// The boots that have been looked up.
#[derive(Debug, Default)]
pub struct EntryTimes(HashMap<(i64, u64), Boot>);

impl EntryTimes {
    pub fn date(&mut self, tx: &mut Tx, chain: i64, envelope: &Envelope) -> Result<(i64, Timing)> {
        if let Some(time_ms) = entry_time::own_time(envelope, tx.now) {
            return Ok((time_ms, Timing::Synced));
        }
        let boot = match self.0.entry((chain, envelope.boot)) {
            Place::Occupied(known) => known.into_mut(),
            Place::Vacant(new) => new.insert(Boot::load(tx, chain, envelope.boot)?),
        };
        let placed = boot.time_at(entry_time::uptime_ms(envelope), tx.now).map(|time_ms| (time_ms, Timing::Placed));
        Ok(placed.unwrap_or_else(|| (boot.guess(envelope, tx.now), Timing::Unsure)))
    }

    /// The place just after the last entry at or before a time. Entries are in order of time, so it halves the span.
    pub fn seek(&mut self, tx: &mut Tx, chains: &[EntryChain], until_ms: i64) -> Result<(i64, u64)> {
        for chain in chains.iter().rev() {
            let (mut low, mut high) = (chain.first_seq, chain.last.seq + 1);
            // Its first entry rules out a whole chain in one step.
            let mut probe = low;
            while low < high {
                let (_, line) = entries::page_from(tx, chain.number, probe, probe)?.pop().unwrap_or_default();
                let envelope = serde_json::from_str(&line)?;
                let is_later = self.date(tx, chain.number, &envelope)?.0 > until_ms;
                (low, high) = if is_later { (low, probe) } else { (probe + 1, high) };
                probe = low.midpoint(high);
            }
            if low > chain.first_seq {
                return Ok((chain.number, low));
            }
        }
        Ok((0, 0))
    }
}

/// Says which of a cabinet's entries somebody may see.
#[derive(Debug)]
pub struct EntryFilter<'a> {
    by: &'a Actor,
    /// `None` if all of them are visible to the actor.
    history: Option<History>,
    entry_times: EntryTimes,
}

impl<'a> EntryFilter<'a> {
    pub fn new(tx: &mut Tx, by: &'a Actor, cabinet: i64) -> Result<Self> {
        let is_needed = scope::is_partly_hidden(tx, by, cabinet)?;
        let history = if is_needed { History::of(tx, &[cabinet])?.0.remove(&cabinet) } else { None };
        Ok(Self { by, history, entry_times: EntryTimes::default() })
    }

    pub fn shows(&mut self, tx: &mut Tx, chain: i64, line: &str) -> Result<bool> {
        let Some(history) = &self.history else { return Ok(true) };
        // These two kinds carry totals from before their own time.
        let has_totals = [r#""kind":"restore""#, r#""kind":"collection""#].iter().any(|kind| line.contains(kind));
        let (time_ms, _) = self.entry_times.date(tx, chain, &serde_json::from_str(line)?)?;
        Ok(!has_totals && self.by.sees_either(Some(history.site(time_ms)), Some(history.owner(time_ms))))
    }
}
