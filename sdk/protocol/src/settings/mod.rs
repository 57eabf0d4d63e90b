//! Settings: one schema for the config file, the service menu, the fleet and scenarios.
//!
//! - here: the typed values, and their defaults.
//! - `monitor` and `sound`: the values of those two groups.
//! - `keys`: each key's range and meaning.
//! - `layer`: sparse sets of keys, and how they stack.
//! - `check`: what must hold between keys. `ceiling`: the keys that only the config file may raise.

mod ceiling;
mod check;
mod keys;
mod layer;
mod monitor;
mod sound;

use clawfleet_plugin::grip::{Grip, Volts};
use clawfleet_plugin::hardware::Input;
pub use keys::{Key, Shape, is_under, keys};
pub use layer::{Layer, Layers};
pub use monitor::{MonitorSettings, SharedLine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use sound::SoundSettings;

use crate::bytes::Hex;
use crate::money::{Amount, Currency};
use crate::refusal::{Refusal, RefusalCode};

/// Why settings were refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    /// The dotted key at fault, so that a file's reader can name its line.
    pub key: String,
    pub message: String,
    pub code: RefusalCode,
    /// See [`Refusal::limit`].
    pub limit: Option<u64>,
}

impl SettingsError {
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.to_owned(), message: message.into(), code: RefusalCode::Refused, limit: None }
    }

    pub fn coded(self, code: RefusalCode, limit: Option<u64>) -> Self {
        Self { code, limit, ..self }
    }
}

impl From<SettingsError> for Refusal {
    fn from(SettingsError { key, message, code, limit }: SettingsError) -> Self {
        Self { code, reason: message, key: Some(key).filter(|key| !key.is_empty()), limit }
    }
}

/// Every setting, with its value. What each means is in [`keys`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub pricing: Pricing,
    pub money: MoneyInputs,
    pub game: Game,
    pub motion: Motion,
    pub grip: GripSettings,
    pub payout: Payout,
    pub guarantee: GuaranteeSettings,
    pub prize: PrizeSettings,
    pub tilt: Tilt,
    pub cabinet: CabinetSettings,
    pub monitor: MonitorSettings,
    pub sound: SoundSettings,
}

impl Settings {
    /// Equal for equal settings, so that the office can tell at a glance what a cabinet runs.
    pub fn hash(&self) -> Hex<8> {
        Hex::digest(self.to_json().to_string())
    }

    pub fn to_json(&self) -> Value {
        serde_json::json!(self)
    }

