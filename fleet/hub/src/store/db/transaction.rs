//! One transaction, and the ways to run a statement in it.

use std::fmt;

use super::connection::Connection;
use super::row::{FromRow, Row};
use super::value::{Json, Value};
use crate::{Error, Result};

/// One transaction.
pub struct Tx<'a> {
    pub(super) connection: &'a mut dyn Connection,
    /// When it began.
    pub now: i64,
    pub is_postgres: bool,
    /// While a change to many cabinets is under way, these are the cabinets whose days have yet to be summed again.
    pub(crate) days_due: Option<Vec<i64>>,
}

impl fmt::Debug for Tx<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tx").field("now", &self.now).finish_non_exhaustive()
    }
}

impl Tx<'_> {
    /// Returns how many rows it changed.
    pub fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<u64> {
        self.connection.execute(sql, &params)
    }

    /// As [`execute`](Self::execute), without waiting for a round trip. Later statements see its effect, and its
    /// error may surface from one of them or from the commit.
    pub fn queue(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.connection.queue(sql, params)
    }

    /// Many rows at once. `into` is `table (column, …)`; `on_conflict` is empty or a whole `ON CONFLICT` clause, and
    /// then no two rows may have one key.
    pub fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, on_conflict: &str) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.connection.insert(into, rows, on_conflict) }
    }

    /// Visits the rows one at a time, however many there are.
    pub fn each(&mut self, sql: &str, params: Vec<Value>, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.connection.each(sql, &params, &mut visit)
    }

    pub fn all<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, params, |mut row| T::from_row(&mut row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn optional<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.into_iter().next())
    }

    pub fn one<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<T> {
        self.optional(sql, params)?.ok_or_else(|| Error::unavailable(format!("the database has no row for: {sql}")))
    }

    /// A value that the whole fleet has one of.
    pub fn meta<T: serde::de::DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        Ok(self.optional("SELECT value FROM meta WHERE name = $1", crate::params![name])?.map(|Json(value)| value))
    }

    pub fn set_meta(&mut self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        let sql = "INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.queue(sql, crate::params![name, Json(value)])
    }
}
