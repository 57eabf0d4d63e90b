//! The checks that settings must pass: their own limits, the wiring, the rule profile, the policy and the credit held.

use clawfleet_plugin::hardware::{Input, Wiring};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::PolicyInForce;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::RefusalCode;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Layers, Settings, SettingsError};

use crate::payout::asks_policy;
use crate::port::{Answer, Ask, Prepared};

/// Resolves layers, and checks the result against the rule profile, the wiring and the policy. `ask` is called at most
/// once, with an [`Ask::Prepare`]. A boot and `cabinetd check` both use this function.
pub fn validate(
    mode: Mode,
    layers: &Layers,
    rules: &Rules,
    wiring: &Wiring,
    ask: &mut dyn FnMut(Ask) -> Answer,
) -> Result<(Settings, Option<Prepared>), SettingsError> {
    let settings = validate_settings(mode, layers, rules, wiring)?;
    let prepared = prepare_question(mode, layers, &settings, rules)
        .map(|question| validate_policy(ask(question), rules, wiring))
        .transpose()?;
    Ok((settings, prepared))
}

/// The checks of [`validate`] that need no policy. The rule profile cannot bind an original board, so monitor mode
/// skips it.
pub fn validate_settings(
    mode: Mode,
    layers: &Layers,
    rules: &Rules,
    wiring: &Wiring,
) -> Result<Settings, SettingsError> {
    let settings = layers.within_ceilings().resolve()?;
    if mode == Mode::Monitor {
        return Ok(settings);
    }
    settings.check_wiring(wiring)?;
    let file_alone = || Layers { file: layers.file.clone(), ..Layers::default() }.resolve();
    rules.check(&settings, &if rules.odds_from_file_only { file_alone()? } else { settings.clone() })?;
    if layers.plugins.contains_key(&settings.payout.policy) {
        rules.check_fleet_plugin()?;
    }
    if !cfg!(feature = "payout") && settings.payout.skill_hold().is_none() {
        let only = "{policy = \"skill\"}, with a hold of \"weak\" or \"strong\"";
        return Err(SettingsError::new("payout", format!("payout must be {only}: this build has no payout control"))
            .coded(RefusalCode::RuleForbids, None));
    }
    Ok(settings)
}

/// The question that loads the policy and checks its parameters, unless no policy decides the grip.
pub fn prepare_question(mode: Mode, layers: &Layers, settings: &Settings, rules: &Rules) -> Option<Ask> {
    let file = layers.plugins.get(&settings.payout.policy).copied();
    (mode == Mode::Controller && asks_policy(rules)).then(|| Ask::Prepare {
        payout: settings.payout.clone(),
        price: settings.pricing.price,
        file,
    })
}

pub fn validate_policy(answer: Answer, rules: &Rules, wiring: &Wiring) -> Result<Prepared, SettingsError> {
    match answer {
        Answer::Prepared(prepared) => check_policy(&prepared.policy, rules, wiring).map(|()| prepared),
        other => Err(SettingsError::new("payout", format!("payout: {}", other.into_failure()))
            .coded(RefusalCode::PolicyFailed, None)),
    }
}

pub fn check_policy(policy: &PolicyInForce, rules: &Rules, wiring: &Wiring) -> Result<(), SettingsError> {
    if policy.terms.needs_prize_sensor && !wiring.inputs.contains(Input::Prize) {
        let message = format!("payout: the {} policy counts prizes, but no prize sensor is wired", policy.id.name);
        return Err(SettingsError::new("payout", message).coded(RefusalCode::NotWired, None));
    }
    rules.check_plugin(&policy.id)
}

/// Credit was bought in one currency, and cannot be handed over to another.
pub fn check_currency(books: &Books, settings: &Settings) -> Result<(), SettingsError> {
    let (old, new, credit) = (books.settings().pricing.currency, settings.pricing.currency, books.standing.credit);
    let credit = if credit.is_empty() { books.credit() } else { credit };
    if old == new || credit.is_empty() {
        return Ok(());
    }
    let held = format!("{} credits and {}", credit.games(), old.format(credit.balance));
    let message = format!(
        "pricing.currency is {new}, but the cabinet still holds {held}; with the old currency in force, play that off, or use `cabinetd service write-off`"
    );
    Err(SettingsError::new("pricing.currency", message).coded(RefusalCode::CreditHeld, None))
}
