//! The mistakes that a wiring config is refused for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::text::excerpt;

use super::{Board, Lead, Port, Role};
use crate::chips::Chip;
use crate::config::Config;
use crate::pi;

const PCA9685_HZ: RangeInclusive<u32> = 24..=1526;
const OTHER_HZ: RangeInclusive<u32> = 24..=100_000;

pub(super) fn for_chips(boards: &BTreeMap<&str, Board<'_>>) -> Vec<String> {
    let mut mistakes = Vec::new();
    let mut devices = BTreeMap::new();
    for (&alias, board) in boards {
        let mut refuse = |mistake: &str| mistakes.push(format!("hardware.chips.{}: {mistake}", excerpt(alias)));
        let names = board.names;
        let hz = if board.pwm.is_some_and(Chip::is_pca9685) { PCA9685_HZ } else { OTHER_HZ };
        if names.gpio.is_none() && names.pwm.is_none() {
            refuse("give the chip's label or device name as `gpio` or `pwm`");
        } else if board.gpio.is_some() && names.pwm.is_some() && board.pi.is_none() {
            refuse("only a Pi's own chip takes both `gpio` and `pwm`; give each an entry of its own");
        } else if names.has_idle_hz() {
            refuse("`hz` is for a chip with `pwm`");
        } else if !hz.contains(&names.hz()) {
            refuse(&format!("hz is {}; use {} to {}", names.hz(), hz.start(), hz.end()));
        } else if names.gpio.is_none() && board.pwm.is_some_and(|chip| !chip.is_expander) && has_pi(boards) {
            // Otherwise a channel's pin would be unknown, and could be given to something else as well.
            refuse("put the Pi's own `pwm` in the same entry as its `gpio`, and name PWM pins by GPIO number");
        }
        for chip in board.gpio.iter().chain(&board.pwm) {
            // An expander may show up as a chip of each kind, while one device of a processor may have several banks.
            let identity = if chip.is_expander { chip.device.as_ref() } else { chip.path.as_os_str() };
            if let Some(other) = devices.insert(identity, alias).filter(|&other| other != alias) {
                refuse(&format!("is the same chip as {}; keep one entry", excerpt(other)));
            }
        }
    }
    mistakes
}

fn has_pi(boards: &BTreeMap<&str, Board<'_>>) -> bool {
    boards.values().any(|board| board.pi.is_some())
}

pub(super) fn for_lead(lead: &Lead<'_>, board: &Board<'_>, config: &Config) -> Result<(), String> {
    let (role, number) = (lead.role, lead.pin.number);
    let refuse = |wrong: bool, mistake: &str| if wrong { Err(mistake.to_owned()) } else { Ok(()) };
    let on_pwm = board.uses_pwm(lead);

    if let Some(reason) = why_on_own_pins(role) {
        let elsewhere = on_pwm || board.gpio.is_some_and(|chip| chip.is_expander);
        refuse(elsewhere, &format!("must be on one of the Pi's own pins, since {reason}"))?;
    }
    refuse(on_pwm && matches!(role, Role::Input(_)), "a PWM channel cannot be an input")?;
    refuse(on_pwm && board.names.pwm.is_none(), "needs PWM, but its chip has no `pwm` in [hardware.chips]")?;
    refuse(on_pwm && lead.bias.is_some(), "a PWM output has no bias; fit a resistor")?;
    let is_mcp = board.gpio.is_some_and(|chip| chip.label.starts_with("mcp23"));
    refuse(is_mcp && lead.bias.is_some(), "this chip's kernel driver may ignore `bias`; fit a resistor instead")?;
    let is_output_only = board.gpio.is_some_and(|chip| chip.label == "mcp23017") && matches!(number, 7 | 15);
    refuse(is_output_only && matches!(role, Role::Input(_)), "GPA7 and GPB7 of an MCP23017 are outputs only")?;

    if board.pi.is_some() {
        refuse(
            number > pi::LAST_GPIO,
            "the header has GPIO 0 to 27; give the GPIO number, not the place on the header",
        )?;
        if pi::boots_high(number) {
            let advice = "use GPIO 9 to 13 or 16 to 27";
            let is_power = role.output().is_some_and(Output::is_power);
            refuse(is_power, &format!("this pin boots high, and must not switch power; {advice}"))?;
            let is_inhibit = role == Role::Switch(Output::CoinInhibit);
            refuse(is_inhibit, &format!("this pin boots high, so a booting Pi would swallow coins; {advice}"))?;
            let is_credit = role == Role::Switch(Output::CreditOut);
            refuse(is_credit, &format!("this pin boots high, so a booting Pi would give a free game; {advice}"))?;
        }
    }

    match role {
        Role::Switch(Output::CoinInhibit) => refuse(
            !lead.active_low,
            "an undriven line must inhibit, so it cannot be active high; wire it so that high accepts coins",
        ),
        Role::Switch(Output::PowerGate) => refuse(lead.active_low, "the gate rests low, and cannot be active_low"),
        Role::Switch(Output::CreditOut) => refuse(
            lead.active_low,
            "an undriven line must give no credit, so it cannot be active_low; let high switch the optocoupler on",
        ),
        Role::Duty(_) => refuse(
            lead.active_low && !config.wiring().outputs.contains(Output::PowerGate),
            "an active_low power output is on while the Pi boots; wire a power_gate, or add an inverter",
        ),
        _ => Ok(()),
    }
}

fn why_on_own_pins(role: Role) -> Option<&'static str> {
    use Input::*;
    match role {
        Role::Input(Coin1 | Coin2 | Bill | Cashless | Game | PrizeMeter) => {
            Some("an expander loses pulses and cannot time them")
        }
        Role::Input(LimitLeft | LimitRight | LimitFront | LimitBack | LimitTop | LimitBottom) => {
            Some("a limit must stop its motor at once")
        }
        Role::Switch(Output::PowerGate | Output::CoinInhibit) => Some("it must work when a bus has failed"),
        Role::Switch(Output::CreditOut) => Some("its pulses must be timed"),
        Role::Display => Some("a display would keep the bus busy"),
        _ => None,
    }
}

/// Pins and channels that are used twice.
pub(super) fn for_sharing(leads: &[Lead<'_>], boards: &BTreeMap<&str, Board<'_>>) -> Vec<String> {
    let i2c_user = boards.iter().find(|(_, board)| board.is_on_header_bus()).map(|(alias, _)| alias);

    let mut mistakes = Vec::new();
    for (index, lead) in leads.iter().enumerate() {
        let earlier = &leads[..index];
        let on_pi = boards.get(lead.pin.chip.as_str()).is_some_and(|board| board.pi.is_some());
        let is_pwm = matches!(lead.port, Some(Port::Pwm { .. }));
        if let Some(other) = earlier.iter().find(|other| other.pin == lead.pin) {
            mistakes.push(format!("{lead}: this pin is used twice; it is also hardware.{}", other.key));
        } else if let Some(other) = earlier.iter().find(|other| is_pwm && other.port == lead.port) {
            mistakes.push(format!("{lead}: this pin shares one PWM channel with {other}"));
        } else if let Some(alias) = i2c_user.filter(|_| on_pi && pi::I2C_PINS.contains(&lead.pin.number)) {
            mistakes.push(format!("{lead}: this pin is used twice; it is also the I2C bus of {}", excerpt(alias)));
        }
    }
    mistakes
}
