//! Adding, listing and removing releases.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::Message;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::{Label, Program, Release};
use clawfleet_protocol::text::excerpt;
use clawfleet_release::{Bundle, MAX_BUNDLE_BYTES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::chunks;
use crate::store::db::{Json, Tx};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_STORED: u64 = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoredRelease {
    #[schemars(with = "String")]
    pub label: Label,
    /// As in Rust's targets, such as `aarch64`. A script has `any`.
    pub architecture: String,
    /// The program's SHA-256, which a rule profile can approve.
    #[schemars(with = "String")]
    pub hash: Sha256Sum,
    pub bytes: u64,
    /// What a cabinet downloads when it gets no delta.
    pub compressed_bytes: u64,
    /// The public key that signed it.
    pub key: String,
    pub author: String,
    pub added_ms: i64,
    /// How many of the cabinets that the actor may see run it.
    pub cabinets: u64,
}

/// The programs that the actor's cabinets run, each with how many do.
fn running(tx: &mut Tx, by: &Actor) -> Result<Vec<(Json<Program>, u64)>> {
    let sees = Actor::SEES;
    let sql = format!(
        "SELECT program, COUNT(*) FROM cabinets c WHERE {sees} AND revoked = 0 AND program <> 'null' GROUP BY program"
    );
    tx.all(&sql, by.seeing(params![]))
}

/// The releases that the hub holds, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListReleases {}

impl Operation for ListReleases {
    type Output = Vec<StoredRelease>;
    const ROUTE: Route = Route::get("/releases", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let running = running(tx, by)?;
        let describe = |(Json::<Release>(release), compressed_bytes, author, added_ms)| StoredRelease {
            cabinets: running.iter().filter(|(program, _)| program.0.id == release.id()).map(|(_, count)| count).sum(),
            label: release.label,
            architecture: release.architecture,
            hash: release.hash,
            bytes: release.bytes,
            compressed_bytes,
            key: release.key.to_string(),
            author,
            added_ms,
        };
        let sql =
            "SELECT signed, file_bytes, author, added_ms FROM releases ORDER BY added_ms DESC, label, architecture";
        Ok(tx.all(sql, params![])?.into_iter().map(describe).collect())
    }
}

/// Stores a signed release. No cabinet gets it until it is installed. One label can have one program for each
/// architecture. Adding the same program again replaces its signature.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddRelease {
    /// The file that `clawfleet release sign` wrote, of up to 64 MiB, in base64.
    pub bundle: String,
    /// The release's label, for the audit log.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    name: Option<Label>,
    #[serde(skip)]
    checked: Option<Bundle>,
}

impl AddRelease {
    pub fn new(bundle: &[u8]) -> Self {
        Self { bundle: BASE64_STANDARD.encode(bundle), name: None, checked: None }
    }

    fn take_bundle(&mut self) -> Result<Bundle> {
        let mut read = || {
            let file = BASE64_STANDARD.decode(std::mem::take(&mut self.bundle));
            Bundle::read(&file.map_err(|_| "the bundle is not in base64")?)
        };
        self.checked
            .take()
            .map_or_else(&mut read, Ok)
            .map_err(|why| Error::invalid("bundle", Message::untranslated(why)))
    }
}

impl Operation for AddRelease {
    type Output = StoredRelease;
    const ROUTE: Route = Route::post("/releases", Role::Admin);
    const UNAUDITED: &[&str] = &["bundle"];
    const MAX_BYTES: usize = MAX_BUNDLE_BYTES as usize / 3 * 4 + 4096;

    fn prepare(&mut self) -> Result<()> {
        self.take_bundle().map(|bundle| (self.name, self.checked) = (Some(bundle.release.label.clone()), Some(bundle)))
    }

    fn run(mut self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<StoredRelease> {
        let Bundle { release, compressed } = self.take_bundle()?;
        let Release { label, architecture, hash, .. } = &release;
        let sql = "SELECT hash FROM releases WHERE label = $1 AND architecture = $2";
        match tx.optional::<Sha256Sum>(sql, params![label, architecture])? {
            Some(stored) if stored == *hash => {
                let sql = "UPDATE releases SET signed = $3 WHERE label = $1 AND architecture = $2";
                tx.queue(sql, params![label, architecture, Json(&release)])?;
            }
            Some(_) => {
                let why = format!(
                    "the hub has another program as {label} for {architecture}; sign this one with a new --version"
                );
                return Err(Error::conflict(Message::untranslated(why)));
            }
            None if tx.one::<u64>("SELECT COUNT(*) FROM releases", params![])? >= MAX_STORED => {
                let why = format!("the hub holds {MAX_STORED} releases, which is the most; remove an old one");
                return Err(Error::conflict(Message::untranslated(why)));
            }
            None => {
                let file = chunks::store(tx, "release_chunks", &compressed)?;
                let row = params![label, architecture, hash, Json(&release), file.hash, file.bytes, by.name, tx.now];
                let into = "releases (label, architecture, hash, signed, file_hash, file_bytes, author, added_ms)";
                tx.insert(into, vec![row], "")?;
            }
        }
        let is_this = |stored: &StoredRelease| stored.label == *label && stored.architecture == *architecture;
        let stored = ListReleases {}.run(tx, by, hub)?.into_iter().find(is_this);
        stored.ok_or_else(|| Error::unavailable("the release was not stored"))
    }
}

/// Deletes a release that no cabinet runs or waits for, with its deltas.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveRelease {
    /// Its label.
    pub name: String,
}

impl Operation for RemoveRelease {
    type Output = Done;
    const ROUTE: Route = Route::delete("/releases/{name}", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let label = self.name.trim();
        let runners = running(tx, by)?.into_iter().filter(|(program, _)| program.0.id.label.as_str() == label);
        let waiting: u64 = tx.one(
            "SELECT COUNT(*) FROM cabinets WHERE revoked = 0 AND (number IN (SELECT cabinet FROM release_orders WHERE label = $1)
                OR number IN (SELECT m.cabinet FROM rollouts r JOIN rollout_cabinets m ON m.rollout = r.number
                    WHERE r.state IN ('running', 'paused') AND $1 IN (r.release, m.release_before)))",
            params![label],
        )?;
        let users = waiting.max(runners.map(|(_, count)| count).sum());
        if users > 0 {
            let why = format!("release {label} is in use by {}", text::counted(users, "cabinet"));
            return Err(Error::conflict(Message::untranslated(why)));
        }
        if tx.execute("DELETE FROM releases WHERE label = $1", params![label])? == 0 {
            return Err(Error::not_found(Message::untranslated(format!(
                "the hub has no release {:?}",
                excerpt(label)
            ))));
        }
        // A delta from it stays, since a cabinet may be downloading it.
        tx.queue("DELETE FROM release_deltas WHERE target NOT IN (SELECT hash FROM releases)", params![])?;
        tx.queue(
            "DELETE FROM release_chunks WHERE hash NOT IN
                (SELECT file_hash FROM releases UNION SELECT file_hash FROM release_deltas WHERE file_hash IS NOT NULL)",
            params![],
        )
        .map(|()| Done {})
    }
}
