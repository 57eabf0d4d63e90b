//! Every key: its range, its meaning, and who may change it.

use std::sync::LazyLock;

use clawfleet_plugin::abi::is_plugin_name;
use clawfleet_plugin::schema::Kind;
use clawfleet_plugin::text::excerpt;
use serde::Deserialize;
use serde_json::Value;

use super::{Bundle, MoneyInputs, Payout};
use crate::money::{Amount, Currency};

/// One setting.
#[derive(Clone, Debug)]
pub struct Key {
    /// Dotted, as `pricing.price`.
    pub name: String,
    pub shape: Shape,
    pub help: &'static str,
    /// It bears on odds or money, so changing it at the cabinet takes a PIN where PINs are set.
    pub guarded: bool,
    /// It describes one physical cabinet, so a value set there outlives changes from the fleet.
    pub calibration: bool,
    /// It protects the hardware, so the fleet and the menu may lower the config file's value but not raise it.
    pub ceiling: bool,
}

/// Whether `pattern` is the key `name` or a group that holds it, as `grip` holds `grip.grab_ms`.
pub fn is_under(name: &str, pattern: &str) -> bool {
    name.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Simple(Kind),
    Currency,
    Bundles,
    Payout,
}

impl Key {
    pub fn find(name: &str) -> Option<&'static Self> {
        keys().iter().find(|key| key.name == name)
    }

    /// Whether `pattern` is this key's name or that of a group that holds it.
    pub fn is_under(&self, pattern: &str) -> bool {
        is_under(&self.name, pattern)
    }

    /// The allowed values, in words.
    pub fn allowed(&self) -> String {
        match &self.shape {
            Shape::Simple(kind) => kind.allowed(),
            Shape::Currency => "an ISO 4217 code in capitals, such as \"USD\" or \"TWD\"".to_owned(),
            Shape::Bundles => format!(
                "a list such as [{{pay = 500, plays = 6}}], of at most {} bundles of 1 to {} plays",
                Bundle::MAX_COUNT,
                Bundle::MAX_PLAYS
            ),
            Shape::Payout => format!(
                "a table such as {{policy = \"feedback\", games = 10, wins = 1}}, of at most {} bytes",
                Payout::MAX_BYTES
            ),
        }
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        let fits = match &self.shape {
            Shape::Simple(kind) => return kind.check(&self.name, value),
            Shape::Currency => Currency::deserialize(value).is_ok(),
            Shape::Bundles => value
                .as_array()
                .is_some_and(|bundles| bundles.len() <= Bundle::MAX_COUNT && bundles.iter().all(is_bundle)),
            Shape::Payout => {
                value["policy"].as_str().is_some_and(is_plugin_name) && value.to_string().len() <= Payout::MAX_BYTES
            }
        };
        if fits {
            Ok(())
        } else {
            Err(format!("{} is {}; use {}", self.name, excerpt(&value.to_string()), self.allowed()))
        }
    }

    fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    fn calibration(self) -> Self {
        Self { calibration: true, ..self }
    }

    fn ceiling(self) -> Self {
        Self { ceiling: true, ..self }
    }
}

fn is_bundle(value: &Value) -> bool {
    // serde would also take `[500, 6]`, which is too easily written the wrong way round.
    value.is_object()
        && Bundle::deserialize(value).is_ok_and(|bundle| {
            (Amount(1)..=Amount::MAX_SETTING).contains(&bundle.pay) && (1..=Bundle::MAX_PLAYS).contains(&bundle.plays)
        })
}

/// Every key, in the order of the reference.
pub fn keys() -> &'static [Key] {
    static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
        [pricing(), money(), game(), motion(), grip(), payout(), cabinet(), monitor(), sound()].concat()
    });
    &KEYS
}

fn key(name: &str, shape: Shape, help: &'static str) -> Key {
    Key { name: name.to_owned(), shape, help, guarded: false, calibration: false, ceiling: false }
}

fn flag(name: &str, help: &'static str) -> Key {
    key(name, Shape::Simple(Kind::Flag), help)
}

fn whole(name: &str, min: u64, max: u64, help: &'static str) -> Key {
    key(name, Shape::Simple(Kind::Integer { min, max }), help)
}

fn amount(name: &str, min: u64, help: &'static str) -> Key {
    key(name, Shape::Simple(Kind::Amount { min, max: Amount::MAX_SETTING.0 }), help).guarded()
}

