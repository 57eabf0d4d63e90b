//! A cabinet with a real ledger, and strings for the rest.

use std::time::Duration;

use clawfleet_hub::sync::engine::RawMessage;
use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Ledger, Options, Reader};
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::books::Seen;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::{
    Basis, End, Event, Funding, InForce, MoneyClass, Payment, PrizeSource, Purchase, SettingsChange, SettingsSource,
    Start,
};
use clawfleet_protocol::message::{Action, Command, CommandResult, Desired, Presence, Rejection, Reported};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::release::{Failure, Label, Program, ReleaseId, Update};
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use clawfleet_protocol::signature::{PublicKey, Trust};
use clawfleet_protocol::staff::PinTable;
use clawfleet_protocol::topic::{Channel, Name};
use serde::Serialize;
use serde_json::{Value, json};

pub struct SimulatedCabinet {
    pub id: Name,
    pub card: Card,
    pub ledger: Ledger,
    pub now: Stamp,
    pub keys: Vec<PublicKey>,
    /// Its reason for refusing all settings and commands, cancels aside.
    pub refuses: Option<&'static str>,
    /// It words a stale version as the first cabinets do, and sends no `stale`.
    pub is_first_release: bool,
    /// What it announces. With `None` it refuses a key that release 0.1.0 does not have, as that release does.
    pub supports: Option<Capabilities>,
    /// Messages on these channels are lost, in whichever direction they go.
    pub loses: Vec<Channel>,
    /// Messages whose signature it did not accept.
    pub distrusted: u32,
    /// What it says it runs. With `None` it takes no updates.
    pub program: Option<Program>,
    /// The PINs that it has been sent.
    pub pins: Option<PinTable>,
    link: Option<Hex<8>>,
    announced: Option<Presence>,
    rejected: Option<Rejection>,
    messages: Vec<RawMessage>,
}

fn open(card: &Card, now: Stamp) -> Ledger {
    // About a dozen entries to a segment, so that there is something to prune.
    let options = Options { segment_bytes: 4096, keep: Duration::from_secs(3600), ..Options::default() };
    Ledger::open_on(card.parts(), options, now).unwrap()
}

fn money(amount: Amount, payment: Option<Box<Payment>>) -> Event {
    let (class, purchase) =
        (if payment.is_some() { MoneyClass::Cashless } else { MoneyClass::Cash }, Purchase::default());
    Event::Money { input: Input::Coin1.into(), amount, currency: Currency::USD, class, purchase, clicks: 0, payment }
}

impl SimulatedCabinet {
    pub fn new(id: &str, key: PublicKey, now: Stamp) -> Self {
        Self::on(id.parse().unwrap(), Card::new(fastrand::u64(..)), vec![key], now)
    }

    fn on(id: Name, card: Card, keys: Vec<PublicKey>, now: Stamp) -> Self {
        let (refuses, is_first_release, loses, distrusted, link, announced, rejected, messages) = Default::default();
        let ledger = open(&card, now);
        let mut simulated_cabinet = Self {
            id,
            card,
            ledger,
            now,
            keys,
            refuses,
            is_first_release,
            supports: Some(Capabilities::current()),
            loses,
            distrusted,
            program: None,
            pins: None,
            link,
            announced,
            rejected,
            messages,
        };
        simulated_cabinet.write(Event::Boot {
            software: fastrand::u64(..).to_string(),
            cabinet: String::new(),
            release: None,
        });
        simulated_cabinet
    }

    /// Another Pi, booted from an image of this one's card.
    pub fn copy(&self) -> Self {
        let card = Card::new(fastrand::u64(..));
        for path in self.card.paths() {
            card.tamper(&path, Some(self.card.read(&path).unwrap()));
        }
        Self::on(self.id.clone(), card, self.keys.clone(), self.now)
    }

    pub fn write(&mut self, event: Event) {
        self.ledger.append(self.now, event);
        self.ledger.commit().unwrap();
    }

    pub fn pay(&mut self, coins: u64) {
        (0..coins).for_each(|_| self.write(money(Amount(100), None)));
    }

    /// Some games, of which the first `prizes` are won.
    pub fn play(&mut self, games: u32, prizes: u32) {
        for won in (0..games).map(|game| u32::from(game < prizes)) {
            let (funding, grip, basis) = (Funding::FreePlay, Settings::default().grip.weak(), Basis::Fixed);
            let (paid, strong, policy, settings_version, draw) = Default::default();
            self.write(Event::Start(Box::new(Start {
                funding,
                paid,
                grip,
                strong,
                basis,
                policy,
                settings_version,
                draw,
            })));
            if won > 0 {
                let (author, policy_state, clicks, in_hour) = Default::default();
                self.write(Event::Prize {
                    source: PrizeSource::Game,
                    command: None,
                    author,
                    policy_state,
                    clicks,
                    in_hour,
                });
            }
            self.write(Event::End(End { charged: true, prizes: won, ..End::default() }));
        }
    }

