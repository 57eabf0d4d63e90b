//! `notice`, `sticker` and `verify`, and a bundle on a computer with no hub.

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_hub::params;
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::entry::EntryHash;
use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Ran, built, run};
use serde_json::{Value, json};

use crate::{Route, holds};

pub fn check(route: &mut Route) {
    play_under_three_policies(route);
    the_notice_and_the_sticker_come_from_the_hub(route);
    route.run("retire mall-07").ok();
    a_plugin_that_the_hub_lacks_is_named(route);
    a_bundle_is_checked_with_no_hub_and_every_change_to_it_is_found(route);
    a_game_that_differs_is_reported(route);
}

/// The first is bundled, the second comes from the hub, and the third is installed at the cabinet.
fn play_under_three_policies(route: &Route) {
    fs::copy(built("libclawfleet_fixed.so"), route.office.path("libhouse.so")).unwrap();
    route.run("plugin add libhouse.so").ok();
    route.mall.install_plugin(&built("libclawfleet_random.so"), "local.so");
    for policy in ["feedback", "house plugin.house=latest", "local"] {
        route.run(&format!("set mall-07 payout.games=2 payout.policy={policy} --wait")).ok();
        route.mall.insert_coins(1);
        route.mall.play();
    }
    route.until("show mall-07", |it| it["totals"]["plays"] == 3 && it["entries"] == route.mall.entries().len());
}

fn the_notice_and_the_sticker_come_from_the_hub(route: &Route) {
    let comparable = |mut notice: Value| {
        ["software", "software_hash", "ledger"].iter().for_each(|field| _ = notice[field].take());
        notice
    };
    let own = serde_json::from_str(&route.mall.cabinetd(&["notice", "--json"]).ok()).unwrap();
    assert_eq!(comparable(route.json("notice mall-07")), comparable(own));
    let before_software = |text: String| text.split_once("Software").unwrap().0.to_owned();
    assert_eq!(
        before_software(route.run("notice mall-07").ok()),
        before_software(route.mall.cabinetd(&["notice"]).ok())
    );
    route.says("notice mall-07 --language zh-CN", "每 2 局中随机有 1 局为强抓");

    let url = route.json("sticker mall-07")["url"].as_str().unwrap().to_owned();
    assert!(url.starts_with(&format!("{}/p/", route.office.url())));
    route.says("sticker mall-07", "█▀▀▀▀▀█");
    route.rehearses("sticker mall-07 --replace --html dry.html", "replaced the sticker");
    assert!(!route.office.path("dry.html").exists());
    route.fails("sticker mall-07 --replace --html no/such.html", "cannot write");
    assert_eq!(route.json("sticker fleet")[0]["url"], url);
    route.run("sticker fleet --html sheet.html").ok();
    assert_eq!(fs::read_to_string(route.office.path("sheet.html")).unwrap().matches("<svg").count(), 2);
    route.fails("sticker fleet --replace", "one cabinet");
}

fn a_plugin_that_the_hub_lacks_is_named(route: &Route) {
    let ran = route.run("verify mall-07 --json");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(json!([report["games"], report["differing"], report["not_derived"]]), json!([3, 0, 2]));
    holds(&ran.failed(), "The hub has no file of local");
    assert_eq!(route.json("verify mall-07 --to 2020-01-01")["games"], 0);
    route.fails("verify mall-07 --to 2020-01-01 --bundle empty", "no entries of those days");
    route.fails("verify mall-07 --from 2027-01-02 --to 2027-01-01", "before the first");
}

fn audit(bundle: &Path, more: &[&str]) -> Ran {
    run(Command::new(built("cabinetd")).args(["audit", "--bundle"]).arg(bundle).args(more))
}

/// The lines with new hashes, as somebody who knows the format would write them.
fn sealed_again(lines: &[String]) -> Vec<String> {
    let mut previous: Option<String> = None;
    let seal = |line: &String| {
        let entry: Value = serde_json::from_str(line).unwrap();
        let old = entry["prev"].as_str().unwrap();
        let body = line.rsplit_once(",\"hash\"").unwrap().0.replacen(old, previous.as_deref().unwrap_or(old), 1);
        format!("{body},\"hash\":\"{}\"}}", previous.insert(EntryHash::digest(&body).to_string()))
    };
    lines.iter().map(seal).collect()
}

