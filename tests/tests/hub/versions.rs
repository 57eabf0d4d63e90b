//! Cabinets that are older or newer than the hub.

use clawfleet_hub::accounting::collections::ListCollections;
use clawfleet_hub::control::commands::SendCommand;
use clawfleet_hub::control::settings::schedule::{AddSchedule, RemoveSchedule};
use clawfleet_hub::control::settings::{ChangeSettings, GetChange};
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::import::Import;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_hub::store::db::Json;
use clawfleet_hub::{Actor, Role, params};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::entries_after;
use serde_json::{Value, json};

use crate::copies::takings;
use crate::fleet::{Fleet, admin};
use crate::ingest::{kinds, lines};
use crate::settings::{prices, set};

on_both!(
    a_key_that_a_cabinet_lacks_is_held_back_shown_and_sent_after_its_upgrade,
    a_change_that_waits_for_a_cabinet_which_comes_back_older_still_reaches_it,
    a_command_that_a_cabinet_does_not_announce_is_not_sent,
    a_checkpoint_with_unknown_names_is_taken_and_kept,
    entries_that_the_hub_could_not_read_are_counted_once_after_its_upgrade,
    a_change_that_leaves_no_game_winnable_says_so,
    what_makes_a_game_harder_takes_the_same_role_as_the_odds,
);

fn reconnect_as(fleet: &mut Fleet, id: &str, supports: Option<Capabilities>) {
    fleet.cabinet(id).disconnect();
    fleet.cabinet(id).supports = supports;
    fleet.connect(id);
    fleet.settle();
}

fn a_key_that_a_cabinet_lacks_is_held_back_shown_and_sent_after_its_upgrade(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["new", "old"]);
    reconnect_as(&mut fleet, "old", None);
    let values = json!({"pricing.price": 200, "prize.max_ms": 3000, "locked.prize.max_ms": true, "locked.prize": true});
    let changed = fleet.ok::<ChangeSettings>(json!({"target": "fleet", "set": values}));
    let held_back = json!([{"keys": ["locked.prize.max_ms", "prize.max_ms"], "cabinets": ["old"]}]);
    assert_eq!(json!(changed.plan.held_back), held_back);
    fleet.settle();
    let progress = fleet.ok::<GetChange>(json!({"number": changed.change})).progress;
    assert_eq!((progress.confirmed, progress.overridden, json!(progress.held_back)), (1, 1, held_back));
    assert_eq!(["new", "old"].map(|id| fleet.cabinet(id).setting("prize.max_ms")), [3000, 2000]);

    let change = set(&mut fleet, "fleet", json!({"pricing.price": 300}));
    assert_eq!(
        (prices(&fleet), fleet.ok::<GetChange>(json!({"number": change})).progress.held_back),
        (vec![300; 2], vec![])
    );
    assert_eq!(fleet.show("old").cabinet.settings.held_back, ["locked.prize.max_ms", "prize.max_ms"]);

    reconnect_as(&mut fleet, "old", Some(Capabilities::current()));
    let settings = fleet.show("old").cabinet.settings;
    assert_eq!((fleet.cabinet("old").setting("prize.max_ms"), settings.sync), (json!(3000), Sync::InSync));
    assert_eq!(settings.held_back, [""; 0]);

    // An upgrade that brings no new key sends nothing, and so leaves what was changed at the cabinet.
    fleet.cabinet("old").drift(json!({"pricing.price": 50}));
    let mut newer = Capabilities::current();
    newer.settings.insert("scent.volume".to_owned());
    reconnect_as(&mut fleet, "old", Some(newer));
    assert_eq!(prices(&fleet), [300, 50]);
}

fn a_change_that_waits_for_a_cabinet_which_comes_back_older_still_reaches_it(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").disconnect();
    let change = set(&mut fleet, "a", json!({"pricing.price": 200, "money.coin1.gap_ms": 10}));
    reconnect_as(&mut fleet, "a", None);
    fleet.pass(5);
    let progress = fleet.ok::<GetChange>(json!({"number": change})).progress;
    assert_eq!((prices(&fleet), progress.overridden, progress.refused), (vec![200], 1, 0));
    assert_eq!(fleet.show("a").cabinet.settings.held_back, ["money.coin1.gap_ms"]);
}

