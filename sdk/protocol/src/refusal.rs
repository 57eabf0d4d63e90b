//! Why a cabinet refused a message: a code for programs, and a sentence for people.

use serde::{Deserialize, Serialize};

use crate::signature::Distrust;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalCode {
    Unsigned,
    BadSignature,
    /// The message was signed for an earlier connection. The same message may be signed again for the current one.
    StaleLink,
    /// The message is too large, is not JSON, or lacks a field. A command with an unknown action or field is too.
    Malformed,
    /// Only settings with a higher version could be taken.
    StaleVersion,
    /// The command is for another epoch of the ledger.
    WrongEpoch,
    /// A setting's value is outside its range, or has the wrong type.
    InvalidValue,
    /// The shortest pulse is above the longest, which is the limit.
    PulseLimits,
    /// A grip is above the coil's supply, which is the limit, in millivolts.
    AboveSupply,
    GuaranteeTooWeak,
    /// One game may use more than the heat budget. The limit is what a game needs.
    HeatBudget,
    /// The value needs a sensor that is not wired.
    NotWired,
    /// Only the config file can raise the value above the limit.
    AboveCeiling,
    /// The rule profile needs an amount that is set, and is at most the limit.
    RuleLimit,
    RuleForbids,
    /// The policy does not load, or does not take its parameters.
    PolicyFailed,
    /// The currency cannot change while the cabinet holds credit.
    CreditHeld,
    Busy,
    LedgerUnwritable,
    DoorOpen,
    ServiceMode,
    HasFault,
    ClearsByItself,
    FreePlay,
    WrongCurrency,
    TooManyCredits,
    /// The original board does this, because the cabinet is in monitor mode.
    MonitorMode,
    /// The original board refuses coins at present.
    BoardInhibits,
    /// No `credit_out` is wired, so the original board cannot be given games.
    NoCreditOutput,
    /// A payment to a monitored cabinet buys no whole game.
    BelowPrice,
    /// The config has no `[update] trusted_keys`, or the rule profile forbids this release.
    UpdateForbidden,
    /// No key in `[update] trusted_keys` has signed the release.
    UntrustedRelease,
    WrongArchitecture,
    /// The SD card lacks the room.
    NoRoom,
    /// Nobody at the cabinet has allowed movements, or the permission has ended.
    MovementNotAllowed,
    /// A movement arrived after its deadline.
    TooLate,
    /// A grip test was asked for while the crane was away from home.
    NotAtHome,
    /// Any other cause. A reader takes a code that it does not know as this one.
    #[serde(other)]
    Refused,
}

impl RefusalCode {
    /// The code of a refusal from a cabinet that sends no codes. The texts are those of release 0.1.0, which cannot
    /// change any more. No other program's sentences are ever parsed.
    pub(crate) fn from_release_0_1(reason: &str) -> Self {
        const STALE_LINK: &str =
            "it was signed for another connection, so it may be a replay; sign it for the link in the current status";
        match reason {
            STALE_LINK => Self::StaleLink,
            _ if reason.contains("is stale") => Self::StaleVersion,
            _ => Self::Refused,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub code: RefusalCode,
    pub reason: String,
    /// The setting at fault.
    pub key: Option<String>,
    /// The limit that the setting has passed, in its own unit unless the code says otherwise.
    pub limit: Option<u64>,
}

impl Refusal {
    pub fn new(code: RefusalCode, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), key: None, limit: None }
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::new(RefusalCode::Refused, reason)
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Self {
        Self::new(RefusalCode::Refused, reason)
    }
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        refusal.reason
    }
}

impl From<Distrust> for Refusal {
    fn from(distrust: Distrust) -> Self {
        let code = match distrust {
            Distrust::Unsigned => RefusalCode::Unsigned,
            Distrust::BadSignature => RefusalCode::BadSignature,
            Distrust::StaleLink => RefusalCode::StaleLink,
        };
        Self::new(code, distrust.to_string())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::message::{CommandResult, Rejection};

    #[test]
    fn the_code_decides_and_the_sentence_is_read_only_where_there_is_none() {
        let old = Distrust::StaleLink.to_string();
        for (result, code) in [
            (json!({"id": "a", "ok": false, "reason": old}), Some(RefusalCode::StaleLink)),
            (json!({"id": "a", "ok": false, "reason": "reworded", "code": "stale_link"}), Some(RefusalCode::StaleLink)),
            (json!({"id": "a", "ok": false, "reason": old, "code": "from_the_future"}), Some(RefusalCode::Refused)),
            (json!({"id": "a", "ok": true}), None),
        ] {
            assert_eq!(from_value::<CommandResult>(result.clone()).unwrap().refusal_code(), code, "{result}");
        }
        for (rejection, is_stale) in [
            (json!({"version": 1, "reason": "version 1 is stale"}), true),
            (json!({"version": 1, "reason": "the key \"is stale\" is wrong", "stale": false}), false),
            (json!({"version": 1, "reason": "reworded", "stale": true}), true),
            (json!({"version": 1, "reason": "reworded", "code": "stale_version"}), true),
            (json!({"version": 1, "reason": "version 1 is stale", "code": "malformed"}), false),
        ] {
            assert_eq!(from_value::<Rejection>(rejection.clone()).unwrap().is_stale(), is_stale, "{rejection}");
        }
    }
}
