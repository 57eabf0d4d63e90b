//! Whether a ledger would outlive the night.

use clawfleet_plugin::hardware::Driver;

use crate::config::Config;

/// As `statfs` names tmpfs, ramfs and overlayfs. `raspi-config` makes a Pi read-only with an overlay in memory.
const VOLATILE: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x794c_7630];
const SIMULATED: [&str; 2] = ["mock", "twin"];

/// A warning if real money would be counted into a folder that a power cut empties.
pub fn warning(config: &Config, driver: &Driver) -> Option<String> {
    let found = config.data_dir.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok())?;
    let is_at_risk = VOLATILE.contains(&(found.f_type as u32)) && !SIMULATED.contains(&driver.identity().name.as_str());
    let folder = config.data_dir.display();
    is_at_risk.then(|| format!("{folder} is in memory or on an overlay, where a power cut can lose the whole ledger"))
}
