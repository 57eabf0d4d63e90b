//! Roles, states and actions.

use clawfleet_hub::Role;
use clawfleet_hub::accounting::payments::PaymentState;
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::control::commands::CommandState;
use clawfleet_hub::control::rollout::{MemberState, RolloutState};
use clawfleet_hub::control::settings::DeliveryState;
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::import::Outcome;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_language::{Language, Message, message, t};
use clawfleet_protocol::commissioning::{GripResult, Movement};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::release::Label;
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::status::State;
use clawfleet_protocol::{Output, Volts};

use super::Translated;
use crate::format;
use crate::tone::Tone;

impl Translated for Role {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Collector => (Tone::Plain, message!("role-collector")),
            Self::Owner => (Tone::Plain, message!("role-owner")),
            Self::Viewer => (Tone::Plain, message!("role-viewer")),
            Self::Technician => (Tone::Plain, message!("role-technician")),
            Self::Manager => (Tone::Busy, message!("role-manager")),
            Self::Admin => (Tone::Busy, message!("role-admin")),
        }
    }
}

impl Translated for State {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Homing => (Tone::Busy, message!("state-homing")),
            Self::Idle => (Tone::Good, message!("state-idle")),
            Self::Cooling => (Tone::Warning, message!("state-cooling")),
            Self::Start
            | Self::Aim
            | Self::Drop
            | Self::Grab
            | Self::Lift
            | Self::Carry
            | Self::Release
            | Self::Watch => (Tone::Busy, message!("state-in-game")),
            Self::Service => (Tone::Warning, message!("state-service")),
            Self::Fault => (Tone::Bad, message!("state-fault")),
            Self::Stopped => (Tone::Plain, message!("state-stopped")),
        }
    }
}

impl Translated for Sync {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::InSync => (Tone::Good, message!("sync-in-sync")),
            Self::Pending => (Tone::Busy, message!("sync-pending")),
            Self::Refused => (Tone::Bad, message!("sync-refused")),
            Self::Drifted => (Tone::Warning, message!("sync-drifted")),
            Self::Ahead => (Tone::Warning, message!("sync-ahead")),
        }
    }
}

impl Translated for CommandState {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Queued => (Tone::Busy, message!("command-state-queued")),
            Self::Done => (Tone::Good, message!("command-state-done")),
            Self::Cancelling => (Tone::Warning, message!("command-state-cancelling")),
            Self::Refused => (Tone::Bad, message!("command-state-refused")),
            Self::Cancelled => (Tone::Plain, message!("command-state-cancelled")),
            Self::Held => (Tone::Warning, message!("command-state-held")),
            Self::Dropped => (Tone::Plain, message!("command-state-dropped")),
        }
    }
}

impl Translated for PaymentState {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Refused => (Tone::Plain, message!("payment-state-refused")),
            Self::Pending => (Tone::Busy, message!("payment-state-pending")),
            Self::Credited => (Tone::Good, message!("payment-state-credited")),
            Self::RefundDue => (Tone::Bad, message!("payment-state-refund-due")),
            Self::Refunded => (Tone::Plain, message!("payment-state-refunded")),
            Self::Review => (Tone::Warning, message!("payment-state-review")),
        }
    }
}

impl Translated for FindingKind {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Gap => (Tone::Bad, message!("finding-kind-gap")),
            Self::Fork => (Tone::Bad, message!("finding-kind-fork")),
            Self::NewEpoch => (Tone::Warning, message!("finding-kind-new-epoch")),
            Self::Clone => (Tone::Bad, message!("finding-kind-clone")),
            Self::BadMessage => (Tone::Warning, message!("finding-kind-bad-message")),
            Self::Untrusted => (Tone::Bad, message!("finding-kind-untrusted")),
        }
    }
}

impl Translated for AlertKind {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Fault => (Tone::Bad, message!("alert-kind-fault")),
            Self::Offline => (Tone::Bad, message!("alert-kind-offline")),
            Self::DoorOpened => (Tone::Warning, message!("alert-kind-door-opened")),
            Self::LedgerDamage => (Tone::Bad, message!("alert-kind-ledger-damage")),
            Self::CreditInDoubt => (Tone::Warning, message!("alert-kind-credit-in-doubt")),
            Self::PaymentProblem => (Tone::Bad, message!("alert-kind-payment-problem")),
            Self::PlayerReport => (Tone::Warning, message!("alert-kind-player-report")),
            Self::SilentSensor => (Tone::Warning, message!("alert-kind-silent-sensor")),
            Self::PayoutDrift => (Tone::Warning, message!("alert-kind-payout-drift")),
            Self::NoSales => (Tone::Warning, message!("alert-kind-no-sales")),
            Self::CashBoxFull => (Tone::Busy, message!("alert-kind-cash-box-full")),
            Self::LowStock => (Tone::Busy, message!("alert-kind-low-stock")),
            Self::UpdateFailed => (Tone::Warning, message!("alert-kind-update-failed")),
            Self::UnderVoltage => (Tone::Warning, message!("alert-kind-under-voltage")),
            Self::Overheating => (Tone::Warning, message!("alert-kind-overheating")),
            Self::LowDisk => (Tone::Warning, message!("alert-kind-low-disk")),
            Self::ServiceSoon => (Tone::Warning, message!("alert-kind-service-soon")),
            Self::WeakSignal => (Tone::Busy, message!("alert-kind-weak-signal")),
        }
    }
}

