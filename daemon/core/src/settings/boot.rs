//! Choosing the settings that a cabinet boots with.

use clawfleet_plugin::hardware::Wiring;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::InForce;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Layer, Layers, Settings, SettingsError};

use super::check::{check_currency, check_policy, validate, validate_settings};
use super::edit::left_out_for_ceiling;
use crate::port::{Answer, Ask, Prepared};

/// What a boot would run.
#[derive(Debug)]
pub struct BootSettings {
    pub(crate) in_force: InForce,
    /// How loading its policy went.
    pub(crate) prepared: Result<Option<Prepared>, String>,
    /// Why some values from the fleet or the menu are left out, if any are.
    pub dropped: Option<String>,
}

impl BootSettings {
    pub fn settings(&self) -> &Settings {
        &self.in_force.settings
    }

    /// The config file or the rule profile may have changed, so that a value from the fleet or the menu no longer
    /// fits. An unattended cabinet does better to leave that value out and say so than not to start.
    pub fn choose(
        mode: Mode,
        books: &Books,
        file: &Layer,
        rules: &Rules,
        wiring: &Wiring,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let mut layers = Layers { file: file.clone(), ..books.in_force.layers.clone() };
        let mut dropped = None;
        loop {
            match Self::with(mode, layers.clone(), books, rules, wiring, ask) {
                Ok(chosen) => return Ok(Self { dropped: dropped.or(left_out_for_ceiling(&layers)), ..chosen }),
                Err(error) if !leave_out(&mut layers, &error.key) => return Err(error),
                Err(error) => drop(dropped.get_or_insert(error.message)),
            }
        }
    }

    fn with(
        mode: Mode,
        layers: Layers,
        books: &Books,
        rules: &Rules,
        wiring: &Wiring,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let settings = validate_settings(mode, &layers, rules, wiring)?;
        check_currency(books, &settings)?;
        let (policy, prepared) = match (validate(mode, &layers, rules, wiring, ask), &books.in_force.policy) {
            (Ok((_, prepared)), _) => (prepared.as_ref().map(|prepared| prepared.policy.clone()), Ok(prepared)),
            // A plugin that fails to load is no reason to change the odds. Its archived copy, or the fallback, plays on.
            (Err(error), Some(policy)) if settings.payout == books.settings().payout => {
                check_policy(policy, rules, wiring)?;
                (Some(policy.clone()), Err(error.message))
            }
            (Err(error), _) => return Err(error),
        };
        let in_force = InForce { layers, settings, policy, rules: rules.name.clone(), mode };
        Ok(Self { in_force, prepared, dropped: None })
    }
}

/// Takes `key` out of the topmost layer that has it. If no layer has it, the key clashes with another of its group,
/// and the whole group is taken out. Returns whether there was anything to take.
fn leave_out(layers: &mut Layers, key: &str) -> bool {
    let fleet = layers.fleet.clone();
    let took = [key, key.split('.').next().unwrap_or(key)].into_iter().any(|pattern| {
        [&mut layers.menu, &mut layers.fleet, &mut layers.calibration].into_iter().any(|layer| layer.unset(pattern))
    });
    // The file that the fleet names for the config's own policy can be what no longer fits.
    let took_plugins = !took && key == "payout" && !std::mem::take(&mut layers.plugins).is_empty();
    // The layer is no longer the fleet's document. With version 0, the cabinet reads the document again when it next
    // arrives, and refuses it with the reason.
    if layers.fleet != fleet || took_plugins {
        layers.version = 0;
    }
    took || took_plugins
}
