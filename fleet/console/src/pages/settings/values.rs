//! A setting's value as text, both ways. Money is in major units.

use std::collections::HashMap;

use clawfleet_hub::control::settings::{Config, Difference};
use clawfleet_language::{Language, Message, message, t};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::schema::{Field, Kind};
use clawfleet_protocol::settings::{Bundle, Key, Payout, Shape};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::form::{self, decimal, narrow};
use crate::request::UserRequest;
use crate::{format, words};

/// As a field holds it.
pub fn write(shape: &Shape, value: &Value, currency: Currency) -> String {
    match (shape, value) {
        (_, Value::String(text)) => text.clone(),
        (Shape::Simple(Kind::Amount { .. }), _) => currency.major(Amount(value.as_u64().unwrap_or(0))),
        (Shape::Simple(Kind::Number { .. }), _) => value.as_f64().unwrap_or(0.0).to_string(),
        (Shape::Bundles, _) => {
            let bundles = Vec::<Bundle>::deserialize(value).unwrap_or_default().into_iter();
            bundles
                .map(|Bundle { pay, plays }| format!("{} = {plays}", currency.major(pay)))
                .collect::<Vec<_>>()
                .join("; ")
        }
        _ => value.to_string(),
    }
}

/// What was typed, if it is within the shape's range.
pub fn read(shape: &Shape, text: &str, currency: Currency) -> Option<Value> {
    let amount = |text: &str| form::amount(text, currency);
    match shape {
        Shape::Simple(kind) => match kind {
            Kind::Flag => text.parse::<bool>().ok().map(Value::from),
            Kind::Integer { .. } => form::ungrouped(text).parse::<u64>().ok().map(Value::from),
            Kind::Amount { .. } => amount(text).map(|amount| json!(amount)),
            // A whole number is stored as one, so that it equals what a cabinet reports.
            Kind::Number { .. } => (decimal(text).parse::<u64>().ok().map(Value::from))
                .or_else(|| decimal(text).parse::<f64>().ok().map(Value::from)),
            Kind::Choice { .. } => Some(text.into()),
        }
        .filter(|value| kind.check("", value).is_ok()),
        Shape::Currency => narrow(text).to_uppercase().parse::<Currency>().ok().map(|currency| json!(currency)),
        Shape::Bundles => {
            let bundle = |text: &str| {
                let (pay, plays) = text.split_once('=')?;
                Some(Bundle { pay: amount(pay)?, plays: plays.trim().parse().ok()? })
            };
            // A comma between digits belongs to a number. Any other one ends a bundle.
            let text = narrow(text).replace('、', ";").replace(", ", ";");
            let text = ["games", "game", "局"]
                .iter()
                .fold(text, |text, unit| text.replace(&format!("{unit},"), ";").replace(unit, ""));
            let bundles = text.split(';').filter(|part| !matches!(part.trim(), "" | "0")).map(bundle);
            let value = json!(bundles.collect::<Option<Vec<_>>>()?);
            Key::find("pricing.bundles")?.check(&value).ok().map(|()| value)
        }
        Shape::Payout => None,
    }
}

/// What [`read`] takes.
pub fn allowed(shape: &Shape, currency: Currency) -> Message {
    match shape {
        Shape::Simple(Kind::Integer { min, max }) => message!("settings-enter-whole-number-from", min, max),
        Shape::Simple(Kind::Number { min, max, .. }) => message!("settings-enter-number-from-min", min, max),
        Shape::Simple(Kind::Amount { min, max }) => {
            let [min, max, example] = [*min, *max, 1250].map(|amount| currency.major(Amount(amount)));
            message!("settings-enter-min-to-max", min, max, currency, example)
        }

        Shape::Bundles => {
            let most = Bundle::MAX_COUNT;
            message!("settings-write-up-to-most", most)
        }
        Shape::Simple(Kind::Flag | Kind::Choice { .. }) | Shape::Currency | Shape::Payout => {
            message!("common-choose-one-from-list")
        }
    }
}

