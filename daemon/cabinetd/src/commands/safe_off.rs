//! `cabinetd safe-off`: the second line of defence, for a daemon that has died with an output on.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clawfleet_protocol::mode::Mode;

use crate::config::Config;
use crate::lock::InstanceLock;
use crate::neighbours;
use crate::wiring::LastWiring;

pub fn run(config: &Path, out: &mut impl Write) -> Result<()> {
    let current = || Config::load(config).map(|config| LastWiring::of(&config));
    let wiring = match LastWiring::find(config) {
        Some(last) => last,
        None => current().context("no daemon has run with this config, and it cannot be read")?,
    };
    // The outputs of this cabinet's own daemon are cut even while it runs.
    let is_running = InstanceLock::is_held(&wiring.data_dir);
    let safe_off = |wiring: &LastWiring| if is_running { wiring.safe_off() } else { neighbours::safe_off(wiring) };
    let result = safe_off(&wiring).or_else(|error| {
        // The cabinet may have been rewired since, so that the config is right and the old chips are gone.
        let other = current().ok().filter(|current| *current != wiring);
        other.and_then(|current| safe_off(&current).ok()).ok_or(error)
    });
    // Somebody may be about to reach in, so "safe" is said only if it will stay true.
    let running = "NOT SAFE: a daemon is still running, and can switch the motors and the coil on; stop it first";
    ensure!(!is_running, running);
    result.context("the safe state is not set")?;
    if Config::load(config).is_ok_and(|config| config.mode == Mode::Monitor) {
        return Ok(writeln!(out, "safe: credit_out is off; the original board is not affected, and can still move")?);
    }
    Ok(writeln!(out, "safe: motors, coil and power gate are off, and coins are inhibited")?)
}
