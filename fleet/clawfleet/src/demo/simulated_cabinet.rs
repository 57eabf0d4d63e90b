//! A cabinet with no daemon: made-up games in a real hash chain, and just enough of the protocol to take settings.

use anyhow::{Result, anyhow};
use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::policy::Terms;
use clawfleet_protocol::books::{Books, Seen};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Epoch, Stamp};
use clawfleet_protocol::event::{
    Basis, End, Event, InForce, MoneyClass, PolicyId, PolicyInForce, PrizeSource, Purchase, SettingsChange,
    SettingsSource, Start, TravelTimes,
};
use clawfleet_protocol::message::{
    Ack, Action, Command, CommandResult, Desired, Health, LedgerSpan, Presence, Rejection, Reported, Telemetry,
};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Layer, Layers};
use clawfleet_protocol::signature::{PublicKey, Trust};
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::topic::{Channel, Name};
use serde_json::{Value, json};

const SOFTWARE: &str = "simulated";
/// This cabinet's left-right motor begins to drag, so that the demo has a chart of wear.
const WORN: &str = "sim-bowling-1";
const MAX_BATCH_ENTRIES: usize = 200;

#[derive(Debug)]
pub struct SimulatedCabinet {
    pub id: Name,
    pub books: Books,
    /// Its clock, which only moves forward.
    pub now_ms: i64,
    pub random: fastrand::Rng,
    fleet: Name,
    key: PublicKey,
    epoch: Epoch,
    link: Hex<8>,
    boot: (u64, i64),
    last: (u64, EntryHash),
    unsent: Vec<Entry>,
    outgoing: Vec<(Channel, String)>,
    /// Prizes that its odds owe, in millionths.
    owed: u32,
}

impl SimulatedCabinet {
    /// `settings` stand for its config file's.
    pub fn new(fleet: Name, id: &str, key: PublicKey, now_ms: i64, settings: &Value) -> Result<Self> {
        let (books, unsent, outgoing, owed) = Default::default();
        let (epoch, link, random) =
            (Hex::digest(id), Hex::digest(SOFTWARE), fastrand::Rng::with_seed(Hex::<8>::digest(id).to_u64()));
        let (id, boot, last) = (id.parse().map_err(|why: String| anyhow!(why))?, (1, now_ms), (0, EntryHash::ZERO));
        let mut simulated_cabinet =
            Self { id, books, now_ms, random, fleet, key, epoch, link, boot, last, unsent, outgoing, owed };
        simulated_cabinet.write(&Event::Epoch { parent: None, reason: "a simulated history".to_owned() })?;
        simulated_cabinet.write(&Event::Boot {
            software: SOFTWARE.to_owned(),
            cabinet: simulated_cabinet.id.to_string(),
            release: None,
        })?;
        let layers = Layers { file: Layer::from_json(settings)?, ..Layers::default() };
        simulated_cabinet.run(layers, SettingsSource::File, "config file").map(|()| simulated_cabinet)
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        let (boot, began_ms) = self.boot;
        let stamp = Stamp { uptime_ms: self.now_ms.abs_diff(began_ms), time_ms: self.now_ms, synced: true };
        let entry = Entry::seal(Envelope::new(self.epoch, self.last.0 + 1, boot, self.last.1, stamp), event)?;
        self.last = (entry.seq(), entry.position().hash);
        self.unsent.push(entry);
        self.books.apply(event);
        if matches!(event, Event::Fault { .. } | Event::Alert { .. } | Event::Cleared { .. }) {
            self.report_condition();
        }
        Ok(())
    }

    pub fn is_faulted(&self) -> bool {
        self.books.troubles.keys().any(|trouble| trouble.is_fault())
    }

    pub fn pay(&mut self, input: Input, class: MoneyClass, games: u64) -> Result<()> {
        let pricing = &self.books.settings().pricing;
        let (amount, currency) = (Amount(pricing.price.0 * games), pricing.currency);
        let bought = Purchase { bought: games, bonus: 0, spent: amount };
        let purchase = if class == MoneyClass::Test { Purchase::default() } else { bought };
        self.write(&Event::Money { input: input.into(), amount, currency, class, purchase, clicks: 0, payment: None })
    }

