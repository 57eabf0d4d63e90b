//! The hub's view follows the ledgers, and heals after it has missed something.

use std::time::Duration;

use clawfleet_hub::accounting::payments::PaymentState;
use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::control::commands::{ReplaceCard, ReviewCommand, SendCommand};
use clawfleet_hub::control::rollout::RolloutState;
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::params;
use clawfleet_hub::registry::findings::{DismissFinding, ListFindings};
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_hub::sync::engine::{Engine, HubMode, RawMessage};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{Broker, Office, Site, get, wait_for};
use serde_json::json;

use crate::commands::Provider;
use crate::fleet::Fleet;
use crate::ingest::{back_up, restore};
use crate::rollouts::{look, reached, start};

on_both!(
    faults_and_credit_come_from_the_ledger_when_telemetry_is_lost,
    a_start_that_only_the_ledger_tells_of_lets_payments_in_again,
    a_fault_from_while_the_hub_was_down_stops_a_rollout,
    a_rollout_is_not_judged_by_games_or_faults_from_before_it,
    an_outage_of_the_broker_is_not_the_silence_of_the_cabinets,
    a_cabinet_that_sends_is_online_whatever_its_retained_status_says,
    a_real_cabinet_announces_itself_again_when_its_batches_go_unanswered,
    a_report_that_the_broker_dropped_is_asked_for_again,
    a_card_that_is_put_back_is_never_given_its_own_books,
    a_restored_hub_lets_the_ledger_decide_a_payment_that_it_may_have_forgotten,
    a_hub_that_cannot_store_says_so_and_recovers,
);

fn faults_and_credit_come_from_the_ledger_when_telemetry_is_lost(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").report_faults(&[]);
    fleet.ok::<SendCommand>(json!({"cabinet": "a", "action": "credit", "plays": 3}));
    fleet.cabinet("a").write_fault("coil_timeout", true);
    fleet.flush();
    let seen = fleet.show("a");
    assert_eq!((seen.cabinet.faults, seen.cabinet.state.as_deref()), (vec!["coil_timeout".into()], Some("fault")));
    assert_eq!(seen.ledger.unwrap().credits, 3);
    assert!(fleet.ok::<ListAlerts>(json!({}))[0].detail.contains("seen"));

    fleet.restart_hub();
    fleet.cabinet("a").write_fault("coil_timeout", false);
    fleet.flush();
    let seen = fleet.show("a").cabinet;
    assert_eq!((seen.faults.len(), seen.state.as_deref()), (0, Some("idle")));
    assert_eq!(fleet.ok::<ListAlerts>(json!({})), []);

    for (on, state) in [(true, "service"), (false, "idle")] {
        fleet.cabinet("a").write(Event::Service { on });
        fleet.flush();
        assert_eq!(fleet.show("a").cabinet.state.as_deref(), Some(state));
    }

    // A ledger cannot record that it is unwritable, so its older entries do not end that fault.
    fleet.cabinet("a").report_faults(&["ledger_unwritable"]);
    fleet.settle();
    fleet.restart_hub();
    fleet.cabinet("a").pay(1);
    fleet.flush();
    assert_eq!(fleet.show("a").cabinet.faults, ["ledger_unwritable"]);
}

fn a_start_that_only_the_ledger_tells_of_lets_payments_in_again(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let provider = Provider::new(&fleet);
    // With 300 coins after it, the start is not in the last batch of the backlog.
    for (state, coins) in [("stopped", 0), ("service", 300)] {
        let telemetry = json!({"state": state, "faults": [], "alerts": []});
        fleet.inject("a", Channel::Telemetry, telemetry.to_string().as_bytes());
        assert_eq!(provider.pay(&fleet, &format!("while {state}")), PaymentState::Refused);

        fleet.cabinet("a").disconnect();
        fleet.cabinet("a").write(Event::Boot { software: state.to_owned(), cabinet: String::new(), release: None });
        fleet.cabinet("a").pay(coins);
        fleet.connect("a");
        fleet.flush();
        assert_eq!(fleet.show("a").cabinet.state.as_deref(), Some("idle"), "after {state}");
        assert_eq!(provider.pay(&fleet, &format!("after {state}")), PaymentState::Pending);
        fleet.flush();
    }
}

