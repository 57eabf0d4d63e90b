//! The store: SQLite or PostgreSQL behind one blocking interface, with one text for each statement.
//!
//! Statements number their values `$1`, `$2`. `column IN LIST($1)` takes a list. A sum needs `CAST(… AS BIGINT)`.
//! Booleans are 0 and 1, and times are milliseconds since 1970.
//!
//! Changes are serial on both databases, as SQLite makes them anyway, so no code here reasons about races. The one
//! exception is [`Db::ingest`], which several hubs do side by side, each with its cabinets' rows locked.

mod connection;
mod migrate;
mod postgres;
mod postgres_tls;
mod row;
mod sqlite;
mod transaction;
mod value;

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use clawfleet_language::Message;

use connection::{Access, Connection};
pub use migrate::{COMPRESS_AFTER_DAYS, FORMAT};
use postgres::{Server, TRY_TO_LEAD};
pub(crate) use row::from_row;
pub use row::{FromRow, Row};
pub use transaction::Tx;
pub use value::{FromValue, Json, ToValue, Value, Word};

use crate::{Error, ErrorKind, Result};

/// Connections in use at once. More callers wait their turn.
const MAX_CONNECTIONS: usize = 8;
/// A test write is as large as the largest batch.
const TEST_WRITE_BYTES: usize = 256 << 10;

/// Milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

pub fn system_clock() -> Clock {
    Arc::new(|| jiff::Timestamp::now().as_millisecond())
}

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

impl Location {
    /// `postgres://…`, `postgresql://…` or `sqlite:PATH`. No error quotes the URL, which may hold a password.
    pub fn from_url(url: &str) -> Result<Self> {
        if let Some(path) = url.strip_prefix("sqlite:") {
            return Ok(Self::Sqlite(path.strip_prefix("//").unwrap_or(path).into()));
        }
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::invalid(
                "database",
                Message::untranslated("write the database as postgres://USER@HOST/NAME or sqlite:PATH"),
            ));
        }
        Ok(Self::Postgres(Box::new(Server::from_url(url)?)))
    }
}

pub struct Db {
    location: Location,
    clock: Clock,
    pool: Mutex<Pool>,
    freed: Condvar,
    /// SQLite's one writer. It keeps its cache warm, and waiting here is fairer than polling the file's lock.
    writer: Mutex<Option<Box<dyn Connection>>>,
    /// The connection that holds PostgreSQL's lock for the leading hub, or tries for it.
    lead: Mutex<Option<(Box<dyn Connection>, bool)>>,
    /// A write has failed, and no test write has worked since.
    has_failed: AtomicBool,
    write_problem: Mutex<Option<String>>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Box<dyn Connection>>,
    busy: usize,
}

/// A place in the pool. It is given back even if its user panics.
struct Place<'a>(&'a Db, Option<Box<dyn Connection>>);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.0.pool);
        pool.busy -= 1;
        pool.idle.extend(self.1.take());
        self.0.freed.notify_one();
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db").finish_non_exhaustive()
    }
}

