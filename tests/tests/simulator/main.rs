//! A deterministic simulator. From one seed it drives the real core, the mock's mechanics, and the real commit,
//! recovery and outbox code through power cuts, crashes, torn and failed writes, clock steps, and lost, repeated and
//! reordered messages.
//!
//! - `world`: what happens, and when. `machine`: one boot of the cabinet. `office`: the fleet's side, as a model.
//! - `audit`: what must hold at the end.
//!
//! `CLAWFLEET_SEEDS=100000` runs that many seeds, and `CLAWFLEET_SEED=7` runs one and prints its events.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

mod audit;
mod machine;
mod office;
mod world;

use std::panic::catch_unwind;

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

fn simulate(seed: u64, injected_bug: InjectedBug, narrate: bool) -> Checked<Counts> {
    let result = catch_unwind(|| World::new(seed, injected_bug, narrate).run());
    let result = result.unwrap_or_else(|_| Err("it panicked".to_owned()));
    result.map_err(|problem| format!("seed {seed}: {problem}; replay it with CLAWFLEET_SEED={seed}"))
}

#[test]
fn no_coin_is_lost_or_counted_twice_whatever_happens() {
    if let Some(seed) = number("CLAWFLEET_SEED") {
        simulate(seed, InjectedBug::None, true).unwrap();
        return;
    }
    let seeds = number("CLAWFLEET_SEEDS").unwrap_or(150);
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let all = share_out(seeds, cores, |seeds, counts| {
        for (what, count) in seeds.iter().flat_map(|seed| simulate(*seed, InjectedBug::None, false).unwrap()) {
            *counts.entry(what).or_default() += count;
        }
    });
    println!("{seeds} seeds held: {all:#?}");
    // A simulator that never meets these proves nothing about them.
    for what in ["games", "voided games", "torn commits", "failed commits", "repeated commands", "checkpoints sent"] {
        assert!(all.get(what).is_some_and(|count| *count > 0), "there were no {what}");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    assert_eq!(simulate(3, InjectedBug::None, false), simulate(3, InjectedBug::None, false));
}

fn failures(injected_bug: InjectedBug) -> Vec<String> {
    let failures: Vec<_> = (0..20).filter_map(|seed| simulate(seed, injected_bug, false).err()).collect();
    println!("{injected_bug:?}: {} of 20 seeds failed: {failures:#?}", failures.len());
    failures
}

#[test]
fn it_catches_a_removed_fdatasync() {
    assert!(failures(InjectedBug::NoSync).iter().any(|failure| failure.contains("that had been shown was lost")));
}

#[test]
fn it_catches_a_removed_duplicate_check() {
    assert!(failures(InjectedBug::NoDuplicateCheck).iter().any(|failure| failure.contains("acted twice")));
}
