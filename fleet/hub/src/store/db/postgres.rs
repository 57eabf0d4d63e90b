//! PostgreSQL. Queued statements are pipelined, so a transaction over many cabinets pays for few round trips.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use clawfleet_language::Message;

use futures_util::TryStreamExt;
use futures_util::future::poll_immediate;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::{Access, Connection, placeholders, spell_lists};
use super::postgres_tls::Tls;
use super::row::Row;
use super::value::Value;
use crate::{Error, Result};

/// Advisory locks are per database, so fleets in different databases of one server do not meet.
pub const TRY_TO_LEAD: &str = "SELECT pg_try_advisory_lock(7165064483209180513)";
const WRITE: &str = "BEGIN; SELECT pg_advisory_xact_lock(7165064483209180514)";
const INGEST: &str = "BEGIN; SELECT pg_advisory_xact_lock_shared(7165064483209180514)";

/// The server lets go of a vanished hub's locks within half a minute, and not the kernel's two hours.
const SESSION: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET synchronous_commit = on; SET client_min_messages = warning; SET jit = off";

const MAX_QUEUED: usize = 1024;
const MAX_STATEMENTS: usize = 512;

/// Where the database is, and how to reach it.
#[derive(Clone, Debug)]
pub struct Server {
    config: Config,
    tls: Tls,
}

impl Server {
    pub fn from_url(url: &str) -> Result<Self> {
        // tokio-postgres knows only some of libpq's parameters for TLS, so those are taken out of the URL.
        let host_at = url.find('@').filter(|at| !url[..*at].contains("?ssl")).unwrap_or(0);
        let (base, query) = url[host_at..].find('?').map_or((url, ""), |at| url.split_at(host_at + at));
        let pairs = query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty());
        let (tls, rest): (Vec<_>, Vec<_>) =
            pairs.partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let tls: HashMap<_, _> =
            form_urlencoded::parse(tls.join("&").replace('+', "%2B").as_bytes()).into_owned().collect();
        let malformed = |error: tokio_postgres::Error| {
            Error::invalid(
                "database",
                Message::untranslated(Error::caused("the database's URL is malformed", &error).message),
            )
        };
        let url = if rest.is_empty() { base.to_owned() } else { format!("{base}?{}", rest.join("&")) };
        let config = url.parse::<Config>().map_err(malformed)?;
        Ok(Self { config, tls: Tls::new(tls.get("sslmode").cloned(), tls.get("sslrootcert").cloned())? })
    }
}

pub struct Postgres {
    runtime: Background,
    client: Client,
    statements: HashMap<String, Statement>,
    queued: Vec<(Statement, Vec<Value>)>,
}

/// A runtime that may be dropped inside another.
struct Background(Option<Runtime>);

impl Background {
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.as_ref().ok_or_else(|| Error::unavailable("the connection has closed"))?.block_on(work)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub fn connect(Server { config, tls }: &Server) -> Result<Postgres> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = Background(Some(runtime.map_err(|error| Error::caused("cannot reach the database", &error))?));
    let mut config = config.clone();
    config.application_name("clawfleet").connect_timeout(Duration::from_secs(10));
    config.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_secs(30));
    config.ssl_mode(tls.mode);
    let tls = MakeRustlsConnect::new(tls.config()?);
    let client = runtime.wait(async {
        let (client, connection) = match config.connect(tls.clone()).await {
            // The server has no rule for an encrypted link, as with `hostnossl`. A failure of TLS never falls back.
            Err(error)
                if config.get_ssl_mode() == SslMode::Prefer
                    && error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) =>
            {
                config.ssl_mode(SslMode::Disable).connect(tls).await
            }
            connected => connected,
        }
        .map_err(|error| Error::caused("cannot reach the database", &error))?;
        tokio::spawn(connection);
        client.batch_execute(SESSION).await?;
        Ok(client)
    })?;
    Ok(Postgres { runtime, client, statements: HashMap::new(), queued: Vec::new() })
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::caused("the database failed", &error)
    }
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Int(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Blob(bytes) => (bytes, Type::BYTEA),
        Value::Ints(list) => (list, Type::INT8_ARRAY),
        Value::Texts(list) => (list, Type::TEXT_ARRAY),
    }
}

