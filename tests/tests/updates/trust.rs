//! Releases that must never run.

use std::fs;

use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_hub::store::folder::DATABASE;
use clawfleet_protocol::bytes::Sha256Sum;
use serde_json::json;

use crate::{CABINET, GOOD, Route, trial_seconds};

#[track_caller]
fn assert_refused(route: &Route, label: &str, cause: &str) {
    let said = route.install(label).failed();
    assert!(said.contains(cause), "{said}");
    assert_eq!((route.runs(label), route.release()), (0, json!(null)));
}

#[test]
fn a_wrong_signature_another_processor_and_any_alteration_are_refused() {
    let route = Route::open();
    route.clawfleet("release keygen thief").ok();
    route.sign("foreign", GOOD, "", "thief");
    route.clawfleet("release add foreign.bundle").ok();
    assert_refused(&route, "foreign", "trusted_keys");

    // The header of a program for RISC-V.
    let mut program = fs::read("/bin/true").unwrap();
    program[18..20].copy_from_slice(&243_u16.to_le_bytes());
    fs::write(route.office.path("riscv"), program).unwrap();
    route.clawfleet("release sign riscv --key keys/release.key --version riscv --out riscv.bundle").ok();
    route.clawfleet("release add riscv.bundle").ok();
    assert_refused(&route, "riscv", "needs a program for");

    route.sign("flipped", GOOD, "", "keys");
    let bundle = fs::read(route.office.path("flipped.bundle")).unwrap();
    for place in (0..bundle.len()).step_by(bundle.len() / 12) {
        let mut altered = bundle.clone();
        altered[place] ^= 1;
        fs::write(route.office.path("flipped.bundle"), altered).unwrap();
        route.clawfleet("release add flipped.bundle").failed();
    }

    // Whoever has stolen the hub offers their own program under a good signature, and then changes what was signed.
    let database = Db::open(Location::Sqlite(route.office.data().join(DATABASE)), system_clock()).unwrap();
    let theirs = "(SELECT file_hash, file_bytes FROM releases WHERE label = 'foreign')";
    for (label, change, cause) in [
        ("swapped", format!("(file_hash, file_bytes) = {theirs}"), "gave up release swapped"),
        ("edited", "signed = REPLACE(signed, '\"bytes\":', '\"bytes\":1')".to_owned(), "trusted_keys"),
    ] {
        route.add(label, GOOD, "");
        database
            .write(|tx| tx.execute(&format!("UPDATE releases SET {change} WHERE label = '{label}'"), vec![]))
            .unwrap();
        assert_refused(&route, label, cause);
    }
    assert_eq!(route.runs("foreign"), 0);
    route.assert_whole(3);
}

#[test]
fn a_replayed_order_and_a_program_that_was_altered_on_the_card_do_not_run() {
    let mut route = Route::open();
    let commands =
        route.broker.client("mosquitto_sub", "command").args(["-C", "1"]).stdout(std::process::Stdio::piped()).spawn();
    for label in ["old", "new"] {
        route.add(label, GOOD, "");
        route.install(label).ok();
    }
    let recorded = String::from_utf8(commands.unwrap().wait_with_output().unwrap().stdout).unwrap();
    assert!(recorded.contains("\"label\":\"old\""), "{recorded}");
    let results = route.broker.subscribe("command/result");
    route.broker.publish("command", recorded.trim(), false);
    assert_eq!(results.next()["ok"], false);
    assert_eq!((route.release(), route.runs("old")), (json!("new"), 1));

    let program = fs::read(route.office.path("new")).unwrap();
    let stored = route.site.path(&format!("data/releases/{}", Sha256Sum::digest(&program)));
    fs::write(stored, [program, b"# altered".to_vec()].concat()).unwrap();
    route.boot();
    route.office.wait_until(CABINET, "the release before it", |seen| json!(seen.cabinet.release) == "old");
    route.assert_whole(3);
    assert_eq!((route.runs("new"), &route.updates().pop().unwrap()["failure"]), (1, &json!("untrusted")));
}

#[test]
fn a_rule_profile_pins_hashes_or_forbids_updates_and_no_key_means_no_update() {
    let mut route = Route::stopped("rules = \"local.toml\"", trial_seconds());
    ["certified", "other"].iter().for_each(|label| route.add(label, GOOD, ""));
    let hash = Sha256Sum::digest(fs::read(route.office.path("certified")).unwrap());
    let boot_with = |route: &mut Route, rule: &str| {
        fs::write(route.site.path("local.toml"), format!("name = \"local\"\n{rule}\n")).unwrap();
        route.boot();
    };
    boot_with(&mut route, "no_updates = true");
    assert_refused(&route, "certified", "takes no updates");
    boot_with(&mut route, &format!("approved_releases = [\"{hash}\"]"));
    assert_refused(&route, "other", "approved_releases");
    route.install("certified").ok();

    route.site.edit("[update]\ntrusted_keys", "[update]\n# trusted_keys");
    route.boot();
    assert_refused(&route, "other", "takes no updates");
    assert_eq!(route.runs("certified"), 1);
}
