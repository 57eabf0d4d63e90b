//! The fleet's `restart` command, and the switch to another release. The process replaces itself with `exec`, so it needs no supervisor to come back.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use sd_notify::NotifyState;

use super::system;
use crate::config::Config;
use crate::update::Handover;

/// This variable is set in a process that a restart has started.
const RESTARTED: &str = "CABINETD_RESTARTED";
/// Nothing is powered meanwhile, and opening a ledger on an SD card can take longer than the watchdog's usual time.
const BACK_WITHIN: Duration = Duration::from_secs(90);

/// Whether a start would accept the config as it is now. Somebody may have broken it since it was read.
pub async fn check_config(config: &Path) -> Result<(), String> {
    let config = config.to_owned();
    let checked = tokio::task::spawn_blocking(move || load_as_a_start_would(&config)).await;
    checked
        .map_err(anyhow::Error::from)
        .flatten()
        .map_err(|error| format!("the daemon would not start again: {error:#}"))
}

fn load_as_a_start_would(config: &Path) -> Result<()> {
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

/// Runs the package's program again, which chooses the release. It returns only if that fails. The file that is installed
/// now is tried first, so that a restart takes up an upgrade.
pub fn exec(package: &Path) -> anyhow::Error {
    let _ = command(package, None).env(RESTARTED, "1").exec();
    anyhow::Error::new(command(Path::new("/proc/self/exe"), None).env(RESTARTED, "1").exec())
        .context("cannot start again")
}

/// A program, with the arguments that this process has.
pub fn command(program: &Path, handover: Option<&Handover>) -> Command {
    let (mut command, mut args) = (Command::new(program), std::env::args_os());
    command.arg0(args.next().unwrap_or_default()).args(args).env_remove(Handover::VARIABLE);
    command.envs(handover.map(|handover| (Handover::VARIABLE, handover.to_variable())));
    command
}
