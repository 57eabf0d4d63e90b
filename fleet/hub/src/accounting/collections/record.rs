//! Entering a count, and correcting one.

use clawfleet_language::{Message, message};
use clawfleet_protocol::event::{Event, MoneyClass};
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{COUNTED_WITHIN_MS, Collection, SAME_MOMENT_MS, SAME_VISIT_MS, audit_scope, find, select};
use crate::accounting::corrections;
use crate::accounting::reports::EntryTimes;
use crate::accounting::reports::history::SLOT_MS;
use crate::auth::scope;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::calendar::{self, Zones};
use crate::registry::chain::EntryChain;
use crate::registry::sums::{Cash, Sums};
use crate::request::audit::AuditScope;
use crate::store::db::{Json, Tx};
use crate::store::names;
use crate::time::{DAY_MS, MAX_BACKDATE_MS};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

pub(crate) const MAX_COUNTED: u64 = 1000 * Amount::MAX_SETTING.0;
/// The most waiting marks that a refusal lists.
const MAX_MARKS_NAMED: usize = 5;
/// How long a bag may wait for its count. Bags are used again, so an older one with the same number is another one.
const BAG_WAITS_MS: i64 = 14 * DAY_MS;

/// Enters the cash that was counted from a cabinet's box.
///
/// Give one of `collection`, `time_ms` and `now` to say which collection it is. With none of them, it fills a
/// collection that was marked at the cabinet within the last hour, after which no cash has come in, or which has
/// exactly this cash. If the count could be for more than one collection, the request is refused. With no mark waiting,
/// the box was emptied just now.
///
/// A count with a `bag` fills the collection of the last 14 days that has that bag and no count.
///
/// A collector's count fills a mark from the same hour whatever its amount, since a refusal would tell them what the
/// ledger expects.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordCollection {
    pub cabinet: String,
    /// In minor units.
    pub counted: u64,
    /// The cabinet's, unless given.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// The number of the collection that this is the count of. Only a manager may correct a count.
    pub collection: Option<i64>,
    /// When the box was emptied.
    pub time_ms: Option<i64>,
    /// The box was emptied just now, although a marked collection may be waiting for its count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub now: bool,
    #[serde(default)]
    pub note: String,
    /// The number on the bag that the cash went into.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bag: String,
}

impl Operation for RecordCollection {
    type Output = Collection;
    const ROUTE: Route =
        Route::post("/cabinets/{cabinet}/collections", Role::Technician).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Collection> {
        let collection = self.record(tx, by)?;
        Ok(if by.is_money_hidden() { collection.blind() } else { collection })
    }

    fn audit_scope(tx: &mut Tx, collection: &Collection) -> Result<AuditScope> {
        audit_scope(tx, collection.number)
    }
}

