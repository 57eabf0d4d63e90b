//! The lines that work the mock: `on`, `off`, `pulse` and `mock`.

use std::str::FromStr;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::text::excerpt;
use clawfleet_simulated::step::Touch;
pub use clawfleet_simulated::step::{MAX_COUNT, Pulses, count, millis, split_verb, words};
use serde::Deserialize;

pub use crate::board::BoardConfig;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// An edge, even if the input is already at that level.
    Level(Input, bool),
    Pulse(Pulses),
    Knob(Knob),
}

/// `mock KEY = VALUE`. A list replaces the one before.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    Prize(PrizeRule),
    /// These sensors read inactive.
    Dead(Vec<Input>),
    /// These motors run the wrong way.
    Reversed(Vec<Output>),
    /// These motors do not turn.
    Jammed(Vec<Output>),
    /// The percentage of its speed that each motor has lost: x, y and z.
    Drag([f32; 3]),
    /// Setting these outputs gives an error.
    Failing(Vec<Output>),
    /// With `false` the mechanics stand still, and the limits and the prize sensor change only by `on` and `off`.
    Mechanics(bool),
    SupplyVolts(f32),
    /// These inputs are not there. The cabinet learns of that only when it boots.
    Unwired(Vec<Input>),
    /// An original board is fitted. That too takes a boot.
    Board(BoardConfig),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrizeRule {
    /// A prize drops when the coil held 20 V or more all the way.
    Strong,
    Always,
    Never,
}

impl FromStr for Step {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let (verb, rest) = split_verb(line);
        match Touch::parse(line)? {
            Some(Touch::Level(input, active)) => Ok(Self::Level(input, active)),
            Some(Touch::Pulse(pulses)) => Ok(Self::Pulse(pulses)),
            None if verb == "mock" => {
                let (key, value) = assignment(rest)?;
                let table = toml::Table::from_iter([(key, value)]);
                toml::Value::Table(table).try_into().map(Self::Knob).map_err(|error| error.message().to_owned())
            }
            None => Err(format!("there is no step {:?}; use on, off, pulse or mock", excerpt(verb))),
        }
    }
}

/// `KEY = VALUE`, where the value is TOML and may be followed by a comment.
pub fn assignment(text: &str) -> Result<(String, toml::Value), String> {
    let split = text.split_once('=').map(|(key, value)| (key.trim(), value.trim())).filter(|(key, _)| !key.is_empty());
    let (key, value) = split.ok_or("write KEY = VALUE")?;
    let not_toml = |why: &str| format!("{} is not a TOML value ({why}); text goes in \"quotes\"", excerpt(value));
    let mut table: toml::Table =
        format!("value = {value}").parse().map_err(|e: toml::de::Error| not_toml(e.message()))?;
    Ok((key.to_owned(), table.remove("value").ok_or_else(|| not_toml("nothing is there"))?))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn steps_may_have_decimals_tabs_and_comments() {
        let pulses =
            Pulses { input: Input::Coin1, on: Duration::from_micros(200), off: Duration::from_millis(9), count: 3 };
        assert_eq!("  pulse\tcoin1 0.2 9 3# static\r".parse(), Ok(Step::Pulse(pulses)));
        assert_eq!("mock dead = [\"prize\"] # tape".parse(), Ok(Step::Knob(Knob::Dead(vec![Input::Prize]))));
    }

    #[test]
    fn a_bad_step_says_what_would_do() {
        for (line, error) in [
            ("on coin3", "there is no input \"coin3\"; use one of coin1, "),
            ("pulse coin1 50", "write `pulse INPUT ON_MS OFF_MS [COUNT]`"),
            ("pulse coin1 -1 5", "\"-1\" is not a time"),
            ("pulse coin1 NaN 5", "\"NaN\" is not a time"),
            ("mock prize = never", "never is not a TOML value"),
            ("mock prise = \"never\"", "unknown variant `prise`, expected one of `prize`"),
        ] {
            let found = line.parse::<Step>().unwrap_err();
            assert!(found.starts_with(error), "{found}");
        }
    }
}
