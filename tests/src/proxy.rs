//! A TCP proxy on loopback that does to connections what bad 4G does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::free_port;

/// What is kept of each direction for [`Proxy::count`].
const MAX_SEEN_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub enum LinkFault {
    /// Both ends see it close.
    Cut,
    /// It is cut after so many more bytes, which is usually in the middle of a packet.
    CutAfter(usize),
    /// The client sees it close, and the server does not, as when a NAT forgets it.
    HalfOpen,
    /// Nothing passes for so long, and then all that was held does.
    Stall(Duration),
    /// As `Stall`, towards the client only: it is heard, and gets no answer.
    StallReplies(Duration),
}

#[derive(Debug)]
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    connections: Mutex<Vec<Arc<Connection>>>,
    /// Towards the server, and towards the client.
    seen: [Mutex<Vec<u8>>; 2],
    is_closed: AtomicBool,
}

#[derive(Debug)]
struct Connection {
    /// The client's, and the server's.
    ends: [TcpStream; 2],
    held_until: Mutex<[Instant; 2]>,
    bytes_left: Mutex<usize>,
    is_half_open: AtomicBool,
    has_ended: AtomicBool,
}

impl Proxy {
    /// To a server on this loopback port, which need not be running.
    pub fn to(server_port: u16) -> Self {
        let (port, shared) = (free_port(), Arc::<Shared>::default());
        let (listener, proxy) =
            (TcpListener::bind(("127.0.0.1", port)).unwrap(), Self { port, shared: shared.clone() });
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(Relaxed)) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                let connection = Arc::new(Connection {
                    ends: [client, server].map(|end| end.set_nodelay(true).map(|()| end).unwrap()),
                    held_until: Mutex::new([Instant::now(); 2]),
                    bytes_left: Mutex::new(usize::MAX),
                    is_half_open: false.into(),
                    has_ended: false.into(),
                });
                let mut connections = shared.connections.lock().unwrap();
                connections.retain(|earlier| !earlier.has_ended.load(Relaxed));
                connections.push(connection.clone());
                for from in [0, 1] {
                    let (connection, shared) = (connection.clone(), shared.clone());
                    std::thread::spawn(move || connection.carry(from, &shared.seen[from]));
                }
            }
        });
        proxy
    }

    /// Does this to each connection that is open. Returns whether any was.
    pub fn harm(&self, harm: LinkFault) -> bool {
        let connections = self.shared.connections.lock().unwrap();
        let is_open = |one: &&Arc<Connection>| !one.has_ended.load(Relaxed) && !one.is_half_open.load(Relaxed);
        let open: Vec<_> = connections.iter().filter(is_open).collect();
        for connection in &open {
            match harm {
                LinkFault::Cut => connection.cut(),
                LinkFault::CutAfter(bytes) => *connection.bytes_left.lock().unwrap() = bytes,
                LinkFault::HalfOpen => {
                    connection.is_half_open.store(true, Relaxed);
                    let _ = connection.ends[0].shutdown(Shutdown::Both);
                }
                LinkFault::Stall(time) => *connection.held_until.lock().unwrap() = [Instant::now() + time; 2],
                LinkFault::StallReplies(time) => connection.held_until.lock().unwrap()[1] = Instant::now() + time,
            }
        }
        !open.is_empty()
    }

    /// Calls off every cut that is still to come. A stall ends by itself.
    pub fn cancel_faults(&self) {
        self.harm(LinkFault::CutAfter(usize::MAX));
    }

    /// How often some text has passed: towards the server, and towards the client.
    pub fn count(&self, text: &str) -> [usize; 2] {
        self.shared.seen.each_ref().map(|seen| String::from_utf8_lossy(&seen.lock().unwrap()).matches(text).count())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Relaxed);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        self.shared.connections.lock().unwrap().iter().for_each(|connection| connection.cut());
    }
}

impl Connection {
    fn cut(&self) {
        self.has_ended.store(true, Relaxed);
        self.ends.iter().for_each(|end| _ = end.shutdown(Shutdown::Both));
    }

    fn carry(&self, from: usize, seen: &Mutex<Vec<u8>>) {
        let mut buffer = [0; 16 * 1024];
        while let Ok(read @ 1..) = (&self.ends[from]).read(&mut buffer) {
            let held_until = self.held_until.lock().unwrap()[from];
            std::thread::sleep(held_until.saturating_duration_since(Instant::now()));
            let mut left = self.bytes_left.lock().unwrap();
            let bytes = &buffer[..read.min(*left)];
            *left -= bytes.len();
            drop(left);
            let mut seen = seen.lock().unwrap();
            if seen.len() < MAX_SEEN_BYTES {
                seen.extend(bytes);
            }
            drop(seen);
            let has_failed = (&self.ends[1 - from]).write_all(bytes).is_err() || bytes.len() < read;
            if has_failed && !self.is_half_open.load(Relaxed) {
                break;
            }
        }
        // The server's end of a stranded connection stays open until the server gives it up.
        if from == 1 || !self.is_half_open.load(Relaxed) {
            self.cut();
        }
    }
}