impl RecordCollection {
    fn record(&self, tx: &mut Tx, by: &Actor) -> Result<Collection> {
        let (note, bag) = (text::line("note", &self.note)?, text::line("bag", &self.bag)?);
        if self.counted > MAX_COUNTED {
            return Err(Error::invalid("counted", message!("hub-more-than-any-cash")));
        }
        let number = match (self.collection, self.time_ms, self.now) {
            (Some(number), None, false) => {
                let old = find(tx, by, number)?;
                self.check_is_of(&old)?;
                if old.counted_by.as_ref().is_some_and(|counter| *counter != by.name) && by.is_money_hidden() {
                    by.require(Role::Manager, "correcting a count")?;
                }
                if old.counted_by.is_some() {
                    return self.correct(tx, by, &old, &note);
                }
                number
            }
            (Some(_), ..) | (_, Some(_), true) => {
                return Err(Error::invalid(
                    "time_ms",
                    Message::untranslated("give a collection, a time or now, but only one of them"),
                ));
            }
            (None, time_ms, _) if by.is_money_hidden() => {
                let known = cabinets::find(tx, by, &self.cabinet)?;
                let currency = self.currency.map_or_else(|| currency_of(tx, &known), Ok)?;
                let same = "k.cabinet = $3 AND k.currency = $4 AND k.counted = $5 AND k.counted_by = $6
                            AND (ABS(k.time_ms - $7) <= $8 AND $9 = 1 OR k.counted_ms >= $7 - $10 AND $9 = 0) AND k.bag = $11";
                let at = time_ms.map_or(tx.now, |time_ms| time_ms.clamp(0, tx.now));
                let values = params![
                    known.number,
                    currency,
                    self.counted,
                    by.name,
                    at,
                    SAME_VISIT_MS,
                    time_ms.is_some(),
                    SAME_MOMENT_MS,
                    bag
                ];
                if let Some(earlier) = select(tx, by, same, values)?.pop() {
                    return Ok(earlier);
                }
                match waiting_bag(tx, by, known.number, currency, &bag)? {
                    Some(number) => number,
                    None if known.owner.is_some() => return Err(Error::conflict(message!("visit-cash-is-the-owners"))),
                    None => emptied(tx, by, known.number, currency, time_ms, &bag)?,
                }
            }
            (None, time_ms, now) => {
                let known = cabinets::find(tx, by, &self.cabinet)?;
                let currency = self.currency.map_or_else(|| currency_of(tx, &known), Ok)?;
                if let Some(earlier) = self.repeated(tx, by, known.number, currency)? {
                    return Ok(earlier);
                }
                let in_bag = waiting_bag(tx, by, known.number, currency, &bag)?.filter(|_| !now);
                let marked = match time_ms {
                    _ if in_bag.is_some() => in_bag,
                    Some(time_ms) => marked_at(tx, by, &known, currency, self.counted, time_ms)?,
                    None if now => None,
                    None => awaiting_count(tx, by, &known, currency, self.counted)?,
                };
                marked.map_or_else(|| add(tx, known.number, currency, time_ms), Ok)?
            }
        };
        tx.queue(
            "UPDATE collections SET counted = $2, counted_by = $3, counted_ms = $4, note = COALESCE(NULLIF($5, ''), note),
             bag = COALESCE(NULLIF($6, ''), bag) WHERE number = $1",
            params![number, self.counted, by.name, tx.now, note, bag],
        )?;
        find(tx, by, number)
    }

    /// The collection that has this count already: one at this time, or else one that was entered a moment ago.
    fn repeated(&self, tx: &mut Tx, by: &Actor, cabinet: i64, currency: Currency) -> Result<Option<Collection>> {
        let same_count = "k.cabinet = $3 AND k.currency = $4 AND k.counted = $5";
        let (time_ms, cash) = (self.time_ms.map_or(tx.now, |it| it.clamp(0, tx.now)), all_cash(tx, cabinet, currency)?);
        let mut values = params![cabinet, currency, self.counted, time_ms, SAME_MOMENT_MS];
        let same_moment = "ABS(k.time_ms - $6) <= $7";
        if self.time_ms.is_some() {
            // A count may have filled a mark from earlier or later in the same visit.
            values.extend(params![SAME_VISIT_MS, cash_before(tx, cabinet, currency, time_ms)?.cash]);
            let filled = "k.marked_by IS NOT NULL AND ABS(k.time_ms - $6) <= $8 AND k.cash_by + $5 <> $9
                AND k.counted = k.cash_by - COALESCE(p.cash_by, 0) AND NOT EXISTS (SELECT 1 FROM collections m
                    WHERE m.cabinet = $3 AND m.currency = $4 AND m.counted IS NULL AND ABS(m.time_ms - $6) <= $7)";
            return Ok(select(tx, by, &format!("{same_count} AND ({same_moment} OR ({filled}))"), values)?.pop());
        }
        // The count is a new one if exactly that much cash has come in since, by now or by a later mark.
        values.extend(params![cash.cash, self.now]);
        let clauses = format!(
            "{same_count} AND k.counted_ms >= $6 - $7
             AND ({same_moment} OR k.cash_by = $8 OR ($9 = 0 AND k.marked_by IS NOT NULL))
             AND (k.cash_by = $8 OR k.cash_by + $5 <> $8)
             AND NOT EXISTS (SELECT 1 FROM collections m WHERE m.cabinet = $3 AND m.currency = $4 AND m.counted IS NULL
                AND m.cash_by = k.cash_by + $5)"
        );
        Ok(select(tx, by, &clauses, values)?.pop())
    }

