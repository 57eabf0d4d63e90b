//! The JSON payloads of the MQTT channels.
//!
//! Every message may gain fields, which readers ignore. A command is the exception: a cabinet refuses one with an
//! unknown field, because it might otherwise do only a part of what was meant. A cabinet reports the unknown keys and
//! fields of a settings document, so that a typo cannot pass for a change.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::books::Books;
use crate::bytes::{Hex, Sha256Sum};
use crate::capabilities::Capabilities;
pub use crate::command::{
    Action, Command, CommandResult, MAX_CREDIT_PLAYS, MAX_FLIGHT_BYTES, MAX_IDENTIFY_SECONDS, MAX_LOG_BYTES,
    MAX_LOG_LINES, MAX_TRUSTED_KEYS,
};
use crate::commissioning::Commissioning;
use crate::entry::{EntryHash, Epoch, Position};
use crate::event::{InForce, PolicyId};
use crate::mode::Mode;
use crate::refusal::{Refusal, RefusalCode};
use crate::release::{FleetFile, Program};
use crate::schema::Field;
use crate::settings::{Layer, Settings};
use crate::signature::PublicKey;
use crate::status::{State, Status};
use crate::text::excerpt;
use crate::trouble::Trouble;
use crate::{is_default, is_plugin_name};

/// The largest payload that a cabinet acts on, a plugin's chunk aside. A larger one is refused, with its reason.
pub const MAX_INBOUND_BYTES: usize = 16 * 1024;
/// The largest packet in either direction. The broker does not deliver a larger one to a cabinet at all.
pub const MAX_PACKET_BYTES: u32 = 1024 * 1024;
/// A batch ends with the entry that takes it past this size.
pub const BATCH_BYTES: usize = 32 * 1024;
/// The longest id, author or reason, in characters.
pub const MAX_TEXT_CHARS: usize = 128;
/// The highest settings version: the last whole number that every JSON reader holds exactly.
pub const MAX_VERSION: u64 = (1 << 53) - 1;
/// The most plugins that one settings document may name.
pub const MAX_PLUGINS: usize = 8;
/// The largest plugin file that a cabinet fetches.
pub const MAX_PLUGIN_BYTES: u64 = 32 << 20;
/// The most of a plugin's file that one chunk carries. It is a third more in base64.
pub const CHUNK_BYTES: usize = 48 * 1024;

/// `status`: retained, and replaced by the last will when the connection dies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub online: bool,
    /// Random, and new for each connection.
    pub link: Hex<8>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub software: String,
    /// A cabinet that is online and does not send this is [release 0.1.0](Capabilities::release_0_1).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supports: Option<Capabilities>,
    /// The keys that the cabinet trusts now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<PublicKey>,
    /// It is absent if the cabinet takes no updates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
    /// The digest of the staff PINs that it has from the office.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staff: Option<Hex<8>>,
    #[serde(default, flatten, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<LedgerSpan>,
}

/// What a cabinet's ledger holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerSpan {
    /// The epoch of the newest entry.
    pub epoch: Epoch,
    pub oldest: u64,
    pub newest: u64,
}

/// `telemetry`: may be dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Telemetry {
    #[serde(flatten)]
    pub status: Status,
    pub health: Health,
    /// It is present after a `watch` command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commissioning: Option<Commissioning>,
}

impl Telemetry {
    /// Reads the message of any version. It leaves out the faults and alerts that this version does not know, and gives
    /// the default for an unknown state.
    pub fn known_part(message: &Value) -> Option<Self> {
        let mut fields = message.as_object()?.clone();
        fields.retain(|name, value| name != "state" || State::deserialize(&*value).is_ok());
        fields.retain(|name, value| name != "commissioning" || Commissioning::deserialize(&*value).is_ok());
        let is_known = |name: &str| Trouble::ALL.iter().any(|trouble| trouble.name() == name);
        for (name, value) in &mut fields {
            match (name.as_str(), value) {
                ("faults" | "alerts", Value::Array(names)) => names.retain(|name| name.as_str().is_some_and(is_known)),
                ("details", Value::Object(details)) => details.retain(|name, _| is_known(name)),
                _ => {}
            }
        }
        Self::deserialize(Value::Object(fields)).ok()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// Since the daemon started.
    pub uptime_s: u64,
    pub clock_synced: bool,
    /// The newest entry's number.
    pub ledger_seq: u64,
    /// Entries that the fleet has not acknowledged.
    pub unsent_entries: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_free_mib: Option<u64>,
    /// Whether the broker is connected; absent on a cabinet that runs alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_connected: Option<bool>,
    /// Why it is not, once an attempt has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_problem: Option<String>,
    /// Messages from the fleet that were refused since the daemon started.
    pub refused_messages: u64,
    /// Of the processor, in degrees Celsius. This and the next two are absent where the system does not offer them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<i32>,
    /// Whether the Pi's supply has been too low in the last hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under_voltage: Option<bool>,
    /// Of the mobile modem, or else of Wi-Fi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal_percent: Option<u8>,
}

/// `ledger`: consecutive entries of one epoch, each exactly as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub epoch: Epoch,
    pub entries: Vec<Box<RawValue>>,
    /// Stands in for the entries before these, where the fleet lacks them and the cabinet no longer has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// The books as they stood after one entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub after: Position,
    pub books: Books,
}