fn a_fault_from_while_the_hub_was_down_stops_a_rollout(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    for has_ended in [true, false] {
        let number = start(&mut fleet, json!({"waves": "1", "soak_s": 60}));
        let first = reached(&fleet).remove(0);
        fleet.cabinet(&first).loses = vec![Channel::Ledger];
        fleet.cabinet(&first).write_fault("coil_timeout", true);
        if has_ended {
            fleet.cabinet(&first).write_fault("coil_timeout", false);
        }
        // The hub is down for longer than the soak, and the backlog takes a while.
        fleet.jump(Duration::from_secs(600));
        fleet.restart_hub();
        fleet.pass(10);
        assert_eq!(reached(&fleet), [first.as_str()]);
        fleet.cabinet(&first).loses.clear();
        fleet.connect(&first);
        fleet.pass(10);
        let rollout = look(&fleet, number);
        assert_eq!((rollout.state, rollout.detail), (RolloutState::RolledBack, format!("{first} raised coil_timeout")));
    }
}

fn a_rollout_is_not_judged_by_games_or_faults_from_before_it(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinet("b").disconnect();
    let number = start(&mut fleet, json!({"waves": "100%", "max_win_rate": 0.2, "min_plays": 10}));
    fleet.cabinet("b").play(9, 9);
    fleet.cabinet("b").write_fault("motor_x_timeout", true);
    fleet.connect("b");
    fleet.cabinet("b").report_faults(&["motor_x_timeout"]);
    fleet.pass(100);
    assert_eq!((look(&fleet, number).state, fleet.show("b").cabinet.totals.prizes), (RolloutState::Running, 9));
    fleet.cabinet("b").play(3, 3);
    fleet.pass(100);
    assert!(look(&fleet, number).detail.contains("3 prizes in 3 games"), "{:?}", look(&fleet, number));
}

fn an_outage_of_the_broker_is_not_the_silence_of_the_cabinets(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    let number = start(&mut fleet, json!({"waves": "100%", "silence_s": 30, "soak_s": 9000}));
    for cabinet in fleet.cabinets.values_mut() {
        cabinet.loses = vec![Channel::Status];
        cabinet.disconnect();
        cabinet.loses.clear();
    }
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Disconnected);
    fleet.pass(600);
    fleet.engine = Engine::new(fleet.hub.clone(), HubMode::Leading);
    fleet.pass(80);
    fleet.connect("a");
    fleet.pass(5);
    assert_eq!(look(&fleet, number).state, RolloutState::Running);
    fleet.pass(60);
    assert_eq!(look(&fleet, number).detail, "b went silent");
}

