//! Releases that work.

use std::fs;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_tests::{LinkFault, wait_for};
use serde_json::json;

use crate::{CABINET, GOOD, Route, padding};

#[test]
fn a_release_is_resumed_recorded_and_kept_and_the_next_comes_as_a_delta() {
    let mut route = Route::open();
    // About 25 chunks.
    let padding = padding(1, 1_600_000);
    route.add("1.0", GOOD, &padding);
    route.add("1.1", GOOD, &padding.replacen("a", "changed", 50));
    assert_eq!(route.release(), json!(null));

    let chunks = |route: &Route| route.proxy.count("\"data\":")[1];
    route.proxy.harm(LinkFault::CutAfter(1_000_000));
    route.install("1.0").ok();
    let whole = chunks(&route);
    assert!((25..32).contains(&whole), "{whole} chunks were sent");
    let hash = Sha256Sum::digest(fs::read(route.office.path("1.0")).unwrap());
    assert_eq!(
        (route.release(), &route.updates()[0]["release"]),
        (json!("1.0"), &json!({"label": "1.0", "hash": hash}))
    );
    route.assert_whole(3);
    assert!(route.install("1.0").ok().contains("already"));

    route.boot();
    assert_eq!((route.release(), route.runs("1.0")), (json!("1.0"), 2));
    route.install("1.1").ok();
    assert_eq!((route.release(), chunks(&route) - whole), (json!("1.1"), 1));

    // The cabinet has kept the program before this one, so going back needs no download.
    route.install("1.0").ok();
    assert_eq!((route.release(), chunks(&route) - whole), (json!("1.0"), 1));
    route.install("package").ok();
    assert_eq!((route.release(), route.updates().len()), (json!(null), 4));
    route.assert_whole(4);
}

#[test]
fn the_switch_waits_for_the_end_of_a_game() {
    let route = Route::open();
    route.add("1.0", GOOD, "");
    route.site.start_game();
    route.clawfleet("release install mall-07 1.0").ok();
    wait_for("the download", || route.daemon.as_ref().unwrap().log().contains("starts between games").then_some(()));
    route.site.mock().step("pulse grab 20 10");
    route.clawfleet("rollout watch 1").ok();
    let totals = &route.site.status()["totals"];
    assert_eq!((&totals["plays"], &totals["voided_plays"], route.release()), (&json!(1), &json!(0), json!("1.0")));
    route.assert_whole(2);
}

#[test]
fn a_night_without_a_network_in_the_middle_of_a_trial_is_no_failure() {
    let mut route = Route::open();
    let gate = route.office.path("gate");
    route.add("1.0", &format!("until [ -e {gate:?} ]; do sleep 0.05; done\n{GOOD}"), "");
    route.clawfleet("release install mall-07 1.0").ok();
    wait_for("the trial", || (route.runs("1.0") > 0).then_some(()));
    route.broker.stop();
    fs::write(gate, "").unwrap();
    wait_for("the trial to be put off", || {
        route.daemon.as_ref().unwrap().log().contains("did not reach the hub").then_some(())
    });
    for _ in 0..3 {
        route.daemon = None;
        route.daemon = Some(route.site.start());
        route.site.insert_coins(1);
    }
    route.broker.start();
    route.office.wait_until(CABINET, "it to come back", |seen| seen.cabinet.totals.cash.0 == 600);
    route.clawfleet("rollout watch 1").ok();
    assert_eq!((route.release(), route.updates().len()), (json!("1.0"), 1));
    route.assert_whole(6);
}
