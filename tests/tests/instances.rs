//! Several cabinets on one Pi. `tests/kernel` runs them on real lines.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_tests::{Ran, built, repository, run};

/// Writes a shipped config into an instance's folder, with some text replaced.
fn configure(etc: &Path, name: &str, template: &str, changes: &[(&str, &str)]) {
    let text = fs::read_to_string(repository().join("deploy/wiring").join(template)).unwrap();
    let own = [("cabinet-01", name), ("/var/lib/cabinetd", "data"), ("/run/cabinetd/", "")];
    fs::create_dir_all(etc.join(name)).unwrap();
    let text = own.iter().chain(changes).fold(text, |text, (old, new)| text.replace(old, new));
    fs::write(etc.join(name).join("cabinet.toml"), text).unwrap();
}

fn check(etc: &Path, name: &str) -> Ran {
    run(Command::new(built("cabinetd")).args(["check", "--config"]).arg(etc.join(name).join("cabinet.toml")))
}

#[test]
fn check_refuses_a_pin_that_another_instance_uses() {
    let etc = tempfile::tempdir().unwrap();
    configure(etc.path(), "left", "monitor.toml", &[]);
    configure(etc.path(), "right", "monitor.toml", &[("pi:17", "pi:5"), ("pi:27", "pi:6")]);
    for (name, other) in [("left", "right"), ("right", "left")] {
        let error = check(etc.path(), name).failed();
        assert!(error.contains("credit_out") && error.contains(&format!("the cabinet {other}")), "{error}");
        assert!(!error.contains("coin1"), "{error}");
    }
}

#[test]
fn the_template_unit_differs_from_the_plain_one_only_in_its_folders() {
    let settings =
        |name: &str| {
            let text = fs::read_to_string(repository().join("deploy/debian").join(name)).unwrap();
            let lines = text.lines().filter(|line| !line.starts_with('#') && !line.starts_with("Description="));
            Vec::from_iter(lines.map(|line| {
                line.replace("-%i", "").replace("/%i", "").replace(" --config /etc/cabinetd/cabinet.toml", "")
            }))
        };
    assert_eq!(settings("cabinetd@.service"), settings("cabinetd.service"));
}
