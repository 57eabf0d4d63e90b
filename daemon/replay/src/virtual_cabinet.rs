//! A whole cabinet in virtual time: the real core on the mock, with a ledger in memory.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use clawfleet_core::{Answer, Ask, Cabinet, Cue, Edit, Reply, Request, Setup, Staff, Stimulus, Ticket};
use clawfleet_mock::Mock;
use clawfleet_mock::step::{Knob, Step};
use clawfleet_plugin::hardware::{self, Device, Driver, Input};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::status::{State, Status};
use clawfleet_runtime::{Controller, Gate, IoEffect, PolicyClient, Recording};
use serde_json::{Value, json};

const COMMIT: Duration = Duration::from_millis(1);
/// The wall clock at time zero: the start of 2030.
const EPOCH_MS: i64 = 1_893_456_000_000;
/// Nothing that a cabinet waits out takes this long, so a wait that does has gone wrong.
const MAX_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Options {
    pub mode: Mode,
    pub file: Layer,
    pub rules: Rules,
    pub staff: Vec<Staff>,
    /// The mock's config.
    pub hardware: Value,
    /// Where the policy's seeds come from.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            mode: Mode::Controller,
            file: Layer::default(),
            rules: Rules::open(),
            staff: Vec::new(),
            hardware: json!({}),
            seed: 1,
        }
    }
}

/// Is told of each entry as it becomes durable.
type Listener = Box<dyn FnMut(Uptime, &Event)>;

pub struct VirtualCabinet {
    /// `None` only if a boot has failed.
    controller: Option<Controller>,
    /// The hardware for the first boot, if that is not the mock.
    given: Option<Device>,
    options: Options,
    policies: PolicyClient,
    unconfined: Option<String>,
    random: fastrand::Rng,
    now: Uptime,
    wall_offset_ms: i64,
    /// The books of the durable entries.
    stored: Books,
    unwritten: VecDeque<Event>,
    commit_at: Option<Uptime>,
    disk_fails: bool,
    tickets: u64,
    replies: BTreeMap<Ticket, Reply>,
    listener: Listener,
    last_cue: Option<Cue>,
}

impl std::fmt::Debug for VirtualCabinet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VirtualCabinet").field("now", &self.now).finish_non_exhaustive()
    }
}

impl VirtualCabinet {
    /// A new cabinet, booted, and left until it is idle or at fault.
    pub fn new(options: Options, policies: PolicyClient) -> Result<Self, String> {
        Self::boot_new(None, options, policies)
    }

    /// As [`new`](Self::new), on other simulated hardware than the mock. It must have been opened at time zero.
    pub fn on(device: Device, options: Options, policies: PolicyClient) -> Result<Self, String> {
        Self::boot_new(Some(device), options, policies)
    }

    fn boot_new(given: Option<Device>, options: Options, policies: PolicyClient) -> Result<Self, String> {
        let mut cabinet = Self {
            controller: None,
            given,
            random: fastrand::Rng::with_seed(options.seed),
            options,
            policies,
            unconfined: None,
            now: Uptime::ZERO,
            wall_offset_ms: 0,
            stored: Books::default(),
            unwritten: VecDeque::new(),
            commit_at: None,
            disk_fails: false,
            tickets: 0,
            replies: BTreeMap::new(),
            listener: Box::new(|_, _| ()),
            last_cue: None,
        };
        cabinet.power_cut()?;
        Ok(cabinet)
    }

    pub fn listen(&mut self, listener: impl FnMut(Uptime, &Event) + 'static) {
        self.listener = Box::new(listener);
    }

    /// Why this machine could not confine a policy, if it could not.
    pub fn unconfined(&self) -> Option<&str> {
        self.unconfined.as_deref()
    }

    pub fn last_cue(&self) -> Option<Cue> {
        self.last_cue
    }

    pub fn now(&self) -> Uptime {
        self.now
    }

    /// It is not, once a boot has failed.
    pub fn is_running(&self) -> bool {
        self.controller.is_some()
    }

    pub fn cabinet(&self) -> &Cabinet {
        self.controller.as_ref().expect("a cabinet whose boot failed is not used again").cabinet()
    }

    /// The status, once the commit under way is done.
    pub fn status(&mut self) -> Status {
        self.run_until(|this| this.commit_at.is_none() || this.disk_fails);
        self.cabinet().status()
    }

    pub fn recording(&mut self) -> Recording {
        let now = self.now;
        self.controller().recording(now)
    }

    /// While it fails, nothing becomes durable.
    pub fn set_disk_fails(&mut self, fails: bool) {
        self.disk_fails = fails;
    }

