//! Years of games in one process, on a clock that skips the waiting: see `skip_clock.c`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clawfleet_tests::TIMEOUT;
use serde_json::json;

use crate::cabinet::Cabinet;
use crate::{Target, kept, percentile, source, usage};

const GAMES_A_DAY: u64 = 300;
const GAMES_A_SAMPLE: usize = 500;
/// Memory must be level from this game on.
const LEVEL_FROM_GAMES: usize = 30_000;
/// A coin, a push to start, two to aim, and the button.
const GAME: &str =
    "pulse coin1 20 100\npulse right 20 200\npulse right 50 20\npulse forward 50 20\npulse grab 20 4520\n";
/// The sum of those times.
const GAME_MS: u64 = 5020;

/// The data folder that [`two_years`] last left. If there is none, that is run for it.
pub fn full_ledger() -> PathBuf {
    if !kept("full-ledger").exists() {
        two_years();
    }
    kept("full-ledger")
}

/// The ledger is pruned from the second month on, so whatever still grows is a leak.
pub fn pruned_year() -> Vec<Target> {
    let names = ["A year, 30 days kept: most memory", "A year, 30 days kept: descriptors"];
    soak(tempfile::tempdir().unwrap().path(), 365, 30, names)
}

/// The ledger grows for the 400 days that it keeps by default.
pub fn two_years() -> Vec<Target> {
    let data_dir = kept("soaking");
    let _ = fs::remove_dir_all(&data_dir);
    let targets =
        soak(&data_dir, 2 * 365, 400, ["Two years, 400 kept: most memory", "Two years, 400 kept: descriptors"]);
    let _ = fs::remove_dir_all(kept("full-ledger"));
    fs::rename(data_dir, kept("full-ledger")).unwrap();
    targets
}

/// Compares the last quarter of the games with the 10,000 before [`LEVEL_FROM_GAMES`].
fn soak(data_dir: &Path, days: u64, keep_days: u32, [of_memory, of_descriptors]: [&'static str; 2]) -> Vec<Target> {
    let clock = kept("skip_clock.so");
    let names = [format!("-DDAYS={days}"), format!("-DWALL_RATE={}", 86_400_000 / (GAMES_A_DAY * GAME_MS))];
    let flags = ["-O2", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"];
    clawfleet_tests::run(Command::new("cc").args(names).args(flags).arg(&clock).arg(source("skip_clock.c"))).ok();
    let cabinet = Cabinet::new(Some(data_dir));
    cabinet.site.edit("[settings]", &format!("[ledger]\nkeep_days = {keep_days}\n[settings]"));
    let (running, began) = (cabinet.settled(Some(&clock)), Instant::now());
    let player = UnixStream::connect(cabinet.site.path("mock.sock")).unwrap();
    player.set_read_timeout(Some(TIMEOUT)).unwrap();
    let (script, mut answers) = (GAME.repeat(GAMES_A_SAMPLE), BufReader::new(&player).lines());

    let (mut memory, mut descriptors, mut played) = (Vec::new(), Vec::new(), 0);
    while played < days * GAMES_A_DAY {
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

    let level = |what, unit, samples: &[f64], percent, limit| {
        let early = &samples[(LEVEL_FROM_GAMES - 10_000) / GAMES_A_SAMPLE..LEVEL_FROM_GAMES / GAMES_A_SAMPLE];
        let (ours, theirs) = (percentile(&samples[samples.len() * 3 / 4..], percent), percentile(early, percent));
        Target { what, unit, ours, against: "games 20,000 to 30,000", theirs, limit }
    };
    vec![level(of_memory, "MiB", &memory, 100, 1.05), level(of_descriptors, "", &descriptors, 50, 1.0)]
}
