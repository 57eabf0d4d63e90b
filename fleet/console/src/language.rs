//! English, Simplified Chinese, and Traditional Chinese as it is written in Taiwan.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Simplified,
    Traditional,
}

/// One text in all three languages, each a format string: `tr!(request, "{n} games", "{n} 局", "{n} 局")`. The first
/// argument is anything that refers to a [`Language`]. A text that lacks a translation does not compile.
#[macro_export]
macro_rules! tr {
    ($to:expr, $english:literal, $simplified:literal, $traditional:literal) => {
        match AsRef::<$crate::Language>::as_ref(&$to) {
            $crate::Language::English => format!($english),
            $crate::Language::Simplified => format!($simplified),
            $crate::Language::Traditional => format!($traditional),
        }
    };
}

impl AsRef<Self> for Language {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Language {
    pub const ALL: [Self; 3] = [Self::English, Self::Simplified, Self::Traditional];

    /// As in BCP 47.
    pub const fn tag(self) -> &'static str {
        self.pick(["en", "zh-Hans", "zh-Hant"])
    }

    /// What it calls itself.
    pub const fn name(self) -> &'static str {
        self.pick(["English", "简体中文", "繁體中文"])
    }

    pub const fn pick(self, texts: [&'static str; 3]) -> &'static str {
        texts[self as usize]
    }

    /// The first that an `Accept-Language` header or a single tag asks for.
    pub fn asked_for(header: &str) -> Option<Self> {
        header.to_ascii_lowercase().split(',').find_map(|choice| {
            let parts: Vec<_> = choice.split(';').next()?.trim().split('-').collect();
            match parts.as_slice() {
                ["en", ..] => Some(Self::English),
                ["zh", "hant" | "tw" | "hk" | "mo", ..] => Some(Self::Traditional),
                ["zh", ..] => Some(Self::Simplified),
                _ => None,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{self, *};

    #[test]
    fn a_browser_gets_the_first_of_its_languages_that_the_console_has() {
        for (header, expected) in [
            ("zh-TW,zh;q=0.9,en;q=0.8", Some(Traditional)),
            ("zh-Hans-HK", Some(Simplified)),
            ("ja, zh;q=0.5, en;q=0.1", Some(Simplified)),
            ("en-GB,zh-CN", Some(English)),
            ("fr", None),
        ] {
            assert_eq!(Language::asked_for(header), expected, "{header}");
        }
    }
}
