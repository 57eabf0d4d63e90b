//! The address on each cabinet's sticker.
//!
//! A code is 12 bytes that cannot be guessed, and then the cabinet's number, mixed with them. No code is stored, so a
//! sticker still works after a restore from a backup that was made before it was printed.

use clawfleet_language::message;
use clawfleet_protocol::bytes::Hex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::Secret;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::preferences::Preferences;
use crate::registry::target::{Scope, Target};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// A cabinet's page is at this path and its code.
pub const PAGE_PATH: &str = "/p/";
const MAX_AT_ONCE: usize = 1000;
const SELECT: &str = "SELECT c.number, c.id, c.name, s.name AS site, c.added_ms, c.sticker_ms
    FROM cabinets c LEFT JOIN sites s ON s.number = c.site WHERE c.revoked = 0";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sticker {
    pub cabinet: String,
    pub name: String,
    pub site: Option<String>,
    /// The page's path on the hub.
    pub path: String,
    /// The path after the fleet's `public_url`. Absent until that has been set.
    pub url: Option<String>,
}

struct StickerRow {
    number: i64,
    id: String,
    name: String,
    site: Option<String>,
    added_ms: i64,
    sticker_ms: i64,
}

from_row!(StickerRow { number, id, name, site, added_ms, sticker_ms });

impl StickerRow {
    /// A restored hub may give a number to another cabinet. That one was added at another time, so its code differs.
    fn code(&self, secret: &Secret) -> Hex<16> {
        let Self { number, added_ms, sticker_ms, .. } = self;
        let random = u128::from_be_bytes(secret.derive(&format!("sticker {number} {added_ms} {sticker_ms}")).0);
        Hex((random >> 32 << 32 | (random >> 96 ^ u128::from(*number as u32))).to_be_bytes())
    }
}

/// The cabinet that a code belongs to now.
pub(super) fn find(tx: &mut Tx, code: &str) -> Result<CabinetRecord> {
    let unknown = || Error::not_found(message!("players-sticker-is-not-valid"));
    let code: Hex<16> = code.parse().map_err(|_| unknown())?;
    let bits = u128::from_be_bytes(code.0);
    let row = tx.optional::<StickerRow>(&format!("{SELECT} AND c.number = $1"), params![(bits >> 96 ^ bits) as u32])?;
    let secret = Secret::load(tx)?;
    // Comparing digests takes no longer for a nearer guess.
    let row = row.filter(|row| Hex::<32>::digest(row.code(&secret).0) == Hex::digest(code.0)).ok_or_else(unknown)?;
    cabinets::find(tx, &Actor::hub(), &row.id)
}

/// The stickers of up to 1,000 cabinets, by site and id. A revoked cabinet has none.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListStickers {
    pub target: Target,
}

impl Operation for ListStickers {
    type Output = Vec<Sticker>;
    const ROUTE: Route = Route::get("/stickers", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let scopes = self.target.scopes(tx, by)?;
        let (sites, numbers) = Scope::split(&scopes);
        let sql = format!(
            "{SELECT} AND {} AND ($3 = 1 OR c.site IN LIST($4) OR c.number IN LIST($5))
             ORDER BY COALESCE(s.name, ''), c.id LIMIT $6",
            Actor::SEES
        );
        let values = params![scopes.contains(&Scope::Fleet), sites, numbers, MAX_AT_ONCE as u64 + 1];
        let rows: Vec<StickerRow> = tx.all(&sql, by.seeing(values))?;
        if rows.len() > MAX_AT_ONCE {
            return Err(Error::invalid("target", message!("players-too-many-stickers", most = MAX_AT_ONCE)));
        }
        let (secret, public_url) = (Secret::load(tx)?, Preferences::load(tx)?.public_url);
        let sticker = |row: StickerRow| {
            let path = format!("{PAGE_PATH}{}", row.code(&secret));
            let url = (!public_url.is_empty()).then(|| format!("{public_url}{path}"));
            Sticker { cabinet: row.id, name: row.name, site: row.site, path, url }
        };
        Ok(rows.into_iter().map(sticker).collect())
    }
}

/// Gives a cabinet a new sticker. The old one stops working at once, but payments that have begun are finished.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceSticker {
    pub cabinet: String,
}

impl Operation for ReplaceSticker {
    type Output = Sticker;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/sticker", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Sticker> {
        let known = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?;
        let sql = "UPDATE cabinets SET sticker_ms = CASE WHEN sticker_ms < $2 THEN $2 ELSE sticker_ms + 1 END WHERE number = $1";
        tx.queue(sql, params![known.number, tx.now])?;
        let mut stickers = ListStickers { target: Target::Cabinet(known.id) }.run(tx, by, hub)?;
        stickers.pop().ok_or_else(|| Error::not_found(message!("hub-cabinet-has-gone")))
    }
}
