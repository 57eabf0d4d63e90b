//! `clawfleet demo`, as a newcomer runs it.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use clawfleet_hub::http::client::Client;
use clawfleet_hub::management::cabinets::{GetCabinet, RevokeCabinet};
use clawfleet_tests::{Process, built, run, wait_for};
use rustix::process::Signal;

fn demo(folder: &Path) -> Command {
    let mut command = Command::new(built("clawfleet"));
    command.arg("demo").env("TMPDIR", folder);
    command
}

/// The processes that were started with this `TMPDIR`, or by one that was.
fn processes(folder: &Path) -> Vec<String> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let marker = format!("TMPDIR={}", folder.display());
    pids.filter(|pid| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|env| String::from_utf8_lossy(&env).contains(&marker))
    })
    .collect()
}

#[test]
fn the_demo_plays_changes_the_odds_reconciles_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let shown = run(demo(folder.path()).args(["--cabinets", "2", "--seconds", "8"])).ok();
    assert!(shown.contains("game 1: grip of"), "{shown}");
    assert_eq!(shown.matches("now runs feedback (games 2, wins 1)").count(), 2, "{shown}");
    assert_eq!(shown.matches("  agree\n").count(), 3, "{shown}");
    assert_eq!(processes(folder.path()), [""; 0]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_visitor_runs_the_demos_fleet_with_the_lines_that_it_prints_and_a_mismatch_exits_1() {
    let (folder, shown) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut demo = Process::spawn(demo(folder.path()).args(["--cabinets", "2"]).stdout(shown.reopen().unwrap()));
    let shows = |text: &str| wait_for(text, || fs::read_to_string(&shown).ok().filter(|shown| shown.contains(text)));
    let start = shows("game 1: grip of");
    let exports: Vec<_> = start.lines().filter_map(|line| line.strip_prefix("  export ")?.split_once('=')).collect();
    assert_eq!(exports.len(), 2, "{start}");
    let visit = |line: &str| run(Command::new(built("clawfleet")).args(line.split(' ')).envs(exports.clone())).ok();
    visit("set mall-01 pricing.price=200 --wait");
    shows("at 2.00 USD");
    visit("restart mall-01 --wait");
    visit("out-of-service mall-01 --wait");

    // The hub takes nothing more from a revoked cabinet, so its books fall behind.
    let hub = Client::new(exports[0].1, exports[1].1).unwrap();
    hub.run(&RevokeCabinet { cabinet: "arcade-02".to_owned(), reason: String::new() }).unwrap();
    let home = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path().join("arcade-02");
    let at_the_hub = hub.run(&GetCabinet { cabinet: "arcade-02".to_owned() }).unwrap().cabinet.totals;
    let own = || cabinetd::status(&home.join("control.sock")).unwrap().status.totals;
    wait_for("it to play on", || (own() != at_the_hub).then_some(()));
    demo.signal(Signal::INT);
    assert_eq!(demo.wait().code(), Some(1));
    let end = shows("DIFFER");
    assert_eq!(end.matches("  agree\n").count(), 2, "{end}");
}

#[test]
fn the_demo_listens_only_on_loopback_and_its_cabinets_end_even_if_it_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let demo = Process::spawn(demo(folder.path()).args(["--cabinets", "2"]).stdout(Stdio::null()));
    let pids = wait_for("the cabinets", || Some(processes(folder.path())).filter(|pids| pids.len() >= 3));

    let descriptors = pids.iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok()).flatten();
    let sockets: Vec<_> = descriptors.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok()).collect();
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let ours = rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9]).into()));
    assert_eq!(
        ours.map(|row| row[1].split(':').next().unwrap()).collect::<Vec<_>>(),
        ["0100007F"; 2],
        "broker and hub"
    );

    drop(demo);
    wait_for("the cabinets to end", || processes(folder.path()).is_empty().then_some(()));
}
