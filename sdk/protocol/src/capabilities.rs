//! What a cabinet's version supports. A cabinet announces it in its status, and the fleet sends it nothing else.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::command::Action;
use crate::mode::Mode;
use crate::settings::{is_under, keys};

/// Release 0.1.0 announces nothing, so its lists are here. They never change.
const RELEASE_0_1_SETTINGS: &str = "
    pricing.currency pricing.price pricing.bundles pricing.max_credits pricing.free_play money.coin1.value
    money.coin1.min_ms money.coin1.max_ms money.coin2.value money.coin2.min_ms money.coin2.max_ms money.bill.value
    money.bill.min_ms money.bill.max_ms money.cashless.value money.cashless.min_ms money.cashless.max_ms
    game.seconds game.mid_air_grab game.watch_ms motion.timeout_ms motion.x_speed motion.y_speed motion.z_speed
    motion.soft_start_ms motion.reverse_pause_ms motion.gate_ms motion.x_travel_ms motion.y_travel_ms
    motion.cord_ms motion.x_reversed motion.y_reversed motion.z_reversed grip.strong_volts grip.weak_volts
    grip.grab_volts grip.lift_volts grip.guarantee_volts grip.weaken_percent grip.grab_ms grip.fallback
    grip.supply_volts grip.max_on_ms grip.heat_budget_s grip.cooling_percent payout guarantee.amount
    guarantee.max_free_games prize.value prize.max_per_hour prize.miss_alert prize.miss_limit prize.drift_alert
    tilt.warnings tilt.lockout_s cabinet.attract_s cabinet.service_timeout_s cabinet.meter_unit";
const RELEASE_0_1_COMMANDS: &str =
    "credit pay cancel out_of_service in_service clear self_test identify restart flight restore trust";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// Dotted keys.
    pub settings: BTreeSet<String>,
    /// Actions of commands.
    pub commands: BTreeSet<String>,
    pub features: BTreeSet<String>,
}

impl Capabilities {
    /// The cabinet takes a settings document that has keys which it does not know, and reports those keys.
    pub const KEEPS_UNKNOWN_KEYS: &str = "keeps_unknown_keys";
    /// Each of the cabinet's refusals has a [code](crate::refusal::RefusalCode).
    pub const REFUSAL_CODES: &str = "refusal_codes";

    /// The cabinet is in monitor mode, and announces only the settings and commands that work there.
    pub const MONITOR: &str = "monitor";

    /// What this version supports in a mode. A controller takes every setting, so that none is held back from it.
    pub fn in_mode(mode: Mode) -> Self {
        let mut supported = Self::current();
        if mode == Mode::Monitor {
            supported.settings.retain(|key| mode.uses_setting(key));
            supported.commands.retain(|action| mode.takes_command(action));
            supported.features.insert(Self::MONITOR.to_owned());
        }
        supported
    }

    pub fn mode(&self) -> Mode {
        if self.features.contains(Self::MONITOR) { Mode::Monitor } else { Mode::Controller }
    }

    /// What this version supports.
    pub fn current() -> Self {
        Self {
            settings: keys().iter().map(|key| key.name.clone()).collect(),
            commands: Action::NAMES.map(str::to_owned).into(),
            features: [Self::KEEPS_UNKNOWN_KEYS, Self::REFUSAL_CODES].map(str::to_owned).into(),
        }
    }

    /// What a cabinet supports if it announces nothing.
    pub fn release_0_1() -> Self {
        let names = |list: &str| list.split_whitespace().map(str::to_owned).collect();
        Self { settings: names(RELEASE_0_1_SETTINGS), commands: names(RELEASE_0_1_COMMANDS), features: BTreeSet::new() }
    }

    /// Whether the cabinet has this key, or any key of this group.
    pub fn has_setting(&self, pattern: &str) -> bool {
        self.settings.contains(pattern) || self.settings.iter().any(|key| is_under(key, pattern))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::Hex;
    use crate::message::{LedgerSpan, MAX_TRUSTED_KEYS, Presence};
    use crate::signature::FleetKey;

    #[test]
    fn this_version_supports_all_that_the_first_release_did() {
        let (old, new) = (Capabilities::release_0_1(), Capabilities::current());
        assert!(old.settings.is_subset(&new.settings) && old.commands.is_subset(&new.commands));
        assert!(old.has_setting("prize") && old.has_setting("money.bill.max_ms"));
        assert!(new.has_setting("prize.max_ms") && !old.has_setting("prize.max_ms") && !old.has_setting("pri"));
    }

    #[test]
    fn the_largest_status_fits_the_4_kib_that_a_hub_of_release_0_1_reads() {
        let presence = Presence {
            program: None,
            staff: None,
            online: true,
            link: Hex::ZERO,
            software: "x".repeat(64),
            supports: Some(Capabilities::current()),
            keys: vec![FleetKey::from_seed([7; 32]).public(); MAX_TRUSTED_KEYS],
            ledger: Some(LedgerSpan { epoch: Hex::ZERO, oldest: u64::MAX, newest: u64::MAX }),
        };
        assert!(serde_json::to_vec(&presence).unwrap().len() <= 4096);
    }
}
