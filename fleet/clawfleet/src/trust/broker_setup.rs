//! The choices that the broker's config is made from. The register stores them.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const INSTALLED: &str = "/etc/mosquitto/clawfleet";

pub const PORT: u16 = 8883;

pub const PASSWORD_PORT: u16 = 8884;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Cabinets are given the first.
    pub hosts: Vec<String>,
    pub port: u16,
    pub password_port: u16,
    pub bind: Option<IpAddr>,
    /// Where the folder is on the broker's machine.
    pub install_dir: PathBuf,
}

impl Default for Setup {
    fn default() -> Self {
        Self { hosts: Vec::new(), port: PORT, password_port: PASSWORD_PORT, bind: None, install_dir: INSTALLED.into() }
    }
}
