//! The fleet as a whole: how it stands, and the few choices that hold for all of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::reports::history;
use crate::auth::{owner_access, site_access};
use crate::control::key_ring::KeyRing;
use crate::registry::calendar;
use crate::registry::preferences::Preferences;
use crate::store::db::Tx;
use crate::{Actor, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fleet {
    pub name: String,
    pub software: String,
    /// The key for a new cabinet's `trusted_keys`.
    pub public_key: String,
    pub broker_connected: bool,
    /// Why the hub cannot store anything, as with a full disk. Absent while it can.
    #[serde(default)]
    pub storage_problem: Option<String>,
    /// Whether this hub is the one that runs rollouts, schedules and commands.
    pub leading: bool,
    /// Those that the actor may see and that are not revoked.
    pub cabinets: u64,
    pub online: u64,
    pub preferences: Preferences,
    /// Who asked.
    pub author: String,
    pub role: Role,
    pub sites: Option<Vec<String>>,
    /// The owner whom they stand for, if their role is `owner`.
    #[serde(default)]
    pub owner: Option<String>,
}

/// How the fleet and this hub stand, and who is asking.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetFleet {}

impl Operation for GetFleet {
    type Output = Fleet;
    const ROUTE: Route = Route::get("/fleet", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Fleet> {
        let sql = "SELECT COUNT(*), CAST(COALESCE(SUM(online), 0) AS BIGINT) FROM cabinets c WHERE revoked = 0 AND";
        let (cabinets, online) = tx.one(&format!("{sql} {}", Actor::SEES), by.seeing(params![]))?;
        Ok(Fleet {
            name: hub.fleet().to_string(),
            software: env!("CARGO_PKG_VERSION").to_owned(),
            public_key: KeyRing::load(tx)?.newest().public().to_string(),
            broker_connected: hub.is_connected(),
            storage_problem: hub.db().write_problem(),
            leading: hub.is_leading(),
            cabinets,
            online,
            preferences: Preferences::load(tx)?,
            author: by.name.clone(),
            role: by.role,
            sites: site_access::names(tx, by.sites.clone())?,
            owner: owner_access::name(tx, by.owner)?,
        })
    }
}

/// Changes the fleet's preferences.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFleet {
    pub time_zone: Option<String>,
    pub goodwill_plays: Option<u32>,
    pub goodwill_plays_a_day: Option<u32>,
    /// The address on the stickers, such as `https://hub.example`. Stickers that are printed keep the old one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_url: Option<String>,
}

impl Operation for EditFleet {
    type Output = Preferences;
    const ROUTE: Route = Route::post("/fleet", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Preferences> {
        let old = Preferences::load(tx)?;
        let new = Preferences {
            time_zone: self.time_zone.as_deref().map(calendar::zone_name).transpose()?.unwrap_or(old.time_zone.clone()),
            goodwill_plays: self.goodwill_plays.map_or(old.goodwill_plays, u64::from),
            goodwill_plays_a_day: self.goodwill_plays_a_day.map_or(old.goodwill_plays_a_day, u64::from),
            public_url: self.public_url.as_deref().map_or(Ok(old.public_url), |url| text::origin("public_url", url))?,
        };
        new.save(tx)?;
        if new.time_zone != old.time_zone {
            history::rezoned(tx, None)?;
        }
        Ok(new)
    }
}
