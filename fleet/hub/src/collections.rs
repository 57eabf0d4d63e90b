//! Emptying cash boxes: what was counted, against what the ledger says went in.
//!
//! A collection holds all the cash that the cabinet had taken by then, so its own amount is the difference from the one
//! before, and one can be added or removed anywhere. It comes from the office, from the cabinet's own `collection`
//! entry, or from both.

use std::collections::BTreeMap;

use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cabinets::{self, Known, Sums};
use crate::calendar::{DAY_MS, HOUR_MS};
use crate::db::{FromRow, Json, Row, Tx};
use crate::operation::page;
use crate::reports::history::SLOT_MS;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, sites, text};

/// How long after a box was emptied its count may be entered, and still be taken for that collection's.
const COUNTED_WITHIN_MS: i64 = 3 * DAY_MS;
const MAX_COUNTED: u64 = 1000 * Amount::MAX_SETTING.0;

/// Money in a cash box, in minor units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cash {
    pub cash: u64,
    /// Put in during service mode.
    pub test: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    pub number: i64,
    pub cabinet: String,
    pub site: Option<String>,
    /// When the box was emptied.
    pub time_ms: i64,
    /// When it was emptied before; absent for the first.
    pub since_ms: Option<i64>,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// The coins and notes that players put in meanwhile, by the ledger.
    pub expected: u64,
    /// Put in during service mode. It is in the box too, unless the technician took it back.
    pub test: u64,
    /// Absent while the cabinet has marked a collection and nobody has entered its count.
    pub counted: Option<u64>,
    /// Counted less expected, so a shortage is negative.
    pub variance: Option<i64>,
    /// Who marked it at the cabinet, which fixes its place in the ledger exactly.
    pub marked_by: Option<String>,
    pub counted_by: Option<String>,
    pub note: String,
    /// The cabinet has not been heard from since, so `expected` may still grow.
    pub is_provisional: bool,
}

impl Collection {
    /// Whether the count is what the ledger says, with or without test money.
    pub fn agrees(&self) -> Option<bool> {
        self.variance.map(|variance| u64::try_from(variance).is_ok_and(|over| over <= self.test))
    }
}

/// The one before is found by cash and not by time, which may be a guess; so no amount is ever negative.
const SELECT: &str = "SELECT k.number, c.id, s.name, k.time_ms, p.time_ms, k.currency,
        k.cash_by - COALESCE(p.cash_by, 0), k.test_by - COALESCE(p.test_by, 0), k.counted, k.marked_by, k.counted_by,
        k.note, k.marked_by IS NULL AND c.online = 0 AND COALESCE(c.heard_ms, 0) < k.time_ms
    FROM collections k JOIN cabinets c ON c.number = k.cabinet LEFT JOIN sites s ON s.number = c.site
    LEFT JOIN collections p ON p.number = (
        SELECT number FROM collections WHERE cabinet = k.cabinet AND currency = k.currency
            AND (cash_by, test_by, time_ms, number) < (k.cash_by, k.test_by, k.time_ms, k.number)
        ORDER BY cash_by DESC, test_by DESC, time_ms DESC, number DESC LIMIT 1)";

impl FromRow for Collection {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (number, cabinet, site, time_ms, since_ms, currency) = FromRow::from_row(row)?;
        let (expected, test, counted): (i64, i64, Option<i64>) = FromRow::from_row(row)?;
        let (marked_by, counted_by, note, is_provisional) = FromRow::from_row(row)?;
        Ok(Self {
            number,
            cabinet,
            site,
            time_ms,
            since_ms,
            currency,
            expected: expected.max(0).cast_unsigned(),
            test: test.max(0).cast_unsigned(),
            counted: counted.map(i64::cast_unsigned),
            variance: counted.map(|counted| counted - expected),
            marked_by,
            counted_by,
            note,
            is_provisional,
        })
    }
}

fn find(tx: &mut Tx, by: &Actor, number: i64) -> Result<Collection> {
    let found =
        tx.optional(&format!("{SELECT} WHERE {} AND k.number = $3", Actor::SEES), by.seeing(params![number]))?;
    found.ok_or_else(|| Error::not_found(format!("there is no collection {number}")))
}

/// A cabinet's own `collection` entry.
#[derive(Debug)]
pub(crate) struct Mark<'a> {
    pub time_ms: i64,
    /// Its uptime, while `time_ms` is a guess.
    pub guessed_uptime_ms: Option<i64>,
    pub author: &'a str,
    pub currency: &'a Currency,
    /// All that the cabinet had taken by then.
    pub by: Cash,
}

