//! A deterministic simulator. From one seed it drives the real core, the mock's mechanics, and the real commit,
//! recovery and outbox code through power cuts, crashes, torn and failed writes, clock steps, and lost, repeated and
//! reordered messages.
//!
//! - `world`: what happens, and when. `machine`: one boot of the cabinet. `office`: the fleet's side, as a model.
//! - `audit`: what must hold at the end. `board`: what must also hold in monitor mode.
//!
//! `CLAWFLEET_SEEDS=100000` runs that many seeds, and `CLAWFLEET_SEED=7` runs one and prints its events.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

mod audit;
mod board;
mod machine;
mod office;
mod world;

use std::panic::catch_unwind;

use clawfleet_protocol::mode::Mode;
use clawfleet_tests::{Counts, number, share_out};
use world::{InjectedBug, World};

/// What did not hold.
type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use ensure;

fn simulate(mode: Mode, seed: u64, injected_bug: InjectedBug, narrate: bool) -> Checked<Counts> {
    let result = catch_unwind(|| World::new(mode, seed, injected_bug, narrate).run());
    let result = result.unwrap_or_else(|_| Err("it panicked".to_owned()));
    result.map_err(|problem| format!("seed {seed}: {problem}; replay it with CLAWFLEET_SEED={seed}"))
}

#[test]
fn no_coin_is_lost_or_counted_twice_whatever_happens() {
    let met = ["games", "voided games", "torn commits", "failed commits", "repeated commands", "checkpoints sent"];
    run_seeds(Mode::Controller, &met);
}

#[test]
fn in_monitor_mode_no_credit_is_pulsed_twice_or_lost_without_a_report() {
    let met = ["games pulsed", "games in doubt", "trains that were cut short", "torn commits", "refused commands"];
    run_seeds(Mode::Monitor, &met);
}

/// The runs must meet each of `met`, because a simulator that never meets something proves nothing about it.
fn run_seeds(mode: Mode, met: &[&str]) {
    if let Some(seed) = number("CLAWFLEET_SEED") {
        simulate(mode, seed, InjectedBug::None, true).unwrap();
        return;
    }
    let seeds = number("CLAWFLEET_SEEDS").unwrap_or(150);
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let all = share_out(seeds, cores, |seeds, counts| {
        for (what, count) in seeds.iter().flat_map(|seed| simulate(mode, *seed, InjectedBug::None, false).unwrap()) {
            *counts.entry(what).or_default() += count;
        }
    });
    println!("{seeds} seeds held in {mode:?} mode: {all:#?}");
    for what in met {
        assert!(all.get(*what).is_some_and(|count| *count > 0), "there were no {what}");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for mode in [Mode::Controller, Mode::Monitor] {
        assert_eq!(simulate(mode, 3, InjectedBug::None, false), simulate(mode, 3, InjectedBug::None, false));
    }
}

fn failures(mode: Mode, injected_bug: InjectedBug) -> Vec<String> {
    let failures: Vec<_> = (0..20).filter_map(|seed| simulate(mode, seed, injected_bug, false).err()).collect();
    println!("{injected_bug:?}: {} of 20 seeds failed: {failures:#?}", failures.len());
    failures
}

#[test]
fn it_catches_a_removed_fdatasync() {
    assert!(
        failures(Mode::Controller, InjectedBug::NoSync)
            .iter()
            .any(|failure| failure.contains("that had been shown was lost"))
    );
}

#[test]
fn it_catches_a_removed_duplicate_check() {
    assert!(
        failures(Mode::Controller, InjectedBug::NoDuplicateCheck).iter().any(|failure| failure.contains("acted twice"))
    );
}

#[test]
fn it_catches_a_pulse_that_is_repeated_or_lost() {
    for (bug, found) in [(InjectedBug::RepeatedPulse, "pulsed twice"), (InjectedBug::LostPulse, "without a report")] {
        assert!(failures(Mode::Monitor, bug).iter().any(|failure| failure.contains(found)), "{bug:?}");
    }
}
