//! A collector's round and visits, and the catalogue of prizes.

use clawfleet_hub::accounting::adjustments::RecordAdjustment;
use clawfleet_hub::accounting::collections::{ListCollections, ListVariances, RecordCollection};
use clawfleet_hub::accounting::readings::{ListReadings, RecordReading};
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::accounting::stock::{
    AssignPrize, EditStock, GetStock, ListPrizes, ListRefills, RecordRefill, SetPrize,
};
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet};
use clawfleet_hub::management::round::GetRound;
use clawfleet_hub::management::sites::EditSite;
use clawfleet_hub::management::visit::RecordVisit;
use clawfleet_hub::registry::owners::AddOwner;
use clawfleet_hub::{Actor, ErrorKind};
use serde_json::{Value, json};

use crate::fleet::Fleet;

on_both!(
    a_count_fills_the_collection_that_waits_with_its_bag,
    a_collector_cannot_change_an_earlier_variance_or_enter_a_new_meter,
    a_visit_with_no_id_is_saved_once_and_an_owners_cash_needs_a_confirmation,
    a_visit_is_saved_whole_and_once_or_not_at_all,
    a_visit_that_arrives_late_is_compared_with_the_cash_of_its_own_time,
    no_answer_to_a_collector_depends_on_the_expected_cash,
    the_round_has_the_sites_that_are_due_and_the_prizes_that_fill_them,
    a_prize_of_the_catalogue_brings_its_cost_to_many_cabinets,
    variances_are_summed_by_collector_and_a_surplus_hides_no_shortage,
);

/// `a`, `b` and `hand`, which has no Pi, stand at the Mall, and `c` at the Pier.
fn with_a_collector(database: Option<String>) -> (Fleet, Actor) {
    let fleet = Fleet::new(database, &["a", "b", "c"]);
    fleet.ok::<AddCabinet>(json!({"cabinet": "hand"}));
    for (cabinet, site) in [("a", "Mall"), ("b", "Mall"), ("hand", "Mall"), ("c", "Pier")] {
        fleet.place(cabinet, site, "UTC");
    }
    fleet.ok::<RecordReading>(json!({"cabinet": "hand", "cash": 50_000}));
    let collector = fleet.holder(json!({"name": "lee", "role": "collector"}));
    (fleet, collector)
}

fn visit(fleet: &Fleet, by: &Actor, id: &str, cabinets: &Value) -> clawfleet_hub::Result<u64> {
    fleet.ask::<RecordVisit>(by, json!({"site": "Mall", "id": id, "cabinets": cabinets})).map(|saved| saved.cabinets)
}

/// Oldest first.
fn collections(fleet: &Fleet) -> Value {
    fleet
        .ok::<ListCollections>(json!({}))
        .iter()
        .rev()
        .map(|it| json!([it.cabinet, it.expected, it.counted, it.bag]))
        .collect()
}

fn a_visit_is_saved_whole_and_once_or_not_at_all(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.cabinet("a").pay(7);
    fleet.at_hour(2);
    let mut lines = json!([{"cabinet": "a", "counted": 600, "bag": "17", "added": 12}, {"cabinet": "hand", "cash": 5200, "counted": 2000}]);
    let refused = visit(&fleet, &lee, "v", &lines).unwrap_err();
    assert!(refused.field.as_deref() == Some("cash:hand") && !refused.message.contains("500"), "{refused}");
    assert_eq!((collections(&fleet), fleet.ok::<ListRefills>(json!({})).len()), (json!([]), 0));

    lines[1]["cash"] = 52_000.into();
    for _ in 0..2 {
        assert_eq!(visit(&fleet, &lee, "v", &lines), Ok(2));
        fleet.pass(3600);
    }
    // The answer was lost, and the collector has gone on to another cabinet.
    lines.as_array_mut().unwrap().push(json!({"cabinet": "b", "bag": "18"}));
    assert_eq!(visit(&fleet, &lee, "v", &lines), Ok(3));
    lines[0]["counted"] = 700.into();
    assert!(visit(&fleet, &lee, "v", &lines).unwrap_err().message.contains("a has been saved in this visit already"));
    assert_eq!(collections(&fleet), json!([["a", 700, 600, "17"], ["hand", 2000, 2000, ""], ["b", 0, null, "18"]]));
    assert_eq!((fleet.ok::<ListRefills>(json!({})).len(), fleet.ok::<ListReadings>(json!({})).len()), (1, 2));
    for (lines, cause) in [
        (json!([{"cabinet": "c", "counted": 1}]), "c does not stand at this site"),
        (json!([{"cabinet": "a", "added": 1}, {"cabinet": "A", "added": 1}]), "twice"),
        (json!([{"cabinet": "a", "note": "fine"}]), "enter a count"),
        (json!([{"cabinet": "hand", "prizes": 3}]), "needs the cash meter"),
        (json!([]), "needs 1 to 1000 cabinets"),
    ] {
        assert!(visit(&fleet, &lee, "w", &lines).unwrap_err().message.contains(cause), "{cause}");
    }
}

