//! Showing a cabinet's wear, and starting a part's history again.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::Part;
use super::record::{Level, Point, Record};
use super::review::Stored;
use crate::registry::cabinets;
use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WearState {
    /// The hub has too few measurements to judge the part.
    Learning,
    Normal,
    ServiceSoon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WearPoint {
    pub time_ms: i64,
    /// The part's level as a percentage of its usual level.
    pub percent: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartWear {
    pub part: Part,
    pub state: WearState,
    pub last: Option<Level>,
    /// Up to 40 points, oldest first. An older point is the mean of several levels.
    pub points: Vec<WearPoint>,
}

fn is_controlled(tx: &mut Tx, cabinet: i64) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM cabinets WHERE number = $1 AND mode = 'controller'", params![cabinet])
}

/// How each motor and the coil compare with their own past. A cabinet that Clawfleet does not control has no parts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetWear {
    pub cabinet: String,
}

impl Operation for GetWear {
    type Output = Vec<PartWear>;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/wear", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::find(tx, by, &self.cabinet)?.number;
        if !is_controlled(tx, cabinet)? {
            return Ok(Vec::new());
        }
        // The coil's history begins again at a new site. A motor's history is the state of the machine, and moves with it.
        let shown = |(part, Record { last, is_worn, points, .. })| {
            let state = match last {
                None => WearState::Learning,
                Some(_) if is_worn => WearState::ServiceSoon,
                Some(_) => WearState::Normal,
            };
            let points = points.into_iter().map(|Point(time_ms, percent, _)| WearPoint { time_ms, percent }).collect();
            PartWear { part, state, last, points }
        };
        Ok(Part::ALL.into_iter().zip(Stored::load(tx, cabinet)?.history.records).map(shown).collect())
    }
}

/// Says that a part has been serviced or replaced. The hub deletes the part's history, clears its alert, and learns its
/// usual level again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkServiced {
    pub cabinet: String,
    pub part: Part,
}

impl Operation for MarkServiced {
    type Output = ();
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/serviced", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<()> {
        let cabinet = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?.number;
        if !is_controlled(tx, cabinet)? {
            return Err(Error::conflict(message!("wear-not-controlled")));
        }
        let mut stored = Stored::load(tx, cabinet)?;
        stored.history.start_again(self.part, tx.now);
        stored.save(tx)
    }
}
