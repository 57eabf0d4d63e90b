//! The other cabinets on this Pi. No two of them may use one wire.
//!
//! They are found by their configs: the other `.toml` files in this config's folder, and each `cabinet.toml` in the
//! folders above, beside and below it. A config with this cabinet's id or data folder is a copy, and no other cabinet.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clawfleet_plugin::hardware::Setup;

use crate::config::{self, Config};
use crate::lock::InstanceLock;
use crate::wiring::LastWiring;

const FILE_NAME: &str = "cabinet.toml";
/// Further files of one folder are not looked at.
const MAX_FILES: usize = 1000;

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    crate::files::children(folder).take(MAX_FILES)
}

fn is_gpio(plugin: &str) -> bool {
    plugin == "gpio" || plugin.ends_with("libclawfleet_gpio.so")
}

/// The configs near `path` that have real wires, apart from that one.
fn configs_near(path: &Path) -> Vec<Config> {
    let Some(folder) = config::base_dir(path).ok().and_then(|folder| folder.canonicalize().ok()) else {
        return Vec::new();
    };
    let above = folder.parent().filter(|_| path.ends_with(FILE_NAME));
    let folders =
        children(&folder).chain(above.into_iter().flat_map(|above| children(above).chain([above.to_owned()])));
    let mut files: Vec<_> = children(&folder).chain(folders.map(|folder| folder.join(FILE_NAME))).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "toml") && file.is_file());
    files.retain(|file| Some(file) != path.file_name().map(|name| folder.join(name)).as_ref());
    files.sort();
    files.dedup();
    files.iter().filter_map(|file| Config::load(file).ok()).filter(|other| is_gpio(&other.hardware_plugin)).collect()
}

fn is_same_place(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn name(config: &Config) -> String {
    format!("the cabinet {} ({})", config.id, config.path().display())
}

/// For `check`: refuses what another cabinet's config or a running daemon uses. Returns warnings.
pub fn check(config: &Config) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let others = if is_gpio(&config.hardware_plugin) { configs_near(config.path()) } else { Vec::new() };
    for other in others {
        let conflicts = clawfleet_gpio::conflicts(&config.hardware, &other.hardware, &name(&other));
        let copied = [("id", other.id == config.id), ("data_dir", is_same_place(&other.data_dir, &config.data_dir))];
        if let Some((key, _)) = copied.into_iter().find(|(_, is_same)| *is_same) {
            let advice = "two cabinets on one Pi each need their own id, data_dir and socket";
            // With the same wires too, it is only another version of this config.
            warnings.extend(conflicts.is_empty().then(|| format!("{} has the same {key}; {advice}", name(&other))));
        } else if !conflicts.is_empty() {
            return Err(config.hardware_error(conflicts.join("\n")));
        } else if is_same_place(&other.socket, &config.socket) {
            return Err(config.error("socket", format!("socket: {} has the same one", name(&other))));
        } else if config.metrics.is_some_and(|address| address.port() != 0) && other.metrics == config.metrics {
            return Err(config.error("metrics.listen", format!("metrics.listen: {} has the same one", name(&other))));
        }
    }
    if !InstanceLock::is_held(&config.data_dir) {
        require_free(config.path(), &config.hardware_plugin, &config.hardware, &config.data_dir)
            .map_err(|error| config.hardware_error(error.to_string()))?;
    }
    Ok(warnings)
}

/// Fails if another cabinet is running on any part of this wiring. This cabinet's own daemon must not have it open.
///
/// The kernel gives a GPIO line to one process, but it lets any process write any PWM channel. So this check comes before
/// anything is opened or made safe.
pub fn require_free(config: &Path, plugin: &str, setup: &Setup, data_dir: &Path) -> Result<()> {
    if !is_gpio(plugin) {
        return Ok(());
    }
    for other in configs_near(config).iter().filter(|other| !is_same_place(&other.data_dir, data_dir)) {
        // A running daemon has the wiring that it started with, whatever its config says now.
        let running = LastWiring::find(other.path()).unwrap_or_else(|| LastWiring::of(other));
        let conflicts = clawfleet_gpio::conflicts(setup, &running.setup, &name(other));
        if !conflicts.is_empty() && InstanceLock::is_held(&other.data_dir) {
            bail!("{}\nThat cabinet is running, so no output was touched.", conflicts.join("\n"));
        }
    }
    if clawfleet_gpio::is_held_by_a_daemon(setup) {
        bail!("another cabinetd has these lines, so no output was touched; stop it first, or use other pins");
    }
    Ok(())
}

/// Sets the safe state of a wiring whose own daemon has ended, unless another cabinet runs on it now.
pub fn safe_off(wiring: &LastWiring) -> Result<()> {
    require_free(&wiring.config, &wiring.plugin, &wiring.setup, &wiring.data_dir)?;
    wiring.safe_off()
}
