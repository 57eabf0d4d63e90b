//! Storing a cabinet's ledger. Each entry is stored once, its hash chain is checked, and no entry that a cabinet wrote
//! is turned away.
//!
//! Entries are kept in chains. A chain is an unbroken run of one epoch, and the database calls it a `strand`. A batch
//! is appended to the chain that it follows. If it follows none, the hub asks for the missing entries. If the cabinet
//! no longer has them, or the batch branches off, the hub begins a new chain and records a finding.
//!
//! - `batch` decodes a batch. `rollup` adds its entries to the sums for reports.
//! - `copies` detects one ledger that arrives under two ids. `recount` counts entries that an older hub could not read.
//! - `troubles` follows the faults and alerts that entries leave open.

mod batch;
pub(crate) mod copies;
pub(crate) mod recount;
mod rollup;
mod troubles;

use std::collections::HashMap;

pub(crate) use batch::Checked;
use clawfleet_language::{Message, message};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::{Entry, EntryHash, Epoch, Position};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Ack;
use copies::Starts;
pub(crate) use rollup::Rollup;
pub(crate) use troubles::Troubles;

use crate::accounting::counted::{Counted, count, is_plausible};
use crate::control::commands::{delivery, fault_check};
use crate::control::rollout::evidence::Trials;
use crate::control::rollout::orders;
use crate::registry::chain::EntryChain;
use crate::registry::findings::{self, FindingKind};
use crate::registry::sums::Sums;
use crate::store::db::Tx;
use crate::store::entries;
use crate::{Result, params, text};

/// A cabinet that has begun this many chains is broken or hostile, and gets no more.
const MAX_CHAINS: usize = 4096;
/// How often the hub asks for entries that a cabinet's status says it no longer has, since the answer brings a
/// checkpoint.
const MAX_ASKS: u32 = 8;

/// One cabinet's ledger as the hub holds it.
#[derive(Debug)]
pub(crate) struct Ledger<'a> {
    pub cabinet: i64,
    pub chains: Vec<EntryChain>,
    /// Some chains' books, read ahead for the whole transaction.
    pub books: &'a HashMap<i64, String>,
    pub starts: &'a mut Starts,
    pub sums: &'a mut Sums,
    pub rollup: &'a mut Rollup,
    pub trials: &'a Trials,
    /// It is set if the batch has new entries.
    pub troubles: &'a mut Option<Troubles>,
    /// The oldest entry that the cabinet's status says it has.
    pub oldest: Option<u64>,
    /// Batches in a row that could not be placed.
    pub asks: &'a mut u32,
}

/// The hub's position in an epoch, for a cabinet that has just connected.
pub(crate) fn position(chains: &[EntryChain], epoch: Epoch) -> Ack {
    let tip = chains.iter().map(|chain| chain.last).filter(|last| last.epoch == epoch).max_by_key(|last| last.seq);
    Ack { epoch, seq: tip.map_or(0, |tip| tip.seq), hash: tip.map(|tip| tip.hash) }
}

