//! The last wiring that a daemon opened. Its outputs are the ones that may still be on, whatever has since become of
//! the config file, so `safe-off` goes by it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clawfleet_plugin::hardware::Setup;
use serde::{Deserialize, Serialize};

use crate::config::{self, Config};
use crate::files;

const FORMAT: u32 = 1;
const FILE_NAME: &str = "wiring.json";
const PACKAGED_DATA_DIR: &str = "/var/lib/cabinetd";
const MAX_BYTES: u64 = 2 * 1024 * 1024;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LastWiring {
    format: u32,
    /// Which cabinet's it is.
    pub config: PathBuf,
    pub data_dir: PathBuf,
    pub plugin: String,
    plugin_dir: PathBuf,
    pub setup: Setup,
}

impl LastWiring {
    pub fn of(config: &Config) -> Self {
        let (plugin, plugin_dir) = (config.hardware_plugin.clone(), config.plugin_dir.clone());
        let (data_dir, setup) = (config.data_dir.clone(), config.hardware.clone());
        Self { format: FORMAT, config: identity(config.path()), data_dir, plugin, plugin_dir, setup }
    }

    /// Keeps it in the data folder, and also beside the config if it may: a config that is broken may no longer say
    /// where the data folder is. A copy that is already right is not written again.
    pub fn save(&self, has_run_before: bool) -> io::Result<()> {
        let in_data_dir = self.data_dir.join(FILE_NAME);
        let was_damaged = has_run_before && Self::read(&in_data_dir).is_none();
        let second_copy = files::save(&beside(&self.config), self, files::ORDINARY);
        match files::save(&in_data_dir, self, files::ORDINARY) {
            Ok(()) if was_damaged => {
                tracing::warn!(
                    "{} was damaged or missing, and is written again from the config",
                    in_data_dir.display()
                );
                Ok(())
            }
            // Either copy will do.
            first_copy => first_copy.or(second_copy),
        }
    }

    /// Looks for the wiring of a config file that may be broken, or gone.
    pub fn find(config: &Path) -> Option<Self> {
        let (config, base_dir) = (identity(config), config::base_dir(config).ok()?);
        let text = crate::text::read(&config, MAX_BYTES).unwrap_or_default();
        let named = text
            .lines()
            .filter_map(|line| Some(line.parse::<toml::Table>().ok()?.get("data_dir")?.as_str()?.to_owned()));
        let usual =
            [std::env::var("STATE_DIRECTORY").ok(), Some("data".to_owned()), Some(PACKAGED_DATA_DIR.to_owned())];
        let folders = named.chain(usual.into_iter().flatten()).map(|folder| base_dir.join(folder).join(FILE_NAME));
        folders.chain([beside(&config)]).filter_map(|path| Self::read(&path)).find(|found| found.config == config)
    }

    pub fn safe_off(&self) -> Result<()> {
        let driver = config::catalog(&self.plugin_dir).hardware(&self.plugin, &self.setup.base_dir)?;
        driver.safe_off(&self.setup).map_err(|reason| anyhow!(reason))
    }

    fn read(path: &Path) -> Option<Self> {
        // The checksum keeps a flipped bit from becoming another pin.
        files::load(path).filter(|wiring: &Self| wiring.format == FORMAT)
    }
}

/// The same for every way of writing the file's path, even once the file is gone.
fn identity(config: &Path) -> PathBuf {
    let folder = config::base_dir(config).ok().and_then(|folder| folder.canonicalize().ok());
    folder.zip(config.file_name()).map_or_else(|| config.to_owned(), |(folder, name)| folder.join(name))
}

fn beside(config: &Path) -> PathBuf {
    config.with_file_name(format!(".{}.wiring", config.file_name().unwrap_or_default().display()))
}
