//! Who has had a cabinet, from when, and for what rent.

use clawfleet_language::message;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collections;
use super::reports::history;
use crate::auth::owner_access;
use crate::registry::cabinets::CabinetRecord;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, Result, params};

/// One period of a cabinet. It lasts until the next one begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ownership {
    pub from_ms: i64,
    /// Absent for a period in which the operator keeps the takings.
    pub owner: Option<String>,
    /// For a whole month, in minor units of `currency`.
    pub rent: u64,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
}

from_row!(Ownership { from_ms, owner, rent, currency });

/// The periods that the actor may see, newest first.
pub(crate) fn of_cabinet(tx: &mut Tx, by: &Actor, cabinet: i64) -> Result<Vec<Ownership>> {
    tx.all(
        "SELECT p.from_ms, o.name AS owner, p.rent, p.currency FROM ownerships p LEFT JOIN owners o ON o.number = p.owner
         WHERE p.cabinet = $1 AND p.from_ms > 0 AND ($2 = 1 OR o.number = $3) ORDER BY p.from_ms DESC",
        params![cabinet, by.sites.is_none(), by.owner],
    )
}

/// A change of a cabinet's owner or rent, as it was asked for.
#[derive(Debug)]
pub(crate) struct NewOwnership {
    /// Empty for none. Absent keeps the present owner.
    pub owner: Option<String>,
    pub rent: Option<u64>,
    pub currency: Option<Currency>,
    pub since: Option<String>,
}

impl NewOwnership {
    /// Returns the cabinet's owner.
    pub fn apply(self, tx: &mut Tx, by: &Actor, cabinet: &CabinetRecord) -> Result<Option<i64>> {
        by.require_whole_fleet("changing a cabinet's owner or rent")?;
        let owner = match self.owner.as_deref().map(str::trim) {
            None => cabinet.owner,
            Some("") => None,
            Some(name) => Some(owner_access::find(tx, by, name)?),
        };
        let (zones, site) = Zones::of_site(tx, cabinet.site)?;
        let since = self.since.as_deref().map(|day| Day::parse("since", day)).transpose()?;
        let from_ms = since.map_or(tx.now, |day| zones.start_ms(site, day));
        if from_ms > tx.now {
            return Err(Error::invalid("since", message!("owners-day-has-not-begun")));
        }
        // The rents that this owner has had in the periods which are about to be replaced.
        let rents: Vec<(u64, Option<Currency>)> = tx.all(
            "SELECT DISTINCT rent, currency FROM ownerships WHERE cabinet = $1 AND owner = $2
             AND from_ms >= (SELECT MAX(from_ms) FROM ownerships WHERE cabinet = $1 AND from_ms <= $3)",
            params![cabinet.number, owner, from_ms],
        )?;
        let old_rent = rents.first().copied().unwrap_or_default();
        let (rent, currency) = match self.rent {
            None if rents.len() > 1 => return Err(Error::invalid("rent", message!("owners-say-which-rent"))),
            None => old_rent,
            Some(0) => (0, None),
            Some(_) if owner.is_none() => return Err(Error::invalid("rent", message!("owners-rent-needs-owner"))),
            Some(rent) if rent > Amount::MAX_SETTING.0 => {
                return Err(Error::invalid("rent", message!("hub-too-large-rent")));
            }
            Some(rent) => (rent, Some(self.currency.map_or_else(|| collections::currency_of(tx, cabinet), Ok)?)),
        };
        if since.is_none() && (owner, (rent, currency)) == (cabinet.owner, old_rent) {
            return Ok(owner);
        }
        tx.queue("DELETE FROM ownerships WHERE cabinet = $1 AND from_ms >= $2", params![cabinet.number, from_ms])?;
        let rows = vec![
            params![cabinet.number, 0_i64, 0_i64, 0_u64, None::<Currency>],
            params![cabinet.number, from_ms, owner.unwrap_or(0), rent, currency],
        ];
        tx.insert("ownerships (cabinet, from_ms, owner, rent, currency)", rows, "ON CONFLICT DO NOTHING")?;
        tx.queue("UPDATE cabinets SET owner = $2 WHERE number = $1", params![cabinet.number, owner])?;
        history::reassigned(tx, cabinet.number, from_ms).map(|()| owner)
    }
}
