//! One ledger under two ids: a cabinet's id was changed, or its used SD card was copied to another cabinet.
//!
//! An entry's hash covers its epoch and all the entries before it, so equal hashes mean one and the same event. The
//! hub counts it for the id that sent it first.

use std::collections::HashSet;

use clawfleet_language::message;
use clawfleet_protocol::entry::{Entry, Epoch, Position};
use clawfleet_protocol::topic::Name;

use super::batch::Checked;
use crate::registry::chain::EntryChain;
use crate::registry::findings::{self, FindingKind};
use crate::store::db::{Tx, from_row};
use crate::store::entries;
use crate::{Result, params};

/// Where the chains of some epochs begin, whichever cabinet has them.
#[derive(Debug, Default)]
pub struct Starts(HashSet<(Epoch, u64)>);

impl Starts {
    pub fn load<'a>(tx: &mut Tx, batches: impl Iterator<Item = &'a Checked>) -> Result<Self> {
        let firsts = batches.filter_map(|batch| batch.entries.first());
        let epochs: Vec<String> = firsts.map(|(entry, _)| entry.envelope().epoch.to_string()).collect();
        if epochs.is_empty() {
            return Ok(Self::default());
        }
        let starts = tx.all("SELECT epoch, first_seq FROM strands WHERE epoch IN LIST($1)", params![epochs])?;
        Ok(Self(HashSet::from_iter(starts)))
    }

    pub fn add(&mut self, first: &Entry) {
        self.0.insert((first.envelope().epoch, first.seq()));
    }

    pub fn has(&self, entry: &Entry) -> bool {
        self.0.contains(&(entry.envelope().epoch, entry.seq()))
    }
}

/// The first cabinet other than `cabinet` that has sent this entry, and the chain that has it.
pub fn holder(
    tx: &mut Tx,
    cabinet: i64,
    Position { epoch, seq, hash }: Position,
) -> Result<Option<(Name, EntryChain)>> {
    let others: Vec<(Name, EntryChain)> = tx.all(
        "SELECT c.id, s.number, s.card, s.first_seq, s.epoch, s.last_seq, s.last_hash
         FROM strands s JOIN cabinets c ON c.number = s.cabinet
         WHERE s.epoch = $2 AND s.cabinet <> $1 AND $3 BETWEEN s.first_seq AND s.last_seq ORDER BY s.number",
        params![cabinet, epoch, seq],
    )?;
    for (id, chain) in others {
        if chain.hashes(tx, seq, seq)? == [hash] {
            return Ok(Some((id, chain)));
        }
    }
    Ok(None)
}

/// The ledger of `cabinet` goes on from entry `seq` of the cabinet `other`.
pub fn note_shared_start(tx: &mut Tx, cabinet: i64, other: &Name, seq: u64) -> Result<()> {
    let detail = message!("hub-ledger-other-up-to", other, seq);
    findings::note(tx, cabinet, FindingKind::Fork, &format!("shared with {other}"), &detail)
}

/// The first entry of a chain.
struct ChainStart {
    chain: i64,
    cabinet: i64,
    epoch: Epoch,
    first_seq: u64,
}

from_row!(ChainStart { chain, cabinet, epoch, first_seq });

/// Reports the entries that are counted under two ids all the same. Release 0.1.0 stored them so, and two hubs may if
/// they take both copies at the same moment.
pub fn note_double_counts(tx: &mut Tx) -> Result<()> {
    // Two chains that share an entry also share the first entry of the one that begins later.
    let doubles: Vec<ChainStart> = tx.all(
        "SELECT s.number AS chain, s.cabinet, s.epoch, s.first_seq FROM strands s
         WHERE s.epoch IN (SELECT epoch FROM strands GROUP BY epoch HAVING MIN(cabinet) <> MAX(cabinet))
         ORDER BY s.number",
        params![],
    )?;
    for ChainStart { chain, cabinet, epoch, first_seq: seq } in doubles {
        let (_, line) = entries::page_from(tx, chain, seq, seq)?.pop().unwrap_or_default();
        let Ok(first) = Entry::parse(line.as_bytes()) else { continue };
        let Some((other, original)) = holder(tx, cabinet, first.position())? else { continue };
        if original.number < chain || original.first_seq < seq {
            let detail = message!("hub-entries-epoch-epoch-from", epoch, seq, other);
            findings::note_once(tx, cabinet, FindingKind::Fork, &format!("counted with {other}"), &detail)?;
        }
    }
    Ok(())
}
