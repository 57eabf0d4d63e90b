//! The figures of docs/developer/matches.md. `cargo bench --bench matches -- arm 20` plays only the arm, and 20 of each kind.

use clawfleet_lab::matches::{Match, MatchReport};
use clawfleet_lab::on_all_cores;
use clawfleet_protocol::settings::{Layer, Layers};
use clawfleet_twin::{Layout, Skill, Spec};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

const EXPERT: Option<Skill> = Some(Skill::EXPERT);

const MECHANISMS: [&str; 2] = ["gantry", "arm"];

fn processor_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn measure(name: &str, game: &Match, rounds: u32, seeds: &[u64]) -> Result<(), String> {
    let began = processor_seconds();
    let reports = on_all_cores(seeds, |seed| game.run(rounds, *seed, &|| ()))?;
    let sum = |of: &dyn Fn(&MatchReport) -> u64| reports.iter().map(of).sum::<u64>();
    let wins = [0, 1].map(|side| sum(&|it| (it.winner == Some(side)).into()));
    let tugs_won = [0, 1].map(|side| sum(&|it| it.encounters.tugs_won[side]));
    println!(
        "{name}: wins {wins:?}, scored in {}, tugs {} won {tugs_won:?}, collisions {}, untangled {}, faults {}, breaches {}, {:.0} times real time",
        sum(&|it| (it.scores != [0; 2]).into()),
        sum(&|it| it.encounters.tugs),
        sum(&|it| it.encounters.collisions),
        sum(&|it| it.encounters.untangled),
        sum(&|it| it.faults.len() as u64),
        sum(&|it| it.breaches),
        sum(&|it| it.seconds) as f64 / (processor_seconds() - began),
    );
    Ok(())
}

fn main() -> Result<(), String> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|arg| arg == "--bench") {
        return Ok(());
    }
    let seeds = Vec::from_iter(1..=std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(200));
    let at = |volts: u8| {
        let file = Layer::from_json(&json!({"grip": {"strong_volts": volts}}));
        file.and_then(|file| Layers { file, ..Layers::default() }.resolve()).map_err(|error| error.message)
    };
    let named = Vec::from_iter(MECHANISMS.into_iter().filter(|name| std::env::args().any(|arg| arg == *name)));
    for mechanism in if named.is_empty() { MECHANISMS.into() } else { named } {
        for (name, layout, players, volts, rounds) in [
            ("two experts", Layout::Versus, [EXPERT; 2], [35; 2], 2),
            ("novice and expert", Layout::Versus, [Some(Skill::NOVICE), EXPERT], [35; 2], 2),
            ("25 V and 35 V", Layout::Versus, [EXPERT; 2], [25, 35], 1),
            ("co-op", Layout::CoOp, [EXPERT; 2], [35; 2], 1),
            ("co-op alone", Layout::CoOp, [EXPERT, None], [35; 2], 1),
        ] {
            let mut twin = Spec::of_layout(layout).with("cabinet.mechanism", &json!(mechanism))?;
            if volts[0] != volts[1] {
                // With only the barbell, both players go for it.
                twin.prizes.truncate(1);
            }
            let game = Match { twin, players, settings: [at(volts[0])?, at(volts[1])?] };
            measure(&format!("{mechanism}, {name}"), &game, rounds, &seeds)?;
        }
    }
    Ok(())
}
