//! One of the demo's cabinets: the real daemon, in a process of its own, on the mock or the twin.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::topic::Name;
use rustix::process::{Pid, Signal, getppid, kill_process, set_parent_process_death_signal};

use super::twin::Twin;
use super::{FLEET, POLL_INTERVAL, TIMEOUT, player};

/// Many more at once starve one another, and a policy that misses its deadline stops its daemon's start.
const BOOT_TOGETHER: u8 = 4;
/// Followed by the demo's process id, and `cabinetd`'s command line.
const CABINET_ARGUMENT: &str = "demo-cabinet";
const SITES: [&str; 4] = ["Mall", "Arcade", "Cinema", "Station"];

/// The number of the one cabinet that keeps its original board.
pub const MONITORED: u8 = 0;

#[derive(Debug)]
pub struct Cabinet {
    pub id: Name,
    pub site: &'static str,
    is_monitored: bool,
    folder: PathBuf,
    daemon: Child,
    /// With the number of this cabinet's claw.
    twin: Option<(Arc<Twin>, usize)>,
    player: Option<JoinHandle<Result<()>>>,
    closing: Arc<AtomicBool>,
}

fn site(number: u8) -> &'static str {
    SITES[usize::from(number.saturating_sub(1)) % SITES.len()]
}

/// The id of the cabinet with this number, from 1, which is also its folder's name.
pub fn id(number: u8) -> String {
    if number == MONITORED { "monitor-01".to_owned() } else { format!("{}-{number:02}", site(number).to_lowercase()) }
}

impl Cabinet {
    /// Call it from the main thread: the daemon is told to stop when the thread that started it ends.
    pub fn start(
        parent_folder: &Path,
        (number, id): (u8, String),
        broker: SocketAddr,
        key: &str,
        games: u64,
        twin: &Arc<Twin>,
    ) -> Result<Self> {
        let (site, twin) = (site(number), twin.claw_of(&id).map(|claw| (Arc::clone(twin), claw)));
        let folder = parent_folder.join(&id);
        let config = folder.join("cabinet.toml");
        fs::create_dir(&folder)?;
        let is_monitored = number == MONITORED;
        let body = if is_monitored { MONITORED_CONFIG.to_owned() } else { controller_config(games, twin.as_ref())? };
        let fleet = format!("[fleet]\nbroker = \"mqtt://{broker}\"\nname = \"{FLEET}\"\ntrusted_keys = [\"{key}\"]");
        fs::write(&config, format!("id = \"{id}\"\n{body}\n{fleet}\n"))?;
        // The second claw's daemon can join only a world that is running.
        let must_wait =
            number.is_multiple_of(BOOT_TOGETHER) || twin.as_ref().is_some_and(|(twin, _)| twin.claws.len() > 1);
        let daemon = Command::new(std::env::current_exe()?)
            .args([CABINET_ARGUMENT, &std::process::id().to_string(), "cabinetd", "run", "--config"])
            .arg(&config)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(folder.join("log"))?)
            // Ctrl-C is for the demo, which has books to reconcile before its cabinets stop.
            .process_group(0)
            .spawn()
            .context("cannot start a cabinet")?;
        let mut cabinet = Self {
            id: id.parse().map_err(|why: String| anyhow!(why))?,
            site,
            is_monitored,
            folder,
            daemon,
            twin,
            player: None,
            closing: Arc::default(),
        };
        let started = Instant::now();
        while must_wait && cabinet.telemetry().is_err() && started.elapsed() < TIMEOUT {
            cabinet.check_alive()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(cabinet)
    }

    /// Lets the players in.
    pub fn open(&mut self) -> Result<()> {
        let (folder, twin, closing) = (self.folder.clone(), self.twin.clone(), self.closing.clone());
        let is_monitored = self.is_monitored;
        let play =
            move || player::play(&folder, twin.as_ref().map(|(twin, claw)| (&**twin, *claw)), is_monitored, &closing);
        self.player = Some(std::thread::Builder::new().spawn(play)?);
        Ok(())
    }

    pub fn close(&self) {
        self.twin.iter().for_each(|(twin, claw)| twin.claws[*claw].close());
        self.closing.store(true, Ordering::Relaxed);
    }

    pub fn has_no_player(&self) -> bool {
        self.player.is_none()
    }

    pub fn telemetry(&self) -> Result<Telemetry> {
        cabinetd::status(&self.folder.join("control.sock"))
    }

    pub fn check_alive(&mut self) -> Result<()> {
        if let Some(status) = self.daemon.try_wait()? {
            let log = fs::read_to_string(self.folder.join("log")).unwrap_or_default();
            bail!("{} ended ({status}): {}", self.id, log.lines().last().unwrap_or("it logged nothing"));
        }
        match self.player.take_if(|player| player.is_finished()).map(JoinHandle::join) {
            Some(Ok(played)) => played.with_context(|| format!("the player at {} cannot go on", self.id)),
            Some(Err(_)) => bail!("the player at {} panicked", self.id),
            None => Ok(()),
        }
    }
}

impl Drop for Cabinet {
    fn drop(&mut self) {
        self.close();
        if matches!(self.daemon.try_wait(), Ok(None))
            && kill_process(Pid::from_child(&self.daemon), Signal::TERM).is_ok()
        {
            let _ = self.daemon.wait();
        }
    }
}

/// In a cabinet's process, runs `cabinetd` until it or the demo ends, even by SIGKILL. It is no command of the
/// parser's, which would offer it for a typo and in completions.
pub fn run_if_cabinet() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|first| first == CABINET_ARGUMENT)?;
    let parent = args.next().and_then(|parent| Pid::from_raw(parent.to_str()?.parse::<i32>().ok()?.max(0)));
    if set_parent_process_death_signal(Some(Signal::TERM)).is_err() || parent.is_none() || getppid() != parent {
        crate::operator::output::note("error: the demo has already ended");
        return Some(ExitCode::FAILURE);
    }
    cabinetd::config::link_hardware(clawfleet_twin::clawfleet_plugin);
    Some(cabinetd::main(args))
}

const MONITORED_CONFIG: &str = r#"mode = "monitor"

[hardware]
plugin = "mock"
socket = "mock.sock"
board = { shared_line = true, game_ms = 2000 }
"#;

/// The mock's gantry is ten times as fast as a real one, so that there is something to see. The twin runs slow on a
/// busy computer, and that must not pass for a stalled motor.
fn controller_config(games: u64, twin: Option<&(Arc<Twin>, usize)>) -> Result<String> {
    let (hardware, timeout_ms) = match twin {
        Some((twin, claw)) => (twin.prepare_hardware(*claw)?, 30_000),
        None => ("plugin = \"mock\"\nsocket = \"mock.sock\"\ntravel_ms = 300".to_owned(), 8000),
    };
    let play = match twin {
        Some((twin, _)) if twin.claws.len() > 1 => {
            "pricing.free_play = true\npayout = { policy = \"skill\", hold = \"strong\" }".to_owned()
        }
        _ => format!("payout = {{ policy = \"feedback\", games = {games}, wins = 1 }}"),
    };
    Ok(format!(
        "\n[hardware]\n{hardware}\n\n[settings]\ngame.watch_ms = 1200\nmotion.timeout_ms = {timeout_ms}\n{play}\n"
    ))
}
