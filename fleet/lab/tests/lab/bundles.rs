//! Games cost 1.00, prizes cost 2.50, and one game in ten wins, so single games give a payout of 25%.

use std::sync::Arc;

use clawfleet_lab::stats::Stats;
use clawfleet_lab::tune::{Target, tune};
use clawfleet_lab::{BundleSource, Case, GivenHits, History, Model, Purchases, Report, Warning, preview};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Amount;
use serde_json::{Value, json};

use crate::changed;

fn case(bundles: &[(u64, u64)]) -> Case {
    let bundles: Value = bundles.iter().map(|(pay, plays)| json!({"pay": pay, "plays": plays})).collect();
    let keys = json!({"payout": {"policy": "fixed", "games": 10}, "prize.value": 250, "pricing.bundles": bundles});
    changed(&Case { given: GivenHits { strong: Some(1.0), weak: Some(0.0) }, ..Case::new(Model::Stats, 4200) }, keys)
}

/// The events of a cabinet whose players each pay one of these amounts.
fn ledger(bundles: &[(u64, u64)], amounts: &[u64], plays: u64) -> Vec<Event> {
    let (Case { settings, given, .. }, mut events) = (case(bundles), Vec::new());
    let purchases = &Purchases::Drawn(amounts.iter().copied().map(Amount).collect());
    let stats = Stats { settings: &settings, history: &History::default(), given, prize_cost: None, purchases };
    stats.record(plays, 1, |event| events.push(event.clone())).unwrap();
    events
}

fn after(events: &[Event], bundles: &[(u64, u64)]) -> Report {
    Case { history: Some(Arc::new(History::of(events))), plays: 420, ..case(bundles) }.forecast(&|_| ()).unwrap()
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64) {
    assert!(found.is_some_and(|found| (found - expected).abs() < 0.7), "{found:?} is not near {expected}");
}

#[test]
fn with_no_ledger_half_the_takings_buy_the_best_bundle_and_the_payout_if_all_do_is_given_too() {
    let report = case(&[(300, 4), (500, 7), (900, 10)]).examine(&|_| ()).unwrap();
    let bundles = report.bundles.unwrap();
    assert_eq!((bundles.source, bundles.best.plays, report.bonus_plays), (BundleSource::Assumed, 7, 700));
    assert_eq!((report.figures.payout_percent, report.figures.best_bundle_payout_percent), (Some(30.0), Some(35.0)));
    assert_eq!(report.warnings, []);
}

#[test]
fn a_bundle_that_is_never_sold_changes_nothing() {
    let free = changed(&case(&[(500, 7)]), json!({"pricing.free_play": true}));
    assert_eq!(free.examine(&|_| ()).unwrap().bundles, None);
    assert_eq!(case(&[(500, 4)]).examine(&|_| ()), case(&[]).examine(&|_| ()));
}

#[test]
fn the_ledgers_payments_are_priced_with_the_new_bundles() {
    // A fifth of these players buy the bundle, which is five ninths of the money.
    let events = ledger(&[(500, 6)], &[100, 100, 100, 100, 500], 4000);
    // The ledger's 5.00 becomes 6.00 where that is the smallest bundle.
    for (bundle, games_per_unit) in [((500, 6), 10.0 / 9.0), ((500, 8), 12.0 / 9.0), ((600, 10), 14.0 / 10.0)] {
        let report = after(&events, &[bundle]);
        assert_eq!(report.bundles.unwrap().source, BundleSource::Ledger);
        assert_near(report.figures.payout_percent, 25.0 * games_per_unit);
    }
    assert_near(after(&events, &[]).figures.payout_percent, 25.0);
}

#[test]
fn coins_that_are_paid_before_one_game_count_as_one_payment() {
    let in_coins = |event: Event| match event {
        Event::Money { input, currency, class, purchase, .. } => {
            let coin = |purchase| Event::Money {
                input: input.clone(),
                amount: Amount(100),
                currency,
                class,
                purchase,
                clicks: 0,
                payment: None,
            };
            [[Default::default(); 4].as_slice(), &[purchase]].concat().into_iter().map(coin).collect()
        }
        other => vec![other],
    };
    let events: Vec<_> = ledger(&[(500, 7)], &[500], 700).into_iter().flat_map(in_coins).collect();
    let report = after(&events, &[(500, 7)]);
    assert_eq!((report.bundles.unwrap().payments, report.figures.payout_percent), (100, Some(35.0)));
}

#[test]
fn players_who_were_offered_no_bundle_do_not_lower_the_assumption() {
    let outcome = |events: &[Event]| {
        let report = after(events, &[(500, 7)]);
        (report.bundles.unwrap().source, report.figures.payout_percent.unwrap().round())
    };
    assert_eq!(outcome(&ledger(&[(500, 7)], &[100], 300)), (BundleSource::Ledger, 25.0));
    assert_eq!(outcome(&ledger(&[(500, 7)], &[100], 29)), (BundleSource::Assumed, 30.0));
    assert_eq!(outcome(&ledger(&[], &[100], 300)), (BundleSource::Assumed, 30.0));
    assert_eq!(outcome(&ledger(&[], &[500], 300)), (BundleSource::Ledger, 35.0));
}

#[test]
fn a_preview_uses_the_end_of_a_ledger_that_shows_no_settings() {
    let (settings, events) = (case(&[(500, 7)]).settings, ledger(&[(500, 7)], &[100], 2000));
    let report = preview(&settings, &History::of(&events[1..]).under(&settings)).unwrap();
    assert_eq!((report.bundles.unwrap().source, report.bonus_plays), (BundleSource::Ledger, 0));
    assert_near(report.figures.payout_percent, 25.0);
    assert_near(report.figures.best_bundle_payout_percent, 35.0);
}

#[test]
fn adaptive_keeps_a_payout_target_with_bundles_but_not_the_payout_of_a_win_rate_target() {
    let examine = |payout: Value, bundles| changed(&case(bundles), json!({"payout": payout})).examine(&|_| ()).unwrap();
    let by_payout = json!({"policy": "adaptive", "prize_cost": 250, "payout_percent": 25});
    let report = examine(by_payout.clone(), &[(500, 7)]);
    assert_near(report.figures.payout_percent, 25.0);
    assert_near(report.figures.best_bundle_payout_percent, 25.0);
    assert_near(Some(report.figures.win_rate * 100.0), 10.0 / 1.2);
    assert_eq!((report.warnings, examine(by_payout, &[]).warnings), (vec![Warning::DriftAlert], vec![]));

    let report = examine(json!({"policy": "adaptive", "win_rate": 0.1}), &[(500, 7)]);
    assert_near(report.figures.payout_percent, 30.0);
    assert_near(report.figures.best_bundle_payout_percent, 35.0);
}

#[test]
fn tuning_allows_for_bundles() {
    let tuned = tune(&case(&[(500, 7)]), "payout.games", Target::PayoutPercent(25.0), &|_| ()).unwrap();
    assert_eq!(tuned.value, json!(12));
    assert_near(tuned.forecast.figures.best_bundle_payout_percent, 35.0 / 1.2);
}
