//! A year of games in one process, on a clock that skips the waiting: see `skip_clock.c`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use clawfleet_tests::PATIENCE;
use serde_json::json;

use crate::cabinet::Cabinet;
use crate::{Target, kept, percentile, source, usage};

/// 300 a day.
const GAMES: u64 = 365 * 300;
const GAMES_A_SAMPLE: usize = 500;
/// A coin, a push to start, two to aim, and the button.
const GAME: &str =
    "pulse coin1 20 100\npulse right 20 200\npulse right 50 20\npulse forward 50 20\npulse grab 20 4520\n";

/// The data folder that the last soak left. If there is none, a soak is run for it.
pub fn year() -> PathBuf {
    if !kept("year").exists() {
        run();
    }
    kept("year")
}

pub fn run() -> Vec<Target> {
    let (data_dir, clock) = (kept("soaking"), kept("skip_clock.so"));
    let _ = fs::remove_dir_all(&data_dir);
    let flags = ["-O2", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"];
    clawfleet_tests::run(Command::new("cc").args(flags).arg(&clock).arg(source("skip_clock.c"))).ok();
    let cabinet = Cabinet::new(Some(&data_dir));
    let (running, began) = (cabinet.settled(Some(&clock)), Instant::now());
    let player = UnixStream::connect(cabinet.site.path("mock.sock")).unwrap();
    player.set_read_timeout(Some(PATIENCE)).unwrap();
    let (script, mut answers) = (GAME.repeat(GAMES_A_SAMPLE), BufReader::new(&player).lines());

    let (mut memory, mut descriptors, mut played) = (Vec::new(), Vec::new(), 0);
    while played < GAMES {
        (&player).write_all(script.as_bytes()).unwrap();
        script.lines().for_each(|step| assert_eq!(answers.next().unwrap().unwrap(), "ok", "{step}"));
        let status = cabinet.site.status();
        let before = std::mem::replace(&mut played, status["totals"]["plays"].as_u64().unwrap());
        assert!(played > before && status["faults"] == json!([]), "play has stopped: {status}");
        let (pss, open) = (usage::pss_mib(running.pid()), usage::descriptors(running.pid()));
        if played / 10_000 > before / 10_000 {
            println!("  {played:>6} games: {pss:.1} MiB, {open} descriptors, after {:.0?}", began.elapsed());
        }
        memory.push(pss);
        descriptors.push(open as f64);
    }
    let status = cabinet.wait_until_sent();
    let (totals, health) = (&status["totals"], &status["health"]);
    println!(
        "  {} games, {} prizes and {} entries, all acknowledged",
        totals["plays"], totals["prizes"], health["ledger_seq"]
    );
    println!("  {} s on the cabinet's clock; alerts: {}", health["uptime_s"], status["alerts"]);
    running.stop();
    print!("  {}", cabinet.site.cabinetd(&["ledger", "verify"]).ok());
    let _ = fs::remove_dir_all(kept("year"));
    fs::rename(data_dir, kept("year")).unwrap();

    let level = |what, unit, samples: &[f64], percent, limit| {
        let quarter =
            |nth: usize| percentile(&samples[samples.len() * nth / 4..samples.len() * (nth + 1) / 4], percent);
        Target { what, unit, ours: quarter(3), against: "its second quarter", theirs: quarter(1), limit }
    };
    vec![
        level("Soak's last quarter: most memory", "MiB", &memory, 100, 1.05),
        level("Soak's last quarter: median descriptors", "", &descriptors, 50, 1.0),
    ]
}
