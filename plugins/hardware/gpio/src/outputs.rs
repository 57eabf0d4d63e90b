//! Takes every output in the safe state, and drives it.

use std::collections::BTreeMap;

use clawfleet_plugin::hardware::Output;
use clawfleet_plugin::text::excerpt;
use gpiocdev::Request;
use gpiocdev::line::Value;

use crate::config::{Bridge, Pin, Wire};
use crate::line::{Driver, Line};
use crate::plan::{Lead, Plan, Port, Role};
use crate::pwm::Channel;
use crate::{none_of, pca9685};

#[derive(Debug)]
pub struct Outputs {
    motors: BTreeMap<Output, Bridge<Line>>,
    singles: BTreeMap<Output, Line>,
}

impl Outputs {
    /// Makes every wire safe that can be, before it reports those that cannot.
    pub fn take(plan: &Plan<'_>) -> Result<Self, String> {
        let Taken { mut lines, wrong_periods } = take_lines(plan)?;
        none_of(&wrong_periods)?;

        let mut line = |wire: &Wire| lines.remove(&wire.pin).ok_or_else(|| format!("{} is not an output", wire.pin));
        let motors = plan.config.motors.iter().map(|(axis, wires)| Ok((axis.output(), wires.try_map(&mut line)?)));
        let motors = motors.collect::<Result<_, String>>()?;
        let singles = plan.config.single_outputs().map(|(output, wire)| Ok((output, line(wire)?)));
        Ok(Self { motors, singles: singles.collect::<Result<_, String>>()? })
    }

    pub fn set(&mut self, output: Output, value: f32) -> Result<(), String> {
        let value = in_range(output, value);
        match self.motors.get_mut(&output) {
            Some(bridge) => bridge.set(value),
            None => self.singles.get_mut(&output).map_or(Ok(()), |line| line.set(value)),
        }
    }
}

/// Sets the safe state. A chip that cannot take its period is no failure here, as long as its channels have stopped.
pub fn make_safe(plan: &Plan<'_>) -> Result<(), String> {
    take_lines(plan).map(drop)
}

/// Output wires that are all in the safe state.
struct Taken<'a> {
    lines: BTreeMap<&'a Pin, Line>,
    /// One problem for each chip that could not take its period. That chip's wires are not in `lines`.
    wrong_periods: Vec<String>,
}

fn take_lines<'a>(plan: &Plan<'a>) -> Result<Taken<'a>, String> {
    // The gate and the inhibit go first, since they wait for no bus. Current is cut before directions move.
    let mut leads: Vec<_> = plan.leads.iter().filter_map(|lead| Some((lead, lead.role.output()?))).collect();
    leads.sort_by_key(|(lead, _)| match lead.role {
        Role::Switch(Output::PowerGate) => 0,
        Role::Switch(Output::CoinInhibit) => 1,
        Role::Duty(_) => 2,
        _ => 3,
    });
    let urgent = leads.partition_point(|(_, output)| matches!(output, Output::PowerGate | Output::CoinInhibit));

    let (mut lines, mut problems, mut wrong_periods) = (BTreeMap::new(), Vec::new(), Vec::new());
    // Whether each PCA9685 has taken its period.
    let mut has_period = BTreeMap::new();
    for batch in [&leads[..urgent], &leads[urgent..]] {
        let channels: Vec<_> = batch.iter().filter_map(|(lead, _)| channel(lead)).collect();
        channels.iter().for_each(Channel::stop_leftover_output);
        for &(lead, output) in batch {
            if let Some(channel) = channel(lead).filter(|channel| channel.on_pca9685) {
                let is_usable = *has_period.entry(channel.chip).or_insert_with(|| {
                    let wired: Vec<_> = channels.iter().filter(|other| other.chip == channel.chip).copied().collect();
                    let report = |error| format!("hardware.chips.{}: {error}", excerpt(&lead.pin.chip));
                    pca9685::set_period(&wired).map_err(|error| wrong_periods.push(report(error))).is_ok()
                });
                if !is_usable {
                    problems.extend(pca9685::stop(&channel).err().map(|error| format!("{lead}: {error}")));
                    continue;
                }
            }
            match take_line(lead, output.safe_value()) {
                Ok(line) => drop(lines.insert(lead.pin, line)),
                Err(problem) => problems.push(problem),
            }
        }
    }
    if problems.is_empty() {
        return Ok(Taken { lines, wrong_periods });
    }
    // A missing chip explains more than its wires do, one by one.
    plan.require_complete()?;
    Err([wrong_periods, problems].concat().join("\n"))
}

/// Stops the coil and the motors behind the back of a daemon. Direction channels are left alone, or the daemon's next
/// move could go the wrong way.
pub fn cut_pwm_power(plan: &Plan<'_>) {
    for channel in plan.leads.iter().filter(|lead| matches!(lead.role, Role::Duty(_))).filter_map(channel) {
        let _ = channel.stop();
    }
}

fn channel<'a>(lead: &Lead<'a>) -> Option<Channel<'a>> {
    let Port::Pwm { chip, channel, period_ns, on_pca9685 } = lead.port? else { return None };
    Some(Channel { chip, number: channel, period_ns, active_low: lead.active_low, on_pca9685 })
}

fn take_line(lead: &Lead<'_>, level: f32) -> Result<Line, String> {
    let driver: Box<dyn Driver> = match channel(lead) {
        // Only the inhibit is active in the safe state, and it is never on a PWM channel.
        Some(channel) => Box::new(channel.open().map_err(|error| format!("{lead}: {error}"))?),
        None => {
            let request = lead.add_to(&mut Request::builder())?.as_output(Value::from(level > 0.0)).request();
            Box::new(request.map_err(|error| format!("{lead}: {error}"))?)
        }
    };
    Ok(Line::new(lead.to_string(), driver, level))
}

fn in_range(output: Output, value: f32) -> f32 {
    match output {
        _ if !value.is_finite() => output.safe_value(),
        Output::MotorX | Output::MotorY | Output::MotorZ => value.clamp(-1.0, 1.0),
        Output::Coil => value.clamp(0.0, 1.0),
        _ => (value >= 0.5).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_out_of_range_is_clamped_and_one_that_is_no_number_is_safe() {
        assert_eq!(in_range(Output::MotorX, -3.0), -1.0);
        assert_eq!(in_range(Output::Coil, -0.5), 0.0);
        assert_eq!(in_range(Output::Lamp, 0.9), 1.0);
        for output in Output::ALL {
            assert_eq!([f32::NAN, f32::INFINITY].map(|value| in_range(output, value)), [output.safe_value(); 2]);
        }
    }
}
