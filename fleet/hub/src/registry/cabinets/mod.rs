//! The record of each cabinet.
//!
//! - `capabilities` stores what each cabinet's version supports.

pub(crate) mod capabilities;

use clawfleet_language::message;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;
use clawfleet_protocol::trouble::Trouble;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::scope::is_partly_hidden;
use crate::store::db::{Tx, from_row};
use crate::store::names;
use crate::{Actor, Error, Result, params};

/// Cabinets beyond this many are not taken in.
pub const MAX_CABINETS: u64 = 100_000;

/// How the office knows what a cabinet takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CabinetMode {
    /// Its daemon plays the game. The hub assumes this of a cabinet that it knows nothing about.
    #[default]
    Controller,
    /// Its original board plays the game, and its daemon counts.
    Monitor,
    /// It has no Pi, and somebody reads its meters.
    HandRead,
}

impl From<Mode> for CabinetMode {
    fn from(mode: Mode) -> Self {
        if mode == Mode::Monitor { Self::Monitor } else { Self::Controller }
    }
}

/// What most operations need to know of a cabinet.
#[derive(Clone, Debug)]
pub struct CabinetRecord {
    pub number: i64,
    pub id: Name,
    pub site: Option<i64>,
    pub owner: Option<i64>,
    pub mode: CabinetMode,
    pub revoked: bool,
    pub online: bool,
    pub epoch: Option<Epoch>,
    pub state: Option<String>,
    /// The names of its faults and alerts.
    pub troubles: Vec<String>,
    pub currency: Option<Currency>,
}

from_row!(CabinetRecord {
    number,
    id,
    site,
    owner,
    mode: word,
    revoked,
    online,
    epoch,
    state,
    troubles: json,
    currency
});

impl CabinetRecord {
    /// Refuses a cabinet that has been revoked.
    pub fn in_fleet(self) -> Result<Self> {
        if self.revoked {
            return Err(Error::conflict(message!("hub-id-has-been-revoked", id = self.id)));
        }
        Ok(self)
    }
}

/// A cabinet that the actor may not see is reported as not found.
pub fn find(tx: &mut Tx, by: &Actor, id: &str) -> Result<CabinetRecord> {
    let sql = "SELECT number, id, site, owner, mode, revoked, online, epoch, state, troubles, currency FROM cabinets WHERE id = $1";
    let stored = names::cabinet_id(tx, id)?;
    tx.optional::<CabinetRecord>(sql, params![stored])?
        .filter(|known| by.sees_either(known.site, known.owner))
        .ok_or_else(|| Error::not_found(message!("hub-there-no-cabinet-id", id = excerpt(id))).at("cabinet"))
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

/// Refuses `what` if it sums a cabinet's whole life, and part of that life is hidden from the actor.
pub fn require_whole_history(tx: &mut Tx, by: &Actor, cabinet: &CabinetRecord, what: &str) -> Result<()> {
    if is_partly_hidden(tx, by, cabinet.number)? {
        let (id, name) = (&cabinet.id, &by.name);
        return Err(Error::forbidden(
            message!("hub-includes-what-id-took", id)
                .for_programs(format!("{what} include what {id} took at sites that {name} does not have")),
        ));
    }
    Ok(())
}
