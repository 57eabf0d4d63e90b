//! The real `cabinetd` beside Mission Pinball Framework, the usual Python controller and a bare echo.
//!
//! `tests/campaign peers` prepares what it needs and runs it. `CLAWFLEET_PEERS` may name some of its parts, as in
//! `"answer start"`. `docs/performance-cabinet.md` has the method and the figures.
//!
//! - `cabinet`: our side. `peer`: the others. `wire`: the socket on which all of them are pressed.
//! - `answer`: from the joystick to the motor. `footprint`: start, memory and idling. `soak`: years of games.
//! - `usage`: what the kernel says that a program takes.

#![allow(clippy::unwrap_used, reason = "a benchmark has nobody to hand an error to")]

mod answer;
mod cabinet;
mod footprint;
mod peer;
mod soak;
mod usage;
mod wire;

use std::path::PathBuf;

use clawfleet_tests::repository;

type Part = fn() -> Vec<Target>;

/// The soak comes first, since it leaves the full ledger.
const PARTS: [(&str, Part); 7] = [
    ("soak", soak::two_years),
    ("leaks", soak::pruned_year),
    ("answer", answer::at_ease),
    ("load", answer::under_load),
    ("memory", footprint::memory),
    ("start", footprint::start),
    ("idle", footprint::idle),
];

/// One row of the table. It is met if `ours` is at most `limit` times `theirs`.
struct Target {
    what: &'static str,
    unit: &'static str,
    ours: f64,
    against: &'static str,
    theirs: f64,
    limit: f64,
}

fn main() {
    let asked = std::env::var("CLAWFLEET_PEERS").unwrap_or_default();
    let asked: Vec<_> = asked.split_whitespace().collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(asked.iter().all(|part| names.contains(part)), "CLAWFLEET_PEERS may name {}", names.join(", "));
    let mut targets = Vec::new();
    for (name, part) in PARTS.into_iter().filter(|(name, _)| asked.is_empty() || asked.contains(name)) {
        let load = std::fs::read_to_string("/proc/loadavg").unwrap();
        println!("\n{name} (the machine's load is {})", load.split(' ').next().unwrap());
        targets.extend(part());
    }
    println!("\n{:<42}{:>14}  {:<24}{:>14}{:>8}{:>9}", "Target", "cabinetd", "Against", "", "Ratio", "At most");
    for Target { what, unit, ours, against, theirs, limit } in targets {
        let verdict = if ours <= limit * theirs { "met" } else { "MISSED" };
        let ratio = if theirs > 0.0 { format!("{:.3}", ours / theirs) } else { String::new() };
        println!(
            "{what:<42}{ours:>10.2} {unit:<3}  {against:<24}{theirs:>10.2} {unit:<3}{ratio:>8}{limit:>9.3}  {verdict}"
        );
    }
}

/// A file beside this one.
fn source(name: &str) -> PathBuf {
    repository().join("tests/benches/peers").join(name)
}

/// A file that outlasts a run.
fn kept(name: &str) -> PathBuf {
    repository().join("target/peers").join(name)
}

fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}
