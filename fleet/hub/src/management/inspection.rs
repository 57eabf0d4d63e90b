//! What an inspector's bundle must hold. The hub only signs that; the games are derived on the inspector's computer.

use clawfleet_language::message;
use clawfleet_protocol::audit::{BUNDLE_FORMAT, Manifest, Segment};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::reports::EntryTimes;
use crate::control::key_ring::KeyRing;
use crate::registry::cabinets;
use crate::registry::calendar::{Day, Zones};
use crate::registry::chain::EntryChain;
use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SignedManifest {
    /// The text of the bundle's `manifest.json`.
    pub manifest: String,
    /// For each of its segments, the `after` with which the cabinet's entries begin there.
    pub cursors: Vec<String>,
}

/// The manifest of an audit bundle: the entries of some days, and the books before them, signed with the fleet's key.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetManifest {
    pub cabinet: String,
    /// The first day, as `2027-01-31`, by the clock of the cabinet's present site. Its first entry, unless given.
    pub from: Option<String>,
    /// The last day. Its newest entry, unless given.
    pub to: Option<String>,
}

impl Operation for GetManifest {
    type Output = SignedManifest;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/manifest", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<SignedManifest> {
        let known = cabinets::find(tx, by, &self.cabinet)?;
        cabinets::require_whole_history(tx, by, &known, "the books of an audit")?;
        let day = |field, day: &Option<String>| day.as_deref().map(|day| Day::parse(field, day)).transpose();
        let (from, to) = (day("from", &self.from)?, day("to", &self.to)?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Error::invalid("to", message!("players-last-day-before-first")));
        }
        let (zones, site) = Zones::of_site(tx, known.site)?;
        let (mut times, mut segments, mut cursors) = (EntryTimes::default(), Vec::new(), Vec::new());
        for chain in EntryChain::of(tx, vec![known.number])?.remove(&known.number).unwrap_or_default() {
            let mut first_of = |day| times.seek(tx, &[chain], zones.start_ms(site, day) - 1).map(|(_, seq)| seq);
            let first_seq = from.map(&mut first_of).transpose()?.unwrap_or(0).max(chain.first_seq);
            let end_seq = to.map(|day| first_of(day.plus(1))).transpose()?.unwrap_or(chain.last.seq + 1);
            if first_seq < end_seq {
                segments.push(segment(tx, known.number, &chain, first_seq, end_seq - 1)?);
                cursors.push(format!("{}-{}", chain.number, first_seq - 1));
            }
        }
        let keys = KeyRing::load(tx)?;
        let manifest = Manifest {
            format: BUNDLE_FORMAT,
            fleet: hub.fleet().to_string(),
            cabinet: known.id.to_string(),
            from: from.map(|day| day.date().to_string()),
            to: to.map(|day| day.date().to_string()),
            time_zone: zones.at(site).iana_name().unwrap_or("UTC").to_owned(),
            made: jiff::Timestamp::from_second(tx.now / 1000).unwrap_or_default().to_string(),
            key: keys.newest().public(),
            segments,
        };
        Ok(SignedManifest { manifest: manifest.sign(keys.newest())?, cursors })
    }
}

fn segment(tx: &mut Tx, cabinet: i64, chain: &EntryChain, first_seq: u64, last_seq: u64) -> Result<Segment> {
    let mut last = chain.last;
    chain.visit(tx, last_seq, last_seq, |entry| last = entry.position())?;
    let sql = "SELECT COUNT(*) FROM findings WHERE cabinet = $1 AND kind = 'gap' AND subject = $2";
    let follows_gap = tx.one(sql, params![cabinet, format!("{}:{first_seq}", last.epoch)])?;
    Ok(Segment { first_seq, last, books: chain.books_after(tx, first_seq - 1)?, follows_gap })
}
