//! A daemon that has been rolled back, and a hub that has yet to be upgraded.

use clawfleet_tests::{Broker, History, Office, Site, extend_ledger};
use serde_json::{Value, json};

use crate::{await_copy, json_of};

#[test]
fn a_ledger_from_the_future_boots_plays_and_reaches_the_hub_whole() {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let site = Site::new("[settings]\ngame.watch_ms = 1000");
    site.start().terminate();
    let mut settings = site.entries().into_iter().find(|entry| entry["kind"] == "settings").unwrap();
    settings
        .as_object_mut()
        .unwrap()
        .retain(|name, _| ["kind", "author", "layers", "settings", "policy", "rules"].contains(&name.as_str()));
    settings["source"] = json!("phone");
    settings["layers"]["menu"] = json!({"pricing.price": 50, "scent.volume": 3, "scent.mute": true});
    settings["layers"]["calibration"] = json!({"arm.reach_mm": 400});
    settings["settings"]["pricing"]["price"] = json!(50);
    settings["settings"]["scent"] = json!({"volume": 3});
    let checkpoint = |books: &mut Value| {
        books["troubles"]["flood"] = json!({"detail": "wet", "at_play": 0});
        books["totals"]["tickets"] = json!(7);
        books["loyalty"] = json!({"points": 12});
    };
    let events = [
        settings,
        json!({"kind": "tune", "name": "waltz"}),
        json!({"kind": "fault", "name": "smoke", "detail": "in the hoist"}),
        json!({"kind": "money", "input": "token", "amount": 50, "currency": "USD", "class": "cash", "bought": 1, "spent": 50, "colour": "red"}),
        json!({"kind": "command", "id": "u1", "command": {"action": "update"}, "author": "fleet"}),
    ];
    extend_ledger(&site.path("data/ledger"), checkpoint, &events);
    let before = site.cabinetd(&["ledger", "export"]).ok();

    site.edit("[settings]", &format!("{}[settings]", office.fleet_table(broker.port)));
    site.cabinetd(&["check"]).ok();
    let mut daemon = site.start();
    site.insert_coins(1);
    let status = site.play();
    assert_eq!(json!([status["price"], status["credits"], status["totals"]["cash"]]), json!([50, 2, 150]));
    assert_eq!(json!([status["faults"], status["alerts"]]), json!([[], []]));
    assert!(daemon.log().contains("\"smoke\" is from a newer version"), "{}", daemon.log());
    site.cabinetd(&["service", "unset", "scent.mute"]).ok();
    assert!(site.cabinetd(&["service", "settings"]).ok().contains("scent.volume"));

    await_copy(&office, "mall-07", &site);
    let shown = json_of(&office, "show mall-07");
    assert_eq!(json!([shown["totals"]["cash"], shown["totals"]["plays"]]), json!([150, 1]));
    assert_eq!(shown["reported"]["ignored"], json!(["arm.reach_mm", "scent.volume"]));
    daemon.terminate();
    assert!(site.cabinetd(&["ledger", "export"]).ok().starts_with(&before));
    assert!(site.cabinetd(&["ledger", "verify"]).ok().contains("unknown    3 of the entries"));
    assert!(site.cabinetd(&["audit"]).ok().contains("Every grip and every settlement follows"));

    // The next checkpoint hands it all on to the newer version.
    History::write(&site.path("data/ledger"), 2500);
    let files = std::fs::read_dir(site.path("data/ledger/journal")).unwrap().map(|file| file.unwrap().path());
    let newest = files.filter(|path| path.extension().is_some_and(|ending| ending == "journal")).max().unwrap();
    let header: Value = serde_json::from_str(std::fs::read_to_string(newest).unwrap().lines().next().unwrap()).unwrap();
    let books = &header["opening"]["books"];
    assert_eq!(
        json!([books["totals"]["plays"], books["totals"]["tickets"], books["loyalty"]["points"]]),
        json!([1, 7, 12])
    );
    assert_eq!(
        json!([books["troubles"]["flood"]["detail"], books["troubles"]["smoke"]["detail"]]),
        json!(["wet", "in the hoist"])
    );
    assert_eq!(books["in_force"]["layers"]["menu"], json!({"pricing.price": 50, "scent.volume": 3}));
}

#[test]
fn a_settings_document_from_the_future_changes_the_price_and_its_unknown_parts_are_reported() {
    let broker = Broker::running();
    let site = Site::new(&format!("{}[settings]\ngame.watch_ms = 1000", broker.fleet_table()));
    let settings = json!({"pricing": {"price": 50, "tax_percent": 5}, "scent": {"volume": 3}});
    let document = json!({"version": 3, "settings": settings, "locked": ["scent"], "valid_until": "2030"});
    broker.publish("settings/desired", document, true);
    for plays in 1..=2 {
        let _daemon = site.start();
        let ignored = json!(["locked.scent", "pricing.tax_percent", "scent.volume", "valid_until"]);
        let report = broker.subscribe("settings/reported").until("the report", |report| report["ignored"] == ignored);
        assert_eq!((&report["version"], report.get("rejected")), (&json!(3), None));
        site.insert_coins(1);
        let status = site.play();
        assert_eq!(json!([status["price"], status["credits"], status["alerts"]]), json!([50, plays, []]));
    }
}
