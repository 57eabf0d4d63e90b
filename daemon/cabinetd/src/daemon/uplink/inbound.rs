//! Reading what the fleet sends. Whatever the bytes, the result is a message or a reason.

use clawfleet_plugin::text::{clip, excerpt};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::{
    Ack, Action, CHUNK_BYTES, Command, Desired, MAX_INBOUND_BYTES, MAX_TEXT_CHARS, PluginChunk,
};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::signature::{Distrust, Trust};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::unique::UniqueKeys;

/// Further unknown fields of a settings document are not reported.
const MAX_UNKNOWN_FIELDS: usize = 16;
const MAX_REASON_CHARS: usize = 400;
/// A full chunk in base64, and its other fields.
const MAX_CHUNK_MESSAGE_BYTES: usize = CHUNK_BYTES / 3 * 4 + 1024;

/// A settings document.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// By which its sender will know the answer, if that much could be read.
    pub version: Option<u64>,
    /// What it says, and its settings as a layer. It is to be believed only if there is no `distrust`.
    pub content: Result<(Desired, Layer), Refusal>,
    /// Its fields that this version does not know. Unknown settings are kept in the layer instead.
    pub unknown_fields: Vec<String>,
    pub distrust: Option<Distrust>,
    /// A trusted key signed it, so it was not let in by `accept_unsigned` alone.
    pub is_signed: bool,
}

/// A command, and what its result must repeat even if it is refused.
#[derive(Debug)]
pub struct ReceivedCommand {
    pub id: Option<String>,
    pub is_cancel: bool,
    pub command: Result<Command, Refusal>,
}

/// Reads the payloads of one topic, on one connection.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    pub trust: Trust<'a>,
    pub topic: &'a str,
    pub link: Hex<8>,
}

impl Reader<'_> {
    pub fn desired(&self, payload: &[u8]) -> Document {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let (message, verdict) = self.trust.open(self.topic, None, payload);
        let content = parse(message, MAX_INBOUND_BYTES).and_then(|desired: Desired| {
            let layer = Layer::from_any_version(&desired.settings)?;
            desired.check_plugins()?;
            Ok((Desired { author: fleet_author(&desired.author), ..desired }, layer))
        });
        let mut unknown_fields = Vec::new();
        if content.is_ok() {
            let json = &mut serde_json::Deserializer::from_slice(message);
            let _: Result<Desired, _> =
                serde_ignored::deserialize(json, |path| unknown_fields.push(excerpt(&path.to_string())));
            unknown_fields.truncate(MAX_UNKNOWN_FIELDS);
        }
        Document {
            unknown_fields,
            version: serde_json::from_slice(message).ok().map(|Versioned { version }| version),
            content,
            distrust: verdict.err(),
            is_signed: verdict.is_ok() && self.is_signed(payload, None),
        }
    }

    pub fn command(&self, payload: &[u8]) -> ReceivedCommand {
        #[derive(Default, Deserialize)]
        struct Label {
            id: Option<String>,
            #[serde(default)]
            action: serde_json::Value,
        }
        let (message, command) = self.open(payload, MAX_INBOUND_BYTES);
        let command = command.and_then(|command: Command| {
            if matches!(command.action, Action::Trust { .. }) && !self.is_signed(payload, Some(self.link)) {
                return Err("only a key that the cabinet trusts now can give it others, and none signed this"
                    .to_owned()
                    .into());
            }
            if matches!(command.action, Action::Broker { .. }) && !self.is_signed(payload, Some(self.link)) {
                return Err(Refusal::new(
                    RefusalCode::Unsigned,
                    "only a trusted key can send the cabinet to another broker",
                ));
            }
            Ok(Command { author: fleet_author(&command.author), ..command })
        });
        let Label { id, action } = serde_json::from_slice(message).unwrap_or_default();
        ReceivedCommand {
            id: id.map(|id| clip(&id, MAX_TEXT_CHARS)),
            is_cancel: action == Action::Cancel.name(),
            command,
        }
    }

    pub fn ack(&self, payload: &[u8]) -> Result<Ack, String> {
        self.open(payload, MAX_INBOUND_BYTES).1.map_err(|refusal| refusal.reason)
    }

    pub fn chunk(&self, payload: &[u8]) -> Result<PluginChunk, String> {
        // With no key there is nothing to check. Only a release can then be wanted, and it has its own signature.
        let reader = if self.trust.keys.is_empty() { *self } else { self.strict() };
        reader.open(payload, MAX_CHUNK_MESSAGE_BYTES).1.map_err(|refusal| refusal.reason)
    }

    fn strict(&self) -> Self {
        Self { trust: Trust { accept_unsigned: false, ..self.trust }, ..*self }
    }

    /// For a payload that has been let in.
    fn is_signed(&self, payload: &[u8], link: Option<Hex<8>>) -> bool {
        !self.trust.accept_unsigned || self.strict().trust.open(self.topic, link, payload).1.is_ok()
    }

    /// The message without its signature, and what it says if it is to be believed on this link.
    fn open<'a, T: DeserializeOwned>(&self, payload: &'a [u8], max_bytes: usize) -> (&'a [u8], Result<T, Refusal>) {
        let (message, verdict) = self.trust.open(self.topic, Some(self.link), payload);
        (message, verdict.map_err(Refusal::from).and_then(|()| parse(message, max_bytes)))
    }
}