fn volts(name: &str, min: f64, max: f64, help: &'static str) -> Key {
    key(name, Shape::Simple(Kind::Number { min, max, step: 0.5 }), help).guarded()
}

#[rustfmt::skip]
fn pricing() -> Vec<Key> {
    vec![
        key("pricing.currency", Shape::Currency, "Cannot change while credit remains.").guarded(),
        amount("pricing.price", 1, "One game."),
        key("pricing.bundles", Shape::Bundles, "Credit is the best mix of bundles and single games for the money paid since the last game began.").guarded(),
        whole("pricing.max_credits", 1, 9999, "At this many credits the coin inhibit rises."),
        flag("pricing.free_play", "Games take no credit, and coins are refused.").guarded(),
    ]
}

fn money() -> Vec<Key> {
    const GAP: &str =
        "The shortest quiet time between two pulses that both count. Below 20, mains hum can count as money.";
    let keys_of = |input| {
        [
            amount(&format!("money.{input}.value"), 1, "What one pulse is worth."),
            whole(&format!("money.{input}.min_ms"), 1, 1000, "The shortest pulse that counts.").guarded(),
            whole(&format!("money.{input}.max_ms"), 1, 1500, "The longest pulse that counts.").guarded(),
            whole(&format!("money.{input}.gap_ms"), 0, 1000, GAP).guarded(),
        ]
    };
    MoneyInputs::INPUTS.into_iter().flat_map(keys_of).collect()
}

#[rustfmt::skip]
fn game() -> Vec<Key> {
    vec![
        whole("game.seconds", 1, 600, "Aiming time; then the claw drops by itself.").guarded(),
        flag("game.mid_air_grab", "A second press closes the claw on its way down.").guarded(),
        whole("game.watch_ms", 1000, 10_000, "How long after the claw opens a prize still belongs to the game.").guarded(),
    ]
}

#[rustfmt::skip]
fn motion() -> Vec<Key> {
    const REVERSED: &str = "The motor is wired the other way round. A new cabinet learns this.";
    const TRAVEL: &str = "Where the far limit is not wired: the time from home to the far end, at the set speed.";
    vec![
        whole("motion.timeout_ms", 100, 60_000, "The longest that a motor runs in one direction without reaching its limit."),
        whole("motion.x_speed", 10, 100, "Left and right, in percent.").guarded(),
        whole("motion.y_speed", 10, 100, "Forward and back, in percent.").guarded(),
        whole("motion.z_speed", 10, 100, "The hoist, in percent.").guarded(),
        whole("motion.soft_start_ms", 0, 1000, "How long a motor takes to reach its speed."),
        whole("motion.reverse_pause_ms", 10, 1000, "How long a motor rests before it turns the other way."),
        whole("motion.gate_ms", 0, 1000, "How long the power gate's relay takes to pull in."),
        whole("motion.x_travel_ms", 50, 60_000, TRAVEL).calibration().guarded(),
        whole("motion.y_travel_ms", 50, 60_000, TRAVEL).calibration().guarded(),
        whole("motion.cord_ms", 50, 60_000, "The cord's length, as the longest drop at the set speed. Needed where `limit_bottom` is not wired.").calibration().guarded(),
        flag("motion.x_reversed", REVERSED).calibration(),
        flag("motion.y_reversed", REVERSED).calibration(),
        flag("motion.z_reversed", REVERSED).calibration(),
    ]
}

#[rustfmt::skip]
fn grip() -> Vec<Key> {
    let holds = Kind::Choice { options: vec!["weak".to_owned(), "strong".to_owned()] };
    vec![
        volts("grip.strong_volts", 15.0, 50.0, "A winning chance, all the way to the chute."),
        volts("grip.weak_volts", 5.0, 40.0, "Any other game, from the point where the grip weakens. At or above `strong_volts`, every game is strong."),
        volts("grip.grab_volts", 5.0, 50.0, "While the claw closes. Unset, it is `strong_volts`; a strong game never gets less than that."),
        volts("grip.lift_volts", 5.0, 50.0, "On the way up, until the grip weakens. Unset, it is `strong_volts`; a strong game never gets less than that."),
        volts("grip.guarantee_volts", 15.0, 50.0, "A game under the guarantee. Unset, it is `strong_volts`, and it cannot be less."),
        whole("grip.weaken_percent", 0, 100, "How far up the grip weakens; 100 is at the top.").guarded(),
        whole("grip.grab_ms", 10, 2000, "How long the claw closes before it lifts.").guarded(),
        key("grip.fallback", Shape::Simple(holds), "The grip of a game for which the policy gave no usable answer.").guarded(),
        volts("grip.supply_volts", 15.0, 60.0, "The coil's supply, measured under load. No grip may be above it.").calibration(),
        whole("grip.max_on_ms", 100, 120_000, "The longest that the coil stays on; beyond it is a fault.").ceiling(),
        whole("grip.heat_budget_s", 1, 3600, "The heat that the coil may hold, in seconds at 48 V. A game waits until the worst case fits.").ceiling(),
        whole("grip.cooling_percent", 1, 100, "The share of the time that the coil could be at 48 V for ever.").ceiling(),
    ]
}

