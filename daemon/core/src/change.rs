//! Changing settings: all of a change or none, only between games, and with an author.

use std::collections::{BTreeMap, VecDeque};

use clawfleet_plugin::hardware::{Input, Wiring};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::event::{Event, InForce, PolicyInForce, SettingsChange, SettingsSource};
use clawfleet_protocol::message::MAX_VERSION;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings, SettingsError};
use clawfleet_protocol::trouble::Trouble;
use serde_json::Value;

use crate::cabinet::Cabinet;
use crate::clock::secs;
use crate::port::{Answer, Ask, Done, Prepared, Reply, Ticket};

const MAX_WAITING: usize = 16;
/// Loading a plugin from an SD card can take a while; this is for a host that has stopped answering.
const PREPARE_WITHIN_S: u64 = 15;

#[derive(Clone, Debug)]
pub enum Edit {
    File(Layer),
    Fleet { version: u64, layer: Layer, locked: Vec<String>, plugins: BTreeMap<String, Sha256Sum> },
    Local { set: Vec<(String, Value)>, unset: Vec<String> },
    Reload,
}

/// Changes are taken one at a time, each from the result of the one before.
#[derive(Debug, Default)]
pub struct Changes {
    waiting: VecDeque<(Ticket, String, Edit)>,
    current: Option<Proposal>,
    /// The parameters of the policy in force.
    pub fields: Vec<Field>,
}

#[derive(Debug)]
struct Proposal {
    request: Ticket,
    source: SettingsSource,
    author: String,
    in_force: InForce,
    /// The question to the policy that is still open, and its deadline.
    asked: Option<(Ticket, Uptime)>,
    prepared: Option<Prepared>,
}

impl Changes {
    pub fn is_idle(&self) -> bool {
        self.current.is_none() && self.waiting.is_empty()
    }

    /// Whether a change has passed every check, and waits only for its moment.
    pub fn is_accepted(&self) -> bool {
        self.current.as_ref().is_some_and(|proposal| proposal.asked.is_none())
    }
}

/// Resolves layers, and checks the result against the rule profile, the wiring and the policy. `ask` is put one
/// [`Ask::Prepare`] at most. This is what a boot does, and what `cabinetd check` does.
pub fn vet(
    layers: &Layers,
    rules: &Rules,
    wiring: &Wiring,
    ask: &mut dyn FnMut(Ask) -> Answer,
) -> Result<(Settings, Option<Prepared>), SettingsError> {
    let settings = vet_settings(layers, rules, wiring)?;
    let prepared =
        question(layers, &settings, rules).map(|question| vet_policy(ask(question), rules, wiring)).transpose()?;
    Ok((settings, prepared))
}

pub(crate) fn vet_settings(layers: &Layers, rules: &Rules, wiring: &Wiring) -> Result<Settings, SettingsError> {
    let settings = layers.within_ceilings().resolve()?;
    settings.check_wiring(wiring)?;
    let file_alone = || Layers { file: layers.file.clone(), ..Layers::default() }.resolve();
    rules.check(&settings, &if rules.odds_from_file_only { file_alone()? } else { settings.clone() })?;
    if layers.plugins.contains_key(&settings.payout.policy) {
        rules.check_fleet_plugin()?;
    }
    if !cfg!(feature = "payout") && settings.payout.skill_hold().is_none() {
        let only = "{policy = \"skill\"}, with a hold of \"weak\" or \"strong\"";
        return Err(SettingsError::new("payout", format!("payout must be {only}: this build has no payout control")));
    }
    Ok(settings)
}

fn question(layers: &Layers, settings: &Settings, rules: &Rules) -> Option<Ask> {
    let asks = cfg!(feature = "payout") && !rules.fixed_grip;
    let file = layers.plugins.get(&settings.payout.policy).copied();
    asks.then(|| Ask::Prepare { payout: settings.payout.clone(), price: settings.pricing.price, file })
}

fn vet_policy(answer: Answer, rules: &Rules, wiring: &Wiring) -> Result<Prepared, SettingsError> {
    match answer {
        Answer::Prepared(prepared) => check_policy(&prepared.policy, rules, wiring).map(|()| prepared),
        other => Err(SettingsError::new("payout", format!("payout: {}", other.into_failure()))),
    }
}

pub(crate) fn check_policy(policy: &PolicyInForce, rules: &Rules, wiring: &Wiring) -> Result<(), SettingsError> {
    if policy.terms.needs_prize_sensor && !wiring.inputs.contains(Input::Prize) {
        let message = format!("payout: the {} policy counts prizes, but no prize eye is wired", policy.id.name);
        return Err(SettingsError::new("payout", message));
    }
    rules.check_plugin(&policy.id)
}

