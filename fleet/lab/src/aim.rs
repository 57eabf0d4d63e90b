//! Trains the learned aim on simulated games, and compares it with the geometric planner.
//!
//! Each seed stands for one cabinet: its claw, its prizes, its grip and its pile. Training uses only seeds from
//! `FIRST_TRAINING_SEED` up, so any smaller seed gives a pile that the network has not seen.

use std::sync::Arc;

use clawfleet_protocol::settings::Hold;
use clawfleet_twin::{Example, LearnedAim, Network, Skill};
use serde_json::{Value, json};

use crate::case::{Case, Progress};
use crate::parallel::on_all_cores;
use crate::physics::{Game, learned_aim};
use crate::report::Model;

/// A cabinet plays this many games, after which an attendant would lay its pile afresh.
pub const GAMES_A_PILE: u64 = 20;
const FIRST_TRAINING_SEED: u64 = 1 << 32;
/// For each round of training, the share of games in which the player tries any prize. In the other games the player
/// follows the network of the round before, so the next network also learns where that one was too hopeful.
const EXPLORATION: [f32; 4] = [1.0, 0.5, 0.3, 0.15];

/// Plays `piles` piles in all, and fits a network to their games. The number of cores does not change the result.
pub fn train(piles: u64, seed: u64, progress: Progress) -> Result<Network, String> {
    let (mut dice, mut examples) = (fastrand::Rng::with_seed(seed), Vec::new());
    let mut network = Arc::new(Network::default());
    for exploration in EXPLORATION {
        let seeds =
            Vec::from_iter((0..piles.div_ceil(EXPLORATION.len() as u64)).map(|_| dice.u64(FIRST_TRAINING_SEED..)));
        let played = on_all_cores(&seeds, |seed| {
            let case = Case { player: Skill::LEARNED, ..random_cabinet(*seed)? };
            let mut arcade = case.physics().open(*seed)?;
            let network = Some(Arc::clone(&network));
            arcade.set_learned_aim(LearnedAim { network, exploration, ..learned_aim(&case.settings, Hold::Weak) });
            // A fault ends a cabinet's games, and those before it still count.
            let games = Vec::from_iter((0..GAMES_A_PILE).map_while(|_| arcade.play().ok()));
            progress(games.len() as u64);
            Ok(games)
        })?;
        let example = |game: Game| Some(Example { features: game.prediction?.features, is_won: game.end.prizes > 0 });
        examples.extend(played.into_iter().flatten().filter_map(example));
        network = Arc::new(clawfleet_twin::train(&examples, dice.u64(..)));
    }
    Ok(Arc::unwrap_or_clone(network))
}

/// A cabinet from the range that training covers. One in four has the default claw and prizes.
pub fn random_cabinet(seed: u64) -> Result<Case, String> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let closing_volts = dice.u32(24..=48);
    let holding_volts = if dice.bool() { closing_volts } else { dice.u32(9..=closing_volts) }.min(40);
    let mut keys = vec![("grip.strong_volts", json!(closing_volts)), ("grip.weak_volts", json!(holding_volts))];
    if dice.u8(..4) > 0 {
        let kinds = dice.u32(1..=3);
        keys.extend([
            ("twin.prizes", (0..kinds).map(|_| random_prizes(&mut dice, 18 / kinds)).collect()),
            ("twin.claw.finger_mm", json!(dice.u32(120..=150))),
            ("twin.claw.friction", json!(dice.f32() * 0.3 + 0.2)),
        ]);
    }
    let keys = Vec::from_iter(keys.into_iter().map(|(key, value)| (key.to_owned(), value)));
    Case::new(Model::Physics, GAMES_A_PILE).with(&keys)
}

fn random_prizes(dice: &mut fastrand::Rng, most: u32) -> Value {
    let width = dice.u32(60..=110);
    let mut kind = match dice.u8(..4) {
        0 => json!({"shape": "sphere", "width_mm": width}),
        1 => json!({"shape": "capsule", "width_mm": width, "length_mm": width + dice.u32(10..=30)}),
        2 => {
            json!({"shape": "box", "width_mm": width - 15, "length_mm": width - dice.u32(0..=15), "height_mm": dice.u32(45..=90)})
        }
        _ => json!({"shape": "plush", "width_mm": width / 3 + 85, "length_mm": 125, "height_mm": dice.u32(50..=75)}),
    };
    kind["count"] = json!(dice.u32(1..=most).max(dice.u32(1..=most)));
    kind["mass_g"] = json!(50 + dice.u32(..30).pow(2));
    kind["friction"] = json!(dice.f32() * 0.6 + 0.3);
    kind
}
