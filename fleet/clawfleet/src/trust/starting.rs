//! The settings that `enroll` chooses for a cabinet, where the operator has given none.

use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Layer, Settings};
use serde::Serialize;
use serde_json::{Value, json};

const MONEY_INPUTS: [&str; 4] = ["coin1", "coin2", "bill", "cashless"];

/// One setting that `enroll` has chosen, and that the operator must check.
#[derive(Clone, Debug, Serialize)]
pub struct Chosen {
    pub key: String,
    pub value: Value,
    /// The value in words, with what to check.
    pub meaning: String,
}

/// A common price of one game and a common coin, in minor units.
fn usual_price_and_coin(currency: Currency) -> (Amount, Amount) {
    let (price, coin) = match currency.code() {
        "TWD" => (1000, 1000),
        "KRW" => (1000, 500),
        // One dollar, pound or euro, or 100 of a currency that has no decimals, such as the yen.
        _ => (10_u64.pow(currency.decimals()).max(100), 10_u64.pow(currency.decimals()).max(100)),
    };
    (Amount(price), Amount(coin))
}

/// Chooses values that fit `rules`, for the keys that `written` lacks.
///
/// `example` is the settings of a shipped template. Its bundles are converted to the new price, and its payout is kept
/// if the rules allow it.
pub fn choose(rules: &Rules, written: &Layer, example: Option<&Settings>) -> Vec<Chosen> {
    let value_of = |key: &str| written.iter().find(|(name, _)| *name == key).map(|(_, value)| value);
    let written_currency = value_of("pricing.currency").and_then(|code| code.as_str()?.parse().ok());
    let currency = written_currency.or(rules.currency).unwrap_or(Currency::USD);
    let (price, coin) = usual_price_and_coin(currency);
    let price = rules.max_price.into_iter().fold(price, Ord::min);
    let price = value_of("pricing.price").and_then(Value::as_u64).map_or(price, Amount);
    // A coin that does not divide the price would leave part credit after every game.
    let coin = if price.0.is_multiple_of(coin.0) { coin } else { price };

    let mut chosen = Vec::new();
    let mut add = |key: &str, value, meaning| chosen.push(Chosen { key: key.to_owned(), value, meaning });
    // Amounts that were written without a currency are in the default one. Another currency would change their worth.
    if !written.iter().any(|(key, _)| is_amount(key)) {
        add("pricing.currency", json!(currency.code()), format!("{currency} is the currency of every amount"));
    }
    add("pricing.price", json!(price), format!("{} for one game", currency.format(price)));
    if let Some(example) = example.map(|example| &example.pricing).filter(|pricing| !pricing.bundles.is_empty()) {
        let converted = example.bundles.iter().map(|it| (Amount(it.pay.0 / example.price.0 * price.0), it.plays));
        let words: Vec<_> =
            converted.clone().map(|(pay, plays)| format!("{} for {plays} games", currency.format(pay))).collect();
        let bundles = converted.map(|(pay, plays)| json!({"pay": pay, "plays": plays})).collect();
        add("pricing.bundles", bundles, words.join(", "));
    }
    for input in MONEY_INPUTS {
        let meaning = format!("{} for each pulse; it must match the device", currency.format(coin));
        add(&format!("money.{input}.value"), json!(coin), meaning);
    }
    if let Some(limit) = rules.max_prize_value {
        let meaning = format!("{}, the most allowed; give the value of your best prize", currency.format(limit));
        add("prize.value", json!(limit), meaning);
    }
    if let Some(limit) = rules.max_guarantee {
        let meaning = format!("{}, the most allowed; a player who has paid this gets a prize", currency.format(limit));
        add("guarantee.amount", json!(limit), meaning);
    }
    let has_guarantee = value_of("guarantee.amount").is_some_and(|amount| *amount != 0);
    match example.filter(|example| !rules.fixed_grip && !example.is_unwinnable()) {
        Some(example) => add("payout", json!(example.payout), format!("the example's odds, {}", example.payout)),
        None if has_guarantee && !rules.always_strong => {}
        None => {
            let meaning = "every game has the strong grip, so skill alone decides".to_owned();
            add("payout", json!({"policy": "skill", "hold": "strong"}), meaning);
        }
    }
    chosen.retain(|chosen| value_of(&chosen.key).is_none());
    chosen
}

fn is_amount(key: &str) -> bool {
    key.ends_with(".value")
        || ["pricing.price", "pricing.bundles", "guarantee.amount", "cabinet.meter_unit"].contains(&key)
}
