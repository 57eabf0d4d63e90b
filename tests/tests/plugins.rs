//! `cabinetd plugin`.

#![allow(clippy::unwrap_used, reason = "a panic in a helper is its test failing")]

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_tests::{Ran, Site, built, repository, run};
use serde_json::{Value, json};

/// `cabinetd plugin ARGS`, with no config.
fn plugin(folder: &Path, args: &[&str]) -> Ran {
    run(Command::new(built("cabinetd")).arg("plugin").args(args).env_remove("CABINETD_CONFIG").current_dir(folder))
}

#[test]
fn the_list_shows_files_over_built_in_plugins_and_says_why_one_does_not_load() {
    let site = Site::new("");
    site.install_plugin(&built("libclawfleet_random.so"), "libclawfleet_random.so");
    site.install_plugin(&built("libclawfleet_gpio.so"), "board.so");
    site.install_plugin(&site.config(), "broken.so");
    let listed: Vec<Value> = serde_json::from_str(&site.cabinetd(&["plugin", "list", "--json"]).ok()).unwrap();
    let about = |name: &str| {
        let found = listed.iter().find(|plugin| plugin["name"] == name).unwrap();
        json!([found["kind"], found["path"].is_string(), found["error"]])
    };
    assert_eq!(about("random"), json!(["policy", true, null]));
    assert_eq!(about("skill"), json!(["policy", false, null]));
    assert_eq!(about("board"), json!(["hardware", true, null]));
    assert_eq!(about("mock"), json!(["hardware", false, null]));
    assert_eq!(about("broken"), json!([null, true, "it is not a Linux shared library (an ELF file)"]));
    assert!(site.cabinetd(&["plugin", "list"]).ok().contains("not loaded: it is not a Linux shared library"));
    assert!(site.cabinetd(&["plugin", "inspect", "broken"]).failed().contains("broken.so: it is not a Linux"));
    assert!(site.cabinetd(&["plugin", "inspect", "absent"]).failed().contains("there is no plugin named \"absent\""));
}

#[test]
fn the_kit_passes_a_bundled_policy_and_names_what_another_breaks() {
    let here = repository();
    assert!(plugin(here, &["test", "adaptive"]).ok().ends_with("adaptive 0.1.0 conforms\n"));
    let rogue = built("libclawfleet_rogue.so");
    let breach = |fault: &str| plugin(here, &["test", rogue.to_str().unwrap(), "--set", fault]).failed();
    assert!(breach("fault=state").contains("does not conform: state size: its state has more than 64 bytes"));
    assert!(breach("fault=file").contains("does not conform: answers: it made a forbidden system call"));
    assert!(breach("falt=file").contains("payout.falt is not a parameter of this policy; it has fault, in_settle"));
}

#[test]
fn the_manual_has_every_parameter_of_every_bundled_policy_with_its_default() {
    let page = fs::read_to_string(repository().join("docs/operator/payout.md")).unwrap();
    let listed: Vec<Value> = serde_json::from_str(&Site::new("").cabinetd(&["plugin", "list", "--json"]).ok()).unwrap();
    let policies: Vec<_> = listed.iter().filter(|it| it["kind"] == "policy" && it["path"].is_null()).collect();
    assert_eq!(policies.len(), 5);
    for policy in policies {
        let heading = format!("`{}`", policy["name"].as_str().unwrap());
        let part = page.split("\n### ").find(|part| part.starts_with(&heading)).unwrap().replace('`', "");
        for parameter in policy["parameters"].as_array().unwrap() {
            let default = parameter.get("default").map(|it| format!("{it} ").replace(".0 ", " ")).unwrap_or_default();
            let row = format!("| {} | {default}|", parameter["name"].as_str().unwrap());
            assert!(part.contains(&row), "docs/operator/payout.md lacks {row}");
        }
    }
}
