//! MQTT topics: `clawfleet/v1/<fleet>/<cabinet>/<channel>`.

use std::fmt;
use std::str::FromStr;

use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};

const ROOT: &str = "clawfleet/v1";

/// The name of a fleet or a cabinet. It is safe as one level of a topic, as a file name and as a metric's label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits = text.len() <= 64
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !fits {
            let allowed = "up to 64 ASCII letters, digits, \"-\", \"_\" and \".\", starting with a letter or a digit";
            return Err(format!("{:?} cannot be a name; use {allowed}", excerpt(text)));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Status,
    Telemetry,
    Ledger,
    LedgerAck,
    SettingsDesired,
    SettingsReported,
    Command,
    CommandResult,
    PluginWant,
    PluginChunk,
}

impl Channel {
    pub const FROM_CABINET: [Self; 6] =
        [Self::Status, Self::Telemetry, Self::Ledger, Self::SettingsReported, Self::CommandResult, Self::PluginWant];
    pub const FROM_FLEET: [Self; 4] = [Self::LedgerAck, Self::SettingsDesired, Self::Command, Self::PluginChunk];

    pub const fn path(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Telemetry => "telemetry",
            Self::Ledger => "ledger",
            Self::LedgerAck => "ledger/ack",
            Self::SettingsDesired => "settings/desired",
            Self::SettingsReported => "settings/reported",
            Self::Command => "command",
            Self::CommandResult => "command/result",
            Self::PluginWant => "plugin/want",
            Self::PluginChunk => "plugin/chunk",
        }
    }

    pub const fn is_retained(self) -> bool {
        matches!(self, Self::Status | Self::SettingsDesired | Self::SettingsReported)
    }

    pub fn topic(self, fleet: &Name, cabinet: &Name) -> String {
        format!("{ROOT}/{fleet}/{cabinet}/{}", self.path())
    }

    /// The filter for this channel of every cabinet in a fleet.
    pub fn filter(self, fleet: &Name) -> String {
        format!("{ROOT}/{fleet}/+/{}", self.path())
    }

    /// The cabinet and the channel that a topic of `fleet` belongs to.
    pub fn parse(topic: &str, fleet: &Name) -> Option<(Name, Self)> {
        let rest = topic.strip_prefix(ROOT)?.strip_prefix('/')?.strip_prefix(fleet.as_str())?.strip_prefix('/')?;
        let (cabinet, path) = rest.split_once('/')?;
        let channel = Self::FROM_CABINET.into_iter().chain(Self::FROM_FLEET).find(|channel| channel.path() == path)?;
        Some((cabinet.parse().ok()?, channel))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_names_its_cabinet_and_channel() {
        let (fleet, cabinet): (Name, Name) = ("demo".parse().unwrap(), "mall-07".parse().unwrap());
        let topic = Channel::LedgerAck.topic(&fleet, &cabinet);
        assert_eq!(topic, "clawfleet/v1/demo/mall-07/ledger/ack");
        assert_eq!(Channel::parse(&topic, &fleet), Some((cabinet, Channel::LedgerAck)));
        assert_eq!(Channel::parse("clawfleet/v1/demo2/mall-07/ledger", &fleet), None);
    }

    #[test]
    fn a_name_cannot_reach_into_other_topics_or_folders() {
        for name in ["", "a/b", "+", "#", "..", "$SYS", "a b", &"x".repeat(65)] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }
}
