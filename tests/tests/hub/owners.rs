//! What the owner of a cabinet may see and do. `console/scope.rs` searches every answer for what they may not see.

use clawfleet_hub::accounting::collections::{ListCollections, RecordCollection};
use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::accounting::readings::RecordReading;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::accounting::statements::ListStatements;
use clawfleet_hub::accounting::stock::EditStock;
use clawfleet_hub::accounting::stock::GetStock;
use clawfleet_hub::auth::tokens::AddToken;
use clawfleet_hub::auth::users::{AddUser, EditUser, ListUsers};
use clawfleet_hub::control::commands::SendCommand;
use clawfleet_hub::control::settings::{ChangeSettings, ListChanges};
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet, GetCabinet, ListCabinets};
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::registry::owners::AddOwner;
use clawfleet_hub::{Actor, ErrorKind, Role};
use serde_json::{Value, json};

use crate::fleet::Fleet;

on_both!(
    a_change_of_owner_that_is_entered_late_keeps_the_rent_or_asks_for_it,
    an_owner_sees_only_their_own_cabinets_for_their_own_period,
    an_owner_sets_price_odds_and_guarantee_and_books_a_prize_and_no_more,
    a_meter_reading_goes_to_the_owner_who_had_the_cabinet_longest,
    a_mistake_about_an_owner_is_refused_with_its_cause,
);

/// `a` and `b` stand at the Mall, and neither has an owner yet.
fn with_owners(database: Option<String>) -> (Fleet, [Actor; 2]) {
    let fleet = Fleet::new(database, &["a", "b"]);
    ["a", "b"].iter().for_each(|id| fleet.place(id, "Mall", "Asia/Taipei"));
    let owners = ["Lin", "Wu"].map(|name| {
        fleet.ok::<AddOwner>(json!({"name": name}));
        fleet.holder(json!({"name": name, "role": "owner", "owner": name.to_uppercase()}))
    });
    (fleet, owners)
}

fn give(fleet: &mut Fleet, cabinet: &str, owner: &str) {
    fleet.pass(1);
    fleet.ok::<EditCabinet>(json!({"cabinet": cabinet, "owner": owner}));
}

fn an_owner_sees_only_their_own_cabinets_for_their_own_period(database: Option<String>) {
    let (mut fleet, [lin, wu]) = with_owners(database);
    for (owner, amount) in [("", 1), ("Lin", 20), ("Wu", 300), ("Lin", 4000)] {
        give(&mut fleet, "a", owner);
        ["a", "b"].iter().for_each(|id| fleet.take(id, amount, "USD", "cash"));
    }
    fleet.flush();
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 4321}));
    let cabinets = fleet.ask::<ListCabinets>(&lin, json!({})).unwrap();
    assert_eq!(Vec::from_iter(cabinets.iter().map(|it| (it.id.as_str(), it.totals.cash.0))), [("a", 4020)]);
    assert_eq!(fleet.ask::<ListEntries>(&lin, json!({"cabinet": "a"})).unwrap().lines.len(), 2);
    let collection = fleet.ask::<ListCollections>(&lin, json!({})).unwrap().remove(0);
    assert_eq!((collection.expected, collection.counted), (4020, None));
    for (owner, takings) in [(&lin, 4020), (&wu, 300)] {
        for by in ["day", "site", "cabinet"] {
            assert_eq!(
                fleet.ask::<GetReport>(owner, json!({"by": by})).unwrap().totals[0].figures.takings,
                takings,
                "{by}"
            );
        }
        assert_eq!(fleet.ask::<GetOverview>(owner, json!({})).unwrap().totals[0].today.takings, takings);
        let statements = fleet.ask::<ListStatements>(owner, json!({})).unwrap();
        assert_eq!(Vec::from_iter(statements.iter().map(|it| (it.party(), it.takings))), [(&*owner.name, takings)]);
    }
    for (owner, cabinet) in [(&wu, "a"), (&lin, "b")] {
        assert_eq!(fleet.ask::<GetCabinet>(owner, json!({"cabinet": cabinet})).unwrap_err().kind, ErrorKind::NotFound);
    }
    for others in [json!({"owner": "Wu"}), json!({"site": "Mall"})] {
        assert_eq!(fleet.ask::<ListStatements>(&lin, others).unwrap_err().kind, ErrorKind::NotFound);
    }
    assert_eq!(fleet.ask::<GetCabinet>(&lin, json!({"cabinet": "a"})).unwrap().ownerships.len(), 2);

    fleet.take("a", 5, "USD", "cash");
    fleet.at_hour(7 * 24 + 1);
    assert_eq!(fleet.ask::<GetOverview>(&wu, json!({})).unwrap().totals[0].last_week.takings, 300);
    assert_eq!(fleet.ask::<GetStock>(&lin, json!({"cabinet": "a"})).unwrap().in_box.cash, 5);
    // An owner who was entered late gets everything from that day on.
    fleet.ok::<EditCabinet>(json!({"cabinet": "b", "owner": "Wu", "since": "2027-01-01"}));
    assert_eq!(fleet.ask::<GetReport>(&wu, json!({})).unwrap().totals[0].figures.takings, 300 + 4321);
}

