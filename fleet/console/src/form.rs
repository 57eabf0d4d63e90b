//! What a request sent, and addresses that send something.

pub use clawfleet_hub::text::narrow;
use serde::Serialize;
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

/// The word that an enum's value is written as.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// A path and its query. Empty values are left out.
pub fn url(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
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
    fn a_decimal_comma_is_a_point_unless_it_could_group_thousands() {
        for (typed, read) in
            [("1,5", "1.5"), ("12,50", "12.50"), ("1,000", "1,000"), ("１２。５", "12.5"), (" 7 ", "7")]
        {
            assert_eq!(decimal(typed), read);
        }
    }
}
