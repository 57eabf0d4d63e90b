//! Makes the games for the learned aim, trains its network, and writes the weights into the simulator's folder:
//! `cargo run --release --package clawfleet-lab --example train_aim [SEED [PILES]]`.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};

use clawfleet_lab::aim::{GAMES_A_PILE, train};

const WEIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins/hardware/twin/aim.json");

fn main() -> Result<(), Box<dyn Error>> {
    let number = |place: usize, default: u64| std::env::args().nth(place).map_or(Ok(default), |text| text.parse());
    let (seed, piles, played) = (number(1, 1)?, number(2, 1000)?, AtomicU64::new(0));
    let network = train(piles, seed, &|games| {
        eprint!("\r{} of {} games", played.fetch_add(games, Ordering::Relaxed) + games, piles * GAMES_A_PILE);
    })?;
    // Each unit gets a line of its own.
    std::fs::write(WEIGHTS, serde_json::to_string(&network)?.replace("],", "],\n") + "\n")?;
    eprintln!("\nThe weights are in {WEIGHTS}. Build again to use them.");
    Ok(())
}
