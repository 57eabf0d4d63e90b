//! What the ledger costs: time for a commit, wear on the card, and time and memory with a million entries.
//! `docs/performance-cabinet.md` has the figures. It takes about five minutes, 1 GB of disk, and root for its loop devices.

#![allow(clippy::unwrap_used, reason = "a benchmark has nobody to hand an error to")]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clawfleet_tests::{Daemon, History, LoopCard, Process, SCRUBBED, Site};

const COMMITS: usize = 10_000;
const ENTRY_BYTES: usize = 280;

fn main() {
    commit_time();
    std::thread::scope(|scope| {
        scope.spawn(idle_wear);
        scope.spawn(|| wear("back to back", "defaults", COMMITS, Duration::ZERO));
        // ext4 commits its own journal every 5 s, and a cabinet's entries are mostly further apart than that.
        for options in ["commit=1", "commit=1,lazytime"] {
            scope.spawn(move || wear("far apart", options, 100, Duration::from_millis(1500)));
        }
        scope.spawn(a_million_entries);
    });
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// In turns, so that both meet the same disk.
fn commit_time() {
    let folder = tempfile::tempdir().unwrap();
    let (mut history, file) =
        (History::open(&folder.path().join("ledger")), File::create(folder.path().join("bare")).unwrap());
    (0..COMMITS * ENTRY_BYTES).step_by(4096).for_each(|at| file.write_all_at(&[0; 4096], at as u64).unwrap());
    file.sync_all().unwrap();
    let (mut ours, mut bare, mut longest_step) = (Vec::new(), Vec::new(), Duration::ZERO);
    for index in 0..COMMITS {
        ours.push(timed(|| history.add(1)));
        bare.push(timed(|| {
            file.write_all_at(&[b'x'; ENTRY_BYTES], (index * ENTRY_BYTES) as u64).unwrap();
            file.sync_data().unwrap();
        }));
        longest_step = longest_step.max(timed(|| history.pass(1)));
    }
    ours.sort();
    bare.sort();
    for (name, index) in [("median", COMMITS / 2), ("99th percentile", COMMITS * 99 / 100)] {
        let (ours, bare) = (ours[index], bare[index]);
        println!("commit, {name}: {ours:.0?} against {bare:.0?} bare, {:.2} times", ours.div_duration_f64(bare));
    }
    println!("longest background work between two commits: {longest_step:.1?}");
}

fn wear(name: &str, options: &str, entries: usize, pause: Duration) {
    let card = LoopCard::new(64, options);
    let mut history = History::open(&card.path().join("ledger"));
    card.sync();
    let before = card.bytes_written();
    for _ in 0..entries {
        history.add(1);
        // When they are far apart, the ledger's clock runs as in steady play.
        history.pass_slowly(if pause.is_zero() { 1 } else { 5000 });
        sleep(pause);
    }
    history.ledger.close().unwrap();
    card.sync();
    let kibibytes = (card.bytes_written() - before) as f64 / 1024.0 / entries as f64;
    println!("written for each entry, {name}, mounted with {options}: {kibibytes:.1} KiB");
}

fn idle_wear() {
    let (site, card) = (Site::new(""), LoopCard::new(64, "defaults"));
    site.configure(&card.data_dir_line(), "");
    let _daemon = site.start();
    site.insert_coins(1);
    // By then the coin has reached sled.
    sleep(Duration::from_secs(130));
    card.sync();
    let before = card.bytes_written();
    sleep(Duration::from_secs(60));
    card.sync();
    println!("written by the daemon in an idle minute: {} bytes", card.bytes_written() - before);
}

fn peak_mebibytes(process: &Process) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.0.id())).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM"))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

/// Until the daemon answers with its books, and its boot entry is durable.
fn restart(site: &Site, name: &str) -> Daemon {
    let (mut command, started) = (site.command(&["run"]), Instant::now());
    let daemon = site.spawn(&mut command);
    while site.try_status().is_none() {
        sleep(Duration::from_millis(1));
    }
    site.sync();
    println!("ready, {name}: {:.0?}", started.elapsed());
    daemon
}

fn a_million_entries() {
    let site = Site::new("");
    drop(restart(&site, "with an empty ledger"));
    History::write(&site.path("data/ledger"), 1_000_000);
    let daemon = restart(&site, "with 1,000,000 entries");
    let scrub = timed(|| {
        while !daemon.log().contains(SCRUBBED) {
            sleep(Duration::from_millis(200));
        }
    });
    println!("scrub: {scrub:.0?}");
    for args in [&["ledger", "export"][..], &["ledger", "export", "--csv"], &["ledger", "verify"]] {
        let (mut process, mut peak) = (Process::spawn(site.command(args).stdout(Stdio::null())), 0.0);
        let time = timed(|| {
            while process.0.try_wait().unwrap().is_none() {
                peak = peak_mebibytes(&process).unwrap_or(peak);
                sleep(Duration::from_millis(10));
            }
        });
        assert!(process.wait().success());
        println!("{}: {time:.1?}, at most {peak:.1} MiB", args.join(" "));
    }
    println!("the daemon: at most {:.1} MiB", peak_mebibytes(&daemon.process).unwrap());
    drop(daemon);
    restart(&site, "with 1,000,000 entries, after SIGKILL");
}
