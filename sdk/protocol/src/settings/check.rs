//! What must hold between keys, and between the settings and the cabinet's wiring.

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::hardware::{Input, Wiring};

use super::{Hold, MoneyInputs, Settings, SettingsError};
use crate::refusal::RefusalCode;

const LOWEST_STRONG_GRIP: Volts = Volts::new(15);

fn refusal(key: &str, value: impl std::fmt::Display, why: impl std::fmt::Display) -> SettingsError {
    SettingsError::new(key, format!("{key} is {value}, {why}"))
}

impl Settings {
    /// The warning for settings that are [unwinnable](Self::is_unwinnable).
    pub const UNWINNABLE: &str = "no game can be won: the policy skill gives every game the weak grip, which is set \
        to drop the prize, and there is no guarantee; set payout to another policy, or payout.hold to \"strong\", \
        or set guarantee.amount";

    /// Whether no game ever gets a grip that holds a prize. The default settings are like this.
    ///
    /// A weak grip that is as high as the lowest allowed strong grip may hold a light prize, so it is not reported.
    pub fn is_unwinnable(&self) -> bool {
        let is_always_weak = self.payout.skill_hold() == Some(Hold::Weak) && self.guarantee.amount.is_zero();
        is_always_weak && self.grip.weak_volts < LOWEST_STRONG_GRIP
    }

    pub(super) fn check(&self) -> Result<(), SettingsError> {
        for (input, money) in MoneyInputs::INPUTS.into_iter().zip(self.money.all()) {
            if money.min_ms > money.max_ms {
                let why = format!("which is above its max_ms of {}, so no pulse would count", money.max_ms);
                let error = refusal(&format!("money.{input}.min_ms"), money.min_ms, why);
                return Err(error.coded(RefusalCode::PulseLimits, Some(money.max_ms)));
            }
        }
        let grip = &self.grip;
        let supply = grip.supply_volts;
        for (key, volts, least) in [
            ("grip.strong_volts", Some(grip.strong_volts), 15.0),
            ("grip.weak_volts", Some(grip.weak_volts), 5.0),
            ("grip.grab_volts", grip.grab_volts, 5.0),
            ("grip.lift_volts", grip.lift_volts, 5.0),
            ("grip.guarantee_volts", grip.guarantee_volts, grip.strong_volts.as_f64()),
        ] {
            if let Some(volts) = volts.filter(|volts| *volts > supply) {
                let error = refusal(
                    key,
                    volts.as_f64(),
                    format!("but the coil supply is {supply}; use {least} to {}", supply.as_f64()),
                );
                return Err(error.coded(RefusalCode::AboveSupply, Some((supply.as_f64() * 1000.0).round() as u64)));
            }
        }
        if let Some(volts) = grip.guarantee_volts.filter(|volts| *volts < grip.strong_volts) {
            let why = format!("but a guarantee cannot be weaker than grip.strong_volts, {}", grip.strong_volts);
            let error = refusal("grip.guarantee_volts", volts.as_f64(), why);
            return Err(error.coded(RefusalCode::GuaranteeTooWeak, None));
        }
        let worst_s = grip.worst_heat_ms().div_ceil(1000);
        if worst_s > grip.heat_budget_s {
            let why = format!("but one game may take {worst_s} s of it; raise it, or lower grip.max_on_ms");
            let error = refusal("grip.heat_budget_s", grip.heat_budget_s, why);
            return Err(error.coded(RefusalCode::HeatBudget, Some(worst_s)));
        }
        Ok(())
    }

    /// Checks that the cabinet has the sensors that these settings rely on.
    pub fn check_wiring(&self, wiring: &Wiring) -> Result<(), SettingsError> {
        if !wiring.inputs.contains(Input::LimitBottom) && self.motion.cord_ms.is_none() {
            let error =
                refusal("motion.cord_ms", "unset", "but limit_bottom is not wired, so nothing would end the drop");
            return Err(error.coded(RefusalCode::NotWired, None));
        }
        if !wiring.inputs.contains(Input::Prize) && !self.guarantee.amount.is_zero() {
            let error = refusal(
                "guarantee.amount",
                self.guarantee.amount,
                "but no prize sensor is wired, so no prize could end it",
            );
            return Err(error.coded(RefusalCode::NotWired, None));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::settings::{Layer, Layers};

    #[test]
    fn settings_are_unwinnable_when_every_game_is_weak_and_there_is_no_guarantee() {
        for (document, is_unwinnable) in [
            (json!({}), true),
            (json!({"payout": {"policy": "skill", "hold": "weak"}, "grip.weak_volts": 14.5}), true),
            (json!({"payout": {"policy": "skill", "hold": "strong"}}), false),
            (json!({"payout": {"policy": "feedback"}}), false),
            (json!({"guarantee.amount": 500}), false),
            (json!({"grip.weak_volts": 15}), false),
        ] {
            let layers = Layers { file: Layer::from_json(&document).unwrap(), ..Layers::default() };
            assert_eq!(layers.resolve().unwrap().is_unwinnable(), is_unwinnable, "{document}");
        }
    }
}
