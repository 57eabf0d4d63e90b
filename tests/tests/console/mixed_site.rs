//! A site with a controlled cabinet, a monitored one and one whose meters are read by hand.

use clawfleet_hub::accounting::collections::ListCollections;
use clawfleet_hub::accounting::statements::{ExportStatements, ListStatements};
use clawfleet_hub::alerts::{Alert, AlertKind, ListAlerts};
use clawfleet_tests::{Daemon, Site, wait_for};

use crate::phone::Phone;
use crate::{CABINET, Route};

const MONITORED: &str = "board-01";

fn monitored_cabinet(route: &Route) -> (Site, Daemon) {
    let tables = "[hardware.board]\nshared_line = true\n[settings]\nmoney.coin1.value = 25\npricing.price = 50\n";
    route.add_cabinet(MONITORED, "mode = \"monitor\"", tables)
}

#[test]
fn three_kinds_of_cabinet_get_one_statement_that_is_right_to_the_cent() {
    let route = Route::open();
    let (phone, (monitored, _daemon)) = (Phone::of(&route.office, "kim"), monitored_cabinet(&route));
    route.clawfleet("site commission Mall 12.5 --rent 5 --currency USD");
    route.cabinet.insert_coins(2);
    monitored.insert_coins(7);
    // These pulses show on the coin line, and are no takings.
    route.clawfleet("credit board-01 3 --wait");
    route.office.wait_until(MONITORED, "its games", |seen| seen.cabinet.totals.plays == 6);
    route.office.wait_until(CABINET, "its coins", |seen| seen.cabinet.totals.cash.0 == 500);
    for line in [
        "add hand-01",
        "edit hand-01 --site Mall",
        "meter hand-01 --cash 9990.10 --prizes 40",
        "meter hand-01 --cash 31.37 --prizes 44 --rolled-over",
    ] {
        route.clawfleet(line);
    }

    // The takings are 5.00, 1.75 and 41.27.
    let statements = route.office.client().run(&ListStatements::default()).unwrap();
    let [it] = statements.as_slice() else { panic!("{statements:?}") };
    assert_eq!([it.takings, it.hand_takings, it.share, it.due], [4802, 4127, 600, 1100]);
    let file = route.office.client().run(&ExportStatements::default()).unwrap().text;
    assert!(file.contains("due,hand_takings") && file.contains(",48.02,6.00,5.00,11.00,41.27"), "{file}");
    phone.go("/statements");
    ["48.02 USD", "11.00 USD", "41.27 USD", "by hand"].iter().for_each(|text| phone.see(text));
    phone.go("/reports?by=cabinet");
    ["derived", "by hand"].iter().for_each(|text| phone.see(text));
    phone.go("/");
    phone.see("2 of 2");
    phone.see("Win rate\n0.0%");
    assert!(route.clawfleet("eva-dts board-01").contains("175"));
}

#[test]
fn odds_and_grip_do_not_apply_to_a_monitored_cabinet_and_every_page_says_so() {
    let route = Route::open();
    let (phone, (monitored, _daemon)) = (Phone::of(&route.office, "kim"), monitored_cabinet(&route));
    let printed = route.clawfleet("set site:Mall grip.weak_volts=14 --wait");
    assert!(printed.contains("original board") && printed.contains(MONITORED), "{printed}");
    route.clawfleet("rollout start site:Mall payout.policy=fixed payout.games=9");
    for page in
        ["/changes/1", "/rollouts/1", "/settings?target=site:Mall", "/settings?target=board-01", "/cabinets/board-01"]
    {
        phone.go(page);
        phone.see("original board");
    }
    assert!(monitored.cabinetd(&["notice"]).ok().contains("original board decides the odds"));
    assert_eq!(monitored.status()["alerts"], serde_json::json!([]));
}

#[test]
fn credit_is_refused_while_the_board_inhibits_coins() {
    let route = Route::open();
    let (monitored, _daemon) = monitored_cabinet(&route);
    monitored.mock().step("on board_inhibit");
    monitored.sync();
    let refusal = route.office.clawfleet(&["credit", MONITORED, "1", "--wait"]).failed();
    assert!(refusal.contains("inhibits coins"), "{refusal}");
    assert_eq!(monitored.status()["totals"]["remote_credits"], 0);
}

#[test]
fn a_period_that_was_not_observed_is_shown_beside_the_variance() {
    let route = Route::open();
    let (phone, (monitored, daemon)) = (Phone::of(&route.office, "kim"), monitored_cabinet(&route));
    monitored.insert_coins(4);
    drop(daemon);
    let _daemon = monitored.start();
    monitored.insert_coins(4);
    route.office.wait_until(MONITORED, "its coins", |seen| seen.cabinet.totals.cash.0 == 200);
    route.clawfleet("collection add board-01 2.75");
    let listed = route.office.client().run(&ListCollections::default()).unwrap();
    assert_eq!(listed[0].unobserved.as_ref().map(|unobserved| unobserved.count), Some(1));
    phone.go("/cabinets/board-01/cash");
    ["0.75", "Not observed for"].iter().for_each(|text| phone.see(text));
}

#[test]
fn each_doubt_has_an_alert_that_names_its_own_command_and_a_new_card_pulses_nothing_again() {
    let route = Route::open();
    let (monitored, mut daemon) = monitored_cabinet(&route);
    route.clawfleet("set board-01 monitor.gap_ms=2000 --wait");
    let doubts = |count: usize| {
        let is_doubt = |alert: &Alert| alert.kind == AlertKind::CreditInDoubt;
        let open = || route.office.client().run(&ListAlerts::default()).unwrap().into_iter().filter(is_doubt);
        let mut found = wait_for("the alerts", || Some(Vec::from_iter(open())).filter(|found| found.len() == count));
        found.sort_by_key(|alert| alert.number);
        found
    };
    for (id, games) in [("first", 90), ("second", 80), ("third", 70)] {
        route.clawfleet(&format!("credit board-01 {games} --id {id} --wait"));
    }
    // Each boot reports the train that was under way, and begins the next.
    for (count, expected) in [(1, ["90 games", "first"]), (2, ["80 games", "second"])] {
        drop(daemon);
        daemon = monitored.start();
        let detail = doubts(count).pop().unwrap().detail;
        assert!(expected.iter().all(|text| detail.contains(text)) && !detail.contains("third"), "{detail}");
    }
    route.clawfleet(&format!("alerts ack {}", doubts(2)[0].number));
    doubts(1);

    drop(daemon);
    std::fs::remove_dir_all(monitored.path("data")).unwrap();
    let _daemon = monitored.start();
    route.office.wait_until(MONITORED, "the new card", |seen| !seen.open_findings.is_empty());
    route.clawfleet("replace board-01 --wait");
    assert!(doubts(2)[1].detail.contains("70 games"));
    assert!(monitored.entries().iter().all(|entry| entry["kind"] != "pulses_begin"));
}
