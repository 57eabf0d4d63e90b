//! The host's side of a policy's table. Linked and loaded plugins both go through it.

#![allow(unsafe_code)]

use std::sync::Arc;

use serde_json::Value;

use super::raw::{
    MAX_PARAMS, PolicyTable, RawParam, RawSettlement, RawState, RawTerms, RawValue, RawValues, Roomy, kind,
};
use super::{Cause, Context, Failure, Outcome, Policy, Settlement, Terms};
use crate::abi::{Code, EntryPoint, Identity, Message, PluginKind, checked, is_plugin_name, read_table};
use crate::grip::{Grip, Volts};
use crate::schema::{Field, Kind};
use crate::text::{clip, excerpt};

/// The longest sentence of odds or of help.
const MAX_SENTENCE_CHARS: usize = 400;

/// Parameters as the operator wrote them.
pub type Params = serde_json::Map<String, Value>;

/// Parameters that fit one plugin's description, with the defaults filled in.
#[derive(Clone, Debug)]
pub struct Values(RawValues);

/// A policy plugin that has passed the handshake. Calls run its code in this process, with no deadline.
#[derive(Clone, Debug)]
pub struct Plugin {
    identity: Identity,
    table: Arc<PolicyTable>,
    fields: Vec<Field>,
}

impl Plugin {
    /// # Safety
    /// `entry` is a plugin's entry point, whose code stays loaded for good and keeps the ABI's contract.
    pub unsafe fn new(entry: EntryPoint) -> Result<Self, String> {
        // SAFETY: passed on from the caller.
        let (identity, table) = unsafe { read_table(entry()) }.map_err(|error| error.to_string())?;
        Self::describe(identity, table)
    }

    /// The table that a plugin would export, for a policy that is compiled into this program.
    pub fn linked<P: Policy>() -> Result<Self, String> {
        let identity = Identity { kind: PluginKind::Policy, name: "linked".into(), version: "0".into() };
        Self::describe(identity, const { PolicyTable::of::<P>(c"linked", c"0") })
    }

