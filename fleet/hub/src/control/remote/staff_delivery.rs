//! Brings each cabinet's staff PINs up to date. It compares the digest in a cabinet's status with what the cabinet
//! should have, so a move, a new SD card or a lost command needs no handling of its own.

use std::collections::HashMap;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Action;

use crate::control::commands::Order;
use crate::registry::cabinets::capabilities::ByDigest;
use crate::registry::staff::Staff;
use crate::store::db::{Tx, from_row};
use crate::{Actor, Result, params, text};

/// A command lasts this long, and the same table is sent again no sooner.
const LASTS_S: u32 = 10 * 60;
const MAX_AT_ONCE: usize = 1000;

pub struct Outdated {
    number: i64,
    pub id: String,
    site: Option<i64>,
    epoch: Epoch,
    capabilities: String,
    staff: Option<Hex<8>>,
    staff_sent: Option<Hex<8>>,
    staff_sent_ms: i64,
    wanted: Option<Hex<8>>,
    /// Its version takes PINs from the office.
    pub is_supported: bool,
}

from_row!(Outdated { number, id, site, epoch, capabilities, staff, staff_sent, staff_sent_ms; wanted, is_supported });

/// The actor's cabinets that lack the table which they should have. A cabinet that has never had one is left with its
/// config file's PINs until somebody works at its site.
pub fn outdated(tx: &mut Tx, by: &Actor, only_online: bool) -> Result<Vec<Outdated>> {
    let Some(staff) = Staff::load(tx)? else { return Ok(Vec::new()) };
    let sql = format!(
        "SELECT number, id, site, epoch, capabilities, staff, staff_sent, staff_sent_ms FROM cabinets c
         WHERE {} AND revoked = 0 AND mode <> 'hand_read' AND epoch IS NOT NULL AND online >= $3 ORDER BY id",
        Actor::SEES
    );
    let (mut cabinets, mut tables) = (tx.all::<Outdated>(&sql, by.seeing(params![only_online]))?, HashMap::new());
    cabinets.retain_mut(|cabinet| {
        let (digest, is_empty) = *tables.entry(cabinet.site).or_insert_with(|| {
            let table = staff.table(cabinet.site);
            (table.digest(), table.staff.is_empty())
        });
        cabinet.wanted = (!is_empty || cabinet.staff.is_some()).then_some(digest);
        cabinet.wanted != cabinet.staff
    });
    let versions = ByDigest::load(tx, cabinets.iter().map(|cabinet| &cabinet.capabilities))?;
    cabinets
        .iter_mut()
        .for_each(|cabinet| cabinet.is_supported = versions.get(&cabinet.capabilities).commands.contains("staff"));
    Ok(cabinets)
}

pub fn place_due(tx: &mut Tx) -> Result<()> {
    let recent_ms = tx.now - i64::from(LASTS_S) * 1000..=tx.now;
    let is_due =
        |it: &Outdated| it.is_supported && !(it.staff_sent == it.wanted && recent_ms.contains(&it.staff_sent_ms));
    for Outdated { number: cabinet, epoch, wanted, .. } in
        outdated(tx, &Actor::hub(), true)?.into_iter().filter(is_due).take(MAX_AT_ONCE)
    {
        let Some(digest) = wanted else { continue };
        let (id, action) = (format!("staff:{}", Hex(text::random::<8>()?)), &Action::Staff { digest, table: None });
        Order { cabinet, epoch, id: &id, action, author: Actor::HUB, reason: "", lasts_s: LASTS_S }.place(tx)?;
        tx.queue(
            "UPDATE cabinets SET staff_sent = $2, staff_sent_ms = $3 WHERE number = $1",
            params![cabinet, digest, tx.now],
        )?;
    }
    Ok(())
}
