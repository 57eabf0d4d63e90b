//! The arguments that several commands share.

use std::fmt;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::config::Config;

pub const DEFAULT_CONFIG: &str = "/etc/cabinetd/cabinet.toml";

#[derive(Debug, Args)]
pub struct ConfigArg {
    /// The cabinet's config file
    #[arg(
        long,
        short,
        global = true,
        value_name = "FILE",
        env = "CABINETD_CONFIG",
        default_value = DEFAULT_CONFIG
    )]
    pub config: PathBuf,
}

impl ConfigArg {
    pub fn load(&self) -> anyhow::Result<Config> {
        if self.config == Path::new(DEFAULT_CONFIG) && !self.config.exists() {
            anyhow::bail!(BadUsage(format!(
                "there is no {DEFAULT_CONFIG}; name a config file with --config FILE, or in CABINETD_CONFIG"
            )));
        }
        Config::load(&self.config)
    }
}

/// A mistake in the arguments that the parser cannot see. The program exits with code 2.
#[derive(Debug)]
pub struct BadUsage(pub String);

impl fmt::Display for BadUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadUsage {}
