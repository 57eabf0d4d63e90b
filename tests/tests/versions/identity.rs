//! A ledger belongs to one id.

use std::fs;

use clawfleet_tests::{Broker, Office, Site};

use crate::{await_copy, json_of};

#[test]
fn another_id_is_refused_until_the_config_says_that_the_cabinet_was_renamed() {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let site = Site::named("mall-7", &office.fleet_table(broker.port));
    let mut daemon = site.start();
    site.insert_coins(5);
    await_copy(&office, "mall-7", &site);
    daemon.terminate();

    site.edit("mall-7", "mall-07");
    let before = site.entries();
    for command in ["check", "run"] {
        let refusal = site.cabinetd(&[command]).failed();
        assert!(refusal.contains("cabinet.toml:1: id is \"mall-07\", but the ledger in"), "{refusal}");
        assert!(
            refusal.contains("renamed_from = \"mall-7\"") && refusal.contains("clawfleet rename mall-7 mall-07"),
            "{refusal}"
        );
    }
    assert_eq!(site.entries(), before);

    office.clawfleet(&["rename", "mall-7", "mall-07"]).ok();
    site.edit("\n", "\nrenamed_from = \"mall-7\"\n");
    let mut daemon = site.start();
    site.insert_coins(1);
    await_copy(&office, "mall-07", &site);
    let cabinets = json_of(&office, "cabinets");
    assert_eq!((cabinets.as_array().unwrap().len(), cabinets[0]["totals"]["cash"].as_u64()), (1, Some(600)));
    assert_eq!(json_of(&office, "findings").as_array().unwrap().len(), 0);
    daemon.terminate();

    // A copy of this card has that line too, and is refused all the same. It starts once the ledger is moved away.
    site.edit("mall-07", "pier-02");
    assert!(site.cabinetd(&["run"]).failed().contains("belongs to the cabinet \"mall-07\""));
    fs::rename(site.path("data/ledger"), site.path("copied-ledger")).unwrap();
    let _daemon = site.start();
    assert_eq!(site.status()["totals"]["cash"], 0);
}