    fn describe(identity: Identity, table: PolicyTable) -> Result<Self, String> {
        let mut fields = Vec::new();
        // One more than is allowed, so that too many are refused and not cut short.
        for index in 0..=MAX_PARAMS as u32 {
            let mut raw = Roomy::default();
            // SAFETY: the argument outlives the call.
            if unsafe { (table.param)(index, &mut raw) } == 0 {
                break;
            }
            fields.push(field(&raw.value)?);
        }
        check_fields(&fields)?;
        Ok(Self { identity, table: Arc::new(table), fields })
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Checks each parameter by itself. [`terms`](Self::terms) checks them together.
    pub fn values(&self, params: &Params) -> Result<Values, Failure> {
        if let Some(unknown) = params.keys().find(|name| self.fields.iter().all(|field| field.name != **name)) {
            let known: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let reason = format!("payout.{} is not a parameter of this policy; it has {known}", excerpt(unknown));
            return Err(Cause::Refused.because(reason));
        }
        let mut values = [RawValue::UNSET; MAX_PARAMS];
        for (field, raw) in self.fields.iter().zip(&mut values) {
            let Some(value) = params.get(&field.name).or(field.default.as_ref()) else { continue };
            field.kind.check(&format!("payout.{}", field.name), value).map_err(|why| Cause::Refused.because(why))?;
            *raw = match &field.kind {
                Kind::Flag => RawValue::integer((value == true).into()),
                Kind::Integer { .. } | Kind::Amount { .. } => RawValue::integer(value.as_u64().unwrap_or_default()),
                Kind::Number { .. } => RawValue::number(value.as_f64().unwrap_or_default()),
                Kind::Choice { options } => {
                    RawValue::integer(options.iter().take_while(|option| value != *option).count() as u64)
                }
            };
        }
        Ok(Values(values))
    }

    /// See [`Policy::terms`].
    pub fn terms(&self, values: &Values, price: u64) -> Result<Terms, Failure> {
        let mut raw = Roomy::<RawTerms>::default();
        // SAFETY: the arguments outlive the call.
        call(|error| unsafe { (self.table.terms)(&values.0, price, &mut raw, error) })?;
        let raw = raw.value;
        let target_ppm = (raw.has_target != 0).then_some(raw.target_ppm);
        Terms { odds: raw.odds.get(), needs_prize_sensor: raw.needs_prize_sensor != 0, target_ppm }.checked()
    }

    /// See [`Policy::decide`]. A grip out of range is an error.
    pub fn decide(&self, values: &Values, state: &[u8], context: &Context) -> Result<Grip, Failure> {
        let (state, context, mut grip) = (RawState::new(state)?, Roomy::new(*context), Roomy::<Grip>::default());
        // SAFETY: the arguments outlive the call.
        call(|error| unsafe { (self.table.decide)(&values.0, &state, &context, &mut grip, error) })?;
        let grip = grip.value;
        if !grip.is_in_range() {
            let reason = format!("it asked for {grip}, but a grip is {} to {}", Volts::MIN_GRIP, Volts::MAX_GRIP);
            return Err(Cause::GripOutOfRange.because(reason));
        }
        Ok(grip)
    }

    /// See [`Policy::settle`] and [`Policy::book`].
    pub fn settle(
        &self,
        values: &Values,
        state: &[u8],
        context: &Context,
        outcome: &Outcome,
    ) -> Result<Settlement, Failure> {
        let (context, outcome) = (Roomy::new(*context), Roomy::new(*outcome));
        let mut raw = Roomy::new(RawSettlement { state: RawState::new(state)?, charged: 1, target_unreachable: 0 });
        // SAFETY: the arguments outlive the call.
        call(|error| unsafe { (self.table.settle)(&values.0, &context, &outcome, &mut raw, error) })?;
        let RawSettlement { state, charged, target_unreachable } = raw.value;
        Ok(Settlement {
            state: state.get()?.to_vec(),
            charged: charged != 0,
            target_unreachable: target_unreachable != 0,
        })
    }
}

fn call(function: impl FnOnce(&mut Message) -> Code) -> Result<(), Failure> {
    // The ABI has one code for failure. These are the words that `abi::guard` gives a panic.
    let cause = |reason: &str| if reason.starts_with("the plugin panicked") { Cause::Crashed } else { Cause::Refused };
    checked(function).map_err(|reason| cause(&reason).because(reason))
}

fn field(raw: &RawParam) -> Result<Field, String> {
    let (name, RawParam { min, max, step, default, .. }) = (excerpt(&raw.name.get()), raw);
    let (kind, value) = match raw.kind {
        kind::FLAG => (Kind::Flag, Value::from(default.integer != 0)),
        kind::INTEGER => (Kind::Integer { min: min.integer, max: max.integer }, default.integer.into()),
        kind::AMOUNT => (Kind::Amount { min: min.integer, max: max.integer }, default.integer.into()),
        kind::NUMBER => (Kind::Number { min: min.number, max: max.number, step: *step }, default.number.into()),
        kind::CHOICE => {
            let options: Vec<_> = raw.options.get().split('|').map(excerpt).collect();
            let value = options.get(default.integer as usize).cloned().into();
            (Kind::Choice { options }, value)
        }
        unknown => return Err(format!("its parameter {name:?} is of an unknown kind ({unknown})")),
    };
    let help = clip(&raw.help.get(), MAX_SENTENCE_CHARS);
    Ok(Field { name, help, kind, default: (default.is_set != 0).then_some(value) })
}

/// Checks that a policy's description of its parameters is one that settings and the service menu can rely on.
pub fn check_fields(fields: &[Field]) -> Result<(), String> {
    if fields.len() > MAX_PARAMS {
        return Err(format!("it has more than {MAX_PARAMS} parameters"));
    }
    for (index, Field { name, help, kind, default }) in fields.iter().enumerate() {
        let this = format!("its parameter {:?}", excerpt(name));
        if !is_plugin_name(name) || name == "policy" || fields[..index].iter().any(|other| other.name == *name) {
            return Err(format!("{this} needs a name of its own: 1 to 32 of a-z, 0-9 and _, and not \"policy\""));
        }
        let is_sound = match kind {
            Kind::Flag => true,
            Kind::Integer { min, max } | Kind::Amount { min, max } => min <= max,
            Kind::Number { min, max, step } => (max - min + step).is_finite() && min <= max && *step > 0.0,
            Kind::Choice { options } => {
                !options.is_empty() && options.iter().all(|option| !option.is_empty() && *option == excerpt(option))
            }
        };
        if !is_sound {
            return Err(format!("{this} has an empty range, an empty option, or a step that is not above 0"));
        }
        if *help != clip(help, MAX_SENTENCE_CHARS) {
            return Err(format!("{this} has help that is not one short line"));
        }
        default.iter().try_for_each(|value| kind.check(&format!("the default of {this}"), value))?;
    }
    Ok(())
}

impl Terms {
    /// With odds that fit on a notice and in an entry.
    pub fn checked(self) -> Result<Self, Failure> {
        let odds = clip(self.odds.trim(), MAX_SENTENCE_CHARS);
        if odds.is_empty() {
            Err(Cause::Refused.because("it does not state its odds"))
        } else {
            Ok(Self { odds, ..self })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_description_that_a_menu_could_not_use_is_refused() {
        let check = |fields: Value| check_fields(&serde_json::from_value::<Vec<Field>>(fields).unwrap());
        let sound = json!({"name": "n", "help": "", "type": "number", "min": 1, "max": 2, "step": 1, "options": []});
        assert_eq!(check(json!([sound])), Ok(()));
        assert!(check(json!([sound, sound])).is_err());
        let flaws = json!({"name": "policy", "help": "a\nb", "type": "choice", "min": 3, "step": 0, "default": 3});
        for (key, value) in flaws.as_object().unwrap() {
            let mut flawed = sound.clone();
            flawed[key] = value.clone();
            assert!(check(json!([flawed])).is_err(), "{flawed}");
        }
    }
}
