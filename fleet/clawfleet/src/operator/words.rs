//! Times, money and settings, as people type them and read them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use clawfleet_hub::control::settings::Difference;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::schema::Kind;
use clawfleet_protocol::settings::{Key, Shape};
use clawfleet_protocol::text::excerpt;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The amounts that lie inside a setting's value.
const INNER_AMOUNTS: [&str; 2] = ["pricing.bundles.pay", "payout.prize_cost"];
/// The digits of a hash that are shown.
pub const HASH_DIGITS: usize = 12;
/// Names beyond this many are only counted.
const MAX_NAMED: usize = 12;

/// By this machine's clock.
pub fn time(ms: i64) -> String {
    let show = |time: Timestamp| time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string();
    Timestamp::from_millisecond(ms).map_or_else(|_| ms.to_string(), show)
}

/// A time that was typed by this machine's clock.
pub fn time_ms(typed: Option<DateTime>) -> Result<Option<i64>> {
    let time =
        typed.map(|typed| TimeZone::system().to_timestamp(typed)).transpose().context("there is no such time")?;
    Ok(time.map(Timestamp::as_millisecond))
}

/// Reads `90`, `90s`, `10m`, `2h` or `7d`.
pub fn seconds(text: &str) -> Result<u32, String> {
    let (number, unit) = text.split_at(text.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match unit.trim() {
        "" | "s" => Some(1),
        "m" | "min" => Some(60),
        "h" => Some(60 * 60),
        "d" => Some(24 * 60 * 60),
        _ => None,
    };
    let seconds = unit.and_then(|unit| number.parse::<u32>().ok()?.checked_mul(unit));
    seconds.ok_or_else(|| "write a length of time as 90s, 10m, 2h or 7d".to_owned())
}

/// One of the API's states, as `in sync`.
pub fn word(state: impl Serialize) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().replace('_', " ")
}

/// Reads what [`word`] shows, or the API's own spelling.
pub fn state<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(text.replace([' ', '-'], "_").into())
        .map_err(|error| error.to_string().replace("variant", "state"))
}

/// The first few, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Those that somebody may see.
pub fn sites(sites: Option<&[String]>) -> String {
    sites.map_or_else(|| "all".to_owned(), |sites| sites.join(", "))
}

/// Their owner, or else their sites.
pub fn reach(sites: Option<&[String]>, owner: Option<&str>) -> String {
    owner.map_or_else(|| self::sites(sites), |owner| format!("the cabinets of {owner}"))
}

pub fn money(code: &str, amount: Amount) -> String {
    code.parse::<Currency>().map_or_else(|_| format!("{amount} minor units of {code}"), |known| known.format(amount))
}

/// Each currency by itself.
pub fn takings(takings: &BTreeMap<String, Amount>) -> String {
    let amounts: Vec<_> = takings.iter().map(|(code, amount)| money(code, *amount)).collect();
    if amounts.is_empty() { "0".to_owned() } else { amounts.join(", ") }
}

fn is_amount(key: &str) -> bool {
    INNER_AMOUNTS.contains(&key)
        || Key::find(key).is_some_and(|key| matches!(key.shape, Shape::Simple(Kind::Amount { .. })))
}

/// A setting's value as it would be typed. An amount has beside it what it comes to in each of `currencies`.
pub fn value(key: &str, shown: &Value, currencies: &[Currency]) -> String {
    match (shown, shown.as_u64()) {
        (_, Some(amount)) if is_amount(key) && !currencies.is_empty() => {
            let amounts: Vec<_> = currencies.iter().map(|currency| currency.format(Amount(amount))).collect();
            format!("{amount} ({})", amounts.join(" or "))
        }
        (Value::Null, _) => "unset".to_owned(),
        (Value::Array(items), _) => {
            format!("[{}]", items.iter().map(|item| value(key, item, currencies)).collect::<Vec<_>>().join(", "))
        }
        (Value::Object(_), _) if key.starts_with("plugin.") => {
            shown["hash"].as_str().unwrap_or_default().chars().take(HASH_DIGITS).collect()
        }
        (Value::Object(fields), _) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| *name != "policy");
            let field = |(name, inner): (&String, _)| {
                format!("{name} = {}", value(&format!("{key}.{name}"), inner, currencies))
            };
            format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => shown.to_string(),
    }
}

