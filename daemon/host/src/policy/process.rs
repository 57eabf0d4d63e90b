//! The parent's side of a policy's child process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use clawfleet_plugin::policy::{Cause, Context, Failure, Grip, Outcome, Params, Settlement, Subject, Terms};
use clawfleet_plugin::text::clip;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::CHILD_FLAG;
use super::confine::MEMORY_BYTES;
use super::schedule::{Times, wants_to_run};
use super::wire::{self, Hello, Load, MAX_LINE_BYTES, MAX_REASON_CHARS, Request};

/// How long a policy has for one answer. Time in which it is denied a core does not count, up to [`START_DEADLINE`].
const CALL_DEADLINE: Duration = Duration::from_millis(250);
/// How long a child has to start and load its plugin, from a cold SD card.
const START_DEADLINE: Duration = Duration::from_secs(5);

/// How often a call that is not answered at once is looked in on.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A child that has loaded one plugin. It is killed when dropped, and at its first fault.
#[derive(Debug)]
pub(super) struct Process {
    child: Child,
    socket: UnixStream,
}

impl Process {
    /// `image` is the plugin's file, unless it is bundled.
    pub fn start(load: &Load, image: Option<&File>) -> Result<(Self, Hello), String> {
        let mut process = Self::spawn(image).map_err(|error| format!("its process could not be started: {error}"))?;
        let hello: Hello = process.ask(load, START_DEADLINE)?;
        Ok((process, hello.checked()?))
    }

    fn spawn(image: Option<&File>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // The environment may hold the broker's password. Only what it takes to start this program is passed on.
        let needed = |name: &OsStr| name == "LD_LIBRARY_PATH" || name.as_bytes().starts_with(b"QEMU_");
        let child = this_program()
            .args([CHILD_FLAG, &std::process::id().to_string()])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| needed(name)))
            .stdin(image.map(File::try_clone).transpose()?.map_or_else(Stdio::null, Stdio::from))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, socket })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize, limit: Duration) -> Result<T, Failure> {
        let error = match self.exchange::<Result<T, Failure>>(request, limit) {
            Ok(answer) => return answer.map_err(|said| said.cause.because(clip(&said.reason, MAX_REASON_CHARS))),
            Err(error) => error,
        };
        let status = self.end();
        Err(match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                Cause::Late.because(format!("it gave no answer in {} ms", limit.as_millis()))
            }
            ErrorKind::InvalidData => Cause::Crashed.because("its process sent something that is not an answer"),
            _ => Cause::Crashed.because(status.map_or_else(|_| format!("its process is lost: {error}"), cause_of_exit)),
        })
    }

    fn exchange<T: DeserializeOwned>(&mut self, request: &impl Serialize, limit: Duration) -> io::Result<T> {
        self.socket.set_write_timeout(Some(limit))?;
        self.socket.write_all(&wire::line(request)?)?;
        let (began, mut first_look) = (Instant::now(), None);
        let (mut line, mut chunk) = (Vec::new(), [0; 4096]);
        while line.last() != Some(&b'\n') {
            // Past the deadline there is still one look: it may be this thread that was kept waiting.
            let is_late = began.elapsed() >= limit && !self.is_starved(first_look, began, limit);
            self.socket.set_read_timeout(Some(if is_late { Duration::from_micros(1) } else { POLL_INTERVAL }))?;
            match self.socket.read(&mut chunk) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => line.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    first_look = first_look.or_else(|| Times::of(self.child.id()));
                }
                Err(error) => return Err(error),
            }
            if line.len() > MAX_LINE_BYTES {
                return Err(ErrorKind::InvalidData.into());
            }
            if is_late && line.last() != Some(&b'\n') {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        serde_json::from_slice(&line).map_err(|_| ErrorKind::InvalidData.into())
    }

    /// Whether it is the machine that is slow: the child wants to run, and has not yet run for `limit`.
    fn is_starved(&self, first_look: Option<Times>, began: Instant, limit: Duration) -> bool {
        let ran = Times::of(self.child.id()).map(|now| now.running.saturating_sub(first_look.unwrap_or(now).running));
        began.elapsed() < START_DEADLINE && ran.is_some_and(|ran| ran < limit) && wants_to_run(self.child.id())
    }

    /// A child that is already dying keeps its own status.
    fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        self.child.wait()
    }
}

impl Subject for Process {
    fn kept_waiting(&self) -> Duration {
        [Times::of(self.child.id()), Times::of("thread-self")].into_iter().flatten().map(|times| times.waiting).sum()
    }

    fn terms(&mut self, params: &Params, price: u64) -> Result<Terms, Failure> {
        self.ask(&Request::Terms { params: params.clone(), price }, CALL_DEADLINE).and_then(Terms::checked)
    }

    fn decide(&mut self, params: &Params, state: &[u8], context: &Context) -> Result<Grip, Failure> {
        self.ask(&Request::Decide { params: params.clone(), state: state.to_vec(), context: *context }, CALL_DEADLINE)
    }

    fn settle(
        &mut self,
        params: &Params,
        state: &[u8],
        context: &Context,
        outcome: &Outcome,
    ) -> Result<Settlement, Failure> {
        let (params, state) = (params.clone(), state.to_vec());
        self.ask(&Request::Settle { params, state, context: *context, outcome: *outcome }, CALL_DEADLINE)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It fails only if the child is gone already.
        let _ = self.end();
    }
}

fn cause_of_exit(status: ExitStatus) -> String {
    let memory = format!("it may have used up its {} MiB of memory", MEMORY_BYTES >> 20);
    match status.signal() {
        Some(libc::SIGSYS) => "it made a forbidden system call; a policy may use no file, network or thread".to_owned(),
        Some(libc::SIGSEGV) => format!("it crashed with a segmentation fault (a bad pointer, or {memory})"),
        Some(libc::SIGABRT) => format!("it aborted (a failed assertion, or {memory})"),
        _ => format!("its process ended ({status})"),
    }
}

/// This very program, even if an upgrade has replaced its file.
fn this_program() -> Command {
    emulated().unwrap_or_else(|| {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("clawfleet-policy");
        command
    })
}

/// Under qemu-user the kernel may not know how to run this program, so the emulator is run again, with its options.
/// qemu shows its guest in `/proc/self`, and itself in `/proc/thread-self`.
fn emulated() -> Option<Command> {
    let guest = std::fs::read_link("/proc/self/exe").ok()?;
    let emulator = std::fs::read_link("/proc/thread-self/exe").ok()?;
    if guest == emulator || !emulator.file_name()?.as_bytes().starts_with(b"qemu") {
        return None;
    }
    let line = std::fs::read("/proc/thread-self/cmdline").ok()?;
    let words: Vec<_> = line.strip_suffix(&[0])?.split(|byte| *byte == 0).map(OsStr::from_bytes).collect();
    let options = words.get(1..words.len().checked_sub(std::env::args_os().count())?).unwrap_or_default();
    let mut command = Command::new(emulator);
    // When the kernel started the emulator, what stands there is the guest's path.
    if options.first().is_some_and(|word| word.as_bytes().starts_with(b"-")) {
        command.args(options);
    }
    command.arg(guest);
    Some(command)
}