fn an_owner_sets_price_odds_and_guarantee_and_books_a_prize_and_no_more(database: Option<String>) {
    let (mut fleet, [lin, _]) = with_owners(database);
    fleet.ok::<ChangeSettings>(json!({"target": "a", "set": {"pricing.price": 700}}));
    give(&mut fleet, "a", "Lin");
    fleet.ok::<ChangeSettings>(json!({"target": "fleet", "set": {"game.seconds": 20}}));
    let change =
        |fleet: &Fleet, fields: Value| fleet.ask::<ChangeSettings>(&lin, fields).map(drop).map_err(|error| error.kind);
    let own = json!({"pricing.price": 200, "guarantee.amount": 3000, "grip.weak_volts": 12, "payout": {"policy": "fixed", "games": 9}});
    assert_eq!(change(&fleet, json!({"target": "a", "set": own})), Ok(()));
    fleet.flush();
    assert_eq!(fleet.cabinet("a").setting("guarantee.amount"), 3000);
    assert_eq!(fleet.ask::<ListChanges>(&lin, json!({"target": "a"})).unwrap().len(), 1);
    for other in [
        json!({"target": "a", "set": {"pricing.free_play": true}}),
        json!({"target": "a", "set": {"pricing": {"currency": "JPY"}}}),
        json!({"target": "a", "set": {"money.coin1.value": 1}}),
        json!({"target": "a", "set": {"grip.max_on_ms": 60_000}}),
        json!({"target": "a", "set": {"motion.timeout_ms": 9000}}),
        json!({"target": "a", "set": {"locked.payout": false}}),
        json!({"target": "a", "unset": ["grip"]}),
        json!({"target": "fleet", "set": {"pricing.price": 200}}),
    ] {
        assert_eq!(change(&fleet, other.clone()), Err(ErrorKind::Forbidden), "{other}");
    }
    for target in ["b", "site:Mall"] {
        assert_eq!(change(&fleet, json!({"target": target, "set": {"pricing.price": 200}})), Err(ErrorKind::NotFound));
    }
    // A new version would end what a technician has set at the cabinet.
    fleet.cabinet("a").drift(json!({"motion.timeout_ms": 9000}));
    fleet.settle();
    assert_eq!(change(&fleet, json!({"target": "a", "set": {"pricing.price": 300}})), Err(ErrorKind::Forbidden));

    let send = |action: &str| {
        let plays = (action == "credit").then_some(1);
        fleet
            .ask::<SendCommand>(&lin, json!({"cabinet": "a", "action": action, "plays": plays, "reason": "stuck"}))
            .is_ok()
    };
    assert_eq!(
        ["book_prize", "credit", "reset_guarantee", "out_of_service", "restart"].map(send),
        [true, false, false, false, false]
    );
}

