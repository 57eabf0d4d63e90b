//! Simulated hardware's Unix socket. It is served on the control thread, like a real wire, and never blocks.
//!
//! A connection sends one step a line, and gets `ok` when that is done, or `error …`. After `watch` it is sent each
//! change of an output; after `watch all`, also the outputs' present values, and the displays. After `watch inputs` it
//! is sent the edges that the simulation has for another daemon, and nothing else.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use clawfleet_plugin::hardware::{Display, Input, Output};
use clawfleet_plugin::socket::SocketFile;
use clawfleet_plugin::time::{Uptime, earliest};
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::net::SendFlags;

use crate::step::{split_verb, words};

const MAX_CLIENTS: usize = 32;
const MAX_LINE_BYTES: usize = 4096;
/// A connection that has left this much unread is closed.
const MAX_UNSENT_BYTES: usize = 1 << 20;
const LISTENER: u64 = 0;
const ANOTHER_SERVER: u64 = u64::MAX;

/// What a [`Server`] serves.
pub trait Simulation {
    fn now(&self) -> Uptime;

    fn output(&self, output: Output) -> f32;

    /// Begins a step.
    fn take(&mut self, line: &str) -> Result<Done, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Done {
    /// The step is done at this time.
    At(Uptime),
    /// It was a question, and this one line is sent in place of `ok`.
    Answer(String),
}

#[derive(Debug)]
pub struct Server {
    epoll: OwnedFd,
    socket: Option<SocketFile>,
    clients: BTreeMap<u64, Client>,
    accepted: u64,
    /// Since when answers have been held back.
    holding_since: Option<Uptime>,
    displays: [String; Display::COUNT],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Watch {
    Nothing,
    Inputs,
    Outputs,
    All,
}

#[derive(Debug)]
struct Client {
    stream: UnixStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
    /// Its last step is done at this time. Until then its further lines wait.
    busy_until: Option<Uptime>,
    watch: Watch,
    /// It will send no more.
    finished: bool,
    /// It can be sent no more.
    deaf: bool,
    interest: EventFlags,
}

impl Server {
    pub fn new(path: Option<&Path>) -> Result<Self, String> {
        let epoll = epoll::create(CreateFlags::CLOEXEC).map_err(|error| error.to_string())?;
        let listen = |path: &Path| -> io::Result<SocketFile> {
            let socket = SocketFile::bind(path)?;
            epoll::add(&epoll, &socket.listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
            Ok(socket)
        };
        let socket = path.map(|path| listen(path).map_err(|e| format!("hardware.socket: {}: {e}", path.display())));
        Ok(Self {
            socket: socket.transpose()?,
            epoll,
            clients: BTreeMap::new(),
            accepted: 0,
            holding_since: None,
            displays: Default::default(),
        })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }

    /// From now on, this server's descriptor also becomes ready when the other one's does.
    pub fn wake_for(&self, other: &Self) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, &other.epoll, EventData::new_u64(ANOTHER_SERVER), EventFlags::IN)?)
    }

    /// Whether anybody who has sent `watch inputs` is still there.
    pub fn has_input_watcher(&self) -> bool {
        self.clients.values().any(|client| client.watch == Watch::Inputs && !client.finished)
    }

    pub fn deadline(&self) -> Option<Uptime> {
        earliest(self.clients.values().map(|client| client.busy_until).chain([self.holding_since]))
    }

    pub fn serve(&mut self, world: &mut impl Simulation) -> io::Result<()> {
        if self.socket.is_none() {
            return Ok(());
        }
        let mut space = [MaybeUninit::uninit(); MAX_CLIENTS + 1];
        let (events, _) = epoll::wait(&self.epoll, &mut space, Some(&Timespec::default()))?;
        let may_hold = !events.is_empty() && self.holding_since.is_none();
        for event in events {
            match event.data.u64() {
                LISTENER => self.accept(),
                id => self.clients.get_mut(&id).into_iter().for_each(Client::receive),
            }
        }
        for client in self.clients.values_mut() {
            client.take_steps(world, &self.displays);
        }
        // Sending `ok` wakes its reader, which a real wire never makes a motor wait for. So it goes with the first
        // output that the step causes, or else in the next turn.
        if may_hold {
            self.holding_since = Some(world.now())
        } else {
            self.flush()
        }
        Ok(())
    }

    pub fn tell_input(&mut self, input: Input, active: bool) {
        self.tell(&[Watch::Inputs], || format!("{} {input}\n", if active { "on" } else { "off" }));
    }

    pub fn tell_output(&mut self, output: Output, value: f32) {
        self.tell(&[Watch::Outputs, Watch::All], || output_line(output, value));
    }

    pub fn tell_display(&mut self, display: Display, text: &str) {
        text.clone_into(&mut self.displays[display as usize]);
        self.tell(&[Watch::All], || display_line(display, text));
    }

    fn tell(&mut self, to: &[Watch], line: impl Fn() -> String) {
        for client in self.clients.values_mut().filter(|client| to.contains(&client.watch)) {
            client.unsent.extend(line().bytes());
        }
        self.flush();
    }

