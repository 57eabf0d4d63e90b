//! The staff PINs that the office gives a cabinet. Only their hashes are stored and sent.

use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::bytes::Hex;

pub const PIN_DIGITS: usize = 6;
/// With these two bounds, a whole table fits in one command.
pub const MAX_STAFF: usize = 100;
pub const MAX_NAME_BYTES: usize = 64;
/// The control thread works out one hash for each try, so this takes only a few milliseconds.
const ROUNDS: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinTable {
    /// One salt serves the whole fleet, because a PIN is typed without a name.
    pub salt: Hex<16>,
    pub staff: Vec<Person>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub hash: Hex<16>,
}

impl PinTable {
    pub fn hash(salt: Hex<16>, pin: &str) -> Hex<16> {
        Hex(pbkdf2::pbkdf2_hmac_array::<Sha256, 16>(pin.as_bytes(), &salt.0, ROUNDS))
    }

    pub fn owner_of(&self, pin: &str) -> Option<&str> {
        let hash = Self::hash(self.salt, pin);
        self.staff.iter().find(|person| person.hash == hash).map(|person| person.name.as_str())
    }

    /// Names this table in entries and in the status. Without the salt, it tells nothing about a PIN.
    pub fn digest(&self) -> Hex<8> {
        Hex::digest(serde_json::json!(self).to_string())
    }
}
