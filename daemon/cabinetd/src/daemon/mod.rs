//! `cabinetd run`: the threads, and the order in which they start and stop.
//!
//! ```text
//!  hardware ⇄ control thread ⇄ ledger thread ⇄ network thread (uplink, metrics, socket, watchdog)
//!               ⇅       ⇅                             ⇅
//!      policy thread    └────── ControlClient ────────┘
//! ```
//!
//! - `control`: the thread that runs the core. It shares no lock with the others, and writes no disk, network or log.
//! - `queue`: how the threads send each other messages. `thread`: starting one.
//! - `ledger_thread` and `policy_thread`: the threads that wait for the SD card and for the policy's process.
//! - `sound_thread`: plays cues. A cabinet without `[sound]` has none.
//! - `network`: the tokio thread. Its tasks reach the other threads through `control_client`.
//! - `uplink`: MQTT. `metrics`: HTTP. `socket`: local commands. `accept`: the listener that those two share.
//! - `flight`: saving flight records. `archive_cleanup`: removing old plugins. `restart`: the `restart` command.
//! - `update`: taking a release from its order to its trial. `part_file`: a file that is being downloaded.
//! - `health`: temperature, supply and signal.
//! - `system`: clocks and priorities. `systemd`: readiness and the watchdog.

mod accept;
#[cfg(feature = "payout")]
mod archive_cleanup;
mod control;
mod control_client;
mod flight;
mod health;
mod ledger_thread;
mod metrics;
mod network;
mod part_file;
mod policy_thread;
mod queue;
pub mod restart;
mod socket;
mod sound_thread;
mod system;
pub mod systemd;
mod thread;
mod update;
mod uplink;

use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result};
use clawfleet_core::{Cabinet, Setup, Stimulus};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::{InForce, PolicyInForce};
use clawfleet_protocol::staff::PinTable;
use clawfleet_runtime::{Controller, Gate};

use self::control::{Control, Ending, Message};
use self::control_client::Start;
use self::ledger_thread::LedgerThread;
use self::network::Network;
use self::queue::Waker;
pub use self::system::uptime;
pub use self::uplink::{KEEP_ALIVE, MessageReader, TelemetryPace};
use crate::arguments::ConfigArg;
use crate::config::Config;
use crate::lock::InstanceLock;
use crate::update::{Handover, TrialMessage};
use crate::version::VERSION;
use crate::wiring::LastWiring;
use crate::{files, logging, neighbours, storage};

pub fn run(config: &ConfigArg, handover: Handover) -> Result<()> {
    system::give_memory_back();
    let launcher = handover.connect_to_launcher().context("cannot reach the launcher that watches this trial")?;
    let served = config.load().and_then(|config| serve(config, &handover, launcher.as_ref()));
    match served.inspect_err(|_| leave_safe(&config.config))? {
        Ending::Stop => Ok(()),
        // The launcher starts again once this process has ended.
        Ending::Restart if launcher.is_some() => Ok(()),
        Ending::Restart => Err(restart::exec(&handover.package)),
    }
}

/// A start that is refused may never have reached the hardware, where a killed daemon can have left an output on. The
/// refusal is the one error to report, and `safe-off` is there to report its own.
pub fn leave_safe(config: &Path) {
    if let Some(last) = LastWiring::find(config)
        && !InstanceLock::is_held(&last.data_dir)
        && let Ok(_no_other_daemon) = InstanceLock::take(&last.data_dir)
    {
        let _ = neighbours::safe_off(&last);
    }
}

/// A table that is damaged admits nobody, until the office has sent it again.
fn office_staff(config: &Config) -> Option<PinTable> {
    let empty = || PinTable { salt: Hex::ZERO, staff: Vec::new() };
    files::load(&config.staff_file()).or_else(|| config.staff_file().exists().then(empty))
}

