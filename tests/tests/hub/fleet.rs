//! A hub's engine and some cabinets, on a virtual clock and with no network.
//!
//! Each cabinet has the real ledger and outbox on a card in memory, and checks every signature. What it does about
//! settings and commands is scripted, so that a test can have it refuse, fault or stay silent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::auth::tokens::{AddToken, authenticate};
use clawfleet_hub::control::outbox::Outgoing;
use clawfleet_hub::management::cabinets::{CabinetDetail, GetCabinet};
use clawfleet_hub::request::hub::{Certifier, Credentials};
use clawfleet_hub::store::db::Location;
use clawfleet_hub::sync::engine::{Engine, HubMode, ParsedMessages, RawMessage};
use clawfleet_hub::{Actor, Hub, Operation, Options, Result, Role};
use clawfleet_protocol::claim::CabinetKey;
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::topic::{Channel, Name};
use serde_json::Value;
use tempfile::TempDir;

use crate::simulated_cabinet::SimulatedCabinet;

/// Friday 2027-01-01, 00:00 UTC.
pub const START_MS: i64 = 1_798_761_600_000;

pub struct Fleet {
    pub hub: Hub,
    pub engine: Engine,
    pub cabinets: BTreeMap<String, SimulatedCabinet>,
    /// As the broker retains them.
    pub desired: BTreeMap<String, String>,
    pub database: Option<String>,
    pub folder: TempDir,
    clock: Arc<AtomicI64>,
}

pub fn admin() -> Actor {
    Actor { name: "ada".to_owned(), role: Role::Admin, sites: None, owner: None }
}

/// Stands in for the certificate authority. Each certificate differs from the last.
#[derive(Debug, Default)]
struct Counting(AtomicI64);

impl Certifier for Counting {
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    fn certify(&self, id: &Name, _: &CabinetKey) -> Result<Credentials, String> {
        let certificate = format!("{id} {}", self.0.fetch_add(1, Relaxed));
        Ok(Credentials { broker: "mqtts://broker.example".to_owned(), certificate, authority: None })
    }
}

fn open(folder: &TempDir, database: Option<&str>, clock: &Arc<AtomicI64>) -> Hub {
    let (clock, data) = (clock.clone(), folder.path().join(format!("hub-{}", fastrand::u64(..))));
    let database = Some(
        database.map_or(Location::Sqlite(folder.path().join("hub.sqlite")), |url| Location::from_url(url).unwrap()),
    );
    Hub::open(Options {
        database,
        clock: Arc::new(move || clock.load(Relaxed)),
        certifier: Some(Arc::new(Counting::default())),
        ..Options::new(data, "demo".parse().unwrap())
    })
    .unwrap()
}

