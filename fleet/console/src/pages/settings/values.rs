//! A setting's value as text, both ways. Money is in major units.

use std::collections::HashMap;

use clawfleet_hub::control::settings::Difference;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::schema::{Field, Kind};
use clawfleet_protocol::settings::{Bundle, Key, Payout, Shape};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::form::{decimal, narrow};
use crate::request::UserRequest;
use crate::{Language, format, tr, words};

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
    let amount = |text: &str| currency.parse_major(&decimal(text)).ok();
    match shape {
        Shape::Simple(kind) => match kind {
            Kind::Flag => text.parse::<bool>().ok().map(Value::from),
            Kind::Integer { .. } => narrow(text).parse::<u64>().ok().map(Value::from),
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
            let text = narrow(text).replace(", ", ";");
            let bundles = text.split(';').filter(|part| !matches!(part.trim(), "" | "0")).map(bundle);
            let value = json!(bundles.collect::<Option<Vec<_>>>()?);
            Key::find("pricing.bundles")?.check(&value).ok().map(|()| value)
        }
        Shape::Payout => None,
    }
}

/// What [`read`] takes.
#[rustfmt::skip]
pub fn allowed(to: Language, shape: &Shape, currency: Currency) -> String {
    match shape {
        Shape::Simple(Kind::Integer { min, max }) => tr!(to, "Enter a whole number from {min} to {max}.", "请输入 {min} 到 {max} 的整数。", "請輸入 {min} 到 {max} 的整數。"),
        Shape::Simple(Kind::Number { min, max, .. }) => tr!(to, "Enter a number from {min} to {max}.", "请输入 {min} 到 {max} 的数字。", "請輸入 {min} 到 {max} 的數字。"),
        Shape::Simple(Kind::Amount { min, max }) => {
            let [min, max, example] = [*min, *max, 1250].map(|amount| currency.major(Amount(amount)));
            tr!(to, "Enter {min} to {max} {currency}, written as {example}.", "请输入 {min} 到 {max} {currency}，例如 {example}。", "請輸入 {min} 到 {max} {currency}，例如 {example}。")
        }
        Shape::Currency => tr!(to, "Enter a currency's code, such as USD or TWD.", "请输入币种代码，例如 CNY 或 USD。", "請輸入幣別代碼，例如 TWD 或 USD。"),
        Shape::Bundles => {
            let most = Bundle::MAX_COUNT;
            tr!(to, "Write up to {most} as amount = games, such as 5 = 6; 10 = 13. 0 is none.", "最多 {most} 个，格式为“金额 = 局数”，例如“5 = 6; 10 = 13”；0 表示没有。", "最多 {most} 組，格式為「金額 = 局數」，例如「50 = 6; 100 = 13」；0 表示沒有。")
        }
        Shape::Simple(Kind::Flag | Kind::Choice { .. }) | Shape::Payout => tr!(to, "Choose one from the list.", "请从列表中选择。", "請從清單中選擇。"),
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
        let v = self.v;
        let change = differences.iter().find(|difference| difference.key == "pricing.currency");
        let named = |value: Option<&Value>| Currency::deserialize(value?).ok();
        let (old, new) = change.map_or((None, None), |change| (named(change.from.as_ref()), named(change.to.as_ref())));
        html! {
            ul.differences {
                @for Difference { key, from, to } in differences {
                    li {
                        (words::setting(v.language, key).map_or_else(|| key.clone(), |label| label.name)) (v.language.pick([": ", "：", "："]))
                        @if let Some(from) = from { del { (self.value(target, key, from, old)) } " → " }
                        ins {
                            @if let Some(to) = to { (self.value(target, key, to, new)) }
                            @else { (tr!(v, "no longer set here", "不再单独设置", "不再個別設定")) }
                        }
                    }
                }
            }
        }
    }

    pub fn value(&mut self, target: &str, key: &str, value: &Value, currency: Option<Currency>) -> String {
        let language = self.v.language;
        let unit = words::setting(language, key).map(|label| label.unit).unwrap_or_default();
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
                if told.is_empty() { tr!(language, "None", "无", "無") } else { told }
            }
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
                Some(tr!(
                    language,
                    "{wins} strong in {games}",
                    "每 {games} 局强抓 {wins} 次",
                    "每 {games} 局強爪 {wins} 次"
                ))
            }
            ("feedback", Some(games), Some(wins)) => Some(tr!(
                language,
                "{wins} won in {games}",
                "每 {games} 局出奖 {wins} 个",
                "每 {games} 局出貨 {wins} 個"
            )),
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
        let (name, told) = (words::policy(language, policy).0, told.join(language.pick([", ", "，", "，"])));
        if told.is_empty() {
            name
        } else {
            tr!(language, "{name} ({told})", "{name}（{told}）", "{name}（{told}）")
        }
    }

    fn simple(&mut self, target: &str, kind: &Kind, value: &Value, unit: &str, currency: Option<Currency>) -> String {
        match (kind, value.as_u64()) {
            (Kind::Amount { .. }, Some(amount)) => self.money(target, Amount(amount), currency),
            _ => format!("{} {unit}", plain(self.v.language, value)).trim_end().to_owned(),
        }
    }

    fn money(&mut self, target: &str, amount: Amount, currency: Option<Currency>) -> String {
        let v = self.v;
        let only = || match super::currencies(v, &target.parse().ok()?).as_slice() {
            [only] => Some(*only),
            _ => None,
        };
        match currency.or_else(|| *self.currencies.entry(target.to_owned()).or_insert_with(only)) {
            Some(currency) => format::money_text(amount, currency),
            None => tr!(v, "{amount} in minor units", "{amount}（最小货币单位）", "{amount}（最小貨幣單位）"),
        }
    }
}

fn plain(language: Language, value: &Value) -> String {
    let text = value.as_str().map(str::to_owned).or_else(|| Some(value.as_f64()?.to_string()));
    words::option(language, &text.unwrap_or_else(|| value.to_string()))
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
        for refused in ["1.005", "1,000", "0", "-1", "1e2"] {
            assert_eq!(read("pricing.price", refused, "USD"), None, "{refused}");
        }
        assert_eq!(read("grip.weak_volts", "NaN", "USD"), None);
    }
}