/// `ledger/ack`: the fleet has stored everything up to this entry. `seq` 0 says that it has nothing of the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ack {
    pub epoch: Epoch,
    pub seq: u64,
    /// That entry's hash, which lets the cabinet notice a fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<EntryHash>,
}

/// `settings/desired`: the whole of the fleet's layer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Desired {
    pub version: u64,
    pub settings: Value,
    /// Keys and groups that the service menu may not change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub locked: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: String,
    /// The file that each of these policies' names stands for. The cabinet fetches the one that it is to run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: BTreeMap<String, FleetFile>,
}

impl Desired {
    pub fn check_plugins(&self) -> Result<(), String> {
        if self.plugins.len() > MAX_PLUGINS {
            return Err(format!("plugins names {} files, but {MAX_PLUGINS} is the most", self.plugins.len()));
        }
        self.plugins.iter().try_for_each(|(name, FleetFile { bytes, .. })| match bytes {
            _ if !is_plugin_name(name) => Err(format!("plugins: {:?} cannot be a policy's name", excerpt(name))),
            1..=MAX_PLUGIN_BYTES => Ok(()),
            _ => Err(format!("plugins.{name}.bytes is {bytes}; use 1 to {MAX_PLUGIN_BYTES}")),
        })
    }
}

/// `settings/reported`: what the cabinet runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub version: u64,
    pub hash: Hex<8>,
    pub settings: Settings,
    pub rules: String,
    /// In monitor mode, only the settings that the cabinet announces have an effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PolicyId>,
    /// The parameters of that plugin, unless it is a bundled one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<Field>,
    /// What was changed at the cabinet, over the fleet's layer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Layer,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calibration: Layer,
    /// The keys, locks and fields that this version does not know. They have no effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: Vec<String>,
    /// The last document that was refused, until one is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Rejection>,
}

impl Reported {
    pub fn new(in_force: &InForce, rejected: Option<Rejection>) -> Self {
        Self {
            version: in_force.layers.version,
            hash: in_force.settings.hash(),
            settings: in_force.settings.clone(),
            rules: in_force.rules.clone(),
            mode: in_force.mode,
            plugin: in_force.policy.as_ref().map(|policy| policy.id.clone()),
            fields: Vec::new(),
            drift: in_force.layers.menu.clone(),
            calibration: in_force.layers.calibration.clone(),
            ignored: in_force.layers.unknown_names(),
            rejected,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// `null` if the message had none that could be read.
    pub version: Option<u64>,
    pub reason: String,
    /// Release 0.1.0 does not send it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<RefusalCode>,
    /// Whether the code is [`RefusalCode::StaleVersion`]. Hubs of release 0.1.0 read this field instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale: Option<bool>,
    /// The setting at fault, and the limit that it has passed. See [`Refusal`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
}

impl Rejection {
    pub fn new(version: Option<u64>, Refusal { code, reason, key, limit }: Refusal) -> Self {
        Self { version, reason, code: Some(code), stale: Some(code == RefusalCode::StaleVersion), key, limit }
    }

    pub fn refusal(&self) -> Refusal {
        let code = if self.is_stale() { RefusalCode::StaleVersion } else { self.code.unwrap_or(RefusalCode::Refused) };
        Refusal { code, reason: self.reason.clone(), key: self.key.clone(), limit: self.limit }
    }

    /// Whether only a higher version could be taken.
    pub fn is_stale(&self) -> bool {
        match (self.code, self.stale) {
            (Some(code), _) => code == RefusalCode::StaleVersion,
            (None, Some(stale)) => stale,
            (None, None) => RefusalCode::from_release_0_1(&self.reason) == RefusalCode::StaleVersion,
        }
    }
}

/// `plugin/want`: asks for the part of a plugin's or a release's file that begins at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginWant {
    pub hash: Sha256Sum,
    pub offset: u64,
}

/// `plugin/chunk`: up to [`CHUNK_BYTES`] of that file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginChunk {
    pub hash: Sha256Sum,
    pub offset: u64,
    /// In base64.
    pub data: String,
}

impl PluginChunk {
    pub fn new(hash: Sha256Sum, offset: u64, bytes: &[u8]) -> Self {
        Self { hash, offset, data: BASE64_STANDARD.encode(bytes) }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        let bytes = BASE64_STANDARD.decode(&self.data).map_err(|error| format!("its data is not base64: {error}"))?;
        match bytes.len() {
            1..=CHUNK_BYTES => Ok(bytes),
            count => Err(format!("it has {count} bytes of data; use 1 to {CHUNK_BYTES}")),
        }
    }
}
