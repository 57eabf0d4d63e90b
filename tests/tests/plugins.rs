//! `cabinetd plugin`, and the SDK as an author outside this workspace meets it.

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

/// A page of `docs/developer/`.
fn developer_page(name: &str) -> String {
    fs::read_to_string(repository().join("docs/developer").join(name)).unwrap()
}

/// The blocks of one language in some Markdown.
fn blocks(part: &str, language: &str) -> String {
    let fence = format!("```{language}\n");
    part.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect::<Vec<_>>().join("\n")
}

/// Runs commands from the docs, in a home folder that holds this checkout. It waits as long as a cold build takes.
fn shell(home: &Path, folder: &Path, script: &str) -> String {
    let script = script.replace("~/clawfleet", &home.join("clawfleet").to_string_lossy());
    let path = format!("{}:{}", built("cabinetd").parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(folder).env("PATH", path).env("CARGO_NET_OFFLINE", "true");
    let output = shell.env_remove("CARGO_TARGET_DIR").env_remove("CABINETD_CONFIG").output().unwrap();
    assert!(output.status.success(), "{script}\n{output:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn home() -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository(), home.path().join("clawfleet")).unwrap();
    home
}

#[test]
fn the_template_and_the_tutorial_build_outside_the_workspace_and_play_in_a_cabinet() {
    let home = home();
    let (home, folder) = (home.path(), home.path().join("rising"));
    let tutorial = developer_page("tutorial.md");
    let commands = blocks(&tutorial, "sh");
    // The debug profile shares its dependencies with `cargo test`, which saves a second cold build.
    let commands = commands.replace(" --release", "").replace("release/", "debug/");
    let (setup, rest) = commands.split_once("\n\n").unwrap();
    let (build, play) = rest.split_once("\n\n").unwrap();
    shell(home, home, setup);
    // The workspace's versions of the SDK's dependencies are at hand, and their build is kept between runs.
    fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    fs::create_dir_all(&target).unwrap();
    std::os::unix::fs::symlink(target, folder.join("target")).unwrap();
    assert!(shell(home, &folder, "cargo test").contains("2 passed"));

    fs::write(folder.join("src/lib.rs"), blocks(&tutorial, "rust")).unwrap();
    let printed = shell(home, &folder, build);
    assert!(printed.contains("2 passed") && printed.ends_with("rising 0.1.0 conforms\n"), "{printed}");

    let config = blocks(&tutorial, "toml");
    fs::write(folder.join("cabinet.toml"), &config).unwrap();
    let printed = shell(home, &folder, play);
    assert!(printed.contains("strong (35/35/35 V) by rising") && printed.contains("a prize is won"), "{printed}");

    let settings = &config[config.find("[settings]").unwrap()..];
    let site = Site::new(&settings.replace("start = 5", "start = 100"));
    site.install_plugin(&folder.join("target/debug/librising.so"), "librising.so");
    let _daemon = site.start();
    site.insert_coins(1);
    assert_eq!(site.play()["totals"]["strong_plays"], 1);
    assert!(site.cabinetd(&["notice"]).ok().contains("A strong grip has a chance of 100%"));
    site.cabinetd(&["audit"]).ok();
}

#[test]
fn the_c_example_builds_and_conforms_as_the_docs_say() {
    let home = home();
    let page = developer_page("plugins.md");
    let part = page.split("\n## ").find(|part| part.starts_with("A policy in C")).unwrap();
    assert!(shell(home.path(), home.path(), &blocks(part, "sh")).ends_with("ladder 1.0.0 conforms\n"));
    let shown = plugin(home.path(), &["inspect", "ladder.so"]).ok();
    assert!(shown.contains("steps: a whole number from 1 to 200; default 10\n"), "{shown}");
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