    fn check_is_of(&self, old: &Collection) -> Result<()> {
        if names::fold(&old.cabinet) != names::fold(&self.cabinet) {
            return Err(Error::invalid(
                "collection",
                message!("hub-collection-number", number = old.number, of = old.cabinet),
            ));
        }
        if self.currency.is_some_and(|currency| currency != old.currency) {
            return Err(Error::invalid(
                "currency",
                message!("hub-collection-number", number = old.number, of = old.currency),
            ));
        }
        Ok(())
    }

    /// The collector's name and note stay, and the old count is kept with the correction.
    fn correct(&self, tx: &mut Tx, by: &Actor, old: &Collection, note: &str) -> Result<Collection> {
        let last_note = old.corrections.last().map_or(&old.note, |correction| &correction.note);
        if old.counted == Some(self.counted) && (note.is_empty() || note == last_note) {
            return Ok(old.clone());
        }
        by.require(Role::Manager, "correcting a count")?;
        if old.is_partial {
            by.require_whole_fleet("correcting a count that has cash from another site")?;
        }
        corrections::add(tx, by, "collections", old.number, note, &[("counted", old.counted.unwrap_or(0))])?;
        tx.queue("UPDATE collections SET counted = $2 WHERE number = $1", params![old.number, self.counted])?;
        find(tx, by, old.number)
    }
}

/// What it last reported; or failing that, what it last took.
pub(crate) fn currency_of(tx: &mut Tx, known: &CabinetRecord) -> Result<Currency> {
    let sql = "SELECT currency FROM slots WHERE cabinet = $1 ORDER BY start_ms DESC LIMIT 1";
    let unknown = || Error::invalid("currency", message!("hub-id-has-yet-to", id = known.id));
    known.currency.map_or_else(|| tx.optional(sql, params![known.number])?.ok_or_else(unknown), Ok)
}

/// The marked collection that a count with a time is for. It is an error if that moment has another count already.
fn marked_at(
    tx: &mut Tx,
    by: &Actor,
    cabinet: &CabinetRecord,
    currency: Currency,
    counted: u64,
    time_ms: i64,
) -> Result<Option<i64>> {
    let time_ms = time_ms.clamp(0, tx.now);
    let cash = cash_before(tx, cabinet.number, currency, time_ms)?.cash;
    let values = || params![cabinet.number, currency, time_ms, SAME_MOMENT_MS, cash];
    // A mark from further away is taken if the count is exactly its cash, and not also the cash that came after it.
    let waits = "k.cabinet = $3 AND k.currency = $4 AND k.counted IS NULL AND (ABS(k.time_ms - $5) <= $6
            OR (ABS(k.time_ms - $5) <= $8 AND k.cash_by - COALESCE(p.cash_by, 0) = $9 AND k.cash_by + $9 <> $7))
        ORDER BY ABS(k.time_ms - $5) LIMIT 1";
    let with_count = values().into_iter().chain(params![SAME_VISIT_MS, counted]).collect();
    if let Some(mark) = select(tx, by, waits, with_count)?.pop() {
        return Ok(Some(mark.number));
    }
    let same_moment = "k.cabinet = $3 AND k.currency = $4
        AND (k.time_ms = $5 OR (ABS(k.time_ms - $5) <= $6 AND k.cash_by = $7))";
    let Some(Collection { number, time_ms, .. }) = select(tx, by, same_moment, values())?.pop() else {
        return Ok(None);
    };
    let when = calendar::local_text(time_ms, &Zones::one(tx, cabinet.site)?);
    Err(ask_which(message!("hub-collection-number-when-has", number, when).for_programs(format!(
        "collection {number} of {when} has another count already; to correct it, give its number (--number {number})"
    ))))
}

