//! Changing settings: all of a change or none, only between games, and with an author.
//!
//! - `edit`: applying an edit to the layers.
//! - `check`: the checks that the result must pass.
//! - `boot`: choosing the settings at power-up.

mod boot;
mod check;
mod edit;

use std::collections::{BTreeMap, VecDeque};

pub use boot::BootSettings;
pub use check::validate;
use check::{check_currency, prepare_question, validate_policy, validate_settings};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, InForce, PolicyId, SettingsChange, SettingsSource};
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::settings::{Layer, Layers, Payout, Settings, SettingsError};
use clawfleet_protocol::trouble::Trouble;
use serde_json::Value;

use crate::clock::secs;
use crate::context::Context;
use crate::faults;
use crate::payout::asks_policy;
use crate::port::{Answer, Done, Edit, Prepared, Ticket};

const MAX_WAITING: usize = 16;
/// Loading a plugin from an SD card can take a while. This deadline is for a host that has stopped answering.
const PREPARE_WITHIN_S: u64 = 15;

/// The queue of changes. They are taken one at a time, and each starts from the result of the one before.
#[derive(Debug, Default)]
pub struct Changes {
    waiting: VecDeque<(Ticket, String, Edit)>,
    /// The change that has passed the checks so far, and the request that it answers.
    current: Option<(Ticket, Change)>,
    /// The open question to the policy about the current change, and its deadline.
    asked: Option<(Ticket, Uptime)>,
    /// The parameters of the policy in force.
    fields: Vec<Field>,
}

/// Settings that are ready to be put in force.
#[derive(Debug)]
pub struct Change {
    pub source: SettingsSource,
    pub author: String,
    pub in_force: InForce,
    pub prepared: Option<Prepared>,
}

impl Changes {
    pub fn is_idle(&self) -> bool {
        self.current.is_none() && self.waiting.is_empty()
    }

    /// Whether a change has passed every check, and waits only for the cabinet to come to rest.
    pub fn is_accepted(&self) -> bool {
        self.current.is_some() && self.asked.is_none()
    }

    pub fn policy_fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn request(&mut self, cx: &mut Context, request: Ticket, author: String, edit: Edit) {
        if self.waiting.len() >= MAX_WAITING {
            return cx.reply(request, Err(format!("{MAX_WAITING} changes of settings are already waiting").into()));
        }
        self.waiting.push_back((request, author, edit));
    }

    /// Checks the waiting changes, and returns one that is to be applied now. The caller replies to its request.
    ///
    /// Homing and a jog are not rest, because a motor's polarity must not change while it turns.
    pub fn next_due(&mut self, cx: &mut Context, is_at_rest: bool) -> Option<(Ticket, Change)> {
        loop {
            match self.asked {
                Some((ticket, deadline)) if cx.clock().reached(deadline) => {
                    let late = format!("the policy did not load within {PREPARE_WITHIN_S} s");
                    self.on_answer(cx, ticket, Answer::Failed(late));
                }
                Some(_) => return None,
                None if self.current.is_some() => {
                    return self.current.take_if(|_| is_at_rest && !cx.has(Trouble::LedgerUnwritable));
                }
                None => {
                    let (request, author, edit) = self.waiting.pop_front()?;
                    self.begin(cx, request, author, edit);
                }
            }
        }
    }

    /// Takes an answer of the policy. One that this part does not wait for is ignored.
    pub fn on_answer(&mut self, cx: &mut Context, ticket: Ticket, answer: Answer) {
        if self.asked.take_if(|(asked, _)| *asked == ticket).is_none() {
            return;
        }
        let Some((request, mut change)) = self.current.take() else { return };
        match validate_policy(answer, &cx.setup().rules, &cx.setup().wiring) {
            Ok(prepared) => {
                (change.in_force.policy, change.prepared) = (Some(prepared.policy.clone()), Some(prepared));
                self.current = Some((request, change));
            }
            Err(error) => {
                if change.source == SettingsSource::Plugin && cx.has_room() {
                    faults::raise(cx, Trouble::PolicyFileRefused, &error.message);
                }
                cx.reply(request, Err(error.into()));
            }
        }
    }

    /// Writes the change's entry, and returns the settings from before it. `None` means that nothing has changed.
    pub fn apply(&mut self, cx: &mut Context, change: Change) -> Result<Option<Settings>, Refusal> {
        let Change { source, author, in_force, prepared } = change;
        // A coin may have come since the change was checked.
        check_currency(cx.books(), &in_force.settings)?;
        if prepared.is_some() || cx.is_monitor() || !asks_policy(&cx.setup().rules) {
            faults::clear(cx, Trouble::PolicyFileRefused, "");
        }
        let (fields, unconfined) =
            prepared.map_or((Vec::new(), None), |prepared| (prepared.fields, prepared.unconfined));
        self.fields = fields;
        faults::track(cx, Trouble::PolicyUnconfined, unconfined.is_some(), || unconfined.unwrap_or_default());
        if in_force == cx.books().in_force {
            return Ok(None);
        }
        let (before, paid) = (cx.settings().clone(), cx.books().standing.guarantee.paid);
        if before.pricing.currency != in_force.settings.pricing.currency && !paid.is_zero() {
            let (author, reason) = (author.clone(), "the currency changed".to_owned());
            cx.write(Event::GuaranteeReset { author, paid, reason });
        }
        cx.write(Event::Settings(Box::new(SettingsChange::new(source, author, &cx.books().in_force, in_force))));
        Ok(Some(before))
    }

