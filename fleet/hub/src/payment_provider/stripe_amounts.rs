//! Stripe's units and limits, from <https://docs.stripe.com/currencies>. Its decimals are not always those of ISO 4217.

use clawfleet_protocol::money::{Amount, Currency};

/// ISK and UGX have no decimals in ISO 4217, but are not here: Stripe writes them with two.
const NO_DECIMALS: [&str; 15] =
    ["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"];
/// The last of their three decimals must be 0.
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];
/// Every payment method takes eight digits.
const MAX_CHARGE: u64 = 99_999_999;

fn decimals(currency: Currency) -> u32 {
    match currency.code() {
        code if NO_DECIMALS.contains(&code) => 0,
        code if THREE_DECIMALS.contains(&code) => 3,
        _ => 2,
    }
}

/// The least charge in Stripe's units, for an account that is paid out in this currency.
fn minimum(currency: Currency) -> u64 {
    match currency.code() {
        "GBP" => 30,
        "AED" | "MYR" | "PLN" | "RON" => 200,
        "DKK" => 250,
        "NOK" | "SEK" => 300,
        "HKD" => 400,
        "MXN" | "THB" => 1000,
        "CZK" => 1500,
        "HUF" => 17_500,
        _ => 50,
    }
}

/// `None` if it would have to be rounded.
fn convert(amount: u64, from_decimals: u32, to_decimals: u32) -> Option<u64> {
    let (scaled, unit) = (amount.checked_mul(10_u64.pow(to_decimals))?, 10_u64.pow(from_decimals));
    scaled.is_multiple_of(unit).then_some(scaled / unit)
}

/// An amount in Stripe's units, if Stripe can charge exactly that.
pub(super) fn to_charge(amount: Amount, currency: Currency) -> Option<u64> {
    let units = convert(amount.0, currency.decimals(), decimals(currency))?;
    let is_whole = decimals(currency) < 3 || units.is_multiple_of(10);
    (is_whole && (minimum(currency)..=MAX_CHARGE).contains(&units)).then_some(units)
}

pub(super) fn from_units(units: u64, currency: Currency) -> Option<Amount> {
    convert(units, decimals(currency), currency.decimals()).map(Amount)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_charged_exactly_or_not_at_all() {
        for (code, minor, units) in [
            ("USD", 50, Some(50)),
            ("USD", 49, None),
            ("USD", 100_000_000, None),
            ("HKD", 300, None),
            ("JPY", 100, Some(100)),
            ("CLP", 500, Some(500)),
            ("TWD", 1000, Some(1000)),
            ("ISK", 200, Some(20_000)),
            ("UGX", 2000, Some(200_000)),
            ("MGA", 300_000, Some(3000)),
            ("MGA", 300_050, None),
            ("KWD", 250, Some(250)),
            ("KWD", 255, None),
            ("IQD", 1_000_000, Some(100_000)),
            ("ISK", u64::MAX, None),
        ] {
            let currency = code.parse().unwrap();
            assert_eq!(to_charge(Amount(minor), currency), units, "{minor} {code}");
            assert!(units.is_none_or(|units| from_units(units, currency) == Some(Amount(minor))), "{minor} {code}");
        }
    }
}
