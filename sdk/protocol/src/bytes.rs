//! Bytes that are written as hex.

use std::fmt;
use std::str::FromStr;

use clawfleet_plugin::policy::MAX_STATE_BYTES;
use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// `N` bytes, written as `2 * N` hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hex<const N: usize>(pub [u8; N]);

/// A whole SHA-256, as `sha256sum` prints it.
pub type Sha256Sum = Hex<32>;

impl<const N: usize> Hex<N> {
    pub const ZERO: Self = Self([0; N]);

    /// The first `N` bytes of the SHA-256 of `bytes`.
    pub fn digest(bytes: impl AsRef<[u8]>) -> Self {
        const { assert!(N <= 32) };
        let digest = Sha256::digest(bytes);
        Self(std::array::from_fn(|index| digest[index]))
    }
}

impl Hex<8> {
    pub const fn from_u64(number: u64) -> Self {
        Self(number.to_be_bytes())
    }

    pub const fn to_u64(self) -> u64 {
        u64::from_be_bytes(self.0)
    }
}

impl<const N: usize> fmt::Display for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl<const N: usize> fmt::Debug for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const N: usize> FromStr for Hex<N> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; N];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| format!("{:?} is not {} hex digits", excerpt(text), 2 * N))?;
        Ok(Self(bytes))
    }
}

impl<const N: usize> TryFrom<String> for Hex<N> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl<const N: usize> From<Hex<N>> for String {
    fn from(bytes: Hex<N>) -> Self {
        hex::encode(bytes.0)
    }
}

/// What a policy keeps between games: at most [`MAX_STATE_BYTES`]. Empty means that it starts afresh.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PolicyState(Vec<u8>);

impl PolicyState {
    pub fn new(bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.len() > MAX_STATE_BYTES {
            return Err(format!("the policy's state has {} bytes, but {MAX_STATE_BYTES} is the most", bytes.len()));
        }
        Ok(Self(bytes))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl TryFrom<String> for PolicyState {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(hex::decode(text).map_err(|error| format!("the policy's state is not hex: {error}"))?)
    }
}

impl From<PolicyState> for String {
    fn from(state: PolicyState) -> Self {
        hex::encode(state.0)
    }
}
