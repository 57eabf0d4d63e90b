//! Each entry once, and every way that a ledger can fail to be one chain.

use std::time::Duration;

use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::control::commands::{ReplaceCard, SendCommand};
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::{AddCabinet, ListCabinets, RevokeCabinet};
use clawfleet_hub::registry::findings::{DismissFinding, FindingKind};
use clawfleet_hub::store::backup;
use clawfleet_hub::store::db::Location;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::{Entry, Envelope};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::topic::Channel;
use serde_json::json;

use crate::fleet::Fleet;

on_both!(
    entries_are_stored_once_however_often_they_are_sent,
    entries_that_were_pruned_before_the_hub_had_them_are_a_gap_with_its_money_named,
    a_card_put_back_to_an_old_image_keeps_every_coin_of_both_histories,
    two_cabinets_on_copies_of_one_card_are_a_clone_and_get_no_money,
    a_new_card_inherits_once_and_the_sums_still_agree,
    a_hub_restored_from_an_old_backup_fills_up_again_through_every_epoch,
    nothing_that_one_cabinet_sends_stops_another,
    a_revoked_cabinet_is_not_heard_until_it_is_let_back_in,
);

pub fn lines(fleet: &Fleet, id: &str) -> Vec<String> {
    let (mut lines, mut after) = (Vec::new(), None);
    loop {
        let page = fleet.ok::<ListEntries>(json!({"cabinet": id, "after": after, "limit": 7}));
        lines.extend(page.lines);
        let Some(next) = page.next else { return lines };
        after = Some(next);
    }
}

pub fn kinds(fleet: &Fleet, id: &str) -> Vec<FindingKind> {
    fleet.show(id).cabinet.findings
}

fn entries_are_stored_once_however_often_they_are_sent(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").loses = vec![Channel::LedgerAck];
    for _ in 0..3 {
        fleet.cabinet("a").pay(2);
        fleet.pass(10);
    }
    fleet.cabinet("a").loses.clear();
    fleet.cabinet("a").play(20, 3);
    fleet.pass(300);

    let (shown, cabinet) = (fleet.show("a").cabinet, &fleet.cabinets["a"]);
    assert_eq!((lines(&fleet, "a"), cabinet.ledger.unsent()), (cabinet.lines(), 0));
    assert_eq!((shown.totals, shown.totals.cash.0, shown.totals.prizes), (cabinet.ledger.books().totals, 600, 3));
    assert_eq!((json!(shown.takings), shown.findings), (json!({"USD": 600}), vec![]));
}

fn entries_that_were_pruned_before_the_hub_had_them_are_a_gap_with_its_money_named(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").pay(5);
    fleet.pass(10);
    let early = back_up(&fleet);
    fleet.cabinet("a").pay(60);
    fleet.pass(10);
    fleet.jump(Duration::from_secs(2 * 3600));
    fleet.cabinet("a").rest();
    let kept = fleet.cabinet("a").lines().len() as u64;
    assert!(kept < 30);
    restore(&mut fleet, &early);
    fleet.pass(10);

    let shown = fleet.show("a");
    assert_eq!((shown.cabinet.totals.cash.0, shown.cabinet.findings), ((5 + kept) * 100, vec![FindingKind::Gap]));
    assert!(shown.open_findings[0].detail.contains(&format!("{}.00 USD", 60 - kept)), "{:?}", shown.open_findings);
    assert_eq!(fleet.cabinet("a").ledger.unsent(), 0);
}

fn a_card_put_back_to_an_old_image_keeps_every_coin_of_both_histories(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").pay(3);
    let mut image = fleet.cabinet("a").copy();
    fleet.cabinet("a").pay(40);
    fleet.pass(10);
    fleet.cabinet("a").disconnect();
    fleet.settle();
    image.pay(20);
    fleet.cabinets.insert("a".to_owned(), image);
    fleet.connect("a");
    fleet.pass(20);
    fleet.cabinet("a").pay(1);
    fleet.pass(20);

    assert_eq!(kinds(&fleet, "a"), [FindingKind::Fork, FindingKind::NewEpoch]);
    assert_eq!(fleet.show("a").cabinet.totals.cash.0, (3 + 40 + 20 + 1) * 100);
    let held = lines(&fleet, "a");
    assert!(fleet.cabinets["a"].lines().iter().all(|line| held.iter().filter(|copy| *copy == line).count() == 1));
    assert_eq!(fleet.cabinet("a").ledger.unsent(), 0);
}

