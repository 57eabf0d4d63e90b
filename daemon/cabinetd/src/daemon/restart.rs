//! The fleet's `restart` command. The process replaces itself with `exec`, so it needs no supervisor to come back.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use sd_notify::NotifyState;

use super::system;
use crate::config::Config;

/// This variable is set in a process that a restart has started.
const RESTARTED: &str = "CABINETD_RESTARTED";
/// Nothing is powered meanwhile, and opening a ledger on an SD card can take longer than the watchdog's usual time.
const BACK_WITHIN: Duration = Duration::from_secs(90);

/// Whether a start would accept the config as it is now. Somebody may have broken it since it was read.
pub fn check_config(config: &Path) -> Result<()> {
    let config = Config::load(config)?;
    let wiring = config.driver()?.check(&config.hardware).map_err(|reason| config.hardware_error(reason))?;
    config.validate_for_start(&wiring)?;
    config.credentials().map(drop)
}

/// Call it once the control loop and the network's thread have ended.
pub fn prepare() {
    tracing::info!("restarting");
    system::become_ordinary();
    if sd_notify::watchdog_enabled().is_some() {
        set_watchdog(BACK_WITHIN);
    }
}

/// Gives the watchdog its own period back, if the run before this one lengthened it.
pub fn tighten_watchdog(period: Duration) {
    if std::env::var_os(RESTARTED).is_some() {
        set_watchdog(period);
    }
}

fn set_watchdog(period: Duration) {
    let _ = sd_notify::notify(&[NotifyState::Custom(&format!("WATCHDOG_USEC={}", period.as_micros()))]);
}

/// Returns only if it fails. The file that is installed now is tried first, so that a restart takes up an upgrade.
pub fn exec() -> anyhow::Error {
    let run = |program: &Path| {
        let mut args = std::env::args_os();
        Command::new(program).arg0(args.next().unwrap_or_default()).args(args).env(RESTARTED, "1").exec()
    };
    if let Some(path) = std::env::current_exe().ok().as_deref().and_then(Path::to_str) {
        let _ = run(&PathBuf::from(path.strip_suffix(" (deleted)").unwrap_or(path)));
    }
    anyhow::Error::new(run(Path::new("/proc/self/exe"))).context("cannot start again")
}
