//! The vocabulary that pages share. The text itself is in the catalogues of `clawfleet-language`.
//!
//! - `states`: roles, states and actions. `settings`: keys and policies. `events`: a ledger's entries.

mod events;
mod settings;
mod states;

use clawfleet_hub::auth::users::author_label;
use clawfleet_hub::{Actor, Error, ErrorKind};
use clawfleet_language::{Language, Message, t, terms};
use clawfleet_protocol::trouble::Trouble;
pub use events::event;
use maud::Markup;
pub use settings::{Label, parameter, policy, setting};
pub use states::{action, grip_result, movement, release};

use crate::tone::{self, Tone};

/// A value that has a name in each language.
pub trait Translated: Copy {
    fn words(self) -> (Tone, Message);

    fn word(self, language: Language) -> String {
        self.words().1.text(language)
    }

    fn badge(self, language: Language) -> Markup {
        tone::badge(self.words().0, self.word(language))
    }
}

impl Translated for Trouble {
    fn words(self) -> (Tone, Message) {
        (if self.is_fault() { Tone::Bad } else { Tone::Warning }, terms::trouble(self.name()))
    }
}

/// A fault or an alert by its name. One that is newer than the hub is shown as it came.
pub fn trouble_badge(language: Language, name: &str) -> Markup {
    name.parse::<Trouble>().map_or_else(|_| tone::badge(Tone::Bad, name), |trouble| trouble.badge(language))
}

/// What to look at, likeliest first.
pub fn causes(language: Language, trouble: Trouble) -> String {
    terms::causes(trouble).text(language)
}

/// See [`terms::name`].
pub fn name(language: Language, family: &str, name: &str) -> String {
    terms::name(family, name).text(language)
}

/// English from a cabinet or from another program, marked as such for a reader of another language.
pub fn quoted(language: Language, english: &str) -> String {
    if english.is_empty() { String::new() } else { Message::untranslated(english).text(language) }
}

/// A reason that the hub has stored. One that an older hub stored, or a newer one, is known only in English.
pub fn reason(language: Language, cause: Option<&Message>, english: &str) -> String {
    match cause.filter(|cause| cause.is_known()) {
        Some(cause) => cause.sentence(language),
        None if english.is_empty() => String::new(),
        None => Message::untranslated(english).sentence(language),
    }
}

/// Why a request failed.
pub fn problem(language: Language, error: &Error) -> String {
    let why = reason(language, error.cause.as_deref(), &error.message);
    match error.kind {
        ErrorKind::Unavailable => {
            t!(language, "action-hub-cannot-do-at", why)
        }
        _ => why,
    }
}

/// Who did something: a user, a token, the hub, or a schedule.
pub fn author(language: Language, author: &str) -> String {
    let numbered = |before: &str| {
        author.strip_suffix(')')?.rsplit_once(before).map(|(name, number)| (author_name(language, name), number))
    };
    if let Some((name, number)) = numbered(" (rollout ").filter(|(_, number)| number.parse::<u64>().is_ok()) {
        return t!(language, "action-name-rollout-number", name, number);
    }
    if let Some((name, number)) = numbered(" (rolling back ").filter(|(_, number)| number.parse::<u64>().is_ok()) {
        return t!(language, "action-name-rolling-back-number", name, number);
    }
    author_name(language, author)
}

fn author_name(language: Language, author: &str) -> String {
    match (author, author.strip_prefix("schedule ")) {
        (_, Some(name)) => t!(language, "action-the-schedule-name", name),
        (Actor::HUB, _) => t!(language, "action-the-hub"),
        ("config file", _) => t!(language, "action-cabinets-config-file"),
        ("plugin folder", _) => t!(language, "action-cabinets-plugin-folder"),
        _ => author_label(author).text(language),
    }
}
