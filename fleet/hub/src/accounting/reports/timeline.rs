//! One cabinet's entries in order, with the time that each really happened.

use clawfleet_language::Message;
use clawfleet_protocol::entry::Envelope;
use clawfleet_protocol::event::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dating::{EntryFilter, EntryTimes, Timing};
use crate::registry::cabinets;
use crate::registry::calendar::Zones;
use crate::registry::chain::EntryChain;
use crate::request::operation::page;
use crate::store::db::Tx;
use crate::store::entries::{self, Kinds};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, text};

/// An entry may have 32 KiB.
const MAX_MOMENTS: u32 = 1000;
/// The timeline leaves these out, unless they are asked for.
const ROUTINE_KINDS: [&str; 3] = ["meter", "drop", "observing"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub seq: u64,
    pub time_ms: i64,
    pub timing: Timing,
    pub kind: String,
    /// What happened, in English.
    pub text: String,
    /// The entry as the cabinet wrote it.
    pub entry: Value,
}

impl Moment {
    /// `None` for a kind that is newer than this program.
    pub fn event(&self) -> Option<Event> {
        serde_json::from_value(self.entry.clone()).ok()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// That of the cabinet's site.
    pub time_zone: String,
    pub moments: Vec<Moment>,
    /// The `before` for the page of older entries; absent if there are none.
    pub older: Option<String>,
}

/// A cabinet's entries, newest first: coins, rejected pulses, games with their grip, faults and changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetTimeline {
    pub cabinet: String,
    /// The `older` of the page before.
    pub before: Option<String>,
    /// Begin with the last entry at or before this time.
    pub until_ms: Option<i64>,
    /// Kinds of entry, as `money,rejected,start`. Unless given, all but `meter`, `drop` and `observing`.
    pub kinds: Option<String>,
    /// Up to 1,000.
    pub limit: Option<u32>,
}

impl Operation for GetTimeline {
    type Output = Timeline;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/timeline", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Timeline> {
        let (known, limit) = (cabinets::find(tx, by, &self.cabinet)?, page(self.limit)?.min(MAX_MOMENTS) as usize);
        let chains = EntryChain::of(tx, vec![known.number])?.remove(&known.number).unwrap_or_default();
        let mut entry_times = EntryTimes::default();
        let (last_chain, before) = match (&self.before, self.until_ms) {
            (Some(cursor), _) => (cursor.split_once('-'))
                .and_then(|(chain, seq)| Some((chain.parse().ok()?, seq.parse().ok()?)))
                .ok_or_else(|| {
                    Error::invalid("before", Message::untranslated("before must be the `older` of a page"))
                })?,
            (None, Some(until_ms)) => entry_times.seek(tx, &chains, until_ms)?,
            (None, None) => (i64::MAX, u64::MAX),
        };
        let kinds = text::line("kinds", self.kinds.as_deref().unwrap_or_default())?;
        let kinds: Vec<_> = kinds.split(',').map(|kind| kind.trim().to_owned()).filter(|it| !it.is_empty()).collect();
        let kinds =
            if kinds.is_empty() { Kinds::AllBut(ROUTINE_KINDS.map(str::to_owned).into()) } else { Kinds::Only(kinds) };
        let mut found: Vec<(i64, String)> = Vec::new();
        let mut filter = EntryFilter::new(tx, by, known.number)?;
        for chain in chains.iter().rev().filter(|chain| chain.number <= last_chain) {
            let mut before = if chain.number == last_chain { before } else { u64::MAX };
            while found.len() <= limit {
                let rows = entries::page_before(tx, chain.number, before, &kinds)?;
                let Some((oldest, ..)) = rows.last() else { break };
                before = *oldest;
                for (_, line) in rows {
                    found.extend(filter.shows(tx, chain.number, &line)?.then_some((chain.number, line)));
                }
            }
        }
        let time_zone = Zones::one(tx, known.site)?.iana_name().unwrap_or("UTC").to_owned();
        let (has_more, mut timeline) = (found.len() > limit, Timeline { time_zone, ..Timeline::default() });
        for (chain, line) in found.into_iter().take(limit) {
            let kind = entries::kind(&line).to_owned();
            let envelope: Envelope = serde_json::from_str(&line)?;
            let (time_ms, timing) = entry_times.date(tx, chain, &envelope)?;
            let told = serde_json::from_str::<Event>(&line).map_or_else(|_| kind.clone(), |event| event.to_string());
            // The envelope's reader skips what is too deep or too large to be a value.
            let (text, entry) = (text::detail(&told), serde_json::from_str(&line).unwrap_or_default());
            timeline.older = has_more.then(|| format!("{chain}-{}", envelope.seq));
            timeline.moments.push(Moment { seq: envelope.seq, time_ms, timing, kind, text, entry });
        }
        Ok(timeline)
    }
}
