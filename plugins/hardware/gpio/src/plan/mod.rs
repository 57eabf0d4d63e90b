//! Matches the config's wires with the machine's chips.
//!
//! Two kinds of problem are kept apart. A *mistake* in the config means that none of it can be trusted, so no line is
//! touched. Something *lacking* in the machine, such as a dead expander, must not stop the other outputs from being
//! made safe.

mod neighbour;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::text::excerpt;
use gpiocdev::request::Builder;

use crate::chips::{Chip, Chips};
use crate::config::{Bias, Bridge, ChipNames, Config, Pin, Wire};
use crate::pi::Pi;
use crate::{CONSUMER, none_of, pca9685};

/// What a wire is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input(Input),
    /// The power gate, the inhibit, a meter, the lamp or `credit_out`.
    Switch(Output),
    /// The PWM that lets current into the coil or a motor.
    Duty(Output),
    /// A wire that chooses a motor's direction.
    Direction(Output),
    Display,
}

impl Role {
    pub fn output(self) -> Option<Output> {
        match self {
            Self::Switch(output) | Self::Duty(output) | Self::Direction(output) => Some(output),
            Self::Input(_) | Self::Display => None,
        }
    }
}

/// Where a wire ends in the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port<'a> {
    Gpio { chip: &'a Path, offset: u32, on_expander: bool },
    Pwm { chip: &'a Path, channel: u32, period_ns: u32, on_pca9685: bool },
}

/// One wire of the config.
#[derive(Debug)]
pub struct Lead<'a> {
    /// Its key below `hardware`, such as `motors.x.pwm`.
    pub key: String,
    pub role: Role,
    pub pin: &'a Pin,
    pub active_low: bool,
    pub bias: Option<Bias>,
    /// `None` if its chip is missing.
    pub port: Option<Port<'a>>,
}

impl fmt::Display for Lead<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hardware.{} ({})", self.key, self.pin)
    }
}

impl Lead<'_> {
    /// Adds this wire's GPIO line to a request, and leaves it selected for further options.
    pub fn add_to<'b>(&self, builder: &'b mut Builder) -> Result<&'b mut Builder, String> {
        let Some(Port::Gpio { chip, offset, .. }) = self.port else {
            return Err(format!("{self}: its chip is missing"));
        };
        let bias = self.bias.map(|bias| match bias {
            Bias::PullUp => gpiocdev::line::Bias::PullUp,
            Bias::PullDown => gpiocdev::line::Bias::PullDown,
            Bias::None => gpiocdev::line::Bias::Disabled,
        });
        builder.on_chip(chip).with_consumer(CONSUMER).with_line(offset).with_bias(bias);
        if self.active_low {
            builder.as_active_low();
        }
        Ok(builder)
    }
}

/// One of the config's chips, and what was found for it.
#[derive(Debug)]
struct Board<'a> {
    names: &'a ChipNames,
    gpio: Option<&'a Chip>,
    pwm: Option<&'a Chip>,
    /// Known from the config alone where possible, so that mistakes also show on a machine that is no Pi.
    pi: Option<Pi>,
}

/// Wiring without mistakes.
#[derive(Debug)]
pub struct Plan<'a> {
    pub config: &'a Config,
    pub leads: Vec<Lead<'a>>,
    boards: BTreeMap<&'a str, Board<'a>>,
    lacking: Vec<String>,
    held_by_a_daemon: bool,
}

impl<'a> Plan<'a> {
    pub fn new(config: &'a Config, chips: &'a Chips) -> Result<Self, String> {
        let mut plan = Self {
            config,
            leads: leads(config),
            boards: BTreeMap::new(),
            lacking: Vec::new(),
            held_by_a_daemon: false,
        };
        let boards: BTreeMap<_, _> =
            config.chips.iter().map(|(alias, names)| (alias.as_str(), plan.find(alias, names, chips))).collect();
        let mut mistakes = rules::for_chips(&boards);
        for lead in &mut plan.leads {
            let Some(board) = boards.get(lead.pin.chip.as_str()) else {
                let known = boards.keys().map(|alias| excerpt(alias)).collect::<Vec<_>>().join(", ");
                mistakes.push(format!("{lead}: [hardware.chips] has no such chip; it has {known}"));
                continue;
            };
            match rules::for_lead(lead, board, config).and_then(|()| board.port(lead)) {
                Ok(port) => lead.port = port,
                Err(mistake) => mistakes.push(format!("{lead}: {mistake}")),
            }
            if let (Some(Port::Gpio { offset, .. }), Some(chip)) = (lead.port, board.gpio) {
                match chip.taken.get(&offset).map(String::as_str) {
                    None => {}
                    Some(CONSUMER) => plan.held_by_a_daemon = true,
                    Some(user) => {
                        let user = if user.is_empty() { "kernel" } else { user };
                        plan.lacking.push(format!("{lead}: is in use by {user:?}; free it, or use another pin"));
                    }
                }
            }
        }
        mistakes.extend(rules::for_sharing(&plan.leads, &boards));
        for (display, wires) in &config.displays {
            mistakes
                .extend(wires.validate().map_err(|mistake| format!("hardware.displays.{display}: {mistake}")).err());
        }
        if !mistakes.is_empty() {
            mistakes.append(&mut plan.lacking);
        }
        none_of(&mistakes).map(|()| Self { boards, ..plan })
    }

