//! Reading, recording and comparing lists. A list is a sorted text file with one name on each line.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;

use clawfleet_tests::repository;

pub type List = BTreeSet<String>;

/// The lines of this list in all releases.
pub fn released(name: &str) -> List {
    let mut lines = List::new();
    for folder in fs::read_dir(repository().join("tests/fixtures")).unwrap().map(Result::unwrap) {
        let file = folder.path().join(format!("{name}.txt"));
        // A later release may have a kind of list that an earlier one lacks.
        if folder.file_name().to_string_lossy().starts_with("release-") && file.exists() {
            lines.extend(fs::read_to_string(file).unwrap().lines().map(str::to_owned));
        }
    }
    lines
}

/// Fails if `today` lacks a released line. It first records `today`, if a release is being recorded.
#[track_caller]
pub fn check(name: &str, today: &List) {
    if let Ok(version) = std::env::var("CLAWFLEET_RECORD_RELEASE") {
        let folder = repository().join(format!("tests/fixtures/release-{version}"));
        fs::create_dir_all(&folder).unwrap();
        let mut file = File::create_new(folder.join(format!("{name}.txt"))).expect("a released list is never replaced");
        today.iter().for_each(|line| writeln!(file, "{line}").unwrap());
    }
    let released = released(name);
    assert!(!released.is_empty(), "no release has a list {name}.txt");
    compare(name, &released, today);
}

#[track_caller]
fn compare(name: &str, released: &List, today: &List) {
    let missing: Vec<_> = released.difference(today).map(String::as_str).collect();
    assert!(missing.is_empty(), "these lines of the released {name}.txt are missing today:\n{}", missing.join("\n"));
}

#[test]
#[should_panic(expected = "missing today:\ncabinetd status --json")]
fn a_name_that_has_disappeared_is_reported_and_a_new_one_is_not() {
    let (released, mut today) = (released("commands"), released("commands"));
    today.insert("cabinetd new-command".to_owned());
    compare("commands", &released, &today);
    today.remove("cabinetd status --json");
    compare("commands", &released, &today);
}
