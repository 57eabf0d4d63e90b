//! Today's programs open what every earlier format's wrote. `docs/reference/formats.md` tells how `tests/fixtures` is kept, and
//! `tests/examples/fixtures/history.rs` is where the figures here come from.
//!
//! - `cabinet`: a data folder. `hub`: a database of each kind, a backup, and the certificates' register.

#![allow(clippy::unwrap_used)]

mod cabinet;
mod hub;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clawfleet_hub::store::db::FORMAT;
use clawfleet_tests::{Office, Site, free_port, repository, run};
use serde_json::Value;

const FIRST_SEGMENT: &str = "data/ledger/journal/00000000000000000001.journal";

fn archive(kind: &str, set: u32) -> PathBuf {
    repository().join(format!("tests/fixtures/{kind}-{set}.tar.gz"))
}

fn sets() -> Vec<u32> {
    let sets = Vec::from_iter((1..).take_while(|set| archive("cabinet", *set).exists()));
    assert!(!sets.is_empty(), "tests/fixtures is empty");
    sets
}

fn unpack(kind: &str, set: u32, into: &Path) {
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--no-same-owner", "--strip-components=1", "--file"]).arg(archive(kind, set));
    run(tar.current_dir(into)).ok();
}

fn old_cabinet(set: u32) -> Site {
    let site = Site::new("");
    unpack("cabinet", set, &site.path(""));
    site
}

/// Not started.
fn old_office(set: u32, broker_port: u16, database: Option<&str>) -> Office {
    let office = Office::stopped(broker_port, database);
    unpack("hub", set, &office.path(""));
    office
}

/// The version that each stored file states.
fn versions(site: &Site, office: &Office) -> BTreeSet<String> {
    let text = |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let line = |name: &str, number: usize| {
        serde_json::from_str::<Value>(text(site.path(name)).lines().nth(number).unwrap()).unwrap()
    };
    let register: Value = serde_json::from_str(&text(office.data().join("tls/register.json"))).unwrap();
    let sled = text(site.path("data/ledger/sled/conf"));
    BTreeSet::from([
        format!("segment {}", line(FIRST_SEGMENT, 0)["v"].as_u64().unwrap()),
        format!("entry {}", line(FIRST_SEGMENT, 1)["v"].as_u64().unwrap()),
        format!("manifest {}", line("data/ledger/manifest", 0)["v"].as_u64().unwrap()),
        format!("second copy {}", if line("data/ledger/manifest", 0)["archived"].is_null() { 1 } else { 2 }),
        format!("wiring {}", line("data/wiring.json", 0)["format"].as_u64().unwrap()),
        format!("sled {}", sled.lines().find_map(|line| line.strip_prefix("version: ")).unwrap()),
        format!("register {}", register["format"].as_u64().unwrap()),
    ])
}

#[test]
fn every_version_that_is_written_today_has_a_fixture() {
    let (site, office) = (Site::new(""), Office::stopped(free_port(), None));
    site.start().terminate();
    let mut command = Command::new(clawfleet_tests::built("clawfleet"));
    run(command.args(["broker-config", "--fleet=demo", "--host=broker.example", "--data"]).arg(office.data())).ok();
    let mut missing = versions(&site, &office);
    missing.extend((1..=FORMAT).map(|format| format!("database {format}")));

    for set in sets() {
        let office = old_office(set, free_port(), None);
        let kept = versions(&old_cabinet(set), &office);
        missing.retain(|version| !kept.contains(version));
        // From the dump, since opening a database would migrate it.
        let dump = fs::read_to_string(office.path("postgres.sql")).unwrap();
        missing.remove(&format!("database {}", dump.lines().find_map(|line| line.strip_prefix("format\t")).unwrap()));
    }
    assert!(missing.is_empty(), "no fixture has {missing:?}; run `cargo run -p clawfleet-tests --example fixtures`");
}
