//! Tests of the `gpio` plugin alone, with the shipped configs or small changes to them.

use std::fs;
use std::time::Duration;

use clawfleet_gpio::Gpio;
use clawfleet_plugin::hardware::{Display, Edge, Hardware, Input, Output, Setup, Wiring};
use clawfleet_plugin::time::Uptime;
use gpiocdev::line::Bias;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};

use crate::board::*;
use crate::trace::{Event, Tm1637, Trace};
use crate::wait_until;

crate::tests![
    every_input_of_the_shipped_configs_gives_edges_with_its_polarity_and_bias,
    an_edge_is_stamped_when_it_happens_and_not_when_it_is_read,
    a_line_that_overflows_its_buffer_recovers_and_costs_no_other_line_an_edge,
    an_edge_that_an_expander_loses_is_made_up_for,
    an_expander_that_goes_away_is_an_error_and_not_a_busy_loop,
    every_output_reaches_its_pin_or_register,
    the_three_kinds_of_bridge_write_in_a_safe_order_and_only_what_changed,
    an_active_low_channel_rests_high,
    the_pwm_frequency_can_change_between_runs,
    a_pca9685_that_stops_answering_fails_the_write,
    a_missing_chip_does_not_keep_the_others_from_the_safe_state,
    a_running_daemon_can_be_checked_but_not_opened_twice,
    a_display_shows_text_and_scrolls_what_is_too_long,
    a_display_that_does_not_answer_is_reported_until_it_does,
    display_threads_are_not_real_time_and_sleep_while_idle,
];

pub fn now() -> Uptime {
    Uptime::ZERO + Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap()
}

pub fn setup(board: &Board, changes: &[(&str, &str)]) -> Setup {
    let mut config = toml::from_str::<serde_json::Value>(&config_with(board, changes)).unwrap()["hardware"].take();
    config.as_object_mut().unwrap().remove("plugin");
    Setup { config, base_dir: "/".into() }
}

pub fn open(board: &Board, changes: &[(&str, &str)]) -> Gpio {
    Gpio::open(&setup(board, changes), now()).unwrap()
}

fn is_readable(gpio: &Gpio) -> bool {
    poll(&mut [PollFd::new(&gpio.fd(), PollFlags::IN)], Some(&Timespec::default())).unwrap() == 1
}

/// Waits until the plugin asks to be read, and reads it.
fn next_edges(gpio: &mut Gpio) -> Vec<Edge> {
    let mut edges = Vec::new();
    wait_until("an edge comes", || {
        if is_readable(gpio) || gpio.deadline().is_some_and(|deadline| deadline <= now()) {
            gpio.read(now(), &mut |edge| edges.push(edge)).unwrap();
        }
        !edges.is_empty()
    });
    edges
}

fn untimed(edges: &[Edge]) -> Vec<(Input, bool, bool)> {
    edges.iter().map(|edge| (edge.input, edge.active, edge.after_loss)).collect()
}

/// Gives the kernel's interrupt thread, which outranks us, the time to read a level before it changes again.
fn flip(board: &Board, input: Input, active: bool) {
    board.set(input, active);
    std::thread::sleep(Duration::from_micros(200));
}

fn every_input_of_the_shipped_configs_gives_edges_with_its_polarity_and_bias() {
    for model in [PI4, PI5] {
        let board = Board::new(model);
        board.set(Input::LimitTop, true);
        board.set(Input::Service, true);
        let mut gpio = open(&board, &[]);
        assert_eq!(gpio.wiring(), Wiring::full());
        assert_eq!(gpio.levels(), [Input::LimitTop, Input::Service].into_iter().collect());
        for input in Wiring::full().inputs.iter() {
            let was = gpio.levels().contains(input);
            for active in [!was, was] {
                board.set(input, active);
                wait_until("the kernel has the edge", || is_readable(&gpio));
                assert_eq!(untimed(&next_edges(&mut gpio)), [(input, active, false)]);
            }
        }
        let coin1 = gpiocdev::Chip::from_name(&board.gpio_chip()).unwrap().line_info(17).unwrap();
        assert_eq!((coin1.bias, coin1.consumer.as_str()), (Some(Bias::PullUp), "cabinetd"));
    }
}

