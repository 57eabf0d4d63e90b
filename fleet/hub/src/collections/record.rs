//! Entering a count, and correcting one.

use clawfleet_protocol::event::{Event, MoneyClass};
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{COUNTED_WITHIN_MS, Cash, Collection, SAME_MOMENT_MS, SAME_VISIT_MS, find};
use crate::cabinets::{self, Known, Sums};
use crate::calendar::{self, DAY_MS, Zones};
use crate::db::{Json, Tx};
use crate::ingest::Strand;
use crate::reports::Dater;
use crate::reports::history::SLOT_MS;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, corrections, names, params, scope, text};

pub(crate) const MAX_COUNTED: u64 = 1000 * Amount::MAX_SETTING.0;

/// Enters the cash that was counted from a cabinet's box.
///
/// Give one of `collection`, `time_ms` and `now` to say which collection it is. With none of them, it fills a collection
/// that was marked at the cabinet within the last hour, after which no cash has come in, or which has exactly this cash.
/// If another older mark waits for
/// its count, the request is refused, since it could mean either. With no mark waiting, the box was emptied just now.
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
}

impl Operation for RecordCollection {
    type Output = Collection;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/collections", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Collection> {
        let note = text::line("note", &self.note)?;
        if self.counted > MAX_COUNTED {
            return Err(Error::invalid("counted", "that is more than any cash box holds"));
        }
        let number = match (self.collection, self.time_ms, self.now) {
            (Some(number), None, false) => {
                let old = find(tx, by, number)?;
                self.check_is_of(&old)?;
                if old.counted_by.is_some() {
                    return self.correct(tx, by, &old, &note);
                }
                number
            }
            (Some(_), ..) | (_, Some(_), true) => {
                return Err(Error::invalid("time_ms", "give a collection, a time or now, but only one of them"));
            }
            (None, time_ms, now) => {
                let known = cabinets::find(tx, by, &self.cabinet)?;
                let currency = self.currency.map_or_else(|| currency_of(tx, &known), Ok)?;
                if let Some(earlier) = self.repeated(tx, by, known.number, currency)? {
                    return find(tx, by, earlier);
                }
                let marked = match time_ms {
                    Some(time_ms) => marked_at(tx, known.number, currency, time_ms)?,
                    None if now => None,
                    None => awaiting_count(tx, by, &known, currency, self.counted)?,
                };
                marked.map_or_else(|| add(tx, known.number, currency, time_ms), Ok)?
            }
        };
        tx.queue(
            "UPDATE collections SET counted = $2, counted_by = $3, counted_ms = $4, note = $5 WHERE number = $1",
            params![number, self.counted, by.name, tx.now, note],
        )?;
        find(tx, by, number)
    }
}

impl RecordCollection {
    /// The collection that this same request has made already: one with this count at this time, or else the count
    /// that this user has just entered, with no cash since.
    fn repeated(&self, tx: &mut Tx, by: &Actor, cabinet: i64, currency: Currency) -> Result<Option<i64>> {
        let (cash, time_ms) = (all_cash(tx, cabinet, currency)?.cash, self.time_ms.map(|it| it.clamp(0, tx.now)));
        tx.optional(
            "SELECT number FROM collections WHERE cabinet = $1 AND currency = $2 AND counted = $3 AND counted_by = $4
                AND (ABS(time_ms - $5) <= $6 OR ($5 IS NULL AND counted_ms >= $7 - $6 AND cash_by = $8))",
            params![cabinet, currency, self.counted, by.name, time_ms, SAME_MOMENT_MS, tx.now, cash],
        )
    }