fn two_cabinets_on_copies_of_one_card_are_a_clone_and_get_no_money(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let twin = fleet.cabinet("a").copy();
    fleet.cabinets.insert("twin".to_owned(), twin);
    // With one id, each connection throws the other off the broker.
    for (on, off) in [("twin", "a"), ("a", "twin"), ("twin", "a"), ("a", "twin")] {
        fleet.cabinet(off).pay(1);
        fleet.pass(10);
        fleet.cabinet(off).disconnect();
        fleet.settle();
        fleet.connect(on);
    }
    fleet.pass(10);

    let shown = fleet.show("a");
    assert_eq!(shown.cabinet.totals.cash.0, 400);
    let clone = shown.open_findings.iter().find(|finding| finding.kind == FindingKind::Clone).unwrap();
    let credit = json!({"cabinet": "a", "action": "credit", "plays": 1});
    assert!(fleet.refused::<SendCommand>(credit.clone()).contains("two cabinets have the id"));
    fleet.ok::<DismissFinding>(json!({"number": clone.number}));
    fleet.ok::<SendCommand>(credit);
}

fn a_new_card_inherits_once_and_the_sums_still_agree(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.ok::<ChangeSettings>(json!({"target": "a", "set": {"pricing.price": 300}}));
    fleet.cabinet("a").pay(7);
    fleet.cabinet("a").play(3, 1);
    fleet.pass(10);
    assert!(fleet.refused::<ReplaceCard>(json!({"cabinet": "a"})).contains("has not heard from a new SD card"));

    // The broker has lost its retained messages too.
    fleet.desired.clear();
    fleet.add("a", "a");
    fleet.cabinet("a").pay(1);
    fleet.pass(10);
    assert_eq!(
        (kinds(&fleet, "a"), fleet.cabinet("a").setting("pricing.price")),
        (vec![FindingKind::NewEpoch], json!(300))
    );
    let asked = [(); 2].map(|()| fleet.ok::<ReplaceCard>(json!({"cabinet": "a"})));
    assert_eq!((asked[0].len(), asked[0][0].inheritance.totals.cash.0), (1, 700));
    assert_eq!(asked[0], asked[1]);
    fleet.pass(10);

    let books = fleet.cabinet("a").ledger.books().clone();
    assert_eq!((books.totals.cash.0, books.standing.credit.balance.0, books.totals.prizes), (800, 800, 1));
    assert_eq!((fleet.show("a").cabinet.totals, kinds(&fleet, "a")), (books.totals, vec![]));
    assert!(fleet.refused::<ReplaceCard>(json!({"cabinet": "a"})).contains("has had all"));

    // The next card inherits the second's, which hold the first's.
    fleet.add("a", "a");
    fleet.pass(10);
    assert_eq!(fleet.ok::<ReplaceCard>(json!({"cabinet": "a"})).len(), 1);
    fleet.pass(10);
    assert_eq!(fleet.cabinet("a").ledger.books().totals, books.totals);
}

pub fn back_up(fleet: &Fleet) -> std::path::PathBuf {
    let file = fleet.folder.path().join(format!("backup-{}", fastrand::u64(..)));
    backup::back_up(&location(fleet), &file).unwrap();
    file
}

fn location(fleet: &Fleet) -> Location {
    fleet
        .database
        .as_deref()
        .map_or(Location::Sqlite(fleet.folder.path().join("hub.sqlite")), |url| Location::from_url(url).unwrap())
}

pub fn restore(fleet: &mut Fleet, file: &std::path::Path) {
    let scratch = fleet.folder.path().join("restoring");
    assert!(
        backup::restore(file, &scratch, Some(&location(fleet)), false)
            .unwrap_err()
            .message
            .contains("restore into an empty")
    );
    fleet.database = fleet.database.take().map(|_| crate::database());
    backup::restore(file, &scratch, Some(&location(fleet)), true).unwrap();
    fleet.restart_hub();
}

