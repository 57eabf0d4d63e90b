//! Starting, refusing to start, and stopping.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use clawfleet_tests::{Site, TIMEOUT, built, run, wait_for};
use serde_json::{Value, json};

/// The command fails with one line that has all of `causes`, and leaves the folder as it was.
#[track_caller]
fn assert_refused(site: &Site, command: &str, causes: &[&str]) {
    let before = site.snapshot();
    let ran = site.cabinetd(&[command]);
    assert_eq!(ran.stdout, "");
    let error = ran.failed();
    assert!(error.lines().count() == 1 && causes.iter().all(|cause| error.contains(cause)), "{error}");
    assert!(site.snapshot() == before, "{command} changed the folder before it said: {error}");
}

/// What the daemon tells systemd.
fn messages(systemd: &UnixDatagram) -> impl Iterator<Item = String> {
    std::iter::repeat_with(|| {
        let mut buffer = [0; 64];
        let length = systemd.recv(&mut buffer).expect("the daemon says something");
        String::from_utf8_lossy(&buffer[..length]).trim().to_owned()
    })
}

#[test]
fn a_bad_config_gives_one_error_that_names_the_cause_and_changes_nothing() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let cases: [(&str, &str, &[&str]); 10] = [
        ("", "[settings", &["cabinet.toml:7"]),
        ("colour = \"red\"", "", &["cabinet.toml:2", "colour"]),
        ("", "travle_ms = 5", &["cabinet.toml:7", "travle_ms"]),
        ("", "[settings]\npricing.prise = 5", &["cabinet.toml:8", "did you mean pricing.price"]),
        ("", "[settings]\ngrip.strong_volts = 49", &["cabinet.toml:8", "the coil supply is 48 V"]),
        ("", "[settings]\npayout.policy = \"nosuch\"", &["cabinet.toml:8", "nosuch", "feedback"]),
        ("", "[settings]\npayout = {policy = \"feedback\", gmes = 3}", &["cabinet.toml:8", "gmes"]),
        ("", "unwired = [\"prize\"]\n[settings]\npayout.policy = \"feedback\"", &["no prize sensor is wired"]),
        ("rules = \"skill\"", "[settings]\npayout.policy = \"random\"", &["rule fixed_grip"]),
        ("rules = \"atlantis\"", "", &["cabinet.toml:2", "atlantis", "taiwan"]),
    ];
    let site = Site::new("");
    for has_ledger in [false, true] {
        if has_ledger {
            site.configure("", "");
            assert!(site.start().terminate().success());
        }
        for (top, tables, causes) in cases {
            site.configure(top, tables);
            assert_refused(&site, "check", causes);
            assert_refused(&site, "run", causes);
        }
        for plugin in ["nosuch", "plugins/nosuch.so"] {
            site.configure("", "");
            site.edit("\"mock\"", &format!("{plugin:?}"));
            assert_refused(&site, "check", &["cabinet.toml:4", plugin]);
            assert_refused(&site, "run", &["cabinet.toml:4", plugin]);
        }
        site.configure("", &format!("[metrics]\nlisten = \"{address}\""));
        assert_refused(&site, "run", &[&address, "in use"]);
    }
}

#[test]
fn a_policy_file_that_a_power_cut_has_left_half_written_does_not_stop_the_next_start() {
    let site = Site::new("[settings]\npayout = {policy = \"fixed\", games = 1}");
    site.install_plugin(&built("libclawfleet_fixed.so"), "fixed.so");
    drop(site.start());
    fs::File::options().write(true).open(site.path("plugins/fixed.so")).unwrap().set_len(5000).unwrap();
    assert_refused(&site, "check", &["fixed.so"]);
    let _daemon = site.start();
    site.insert_coins(1);
    assert_eq!(site.play()["totals"]["strong_plays"], 1, "the kept copy decided");
    assert_eq!(site.status()["alerts"], json!(["policy_file_refused"]));
    site.install_plugin(&built("libclawfleet_fixed.so"), "fixed.so");
    site.insert_coins(1);
    site.wait_until("the mended file to be noticed", |status| status["alerts"] == json!([]));
}

#[test]
fn a_second_daemon_on_the_same_data_is_refused_and_the_first_plays_on() {
    let site = Site::new("");
    let _daemon = site.start();
    let error = site.cabinetd(&["run"]).failed();
    assert!(error.lines().count() == 1 && error.contains("already running"), "{error}");
    assert!(site.cabinetd(&["check"]).ok().contains("is valid"));
    site.insert_coins(1);
    assert_eq!(site.play()["totals"]["cash"], 100);
    assert_eq!(site.entries().iter().filter(|entry| entry["kind"] == "boot").count(), 1);
}

#[test]
fn check_writes_nothing_and_status_needs_a_daemon() {
    let site = Site::new("");
    let before = site.snapshot();
    site.cabinetd(&["check"]).ok();
    assert_eq!(site.snapshot(), before);
    assert_refused(&site, "status", &["no daemon is running"]);
    assert_eq!(run(Command::new(built("cabinetd")).arg("dance")).code, Some(2));
}

