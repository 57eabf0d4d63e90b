//! The flight recorder: the last minutes of edges, and where the cabinet stood before them.
//!
//! A scenario must begin from a known state, so the record is cut at *snapshots*: a boot, or a moment when the cabinet
//! was idle with nothing pressed. It is kept in memory, and formatted by whoever saves it.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use clawfleet_core::Cabinet;
use clawfleet_plugin::hardware::{Device, Edge, Input, Signals};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Standing;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::{Layer, Settings};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;

/// The record reaches back at least this far, unless it would pass [`MAX_ITEMS`].
const SPAN: Duration = Duration::from_secs(300);
const MAX_ITEMS: usize = 8192;
/// The inputs that may be active at a snapshot, because their level matters and their timing does not.
const RESTING: [Input; 4] = [Input::LimitLeft, Input::LimitFront, Input::LimitTop, Input::Door];

#[derive(Clone, Debug)]
enum Item {
    Snapshot(Arc<Snapshot>),
    Edge(Input, bool),
    Credit(u64),
    Command(Arc<Action>),
    Settings(Arc<Settings>),
    Cleared,
    Fault(Trouble),
}

#[derive(Debug)]
struct Snapshot {
    is_boot: bool,
    settings: Settings,
    standing: Standing,
    levels: Signals<Input>,
}

#[derive(Debug)]
pub struct Recorder {
    recording: Recording,
    /// Whether there has been a snapshot since the cabinet was last busy.
    has_snapshot: bool,
}

/// A flight record. Its [`Display`](fmt::Display) is a scenario.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The first is always a snapshot.
    items: VecDeque<(Uptime, Item)>,
    mode: Mode,
    /// The inputs of that mode that are wired.
    wired: Signals<Input>,
    /// Edges were dropped from just after the first snapshot, so a replay may go another way.
    truncated: bool,
    until: Uptime,
}

impl Recorder {
    pub fn new(cabinet: &Cabinet, device: &Device, now: Uptime) -> Self {
        let (mode, wired) = (cabinet.mode(), cabinet.mode().used(&device.wiring()).inputs);
        let items = VecDeque::from([(now, snapshot(cabinet, device, true))]);
        Self { recording: Recording { items, mode, wired, truncated: false, until: now }, has_snapshot: false }
    }

    pub fn edges(&mut self, edges: &[Edge]) {
        edges.iter().for_each(|edge| self.push(edge.at, Item::Edge(edge.input, edge.active)));
    }

    pub fn event(&mut self, event: &Event, now: Uptime) {
        match event {
            Event::Credit { plays, .. } => self.push(now, Item::Credit(*plays)),
            Event::Money { payment: Some(_), amount, currency, .. } => {
                self.push(now, Item::Command(Arc::new(Action::Pay { amount: *amount, currency: *currency })));
            }
            Event::Command {
                action: action @ (Action::OutOfService | Action::SelfTest | Action::ResetGuarantee),
                ..
            } => {
                self.push(now, Item::Command(Arc::new(action.clone())));
            }
            Event::Prize { command: Some(_), .. } => self.push(now, Item::Command(Arc::new(Action::BookPrize))),
            Event::Restore { inheritance, .. } => {
                self.push(now, Item::Command(Arc::new(Action::Restore { inheritance: inheritance.clone() })));
            }
            Event::Settings(change) => self.push(now, Item::Settings(Arc::new(change.in_force.settings.clone()))),
            Event::Cleared { name, author } if name.is_fault() && !author.is_empty() => self.push(now, Item::Cleared),
            Event::Fault { name, .. } => self.push(now, Item::Fault(*name)),
            _ => {}
        }
    }

    pub fn observe(&mut self, cabinet: &Cabinet, device: &Device, now: Uptime) {
        let is_idle = cabinet.state() == State::Idle;
        self.has_snapshot &= is_idle && self.recording.items.len() < MAX_ITEMS;
        if is_idle && !self.has_snapshot && device.levels().iter().all(|input| RESTING.contains(&input)) {
            self.has_snapshot = true;
            self.push(now, snapshot(cabinet, device, false));
        }
    }

    pub fn recording(&self, now: Uptime) -> Recording {
        Recording { until: now, ..self.recording.clone() }
    }

