//! One ledger under two ids, and renaming a cabinet.

use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet, ListCabinets};
use clawfleet_hub::management::import::Import;
use clawfleet_hub::params;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_hub::registry::rename::RenameCabinet;
use clawfleet_protocol::topic::Channel;
use serde_json::json;

use crate::fleet::Fleet;
use crate::ingest::{kinds, lines};
use crate::settings::set;

on_both!(
    an_id_that_is_changed_at_the_cabinet_and_changed_back_counts_each_coin_once,
    copies_of_a_card_that_never_connected_count_its_coins_once,
    entries_that_are_already_counted_under_two_ids_are_reported,
    a_renamed_cabinet_keeps_its_history_and_settings_and_loses_no_coin,
    a_copy_that_has_been_pruned_may_arrive_before_the_whole_ledger,
    two_ids_are_swapped_only_one_cabinet_at_a_time,
    a_former_id_can_be_given_to_another_cabinet_without_the_old_settings,
);

/// The fleet's takings, by the reports.
pub fn takings(fleet: &Fleet) -> u64 {
    json!(fleet.ok::<GetReport>(json!({})))["totals"][0]["takings"].as_u64().unwrap_or(0)
}

pub fn change_id(fleet: &mut Fleet, name: &str, id: &str) {
    fleet.cabinet(name).disconnect();
    fleet.settle();
    fleet.cabinet(name).id = id.parse().unwrap();
    fleet.connect(name);
}

fn an_id_that_is_changed_at_the_cabinet_and_changed_back_counts_each_coin_once(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["mall-7"]);
    // More than one batch each time.
    for (round, id) in (1..).zip(["mall-07", "mall-7", "mall-007"]) {
        fleet.cabinet("mall-7").pay(200);
        fleet.pass(10);
        fleet.cabinet("mall-7").loses = vec![Channel::Ledger];
        fleet.cabinet("mall-7").pay(3);
        change_id(&mut fleet, "mall-7", id);
        fleet.cabinet("mall-7").loses.clear();
        fleet.pass(10);
        assert_eq!((takings(&fleet), fleet.cabinet("mall-7").ledger.unsent()), (round * 20_300, 0), "as {id}");
        assert_eq!(kinds(&fleet, id), [FindingKind::Fork], "as {id}");
    }
    let mut held = ["mall-7", "mall-07", "mall-007"].map(|id| lines(&fleet, id)).concat();
    let mut written = fleet.cabinet("mall-7").lines();
    held.sort();
    written.sort();
    assert_eq!(held, written);
}

fn copies_of_a_card_that_never_connected_count_its_coins_once(database: Option<String>) {
    let mut fleet = Fleet::new(database, &[]);
    fleet.add("a", "a");
    fleet.cabinet("a").pay(400);
    for id in ["b", "c"] {
        let mut copy = fleet.cabinet("a").copy();
        copy.id = id.parse().unwrap();
        copy.pay(1);
        fleet.cabinets.insert(id.to_owned(), copy);
        fleet.connect(id);
    }
    fleet.cabinet("a").pay(2);
    // All three send in the same transactions.
    (0..10).for_each(|_| fleet.inject("z", Channel::Telemetry, b"{}"));
    fleet.pass(10);
    assert_eq!(takings(&fleet), 40_400);
    assert!(fleet.cabinets.values().all(|cabinet| cabinet.ledger.unsent() == 0));
    assert!(["a", "b", "c"].iter().filter(|id| kinds(&fleet, id) == [FindingKind::Fork]).count() >= 2);
}

fn entries_that_are_already_counted_under_two_ids_are_reported(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "c"]);
    fleet.cabinet("a").pay(5);
    fleet.pass(10);
    fleet.ok::<AddCabinet>(json!({"cabinet": "b"}));
    // As release 0.1.0 stored a ledger that it got under a second id.
    let copy = [
        "INSERT INTO strands (cabinet, card, epoch, first_seq, last_seq, last_hash, books)
         SELECT b.number, card, s.epoch, first_seq, last_seq, last_hash, books FROM strands s, cabinets a, cabinets b
         WHERE s.cabinet = a.number AND a.id = 'a' AND b.id = 'b'",
        "INSERT INTO entries (strand, seq, time_ms, kind, line) SELECT b.number, seq, time_ms, kind, line
         FROM entries e, strands a, strands b WHERE e.strand = a.number AND a.epoch = b.epoch AND a.number < b.number",
    ];
    fleet.hub.db().write(|tx| copy.iter().try_for_each(|sql| tx.queue(sql, params![]))).unwrap();
    fleet.restart_hub();
    fleet.pass(10);
    assert_eq!(["a", "b", "c"].map(|id| kinds(&fleet, id)), [vec![], vec![FindingKind::Fork], vec![]]);
    assert!(fleet.show("b").open_findings[0].detail.contains("also sent by a, and are counted under both ids"));
}

