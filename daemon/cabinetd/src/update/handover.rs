//! What the launcher tells the program that it starts, and what those two say to each other during a trial.

use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::PathBuf;

use clawfleet_protocol::release::ReleaseId;
use serde::{Deserialize, Serialize};

/// It travels as JSON in the environment, so it also passes through a release that is a script.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// The package's program. A restart runs it again, and it chooses the release.
    pub package: PathBuf,
    pub release: Option<ReleaseId>,
    /// The name of the abstract socket at which the launcher watches a trial.
    pub trial_socket: Option<String>,
    /// The id of the `install` command that the trial is for.
    pub order: Option<String>,
    /// The faults that the cabinet had before the trial.
    pub faults: Vec<String>,
    /// A trial has just been postponed, and this run shows whether the release was the cause.
    pub is_comparison: bool,
}

impl Handover {
    pub const VARIABLE: &str = "CABINETD_HANDOVER";

    /// It is `None` in a program that no launcher has started.
    pub fn received() -> Option<Self> {
        Some(serde_json::from_str(&std::env::var(Self::VARIABLE).ok()?).unwrap_or_default())
    }

    /// For the program that is running, which is the package's.
    pub fn of_this_program() -> Self {
        let path = std::env::current_exe().unwrap_or_else(|_| "/proc/self/exe".into());
        // After an upgrade, the kernel marks the path of the file that was replaced.
        let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
        Self { package: replaced.unwrap_or(path), ..Self::default() }
    }

    pub fn to_variable(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn connect_to_launcher(&self) -> io::Result<Option<UnixStream>> {
        let connect = |name: &String| UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?);
        self.trial_socket.as_ref().map(connect).transpose()
    }
}

/// One line of JSON on the trial's socket. A line that its reader does not know is ignored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialMessage {
    /// The ledger is open, and the control loop has just answered.
    Alive,
    DroveHardware,
    /// Somebody is in service mode, where the crane does not home.
    InService,
    /// The office has ordered another release.
    Superseded,
    /// The hub has acknowledged an entry of this run.
    ReachedHub,
    /// The cabinet has this new fault.
    Fault(String),
    /// The outputs are safe and the ledger is being closed. With `restart`, the daemon is to be started again.
    Closing {
        restart: bool,
    },
    /// From the launcher: the trial is over, and the daemon may change the state and upgrade formats.
    Passed,
}

impl TrialMessage {
    /// A reader that has gone is noticed when the socket is read.
    pub fn send(&self, mut socket: &UnixStream) {
        let _ = socket.write_all(format!("{}\n", serde_json::json!(self)).as_bytes());
    }
}