/// The marked collection that a count with no time of its own is for. It is an error if that is in doubt.
fn awaiting_count(
    tx: &mut Tx,
    by: &Actor,
    cabinet: &CabinetRecord,
    currency: Currency,
    counted: u64,
) -> Result<Option<i64>> {
    let clauses = "k.cabinet = $3 AND k.currency = $4 AND k.counted IS NULL AND k.time_ms >= $5 ORDER BY k.time_ms";
    let waiting = select(tx, by, clauses, params![cabinet.number, currency, tx.now - COUNTED_WITHIN_MS])?;
    let sql = "SELECT number, cash_by, test_by FROM collections WHERE cabinet = $1 AND currency = $2
               ORDER BY cash_by DESC, test_by DESC, time_ms DESC, number DESC LIMIT 1";
    let Some((last, cash, test)) = tx.optional::<(i64, u64, u64)>(sql, params![cabinet.number, currency])? else {
        return Ok(None);
    };
    let fits_an_earlier_mark = waiting.iter().any(|mark| mark.number != last && mark.expected == counted);
    match waiting.iter().find(|mark| mark.number == last) {
        _ if fits_an_earlier_mark => {}
        None => return Ok(None),
        Some(mark) => {
            let all = all_cash(tx, cabinet.number, currency)?;
            let is_still_empty = cabinet.online && all == Cash { cash, test };
            let is_this_visit = is_still_empty || tx.now - mark.time_ms <= SAME_VISIT_MS;
            let fits = counted == mark.expected;
            if (fits && counted != all.cash.saturating_sub(cash)) || (is_this_visit && (fits || waiting.len() == 1)) {
                return Ok(Some(last));
            }
        }
    }
    let zone = Zones::one(tx, cabinet.site)?;
    let marks = waiting.iter().rev().take(MAX_MARKS_NAMED).map(|Collection { number, time_ms, .. }| {
        let when = calendar::local_text(*time_ms, &zone);
        format!("collection {number} was marked at the cabinet on {when} and has no count (--number {number})")
    });
    Err(ask_which(message!("hub-collection-was-marked-at").for_programs(format!(
        "{}; say which collection this count is for, or that the box was emptied just now (--now)",
        marks.collect::<Vec<_>>().join("; ")
    ))))
}

/// The collection whose cash went into this bag, and has yet to be counted.
pub(crate) fn waiting_bag(tx: &mut Tx, by: &Actor, cabinet: i64, currency: Currency, bag: &str) -> Result<Option<i64>> {
    if bag.is_empty() {
        return Ok(None);
    }
    let clauses = "k.cabinet = $3 AND k.currency = $4 AND k.counted IS NULL AND k.bag = $5
        AND k.time_ms >= $6 ORDER BY k.time_ms DESC LIMIT 1";
    let found = select(tx, by, clauses, params![cabinet, currency, bag, tx.now - BAG_WAITS_MS])?;
    Ok(found.first().map(|collection| collection.number))
}

/// Records that the actor has emptied a box, at a time or just now, and returns the collection's number. It is the one
/// that was marked at the cabinet in that hour, if there is one. Amounts do not affect the choice.
pub(crate) fn emptied(
    tx: &mut Tx,
    by: &Actor,
    cabinet: i64,
    currency: Currency,
    time_ms: Option<i64>,
    bag: &str,
) -> Result<i64> {
    let at = time_ms.map_or(tx.now, |time_ms| time_ms.clamp(0, tx.now));
    scope::require(tx, by, cabinet, at, "entering a collection from another site")?;
    let marked = tx.optional(
        "SELECT number FROM collections WHERE cabinet = $1 AND currency = $2 AND counted IS NULL AND collected_by IS NULL
         AND ABS(time_ms - $3) <= $4 ORDER BY ABS(time_ms - $3) LIMIT 1",
        params![cabinet, currency, at, SAME_VISIT_MS],
    )?;
    // A new collection takes its cash from the next one, and so would change the variance of a count that is saved.
    let sql = "SELECT COUNT(*) FROM collections WHERE cabinet = $1 AND counted IS NOT NULL AND time_ms > $2";
    if marked.is_none() && by.is_money_hidden() && tx.one(sql, params![cabinet, at])? {
        return Err(Error::conflict(message!("visit-has-a-later-count")).at("counted"));
    }
    let number = marked.map_or_else(|| add(tx, cabinet, currency, time_ms), Ok)?;
    // With `counted_ms`, a mark that reaches the hub later joins this collection, also if it has no count yet.
    let sql = "UPDATE collections SET collected_by = $2, bag = $3, counted_ms = $4 WHERE number = $1";
    tx.queue(sql, params![number, by.name, bag, tx.now])?;
    Ok(number)
}

