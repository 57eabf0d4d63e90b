//! Giving a cabinet another id.

use clawfleet_language::{Message, message};
use clawfleet_protocol::topic::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cabinets::{CabinetRecord, find};
use crate::registry::findings::{self, FindingKind};
use crate::store::db::Tx;
use crate::store::names;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

const FINDING: &str = "former id";

/// Gives a cabinet another id. It keeps its history, site, settings and waiting commands. The hub takes nothing more
/// under the old id, so the cabinet keeps its new entries until its config file has the new one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameCabinet {
    pub cabinet: String,
    pub new_id: String,
}

impl Operation for RenameCabinet {
    type Output = Done;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/rename", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("renaming a cabinet")?;
        let (old, new) = (
            &self.cabinet,
            self.new_id.parse::<Name>().map_err(|why| Error::invalid("new_id", Message::untranslated(why)))?,
        );
        match present_id(tx, old)? {
            Some(present) if present == new => return Ok(Done {}),
            Some(present) => {
                return Err(Error::conflict(Message::untranslated(format!(
                    "{old} has already been renamed to {present}"
                ))));
            }
            None => {}
        }
        let CabinetRecord { number, id: old, .. } = find(tx, by, old)?.in_fleet()?;
        if tx
            .optional::<i64>(
                "SELECT number FROM cabinets WHERE id = $1 OR (LOWER(id) = LOWER($1) AND number <> $2)",
                params![&new, number],
            )?
            .is_some()
        {
            return Err(Error::conflict(Message::untranslated(format!(
                "there is already a cabinet {new}, and two cabinets cannot be joined. Choose another id; or if {old} \
                 already runs as {new}, revoke {old}: its history stays under that id, and is not counted again"
            ))));
        }
        let sql = "UPDATE cabinets SET id = $2, link = NULL, online = 0,
            since_ms = CASE WHEN online = 1 THEN $3 ELSE since_ms END WHERE number = $1";
        tx.execute(sql, params![number, &new, tx.now])?;
        tx.execute("UPDATE desired SET sent_ms = NULL WHERE cabinet = $1", params![number])?;
        tx.execute("INSERT INTO former_ids (id, cabinet) VALUES ($1, $2)", params![old, number])?;
        reuse(tx, number, &new).map(|()| Done {})
    }
}

/// Lets `cabinet` use an id that a renamed cabinet may have had.
pub(crate) fn reuse(tx: &mut Tx, cabinet: i64, id: &Name) -> Result<()> {
    // Until the renamed cabinet has connected under its new id, its coins would be booked to this one.
    let sql = "SELECT c.id FROM former_ids f JOIN cabinets c ON c.number = f.cabinet
               WHERE f.id = $1 AND c.number <> $2 AND c.link IS NULL AND c.epoch IS NOT NULL AND c.revoked = 0";
    if let Some(other) = tx.optional::<Name>(sql, params![id, cabinet])? {
        return Err(Error::conflict(Message::untranslated(format!(
            "{id} was renamed to {other}, but that cabinet may still send as {id}; first let it connect as {other}, or revoke it"
        ))));
    }
    if tx.execute("DELETE FROM former_ids WHERE id = $1", params![id])? > 0 {
        // The broker still holds the other cabinet's settings under this id. Publishing any version replaces them.
        let sql = "UPDATE cabinets SET desired_version = 1 WHERE number = $1 AND desired_version = 0";
        tx.execute(sql, params![cabinet])?;
    }
    Ok(())
}

/// The present id of the cabinet that was renamed from the id `typed`, if there is one. Letter case does not count,
/// unless a cabinet has that id today.
pub(crate) fn present_id(tx: &mut Tx, typed: &str) -> Result<Option<Name>> {
    tx.optional(
        "SELECT c.id FROM former_ids f JOIN cabinets c ON c.number = f.cabinet
        WHERE f.id = $1 OR (LOWER(f.id) = $2 AND NOT EXISTS (SELECT 1 FROM cabinets WHERE LOWER(id) = $2))
        ORDER BY CASE WHEN f.id = $1 THEN 0 ELSE 1 END, c.number LIMIT 1",
        params![typed, names::fold(typed)],
    )
}

/// Those of `ids` that renamed cabinets had, each with that cabinet's number and present id.
pub(crate) fn former_ids(tx: &mut Tx, ids: Vec<String>) -> Result<Vec<(Name, i64, Name)>> {
    let sql = "SELECT f.id, c.number, c.id FROM former_ids f JOIN cabinets c ON c.number = f.cabinet
               WHERE f.id IN LIST($1) ORDER BY c.number";
    tx.all(sql, params![ids])
}

pub(crate) fn note_use_of_former_id(tx: &mut Tx, cabinet: i64, old: &Name, new: &Name) -> Result<()> {
    let detail = message!("hub-cabinet-still-sends-as", old, new);
    findings::note(tx, cabinet, FindingKind::BadMessage, FINDING, &detail)
}

/// The cabinet has connected under its new id.
pub(crate) fn close_finding(tx: &mut Tx, cabinet: i64) -> Result<()> {
    findings::close(tx, cabinet, FindingKind::BadMessage, FINDING)
}