fn a_command_that_a_cabinet_does_not_announce_is_not_sent(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let mut supports = Capabilities::current();
    supports.commands.remove("self_test");
    reconnect_as(&mut fleet, "a", Some(supports));
    let self_test = json!({"cabinet": "a", "action": "self_test"});
    assert!(fleet.refused::<SendCommand>(self_test.clone()).contains("has no command self_test"));
    reconnect_as(&mut fleet, "a", None);
    fleet.ok::<SendCommand>(self_test);
}

fn coin(input: &str) -> Value {
    json!({"kind": "money", "input": input, "amount": 100, "currency": "USD", "class": "cash", "bought": 1, "spent": 100})
}

/// Sends these entries of one epoch as a batch.
pub fn send(fleet: &mut Fleet, id: &str, entries: &[String], checkpoint: &Value) {
    let epoch = &serde_json::from_str::<Value>(&entries[0]).unwrap()["epoch"];
    let batch = format!(r#"{{"epoch":{epoch},"entries":[{}],"checkpoint":{checkpoint}}}"#, entries.join(","));
    fleet.inject(id, Channel::Ledger, batch.as_bytes());
}

/// The books at the end of the newest chain.
fn books(fleet: &Fleet) -> Value {
    let sql = "SELECT books FROM strands ORDER BY number DESC LIMIT 1";
    fleet.hub.db().read(|tx| tx.one::<Json<Value>>(sql, params![])).unwrap().0
}

/// A fleet with one cabinet that sends nothing more by itself, and that cabinet's last entry.
fn with_a_silent_cabinet(database: Option<String>) -> (Fleet, String) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").loses = vec![Channel::Ledger, Channel::LedgerAck];
    let last = fleet.cabinet("a").lines().pop().unwrap();
    (fleet, last)
}

fn a_checkpoint_with_unknown_names_is_taken_and_kept(database: Option<String>) {
    let (mut fleet, last) = with_a_silent_cabinet(database);
    let entries = entries_after(&last, &[coin("coin1"), coin("coin1"), coin("coin1")]);
    let (pruned, mut stored): (Value, _) = (serde_json::from_str(&entries[0]).unwrap(), json!(Books::default()));
    stored["troubles"] = json!({"smoke": {"detail": "in the hoist", "at_play": 0}});
    stored["totals"]["tickets"] = json!(7);
    let after = json!({"epoch": pruned["epoch"], "seq": pruned["seq"], "hash": pruned["hash"]});
    for entry in &entries[1..] {
        send(&mut fleet, "a", std::slice::from_ref(entry), &json!({"after": after, "books": stored}));
    }
    assert_eq!((takings(&fleet), kinds(&fleet, "a")), (200, vec![FindingKind::Gap]));
    assert_eq!((&books(&fleet)["troubles"], &books(&fleet)["totals"]["tickets"]), (&stored["troubles"], &json!(7)));
}