/// Credit was bought in one currency, and cannot be handed over to another.
pub(crate) fn check_currency(books: &Books, settings: &Settings) -> Result<(), SettingsError> {
    let (old, new, credit) = (books.settings().pricing.currency, settings.pricing.currency, books.standing.credit);
    if old == new || credit.is_empty() {
        return Ok(());
    }
    let held = format!("{} credits and {}", credit.games(), old.format(credit.balance));
    let message = format!(
        "pricing.currency is {new}, but the cabinet still holds {held}; with the old currency in force, play that off, or use `cabinetd service write-off`"
    );
    Err(SettingsError::new("pricing.currency", message))
}

/// The layers after an edit, or `None` if it is one that has been applied before.
fn edited(in_force: &InForce, edit: Edit) -> Result<Option<Layers>, String> {
    let (mut layers, mut already_stored) = (in_force.layers.clone(), in_force.layers.clone());
    match edit {
        Edit::File(layer) => layers.file = layer,
        Edit::Fleet { version, layer, locked, plugins } => {
            let running = layers.version;
            if version == running
                && running > 0
                && (&layer, &locked, &plugins) == (&layers.fleet, &layers.locked, &layers.plugins)
            {
                return Ok(None);
            }
            if version <= running {
                return Err(format!(
                    "version {version} is stale: the cabinet runs version {running}; use a higher one"
                ));
            }
            if version > MAX_VERSION {
                return Err(format!("version {version} is too high; the highest is {MAX_VERSION}"));
            }
            if let Some(key) = layer.keys().find(|key| key.calibration) {
                return Err(format!("{} is this one cabinet's calibration; set it there, or in its config", key.name));
            }
            Layers::check_locks(&locked).map_err(|error| error.message)?;
            layers = Layers { fleet: layer, version, locked, plugins, menu: Layer::default(), ..layers };
        }
        Edit::Local { set, unset } => {
            for pattern in &unset {
                // A key of a newer version can be unset where it is stored.
                if !(layers.menu.unset(pattern) | layers.calibration.unset(pattern)) {
                    Layers::check_patterns(std::slice::from_ref(pattern)).map_err(|error| error.message)?;
                }
            }
            let is_unset = |key: &&Key| layers.menu.get(&key.name).or(layers.calibration.get(&key.name)).is_none();
            let removed = in_force.layers.menu.keys().chain(in_force.layers.calibration.keys()).filter(is_unset);
            let changed = Layer::assigned(&set, &in_force.settings).map_err(|error| error.message)?;
            if let Some(key) = changed.keys().chain(removed).find(|key| layers.is_locked(key)) {
                return Err(format!("{} is locked by the fleet", key.name));
            }
            changed.keys().for_each(|key| _ = already_stored.menu.unset(&key.name));
            layers.calibration.overlay(&changed, |key: &Key| key.calibration);
            layers.menu.overlay(&changed, |key: &Key| !key.calibration);
        }
        Edit::Reload => {}
    }
    match layers.above_ceilings(&already_stored).into_iter().next() {
        // The fleet sends all its settings at once, so a value that is left out must not keep the others out too.
        Some(error) if !brings_more(&layers, &in_force.layers) => Err(error.message),
        _ => Ok(Some(layers)),
    }
}

/// Whether the fleet's part of `new` differs from that of `old` in more than the keys that have ceilings.
fn brings_more(new: &Layers, old: &Layers) -> bool {
    let rest = |layers: &Layers| {
        let mut fleet = layers.fleet.clone();
        layers.fleet.keys().filter(|key| key.ceiling).for_each(|key| _ = fleet.unset(&key.name));
        (fleet, layers.locked.clone(), layers.plugins.clone())
    };
    rest(new) != rest(old)
}

/// Why a stored value is not in force, if one is above its ceiling.
pub(crate) fn left_out_for_ceiling(layers: &Layers) -> Option<String> {
    let error = layers.above_ceilings(&Layers::default()).into_iter().next()?;
    Some(format!("{}; unset it where it was set", error.message))
}

impl Cabinet {
    pub(crate) fn request_change(&mut self, request: Ticket, author: String, edit: Edit) {
        if self.changes.waiting.len() >= MAX_WAITING {
            return self.reply(request, Err(format!("{MAX_WAITING} changes of settings are already waiting")));
        }
        self.changes.waiting.push_back((request, author, edit));
    }

    pub(crate) fn run_changes(&mut self) {
        loop {
            let Some(proposal) = &self.changes.current else {
                let Some((request, author, edit)) = self.changes.waiting.pop_front() else { return };
                match self.propose(request, author, edit) {
                    Ok(Some(proposal)) => self.changes.current = Some(proposal),
                    Ok(None) => self.reply(request, Ok(Done::Unchanged)),
                    Err(reason) => self.reply(request, Err(reason)),
                }
                continue;
            };
            match proposal.asked {
                Some((ticket, deadline)) if self.clock.reached(deadline) => {
                    let late = format!("the policy did not load within {PREPARE_WITHIN_S} s");
                    self.on_prepared(ticket, Answer::Failed(late));
                }
                None if self.activity.is_between_games() && !self.has(Trouble::LedgerUnwritable) => {
                    if let Some(Proposal { request, source, author, in_force, prepared, .. }) =
                        self.changes.current.take()
                    {
                        let reply = self.apply_settings(source, author, in_force, prepared);
                        self.reply(request, reply);
                    }
                }
                _ => return,
            }
        }
    }

