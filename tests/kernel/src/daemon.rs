//! Tests of `cabinetd` with the `gpio` plugin and the shipped configs.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::board::*;
use crate::gantry::Gantry;
use crate::plugin::leave_everything_on;
use crate::trace::{Event, Tm1637, Trace};
use crate::wait_until;

crate::tests![
    a_whole_game_is_played_on_a_pi_4,
    a_whole_game_is_played_with_the_chips_renumbered,
    a_whole_game_is_played_on_a_pi_5,
    after_sigkill_in_mid_grab_the_gate_stops_and_safe_off_works_with_a_broken_config,
    after_sigkill_in_mid_grab_a_restart_sets_the_safe_state_before_all_else,
    a_restart_that_fails_has_set_the_safe_state_all_the_same,
    check_refuses_unsafe_wiring_and_touches_no_output,
    a_coin_is_counted_though_another_line_overflows_while_the_daemon_is_held_up,
    a_pca9685_that_dies_in_a_game_halts_the_cabinet_and_opens_the_gate,
];

const CONFIG: &str = "/tmp/cabinet.toml";
const LOG: &str = "/tmp/cabinetd.log";

/// The coil's high time at the default strong and weak grips: 35 V and 9 V of 48, in a period of 500 µs.
const STRONG_NS: u32 = 364_583;
const WEAK_NS: u32 = 93_750;

/// Runs a command to its end, and gives its exit code and all that it printed.
fn cabinetd(arguments: &[&str]) -> (i32, String) {
    let output = Command::new("/bin/cabinetd").args(arguments).args(["--config", CONFIG]).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// A cabinet with a blank card and its shipped config.
struct Cabinet {
    daemon: Option<Child>,
    gantry: Gantry,
    board: Arc<Board>,
}

impl Cabinet {
    fn new(model: Model) -> Self {
        for folder in ["/var/lib/cabinetd", "/run/cabinetd"] {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = fs::remove_file("/tmp/.cabinet.toml.wiring");
        fs::copy(model.config, CONFIG).unwrap();
        File::create(LOG).unwrap();
        let board = Arc::new(Board::new(model));
        Self { daemon: None, gantry: Gantry::start(board.clone()), board }
    }

    /// Starts the daemon, and waits until it has homed and takes money.
    fn start(&mut self) {
        let log = File::options().append(true).open(LOG).unwrap();
        let mut command = Command::new("/bin/cabinetd");
        self.daemon = Some(command.args(["run", "--config", CONFIG]).stderr(log).spawn().unwrap());
        let refuses_coins = || !self.board.is_high(ACCEPT_COINS);
        wait_until("coins are refused", refuses_coins);
        wait_until("coins are accepted", || !refuses_coins());
        assert!(self.gantry.is_home());
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.daemon.as_ref().unwrap()), signal).unwrap();
    }

    fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.daemon.take().unwrap().wait().unwrap().code()
    }

    fn status(&self) -> Value {
        serde_json::from_str(&cabinetd(&["status", "--json"]).1).unwrap_or_default()
    }

    #[track_caller]
    fn wait_for(&self, pointer: &str, value: Value) {
        wait_until(&format!("{pointer} is {value}"), || {
            sleep(Duration::from_millis(100));
            self.status().pointer(pointer) == Some(&value)
        });
    }

    /// Kills the daemon while the claw is closed and on its way up.
    fn kill_in_mid_grab(&mut self) {
        self.start();
        self.gantry.pay_and_aim();
        self.board.pulse(Input::Grab, 50);
        wait_until("the claw lifts", || self.board.pi_pwm(COIL_CHANNEL).0 > 0 && self.board.pca()[4] > 0);
        assert!(self.gantry.motion().powered);
        assert_eq!(self.end(Signal::KILL), None);
        assert_eq!(self.board.pi_pwm(COIL_CHANNEL).0, STRONG_NS, "the coil's PWM outlives the daemon");
        assert!(self.board.pca()[4] > 0 && self.board.is_high(ACCEPT_COINS), "and so do the hoist and the pins");
    }
}

impl Drop for Cabinet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("status: {}\n{}", self.status(), read(LOG));
        }
        if self.daemon.is_some() {
            self.end(Signal::KILL);
        }
    }
}

/// The values that something was set to, without repeats.
fn history<T: PartialEq>(events: &[Event], pick: impl Fn(Event) -> Option<T>) -> Vec<T> {
    let mut values: Vec<_> = events.iter().copied().filter_map(pick).collect();
    values.dedup();
    values
}

fn gate_levels(events: &[Event]) -> Vec<bool> {
    history(events, |event| if let Event::Pin { gpio: POWER_GATE, high } = event { Some(high) } else { None })
}