fn entries_that_the_hub_could_not_read_are_counted_once_after_its_upgrade(database: Option<String>) {
    let (mut fleet, last) = with_a_silent_cabinet(database);
    let grip = json!({"grab": 35, "lift": 35, "carry": 9});
    let start = json!({"kind": "start", "funding": "paid", "paid": 100, "grip": grip, "strong": false, "basis": "fixed", "settings_version": 0});
    let end = json!({"kind": "end", "charged": true, "prizes": 0});
    let collected = json!({"kind": "collection", "author": "kim", "currency": "USD", "totals": {"cash": 300}, "time_ms": fleet.now().time_ms + 1});
    let events = |[money, start]: [&Value; 2]| {
        [
            coin("coin1"),
            money.clone(),
            start.clone(),
            end.clone(),
            json!({"kind": "tune"}),
            coin("coin1"),
            collected.clone(),
        ]
    };
    // To stand in for an older hub, this one is sent two entries under names that it cannot read.
    let hide = |event: &Value| json!({"kind": "hidden", "was": event});
    let unread = entries_after(&last, &events([&hide(&coin("coin2")), &hide(&start)]));
    let parent: Value = serde_json::from_str(unread.last().unwrap()).unwrap();
    let epoch = json!({"kind": "epoch", "epoch": "00000000000000ee", "reason": "a power cut", "parent": {"epoch": parent["epoch"], "seq": parent["seq"], "hash": parent["hash"]}});
    let next_epoch = entries_after(unread.last().unwrap(), &[epoch, coin("coin1")]);
    for entries in [&unread, &next_epoch] {
        send(&mut fleet, "a", entries, &Value::Null);
    }
    assert_eq!((takings(&fleet), fleet.show("a").cabinet.totals.plays), (300, 0));
    assert!(lines(&fleet, "a").ends_with(&[unread.clone(), next_epoch].concat()));
    assert!(fleet.show("a").open_findings.iter().any(|finding| finding.detail.contains("newer than this hub")));

    // The upgrade: those two entries become readable, and it was another version that stored them.
    let upgrade = |tx: &mut clawfleet_hub::store::db::Tx| {
        for (place, event) in [(1, coin("coin2")), (2, start.clone())] {
            let readable = entries_after(&unread[place - 1], &[event]).remove(0);
            tx.execute("UPDATE entries SET line = $2 WHERE line = $1", params![&unread[place], readable])?;
        }
        tx.execute("UPDATE uncounted SET software = '0.1.9'", params![])
    };
    assert_eq!(fleet.hub.db().write(upgrade).unwrap(), 3);
    for _ in 0..2 {
        fleet.restart_hub();
        fleet.pass(5);
        let totals = fleet.show("a").cabinet.totals;
        assert_eq!((takings(&fleet), totals.cash.0, totals.plays), (400, 400, 1));
        let books = books(&fleet);
        assert_eq!(
            [&books["totals"]["cash"], &books["totals"]["plays"], &books["standing"]["credit"]["paid"]],
            [400, 1, 3]
        );
        assert_eq!(json!(fleet.ok::<ListCollections>(json!({})))[0]["expected"], 300);
        let left = fleet.hub.db().write(|tx| tx.execute("UPDATE uncounted SET software = '0.1.9'", params![]));
        assert_eq!(left.unwrap(), 1, "the entry that it still cannot read waits for the next upgrade");
    }
}

fn a_change_that_leaves_no_game_winnable_says_so(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    assert!(fleet.show("a").cabinet.settings.unwinnable);
    let mut change = |target: &str, set: Value, unset: &[&str]| {
        let plan = fleet.ok::<ChangeSettings>(json!({"target": target, "set": set, "unset": unset})).plan;
        fleet.settle();
        assert_eq!(fleet.show("a").cabinet.settings.unwinnable, plan.unwinnable.contains(&"a".to_owned()));
        plan.unwinnable
    };
    assert_eq!(change("fleet", json!({"payout": {"policy": "feedback"}}), &[]), [""; 0]);
    assert_eq!(change("b", json!({"guarantee.amount": 500}), &[]), [""; 0]);
    assert_eq!(change("fleet", json!({"payout": {"policy": "skill"}}), &[]), ["a"]);
    assert_eq!(change("fleet", json!({"payout.hold": "strong"}), &[]), [""; 0]);
    assert_eq!(change("fleet", json!({}), &["payout"]), ["a"]);

    let (hours, odds) =
        (json!({"days": "mon-sun", "from": "00:00", "until": "00:00"}), json!({"payout": {"policy": "feedback"}}));
    fleet.ok::<AddSchedule>(json!({"name": "always", "target": "a", "hours": hours, "set": odds}));
    fleet.settle();
    assert_eq!(fleet.ok::<RemoveSchedule>(json!({"name": "always"})).unwinnable, ["a"]);
    fleet.ok::<AddSite>(json!({"name": "Mall"}));
    set(&mut fleet, "site:Mall", odds);
    for (site, unwinnable) in [("Mall", false), ("Pier", true)] {
        let imported = fleet.ok::<Import>(json!(Import::new(format!("id,site\na,{site}\n").as_bytes(), None)));
        assert_eq!(imported.cabinets[0].unwinnable, unwinnable, "{site}");
        fleet.settle();
    }
}

fn what_makes_a_game_harder_takes_the_same_role_as_the_odds(database: Option<String>) {
    let fleet = Fleet::new(database, &["a"]);
    let technician = Actor { role: Role::Technician, ..admin() };
    let change = |set: Value| fleet.ask::<ChangeSettings>(&technician, json!({"target": "a", "set": set}));
    for key in
        ["game.seconds", "motion.x_speed", "motion.y_speed", "motion.z_speed", "money.bill.gap_ms", "prize.max_ms"]
    {
        assert!(change(json!({key: 100})).unwrap_err().message.contains("manager"), "{key}");
    }
    change(json!({"cabinet.attract_s": 100})).unwrap();
}
