//! Entries that are newer than the hub. They are stored and acknowledged, and counted once the hub has been upgraded.
//!
//! One such entry can change what later entries add: a game's end counts only if its start was read. So a recount folds
//! the ledger twice, without those entries and with them, and adds the difference to the sums.

use std::collections::{BTreeSet, HashMap};

use clawfleet_language::{Message, message};
use clawfleet_protocol::books::{Books, Totals};
use clawfleet_protocol::event::{Basis, End, Event, Interruption};
use clawfleet_protocol::maybe_known::MaybeKnown;

use super::copies;
use super::rollup::Rollup;
use crate::accounting::counted::{Counted, count, is_plausible};
use crate::control::commands::delivery;
use crate::registry::chain::EntryChain;
use crate::registry::findings::{self, FindingKind};
use crate::registry::sums::Sums;
use crate::store::db::{Json, Tx};
use crate::{Result, params};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const FINDING: &str = "newer entry";
/// Entries in memory at once.
const CHUNK: u64 = 1000;
const RELEASE_0_1: &str = "0.1.0";

/// The uncounted entries of one chain.
#[derive(Debug, Default)]
struct Uncounted {
    seqs: BTreeSet<u64>,
    /// Release 0.1.0 took the entries up to this one, and did not record which of them it could not read.
    unrecorded_until: u64,
}

impl Uncounted {
    fn first(&self) -> Option<u64> {
        if self.unrecorded_until > 0 { Some(1) } else { self.seqs.first().copied() }
    }

    fn has(&self, seq: u64, event: &Event) -> bool {
        self.seqs.contains(&seq) || (seq <= self.unrecorded_until && !was_readable_by_release_0_1(event))
    }
}

/// Records that this hub could not read these entries.
pub fn remember(tx: &mut Tx, cabinet: i64, chain: i64, seqs: &[u64]) -> Result<()> {
    let Some(last) = seqs.last() else { return Ok(()) };
    store(tx, cabinet, chain, seqs)?;
    findings::note(tx, cabinet, FindingKind::BadMessage, FINDING, &detail(*last))
}

fn detail(seq: u64) -> Message {
    message!("hub-entry-seq-newer-than", seq)
}

fn store(tx: &mut Tx, cabinet: i64, chain: i64, seqs: &[u64]) -> Result<()> {
    let rows = seqs.iter().map(|seq| params![cabinet, chain, *seq, VERSION]).collect();
    tx.insert("uncounted (cabinet, strand, seq, software)", rows, "")
}

/// The next cabinet after number `after` that has entries which another version of the hub could not read.
pub fn next_cabinet(tx: &mut Tx, after: i64) -> Result<Option<i64>> {
    tx.one("SELECT MIN(cabinet) FROM uncounted WHERE cabinet > $1 AND software <> $2", params![after, VERSION])
}

/// Counts those of a cabinet's uncounted entries that this version can read.
pub fn run(tx: &mut Tx, cabinet: i64) -> Result<()> {
    let mut uncounted: HashMap<i64, Uncounted> = HashMap::new();
    let sql = "SELECT strand, seq, software FROM uncounted WHERE cabinet = $1";
    for (chain, seq, software) in tx.all::<(i64, u64, String)>(sql, params![cabinet])? {
        let of_chain = uncounted.entry(chain).or_default();
        if software == RELEASE_0_1 { of_chain.unrecorded_until = seq } else { _ = of_chain.seqs.insert(seq) }
    }
    let was_on_release_0_1 = uncounted.values().any(|of_chain| of_chain.unrecorded_until > 0);
    tx.queue("DELETE FROM uncounted WHERE cabinet = $1", params![cabinet])?;
    let Json(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet])?;
    let mut recount =
        Recount { cabinet, sums, rollup: Rollup::new(tx, vec![cabinet])?, changed: Vec::new(), has_absurd: false };
    for chain in EntryChain::of(tx, vec![cabinet])?.remove(&cabinet).unwrap_or_default() {
        recount.chain(tx, chain, &uncounted.remove(&chain.number).unwrap_or_default())?;
    }
    match tx.one::<Option<u64>>("SELECT MAX(seq) FROM uncounted WHERE cabinet = $1", params![cabinet])? {
        Some(seq) => findings::note_once(tx, cabinet, FindingKind::BadMessage, FINDING, &detail(seq))?,
        None => findings::close(tx, cabinet, FindingKind::BadMessage, FINDING)?,
    }
    // Release 0.1.0 had one finding for entries that were newer and for those that were absurd.
    if was_on_release_0_1 && !recount.has_absurd {
        findings::close(tx, cabinet, FindingKind::BadMessage, "entry")?;
    }
    tx.queue("UPDATE cabinets SET sums = $2 WHERE number = $1", params![cabinet, Json(recount.sums)])?;
    recount.rollup.write(tx)
}

