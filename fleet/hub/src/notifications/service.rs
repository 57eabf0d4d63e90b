//! The services that carry notifications, and the form of an address in each.

use clawfleet_language::{Message, message, terms};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "NotificationService")]
pub enum Service {
    #[default]
    Email,
    Telegram,
    Line,
    Wecom,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Email, Self::Telegram, Self::Line, Self::Wecom];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Telegram => "telegram",
            Self::Line => "line",
            Self::Wecom => "wecom",
        }
    }

    pub fn label(self) -> Message {
        terms::name("service", self.name())
    }

    /// Says how an address is written.
    pub fn address_rule(self) -> Message {
        match self {
            Self::Email => message!("hub-address-email"),
            Self::Telegram => message!("hub-address-telegram"),
            Self::Line => message!("hub-address-line"),
            Self::Wecom => message!("hub-address-wecom"),
        }
    }

    /// The address as it is stored, from what a user has typed or pasted.
    pub(super) fn address(self, typed: &str) -> Result<String> {
        let typed = text::narrow(&text::line("address", typed)?);
        let is_word =
            |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        let address = match self {
            Self::Email => typed.parse::<lettre::Address>().ok().map(|address| address.to_string()),
            Self::Telegram => {
                (typed.parse::<i64>().is_ok() || typed.strip_prefix('@').is_some_and(is_word)).then_some(typed)
            }
            Self::Line => {
                let digits = typed.strip_prefix(['U', 'C', 'R']);
                digits
                    .is_some_and(|it| it.len() == 32 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
                    .then_some(typed)
            }
            // WeCom shows the whole URL. Only its key is kept, so a user cannot make the hub call another host.
            Self::Wecom => typed.rsplit("?key=").next().filter(|key| is_word(key)).map(str::to_owned),
        };
        address.ok_or_else(|| Error::invalid("address", self.address_rule()))
    }

    /// An address as it may be shown. Whoever has a WeCom key can write to its group.
    pub(super) fn shown(self, address: String) -> String {
        if self == Self::Wecom { format!("{}…", address.chars().take(4).collect::<String>()) } else { address }
    }
}
