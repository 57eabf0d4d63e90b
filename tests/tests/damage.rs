//! One flipped bit, truncation or deletion in any one file of the data folder, and then the real daemon.
//! `CLAWFLEET_DAMAGES` says how many.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clawfleet_ledger::{Ledger, Options, Reader};
use clawfleet_protocol::entry::{Entry, Stamp};
use clawfleet_tests::{History, SCRUBBED, Site, built, number, share_out, wait_for};
use fastrand::Rng;
use serde_json::Value;

const SETTINGS: &str = "[settings]\npayout = {policy = \"feedback\", games = 10, wins = 1}";

/// A data folder with three segments, as a daemon left it.
struct Original {
    site: Site,
    files: BTreeMap<PathBuf, Vec<u8>>,
    entries: Vec<Entry>,
    totals: Value,
    /// The entries up to this one had a durable second copy.
    mirrored: usize,
    stopped_cleanly: bool,
}

fn entries(site: &Site) -> Vec<Entry> {
    Reader::open(&site.path("data/ledger")).unwrap().entries(1).flatten().collect()
}

fn original(stopped_cleanly: bool) -> Original {
    let site = Site::new(SETTINGS);
    site.install_plugin(&built("libclawfleet_feedback.so"), "feedback.so");
    History::write(&site.path("data/ledger"), 4000);
    let mut daemon = site.start();
    wait_for("the scrub", || daemon.log().contains(SCRUBBED).then_some(()));
    site.insert_coins(20);
    let totals = site.play()["totals"].clone();
    if stopped_cleanly {
        assert!(daemon.terminate().success());
    }
    drop(daemon);
    let in_data = |(path, bytes): (PathBuf, Vec<u8>)| {
        Some((path.strip_prefix(site.path("data")).ok().filter(|_| path.is_file())?.to_owned(), bytes))
    };
    // The log is no record of anything, and so is not repaired.
    let files: BTreeMap<_, _> =
        site.snapshot().into_iter().filter_map(in_data).filter(|(path, _)| !path.starts_with("log")).collect();
    let manifest: Value = serde_json::from_slice(&files[Path::new("ledger/manifest")]).unwrap();
    let mirrored = manifest["stored"].as_u64().unwrap() as usize;
    Original { files, entries: entries(&site), site, totals, mirrored, stopped_cleanly }
}

/// Mostly where there is data, and not in the zeros that follow it.
fn damage(bytes: &[u8], random: &mut Rng) -> (Option<Vec<u8>>, String) {
    let used = bytes.iter().rposition(|byte| *byte != 0).unwrap() + 1;
    let at = match random.u8(..10) {
        0 => random.usize(..bytes.len()),
        1..=3 => random.usize(used.saturating_sub(8000)..used),
        _ => random.usize(..used),
    };
    match random.u8(..10) {
        0..6 => {
            let mut flipped = bytes.to_vec();
            flipped[at] ^= 1 << random.u8(..8);
            (Some(flipped), format!("a bit flipped in byte {at}"))
        }
        6..9 => (Some(bytes[..at].to_vec()), format!("cut to {at} bytes")),
        _ => (None, "deleted".to_owned()),
    }
}

/// Returns what kind of file was damaged, and what came of it.
fn trial(original: &Original, seed: u64) -> String {
    let (site, mut random) = (&original.site, Rng::with_seed(seed));
    let (file, bytes) = original.files.iter().nth(seed as usize / 2 % original.files.len()).unwrap();
    let (damaged, how) = damage(bytes, &mut random);
    let label = format!("trial {seed}: {}, {how}", file.display());
    fs::remove_dir_all(site.path("data")).unwrap();
    for (path, bytes) in &original.files {
        let place = site.path("data").join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        if let Some(bytes) = if path == file { damaged.as_ref() } else { Some(bytes) } {
            fs::write(place, bytes).unwrap();
        }
    }

    let mut daemon = site.spawn(&mut site.command(&["run"]));
    wait_for(&label, || {
        assert_eq!(daemon.process.0.try_wait().unwrap(), None, "{label}: the daemon ended");
        daemon.log().contains(SCRUBBED).then_some(())
    });
    let status = site.status();
    site.sync();
    let alerts = site.status()["alerts"].to_string();
    assert!(daemon.terminate().success(), "{label}");
    let (repaired, gap) = (alerts.contains("ledger_repaired"), alerts.contains("ledger_gap"));
    let after = entries(site);
    let whole = after.starts_with(&original.entries);
    assert!(after.starts_with(&original.entries[..original.mirrored]), "{label}: an entry that had two copies is lost");
    assert!(gap || (whole && status["totals"] == original.totals), "{label}: a silent loss");
    assert!(!gap || !original.stopped_cleanly, "{label}: a gap after a clean stop");
    assert_eq!(site.cabinetd(&["ledger", "verify"]).code, Some(i32::from(gap)), "{label}");

    // The second copy must be whole again too: it alone has to give the same entries.
    fs::remove_dir_all(site.path("data/ledger/journal")).unwrap();
    drop(History::open(&site.path("data/ledger")));
    assert!(entries(site).starts_with(&after), "{label}: the second copy is not whole");

    let kind = ["ledger/journal", "ledger/archive", "ledger/manifest", "ledger/sled"]
        .into_iter()
        .find(|kind| file.starts_with(kind));
    let outcome = match kind {
        _ if gap && whole => "nothing lost, but a possible gap reported",
        _ if gap => "entries that sled lacked were lost, and a gap reported",
        _ if repaired => "repaired and reported",
        Some("ledger/sled") => "sled did not need those bytes",
        Some(_) => panic!("{label}: silent"),
        None => {
            assert!(fs::read(site.path("data").join(file)).is_ok_and(|now| now == *bytes), "{label}: not repaired");
            let logged =
                daemon.log().contains("WARN") && daemon.log().contains(file.file_name().unwrap().to_str().unwrap());
            assert!(logged, "{label}: silent");
            "written again from its source, and logged"
        }
    };
    format!("{}: {outcome}", kind.unwrap_or("other files"))
}

#[test]
fn every_single_damage_is_repaired_or_reported() {
    // By default, each of the eleven files once after a clean stop, and once after SIGKILL.
    let damages = number("CLAWFLEET_DAMAGES").unwrap_or(22);
    // An even number of threads, so that each has trials of one of those two sorts.
    let counts = share_out(damages, if damages > 100 { 8 } else { 2 }, |seeds, counts| {
        let original = original(seeds.first().is_some_and(|seed| seed % 2 == 0));
        assert_eq!(original.mirrored == original.entries.len(), original.stopped_cleanly);
        seeds.iter().for_each(|seed| *counts.entry(trial(&original, *seed)).or_default() += 1);
    });
    println!("{damages} damages held: {counts:#?}");
}

#[test]
fn a_ledger_from_a_newer_version_stops_the_start_and_is_left_alone() {
    let site = Site::new("");
    let folder = site.path("data/ledger");
    Ledger::open(&folder, Options::default(), Stamp::default()).unwrap().close().unwrap();
    let body = r#"{"v":2,"anything":"else""#;
    let hash = clawfleet_protocol::entry::EntryHash::digest(body);
    fs::write(folder.join("manifest"), format!("{body},\"hash\":\"{hash}\"}}\n")).unwrap();
    let before = site.snapshot();
    for command in [&["run"][..], &["ledger", "verify"], &["ledger", "export"]] {
        let error = site.cabinetd(command).failed();
        assert!(error.contains("ledger/manifest was written by a newer version (it has format 2"), "{error}");
    }
    assert!(site.snapshot() == before);
}