impl Translated for Outcome {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Added => (Tone::Good, message!("outcome-added")),
            Self::Changed => (Tone::Busy, message!("outcome-changed")),
            Self::Same => (Tone::Plain, message!("outcome-same")),
        }
    }
}

impl Translated for RolloutState {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Running => (Tone::Busy, message!("rollout-state-running")),
            Self::Paused => (Tone::Warning, message!("rollout-state-paused")),
            Self::Done => (Tone::Good, message!("rollout-state-done")),
            Self::RolledBack => (Tone::Bad, message!("rollout-state-rolled-back")),
        }
    }
}

impl Translated for MemberState {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Waiting => (Tone::Plain, message!("member-state-waiting")),
            Self::Pending => (Tone::Warning, message!("member-state-pending")),
            Self::Sent => (Tone::Busy, message!("member-state-sent")),
            Self::Done => (Tone::Good, message!("member-state-done")),
            Self::Failed => (Tone::Bad, message!("member-state-failed")),
        }
    }
}

impl Translated for DeliveryState {
    fn words(self) -> (Tone, Message) {
        match self {
            Self::Confirmed => (Tone::Good, message!("delivery-confirmed")),
            Self::Overridden => (Tone::Warning, message!("delivery-overridden")),
            Self::Waiting => (Tone::Busy, message!("delivery-waiting")),
            Self::Offline => (Tone::Plain, message!("delivery-offline")),
            Self::Refused => (Tone::Bad, message!("delivery-refused")),
        }
    }
}

pub fn action(to: Language, action: &Action) -> String {
    match action {
        Action::Credit { plays } => {
            let games = format::games(to, *plays);
            t!(to, "action-give-games", games)
        }
        Action::Pay { amount, currency } => {
            let money = format::money_text(*amount, *currency);
            t!(to, "action-phone-payment-money", money)
        }
        Action::Clear { name: Some(name) } => {
            let name = name.word(to);
            t!(to, "action-clear-name", name)
        }
        Action::Clear { name: None } => t!(to, "action-clear-faults"),
        Action::Cancel => t!(to, "action-cancel-a-command"),
        Action::OutOfService => t!(to, "action-take-out-service"),
        Action::InService => t!(to, "action-put-back-in-service"),
        Action::SelfTest => t!(to, "action-run-self-test"),
        Action::Identify { .. } => t!(to, "action-blink-the-lamp"),
        Action::Restart => t!(to, "action-restart"),
        Action::BookPrize => t!(to, "action-book-a-prize"),
        Action::ResetGuarantee => t!(to, "action-reset-guarantee"),
        Action::Flight => t!(to, "action-fetch-flight-record"),
        Action::Restore { .. } => {
            t!(to, "action-take-over-from-last")
        }
        Action::Trust { .. } => t!(to, "action-change-trusted-keys"),
        Action::Install { offer } => {
            let label = offer.as_ref().map_or(Label::package(), |offer| offer.release.label.clone());
            t!(to, "action-install", release = release(to, &label))
        }
        Action::Logs { .. } => t!(to, "log-fetch"),
        Action::Staff { .. } => t!(to, "action-update-staff-pins"),
        Action::Broker { url } => t!(to, "action-try-broker", url),
        Action::Calibrate { .. } => t!(to, "operation-calibrate"),
        Action::Watch { .. } => t!(to, "operation-watch-cabinet"),
        Action::Move { movement: wanted, .. } => movement(to, *wanted),
    }
}

pub fn release(to: Language, label: &Label) -> String {
    if label.is_package() { t!(to, "releases-package") } else { t!(to, "releases-release-label", label) }
}

pub fn movement(to: Language, movement: Movement) -> String {
    match movement {
        Movement::Jog { output: Output::Coil, .. } => t!(to, "movement-close-claw"),
        Movement::Jog { output: Output::Lamp, .. } => t!(to, "movement-light-lamp"),
        Movement::Jog { output: Output::MotorZ, home: true, .. } => t!(to, "movement-up"),
        Movement::Jog { output: Output::MotorZ, home: false, .. } => t!(to, "movement-down"),
        Movement::Jog { output, home, .. } => {
            let axis = output.to_string().trim_start_matches("motor_").to_uppercase();
            if home { t!(to, "movement-toward-home", axis) } else { t!(to, "movement-away-from-home", axis) }
        }
        Movement::TestGame(Hold::Weak) => t!(to, "movement-weak-test-game"),
        Movement::TestGame(_) => t!(to, "movement-strong-test-game"),
        Movement::Home => t!(to, "movement-home"),
        Movement::GripTest => t!(to, "movement-grip-test"),
    }
}

pub fn grip_result(to: Language, result: GripResult) -> String {
    match (result.held_volts.map(Volts::as_f64), result.dropped_volts.map(Volts::as_f64)) {
        (Some(held), Some(dropped)) => t!(to, "setup-held-and-dropped", held, dropped),
        (Some(held), None) => t!(to, "setup-never-dropped", held),
        (None, _) => t!(to, "setup-dropped-at-once"),
    }
}
