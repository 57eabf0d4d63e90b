//! Releases that do not work.

use std::fs;

use clawfleet_tests::{free_port, wait_for};
use serde_json::json;

use crate::{GOOD, Route, trial_seconds};

/// Installs the script, and checks that the cabinet goes back to `before` and says why.
#[track_caller]
fn assert_undone(route: &Route, script: &str, before: Option<&str>, failure: &str, detail: &str) {
    route.add("bad", script, "");
    let said = route.install("bad").failed();
    assert!(said.contains("mall-07 gave up release bad") && said.contains(detail), "{said}");
    let update = route.updates().pop().unwrap();
    assert_eq!((&update["release"]["label"], &update["failure"]), (&json!("bad"), &json!(failure)));
    assert_eq!((route.release(), route.runs("bad")), (json!(before), 2));
    route.assert_whole(3);
    wait_for("the alert", || route.clawfleet("alerts --json").ok().contains("update_failed").then_some(()));
}

/// Runs the real daemon, and sends it a signal after two thirds of its trial. With real times, that is after a minute.
fn signalled(signal: &str) -> String {
    format!("\"$DAEMON\" \"$@\" &\nsleep {}\nkill -{signal} $!\nwait $!", trial_seconds().0 * 2 / 3)
}

#[test]
fn a_release_that_exits_at_once_is_undone_to_the_release_before_it() {
    let route = Route::open();
    route.add("1.0", GOOD, "");
    route.install("1.0").ok();
    assert_undone(&route, "exit 0", Some("1.0"), "crashed", "exited with code 0");
}

#[test]
fn a_release_that_hangs_at_its_start_is_undone() {
    assert_undone(&Route::open(), "sleep 3600", None, "hung", "did not finish starting");
}

#[test]
fn a_release_that_hangs_later_is_undone() {
    assert_undone(&Route::open(), &signalled("STOP"), None, "hung", ": it ");
}

#[test]
fn a_release_that_crashes_later_is_undone() {
    assert_undone(&Route::open(), &signalled("KILL"), None, "crashed", "exited with code 137");
}

#[test]
fn a_release_that_never_connects_is_undone() {
    let route = Route::open();
    let config = fs::read_to_string(route.site.config()).unwrap();
    let deaf = route.site.path("deaf.toml");
    fs::write(&deaf, config.replace(&format!(":{}", route.proxy.port), &format!(":{}", free_port()))).unwrap();
    assert_undone(
        &route,
        &format!("exec \"$DAEMON\" run --config {deaf:?}"),
        None,
        "no_contact",
        "did not reach the hub",
    );
}
