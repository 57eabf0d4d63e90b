//! The running hub's use of the certificate authority, for the cabinets that a technician has accepted.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clawfleet_hub::request::hub::{Certifier, Credentials};
use clawfleet_protocol::claim::CabinetKey;
use clawfleet_protocol::topic::Name;
use rcgen::{PKCS_ECDSA_P256_SHA256, PublicKeyData, SignatureAlgorithm};

use super::authority::Authority;
use super::mosquitto;
use super::register::{self, Proof, Register};

/// It keeps nothing in memory, so the commands that change the register can run beside the hub.
#[derive(Debug)]
pub struct FolderCertifier {
    /// The hub's folder.
    pub data: PathBuf,
}

struct Point<'a>(&'a CabinetKey);

impl PublicKeyData for Point<'_> {
    fn der_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}

impl FolderCertifier {
    /// The register, and the broker's address in it.
    fn load(&self) -> Result<(Register, String)> {
        let register = Register::load(&self.data)?;
        let broker = register.broker.clone().filter(|_| Authority::exists(&self.data));
        Ok((
            register,
            broker
                .context("the hub's folder has no certificate authority; run `clawfleet broker-config` on it first")?,
        ))
    }

    fn issue(&self, id: &Name, key: &CabinetKey) -> Result<Credentials> {
        let _lock = register::lock(&self.data)?;
        let (mut register, broker) = self.load()?;
        let authority = Authority::open(&self.data, &register)?;
        let (certificate, serial) = authority.certify_client(id.as_str(), &Point(key))?;
        let had_credentials = register.revoke(id.as_str())?.is_some();
        register.add(id.as_str(), Proof::Certificate(serial))?;
        register.save(&self.data)?;
        if had_credentials {
            mosquitto::write_access(&self.data, &register, &authority)?;
        }
        // Only `broker-config` makes a broker's certificate, so any other broker has a public one.
        Ok(Credentials { broker, certificate, authority: register.mosquitto.map(|_| authority.certificate) })
    }
}

impl Certifier for FolderCertifier {
    fn check(&self) -> Result<(), String> {
        self.load().map(drop).map_err(|error| format!("{error:#}"))
    }

    fn certify(&self, id: &Name, key: &CabinetKey) -> Result<Credentials, String> {
        self.issue(id, key).map_err(|error| format!("{error:#}"))
    }
}