fn play_a_whole_game(model: Model, chip_numbers: [&str; 3]) {
    let mut cabinet = Cabinet::new(model);
    let board = cabinet.board.clone();
    assert_eq!([board.gpio_chip(), board.pi_pwm_chip(), board.pca_pwm_chip()], chip_numbers);
    cabinet.start();
    let trace = Trace::start(&board);

    cabinet.gantry.pay_and_aim();
    cabinet.board.pulse(Input::Grab, 50);
    wait_until("the claw closes", || board.pi_pwm(COIL_CHANNEL).0 > 0);
    assert!(cabinet.gantry.motion().position[2] > 0.9, "at the bottom");
    wait_until("the claw opens", || board.pi_pwm(COIL_CHANNEL).0 == 0);
    assert!(cabinet.gantry.is_home(), "above the chute");
    cabinet.board.pulse(Input::Prize, 400);
    wait_until("the relay drops", || !cabinet.gantry.motion().powered);
    cabinet.wait_for("/state", json!("idle"));

    let status = cabinet.status();
    let totals = ["cash", "plays", "prizes", "rejected_pulses"].map(|total| status["totals"][total].as_u64());
    assert_eq!(totals, [100, 1, 1, 0].map(Some), "{status}");
    assert_eq!([&status["credits"], &status["faults"], &status["alerts"]], [&json!(0), &json!([]), &json!([])]);

    let events = trace.take();
    let coil = history(&events, |event| if let Event::PiPwm { high_ns, .. } = event { Some(high_ns) } else { None });
    assert_eq!(coil, [STRONG_NS, WEAK_NS, 0]);
    for axis in 0..3 {
        // Each motor goes out once, and comes home once.
        let mut away = false;
        let mut ways = Vec::new();
        for event in &events {
            match *event {
                Event::PcaPwm { channel, ticks } if channel == 2 * axis + 1 => away = ticks > 0,
                Event::PcaPwm { channel, ticks: 1.. } if channel == 2 * axis => ways.push(away),
                _ => {}
            }
        }
        ways.dedup();
        assert_eq!(ways, [true, false], "axis {axis}");
    }
    for meter in [METER_COIN, METER_PRIZE] {
        let levels = history(&events, |event| match event {
            Event::McpPin { pin, high } if pin == meter => Some(high),
            _ => None,
        });
        assert_eq!(levels, [true, false], "one click of the meter on pin {meter}");
    }
    assert!(gate_levels(&events).len() > 10 && !board.is_high(POWER_GATE));
    let mut display = Tm1637::on(PLAYER_DISPLAY);
    display.hear(&events);
    let (one_credit, thirty_seconds_left) = (vec![0x3f, 0x06, 0, 0], vec![0x3f, 0xbf, 0x4f, 0x3f]);
    assert!(display.frames.contains(&one_credit) && display.frames.contains(&thirty_seconds_left), "{display:02x?}");

    assert_eq!(cabinet.end(Signal::TERM), Some(0));
    board.assert_safe();
}

fn a_whole_game_is_played_on_a_pi_4() {
    play_a_whole_game(PI4, ["gpiochip0", "pwmchip0", "pwmchip1"]);
}

fn a_whole_game_is_played_with_the_chips_renumbered() {
    play_a_whole_game(PI4_RENUMBERED, ["gpiochip1", "pwmchip1", "pwmchip0"]);
}

fn a_whole_game_is_played_on_a_pi_5() {
    play_a_whole_game(PI5, ["gpiochip1", "pwmchip1", "pwmchip0"]);
}

fn after_sigkill_in_mid_grab_the_gate_stops_and_safe_off_works_with_a_broken_config() {
    let mut cabinet = Cabinet::new(PI4);
    let board = cabinet.board.clone();
    cabinet.kill_in_mid_grab();
    let trace = Trace::start(&board);
    wait_until("the relay drops", || !cabinet.gantry.motion().powered);
    assert_eq!(trace.take(), [], "nothing toggles the gate");

    let not_toml = "id = \"cabinet-01\n[hardw".to_owned();
    let pin_used_twice = config_with(&board, &[("pi:12", "pi:16")]);
    let leads_nowhere = config_with(&board, &[("\"1-0040\"", "\"1-0041\"")]);
    for broken in [not_toml, pin_used_twice, leads_nowhere] {
        write(CONFIG, &broken);
        let (code, printed) = cabinetd(&["safe-off"]);
        assert_eq!(code, 0, "{printed}");
        board.assert_safe();
        leave_everything_on(&board);
        // So does a start, though it is refused.
        assert_eq!(cabinetd(&["run"]).0, 1);
        board.assert_safe();
        leave_everything_on(&board);
    }
}

