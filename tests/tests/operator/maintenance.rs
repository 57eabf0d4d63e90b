//! Plugins, keys and backups.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_tests::{built, wait_for};
use serde_json::{Value, json};

use crate::{Route, holds};

pub fn check(route: &mut Route) {
    a_plugin_rolls_out_and_a_bad_one_rolls_back_to_it(route);
    an_old_key_is_retired_only_once_no_cabinet_needs_it(route);
    a_restored_hub_fills_up_again(route);
}

fn a_plugin_rolls_out_and_a_bad_one_rolls_back_to_it(route: &Route) {
    let good = fs::read(built("libclawfleet_fixed.so")).unwrap();
    let hash = json!(Sha256Sum::digest(&good));
    let runs =
        |cabinet: &Value| cabinet["settings"]["sync"] == "in_sync" && cabinet["reported"]["plugin"]["hash"] == hash;
    fs::write(route.office.path("libhouse.so"), &good).unwrap();
    fs::write(route.office.path("house.cut"), &good[..4096]).unwrap();
    route.fails("plugin add house.cut", "give the policy's --name");
    route.fails("plugin add hub/fleet.pub --name house", "cannot be a plugin");
    route.run("plugin add libhouse.so").ok();
    let short = &hash.as_str().unwrap()[..12];
    route.says("plugin list", &format!("house {short}"));
    let start =
        format!("rollout start mall-07 plugin.house={short} payout.policy=house payout.games=1 --soak 0 --watch");
    holds(&route.run(&start).ok(), "finished: 1 of 1 done");
    assert!(runs(&route.json("show mall-07")));
    route.says("settings mall-07", &format!("plugin.house {short} mall-07 {short}"));
    route.mall.insert_coins(1);
    assert_eq!(route.mall.play()["totals"]["strong_plays"], 1, "the plugin makes every game strong");

    route.rehearses("plugin add house.cut --name house", "Would have added house");
    route.run("plugin add house.cut --name house").ok();
    route.fails("rollout start mall-07 plugin.house=latest --soak 0 --watch", "rolled back: mall-07 refused it");
    route.until("show mall-07", runs);

    let first = &route.json("rollout list")[1]["number"];
    route.run(&format!("rollout roll-back {first}")).ok();
    route.mall.wait_until("the policy from before", |now| now["policy"] == "skill");
}

fn an_old_key_is_retired_only_once_no_cabinet_needs_it(route: &mut Route) {
    route.switch_off_pier();
    route.rehearses("key rotate", "Would have made a new key for 2 cabinets");
    assert_eq!(route.json("key rotate --dry-run"), route.json("key list"));
    let keys = route.json("key rotate");
    let (old, public_key) = (&keys[1]["number"], || fs::read_to_string(route.office.data().join("fleet.pub")).unwrap());
    wait_for("fleet.pub to be the new key", || (keys[0]["public_key"] == public_key().trim()).then_some(()));
    route.until("key list", |keys| keys[0]["trusted_by"] == 1 && keys[1]["trusted_by"] == 1);
    route.fails(&format!("key retire {old}"), "still trusted by 1 cabinet");
    route.pier_daemon = Some(route.pier.start());
    route.until("key list", |keys| keys[0]["trusted_by"] == 2 && keys[1]["trusted_by"] == 0);
    route.run(&format!("key retire {old}")).ok();
    route.says("key", "retired 0");
    route.says("set fleet game.seconds=20 --wait", "Confirmed by 2 of 2");
}

fn a_restored_hub_fills_up_again(route: &mut Route) {
    let database = route.office.flags.get(1).map(|flag| format!(" {flag}")).unwrap_or_default();
    let backup = format!("backup fleet.backup --data hub{database}");
    route.says(&backup, "Backed up the fleet demo: 2 cabinets");
    route.fails(&backup, "never overwrites");
    assert_eq!(route.office.path("fleet.backup").metadata().unwrap().permissions().mode() & 0o077, 0);
    route.run("site add Later").ok();
    route.run("credit mall-07 4 --wait").ok();
    route.until("show mall-07", |now| now["totals"]["remote_credits"] == 4);

    route.office.stop();
    route.fails("status", "cannot reach the hub");
    let in_use = if route.postgres.is_some() { "holds a fleet" } else { "give --replace" };
    route.fails(&format!("restore fleet.backup --data hub{database}"), in_use);
    route.fails("restore libhouse.so --data hub --replace", "not a whole backup");
    route.says("restore fleet.backup --data hub --dry-run", "Would have restored the fleet demo");
    assert!(!route.office.path("elsewhere").exists());
    let place = route.postgres.as_ref().map(|postgres| format!("--database={}", postgres.database()));
    route.says(&format!("restore fleet.backup --data hub {}", place.as_deref().unwrap_or("--replace")), "Restored");
    route.office.flags.splice(1.., place);
    route.office.start();

    assert_eq!(route.json("site list"), json!([]));
    let is_copied = || route.run("ledger mall-07").ok() == route.mall.cabinetd(&["ledger", "export"]).ok();
    wait_for("the entries since the backup", || is_copied().then_some(()));
    assert_eq!(route.json("show mall-07")["totals"], route.mall.status()["totals"]);
    route.run("set mall-07 pricing.price=200 --wait").ok();
}