/// Puts values into words. It asks for each target's currency only once, and only if there is money to show.
#[derive(Debug)]
pub struct ValueFormatter<'a> {
    v: &'a UserRequest,
    policies: Vec<(String, Vec<Field>)>,
    currencies: HashMap<String, Option<Currency>>,
}

impl<'a> ValueFormatter<'a> {
    pub fn new(v: &'a UserRequest) -> Self {
        Self {
            v,
            policies: v.hub().bundled().map(|bundled| bundled.policies()).unwrap_or_default(),
            currencies: HashMap::new(),
        }
    }

    /// A list of `from → to`, for a change to `target`.
    pub fn differences(&mut self, target: &str, differences: &[Difference]) -> Markup {
        self.differences_with(target, differences, &Config::default())
    }

    /// `results` has the value that a key falls back to, for those that are no longer set.
    pub fn differences_with(&mut self, target: &str, differences: &[Difference], results: &Config) -> Markup {
        let v = self.v;
        let change = differences.iter().find(|difference| difference.key == "pricing.currency");
        let named = |value: Option<&Value>| Currency::deserialize(value?).ok();
        let (old, new) = change.map_or((None, None), |change| (named(change.from.as_ref()), named(change.to.as_ref())));
        html! {
            ul.differences {
                @for Difference { key, from, to } in differences {
                    li {
                        (t!(v, "common-label", label = self.label(key)))
                        @if let Some(from) = from { del { (self.value(target, key, from, old)) } " → " }
                        ins {
                            @if let Some(to) = to { (self.value(target, key, to, new)) }
                            @else if let Some(result) = results.0.get(key) {
                                (t!(v, "settings-value-cabinets-own-value", value = self.value(target, key, result, new)))
                            }
                            @else { (t!(v, "settings-no-longer-set-here")) }
                        }
                    }
                }
            }
        }
    }

    /// The label of a key. The command line can also set one parameter of the policy, as `payout.games`.
    fn label(&self, key: &str) -> String {
        let Some(name) = key.strip_prefix("payout.") else { return words::setting(self.v.language, key).name };
        let mut fields =
            self.policies.iter().flat_map(|(policy, fields)| fields.iter().map(move |field| (policy, field)));
        match fields.find(|(_, field)| field.name == name) {
            Some((policy, field)) => words::parameter(self.v.language, policy, field).name,
            None if name == "policy" => words::setting(self.v.language, "payout").name,
            None => key.to_owned(),
        }
    }

    pub fn value(&mut self, target: &str, key: &str, value: &Value, currency: Option<Currency>) -> String {
        let language = self.v.language;
        let unit = words::setting(language, key).unit;
        match Key::find(key).map(|key| &key.shape) {
            Some(Shape::Simple(kind)) => self.simple(target, kind, value, &unit, currency),
            Some(Shape::Payout) => Payout::deserialize(value)
                .map_or_else(|_| value.to_string(), |payout| self.payout(target, &payout, currency)),
            Some(Shape::Bundles) => {
                let bundles = Vec::<Bundle>::deserialize(value).unwrap_or_default().into_iter();
                let tell = |Bundle { pay, plays }| {
                    format!("{} = {}", self.money(target, pay, currency), format::games(language, plays))
                };
                let told = bundles.map(tell).collect::<Vec<_>>().join("; ");
                if told.is_empty() { t!(language, "settings-none") } else { told }
            }
            _ if key == "payout.policy" => words::name(language, "policy", value.as_str().unwrap_or_default()),
            _ => value["hash"].as_str().map_or_else(|| plain(language, value), |hash| hash.chars().take(12).collect()),
        }
    }

