//! Roles, sites and the audit log.

use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::auth::tokens::{AddToken, RevokeToken, authenticate};
use clawfleet_hub::control::commands::{GetCommand, ListCommands, SendCommand};
use clawfleet_hub::control::rollout::{RollBackRollout, StartRollout};
use clawfleet_hub::control::settings::schedule::AddSchedule;
use clawfleet_hub::control::settings::{ChangeSettings, GetChange, ListChanges, RevertChange};
use clawfleet_hub::management::cabinets::{EditCabinet, GetCabinet, ListCabinets};
use clawfleet_hub::{Actor, ErrorKind, Operation};
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::settings::{set, with_a_site};

on_both!(
    a_technician_cannot_reach_odds_or_money_by_any_road,
    goodwill_is_capped_at_once_and_by_the_day_and_needs_a_reason,
    a_manager_of_one_site_neither_sees_nor_changes_another,
    the_audit_log_has_every_change_and_no_secret,
);

fn actor(fleet: &Fleet, name: &str, role: &str, sites: &[&str]) -> Actor {
    fleet.holder(json!({"name": name, "role": role, "sites": sites}))
}

fn outcome<O: Operation>(fleet: &Fleet, by: &Actor, fields: Value) -> Result<(), ErrorKind> {
    fleet.ask::<O>(by, fields).map(drop).map_err(|error| error.kind)
}

fn a_technician_cannot_reach_odds_or_money_by_any_road(database: Option<String>) {
    let mut fleet = with_a_site(database);
    let (tech, price) = (actor(&fleet, "kim", "technician", &[]), set(&mut fleet, "a", json!({"pricing.price": 200})));
    for change in [
        json!({"target": "a", "set": {"pricing.price": 1}}),
        json!({"target": "a", "set": {"payout.policy": "skill"}}),
        json!({"target": "a", "set": {"grip": {"weak_volts": 30}}}),
        json!({"target": "a", "set": {"": {"grip.weak_volts": 30}}}),
        json!({"target": "a", "set": {"locked.payout": false}}),
        json!({"target": "a", "unset": ["pricing"]}),
        json!({"target": "fleet", "set": {"motion.timeout_ms": 9000}}),
    ] {
        assert_eq!(outcome::<ChangeSettings>(&fleet, &tech, change.clone()), Err(ErrorKind::Forbidden), "{change}");
    }
    assert_eq!(outcome::<RevertChange>(&fleet, &tech, json!({"number": price})), Err(ErrorKind::Forbidden));
    let harmless = json!({"target": "a", "set": {"motion.timeout_ms": 9000}});
    fleet.cabinet("a").drift(json!({"pricing.price": 500}));
    fleet.settle();
    assert_eq!(outcome::<ChangeSettings>(&fleet, &tech, harmless.clone()), Err(ErrorKind::Forbidden));
    set(&mut fleet, "a", json!({"pricing.price": 200}));
    assert_eq!(outcome::<ChangeSettings>(&fleet, &tech, harmless), Ok(()));
}