    fn push(&mut self, at: Uptime, item: Item) {
        let Recording { items, truncated, .. } = &mut self.recording;
        let is_snapshot = matches!(item, Item::Snapshot(_));
        items.push_back((at, item));
        if is_snapshot {
            let is_old = |(taken, item): &(Uptime, Item)| matches!(item, Item::Snapshot(_)) && at.since(*taken) > SPAN;
            let is_full = items.len() > MAX_ITEMS;
            let cut = if is_full { items.len() - 1 } else { items.iter().rposition(is_old).unwrap_or(0) };
            *truncated &= cut == 0;
            items.drain(..cut);
        } else if items.len() > MAX_ITEMS {
            items.remove(1);
            *truncated = true;
        }
    }
}

fn snapshot(cabinet: &Cabinet, device: &Device, is_boot: bool) -> Item {
    let books = cabinet.books();
    let (settings, standing) = (books.settings().clone(), books.standing.clone());
    Item::Snapshot(Arc::new(Snapshot { is_boot, settings, standing, levels: device.levels() }))
}

impl Recording {
    /// The scenario, without as many of its earliest steps as it takes to fit.
    pub fn within(mut self, bytes: usize) -> String {
        loop {
            let text = self.to_string();
            if text.len() <= bytes || self.items.len() <= 1 {
                return text;
            }
            self.items.drain(1..=(self.items.len() / 8).max(1));
            self.truncated = true;
        }
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((start, Item::Snapshot(first))) = self.items.front() else { return Ok(()) };
        writeln!(f, "# A flight record of version {}: run it with `cabinetd replay`.", env!("CARGO_PKG_VERSION"))?;
        writeln!(f, "# A policy's random draws will be others.")?;
        if self.truncated {
            writeln!(
                f,
                "# There were too many edges to keep. The earliest are missing, so a replay may go another way."
            )?;
        }
        if self.mode == Mode::Monitor {
            writeln!(f, "mode monitor\nmock board = {{game_signal = true, prize_meter = true}}")?;
        }
        write_settings(f, &first.settings, &Settings::default())?;
        let unwired = Vec::from_iter(self.mode.signals().inputs.iter().filter(|input| !self.wired.contains(*input)));
        if !unwired.is_empty() {
            writeln!(f, "mock unwired = {}", serde_json::json!(unwired))?;
        }
        writeln!(f, "mock mechanics = false")?;
        for input in
            Input::ALL.into_iter().filter(|input| first.levels.contains(*input) != RESTING[..3].contains(input))
        {
            writeln!(f, "{} {input}", if first.levels.contains(input) { "on" } else { "off" })?;
        }
        writeln!(f, "restore {}", toml_text(&first.standing))?;
        if first.is_boot {
            writeln!(f, "reboot")?;
        }
        let (mut time, mut settings) = (*start, &first.settings);
        let mut wait = |f: &mut fmt::Formatter<'_>, until: Uptime| {
            let micros = until.since(time).as_micros() as u64;
            time = time + Duration::from_micros(micros);
            if micros == 0 { Ok(()) } else { writeln!(f, "wait {}", micros as f64 / 1000.0) }
        };
        for (at, item) in self.items.iter().filter(|(_, item)| !matches!(item, Item::Snapshot(_))) {
            wait(f, *at)?;
            match item {
                Item::Edge(input, active) => writeln!(f, "{} {input}", if *active { "on" } else { "off" })?,
                Item::Credit(plays) => writeln!(f, "credit {plays}")?,
                Item::Command(action) => writeln!(f, "command {}", toml_text(&**action))?,
                Item::Settings(new) => write_settings(f, new, std::mem::replace(&mut settings, new))?,
                Item::Cleared => writeln!(f, "clear")?,
                Item::Fault(trouble) => writeln!(f, "# here the cabinet raised {trouble}")?,
                Item::Snapshot(_) => {}
            }
        }
        // A little longer, for a timer that the replay starts a moment later than the cabinet did.
        wait(f, self.until + Duration::from_millis(100))
    }
}

/// One `set` for each group, since some keys are valid only together. Polarity is left out: recorded edges do not
/// depend on it, and the mock's motors are wired the right way round.
fn write_settings(f: &mut impl Write, settings: &Settings, before: &Settings) -> fmt::Result {
    let changed = Layer::difference(settings, before);
    let mut groups: Vec<&str> = changed.iter().filter_map(|(name, _)| name.split('.').next()).collect();
    groups.dedup();
    for group in groups {
        let mut values = settings.get(group).unwrap_or_default();
        values.as_object_mut().into_iter().for_each(|table| table.retain(|key, _| !key.ends_with("_reversed")));
        writeln!(f, "set {group} = {}", toml_text(&values))?;
    }
    Ok(())
}

fn toml_text(value: &impl serde::Serialize) -> String {
    toml::Value::try_from(value).map_or_else(|error| format!("{{}} # {error}"), |value| value.to_string())
}