fn a_visit_that_arrives_late_is_compared_with_the_cash_of_its_own_time(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.cabinet("b").disconnect();
    ["a", "b"].iter().for_each(|id| fleet.cabinet(id).pay(3));
    fleet.pass(60);
    let mark = json!({"kind": "collection", "author": "menu", "currency": "USD", "totals": {"cash": 300}});
    fleet.cabinet("b").write(serde_json::from_value(mark).unwrap());
    fleet.pass(60);
    let time_ms = fleet.now().time_ms;
    fleet.pass(60);
    ["a", "b"].iter().for_each(|id| fleet.cabinet(id).pay(5));
    fleet.at_hour(3);
    let lines =
        json!([{"cabinet": "a", "counted": 300, "time_ms": time_ms}, {"cabinet": "b", "bag": "9", "time_ms": time_ms}]);
    visit(&fleet, &lee, "v", &lines).unwrap();
    fleet.connect("b");
    fleet.flush();
    assert_eq!(collections(&fleet), json!([["b", 300, null, "9"], ["a", 300, 300, ""]]));
}

fn no_answer_to_a_collector_depends_on_the_expected_cash(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.cabinet("a").pay(3);
    let mark = json!({"kind": "collection", "author": "menu", "currency": "USD", "totals": {"cash": 300}});
    fleet.cabinet("a").write(serde_json::from_value(mark).unwrap());
    fleet.at_hour(5);
    fleet.cabinet("a").pay(4);
    fleet.flush();
    let guess = |counted| {
        let mut answer = json!(
            fleet
                .hub
                .dry_run(&lee, RecordCollection { cabinet: "a".to_owned(), counted, ..Default::default() })
                .unwrap()
        );
        ["counted", "number"].iter().for_each(|field| _ = answer[field].take());
        answer
    };
    assert_eq!([guess(300), guess(400), guess(700)], [guess(1), guess(1), guess(1)]);
    let [first, again] =
        [(); 2].map(|()| fleet.ask::<RecordCollection>(&lee, json!({"cabinet": "a", "counted": 350})).unwrap());
    assert_eq!((first.number, first.is_blind, first.expected, first.variance), (again.number, true, 0, None));
    let correction = json!({"cabinet": "a", "collection": first.number, "counted": 400});
    assert_eq!(fleet.ask::<RecordCollection>(&lee, correction).unwrap_err().kind, ErrorKind::Forbidden);
    assert_eq!(fleet.ask::<RecordReading>(&lee, json!({"cabinet": "hand", "cash": 51_000})).unwrap().takings, None);
    let unusual = fleet.ask::<RecordReading>(&lee, json!({"cabinet": "hand", "cash": 5_100_000})).unwrap_err().message;
    assert!(unusual.contains("unusual") && !unusual.contains(char::is_numeric), "{unusual}");
}

