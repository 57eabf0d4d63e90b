//! What the SQLite and PostgreSQL drivers each implement, and the SQL text that they share.

use super::row::Row;
use super::value::Value;
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    Ingest,
}

pub(super) trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<()>;
    /// Statements with no values, separated by semicolons.
    fn script(&mut self, sql: &str) -> Result<()>;
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;
    fn queue(&mut self, sql: &str, params: Vec<Value>) -> Result<()>;
    fn each(&mut self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;
    fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, on_conflict: &str) -> Result<()>;
    fn roll_back(&mut self) -> Result<()>;
}

/// `$1, $2, …`
pub(super) fn placeholders(count: usize) -> String {
    (1..=count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

/// Rewrites each `IN LIST($1)` as `before`, `$1`, `after`.
pub(super) fn spell_lists(sql: &str, before: &str, after: &str) -> String {
    let mut parts = sql.split("IN LIST(");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |spelled, part| spelled + before + &part.replacen(')', after, 1))
}
