//! Bytes that are written as hex.

use std::fmt;
use std::str::FromStr;

use clawfleet_plugin::policy::MAX_STATE_BYTES;
use clawfleet_plugin::text::excerpt;
use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest as _, Sha256};

/// `N` bytes, written as `2 * N` hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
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
        f.pad(&HEX.encode(&self.0))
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
        if text.len() != 2 * N || HEX.decode_mut(text.as_bytes(), &mut bytes).is_err() {
            return Err(format!("{:?} is not {} hex digits", excerpt(text), 2 * N));
        }
        Ok(Self(bytes))
    }
}

/// It reads the digits without a copy, because a hub reads several of these values in every entry.
impl<'de, const N: usize> Deserialize<'de> for Hex<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Digits<const N: usize>;
        impl<const N: usize> de::Visitor<'_> for Digits<N> {
            type Value = Hex<N>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Hex<N>, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Digits)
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
        HEX.encode(&bytes.0)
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
        Self::new(HEX.decode(text.as_bytes()).map_err(|error| format!("the policy's state is not hex: {error}"))?)
    }
}

impl From<PolicyState> for String {
    fn from(state: PolicyState) -> Self {
        HEX.encode(&state.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_read_in_either_case_and_only_at_their_full_length() {
        let read = |json: &str| serde_json::from_str::<Hex<2>>(json).map_err(|error| error.to_string());
        for json in [r#""0aff""#, r#""0AfF""#, r#""\u0030aff""#] {
            assert_eq!(read(json).unwrap().to_string(), "0aff");
        }
        for digits in ["", "0af", "0aff00", "0xff", "0aé"] {
            assert!(read(&format!("{digits:?}")).unwrap_err().contains("is not 4 hex digits"), "{digits}");
        }
    }
}