    /// Somebody pays for a few games, and plays them. It takes up to four minutes.
    pub fn serve(&mut self) -> Result<()> {
        if self.is_faulted() {
            return Ok(());
        }
        if self.random.u8(..25) == 0 {
            self.write(&Event::Rejected { input: Input::Coin1.into(), count: 1, width_us: 1800 })?;
        }
        match self.random.u8(..10) {
            0..3 => self.pay(Input::Coin1, MoneyClass::Cash, 1)?,
            3..6 => self.pay(Input::Cashless, MoneyClass::Cashless, 3)?,
            _ => self.pay(Input::Bill, MoneyClass::Cash, 5)?,
        }
        (0..5).try_for_each(|_| self.play())
    }

    fn play(&mut self) -> Result<()> {
        let Some((funding, paid)) = self.books.standing.credit.next() else { return Ok(()) };
        let InForce { settings, policy, layers, .. } = &self.books.in_force;
        self.owed = self.owed.saturating_add(policy.as_ref().and_then(|it| it.terms.target_ppm).unwrap_or(100_000));
        let strong = self.owed >= 1_000_000;
        let prizes = u32::from(strong && self.random.u8(..10) < 7);
        self.owed -= prizes * 1_000_000;
        let grip = if strong { settings.grip.strong() } else { settings.grip.weak() };
        let (policy, settings_version) = (policy.as_ref().map(|it| it.id.clone()), layers.version);
        let start = Start { funding, paid, grip, strong, basis: Basis::Policy, policy, settings_version, draw: None };
        self.now_ms += 4000;
        self.write(&Event::Start(Box::new(start)))?;
        self.now_ms += self.random.i64(20_000..40_000);
        let (author, policy_state, clicks, in_hour) = Default::default();
        if prizes > 0 {
            self.write(&Event::Prize {
                source: PrizeSource::Game,
                command: None,
                author,
                policy_state,
                clicks,
                in_hour,
            })?;
        }
        let worn_games =
            if self.id.as_str() == WORN { self.books.totals.plays.saturating_sub(100).min(200) } else { 0 };
        let mut timed = |usual_ms: u32| Some(usual_ms + self.random.u32(..usual_ms / 20));
        let travel_ms = TravelTimes { x: timed(2200 + 6 * worn_games as u32), y: timed(1700), z: timed(1900) };
        self.write(&Event::End(End { charged: true, prizes, travel_ms, ..End::default() }))
    }

    fn run(&mut self, layers: Layers, source: SettingsSource, author: &str) -> Result<()> {
        let settings = layers.resolve()?;
        let (payout, name) = (settings.get("payout").unwrap_or_default(), settings.payout.policy.clone());
        let (wins, games) = (payout["wins"].as_u64().unwrap_or(1), payout["games"].as_u64().unwrap_or(0));
        let terms = Terms::new(settings.payout.to_string()).aiming_at(wins.min(games), games);
        let id = PolicyId { hash: Hex::digest(&name), name, version: SOFTWARE.to_owned() };
        let in_force = InForce {
            layers,
            settings,
            policy: Some(PolicyInForce { id, terms }),
            rules: "open".to_owned(),
            ..InForce::default()
        };
        let change = SettingsChange::new(source, author.to_owned(), &self.books.in_force, in_force);
        self.write(&Event::Settings(Box::new(change))).map(|()| self.report(None))
    }

    fn send(&mut self, channel: Channel, message: &impl serde::Serialize) {
        self.outgoing.push((channel, json!(message).to_string()));
    }

    fn report(&mut self, rejected: Option<Rejection>) {
        self.send(Channel::SettingsReported, &Reported::new(&self.books.in_force, rejected));
    }

    /// Says all that a cabinet does on a new connection.
    pub fn announce(&mut self) {
        let ledger = Some(LedgerSpan { epoch: self.epoch, oldest: 1, newest: self.last.0 });
        let (link, software, keys) = (self.link, SOFTWARE.to_owned(), vec![self.key]);
        self.send(
            Channel::Status,
            &Presence {
                online: true,
                link,
                software,
                supports: Some(Capabilities::current()),
                keys,
                ledger,
                program: None,
                staff: None,
            },
        );
        self.report(None);
        self.report_condition();
    }

