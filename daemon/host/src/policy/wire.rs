//! What parent and child say to each other: one line of JSON each way, in turn.
//!
//! Both ends are the same program, so the format has no version. The child's words are not trusted, since a plugin
//! can write what it likes there.

use clawfleet_plugin::abi::{HandshakeError, Identity, PluginKind};
use clawfleet_plugin::policy::{Context, Outcome, Params, check_fields};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::text::{clip, excerpt};
use serde::{Deserialize, Serialize};

/// The longest line. The largest description that the ABI allows takes under half of it.
pub(super) const MAX_LINE_BYTES: usize = 512 << 10;
/// The longest reason that is taken from a child.
pub(super) const MAX_REASON_CHARS: usize = 400;

/// The parent's first line. The answer is a [`Hello`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Load {
    Bundled {
        name: String,
    },
    /// The file is the child's standard input.
    File {
        symbol: String,
        needed: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    /// If not, it is a hardware plugin, and the child ends here.
    pub is_policy: bool,
    /// The name that the plugin gives itself.
    pub name: String,
    pub version: String,
    pub fields: Vec<Field>,
    /// What the kernel could not do, if anything.
    pub unconfined: Option<String>,
}

impl Hello {
    pub fn new(identity: &Identity, fields: &[Field]) -> Self {
        let Identity { kind, name, version } = identity.clone();
        Self { is_policy: kind == PluginKind::Policy, name, version, fields: fields.to_vec(), unconfined: None }
    }

    /// Bounds what came from a child, since it goes on into the ledger and the service menu.
    pub fn checked(self) -> Result<Self, String> {
        check_fields(&self.fields)?;
        let unconfined = self.unconfined.map(|why| clip(&why, MAX_REASON_CHARS));
        Ok(Self { name: excerpt(&self.name), version: excerpt(&self.version), unconfined, ..self })
    }

    pub fn require_policy(&self) -> Result<(), String> {
        let wrong = HandshakeError::WrongKind { found: PluginKind::Hardware, wanted: PluginKind::Policy };
        if self.is_policy { Ok(()) } else { Err(wrong.to_string()) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Terms { params: Params, price: u64 },
    Decide { params: Params, state: Vec<u8>, context: Context },
    Settle { params: Params, state: Vec<u8>, context: Context, outcome: Outcome },
}

pub(super) fn line(message: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
