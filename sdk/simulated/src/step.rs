//! The words of a step, and the steps that any simulated hardware takes.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::text::excerpt;

/// A year: the longest that one step may last.
const MAX_MILLIS: f64 = 31_536_000_000.0;
pub const MAX_COUNT: u64 = 10_000_000;

/// A step that works one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// An edge, even if the input is already at that level.
    Level(Input, bool),
    Pulse(Pulses),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pulses {
    pub input: Input,
    pub on: Duration,
    pub off: Duration,
    pub count: u64,
}

impl Touch {
    /// `None` if the line has another verb than `on`, `off` or `pulse`.
    pub fn parse(line: &str) -> Result<Option<Self>, String> {
        let (verb, rest) = split_verb(line);
        match (verb, words(rest).as_slice()) {
            ("on" | "off", [input]) => Ok(Some(Self::Level(input.parse()?, verb == "on"))),
            ("on" | "off", _) => Err(format!("write `{verb} INPUT`")),
            ("pulse", [input, on, off, times @ ..]) if times.len() <= 1 => {
                let count = times.first().map_or(Ok(1), |times| count(times))?;
                Ok(Some(Self::Pulse(Pulses { input: input.parse()?, on: millis(on)?, off: millis(off)?, count })))
            }
            ("pulse", _) => Err("write `pulse INPUT ON_MS OFF_MS [COUNT]`".to_owned()),
            _ => Ok(None),
        }
    }
}

/// The first word of a line, and the rest.
pub fn split_verb(line: &str) -> (&str, &str) {
    let line = line.trim();
    line.split_at(line.find(|c: char| c.is_whitespace() || c == '#').unwrap_or(line.len()))
}

/// The words before any comment.
pub fn words(text: &str) -> Vec<&str> {
    text.split('#').next().unwrap_or_default().split_whitespace().collect()
}

/// Milliseconds, which may have decimals.
pub fn millis(word: &str) -> Result<Duration, String> {
    let millis = word.parse::<f64>().ok().filter(|millis| (0.0..=MAX_MILLIS).contains(millis));
    let millis =
        millis.ok_or_else(|| format!("{:?} is not a time; use milliseconds, such as 50 or 0.5", excerpt(word)))?;
    Ok(Duration::from_nanos((millis * 1e6).round() as u64))
}

pub fn count(word: &str) -> Result<u64, String> {
    let count = word.parse().ok().filter(|count| *count <= MAX_COUNT);
    count.ok_or_else(|| format!("{:?} is not a count; use a whole number up to {MAX_COUNT}", excerpt(word)))
}