    /// The value of a dotted key, or `None` if it is unset or unknown.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.to_json().pointer(&format!("/{}", key.replace('.', "/"))).cloned()
    }

    /// Takes the values that only a newer version can read out of stored settings, so that their defaults stand in.
    pub(crate) fn remove_unreadable(stored: &mut Value) {
        for key in keys() {
            let mut parts = key.name.split('.');
            let Some(name) = parts.next_back() else { continue };
            if let Some(Value::Object(group)) = parts.try_fold(&mut *stored, |table, part| table.get_mut(part))
                && group.get(name).is_some_and(|value| key.check(value).is_err())
            {
                group.remove(name);
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pricing {
    pub currency: Currency,
    pub price: Amount,
    pub bundles: Vec<Bundle>,
    pub max_credits: u64,
    pub free_play: bool,
}

impl Pricing {
    /// The most games that `money` buys, and the least that so many cost.
    pub fn best_mix(&self, money: Amount) -> (u64, Amount) {
        let single = Bundle { pay: self.price, plays: 1 };
        let offers = || self.bundles.iter().copied().chain([single]).filter(|offer| offer.plays > 0 && offer.pay.0 > 0);
        let cost_of = |offer: &Bundle, other: &Bundle| u128::from(offer.pay.0) * u128::from(other.plays);
        let Some(best) = offers().min_by(|a, b| cost_of(a, b).cmp(&cost_of(b, a))) else { return (0, Amount::ZERO) };

        // Among any `best.plays` other offers, some add up to a multiple of the best one, and can be swapped for it at no
        // loss. So all but a bounded part of a large sum goes on the best offer, and the table below stays small.
        let mixed_part = offers().map(|offer| offer.plays).max().unwrap_or(1);
        let bulk = (money.0 / best.pay.0).saturating_sub(mixed_part + 1);
        let rest = money.0 - bulk * best.pay.0;

        // The least that each number of games costs.
        let mut costs = vec![0_u64];
        loop {
            let with =
                |offer: Bundle| costs[costs.len().saturating_sub(offer.plays as usize)].saturating_add(offer.pay.0);
            match offers().map(with).min().filter(|&cost| cost <= rest) {
                Some(cost) => costs.push(cost),
                None => break,
            }
        }
        let games = costs.len() - 1;
        (bulk.saturating_mul(best.plays).saturating_add(games as u64), Amount(bulk * best.pay.0 + costs[games]))
    }

    /// The bundles that cost less than their games would singly. No other is ever sold.
    pub fn bargains(&self) -> impl Iterator<Item = &Bundle> {
        self.bundles.iter().filter(|bundle| bundle.pay.0 < bundle.plays.saturating_mul(self.price.0))
    }
}

impl Default for Pricing {
    fn default() -> Self {
        Self { currency: Currency::USD, price: Amount(100), bundles: Vec::new(), max_credits: 99, free_play: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub pay: Amount,
    pub plays: u64,
}

impl Bundle {
    pub const MAX_COUNT: usize = 8;
    pub const MAX_PLAYS: u64 = 100;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MoneyInputs {
    pub coin1: MoneyInput,
    pub coin2: MoneyInput,
    pub bill: MoneyInput,
    pub cashless: MoneyInput,
}

impl MoneyInputs {
    pub const INPUTS: [Input; 4] = [Input::Coin1, Input::Coin2, Input::Bill, Input::Cashless];

    /// In the order of [`Self::INPUTS`].
    pub fn all(&self) -> [MoneyInput; 4] {
        [self.coin1, self.coin2, self.bill, self.cashless]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MoneyInput {
    pub value: Amount,
    pub min_ms: u64,
    pub max_ms: u64,
    pub gap_ms: u64,
}

impl Default for MoneyInput {
    fn default() -> Self {
        Self { value: Amount(100), min_ms: 5, max_ms: 300, gap_ms: 25 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Game {
    pub seconds: u64,
    pub mid_air_grab: bool,
    pub watch_ms: u64,
}

impl Default for Game {
    fn default() -> Self {
        Self { seconds: 30, mid_air_grab: true, watch_ms: 2000 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Motion {
    pub timeout_ms: u64,
    pub x_speed: u64,
    pub y_speed: u64,
    pub z_speed: u64,
    pub soft_start_ms: u64,
    pub reverse_pause_ms: u64,
    pub gate_ms: u64,
    pub x_travel_ms: u64,
    pub y_travel_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cord_ms: Option<u64>,
    pub x_reversed: bool,
    pub y_reversed: bool,
    pub z_reversed: bool,
}

impl Default for Motion {
    fn default() -> Self {
        Self {
            timeout_ms: 8000,
            x_speed: 100,
            y_speed: 100,
            z_speed: 100,
            soft_start_ms: 60,
            reverse_pause_ms: 80,
            gate_ms: 50,
            x_travel_ms: 3000,
            y_travel_ms: 3000,
            cord_ms: None,
            x_reversed: false,
            y_reversed: false,
            z_reversed: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    #[default]
    Weak,
    Strong,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GripSettings {
    pub strong_volts: Volts,
    pub weak_volts: Volts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grab_volts: Option<Volts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lift_volts: Option<Volts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guarantee_volts: Option<Volts>,
    pub weaken_percent: u64,
    pub grab_ms: u64,
    pub fallback: Hold,
    pub supply_volts: Volts,
    pub max_on_ms: u64,
    pub heat_budget_s: u64,
    pub cooling_percent: u64,
}

impl Default for GripSettings {
    fn default() -> Self {
        Self {
            strong_volts: Volts::new(35),
            weak_volts: Volts::new(9),
            grab_volts: None,
            lift_volts: None,
            guarantee_volts: None,
            weaken_percent: 50,
            grab_ms: 100,
            fallback: Hold::Weak,
            supply_volts: Volts::new(48),
            max_on_ms: 30_000,
            heat_budget_s: 120,
            cooling_percent: 15,
        }
    }
}

impl GripSettings {
    /// Heat is counted in time at this voltage.
    pub const HEAT_REFERENCE: Volts = Volts::new(48);

    /// The grip of an ordinary game: it closes firmly, and weakens on the way up.
    pub fn weak(&self) -> Grip {
        Grip {
            grab: self.grab_volts.unwrap_or(self.strong_volts),
            lift: self.lift_volts.unwrap_or(self.strong_volts),
            carry: self.weak_volts,
        }
    }

    /// The grip of a winning chance.
    pub fn strong(&self) -> Grip {
        self.firm(self.strong_volts)
    }

    pub fn guarantee(&self) -> Grip {
        self.firm(self.guarantee_volts.unwrap_or(self.strong_volts))
    }

    /// At no stage less than the weak grip, however that is set: a chance must never be the worse game.
    fn firm(&self, volts: Volts) -> Grip {
        let weak = self.weak();
        Grip { grab: weak.grab.max(volts), lift: weak.lift.max(volts), carry: weak.carry.max(volts) }
    }

    pub fn of(&self, hold: Hold) -> Grip {
        match hold {
            Hold::Weak => self.weak(),
            Hold::Strong => self.strong(),
        }
    }

    /// Whether a game with this grip counts as strong. The core decides this, so no policy can mislabel one.
    pub fn is_strong(&self, grip: Grip) -> bool {
        grip.is_at_least(Grip::steady(self.strong_volts))
    }

    /// The highest voltage that the operator has set. The coil never gets more.
    pub fn ceiling(&self) -> Volts {
        self.guarantee().stages().into_iter().fold(Volts::ZERO, Volts::max)
    }

    /// The heat of the worst game that these settings allow, in milliseconds at [`Self::HEAT_REFERENCE`].
    pub fn worst_heat_ms(&self) -> u64 {
        let square = |volts: Volts| u128::from(volts.millivolts()).pow(2);
        let heat = (u128::from(self.max_on_ms) * square(self.ceiling())).div_ceil(square(Self::HEAT_REFERENCE));
        u64::try_from(heat).unwrap_or(u64::MAX)
    }
}

/// A policy's name, and its parameters beside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payout {
    pub policy: String,
    #[serde(flatten)]
    pub params: Map<String, Value>,
}

impl Payout {
    /// The policy that gives the same grip in every game.
    pub const SKILL: &str = "skill";
    /// The most that the table may take as JSON.
    pub const MAX_BYTES: usize = 2048;

    /// The hold that this table asks for, if it is a valid one for [`Self::SKILL`].
    pub fn skill_hold(&self) -> Option<Hold> {
        if self.policy != Self::SKILL || self.params.keys().any(|key| key != "hold") {
            return None;
        }
        self.params.get("hold").map_or(Some(Hold::Weak), |hold| Hold::deserialize(hold).ok())
    }
}

impl std::fmt::Display for Payout {
    /// As `feedback (games 10, wins 1)`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let params: Vec<String> = self.params.iter().map(|(name, value)| format!("{name} {value}")).collect();
        if params.is_empty() { f.write_str(&self.policy) } else { write!(f, "{} ({})", self.policy, params.join(", ")) }
    }
}

impl Default for Payout {
    fn default() -> Self {
        Self { policy: Self::SKILL.to_owned(), params: Map::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GuaranteeSettings {
    pub amount: Amount,
    pub max_free_games: u64,
}

impl Default for GuaranteeSettings {
    fn default() -> Self {
        Self { amount: Amount::ZERO, max_free_games: 10 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PrizeSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Amount>,
    pub max_ms: u64,
    pub max_per_hour: u64,
    pub miss_alert: u64,
    pub miss_limit: u64,
    pub drift_alert: u64,
}

impl Default for PrizeSettings {
    fn default() -> Self {
        Self { value: None, max_ms: 2000, max_per_hour: 0, miss_alert: 10, miss_limit: 0, drift_alert: 8 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tilt {
    pub warnings: u64,
    pub lockout_s: u64,
}

impl Default for Tilt {
    fn default() -> Self {
        Self { warnings: 2, lockout_s: 30 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CabinetSettings {
    pub attract_s: u64,
    pub service_timeout_s: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meter_unit: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<LogLevel>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl Default for CabinetSettings {
    fn default() -> Self {
        Self { attract_s: 120, service_timeout_s: 600, meter_unit: None, log_level: None }
    }
}