    fn report_condition(&mut self) {
        let (books, settings) = (&self.books, self.books.settings());
        let (faults, alerts) = books.troubles.keys().partition(|trouble| trouble.is_fault());
        let status = Status {
            state: if self.is_faulted() { State::Fault } else { State::Idle },
            faults,
            alerts,
            details: books.troubles.iter().map(|(trouble, raised)| (*trouble, raised.detail.clone())).collect(),
            settings_version: books.in_force.layers.version,
            totals: books.totals,
            since_collection: books.since_collection(),
            currency: settings.pricing.currency,
            price: settings.pricing.price,
            policy: settings.payout.policy.clone(),
            ..Status::default()
        };
        let (uptime_s, disk_free_mib) = (self.now_ms.abs_diff(self.boot.1) / 1000, Some(12_000));
        let health =
            Health { uptime_s, disk_free_mib, clock_synced: true, ledger_seq: self.last.0, ..Health::default() };
        self.send(Channel::Telemetry, &Telemetry { status, health, commissioning: None });
    }

    /// What it has to say, with a batch of what has not been acknowledged.
    pub fn take_messages(&mut self) -> Vec<(Channel, String)> {
        let lines: Vec<_> = self.unsent.iter().take(MAX_BATCH_ENTRIES).map(Entry::line).collect();
        let batch = format!("{{\"epoch\":\"{}\",\"entries\":[{}]}}", self.epoch, lines.join(","));
        self.outgoing.extend((!lines.is_empty()).then_some((Channel::Ledger, batch)));
        std::mem::take(&mut self.outgoing)
    }

    pub fn receive(&mut self, channel: Channel, payload: &[u8]) -> Result<()> {
        let (topic, link) = (channel.topic(&self.fleet, &self.id), (!channel.is_retained()).then_some(self.link));
        let (message, verdict) = Trust { keys: &[self.key], accept_unsigned: false }.open(&topic, link, payload);
        match channel {
            _ if verdict.is_err() => {}
            Channel::LedgerAck => {
                let Ack { seq, .. } = serde_json::from_slice(message)?;
                self.unsent.retain(|entry| entry.seq() > seq);
            }
            Channel::SettingsDesired => self.follow(serde_json::from_slice(message)?),
            Channel::Command => self.run_command(serde_json::from_slice(message)?)?,
            _ => {}
        }
        Ok(())
    }

    fn follow(&mut self, Desired { version, settings, locked, author, .. }: Desired) {
        let old = self.books.in_force.layers.clone();
        if version > old.version {
            let layers = Layer::from_json(&settings).map(|fleet| Layers { fleet, version, locked, ..old });
            if let Err(error) = layers.map_err(Into::into).and_then(|it| self.run(it, SettingsSource::Fleet, &author)) {
                self.report(Some(Rejection::new(Some(version), error.to_string().into())));
            }
        }
    }

    fn run_command(&mut self, Command { id, author, reason, action, .. }: Command) -> Result<()> {
        let (seen, cancel) = (self.books.commands.seen(&id, &action), action == Action::Cancel);
        let mut result = CommandResult { id: Some(id.clone()), cancel, ok: true, ..CommandResult::default() };
        match action {
            _ if seen != Seen::Never => result.ok = seen == if cancel { Seen::Cancelled } else { Seen::Before },
            Action::Cancel => self.write(&Event::Cancelled { id, author })?,
            Action::Credit { plays } => self.write(&Event::Credit { id, plays, author, reason })?,
            Action::Clear { .. } => {
                self.write(&Event::Command { id, action, author: author.clone(), reason })?;
                for name in self.books.troubles.clone().into_keys() {
                    self.write(&Event::Cleared { name, author: author.clone() })?;
                }
            }
            _ => {
                (result.ok, result.reason) = (false, "this cabinet is only a simulated history; try a live one".into())
            }
        }
        self.send(Channel::CommandResult, &result);
        Ok(())
    }
}
