//! Power-up: closing the game that the last run left open, and settling which settings to run.

use clawfleet_plugin::hardware::Wiring;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::{Event, InForce, Interruption, SettingsSource};
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Layer, Layers, Settings, SettingsError};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::change::{check_currency, check_policy, left_out_for_ceiling, vet, vet_settings};
use crate::port::{Answer, Ask, Effect, Prepared, Setup};

impl Cabinet {
    /// Starts a cabinet on its durable books. The first [`handle`](Self::handle) returns the boot's effects.
    ///
    /// The policy is asked through `ask`, and waited for: no coin may be priced until the settings are known. After
    /// an error nothing has been recorded.
    pub fn boot(
        books: Books,
        setup: Setup,
        now: Uptime,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let mut cabinet = Self::new(books, setup, now);
        cabinet.write(Event::Boot { software: cabinet.setup.software.clone(), cabinet: cabinet.setup.id.clone() });
        if let Activity::Settling(settling) = cabinet.settle(Some(Interruption::Power), false) {
            let answer = match cabinet.effects.pop() {
                Some(Effect::Ask(_, question)) => ask(question),
                _ => Answer::Failed("the policy was not asked".to_owned()),
            };
            cabinet.activity = cabinet.advance_settling(settling, Some(answer));
        }

        let Setup { file, rules, wiring, .. } = &cabinet.setup;
        let BootSettings { in_force, prepared, dropped } =
            BootSettings::choose(cabinet.books(), file, rules, wiring, ask)?;
        cabinet
            .apply_settings(SettingsSource::File, "config file".to_owned(), in_force, prepared.clone().ok().flatten())
            .map_err(|why| SettingsError::new("", why))?;
        if let Err(reason) = prepared {
            cabinet.raise(Trouble::PolicyFileRefused, &reason);
            // Any question makes the host load its kept copy now, and not while the first player waits.
            let _ = cabinet.booking_question().map(ask);
        }
        if let Some(reason) = dropped {
            cabinet.raise(Trouble::SettingsRefused, &reason);
        }
        Ok(cabinet)
    }

    /// Call it after the boot, with the config file's `trusted_keys`.
    pub fn configure_keys(&mut self, keys: &[PublicKey]) {
        if !self.books().keys.are_configured(keys) {
            self.write(Event::Keys { keys: keys.to_vec() });
        }
    }
}

/// What a boot would run.
#[derive(Debug)]
pub struct BootSettings {
    in_force: InForce,
    /// How loading its policy went.
    prepared: Result<Option<Prepared>, String>,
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
        books: &Books,
        file: &Layer,
        rules: &Rules,
        wiring: &Wiring,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let mut layers = Layers { file: file.clone(), ..books.in_force.layers.clone() };
        let mut dropped = None;
        loop {
            match Self::with(layers.clone(), books, rules, wiring, ask) {
                Ok(chosen) => return Ok(Self { dropped: dropped.or(left_out_for_ceiling(&layers)), ..chosen }),
                Err(error) if !leave_out(&mut layers, &error.key) => return Err(error),
                Err(error) => drop(dropped.get_or_insert(error.message)),
            }
        }
    }

    fn with(
        layers: Layers,
        books: &Books,
        rules: &Rules,
        wiring: &Wiring,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let settings = vet_settings(&layers, rules, wiring)?;
        check_currency(books, &settings)?;
        let (policy, prepared) = match (vet(&layers, rules, wiring, ask), &books.in_force.policy) {
            (Ok((_, prepared)), _) => (prepared.as_ref().map(|prepared| prepared.policy.clone()), Ok(prepared)),
            // A plugin that fails to load is no reason to change the odds: its kept copy, or the fallback, plays on.
            (Err(error), Some(policy)) if settings.payout == books.settings().payout => {
                check_policy(policy, rules, wiring)?;
                (Some(policy.clone()), Err(error.message))
            }
            (Err(error), _) => return Err(error),
        };
        let in_force = InForce { layers, settings, policy, rules: rules.name.clone() };
        Ok(Self { in_force, prepared, dropped: None })
    }
}

/// Takes `key` out of the topmost layer that has it. Where none does, it clashes with a neighbour, so its group goes.
/// Returns whether there was anything to take.
fn leave_out(layers: &mut Layers, key: &str) -> bool {
    let fleet = layers.fleet.clone();
    let took = [key, key.split('.').next().unwrap_or(key)].into_iter().any(|pattern| {
        [&mut layers.menu, &mut layers.fleet, &mut layers.calibration].into_iter().any(|layer| layer.unset(pattern))
    });
    // The file that the fleet names for the config's own policy can be what no longer fits.
    let took_plugins = !took && key == "payout" && !std::mem::take(&mut layers.plugins).is_empty();
    // It is no longer the fleet's document, so that is read again when it next arrives, and refused with its reason.
    if layers.fleet != fleet || took_plugins {
        layers.version = 0;
    }
    took || took_plugins
}
