//! Reads each cabinet's new entries into its history. This is a duty of the leading hub, so ingest pays nothing for it.

use clawfleet_language::Message;

use super::history::{History, Part};
use crate::accounting::reports::EntryTimes;
use crate::registry::chain::EntryChain;
use crate::store::db::{Json, Tx};
use crate::{Result, params};

/// A cabinet is due once it has this many entries that have not been read. That is 20 to 33 games.
const DUE_ENTRIES: u64 = 100;
/// One review reads no more entries than this, so that its transaction is short.
const MAX_ENTRIES: u64 = 1000;

/// The cabinets that have new entries, another site, another prize or a new chain.
pub fn due(tx: &mut Tx) -> Result<Vec<i64>> {
    tx.all(
        "SELECT c.number FROM cabinets c
         JOIN strands s ON s.number = (SELECT MAX(number) FROM strands WHERE cabinet = c.number)
         LEFT JOIN wear w ON w.cabinet = c.number LEFT JOIN upkeep u ON u.cabinet = c.number
         WHERE c.revoked = 0 AND c.mode = 'controller' AND (w.cabinet IS NULL OR w.strand <> s.number
            OR s.last_seq >= w.seq + $1 OR w.site <> COALESCE(c.site, 0) OR w.prize <> COALESCE(u.prize, ''))",
        params![DUE_ENTRIES],
    )
}

/// A cabinet's history, and the place in its ledger up to which the history has been read.
#[derive(Debug)]
pub(super) struct Stored {
    cabinet: i64,
    chain: i64,
    seq: u64,
    site: i64,
    prize: String,
    pub history: History,
}

impl Stored {
    pub fn load(tx: &mut Tx, cabinet: i64) -> Result<Self> {
        let sql = "SELECT COALESCE(c.site, 0), COALESCE(u.prize, '') FROM cabinets c
                   LEFT JOIN upkeep u ON u.cabinet = c.number WHERE c.number = $1";
        let (site, prize): (i64, String) = tx.one(sql, params![cabinet])?;
        let sql = "SELECT strand, seq, history FROM wear WHERE cabinet = $1";
        let row: Option<(i64, u64, Json<History>)> = tx.optional(sql, params![cabinet])?;
        let (chain, seq, Json(mut history)) = row.unwrap_or((0, 0, Json(History::default())));
        let before: Option<(i64, String)> =
            tx.optional("SELECT site, prize FROM wear WHERE cabinet = $1", params![cabinet])?;
        if before.is_some_and(|before| before != (site, prize.clone())) {
            // Other players or another prize have another hit rate.
            history.start_again(Part::Coil, tx.now);
            // The hoist then lifts from another pile. A hoist that is known to drag keeps its alert.
            if !history.records[Part::MotorZ as usize].is_worn {
                history.start_again(Part::MotorZ, tx.now);
            }
        }
        Ok(Self { cabinet, chain, seq, site, prize, history })
    }

    pub fn save(&self, tx: &mut Tx) -> Result<()> {
        let Self { cabinet, chain, seq, site, prize, history } = self;
        tx.queue(
            "INSERT INTO wear (cabinet, strand, seq, site, prize, worn, history) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (cabinet) DO UPDATE SET strand = $2, seq = $3, site = $4, prize = $5, worn = $6, history = $7",
            params![cabinet, chain, *seq, site, prize, Json(history.worn()), Json(history)],
        )
    }
}

/// Reviews these cabinets, and returns those that still have entries to read.
pub fn run(tx: &mut Tx, cabinets: Vec<i64>) -> Result<Vec<i64>> {
    let mut unfinished = Vec::new();
    for (cabinet, chains) in EntryChain::of(tx, cabinets)? {
        let (Some(chain), mut stored) = (chains.last(), Stored::load(tx, cabinet)?) else { continue };
        if stored.chain == chain.number {
            let until = chain.last.seq.min(stored.seq + MAX_ENTRIES);
            let (mut entries, mut times) = (Vec::new(), EntryTimes::default());
            chain.visit(tx, stored.seq + 1, until, |entry| entries.push(entry))?;
            for entry in entries {
                let (time_ms, _) = times.date(tx, chain.number, entry.envelope())?;
                entry.event().into_iter().for_each(|event| stored.history.take(&event, time_ms));
            }
            stored.seq = until;
        } else {
            // The hub cannot tell which prizes or repairs the older entries had, so it begins at the newest.
            stored.history.continue_with(chain.books(tx)?.settings());
            (stored.chain, stored.seq) = (chain.number, chain.last.seq);
        }
        unfinished.extend((stored.seq < chain.last.seq).then_some(cabinet));
        stored.save(tx)?;
    }
    Ok(unfinished)
}

/// Each part in the fleet that needs service, with its cabinet and the text of its alert.
pub fn worn_parts(tx: &mut Tx) -> Result<Vec<(i64, Part, Message)>> {
    let sql = "SELECT w.cabinet, CASE WHEN w.site = COALESCE(c.site, 0) THEN 0 ELSE 1 END, w.worn
               FROM wear w JOIN cabinets c ON c.number = w.cabinet
               WHERE w.worn <> '[]' AND c.revoked = 0 AND c.mode = 'controller'";
    let mut parts = Vec::new();
    for (cabinet, has_moved, Json(worn)) in tx.all::<(i64, bool, Json<Vec<(Part, Message)>>)>(sql, params![])? {
        // The next review forgets the old site's hit rate. Until then, it must not open an alert at the new site.
        let shown = worn.into_iter().filter(|(part, _)| !(has_moved && *part == Part::Coil));
        parts.extend(shown.map(|(part, cause)| (cabinet, part, cause)));
    }
    Ok(parts)
}
