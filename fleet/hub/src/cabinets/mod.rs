//! The cabinets of the fleet.
//!
//! - `view`: lists and details. `edit`: names, sites, tags and revocation. `entries`: the hub's copy of a ledger.
//! - `rename`: changing an id. `retire`: a cabinet that has gone. `capabilities`: what each cabinet's version supports.

pub(crate) mod capabilities;
mod edit;
mod entries;
pub(crate) mod rename;
mod retire;
mod view;

use std::collections::BTreeMap;

use clawfleet_protocol::books::Totals;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;
use clawfleet_protocol::trouble::Trouble;
pub(crate) use edit::give_site_settings;
pub use edit::{AddCabinet, EditCabinet, RevokeCabinet};
pub use entries::{Entries, ListEntries, recent_entries};
pub use rename::RenameCabinet;
pub use retire::{RetireCabinet, Retired};
use serde::{Deserialize, Serialize};
pub use view::{Cabinet, CabinetDetail, GetCabinet, LedgerState, ListCabinets, SettingsState, Sync};

use crate::db::{FromRow, Row, Tx};
use crate::{Actor, Error, Result, names, params};

/// Cabinets beyond this many are not taken in.
pub const MAX_CABINETS: u64 = 100_000;

/// The hub's own sums of the entries that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sums {
    pub totals: Totals,
    /// Cash and cashless, by currency.
    pub takings: BTreeMap<String, Amount>,
    pub entries: u64,
    pub tally: crate::reports::Tally,
}

impl Sums {
    /// Adds what one entry counted. Its money is in `currency`.
    pub(crate) fn add(&mut self, added: &Totals, currency: Currency) {
        self.totals = self.totals.plus(added);
        if !(added.cash + added.cashless).is_zero() {
            *self.takings.entry(currency.code().to_owned()).or_default() += added.cash + added.cashless;
        }
    }
}

/// What most operations need to know of a cabinet.
#[derive(Clone, Debug)]
pub struct Known {
    pub number: i64,
    pub id: Name,
    pub site: Option<i64>,
    pub revoked: bool,
    pub online: bool,
    pub epoch: Option<Epoch>,
    pub state: Option<String>,
    /// The names of its faults and alerts.
    pub troubles: Vec<String>,
    pub currency: Option<Currency>,
}

impl FromRow for Known {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (number, id, site, revoked, online, epoch, state) = FromRow::from_row(row)?;
        Ok(Self { number, id, site, revoked, online, epoch, state, troubles: row.json()?, currency: row.take()? })
    }
}

impl Known {
    /// Refuses a cabinet that has been revoked.
    pub fn in_fleet(self) -> Result<Self> {
        if self.revoked {
            return Err(Error::conflict(format!("{} has been revoked; enroll it again to bring it back", self.id)));
        }
        Ok(self)
    }
}

/// One that is out of sight is as if it did not exist.
pub fn find(tx: &mut Tx, by: &Actor, id: &str) -> Result<Known> {
    let sql = "SELECT number, id, site, revoked, online, epoch, state, troubles, currency FROM cabinets WHERE id = $1";
    let stored = names::cabinet_id(tx, id)?;
    tx.optional::<Known>(sql, params![stored])?.filter(|known| by.sees(known.site)).ok_or_else(|| Error {
        field: Some("cabinet".to_owned()),
        ..Error::not_found(format!("there is no cabinet {:?}; one appears when it first connects", excerpt(id)))
    })
}

/// The number of a cabinet that a list is narrowed to, if it is.
pub fn narrow(tx: &mut Tx, by: &Actor, id: Option<&str>) -> Result<Option<i64>> {
    id.map(|id| Ok(find(tx, by, id)?.number)).transpose()
}

/// Takes in cabinets that are not known yet, as far as there is room.
pub(crate) fn admit(tx: &mut Tx, mut ids: Vec<String>) -> Result<()> {
    let room = MAX_CABINETS.saturating_sub(tx.one("SELECT COUNT(*) FROM cabinets", params![])?);
    ids.sort();
    ids.truncate(usize::try_from(room).unwrap_or(usize::MAX));
    let rows = ids.iter().map(|id| params![id, tx.now, tx.now]).collect();
    tx.insert("cabinets (id, added_ms, since_ms)", rows, "ON CONFLICT (id) DO NOTHING")?;
    let sql = "INSERT INTO desired (cabinet) SELECT number FROM cabinets WHERE id IN LIST($1) ON CONFLICT DO NOTHING";
    tx.queue(sql, params![ids])
}

/// Whether a trouble stops play. A name that is newer than the hub is taken to.
pub fn is_fault(trouble: &str) -> bool {
    trouble.parse().map_or(true, Trouble::is_fault)
}
