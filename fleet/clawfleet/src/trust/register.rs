//! `tls/register.json`: every certificate and password that has been given out, and where the broker is. The broker's
//! revocation list, passwords and ACL are made from it alone.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::topic::Name;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::broker_setup::Setup;
use super::files;

pub const AUTHORITY_KEY: &str = "ca.key";
const FILE: &str = "register.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// Its serial number.
    Certificate(Hex<16>),
    /// Its hash, as Mosquitto writes one.
    Password(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    /// A cabinet's id, or a hub's name.
    pub holder: String,
    #[serde(flatten)]
    pub proof: Proof,
    pub issued: Timestamp,
    pub revoked: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Register {
    format: u32,
    pub fleet: Option<Name>,
    /// The URL for cabinets that have a certificate.
    pub broker: Option<String>,
    /// And for those that have a password.
    pub password_broker: Option<String>,
    /// What `broker-config` was last told.
    pub mosquitto: Option<Setup>,
    /// Oldest first. None is ever removed.
    pub credentials: Vec<Credential>,
}

pub fn folder(data: &Path) -> PathBuf {
    data.join("tls")
}

/// Waits for any other command that is changing the register, and keeps the next one out while the file is open.
pub fn lock(data: &Path) -> Result<File> {
    files::make_folder(&folder(data))?;
    let lock = File::open(folder(data)).and_then(|file| file.lock().map(|()| file));
    lock.with_context(|| format!("cannot lock {}", folder(data).display()))
}

impl Register {
    pub fn load(data: &Path) -> Result<Self> {
        let path = folder(data).join(FILE);
        if !path.exists() {
            // To begin again would let every revoked certificate back in.
            let has_authority = folder(data).join(AUTHORITY_KEY).exists();
            ensure!(!has_authority, "{} is missing, and it says who is revoked; put it back", path.display());
            return Ok(Self { format: FORMAT, ..Self::default() });
        }
        let register: Self = serde_json::from_str(&files::read(&path)?)
            .with_context(|| format!("{} is damaged; put it back from a backup", path.display()))?;
        let format = register.format;
        ensure!(format == FORMAT, "{} has format {format}, and this program reads {FORMAT}", path.display());
        Ok(register)
    }

    pub fn save(&self, data: &Path) -> Result<()> {
        files::replace(&folder(data), FILE, &(serde_json::to_string_pretty(self)? + "\n"), files::SECRET)
    }

    pub fn add(&mut self, holder: &str, proof: Proof) -> Result<()> {
        self.credentials.push(Credential { holder: holder.to_owned(), proof, issued: now()?, revoked: None });
        Ok(())
    }

    /// Revokes all that `holder` has been given. Returns the newest of it, if there is any.
    pub fn revoke(&mut self, holder: &str) -> Result<Option<Proof>> {
        let (now, mut newest) = (now()?, None);
        for credential in self.credentials.iter_mut().filter(|credential| credential.holder == holder) {
            credential.revoked.get_or_insert(now);
            newest = Some(credential.proof.clone());
        }
        Ok(newest)
    }

    pub fn valid(&self) -> impl Iterator<Item = &Credential> {
        self.credentials.iter().filter(|credential| credential.revoked.is_none())
    }

    pub fn has_certificates(&self) -> bool {
        self.credentials.iter().any(|credential| matches!(credential.proof, Proof::Certificate(_)))
    }

    /// Settles the fleet's name. It can change until a cabinet has been enrolled under it.
    pub fn name_fleet(&mut self, given: Option<Name>) -> Result<Name> {
        let fleet = given.or(self.fleet.clone()).context("give the fleet's name with --fleet; it is remembered")?;
        if let Some(known) = self.fleet.replace(fleet.clone()) {
            let is_in_use = self.credentials.iter().any(|credential| credential.holder.parse::<Name>().is_ok());
            ensure!(known == fleet || !is_in_use, "that folder's cabinets are in the fleet {known}, not {fleet}");
        }
        Ok(fleet)
    }
}

/// To the second, as a certificate has it.
fn now() -> Result<Timestamp> {
    Ok(Timestamp::from_second(Timestamp::now().as_second())?)
}
