//! One cabinet's entries in order, with the time that each really happened.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Place;

use clawfleet_protocol::entry::Envelope;
use clawfleet_protocol::event::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::clock::{self, Boot};
use crate::calendar::Zones;
use crate::db::Tx;
use crate::ingest::Strand;
use crate::operation::page;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, cabinets, params, text};

/// An entry may have 32 KiB.
const MAX_MOMENTS: u32 = 1000;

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
    /// Kinds of entry, as `money,rejected,start`. Unless given, all but `meter` and `drop`.
    pub kinds: Option<String>,
    /// Up to 1,000.
    pub limit: Option<u32>,
}

impl Operation for GetTimeline {
    type Output = Timeline;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/timeline", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Timeline> {
        let (known, limit) = (cabinets::find(tx, by, &self.cabinet)?, page(self.limit)?.min(MAX_MOMENTS) as usize);
        let strands = Strand::of(tx, vec![known.number])?.remove(&known.number).unwrap_or_default();
        let mut dater = Dater::default();
        let (last_strand, before) = match (&self.before, self.until_ms) {
            (Some(cursor), _) => (cursor.split_once('-'))
                .and_then(|(strand, seq)| Some((strand.parse().ok()?, seq.parse().ok()?)))
                .ok_or_else(|| Error::invalid("before", "before must be the `older` of a page"))?,
            (None, Some(until_ms)) => dater.seek(tx, &strands, until_ms)?,
            (None, None) => (i64::MAX, u64::MAX),
        };
        let kinds = text::line("kinds", self.kinds.as_deref().unwrap_or_default())?;
        let kinds: Vec<_> = kinds.split(',').map(|kind| kind.trim().to_owned()).filter(|it| !it.is_empty()).collect();
        let mut found: Vec<(i64, String, String)> = Vec::new();
        for strand in strands.iter().rev().filter(|strand| strand.number <= last_strand) {
            let before = if strand.number == last_strand { before } else { u64::MAX };
            found.extend(tx.all(
                "SELECT strand, kind, line FROM entries WHERE strand = $1 AND seq < $2
                 AND (kind IN LIST($3) OR ($4 = 1 AND kind NOT IN ('meter', 'drop'))) ORDER BY seq DESC LIMIT $5",
                params![strand.number, before, kinds, kinds.is_empty(), (limit + 1 - found.len()) as u64],
            )?);
            if found.len() > limit {
                break;
            }
        }
        let time_zone = Zones::one(tx, known.site)?.iana_name().unwrap_or("UTC").to_owned();
        let (has_more, mut timeline) = (found.len() > limit, Timeline { time_zone, ..Timeline::default() });
        for (strand, kind, line) in found.into_iter().take(limit) {
            let envelope: Envelope = serde_json::from_str(&line)?;
            let (time_ms, timing) = dater.date(tx, strand, &envelope)?;
            let told = serde_json::from_str::<Event>(&line).map_or_else(|_| kind.clone(), |event| event.to_string());
            // The envelope's reader skips what is too deep or too large to be a value.
            let (text, entry) = (text::detail(&told), serde_json::from_str(&line).unwrap_or_default());
            timeline.older = has_more.then(|| format!("{strand}-{}", envelope.seq));
            timeline.moments.push(Moment { seq: envelope.seq, time_ms, timing, kind, text, entry });
        }
        Ok(timeline)
    }
}

/// The boots that have been looked up.
#[derive(Default)]
struct Dater(HashMap<(i64, u64), Boot>);

impl Dater {
    fn date(&mut self, tx: &mut Tx, strand: i64, envelope: &Envelope) -> Result<(i64, Timing)> {
        if let Some(time_ms) = clock::own_time(envelope, tx.now) {
            return Ok((time_ms, Timing::Synced));
        }
        let boot = match self.0.entry((strand, envelope.boot)) {
            Place::Occupied(known) => known.into_mut(),
            Place::Vacant(new) => new.insert(Boot::load(tx, strand, envelope.boot)?),
        };
        let placed = boot.time_at(clock::uptime_ms(envelope), tx.now).map(|time_ms| (time_ms, Timing::Placed));
        Ok(placed.unwrap_or_else(|| (boot.guess(envelope, tx.now), Timing::Unsure)))
    }

    /// The place just after the last entry at or before a time. Entries are in order of time, so it halves the span.
    fn seek(&mut self, tx: &mut Tx, strands: &[Strand], until_ms: i64) -> Result<(i64, u64)> {
        for strand in strands.iter().rev() {
            let (mut low, mut high) = (strand.first_seq, strand.last.seq + 1);
            // Its first entry rules out a whole strand in one step.
            let mut probe = low;
            while low < high {
                let sql = "SELECT line FROM entries WHERE strand = $1 AND seq = $2";
                let envelope = serde_json::from_str(&tx.one::<String>(sql, params![strand.number, probe])?)?;
                let is_later = self.date(tx, strand.number, &envelope)?.0 > until_ms;
                (low, high) = if is_later { (low, probe) } else { (probe + 1, high) };
                probe = low.midpoint(high);
            }
            if low > strand.first_seq {
                return Ok((strand.number, low));
            }
        }
        Ok((0, 0))
    }
}
