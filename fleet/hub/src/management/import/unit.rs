//! The currency that is written beside an amount, as a code or as a sign.

use clawfleet_protocol::money::Currency;

use crate::text;

/// Each sign in upper case, and the currencies that use it.
#[rustfmt::skip]
const SIGNS: &[(&str, &str)] = &[
    ("$", "USD TWD HKD SGD AUD CAD NZD MXN ARS CLP COP BRL MOP BND UYU DOP JMD TTD BSD BBD BZD FJD NAD XCD"),
    ("€", "EUR"), ("£", "GBP EGP GIP"), ("¥", "JPY CNY"), ("￥", "JPY CNY"), ("₩", "KRW"), ("₹", "INR"), ("฿", "THB"),
    ("₱", "PHP"), ("₫", "VND"), ("₺", "TRY"), ("₽", "RUB"), ("₪", "ILS"), ("₴", "UAH"), ("₦", "NGN"),
    ("元", "CNY TWD HKD MOP"), ("円", "JPY"), ("NT", "TWD"), ("RM", "MYR"), ("US", "USD"), ("HK", "HKD"), ("NZ", "NZD"),
    ("S$", "SGD"), ("R$", "BRL"), ("A$", "AUD"), ("C$", "CAD"), ("ZŁ", "PLN"), ("KČ", "CZK"), ("FT", "HUF"),
    ("RP", "IDR"), ("KR", "SEK NOK DKK ISK KRW"), ("RS", "INR PKR LKR NPR RSD"),
    ("台幣", "TWD"), ("新台幣", "TWD"), ("新臺幣", "TWD"), ("人民币", "CNY"), ("人民幣", "CNY"), ("港币", "HKD"), ("港幣", "HKD"),
    ("港元", "HKD"), ("美元", "USD"), ("美金", "USD"), ("欧元", "EUR"), ("歐元", "EUR"), ("日元", "JPY"), ("日圓", "JPY"),
];

/// Where these are used, a point is always a decimal point.
const WITH_DECIMAL_POINT: &str = "USD GBP TWD CNY HKD SGD AUD CAD NZD MXN INR THB MYR PHP";

pub fn is_sign(letter: char) -> bool {
    SIGNS.iter().any(|(sign, _)| sign.chars().eq([letter]))
}

fn users_of(sign: &str) -> Option<&'static str> {
    SIGNS.iter().find(|(known, _)| *known == sign).map(|(_, codes)| *codes)
}

/// The unit that `text` is, if it is one. `USD` and the `NT` of `NT$` are units, and the `K` of `5K` is not.
pub fn read(text: &str) -> Option<String> {
    let text = text.to_uppercase();
    let letters = text.replace(is_sign, "");
    if users_of(&text).is_some() {
        return Some(text);
    }
    let is_code = matches!(letters.len(), 2 | 3) && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_code || users_of(&letters).is_some()).then_some(letters)
}

/// The unit that a heading gives its whole column, as `Rent (EUR/month)` and `Cost NT$` do.
pub fn in_heading(heading: &str) -> Option<String> {
    let heading = text::narrow(heading);
    let words = heading.split(|letter: char| !letter.is_alphabetic() && !is_sign(letter));
    // Short English words, such as `in` and `all`, look like units too.
    let known = words.filter(|word| *word != "all").filter_map(|word| {
        read(word).filter(|unit| word.contains(is_sign) || code(unit).is_some() || users_of(unit).is_some())
    });
    known.max_by_key(|unit| only(unit).is_some()).or_else(|| heading.chars().find(|it| is_sign(*it)).map(String::from))
}

/// The unit of a cell under a heading. The heading says which currency a shared sign, such as `$`, means.
pub fn of_cell(cell: Option<String>, heading: Option<String>) -> Option<String> {
    match (&cell, heading.as_deref().and_then(only)) {
        (Some(sign), Some(currency)) if fits(sign, currency) => heading,
        _ => cell.or(heading),
    }
}

/// A currency's code in any letter case, or one of the two everyday names.
pub fn code(text: &str) -> Option<Currency> {
    text.to_uppercase().replace("RMB", "CNY").replace("NTD", "TWD").parse().ok()
}

/// The currency that `unit` names, if only one has it.
pub fn only(unit: &str) -> Option<Currency> {
    code(unit).or(users_of(unit).and_then(code))
}

/// Whether an amount that is written with `unit` can be in `currency`. Two letters are a country's, as in `AU$`.
pub fn fits(unit: &str, currency: Currency) -> bool {
    match (code(unit), users_of(unit)) {
        (Some(named), _) => named == currency,
        (None, Some(codes)) => codes.contains(currency.code()),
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
