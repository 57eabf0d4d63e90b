//! The second claw's wires, in a daemon of its own. They lead over a socket to the daemon that has the world.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use clawfleet_plugin::hardware::{Edge, Input, Signals};
use clawfleet_plugin::time::Uptime;

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const MAX_LINE_BYTES: u64 = 4096;

#[derive(Debug)]
pub struct Guest {
    stream: BufReader<UnixStream>,
    /// What has come of the next line.
    line: Vec<u8>,
    pub levels: Signals<Input>,
}

fn lost(error: io::Error) -> String {
    format!("the link to the daemon that runs the twin has failed: {error}")
}

impl Guest {
    pub fn join(path: &Path) -> Result<Self, String> {
        Self::connect(path).map_err(|error| {
            let hint = match error.kind() {
                ErrorKind::Other => "",
                _ => "; check that this is the other daemon's second_socket, and that the other daemon is running",
            };
            format!("hardware.join: {}: {error}{hint}", path.display())
        })
    }

    fn connect(path: &Path) -> io::Result<Self> {
        let mut stream = UnixStream::connect(path)?;
        stream.set_read_timeout(Some(ANSWER_WITHIN))?;
        stream.write_all(b"join\n")?;
        // One byte at a time, so that no later edge waits in a buffer where the daemon's poll cannot see it.
        let mut guest =
            Self { stream: BufReader::with_capacity(1, stream), line: Vec::new(), levels: Signals::default() };
        if let Some(refusal) = guest.next_line()?.strip_prefix("error ") {
            return Err(io::Error::other(refusal.trim().to_owned()));
        }
        guest.stream.get_mut().write_all(b"watch inputs\nlevels\n")?;
        loop {
            let line = guest.next_line()?;
            if let Some(inputs) = line.strip_prefix("levels") {
                guest.levels = inputs.split_whitespace().filter_map(|input| input.parse().ok()).collect();
                guest.stream = BufReader::new(guest.stream.into_inner());
                return guest.stream.get_ref().set_nonblocking(true).map(|()| guest);
            }
        }
    }

    fn next_line(&mut self) -> io::Result<String> {
        let room = MAX_LINE_BYTES.saturating_sub(self.line.len() as u64);
        (&mut self.stream).take(room).read_until(b'\n', &mut self.line)?;
        match self.line.last() {
            Some(b'\n') => Ok(String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned()),
            _ => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.stream.get_ref().as_fd()
    }

    pub fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        loop {
            let line = match self.next_line() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                line => line.map_err(lost)?,
            };
            if let Some((level @ ("on" | "off"), input)) = line.trim().split_once(' ') {
                let (input, active) = (input.parse()?, level == "on");
                self.levels.set(input, active);
                emit(Edge::new(input, active, now));
            }
        }
    }

    /// Sends one step, and does not wait for its answer.
    pub fn send(&mut self, step: &str) -> Result<(), String> {
        self.stream.get_mut().write_all(format!("{}\n", step.replace('\n', " ")).as_bytes()).map_err(lost)
    }
}
