//! The signing keys as they are loaded from the database, and the choice of a key for a cabinet.

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::signature::{FleetKey, PublicKey};

use crate::store::db::{Json, Tx};
use crate::{Error, Result, params};

#[derive(Debug)]
pub struct KeyRing {
    newest: FleetKey,
    /// Newest first.
    pub(super) older: Vec<FleetKey>,
    /// The public halves of all but the newest, retired ones too.
    pub(super) superseded: Vec<PublicKey>,
}

impl KeyRing {
    pub fn load(tx: &mut Tx) -> Result<Self> {
        let rows: Vec<(Json<PublicKey>, Option<Hex<32>>)> =
            tx.all("SELECT public, seed FROM signing_keys ORDER BY number DESC", params![])?;
        let mut keys = rows.iter().filter_map(|(_, seed)| seed.map(|seed| FleetKey::from_seed(seed.0)));
        let newest = keys.next().ok_or_else(|| Error::unavailable("the database holds no signing key"))?;
        Ok(Self { newest, older: keys.collect(), superseded: rows.iter().skip(1).map(|(key, _)| key.0).collect() })
    }

    pub fn newest(&self) -> &FleetKey {
        &self.newest
    }

    /// The newest key that is among `trusted`.
    pub(crate) fn among(&self, trusted: &[PublicKey]) -> Option<&FleetKey> {
        std::iter::once(&self.newest).chain(&self.older).find(|key| trusted.contains(&key.public()))
    }

    /// The key to sign with for a cabinet that trusts these.
    pub(crate) fn for_cabinet(&self, trusted: &[PublicKey]) -> &FleetKey {
        self.among(trusted).unwrap_or(&self.newest)
    }
}
