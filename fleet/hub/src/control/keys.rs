//! The fleet's signing keys. They are in the database, so that every hub signs alike and a backup is whole.
//!
//! After a rotation each cabinet is told, under the old key, to trust the new one instead. Until it has, the hub goes
//! on signing for it with the old key, so one that has been in a warehouse through several rotations still catches up.

use clawfleet_language::Message;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::signature::{FleetKey, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commands::Order;
use super::key_ring::KeyRing;
use crate::store::db::{Json, Tx};
use crate::store::folder::{self, PUBLIC_KEY};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

/// Keys that can still sign. A rotation beyond this needs an old one retired.
const MAX_KEYS: usize = 8;

/// Tells a cabinet that still trusts an old key to trust the newest instead. Keys that are not the hub's stay.
pub(crate) fn offer_newest(
    ring: &KeyRing,
    tx: &mut Tx,
    cabinet: i64,
    epoch: Epoch,
    link: Hex<8>,
    trusted: &[PublicKey],
) -> Result<()> {
    if ring.among(trusted).is_none() || !trusted.iter().any(|key| ring.superseded.contains(key)) {
        return Ok(());
    }
    let newest = ring.newest().public();
    let others = trusted.iter().copied().filter(|key| *key != newest && !ring.superseded.contains(key));
    let action = Action::Trust { keys: std::iter::once(newest).chain(others).collect() };
    let id = format!("trust:{}:{link}", ring.superseded.len() + 1);
    Order { cabinet, epoch, id: &id, action: &action, author: Actor::HUB, reason: "key rotation", lasts_s: 600 }
        .place(tx)
}

/// It changes with each rotation, and costs far less than loading the keys.
pub(crate) fn newest_number(tx: &mut Tx) -> Result<i64> {
    tx.one("SELECT MAX(number) FROM signing_keys", params![])
}

pub(crate) fn add(tx: &mut Tx) -> Result<PublicKey> {
    let seed = Hex(text::random::<32>()?);
    let public = FleetKey::from_seed(seed.0).public();
    let sql = "INSERT INTO signing_keys (public, seed, created_ms) VALUES ($1, $2, $3)";
    tx.execute(sql, params![Json(public), seed, tx.now]).map(|_| public)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SigningKey {
    pub number: i64,
    pub public_key: String,
    pub created_ms: i64,
    /// Its private half has been deleted.
    pub retired: bool,
    /// Cabinets that trust it, as of their last status.
    pub trusted_by: u64,
}

/// The fleet's keys, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListKeys {}

impl Operation for ListKeys {
    type Output = Vec<SigningKey>;
    const ROUTE: Route = Route::get("/keys", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        let sql = "SELECT trusted_keys, COUNT(*) FROM cabinets WHERE revoked = 0 GROUP BY trusted_keys";
        let trust: Vec<(Json<Vec<String>>, u64)> = tx.all(sql, params![])?;
        let keys =
            tx.all("SELECT number, public, created_ms, seed IS NULL FROM signing_keys ORDER BY 1 DESC", params![])?;
        let describe = |(number, Json(public_key), created_ms, retired)| {
            let trusted_by =
                trust.iter().filter(|(keys, _)| keys.0.contains(&public_key)).map(|(_, count)| count).sum();
            SigningKey { number, public_key, created_ms, retired, trusted_by }
        };
        Ok(keys.into_iter().map(describe).collect())
    }
}

/// Makes a new key, and has every cabinet trust it in place of the old. Take a backup afterwards.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RotateKey {}

impl Operation for RotateKey {
    type Output = Vec<SigningKey>;
    const ROUTE: Route = Route::post("/keys", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Self::Output> {
        if KeyRing::load(tx)?.older.len() + 1 >= MAX_KEYS {
            return Err(Error::conflict(Message::untranslated(format!(
                "the hub has {MAX_KEYS} keys in use; retire an old one first"
            ))));
        }
        add(tx)?;
        let ring = KeyRing::load(tx)?;
        let sql = "SELECT number, epoch, link, trusted_keys FROM cabinets
                   WHERE online = 1 AND epoch IS NOT NULL AND link IS NOT NULL";
        for (cabinet, epoch, link, Json::<Vec<_>>(trusted)) in tx.all(sql, params![])? {
            offer_newest(&ring, tx, cabinet, epoch, link, &trusted)?;
        }
        ListKeys {}.run(tx, by, hub)
    }
}

/// Deletes an old key's private half. A cabinet that trusts no other then needs its config changed by hand.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetireKey {
    pub number: i64,
    /// Even though cabinets still trust it.
    #[serde(default)]
    pub force: bool,
}

impl Operation for RetireKey {
    type Output = Done;
    const ROUTE: Route = Route::delete("/keys/{number}", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Done> {
        let keys = ListKeys {}.run(tx, by, hub)?;
        match keys.iter().enumerate().find(|(_, key)| key.number == self.number) {
            None => Err(Error::not_found(Message::untranslated(format!("there is no key {}", self.number)))),
            Some((0, _)) => Err(Error::conflict(Message::untranslated("that is the newest key; rotate first"))),
            Some((_, key)) if key.trusted_by > 0 && !self.force => {
                Err(Error::conflict(Message::untranslated(format!(
                    "key {} is still trusted by {}, which would be cut off; wait until they have connected, or force it",
                    key.number,
                    text::counted(key.trusted_by, "cabinet")
                ))))
            }
            _ => tx
                .execute("UPDATE signing_keys SET seed = NULL WHERE number = $1", params![self.number])
                .map(|_| Done {}),
        }
    }
}

/// Writes the newest key to `fleet.pub`, whichever hub rotated it.
pub(crate) fn write_public_key(hub: &Hub) -> Result<()> {
    let key = hub.db().read(KeyRing::load)?.newest().public();
    folder::write_line(&hub.data().join(PUBLIC_KEY), &key.to_string(), 0o644)
}