    fn begin(&mut self, cx: &mut Context, request: Ticket, author: String, edit: Edit) {
        let source = match edit {
            Edit::File(_) => SettingsSource::File,
            Edit::Fleet { .. } => SettingsSource::Fleet,
            Edit::Local { .. } => SettingsSource::Menu,
            Edit::ReloadPolicy => SettingsSource::Plugin,
        };
        match resolve(cx, edit) {
            Ok(Some(in_force)) => {
                let question = prepare_question(in_force.mode, &in_force.layers, &in_force.settings, &cx.setup().rules);
                self.asked = question.map(|question| (cx.ask(question), cx.clock().after(secs(PREPARE_WITHIN_S))));
                self.current = Some((request, Change { source, author, in_force, prepared: None }));
            }
            Ok(None) => cx.reply(request, Ok(Done::Unchanged)),
            Err(refusal) => cx.reply(request, Err(refusal)),
        }
    }
}

/// What would be in force after an edit, apart from the policy. `None` means that the edit is in force already.
fn resolve(cx: &Context, edit: Edit) -> Result<Option<InForce>, Refusal> {
    edit::require_effect(cx.setup().mode, &edit)?;
    let Some(layers) = edit::edited(&cx.books().in_force, edit)? else { return Ok(None) };
    let (rules, mode) = (&cx.setup().rules, cx.setup().mode);
    let settings = validate_settings(mode, &layers, rules, &cx.setup().wiring)?;
    check_currency(cx.books(), &settings)?;
    Ok(Some(InForce { layers, settings, policy: None, rules: rules.name.clone(), mode }))
}

/// Makes every check of an edit that needs no plugin file, and returns the payout settings that it leads to.
pub fn check_edit(cx: &Context, edit: Edit) -> Result<Payout, Refusal> {
    let Some(InForce { layers, settings, .. }) = resolve(cx, edit)? else { return Ok(cx.settings().payout.clone()) };
    if let Some(&hash) = layers.plugins.get(&settings.payout.policy) {
        let id = PolicyId { name: settings.payout.policy.clone(), version: "from the fleet".to_owned(), hash };
        cx.setup().rules.check_plugin(&id)?;
    }
    Ok(settings.payout)
}

/// Keeps an alert open while a stored value is above its ceiling, and so is not in force.
pub fn review_ceilings(cx: &mut Context) {
    match edit::left_out_for_ceiling(&cx.books().in_force.layers) {
        Some(reason) => faults::raise(cx, Trouble::SettingsRefused, &reason),
        None => faults::clear(cx, Trouble::SettingsRefused, ""),
    }
}

/// Takes over another card's calibration, except where this card has its own. No other change may be under way.
///
/// A calibration that does not fit is left out, with an alert. It can be measured again, and must not hold up the
/// totals and the player's credit that come with it.
pub fn adopt_calibration(cx: &mut Context, inherited: &Layer, author: &str) {
    let before = &cx.books().in_force;
    let mut layers = Layers { calibration: Layer::default(), ..before.layers.clone() };
    layers.calibration.overlay(inherited, |key| key.calibration);
    layers.calibration.extend(&before.layers.calibration);
    if let Err(error) = apply_calibration(cx, layers, author) {
        let detail = format!("the old card's calibration was left out: {}", error.message);
        faults::raise(cx, Trouble::SettingsRefused, &detail);
    }
}

/// Changes the calibration as the office asks. The cabinet is at rest, and no other change is under way.
pub fn calibrate(
    cx: &mut Context,
    set: &BTreeMap<String, Value>,
    unset: &[String],
    author: &str,
) -> Result<(), Refusal> {
    let mut layers = cx.books().in_force.layers.clone();
    unset.iter().for_each(|name| _ = layers.calibration.unset(name));
    let changed = Layer::assigned(&Vec::from_iter(set.clone()), cx.settings())?;
    layers.calibration.overlay(&changed, |key| key.calibration);
    Ok(apply_calibration(cx, layers, author)?)
}

/// No policy reads the calibration, so the policy is not asked again.
fn apply_calibration(cx: &mut Context, layers: Layers, author: &str) -> Result<(), SettingsError> {
    let before = &cx.books().in_force;
    if layers != before.layers {
        let settings = validate_settings(cx.setup().mode, &layers, &cx.setup().rules, &cx.setup().wiring)?;
        let in_force = InForce { layers, settings, ..before.clone() };
        let change = SettingsChange::new(SettingsSource::Fleet, author.to_owned(), before, in_force);
        cx.write(Event::Settings(Box::new(change)));
    }
    Ok(())
}