fn goodwill_is_capped_at_once_and_by_the_day_and_needs_a_reason(database: Option<String>) {
    let mut fleet = with_a_site(database);
    let tech = actor(&fleet, "kim", "technician", &[]);
    let give = |fleet: &Fleet, plays, reason| {
        outcome::<SendCommand>(
            fleet,
            &tech,
            json!({"cabinet": "a", "action": "credit", "plays": plays, "reason": reason}),
        )
    };
    assert_eq!((give(&fleet, 1, " "), give(&fleet, 6, "jam")), (Err(ErrorKind::Invalid), Err(ErrorKind::Forbidden)));
    assert_eq!([(); 5].map(|()| give(&fleet, 5, "jam")), [Ok(()); 5]);
    assert_eq!(give(&fleet, 1, "jam"), Err(ErrorKind::Forbidden));
    fleet.pass(24 * 3600);
    assert_eq!(give(&fleet, 1, "jam"), Ok(()));
    assert!(fleet.cabinet("a").lines().last().unwrap().contains(r#""author":"kim","reason":"jam""#));
}

fn a_manager_of_one_site_neither_sees_nor_changes_another(database: Option<String>) {
    let mut fleet = with_a_site(database);
    let manager = actor(&fleet, "mei", "manager", &["台北 101"]);
    fleet.ok::<EditCabinet>(json!({"cabinet": "c", "add_tags": ["tag-a"]}));
    let theirs = set(&mut fleet, "c", json!({"pricing.price": 700}));
    let command = fleet.ok::<SendCommand>(json!({"cabinet": "c", "action": "restart"})).number;
    let price = json!({"pricing.price": 200});
    let rollout = fleet.ok::<StartRollout>(json!({"target": "fleet", "set": {"game.seconds": 20}})).rollout;

    let hidden = [
        outcome::<GetCabinet>(&fleet, &manager, json!({"cabinet": "c"})),
        outcome::<ListEntries>(&fleet, &manager, json!({"cabinet": "c"})),
        outcome::<GetCommand>(&fleet, &manager, json!({"number": command})),
        outcome::<GetChange>(&fleet, &manager, json!({"number": theirs})),
        outcome::<ChangeSettings>(&fleet, &manager, json!({"target": "c", "set": price})),
        outcome::<SendCommand>(&fleet, &manager, json!({"cabinet": "c", "action": "restart"})),
        outcome::<EditCabinet>(&fleet, &manager, json!({"cabinet": "c", "site": "台北 101"})),
    ];
    assert_eq!(hidden, [Err(ErrorKind::NotFound); 7]);
    assert_eq!(outcome::<RollBackRollout>(&fleet, &manager, json!({"number": rollout})), Err(ErrorKind::Forbidden));
    fleet.ok::<RollBackRollout>(json!({"number": rollout}));
    let hours = json!({"days": "sat", "from": "00:00", "until": "00:00"});
    let forbidden = [
        outcome::<ChangeSettings>(&fleet, &manager, json!({"target": "fleet", "set": price})),
        outcome::<StartRollout>(&fleet, &manager, json!({"target": "fleet", "set": price})),
        outcome::<AddSchedule>(&fleet, &manager, json!({"name": "x", "target": "fleet", "hours": hours, "set": price})),
        outcome::<RevertChange>(&fleet, &manager, json!({"number": theirs})),
        outcome::<EditCabinet>(&fleet, &manager, json!({"cabinet": "a", "site": ""})),
    ];
    assert_eq!(forbidden, [Err(ErrorKind::Forbidden); 5]);

    let changed = fleet.ask::<ChangeSettings>(&manager, json!({"target": "tag:tag-a", "set": price})).unwrap();
    assert_eq!(changed.plan.groups[0].cabinets, ["a"]);
    assert_eq!(fleet.ask::<ListCabinets>(&manager, json!({})).unwrap().len(), 2);
    assert_eq!(fleet.ask::<ListChanges>(&manager, json!({})).unwrap().len(), 1);
    assert_eq!(fleet.ask::<ListCommands>(&manager, json!({})).unwrap(), []);
    assert!(
        fleet
            .ask::<ListAudit>(&manager, json!({}))
            .unwrap()
            .iter()
            .all(|line| ["a", "b"].contains(&line.subject.as_str()))
    );
}

fn the_audit_log_has_every_change_and_no_secret(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let token = fleet.ok::<AddToken>(json!({"name": "kim", "role": "viewer"})).token;
    set(&mut fleet, "a", json!({"pricing.price": 200}));
    fleet.refused::<ChangeSettings>(json!({"target": "a", "set": {"pricing.price": -1}}));
    fleet.ok::<RevokeToken>(json!({"name": "kim"}));
    assert_eq!(fleet.hub.db().read(|tx| authenticate(tx, &token)).unwrap_err().kind, ErrorKind::Unauthenticated);

    let log = fleet.ok::<ListAudit>(json!({"author": "ada", "limit": 3}));
    let gist: Vec<_> = log.iter().map(|line| format!("{} {}", line.action, line.subject)).collect();
    assert_eq!(gist, ["revoke_token kim", "change_settings a", "add_token kim"]);
    assert_eq!(log[1].detail["set"], json!({"pricing.price": 200}));
    assert!(!json!(log).to_string().contains(&token));
}