fn an_edge_is_stamped_when_it_happens_and_not_when_it_is_read() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    let steps = [(Input::Bill, true), (Input::Coin1, true), (Input::Bill, false), (Input::Coin1, false)];
    let spans = steps.map(|(input, active)| {
        let before = now();
        flip(&board, input, active);
        before..now()
    });
    let edges = next_edges(&mut gpio);
    assert_eq!(untimed(&edges), steps.map(|(input, active)| (input, active, false)));
    assert!(edges.iter().zip(&spans).all(|(edge, span)| span.contains(&edge.at)), "{edges:?} {spans:?}");
}

fn a_line_that_overflows_its_buffer_recovers_and_costs_no_other_line_an_edge() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    flip(&board, Input::Coin1, true);
    flip(&board, Input::Coin1, false);
    (0..1101).for_each(|count| flip(&board, Input::Prize, count % 2 == 0));

    let edges = untimed(&next_edges(&mut gpio));
    assert_eq!(edges[..3], [(Input::Coin1, true, false), (Input::Coin1, false, false), (Input::Prize, false, true)]);
    assert_eq!(edges.len(), 2 + 1024);
    assert_eq!(edges.iter().filter(|(_, _, after_loss)| *after_loss).count(), 1);
    assert!(gpio.levels().contains(Input::Prize));
    board.set(Input::Prize, false);
    assert_eq!(untimed(&next_edges(&mut gpio)), [(Input::Prize, false, false)]);
}

fn an_edge_that_an_expander_loses_is_made_up_for() {
    let board = Board::new(PI4);
    board.set(Input::Right, true);
    board.set(Input::Back, true);
    let mut gpio = open(&board, &[]);
    board.set(Input::Right, false);
    wait_until("the kernel has the first edge", || is_readable(&gpio));
    board.tell("mcp_silent", "1");
    board.set(Input::Back, false);

    assert_eq!(untimed(&next_edges(&mut gpio)), [(Input::Right, false, false)]);
    assert_eq!(untimed(&next_edges(&mut gpio)), [(Input::Back, false, false)]);
    assert_eq!(gpio.deadline(), None, "nothing ticks while idle");
}

fn an_expander_that_goes_away_is_an_error_and_not_a_busy_loop() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    board.unplug_mcp();
    assert!(is_readable(&gpio));
    let error = gpio.read(now(), &mut |_| {}).unwrap_err();
    assert!(error.starts_with("hardware.chips.mcp: "), "{error}");
    assert!(!is_readable(&gpio));
}

pub fn drive_everything(gpio: &mut Gpio) {
    let values = [0.5, -0.25, 1.0, 0.75, 0.0, 1.0, 1.0, 1.0, 1.0];
    Output::ALL.into_iter().zip(values).for_each(|(output, value)| gpio.set(output, value, now()).unwrap());
}

/// As a process does that is killed.
pub fn leave_everything_on(board: &Board) {
    drive_everything(&mut open(board, &[]));
}

fn every_output_reaches_its_pin_or_register() {
    for model in [PI4, PI5] {
        let board = Board::new(model);
        let mut gpio = open(&board, &[]);
        board.assert_safe();
        assert_eq!([METER_COIN, METER_PRIZE].map(|pin| board.mcp_output(pin)), [Some(false); 2]);

        drive_everything(&mut gpio);
        assert_eq!(board.pca()[..8], [2048, FULL, 1024, 0, FULL, FULL, FULL, 0]);
        assert_eq!(board.pca_hz(), 1017, "the nearest that the chip has to 1000");
        assert_eq!(board.pi_pwm(COIL_CHANNEL), (375_000, 500_000));
        assert!(board.is_high(ACCEPT_COINS) && board.is_high(POWER_GATE));
        gpio.set(Output::MeterCoin, 0.0, now()).unwrap();
        assert_eq!([METER_COIN, METER_PRIZE].map(|pin| board.mcp_output(pin)), [Some(false), Some(true)]);
    }
}

