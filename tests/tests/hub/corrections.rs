//! A right count agrees, a count fills the collection that was meant, and a correction keeps the original.

use std::time::Duration;

use clawfleet_hub::accounting::collections::RecordCollection;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::accounting::stock::{CorrectRefill, EditStock, GetStock, ListRefills, RecordRefill};
use clawfleet_hub::time::MINUTE_MS;
use clawfleet_hub::{Actor, Role};
use serde_json::json;

use crate::collections::{collections, mark};
use crate::fleet::{Fleet, START_MS, admin};

on_both!(
    a_count_is_cut_at_its_exact_time,
    a_count_never_guesses_at_an_old_mark,
    a_count_that_is_sent_again_after_a_coin_is_entered_once,
    a_count_never_guesses_between_two_marks,
    a_count_with_a_time_finds_its_mark_and_is_not_entered_beside_another,
    a_new_mark_leaves_a_finished_count_alone,
    a_count_fills_the_mark_of_its_own_moment_once,
    a_corrected_count_keeps_its_collector_its_note_and_its_first_amount,
    a_corrected_refill_carries_forward_to_the_next_count,
    a_past_cost_can_be_corrected_without_the_later_ones,
);

fn pay_after(fleet: &mut Fleet, minutes: u64, coins: u64) {
    fleet.jump(Duration::from_secs(60 * minutes));
    fleet.cabinet("a").pay(coins);
    fleet.settle();
}

fn a_count_is_cut_at_its_exact_time(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    for (minutes, coins) in [(5, 4), (8, 2), (7, 1)] {
        pay_after(&mut fleet, minutes, coins);
    }
    fleet.flush();
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 400, "time_ms": START_MS + 12 * MINUTE_MS}));
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 300}));
    assert_eq!(collections(&fleet), [(400, Some(0)), (300, Some(0))]);
}

fn a_count_never_guesses_at_an_old_mark(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    pay_after(&mut fleet, 1, 3);
    mark(&mut fleet);
    pay_after(&mut fleet, 48 * 60, 5);
    fleet.flush();
    let refusal = fleet.refused::<RecordCollection>(json!({"cabinet": "a", "counted": 500}));
    assert!(refusal.contains("collection 1 was marked at the cabinet on 2027-01-01 00:01"), "{refusal}");
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 500, "now": true}));
    assert_eq!(collections(&fleet), [(300, None), (500, Some(0))]);
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 300, "collection": 1}));
    assert_eq!(collections(&fleet), [(300, Some(0)), (500, Some(0))]);
}

fn a_count_that_is_sent_again_after_a_coin_is_entered_once(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    pay_after(&mut fleet, 1, 4);
    mark(&mut fleet);
    for (counted, now) in [(400, false), (200, true)] {
        fleet.pass(600);
        for _ in 0..2 {
            fleet.flush();
            fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": counted, "now": now}));
            pay_after(&mut fleet, 1, 1);
        }
    }
    assert_eq!(collections(&fleet), [(400, Some(0)), (200, Some(0))]);
    // The same amount is a new count when exactly that much has come in since.
    fleet.flush();
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 200}));
    assert_eq!(collections(&fleet), [(400, Some(0)), (200, Some(0)), (200, Some(0))]);
}

fn a_count_never_guesses_between_two_marks(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    for (minutes, coins) in [(1, 4), (24 * 60, 7)] {
        pay_after(&mut fleet, minutes, coins);
        mark(&mut fleet);
    }
    fleet.flush();
    for counted in [400, 390] {
        let refusal = fleet.refused::<RecordCollection>(json!({"cabinet": "a", "counted": counted}));
        assert!(refusal.contains("(--number 1)") && refusal.contains("(--number 2)"), "{refusal}");
    }
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 700}));
    assert!(fleet.refused::<RecordCollection>(json!({"cabinet": "a", "counted": 400})).contains("(--number 1)"));
    assert_eq!(collections(&fleet), [(400, None), (700, Some(0))]);
}

fn a_count_with_a_time_finds_its_mark_and_is_not_entered_beside_another(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    pay_after(&mut fleet, 1, 4);
    mark(&mut fleet);
    pay_after(&mut fleet, 120, 3);
    fleet.pass(3600);
    fleet.flush();
    let at = |counted, minutes| json!({"cabinet": "a", "counted": counted, "time_ms": START_MS + minutes * MINUTE_MS});
    let kim = Actor { name: "kim".into(), ..admin() };
    for (counted, minutes) in [(400, 20), (300, 130)] {
        fleet.ok::<RecordCollection>(at(counted, minutes));
        fleet.ask::<RecordCollection>(&kim, at(counted, minutes)).unwrap();
    }
    assert!(fleet.refused::<RecordCollection>(at(310, 130)).contains("has another count already"));
    assert_eq!(collections(&fleet), [(400, Some(0)), (300, Some(0))]);
}