    fn accept(&mut self) {
        let Some(Ok((stream, _))) = self.socket.as_ref().map(|socket| socket.listener.accept()) else { return };
        if self.clients.len() < MAX_CLIENTS && stream.set_nonblocking(true).is_ok() {
            self.accepted += 1;
            self.clients.insert(self.accepted, Client::new(stream));
        }
    }

    fn flush(&mut self) {
        self.holding_since = None;
        self.clients.retain(|&id, client| client.flush() && client.register(&self.epoll, id).is_ok());
    }
}

impl Client {
    fn new(stream: UnixStream) -> Self {
        let (received, unsent, interest) = (Vec::new(), Vec::new(), EventFlags::empty());
        Self {
            stream,
            received,
            unsent,
            busy_until: None,
            watch: Watch::Nothing,
            finished: false,
            deaf: false,
            interest,
        }
    }

    fn receive(&mut self) {
        if !self.interest.contains(EventFlags::IN) {
            return;
        }
        let mut buffer = [0; MAX_LINE_BYTES];
        match self.stream.read(&mut buffer) {
            Ok(count @ 1..) => self.received.extend(&buffer[..count]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => {
                // The last line may lack its newline.
                self.received.push(b'\n');
                self.finished = true;
            }
        }
    }

    fn take_steps(&mut self, world: &mut impl Simulation, displays: &[String]) {
        loop {
            match self.busy_until {
                Some(done) if done > world.now() => return,
                Some(_) => self.unsent.extend(b"ok\n"),
                None => {}
            }
            self.busy_until = None;
            if self.unsent.len() > MAX_UNSENT_BYTES {
                // It is about to be cut off, so its further questions are not worth answering.
                self.received.clear();
            }
            let Some(end) = self.received.iter().position(|&byte| byte == b'\n') else {
                if self.received.len() > MAX_LINE_BYTES {
                    self.unsent.extend(format!("error a line may have {MAX_LINE_BYTES} bytes at most\n").bytes());
                    (self.received, self.finished, self.watch) = (Vec::new(), true, Watch::Nothing);
                }
                return;
            };
            let line: Vec<u8> = self.received.drain(..=end).collect();
            self.take_step(&String::from_utf8_lossy(&line), world, displays);
        }
    }

    fn take_step(&mut self, line: &str, world: &mut impl Simulation, displays: &[String]) {
        match split_verb(line) {
            ("", _) => {}
            ("watch", rest) => {
                self.watch = match words(rest)[..] {
                    ["all"] => Watch::All,
                    ["inputs"] => Watch::Inputs,
                    _ => Watch::Outputs,
                };
                self.unsent.extend(b"ok\n");
                if self.watch == Watch::All {
                    let outputs = Output::ALL.map(|output| output_line(output, world.output(output)));
                    let displays = Display::ALL.map(|display| display_line(display, &displays[display as usize]));
                    self.unsent.extend(outputs.iter().chain(&displays).flat_map(|line| line.bytes()));
                }
            }
            _ => match world.take(line) {
                Ok(Done::At(done)) => self.busy_until = Some(done),
                Ok(Done::Answer(answer)) => self.unsent.extend(answer.bytes().chain([b'\n'])),
                Err(reason) => self.unsent.extend(format!("error {}\n", reason.replace('\n', " ")).bytes()),
            },
        }
    }

    /// Sends what it can. Returns whether the connection is still of use.
    fn flush(&mut self) -> bool {
        if !self.unsent.is_empty() && !self.deaf {
            match rustix::net::send(&self.stream, &self.unsent, SendFlags::NOSIGNAL) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) => self.deaf = error != rustix::io::Errno::AGAIN,
            }
        }
        // Somebody who sent steps and hung up without waiting still gets them carried out.
        self.deaf |= self.unsent.len() > MAX_UNSENT_BYTES;
        if self.deaf {
            (self.unsent, self.watch) = (Vec::new(), Watch::Nothing);
            let _ = self.stream.shutdown(std::net::Shutdown::Write);
        }
        !self.finished
            || self.busy_until.is_some()
            || !self.unsent.is_empty()
            || matches!(self.watch, Watch::Outputs | Watch::All)
    }

    /// Epoll reports a hang-up whatever is asked for, so a connection with nothing to wait for is taken out of it.
    fn register(&mut self, epoll: &OwnedFd, id: u64) -> rustix::io::Result<()> {
        let mut interest = EventFlags::empty();
        interest.set(EventFlags::IN, !self.finished && self.busy_until.is_none());
        interest.set(EventFlags::OUT, !self.unsent.is_empty());
        match std::mem::replace(&mut self.interest, interest) {
            before if before == interest => Ok(()),
            before if before.is_empty() => epoll::add(epoll, &self.stream, EventData::new_u64(id), interest),
            _ if interest.is_empty() => epoll::delete(epoll, &self.stream),
            _ => epoll::modify(epoll, &self.stream, EventData::new_u64(id), interest),
        }
    }
}

fn output_line(output: Output, value: f32) -> String {
    format!("{output} {}\n", (value * 1000.0).round() / 1000.0)
}

fn display_line(display: Display, text: &str) -> String {
    format!("display_{display} {text}\n")
}
