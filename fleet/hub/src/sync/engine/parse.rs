//! One cabinet's messages, read. Of its state only the fields that the hub acts on are required, and those loosely,
//! so that a cabinet with newer settings or faults than the hub's is still shown.

use std::collections::BTreeMap;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::{CommandResult, MAX_TRUSTED_KEYS, MAX_VERSION, PluginWant, Presence, Rejection};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::text::clip;
use clawfleet_protocol::topic::{Channel, Name};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::inbox::{CabinetMessages, RawMessage, max_bytes};
use crate::control::settings;
use crate::registry::cabinets::capabilities::Announced;
use crate::sync::ingest::Checked;
use crate::text::{self, MAX_JSON_DEPTH};

#[derive(Debug, Default, Deserialize)]
pub struct Condition {
    pub state: String,
    pub faults: Vec<String>,
    pub alerts: Vec<String>,
    #[serde(default)]
    pub health: Value,
}

#[derive(Debug, Deserialize)]
pub struct Report {
    pub version: u64,
    pub hash: Option<Hex<8>>,
    pub settings: Running,
    #[serde(default)]
    pub drift: BTreeMap<String, Value>,
    pub rejected: Option<Rejection>,
    /// As text, since a newer version may have more modes.
    #[serde(default)]
    mode: String,
    #[serde(skip)]
    pub is_unwinnable: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Running {
    pub pricing: Pricing,
    pub payout: Payout,
}

#[derive(Debug, Default, Deserialize)]
pub struct Pricing {
    pub currency: Option<Currency>,
    pub price: Option<Amount>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Payout {
    pub policy: String,
}

#[derive(Debug)]
pub struct ParsedMessages {
    pub cabinet: Name,
    /// And whether it was retained.
    pub presence: Option<(Presence, bool)>,
    /// What that status announces.
    pub capabilities: Announced,
    /// Each with its text.
    pub condition: Option<(Condition, String)>,
    pub report: Option<(Report, String)>,
    pub batch: Option<Checked>,
    pub results: Vec<CommandResult>,
    pub want: Option<PluginWant>,
    /// What could not be read, and why.
    pub problems: Vec<(Channel, String)>,
    /// Whether any of it was sent just now and after its last status, by a cabinet that must therefore be online.
    pub is_live: bool,
    pub has_retained: bool,
}

impl ParsedMessages {
    pub fn read((cabinet, messages): CabinetMessages) -> Self {
        let (presence, capabilities, condition, report, batch, results, want, problems) = Default::default();
        let (is_live, has_retained) = (false, messages.iter().any(|it| it.retained && it.channel != Channel::Ledger));
        let mut parsed = Self {
            cabinet,
            presence,
            capabilities,
            condition,
            report,
            batch,
            results,
            want,
            problems,
            is_live,
            has_retained,
        };
        for message in messages {
            let (channel, is_live) = (message.channel, !message.retained);
            match parsed.take(message) {
                Ok(()) if is_live => parsed.is_live = channel != Channel::Status,
                Ok(()) => {}
                Err(problem) => parsed.problems.push((channel, problem)),
            }
        }
        parsed
    }

    fn take(&mut self, RawMessage { channel, payload, retained }: RawMessage) -> Result<(), String> {
        let payload =
            payload.map_err(|bytes| format!("it has {bytes} bytes, and {} is the most", max_bytes(channel)))?;
        if channel != Channel::Ledger && text::json_depth(&payload) > MAX_JSON_DEPTH {
            return Err(format!("its JSON is nested more than {MAX_JSON_DEPTH} deep"));
        }
        match channel {
            Channel::Status => {
                let mut presence: Presence = parse(&payload)?;
                presence
                    .program
                    .iter_mut()
                    .for_each(|program| program.architecture = text::detail(&clip(&program.architecture, 32)));
                if presence.keys.len() > MAX_TRUSTED_KEYS {
                    return Err(format!("it names more than {MAX_TRUSTED_KEYS} keys"));
                }
                self.capabilities = Announced::new(presence.supports.as_ref());
                self.presence = Some((presence, retained));
            }
            Channel::Telemetry => self.condition = Some(parse_and_keep(payload)?),
            Channel::SettingsReported => {
                let (mut report, message): (Report, _) = parse_and_keep(payload)?;
                if report.mode == "monitor" {
                    report.settings.payout = Payout::default();
                } else {
                    report.is_unwinnable =
                        settings::reported(&message).is_some_and(|settings| settings.is_unwinnable());
                }
                if report.version > MAX_VERSION {
                    return Err(format!("its version is above {MAX_VERSION}"));
                }
                self.report = Some((report, message));
            }
            Channel::Ledger => self.batch = Some(Checked::read(&payload)?),
            Channel::CommandResult => self.results.push(parse(&payload)?),
            Channel::PluginWant => self.want = Some(parse(&payload)?),
            _ => {}
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, String> {
    serde_json::from_slice(payload).map_err(|error| error.to_string())
}

fn parse_and_keep<T: DeserializeOwned>(payload: Vec<u8>) -> Result<(T, String), String> {
    Ok((parse(&payload)?, String::from_utf8(payload).map_err(|error| error.to_string())?))
}