impl Db {
    /// Opens it, and brings its tables up to this program's format. A newer format is refused untouched.
    pub fn open(location: Location, clock: Clock) -> Result<Self> {
        let (pool, freed, writer, lead, has_failed, write_problem) = Default::default();
        let db = Self { location, clock, pool, freed, writer, lead, has_failed, write_problem };
        db.write(migrate::run)?;
        Ok(db)
    }

    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    /// Whether other hubs may be using it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.location, Location::Postgres(_))
    }

    /// One snapshot. It waits for no writer.
    pub fn read<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        self.transact(Access::Read, true, work)
    }

    /// All of it or none, durable when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        self.transact(Access::Write, true, work).inspect_err(|error| self.note_failure(error))
    }

    /// As [`write`](Self::write), but nothing is kept.
    pub fn dry_run<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        self.transact(Access::Write, false, work)
    }

    /// A write that may run beside another hub's. It must lock the rows of its cabinets first, with `FOR UPDATE`,
    /// and touch any other shared rows in one fixed order.
    pub fn ingest<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        self.transact(Access::Ingest, true, work).inspect_err(|error| self.note_failure(error))
    }

    fn note_failure(&self, error: &Error) {
        self.has_failed.fetch_or(error.kind == ErrorKind::Unavailable, Relaxed);
    }

    /// After a failed write, tries a test write, and returns whether writes work. A transaction that changes nothing
    /// commits even on a full disk, so the success of other writes proves nothing.
    pub fn test_writes(&self) -> bool {
        if !self.has_failed.swap(false, Relaxed) {
            return true;
        }
        // PostgreSQL would compress a text that is not random.
        let filler: String = std::iter::repeat_with(fastrand::alphanumeric).take(TEST_WRITE_BYTES).collect();
        let remove = |tx: &mut Tx| tx.queue("DELETE FROM meta WHERE name = 'test_write'", Vec::new());
        let tested = self.write(|tx| tx.set_meta("test_write", &filler)).and_then(|()| self.write(remove));
        *lock(&self.write_problem) = tested.as_ref().err().map(ToString::to_string);
        self.has_failed.fetch_or(tested.is_err(), Relaxed);
        tested.is_ok()
    }

    /// Why the last test write failed, if it did.
    pub fn write_problem(&self) -> Option<String> {
        lock(&self.write_problem).clone()
    }

    /// Whether this hub leads: it takes the lead if nobody has it, and keeps it while its connection lives.
    pub fn leads(&self) -> bool {
        if !self.is_shared() {
            return true;
        }
        let mut lead = lock(&self.lead);
        let held = lead.take().or_else(|| Some((self.connect(Access::Read).ok()?, false)));
        *lead = held.and_then(|(mut connection, leads)| {
            let sql = if leads { "SELECT 1" } else { TRY_TO_LEAD };
            let mut tx = Tx { connection: &mut *connection, now: 0, is_postgres: true, days_due: None };
            let leads = tx.one(sql, Vec::new()).ok()?;
            Some((connection, leads))
        });
        lead.as_ref().is_some_and(|(_, leads)| *leads)
    }

    /// Lets another hub lead.
    pub fn resign(&self) {
        lock(&self.lead).take();
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        Ok(match &self.location {
            Location::Sqlite(path) => Box::new(sqlite::open(path, access)?),
            Location::Postgres(config) => Box::new(postgres::connect(config)?),
        })
    }

    fn transact<T>(&self, access: Access, keep: bool, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        if access != Access::Read && !self.is_shared() {
            return self.transact_on(&mut lock(&self.writer), access, keep, work);
        }
        let full = |pool: &mut Pool| pool.busy >= MAX_CONNECTIONS;
        let mut pool = self.freed.wait_while(lock(&self.pool), full).unwrap_or_else(PoisonError::into_inner);
        pool.busy += 1;
        let mut place = Place(self, pool.idle.pop());
        drop(pool);
        self.transact_on(&mut place.1, access, keep, work)
    }

    /// A connection goes back into `slot` only when it is known to be outside a transaction.
    fn transact_on<T>(
        &self,
        slot: &mut Option<Box<dyn Connection>>,
        access: Access,
        keep: bool,
        work: impl FnOnce(&mut Tx) -> Result<T>,
    ) -> Result<T> {
        // An idle connection may have died with a restart of its server.
        let mut connection = match slot.take().and_then(|mut idle| idle.begin(access).ok().map(|()| idle)) {
            Some(connection) => connection,
            None => self.connect(access).and_then(|mut fresh| fresh.begin(access).map(|()| fresh))?,
        };
        let (now, is_postgres) = (self.now(), self.is_shared());
        let result = work(&mut Tx { connection: &mut *connection, now, is_postgres, days_due: None });
        if result.is_ok() && keep {
            connection.script("COMMIT")?;
        } else if connection.roll_back().is_err() {
            return result;
        }
        *slot = Some(connection);
        result
    }
}
