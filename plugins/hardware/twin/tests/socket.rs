//! The plugin through its C table and its socket, in virtual time.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use clawfleet_plugin::hardware::{Device, Driver, Edge, Input, Output, Setup};
use clawfleet_plugin::time::Uptime;
use clawfleet_twin::Twin;
use serde_json::{Value, json};

struct Bench {
    twin: Device,
    socket: BufReader<UnixStream>,
    now: Uptime,
    edges: Vec<Edge>,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup { config: json!({"socket": "twin.sock"}), base_dir: folder.path().into() };
        let twin = Driver::linked::<Twin>().open(&setup, Uptime::ZERO).unwrap();
        let socket = UnixStream::connect(folder.path().join("twin.sock")).unwrap();
        socket.set_nonblocking(true).unwrap();
        Self { twin, socket: BufReader::new(socket), now: Uptime::ZERO, edges: Vec::new(), _folder: folder }
    }

    fn run(&mut self, millis: u64) {
        let until = self.now + Duration::from_millis(millis);
        while self.now < until {
            self.now = self.twin.deadline().unwrap_or(until).min(until);
            self.twin.read(self.now, &mut self.edges).unwrap();
        }
    }

    fn ask(&mut self, step: &str) -> String {
        writeln!(self.socket.get_mut(), "{step}").unwrap();
        let mut answer = String::new();
        while self.socket.read_line(&mut answer).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.run(1);
        }
        answer
    }

    fn frame(&mut self) -> Value {
        serde_json::from_str(&self.ask("frame all")).unwrap()
    }

    fn set(&mut self, output: Output, value: f32) {
        self.twin.set(output, value, self.now).unwrap();
    }
}

#[test]
fn the_pile_comes_to_rest_and_then_the_twin_asks_for_no_time_until_something_is_powered() {
    let mut bench = Bench::new();
    bench.run(5000);
    assert_eq!((bench.twin.deadline(), &bench.frame()["moving"]), (None, &json!(false)));
    assert_eq!(bench.ask("pulse coin1 50 50"), "ok\n");
    assert_eq!((bench.edges.len(), bench.twin.deadline()), (2, None));
    bench.set(Output::PowerGate, 1.0);
    assert!(bench.twin.deadline().is_some());
}

#[test]
fn a_motor_turns_only_behind_the_power_gate_and_runs_from_one_limit_to_the_other() {
    let mut bench = Bench::new();
    bench.set(Output::MotorX, 1.0);
    bench.run(1000);
    assert_eq!(bench.edges, []);
    bench.set(Output::PowerGate, 1.0);
    bench.run(3000);
    let edges: Vec<_> = bench.edges.iter().map(|edge| (edge.input, edge.active)).collect();
    assert_eq!(edges, [(Input::LimitLeft, false), (Input::LimitRight, true)]);
}

#[test]
fn a_frame_has_the_coils_volts_the_planners_scores_and_contacts_that_carry_the_piles_weight() {
    let mut bench = Bench::new();
    bench.run(5000);
    bench.set(Output::PowerGate, 1.0);
    bench.set(Output::Coil, 0.5);
    let frame = bench.frame();
    assert_eq!((&frame["volts"], frame["prizes"].as_array().unwrap().len()), (&json!(24.0), 20));
    assert!(frame["scores"]["best"]["score"].as_f64().unwrap() > 0.1, "{}", frame["scores"]);
    let on_floor = frame["contacts"].as_array().unwrap().iter().filter(|contact| contact["at"][1].as_i64() < Some(3));
    let carried: f64 = on_floor.map(|contact| contact["force"][1].as_f64().unwrap()).sum();
    let weight = (10.0 * 0.2 + 6.0 * 0.32 + 4.0 * 0.12) * 9.81;
    assert!((carried / weight - 1.0).abs() < 0.1, "{carried} N under {weight} N");
}

#[test]
fn a_simulated_player_lets_go_when_somebody_else_takes_the_controls() {
    let mut bench = Bench::new();
    bench.run(5000);
    assert_eq!(bench.ask("play expert"), "ok\n");
    bench.run(100);
    assert!(bench.twin.levels().contains(Input::Right));
    assert_eq!(bench.ask("on left"), "ok\n");
    assert!(!bench.twin.levels().contains(Input::Right) && bench.frame()["player"] == false);
}

#[test]
fn a_bad_step_or_file_is_refused_with_what_would_do() {
    let mut bench = Bench::new();
    assert_eq!(bench.ask("play pro"), "error there is no player \"pro\"; use novice, regular, expert or learned\n");
    assert_eq!(bench.ask("mock prize"), "error there is no step \"mock\"; use on, off, pulse, play or frame\n");
    let setup = Setup { config: json!({"file": "missing.toml"}), base_dir: "/nonexistent".into() };
    let error = Driver::linked::<Twin>().check(&setup).unwrap_err();
    assert!(error.starts_with("hardware.file: cannot read /nonexistent/missing.toml"), "{error}");
}
