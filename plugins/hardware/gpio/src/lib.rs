//! The hardware plugin for a real cabinet: Linux GPIO character devices and the kernel's pwm class.
//!
//! `docs/reference/gpio.md` describes its `[hardware]` table.
//!
//! - `config`: that table.
//! - `chips`: finds the kernel's chips by label or device name.
//! - `pi`: what is known of a Raspberry Pi's header.
//! - `plan`: matches the config with the chips, and refuses wiring that is unsafe or that another cabinet uses.
//! - `inputs`: edges, with the kernel's timestamps.
//! - `outputs`: takes every output in the safe state, and drives it.
//! - `line`, `pwm`, `bridge`: one output wire, a PWM channel behind it, and the wires of one motor.
//! - `pca9685`: sets and checks the period that a PCA9685's channels share.
//! - `display`: TM1637 displays, each written by a thread of its own.

mod bridge;
mod chips;
mod config;
mod display;
mod inputs;
mod line;
mod outputs;
mod pca9685;
mod pi;
mod plan;
mod pwm;

use std::os::fd::{AsFd, BorrowedFd};

use clawfleet_plugin::hardware::{Display, Edge, Hardware, Input, Output, Setup, Signals, Wiring};
use clawfleet_plugin::time::Uptime;

use crate::chips::Chips;
use crate::config::Config;
use crate::display::Panel;
use crate::inputs::Inputs;
use crate::outputs::Outputs;
use crate::plan::Plan;

clawfleet_plugin::export_hardware!("gpio", Gpio);

/// The name under which the kernel lists our lines.
const CONSUMER: &str = "cabinetd";

/// A cabinet's wires.
#[derive(Debug)]
pub struct Gpio {
    wiring: Wiring,
    inputs: Inputs,
    outputs: Outputs,
    panels: Vec<(Display, Panel)>,
}

impl Hardware for Gpio {
    fn check(setup: &Setup) -> Result<Wiring, String> {
        let config: Config = setup.parse()?;
        Plan::new(&config, &Chips::find())?.require_complete()?;
        Ok(config.wiring())
    }

    fn open(setup: &Setup, _now: Uptime) -> Result<Self, String> {
        let (config, chips): (Config, _) = (setup.parse()?, Chips::find());
        let plan = Plan::new(&config, &chips)?;
        if plan.held_by_a_daemon() {
            return Err("another cabinetd has these lines; stop it first".to_owned());
        }
        // What can be made safe is made safe, even if a chip is missing.
        let outputs = Outputs::take(&plan);
        plan.require_complete()?;
        let outputs = outputs?;
        let inputs = Inputs::take(&plan)?;
        let panels = config.displays.iter().map(|(&display, wires)| Ok((display, Panel::open(display, wires, &plan)?)));
        Ok(Self { wiring: config.wiring(), inputs, outputs, panels: panels.collect::<Result<_, String>>()? })
    }

    fn safe_off(setup: &Setup) -> Result<(), String> {
        let (config, chips): (Config, _) = (setup.parse()?, Chips::find());
        let plan = Plan::new(&config, &chips)?;
        if plan.held_by_a_daemon() {
            outputs::cut_pwm_power(&plan);
            return Err("a running cabinetd has the lines, so only the PWM outputs were cut; stop it".to_owned());
        }
        // PWM channels keep their state when we let go, and so do a Pi's pins. Elsewhere a pin floats, which the
        // wiring must take as safe in any case.
        outputs::make_safe(&plan)
    }

    fn wiring(&self) -> Wiring {
        self.wiring
    }

    fn levels(&self) -> Signals<Input> {
        self.inputs.levels()
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.inputs.as_fd()
    }

    fn deadline(&self) -> Option<Uptime> {
        self.inputs.deadline()
    }

    fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        self.inputs.read(now, emit)
    }

    fn set(&mut self, output: Output, value: f32, _now: Uptime) -> Result<(), String> {
        self.outputs.set(output, value)
    }

    fn show(&mut self, display: Display, text: &str) -> Result<(), String> {
        self.panels.iter_mut().find(|(wired, _)| *wired == display).map_or(Ok(()), |(_, panel)| panel.show(text))
    }
}

/// Why the wiring in `ours` cannot be used beside that of the cabinet `name`, on one machine. Wiring that has mistakes
/// of its own cannot run, and so conflicts with nothing.
pub fn conflicts(ours: &Setup, theirs: &Setup, name: &str) -> Vec<String> {
    let compare = || {
        let (ours, theirs, chips): (Config, Config, _) = (ours.parse()?, theirs.parse()?, Chips::find());
        Ok::<_, String>(Plan::new(&ours, &chips)?.conflicts_with(&Plan::new(&theirs, &chips)?, name))
    };
    compare().unwrap_or_default()
}

/// Whether a running daemon has any of this wiring's GPIO lines.
pub fn is_held_by_a_daemon(setup: &Setup) -> bool {
    setup.parse().is_ok_and(|config| Plan::new(&config, &Chips::find()).is_ok_and(|plan| plan.held_by_a_daemon()))
}

/// Fails with every problem, one a line, if there is any.
fn none_of(problems: &[String]) -> Result<(), String> {
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) }
}
