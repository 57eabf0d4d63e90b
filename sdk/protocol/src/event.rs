//! What can happen in a cabinet.
//!
//! An event records results, such as the games that a coin bought, and not only causes. The books can then be folded
//! by any later version, and by the fleet, without working out old prices again.

use std::fmt;

use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::policy::Terms;
use serde::{Deserialize, Serialize};

pub use crate::balances::credit::{Funding, Purchase};
use crate::balances::inheritance::Inheritance;
use crate::balances::totals::Totals;
use crate::bytes::{Hex, PolicyState, Sha256Sum};
use crate::command::Action;
use crate::commissioning::GripResult;
use crate::is_default;
use crate::maybe_known::MaybeKnown;
use crate::mode::Mode;
use crate::money::{Amount, Currency};
use crate::position::Position;
use crate::release::{ReleaseId, Update};
use crate::settings::{Layer, Layers, Settings};
use crate::signature::PublicKey;
use crate::trouble::Trouble;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// The first entry of an epoch. `parent` is the last good entry before it, if there was one.
    Epoch {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<Position>,
        reason: String,
    },
    /// Entries from `from` on were lost from both copies: up to `to`, or an unknown number if there is no `to`.
    Gap {
        from: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        to: Option<u64>,
        reason: String,
    },
    /// A damaged copy was set aside and rebuilt from the other.
    Repair {
        detail: String,
    },
    /// The daemon started.
    Boot {
        software: String,
        /// The cabinet's id, to which the ledger is tied from here on. Release 0.1.0 does not record it.
        #[serde(default, skip_serializing_if = "is_default")]
        cabinet: String,
        /// It is absent for the package's own program.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        release: Option<ReleaseId>,
    },
    /// A release has passed its trial, or has been given up.
    Update(Box<Update>),
    /// The trial of the broker's address in the command `id` has ended. With a `problem`, the cabinet went back.
    Broker {
        id: String,
        url: String,
        /// The address in the config file.
        configured: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        problem: Option<String>,
    },
    /// A person at the cabinet has allowed the office to move it, or that permission has ended.
    RemoteMovement {
        allowed: bool,
    },
    GripTest(GripResult),
    /// The daemon stopped on request.
    Stop,
    Settings(Box<SettingsChange>),
    /// The config file's `trusted_keys` have changed to these, which replace any that the fleet has given.
    Keys {
        keys: Vec<PublicKey>,
    },
    /// One valid pulse, or a phone payment.
    Money {
        input: MaybeKnown<Input>,
        amount: Amount,
        currency: Currency,
        class: MoneyClass,
        #[serde(flatten)]
        purchase: Purchase,
        /// Clicks that the coin meter now owes.
        #[serde(default, skip_serializing_if = "is_default")]
        clicks: u64,
        /// The command that paid, if it was no pulse.
        #[serde(default, flatten, skip_serializing_if = "Option::is_none")]
        payment: Option<Box<Payment>>,
    },
    /// Part credit became games, because the price fell.
    Exchange(Purchase),
    /// Pulses that were not money. `width_us` is that of the last.
    Rejected {
        input: MaybeKnown<Input>,
        count: u64,
        width_us: u64,
    },
    /// Games given by a command.
    Credit {
        id: String,
        plays: u64,
        author: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: String,
    },
    /// A command acted that has no kind of entry to itself.
    Command {
        id: String,
        #[serde(rename = "command")]
        action: Action,
        author: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: String,
    },
    /// The command with this id has never acted, and now never will.
    Cancelled {
        id: String,
        author: String,
    },
    Start(Box<Start>),
    /// The claw began to drop.
    Drop,
    Prize {
        source: PrizeSource,
        /// Who booked it.
        #[serde(default, skip_serializing_if = "is_default")]
        author: String,
        /// The fleet's command that booked it. One entry holds both, so no power cut can book a prize twice.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<Booking>,
        /// The policy's state once it had been told of a booked prize.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        policy_state: Option<PolicyState>,
        /// Clicks that the prize meter now owes.
        #[serde(default, skip_serializing_if = "is_default")]
        clicks: u64,
        /// Where prizes an hour are limited, how many the last hour has had.
        #[serde(default, skip_serializing_if = "is_default")]
        in_hour: u64,
    },
    /// The cabinet was shaken: a warning, or the shake that opened the claw and locked it.
    Tilt {
        lockout: bool,
    },
    End(End),
    /// Progress toward the guarantee was wiped by somebody, not by a prize.
    GuaranteeReset {
        author: String,
        paid: Amount,
        reason: String,
    },
    /// All the credit that the cabinet held was taken away: these games, and this money.
    WriteOff {
        author: String,
        games: u64,
        amount: Amount,
        reason: String,
    },
    /// What other books held was added to these. It was counted there, so a sum of all entries leaves it out.
    Restore {
        /// The command's, if it was one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        author: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: String,
        inheritance: Box<Inheritance>,
    },
    /// The cash box was emptied. `totals` are those since the collection before.
    Collection {
        author: String,
        currency: Currency,
        totals: Totals,
    },
    /// The original board has played games.
    Games {
        count: u64,
        /// No game signal is wired, so the count follows from the money and the price.
        #[serde(default, skip_serializing_if = "is_default")]
        derived: bool,
    },
    /// These games are about to be pulsed into the original board. It is durable before the first pulse.
    PulsesBegin {
        games: u64,
    },
    /// The pulses have ended. Games that are neither sent nor in doubt are still owed to the board.
    PulsesEnd {
        sent: u64,
        /// The board may have missed these games. They are never pulsed again.
        #[serde(default, skip_serializing_if = "is_default")]
        in_doubt: u64,
    },
    /// The original board may have taken coins that nobody counted, from the last entry of the boot before until now.
    Unobserved,
    /// The daemon is still listening. This entry bounds the next period that is not observed.
    Observing,
    /// A meter clicked once.
    Meter {
        meter: Meter,
    },
    Door {
        open: bool,
    },
    Service {
        on: bool,
    },
    /// A wrong PIN was given, or with a count of 0, a right one after wrong ones.
    Pin {
        wrong_in_a_row: u64,
    },
    Fault {
        name: Trouble,
        detail: String,
    },
    Alert {
        name: Trouble,
        detail: String,
    },
    /// A fault or an alert ended: by itself, or because `author` cleared it.
    Cleared {
        name: Trouble,
        #[serde(default, skip_serializing_if = "is_default")]
        author: String,
    },
}