#[rustfmt::skip]
fn payout() -> Vec<Key> {
    vec![
        key("payout", Shape::Payout, "The policy's name, and its parameters beside it. Replaced as a whole.").guarded(),
        amount("guarantee.amount", 0, "The paid game that brings the total since the last prize to this amount is strong, and so are the free games that follow until a prize drops. 0 is off."),
        whole("guarantee.max_free_games", 1, 1000, "After this many free strong games with no prize seen, or strong games that the prize sensor could not see, the cabinet calls an attendant.").guarded(),
        amount("prize.value", 1, "The most valuable prize in the cabinet. Needed only where the rule profile limits it."),
        whole("prize.max_ms", 100, 10_000, "The longest that a prize may block the prize sensor. Anything slower is taken for a hand, or for something that is stuck.").guarded(),
        whole("prize.max_per_hour", 0, 1000, "More prizes than this within an hour take the cabinet out of service. 0 is off.").guarded(),
        whole("prize.miss_alert", 0, 1000, "This many strong games in a row with no prize raise an alert. 0 is off.").guarded(),
        whole("prize.miss_limit", 0, 1000, "This many strong games in a row with no prize call an attendant, even if they were paid for. 0 is off.").guarded(),
        whole("prize.drift_alert", 0, 1000, "This many prizes over or under the policy's target, in about the last 500 games, raise an alert. 0 is off.").guarded(),
    ]
}

#[rustfmt::skip]
fn cabinet() -> Vec<Key> {
    let levels = Kind::Choice { options: ["error", "warn", "info", "debug"].map(str::to_owned).into() };
    vec![
        whole("tilt.warnings", 0, 100, "How many shakes are only warned of. The next opens the claw and locks the cabinet."),
        whole("tilt.lockout_s", 1, 3600, "How long it then stays locked."),
        whole("cabinet.attract_s", 0, 3600, "While nobody plays, the lamp flashes this often. 0 is never."),
        whole("cabinet.service_timeout_s", 10, 7200, "Service mode ends after this long with nothing done."),
        amount("cabinet.meter_unit", 1, "The cash that one click of the coin meter stands for. Unset, it is `money.coin1.value`."),
        key("cabinet.log_level", Shape::Simple(levels), "How much the daemon logs. Unset, it is the config file's `log.level`."),
    ]
}

#[rustfmt::skip]
fn monitor() -> Vec<Key> {
    let lines = Kind::Choice { options: ["coin1", "coin2", "bill", "cashless", "none"].map(str::to_owned).into() };
    vec![
        whole("monitor.pulses_per_game", 1, 100, "How many pulses on `credit_out` the original board needs for one game.").guarded(),
        whole("monitor.pulse_ms", 10, 500, "How long each of those pulses lasts.").guarded(),
        whole("monitor.gap_ms", 20, 2000, "The pause between two of them.").guarded(),
        key("monitor.shared_line", Shape::Simple(lines), "The money input that `credit_out` is joined to. Our own pulses on it are not counted.").guarded(),
        whole("monitor.fault_after_s", 1, 3600, "The original board has a fault once it has refused coins for this long. Keep it above the length of a game."),
    ]
}

#[rustfmt::skip]
fn sound() -> Vec<Key> {
    vec![
        whole("sound.volume", 0, 100, "In percent. 0 is silent."),
        whole("sound.quiet_from_hour", 0, 23, "The hour at which the quiet hours begin, in the Pi's own time zone."),
        whole("sound.quiet_until_hour", 0, 23, "The hour at which they end. If it is the same hour, there are none."),
        whole("sound.quiet_volume", 0, 100, "The volume in the quiet hours, in percent."),
    ]
}
