//! Choosing a value with the minus and plus keys.

use clawfleet_plugin::schema::Kind;
use clawfleet_protocol::money::{Amount, Currency};
use serde_json::Value;

/// A held key moves ten times as far after each this many repeats.
const REPEATS_PER_TENFOLD: u32 = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct ValueEditor {
    pub key: String,
    pub kind: Kind,
    /// `None` while the key is unset.
    pub value: Option<Value>,
}

impl ValueEditor {
    /// One step up or down, or a larger one if the key has been held for `repeats`.
    pub fn step(&mut self, up: bool, repeats: u32) {
        let stride = 10_u64.pow((repeats / REPEATS_PER_TENFOLD).min(8));
        let value = self.value.as_ref();
        self.value = Some(match &self.kind {
            Kind::Flag => Value::Bool(value != Some(&Value::Bool(true))),
            Kind::Integer { min, max } | Kind::Amount { min, max } => {
                // Large strides land on round numbers.
                let moved = |number: u64| match up {
                    true => (number / stride).saturating_add(1).saturating_mul(stride),
                    false => number.div_ceil(stride).saturating_sub(1) * stride,
                };
                value.and_then(Value::as_u64).map_or(*min, moved).min(*max).max(*min).into()
            }
            Kind::Number { min, max, step } => {
                let moved = |number: f64| ((number / step).round() + if up { 1.0 } else { -1.0 }) * step;
                // Rounded, so that three steps of 0.1 are 0.3.
                let number = (value.and_then(Value::as_f64).map_or(*min, moved) * 1e6).round() / 1e6;
                number.min(*max).max(*min).into()
            }
            Kind::Choice { options } => {
                let current = options.iter().position(|option| value.and_then(Value::as_str) == Some(option));
                let next = current.map_or(0, |index| cycle(index, options.len(), up));
                options.get(next).cloned().unwrap_or_default().into()
            }
        });
    }

    pub fn text(&self, currency: Currency) -> String {
        match (&self.kind, &self.value) {
            (_, None) => "----".to_owned(),
            (_, Some(Value::Bool(on))) => if *on { "on" } else { "oFF" }.to_owned(),
            (_, Some(Value::String(choice))) => choice.clone(),
            (Kind::Amount { .. }, Some(amount)) => currency.major(Amount(amount.as_u64().unwrap_or(0))),
            (_, Some(number)) => number.as_f64().map_or_else(String::new, |number| number.to_string()),
        }
    }
}

/// The next or the previous of `count` places. The first place follows the last.
pub fn cycle(index: usize, count: usize, up: bool) -> usize {
    (index + if up { 1 } else { count.saturating_sub(1) }) % count.max(1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stepped(kind: Kind, from: Value, steps: impl IntoIterator<Item = (bool, u32)>) -> Value {
        let mut editor = ValueEditor { key: String::new(), kind, value: Some(from) };
        steps.into_iter().for_each(|(up, repeats)| editor.step(up, repeats));
        editor.value.unwrap()
    }

    #[test]
    fn a_held_key_speeds_up_and_stops_at_the_end_of_the_range() {
        let kind = || Kind::Amount { min: 1, max: 5000 };
        assert_eq!(stepped(kind(), json!(100), (0..25).map(|repeats| (true, repeats))), json!(170));
        assert_eq!(stepped(kind(), json!(100), (0..200).map(|repeats| (true, repeats))), json!(5000));
        assert_eq!(stepped(kind(), json!(100), (0..200).map(|repeats| (false, repeats))), json!(1));
    }

    #[test]
    fn decimal_steps_do_not_drift() {
        assert_eq!(stepped(Kind::Number { min: 0.0, max: 1.0, step: 0.1 }, json!(0), [(true, 0); 3]), json!(0.3));
    }
}