fn parse<T: DeserializeOwned>(payload: &[u8], max_bytes: usize) -> Result<T, Refusal> {
    let malformed = |reason: &str| Refusal::new(RefusalCode::Malformed, clip(reason, MAX_REASON_CHARS));
    if payload.len() > max_bytes {
        let bytes = payload.len();
        return Err(malformed(&format!("the message is too large: it has {bytes} bytes, and {max_bytes} is the most")));
    }
    // serde would also take the fields as a list.
    if payload.trim_ascii_start().first() != Some(&b'{') {
        return Err(malformed("the message is malformed: it is not a JSON object"));
    }
    serde_json::from_slice(payload)
        .and_then(|UniqueKeys| serde_json::from_slice(payload))
        .map_err(|error| malformed(&format!("the message is malformed: {error}")))
}

/// The prefix keeps a sender from passing for somebody at the cabinet.
fn fleet_author(named: &str) -> String {
    if named.is_empty() { "fleet".to_owned() } else { format!("fleet: {named}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_message_keeps_its_version_where_it_has_one() {
        let oversized = format!(r#"{{"version": 9, "settings": {{}}, "author": "{}"}}"#, "x".repeat(MAX_INBOUND_BYTES));
        let nested = format!(r#"{{"version": 7, "settings": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
        let plugin = |name: &str, bytes: u64| {
            let file = serde_json::json!({"hash": Hex::<32>::ZERO, "bytes": bytes});
            serde_json::json!({"version": 8, "settings": {}, "plugins": {name: file}}).to_string()
        };
        for (payload, version, reason) in [
            ("", None, "not a JSON object"),
            (r#"{"version": 3"#, None, "EOF"),
            (r#"{"version": -1, "settings": {}}"#, None, "-1"),
            (r#"{"version": 4, "setings": {}}"#, Some(4), "missing field `settings`"),
            (r#"{"version": 5, "settings": {"game": {"seconds": 0}}}"#, Some(5), "game.seconds is 0"),
            (
                r#"{"version": 6, "settings": {"game": {"seconds": 5, "seconds": 9}}}"#,
                Some(6),
                "\"seconds\" is given twice",
            ),
            (
                r#"{"version": 6, "settings": {"game": {"seconds": 5}, "game.seconds": 9}}"#,
                Some(6),
                "game.seconds is given twice",
            ),
            (r#"{"version": 8, "settings": {}, "plugins": {"a": {"bytes": 1}}}"#, Some(8), "missing field `hash`"),
            (&plugin("../a", 1), Some(8), "cannot be a policy's name"),
            (&plugin("a", 1 << 40), Some(8), "plugins.a.bytes is 1099511627776"),
            (&nested, Some(7), "recursion limit"),
            (&oversized, Some(9), "too large"),
        ] {
            let reader = Reader { trust: Trust { keys: &[], accept_unsigned: true }, topic: "", link: Hex::ZERO };
            let message = reader.desired(payload.as_bytes());
            assert_eq!(message.version, version, "{reason}");
            assert!(message.content.as_ref().unwrap_err().reason.contains(reason), "{message:?}");
        }
    }
}
