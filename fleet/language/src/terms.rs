//! The messages that name what the protocol defines. Each has the protocol's own name for programs.

use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::trouble::Trouble;

use crate::{Message, message};

/// The message for a name. A name that has none, because a newer version or a plugin made it, stands for itself.
pub fn name(family: &str, name: &str) -> Message {
    let plain = || Message::new("language-name").with("name", &excerpt(name).to_string());
    Message::named(family, name).unwrap_or_else(plain).for_programs(excerpt(name))
}

/// The label of a setting or a lock, by its dotted key.
pub fn setting(key: &str) -> Message {
    let label = match key.split('.').collect::<Vec<_>>()[..] {
        ["locked", group] => Message::named("group", group).map(|what| message!("hub-lock", what)),
        ["locked", second, ..] if second != "locked" => {
            Some(message!("hub-lock", what = setting(&key["locked.".len()..])))
        }
        ["plugin", policy] => Some(message!("hub-plugin-file", policy)),
        ["money", input, field] => {
            Message::named("setting-money", field).map(|label| label.with("input", &name("input", input)))
        }
        _ => None,
    };
    label.map_or_else(|| name("setting", key), |label| label.for_programs(key))
}

/// A fault or an alert of a cabinet.
pub fn trouble(trouble: &str) -> Message {
    name("trouble", trouble)
}

/// What to look at for a fault or an alert, likeliest first.
pub fn causes(trouble: Trouble) -> Message {
    name("causes", trouble.name())
}

/// An amount, which programs get in minor units.
pub fn money(amount: Amount, currency: Currency) -> Message {
    Message::new("language-name").with("name", &currency.format(amount)).for_programs(amount.to_string())
}

/// Why a cabinet refused something. `currency` is the one that the cabinet takes.
pub fn refusal(Refusal { code, reason, key, limit }: &Refusal, currency: Currency) -> Message {
    let setting = setting(key.as_deref().unwrap_or_default());
    let message = match (code, *limit) {
        (RefusalCode::Unsigned | RefusalCode::BadSignature, _) => message!("refusal-untrusted"),
        (RefusalCode::StaleLink, _) => message!("refusal-stale-link"),
        (RefusalCode::Malformed, _) => message!("refusal-malformed"),
        (RefusalCode::StaleVersion, _) => message!("refusal-stale-version"),
        (RefusalCode::WrongEpoch, _) => message!("refusal-wrong-epoch"),
        (RefusalCode::InvalidValue, _) => message!("refusal-invalid-value", setting),
        (RefusalCode::PulseLimits, Some(limit)) => message!("refusal-pulse-limits", setting, limit),
        (RefusalCode::AboveSupply, Some(limit)) => {
            message!("refusal-above-supply", setting, limit = limit as f64 / 1000.0)
        }
        (RefusalCode::GuaranteeTooWeak, _) => message!("refusal-guarantee-too-weak"),
        (RefusalCode::HeatBudget, Some(limit)) => message!("refusal-heat-budget", limit, setting),
        (RefusalCode::NotWired, _) => message!("refusal-not-wired", setting),
        (RefusalCode::AboveCeiling, Some(limit)) => message!("refusal-above-ceiling", setting, limit),
        (RefusalCode::RuleLimit, Some(limit)) => {
            message!("refusal-rule-limit", setting, limit = money(Amount(limit), currency))
        }
        (RefusalCode::RuleForbids, _) => message!("refusal-rule-forbids", setting),
        (RefusalCode::PolicyFailed, _) => message!("refusal-policy-failed"),
        (RefusalCode::CreditHeld, _) => message!("refusal-credit-held"),
        (RefusalCode::Busy, _) => message!("refusal-busy"),
        (RefusalCode::LedgerUnwritable, _) => message!("refusal-ledger-unwritable"),
        (RefusalCode::DoorOpen, _) => message!("refusal-door-open"),
        (RefusalCode::ServiceMode, _) => message!("refusal-service-mode"),
        (RefusalCode::HasFault, _) => message!("refusal-has-fault"),
        (RefusalCode::ClearsByItself, _) => message!("refusal-clears-by-itself"),
        (RefusalCode::FreePlay, _) => message!("refusal-free-play"),
        (RefusalCode::WrongCurrency, _) => message!("refusal-wrong-currency"),
        (RefusalCode::TooManyCredits, _) => message!("refusal-too-many-credits"),
        (RefusalCode::MonitorMode, _) => message!("refusal-monitor-mode"),
        (RefusalCode::BoardInhibits, _) => message!("refusal-board-inhibits"),
        (RefusalCode::NoCreditOutput, _) => message!("refusal-no-credit-output"),
        (RefusalCode::BelowPrice, _) => message!("refusal-below-price"),
        (RefusalCode::UpdateForbidden, _) => message!("refusal-update-forbidden"),
        (RefusalCode::UntrustedRelease, _) => message!("refusal-untrusted-release"),
        (RefusalCode::WrongArchitecture, _) => message!("refusal-wrong-architecture"),
        (RefusalCode::NoRoom, _) => message!("refusal-no-room"),
        (RefusalCode::MovementNotAllowed, _) => message!("refusal-movement-not-allowed"),
        (RefusalCode::TooLate, _) => message!("refusal-too-late"),
        (RefusalCode::NotAtHome, _) => message!("refusal-not-at-home"),
        _ => return Message::untranslated(reason),
    };
    message.for_programs(reason)
}

/// Why a policy refused its parameters. A plugin answers in English, so only the bundled policies' reasons are known.
pub fn policy_refusal(english: String) -> Message {
    let message = match english.split_once(": ") {
        Some(("policy random" | "policy feedback", why)) if why.contains("but a cycle has") => {
            message!("refusal-more-wins-than-games")
        }
        Some(("policy adaptive", why)) if why.starts_with("set either") => {
            message!("refusal-adaptive-needs-one-target")
        }
        Some(("policy adaptive", why)) if why.contains("more than a prize a game") => {
            message!("refusal-adaptive-payout-too-high")
        }
        _ => message!("hub-policy-does-not-take", why = Message::untranslated(&english)),
    };
    message.for_programs(english)
}