    fn payout(&mut self, target: &str, Payout { policy, params }: &Payout, currency: Option<Currency>) -> String {
        let language = self.v.language;
        let fields =
            self.policies.iter().find(|(name, _)| name == policy).map(|(_, fields)| fields.clone()).unwrap_or_default();
        let count = |name| params.get(name).and_then(Value::as_u64);
        let odds = match (policy.as_str(), count("games"), count("wins")) {
            ("fixed", Some(games), wins @ None) | ("random", Some(games), wins @ Some(_)) => {
                let wins = wins.unwrap_or(1);
                Some(t!(language, "settings-wins-strong-in-games", wins, games))
            }
            ("feedback", Some(games), Some(wins)) => Some(t!(language, "settings-wins-won-in-games", wins, games)),
            _ => None,
        };
        let mut told = Vec::from_iter(odds.clone());
        for (name, value) in
            params.iter().filter(|(name, _)| odds.is_none() || !["games", "wins"].contains(&name.as_str()))
        {
            match fields.iter().find(|field| field.name == *name) {
                Some(field)
                    if field.default.as_ref() == Some(value) && (*value == false || value.as_f64() == Some(0.0)) => {}
                Some(field) => {
                    let label = words::parameter(language, policy, field);
                    told.push(format!(
                        "{} {}",
                        label.name.to_lowercase(),
                        self.simple(target, &field.kind, value, &label.unit, currency)
                    ));
                }
                None => told.push(format!("{name} {}", plain(language, value))),
            }
        }
        let (name, told) = (words::policy(language, policy).0, language.list(&told));
        if told.is_empty() { name } else { t!(language, "settings-name-told", name, told) }
    }

    fn simple(&mut self, target: &str, kind: &Kind, value: &Value, unit: &str, currency: Option<Currency>) -> String {
        match (kind, value.as_u64()) {
            (Kind::Amount { .. }, Some(amount)) => self.money(target, Amount(amount), currency),
            _ => format!("{} {unit}", plain(self.v.language, value)).trim_end().to_owned(),
        }
    }

    pub fn money(&mut self, target: &str, amount: Amount, currency: Option<Currency>) -> String {
        let v = self.v;
        let only = || match super::currencies(v, &target.parse().ok()?).as_slice() {
            [only] => Some(*only),
            _ => None,
        };
        match currency.or_else(|| *self.currencies.entry(target.to_owned()).or_insert_with(only)) {
            Some(currency) => format::money_text(amount, currency),
            None => t!(v, "settings-amount-in-currencys-smallest", amount = amount.0),
        }
    }
}

fn plain(language: Language, value: &Value) -> String {
    let text = value.as_str().map(str::to_owned).or_else(|| Some(value.as_f64()?.to_string()));
    words::name(language, "option", &text.unwrap_or_else(|| value.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_typed_in_major_units_and_never_rounded() {
        let read = |key, text, code: &str| read(&Key::find(key).unwrap().shape, text, code.parse().unwrap());
        assert_eq!(read("pricing.price", "1,5", "EUR"), Some(json!(150)));
        assert_eq!(read("pricing.price", "１００", "JPY"), Some(json!(100)));
        assert_eq!(
            read("pricing.bundles", "5 = 6；10.50=13", "USD"),
            Some(json!([{"pay": 500, "plays": 6}, {"pay": 1050, "plays": 13}]))
        );
        assert_eq!(read("pricing.bundles", "0", "USD"), Some(json!([])));
        assert_eq!(
            read("pricing.bundles", "1,000.00 USD = 7 games; 5 = 2局", "USD"),
            Some(json!([{"pay": 100_000, "plays": 7}, {"pay": 500, "plays": 2}]))
        );
        for text in ["5 = 7 局，10 = 15 局", "5.00 USD = 7 局、10 = 15", "5 = 7 games,10 = 15 games", "5=7, 10=15;"]
        {
            let both = json!([{"pay": 500, "plays": 7}, {"pay": 1000, "plays": 15}]);
            assert_eq!(read("pricing.bundles", text, "USD"), Some(both), "{text}");
        }
        for refused in ["5 = 7 10 = 15", "5=7,10=15", "5 = 7 games and 10 = 15", "5 = 7 or 8"] {
            assert_eq!(read("pricing.bundles", refused, "USD"), None, "{refused}");
        }
        for refused in ["1.005", "1,000", "0", "-1", "1e2"] {
            assert_eq!(read("pricing.price", refused, "USD"), None, "{refused}");
        }
        assert_eq!(read("grip.weak_volts", "NaN", "USD"), None);
    }
}
