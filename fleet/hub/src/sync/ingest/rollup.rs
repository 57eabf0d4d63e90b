//! Summing new entries, in the transaction that stores them. Sums are gathered in memory and written once.

use std::collections::{BTreeMap, HashMap};

use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::trouble::Trouble;

use crate::accounting::collections::{self, MAX_COUNTED, Mark, unobserved};
use crate::accounting::counted::Counted;
use crate::accounting::reports::figures::Figures;
use crate::accounting::reports::history::{History, Slots};
use crate::registry::calendar::Zones;
use crate::registry::entry_time::{self, Boot};
use crate::registry::sums::{Cash, RollupState};
use crate::store::db::{Json, Tx, from_row};
use crate::{Result, alerts, params};

/// One entry's figures, and when.
#[derive(Clone, Copy, Debug)]
struct Item {
    seq: u64,
    uptime_ms: i64,
    time_ms: i64,
    start_ms: i64,
    currency: Currency,
    figures: Figures,
}

from_row!(Item { seq, uptime_ms, time_ms, start_ms, currency, figures: json });

/// One transaction's.
#[derive(Debug, Default)]
pub struct Rollup {
    histories: HashMap<i64, History>,
    zones: Option<Zones>,
    /// When the office last entered each cabinet's collection, and a count of its prizes.
    visits: HashMap<i64, (i64, i64)>,
    slots: Slots,
}

impl Rollup {
    /// For batches from these cabinets.
    pub fn new(tx: &mut Tx, cabinets: Vec<i64>) -> Result<Self> {
        if cabinets.is_empty() {
            return Ok(Self::default());
        }
        let (histories, zones) = History::of(tx, &cabinets)?;
        let sql = "SELECT cabinet, collected_ms, counted_ms FROM upkeep WHERE cabinet IN LIST($1)";
        let visits = tx.all(sql, params![cabinets])?.into_iter().collect();
        Ok(Self { histories, zones: Some(zones), visits, slots: Slots::default() })
    }

    /// Takes the entries that have just been put on the end of a chain.
    pub fn take(
        &mut self,
        tx: &mut Tx,
        cabinet: i64,
        chain: i64,
        tally: &mut RollupState,
        new: &[Counted],
    ) -> Result<()> {
        let Some(newest) = new.last().map(|counted| counted.entry.envelope()) else { return Ok(()) };
        let history = self.histories.remove(&cabinet).unwrap_or_default();
        let (slots, guesses, late) = (&mut self.slots, Vec::new(), BTreeMap::new());
        let visits = self.visits.get(&cabinet).copied().unwrap_or_default();
        let mut pass = BatchRollup { cabinet, history: &history, visits, slots, guesses, late, late_prizes: 0 };
        for counted in new {
            let envelope = counted.entry.envelope();
            if (tally.boot.chain, tally.boot.boot) != (chain, envelope.boot) {
                pass.give_up_guesses(tx, &tally.boot)?;
                let began_ms = Boot::earliest_start(envelope, newest, tally.last_ms, tx.now);
                tally.before_boot_ms = Some(tally.last_ms).filter(|last_ms| *last_ms > 0);
                tally.boot = Boot { chain, boot: envelope.boot, began_ms, is_sure: false, is_stored: false };
            }
            pass.take(tx, tally, counted)?;
        }
        pass.finish(tx)?;
        self.histories.insert(cabinet, history);
        Ok(())
    }

    /// Takes an entry that was stored earlier, and could not be counted then.
    pub fn take_recounted(
        &mut self,
        tx: &mut Tx,
        cabinet: i64,
        chain: i64,
        tally: &mut RollupState,
        counted: &Counted,
    ) -> Result<()> {
        let Some(figures) = Figures::of(counted) else { return Ok(()) };
        let (envelope, currency) = (counted.entry.envelope(), counted.currency);
        let (boot, uptime_ms) = (Boot::load(tx, chain, envelope.boot)?, entry_time::uptime_ms(envelope));
        let known = entry_time::own_time(envelope, tx.now).or_else(|| boot.time_at(uptime_ms, tx.now));
        let time_ms = known.unwrap_or_else(|| boot.guess(envelope, tx.now));
        tally.add(time_ms.max(tally.sale_ms), currency, &figures);
        collections::take_recounted(tx, cabinet, time_ms, currency, Cash { cash: figures.cash, test: figures.test })?;

        let history = &*self.histories.entry(cabinet).or_default();
        // The collections have been corrected above, so only a count of prizes is left to come after this entry.
        let visits = (i64::MIN, self.visits.get(&cabinet).map_or(0, |(_, counted_ms)| *counted_ms));
        let (slots, guesses, late) = (&mut self.slots, Vec::new(), BTreeMap::new());
        let mut pass = BatchRollup { cabinet, history, visits, slots, guesses, late, late_prizes: 0 };
        let figures = if known.is_some() { figures } else { figures.unsure() };
        pass.book(
            Item { seq: envelope.seq, uptime_ms, time_ms, start_ms: history.slot(time_ms), currency, figures },
            1,
        );
        pass.finish(tx)
    }

