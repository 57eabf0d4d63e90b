//! `cabinetd safe-off`: the second line of defence, for a daemon that has died with an output on.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::lock::InstanceLock;
use crate::wiring::LastWiring;

pub fn run(config: &Path, out: &mut impl Write) -> Result<()> {
    let current = || Config::load(config).map(|config| LastWiring::of(&config));
    let wiring = match LastWiring::find(config) {
        Some(last) => last,
        None => current().context("no daemon has run with this config, and it cannot be read")?,
    };
    let result = wiring.safe_off().or_else(|error| {
        // The cabinet may have been rewired since, so that the config is right and the old chips are gone.
        let other = current().ok().filter(|current| *current != wiring);
        other.and_then(|current| current.safe_off().ok()).ok_or(error)
    });
    // Somebody may be about to reach in, so "safe" is said only if it will stay true.
    let running = "NOT SAFE: a daemon is still running, and can switch the motors and the coil on; stop it first";
    ensure!(!InstanceLock::is_held(&wiring.data_dir), running);
    result.context("the safe state is not set")?;
    Ok(writeln!(out, "safe: motors, coil and power gate are off, and coins are inhibited")?)
}
