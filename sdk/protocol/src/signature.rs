//! Ed25519 signatures on what the fleet sends, so that a cabinet need not trust its broker.
//!
//! A signature covers the topic, so a message is no good to another cabinet or on another channel. On a command or an
//! acknowledgement it also covers the `link` token of the cabinet's connection, so an old one is refused without
//! trusting the cabinet's clock. Settings are retained, and outlive connections; their version refuses an old one.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::bytes::Hex;

const KEY_PREFIX: &str = "ed25519:";
/// Keeps these signatures apart from any other use of the same key.
const CONTEXT: &str = "clawfleet signature 1";

/// The public key of a fleet or of releases, written as `ed25519:` and its 32 bytes in base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(crate) VerifyingKey);

impl FromStr for PublicKey {
    type Err = String;

    /// The text may be a whole file's, with its newline. The error does not quote it, in case it is a secret.
    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.trim().strip_prefix(KEY_PREFIX).and_then(|digits| BASE64_STANDARD.decode(digits).ok());
        let key = bytes.and_then(|bytes| VerifyingKey::try_from(bytes.as_slice()).ok()).filter(|key| !key.is_weak());
        key.map(Self).ok_or_else(|| format!("this is not a public key, which is {KEY_PREFIX:?} and 44 characters"))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{KEY_PREFIX}{}", BASE64_STANDARD.encode(self.0.as_bytes()))
    }
}

/// The fleet's private key.
#[derive(Debug)]
pub struct FleetKey(SigningKey);

impl FleetKey {
    /// `seed` must be secret, and drawn from the operating system.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// The payload that carries `message` on `topic`. Give the cabinet's `link` for a command or an acknowledgement.
    pub fn sign(&self, topic: &str, link: Option<Hex<8>>, message: &impl Serialize) -> serde_json::Result<String> {
        let message = serde_json::value::to_raw_value(message)?;
        let signature = BASE64_STANDARD.encode(self.0.sign(&signed_bytes(topic, link, &message)).to_bytes());
        serde_json::to_string(&Wrapper { message: &message, link, signature })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    #[serde(borrow)]
    message: &'a RawValue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link: Option<Hex<8>>,
    signature: String,
}

fn signed_bytes(topic: &str, link: Option<Hex<8>>, message: &RawValue) -> Vec<u8> {
    format!("{CONTEXT}\n{topic}\n{}\n{}", link.map(String::from).unwrap_or_default(), message.get()).into_bytes()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it is not signed, and this cabinet takes only signed messages")]
    Unsigned,
    #[error("its signature is not a trusted key's, or it was altered, or it was signed for another topic")]
    BadSignature,
    /// Hubs of release 0.1.0 know this refusal by its text, so the text must stay as it is.
    #[error("it was signed for another connection, so it may be a replay; sign it for the link in the current status")]
    StaleLink,
}

/// Whose word a cabinet takes.
#[derive(Clone, Copy, Debug)]
pub struct Trust<'a> {
    pub keys: &'a [PublicKey],
    /// Leaves trust to the broker's ACL.
    pub accept_unsigned: bool,
}