fn a_hub_restored_from_an_old_backup_fills_up_again_through_every_epoch(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let early = back_up(&fleet);
    fleet.add("late", "late");
    for name in ["a", "late", "a", "late"] {
        let cabinet = fleet.cabinet(name);
        cabinet.pay(15);
        // An acknowledgement of entries that it does not have starts a new epoch.
        let ack =
            clawfleet_protocol::message::Ack { epoch: cabinet.ledger.span().unwrap().epoch, seq: 9999, hash: None };
        cabinet.ledger.acknowledge(ack, cabinet.now).unwrap_err();
        fleet.pass(10);
    }
    restore(&mut fleet, &early);
    fleet.pass(30);

    for id in ["a", "late"] {
        assert_eq!(lines(&fleet, id), fleet.cabinets[id].lines());
        assert_eq!((fleet.show(id).cabinet.totals.cash.0, kinds(&fleet, id)), (3000, vec![FindingKind::NewEpoch]));
    }
}

fn nothing_that_one_cabinet_sends_stops_another(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["bad", "good"]);
    let (epoch, now) = (Hex::from_u64(7), fleet.now());
    let batch = |seq, event: &Event| {
        let entry = Entry::seal(Envelope::new(epoch, seq, u64::MAX, Hex::ZERO, now), event).unwrap();
        format!(r#"{{"epoch": "{epoch}", "entries": [{}]}}"#, entry.line())
    };
    let greedy = Event::Credit { id: "\0".into(), plays: u64::MAX, author: "\0".into(), reason: String::new() };
    let mut payloads = vec![
        (Channel::Ledger, batch(u64::MAX, &Event::Drop)),
        (Channel::Ledger, batch(0, &Event::Drop)),
        (Channel::Ledger, batch(1, &Event::Drop).replace("drop", "stop")),
        (Channel::Ledger, format!(r#"{{"epoch": "{epoch}", "entries": []}}"#)),
        (Channel::Ledger, batch(1, &greedy)),
        (Channel::Telemetry, json!({"state": "\0", "faults": ["\u{1b}[2J", "new_fault"], "alerts": []}).to_string()),
        (Channel::SettingsReported, json!({"version": u64::MAX, "settings": {}}).to_string()),
        (Channel::SettingsReported, json!({"version": 1, "settings": {"pricing": {"price": u64::MAX}}, "rejected": {"version": u64::MAX, "reason": "\0"}}).to_string()),
        (Channel::PluginWant, json!({"hash": Hex::<32>::ZERO, "offset": u64::MAX}).to_string()),
        (Channel::CommandResult, json!({"id": "\0", "ok": true}).to_string()),
    ];
    for channel in Channel::FROM_CABINET {
        payloads.extend(["null".to_owned(), "[".repeat(3000), "x".repeat(2 << 20)].map(|junk| (channel, junk)));
    }
    for ((channel, payload), coins) in payloads.iter().zip(1..) {
        fleet.cabinet("good").pay(1);
        fleet.jump(Duration::from_secs(6));
        fleet.inject("bad", *channel, payload.as_bytes());
        assert_eq!(fleet.show("good").cabinet.totals.cash.0, coins * 100, "{channel:?} {payload:.200}");
    }
    fleet.inject("noise", Channel::Status, b"junk");

    let shown = fleet.show("bad");
    assert_eq!(
        (shown.cabinet.totals.remote_credits, shown.cabinet.faults),
        (0, vec![" [2J".to_owned(), "new_fault".to_owned()])
    );
    let said = format!("{:?}", shown.open_findings);
    assert!(
        said.contains("is the most") && said.contains("not counted") && !said.contains("could not be stored"),
        "{said}"
    );
    assert_eq!((kinds(&fleet, "good"), fleet.ok::<ListCabinets>(json!({})).len()), (vec![], 2));
}

fn a_revoked_cabinet_is_not_heard_until_it_is_let_back_in(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.ok::<RevokeCabinet>(json!({"cabinet": "a"}));
    fleet.ok::<ChangeSettings>(json!({"target": "fleet", "set": {"pricing.price": 300}}));
    fleet.cabinet("a").pay(1);
    fleet.connect("a");
    fleet.pass(20);
    let shown = fleet.show("a").cabinet;
    assert_eq!((shown.online, shown.totals.cash.0, fleet.cabinet("a").version()), (false, 0, 0));
    assert!(fleet.refused::<SendCommand>(json!({"cabinet": "a", "action": "restart"})).contains("revoked"));

    fleet.ok::<AddCabinet>(json!({"cabinet": "a"}));
    fleet.connect("a");
    fleet.pass(20);
    assert_eq!((fleet.show("a").cabinet.totals.cash.0, fleet.cabinet("a").setting("pricing.price")), (100, json!(300)));
}