fn the_round_has_the_sites_that_are_due_and_the_prizes_that_fill_them(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.ok::<EditSite>(json!({"site": "Mall", "address": "1 High Street", "contact": "Ann"}));
    for (cabinet, prize, capacity) in [("a", "Bears", 40), ("b", "Bears", 0), ("c", "Cats", 50)] {
        fleet.ok::<EditStock>(
            json!({"cabinet": cabinet, "prize": prize, "prize_capacity": capacity, "box_capacity": 1000}),
        );
        fleet.ok::<RecordRefill>(json!({"cabinet": cabinet, "added": 20}));
    }
    let round = |fleet: &mut Fleet| {
        fleet.flush();
        let round = fleet.ask::<GetRound>(&lee, json!({})).unwrap();
        let stops = round.stops.iter().map(|stop| {
            json!([
                stop.site,
                stop.address,
                Vec::from_iter(stop.cabinets.iter().filter(|it| it.is_due()).map(|it| &it.cabinet))
            ])
        });
        json!([Vec::from_iter(stops), Vec::from_iter(round.load.iter().map(|it| (&it.prize, it.count)))])
    };
    fleet.cabinet("c").write_fault("out_of_service", true);
    assert_eq!(round(&mut fleet), json!([[], []]));
    fleet.cabinet("a").pay(8);
    fleet.cabinet("b").play(16, 16);
    assert_eq!(round(&mut fleet), json!([[["Mall", "1 High Street", ["a", "b"]]], [["Bears", 20 + 16]]]));
    fleet.ok::<AddOwner>(json!({"name": "Lin"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "b", "owner": "Lin"}));
    fleet.cabinet("c").write_fault("motor_x_timeout", true);
    assert_eq!(
        round(&mut fleet),
        json!([[["Pier", "", ["c"]], ["Mall", "1 High Street", ["a"]]], [["Bears", 20], ["Cats", 30]]])
    );
    let limited = fleet.holder(json!({"name": "sam", "role": "collector", "sites": ["Mall"]}));
    assert_eq!(fleet.ask::<GetRound>(&limited, json!({})).unwrap().stops.len(), 1);
}

fn a_prize_of_the_catalogue_brings_its_cost_to_many_cabinets(database: Option<String>) {
    let (mut fleet, _) = with_a_collector(database);
    fleet.ok::<AddOwner>(json!({"name": "Lin"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "b", "owner": "Lin"}));
    fleet.ok::<SetPrize>(json!({"name": "Bears", "cost": 300, "currency": "JPY"}));
    assert!(
        fleet
            .refused::<AssignPrize>(json!({"name": "bears", "target": "fleet"}))
            .contains("no cost in the currency that a takes")
    );
    fleet.ok::<SetPrize>(json!({"name": "BEARS", "cost": 200, "currency": "USD"}));
    let assigned = fleet.ok::<AssignPrize>(json!({"name": "bears", "target": "site:Mall"}));
    assert_eq!(json!(assigned), json!({"cabinets": ["a", "hand"], "owned": ["b"]}));
    assert_eq!(fleet.ok::<EditStock>(json!({"cabinet": "c", "prize": "bears"})).cost, Some(200));
    fleet.cabinet("a").play(1, 1);
    fleet.flush();
    assert_eq!(
        fleet.ok::<SetPrize>(json!({"name": "Bears", "cost": 250, "currency": "USD"})).cabinets,
        ["a", "c", "hand"]
    );
    fleet.cabinet("a").play(1, 1);
    fleet.flush();
    assert_eq!(fleet.ok::<GetReport>(json!({})).totals[0].figures.prize_cost, 200 + 250);
    assert_eq!(
        Vec::from_iter(fleet.ok::<ListPrizes>(json!({})).iter().map(|it| (&*it.name, it.cabinets))),
        [("Bears", 0), ("Bears", 3)]
    );
    assert_eq!(fleet.ok::<GetStock>(json!({"cabinet": "b"})).cost, None);
}

