//! The real hub, broker and daemon.

use clawfleet_hub::control::commands::{CommandState, GetCommand, Instruction, SendCommand};
use clawfleet_hub::control::settings::{ChangeSettings, GetChange};
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_tests::{Broker, Office, Site, wait_for};
use serde_json::json;

on_both!(a_cabinet_appears_takes_orders_and_is_copied_entry_for_entry);

fn a_cabinet_appears_takes_orders_and_is_copied_entry_for_entry(database: Option<String>) {
    let broker = Broker::running();
    let mut office = Office::running(broker.port, database.as_deref());
    let (site, client) = (Site::new(&office.fleet_table(broker.port)), office.client());
    let daemon = site.start();
    office.wait_until("mall-07", "it to appear", |detail| detail.cabinet.online && detail.reported.is_some());

    let change =
        json!({"target": "mall-07", "set": {"pricing.price": 200, "payout.policy": "fixed", "payout.games": 3}});
    let number = client.run(&serde_json::from_value::<ChangeSettings>(change).unwrap()).unwrap().change;
    wait_for("the change", || (client.run(&GetChange { number }).unwrap().progress.confirmed == 1).then_some(()));
    assert_eq!((&site.status()["price"], &site.status()["policy"]), (&json!(200), &json!("fixed")));

    let number =
        client.run(&SendCommand { plays: Some(2), ..SendCommand::new("mall-07", Instruction::Credit) }).unwrap().number;
    wait_for("the credit", || {
        (client.run(&GetCommand { number }).unwrap().command.state == CommandState::Done).then_some(())
    });
    let log = office.hub.as_ref().unwrap().log();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    office.stop();
    site.insert_coins(3);
    let status = site.play();
    office.start();

    let detail = office.wait_until("mall-07", "the totals", |detail| json!(detail.cabinet.totals) == status["totals"]);
    assert_eq!((detail.cabinet.settings.sync, detail.open_findings), (Sync::InSync, Vec::new()));
    assert_eq!(office.entries("mall-07"), site.cabinetd(&["ledger", "export"]).ok().lines().collect::<Vec<_>>());
    assert!(!daemon.log().contains("WARN"), "{}", daemon.log());
    drop(daemon);
    office.wait_until("mall-07", "it to go offline", |detail| !detail.cabinet.online);
}
