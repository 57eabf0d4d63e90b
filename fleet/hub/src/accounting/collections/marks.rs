//! What a ledger adds to collections: the marks made at the cabinet, and cash that reaches the hub late.

use std::collections::BTreeMap;

use clawfleet_protocol::money::Currency;

use super::{COUNTED_WITHIN_MS, SAME_MOMENT_MS, SAME_VISIT_MS};
use crate::registry::sums::Cash;
use crate::store::db::Tx;
use crate::{Result, params, text};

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
    /// What the cabinet says went into the box since its last mark.
    pub taken: Cash,
}

/// Joins it to the count that the office has entered for it, or else keeps it to wait for one.
pub(crate) fn take_mark(tx: &mut Tx, cabinet: i64, mark: &Mark) -> Result<()> {
    let Mark { time_ms, guessed_uptime_ms, author, currency, by, taken } = mark;
    // The box was counted first and marked afterwards, with no cash between the two.
    let confirmed = tx.execute(
        "UPDATE collections SET marked_by = $7 WHERE cabinet = $1 AND currency = $2 AND marked_by IS NULL
            AND cash_by = $5 AND test_by = $6 AND time_ms BETWEEN $3 - $4 AND $3",
        params![cabinet, currency, time_ms, SAME_VISIT_MS, by.cash, by.test, text::detail(author)],
    )?;
    if confirmed > 0 {
        return Ok(());
    }
    // A count that was entered before the mark was made is of another collection. One from after it is the mark's if
    // it is from the same moment, or if it has exactly the mark's cash and no other time of its own.
    let counted: Option<i64> = tx.optional(
        "SELECT number FROM collections WHERE cabinet = $1 AND currency = $2 AND marked_by IS NULL AND counted_ms >= $3
            AND (time_ms BETWEEN $3 - $4 AND $3 + $4
                OR (counted BETWEEN $6 AND $6 + $7 AND time_ms >= $3 - $8
                    AND time_ms <= $3 + CASE WHEN time_ms = counted_ms THEN $5 ELSE $8 END))
         ORDER BY ABS(time_ms - $3) LIMIT 1",
        params![cabinet, currency, time_ms, SAME_MOMENT_MS, COUNTED_WITHIN_MS, taken.cash, taken.test, SAME_VISIT_MS],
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