fn a_meter_reading_goes_to_the_owner_who_had_the_cabinet_longest(database: Option<String>) {
    let (mut fleet, [lin, wu]) = with_owners(database);
    fleet.ok::<AddCabinet>(json!({"cabinet": "hand"}));
    give(&mut fleet, "hand", "Lin");
    fleet.ok::<RecordReading>(json!({"cabinet": "hand", "cash": 1000}));
    fleet.at_hour(100);
    give(&mut fleet, "hand", "Wu");
    fleet.at_hour(101);
    fleet.ok::<RecordReading>(json!({"cabinet": "hand", "cash": 1700}));
    let takings = |owner| fleet.ask::<ListStatements>(owner, json!({})).unwrap()[0].takings;
    assert_eq!([takings(&lin), takings(&wu)], [700, 0]);
}

fn a_mistake_about_an_owner_is_refused_with_its_cause(database: Option<String>) {
    let (fleet, _) = with_owners(database);
    assert!(fleet.refused::<AddOwner>(json!({"name": " lin"})).contains("there is an owner Lin already"));
    for (fields, cause) in [
        (json!({"cabinet": "a", "owner": "Lim"}), "there is no owner Lim"),
        (json!({"cabinet": "a", "rent": 100}), "needs an owner"),
        (json!({"cabinet": "a", "owner": "Lin", "since": "2027-02-01"}), "has not begun"),
    ] {
        assert!(fleet.refused::<EditCabinet>(fields).contains(cause), "{cause}");
    }
    let limited = fleet.limited(Role::Manager, "Mall");
    assert_eq!(
        fleet.ask::<EditCabinet>(&limited, json!({"cabinet": "a", "owner": "Lin"})).unwrap_err().kind,
        ErrorKind::Forbidden
    );
    for (fields, cause) in [
        (json!({"name": "x", "role": "owner"}), "needs an owner"),
        (json!({"name": "x", "role": "viewer", "owner": "Lin"}), "only with the role owner"),
        (json!({"name": "x", "role": "owner", "owner": "Lin", "sites": ["Mall"]}), "cannot be limited to sites"),
    ] {
        assert!(fleet.refused::<AddToken>(fields).contains(cause), "{cause}");
    }
    // An owner who gets another role does not get the whole fleet by an oversight.
    fleet.ok::<AddUser>(json!({"name": "lin", "role": "owner", "owner": "Lin"}));
    fleet.ok::<EditUser>(json!({"name": "lin", "owner": "Wu"}));
    assert!(fleet.refused::<EditUser>(json!({"name": "lin", "role": "viewer"})).contains("say which sites"));
    assert_eq!(fleet.ok::<ListUsers>(json!({}))[0].owner.as_deref(), Some("Wu"));
}

fn a_change_of_owner_that_is_entered_late_keeps_the_rent_or_asks_for_it(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.at_hour(20 * 24);
    for (owner, rent, since) in [("Lin", 100, "2027-01-05"), ("Wu", 310, "2027-01-15")] {
        fleet.ok::<AddOwner>(json!({"name": owner}));
        fleet.ok::<EditCabinet>(json!({"cabinet": "a", "owner": owner, "rent": rent, "since": since}));
    }
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "rent": 620}));
    let refusal = fleet.refused::<EditCabinet>(json!({"cabinet": "a", "owner": "Wu", "since": "2027-01-14"}));
    assert!(refusal.contains("more than one rent"), "{refusal}");
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "owner": "Lin", "since": "2027-01-10"}));
    assert_eq!(Vec::from_iter(fleet.show("a").ownerships.iter().map(|period| period.rent)), [100, 100]);

    let lin = fleet.holder(json!({"name": "lin", "role": "owner", "owner": "Lin"}));
    assert_eq!(fleet.ask::<EditStock>(&lin, json!({"cabinet": "a", "cost": 80})).unwrap().cost, Some(80));
    let past = json!({"cabinet": "a", "cost": 1, "cost_since": "2027-01-01"});
    assert_eq!(fleet.ask::<EditStock>(&lin, past).unwrap_err().kind, ErrorKind::Forbidden);
}
