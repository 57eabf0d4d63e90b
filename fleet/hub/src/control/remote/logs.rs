//! A cabinet's log. The hub keeps the last one that was fetched, so that it can be read when the cabinet is offline.

use clawfleet_language::{message, terms};
use clawfleet_protocol::message::{Action, MAX_LOG_LINES};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::commands::{self, Command};
use crate::registry::cabinets;
use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

const LASTS_S: u32 = 10 * 60;

/// Asks a cabinet for the end of its log. When the command is done, the hub has the log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchLog {
    pub cabinet: String,
    /// 200 unless given, and up to 5,000.
    pub lines: Option<u32>,
}

impl Operation for FetchLog {
    type Output = Command;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/log", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let known = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?;
        let action = Action::Logs { lines: self.lines.unwrap_or(200) };
        let out_of_range = message!("hub-field-out-range", field = terms::name("field", "lines"), most = MAX_LOG_LINES);
        action.check().map_err(|english| Error::invalid("lines", out_of_range.for_programs(english)))?;
        commands::send(tx, by, &known, &action, "", LASTS_S)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    /// It is absent if no log has been fetched in the last 90 days.
    pub fetched_ms: Option<i64>,
    /// The oldest comes first. Each begins with its time by the cabinet's clock, in UTC.
    pub lines: Vec<String>,
}

/// The log that was last fetched from a cabinet, without the lines from its time at a site that the actor may not see.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetLog {
    pub cabinet: String,
}

impl Operation for GetLog {
    type Output = Log;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/log", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Log> {
        let cabinet = cabinets::find(tx, by, &self.cabinet)?.number;
        let stored: Option<(String, i64)> =
            tx.optional("SELECT text, time_ms FROM logs WHERE cabinet = $1", params![cabinet])?;
        let Some((text, fetched_ms)) = stored else { return Ok(Log::default()) };
        let visible_from_ms: Option<i64> = tx.one(
            "SELECT MIN(from_ms) FROM stays WHERE cabinet = $3 AND from_ms >
                (SELECT MAX(from_ms) FROM stays WHERE cabinet = $3 AND $1 = 0 AND NOT (site IN LIST($2)))",
            by.seeing(params![cabinet]),
        )?;
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        if let Some(from_ms) = visible_from_ms {
            // A Pi's clock can be behind and never far ahead, so all that precedes an early line is early too.
            let is_visible = |line: &&String| time_ms(line).is_none_or(|time_ms| time_ms >= from_ms);
            let visible = lines.iter().rev().take_while(is_visible).count();
            lines.drain(..lines.len() - visible);
        }
        Ok(Log { fetched_ms: Some(fetched_ms), lines })
    }
}

fn time_ms(line: &str) -> Option<i64> {
    line.split(' ').next()?.parse().ok().map(Timestamp::as_millisecond)
}
