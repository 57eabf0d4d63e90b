//! Carries out a scenario on a virtual cabinet.

use std::time::Duration;

use clawfleet_core::{Cue, Request, Service};
use clawfleet_plugin::hardware::{Display, Output};
use clawfleet_plugin::text::excerpt;
use clawfleet_protocol::message::Command;
use serde_json::Value;

use crate::scenario::{Line, Scenario, ScenarioError, Step};
use crate::virtual_cabinet::VirtualCabinet;

const AUTHOR: &str = "scenario";
const UNTIL_WITHIN: Duration = Duration::from_secs(3600);

/// Stops at the first step that fails. Otherwise, returns how many `expect`s held.
pub fn run(scenario: &Scenario, cabinet: &mut VirtualCabinet) -> Result<u64, ScenarioError> {
    let mut runner = Runner { cabinet, expectations: 0, commands: 0 };
    runner.run(&scenario.lines)?;
    Ok(runner.expectations)
}

struct Runner<'a> {
    cabinet: &'a mut VirtualCabinet,
    expectations: u64,
    commands: u64,
}

impl Runner<'_> {
    fn run(&mut self, lines: &[Line]) -> Result<(), ScenarioError> {
        for Line { number, step } in lines {
            if let Step::Repeat(times, body) = step {
                (0..*times).try_for_each(|_| self.run(body))?;
            }
            self.take(step).map_err(|message| ScenarioError { line: *number, message })?;
        }
        Ok(())
    }

    fn take(&mut self, step: &Step) -> Result<(), String> {
        let cabinet = &mut *self.cabinet;
        match step {
            Step::Set(key, value) => cabinet.set(key, value)?,
            Step::Wait(time) => cabinet.wait(*time),
            Step::Mock(step, line) => cabinet.mock_step(step, line)?,
            Step::Play(games) => {
                for _ in 0..*games {
                    if !cabinet.play()? {
                        break;
                    }
                }
            }
            Step::Mode(mode) => cabinet.convert(*mode)?,
            Step::PowerCut => cabinet.power_cut()?,
            Step::Reboot => {
                cabinet.status();
                cabinet.reboot()?;
            }
            Step::Clock { millis } => cabinet.step_clock(*millis),
            Step::Command(action) => {
                self.commands += 1;
                let id = format!("{AUTHOR}-{}", self.commands);
                let (author, action) = (AUTHOR.to_owned(), action.clone());
                cabinet.send(Request::Command(Box::new(Command {
                    id,
                    epoch: None,
                    author,
                    reason: String::new(),
                    action,
                })));
            }
            Step::Clear => drop(cabinet.send(Request::Service {
                user: AUTHOR.to_owned(),
                pin: None,
                action: Service::Clear(None),
            })),
            Step::Restore(standing) => {
                cabinet.send(Request::Restore { author: AUTHOR.to_owned(), standing: standing.clone() });
            }
            Step::Repeat(..) => {}
            Step::Expect(field, wanted) => {
                self.expectations += 1;
                cabinet.status();
                expect(cabinet, field, wanted)?;
            }
            Step::Until(field, wanted) => {
                // A field that does not exist is found at once, and not after the wait.
                look_up(&view(cabinet), field)?;
                cabinet.run_for(UNTIL_WITHIN, |cabinet| expect(cabinet, field, wanted).is_ok());
                expect(cabinet, field, wanted).map_err(|why| format!("after waiting an hour, {why}"))?;
            }
            Step::Disk { fails } => cabinet.set_disk_fails(*fails),
        }
        // This is also where a change of settings that had to wait for a game is found to have been refused.
        cabinet.take_replies().into_values().try_for_each(|reply| reply.map(drop).map_err(String::from))
    }
}

/// The status, with the outputs, the displays and the last cue beside it.
fn view(cabinet: &VirtualCabinet) -> Value {
    let (cue, cabinet) = (cabinet.last_cue(), cabinet.cabinet());
    let mut view = serde_json::json!(cabinet.status());
    view["cue"] = cue.map_or("", Cue::name).into();
    for output in Output::ALL {
        view["outputs"][output.name()] = ((f64::from(cabinet.output(output)) * 1000.0).round() / 1000.0).into();
    }
    for display in Display::ALL {
        view["displays"][display.name()] = cabinet.display(display).trim_end().into();
    }
    view
}

fn look_up<'a>(view: &'a Value, field: &str) -> Result<&'a Value, String> {
    field.split('.').try_fold(view, |table, part| {
        table.get(part).ok_or_else(|| {
            let known: Vec<&str> =
                table.as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str).collect();
            let hint = if known.is_empty() { String::new() } else { format!("; there are {}", known.join(", ")) };
            format!("the status has no field {:?}{hint}", excerpt(field))
        })
    })
}

fn expect(cabinet: &VirtualCabinet, field: &str, wanted: &Value) -> Result<(), String> {
    let view = view(cabinet);
    let found = look_up(&view, field)?;
    if matches(found, wanted) { Ok(()) } else { Err(format!("expected {field} = {wanted}, but it is {found}")) }
}

/// Lists match in any order, and a table matches on the keys that are wanted.
fn matches(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().all(|item| wanted.contains(item))
        }
        (Value::Object(found), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| found.get(key).is_some_and(|found| matches(found, wanted)))
        }
        _ => found == wanted || ((wanted.is_f64() || found.is_f64()) && found.as_f64() == wanted.as_f64()),
    }
}
