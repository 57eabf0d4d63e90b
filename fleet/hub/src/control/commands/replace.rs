//! After a dead SD card: what the hub holds of the old card is added to the new one.

use std::collections::BTreeMap;

use clawfleet_language::message;
use clawfleet_protocol::books::{Books, Inheritance};
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Action;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Command, CommandState, Order, address};
use crate::registry::cabinets::{self, CabinetRecord};
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restored {
    /// The old card's last epoch.
    #[schemars(with = "String")]
    pub epoch: Epoch,
    /// The last of its entries that the hub has. Any after it died with the card.
    pub seq: u64,
    #[schemars(with = "BTreeMap<String, Value>")]
    pub inheritance: Inheritance,
    pub command: Command,
}

/// Gives a cabinet's new SD card the totals, credit, guarantee, policy state and calibration that the hub holds of its
/// old one. They are added to what the new card has counted since, and only once however often this is asked.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceCard {
    pub cabinet: String,
}

/// Refuses a card that has been replaced and then put back. The cards after it hold its books, so it would get its own
/// cash and credit a second time.
pub(super) fn check_recipient(tx: &mut Tx, known: &CabinetRecord) -> Result<()> {
    let given: Option<i64> = tx.optional(
        "SELECT m.number FROM commands m JOIN strands s ON s.cabinet = m.cabinet AND s.epoch = $2
         WHERE m.cabinet = $1 AND m.state <> 'refused' AND m.state <> 'cancelled' AND m.state <> 'dropped'
           AND m.id LIKE 'replace:' || s.card || ':%' LIMIT 1",
        params![known.number, known.epoch],
    )?;
    given.map_or(Ok(()), |number| Err(Error::conflict(message!("hub-id-runs-old-sd", id = known.id, number))))
}

impl Operation for ReplaceCard {
    type Output = Vec<Restored>;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/replace", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let known = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?;
        cabinets::require_whole_history(tx, by, &known, "the old card's books")?;
        let sql = "SELECT number, card, epoch, last_seq FROM strands WHERE cabinet = $1 ORDER BY number";
        let chains: Vec<(i64, Epoch, Epoch, u64)> = tx.all(sql, params![known.number])?;
        let present = chains.iter().find(|(_, _, epoch, _)| Some(*epoch) == known.epoch).map(|(_, card, ..)| *card);
        // Each old card's newest chain. Its books hold whatever that card had inherited itself.
        let old: BTreeMap<_, _> =
            chains.iter().filter(|chain| Some(chain.1) != present).map(|one| (one.1, one)).collect();
        let id = &known.id;
        if present.is_none() || old.is_empty() {
            return Err(Error::conflict(message!("hub-hub-has-not-heard", id)));
        }
        check_recipient(tx, &known)?;
        let (mut restored, mut done) = (Vec::new(), None);
        for (card, &(chain, _, epoch, seq)) in old {
            let Json::<Books>(books) = tx.one("SELECT books FROM strands WHERE number = $1", params![chain])?;
            let inheritance = Inheritance::of(&books);
            let action = Action::Restore { inheritance: Box::new(inheritance.clone()) };
            // A cabinet refuses a cancelled id for good, so each try has its own.
            let mut tries = (1..).map(|attempt| format!("replace:{card}:{attempt}"));
            let command = loop {
                let id = tries.next().unwrap_or_default();
                match Command::find(tx, known.number, &id)? {
                    Some(earlier) if earlier.state == CommandState::Done || earlier.state.is_open() => break earlier,
                    Some(earlier) if earlier.state == CommandState::Held => {
                        let number = earlier.number;
                        return Err(Error::conflict(message!("hub-earlier-try-held-as", number)));
                    }
                    Some(_) => {}
                    None => {
                        let (cabinet, epoch) = (known.number, address(tx, &known, &action)?);
                        let (author, reason) = (by.name.as_str(), "a new SD card");
                        break Order { cabinet, epoch, id: &id, action: &action, author, reason, lasts_s: 86_400 }
                            .place_and_find(tx)?;
                    }
                }
            };
            if command.state == CommandState::Done {
                done = Some(command.number);
            } else {
                restored.push(Restored { epoch, seq, inheritance, command });
            }
        }
        match done {
            Some(number) if restored.is_empty() => Err(Error::conflict(message!("hub-id-has-had-all", id, number))),
            _ => Ok(restored),
        }
    }
}
