//! Few matches, and so only large effects. The benchmark has the full counts.

use clawfleet_lab::matches::{Match, MatchReport};
use clawfleet_twin::{Layout, Skill, Spec};
use serde_json::json;

use crate::settings;

const EXPERT: Option<Skill> = Some(Skill::EXPERT);
const MECHANISMS: [&str; 2] = ["gantry", "arm"];

fn cabinet(layout: Layout, mechanism: &str) -> Spec {
    Spec::of_layout(layout).with("cabinet.mechanism", &json!(mechanism)).unwrap()
}

/// Only its first kind of prize, laid afresh for each round.
fn with_one_prize(mut twin: Spec) -> Spec {
    twin.prizes.truncate(1);
    twin.cabinet.restock_games = 1;
    twin
}

fn play(twin: &Spec, players: [Option<Skill>; 2], volts: [u8; 2], rounds: u32, seed: u64) -> MatchReport {
    let settings = volts.map(|volts| settings(json!({"grip": {"strong_volts": volts}})));
    let report = Match { twin: twin.clone(), players, settings }.run(rounds, seed, &|| ()).unwrap();
    // Each side's own ledger has each of its games.
    assert_eq!((report.games, report.breaches), (players.map(|it| it.map_or(0, |_| rounds.into())), 0));
    report
}

#[test]
fn the_co_op_prize_is_won_by_two_claws_and_not_by_one() {
    for twin in MECHANISMS.map(|mechanism| cabinet(Layout::CoOp, mechanism)) {
        let [both, first, second] =
            [[EXPERT; 2], [EXPERT, None], [None, EXPERT]].map(|players| play(&twin, players, [35; 2], 3, 1));
        assert!(both.scores[0] >= 10 && both.scores[0] == both.scores[1] && both.winner.is_none());
        assert_eq!(both.prizes, [both.scores[0] / 5; 2]);
        assert_eq!([first.scores, second.scores], [[0; 2]; 2]);
    }
}

#[test]
fn the_higher_voltage_wins_most_tugs_of_war_on_either_side() {
    for twin in MECHANISMS.map(|mechanism| with_one_prize(cabinet(Layout::Versus, mechanism))) {
        for (volts, stronger) in [([35, 22], 0), ([22, 35], 1)] {
            let won = play(&twin, [EXPERT; 2], volts, 5, 1).encounters.tugs_won;
            assert!(won[stronger] > won[1 - stronger], "{won:?}");
        }
    }
}

#[test]
fn each_side_scores_through_its_own_chute_and_a_seed_repeats_a_match() {
    for twin in MECHANISMS.map(|mechanism| cabinet(Layout::Versus, mechanism)) {
        for (players, winner) in [([EXPERT, None], 0), ([None, EXPERT], 1)] {
            let report = play(&twin, players, [35; 2], 3, 2);
            assert_eq!((report.winner, report.scores[1 - winner], report.prizes[1 - winner]), (Some(winner), 0, 0));
            assert!(report.prizes[winner] > 0);
        }
        assert_eq!(play(&twin, [EXPERT; 2], [35; 2], 2, 3), play(&twin, [EXPERT; 2], [35; 2], 2, 3));
    }
}

#[test]
fn claws_that_go_for_one_ball_collide_and_still_finish_every_round() {
    for twin in MECHANISMS.map(|mechanism| cabinet(Layout::Versus, mechanism)) {
        let twin = with_one_prize(twin.with("prizes", &json!([{}])).unwrap());
        assert!(play(&twin, [EXPERT; 2], [35; 2], 6, 1).encounters.collisions > 0);
    }
}