    fn propose(&mut self, request: Ticket, author: String, edit: Edit) -> Result<Option<Proposal>, String> {
        let source = match edit {
            Edit::File(_) => SettingsSource::File,
            Edit::Fleet { .. } => SettingsSource::Fleet,
            Edit::Local { .. } => SettingsSource::Menu,
            Edit::Reload => SettingsSource::Plugin,
        };
        let Some(layers) = edited(&self.books().in_force, edit)? else { return Ok(None) };
        let rules = &self.setup.rules;
        let settings = vet_settings(&layers, rules, &self.setup.wiring).map_err(|error| error.message)?;
        check_currency(self.books(), &settings).map_err(|error| error.message)?;
        let question = question(&layers, &settings, rules);
        let in_force = InForce { layers, settings, policy: None, rules: rules.name.clone() };
        let asked = question.map(|question| (self.ask(question), self.clock.after(secs(PREPARE_WITHIN_S))));
        Ok(Some(Proposal { request, source, author, in_force, asked, prepared: None }))
    }

    pub(crate) fn on_prepared(&mut self, ticket: Ticket, answer: Answer) {
        let is_awaited = |proposal: &mut Proposal| proposal.asked.is_some_and(|(asked, _)| asked == ticket);
        let Some(mut proposal) = self.changes.current.take_if(is_awaited) else { return };
        match vet_policy(answer, &self.setup.rules, &self.setup.wiring) {
            Ok(prepared) => {
                proposal.in_force.policy = Some(prepared.policy.clone());
                self.changes.current = Some(Proposal { asked: None, prepared: Some(prepared), ..proposal });
            }
            Err(error) => {
                if proposal.source == SettingsSource::Plugin && !self.record.is_crowded() {
                    self.raise(Trouble::PolicyFileRefused, &error.message);
                }
                self.reply(proposal.request, Err(error.message));
            }
        }
    }

    /// Takes over another card's calibration, except where this one has its own. No other change may be under way.
    pub(crate) fn adopt_calibration(&mut self, inherited: &Layer, author: &str) -> Result<(), String> {
        let before = &self.books().in_force;
        let mut layers = Layers { calibration: Layer::default(), ..before.layers.clone() };
        layers.calibration.overlay(inherited, |key| key.calibration);
        layers.calibration.extend(&before.layers.calibration);
        if layers != before.layers {
            let settings =
                vet_settings(&layers, &self.setup.rules, &self.setup.wiring).map_err(|error| error.message)?;
            let in_force = InForce { layers, settings, ..before.clone() };
            let change = SettingsChange::new(SettingsSource::Fleet, author.to_owned(), before, in_force);
            self.write(Event::Settings(Box::new(change)));
        }
        Ok(())
    }

    pub(crate) fn apply_settings(
        &mut self,
        source: SettingsSource,
        author: String,
        in_force: InForce,
        prepared: Option<Prepared>,
    ) -> Reply {
        // A coin may have come since the change was proposed.
        check_currency(self.books(), &in_force.settings).map_err(|error| error.message)?;
        if prepared.is_some() || !self.asks_policy() {
            self.clear(Trouble::PolicyFileRefused, "");
        }
        let (fields, unconfined) =
            prepared.map_or((Vec::new(), None), |prepared| (prepared.fields, prepared.unconfined));
        self.changes.fields = fields;
        self.track(Trouble::PolicyUnconfined, unconfined.is_some(), || unconfined.unwrap_or_default());
        if in_force == self.books().in_force {
            return Ok(Done::Unchanged);
        }
        let (old, new, paid) = (self.settings(), &in_force.settings, self.books().standing.guarantee.paid);
        let (payout_changed, money_before) = (old.payout != new.payout, old.money.clone());
        if old.pricing.currency != new.pricing.currency && !paid.is_zero() {
            let (author, reason) = (author.clone(), "the currency changed".to_owned());
            self.write(Event::GuaranteeReset { author, paid, reason });
        }
        let change = SettingsChange::new(source, author, &self.books().in_force, in_force);
        self.write(Event::Settings(Box::new(change)));
        self.exchange_balance();
        match left_out_for_ceiling(&self.books().in_force.layers) {
            Some(reason) => self.raise(Trouble::SettingsRefused, &reason),
            None => self.clear(Trouble::SettingsRefused, ""),
        }
        self.forget_pulse_timing(&money_before);
        if payout_changed {
            self.clear(Trouble::TargetUnreachable, "");
        }
        self.review_payout();
        Ok(Done::Applied)
    }
}
