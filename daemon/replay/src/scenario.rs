//! The scenario language: one step a line. `docs/developer/scenarios.md` is its reference.

use std::str::FromStr;
use std::time::Duration;

use clawfleet_mock::step::{self as mock, assignment, count, millis, split_verb, words};
use clawfleet_plugin::text::excerpt;
use clawfleet_protocol::books::Standing;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::MoneyInputs;
use serde_json::Value;

const MAX_DEPTH: usize = 16;
/// A century either way.
const MAX_CLOCK_STEP_S: f64 = 3.2e9;
/// How release 0.1.0 began its flight records. Later ones name their version.
const RELEASE_0_1_RECORD: &str = "# A flight record: run it with `cabinetd replay`.";
const VERBS: &str = "set, wait, on, off, pulse, play, mock, mode, power-cut, reboot, clock, disk, credit, command, clear, restore, repeat, end, until or expect";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ScenarioError {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub(crate) lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line {
    pub number: usize,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Set(String, Value),
    Wait(Duration),
    /// With its text, which is how the mock takes it.
    Mock(mock::Step, String),
    Play(u64),
    Mode(Mode),
    PowerCut,
    Reboot,
    Clock {
        millis: i64,
    },
    Command(Action),
    Clear,
    Restore(Box<Standing>),
    Repeat(u64, Vec<Line>),
    Expect(String, Value),
    Until(String, Value),
    Disk {
        fails: bool,
    },
}

impl FromStr for Scenario {
    type Err = ScenarioError;

    /// Reads all of it before any is run, so a typo near the end does not wait for a long run to be found.
    fn from_str(text: &str) -> Result<Self, ScenarioError> {
        let mut lines =
            Vec::from_iter(text.starts_with(RELEASE_0_1_RECORD).then(timing_of_release_0_1).into_iter().flatten());
        // For each open `repeat`: its line, its count, and the lines before it.
        let mut open: Vec<(usize, u64, Vec<Line>)> = Vec::new();
        for (text, line) in text.lines().zip(1..) {
            let at = |message: String| ScenarioError { line, message };
            let (verb, rest) = split_verb(text);
            match (verb, words(rest).as_slice()) {
                ("", _) => {}
                ("repeat", [_]) if open.len() == MAX_DEPTH => {
                    return Err(at(format!("repeats may nest {MAX_DEPTH} deep")));
                }
                ("repeat", [times]) => open.push((line, count(times).map_err(at)?, std::mem::take(&mut lines))),
                ("end", []) => {
                    let (number, times, before) =
                        open.pop().ok_or_else(|| at("this `end` has no `repeat`".to_owned()))?;
                    let body = std::mem::replace(&mut lines, before);
                    lines.push(Line { number, step: Step::Repeat(times, body) });
                }
                _ => lines.push(Line { number: line, step: step(verb, rest, text).map_err(at)? }),
            }
        }
        match open.last() {
            Some((line, ..)) => Err(ScenarioError { line: *line, message: "this `repeat` has no `end`".to_owned() }),
            None => Ok(Self { lines }),
        }
    }
}

/// Release 0.1.0 had fixed values for these settings, so its flight records do not set them.
fn timing_of_release_0_1() -> Vec<Line> {
    let gaps = MoneyInputs::INPUTS.map(|input| (format!("money.{input}.gap_ms"), 3));
    let settings = gaps.into_iter().chain([("prize.max_ms".to_owned(), 800)]);
    settings.map(|(key, millis)| Line { number: 1, step: Step::Set(key, millis.into()) }).collect()
}

fn step(verb: &str, rest: &str, text: &str) -> Result<Step, String> {
    let json = |(key, value): (String, toml::Value)| (key, serde_json::json!(value));
    let usage = |form: &str| Err(format!("write `{form}`"));
    Ok(match (verb, words(rest).as_slice()) {
        ("set", _) => assignment(rest).map(json).map(|(key, value)| Step::Set(key, value))?,
        ("expect", _) => assignment(rest).map(json).map(|(field, value)| Step::Expect(field, value))?,
        ("until", _) => assignment(rest).map(json).map(|(field, value)| Step::Until(field, value))?,
        ("disk", [how @ ("fails" | "works")]) => Step::Disk { fails: *how == "fails" },
        ("disk", _) => return usage("disk fails` or `disk works"),
        ("on" | "off" | "pulse" | "mock", _) => Step::Mock(text.parse()?, text.to_owned()),
        ("wait", [time]) => Step::Wait(millis(time)?),
        ("wait", _) => return usage("wait MS"),
        ("play", []) => Step::Play(1),
        ("play", [games]) => Step::Play(count(games)?),
        ("play", _) => return usage("play [COUNT]"),
        ("credit", [games]) => Step::Command(Action::Credit { plays: count(games)? }),
        ("credit" | "repeat", _) => return usage(&format!("{verb} COUNT")),
        ("clock", [seconds]) => {
            let step = seconds.parse::<f64>().ok().filter(|step| step.abs() <= MAX_CLOCK_STEP_S);
            let step =
                step.ok_or_else(|| format!("{:?} is not a number of seconds within a century", excerpt(seconds)))?;
            Step::Clock { millis: (step * 1000.0) as i64 }
        }
        ("clock", _) => return usage("clock SECONDS"),
        ("restore", _) => {
            let (_, table) = assignment(&format!("restore = {rest}"))?;
            Step::Restore(table.try_into().map_err(|error| error.message().to_owned())?)
        }
        ("command", _) => {
            let (_, table) = assignment(&format!("command = {rest}"))?;
            Step::Command(table.try_into().map_err(|error| error.message().to_owned())?)
        }
        ("mode", ["controller"]) => Step::Mode(Mode::Controller),
        ("mode", ["monitor"]) => Step::Mode(Mode::Monitor),
        ("mode", _) => return usage("mode monitor` or `mode controller"),
        ("power-cut", []) => Step::PowerCut,
        ("reboot", []) => Step::Reboot,
        ("clear", []) => Step::Clear,
        ("power-cut" | "reboot" | "clear" | "end", _) => return Err(format!("`{verb}` stands alone on its line")),
        _ => return Err(format!("there is no step {:?}; use {VERBS}", excerpt(verb))),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn error(text: &str) -> String {
        text.parse::<Scenario>().unwrap_err().to_string()
    }

    #[test]
    fn an_error_names_its_line() {
        assert_eq!(error("# two\n\nwait soon"), "line 3: \"soon\" is not a time; use milliseconds, such as 50 or 0.5");
        assert_eq!(error("play\nrepeat 2\nplay"), "line 2: this `repeat` has no `end`");
        assert_eq!(error("end"), "line 1: this `end` has no `repeat`");
        assert!(error("expect state = idle").starts_with("line 1: idle is not a TOML value"));
        assert!(error(&"repeat 2\n".repeat(99)).starts_with("line 17: repeats may nest"));
    }

    #[test]
    fn a_hash_inside_a_value_is_not_a_comment() {
        let scenario: Scenario = "expect policy = \"a#b\" # c".parse().unwrap();
        assert_eq!(scenario.lines[0].step, Step::Expect("policy".to_owned(), "a#b".into()));
    }

    /// Text, and the steps that it should read as, less their line numbers.
    fn script() -> impl Strategy<Value = (String, Vec<Step>)> {
        let leaf = prop_oneof![
            (0_u64..1_000_000_000)
                .prop_map(|us| (format!("wait {}", us as f64 / 1000.0), Step::Wait(Duration::from_micros(us)))),
            (0_u64..1000).prop_map(|games| (format!("play\t{games}"), Step::Play(games))),
            (-9999_i64..9999).prop_map(|s| (format!("clock {s}"), Step::Clock { millis: s * 1000 })),
            (0_u32..).prop_map(|n| (format!("set pricing.price={n}"), Step::Set("pricing.price".into(), n.into()))),
        ];
        let line = (leaf, "[ \t]{0,3}", "( *#[^\n\r]{0,9})?\r?\n( *\n)?");
        let line = line.prop_map(|((text, step), indent, end)| {
            (format!("{indent}{text}{}", end.replace(|c: char| c.is_control() && c != '\n' && c != '\r', "")), step)
        });
        let nested = line.prop_recursive(3, 24, 4, |inner| {
            (0_u64..9, prop::collection::vec(inner, 0..4)).prop_map(|(times, body)| {
                let (text, steps): (String, Vec<Step>) = body.into_iter().unzip();
                let lines = steps.into_iter().map(|step| Line { number: 0, step }).collect();
                (format!("repeat {times}\n{text}end\n"), Step::Repeat(times, lines))
            })
        });
        prop::collection::vec(nested, 0..8).prop_map(|lines| lines.into_iter().unzip())
    }

    fn unnumbered(line: Line) -> Line {
        let step = match line.step {
            Step::Repeat(times, body) => Step::Repeat(times, body.into_iter().map(unnumbered).collect()),
            step => step,
        };
        Line { number: 0, step }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn a_written_scenario_reads_back_as_its_steps((text, steps) in script()) {
            let read = text.parse::<Scenario>().unwrap().lines.into_iter().map(|line| unnumbered(line).step);
            prop_assert_eq!(read.collect::<Vec<_>>(), steps);
        }

        #[test]
        fn a_damaged_scenario_is_read_or_refused_at_one_of_its_lines((text, _) in script(), at in 0_usize..400, junk in ".{0,6}") {
            let damaged: String = text.chars().take(at).chain(junk.chars()).chain(text.chars().skip(at + 1)).collect();
            if let Err(error) = damaged.parse::<Scenario>() {
                prop_assert!((1..=damaged.lines().count()).contains(&error.line));
            }
        }
    }
}
