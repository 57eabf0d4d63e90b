//! The fields of the settings form for one target, and the change that they make.
//!
//! Each field comes with what it held when the form was made, and only those that differ from that are sent. A form
//! that was left open therefore cannot undo what somebody else has changed since, and it stops where both have changed
//! the same value.

use clawfleet_hub::control::settings::schedule::Schedule;
use clawfleet_language::message;
use clawfleet_protocol::mode::Mode;
use std::collections::BTreeMap;

use clawfleet_hub::control::settings::{GetSettings, Sourced, is_for_board, is_for_owners};
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result};
use clawfleet_protocol::message::Reported;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::schema::Kind;
use clawfleet_protocol::settings::{Shape, keys};
use serde::Deserialize;
use serde_json::{Value, json};

use super::values;
use crate::form::{decimal, narrow};
use crate::parts;
use crate::request::{UserRequest, WAS};
use crate::words::{self, Label};

pub const POLICY: &str = "payout";
const CURRENCY: &str = "pricing.currency";
const LOCKS: [&str; 5] = ["payout", "pricing", "guarantee", "grip", "money"];

/// One field.
#[derive(Debug)]
pub struct Slot {
    /// A key, or `payout.POLICY.PARAMETER`.
    pub name: String,
    pub label: Label,
    pub shape: Shape,
    pub text: String,
    pub is_guarded: bool,
}

impl Slot {
    pub fn is_money(&self) -> bool {
        matches!(self.shape, Shape::Bundles | Shape::Simple(Kind::Amount { .. }))
    }

    /// Removes a typed `%`. In a field whose maximum is 1, `25%` becomes `25e-2`, which is 0.25.
    fn without_percent_sign(&self, text: String) -> String {
        match (narrow(&text).strip_suffix('%').map(str::trim), &self.shape) {
            (Some(number), _) if self.label.unit == "%" => number.to_owned(),
            (Some(number), Shape::Simple(Kind::Number { max, .. })) if *max == 1.0 => format!("{}e-2", decimal(number)),
            _ => text,
        }
    }
}

#[derive(Debug)]
pub struct Draft {
    pub target: Target,
    /// What the office sets, and in which layer.
    pub office: BTreeMap<String, Sourced>,
    /// Only for one cabinet.
    pub reported: Option<Reported>,
    /// Those that the target's cabinets take.
    pub currencies: Vec<Currency>,
    /// The one that amounts are shown in.
    pub currency: Currency,
    pub slots: Vec<Slot>,
    /// Those that are in force now for any of its cabinets.
    pub schedules: Vec<Schedule>,
    /// Empty if each cabinet has its own.
    pub policy: String,
    pub policies: Vec<(String, Vec<Slot>)>,
}

#[derive(Debug, Default)]
pub struct Edits {
    pub set: BTreeMap<String, Value>,
    pub unset: Vec<String>,
}

pub fn reported(v: &UserRequest, cabinet: &str) -> Result<Option<Reported>> {
    Ok(v.run(GetCabinet { cabinet: cabinet.to_owned() })?
        .reported
        .and_then(|message| Reported::deserialize(message).ok()))
}

impl Draft {
    pub fn load(v: &UserRequest) -> Result<Self> {
        let target: Target = v.target()?;
        let office = if matches!(target, Target::Tag(_)) {
            BTreeMap::new()
        } else {
            v.run(GetSettings { target: target.clone() })?
        };
        let reported = if let Target::Cabinet(id) = &target { reported(v, id.as_str())? } else { None };
        let value =
            |key: &str| office.get(key).map(|set| set.value.clone()).or_else(|| reported.as_ref()?.settings.get(key));
        let currencies = super::currencies(v, &target);
        let set_here = value(CURRENCY).and_then(|code| Currency::deserialize(code).ok());
        let currency = set_here.or(currencies.first().copied()).unwrap_or_default();
        let slot = |name: String, label, shape, value: Option<Value>, is_guarded| {
            let text = value.map(|value| values::write(&shape, &value, currency)).unwrap_or_default();
            Slot { name, label, shape, text, is_guarded }
        };

        let mode = reported.as_ref().map(|reported| reported.mode);
        let is_used = |key: &str| match mode {
            Some(Mode::Monitor) => !is_for_board(key),
            mode => mode.is_none_or(|mode| mode.uses_setting(key)),
        };
        let settings = keys().iter().filter(|key| !key.calibration && key.shape != Shape::Payout);
        let locks = LOCKS.map(|group| (format!("locked.{group}"), Shape::Simple(Kind::Flag), true));
        let slots = (settings.map(|key| (key.name.clone(), key.shape.clone(), key.guarded)).chain(locks))
            .filter(|(key, ..)| is_used(key) && (!v.is_owner() || is_for_owners(key)))
            .map(|(key, shape, guarded)| {
                slot(key.clone(), words::setting(v.language, &key), shape, value(&key), guarded)
            })
            .collect();

        let payout = value(POLICY).unwrap_or_default();
        let policy = payout["policy"].as_str().unwrap_or_default().to_owned();
        let mut known = v.hub().bundled().map(|bundled| bundled.policies()).unwrap_or_default();
        if let Some(Reported { settings, fields, .. }) =
            reported.as_ref().filter(|reported| !reported.fields.is_empty())
        {
            known.retain(|(name, _)| *name != settings.payout.policy);
            known.push((settings.payout.policy.clone(), fields.clone()));
        }
        if !policy.is_empty() && known.iter().all(|(name, _)| *name != policy) {
            known.push((policy.clone(), Vec::new()));
        }
        known.retain(|_| is_used(POLICY));
        let mut policies = Vec::new();
        for (name, fields) in known {
            let parameters = fields.into_iter().map(|field| {
                let value = payout.get(&field.name).filter(|_| name == policy).or(field.default.as_ref()).cloned();
                let label = words::parameter(v.language, &name, &field);
                slot(format!("{POLICY}.{name}.{}", field.name), label, Shape::Simple(field.kind), value, true)
            });
            let parameters = parameters.collect();
            policies.push((name, parameters));
        }
        Ok(Self {
            schedules: super::schedules::in_force(v, &target)?,
            target,
            office,
            reported,
            currencies,
            currency,
            slots,
            policy,
            policies,
        })
    }