impl Fleet {
    /// With these cabinets online, and the hub settled.
    pub fn new(database: Option<String>, ids: &[&str]) -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(START_MS)));
        let hub = open(&folder, database.as_deref(), &clock);
        let engine = Engine::new(hub.clone(), HubMode::Leading);
        let mut fleet =
            Self { hub, engine, cabinets: BTreeMap::new(), desired: BTreeMap::new(), database, folder, clock };
        fleet.ok::<clawfleet_hub::management::fleet::EditFleet>(serde_json::json!({"time_zone": "UTC"}));
        ids.iter().for_each(|id| fleet.add(id, id));
        fleet.pass(4);
        fleet
    }

    /// A cabinet on a new card, switched on. `name` is what the test calls it, since two may have one id.
    pub fn add(&mut self, name: &str, id: &str) {
        let key = std::fs::read_to_string(self.hub.data().join("fleet.pub")).unwrap().parse().unwrap();
        self.cabinets.insert(name.to_owned(), SimulatedCabinet::new(id, key, self.now()));
        self.connect(name);
    }

    pub fn connect(&mut self, name: &str) {
        let cabinet = self.cabinets.get_mut(name).unwrap();
        cabinet.connect();
        self.desired.get(cabinet.id.as_str()).inspect(|retained| cabinet.receive(Channel::SettingsDesired, retained));
    }

    pub fn cabinet(&mut self, name: &str) -> &mut SimulatedCabinet {
        let now = self.now();
        let cabinet = self.cabinets.get_mut(name).unwrap();
        cabinet.now = now;
        cabinet
    }

    pub fn now(&self) -> Stamp {
        let time_ms = self.clock.load(Relaxed);
        Stamp { uptime_ms: (time_ms - START_MS) as u64, time_ms, synced: true }
    }

    /// Another process on `database`, or on the SQLite file as it is now, which knows only what that holds.
    pub fn restart_hub(&mut self) {
        self.hub = open(&self.folder, self.database.as_deref(), &self.clock);
        self.engine = Engine::new(self.hub.clone(), HubMode::Leading);
        self.cabinets.values_mut().for_each(SimulatedCabinet::repeat_retained);
    }

    /// Moves the clock with nothing happening meanwhile.
    pub fn jump(&mut self, time: Duration) {
        self.clock.fetch_add(time.as_millis() as i64, Relaxed);
    }

    /// Lets some seconds pass, in at most ten steps, with every message delivered at each.
    pub fn pass(&mut self, seconds: u64) {
        let steps = seconds.clamp(1, 10);
        for _ in 0..steps {
            self.settle();
            self.jump(Duration::from_millis(seconds * 1000 / steps));
        }
        self.settle();
    }

    /// Delivers messages both ways until there are none.
    pub fn settle(&mut self) {
        for _ in 0..500 {
            let (now, mut outgoing, mut is_quiet) = (self.now(), Vec::new(), true);
            for cabinet in self.cabinets.values_mut() {
                let messages = cabinet.collect(now);
                if !messages.is_empty() {
                    outgoing.extend(
                        self.engine.store_messages(&[ParsedMessages::read((cabinet.id.clone(), messages))]).unwrap(),
                    );
                    is_quiet = false;
                }
            }
            let round = self.engine.run_duties(true);
            assert_eq!(round.failures, []);
            outgoing.extend(round.outgoing);
            if is_quiet && outgoing.is_empty() {
                return;
            }
            self.deliver(outgoing);
        }
        panic!("hub and cabinets never stop talking");
    }

    fn deliver(&mut self, outgoing: Vec<Outgoing>) {
        for one in outgoing {
            let (Outgoing::Publish { cabinet: id, .. } | Outgoing::AskAgain(id)) = &one;
            for cabinet in self.cabinets.values_mut().filter(|cabinet| cabinet.id == *id) {
                match &one {
                    Outgoing::Publish { channel, payload, .. } => cabinet.receive(*channel, payload),
                    Outgoing::AskAgain(_) => cabinet.repeat_retained(),
                }
            }
            if let Outgoing::Publish { cabinet, channel: Channel::SettingsDesired, payload } = one {
                self.desired.insert(cabinet.into(), payload);
            }
        }
    }

    /// Hands the hub some bytes as if `id` had sent them, in one turn with whatever the cabinets have to say.
    pub fn inject(&mut self, id: &str, channel: Channel, payload: &[u8]) {
        let now = self.now();
        let others = self.cabinets.values_mut().filter(|cabinet| cabinet.id.as_str() != id);
        let mut received: Vec<_> = others.map(|cabinet| (cabinet.id.clone(), cabinet.collect(now))).collect();
        received.push((id.parse().unwrap(), vec![RawMessage::new(channel, payload, false)]));
        let outgoing =
            self.engine.store_messages(&received.into_iter().map(ParsedMessages::read).collect::<Vec<_>>()).unwrap();
        self.deliver(outgoing);
    }

    /// Hands the hub one message from `id`, alone in its turn. The hub's answers are lost.
    pub fn store_message(&mut self, id: &str, message: RawMessage) {
        self.engine.store_messages(&[ParsedMessages::read((id.parse().unwrap(), vec![message]))]).unwrap();
    }

    /// An operation, written as its JSON.
    pub fn ask<O: Operation>(&self, by: &Actor, fields: Value) -> Result<O::Output> {
        self.hub.run(by, serde_json::from_value::<O>(fields).unwrap())
    }

    #[track_caller]
    pub fn ok<O: Operation>(&self, fields: Value) -> O::Output {
        self.ask::<O>(&admin(), fields).unwrap()
    }

    /// The message with which the admin is refused.
    #[track_caller]
    pub fn refused<O: Operation>(&self, fields: Value) -> String {
        self.ask::<O>(&admin(), fields).map(drop).unwrap_err().message
    }

    /// Somebody who has only this site.
    pub fn limited(&self, role: Role, site: &str) -> Actor {
        let number =
            self.hub.db().read(|tx| tx.one("SELECT number FROM sites WHERE name = $1", clawfleet_hub::params![site]));
        Actor { name: format!("{role} of {site}"), role, sites: Some(vec![number.unwrap()]), owner: None }
    }

    /// Whoever holds a new token with these fields.
    pub fn holder(&self, token: Value) -> Actor {
        let token = self.ok::<AddToken>(token).token;
        self.hub.db().read(|tx| authenticate(tx, &token)).unwrap()
    }

    /// The kinds of the open alerts, each after its cabinet's id.
    pub fn open_alerts(&self) -> Vec<String> {
        let open = self.ok::<ListAlerts>(serde_json::json!({})).into_iter().filter(|alert| alert.cleared_ms.is_none());
        let mut open = Vec::from_iter(open.map(|alert| format!("{} {}", alert.cabinet, alert.kind.name())));
        open.sort();
        open
    }

    pub fn show(&self, id: &str) -> CabinetDetail {
        self.hub.run(&admin(), GetCabinet { cabinet: id.to_owned() }).unwrap()
    }
}