impl Ledger<'_> {
    /// Stores what is new in a batch, and returns the answer to send once that is committed.
    pub fn take(&mut self, tx: &mut Tx, batch: &Checked) -> Result<Option<Ack>> {
        let held = self.held(tx, batch)?;
        let is_held = |(entry, _): &&(Entry, _)| held.contains_key(&entry.position().hash);
        let skipped = batch.entries.iter().take_while(is_held).count();
        // Another cabinet may hold the entries from where a chain begins, so those wait for a batch of their own.
        let is_new =
            |(place, entry): &(usize, &(Entry, _))| !is_held(entry) && (*place == 0 || !self.starts.has(&entry.0));
        let mut count = batch.entries[skipped..].iter().enumerate().take_while(is_new).count();
        let new = &batch.entries[skipped..skipped + count];
        if let Some(copied) = self.held_under_another_id(tx, new)? {
            count = copied;
        } else if let Some((first, event)) = new.first() {
            let (chain, books) = match self.place(tx, batch, first, event.as_ref(), &held)? {
                Ok(placed) => placed,
                Err(answer) => return Ok(answer),
            };
            self.append(tx, chain, books, new)?;
        }
        *self.asks = 0;
        let last = batch.entries[..skipped + count].last().map(|(entry, _)| entry.position());
        Ok(last.map(|Position { epoch, seq, hash }| Ack { epoch, seq, hash: Some(hash) }))
    }

    /// The chain of each held entry that the batch could repeat or follow. Usually only a tip is, and nothing is read.
    fn held(&self, tx: &mut Tx, batch: &Checked) -> Result<HashMap<EntryHash, usize>> {
        let (first, last) = batch.span;
        let mut held = HashMap::new();
        for (index, chain) in self.chains.iter().enumerate() {
            if chain.last.seq + 1 == first {
                held.insert(chain.last.hash, index);
            } else if chain.first_seq <= last && chain.last.seq >= first {
                held.extend(chain.hashes(tx, first - 1, last)?.into_iter().map(|hash| (hash, index)));
            }
        }
        Ok(held)
    }

    /// How many of these entries another cabinet has already sent, if it has sent the first. They are acknowledged, but
    /// neither stored nor counted again.
    fn held_under_another_id(&self, tx: &mut Tx, new: &[(Entry, Option<Event>)]) -> Result<Option<usize>> {
        let Some((first, _)) = new.first() else { return Ok(None) };
        // Each entry is stored once. So if this cabinet has the one before, only a chain that begins here can have it.
        let follows_own = self.chains.iter().any(|chain| first.follows(&chain.last));
        if follows_own && !self.starts.has(first) {
            return Ok(None);
        }
        let Some((_, chain)) = copies::holder(tx, self.cabinet, first.position())? else { return Ok(None) };
        let theirs = chain.hashes(tx, first.seq(), first.seq() + new.len() as u64 - 1)?;
        Ok(Some(new.iter().zip(theirs).take_while(|((entry, _), hash)| entry.position().hash == *hash).count()))
    }

    /// The chain that `first` goes on the end of, and the books before it. Otherwise, what to answer instead.
    fn place(
        &mut self,
        tx: &mut Tx,
        batch: &Checked,
        first: &Entry,
        event: Option<&Event>,
        held: &HashMap<EntryHash, usize>,
    ) -> Result<Result<(EntryChain, Books), Option<Ack>>> {
        let (Position { epoch, seq, .. }, prev) = (first.position(), first.envelope().prev);
        let parent = held.get(&prev).map(|index| self.chains[*index]);
        if let Some(chain) = parent.filter(|chain| chain.last == Position { epoch, seq: seq - 1, hash: prev }) {
            let books = self.books.get(&chain.number).map(|books| serde_json::from_str(books)).transpose()?;
            return Ok(Ok((chain, books.map_or_else(|| chain.books(tx), Ok)?)));
        }
        if self.chains.len() >= MAX_CHAINS {
            let why = message!("hub-ledger-has-broken-or", most = MAX_CHAINS);
            return findings::note(tx, self.cabinet, FindingKind::BadMessage, "strands", &why).map(|()| Err(None));
        }
        let opening = if let Some(Event::Epoch { parent, reason }) = event { Some((*parent, reason)) } else { None };
        let wanted = opening.and_then(|(parent, _)| parent).map_or(epoch, |parent| parent.epoch);
        let before = Position { epoch: wanted, seq: seq - 1, hash: prev };
        let original = if parent.is_none() && seq > 1 { copies::holder(tx, self.cabinet, before)? } else { None };
        let (card, books) = match (parent.or(original.as_ref().map(|(_, chain)| *chain)), opening) {
            (Some(parent), _) => (parent.card, parent.books_after(tx, seq - 1)?),
            (None, Some((None, _))) => (epoch, Books::default()),
            (None, _) if seq == 1 => (epoch, Books::default()),
            (None, _) => {
                let checkpoint = batch.checkpoint.as_ref().filter(|checkpoint| checkpoint.after.seq == seq - 1);
                let is_gone = *self.asks >= MAX_ASKS && self.oldest.is_some_and(|oldest| oldest >= seq);
                if checkpoint.is_none() && !is_gone {
                    *self.asks += 1;
                    return Ok(Err(Some(self.rewind(wanted, seq))));
                }
                self.bridge(tx, wanted, first, checkpoint.map(|checkpoint| &checkpoint.books))?
            }
        };
        let subject = format!("{epoch}:{seq}");
        let overlaps =
            |chain: &EntryChain| chain.last.epoch == epoch && (chain.first_seq..=chain.last.seq).contains(&seq);
        if let Some((other, _)) = &original {
            copies::note_shared_start(tx, self.cabinet, other, seq - 1)?;
        } else if self.chains.iter().any(overlaps) {
            let detail = message!("hub-epoch-epoch-has-two", epoch, seq);
            findings::note(tx, self.cabinet, FindingKind::Fork, &subject, &detail)?;
        } else if let Some((named, reason)) = opening.filter(|_| !self.chains.is_empty()) {
            let lost = parent.map_or(0, |parent| parent.last.seq.saturating_sub(seq - 1));
            let detail = match named {
                None => message!("hub-new-sd-card-began", epoch).for_programs(format!(
                    "a new SD card began epoch {epoch}; `clawfleet replace` gives it what the old one held"
                )),
                Some(_) if lost == 0 => message!(
                    "hub-epoch-epoch-began-at",
                    epoch,
                    seq,
                    reason = Message::untranslated(text::detail(reason))
                ),
                Some(_) => message!(
                    "hub-epoch-epoch-began-at-entry",
                    epoch,
                    seq,
                    lost,
                    reason = Message::untranslated(text::detail(reason))
                ),
            };
            findings::note(tx, self.cabinet, FindingKind::NewEpoch, &subject, &detail)?;
        }
        self.starts.add(first);
        Ok(Ok((EntryChain::begin(tx, self.cabinet, card, first, &books)?, books)))
    }

    /// Asks for what comes before entry `seq`, which is in epoch `wanted`. It has no hash, since it claims nothing.
    fn rewind(&self, wanted: Epoch, seq: u64) -> Ack {
        let ours = position(&self.chains, wanted).seq;
        // If the hub holds that far and the entry still does not fit, they differ somewhere earlier.
        Ack { epoch: wanted, seq: if ours < seq - 1 { ours } else { 0 }, hash: None }
    }

    /// Records that the entries before `first` cannot be had. Returns its card, and the best books that there are.
    fn bridge(&self, tx: &mut Tx, wanted: Epoch, first: &Entry, checkpoint: Option<&Books>) -> Result<(Epoch, Books)> {
        let Position { epoch, seq, .. } = first.position();
        let earlier = || self.chains.iter().filter(|chain| chain.last.seq < seq);
        let before = earlier().rfind(|chain| chain.last.epoch == wanted).or_else(|| earlier().next_back());
        let known = before.map(|chain| chain.books(tx)).transpose()?.unwrap_or_default();
        let mut detail =
            message!("hub-entries-first-to-last", first = before.map_or(1, |chain| chain.last.seq + 1), last = seq - 1);
        if let Some(books) = checkpoint {
            let (missing, currency) = (books.totals.since(&known.totals), books.settings().pricing.currency);
            let (money, plays) = (currency.format(missing.cash + missing.cashless), missing.plays);
            detail = message!("hub-detail-by-books-they", detail, money, plays);
        }
        findings::note(tx, self.cabinet, FindingKind::Gap, &format!("{epoch}:{seq}"), &detail)?;
        Ok((before.map_or(epoch, |chain| chain.card), checkpoint.cloned().unwrap_or(known)))
    }

    fn append(
        &mut self,
        tx: &mut Tx,
        chain: EntryChain,
        mut books: Books,
        new: &[(Entry, Option<Event>)],
    ) -> Result<()> {
        let mut counted = Vec::with_capacity(new.len());
        let mut unread = Vec::new();
        for (entry, event) in new {
            match event.as_ref().map(|event| count(&mut books, entry, event)) {
                Some(one) if is_plausible(&one.added) => {
                    fault_check::take_entry(tx, self.cabinet, entry, one.event, &books)?;
                    counted.push(one);
                }
                Some(_) => {
                    let detail = message!("hub-entry-seq-stored-but", seq = entry.seq());
                    findings::note(tx, self.cabinet, FindingKind::BadMessage, "entry", &detail)?;
                }
                None => {
                    books.fold(entry);
                    unread.push(entry.seq());
                }
            }
            chain.mark(tx, entry.seq(), &books)?;
        }
        recount::remember(tx, self.cabinet, chain.number, &unread)?;
        for Counted { entry, event, added, currency, .. } in &counted {
            self.sums.add(added, *currency);
            delivery::take_entry(tx, self.cabinet, entry.envelope().epoch, event)?;
            if let Event::Update(update) = event {
                orders::take_entry(tx, self.cabinet, update)?;
            }
            if matches!(event, Event::Restore { id: Some(_), .. }) {
                findings::close(tx, self.cabinet, FindingKind::NewEpoch, &format!("{}:1", chain.card))?;
            }
            if let Event::Gap { from, reason, .. } = event {
                let detail = message!(
                    "hub-cabinet-lost-entries-from",
                    from,
                    reason = Message::untranslated(text::detail(reason))
                );
                findings::note(tx, self.cabinet, FindingKind::Gap, "cabinet", &detail)?;
            }
        }
        self.rollup.take(tx, self.cabinet, chain.number, &mut self.sums.tally, &counted)?;
        self.trials.take(tx, self.cabinet, &counted)?;
        *self.troubles = Troubles::after(new, &books);
        self.sums.entries += new.len() as u64;
        let rows = new.iter().map(|(entry, _)| {
            params![chain.number, entry.seq(), entry.envelope().time_ms, entries::kind(entry.line()), entry.line()]
        });
        tx.insert("entries (strand, seq, time_ms, kind, line)", rows.collect(), "")?;
        new.last().map_or(Ok(()), |(last, _)| chain.extend(tx, last.position(), books))
    }
}