    pub fn step_clock(&mut self, millis: i64) {
        self.wall_offset_ms = self.wall_offset_ms.saturating_add(millis);
    }

    pub fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        while self.now < until {
            self.advance(until);
        }
    }

    /// Runs until `done`, and returns whether that came about.
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> bool {
        self.run_for(MAX_WAIT, done)
    }

    /// Runs until `done`, but for no longer than `time`.
    pub fn run_for(&mut self, time: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let limit = self.now + time;
        while !done(self) && self.now < limit {
            self.advance(limit);
        }
        done(self)
    }

    /// Takes one of the mock's steps, and waits until it is done.
    pub fn mock(&mut self, line: &str) -> Result<(), String> {
        self.mock_step(&line.parse()?, line)
    }

    pub(crate) fn mock_step(&mut self, step: &Step, line: &str) -> Result<(), String> {
        match step {
            Step::Knob(Knob::Unwired(inputs)) => return self.rewire("unwired", json!(inputs)),
            Step::Knob(Knob::Board(board)) => return self.rewire("board", json!(board)),
            _ => {}
        }
        let now = self.now;
        self.controller().device().step(line, now)?;
        self.advance(now);
        if let Step::Pulse(pulses) = step {
            self.wait((pulses.on + pulses.off).saturating_mul(pulses.count as u32));
        }
        Ok(())
    }

    /// Changes a key of the mock's config, which takes a new mock and a new boot.
    fn rewire(&mut self, key: &str, value: Value) -> Result<(), String> {
        self.options.hardware[key] = value;
        self.flush();
        self.controller = None;
        self.power_cut()
    }

    /// Boots again in another mode, with the same ledger.
    pub fn convert(&mut self, mode: Mode) -> Result<(), String> {
        self.flush();
        self.options.mode = mode;
        self.power_cut()
    }

    /// Sends a request, and waits for its reply. `None` if it is a change of settings that waits for a game to end.
    pub fn request(&mut self, request: Request) -> Option<Reply> {
        let ticket = self.send(request);
        self.run_until(|this| this.replies.contains_key(&ticket) || this.cabinet().status().settings_waiting);
        self.replies.remove(&ticket)
    }

    /// Sends a request, and lets no time pass.
    pub fn send(&mut self, request: Request) -> Ticket {
        self.tickets += 1;
        self.turn(Stimulus::Request(Ticket(self.tickets), request));
        Ticket(self.tickets)
    }

    /// The replies that nobody has waited for.
    pub fn take_replies(&mut self) -> BTreeMap<Ticket, Reply> {
        std::mem::take(&mut self.replies)
    }

    /// Changes one key of the config file's layer. It then stays through power cuts, as an edit of the file would.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let mut file = self.options.file.clone();
        file.set(key, value, self.cabinet().books().settings()).map_err(|error| error.message)?;
        self.request(Request::Settings { author: "config file".to_owned(), edit: Edit::File(file.clone()) })
            .transpose()?;
        // The mock's supply is what the operator has measured it to be.
        let layers = clawfleet_protocol::settings::Layers { file: file.clone(), ..Default::default() };
        if let Ok(settings) = layers.resolve() {
            self.options.hardware["supply_volts"] = json!(settings.grip.supply_volts);
            self.mock(&format!("mock supply_volts = {:?}", settings.grip.supply_volts.as_f64()))?;
        }
        self.options.file = file;
        Ok(())
    }

    /// Waits out homing and cooling, steers a little, grabs, and waits until the game's entries are durable. Returns
    /// whether there was a game.
    pub fn play(&mut self) -> Result<bool, String> {
        let is_busy = |state: State| matches!(state, State::Homing | State::Cooling | State::Start);
        let is_ending = |state: State| state.is_in_game() && state != State::Aim;
        self.run_until(|this| !is_busy(this.cabinet().state()) && !is_ending(this.cabinet().state()));
        let cabinet = self.cabinet();
        let can_start =
            cabinet.state() == State::Idle && clawfleet_core::payout::next_funding(cabinet.books()).is_some();
        if !can_start && cabinet.state() != State::Aim {
            return Ok(false);
        }
        self.press(Input::Right, 20)?;
        self.run_until(|this| this.cabinet().state() != State::Start);
        self.press(Input::Right, 300)?;
        self.press(Input::Back, 200)?;
        if self.cabinet().state() == State::Aim {
            self.press(Input::Grab, 20)?;
        }
        self.run_until(|this| !this.cabinet().state().is_in_game());
        self.flush();
        Ok(true)
    }

    fn press(&mut self, input: Input, millis: u64) -> Result<(), String> {
        if self.controller().device().levels().contains(input) {
            self.mock(&format!("off {input}"))?;
            self.wait(Duration::from_millis(20));
        }
        self.mock(&format!("pulse {input} {millis} 10"))
    }

    /// Loses all that is not durable, boots, and waits until the cabinet is idle or cannot become so.
    pub fn power_cut(&mut self) -> Result<(), String> {
        self.reboot()?;
        self.run_until(|this| !matches!(this.cabinet().state(), State::Homing | State::Watch | State::Cooling));
        self.flush();
        Ok(())
    }

    /// Loses all that is not durable, and boots.
    pub fn reboot(&mut self) -> Result<(), String> {
        let mut device = match self.controller.take() {
            Some(controller) => controller.into_device(),
            None => self.given.take().map_or_else(|| self.open_mock(), Ok)?,
        };
        // A mock that has been told to fail an output fails here too, and says so again after the boot.
        let _ = device.set_safe_state(self.now);
        (self.unwritten, self.commit_at) = (VecDeque::new(), None);
        let setup = Setup {
            mode: self.options.mode,
            file: self.options.file.clone(),
            rules: self.options.rules.clone(),
            staff: self.options.staff.clone(),
            wiring: device.wiring(),
            levels: device.levels(),
            policies: self.policies.offers(),
            id: String::new(),
            release: None,
            software: env!("CARGO_PKG_VERSION").to_owned(),
        };
        let cabinet = Cabinet::boot(self.stored.clone(), setup, self.now, &mut |ask| self.answer(ask, 0, 0));
        self.controller =
            Some(Controller::new(cabinet.map_err(|error| error.message)?, device, Gate::Steady, self.now));
        self.advance(self.now);
        Ok(())
    }

    /// Gives the core a stimulus of the caller's own, such as [`Stimulus::Stop`].
    pub fn turn(&mut self, stimulus: Stimulus<'_>) {
        let now = self.now;
        self.controller().turn(now, stimulus);
        self.run_io_effects();
    }

    fn open_mock(&self) -> Result<Device, String> {
        Driver::linked::<Mock>()
            .open(&hardware::Setup { config: self.options.hardware.clone(), base_dir: ".".into() }, self.now)
    }

    fn controller(&mut self) -> &mut Controller {
        self.controller.as_mut().expect("a cabinet whose boot failed is not used again")
    }

    fn flush(&mut self) {
        self.status();
    }

    /// Goes to the next thing that is due, but not past `limit`.
    fn advance(&mut self, limit: Uptime) {
        let next = earliest([self.controller().deadline(), self.commit_at, Some(limit)]).unwrap_or(limit);
        let now = next.max(self.now);
        self.now = now;
        self.controller().poll(now);
        if self.commit_at.take_if(|due| *due <= now).is_some() {
            self.commit();
        }
        self.run_io_effects();
    }

    fn commit(&mut self) {
        let now = self.now;
        if self.disk_fails {
            self.commit_at = Some(now + Duration::from_secs(1));
            return self.controller().turn(now, Stimulus::CommitFailed("the virtual disk is failing".to_owned()));
        }
        let count = self.unwritten.len();
        for event in self.unwritten.drain(..) {
            self.stored.apply(&event);
            (self.listener)(now, &event);
        }
        self.controller().turn(now, Stimulus::Committed(count));
    }

    /// The core is not told what this machine lacks, so that a scenario ends alike on every machine.
    fn answer(&mut self, ask: Ask, seed: u64, unix_time: u64) -> Answer {
        let mut answer = self.policies.answer(ask, seed, unix_time);
        if let Answer::Prepared(prepared) = &mut answer {
            self.unconfined = prepared.unconfined.take().or(self.unconfined.take());
        }
        answer
    }

    fn run_io_effects(&mut self) {
        let now = self.now;
        while let Some(effect) = self.controller().next_io_effect() {
            match effect {
                IoEffect::Record(event) => {
                    self.unwritten.push_back(event);
                    self.commit_at.get_or_insert(now + COMMIT);
                }
                IoEffect::Ask(ticket, ask) => {
                    let wall_ms = EPOCH_MS.saturating_add(now.as_millis() as i64).saturating_add(self.wall_offset_ms);
                    let seed = self.random.u64(..);
                    let answer = self.answer(ask, seed, wall_ms.max(0) as u64 / 1000);
                    self.controller().turn(now, Stimulus::Answer(ticket, answer));
                }
                IoEffect::Cue(cue) => self.last_cue = Some(cue),
                IoEffect::Reply(ticket, reply) => drop(self.replies.insert(ticket, reply)),
            }
        }
    }
}