    /// Does the ledger's background work, pruning included.
    pub fn rest(&mut self) {
        let mut now = self.now;
        while let pause = self.ledger.maintain(now).unwrap()
            && pause < Duration::from_secs(3600)
        {
            now.uptime_ms += pause.as_millis() as u64;
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let reader = Reader::open_on(Box::new(self.card.clone())).unwrap();
        reader.entries(0).flatten().map(|entry| entry.line().to_owned()).collect()
    }

    pub fn setting(&self, key: &str) -> Value {
        self.ledger.books().settings().get(key).unwrap()
    }

    pub fn version(&self) -> u64 {
        self.ledger.books().in_force.layers.version
    }

    /// A change in its service menu.
    pub fn drift(&mut self, settings: Value) {
        let layers = self.ledger.books().in_force.layers.clone();
        self.run(Layers { menu: Layer::from_json(&settings).unwrap(), ..layers }, "menu");
    }

    /// Sends telemetry with these faults.
    pub fn report_faults(&mut self, faults: &[&str]) {
        let state = if faults.is_empty() { "idle" } else { "fault" };
        self.send(Channel::Telemetry, &json!({"state": state, "faults": faults, "alerts": []}), false);
    }

    /// Writes a fault into its ledger, or the end of one, and sends no telemetry.
    pub fn write_fault(&mut self, name: &str, is_open: bool) {
        let kind = if is_open { "fault" } else { "cleared" };
        self.write(
            serde_json::from_value(json!({"kind": kind, "name": name, "detail": "seen", "author": ""})).unwrap(),
        );
    }

    /// The label of the release that it has been ordered to install.
    pub fn ordered(&self) -> Option<String> {
        let order = self.ledger.books().upkeep.install.clone()?;
        Some(order.offer.map_or(Label::package(), |offer| offer.release.label).to_string())
    }

    /// Ends the trial of that release.
    pub fn end_trial(&mut self, failure: Option<Failure>) {
        let order = self.ledger.books().upkeep.install.clone().unwrap();
        let release =
            order.offer.map_or(ReleaseId { label: Label::package(), hash: Hex::ZERO }, |offer| offer.release.id());
        self.program.iter_mut().filter(|_| failure.is_none()).for_each(|program| program.id = release.clone());
        self.write(Event::Update(Box::new(Update { id: order.id, release, failure, detail: "seen".to_owned() })));
    }

    /// Sends telemetry with this health.
    pub fn report_health(&mut self, health: Value) {
        self.send(Channel::Telemetry, &json!({"state": "idle", "faults": [], "alerts": [], "health": health}), false);
    }

    pub fn connect(&mut self) {
        (self.link, self.announced) = (Some(Hex::from_u64(fastrand::u64(..))), None);
        self.ledger.link_up();
        self.report(false);
    }

    /// The broker sends its will.
    pub fn disconnect(&mut self) {
        self.send(Channel::Status, &json!({"online": false, "link": self.link}), false);
        self.link = None;
        self.ledger.link_down();
    }

    pub fn repeat_retained(&mut self) {
        if let Some(presence) = self.announced.clone().filter(|_| self.link.is_some()) {
            self.send(Channel::Status, &presence, true);
            self.report(true);
        }
    }

    /// What it has to say by `now`.
    pub fn collect(&mut self, now: Stamp) -> Vec<RawMessage> {
        self.now = now;
        if let Some(link) = self.link {
            let presence = Presence {
                program: self.program.clone(),
                staff: self.pins.as_ref().map(PinTable::digest),
                online: true,
                link,
                software: "test".into(),
                supports: self.supports.clone(),
                ledger: self.ledger.span(),
                keys: self.keys.clone(),
            };
            let gist = |presence: &Presence| {
                (
                    presence.ledger.map(|span| (span.epoch, span.oldest)),
                    presence.keys.clone(),
                    presence.program.clone(),
                    presence.staff,
                )
            };
            if self.announced.as_ref().map(gist) != Some(gist(&presence)) {
                self.send(Channel::Status, &presence, false);
                self.announced = Some(presence);
            } else if let Some(batch) = self.ledger.next_batch(now) {
                self.send(Channel::Ledger, &batch, false);
            }
        }
        std::mem::take(&mut self.messages)
    }

    fn send(&mut self, channel: Channel, message: &impl Serialize, retained: bool) {
        if self.link.is_some() && !self.loses.contains(&channel) {
            self.messages.push(RawMessage::new(channel, &serde_json::to_vec(message).unwrap(), retained));
        }
    }

    fn report(&mut self, retained: bool) {
        self.send(
            Channel::SettingsReported,
            &Reported::new(&self.ledger.books().in_force, self.rejected.clone()),
            retained,
        );
    }

    pub fn receive(&mut self, channel: Channel, payload: &str) {
        if self.link.is_none() || self.loses.contains(&channel) {
            return;
        }
        let (topic, link) =
            (channel.topic(&"demo".parse().unwrap(), &self.id), self.link.filter(|_| !channel.is_retained()));
        let (message, verdict) =
            Trust { keys: &self.keys, accept_unsigned: false }.open(&topic, link, payload.as_bytes());
        match channel {
            _ if verdict.is_err() => self.distrusted += 1,
            Channel::LedgerAck => drop(self.ledger.acknowledge(serde_json::from_slice(message).unwrap(), self.now)),
            Channel::SettingsDesired => self.follow(serde_json::from_slice(message).unwrap()),
            Channel::Command => self.run_command(serde_json::from_slice(message).unwrap()),
            _ => panic!("a message on {channel:?}"),
        }
    }

    fn follow(&mut self, Desired { version, settings, locked, author, .. }: Desired) {
        let (fleet, old) = (Layer::from_json(&settings).unwrap(), self.ledger.books().in_force.layers.clone());
        let is_stale = version <= old.version;
        let is_for_0_1 =
            fleet.keys().map(|key| &key.name).chain(&locked).all(|name| Capabilities::release_0_1().has_setting(name));
        let reason = match self.refuses {
            _ if (version, &fleet) == (old.version, &old.fleet) => return,
            _ if is_stale && self.is_first_release => {
                format!("version {version} is stale: the cabinet runs version {}", old.version)
            }
            _ if is_stale => "the number is too low".to_owned(),
            Some(reason) => reason.to_owned(),
            None if self.supports.is_none() && !is_for_0_1 => "there is no such setting".to_owned(),
            None => {
                self.rejected = None;
                return self.run(Layers { fleet, version, locked, menu: Layer::default(), ..old }, &author);
            }
        };
        self.rejected = Some(Rejection {
            version: Some(version),
            reason,
            code: None,
            stale: (!self.is_first_release).then_some(is_stale),
            key: None,
            limit: None,
        });
        self.report(false);
    }

    fn run(&mut self, layers: Layers, author: &str) {
        let in_force =
            InForce { settings: layers.resolve().unwrap(), layers, rules: "open".into(), ..InForce::default() };
        let change =
            SettingsChange::new(SettingsSource::Fleet, author.to_owned(), &self.ledger.books().in_force, in_force);
        self.write(Event::Settings(Box::new(change)));
        self.report(false);
    }

    fn run_command(&mut self, Command { id, epoch, author, reason, mut action }: Command) {
        let (seen, cancel) = (self.ledger.books().commands.seen(&id, &action), action == Action::Cancel);
        let mut result = CommandResult { id: Some(id.clone()), cancel, ..CommandResult::default() };
        assert_eq!(epoch, self.ledger.span().map(|span| span.epoch), "a command for another epoch");
        match (seen, self.refuses.filter(|_| !cancel)) {
            (Seen::Never, None) => {
                result.ok = true;
                if let Action::Staff { table, .. } = &mut action {
                    self.pins = table.take().map(|table| *table);
                }
                if let Action::Trust { keys } = &action {
                    self.keys.clone_from(keys);
                }
                self.write(match action {
                    Action::Cancel => Event::Cancelled { id, author },
                    Action::Credit { plays } => Event::Credit { id, plays, author, reason },
                    Action::Pay { amount, .. } => money(amount, Some(Box::new(Payment { id, author, reason }))),
                    Action::Restore { inheritance } => Event::Restore { id: Some(id), author, reason, inheritance },

                    action => Event::Command { id, action, author, reason },
                });
            }
            (Seen::Never, Some(reason)) => result.reason = reason.to_owned(),
            (seen, _) => result.ok = seen == if cancel { Seen::Cancelled } else { Seen::Before },
        }
        self.send(Channel::CommandResult, &result, false);
    }
}
