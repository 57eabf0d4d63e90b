//! What the fleet can tell one cabinet to do, and the answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::balances::inheritance::Inheritance;
use crate::bytes::Hex;
use crate::commissioning::{MAX_WATCH_SECONDS, Movement};
use crate::is_default;
use crate::money::{Amount, Currency};
use crate::position::Epoch;
use crate::refusal::{Refusal, RefusalCode};
use crate::release::Offer;
use crate::settings::{Key, keys};
use crate::signature::PublicKey;
use crate::staff::PinTable;
use crate::text::excerpt;
use crate::trouble::Trouble;

/// The most games that one command may give.
pub const MAX_CREDIT_PLAYS: u64 = 1000;
pub const MAX_IDENTIFY_SECONDS: u32 = 600;
pub const MAX_TRUSTED_KEYS: usize = 8;
/// The longest flight record in a result. A longer one loses its oldest steps.
pub const MAX_FLIGHT_BYTES: usize = 256 * 1024;
pub const MAX_LOG_BYTES: usize = 256 * 1024;
pub const MAX_LOG_LINES: u32 = 5000;
const MAX_URL_BYTES: u64 = 300;

/// `command`: takes effect once, however often it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub id: String,
    /// Any other epoch of the ledger refuses it, since that one may have forgotten that it acted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<Epoch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// It is given every other field, and refuses those that it does not know.
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Give games.
    Credit { plays: u64 },
    /// A phone payment: cashless money, priced as any other.
    Pay { amount: Amount, currency: Currency },
    /// Make sure that the command with this same id never acts, unless it has.
    #[serde(deserialize_with = "no_fields")]
    Cancel,
    #[serde(deserialize_with = "no_fields")]
    OutOfService,
    #[serde(deserialize_with = "no_fields")]
    InService,
    /// One fault or alert, or all that can be cleared by hand apart from `out_of_service`.
    Clear {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<Trouble>,
    },
    #[serde(deserialize_with = "no_fields")]
    SelfTest,
    /// Blink the lamp and the displays.
    Identify { seconds: u32 },
    #[serde(deserialize_with = "no_fields")]
    Restart,
    /// Answer with the flight record.
    #[serde(deserialize_with = "no_fields")]
    Flight,
    /// Count a prize that was handed out, or that the sensor missed.
    #[serde(deserialize_with = "no_fields")]
    BookPrize,
    /// Wipe the progress toward the guarantee.
    #[serde(deserialize_with = "no_fields")]
    ResetGuarantee,
    /// Take over from a dead SD card.
    Restore { inheritance: Box<Inheritance> },
    /// From now on, trust these keys and no others.
    Trust { keys: Vec<PublicKey> },
    /// Download a release and try it. Without an offer, go back to the package's program.
    Install {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        offer: Option<Box<Offer>>,
    },
    /// Answer with the last lines of the log. This changes nothing, and so leaves no entry.
    Logs { lines: u32 },
    /// Replace the staff PINs. The ledger gets only the table's digest.
    Staff {
        digest: Hex<8>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        table: Option<Box<PinTable>>,
    },
    /// Try another address of the broker, and keep it if the hub answers there.
    Broker { url: String },
    /// Change the settings that describe this one cabinet.
    Calibrate {
        #[serde(default, skip_serializing_if = "is_default")]
        set: BTreeMap<String, Value>,
        #[serde(default, skip_serializing_if = "is_default")]
        unset: Vec<String>,
    },
    /// Add the live inputs to the telemetry for this long, and begin a new sample of the money inputs.
    Watch { seconds: u32 },
    /// Move, if a person at the cabinet has allowed it and the cabinet's own clock has not passed `by_ms`.
    Move { movement: Movement, by_ms: u64 },
}

/// serde lets any field pass beside the tag of a variant that has none.
fn no_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct NoFields {}
    NoFields::deserialize(deserializer).map(drop)
}

impl Action {
    /// The [`name`](Self::name) of every action.
    pub const NAMES: [&str; 21] = [
        "credit",
        "pay",
        "cancel",
        "out_of_service",
        "in_service",
        "clear",
        "self_test",
        "identify",
        "restart",
        "flight",
        "book_prize",
        "reset_guarantee",
        "restore",
        "trust",
        "install",
        "logs",
        "staff",
        "broker",
        "calibrate",
        "watch",
        "move",
    ];

