//! The vocabulary that pages share. Each `match` is exhaustive or has a test, so nothing new can go untranslated.
//!
//! - `states`: roles, states and actions. `settings`: keys and policies. `troubles`: faults and their causes.
//! - `events`: a ledger's entries. `operations`: the audit log's actions.

mod events;
mod operations;
mod settings;
mod states;
mod troubles;

use clawfleet_protocol::trouble::Trouble;
pub use events::event;
use maud::Markup;
pub use operations::operation;
pub use settings::{Label, group, option, parameter, policy, setting};
pub use states::action;
pub use troubles::causes;

use crate::Language;
use crate::tone::{self, Tone};

/// A value that has a name in each language.
pub trait Translated: Copy {
    fn words(self) -> (Tone, [&'static str; 3]);

    fn word(self, language: Language) -> String {
        language.pick(self.words().1).to_owned()
    }

    fn badge(self, language: Language) -> Markup {
        tone::badge(self.words().0, self.word(language))
    }
}

/// A fault or an alert by its name. One that is newer than the hub is shown as it came.
pub fn trouble_badge(language: Language, name: &str) -> Markup {
    name.parse::<Trouble>().map_or_else(|_| tone::badge(Tone::Bad, name), |trouble| trouble.badge(language))
}
