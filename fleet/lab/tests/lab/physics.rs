//! Few games, and so only large effects. The benchmark has the full counts.

use clawfleet_lab::calibrate::calibrate;
use clawfleet_lab::{Case, History, Model, Warning};
use serde_json::{Value, json};

use crate::changed;

/// One 200 g ball, laid afresh for each game.
fn one_ball(plays: u64) -> Case {
    let keys = json!({"twin.prizes": [{}], "twin.cabinet.restock_games": 1, "game.watch_ms": 1000});
    changed(&Case::new(Model::Physics, plays), keys)
}

/// A small, quick cabinet, whose games cost half as much to simulate.
fn quick(case: &Case) -> Case {
    let keys = json!({"twin.cabinet.height_mm": 570, "twin.gantry.hoist_mm_s": 350, "player.steady_ms": 300});
    changed(case, keys)
}

fn wins(case: &Case, keys: Value) -> u64 {
    changed(case, keys).forecast(&|_| ()).unwrap().prizes
}

#[test]
fn a_well_aimed_prize_is_lost_at_9_volts_and_held_at_35() {
    let [weak, strong] =
        [9, 35].map(|volts| changed(&one_ball(10), json!({"grip.weak_volts": volts})).forecast(&|_| ()));
    let (weak, strong) = (weak.unwrap().figures, strong.unwrap().figures);
    // Both close at 35 V, so both lift it.
    assert!(weak.grab_rate >= Some(0.7) && weak.hold_rate == Some(0.0), "{weak:?}");
    assert!(strong.win_rate >= 0.7, "{strong:?}");
    assert!((strong.grab_rate.unwrap() * strong.hold_rate.unwrap() - strong.win_rate).abs() < 1e-9);
}

#[test]
fn a_heavier_prize_or_a_worse_aim_is_held_less_often() {
    let case = changed(&one_ball(10), json!({"grip.weak_volts": 18}));
    let held = [json!({}), json!({"twin.prizes.mass_g": 600}), json!({"player.aim_error_mm": 100})];
    let [plain, heavy, wild] = held.map(|keys| wins(&case, keys));
    assert!(plain >= 7 && heavy <= 1 && wild <= 4, "{plain} {heavy} {wild}");
}

#[test]
fn in_a_pile_the_planner_beats_random_aim_and_no_prize_passes_through_a_wall() {
    let [planned, random] = ["planner", "random"].map(|aim| {
        let keys = json!({"payout.hold": "strong", "player.aim": aim, "game.watch_ms": 1000});
        let case = changed(&Case::new(Model::Physics, 0), keys);
        let mut arcade = case.physics().open(1).unwrap();
        let wins = (0..22).filter(|_| arcade.play().unwrap().end.prizes > 0).count() as u64;
        // The ledger has a prize for just those that left by the chute, unless two fell together.
        assert!((wins..=wins + 2).contains(&arcade.counts().delivered));
        assert_eq!(arcade.counts().breaches, 0);
        wins
    });
    assert!(planned >= random + 5, "{planned} {random}");
}

#[test]
fn the_same_seed_gives_the_same_games_and_another_does_not() {
    let case = changed(&Case::new(Model::Physics, 0), json!({"payout": {"policy": "random", "games": 2, "wins": 1}}));
    let [first, again, other] = [7, 7, 8].map(|seed| {
        let mut arcade = case.physics().open(seed).unwrap();
        let ledger: Vec<_> = (0..2).flat_map(|_| arcade.play().unwrap().events).collect();
        (arcade.elapsed(), ledger)
    });
    assert_eq!(first, again);
    assert_ne!(first.0, other.0);
}

#[test]
fn settings_that_even_the_learned_player_cannot_beat_are_warned_of() {
    let warnings = |hold: &str| {
        let case = changed(&quick(&one_ball(1)), json!({"payout.hold": hold, "player.aim": "random"}));
        case.examine(&|_| ()).unwrap().warnings
    };
    assert_eq!((warnings("weak"), warnings("strong")), (vec![Warning::Unwinnable], vec![]));
}

