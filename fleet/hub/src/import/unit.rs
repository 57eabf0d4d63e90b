//! The currency that is written beside an amount, as a code or as a sign.

use clawfleet_protocol::money::Currency;

/// Each sign, and the currencies that use it.
#[rustfmt::skip]
const SIGNS: [(&str, &str); 12] = [
    ("$", "USD TWD HKD SGD AUD CAD NZD MXN ARS CLP COP BRL MOP BND UYU DOP JMD TTD BSD BBD BZD FJD NAD XCD"),
    ("€", "EUR"), ("£", "GBP EGP GIP"), ("¥", "JPY CNY"), ("￥", "JPY CNY"), ("₩", "KRW"), ("₹", "INR"), ("฿", "THB"),
    ("元", "CNY TWD HKD MOP"), ("円", "JPY"), ("NT", "TWD"), ("RM", "MYR"),
];
/// Where these are used, a point is always a decimal point.
const WITH_DECIMAL_POINT: &str = "USD GBP TWD CNY HKD SGD AUD CAD NZD MXN INR THB MYR PHP";

pub fn is_sign(letter: char) -> bool {
    !letter.is_ascii_alphabetic() && SIGNS.iter().any(|(sign, _)| sign.starts_with(letter))
}

pub fn is_shared_sign(text: &str) -> bool {
    SIGNS.iter().any(|(sign, codes)| *sign == text && codes.contains(' '))
}

/// A currency's code in any letter case, or one of the two everyday names.
pub fn code(text: &str) -> Option<Currency> {
    text.to_uppercase().replace("RMB", "CNY").replace("NTD", "TWD").parse().ok()
}

/// The currency that `unit` names, if only one has it.
pub fn only(unit: &str) -> Option<Currency> {
    let of_sign = SIGNS.iter().find(|(sign, _)| *sign == unit).and_then(|(_, codes)| code(codes));
    code(unit).or(of_sign)
}

/// Whether an amount that is written with `unit` can be in `currency`. Two letters are a country's, as in `HK$`.
pub fn fits(unit: &str, currency: Currency) -> bool {
    match (code(unit), SIGNS.iter().find(|(sign, _)| *sign == unit)) {
        (Some(named), _) => named == currency,
        (None, Some((_, codes))) => codes.contains(currency.code()),
        (None, None) => unit.len() == 2 && currency.code().starts_with(unit),
    }
}

/// Whether `1,200` can only mean more than a thousand.
pub fn groups_by_commas(currency: Currency) -> bool {
    currency.decimals() == 0 || WITH_DECIMAL_POINT.contains(currency.code())
}

/// Whether `1.200` can only mean a little more than one.
pub fn has_sure_point(currency: Currency) -> bool {
    currency.decimals() == 3 || WITH_DECIMAL_POINT.contains(currency.code())
}