fn variances_are_summed_by_collector_and_a_surplus_hides_no_shortage(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    let sam = fleet.holder(json!({"name": "sam", "role": "technician"}));
    for (day, by, counted) in [(1, &lee, 900), (2, &lee, 1100), (3, &sam, 1000), (33, &lee, 400)] {
        fleet.at_hour(day * 24);
        fleet.cabinet("a").pay(10);
        fleet.flush();
        visit(&fleet, by, &day.to_string(), &json!([{"cabinet": "a", "counted": counted}])).unwrap();
    }
    // The office counts a bag that the collector has brought in.
    fleet.cabinet("b").pay(2);
    fleet.flush();
    visit(&fleet, &lee, "bag", &json!([{"cabinet": "b", "bag": "5"}])).unwrap();
    let number = fleet.ok::<ListCollections>(json!({"uncounted": true}))[0].number;
    fleet.ok::<RecordCollection>(json!({"cabinet": "b", "collection": number, "counted": 150}));
    let rows = |fleet: &Fleet| -> Value {
        fleet
            .ok::<ListVariances>(json!({}))
            .iter()
            .map(|it| json!([it.collector, it.period, it.collections, it.short, it.over]))
            .collect()
    };
    assert_eq!(
        rows(&fleet),
        json!([["lee", "2027-02", 2, 650, 0], ["lee", "2027-01", 2, 100, 100], ["sam", "2027-01", 1, 0, 0]])
    );
    let time_ms = fleet.ok::<ListCollections>(json!({"cabinet": "a"}))[0].time_ms;
    fleet.ok::<RecordAdjustment>(
        json!({"cabinet": "a", "kind": "false_takings", "amount": 600, "reason": "noise", "time_ms": time_ms}),
    );
    assert_eq!(rows(&fleet)[0], json!(["lee", "2027-02", 2, 50, 0]));
}

fn a_count_fills_the_collection_that_waits_with_its_bag(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    ["a", "b"].iter().for_each(|id| fleet.cabinet(id).pay(3));
    fleet.flush();
    visit(&fleet, &lee, "bags", &json!([{"cabinet": "a", "bag": "7"}, {"cabinet": "b", "bag": "8"}])).unwrap();
    fleet.at_hour(4 * 24);
    visit(&fleet, &lee, "count", &json!([{"cabinet": "a", "bag": "7", "counted": 200}])).unwrap();
    fleet.ask::<RecordCollection>(&lee, json!({"cabinet": "b", "bag": "8", "counted": 250})).unwrap();
    assert_eq!(collections(&fleet), json!([["a", 300, 200, "7"], ["b", 300, 250, "8"]]));
}

fn a_collector_cannot_change_an_earlier_variance_or_enter_a_new_meter(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.cabinet("a").pay(3);
    fleet.at_hour(5);
    let time_ms = fleet.now().time_ms;
    fleet.at_hour(10);
    visit(&fleet, &lee, "v", &json!([{"cabinet": "a", "counted": 100}])).unwrap();
    let refusal = fleet.ask::<RecordCollection>(&lee, json!({"cabinet": "a", "counted": 5, "time_ms": time_ms}));
    assert!(refusal.unwrap_err().message.contains("collected again since"));
    assert_eq!(collections(&fleet), json!([["a", 300, 100, ""]]));
    let new_meter = fleet.ask::<RecordReading>(&lee, json!({"cabinet": "hand", "cash": 0, "replaced": "cash"}));
    assert_eq!(new_meter.unwrap_err().kind, ErrorKind::Forbidden);
}

fn a_visit_with_no_id_is_saved_once_and_an_owners_cash_needs_a_confirmation(database: Option<String>) {
    let (mut fleet, lee) = with_a_collector(database);
    fleet.ok::<AddOwner>(json!({"name": "Lin"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "owner": "Lin"}));
    let send = |fleet: &Fleet, confirm| {
        let line = json!({"cabinet": "a", "counted": 100, "added": 5, "confirm": confirm});
        fleet.ask::<RecordVisit>(&lee, json!({"site": "Mall", "cabinets": [line]}))
    };
    assert!(send(&fleet, false).unwrap_err().message.contains("belongs to its owner"));
    for (seconds, saved) in [(0, 1), (60, 1), (600, 2)] {
        fleet.pass(seconds);
        send(&fleet, true).unwrap();
        let counts = (fleet.ok::<ListCollections>(json!({})).len(), fleet.ok::<ListRefills>(json!({})).len());
        assert_eq!(counts, (saved, saved));
    }
}
