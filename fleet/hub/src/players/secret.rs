//! The fleet's secret, from which stickers' codes and other values that nobody may guess are worked out.

use clawfleet_protocol::bytes::Hex;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::store::db::Tx;
use crate::{Error, Result, text};

const NAME: &str = "player_secret";

pub(crate) fn make(tx: &mut Tx) -> Result<()> {
    if tx.meta::<Hex<32>>(NAME)?.is_some() { Ok(()) } else { tx.set_meta(NAME, &Hex(text::random::<32>()?)) }
}

pub(super) struct Secret(Hmac<Sha256>);

impl Secret {
    pub fn load(tx: &mut Tx) -> Result<Self> {
        let mac = tx.meta::<Hex<32>>(NAME)?.and_then(|secret| Hmac::new_from_slice(&secret.0).ok());
        mac.map(Self).ok_or_else(|| Error::unavailable("the database has no secret for players' pages"))
    }

    /// The same bytes for the same `purpose`, every time. `N` is 32 at most.
    pub fn derive<const N: usize>(&self, purpose: &str) -> Hex<N> {
        let digest = self.0.clone().chain_update(purpose).finalize().into_bytes();
        Hex(std::array::from_fn(|place| digest[place]))
    }

    /// What marks this fleet's sessions at the provider. Two fleets may have the same name.
    pub fn fleet_tag(&self) -> String {
        self.derive::<8>("fleet").to_string()
    }
}
