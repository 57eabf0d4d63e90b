//! One catalogue, and the choice among them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use clawfleet_protocol::text::excerpt;
use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource};
use fluent_syntax::ast::{Entry, Pattern, PatternElement};

/// Each file's name without `.ftl`, which is its BCP 47 tag, and its content.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/catalogues.rs"));
const ENGLISH: &str = "en";

static CATALOGUES: LazyLock<Vec<Catalogue>> = LazyLock::new(|| FILES.iter().map(Catalogue::parse).collect());

struct Catalogue {
    tag: &'static str,
    bundle: FluentBundle<FluentResource>,
    codes: BTreeSet<String>,
}

impl Catalogue {
    /// A message with a syntax error is left out, so it is shown in English. The catalogues' test reports it.
    fn parse(&(tag, source): &(&'static str, &str)) -> Self {
        let resource = FluentResource::try_new(source.to_owned()).unwrap_or_else(|(readable, _)| readable);
        let code =
            |entry: &Entry<&str>| if let Entry::Message(it) = entry { Some(it.id.name.to_owned()) } else { None };
        let codes = resource.entries().filter_map(code).collect();
        let mut bundle = FluentBundle::new_concurrent(vec![tag.parse().unwrap_or_default()]);
        // The invisible marks around each value would be copied with a cabinet's id, and would reach chat rooms.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(resource);
        Self { tag, bundle, codes }
    }
}

/// A language that has a catalogue. The default is English.
#[derive(Clone, Copy)]
pub struct Language(&'static Catalogue);

impl Language {
    pub fn all() -> impl Iterator<Item = Self> {
        CATALOGUES.iter().map(Self)
    }

    /// As in BCP 47.
    pub fn tag(self) -> &'static str {
        self.0.tag
    }

    /// The first language that an `Accept-Language` header, or a single tag, asks for.
    pub fn asked_for(header: &str) -> Option<Self> {
        let serving = |tag: &str| Self::all().find(|language| language.serves(tag));
        header.split(',').filter_map(|choice| choice.split(';').next()).find_map(|tag| {
            // As in RFC 4647, `zh-Hans-HK` is also tried as `zh-Hans`, and then as `zh`.
            std::iter::successors(Some(tag.trim()), |tag| Some(tag.rsplit_once('-')?.0)).find_map(serving)
        })
    }

    fn serves(self, wanted: &str) -> bool {
        let others = self.format("language-tags", &FluentArgs::new()).unwrap_or_default();
        others.split(' ').chain([self.tag()]).any(|tag| tag.eq_ignore_ascii_case(wanted))
    }

    /// The codes in its own catalogue, in order.
    pub fn codes(self) -> impl Iterator<Item = &'static str> {
        self.0.codes.iter().map(String::as_str)
    }

    /// Joins items with its comma.
    pub fn list(self, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let separator = self.format("language-list-separator", &FluentArgs::new()).unwrap_or_default();
        items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(&separator)
    }

    /// A message from its own catalogue, or else from the English one.
    fn pattern(self, code: &str) -> Option<(Self, &'static Pattern<&'static str>)> {
        let own = |language: Self| Some((language, language.0.bundle.get_message(code)?.value()?));
        own(self).or_else(|| own(Self::default()))
    }

    pub(crate) fn format(self, code: &str, values: &FluentArgs) -> Option<String> {
        let (language, pattern) = self.pattern(code)?;
        Some(language.0.bundle.format_pattern(pattern, Some(values), &mut Vec::new()).into_owned())
    }

    /// Whether a message begins with its own words, and not with a value such as a cabinet's id.
    pub(crate) fn begins_with_text(self, code: &str) -> bool {
        let first = self.pattern(code).and_then(|(_, pattern)| pattern.elements.first());
        matches!(first, Some(PatternElement::TextElement { .. }))
    }
}

impl Default for Language {
    fn default() -> Self {
        Self::all().find(|language| language.tag() == ENGLISH).unwrap_or(Self(&CATALOGUES[0]))
    }
}

impl PartialEq for Language {
    fn eq(&self, other: &Self) -> bool {
        self.tag() == other.tag()
    }
}

impl fmt::Debug for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tag())
    }
}

impl AsRef<Self> for Language {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(tag: &str) -> Result<Self, String> {
        let known = || Self::default().list(Self::all().map(Self::tag));
        Self::asked_for(tag).ok_or_else(|| format!("there is no language {:?}; use one of {}", excerpt(tag), known()))
    }
}

#[cfg(test)]
mod tests {
    use super::Language;

    #[test]
    fn a_browser_gets_the_first_of_its_languages_that_has_a_catalogue() {
        for (header, expected) in [
            ("zh-TW,zh;q=0.9,en;q=0.8", Some("zh-Hant")),
            ("zh-hk", Some("zh-Hant")),
            ("zh-Hans-HK", Some("zh-Hans")),
            ("tlh, zh;q=0.5, en;q=0.1", Some("zh-Hans")),
            ("en-GB,zh-CN", Some("en")),
            ("tlh", None),
            ("", None),
        ] {
            assert_eq!(Language::asked_for(header).map(Language::tag), expected, "{header}");
        }
    }
}