fn a_cabinet_that_sends_is_online_whatever_its_retained_status_says(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let provider = Provider::new(&fleet);
    let stale_will = |fleet: &mut Fleet| {
        let will = RawMessage::new(Channel::Status, br#"{"online": false, "link": "0000000000000001"}"#, true);
        fleet.store_message("a", will);
    };
    // As release 0.1.0, it never repeats its status.
    fleet.cabinet("a").loses = vec![Channel::Status];
    stale_will(&mut fleet);
    assert!(!fleet.show("a").cabinet.online);
    fleet.cabinet("a").pay(1);
    fleet.flush();
    stale_will(&mut fleet);
    assert_eq!(provider.pay(&fleet, "p1"), PaymentState::Pending);
    fleet.flush();
    assert_eq!((provider.pay(&fleet, "p1"), fleet.cabinet("a").distrusted), (PaymentState::Credited, 0));

    fleet.cabinet("a").loses.clear();
    fleet.cabinet("a").report_faults(&[]);
    fleet.cabinet("a").disconnect();
    fleet.settle();
    assert!(!fleet.show("a").cabinet.online, "what it sent before its will does not bring it back");

    fleet.inject("a", Channel::Telemetry, br#"{"state": "idle", "faults": [], "alerts": []}"#);
    assert!(fleet.show("a").cabinet.online);
    fleet.pass(25 * 60);
    assert!(!fleet.show("a").cabinet.online, "a message that overtook the will does not keep it online");
}

fn a_real_cabinet_announces_itself_again_when_its_batches_go_unanswered(database: Option<String>) {
    let broker = Broker::running();
    let mut office = Office::running(broker.port, database.as_deref());
    office.stop();
    let (site, statuses) = (Site::new(&office.fleet_table(broker.port)), broker.subscribe("status"));
    let _daemon = site.start();
    let link = statuses.next()["link"].clone();
    broker.publish("status", json!({"online": false, "link": link}), true);
    statuses.until("the stale will", |status| status["online"] == false);
    office.start();
    site.insert_coins(2);
    office.wait_until("mall-07", "it to be online", |now| now.cabinet.online && now.cabinet.totals.cash.0 == 200);
    site.wait_until("an acknowledgement", |status| status["health"]["unsent_entries"] == 0);
}

fn a_report_that_the_broker_dropped_is_asked_for_again(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.add("b", "b");
    let now = fleet.now();
    fleet.cabinet("b").collect(now);
    fleet.cabinet("b").loses = vec![Channel::SettingsReported];
    fleet.connect("b");
    fleet.pass(10);
    assert_eq!(fleet.show("b").cabinet.settings.sync, Sync::Pending);
    fleet.cabinet("b").loses.clear();
    fleet.pass(30);
    let seen = fleet.show("b").cabinet;
    assert_eq!((seen.settings.sync, seen.currency.is_some()), (Sync::InSync, true));
}

fn a_card_that_is_put_back_is_never_given_its_own_books(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    for (id, reaches_new_card) in [("a", true), ("b", false)] {
        fleet.cabinet(id).pay(3);
        fleet.flush();
        let old = fleet.cabinets.remove(id).unwrap();
        fleet.add(id, id);
        fleet.cabinet(id).loses = if reaches_new_card { Vec::new() } else { vec![Channel::Command] };
        fleet.flush();
        let number = fleet.ok::<ReplaceCard>(json!({"cabinet": id}))[0].command.number;
        fleet.flush();
        fleet.cabinets.insert(id.to_owned(), old);
        fleet.connect(id);
        fleet.flush();
        for finding in fleet.ok::<ListFindings>(json!({})) {
            fleet.ok::<DismissFinding>(json!({"number": finding.number}));
        }
        assert!(fleet.refused::<ReplaceCard>(json!({"cabinet": id})).contains("runs an old SD card again"));
        let resent = fleet.refused::<ReviewCommand>(json!({"number": number, "verdict": "resend"}));
        assert!(resent.contains(if reaches_new_card { "not held" } else { "runs an old SD card again" }), "{resent}");
        fleet.flush();
        assert_eq!(fleet.cabinet(id).ledger.books().totals.cash.0, 300);
    }
}

fn a_restored_hub_lets_the_ledger_decide_a_payment_that_it_may_have_forgotten(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let (provider, early) = (Provider::new(&fleet), back_up(&fleet));
    provider.pay(&fleet, "credited");
    fleet.flush();
    fleet.cabinet("a").disconnect();
    fleet.flush();
    restore(&mut fleet, &early);
    fleet.restart_hub();
    fleet.flush();
    let states = |fleet: &Fleet| ["credited", "new"].map(|id| provider.pay(fleet, id));
    assert_eq!(states(&fleet), [PaymentState::Pending; 2]);
    fleet.connect("a");
    fleet.flush();
    assert_eq!(states(&fleet), [PaymentState::Credited, PaymentState::RefundDue]);
    assert_eq!(fleet.cabinet("a").ledger.books().totals.cashless.0, 250);
    fleet.cabinet("a").disconnect();
    fleet.settle();
    assert_eq!(provider.pay(&fleet, "later"), PaymentState::Refused);
}

/// Triggers refuse new rows as a full disk does, while reads and empty transactions go on working.
fn a_hub_that_cannot_store_says_so_and_recovers(database: Option<String>) {
    let broker = Broker::running();
    let office = Office::running(broker.port, database.as_deref());
    let site = Site::new(&office.fleet_table(broker.port));
    let _daemon = site.start();
    office.wait_until("mall-07", "its first entries", |now| now.cabinet.entries > 0);
    let url = database.unwrap_or(format!("sqlite:{}", office.data().join("hub.sqlite").display()));
    let db = Db::open(Location::from_url(&url).unwrap(), system_clock()).unwrap();
    let on_each_table = |sqlite: &str, postgres: &str| {
        let sql = |table| if db.is_shared() { postgres } else { sqlite }.replace("TABLE_NAME", table);
        db.write(|tx| {
            ["entries", "findings", "meta"].into_iter().try_for_each(|table| tx.queue(&sql(table), params![]))
        })
        .unwrap();
    };
    on_each_table(
        "CREATE TRIGGER full_TABLE_NAME BEFORE INSERT ON TABLE_NAME BEGIN SELECT RAISE(ABORT, 'disk_full'); END",
        "ALTER TABLE TABLE_NAME ADD CONSTRAINT disk_full CHECK (false) NOT VALID",
    );
    site.insert_coins(2);
    wait_for("the hub to be unhealthy", || {
        (get(office.port, "/healthz").1.contains("\"database\":false")).then_some(())
    });
    assert_eq!(get(office.port, "/healthz").0, 503);
    assert!(office.client().run(&GetFleet {}).unwrap().storage_problem.unwrap().contains("disk_full"));
    assert!(office.clawfleet(&["status"]).ok().contains("CANNOT STORE ANYTHING"));

    on_each_table("DROP TRIGGER full_TABLE_NAME", "ALTER TABLE TABLE_NAME DROP CONSTRAINT disk_full");
    office.wait_until("mall-07", "the coins", |now| now.cabinet.totals.cash.0 == 200);
    wait_for("the hub to be healthy", || (get(office.port, "/healthz").0 == 200).then_some(()));
}
