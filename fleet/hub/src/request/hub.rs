//! One hub: its database, its folder, and how it stands with its broker.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use clawfleet_protocol::claim::CabinetKey;
use clawfleet_protocol::schema::Field;
use clawfleet_protocol::settings::Settings;
use clawfleet_protocol::topic::Name;
use serde::{Deserialize, Serialize};

use super::slots::Slots;
use crate::payment_provider::PaymentProvider;
use crate::store::db::{Clock, Db, Location, lock, system_clock};
use crate::store::folder::{self, DATABASE};
use crate::{Error, Result};

pub struct Options {
    pub data: PathBuf,
    pub fleet: Name,
    /// SQLite in the data folder, unless given.
    pub database: Option<Location>,
    /// Without it, a bad parameter of a bundled policy is found by the cabinet and not beforehand.
    pub bundled: Option<Arc<dyn Bundled>>,
    pub clock: Clock,
    /// Without it, no new cabinet can be claimed through this hub.
    pub certifier: Option<Arc<dyn Certifier>>,
    /// It takes the place of Stripe.
    pub payment_provider: Option<Arc<dyn PaymentProvider>>,
}

impl Options {
    pub fn new(data: impl Into<PathBuf>, fleet: Name) -> Self {
        Self {
            data: data.into(),
            fleet,
            database: None,
            bundled: None,
            clock: system_clock(),
            certifier: None,
            payment_provider: None,
        }
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").field("data", &self.data).field("fleet", &self.fleet).finish_non_exhaustive()
    }
}

/// Tells the worker thread that there is something for it to do.
pub(crate) trait Wake: std::fmt::Debug + Send + Sync {
    fn wake(&self);
}

/// A handle to one hub. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Hub(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    db: Db,
    data: PathBuf,
    fleet: Name,
    bundled: Option<Arc<dyn Bundled>>,
    certifier: Option<Arc<dyn Certifier>>,
    payment_provider: Option<Arc<dyn PaymentProvider>>,
    waker: Mutex<Option<Arc<dyn Wake>>>,
    slots: Slots,
    is_connected: AtomicBool,
    is_leading: AtomicBool,
    dropped: AtomicU64,
    _lock: Option<File>,
}

impl Hub {
    /// Opens the folder and the database. [`Hub::open`] does this, and then sets up the fleet.
    pub(crate) fn connect(
        Options { data, fleet, database, bundled, clock, certifier, payment_provider }: Options,
    ) -> Result<Self> {
        folder::make(&data)?;
        let location = database.unwrap_or_else(|| Location::Sqlite(data.join(DATABASE)));
        let _lock = matches!(location, Location::Sqlite(_)).then(|| folder::lock(&data)).transpose()?;
        let (db, (waker, slots, is_connected, is_leading, dropped)) = (Db::open(location, clock)?, Default::default());
        Ok(Self(Arc::new(Shared {
            db,
            data,
            fleet,
            bundled,
            certifier,
            payment_provider,
            waker,
            slots,
            is_connected,
            is_leading,
            dropped,
            _lock,
        })))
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

    pub fn certifier(&self) -> Result<&dyn Certifier> {
        self.0.certifier.as_deref().ok_or_else(|| Error::unavailable("this hub has no certificate authority"))
    }

    pub(crate) fn own_payment_provider(&self) -> Option<Arc<dyn PaymentProvider>> {
        self.0.payment_provider.clone()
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
        let waker = lock(&self.0.waker).clone();
        waker.inspect(|waker| waker.wake());
    }

    pub(crate) fn set_waker(&self, waker: Arc<dyn Wake>) {
        *lock(&self.0.waker) = Some(waker);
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

/// The policies that every cabinet has. The program that embeds the hub knows them, and the hub does not link them.
pub trait Bundled: Send + Sync + std::fmt::Debug {
    /// Each one's name and parameters.
    fn policies(&self) -> Vec<(String, Vec<Field>)>;
    /// Whether the policy of `settings` takes its parameters. A policy that is not bundled passes.
    fn check(&self, settings: &Settings) -> Result<(), String>;
}

/// The fleet's certificate authority. The program that embeds the hub keeps it, outside the database.
pub trait Certifier: Send + Sync + std::fmt::Debug {
    /// Says why it cannot certify a cabinet, if it cannot.
    fn check(&self) -> Result<(), String>;
    /// Makes a cabinet's certificate, and revokes those that its id had before.
    fn certify(&self, id: &Name, key: &CabinetKey) -> Result<Credentials, String>;
}

/// How a cabinet reaches the broker. None of it is secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credentials {
    pub broker: String,
    /// In PEM, as is `authority`.
    pub certificate: String,
    /// It is absent if the broker's certificate is from a public authority.
    pub authority: Option<String>,
}
