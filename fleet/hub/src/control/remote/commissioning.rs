//! Setting a cabinet up from a phone: watching its inputs, moving it, and calibrating it.

use std::collections::BTreeMap;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::commissioning::{Commissioning, MAX_WATCH_SECONDS, Movement};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::settings::Key;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::control::commands::{self, Command};
use crate::control::settings::is_guarded;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

/// A movement that comes later than this would surprise whoever has reached into the cabinet since.
const MOVE_WITHIN_S: u32 = 5;
const WATCH_WITHIN_S: u32 = 60;
const CALIBRATE_WITHIN_S: u32 = 7 * 24 * 60 * 60;

fn checked(field: &str, action: Action) -> Result<Action> {
    action.check().map(|()| action).map_err(|why| Error::invalid(field, Message::untranslated(why)))
}

fn find_online(tx: &mut Tx, by: &Actor, id: &str) -> Result<CabinetRecord> {
    let known = cabinets::find(tx, by, id)?.in_fleet()?;
    commands::address(tx, &known, &Action::Watch { seconds: 1 })?;
    if known.online { Ok(known) } else { Err(Error::conflict(message!("commissioning-offline", id = known.id))) }
}

/// What the cabinet last showed, with `now_ms` moved on to the present. It is absent unless the cabinet is watched.
fn load(tx: &mut Tx, cabinet: i64) -> Result<Option<Commissioning>> {
    let sql = "SELECT t.message, t.time_ms FROM telemetry t JOIN cabinets c ON c.number = t.cabinet WHERE c.number = $1 AND c.online = 1";
    let Some((Json::<Value>(telemetry), time_ms)) = tx.optional::<(_, i64)>(sql, params![cabinet])? else {
        return Ok(None);
    };
    let Ok(mut shown) = Commissioning::deserialize(&telemetry["commissioning"]) else { return Ok(None) };
    shown.now_ms = shown.now_ms.saturating_add_signed((tx.now - time_ms).max(0));
    shown.allowed_until_ms.take_if(|until_ms| *until_ms <= shown.now_ms);
    Ok((shown.now_ms < shown.watched_until_ms).then_some(shown))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommissioningState {
    /// The `commissioning` part of the cabinet's telemetry. It is absent unless the cabinet is online and watched.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub watched: Option<Commissioning>,
}

/// A watched cabinet's inputs, the pulses that it has measured, and its grip test.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCommissioning {
    pub cabinet: String,
}

impl Operation for GetCommissioning {
    type Output = CommissioningState;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/commissioning", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<CommissioningState> {
        let cabinet = cabinets::find(tx, by, &self.cabinet)?.number;
        Ok(CommissioningState { watched: load(tx, cabinet)? })
    }
}

/// Has a cabinet send its inputs as they change, and begin to measure the pulses on its money inputs anew.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WatchCabinet {
    pub cabinet: String,
    /// 1,800 unless given, which is also the most.
    pub seconds: Option<u32>,
}

impl Operation for WatchCabinet {
    type Output = Command;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/watch", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let action = checked("seconds", Action::Watch { seconds: self.seconds.unwrap_or(MAX_WATCH_SECONDS) })?;
        let known = find_online(tx, by, &self.cabinet)?;
        commands::send(tx, by, &known, &action, "", WATCH_WITHIN_S)
    }
}

/// Jogs an output, or begins a test game or a grip test. The cabinet must be watched, and a person there must have
/// allowed movements. The cabinet refuses a movement that takes more than 5 seconds to arrive.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveCabinet {
    pub cabinet: String,
    /// `"home"`, `"grip_test"`, `{"test_game": "strong"}`, or `{"jog": {"output": "motor_x", "home": false, "millis": 300}}`.
    #[schemars(with = "Value")]
    pub movement: Movement,
}

impl Operation for MoveCabinet {
    type Output = Command;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/move", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let known = find_online(tx, by, &self.cabinet)?;
        let now_ms = load(tx, known.number)?.filter(|shown| shown.allowed_until_ms.is_some()).map(|shown| shown.now_ms);
        let by_ms = now_ms.unwrap_or_default().saturating_add(u64::from(MOVE_WITHIN_S) * 1000);
        let action = checked("movement", Action::Move { movement: self.movement, by_ms })?;
        if now_ms.is_none() {
            return Err(Error::conflict(message!("refusal-movement-not-allowed")));
        }
        commands::send(tx, by, &known, &action, "", MOVE_WITHIN_S)
    }
}

/// Changes the settings that describe one cabinet, such as its travel times. They stay with the cabinet, as if they had
/// been set in its service menu.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calibrate {
    pub cabinet: String,
    /// Values by dotted key.
    #[serde(default)]
    pub set: BTreeMap<String, Value>,
    /// The keys that go back to the cabinet's config file.
    #[serde(default)]
    pub unset: Vec<String>,
    #[serde(default)]
    pub reason: String,
}

impl Operation for Calibrate {
    type Output = Command;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/calibration", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let known = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?;
        for (name, value) in &self.set {
            let checked = Key::find(name).map_or(Ok(()), |key| key.check(value));
            let cause = message!("refusal-invalid-value", setting = terms::setting(name));
            checked.map_err(|english| Error::invalid(name, cause.for_programs(english)))?;
        }
        let guarded = self.set.keys().chain(&self.unset).find(|key| is_guarded(key)).cloned();
        let action = checked("set", Action::Calibrate { set: self.set, unset: self.unset })?;
        guarded.map_or(Ok(()), |key| by.require(Role::Manager, &format!("changing {key}")))?;
        commands::send(tx, by, &known, &action, &text::line("reason", &self.reason)?, CALIBRATE_WITHIN_S)
    }
}
