//! What a count or a refill said before it was corrected. A correction never erases the original.

use std::collections::{BTreeMap, HashMap};

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::{Json, Tx, from_row};
use crate::{Actor, Error, Result, params};

const MAX_OF_A_RECORD: u64 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub time_ms: i64,
    pub author: String,
    pub note: String,
    /// The values that it replaced, by the names of their fields.
    pub old: BTreeMap<String, u64>,
}

from_row!(Correction { time_ms, author, note, old: json });

/// `kind` is the table of the record.
pub(crate) fn add(tx: &mut Tx, by: &Actor, kind: &str, record: i64, note: &str, old: &[(&str, u64)]) -> Result<()> {
    let earlier: u64 =
        tx.one("SELECT COUNT(*) FROM corrections WHERE kind = $1 AND record = $2", params![kind, record])?;
    if earlier >= MAX_OF_A_RECORD {
        return Err(Error::conflict(message!("hub-has-been-corrected-most", most = MAX_OF_A_RECORD)));
    }
    tx.queue(
        "INSERT INTO corrections (kind, record, time_ms, author, note, old) VALUES ($1, $2, $3, $4, $5, $6)",
        params![kind, record, tx.now, by.name, note, Json(BTreeMap::from_iter(old.iter().copied()))],
    )
}

/// Each record's corrections, oldest first.
pub(crate) fn of(tx: &mut Tx, kind: &str, records: Vec<i64>) -> Result<HashMap<i64, Vec<Correction>>> {
    let sql = "SELECT record, time_ms, author, note, old FROM corrections WHERE kind = $1 AND record IN LIST($2)
               ORDER BY number";
    let mut all = HashMap::<_, Vec<_>>::new();
    for (record, correction) in tx.all(sql, params![kind, records])? {
        all.entry(record).or_default().push(correction);
    }
    Ok(all)
}
