//! What a request sent, and addresses that send something.

pub use clawfleet_hub::text::{narrow, word};
use clawfleet_protocol::money::{Amount, Currency};
use serde::de::DeserializeOwned;

/// The fields of a query or of a form, in order.
#[derive(Clone, Debug, Default)]
pub struct Form(pub Vec<(String, String)>);

impl Form {
    /// Further fields are ignored. The largest form, a user with every site ticked, has fewer.
    const MAX_FIELDS: usize = 20_000;

    pub fn parse(encoded: &[u8]) -> Self {
        Self(
            form_urlencoded::parse(encoded)
                .take(Self::MAX_FIELDS)
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    /// Exactly as it was sent.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// Trimmed, and empty if it is absent.
    pub fn text(&self, name: &str) -> String {
        self.raw(name).unwrap_or_default().trim().to_owned()
    }

    /// `None` if it is absent or blank.
    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(field, _)| field == name).map(|(_, value)| value.clone()).collect()
    }

    /// One of an enum's words. Any other counts as absent.
    pub fn word<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_value(self.text(name).into()).ok()
    }

    /// A place in a list. A malformed one is the start.
    pub fn cursor<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }
}

/// A path and its query. Empty values are left out.
pub fn url(path: &str, query: &[(&str, &str)]) -> String {
    address(path, query.iter().copied().filter(|(_, value)| !value.is_empty()))
}

/// A path and its query, with empty values too.
pub fn address<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// `wanted` if it is an address on this hub, and otherwise the overview.
pub fn local(wanted: &str) -> &str {
    let is_plain = wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && wanted.starts_with('/') && !wanted.starts_with("//") { wanted } else { "/" }
}

/// A number as it was typed, with a point for its decimal comma. `1,000` is left alone, and so is refused: it is one
/// in some countries and a thousand in others.
pub fn decimal(text: &str) -> String {
    let text = narrow(text);
    match text.split_once(',') {
        Some((whole, fraction)) if (1..=2).contains(&fraction.len()) => format!("{whole}.{fraction}"),
        _ => text,
    }
}

/// A number without the commas between its thousands, if it has them where a page prints them.
pub fn ungrouped(text: &str) -> String {
    let text = narrow(text);
    let mut groups = text.split('.').next().unwrap_or_default().split(',');
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3);
    if is_grouped && !text.split_once('.').is_some_and(|(_, fraction)| fraction.contains(',')) {
        text.replace(',', "")
    } else {
        text
    }
}

/// An amount in major units, as it is typed or as a page prints it: `1,5` or `1,234.50 USD`.
pub fn amount(text: &str, currency: Currency) -> Option<Amount> {
    let text = narrow(text).to_uppercase();
    let number = text.strip_suffix(currency.code()).or(text.strip_prefix(currency.code())).unwrap_or(&text).trim();
    // One comma and no point could be a decimal comma, unless the currency has no decimals.
    let is_clear = currency.decimals() == 0 || number.contains('.') || number.matches(',').count() > 1;
    currency.parse_major(&if is_clear { ungrouped(number) } else { decimal(number) }).ok()
}

/// A percentage, with or without its sign.
pub fn percent(text: &str) -> String {
    decimal(narrow(text).trim_end_matches('%'))
}

pub fn random_id() -> clawfleet_hub::Result<String> {
    Ok(clawfleet_protocol::bytes::Hex::<16>::digest(clawfleet_hub::text::random::<32>()?).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_address_never_leaves_the_hub() {
        assert_eq!(local("/cabinets?q=a%20b"), "/cabinets?q=a%20b");
        for outside in
            ["", "//elsewhere.invalid", "/\\elsewhere.invalid", "https://elsewhere.invalid", "/\t/x", "/a\r\nb: c"]
        {
            assert_eq!(local(outside), "/", "{outside:?}");
        }
    }

    #[test]
    fn an_amount_is_read_as_a_page_prints_it() {
        for (typed, code, minor) in [
            ("1,234.50 USD", "USD", Some(123_450)),
            ("usd 2", "USD", Some(200)),
            ("１，２３４．５０", "CNY", Some(123_450)),
            ("1,000", "JPY", Some(1000)),
            ("1,000,000", "USD", Some(100_000_000)),
            ("1,000.000 KWD", "KWD", Some(1_000_000)),
            ("1,000", "USD", None),
            ("1,000", "KWD", None),
            ("0,500", "JPY", None),
            ("12,34.50", "USD", None),
            ("1.234,50", "EUR", None),
            ("2.00 EUR", "USD", None),
        ] {
            assert_eq!(amount(typed, code.parse().unwrap()), minor.map(Amount), "{typed} {code}");
        }
    }

    #[test]
    fn a_decimal_comma_is_a_point_unless_it_could_group_thousands() {
        for (typed, read) in
            [("1,5", "1.5"), ("12,50", "12.50"), ("1,000", "1,000"), ("１２。５", "12.5"), (" 7 ", "7")]
        {
            assert_eq!(decimal(typed), read);
        }
    }
}