fn a_new_mark_leaves_a_finished_count_alone(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    pay_after(&mut fleet, 1, 3);
    fleet.flush();
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 300}));
    pay_after(&mut fleet, 20, 2);
    mark(&mut fleet);
    pay_after(&mut fleet, 1, 1);
    fleet.flush();
    assert_eq!(collections(&fleet), [(300, Some(0)), (200, None)]);
    assert_eq!(fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 200})).number, 2);

    // This collector counts first, and presses the key afterwards.
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 100}));
    fleet.pass(60);
    mark(&mut fleet);
    fleet.flush();
    assert_eq!(collections(&fleet), [(300, Some(0)), (200, Some(0)), (100, Some(0))]);
}

fn a_corrected_count_keeps_its_collector_its_note_and_its_first_amount(database: Option<String>) {
    let (fleet, kim) = (Fleet::new(database, &["a"]), Actor { name: "kim".into(), role: Role::Technician, ..admin() });
    fleet.ask::<RecordCollection>(&kim, json!({"cabinet": "a", "counted": 4000, "note": "bag 7"})).unwrap();
    let correction = json!({"cabinet": "A", "counted": 400, "collection": 1, "note": "a typo"});
    let [first, again] = [(); 2].map(|()| fleet.ok::<RecordCollection>(correction.clone()));
    assert_eq!((first.counted, first.counted_by.as_deref(), first.note.as_str()), (Some(400), Some("kim"), "bag 7"));
    let kept = Vec::from_iter(again.corrections.iter().map(|it| (&*it.author, &*it.note, it.old["counted"])));
    assert_eq!(kept, [("ada", "a typo", 4000)]);
}

fn a_corrected_refill_carries_forward_to_the_next_count(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let left = |fleet: &Fleet| fleet.ok::<GetStock>(json!({"cabinet": "a"})).left;
    fleet.ok::<RecordRefill>(json!({"cabinet": "a", "added": 300}));
    fleet.pass(1);
    fleet.cabinet("a").play(4, 4);
    fleet.flush();
    fleet.ok::<RecordRefill>(json!({"cabinet": "a", "added": 10}));
    let [_, again] = [(); 2].map(|()| fleet.ok::<CorrectRefill>(json!({"number": 1, "added": 30})));
    assert_eq!((left(&fleet), again.corrections.len(), again.corrections[0].old["added"]), (Some(36), 1, 300));

    fleet.ok::<RecordRefill>(json!({"cabinet": "a", "level": 35}));
    fleet.ok::<CorrectRefill>(json!({"number": 2, "added": 9}));
    let last = fleet.ok::<ListRefills>(json!({})).remove(0);
    assert_eq!((left(&fleet), last.expected, last.level), (Some(35), Some(35), 35));
}

fn a_past_cost_can_be_corrected_without_the_later_ones(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    for (day, cost) in [(0, 100), (1, 2000), (2, 2000), (3, 300)] {
        fleet.at_hour(day * 24 + 1);
        fleet.ok::<EditStock>(json!({"cabinet": "a", "cost": cost}));
        fleet.cabinet("a").play(1, 1);
        fleet.flush();
    }
    fleet.ok::<EditStock>(json!({"cabinet": "a", "cost": 200, "cost_since": "2027-01-02", "cost_until": "2027-01-02"}));
    let days = fleet.ok::<GetReport>(json!({"from": "2027-01-01"})).rows;
    assert_eq!(Vec::from_iter(days.iter().map(|day| day.figures.prize_cost)), [100, 200, 2000, 300]);
}

fn a_count_fills_the_mark_of_its_own_moment_once(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    pay_after(&mut fleet, 1, 4);
    mark(&mut fleet);
    fleet.flush();
    for _ in 0..2 {
        fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 390, "time_ms": START_MS + 2 * MINUTE_MS}));
    }
    assert_eq!(collections(&fleet), [(400, Some(-10))]);

    fleet.cabinet("a").disconnect();
    for (minutes, coins) in [(60, 4), (48, 1)] {
        pay_after(&mut fleet, minutes, coins);
        mark(&mut fleet);
    }
    fleet.pass(120);
    for _ in 0..2 {
        fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 100}));
    }
    fleet.connect("a");
    fleet.flush();
    assert_eq!(collections(&fleet), [(400, Some(-10)), (400, None), (100, Some(0))]);
}