    /// As the `action` field has it.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Credit { .. } => "credit",
            Self::Pay { .. } => "pay",
            Self::Cancel => "cancel",
            Self::OutOfService => "out_of_service",
            Self::InService => "in_service",
            Self::Clear { .. } => "clear",
            Self::SelfTest => "self_test",
            Self::Identify { .. } => "identify",
            Self::Restart => "restart",
            Self::Flight => "flight",
            Self::BookPrize => "book_prize",
            Self::ResetGuarantee => "reset_guarantee",
            Self::Restore { .. } => "restore",
            Self::Trust { .. } => "trust",
            Self::Install { .. } => "install",
            Self::Logs { .. } => "logs",
            Self::Staff { .. } => "staff",
            Self::Broker { .. } => "broker",
            Self::Calibrate { .. } => "calibrate",
            Self::Watch { .. } => "watch",
            Self::Move { .. } => "move",
        }
    }

    /// Whether the cabinet carries it out only between games, so that its result may take as long as one.
    pub const fn waits_for_rest(&self) -> bool {
        matches!(
            self,
            Self::SelfTest
                | Self::Restart
                | Self::BookPrize
                | Self::ResetGuarantee
                | Self::Restore { .. }
                | Self::Calibrate { .. }
        )
    }

    /// Checks the ranges that hold for every cabinet.
    pub fn check(&self) -> Result<(), String> {
        let (what, value, most) = match self {
            Self::Credit { plays } => ("plays", *plays, MAX_CREDIT_PLAYS),
            Self::Pay { amount, .. } => ("amount", amount.0, Amount::MAX_SETTING.0),
            Self::Identify { seconds } => ("seconds", u64::from(*seconds), u64::from(MAX_IDENTIFY_SECONDS)),
            Self::Trust { keys } => ("the number of keys", keys.len() as u64, MAX_TRUSTED_KEYS as u64),
            Self::Logs { lines } => ("lines", u64::from(*lines), u64::from(MAX_LOG_LINES)),
            Self::Watch { seconds } => ("seconds", u64::from(*seconds), u64::from(MAX_WATCH_SECONDS)),
            Self::Broker { url } => ("the length of the address", url.len() as u64, MAX_URL_BYTES),
            Self::Move { movement, .. } => return movement.check(),
            Self::Calibrate { set, unset } => return check_calibration(set, unset),
            _ => return Ok(()),
        };
        if (1..=most).contains(&value) { Ok(()) } else { Err(format!("{what} is {value}; use 1 to {most}")) }
    }
}

fn check_calibration(set: &BTreeMap<String, Value>, unset: &[String]) -> Result<(), String> {
    let find = |name: &String| {
        Key::find(name).filter(|key| key.calibration).ok_or_else(|| {
            let known = Vec::from_iter(keys().iter().filter(|key| key.calibration).map(|key| key.name.as_str()));
            format!("{:?} is not a key of the calibration; use {}", excerpt(name), known.join(", "))
        })
    };
    if set.is_empty() && unset.is_empty() {
        return Err("name a key to set or to unset".to_owned());
    }
    unset.iter().try_for_each(|name| find(name).map(drop))?;
    set.iter().try_for_each(|(name, value)| find(name)?.check(value))
}

/// `command/result`: sent once the command's entry is durable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandResult {
    /// `null` if the message had none that could be read.
    pub id: Option<String>,
    pub ok: bool,
    /// It had acted before, and did not act again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duplicate: bool,
    /// This answers a `cancel` of the id, and not the command itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// Why it was refused. Release 0.1.0 does not send it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<RefusalCode>,
    /// The flight record, as a scenario of at most [`MAX_FLIGHT_BYTES`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flight: Option<String>,
    /// The end of the log, of at most [`MAX_LOG_BYTES`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

impl CommandResult {
    pub fn refused(Refusal { code, reason, .. }: Refusal) -> Self {
        Self { code: Some(code), reason, ..Self::default() }
    }

    /// `None` if the command was not refused.
    pub fn refusal_code(&self) -> Option<RefusalCode> {
        (!self.ok).then(|| self.code.unwrap_or_else(|| RefusalCode::from_release_0_1(&self.reason)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::signature::FleetKey;

    #[test]
    fn every_command_is_flat_and_refuses_a_field_that_it_does_not_know() {
        let key = FleetKey::from_seed([7; 32]).public();
        for mut fields in [
            json!({"action": "credit", "plays": 5}),
            json!({"action": "pay", "amount": 250, "currency": "EUR", "epoch": "00000000000000ab"}),
            json!({"action": "cancel"}),
            json!({"action": "out_of_service", "author": "kim", "reason": "no prizes"}),
            json!({"action": "in_service"}),
            json!({"action": "clear"}),
            json!({"action": "clear", "name": "tilt"}),
            json!({"action": "self_test"}),
            json!({"action": "identify", "seconds": 10}),
            json!({"action": "restart"}),
            json!({"action": "flight"}),
            json!({"action": "book_prize"}),
            json!({"action": "reset_guarantee"}),
            json!({"action": "restore", "inheritance": Inheritance::default()}),
            json!({"action": "trust", "keys": [key.to_string()]}),
        ] {
            fields["id"] = json!("a");
            let command: Command = serde_json::from_str(&fields.to_string()).unwrap();
            assert_eq!(json!(command), fields);
            assert_eq!(command.action.name(), fields["action"]);
            assert!(Action::NAMES.contains(&command.action.name()), "a cabinet would not announce {fields}");
            assert_eq!(serde_json::from_value::<Action>(json!(command.action)).unwrap(), command.action);
            fields["extra"] = json!(1);
            let error = serde_json::from_str::<Command>(&fields.to_string()).unwrap_err().to_string();
            assert!(error.contains("unknown field `extra`"), "{fields}: {error}");
        }
    }
}