    /// Fails if a chip is missing, or something else has one of the lines.
    pub fn require_complete(&self) -> Result<(), String> {
        none_of(&self.lacking)
    }

    pub fn held_by_a_daemon(&self) -> bool {
        self.held_by_a_daemon
    }

    pub fn lead(&self, pin: &Pin) -> Result<&Lead<'a>, String> {
        self.leads.iter().find(|lead| lead.pin == pin).ok_or_else(|| format!("{pin} is not wired"))
    }

    fn find(&mut self, alias: &str, names: &'a ChipNames, chips: &'a Chips) -> Board<'a> {
        let sides = [("GPIO", &chips.gpio, &names.gpio), ("PWM", &chips.pwm, &names.pwm)];
        let [gpio, pwm] = sides.map(|(kind, chip_list, name)| {
            let found = chip_list.named(kind, name.as_deref()?);
            found.map_err(|error| self.lacking.push(format!("hardware.chips.{}: {error}", excerpt(alias)))).ok()
        });
        let label = gpio.map(|chip| chip.label.as_str()).or(names.gpio.as_deref());
        Board { names, gpio, pwm, pi: label.and_then(Pi::with_label) }
    }
}

impl<'a> Board<'a> {
    fn port(&self, lead: &Lead<'_>) -> Result<Option<Port<'a>>, String> {
        let number = lead.pin.number;
        let within = |chip: &'a Chip, number: u32| match number < chip.lines {
            true => Ok(chip.path.as_path()),
            false => Err(format!("that chip has only 0 to {}", chip.lines.saturating_sub(1))),
        };
        if !self.uses_pwm(lead) {
            let port =
                |chip| Ok(Port::Gpio { chip: within(chip, number)?, offset: number, on_expander: chip.is_expander });
            return self.gpio.map(port).transpose();
        }
        let channel = match self.pi.map(Pi::pwm_pins) {
            None => number,
            Some(pins) => pins
                .iter()
                .find(|(pin, _)| *pin == number)
                .map(|&(_, channel)| channel)
                .ok_or("this pin of the Pi has no hardware PWM; use 12, 13, 18 or 19, or a channel of a PCA9685")?,
        };
        let on_pca9685 = self.pwm.is_some_and(Chip::is_pca9685);
        let asked_ns = 1_000_000_000 / self.names.hz().max(1);
        let period_ns = if on_pca9685 { pca9685::nearest_period_ns(asked_ns) } else { asked_ns };
        self.pwm.map(|chip| Ok(Port::Pwm { chip: within(chip, channel)?, channel, period_ns, on_pca9685 })).transpose()
    }

    /// An I2C device is named for its bus and address, so the config tells of one even where it is missing.
    fn is_on_header_bus(&self) -> bool {
        let found = self.gpio.iter().chain(&self.pwm).map(|chip| &chip.device);
        found.chain(&self.names.gpio).chain(&self.names.pwm).any(|name| name.starts_with("1-00"))
    }

    fn uses_pwm(&self, lead: &Lead<'_>) -> bool {
        matches!(lead.role, Role::Duty(_)) || self.names.gpio.is_none()
    }
}

fn leads<'a>(config: &'a Config) -> Vec<Lead<'a>> {
    let lead = |key, role, wire: &'a Wire| {
        // The inhibit's wire says "accept", so that a dead or booting Pi says "refuse".
        let active_low = wire.active_low.unwrap_or(role == Role::Switch(Output::CoinInhibit));
        Lead { key, role, pin: &wire.pin, active_low, bias: wire.bias, port: None }
    };
    let mut leads = Vec::new();
    for (output, wire) in config.single_outputs() {
        let role = if output == Output::Coil { Role::Duty(output) } else { Role::Switch(output) };
        leads.push(lead(format!("outputs.{output}"), role, wire));
    }
    for (axis, bridge) in &config.motors {
        let (duty, direction) = (Role::Duty(axis.output()), Role::Direction(axis.output()));
        let wires = match bridge {
            Bridge::PwmDir { pwm, dir } => vec![("pwm", duty, pwm), ("dir", direction, dir)],
            Bridge::EnableInputs { enable, in1, in2 } => {
                vec![("enable", duty, enable), ("in1", direction, in1), ("in2", direction, in2)]
            }
            Bridge::TwoPwm { in1, in2 } => vec![("in1", duty, in1), ("in2", duty, in2)],
        };
        leads.extend(
            wires.into_iter().map(|(key, role, wire)| lead(format!("motors.{}.{key}", axis.name()), role, wire)),
        );
    }
    leads.extend(config.inputs.iter().map(|(&input, wire)| lead(format!("inputs.{input}"), Role::Input(input), wire)));
    for (display, wires) in &config.displays {
        for (key, pin) in [("clk", &wires.clk), ("dio", &wires.dio)] {
            let (key, bias) = (format!("displays.{display}.{key}"), Some(Bias::PullUp));
            leads.push(Lead { key, role: Role::Display, pin, active_low: false, bias, port: None });
        }
    }
    leads
}