/// `launcher` is the socket of a trial.
fn serve(config: Config, handover: &Handover, launcher: Option<&UnixStream>) -> Result<Ending> {
    let driver = config.driver()?;
    let mut lock = InstanceLock::take(&config.data_dir)?;
    neighbours::require_free(config.path(), &config.hardware_plugin, &config.hardware, &config.data_dir)
        .map_err(|error| config.hardware_error(error.to_string()))?;
    // Opening sets the safe state. A Pi keeps its outputs as the last process left them, so nothing comes before it.
    let device = driver.open(&config.hardware, system::uptime()).map_err(|reason| config.hardware_error(reason))?;

    // Whatever else can be wrong with the config is found before anything is written.
    let mut policies = config.validate_for_start(&device.wiring())?;
    let mut log = logging::start(config.log)?;
    if let Some(warning) = storage::warning(&config, &driver) {
        tracing::warn!("{warning}");
    }
    let network = Network::bind(&config)?;
    lock.keep();

    let waker = Waker::new()?;
    let (to_control, inbox) = waker.queue(control::MAX_INBOX);
    let (ledger_thread, books) = LedgerThread::start(&config, launcher.is_some(), to_control.clone())?;
    if let Err(error) = config.check_owner(&books) {
        // A ledger that cannot be closed must not hide the refusal.
        let _ = ledger_thread.close();
        return Err(error);
    }
    logging::set_level(books.settings().cabinet.log_level.unwrap_or(config.log.level));
    log.keep_in(&config.data_dir)?;
    let newer = books.in_force.layers.unknown_names().into_iter().chain(books.unknown.troubles().map(str::to_owned));
    for name in newer {
        tracing::warn!("the setting or fault {name:?} is from a newer version; it is kept, and has no effect");
    }
    let has_run_before = books.in_force != InForce::default();
    if let Err(error) = LastWiring::of(&config).save(has_run_before) {
        tracing::warn!("cannot keep a copy of the wiring, so `safe-off` needs a valid config: {error}");
    }
    policies.archive_in(config.plugin_archive_dir());
    // A bundled policy has no copy, so that one was missing is known only once the boot has made it again.
    let archived_copy = |policy: &PolicyInForce| config.plugin_archive_dir().join(format!("{}.so", policy.id.hash));
    let absent_copy = books.in_force.policy.as_ref().map(archived_copy).filter(|path| !path.exists());
    let setup = Setup {
        mode: config.mode,
        file: config.settings.clone(),
        rules: config.rules.clone(),
        staff: config.staff.clone(),
        wiring: device.wiring(),
        levels: device.levels(),
        policies: policies.offers(),
        id: config.id.to_string(),
        software: VERSION.to_owned(),
        release: handover.release.clone(),
    };
    let mut cabinet = match Cabinet::boot(books, setup, system::uptime(), &mut |ask| policies.answer(ask, 0, 0)) {
        Ok(cabinet) => cabinet,
        Err(error) => return ledger_thread.close().and(Err(config.settings_error(error))),
    };
    if let Some(fleet) = &config.fleet {
        cabinet.configure_keys(&fleet.trusted_keys);
    }
    if let Some(path) = absent_copy.filter(|path| path.exists()) {
        tracing::warn!("{} was missing, and is written again from the plugin", path.display());
    }
    #[cfg(feature = "payout")]
    if let Some(archive) = policies.0.archive() {
        archive_cleanup::start(archive.clone(), config.ledger_dir());
    }
    let policy_thread = policy_thread::start(policies, to_control.clone())?;
    let to_sound = sound_thread::start(config.sound.clone(), ledger_thread.handle().in_force, to_control.clone())?;
    let hardware = driver.identity();
    tracing::info!("cabinet {} is starting, on {} {}", config.id, hardware.name, hardware.version);
    let staff = office_staff(&config);
    let start = Start {
        status: cabinet.status(),
        handover: handover.clone(),
        launcher: launcher.map(UnixStream::try_clone).transpose()?,
        staff: staff.as_ref().map(PinTable::digest),
        opened_at_seq: ledger_thread.handle().progress.borrow().span.map_or(0, |span| span.newest),
    };
    staff.into_iter().for_each(|table| to_control.send(Message::Stimulus(Stimulus::Staff(table))));
    let (network, to_network) = network.start(config, start, ledger_thread.handle(), to_control)?;

    // Last, so that no other thread inherits it.
    if let Err(error) = system::become_real_time() {
        tracing::warn!("running without real-time priority, so motors may answer late on a busy Pi: {error}");
    }
    let controller = Controller::new(cabinet, device, Gate::Toggled, system::uptime());
    let ended = Control::new(
        controller,
        waker,
        inbox,
        ledger_thread.entries(),
        policy_thread.asks.clone(),
        to_network,
        to_sound,
    )
    .run();

    launcher
        .iter()
        .for_each(|socket| TrialMessage::Closing { restart: matches!(ended, Ok(Ending::Restart)) }.send(socket));
    network.stop();
    if matches!(ended, Ok(Ending::Restart)) {
        restart::prepare();
        policy_thread.close();
        // Its entries are durable, and the next start recovers from whatever else is wrong.
        let _ = ledger_thread.close().inspect_err(|error| tracing::warn!("the ledger was not closed: {error}"));
        return ended;
    }
    systemd::closing();
    let closed = ledger_thread.close().context("the ledger was not closed");
    ended.and_then(|ending| closed.map(|()| ending))
}
