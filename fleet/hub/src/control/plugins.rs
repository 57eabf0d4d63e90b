//! Policy plugins that the hub can send to cabinets. The hub never loads one: each cabinet tests it for itself.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::Message;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::is_plugin_name;
use clawfleet_protocol::message::MAX_PLUGIN_BYTES;
use clawfleet_protocol::release::FleetFile;
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chunks;
use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

const MAX_STORED: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    pub name: String,
    /// The file's SHA-256.
    #[schemars(with = "String")]
    pub hash: Sha256Sum,
    pub bytes: u64,
    pub author: String,
    pub added_ms: i64,
}

from_row!(Plugin { name, hash, bytes, author, added_ms });

const SELECT: &str = "SELECT name, hash, bytes, author, added_ms FROM plugins";

/// The file of policy `name` that `which` stands for: `latest`, or at least six digits of its hash.
pub(crate) fn find(tx: &mut Tx, name: &str, which: &str) -> Result<FleetFile, Error> {
    let files: Vec<Plugin> = tx.all(&format!("{SELECT} WHERE name = $1 ORDER BY added_ms DESC"), params![name])?;
    let fits = |file: &&Plugin| which == "latest" || (which.len() >= 6 && file.hash.to_string().starts_with(which));
    let file = files.iter().find(fits).ok_or_else(|| {
        let message = match files.len() {
            0 => format!("the hub has no plugin {:?}; add its file first", excerpt(name)),
            _ => format!("{name} has no file {:?}; use \"latest\", or 6 or more digits of a hash", excerpt(which)),
        };
        Error::invalid(&format!("plugin.{name}"), Message::untranslated(message))
    })?;
    Ok(FleetFile { hash: file.hash, bytes: file.bytes })
}

/// Stores a policy plugin's file. No cabinet gets it until a change sets `plugin.NAME` and runs that policy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddPlugin {
    /// The policy's own name, as `cabinetd plugin inspect` shows it.
    pub name: String,
    /// The `.so` file, of up to 32 MiB, in base64.
    pub file: String,
}

impl AddPlugin {
    pub fn new(name: String, file: &[u8]) -> Self {
        Self { name, file: BASE64_STANDARD.encode(file) }
    }
}

impl Operation for AddPlugin {
    type Output = Plugin;
    const ROUTE: Route = Route::post("/plugins", Role::Admin);
    const UNAUDITED: &[&str] = &["file"];
    const MAX_BYTES: usize = MAX_PLUGIN_BYTES as usize / 3 * 4 + 4096;

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Plugin> {
        if !is_plugin_name(&self.name) {
            return Err(Error::invalid(
                "name",
                Message::untranslated(format!("{:?} cannot be a policy's name", excerpt(&self.name))),
            ));
        }
        let file = BASE64_STANDARD
            .decode(self.file)
            .map_err(|_| Error::invalid("file", Message::untranslated("the file is not in base64")))?;
        if !file.starts_with(b"\x7fELF") || file.len() as u64 > MAX_PLUGIN_BYTES {
            let wanted = format!("a plugin is a Linux shared library (.so) of up to {} MiB", MAX_PLUGIN_BYTES >> 20);
            return Err(Error::invalid(
                "file",
                Message::untranslated(format!("this file cannot be a plugin: {wanted}")),
            ));
        }
        let (hash, bytes) = (Sha256Sum::digest(&file), file.len() as u64);
        // Adding a file again makes it the latest, and mends a wrong name.
        let sql = "UPDATE plugins SET name = $2, author = $3, added_ms = $4 WHERE hash = $1";
        if tx.execute(sql, params![hash, self.name, by.name, tx.now])? == 0 {
            if tx.one::<u64>("SELECT COUNT(*) FROM plugins", params![])? >= MAX_STORED {
                return Err(Error::conflict(Message::untranslated(format!(
                    "the hub holds {MAX_STORED} plugin files, which is the most"
                ))));
            }
            let row = params![hash, self.name, bytes, by.name, tx.now];
            tx.insert("plugins (hash, name, bytes, author, added_ms)", vec![row], "")?;
            chunks::store(tx, "plugin_chunks", &file)?;
        }
        Ok(Plugin { name: self.name, hash, bytes, author: by.name.clone(), added_ms: tx.now })
    }
}

/// The plugin files that the hub holds, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPlugins {}

impl Operation for ListPlugins {
    type Output = Vec<Plugin>;
    const ROUTE: Route = Route::get("/plugins", Role::Viewer);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        tx.all(&format!("{SELECT} ORDER BY added_ms DESC"), params![])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginFile {
    /// In base64.
    pub file: String,
}

/// A plugin's file, for an audit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPluginFile {
    /// The file's whole SHA-256.
    pub hash: String,
}

impl Operation for GetPluginFile {
    type Output = PluginFile;
    const ROUTE: Route = Route::get("/plugins/{hash}", Role::Viewer);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<PluginFile> {
        let hash = self.hash.parse::<Sha256Sum>().ok();
        let chunks: Vec<Vec<u8>> =
            tx.all("SELECT data FROM plugin_chunks WHERE hash = $1 ORDER BY start", params![hash])?;
        if chunks.is_empty() {
            return Err(Error::not_found(Message::untranslated("the hub has no plugin file with that hash")));
        }
        Ok(PluginFile { file: BASE64_STANDARD.encode(chunks.concat()) })
    }
}