/// A line for each key, as `pricing.price: 100 (1.00 USD) -> 150 (1.50 USD)`.
pub fn differences(differences: &[Difference], currencies: &[Currency]) -> Vec<String> {
    let change = differences.iter().find(|difference| difference.key == "pricing.currency");
    let side = |key: &str, side: &Option<Value>, currency: Option<&Value>| {
        let own = currency.and_then(|code| code.as_str()?.parse().ok());
        let currencies = if own.is_some() { own.as_slice() } else { currencies };
        value(key, side.as_ref().unwrap_or(&Value::Null), currencies)
    };
    let line = |Difference { key, from, to }: &Difference| {
        let from = side(key, from, change.and_then(|change| change.from.as_ref()));
        format!("{key}: {from} -> {}", side(key, to, change.and_then(|change| change.to.as_ref())))
    };
    differences.iter().map(line).collect()
}

/// `KEY=VALUE`, where the value is TOML or a bare word.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (key, typed) = text.split_once('=').ok_or("write KEY=VALUE, with no space around the =")?;
    let key = key.trim();
    // A hash may be all digits, or look like 12e345.
    if key.starts_with("plugin.") {
        return Ok((key.to_owned(), typed.trim().trim_matches(['"', '\'']).into()));
    }
    match cabinetd::assignment(text) {
        Ok((key, value)) => check_amounts(&key, &value).map(|()| (key, value)),
        Err(_) if is_amount(key) => Err(not_minor_units(key, typed)),
        Err(reason) => Err(reason),
    }
}

fn check_amounts(key: &str, value: &Value) -> Result<(), String> {
    match value {
        Value::Number(number) if number.is_f64() && is_amount(key) => Err(not_minor_units(key, &number.to_string())),
        Value::Array(items) => items.iter().try_for_each(|item| check_amounts(key, item)),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(name, value)| check_amounts(&format!("{key}.{name}"), value))
        }
        _ => Ok(()),
    }
}

fn not_minor_units(key: &str, typed: &str) -> String {
    let rule = "an amount is a whole number of minor units, such as cents: 150 is 1.50 USD, 1.50 TWD or 150 JPY";
    format!("{key} is {}, but {rule}", excerpt(typed))
}

pub fn by_key(assignments: Vec<(String, Value)>) -> Result<BTreeMap<String, Value>> {
    let mut set = BTreeMap::new();
    for (key, value) in assignments {
        if set.insert(key.clone(), value).is_some() {
            bail!(
                "{key} is given twice; if it is a table, put it in single quotes, or the shell splits it at its commas"
            );
        }
    }
    Ok(set)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_toml_or_bare_words_and_a_hash_is_always_text() {
        for (typed, expected) in [
            ("pricing.price=150", json!(150)),
            ("payout.policy=feedback", json!("feedback")),
            ("payout.win_rate=0.1", json!(0.1)),
            ("payout={policy=\"fixed\",games=10}", json!({"policy": "fixed", "games": 10})),
            ("plugin.house=123456", json!("123456")),
            ("plugin.house=12e345", json!("12e345")),
        ] {
            assert_eq!(assignment(typed).unwrap().1, expected, "{typed}");
        }
    }

    #[test]
    fn an_amount_in_major_units_is_refused_wherever_it_lies() {
        for typed in [
            "pricing.price=1.50",
            "pricing.price=2.00",
            "pricing.price=1,50",
            "guarantee.amount=$5",
            "pricing={price=1.5}",
            "pricing.bundles=[{pay=5.0,plays=6}]",
            "payout.prize_cost=3.5",
        ] {
            assert!(assignment(typed).unwrap_err().contains("whole number of minor units"), "{typed}");
        }
    }

    #[test]
    fn an_amount_is_shown_in_the_currency_of_its_own_side_of_a_change() {
        let change = |key: &str, from, to| Difference { key: key.to_owned(), from: Some(from), to: Some(to) };
        let bundles = change("pricing.bundles", json!([]), json!([{"pay": 500, "plays": 6}]));
        let changes = [change("pricing.price", json!(100), json!(200)), bundles];
        let shown = differences(&changes, &[Currency::USD]);
        assert_eq!(shown[1], "pricing.bundles: [] -> [{pay = 500 (5.00 USD), plays = 6}]");
        let changes = [changes[0].clone(), change("pricing.currency", json!("USD"), json!("JPY"))];
        assert_eq!(differences(&changes, &[Currency::USD])[0], "pricing.price: 100 (1.00 USD) -> 200 (200 JPY)");
    }

    #[test]
    fn a_length_of_time_takes_a_unit_and_never_overflows() {
        assert_eq!(["90", "90s", "10m", "2h", "7d"].map(|text| seconds(text).unwrap()), [90, 90, 600, 7200, 604_800]);
        assert!(["", "m", "1.5h", "-1", "10ms", "99999999d"].iter().all(|text| seconds(text).is_err()));
    }
}