fn a_renamed_cabinet_keeps_its_history_and_settings_and_loses_no_coin(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["mall-7", "pier"]);
    fleet.ok::<EditCabinet>(json!({"cabinet": "mall-7", "name": "Bears"}));
    set(&mut fleet, "mall-7", json!({"pricing.price": 200}));
    fleet.cabinet("mall-7").pay(5);
    fleet.pass(10);
    let rename = |new_id: &str| json!({"cabinet": "mall-7", "new_id": new_id});
    assert!(fleet.refused::<RenameCabinet>(rename("pier")).starts_with("there is already a cabinet pier"));
    (0..2).for_each(|_| _ = fleet.ok::<RenameCabinet>(rename("mall-07")));
    assert_eq!(fleet.refused::<RenameCabinet>(rename("other")), "mall-7 has already been renamed to mall-07");

    let import = json!(Import::new(b"id,name\nmall-7,Bears\n", None));
    assert!(fleet.refused::<Import>(import).starts_with("mall-7 was renamed to mall-07"));

    // Until somebody edits its config, it goes on under the old id, and the broker keeps that id's status.
    fleet.cabinet("mall-7").pay(2);
    set(&mut fleet, "mall-07", json!({"pricing.price": 300}));
    fleet.restart_hub();
    fleet.pass(10);
    assert!(fleet.show("mall-07").open_findings[0].detail.starts_with("a cabinet still sends as mall-7"));
    assert_eq!((takings(&fleet), fleet.ok::<ListCabinets>(json!({})).len()), (500, 2));

    change_id(&mut fleet, "mall-7", "mall-07");
    fleet.pass(10);
    let shown = fleet.show("mall-07").cabinet;
    assert_eq!((shown.name.as_str(), shown.totals.cash.0, shown.online, shown.findings), ("Bears", 700, true, vec![]));
    assert_eq!((takings(&fleet), fleet.cabinet("mall-7").setting("pricing.price")), (700, json!(300)));
    assert_eq!(lines(&fleet, "mall-07"), fleet.cabinet("mall-7").lines());
}

fn a_former_id_can_be_given_to_another_cabinet_without_the_old_settings(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    [200, 300].into_iter().for_each(|price| _ = set(&mut fleet, "a", json!({"pricing.price": price})));
    fleet.ok::<RenameCabinet>(json!({"cabinet": "a", "new_id": "b"}));
    change_id(&mut fleet, "a", "b");
    fleet.settle();
    fleet.ok::<AddCabinet>(json!({"cabinet": "a"}));
    fleet.settle();
    fleet.add("new", "a");
    fleet.cabinet("new").pay(1);
    fleet.pass(10);
    assert_eq!(
        (fleet.show("a").cabinet.totals.cash.0, fleet.cabinet("new").setting("pricing.price")),
        (100, json!(100))
    );
}

fn a_copy_that_has_been_pruned_may_arrive_before_the_whole_ledger(database: Option<String>) {
    let mut fleet = Fleet::new(database, &[]);
    fleet.add("a", "a");
    fleet.cabinet("a").disconnect();
    fleet.cabinet("a").pay(10);
    let written = fleet.cabinet("a").lines();
    let (pruned, kept) = written.split_at(written.len() - 5);
    let after: serde_json::Value = serde_json::from_str(pruned.last().unwrap()).unwrap();
    let checkpoint =
        json!({"after": {"epoch": after["epoch"], "seq": after["seq"], "hash": after["hash"]}, "books": {}});
    crate::versions::send(&mut fleet, "b", kept, &checkpoint);
    assert_eq!(takings(&fleet), 500);
    fleet.connect("a");
    fleet.pass(10);
    assert_eq!((takings(&fleet), fleet.cabinet("a").ledger.unsent()), (1000, 0));
}

fn two_ids_are_swapped_only_one_cabinet_at_a_time(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinet("a").pay(1);
    for (name, old, new) in [("a", "a", "t"), ("b", "b", "a"), ("a", "t", "b")] {
        fleet.ok::<RenameCabinet>(json!({"cabinet": old, "new_id": new}));
        fleet.cabinet(name).pay(1);
        fleet.pass(10);
        assert!(fleet.refused::<AddCabinet>(json!({"cabinet": old})).contains("may still send as"));
        change_id(&mut fleet, name, new);
        fleet.pass(10);
    }
    assert_eq!(
        ["b", "a"].map(|id| (fleet.show(id).cabinet.totals.cash.0, kinds(&fleet, id))),
        [(300, vec![]), (100, vec![])]
    );
}