/// Joins it to the count that the office has entered for it, or else keeps it to wait for one.
pub(crate) fn take_mark(tx: &mut Tx, cabinet: i64, mark: &Mark) -> Result<()> {
    // A count with no time of its own was entered at some time after the box was emptied.
    let counted: Option<i64> = tx.optional(
        "SELECT number FROM collections WHERE cabinet = $1 AND currency = $2 AND marked_by IS NULL
            AND time_ms >= $3 - $4 AND time_ms <= $3 + CASE WHEN time_ms = counted_ms THEN $5 ELSE $4 END
         ORDER BY time_ms LIMIT 1",
        params![cabinet, mark.currency, mark.time_ms, HOUR_MS, COUNTED_WITHIN_MS],
    )?;
    let sql = match counted {
        Some(_) => {
            "UPDATE collections SET currency = $2, time_ms = $3, cash_by = $4, test_by = $5, marked_by = $6,
                guessed_uptime_ms = $7 WHERE number = $1"
        }
        None => {
            "INSERT INTO collections (cabinet, currency, time_ms, cash_by, test_by, marked_by, guessed_uptime_ms)
             VALUES ($1, $2, $3, $4, $5, $6, $7)"
        }
    };
    let Mark { time_ms, guessed_uptime_ms, author, currency, by } = mark;
    let row = counted.unwrap_or(cabinet);
    tx.queue(sql, params![row, currency, time_ms, by.cash, by.test, text::detail(author), guessed_uptime_ms])
}

/// Gives the marks whose time was a guess the time at their uptime, where that is known, and guesses no more.
pub(crate) fn correct_marks(tx: &mut Tx, cabinet: i64, time_at: impl Fn(i64) -> Option<i64>) -> Result<()> {
    let sql = "SELECT number, guessed_uptime_ms FROM collections WHERE cabinet = $1 AND guessed_uptime_ms IS NOT NULL";
    for (number, uptime_ms) in tx.all::<(i64, i64)>(sql, params![cabinet])? {
        let sql = "UPDATE collections SET time_ms = COALESCE($2, time_ms), guessed_uptime_ms = NULL WHERE number = $1";
        tx.queue(sql, params![number, time_at(uptime_ms)])?;
    }
    Ok(())
}

/// Adds cash and test money that has only now arrived to the collections that came after it.
pub(crate) fn take_late(tx: &mut Tx, cabinet: i64, late: &BTreeMap<(i64, &str), (i64, i64)>) -> Result<()> {
    late.iter().try_for_each(|((time_ms, currency), (cash, test))| {
        tx.queue(
            "UPDATE collections SET cash_by = cash_by + $4, test_by = test_by + $5
             WHERE cabinet = $1 AND currency = $2 AND time_ms > $3 AND marked_by IS NULL",
            params![cabinet, currency, time_ms, cash, test],
        )
    })
}

/// Adds money that the hub has only now been able to read to every collection that came after it.
pub(crate) fn take_recounted(tx: &mut Tx, cabinet: i64, time_ms: i64, currency: Currency, more: Cash) -> Result<()> {
    tx.queue(
        "UPDATE collections SET cash_by = cash_by + $4, test_by = test_by + $5
         WHERE cabinet = $1 AND currency = $2 AND time_ms > $3",
        params![cabinet, currency, time_ms, more.cash, more.test],
    )
}

/// Enters the cash that was counted from a cabinet's box.
///
/// With neither `collection` nor `time_ms`, it is the count for a collection that was marked at the cabinet in the last
/// three days and has none; or if there is no such, the box was emptied just now.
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
    /// When the box was emptied. It is taken back to the start of its quarter of an hour.
    pub time_ms: Option<i64>,
    #[serde(default)]
    pub note: String,
}

impl Operation for RecordCollection {
    type Output = Collection;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/collections", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Collection> {
        let (known, note) = (cabinets::find(tx, by, &self.cabinet)?, text::line("note", &self.note)?);
        if self.counted > MAX_COUNTED {
            return Err(Error::invalid("counted", "that is more than any cash box holds"));
        }
        let number = match (self.collection, self.time_ms) {
            (Some(_), Some(_)) => return Err(Error::invalid("time_ms", "give a collection or a time, but not both")),
            (Some(number), None) => self.check_recount(&find(tx, by, number)?, by).map(|()| number)?,
            (None, time_ms) => {
                let currency = self.currency.map_or_else(|| currency_of(tx, &known), Ok)?;
                match awaiting_count(tx, known.number, currency)? {
                    Some(number) if time_ms.is_none() => number,
                    _ => add(tx, known.number, currency, time_ms)?,
                }
            }
        };
        tx.queue(
            "UPDATE collections SET counted = $2, counted_by = $3, counted_ms = COALESCE(counted_ms, $4), note = $5
             WHERE number = $1",
            params![number, self.counted, by.name, tx.now, note],
        )?;
        find(tx, by, number)
    }
}

