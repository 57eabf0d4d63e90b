//! Counted cash and counted prizes against the ledger, whichever reaches the hub first.

use std::time::Duration;

use clawfleet_hub::accounting::collections::{ListCollections, RecordCollection, RemoveCollection};
use clawfleet_hub::accounting::stock::{GetStock, ListRefills, ListStock, RecordRefill};
use clawfleet_hub::time::HOUR_MS;
use clawfleet_hub::{Actor, ErrorKind, Role};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::Currency;
use serde_json::json;

use crate::fleet::{Fleet, START_MS, admin};

on_both!(
    a_count_is_set_against_the_cash_since_the_one_before_however_late_that_arrives,
    a_cabinets_own_mark_and_the_offices_count_are_one_collection_in_either_order,
    stock_falls_with_each_prize_and_a_late_prize_is_not_taken_off_a_count_twice,
);

/// Each collection's expected cash and variance, oldest first.
pub fn collections(fleet: &Fleet) -> Vec<(u64, Option<i64>)> {
    fleet.ok::<ListCollections>(json!({"cabinet": "a"})).iter().rev().map(|it| (it.expected, it.variance)).collect()
}

pub fn mark(fleet: &mut Fleet) {
    let cabinet = fleet.cabinet("a");
    let totals = cabinet.ledger.books().since_collection();
    cabinet.write(Event::Collection { author: "service menu".to_owned(), currency: Currency::USD, totals });
}

fn a_count_is_set_against_the_cash_since_the_one_before_however_late_that_arrives(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    for (amount, class) in [(500, "cash"), (100, "test"), (900, "cashless")] {
        fleet.take("a", amount, "USD", class);
    }
    fleet.flush();
    let first = fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 600}));
    assert_eq!((first.expected, first.test, first.variance, first.agrees()), (500, 100, Some(100), Some(true)));

    fleet.cabinet("a").disconnect();
    fleet.at_hour(1);
    fleet.cabinet("a").pay(1);
    fleet.at_hour(3);
    fleet.cabinet("a").pay(2);
    fleet.at_hour(4);
    assert!(fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 250})).is_provisional);
    fleet.cabinet("a").pay(7);
    fleet.connect("a");
    fleet.flush();
    assert_eq!(collections(&fleet), [(500, Some(100)), (300, Some(-50))]);
    assert_eq!(fleet.ok::<GetStock>(json!({"cabinet": "a"})).in_box.cash, 700);

    let between = json!({"cabinet": "a", "counted": 100, "time_ms": START_MS + 2 * HOUR_MS + 5});
    let number = fleet.ok::<RecordCollection>(between).number;
    assert_eq!(collections(&fleet), [(500, Some(100)), (100, Some(0)), (200, Some(50))]);
    assert_eq!(fleet.ok::<ListCollections>(json!({"before": number})), [first]);
    let (technician, again) =
        (Actor { role: Role::Technician, ..admin() }, json!({"cabinet": "a", "counted": 1, "collection": number}));
    assert_eq!(fleet.ask::<RecordCollection>(&technician, again).unwrap_err().kind, ErrorKind::Forbidden);
    fleet.ok::<RemoveCollection>(json!({"number": number}));
    assert_eq!(collections(&fleet), [(500, Some(100)), (300, Some(-50))]);
    assert_eq!(fleet.ask::<ListCollections>(&Fleet::viewer_of(1), json!({})).unwrap(), []);
    assert!(
        fleet
            .refused::<RecordCollection>(json!({"cabinet": "a", "counted": 1, "time_ms": i64::MIN}))
            .contains("ten years")
    );
}

fn a_cabinets_own_mark_and_the_offices_count_are_one_collection_in_either_order(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").pay(3);
    mark(&mut fleet);
    mark(&mut fleet);
    fleet.cabinet("a").pay(1);
    fleet.at_hour(20);
    fleet.flush();
    assert_eq!(fleet.ok::<ListCollections>(json!({"uncounted": true})).len(), 1);
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 300}));
    assert_eq!(collections(&fleet), [(300, Some(0))]);

    fleet.cabinet("a").disconnect();
    fleet.cabinet("a").pay(4);
    mark(&mut fleet);
    fleet.cabinet("a").pay(2);
    fleet.at_hour(30);
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 500}));
    fleet.connect("a");
    fleet.flush();
    assert_eq!(collections(&fleet), [(300, Some(0)), (500, Some(0))]);
    assert_eq!(fleet.ok::<GetStock>(json!({"cabinet": "a"})).in_box.cash, 200);
}

fn stock_falls_with_each_prize_and_a_late_prize_is_not_taken_off_a_count_twice(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    let left = |fleet: &Fleet| fleet.ok::<GetStock>(json!({"cabinet": "b"})).left;
    assert_eq!(left(&fleet), None);
    fleet.ok::<RecordRefill>(json!({"cabinet": "b", "added": 24}));
    fleet.cabinet("b").play(4, 4);
    fleet.flush();
    fleet.at_hour(48);
    let soonest = fleet.ok::<ListStock>(json!({})).rows.remove(0);
    assert_eq!((soonest.cabinet.as_str(), soonest.left, soonest.days_left), ("b", Some(20), Some(10)));

    for (refill, after) in [(json!({"cabinet": "b", "added": 10}), 28), (json!({"cabinet": "b", "level": 25}), 25)] {
        fleet.cabinet("b").play(2, 2);
        fleet.jump(Duration::from_secs(1));
        fleet.ok::<RecordRefill>(refill);
        fleet.flush();
        assert_eq!(left(&fleet), Some(after));
    }
    assert_eq!(
        fleet.ok::<ListRefills>(json!({"cabinet": "b"})).iter().map(|it| it.level).collect::<Vec<_>>(),
        [25, 30, 24]
    );
    assert!(fleet.refused::<RecordRefill>(json!({"cabinet": "b"})).contains("give the prizes added"));
    assert_eq!(fleet.ask::<ListStock>(&Fleet::viewer_of(1), json!({})).unwrap().count, 0);
}
