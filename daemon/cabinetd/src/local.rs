//! What the commands and a running daemon say to each other: on its Unix socket, one line of JSON each way.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clawfleet_core::Service;
use clawfleet_protocol::message::Telemetry;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const MAX_CALL_BYTES: u64 = 64 * 1024;
const MAX_ANSWER_BYTES: u64 = 8 * 1024 * 1024;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Answered with a [`Telemetry`].
    Status,
    /// Answered with the settings in force.
    Settings,
    /// Answered with a list of input views.
    Inputs,
    /// Answered with a scenario's text.
    Flight,
    /// Answered, like the next, with what was done.
    ReloadPolicy,
    /// `sudo_user` is believed only from root.
    Service { sudo_user: Option<String>, pin: Option<String>, action: Service },
}

/// The status of the daemon that listens at `socket`.
pub fn status(socket: &Path) -> Result<Telemetry> {
    call(socket, &Call::Status)
}

pub fn call<T: DeserializeOwned>(socket: &Path, call: &Call) -> Result<T> {
    let mut stream = match UnixStream::connect(socket) {
        Ok(stream) => stream,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
            bail!("no daemon is running: nothing listens at {}", socket.display())
        }
        Err(error) => bail!("cannot reach the daemon at {}: {error}", socket.display()),
    };
    // A change may have to wait for the longest game that can be set.
    let timeout_s = if matches!(call, Call::Service { .. } | Call::ReloadPolicy) { 900 } else { 10 };
    let mut line = String::new();
    let mut exchange = || {
        stream.set_read_timeout(Some(Duration::from_secs(timeout_s)))?;
        stream.write_all(format!("{}\n", serde_json::json!(call)).as_bytes())?;
        BufReader::new((&stream).take(MAX_ANSWER_BYTES)).read_line(&mut line)
    };
    match exchange() {
        Ok(0) => bail!("the daemon hung up without an answer"),
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::WouldBlock => bail!("the daemon did not answer within {timeout_s} s"),
        Err(error) => bail!("the daemon did not answer: {error}"),
    }
    let answer: Result<T, String> = serde_json::from_str(&line)
        .context("cannot read the daemon's answer; if it is an older version, restart it")?;
    answer.map_err(|reason| anyhow!(reason))
}
