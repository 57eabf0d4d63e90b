//! The lab's and the twin's figures and plots in docs/: `cargo bench -p clawfleet-lab --bench lab [-- PART...]`.
//!
//! The parts are `speed`, `walls`, `planner`, `learned`, `plots`, `assumed` and `calibration`. Speed is measured in the thread's
//! processor time, so other work on the machine hardly moves it. All else is seeded, and comes out the same each time.

use std::error::Error;
use std::path::Path;

use clawfleet_host::Policies;
use clawfleet_lab::aim::{GAMES_A_PILE, random_cabinet};
use clawfleet_lab::calibrate::calibrate;
use clawfleet_lab::plot::{Format, Line, Plot};
use clawfleet_lab::stats::Stats;
use clawfleet_lab::{Case, GivenHits, History, Model, Purchases, Report, on_all_cores, preview, share_interval};
use clawfleet_plugin::policy::{Context, Outcome};
use clawfleet_twin::Skill;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

type Done = Result<(), Box<dyn Error>>;
type Part = (&'static str, fn() -> Done);

const PARTS: [Part; 7] = [
    ("speed", speed),
    ("walls", walls),
    ("planner", planner),
    ("learned", learned),
    ("plots", plots),
    ("assumed", assumed),
    ("calibration", calibration),
];

fn main() -> Done {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` runs this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    if let Some(unknown) = names.iter().find(|name| PARTS.iter().all(|(part, _)| part != name)) {
        return Err(format!("there is no part {unknown}").into());
    }
    for (name, part) in PARTS.iter().filter(|(part, _)| names.is_empty() || names.iter().any(|name| name == part)) {
        println!("\n{name}");
        part()?;
    }
    Ok(())
}

fn changed(case: &Case, keys: Value) -> Result<Case, String> {
    case.with(&keys.as_object().cloned().unwrap_or_default().into_iter().collect::<Vec<_>>())
}

fn timed<T>(work: impl FnOnce() -> Result<T, String>) -> Result<(T, f64), String> {
    let seconds = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let began = seconds();
    Ok((work()?, seconds() - began))
}

fn speed() -> Done {
    const GAMES: u64 = 1_000_000;
    let given = GivenHits { strong: Some(0.6), weak: Some(0.02) };
    let keys = json!({"payout": {"policy": "adaptive", "win_rate": 0.1}, "guarantee.amount": 3000});
    let case = changed(&Case { given, ..Case::new(Model::Stats, GAMES) }, keys)?;
    let (mut policies, payout) = (Policies::in_process(), &case.settings.payout);
    let id = policies.prepare(payout, case.settings.pricing.price)?.policy.id;
    let (_, bare) = timed(|| {
        (0..GAMES).try_fold(Vec::new(), |state, seed| {
            let context = Context { seed, ..Context::EXAMPLE };
            let strong = policies.decide(&id, payout, &state, &context)? == context.strong;
            let outcome = Outcome { paid: 100, prizes: strong.into(), strong, ..Outcome::default() };
            Ok(policies.settle(&id, payout, &state, &context, &outcome)?.state)
        })
    })?;
    println!("stats, {GAMES} games: {:.2} s (the policy alone: {bare:.2} s)", timed(|| case.forecast(&|_| ()))?.1);
    let (mut events, none) = (Vec::new(), History::default());
    let purchases = &Purchases::expected(&case.settings.pricing, &none);
    Stats { settings: &case.settings, history: &none, given, prize_cost: None, purchases }.record(
        10_000,
        1,
        |event| events.push(event.clone()),
    )?;
    println!("preview, from 10000 games: {:.0} ms", timed(|| preview(&case.settings, &History::of(&events)))?.1 * 1e3);

    let pile = changed(&Case::new(Model::Physics, 0), json!({"payout.hold": "strong"}))?;
    let keys = json!({"twin.cabinet.lip_mm": 300, "twin.cabinet.height_mm": 900});
    let large = changed(&changed(&pile, keys)?, json!({"twin.cabinet.width_mm": 1100, "twin.cabinet.depth_mm": 900}))?;
    let mut cases = vec![("default", changed(&pile, json!({"twin.prizes": [{}]}))?), ("default", pile)];
    for prizes in [20, 50, 100, 150, 200] {
        let mut case = large.clone();
        let kinds = case.twin.prizes.iter_mut();
        kinds.for_each(|kind| kind.count = kind.count * prizes / 20);
        cases.push(("large", case));
    }
    for (cabinet, case) in cases {
        let (played, seconds) = timed(|| {
            let mut arcade = case.physics().open(1)?;
            (0..20).try_for_each(|_| arcade.play().map(drop)).map(|()| arcade.elapsed().as_secs_f64())
        })?;
        let prizes: u32 = case.twin.prizes.iter().map(|kind| kind.count).sum();
        let (speed, cost) = (played / seconds, 1e3 * seconds / played);
        println!(
            "physics, {cabinet:7} cabinet, {prizes:3} prizes: {speed:5.1} times real time, {cost:5.1} ms a second"
        );
    }
    Ok(())
}

/// With the strongest coil, and players who push the pile about.
fn walls() -> Done {
    let players = [Skill::EXPERT, Skill::REGULAR, Skill::NOVICE, Skill::NOVICE.with("aim", &json!("random"))?];
    let keys = json!({"grip.strong_volts": 48, "payout": {"policy": "fixed", "games": 2}});
    let case = changed(&Case::new(Model::Physics, 250), keys)?;
    let counts = on_all_cores(&players, |&player| {
        let mut arcade = Case { player, ..case.clone() }.physics().open(player.reaction_ms as u64)?;
        (0..case.plays).try_for_each(|_| arcade.play().map(drop)).map(|()| arcade.counts())
    })?;
    let [games, delivered, breaches] =
        counts.iter().fold([0; 3], |sum, one| [sum[0] + one.closings, sum[1] + one.delivered, sum[2] + one.breaches]);
    println!("{games} games, {delivered} prizes down the chute, {breaches} into or through a wall");
    if breaches > 0 { Err("a prize entered a wall".into()) } else { Ok(()) }
}

fn forecasts(cases: &[Case]) -> Result<Vec<Report>, String> {
    on_all_cores(cases, |case| case.forecast(&|_| ()))
}

fn rates(report: &Report) -> String {
    let percent = |rate: Option<f64>| rate.map_or("-".to_owned(), |rate| format!("{:.0}", rate * 100.0));
    let [win, low, high] = [report.figures, report.low, report.high].map(|figures| percent(Some(figures.win_rate)));
    let (grab, hold) = (percent(report.figures.grab_rate), percent(report.figures.hold_rate));
    format!("won {win}% ({low} to {high}), grabbed {grab}%, held {hold}%")
}

fn planner() -> Done {
    let case = changed(&Case::new(Model::Physics, 200), json!({"payout.hold": "strong"}))?;
    let players = [
        ("expert", Skill::EXPERT),
        ("regular", Skill::REGULAR),
        ("novice", Skill::NOVICE),
        ("random aim", Skill::EXPERT.with("aim", &json!("random"))?),
    ];
    let reports = forecasts(&players.map(|(_, player)| Case { player, ..case.clone() }))?;
    players.iter().zip(&reports).for_each(|((name, _), report)| println!("{name:10} {}", rates(report)));
    Ok(())
}

/// The learned player beside the planner, each for 1,000 games on the same 50 piles.
fn learned() -> Done {
    let default_pile = changed(&Case::new(Model::Physics, GAMES_A_PILE), json!({"payout.hold": "strong"}))?;
    let (seeds, mut predictions) = (Vec::from_iter(1..=50), Vec::new());
    for (name, is_random) in [("default pile at 35 V", false), ("random cabinets", true)] {
        let play = |player: Skill| {
            on_all_cores(&seeds, |seed| {
                let case = Case { player, ..if is_random { random_cabinet(*seed)? } else { default_pile.clone() } };
                let mut arcade = case.physics().open(*seed)?;
                let games = (0..case.plays).map(|_| arcade.play());
                games.map(|game| game.map(|game| (game.prediction.map(|it| it.chance), game.end.prizes > 0))).collect()
            })
        };
        let piles: [Vec<Vec<_>>; 2] = [play(Skill::EXPERT)?, play(Skill::LEARNED)?];
        let percent =
            |games: &Vec<(_, bool)>| 100.0 * games.iter().filter(|(_, won)| *won).count() as f64 / games.len() as f64;
        let [planner, learned] = piles.each_ref().map(|piles| Vec::from_iter(piles.iter().map(percent)));
        let gains = Vec::from_iter(learned.iter().zip(&planner).map(|(learned, planner)| learned - planner));
        println!("{name}: planner {}, learned {}, gain {}", mean_of(&planner), mean_of(&learned), mean_of(&gains));
        predictions.extend(piles[1].iter().flatten().filter_map(|(chance, won)| Some(((*chance)?, *won))));
    }
    for band in [0.0..0.2, 0.2..0.4, 0.4..0.6, 0.6..0.8, 0.8..0.9, 0.9..0.95, 0.95..1.01] {
        let games = Vec::from_iter(predictions.iter().filter(|(chance, _)| band.contains(chance)));
        let (count, wins) = (games.len() as u64, games.iter().filter(|(_, won)| *won).count() as u64);
        let predicted = 100.0 * games.iter().map(|(chance, _)| chance).sum::<f32>() / count as f32;
        let [low, high] = share_interval(wins, count).map(|end| 100.0 * end);
        let observed = 100.0 * wins as f64 / count as f64;
        println!("{band:?}: {count} games, predicted {predicted:.0}%, observed {observed:.0}% ({low:.0} to {high:.0})");
    }
    Ok(())
}

/// The games of one pile are not independent, so the 95% interval comes from the spread between the piles.
fn mean_of(piles: &[f64]) -> String {
    let (count, mean) = (piles.len() as f64, piles.iter().sum::<f64>() / piles.len() as f64);
    let half = 2.01 * (piles.iter().map(|pile| (pile - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
    format!("{mean:.1} ({:.1} to {:.1})", mean - half, mean + half)
}

/// Writes docs/pictures/NAME.svg, and a PNG beside the build.
fn plot(name: &str, title: &str, key: &str, values: Value, lines: &[(&str, Case)]) -> Done {
    let values = values.as_array().cloned().unwrap_or_default();
    let cases = lines.iter().flat_map(|(_, case)| values.iter().map(|value| changed(case, json!({key: value}))));
    let reports = forecasts(&cases.collect::<Result<Vec<_>, _>>()?)?;
    let lines = lines.iter().zip(reports.chunks(values.len())).map(|((name, _), reports)| Line { name, reports });
    let lines: Vec<_> = lines.collect();
    for line in &lines {
        let points = values.iter().zip(line.reports);
        points.for_each(|(value, report)| println!("{}, {key} {value}: {}", line.name, rates(report)));
    }
    let (plot, docs) = (Plot { title, key, values: &values, lines: &lines }, Path::new(env!("CARGO_MANIFEST_DIR")));
    std::fs::write(docs.join(format!("../../docs/pictures/{name}.svg")), plot.render(Format::Svg)?)?;
    Ok(std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), plot.render(Format::Png)?)?)
}

fn plots() -> Done {
    let pile = Case::new(Model::Physics, 60);
    let ball = changed(&pile, json!({"twin.prizes": [{}], "twin.cabinet.restock_games": 1}))?;
    let at = |volts: u32| changed(&ball, json!({"grip.weak_volts": volts}));
    let lines =
        [("one 200 g ball", ball.clone()), ("one 500 g ball", changed(&ball, json!({"twin.prizes.mass_g": 500}))?)];
    let volts = json!([9, 12, 13, 15, 18, 21, 25, 35]);
    plot("volts", "An expert's wins, by the volts that carry the prize", "grip.weak_volts", volts, &lines)?;
    let lines = [("carried at 35 V", at(35)?), ("carried at 18 V", at(18)?)];
    let masses = json!([100, 200, 400, 800, 1200, 1600]);
    plot("mass", "An expert's wins, by the mass of one ball", "twin.prizes.mass_g", masses, &lines)?;
    let lines = [("one 200 g ball", at(35)?)];
    plot(
        "aim",
        "Wins at 35 V with one 200 g ball, by aim error",
        "player.aim_error_mm",
        json!([0, 10, 20, 40, 60]),
        &lines,
    )
}

/// The table of hit rates that the stats model assumes where it knows no better.
fn assumed() -> Done {
    let pile = Case { player: Skill::REGULAR, ..Case::new(Model::Physics, 160) };
    let volts = json!([9, 12, 15, 20, 27, 35]);
    plot("pile", "A regular player's wins in the default pile", "grip.weak_volts", volts, &[("pile", pile)])
}

fn calibration() -> Done {
    const TRUTH: f64 = 1.3e-4;
    let keys = json!({"grip.weak_volts": 20, "payout": {"policy": "random", "games": 4, "wins": 1}});
    let case = changed(&Case { player: Skill::REGULAR, ..Case::new(Model::Physics, 40) }, keys)?;
    let mut arcade = changed(&case, json!({"twin.claw.grip_constant": TRUTH}))?.physics().open(99)?;
    let mut history = History::default();
    for _ in 0..450 {
        arcade.play()?.events.iter().for_each(|event| history.add(event));
    }
    let found = calibrate(&case, &history, &|_| ())?;
    println!("truth {TRUTH:.2e}, start {:.2e}: {found:#?}", case.twin.claw.grip_constant);
    if (found.low..found.high).contains(&TRUTH) { Ok(()) } else { Err("the interval misses the truth".into()) }
}