impl Event {
    /// The `fault` or `alert` event for a trouble.
    pub fn raise(name: Trouble, detail: String) -> Self {
        if name.is_fault() { Self::Fault { name, detail } } else { Self::Alert { name, detail } }
    }

    /// The id of the command that acted by this entry. A command that acts has exactly one such entry.
    pub fn command_id(&self) -> Option<&str> {
        match self {
            Self::Credit { id, .. } | Self::Command { id, .. } => Some(id),
            Self::Money { payment, .. } => payment.as_ref().map(|payment| payment.id.as_str()),
            Self::Restore { id, .. } => id.as_deref(),
            Self::Prize { command, .. } => command.as_ref().map(|command| command.id.as_str()),
            _ => None,
        }
    }
}

/// The command behind a booked prize.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Booking {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

/// The command behind a phone payment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payment {
    pub id: String,
    pub author: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MoneyClass {
    Cash,
    Cashless,
    /// Put in by a technician in service mode. It gives no credit.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrizeSource {
    /// Between the grab and the end of the chute watch. Only this kind settles a game.
    Game,
    /// At any other time.
    Stray,
    /// Missed by the prize sensor, and booked by an attendant.
    Booked,
    /// In a test game or in service mode.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meter {
    Coin,
    Prize,
}

/// Exactly which plugin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PolicyId {
    pub name: String,
    pub version: String,
    pub hash: Sha256Sum,
}

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// A plugin that has accepted its parameters, and what it promises with them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyInForce {
    #[serde(flatten)]
    pub id: PolicyId,
    pub terms: Terms,
}

/// What the cabinet runs from here on, in full, and who changed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsChange {
    pub source: SettingsSource,
    pub author: String,
    /// The keys whose values differ from those before, with `plugin` if the policy's file does, and `mode`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Vec<String>,
    #[serde(flatten)]
    pub in_force: InForce,
}

impl SettingsChange {
    pub fn new(source: SettingsSource, author: String, before: &InForce, in_force: InForce) -> Self {
        let keys = Layer::difference(&in_force.settings, &before.settings);
        let plugin = |in_force: &InForce| in_force.policy.as_ref().map(|policy| policy.id.hash);
        let swapped = (plugin(&in_force) != plugin(before)).then_some("plugin");
        let converted = (in_force.mode != before.mode).then_some("mode");
        Self {
            source,
            author,
            changed: keys.iter().map(|(key, _)| key).chain(swapped).chain(converted).map(str::to_owned).collect(),
            in_force,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InForce {
    pub layers: Layers,
    pub settings: Settings,
    /// `None` where the rule profile fixes the grip, or where the plugin could not be loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyInForce>,
    /// The rule profile's name.
    pub rules: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingsSource {
    File,
    Fleet,
    /// The service menu, or its commands.
    Menu,
    /// The policy's file changed.
    Plugin,
    /// A name that a newer version wrote.
    #[serde(other)]
    Unknown,
}

/// A game's decision. It is durable before a motor turns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    pub funding: Funding,
    /// The money that the credit stood for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paid: Amount,
    pub grip: Grip,
    pub strong: bool,
    pub basis: Basis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyId>,
    pub settings_version: u64,
    /// Present if the policy answered.
    #[serde(default, flatten, skip_serializing_if = "Option::is_none")]
    pub draw: Option<Draw>,
}

/// The parts of a policy's context that do not follow from the entries before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draw {
    pub seed: Hex<8>,
    pub unix_time: u64,
    pub streak: u32,
}

/// Where a game's grip came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Policy,
    Guarantee,
    /// The policy gave no usable answer.
    Fallback,
    /// The rule profile fixes the grip.
    Fixed,
    Test,
    /// A name that a newer version wrote.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    /// A voided game is not counted: its credit is returned, and its chance kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub voided: bool,
    /// What cut it short, if anything did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Interruption>,
    /// Its credit was kept.
    pub charged: bool,
    pub prizes: u32,
    /// The prize sensor was covered or had no power, so a prize could have passed unseen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blind: bool,
    /// The policy's next state, if it settled the game.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_state: Option<PolicyState>,
    /// The coil's heat, in milliseconds at 48 V, so that a restart does not pass for cooling.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heat_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub travel_ms: TravelTimes,
}

/// How long each motor ran from its far switch to its home switch in a game, as milliseconds at its set speed. A motor
/// that made no such run without a stop has no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TravelTimes {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub x: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub y: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub z: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    Fault,
    /// The power failed, or the daemon died.
    Power,
    /// The daemon was asked to stop.
    Stop,
    /// A name that a newer version wrote.
    #[serde(other)]
    Unknown,
}
