//! What the tests in `tests/` need to run the real programs against real parts.
//!
//! - `programs`: finding and running what the workspace builds.
//! - `site`: one cabinet's folder, its config and its daemon.
//! - `mock`: the mock's socket.
//! - `broker`: Mosquitto, and its own command-line clients. `signer`: the fleet's side of a connection.
//! - `cluster`: three rmqttd nodes behind HAProxy.
//! - `office`: a hub's folder and its process. `postgres`: a server for it.
//! - `chain`: entries as a newer version might write them.
//! - `proxy`: a bad network.
//! - `stripe`: a stand-in for Stripe. `player`: a phone with no script, and a flood of them.
//! - `manual`: the pages in `docs/`, and their blocks of code.
//! - `http`: a GET on loopback. `browser`: Chromium.
//! - `card`: a file system that can lose power. `campaign`: many trials, and a ledger with a past.
//!
//! Everything waits for a condition and never for a time, so a slow machine makes tests slower but not wrong.

// A harness has nobody to hand an error to: a panic here is the test failing.
#![allow(clippy::unwrap_used)]

mod broker;
mod browser;
mod campaign;
mod card;
mod chain;
mod cluster;
mod http;
pub mod manual;
mod mock;
mod office;
mod player;
mod postgres;
mod programs;
mod proxy;
mod signer;
mod site;
mod stripe;

use std::collections::VecDeque;
use std::net::{TcpListener, UdpSocket};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use broker::{Broker, Subscriber};
pub use browser::Browser;
pub use campaign::{Counts, History, SCRUBBED, number, share_out};
pub use card::{LoopCard, as_root};
pub use chain::{entries_after, extend_ledger};
pub use cluster::{Cluster, NODES};
pub use http::{get, metric};
pub use mock::{MockSocket, Watcher};
pub use office::Office;
pub use player::{Flood, Player};
pub use postgres::Postgres;
pub use programs::{Process, Ran, built, built_skill_only, repository, run};
pub use proxy::{LinkFault, Proxy};
pub use signer::Signer;
pub use site::{Daemon, Site};
pub use stripe::{StripeFault, StripeStandIn};

/// How long anything may take before its test fails.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// Polls until `look` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A free loopback port. It is below the range that the kernel hands out by itself, so it also stays free while a
/// test has its server stopped.
pub fn free_port() -> u16 {
    /// The UDP ports of the same numbers, which keep other tests off them, in this process or another.
    static CLAIMS: Mutex<VecDeque<UdpSocket>> = Mutex::new(VecDeque::new());
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000)).take(100);
    let claim =
        |port| UdpSocket::bind(("127.0.0.1", port)).ok().filter(|_| TcpListener::bind(("127.0.0.1", port)).is_ok());
    let (port, claim) = ports.find_map(|port| Some((port, claim(port)?))).expect("no free port");
    let mut claims = CLAIMS.lock().unwrap();
    claims.push_front(claim);
    claims.truncate(256);
    port
}
