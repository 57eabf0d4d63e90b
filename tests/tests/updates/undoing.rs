//! Releases that do not work.

use std::time::Duration;
use std::{fs, thread};

use clawfleet_tests::{free_port, wait_for};
use serde_json::json;

use crate::{CABINET, GOOD, Route, trial_seconds};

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

/// It stands for a release that misreads the door switch: the door opens while the crane is still homing.
#[test]
fn a_release_that_never_homes_is_undone() {
    let route = Route::open();
    let (config, slow) = (fs::read_to_string(route.site.config()).unwrap(), route.site.path("slow.toml"));
    fs::write(&slow, config.replace("travel_ms = 200", "travel_ms = 9000\ncentred = true")).unwrap();
    route.add("bad", &format!("exec \"$DAEMON\" run --config {slow:?}"), "");
    thread::scope(|scope| {
        let installed = scope.spawn(|| route.install("bad"));
        for run in 1..=2 {
            while route.runs("bad") < run && !installed.is_finished() {
                thread::sleep(Duration::from_millis(20));
            }
            route.site.mock().step("on door");
        }
        let said = installed.join().unwrap().failed();
        assert!(said.contains("did not get ready for a player"), "{said}");
    });
    assert_eq!((route.release(), route.runs("bad")), (json!(null), 2));
    route.site.wait_until("it to be idle with its credit", |now| now["state"] == "idle" && now["credits"] == 3);
}

#[test]
fn a_rollback_ends_a_trial_before_it_can_pass() {
    let mut route = Route::stopped("", (600, 60));
    route.boot();
    route.add("1.0", GOOD, "");
    route.clawfleet(&format!("release install {CABINET} 1.0")).ok();
    wait_for("the trial", || (route.release() == "1.0").then_some(()));
    route.clawfleet("rollout roll-back 1").ok();
    let update = wait_for("the rollback", || route.updates().pop());
    assert_eq!(
        (&update["release"]["label"], &update["failure"], route.updates().len()),
        (&json!("package"), &json!(null), 1)
    );
    wait_for("the package", || route.release().is_null().then_some(()));
    route.assert_whole(0);
}
