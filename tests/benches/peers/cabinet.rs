//! Our side, with all that a cabinet can have: plugins from files, a broker, an office that acknowledges, and a
//! watchdog.

use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use clawfleet_protocol::message::Batch;
use clawfleet_tests::{Broker, Daemon, SCRUBBED, Site, TIMEOUT, built};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Packet;
use rumqttc::v5::{Client, Event, MqttOptions};
use serde_json::{Value, json};

use crate::usage;
use crate::wire::Wire;

/// A long aim, so that one game lasts for all the presses.
const SETTINGS: &str = r#"[settings]
payout = { policy = "adaptive", win_rate = 0.1 }
game.seconds = 600
"#;
/// The first scrub of a full ledger takes most of a minute on a quiet machine.
const SCRUB_WITHIN: Duration = Duration::from_secs(900);

pub struct Cabinet {
    pub site: Site,
    pub broker: Broker,
}

pub struct Running {
    pub daemon: Daemon,
    /// From `exec` until `READY=1`.
    pub start: Duration,
    /// What it has told systemd, and when.
    notices: Receiver<(Instant, String)>,
}

impl Cabinet {
    /// With no `data_dir`, its ledger is new.
    pub fn new(data_dir: Option<&Path>) -> Self {
        let (site, broker) = (Site::new(""), Broker::running());
        let top = data_dir.map(|folder| format!("data_dir = {folder:?}")).unwrap_or_default();
        site.configure(&top, &format!("{SETTINGS}{}", broker.fleet_table()));
        for plugin in ["libclawfleet_mock.so", "libclawfleet_adaptive.so"] {
            site.install_plugin(&built(plugin), plugin);
        }
        acknowledge(&broker);
        Self { site, broker }
    }

    pub fn start(&self, preload: Option<&Path>) -> Running {
        let path = self.site.path(&format!("notify-{}", fastrand::u32(..)));
        let (systemd, (tell, notices)) = (UnixDatagram::bind(&path).unwrap(), channel());
        systemd.set_read_timeout(Some(TIMEOUT)).unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 256];
            while let Ok(count) = systemd.recv(&mut bytes) {
                let _ = tell.send((Instant::now(), String::from_utf8_lossy(&bytes[..count]).into_owned()));
            }
        });
        let mut command = self.site.command(&["run"]);
        command.env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", "3000000").envs(preload.map(|it| ("LD_PRELOAD", it)));
        let began = Instant::now();
        let daemon = self.site.spawn(&mut command);
        let (ready, notice) = notices.recv_timeout(TIMEOUT).expect("the daemon did not become ready");
        assert_eq!(notice.trim(), "READY=1");
        Running { daemon, start: ready - began, notices }
    }

    /// Starts it, and waits until it is idle and connected, and has checked its ledger.
    pub fn settled(&self, preload: Option<&Path>) -> Running {
        let (running, began) = (self.start(preload), Instant::now());
        while !running.daemon.log().contains(SCRUBBED) {
            assert!(began.elapsed() < SCRUB_WITHIN, "the scrub did not end");
            std::thread::sleep(Duration::from_millis(100));
        }
        self.wait_until_sent();
        let family = usage::family(running.pid());
        assert_eq!(family.len(), 2, "there should be the daemon and its policy");
        for pid in family {
            let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
            assert!(maps.contains("clawfleet-plugin"), "a plugin was not loaded from its file");
        }
        running
    }

    pub fn wait_until_sent(&self) -> Value {
        self.site.wait_until("an idle cabinet whose entries are all acknowledged", |status| {
            let health = &status["health"];
            status["state"] == "idle" && health["fleet_connected"] == true && health["unsent_entries"] == 0
        })
    }

    pub fn wire(&self) -> Wire {
        let mut wire = Wire::new(UnixStream::connect(self.site.path("mock.sock")).unwrap(), false);
        wire.ask("watch\n", |line| line == "ok");
        wire
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.daemon.process.0.id()
    }

    /// How often it has fed the watchdog since this was last asked.
    pub fn feeds(&self) -> usize {
        self.notices.try_iter().filter(|(_, notice)| notice.trim() == "WATCHDOG=1").count()
    }

    pub fn stop(mut self) {
        assert!(self.daemon.terminate().success());
    }
}

/// Acknowledges every batch, until the broker goes.
fn acknowledge(broker: &Broker) {
    let mut options = MqttOptions::new("office", "127.0.0.1", broker.port);
    options.set_max_packet_size(Some(1 << 20));
    let (client, mut connection) = Client::new(options, 1024);
    client.subscribe(broker.topic("ledger"), QoS::AtMostOnce).unwrap();
    while !matches!(connection.recv().unwrap().unwrap(), Event::Incoming(Packet::SubAck(_))) {}
    let topic = broker.topic("ledger/ack");
    std::thread::spawn(move || {
        for event in connection.iter().map_while(Result::ok) {
            let Event::Incoming(Packet::Publish(message)) = event else { continue };
            let batch: Batch = serde_json::from_slice(&message.payload).unwrap();
            let Some(last) = batch.entries.last() else { continue };
            let last: Value = serde_json::from_str(last.get()).unwrap();
            let ack = json!({"epoch": batch.epoch, "seq": last["seq"]});
            // A batch whose acknowledgement is dropped is sent again.
            let _ = client.try_publish(&topic, QoS::AtMostOnce, false, ack.to_string());
        }
    });
}
