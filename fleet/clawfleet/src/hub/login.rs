//! How the hub knows its broker, and proves who it is.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cabinetd::config::{self, CredentialFiles};
use clawfleet_hub::sync::broker::Broker;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Logging in to the broker")]
pub struct Login {
    /// The authority of the broker's certificate [default: DIR/tls/ca.crt if it exists, or else the system's]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// The hub's certificate [default: DIR/tls/office.crt if it exists]
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// That certificate's key [default: DIR/tls/office.key if it exists]
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// The user whose password that is
    #[arg(long, value_name = "NAME", default_value = "@office")]
    user: String,
    /// A file that holds the hub's password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

impl Login {
    pub fn broker(&self, broker: &config::Broker, data: &Path) -> Result<Broker> {
        let has_tls_files = self.ca.is_some() || self.certificate.is_some();
        ensure!(
            broker.tls || !has_tls_files,
            "--ca, --certificate and --key are for TLS, but the broker is not mqtts://"
        );
        let usual = |name| Some(data.join("tls").join(name)).filter(|path| path.exists());
        let identity = self.certificate.clone().zip(self.key.clone());
        let files = CredentialFiles {
            ca: self.ca.clone().or_else(|| usual("ca.crt")),
            identity: identity.or_else(|| usual("office.crt").zip(usual("office.key"))),
            password: self.password_file.clone(),
        };
        let credentials =
            files.load(broker.tls).map_err(|(key, why)| anyhow::anyhow!("--{}: {why}", key.replace('_', "-")))?;
        let login = credentials.password.map(|password| (self.user.clone(), password));
        Ok(Broker { host: broker.host.clone(), port: broker.port, tls: credentials.tls, login })
    }
}