fn ask_which(message: Message) -> Error {
    Error::conflict(message).at("collection")
}

pub(crate) fn all_cash(tx: &mut Tx, cabinet: i64, currency: Currency) -> Result<Cash> {
    let Json::<Sums>(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet])?;
    Ok(sums.tally.cash.get(currency.code()).copied().unwrap_or_default())
}

/// All that a cabinet had taken before a time: the sums of whole quarters of an hour, and the entries of the rest.
fn cash_before(tx: &mut Tx, cabinet: i64, currency: Currency, time_ms: i64) -> Result<Cash> {
    let quarter_ms = time_ms - time_ms.rem_euclid(SLOT_MS);
    let sql = "SELECT CAST(COALESCE(SUM(cash), 0) AS BIGINT), CAST(COALESCE(SUM(test), 0) AS BIGINT) FROM slots
               WHERE cabinet = $1 AND currency = $2 AND start_ms < $3";
    let (mut cash, mut test): (u64, u64) = tx.one(sql, params![cabinet, currency, quarter_ms])?;
    let most: (u64, u64) = tx.one(sql, params![cabinet, currency, quarter_ms + SLOT_MS])?;
    let mut entry_times = EntryTimes::default();
    for chain in EntryChain::of(tx, vec![cabinet])?.remove(&cabinet).unwrap_or_default() {
        let (from, until) =
            (entry_times.seek(tx, &[chain], quarter_ms - 1)?.1, entry_times.seek(tx, &[chain], time_ms - 1)?.1);
        chain.visit(tx, from, until.saturating_sub(1), |entry| match entry.event() {
            Ok(Event::Money { amount, currency: of, class, .. }) if of == currency => match class {
                MoneyClass::Cash => cash = cash.saturating_add(amount.0),
                MoneyClass::Test => test = test.saturating_add(amount.0),
                MoneyClass::Cashless => {}
            },
            _ => {}
        })?;
    }
    // A meter reading counts from its own time, in whichever slot it is summed.
    let sql = "SELECT CAST(COALESCE(SUM(CASE WHEN slot_ms < $3 THEN takings END), 0) AS BIGINT),
                  CAST(COALESCE(SUM(CASE WHEN time_ms <= $4 THEN takings END), 0) AS BIGINT)
               FROM readings WHERE cabinet = $1 AND currency = $2";
    let (in_slots, read): (u64, u64) = tx.one(sql, params![cabinet, currency, quarter_ms, time_ms])?;
    // An entry whose time is a guess may have been summed in another quarter.
    Ok(Cash { cash: cash.min(most.0).saturating_sub(in_slots) + read, test: test.min(most.1) })
}

fn add(tx: &mut Tx, cabinet: i64, currency: Currency, time_ms: Option<i64>) -> Result<i64> {
    let (time_ms, by) = match time_ms {
        None => (tx.now, all_cash(tx, cabinet, currency)?),
        Some(time_ms) if !(tx.now - MAX_BACKDATE_MS..=tx.now).contains(&time_ms) => {
            return Err(Error::invalid("time_ms", message!("hub-collections-time-must-in")));
        }
        Some(time_ms) => (time_ms, cash_before(tx, cabinet, currency, time_ms)?),
    };
    tx.queue("INSERT INTO upkeep (cabinet) VALUES ($1) ON CONFLICT DO NOTHING", params![cabinet])?;
    tx.queue(
        "UPDATE upkeep SET collected_ms = $2 WHERE cabinet = $1 AND collected_ms < $2",
        params![cabinet, time_ms],
    )?;
    tx.one(
        "INSERT INTO collections (cabinet, currency, time_ms, cash_by, test_by) VALUES ($1, $2, $3, $4, $5)
         RETURNING number",
        params![cabinet, currency, time_ms, by.cash, by.test],
    )
}