struct Recount {
    cabinet: i64,
    sums: Sums,
    rollup: Rollup,
    /// The chains whose books have been folded again.
    changed: Vec<EntryChain>,
    has_absurd: bool,
}

impl Recount {
    fn chain(&mut self, tx: &mut Tx, chain: EntryChain, uncounted: &Uncounted) -> Result<()> {
        let new_opening = self.new_opening(tx, chain)?;
        let Some(from) = new_opening.as_ref().map(|_| chain.first_seq).or(uncounted.first()) else { return Ok(()) };
        let (marked, mut old) = chain.last_mark(tx, from.max(chain.first_seq) - 1)?;
        if let Some(books) = &new_opening {
            chain.store_books(tx, marked, books)?;
        }
        let (mut new, mut unread) = (new_opening.unwrap_or_else(|| old.clone()), Vec::new());
        for first in (marked + 1..=chain.last.seq).step_by(CHUNK as usize) {
            let mut entries = Vec::new();
            chain.visit(tx, first, first + CHUNK - 1, |entry| entries.push(entry))?;
            for entry in &entries {
                match entry.event() {
                    Ok(event) => {
                        let was_unread = uncounted.has(entry.seq(), &event);
                        let before = if was_unread { Totals::default() } else { count(&mut old, entry, &event).added };
                        self.add(tx, chain, count(&mut new, entry, &event), &before, was_unread)?;
                    }
                    Err(_) => {
                        new.fold(entry);
                        unread.push(entry.seq());
                    }
                }
                chain.mark(tx, entry.seq(), &new)?;
            }
        }
        // Entries before the mark are all counted, or else the fold would have begun earlier.
        store(tx, self.cabinet, chain.number, &unread)?;
        self.changed.push(chain);
        chain.extend(tx, chain.last, new)
    }

    /// The books before a chain's first entry, if it goes on from a chain whose books have changed.
    fn new_opening(&self, tx: &mut Tx, chain: EntryChain) -> Result<Option<Books>> {
        let (seq, mut prev) = (chain.first_seq - 1, None);
        chain.visit(tx, seq + 1, seq + 1, |first| prev = Some(first.envelope().prev))?;
        for parent in self.changed.iter().filter(|parent| (parent.first_seq..=parent.last.seq).contains(&seq)) {
            if parent.hashes(tx, seq, seq)?.pop() == prev {
                return parent.books_after(tx, seq).map(Some);
            }
        }
        Ok(None)
    }

    /// Adds what an entry counts now, beyond what it counted `before`.
    fn add(&mut self, tx: &mut Tx, chain: EntryChain, now: Counted, before: &Totals, was_unread: bool) -> Result<()> {
        if !is_plausible(&now.added) {
            self.has_absurd = true;
            return Ok(());
        }
        if was_unread {
            delivery::take_entry(tx, self.cabinet, chain.last.epoch, now.event)?;
        }
        let more = Counted { added: now.added.since(before), ..now };
        // Release 0.1.0 may have stored this entry under another id first.
        if more.added == Totals::default()
            || copies::holder(tx, self.cabinet, more.entry.position())?
                .is_some_and(|(_, first)| first.number < chain.number)
        {
            return Ok(());
        }
        self.sums.add(&more.added, more.currency);
        self.rollup.take_recounted(tx, self.cabinet, chain.number, &mut self.sums.tally, &more)
    }
}

/// Only the entries that add to the sums need
/// an exact answer: the books come out the same however the others are judged.
///
/// A version that adds such a kind of entry, or a name in one, must make this return false for it.
fn was_readable_by_release_0_1(event: &Event) -> bool {
    match event {
        Event::Money { input, .. } | Event::Rejected { input, .. } => matches!(input, MaybeKnown::Known(_)),
        Event::Start(start) => start.basis != Basis::Unknown,
        Event::End(End { interrupted, .. }) => *interrupted != Some(Interruption::Unknown),
        Event::Games { .. } => false,
        _ => true,
    }
}
