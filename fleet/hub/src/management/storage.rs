//! Whether the hub compresses old entries.

use clawfleet_language::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::compression;
use crate::store::db::{COMPRESS_AFTER_DAYS, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

pub const MAX_DAYS: u32 = 3660;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    /// The age at which entries are compressed, or 0 for never.
    pub compress_after_days: u32,
    /// All the entries that the hub holds, and those of them that are compressed.
    pub entries: u64,
    pub compressed_entries: u64,
    /// The size of the compressed entries.
    pub compressed_bytes: u64,
}

/// How the hub stores the fleet's entries.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStorage {}

impl Operation for GetStorage {
    type Output = Storage;
    const ROUTE: Route = Route::get("/storage", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Storage> {
        let sql = "SELECT (SELECT CAST(COALESCE(SUM(last_seq - first_seq + 1), 0) AS BIGINT) FROM strands),
                   CAST(COALESCE(SUM(last_seq - first_seq + 1), 0) AS BIGINT), CAST(COALESCE(SUM(LENGTH(lines)), 0) AS BIGINT)
                   FROM entry_blocks";
        let (entries, compressed_entries, compressed_bytes) = tx.one(sql, params![])?;
        Ok(Storage { compress_after_days: compression::after_days(tx)?, entries, compressed_entries, compressed_bytes })
    }
}

/// Sets the age at which entries are compressed. A compressed entry is no longer a row of the table `entries`. With 0,
/// the hub compresses no more, and moves every compressed entry back into that table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditStorage {
    pub compress_after_days: u32,
}

impl Operation for EditStorage {
    type Output = Storage;
    const ROUTE: Route = Route::post("/storage", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Storage> {
        if self.compress_after_days > MAX_DAYS {
            let problem =
                format!("compress_after_days is {}; use 1 to {MAX_DAYS}, or 0 for never", self.compress_after_days);
            return Err(Error::invalid("compress_after_days", Message::untranslated(problem)));
        }
        tx.set_meta(COMPRESS_AFTER_DAYS, &self.compress_after_days)?;
        GetStorage {}.run(tx, by, hub)
    }
}