impl Trust<'_> {
    /// The message in a payload, and whether it may be acted on. A message that may not is good only for saying which
    /// one was refused. `link` is the current connection's, on the channels that must name it.
    pub fn open<'a>(&self, topic: &str, link: Option<Hex<8>>, payload: &'a [u8]) -> (&'a [u8], Result<(), Distrust>) {
        let Ok(wrapper) = serde_json::from_slice::<Wrapper<'a>>(payload) else {
            return (payload, if self.accept_unsigned { Ok(()) } else { Err(Distrust::Unsigned) });
        };
        let signature =
            BASE64_STANDARD.decode(&wrapper.signature).ok().and_then(|raw| Signature::from_slice(&raw).ok());
        let bytes = signed_bytes(topic, wrapper.link, wrapper.message);
        let is_ours = |signature| self.keys.iter().any(|key| key.0.verify_strict(&bytes, &signature).is_ok());
        // With no key to check it by, a signed message is worth what an unsigned one is.
        let verdict = if !(signature.is_some_and(is_ours) || (self.keys.is_empty() && self.accept_unsigned)) {
            Err(Distrust::BadSignature)
        } else if link.is_some() && wrapper.link != link {
            Err(Distrust::StaleLink)
        } else {
            Ok(())
        };
        (wrapper.message.get().as_bytes(), verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOPIC: &str = "clawfleet/v1/demo/a/command";
    const LINK: Option<Hex<8>> = Some(Hex::from_u64(0xab));
    /// Made by OpenSSL from the format in the manual, with a seed of 32 sevens.
    const KEY: &str = "ed25519:6kpsY+KcUgq+9VB7Ey7F+ZVHdq6+vnuSQh7qaRRG0iw=";
    const SIGNED: &str = concat!(
        r#"{"message":{"id": "x"},"link":"00000000000000ab","signature":"#,
        r#""WZDqB+l0tqPVHTosozKJbGBGVsY4UstRbsoGWmI4ujlxYS4ACouXncigJ0UPF5TyeYqp2Vj1lGfxmYXhECq7AQ=="}"#
    );

    fn verdict(
        keys: &[PublicKey],
        accept_unsigned: bool,
        topic: &str,
        link: Option<Hex<8>>,
        payload: &[u8],
    ) -> Result<(), Distrust> {
        Trust { keys, accept_unsigned }.open(topic, link, payload).1
    }

    #[test]
    fn the_format_is_the_one_that_openssl_made() {
        let key = FleetKey::from_seed([7; 32]);
        assert_eq!(format!("{KEY}\n").parse(), Ok(key.public()));
        assert_eq!(key.public().to_string(), KEY);
        let message = RawValue::from_string(r#"{"id": "x"}"#.to_owned()).unwrap();
        assert_eq!(key.sign(TOPIC, LINK, &message).unwrap(), SIGNED);
        let keys = [FleetKey::from_seed([8; 32]).public(), key.public()];
        let opened = Trust { keys: &keys, accept_unsigned: false }.open(TOPIC, LINK, SIGNED.as_bytes());
        assert_eq!(opened, (message.get().as_bytes(), Ok(())));
    }

    #[test]
    fn a_message_is_no_good_elsewhere_later_or_altered() {
        let (keys, signed) = ([KEY.parse().unwrap()], SIGNED.as_bytes());
        assert_eq!(verdict(&keys, false, "clawfleet/v1/demo/b/command", LINK, signed), Err(Distrust::BadSignature));
        assert_eq!(verdict(&keys, false, TOPIC, Some(Hex::ZERO), signed), Err(Distrust::StaleLink));
        let unlinked = FleetKey::from_seed([7; 32]).sign(TOPIC, None, &1).unwrap();
        assert_eq!(verdict(&keys, false, TOPIC, LINK, unlinked.as_bytes()), Err(Distrust::StaleLink));
        assert_eq!(
            Distrust::StaleLink.to_string(),
            "it was signed for another connection, so it may be a replay; sign it for the link in the current status"
        );
        for (old, new) in [("\"x\"", "\"y\""), ("ab\"", "ac\""), ("WZDq", "WZDr"), ("WZDq", "")] {
            let altered = SIGNED.replacen(old, new, 1);
            assert_eq!(verdict(&keys, true, TOPIC, None, altered.as_bytes()), Err(Distrust::BadSignature), "{altered}");
        }
    }

    #[test]
    fn only_accept_unsigned_lets_in_what_no_key_vouches_for() {
        assert_eq!(verdict(&[KEY.parse().unwrap()], false, TOPIC, LINK, b"{}"), Err(Distrust::Unsigned));
        assert_eq!(verdict(&[], false, TOPIC, LINK, SIGNED.as_bytes()), Err(Distrust::BadSignature));
        assert_eq!(verdict(&[], true, TOPIC, LINK, b"{}"), Ok(()));
        assert_eq!(verdict(&[], true, TOPIC, LINK, SIGNED.as_bytes()), Ok(()));
    }
}