fn a_bundle_is_checked_with_no_hub_and_every_change_to_it_is_found(route: &Route) {
    let verify = format!("verify mall-07 --bundle kept --plugin {}", route.mall.path("plugins/local.so").display());
    let report = route.json(&verify);
    assert_eq!(json!([report["games"], report["differing"]]), json!([3, 0]));
    route.fails(&verify, "kept exists");
    let bundle = route.office.path("kept");
    let read = |name| fs::read_to_string(bundle.join(name)).unwrap();
    holds(&read("summary.txt"), "Odds: 1 game in every 2 has a strong grip");
    holds(&read("settings.jsonl"), r#""policy":"house""#);
    let key = fs::read_to_string(route.office.data().join("fleet.pub")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&audit(&bundle, &["--json", "--key", key.trim()]).ok()).unwrap(), report);
    holds(&audit(&bundle, &["--key", &FleetKey::from_seed([1; 32]).public().to_string()]).failed(), "another key");

    let with = |name, content: &[u8]| {
        let original = fs::read(bundle.join(name)).unwrap();
        fs::write(bundle.join(name), content).unwrap();
        let ran = audit(&bundle, &[]);
        fs::write(bundle.join(name), original).unwrap();
        ran
    };
    let lines = Vec::from_iter(read("entries.jsonl").lines().map(str::to_owned));
    assert_eq!(sealed_again(&lines), lines);
    with("entries.jsonl", (lines.join("\r\n") + "\r\n\r\n").as_bytes()).ok();
    // The bundle does not depend on the database, so one of the two runs tries every line.
    for place in (0..lines.len()).rev().step_by(if route.postgres.is_some() { lines.len() } else { 1 }) {
        let (mut altered, mut removed, mut repeated) = (lines.clone(), lines.clone(), lines.clone());
        altered[place] = altered[place].replacen("\"time_ms\":1", "\"time_ms\":2", 1);
        removed.remove(place);
        repeated.insert(place, lines[place].clone());
        for changed in [sealed_again(&altered), altered, removed, repeated] {
            holds(&with("entries.jsonl", changed.join("\n").as_bytes()).failed(), "the bundle has been altered");
        }
    }
    holds(&with("manifest.json", read("manifest.json").replace("mall-07", "mall-08").as_bytes()).failed(), "signature");
    let plugin = format!("plugins/{}.so", Sha256Sum::digest(fs::read(built("libclawfleet_fixed.so")).unwrap()));
    holds(&with(&plugin, &fs::read(built("libclawfleet_skill.so")).unwrap()).failed(), "not derived: 2");

    // QEMU has no seccomp, so it stands for a computer that cannot confine a plugin.
    let mut qemu = Command::new(format!("qemu-{}", std::env::consts::ARCH));
    let emulated = run(qemu.args(["-L", "/"]).arg(built("cabinetd")).args(["audit", "--bundle"]).arg(&bundle));
    holds(&emulated.stdout, "it is not run on this computer");
    holds(&emulated.failed(), "not derived: 4");
}

/// The hub's copy is changed as if the cabinet had cheated, with a sound chain of hashes.
fn a_game_that_differs_is_reported(route: &Route) {
    let database = route.office.flags.iter().find_map(|flag| flag.strip_prefix("--database="));
    let location = database
        .map_or(Location::Sqlite(route.office.data().join("hub.sqlite")), |url| Location::from_url(url).unwrap());
    let mut lines = route.office.entries("mall-07");
    let last_game = lines.iter_mut().rfind(|line| line.contains(r#""kind":"start""#)).unwrap();
    *last_game = last_game.replace(r#""paid":100"#, r#""paid":1"#);
    let sql = "UPDATE entries SET line = $2 WHERE seq = $1
               AND strand IN (SELECT s.number FROM strands s JOIN cabinets c ON c.number = s.cabinet WHERE c.id = 'mall-07')";
    let db = Db::open(location, system_clock()).unwrap();
    db.write(|tx| {
        sealed_again(&lines).iter().zip(1_u64..).try_for_each(|(line, seq)| tx.queue(sql, params![seq, line]))
    })
    .unwrap();
    let ran = route.run(&format!("verify mall-07 --json --plugin {}", route.mall.path("plugins/local.so").display()));
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(json!([report["games"], report["differing"]]), json!([3, 1]), "{report}");
    holds(&report["findings"][0]["detail"].to_string(), "paid is 1, but should be 100");
    ran.failed();
}
