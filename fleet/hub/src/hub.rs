//! One hub: its database, its folder, and how it stands with its broker.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use clawfleet_protocol::topic::Name;

use crate::broker::Desk;
use crate::db::{Clock, Db, Location, Tx, system_clock};
use crate::fleet::Preferences;
use crate::folder::{self, ADMIN_TOKEN, DATABASE, PUBLIC_KEY};
use crate::keys::{self, Ring};
use crate::plugins::Bundled;
use crate::slots::Slots;
use crate::tokens::{self, AddToken};
use crate::{Actor, Error, ErrorKind, Result, Role, backup, params};

pub struct Options {
    pub data: PathBuf,
    pub fleet: Name,
    /// SQLite in the data folder, unless given.
    pub database: Option<Location>,
    /// Without it, a bad parameter of a bundled policy is found by the cabinet and not beforehand.
    pub bundled: Option<Arc<dyn Bundled>>,
    pub clock: Clock,
}

impl Options {
    pub fn new(data: impl Into<PathBuf>, fleet: Name) -> Self {
        Self { data: data.into(), fleet, database: None, bundled: None, clock: system_clock() }
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").field("data", &self.data).field("fleet", &self.fleet).finish_non_exhaustive()
    }
}

/// A handle, cheap to clone.
#[derive(Clone, Debug)]
pub struct Hub(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    db: Db,
    data: PathBuf,
    fleet: Name,
    bundled: Option<Arc<dyn Bundled>>,
    desk: Desk,
    slots: Slots,
    is_connected: AtomicBool,
    is_leading: AtomicBool,
    dropped: AtomicU64,
    _lock: Option<File>,
}

impl Hub {
    /// Opens the database, and sets up a new fleet in an empty one. Leaves `fleet.pub` and a working `admin.token` in
    /// the data folder. This blocks.
    pub fn open(Options { data, fleet, database, bundled, clock }: Options) -> Result<Self> {
        folder::make(&data)?;
        let location = database.unwrap_or_else(|| Location::Sqlite(data.join(DATABASE)));
        let _lock = matches!(location, Location::Sqlite(_)).then(|| folder::lock(&data)).transpose()?;
        let (db, (desk, slots, is_connected, is_leading, dropped)) = (Db::open(location, clock)?, Default::default());
        let hub =
            Self(Arc::new(Shared { db, data, fleet, bundled, desk, slots, is_connected, is_leading, dropped, _lock }));
        hub.db().write(|tx| hub.found_fleet(tx))?;
        hub.write_public_key()?;
        hub.keep_admin_token().map(|()| hub)
    }

    fn found_fleet(&self, tx: &mut Tx) -> Result<()> {
        if tx.meta::<Option<i64>>(backup::RESTORED_MS)? == Some(None) {
            tx.set_meta(backup::RESTORED_MS, &self.db().now())?;
        }
        match tx.meta::<Name>("fleet")? {
            Some(fleet) if fleet == *self.fleet() => Ok(()),
            Some(other) => Err(Error::conflict(format!("this database holds the fleet {other}, not {}", self.fleet()))),
            None => {
                let zone = jiff::tz::TimeZone::system();
                Preferences { time_zone: zone.iana_name().unwrap_or("UTC").to_owned(), ..Preferences::default() }
                    .save(tx)?;
                keys::add(tx)?;
                tx.set_meta("fleet", self.fleet())
            }
        }
    }

    /// Keeps `fleet.pub` the newest key, whichever hub rotated it.
    pub(crate) fn write_public_key(&self) -> Result<()> {
        let key = self.db().read(Ring::load)?.newest().public();
        folder::write_line(&self.data().join(PUBLIC_KEY), &key.to_string(), 0o644)
    }

    /// Whoever can start a hub can read its database, so a token that is lost or revoked is simply made again.
    fn keep_admin_token(&self) -> Result<()> {
        let path = self.data().join(ADMIN_TOKEN);
        let token = std::fs::read_to_string(&path).unwrap_or_default();
        self.db().write(|tx| {
            match tokens::authenticate(tx, &token) {
                Err(error) if error.kind == ErrorKind::Unauthenticated => {}
                known => return known.map(drop),
            }
            let taken = tx.all::<String>("SELECT name FROM tokens", params![])?;
            let taken: Vec<_> = taken.iter().map(|name| crate::names::fold(name)).collect();
            let mut names = std::iter::once("admin".to_owned()).chain((2..).map(|number| format!("admin-{number}")));
            let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
            let made = self.run_in(tx, &Actor::hub(), AddToken { name, role: Role::Admin, sites: Vec::new() })?;
            folder::write_line(&path, &made.token, 0o600)
        })
    }

    pub fn db(&self) -> &Db {
        &self.0.db
    }

    pub fn data(&self) -> &Path {
        &self.0.data
    }

    pub fn fleet(&self) -> &Name {
        &self.0.fleet
    }

    pub fn bundled(&self) -> Option<&dyn Bundled> {
        self.0.bundled.as_deref()
    }

    pub fn slots(&self) -> &Slots {
        &self.0.slots
    }

    /// Whether it has its broker.
    pub fn is_connected(&self) -> bool {
        self.0.is_connected.load(Relaxed)
    }

    /// Whether it is the hub that runs settings, commands, schedules and rollouts.
    pub fn is_leading(&self) -> bool {
        self.0.is_leading.load(Relaxed)
    }

    /// Messages that found no room in the inbox, since it started.
    pub fn dropped_messages(&self) -> u64 {
        self.0.dropped.load(Relaxed)
    }

    /// Has the duties looked at now, after a change made outside [`Hub::run`].
    pub fn wake(&self) {
        self.desk().wake();
    }

    pub(crate) fn desk(&self) -> &Desk {
        &self.0.desk
    }

    pub(crate) fn set_connected(&self, is_connected: bool) {
        self.0.is_connected.store(is_connected, Relaxed);
    }

    pub(crate) fn set_leading(&self, is_leading: bool) {
        self.0.is_leading.store(is_leading, Relaxed);
    }

    pub(crate) fn count_dropped(&self) {
        self.0.dropped.fetch_add(1, Relaxed);
    }
}
