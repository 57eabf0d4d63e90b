//! Signatures on webhooks: those of payments that come in, and those of alerts that go out.

use clawfleet_language::Message;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Error, ErrorKind, Result, text};

const SECRET_PREFIX: &str = "whsec_";
/// How far a webhook's timestamp may be from the hub's clock.
const TOLERANCE_S: u64 = 300;

/// The headers of a webhook, as the Standard Webhooks specification has them.
#[derive(Clone, Copy, Debug)]
pub struct WebhookSignature<'a> {
    pub id: &'a str,
    /// Seconds since 1970.
    pub timestamp: &'a str,
    /// One or more of `v1,BASE64`, with spaces between.
    pub signature: &'a str,
}

impl WebhookSignature<'_> {
    fn mac(&self, key: &[u8], body: &[u8]) -> Option<Hmac<Sha256>> {
        let mac = Hmac::new_from_slice(key).ok()?;
        Some(mac.chain_update(format!("{}.{}.", self.id, self.timestamp)).chain_update(body))
    }

    /// The `webhook-signature` header for a body. `None` if the secret is malformed.
    pub fn sign(id: &str, timestamp: &str, secret: &str, body: &[u8]) -> Option<String> {
        let mac = WebhookSignature { id, timestamp, signature: "" }.mac(&decode(secret)?, body)?;
        Some(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
    }

    /// Checks that one of `secrets` has signed the body, and recently.
    pub(crate) fn verify(&self, secrets: &[String], now_ms: i64, body: &[u8]) -> Result<()> {
        let refuse = |message: &str| Err(Error::new(ErrorKind::Unauthenticated, Message::untranslated(message)));
        if secrets.is_empty() {
            return refuse("the hub takes no payments until it has a secret for them");
        }
        let offered =
            self.signature.split(' ').take(8).filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
        // Some providers sign with the text of the secret that they issued, and do not decode it.
        let keys = secrets.iter().flat_map(|secret| decode(secret).into_iter().chain([secret.clone().into_bytes()]));
        let macs: Vec<_> = keys.filter_map(|key| self.mac(&key, body)).collect();
        if !offered.into_iter().any(|signature| macs.iter().any(|mac| mac.clone().verify_slice(&signature).is_ok())) {
            return refuse("webhook-signature does not match webhook-id, webhook-timestamp and the body");
        }
        if !self.timestamp.parse::<i64>().is_ok_and(|sent| sent.abs_diff(now_ms / 1000) <= TOLERANCE_S) {
            return refuse("webhook-timestamp is not within 5 minutes of the hub's clock; give it in seconds");
        }
        Ok(())
    }
}

/// The key that a secret stands for in the Standard Webhooks specification. The prefix and the padding are optional.
fn decode(secret: &str) -> Option<Vec<u8>> {
    let digits = secret.trim().strip_prefix(SECRET_PREFIX).unwrap_or(secret.trim());
    BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).ok()
}

/// A secret that a provider has issued, without the white space around it. The error does not quote it.
pub fn check_secret(secret: &str) -> Result<String> {
    let secret = secret.trim();
    let length = secret.strip_prefix(SECRET_PREFIX).unwrap_or(secret).len();
    if !(16..=256).contains(&length) || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid(
            "secret",
            Message::untranslated("a provider's secret has 16 to 256 ASCII characters, with no spaces"),
        ));
    }
    Ok(secret.to_owned())
}

/// A secret for signing webhooks.
pub fn new_secret() -> Result<String> {
    Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(text::random::<32>()?)))
}
