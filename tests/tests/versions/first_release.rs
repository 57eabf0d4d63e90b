//! Today's hub with what the programs of release 0.1.0 really sent and stored.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clawfleet_protocol::message::{CommandResult, Reported};
use clawfleet_protocol::refusal::RefusalCode;
use clawfleet_tests::{Broker, Office, Postgres, free_port, repository, run, wait_for};
use serde_json::{Value, json};

use crate::json_of;

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/release-0.1.0").join(name)
}

fn sent(name: &str) -> String {
    fs::read_to_string(fixture("messages").join(format!("{name}.json"))).unwrap()
}

#[test]
fn its_money_arrives_and_it_is_sent_a_price_but_no_key_that_it_lacks() {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let desired = broker.subscribe("settings/desired");
    broker.publish("status", sent("status"), true);
    broker.publish("settings/reported", sent("reported"), true);
    office.wait_until("mall-07", "its report", |now| now.cabinet.price.is_some());
    broker.publish("ledger", sent("ledger"), false);
    office.wait_until("mall-07", "its coins", |now| now.cabinet.totals.cash.0 == 300);

    let said =
        office.clawfleet(&["set", "fleet", "pricing.price=200", "prize.max_ms=3000", "money.bill.gap_ms=40"]).ok();
    assert!(said.contains("Held back from 1 cabinet: mall-07\n  money.bill.gap_ms, prize.max_ms"), "{said}");
    assert_eq!(desired.next()["message"], json!({"version": 1, "settings": {"pricing.price": 200}, "author": "admin"}));
    let listed = office.clawfleet(&["cabinets"]).ok();
    assert!(listed.contains("0.1.0") && listed.contains("settings held back"), "{listed}");
}

#[test]
fn its_refusals_are_understood_without_codes() {
    let result: CommandResult = serde_json::from_str(&sent("stale-link")).unwrap();
    assert_eq!((result.code, result.refusal_code()), (None, Some(RefusalCode::StaleLink)));
    let reported: Reported = serde_json::from_str(&sent("stale-version")).unwrap();
    assert!(reported.rejected.unwrap().is_stale());
}

/// `tests/examples/released` tells what that hub was sent.
#[test]
fn what_its_hub_stored_but_could_not_read_is_counted_after_the_upgrade() {
    let postgres = Postgres::running();
    for url in [None, Some(postgres.database())] {
        let mut office = Office::stopped(free_port(), url.as_deref());
        run(Command::new("tar")
            .arg("--extract")
            .arg("--file")
            .arg(fixture("uncounted.tar.gz"))
            .current_dir(office.path("")))
        .ok();
        let database = url.iter().map(|url| format!("--database={url}"));
        let mut restore = Command::new(clawfleet_tests::built("clawfleet"));
        run(restore.args(["restore", "fleet.backup", "--data=hub"]).args(database).current_dir(office.path(""))).ok();
        for _ in 0..2 {
            office.start();
            let totals =
                office.wait_until("pier-02", "the recount", |now| now.cabinet.totals.cash.0 > 100).cabinet.totals;
            assert_eq!((totals.cash.0, totals.plays), (300, 1));
            let details = |findings: Value| {
                findings.as_array().unwrap().iter().map(|finding| finding["detail"].to_string()).collect::<String>()
            };
            let found = wait_for("the findings", || {
                Some(details(json_of(&office, "findings"))).filter(|found| found.contains("under both ids"))
            });
            assert!(!found.contains("not counted"), "{found}");
        }
    }
}
