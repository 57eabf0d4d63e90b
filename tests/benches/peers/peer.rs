//! The programs that the daemon is measured against. Each has its wire as standard input.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clawfleet_tests::{Broker, Process, run};
use tempfile::TempDir;

use crate::wire::Wire;
use crate::{kept, source};

pub const MPF: &str = "Mission Pinball";
pub const USUAL: &str = "usual Python";
pub const ECHO: &str = "bare echo";

/// What the peers need on disk, made once so that it is in no start's time.
pub struct Peers {
    folder: TempDir,
    broker: Broker,
}

pub struct Peer {
    pub name: &'static str,
    pub wire: Wire,
    pub start: Duration,
    process: Process,
}

impl Peers {
    pub fn prepare() -> Self {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new("cp").arg("-r").arg(source("mpf/.")).arg(folder.path())).ok();
        // Its fastest way to start: from a bundle, with no config to parse or check.
        run(Command::new(kept("venv/bin/mpf")).args(["build", "production_bundle", "-b"]).current_dir(&folder)).ok();
        Self { folder, broker: Broker::running() }
    }

    /// In production mode, with no text UI and no media controller.
    pub fn mpf(&self) -> Peer {
        let mut command = Command::new(kept("venv/bin/mpf"));
        Peer::start(MPF, command.arg("game").arg(self.folder.path()).args(["-P", "-t", "-b"]).current_dir(&self.folder))
    }

    pub fn usual(&self) -> Peer {
        let mut command = Command::new(kept("venv/bin/python"));
        command.arg(source("usual.py")).arg(self.broker.port.to_string()).arg(self.folder.path().join("takings.db"));
        Peer::start(USUAL, &mut command)
    }
}

impl Peer {
    /// One blocking read and one write.
    pub fn echo() -> Self {
        Self::start(ECHO, &mut Command::new("cat"))
    }

    fn start(name: &'static str, command: &mut Command) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let (mut wire, theirs) = (Wire::new(ours, name == ECHO), OwnedFd::from(theirs));
        command.stdout(if name == ECHO { theirs.try_clone().unwrap().into() } else { Stdio::null() }).stdin(theirs);
        let began = Instant::now();
        let process = Process::spawn(command);
        // The command's copy of the socket would hide a peer's death.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let ready = if name == ECHO { Instant::now() } else { wire.hear(|line| line == "ready") };
        Self { name, wire, start: ready - began, process }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }
}