impl RecordCollection {
    fn check_recount(&self, old: &Collection, by: &Actor) -> Result<()> {
        if old.cabinet != self.cabinet {
            return Err(Error::invalid("collection", format!("collection {} is of {}", old.number, old.cabinet)));
        }
        if self.currency.is_some_and(|currency| currency != old.currency) {
            return Err(Error::invalid("currency", format!("collection {} is of {}", old.number, old.currency)));
        }
        old.counted.map_or(Ok(()), |_| by.require(Role::Manager, "correcting a count"))
    }
}

/// What it last reported; or failing that, what it last took.
pub(crate) fn currency_of(tx: &mut Tx, known: &Known) -> Result<Currency> {
    let sql = "SELECT currency FROM slots WHERE cabinet = $1 ORDER BY start_ms DESC LIMIT 1";
    let unknown = || Error::invalid("currency", format!("{} has yet to report its currency; give one", known.id));
    known.currency.map_or_else(|| tx.optional(sql, params![known.number])?.ok_or_else(unknown), Ok)
}

/// The cabinet's last collection, if that is a recent one with no count.
pub(crate) fn awaiting_count(tx: &mut Tx, cabinet: i64, currency: Currency) -> Result<Option<i64>> {
    let last: Option<(i64, i64, Option<u64>)> = tx.optional(
        "SELECT number, time_ms, counted FROM collections WHERE cabinet = $1 AND currency = $2
         ORDER BY cash_by DESC, test_by DESC, time_ms DESC, number DESC LIMIT 1",
        params![cabinet, currency],
    )?;
    let waits =
        |(_, time_ms, counted): &(_, i64, Option<_>)| counted.is_none() && tx.now - time_ms <= COUNTED_WITHIN_MS;
    Ok(last.filter(waits).map(|(number, ..)| number))
}

fn add(tx: &mut Tx, cabinet: i64, currency: Currency, time_ms: Option<i64>) -> Result<i64> {
    let (time_ms, by) = match time_ms {
        None => {
            let Json::<Sums>(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet])?;
            (tx.now, sums.tally.cash.get(currency.code()).copied().unwrap_or_default())
        }
        Some(time_ms) if !(tx.now - 3660 * DAY_MS..=tx.now).contains(&time_ms) => {
            return Err(Error::invalid(
                "time_ms",
                "a collection's time must be in the last ten years, and not to come",
            ));
        }
        Some(time_ms) => {
            let time_ms = time_ms - time_ms.rem_euclid(SLOT_MS);
            let (cash, test) = tx.one(
                "SELECT CAST(COALESCE(SUM(cash), 0) AS BIGINT), CAST(COALESCE(SUM(test), 0) AS BIGINT) FROM slots
                 WHERE cabinet = $1 AND currency = $2 AND start_ms < $3",
                params![cabinet, currency, time_ms],
            )?;
            (time_ms, Cash { cash, test })
        }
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

/// Collections, latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCollections {
    pub cabinet: Option<String>,
    /// Of the cabinets that are there now.
    pub site: Option<String>,
    /// Only those that wait for their count.
    #[serde(default)]
    pub uncounted: bool,
    /// The number of the last on the page before.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListCollections {
    type Output = Vec<Collection>;
    const ROUTE: Route = Route::get("/collections", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let site = self.site.map(|site| sites::find(tx, by, &site)).transpose()?;
        let before = self.before.map(|number| find(tx, by, number)).transpose()?;
        let (time_ms, number) = before.map_or((i64::MAX, 0), |before| (before.time_ms, before.number));
        // Spelled apart, so that one cabinet's are found by its index.
        let of_cabinet = if cabinet.is_some() { "k.cabinet = $3" } else { "$3 IS NULL" };
        let sql = format!(
            "{SELECT} WHERE {} AND {of_cabinet} AND ($4 IS NULL OR c.site = $4) AND ($5 = 0 OR k.counted IS NULL)
             AND (k.time_ms, k.number) < ($6, $7) ORDER BY k.time_ms DESC, k.number DESC LIMIT $8",
            Actor::SEES
        );
        tx.all(&sql, by.seeing(params![cabinet, site, self.uncounted, time_ms, number, page(self.limit)?]))
    }
}

/// Removes a collection that never took place. Its cash goes to the next one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveCollection {
    pub number: i64,
}

impl Operation for RemoveCollection {
    type Output = Done;
    const ROUTE: Route = Route::delete("/collections/{number}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        // The request has only the number, and what was counted must not vanish without trace.
        let removed = serde_json::to_value(find(tx, by, self.number)?)?;
        crate::audit::record(tx, &by.name, "removed_collection", &removed)?;
        tx.queue("DELETE FROM collections WHERE number = $1", params![self.number]).map(|()| Done {})
    }
}
