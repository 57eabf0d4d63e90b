//! One process of `aplay`.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::clip::Clip;

const PROGRAM: &str = "aplay";
const NOT_INSTALLED: &str = "cannot run aplay; install the package alsa-utils";
/// A device that has not finished this long after the clip's end has hung.
const HUNG_AFTER: Duration = Duration::from_secs(5);
const MAX_ERROR_BYTES: u64 = 4096;

/// Dropping it stops the sound.
#[derive(Debug)]
pub struct Playback {
    child: Child,
    device: String,
    started: Instant,
    length: Duration,
}

pub fn check_program() -> Result<()> {
    Command::new(PROGRAM).arg("--version").output().map(drop).context(NOT_INSTALLED)
}

impl Playback {
    /// How often to ask for the [`outcome`](Self::outcome).
    pub const POLL: Duration = Duration::from_millis(20);

    pub fn start(clip: Clip, device: &str) -> Result<Self> {
        let length = clip.length();
        let mut command = Command::new(PROGRAM);
        command.args(["--quiet", "--file-type=raw", "--format=S16_LE"]);
        command.args([format!("--device={device}"), format!("--rate={}", clip.rate)]);
        command.arg(format!("--channels={}", clip.channels));
        command.stdin(clip.into_file()?).stdout(Stdio::null()).stderr(Stdio::piped());
        let child = command.spawn().context(NOT_INSTALLED)?;
        Ok(Self { child, device: device.to_owned(), started: Instant::now(), length })
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Whether the clip's own time is over, so that only the device can be holding it up.
    pub fn is_overdue(&self) -> bool {
        self.elapsed() >= self.length
    }

    /// `None` while it plays.
    pub fn outcome(&mut self) -> Option<Result<()>> {
        let problem = match self.child.try_wait() {
            Ok(Some(status)) if status.success() => return Some(Ok(())),
            Ok(Some(status)) => self.last_error().unwrap_or_else(|| status.to_string()),
            Ok(None) if self.elapsed() < self.length + HUNG_AFTER => return None,
            Ok(None) => "it has hung".to_owned(),
            Err(error) => error.to_string(),
        };
        Some(Err(anyhow!("the sound device {:?} does not play: {problem}", self.device)))
    }

    fn last_error(&mut self) -> Option<String> {
        let text = io::read_to_string(self.child.stderr.take()?.take(MAX_ERROR_BYTES)).ok()?;
        text.lines().next_back().map(str::to_owned)
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        // A process that is stuck in a driver holds up only the thread that plays sounds.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