#[test]
fn sigterm_in_a_game_sets_the_safe_state_and_returns_the_credit() {
    let site = Site::new("[settings]\ngrip.grab_ms = 2000");
    let mut daemon = site.start();
    let mut outputs = site.watch();
    site.insert_coins(1);
    site.start_game();
    site.mock().step("pulse grab 20 0");
    assert_eq!(outputs.next_of("coil"), "0.729");
    assert!(daemon.terminate().success());
    let last: std::collections::BTreeMap<_, _> = outputs.collect();
    assert_eq!([&last["coil"], &last["coin_inhibit"]], ["0", "1"]);
    assert!(last.get("power_gate").is_none_or(|level| level == "0"));
    assert!(!site.path("control.sock").exists() && !site.path("mock.sock").exists());
    assert_eq!(site.entries().last().unwrap()["kind"], "stop");

    let _daemon = site.start();
    let status = site.status();
    assert_eq!((&status["credits"], &status["totals"]["plays"]), (&json!(1), &json!(0)));
}

#[test]
fn sigusr1_in_a_game_refuses_coins_lets_it_end_and_keeps_systemd_waiting_meanwhile() {
    let site = Site::new("");
    let systemd = UnixDatagram::bind(site.path("notify.sock")).unwrap();
    systemd.set_read_timeout(Some(TIMEOUT)).unwrap();
    let mut daemon = site.spawn(site.command(&["run"]).env("NOTIFY_SOCKET", site.path("notify.sock")));
    site.wait_until("the cabinet to be idle", |status| status["state"] == "idle");
    site.insert_coins(2);
    site.start_game();
    daemon.process.signal(rustix::process::Signal::USR1);
    let told: Vec<_> = messages(&systemd).take(6).collect();
    assert_eq!(told, [&["READY=1"][..], &["EXTEND_TIMEOUT_USEC=3000000"; 5]].concat());
    let status = site.status();
    assert_eq!((&status["state"], &status["coin_inhibit"]), (&json!("aim"), &json!(true)));

    site.mock().step("pulse grab 20 10");
    messages(&systemd).find(|message| message == "EXTEND_TIMEOUT_USEC=30000000");
    assert!(daemon.process.wait().success());
    let _daemon = site.start();
    let (status, one) = (site.status(), json!(1));
    assert_eq!([&status["credits"], &status["totals"]["plays"]], [&one, &one]);
    assert_eq!(status["totals"]["voided_plays"], 0);
}

#[test]
fn a_currency_cannot_be_changed_in_the_file_while_credit_remains() {
    let site = Site::new("");
    let daemon = site.start();
    site.insert_coins(1);
    drop(daemon);
    site.configure("", "[settings]\npricing.currency = \"JPY\"");
    assert_refused(&site, "check", &["still holds", "write-off"]);
    assert!(
        site.cabinetd(&["run"])
            .failed()
            .contains("cabinet.toml:8: pricing.currency is JPY, but the cabinet still holds")
    );
    site.configure("", "");
    let _daemon = site.start();
    assert_eq!(site.status()["credits"], 1);
    site.cabinetd(&["service", "write-off", "--reason", "moving to Osaka"]).ok();
    site.cabinetd(&["service", "set", "pricing.currency=JPY"]).ok();
    let entry = site.entries().into_iter().find(|entry| entry["kind"] == "write_off").unwrap();
    assert_eq!((&entry["games"], &entry["amount"], &site.status()["credits"]), (&json!(1), &json!(100), &json!(0)));
}

#[test]
fn systemd_is_told_of_readiness_fed_only_while_the_loop_turns_and_told_of_the_stop() {
    let site = Site::new("[log]\nformat = \"json\"");
    let systemd = UnixDatagram::bind(site.path("notify.sock")).unwrap();
    systemd.set_read_timeout(Some(TIMEOUT)).unwrap();
    let mut command = site.command(&["run"]);
    command.env("NOTIFY_SOCKET", site.path("notify.sock")).env("WATCHDOG_USEC", "300000");
    let mut daemon = site.spawn(&mut command);
    let mut messages = messages(&systemd);
    assert_eq!(messages.by_ref().take(3).collect::<Vec<_>>(), ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);

    // The control loop is the main thread. With that alone held, the others run on, and must not feed the watchdog.
    let held = daemon.process.hold_main_thread();
    systemd.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    wait_for("the feeding to stop", || systemd.recv(&mut [0; 64]).err());
    systemd.set_read_timeout(Some(TIMEOUT)).unwrap();
    drop(held);
    assert_eq!(messages.next().unwrap(), "WATCHDOG=1");

    daemon.process.signal(rustix::process::Signal::TERM);
    assert_eq!(messages.find(|message| message != "WATCHDOG=1").unwrap(), "STOPPING=1");
    assert!(daemon.process.wait().success());
    let lines: Vec<Value> = daemon.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "ready" && line["level"] == "INFO"), "{lines:?}");
}

#[test]
fn safe_off_goes_by_the_last_wiring_whatever_has_become_of_the_config() {
    let site = Site::new("");
    site.configure("data_dir = \"elsewhere\"", "");
    let good = fs::read(site.config()).unwrap();
    fs::write(site.config(), "[[[").unwrap();
    assert!(site.cabinetd(&["safe-off"]).failed().contains("no daemon has run with this config"));
    fs::write(site.config(), good).unwrap();
    let daemon = site.start();
    assert!(site.cabinetd(&["safe-off"]).failed().contains("NOT SAFE: a daemon is still running"));
    drop(daemon);
    fs::write(site.config(), "[[[").unwrap();
    site.cabinetd(&["safe-off"]).ok();
    fs::remove_file(site.config()).unwrap();
    site.cabinetd(&["safe-off"]).ok();
}
