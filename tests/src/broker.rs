//! Mosquitto on a free loopback port, and its own command-line clients.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use clawfleet_hub::Hub;
use clawfleet_hub::sync::broker::Broker as Address;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{Process, TIMEOUT, free_port, run, wait_for};

#[derive(Debug)]
pub struct Broker {
    pub port: u16,
    folder: TempDir,
    process: Option<Process>,
    prefix: String,
}

impl Broker {
    /// Takes a port, and does not start yet.
    pub fn stopped() -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        fs::write(folder.path().join("conf"), format!("listener {port} 127.0.0.1\nallow_anonymous true\n")).unwrap();
        // The cabinet that a `Site` sets up.
        Self { port, folder, process: None, prefix: "clawfleet/v1/demo/mall-07".to_owned() }
    }

    /// Its config's path, for a test that writes its own before it starts the broker.
    pub fn config(&self) -> PathBuf {
        self.folder.path().join("conf")
    }

    /// Puts these lines at the start of its config. They take effect when it next starts.
    pub fn add_config(&self, lines: &str) {
        let config = fs::read_to_string(self.config()).unwrap();
        fs::write(self.config(), format!("{lines}\n{config}")).unwrap();
    }

    /// Connects a hub that runs in this process. The hub works until `runtime` is dropped.
    pub fn connect_hub(&self, hub: &Hub, runtime: &Runtime) {
        let (hub, address) = (hub.clone(), Address { host: "127.0.0.1".into(), port: self.port, ..Address::default() });
        runtime.spawn(async move { hub.work(&address).await.unwrap() });
    }

    /// Whose topics to publish and subscribe to from now on.
    pub fn address(&mut self, cabinet: &str) {
        self.prefix = format!("clawfleet/v1/demo/{cabinet}");
    }

    pub fn topic(&self, channel: &str) -> String {
        format!("{}/{channel}", self.prefix)
    }

    pub fn running() -> Self {
        let mut broker = Self::stopped();
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        // Debian puts it in a folder that is not on an ordinary user's PATH.
        let program = if Path::new("/usr/sbin/mosquitto").exists() { "/usr/sbin/mosquitto" } else { "mosquitto" };
        let mut command = Command::new(program);
        self.process = Some(Process::spawn(command.arg("-c").arg(self.config()).stderr(Stdio::null())));
        wait_for("Mosquitto to listen", || TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    /// SIGHUP, as `systemctl reload` sends.
    pub fn reload(&self) {
        self.process.as_ref().unwrap().signal(rustix::process::Signal::HUP);
    }

    /// SIGKILL. What it had retained is gone.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// The `[fleet]` table of a cabinet that uses this broker.
    pub fn fleet_table(&self) -> String {
        format!("[fleet]\nbroker = \"mqtt://127.0.0.1:{}\"\nname = \"demo\"\naccept_unsigned = true\n", self.port)
    }

    /// Publishes with `mosquitto_pub`, on a channel such as `command`.
    #[track_caller]
    pub fn publish(&self, channel: &str, payload: impl ToString, retain: bool) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, payload.to_string()).unwrap();
        run(self.client("mosquitto_pub", channel).args(retain.then_some("-r")).arg("-f").arg(file.path())).ok();
    }

    /// Subscribes with `mosquitto_sub`, and waits until that has taken effect.
    pub fn subscribe(&self, channel_name: &str) -> Subscriber {
        let probe = format!("probe/{}", fastrand::u64(..));
        let mut command = self.client("mosquitto_sub", channel_name);
        let mut process = Process::spawn(command.args(["-t", &self.topic(&probe)]).stdout(Stdio::piped()));
        let stdout = BufReader::new(process.0.stdout.take().unwrap());
        let ((to_messages, messages), (to_probes, probes)) = (channel(), channel());
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                let _ = if line == "probe" { to_probes.send(line) } else { to_messages.send(line) };
            }
        });
        wait_for("the subscription", || {
            self.publish(&probe, "probe", false);
            probes.recv_timeout(Duration::from_millis(200)).ok()
        });
        Subscriber { messages, _process: process }
    }

    /// `mosquitto_pub` or `mosquitto_sub`, for one channel.
    pub fn client(&self, program: &str, channel: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-V", "5", "-q", "1"]);
        command.args(["-t", &self.topic(channel)]);
        command
    }
}

#[derive(Debug)]
pub struct Subscriber {
    messages: Receiver<String>,
    _process: Process,
}

impl Subscriber {
    /// The next message for which `holds`. Those before it are passed over.
    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        let limit = Instant::now() + TIMEOUT;
        loop {
            let Ok(line) = self.messages.recv_timeout(limit.saturating_duration_since(Instant::now())) else {
                panic!("gave up waiting for {what}");
            };
            let message = serde_json::from_str(&line).unwrap();
            if holds(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        self.until("a message", |_| true)
    }
}