fn bound(params: &[Value]) -> impl ExactSizeIterator<Item = &(dyn ToSql + Sync)> {
    params.iter().map(|value| typed(value).0)
}

fn read(row: &tokio_postgres::Row, column: usize, kind: &Type) -> Result<Value> {
    Ok(match *kind {
        Type::INT8 => Value::Int(row.try_get(column)?),
        Type::INT4 => Value::Int(row.try_get::<_, Option<i32>>(column)?.map(i64::from)),
        Type::BOOL => Value::Int(row.try_get::<_, Option<bool>>(column)?.map(i64::from)),
        Type::BYTEA => Value::Blob(row.try_get(column)?),
        _ => Value::Text(row.try_get(column)?),
    })
}

/// Rows of numbers and text, as one list for each column.
fn by_column(rows: Vec<Vec<Value>>) -> Vec<Value> {
    let empty = |value: &Value| match value {
        Value::Int(_) => Value::Ints(Vec::with_capacity(rows.len())),
        _ => Value::Texts(Vec::with_capacity(rows.len())),
    };
    let mut columns: Vec<_> = rows.first().into_iter().flatten().map(empty).collect();
    for row in rows {
        for pair in columns.iter_mut().zip(row) {
            match pair {
                (Value::Ints(list), Value::Int(number)) => list.push(number),
                (Value::Texts(list), Value::Text(text)) => list.push(text),
                _ => {}
            }
        }
    }
    columns
}

impl Postgres {
    fn prepare(&mut self, sql: &str, params: &[Value]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let (spelled, types): (_, Vec<_>) =
            (spell_lists(sql, "= ANY(", ")"), params.iter().map(|value| typed(value).1).collect());
        let statement = self.runtime.wait(async { Ok(self.client.prepare_typed(&spelled, &types).await?) })?;
        if self.statements.len() >= MAX_STATEMENTS {
            self.statements.clear();
        }
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn flush(&mut self) -> Result<()> {
        let queued = std::mem::take(&mut self.queued);
        self.runtime.wait(async {
            let mut sent = Vec::with_capacity(queued.len());
            for (statement, params) in &queued {
                // The first poll sends it, so polling in order keeps the order.
                let mut answer = Box::pin(self.client.execute_raw(statement, bound(params)));
                match poll_immediate(&mut answer).await {
                    Some(answered) => drop(answered?),
                    None => sent.push(answer),
                }
            }
            for answer in sent {
                answer.await?;
            }
            Ok(())
        })
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Write => WRITE,
            Access::Ingest => INGEST,
        })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        self.runtime.wait(async { Ok(self.client.batch_execute(sql).await?) })
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        self.flush()?;
        let statement = self.prepare(sql, params)?;
        self.runtime.wait(async { Ok(self.client.execute_raw(&statement, bound(params)).await?) })
    }

    fn queue(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        let statement = self.prepare(sql, &params)?;
        self.queued.push((statement, params));
        if self.queued.len() >= MAX_QUEUED { self.flush() } else { Ok(()) }
    }

    fn each(&mut self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.flush()?;
        let statement = self.prepare(sql, params)?;
        let names: Vec<_> = statement.columns().iter().map(|column| column.name().to_owned()).collect();
        self.runtime.wait(async {
            let mut rows = pin!(self.client.query_raw(&statement, bound(params)).await?);
            while let Some(row) = rows.try_next().await? {
                let columns = row.columns().iter().enumerate();
                visit(Row::new(&names, columns.map(|(index, column)| read(&row, index, column.type_())))?)?;
            }
            Ok(())
        })
    }

    fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, on_conflict: &str) -> Result<()> {
        let first = rows.first().map(Vec::as_slice).unwrap_or_default();
        let values = placeholders(first.len());
        if first.iter().any(|value| matches!(value, Value::Blob(_))) {
            let sql = format!("INSERT INTO {into} VALUES ({values}) {on_conflict}");
            return rows.into_iter().try_for_each(|row| self.queue(&sql, row));
        }
        self.queue(&format!("INSERT INTO {into} SELECT * FROM UNNEST({values}) {on_conflict}"), by_column(rows))
    }

    fn roll_back(&mut self) -> Result<()> {
        self.queued.clear();
        self.script("ROLLBACK")
    }
}