#[test]
fn settings_that_stop_the_cabinet_end_the_forecast_with_the_fault() {
    let error = changed(&one_ball(5), json!({"motion.z_speed": 10})).forecast(&|_| ()).unwrap_err();
    assert!(error.starts_with("with these settings the simulator stops with the fault motor_z_timeout"), "{error}");
}

#[test]
fn calibration_recovers_a_grip_constant_that_it_was_not_told() {
    const TRUTH: f64 = 0.9e-4;
    let case = quick(&one_ball(3));
    let keys = json!({
        "twin.claw.grip_constant": TRUTH,
        "grip.weak_volts": 20,
        "grip.grab_volts": 48,
        "grip.lift_volts": 48,
        "grip.strong_volts": 27,
        "payout": {"policy": "fixed", "games": 2},
    });
    let cabinet = changed(&case, keys);
    let mut arcade = cabinet.physics().open(99).unwrap();
    let events: Vec<_> = (0..60).flat_map(|_| arcade.play().unwrap().events).collect();

    let found = calibrate(&Case { settings: cabinet.settings, ..case }, &History::of(&events), &|_| ()).unwrap();
    println!("{found:?}");
    // It started from 2.5e-4, which is nearly three times the truth.
    assert!((found.grip_constant / TRUTH).ln().abs() < 0.35 && (found.low..found.high).contains(&TRUTH), "{found:?}");
    assert!(found.fits && found.is_pinned() && found.held_out.iter().all(|grip| grip.games == 10), "{found:?}");
}

#[test]
fn bundles_are_bought_through_the_core_and_their_bonus_games_bring_no_takings() {
    let keys = json!({"pricing.bundles": [{"pay": 200, "plays": 3}], "payout.hold": "strong", "prize.value": 100});
    let report = changed(&quick(&one_ball(5)), keys).examine(&|_| ()).unwrap();
    // One bundle, and then two single games.
    assert_eq!((report.takings.0, report.bonus_plays), (400, 1));
    assert!(report.bundles.is_some() && report.figures.best_bundle_payout_percent > Some(0.0), "{report:?}");
}

#[test]
fn a_dragging_hoist_shows_in_the_ledgers_travel_times_and_ends_in_a_fault() {
    let keys = json!({"twin.wear.after_games": 2, "twin.wear.motor_z": 2500});
    let mut arcade = changed(&quick(&one_ball(0)), keys).physics().open(1).unwrap();
    let times = Vec::from_iter((0..5).map(|_| arcade.play().unwrap().end.travel_ms.z.unwrap()));
    // The fifth game's lift has a quarter of the speed.
    assert!(
        times[0].abs_diff(times[1]) < 150 && (3.5..4.5).contains(&(times[4] as f32 / times[0] as f32)),
        "{times:?}"
    );
    assert!(arcade.play().unwrap_err().contains("motor_z_timeout"));
}

#[test]
fn a_weakening_coil_stops_winning() {
    let keys = json!({"payout.hold": "strong", "twin.wear.after_games": 4, "twin.wear.coil": 9500});
    let mut arcade = changed(&quick(&one_ball(0)), keys).physics().open(1).unwrap();
    let [new, worn] = [(); 2].map(|()| (0..4).map(|_| arcade.play().unwrap().end.prizes).sum::<u32>());
    assert!(new >= 3 && worn == 0, "{new} {worn}");
}

#[test]
fn the_learned_player_leaves_the_dear_prizes_that_this_grip_cannot_hold() {
    let prizes = json!([{"count": 3, "mass_g": 1200, "value": 2}, {"count": 3, "mass_g": 120}]);
    let case = changed(&quick(&one_ball(6)), json!({"twin.prizes": prizes, "grip.weak_volts": 17}));
    let [planner, learned] = ["planner", "learned"].map(|aim| wins(&case, json!({"player.aim": aim})));
    assert!(planner <= 1 && learned >= 4, "{planner} {learned}");
}

#[test]
fn every_cabinet_that_training_draws_can_be_built() {
    (0..3000).for_each(|seed| _ = clawfleet_lab::aim::random_cabinet(seed).unwrap());
}