    fn check_is_of(&self, old: &Collection) -> Result<()> {
        if names::fold(&old.cabinet) != names::fold(&self.cabinet) {
            return Err(Error::invalid("collection", format!("collection {} is of {}", old.number, old.cabinet)));
        }
        if self.currency.is_some_and(|currency| currency != old.currency) {
            return Err(Error::invalid("currency", format!("collection {} is of {}", old.number, old.currency)));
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
pub(crate) fn currency_of(tx: &mut Tx, known: &Known) -> Result<Currency> {
    let sql = "SELECT currency FROM slots WHERE cabinet = $1 ORDER BY start_ms DESC LIMIT 1";
    let unknown = || Error::invalid("currency", format!("{} has yet to report its currency; give one", known.id));
    known.currency.map_or_else(|| tx.optional(sql, params![known.number])?.ok_or_else(unknown), Ok)
}

/// The marked collection that waits for its count, and was made at about this time.
fn marked_at(tx: &mut Tx, cabinet: i64, currency: Currency, time_ms: i64) -> Result<Option<i64>> {
    tx.optional(
        "SELECT number FROM collections WHERE cabinet = $1 AND currency = $2 AND counted IS NULL
            AND ABS(time_ms - $3) <= $4 ORDER BY ABS(time_ms - $3) LIMIT 1",
        params![cabinet, currency, time_ms.clamp(0, tx.now), SAME_MOMENT_MS],
    )
}

/// The marked collection that a count with no time of its own is for. It is an error if that is in doubt.
fn awaiting_count(tx: &mut Tx, by: &Actor, cabinet: &Known, currency: Currency, counted: u64) -> Result<Option<i64>> {
    let sql = format!(
        "SELECT number, time_ms, cash_by, test_by, counted IS NULL AND {} FROM collections k
         WHERE cabinet = $3 AND currency = $4 ORDER BY cash_by DESC, test_by DESC, time_ms DESC, number DESC LIMIT 1",
        scope::sees("k.cabinet", "k.time_ms")
    );
    let last: Option<(i64, i64, u64, u64, bool)> = tx.optional(&sql, by.seeing(params![cabinet.number, currency]))?;
    let waiting = last.filter(|(_, time_ms, .., waits)| *waits && tx.now - time_ms <= COUNTED_WITHIN_MS);
    let Some((number, time_ms, cash, test, _)) = waiting else { return Ok(None) };
    let all = all_cash(tx, cabinet.number, currency)?;
    let is_still_empty = cabinet.online && all == Cash { cash, test };
    let fits_only_the_mark = counted == find(tx, by, number)?.expected && counted != all.cash.saturating_sub(cash);
    if is_still_empty || fits_only_the_mark || tx.now - time_ms <= SAME_VISIT_MS {
        return Ok(Some(number));
    }
    let when = calendar::local_text(time_ms, &Zones::one(tx, cabinet.site)?);
    let message = format!(
        "collection {number} was marked at the cabinet on {when} and has no count; say whether this count is for \
         that collection (--number {number}), or for a box that was emptied just now (--now)"
    );
    Err(Error { field: Some("collection".to_owned()), ..Error::conflict(message) })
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
    let mut dater = Dater::default();
    for strand in Strand::of(tx, vec![cabinet])?.remove(&cabinet).unwrap_or_default() {
        let (from, until) = (dater.seek(tx, &[strand], quarter_ms - 1)?.1, dater.seek(tx, &[strand], time_ms - 1)?.1);
        strand.visit(tx, from, until.saturating_sub(1), |entry| match entry.event() {
            Ok(Event::Money { amount, currency: of, class, .. }) if of == currency => match class {
                MoneyClass::Cash => cash = cash.saturating_add(amount.0),
                MoneyClass::Test => test = test.saturating_add(amount.0),
                MoneyClass::Cashless => {}
            },
            _ => {}
        })?;
    }
    // An entry whose time is a guess may have been summed in another quarter.
    Ok(Cash { cash: cash.min(most.0), test: test.min(most.1) })
}

fn add(tx: &mut Tx, cabinet: i64, currency: Currency, time_ms: Option<i64>) -> Result<i64> {
    let (time_ms, by) = match time_ms {
        None => (tx.now, all_cash(tx, cabinet, currency)?),
        Some(time_ms) if !(tx.now - 3660 * DAY_MS..=tx.now).contains(&time_ms) => {
            return Err(Error::invalid(
                "time_ms",
                "a collection's time must be in the last ten years, and not to come",
            ));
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
