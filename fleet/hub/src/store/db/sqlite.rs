//! SQLite, linked in.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{CachedStatement, ToSql, params_from_iter};

use super::connection::{Access, Connection, placeholders, spell_lists};
use super::row::Row;
use super::value::Value;
use crate::{Error, Result};

pub struct Sqlite(rusqlite::Connection);

pub fn open(path: &Path, access: Access) -> Result<Sqlite> {
    let failed = |error: &dyn std::error::Error| Error::caused(format!("cannot open {}", path.display()), error);
    // It holds the fleet's key. Closing any descriptor of the file would drop this process's locks on it, so an
    // existing file is never opened here.
    if let Err(error) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
        && error.kind() != std::io::ErrorKind::AlreadyExists
    {
        return Err(failed(&error));
    }
    let connection = rusqlite::Connection::open(path).map_err(|error| failed(&error))?;
    connection.set_prepared_statement_cache_capacity(128);
    let cache_kib = if access == Access::Read { 4096 } else { 32 * 1024 };
    // An acknowledgement tells a cabinet that its entries are safe here, so a commit is synced in full.
    let pragmas = format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -{cache_kib};
         PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 67108864;"
    );
    let prepared = connection.busy_timeout(Duration::from_secs(30)).and_then(|()| connection.execute_batch(&pragmas));
    prepared.map_err(|error| failed(&error))?;
    Ok(Sqlite(connection))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::unavailable(format!("the database failed: {error}"))
    }
}

impl ToSql for Value {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(to),
            Self::Text(text) => text.to_sql(to),
            Self::Blob(bytes) => bytes.to_sql(to),
            Self::Ints(list) => serde_json::json!(list).to_string().to_sql(to),
            Self::Texts(list) => serde_json::json!(list).to_string().to_sql(to),
        }
    }
}

fn read(value: ValueRef) -> Result<Value> {
    Ok(match value {
        ValueRef::Null => Value::Int(None),
        ValueRef::Integer(number) => Value::Int(Some(number)),
        ValueRef::Text(text) => Value::Text(Some(String::from_utf8_lossy(text).into_owned())),
        ValueRef::Blob(bytes) => Value::Blob(Some(bytes.to_vec())),
        ValueRef::Real(_) => return Err(Error::unavailable("a sum is too large for the database")),
    })
}

impl Sqlite {
    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        // With one writer at a time there are no rows to lock. `$2` would be a name here, and `?2` is a number.
        let sql = spell_lists(sql.strip_suffix(" FOR UPDATE").unwrap_or(sql), "IN (SELECT value FROM json_each(", "))");
        Ok(self.0.prepare_cached(&sql.replace('$', "?"))?)
    }
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.prepare(sql)?.execute(params_from_iter(params))? as u64)
    }

    fn queue(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.execute(sql, &params).map(drop)
    }

    fn each(&mut self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            visit(Row::new(&names, (0..names.len()).map(|column| read(row.get_ref(column)?)))?)?;
        }
        Ok(())
    }

    fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, on_conflict: &str) -> Result<()> {
        let values = placeholders(rows.first().map_or(0, Vec::len));
        let mut statement = self.prepare(&format!("INSERT INTO {into} VALUES ({values}) {on_conflict}"))?;
        rows.iter().try_for_each(|row| Ok(statement.execute(params_from_iter(row)).map(drop)?))
    }

    fn roll_back(&mut self) -> Result<()> {
        self.script("ROLLBACK")
    }
}
