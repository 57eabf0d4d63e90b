//! `cabinetd run`: the threads, and the order in which they start and stop.
//!
//! ```text
//!  hardware ⇄ control ⇄ scribe (ledger) ⇄ network (tokio): uplink, metrics, socket, watchdog
//!                ⇅                           ⇅
//!             umpire (policy)            switchboard ⇄ control
//! ```
//!
//! - `control`: the thread that turns the core. It shares no lock with the others, and writes no disk, network or log.
//! - `mailbox`: how it hears from them and they from it.
//! - `scribe`: the ledger's thread. `umpire`: the policy's. `sweep`: dropping kept plugins.
//! - `network`: the tokio thread. Its tasks reach the rest through the `switchboard`.
//! - `uplink`: MQTT. `metrics`: HTTP. `socket`: local commands. `accept`: what those two share.
//! - `flight`: saving flight records. `restart`: starting again at the fleet's word.
//! - `lock`: one daemon to a data folder. `system`: clocks and priorities. `systemd`: readiness and the watchdog.

mod accept;
mod control;
mod flight;
mod lock;
mod mailbox;
mod metrics;
mod network;
mod restart;
mod scribe;
mod socket;
#[cfg(feature = "payout")]
mod sweep;
mod switchboard;
mod system;
mod systemd;
mod umpire;
mod uplink;

use std::path::Path;

use anyhow::{Context, Result};
use clawfleet_core::{Cabinet, Setup};
use clawfleet_protocol::event::{InForce, PolicyInForce};
use clawfleet_replay::{Gate, Rig};

use self::control::{Control, Ending};
pub use self::lock::InstanceLock;
use self::mailbox::Bell;
use self::network::Network;
use self::scribe::Scribe;
pub use self::uplink::{KEEP_ALIVE, MessageReader, TelemetryPace};
use crate::cli::ConfigArg;
use crate::config::Config;
use crate::wiring::LastWiring;
use crate::{VERSION, logging, storage};

pub fn run(config: &ConfigArg) -> Result<()> {
    system::give_memory_back();
    match config.load().and_then(serve).inspect_err(|_| leave_safe(&config.config))? {
        Ending::Stop => Ok(()),
        Ending::Restart => Err(restart::exec()),
    }
}

/// A start that is refused may never have reached the hardware, where a killed daemon can have left an output on. The
/// refusal is the one error to report, and `safe-off` is there to report its own.
fn leave_safe(config: &Path) {
    if let Some(last) = LastWiring::find(config)
        && let Ok(_no_other_daemon) = InstanceLock::take(&last.data_dir)
    {
        let _ = last.safe_off();
    }
}

fn serve(config: Config) -> Result<Ending> {
    let driver = config.driver()?;
    let mut lock = InstanceLock::take(&config.data_dir)?;
    // Opening sets the safe state. A Pi keeps its outputs as the last process left them, so nothing comes before it.
    let device = driver.open(&config.hardware, system::uptime()).map_err(|reason| config.hardware_error(reason))?;

    // Whatever else can be wrong with the config is found before anything is written.
    let mut oracle = config.vet_for_start(&device.wiring())?;
    let _log = logging::start(config.log)?;
    if let Some(warning) = storage::warning(&config, &driver) {
        tracing::warn!("{warning}");
    }
    let network = Network::bind(&config)?;
    lock.keep();

    let bell = Bell::new()?;
    let (to_control, inbox) = bell.mailbox(control::MAX_INBOX);
    let (scribe, books) = Scribe::start(&config, to_control.clone())?;
    if let Err(error) = config.check_owner(&books) {
        // A ledger that cannot be closed must not hide the refusal.
        let _ = scribe.close();
        return Err(error);
    }
    let newer = books.in_force.layers.unknown_names().into_iter().chain(books.unknown.troubles().map(str::to_owned));
    for name in newer {
        tracing::warn!("the setting or fault {name:?} is from a newer version; it is kept, and has no effect");
    }
    let has_run_before = books.in_force != InForce::default();
    if let Err(error) = LastWiring::of(&config).save(has_run_before) {
        tracing::warn!("cannot keep a copy of the wiring, so `safe-off` needs a valid config: {error}");
    }
    oracle.keep_in(config.kept_plugins_dir());
    // A bundled policy has no copy, so that one was missing is known only once the boot has made it again.
    let kept_copy = |policy: &PolicyInForce| config.kept_plugins_dir().join(format!("{}.so", policy.id.hash));
    let absent_copy = books.in_force.policy.as_ref().map(kept_copy).filter(|path| !path.exists());
    let setup = Setup {
        file: config.settings.clone(),
        rules: config.rules.clone(),
        staff: config.staff.clone(),
        wiring: device.wiring(),
        levels: device.levels(),
        policies: oracle.offers(),
        id: config.id.to_string(),
        software: VERSION.to_owned(),
    };
    let mut cabinet = match Cabinet::boot(books, setup, system::uptime(), &mut |ask| oracle.answer(ask, 0, 0)) {
        Ok(cabinet) => cabinet,
        Err(error) => return scribe.close().and(Err(config.settings_error(error))),
    };
    if let Some(fleet) = &config.fleet {
        cabinet.configure_keys(&fleet.trusted_keys);
    }
    if let Some(path) = absent_copy.filter(|path| path.exists()) {
        tracing::warn!("{} was missing, and is written again from the plugin", path.display());
    }
    #[cfg(feature = "payout")]
    if let Some(keep) = oracle.0.keep() {
        sweep::start(keep.clone(), config.ledger_dir());
    }
    let umpire = umpire::start(oracle, to_control.clone())?;
    let hardware = driver.identity();
    tracing::info!("cabinet {} is starting, on {} {}", config.id, hardware.name, hardware.version);
    let (network, to_network) = network.start(config, cabinet.status(), scribe.desk(), to_control)?;

    // Last, so that no other thread inherits it.
    if let Err(error) = system::become_real_time() {
        tracing::warn!("running without real-time priority, so motors may answer late on a busy Pi: {error}");
    }
    let rig = Rig::new(cabinet, device, Gate::Toggled, system::uptime());
    let ended = Control::new(rig, bell, inbox, scribe.entries(), umpire.asks.clone(), to_network).run();

    network.stop();
    if matches!(ended, Ok(Ending::Restart)) {
        restart::prepare();
        umpire.close();
        // Its entries are durable, and the next start recovers from whatever else is wrong.
        let _ = scribe.close().inspect_err(|error| tracing::warn!("the ledger was not closed: {error}"));
        return ended;
    }
    systemd::closing();
    let closed = scribe.close().context("the ledger was not closed");
    ended.and_then(|ending| closed.map(|()| ending))
}

/// Starts a thread whose end, if it panics, stops the daemon: half a daemon must not go on taking coins.
fn spawn(
    name: &'static str,
    to_control: mailbox::Post<control::Message>,
    work: impl FnOnce() + Send + 'static,
) -> Result<std::thread::JoinHandle<()>> {
    let guarded = move || {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            to_control.send(control::Message::Died(name));
        }
    };
    std::thread::Builder::new().name(name.to_owned()).spawn(guarded).context("cannot start a thread")
}