fn the_three_kinds_of_bridge_write_in_a_safe_order_and_only_what_changed() {
    let board = Board::new(PI4);
    let y = (r#""pwm-dir", pwm = "pca:2", dir = "pca:3""#, r#""two-pwm", in1 = "pca:2", in2 = "pca:3""#);
    let z = (
        r#""pwm-dir", pwm = "pca:4", dir = "pca:5""#,
        r#""enable-inputs", enable = "pca:4", in1 = "pi:27", in2 = "mcp:12""#,
    );
    let mut gpio = open(&board, &[y, z]);
    let trace = Trace::start(&board);
    let mut writes = |motor| {
        [0.5, 0.5, -0.25, 0.0].into_iter().for_each(|speed| gpio.set(motor, speed, now()).unwrap());
        trace.take().into_iter().filter(|event| !matches!(event, Event::Direction { .. })).collect::<Vec<_>>()
    };
    let pca = |channel, percent: u16| Event::PcaPwm { channel, ticks: FULL / 4 * (percent / 25) };
    let (in1, in2) = (|high| Event::Pin { gpio: 27, high }, |high| Event::McpPin { pin: 12, high });

    assert_eq!(writes(Output::MotorX), [pca(1, 100), pca(0, 50), pca(0, 0), pca(1, 0), pca(0, 25), pca(0, 0)]);
    assert_eq!(writes(Output::MotorY), [pca(2, 50), pca(2, 0), pca(3, 25), pca(3, 0)]);
    assert_eq!(
        writes(Output::MotorZ),
        [in1(true), pca(4, 50), pca(4, 0), in1(false), in2(true), pca(4, 25), pca(4, 0), in2(false)]
    );
}

fn an_active_low_channel_rests_high() {
    let board = Board::new(PI4);
    let changes = [
        (r#""pi:12""#, r#"{ pin = "pi:12", active_low = true }"#),
        (r#""pca:6""#, r#"{ pin = "pca:6", active_low = true }"#),
    ];
    let mut gpio = open(&board, &changes);
    assert_eq!((board.pi_pwm(COIL_CHANNEL).0, board.pca()[LAMP]), (500_000, FULL));
    drive_everything(&mut gpio);
    assert_eq!((board.pi_pwm(COIL_CHANNEL).0, board.pca()[LAMP]), (125_000, 0));
    drop(gpio);
    Gpio::safe_off(&setup(&board, &changes)).unwrap();
    assert_eq!((board.pi_pwm(COIL_CHANNEL).0, board.pca()[LAMP]), (500_000, FULL));
}

fn the_pwm_frequency_can_change_between_runs() {
    let board = Board::new(PI4);
    leave_everything_on(&board);
    let mut gpio = open(&board, &[("hz = 1000", "hz = 200"), ("hz = 2000", "hz = 20000")]);
    board.assert_safe();
    drive_everything(&mut gpio);
    assert_eq!((board.pca_hz(), board.pca()[0]), (196, 2048));
    assert_eq!(board.pi_pwm(COIL_CHANNEL), (37_500, 50_000));
}

fn a_pca9685_that_stops_answering_fails_the_write() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    gpio.set(Output::MotorX, 1.0, now()).unwrap();
    board.tell("dead_address", "0x40");
    let error = gpio.set(Output::MotorX, 0.0, now()).unwrap_err();
    assert!(error.starts_with("hardware.motors.x.pwm (pca:0): the chip does not answer"), "{error}");

    // The driver takes some of these writes as done, which must not make the next attempt skip them.
    drop(gpio);
    assert!(Gpio::safe_off(&setup(&board, &[])).is_err());
    assert_eq!(board.pca()[0], FULL);
    board.tell("dead_address", "0");
    Gpio::safe_off(&setup(&board, &[])).unwrap();
    board.assert_safe();
}

fn a_missing_chip_does_not_keep_the_others_from_the_safe_state() {
    let board = Board::new(PI4);
    let without_mcp = setup(&board, &[("1-0020", "1-0021"), ("meter_coin", "#"), ("meter_prize", "#")]);
    for is_start in [true, false] {
        drive_everything(&mut open(&board, &[("meter_coin", "#"), ("meter_prize", "#")]));
        assert!(board.is_high(POWER_GATE), "as on a Pi, outputs outlive their process");
        if is_start {
            assert!(Gpio::open(&without_mcp, now()).unwrap_err().contains("there is no GPIO chip \"1-0021\""));
        } else {
            Gpio::safe_off(&without_mcp).unwrap();
        }
        board.assert_safe();
    }
}

fn a_running_daemon_can_be_checked_but_not_opened_twice() {
    let board = Board::new(PI4);
    let (setup, mut gpio) = (setup(&board, &[]), open(&board, &[]));
    drive_everything(&mut gpio);
    let trace = Trace::start(&board);
    assert_eq!(Gpio::check(&setup), Ok(Wiring::full()));
    assert_eq!(Gpio::open(&setup, now()).unwrap_err(), "another cabinetd has these lines; stop it first");
    assert_eq!(trace.take(), []);

    assert!(Gpio::safe_off(&setup).unwrap_err().contains("only the PWM outputs were cut"));
    assert_eq!((board.pi_pwm(COIL_CHANNEL).0, &board.pca()[..6]), (0, &[0, FULL, 0, 0, 0, FULL][..]));
}

fn a_display_shows_text_and_scrolls_what_is_too_long() {
    let board = Board::new(PI4);
    let six_digits = (r#"dio = "pi:8""#, r#"dio = "pi:8", brightness = 8, order = [2, 1, 0, 5, 4, 3]"#);
    let mut gpio = open(&board, &[six_digits]);
    let trace = Trace::start(&board);
    let (mut player, mut service) = (Tm1637::on(PLAYER_DISPLAY), Tm1637::on(SERVICE_DISPLAY));
    gpio.show(Display::Player, "1234.5").unwrap();
    gpio.show(Display::Service, "E 12").unwrap();
    wait_until("the text has scrolled and begun again", || {
        let events = trace.take();
        player.hear(&events);
        service.hear(&events);
        player.frames.len() >= 3 && service.brightness != 0
    });
    let (first, second) = ([0x06, 0x5b, 0x4f, 0xe6], [0x5b, 0x4f, 0xe6, 0x6d]);
    assert_eq!(player.frames[..3], [first, second, first]);
    assert_eq!(service.frames, [[0x06, 0x00, 0x79, 0x00, 0x00, 0x5b]]);
    assert_eq!((player.brightness, service.brightness), (5, 8));
}

fn a_display_that_does_not_answer_is_reported_until_it_does() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    board.pull(PLAYER_DISPLAY[1], true);
    let error = Err("the player display does not answer; check its four wires".to_owned());
    wait_until("it is reported", || gpio.show(Display::Player, "1") == error);
    board.pull(PLAYER_DISPLAY[1], false);
    wait_until("it is well again", || gpio.show(Display::Player, "1").is_ok());
}

#[allow(unsafe_code)]
fn display_threads_are_not_real_time_and_sleep_while_idle() {
    let board = Board::new(PI4);
    // SAFETY: the parameters outlive the call. The class ends with this test's thread.
    assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &libc::sched_param { sched_priority: 10 }) }, 0);
    let mut gpio = open(&board, &[]);
    gpio.show(Display::Player, "03.30").unwrap();

    let displays = |file: &str| -> Vec<String> {
        let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
        tasks.filter(|task| read(task.join("comm")).starts_with("display-")).map(|task| read(task.join(file))).collect()
    };
    // A wait on a futex (call 202) whose fourth argument, the time limit, is null.
    let waits_for_ever = |call: &String| call.starts_with("202 ") && call.split(' ').nth(4) == Some("0x0");
    wait_until("both threads sleep", || displays("syscall").iter().filter(|call| waits_for_ever(call)).count() == 2);
    for stat in displays("stat") {
        assert_eq!(stat.split(' ').nth(40), Some("0"), "the scheduling class: {stat}");
    }
}
