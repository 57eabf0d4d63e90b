//! The price, the guarantee and the odds that a cabinet has confirmed in its ledger.

use clawfleet_language::message;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Position;
use clawfleet_protocol::notice::Notice;
use clawfleet_protocol::release::Program;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::offers::{self, Offer};
use super::{provider, stickers};
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::chain::EntryChain;
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

/// The books after the cabinet's newest entry. `None` until they have settings in them.
pub(super) fn confirmed(tx: &mut Tx, cabinet: &CabinetRecord) -> Result<Option<(Books, Position)>> {
    let Some(chain) = EntryChain::present(tx, cabinet.number)? else { return Ok(None) };
    Ok(Some((chain.books(tx)?, chain.last)).filter(|(books, _)| !books.in_force.rules.is_empty()))
}

/// The same fields as `cabinetd notice --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct CabinetNotice(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] pub Notice);

/// The price, the guarantee and the odds that are in force, by the newest entry that the hub holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetNotice {
    pub cabinet: String,
}

impl Operation for GetNotice {
    type Output = CabinetNotice;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/notice", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<CabinetNotice> {
        let known = cabinets::find(tx, by, &self.cabinet)?;
        let unknown = || Error::conflict(message!("players-no-settings-confirmed", id = known.id));
        let (books, newest) = confirmed(tx, &known)?.ok_or_else(unknown)?;
        let sql = "SELECT software, program FROM cabinets WHERE number = $1";
        let (software, Json(program)) = tx.one::<(String, Json<Option<Program>>)>(sql, params![known.number])?;
        Ok(CabinetNotice(Notice {
            software: text::detail(&software),
            software_hash: program.map(|program| program.id.hash),
            ledger: Some(newest),
            ..Notice::new(known.id.to_string(), &books)
        }))
    }
}

/// All that a cabinet's public page is made from. It has neither the policy's state nor a count of games, which could
/// tell a player when a strong game is next.
#[derive(Clone, Debug)]
pub struct PlayerPage {
    pub cabinet: String,
    /// Absent for a cabinet with no Pi, and for one that has yet to confirm any settings.
    pub notice: Option<Notice>,
    /// If not, the notice may be out of date.
    pub is_online: bool,
    /// Whether the fleet takes payments from these pages at all.
    pub is_selling: bool,
    /// A payment would move no real money.
    pub is_test: bool,
    pub offers: Vec<Offer>,
}

impl Hub {
    /// This blocks.
    pub fn player_page(&self, code: &str) -> Result<PlayerPage> {
        self.db().read(|tx| {
            let cabinet = stickers::find(tx, code)?;
            let (books, provider) = (confirmed(tx, &cabinet)?.map(|(books, _)| books), provider::selling(tx, self)?);
            let offers = books.as_ref().zip(provider.as_deref());
            let offers =
                offers.map(|(books, provider)| offers::list(tx, self, provider, &cabinet, books)).transpose()?;
            Ok(PlayerPage {
                cabinet: cabinet.id.to_string(),
                notice: books.map(|books| Notice::new(cabinet.id.to_string(), &books)),
                is_online: cabinet.online && self.is_connected(),
                is_selling: offers.is_some(),
                is_test: provider.is_some_and(|provider| provider.is_test()),
                offers: offers.unwrap_or_default(),
            })
        })
    }
}
