//! The people who have a PIN for the cabinets' service menu, and the table that each site's cabinets get.

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::staff::{Person, PinTable};

use crate::store::db::{Tx, from_row};
use crate::{Result, params, text};

const SALT: &str = "staff_salt";

#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub hash: Hex<16>,
    /// The numbers of the only sites whose cabinets take the PIN; `None` for the whole fleet.
    pub sites: Option<Vec<i64>>,
    pub author: String,
    pub added_ms: i64,
}

from_row!(Member { name, hash, sites: json, author, added_ms });

#[derive(Debug)]
pub struct Staff {
    pub salt: Hex<16>,
    /// By name.
    pub members: Vec<Member>,
}

impl Staff {
    /// There is none until the office has given out its first PIN.
    pub fn load(tx: &mut Tx) -> Result<Option<Self>> {
        let Some(salt) = tx.meta(SALT)? else { return Ok(None) };
        Ok(Some(Self {
            salt,
            members: tx.all("SELECT name, hash, sites, author, added_ms FROM staff ORDER BY name", params![])?,
        }))
    }

    pub fn load_or_begin(tx: &mut Tx) -> Result<Self> {
        if let Some(staff) = Self::load(tx)? {
            return Ok(staff);
        }
        let salt = Hex(text::random()?);
        tx.set_meta(SALT, &salt).map(|()| Self { salt, members: Vec::new() })
    }

    pub fn table(&self, site: Option<i64>) -> PinTable {
        let works_there =
            |member: &&Member| member.sites.as_ref().is_none_or(|sites| site.is_some_and(|site| sites.contains(&site)));
        let people = self
            .members
            .iter()
            .filter(works_there)
            .map(|member| Person { name: member.name.clone(), hash: member.hash });
        PinTable { salt: self.salt, staff: people.collect() }
    }
}