    /// The fields that a preview must pass on: those that were changed, and those that a change may have to be read with.
    pub fn carried<'a>(&self, v: &'a UserRequest) -> Vec<(&'a str, &'a str)> {
        let chosen = format!("{POLICY}.{}.", v.form.text(POLICY));
        let is_needed = |slot: &Slot| slot.is_money() || v.is_touched(&slot.name, &slot.text);
        let is_carried = |name: &str| {
            name == "target"
                || name == POLICY
                || name.starts_with(&chosen)
                || self.slots.iter().any(|slot| slot.name == name && is_needed(slot))
        };
        let fields = v.form.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        fields.filter(|(name, _)| is_carried(name.trim_start_matches(WAS))).collect()
    }

    /// What the form that was sent asks for.
    pub fn edits(&self, v: &UserRequest) -> Result<Edits> {
        let is_touched = |slot: &Slot| v.is_touched(&slot.name, &slot.text);
        let has_new_currency = self.slots.iter().any(|slot| slot.name == CURRENCY && is_touched(slot));
        let currency = if has_new_currency { v.currency(CURRENCY)?.unwrap_or(self.currency) } else { self.currency };
        // With other decimals, an amount that still reads the same is another number of minor units.
        let is_rescaled = |slot: &Slot| {
            slot.is_money() && currency.decimals() != self.currency.decimals() && v.form.given(&slot.name).is_some()
        };
        let is_changed = |slot: &Slot| is_touched(slot) || is_rescaled(slot);
        let is_mixed = self.currencies.len() > 1 && !has_new_currency;
        let read = |slot: &Slot| {
            let text = if is_changed(slot) { v.form.text(&slot.name) } else { slot.text.clone() };
            if text.is_empty() {
                return Ok(None);
            }
            if slot.is_money() && is_mixed {
                return Err(Error::invalid(&slot.name, message!("settings-cabinets-take-different-currencies")));
            }
            let value = values::read(&slot.shape, &slot.without_percent_sign(text), currency);
            value.map(Some).ok_or_else(|| Error::invalid(&slot.name, values::allowed(&slot.shape, currency)))
        };

        let mut edits = Edits::default();
        for slot in self.slots.iter().filter(|slot| is_changed(slot)) {
            let value = read(slot)?;
            if value != values::read(&slot.shape, &slot.text, self.currency) {
                v.require_unchanged(&slot.name, &slot.text)?;
            }
            match value {
                Some(value) => _ = edits.set.insert(slot.name.clone(), value),
                None => edits.unset.push(slot.name.clone()),
            }
        }
        let (chosen, is_switched) = (v.form.raw(POLICY).unwrap_or(&self.policy), v.is_touched(POLICY, &self.policy));
        match self.policies.iter().find(|(name, _)| name == chosen) {
            Some((_, slots)) if is_switched || slots.iter().any(is_changed) => {
                // A policy and its parameters are one setting, and each parameter changes what the others mean.
                v.require_unchanged(POLICY, &self.policy)?;
                let mut payout = json!({"policy": chosen});
                for slot in slots {
                    v.require_unchanged(&slot.name, &slot.text)?;
                    if let (Some(value), Some(name)) =
                        (read(slot)?, slot.name.strip_prefix(&format!("{POLICY}.{chosen}.")))
                    {
                        payout[name] = value;
                    }
                }
                edits.set.insert(POLICY.to_owned(), payout);
            }
            None if is_switched && chosen.is_empty() => {
                v.require_unchanged(POLICY, &self.policy)?;
                edits.unset.push(POLICY.to_owned());
            }
            None if is_switched => return Err(Error::invalid(POLICY, values::allowed(&Shape::Payout, currency))),
            _ => {}
        }
        if edits.set.is_empty() && edits.unset.is_empty() { Err(parts::nothing_changed()) } else { Ok(edits) }
    }
}
