//! From the joystick to the motor.
//!
//! All four programs run at once and are pressed in turn, in an order that is drawn afresh for each round. Each has the
//! daemon's real-time priority, and the driver a higher one, as the kernel's interrupt thread has on a Pi.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clawfleet_tests::{LoopCard, Process, as_root, run};
use serde_json::{Value, json};

use crate::cabinet::{Cabinet, Running};
use crate::peer::{ECHO, MPF, Peer, Peers, USUAL};
use crate::wire::Wire;
use crate::{Target, percentile, usage};

const ROUNDS: usize = 3000;
/// Before those, for Python to specialise its code and for pages to be faulted in.
const WARM_UP: usize = 100;
/// The daemon takes 500 a second, and leaves the rest with the broker.
const LEAST_FLOOD_A_SECOND: f64 = 400.0;

/// Round trips in microseconds.
struct Trips {
    ours: Vec<f64>,
    mpf: Vec<f64>,
    usual: Vec<f64>,
    echo: Vec<f64>,
}

pub fn at_ease() -> Vec<Target> {
    let cabinet = Cabinet::new(None);
    let running = aiming(&cabinet);
    let trips = press_all(&cabinet, &running);
    let median = |trips| percentile(trips, 50);
    let (what, unit, ours) = ("Joystick to motor, median", "µs", median(&trips.ours));
    let (mpf, usual) = (median(&trips.mpf), median(&trips.usual));
    vec![
        Target { what, unit, ours, against: if mpf < usual { MPF } else { USUAL }, theirs: mpf.min(usual), limit: 0.5 },
        Target { what, unit, ours, against: ECHO, theirs: median(&trips.echo), limit: 1.5 },
    ]
}

pub fn under_load() -> Vec<Target> {
    let card = LoopCard::new(64, "lazytime");
    let cabinet = Cabinet::new(Some(&card.path().join("data")));
    let (site, running) = (&cabinet.site, aiming(&cabinet));
    let frozen = Frozen::new(&card);
    site.mock().step("pulse coin1 50 50");
    let is_stalled = |status: &Value| {
        status["faults"] == json!(["ledger_unwritable"])
            && status["credits"] == 0
            && usage::is_stuck(running.pid(), "ledger")
    };
    site.wait_until("the coin's commit to hang", is_stalled);

    // Well-formed commands, since each of those goes all the way to the control thread, which refuses it.
    let command = json!({"id": "flood", "action": "identify", "seconds": 1}).to_string();
    let mut publisher = cabinet.broker.client("mosquitto_pub", "command");
    let flood = Process::spawn(publisher.args(["--repeat", "1000000000", "-m", &command]).stdout(Stdio::null()));
    let refused = |status: &Value| status["health"]["refused_messages"].as_f64().unwrap();
    let before = refused(&site.wait_until("the flood", |status| refused(status) > 2000.0));
    let began = Instant::now();
    let trips = press_all(&cabinet, &running);
    let (status, seconds) = (site.status(), began.elapsed().as_secs_f64());
    let rate = (refused(&status) - before) / seconds;
    assert!(is_stalled(&status), "the stall did not last: {status}");
    assert!(rate >= LEAST_FLOOD_A_SECOND, "the daemon heard only {rate:.0} commands a second");
    drop((flood, frozen));
    site.wait_until("the coin to be credited", |status| status["credits"] == 1);
    println!("  for {seconds:.0} s a commit hung, and the control thread refused {rate:.0} commands a second");

    let (ours, theirs) = (percentile(&trips.ours, 99), percentile(&trips.echo, 99));
    vec![Target { what: "The same in a stall and a flood, p99", unit: "µs", ours, against: ECHO, theirs, limit: 2.0 }]
}

/// Thaws when it is dropped, since a daemon that is stuck in a write cannot be killed.
struct Frozen<'a>(&'a LoopCard);

impl<'a> Frozen<'a> {
    fn new(card: &'a LoopCard) -> Self {
        card.set_frozen(true);
        Self(card)
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.set_frozen(false);
    }
}

fn aiming(cabinet: &Cabinet) -> Running {
    // Far enough that all the presses together do not reach the limit.
    cabinet.site.edit("travel_ms = 200", "travel_ms = 7000");
    let running = cabinet.settled(None);
    cabinet.site.insert_coins(1);
    cabinet.site.start_game();
    running
}

/// Of the main thread alone. 0 is the ordinary class.
fn set_priority(pid: u32, priority: u8) {
    let class = if priority == 0 { "--other" } else { "--fifo" };
    run(as_root("chrt").args([class, "--reset-on-fork", "--pid", &priority.to_string(), &pid.to_string()])).ok();
}

fn press_all(cabinet: &Cabinet, running: &Running) -> Trips {
    let peers = Peers::prepare();
    let [mut mpf, mut usual, mut echo] = [peers.mpf(), peers.usual(), Peer::echo()];
    [running.pid(), mpf.pid(), usual.pid(), echo.pid()].into_iter().for_each(|pid| set_priority(pid, 40));
    set_priority(std::process::id(), 50);
    let mut ours = cabinet.wire();
    let wires: [&mut Wire; 4] = [&mut ours, &mut mpf.wire, &mut usual.wire, &mut echo.wire];
    let (mut trips, mut order) = ([const { Vec::new() }; 4], [0, 1, 2, 3]);
    for round in 0..WARM_UP + ROUNDS {
        fastrand::shuffle(&mut order);
        for turn in order {
            // At random, so as not to fall into step with anybody's timer.
            sleep(Duration::from_micros(fastrand::u64(1000..3000)));
            let took = wires[turn].press();
            trips[turn].extend((round >= WARM_UP).then_some(took.as_secs_f64() * 1e6));
            sleep(Duration::from_millis(1));
            wires[turn].release();
        }
    }
    set_priority(std::process::id(), 0);
    assert_eq!(cabinet.site.status()["state"], "aim");
    for (name, trips) in ["cabinetd", MPF, USUAL, ECHO].into_iter().zip(&trips) {
        let [median, p90, p99, most] = [50, 90, 99, 100].map(|percent| percentile(trips, percent));
        println!("  {name:<16} median {median:6.1}, p90 {p90:6.1}, p99 {p99:6.1}, most {most:7.1} µs");
    }
    let [ours, mpf, usual, echo] = trips;
    Trips { ours, mpf, usual, echo }
}
