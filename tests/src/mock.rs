//! The mock's socket.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::{TIMEOUT, wait_for};

#[derive(Debug)]
pub struct MockSocket(BufReader<UnixStream>);

impl From<UnixStream> for MockSocket {
    fn from(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(BufReader::new(stream))
    }
}

impl MockSocket {
    #[track_caller]
    pub fn connect(path: &Path) -> Self {
        wait_for("the mock's socket", || UnixStream::connect(path).ok()).into()
    }

    /// Sends a line, and returns the answer; `None` if the daemon has gone.
    pub fn ask(&mut self, line: &str) -> Option<String> {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).ok()?;
        self.line()
    }

    /// Takes a step, and waits until it is done.
    #[track_caller]
    pub fn step(&mut self, line: &str) {
        assert_eq!(self.ask(line).as_deref(), Some("ok"), "{line}");
    }

    #[track_caller]
    pub fn watch(mut self) -> Watcher {
        self.step("watch");
        Watcher(self)
    }

    /// Also gives the outputs' present values, and the displays as `display_player` and `display_service`.
    #[track_caller]
    pub fn watch_all(mut self) -> Watcher {
        self.step("watch all");
        Watcher(self)
    }

    fn line(&mut self) -> Option<String> {
        (&mut self.0).lines().next()?.ok()
    }
}

/// Each change of an output, as its name and its value, until the daemon goes.
#[derive(Debug)]
pub struct Watcher(MockSocket);

impl Iterator for Watcher {
    type Item = (String, String);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.line()?.split_once(' ').map(|(output, value)| (output.to_owned(), value.to_owned()))
    }
}

impl Watcher {
    /// The next value of one output.
    #[track_caller]
    pub fn next_of(&mut self, output: &str) -> String {
        self.find(|(name, _)| name == output).unwrap_or_else(|| panic!("{output} did not change")).1
    }

    /// The coil's duties in the next game, from its closing until it opens.
    #[track_caller]
    pub fn coil_duties(&mut self) -> Vec<String> {
        std::iter::repeat_with(|| self.next_of("coil")).take_while(|duty| duty != "0").collect()
    }
}