    pub fn write(self, tx: &mut Tx) -> Result<()> {
        self.zones.map_or(Ok(()), |zones| self.slots.write(tx, &self.histories, &zones))
    }
}

/// One cabinet's batch.
struct BatchRollup<'a> {
    cabinet: i64,
    history: &'a History,
    visits: (i64, i64),
    slots: &'a mut Slots,
    /// Those of this batch.
    guesses: Vec<Item>,
    /// Cash and test money from before a collection that the office has entered, by time.
    late: BTreeMap<(i64, &'static str), (i64, i64)>,
    /// Prizes from before they were last counted.
    late_prizes: i64,
}

impl BatchRollup<'_> {
    fn take(&mut self, tx: &mut Tx, tally: &mut RollupState, counted: &Counted) -> Result<()> {
        let (envelope, boot) = (counted.entry.envelope(), &mut tally.boot);
        let (own_time, uptime_ms) = (entry_time::own_time(envelope, tx.now), entry_time::uptime_ms(envelope));
        if let Some(time_ms) = own_time.filter(|_| !boot.is_sure) {
            (boot.began_ms, boot.is_sure) = (time_ms.saturating_sub(uptime_ms), true);
            if boot.is_stored {
                store(tx, boot)?;
                tally.sale_ms = self.correct_guesses(tx, boot)?.unwrap_or(tally.sale_ms);
            }
        } else if own_time.is_none() && !std::mem::replace(&mut boot.is_stored, true) {
            store(tx, boot)?;
        }
        let known = own_time.or_else(|| boot.time_at(uptime_ms, tx.now));
        let (time_ms, may_move) = (known.unwrap_or_else(|| boot.guess(envelope, tx.now)), !boot.is_sure);
        (tally.last_ms, tally.target_ppm) = (time_ms, counted.target_ppm);
        if let Some(figures) = Figures::of(counted) {
            let (currency, start_ms) = (counted.currency, self.history.slot(time_ms));
            let item = Item { seq: envelope.seq, uptime_ms, time_ms, start_ms, currency, figures };
            self.book(Item { figures: if known.is_some() { figures } else { figures.unsure() }, ..item }, 1);
            self.guesses.extend(may_move.then_some(item));
            tally.add(time_ms, currency, &figures);
        }
        match counted.event {
            // The key is easily pressed twice.
            Event::Collection { author, currency, totals } if !(totals.cash + totals.test).is_zero() => {
                let by = tally.cash.get(currency.code()).copied().unwrap_or_default();
                let guessed_uptime_ms = may_move.then_some(uptime_ms);
                let taken = Cash { cash: totals.cash.0.min(MAX_COUNTED), test: totals.test.0.min(MAX_COUNTED) };
                collections::take_mark(
                    tx,
                    self.cabinet,
                    &Mark { time_ms, guessed_uptime_ms, author, currency, by, taken },
                )
            }
            Event::Unobserved => tally.before_boot_ms.map_or(Ok(()), |from_ms| {
                let period = unobserved::Period { from_ms, to_ms: time_ms, is_sure: known.is_some() };
                unobserved::add(tx, self.cabinet, period, may_move.then_some(uptime_ms))
            }),
            Event::Alert { name: Trouble::CreditInDoubt, detail } => {
                alerts::credit_in_doubt(tx, self.cabinet, &format!("{time_ms}-{uptime_ms}"), detail)
            }
            Event::Door { open: true } => alerts::door_opened(tx, self.cabinet, known.unwrap_or(tx.now)),
            _ => Ok(()),
        }
    }

    /// Adds an item to its slot, or with a `sign` of -1 takes it back.
    fn book(&mut self, Item { time_ms, start_ms, currency, figures, .. }: Item, sign: i64) {
        let change = self.slots.at(self.cabinet, start_ms, currency);
        let side = if sign > 0 { &mut change.more } else { &mut change.less };
        side.add(&figures.costed(self.history.cost(start_ms, currency)));
        let (collected_ms, counted_ms) = self.visits;
        if time_ms < collected_ms && figures.cash + figures.test > 0 {
            let (cash, test) = self.late.entry((time_ms, currency.code())).or_default();
            (*cash, *test) = (*cash + sign * figures.cash.cast_signed(), *test + sign * figures.test.cast_signed());
        }
        self.late_prizes += if time_ms < counted_ms { sign * figures.prizes.cast_signed() } else { 0 };
    }

    /// Moves what was summed before the boot's clock was synced. Returns the time of the last sale among it.
    fn correct_guesses(&mut self, tx: &mut Tx, boot: &Boot) -> Result<Option<i64>> {
        let sql = "SELECT seq, uptime_ms, time_ms, start_ms, currency, figures FROM guesses WHERE cabinet = $1";
        let stored: Vec<Item> = tx.all(sql, params![self.cabinet])?;
        let mut sale_ms = None;
        for item in stored.into_iter().chain(std::mem::take(&mut self.guesses)) {
            let Some(time_ms) = boot.time_at(item.uptime_ms, tx.now) else { continue };
            self.book(Item { figures: item.figures.unsure(), ..item }, -1);
            self.book(Item { time_ms, start_ms: self.history.slot(time_ms), ..item }, 1);
            sale_ms = sale_ms.max(is_sale(&item.figures).then_some(time_ms));
        }
        let now = tx.now;
        collections::correct_marks(tx, self.cabinet, |uptime_ms| boot.time_at(uptime_ms, now))?;
        unobserved::correct(tx, self.cabinet, |uptime_ms| boot.time_at(uptime_ms, now))?;
        tx.queue("DELETE FROM guesses WHERE cabinet = $1", params![self.cabinet]).map(|()| sale_ms)
    }

    /// A boot has ended. If it never had the time, its guesses stand.
    fn give_up_guesses(&mut self, tx: &mut Tx, ended: &Boot) -> Result<()> {
        self.guesses.clear();
        if ended.is_stored && !ended.is_sure {
            collections::correct_marks(tx, self.cabinet, |_| None)?;
            unobserved::correct(tx, self.cabinet, |_| None)?;
            tx.queue("DELETE FROM guesses WHERE cabinet = $1", params![self.cabinet])?;
        }
        Ok(())
    }

    fn finish(self, tx: &mut Tx) -> Result<()> {
        let rows = self.guesses.iter().map(|Item { seq, uptime_ms, time_ms, start_ms, currency, figures }| {
            params![self.cabinet, seq, uptime_ms, time_ms, start_ms, currency, Json(figures)]
        });
        tx.insert("guesses (cabinet, seq, uptime_ms, time_ms, start_ms, currency, figures)", rows.collect(), "")?;
        collections::take_late(tx, self.cabinet, &self.late)?;
        if self.late_prizes != 0 {
            let sql = "UPDATE upkeep SET prizes_then = prizes_then + $2 WHERE cabinet = $1";
            tx.queue(sql, params![self.cabinet, self.late_prizes])?;
        }
        Ok(())
    }
}

const fn is_sale(figures: &Figures) -> bool {
    figures.takings > 0 || figures.plays > 0
}

fn store(tx: &mut Tx, boot: &Boot) -> Result<()> {
    tx.queue(
        "INSERT INTO boots (strand, boot, began_ms, is_sure) VALUES ($1, $2, $3, $4)
         ON CONFLICT (strand, boot) DO UPDATE SET began_ms = $3, is_sure = $4",
        params![boot.chain, boot.boot, boot.began_ms, boot.is_sure],
    )
}

impl RollupState {
    fn add(&mut self, time_ms: i64, currency: Currency, figures: &Figures) {
        if is_sale(figures) {
            self.sale_ms = time_ms;
        }
        if figures.cash + figures.test > 0 {
            let cash = self.cash.entry(currency.code().to_owned()).or_default();
            (cash.cash, cash.test) = (cash.cash.saturating_add(figures.cash), cash.test.saturating_add(figures.test));
        }
    }
}
