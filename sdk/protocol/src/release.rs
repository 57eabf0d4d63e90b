//! Releases of the daemon: their signatures, the order to install one, and how that ended.
//!
//! A release is signed with a key that is never on the hub, so whoever steals a hub cannot run code on cabinets.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::{Signature, Signer, SigningKey};
use serde::{Deserialize, Serialize};

use crate::bytes::{Hex, Sha256Sum};
use crate::is_default;
use crate::signature::PublicKey;
use crate::text::excerpt;

pub const MAX_PROGRAM_BYTES: u64 = 256 << 20;
/// The architecture of a script.
pub const ANY_ARCHITECTURE: &str = "any";
const SECRET_PREFIX: &str = "clawfleet-release-secret:";
/// Keeps these signatures apart from any other use of the same key.
const CONTEXT: &str = "clawfleet release 1";
const PACKAGE: &str = "package";

/// The name that its signer gave a release, such as `0.3.1`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Label(String);

impl Label {
    /// The label that stands for the program of the Debian package.
    pub fn package() -> Self {
        Self(PACKAGE.to_owned())
    }

    pub fn is_package(&self) -> bool {
        self.0.eq_ignore_ascii_case(PACKAGE)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits = text.len() <= 64
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+~".contains(&byte));
        let allowed = "up to 64 ASCII letters, digits and the signs - _ . + ~, starting with a letter or a digit";
        fits.then(|| Self(text.to_owned()))
            .ok_or_else(|| format!("{:?} cannot be a release's label; use {allowed}", excerpt(text)))
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Label> for String {
    fn from(label: Label) -> Self {
        label.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The signed description of one program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub label: Label,
    /// As in Rust's targets, such as `aarch64`, or [`ANY_ARCHITECTURE`].
    pub architecture: String,
    pub hash: Sha256Sum,
    pub bytes: u64,
    pub key: PublicKey,
    pub signature: Hex<64>,
}

impl Release {
    pub fn is_signed_by(&self, trusted: &[PublicKey]) -> bool {
        let signature = Signature::from_bytes(&self.signature.0);
        trusted.contains(&self.key) && self.key.0.verify_strict(self.signed_text().as_bytes(), &signature).is_ok()
    }

    pub fn runs_on(&self, architecture: &str) -> bool {
        [architecture, ANY_ARCHITECTURE].contains(&self.architecture.as_str())
    }

    /// Checks that these are the bytes that were signed.
    pub fn check_program(&self, program: &[u8]) -> Result<(), String> {
        let is_same = program.len() as u64 == self.bytes && Sha256Sum::digest(program) == self.hash;
        if is_same { Ok(()) } else { Err("the program is not the one that was signed".to_owned()) }
    }

    pub fn id(&self) -> ReleaseId {
        ReleaseId { label: self.label.clone(), hash: self.hash }
    }

    fn signed_text(&self) -> String {
        format!("{CONTEXT}\n{}\n{}\n{}\n{}", self.label, self.hash, self.bytes, self.architecture)
    }
}

/// Exactly which program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseId {
    pub label: Label,
    pub hash: Sha256Sum,
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:.12})", self.label, self.hash)
    }
}

/// The program that a cabinet runs, as its status gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    #[serde(flatten)]
    pub id: ReleaseId,
    pub architecture: String,
}

/// The secret half of the key that signs releases.
#[derive(Debug)]
pub struct ReleaseKey(SigningKey);

impl ReleaseKey {
    /// `seed` must be secret, and drawn from the operating system.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// The line in `release.key`.
    pub fn to_secret_text(&self) -> String {
        format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(self.0.as_bytes()))
    }

    pub fn sign(&self, label: Label, architecture: &str, program: &[u8]) -> Release {
        let (hash, bytes, architecture) = (Sha256Sum::digest(program), program.len() as u64, architecture.to_owned());
        let unsigned = Release { label, architecture, hash, bytes, key: self.public(), signature: Hex::ZERO };
        Release { signature: Hex(self.0.sign(unsigned.signed_text().as_bytes()).to_bytes()), ..unsigned }
    }
}

impl FromStr for ReleaseKey {
    type Err = &'static str;

    /// The error does not quote the text, which may be a secret.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.parse::<PublicKey>().is_ok() {
            return Err("this is a public key; give release.key, and not release.pub");
        }
        let bytes = text.trim().strip_prefix(SECRET_PREFIX).and_then(|digits| BASE64_STANDARD.decode(digits).ok());
        let seed = bytes.and_then(|bytes| bytes.try_into().ok());
        seed.map(Self::from_seed).ok_or("this is not a release.key from `clawfleet release keygen`")
    }
}

/// A file that a cabinet can pull from the fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetFile {
    pub hash: Sha256Sum,
    pub bytes: u64,
}

/// A file that makes a release's program from the program with the hash `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delta {
    pub base: Sha256Sum,
    #[serde(flatten)]
    pub file: FleetFile,
}

/// A release, and the files from which a cabinet can make its program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub release: Release,
    pub compressed: FleetFile,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delta: Option<Delta>,
}

/// How an attempt to change a cabinet's program has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The id of the `install` command. It is random if the cabinet went back without one.
    pub id: String,
    pub release: ReleaseId,
    /// It is absent if the program has passed its trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
}

/// Why a cabinet does not run a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The program or its description is not what a trusted key signed.
    Untrusted,
    /// The config or the rule profile does not allow it, or it is for another architecture.
    Forbidden,
    NoRoom,
    Crashed,
    Hung,
    /// It did not reach the hub, although the program before it did.
    NoContact,
    /// It raised a fault that the cabinet did not have before.
    Fault,
    /// A cause that a newer version wrote, or any other.
    #[serde(other)]
    Other,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure {
            None => write!(f, "release {} is installed", self.release),
            Some(_) => write!(f, "release {} is given up: {}", self.release, self.detail),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_covers_every_field_and_counts_only_for_a_trusted_key() {
        let (key, other) = (ReleaseKey::from_seed([1; 32]), ReleaseKey::from_seed([2; 32]));
        let release = key.sign("1.0".parse().unwrap(), "aarch64", b"program");
        assert!(release.is_signed_by(&[other.public(), key.public()]));
        assert!(!release.is_signed_by(&[other.public()]) && !release.is_signed_by(&[]));
        for altered in [
            Release { label: "2.0".parse().unwrap(), ..release.clone() },
            Release { architecture: "any".to_owned(), ..release.clone() },
            Release { hash: Hex::ZERO, ..release.clone() },
            Release { bytes: 8, ..release.clone() },
            Release { key: other.public(), ..release.clone() },
        ] {
            assert!(!altered.is_signed_by(&[other.public(), key.public()]), "{altered:?}");
        }
    }

    #[test]
    fn a_key_file_is_read_again_and_its_public_half_is_not_taken_for_it() {
        let key = ReleaseKey::from_seed([1; 32]);
        assert_eq!(format!("{}\r\n", key.to_secret_text()).parse::<ReleaseKey>().unwrap().public(), key.public());
        assert!(key.public().to_string().parse::<ReleaseKey>().unwrap_err().contains("not release.pub"));
    }
}
