use clawfleet_lab::stats::Stats;
use clawfleet_lab::{GivenHits, History, HitSource, IntervalKind, Purchases, Report, Warning, preview};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Settings;
use serde_json::json;

use crate::settings;

fn ledger(settings: &Settings, [strong, weak]: [f64; 2], plays: u64, seed: u64) -> (Report, Vec<Event>) {
    let (history, given) = (History::default(), GivenHits { strong: Some(strong), weak: Some(weak) });
    let mut events = Vec::new();
    let purchases = &Purchases::Always(settings.pricing.price);
    let stats = Stats { settings, history: &history, given, prize_cost: Some(Amount(300)), purchases };
    (stats.record(plays, seed, |event| events.push(event.clone())).unwrap(), events)
}

#[test]
fn one_sure_prize_in_ten_games_gives_figures_that_can_be_worked_out_by_hand() {
    let (report, _) = ledger(&settings(json!({"payout": {"policy": "fixed", "games": 10}})), [1.0, 0.0], 2000, 1);
    assert_eq!((report.plays, report.prizes, report.strong_plays, report.takings), (2000, 200, 200, Amount(200_000)));
    let figures = report.figures;
    assert_eq!((figures.win_rate, figures.payout_percent, figures.margin), (0.1, Some(30.0), Some(140_000)));
    assert_eq!(
        (figures.cost_median, figures.cost_worst, figures.longest_dry_run),
        (Some(Amount(1000)), Amount(1000), 9)
    );
    assert_eq!((report.low.win_rate, report.high.longest_dry_run), (0.1, 9));
    assert!(!report.calibrated && report.warnings.is_empty());
}

#[test]
fn the_guarantee_caps_the_cost_to_win_and_its_games_are_free() {
    let (report, _) = ledger(&settings(json!({"guarantee.amount": 800})), [0.2, 0.0], 5000, 1);
    assert_eq!((report.figures.cost_median, report.figures.cost_worst), (Some(Amount(800)), Amount(800)));
    assert_eq!(report.takings, Amount((report.plays - report.free_plays) * 100));
    // Seven weak games, and then five strong ones on average.
    assert!((report.low.win_rate..report.high.win_rate).contains(&(1.0 / 12.0)), "{report:?}");
    assert_eq!(report.warnings, [Warning::Unwinnable, Warning::CallsAttendant]);
}

#[test]
fn a_target_that_the_claw_cannot_reach_is_warned_of() {
    let (report, _) = ledger(&settings(json!({"payout": {"policy": "adaptive", "win_rate": 0.9}})), [0.5, 0.0], 500, 1);
    assert_eq!(report.warnings, [Warning::TargetUnreachable, Warning::LosesMoney]);
}

#[test]
fn confidence_intervals_hold_the_true_win_rate() {
    let skill = settings(json!({}));
    for plays in [100, 1000] {
        let reports = (0..60).map(|seed| ledger(&skill, [1.0, 0.25], plays, seed).0);
        let held = reports.filter(|report| (report.low.win_rate..report.high.win_rate).contains(&0.25)).count();
        assert!(held >= 54, "{held} of 60");
    }
}

#[test]
fn a_preview_is_calibrated_only_for_grips_that_the_ledger_has_played() {
    let running = json!({"payout": {"policy": "random", "games": 4, "wins": 1}});
    let (_, events) = ledger(&settings(running), [0.8, 0.1], 2000, 1);
    let proposed = |more: (&str, u64)| {
        let report = preview(
            &settings(json!({"payout": {"policy": "fixed", "games": 2}, more.0: more.1})),
            &History::of(&events),
        );
        report.unwrap()
    };

    let report = proposed(("prize.value", 100));
    assert!(report.calibrated && report.interval == IntervalKind::Prediction);
    assert!((report.figures.win_rate - 0.45).abs() < 0.03, "{report:?}");
    assert_eq!(report.hit_rates.iter().map(|hit| hit.games).collect::<Vec<_>>(), [500, 1500]);
    assert_eq!(serde_json::from_value::<Report>(json!(report)).unwrap(), report);

    let report = proposed(("grip.weak_volts", 14));
    let sources: Vec<_> = report.hit_rates.iter().map(|hit| hit.source).collect();
    assert_eq!((report.calibrated, sources), (false, vec![HitSource::Ledger, HitSource::Assumed]));
    assert!(!proposed(("grip.weaken_percent", 90)).calibrated);

    // The end of a long ledger does not say what its games were played under.
    let later = History::of(&events[1..]).under(&Settings::default());
    let is_calibrated =
        |percent| preview(&settings(json!({"grip.weaken_percent": percent})), &later).unwrap().calibrated;
    assert_eq!([50, 90].map(is_calibrated), [true, false]);
}

#[test]
fn a_preview_with_no_ledger_says_that_it_is_uncalibrated_and_an_unknown_policy_gets_none() {
    let report = preview(&settings(json!({"payout": {"policy": "fixed", "games": 2}})), &History::default()).unwrap();
    assert!(!report.calibrated && report.high.win_rate > 2.0 * report.low.win_rate, "{report:?}");
    let error = preview(&settings(json!({"payout": {"policy": "ladder"}})), &History::default()).unwrap_err();
    assert!(error.contains("ladder"), "{error}");
}

#[test]
fn fitted_to_half_a_ledger_the_prediction_holds_the_other_halfs_win_rate_in_90_of_100_runs() {
    const HALF: u64 = 200;
    let cabinets = [
        json!({"payout": {"policy": "random", "games": 4, "wins": 1}}),
        json!({"payout": {"policy": "feedback", "games": 5, "wins": 1}}),
        json!({"payout": {"policy": "adaptive", "win_rate": 0.2}}),
        json!({"payout": {"policy": "fixed", "games": 3}}),
        json!({"guarantee.amount": 500}),
    ]
    .map(settings);
    let (mut held, mut widths) = (0, 0.0);
    for (seed, settings) in (0..100).zip(cabinets.iter().cycle()) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (_, events) = ledger(settings, [0.3 + 0.6 * dice.f64(), 0.1 * dice.f64()], 2 * HALF, dice.u64(..));
        let mut ends = events.iter().enumerate().filter(|(_, event)| matches!(event, Event::End(_)));
        let (first, second) = events.split_at(ends.nth(HALF as usize - 1).unwrap().0 + 1);
        let wins = second.iter().filter(|event| matches!(event, Event::Prize { .. })).count();

        let (history, purchases) = (&History::of(first), &Purchases::Always(settings.pricing.price));
        let stats = Stats { settings, history, given: GivenHits::default(), prize_cost: None, purchases };
        let report = stats.predict(HALF, 39, dice.u64(..)).unwrap();
        held += u32::from((report.low.win_rate..=report.high.win_rate).contains(&(wins as f64 / HALF as f64)));
        widths += report.high.win_rate - report.low.win_rate;
    }
    println!("held {held} of 100; mean width {:.3}", widths / 100.0);
    // An interval from 0 to 1 would hold everything.
    assert!(held >= 90 && widths / 100.0 < 0.13, "{held} of 100, {widths}");
}