fn after_sigkill_in_mid_grab_a_restart_sets_the_safe_state_before_all_else() {
    let mut cabinet = Cabinet::new(PI4);
    cabinet.kill_in_mid_grab();
    let trace = Trace::start(&cabinet.board);
    cabinet.start();

    // All of these come before any other pin is even requested, and before anything is switched on.
    let mut owed = vec![
        Event::Pin { gpio: POWER_GATE, high: false },
        Event::Pin { gpio: ACCEPT_COINS, high: false },
        Event::PiPwm { channel: COIL_CHANNEL, high_ns: 0 },
    ];
    owed.extend([0, 2, 4].map(|channel| Event::PcaPwm { channel, ticks: 0 }));
    let events = trace.take();
    assert_eq!(events[0], owed[0], "the gate is first");
    for event in events {
        owed.retain(|safe| *safe != event);
        let is_safe = matches!(
            event,
            Event::Pin { high: false, .. }
                | Event::Direction { gpio: POWER_GATE | ACCEPT_COINS, input: false }
                | Event::PiPwm { high_ns: 0, .. }
                | Event::PcaPwm { ticks: 0, .. }
        );
        assert!(is_safe || owed.is_empty(), "{event:?} came before {owed:?}");
    }
    assert_eq!(owed, []);
    assert_eq!(cabinet.status()["credits"], 1, "the game is refunded");
}

fn a_restart_that_fails_has_set_the_safe_state_all_the_same() {
    let cabinet = Cabinet::new(PI4);
    leave_everything_on(&cabinet.board);
    write(CONFIG, &config_with(&cabinet.board, &[("/run/cabinetd/", "/dev/null/")]));
    assert_eq!(cabinetd(&["run"]).0, 1);
    cabinet.board.assert_safe();
}

fn check_refuses_unsafe_wiring_and_touches_no_output() {
    let cabinet = Cabinet::new(PI4);
    let trace = Trace::start(&cabinet.board);
    let (code, printed) = cabinetd(&["check"]);
    assert_eq!(code, 0, "{printed}");
    assert!(printed.contains("warning: /var/lib/cabinetd is in memory"), "as all is in this guest: {printed}");
    for (change, expected) in [
        (("pi:18", "pi:17"), "hardware.inputs.coin2 (pi:17): this pin is used twice; it is also hardware.inputs.coin1"),
        (("pi:18", "pi:2"), "it is also the I2C bus"),
        (("pi:18", "pi:4"), "hardware.inputs.coin2 (pi:4): is in use by \"interrupt\""),
        (("pi:16", "pi:14"), "hardware.outputs.power_gate (pi:14): this pin boots high"),
        (
            ("\"1-0020\"", "\"1-0021\""),
            "no GPIO chip \"1-0021\"; found pinctrl-bcm2711 (gpio-sim.0), mcp23017 (1-0020)",
        ),
        (("\"1-0040\"", "\"pwmchip1\""), "no PWM chip \"pwmchip1\"; found pca9685 (1-0040), fe20c000.pwm"),
    ] {
        write(CONFIG, &config_with(&cabinet.board, &[change]));
        let (code, printed) = cabinetd(&["check"]);
        assert!(code == 1 && printed.contains(expected), "{change:?}: {printed}");
    }
    assert_eq!(trace.take(), []);
}

fn a_coin_is_counted_though_another_line_overflows_while_the_daemon_is_held_up() {
    let mut cabinet = Cabinet::new(PI4);
    cabinet.start();
    assert_eq!(cabinetd(&["check"]).0, 0, "check works beside the daemon");
    cabinet.signal(Signal::STOP);
    cabinet.board.pulse(Input::Coin1, 50);
    (0..600).for_each(|_| cabinet.board.pulse(Input::Coin2, 1));
    cabinet.signal(Signal::CONT);
    cabinet.wait_for("/alerts", json!(["edges_lost"]));
    cabinet.wait_for("/totals/cash", json!(100));

    sleep(Duration::from_secs(1));
    cabinet.board.pulse(Input::Coin2, 50);
    cabinet.wait_for("/totals/cash", json!(200));
}

fn a_pca9685_that_dies_in_a_game_halts_the_cabinet_and_opens_the_gate() {
    let mut cabinet = Cabinet::new(PI4);
    cabinet.start();
    cabinet.gantry.pay_and_aim();
    cabinet.board.pulse(Input::Grab, 50);
    wait_until("the claw drops", || cabinet.board.pca()[4] == FULL);
    cabinet.board.tell("dead_address", "0x40");

    wait_until("the relay drops", || !cabinet.gantry.motion().powered);
    cabinet.wait_for("/faults", json!(["hardware_failed"]));
    assert_eq!(cabinet.board.pca()[4], FULL, "only the gate could stop this motor");
    assert!(cabinet.board.pi_pwm(COIL_CHANNEL).0 == 0 && !cabinet.board.is_high(ACCEPT_COINS));
}
