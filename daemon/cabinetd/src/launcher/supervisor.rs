//! Running a release on trial as a child. The launcher passes signals on to it, and stands in for it toward systemd.

use std::future::pending;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener as StdListener};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use clawfleet_protocol::release::Failure;
use rustix::process::{self, Pid, Signal};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::judge::{Judge, Step, Verdict};
use crate::config::UpdateTable;
use crate::daemon::{restart, systemd};
use crate::update::{Handover, Setback, TrialMessage};

/// How long the control loop may be silent, unless systemd has a watchdog period for it.
const WATCHDOG: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(250);
const MAX_LINE_BYTES: u64 = 4096;

/// The daemon's end of the trial's socket.
struct Peer {
    /// It differs from the child's if the release is a script.
    pid: Option<Pid>,
    reader: BufReader<UnixStream>,
    writer: std::os::unix::net::UnixStream,
    line: Vec<u8>,
}

/// Runs the release until it ends. `pass` records that it has passed, and says whether that worked.
pub fn run(program: &Path, handover: Handover, table: &UpdateTable, pass: impl Fn() -> bool) -> Verdict {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let watched = runtime.and_then(|runtime| runtime.block_on(watch(program, handover, table, pass)));
    watched.unwrap_or_else(|error| {
        Verdict::Strike(Setback::new(Failure::Crashed, format!("it cannot be started: {error}")))
    })
}

async fn watch(
    program: &Path,
    handover: Handover,
    table: &UpdateTable,
    pass: impl Fn() -> bool,
) -> io::Result<Verdict> {
    let name = format!("cabinetd-trial-{:016x}", fastrand::u64(..));
    let listener = StdListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener))?;
    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::user_defined1(), SignalKind::hangup()];
    let [terminate, interrupt, drain, hang_up] = kinds.map(signal);
    let (mut terminate, mut interrupt, mut drain, mut hang_up) = (terminate?, interrupt?, drain?, hang_up?);

    let mut release = Release(spawn(program, &Handover { trial_socket: Some(name), ..handover })?);
    let mut judge = Judge::new(table, sd_notify::watchdog_enabled().unwrap_or(WATCHDOG));
    let (started, mut peer, mut ticks) = (Instant::now(), None::<Peer>, interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    systemd::ready();
    loop {
        let signal = tokio::select! {
            biased;
            message = next_message(&mut peer) => {
                judge.on_message(message, started.elapsed());
                None
            }
            Ok((stream, _)) = listener.accept(), if peer.is_none() => {
                peer = Peer::new(stream);
                None
            }
            _ = terminate.recv() => Some(Signal::TERM),
            _ = interrupt.recv() => Some(Signal::TERM),
            _ = drain.recv() => Some(Signal::USR1),
            _ = hang_up.recv() => Some(Signal::HUP),
            _ = ticks.tick() => None,
        };
        let daemon = peer.as_ref().and_then(|peer| peer.pid);
        match signal {
            Some(Signal::HUP) => daemon.into_iter().for_each(|daemon| _ = process::kill_process(daemon, Signal::HUP)),
            Some(signal) => {
                judge.on_stop(started.elapsed());
                release.signal(daemon, signal);
            }
            None => {}
        }
        if let Some(status) = release.0.try_wait()? {
            release.signal(None, Signal::KILL);
            while let Ok(message) = timeout(TICK, next_message(&mut peer)).await {
                judge.on_message(message, started.elapsed());
            }
            return Ok(judge.on_exit(status, started.elapsed()));
        }
        match judge.step(started.elapsed()) {
            Step::Pass if pass() => {
                judge.has_passed = true;
                peer.iter().for_each(|peer| TrialMessage::Passed.send(&peer.writer));
            }
            Step::Pass | Step::Wait => {}
            Step::Drain => release.signal(daemon, Signal::USR1),
            Step::Kill => release.signal(None, Signal::KILL),
        }
        systemd::alive(judge.is_stopping());
    }
}

/// The child, which leads a process group. Dropping it kills that group, so nothing that a script started lives on.
struct Release(Child);

impl Release {
    fn signal(&self, daemon: Option<Pid>, signal: Signal) {
        let _ = match daemon {
            Some(daemon) => process::kill_process(daemon, signal),
            None => process::kill_process_group(Pid::from_child(&self.0), signal),
        };
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.signal(None, Signal::KILL);
        let _ = self.0.wait();
    }
}

#[allow(unsafe_code)]
fn spawn(program: &Path, handover: &Handover) -> io::Result<Child> {
    let mut command: Command = restart::command(program, Some(handover));
    for variable in ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"] {
        command.env_remove(variable);
    }
    // SAFETY: the closure makes one system call, and so may run between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    command.process_group(0).spawn()
}

impl Peer {
    /// Any process can connect to an abstract socket, so one of another user is turned away.
    fn new(stream: UnixStream) -> Option<Self> {
        let credentials = stream.peer_cred().ok().filter(|peer| peer.uid() == process::geteuid().as_raw())?;
        let stream = stream.into_std().ok()?;
        let (writer, reader) = (stream.try_clone().ok()?, BufReader::new(UnixStream::from_std(stream).ok()?));
        Some(Self { pid: credentials.pid().and_then(Pid::from_raw), reader, writer, line: Vec::new() })
    }
}

/// It never ends while there is no daemon to hear. It may be cancelled and called again.
async fn next_message(slot: &mut Option<Peer>) -> TrialMessage {
    while let Some(peer) = slot {
        let read = (&mut peer.reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut peer.line).await;
        match (read, serde_json::from_slice(&std::mem::take(&mut peer.line))) {
            (Ok(1..), Ok(message)) => return message,
            (Ok(1..), Err(_)) => tokio::task::yield_now().await,
            _ => *slot = None,
        }
    }
    pending().await
}
