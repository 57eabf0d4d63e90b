//! `cabinetd service`, `status` and `replay` as a technician uses them, and the skill-only build.

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_tests::{Site, built, built_skill_only, free_port, get, metric, repository, run, wait_for};
use serde_json::{Value, json};

#[test]
fn a_technician_watches_inputs_jogs_changes_odds_and_collects() {
    let site = Site::new("[[staff]]\nname = \"collector 1\"\npin = \"4821\"");
    let _daemon = site.start();
    let service = |line: &str| site.cabinetd(&format!("service {line}").split(' ').collect::<Vec<_>>());
    site.mock().step("pulse coin1 47.5 30 2");
    site.sync();
    let inputs = service("inputs --once").ok();
    let coin1 = inputs.lines().find(|row| row.starts_with("coin1")).unwrap();
    assert_eq!(coin1.split_whitespace().collect::<Vec<_>>(), ["coin1", "-", "2", "47.5", "ms"]);

    let mut outputs = site.watch();
    service("jog motor_x --ms 1000").ok();
    assert_eq!(outputs.next_of("motor_x"), "0.4");
    assert_eq!(site.status()["state"], "service");
    service("done").ok();
    site.wait_until("the claw to be home", |status| status["state"] == "idle");

    assert!(service("set payout.policy=random payout.games=4").failed().contains("PIN"));
    assert!(service("collect --pin 1111").failed().contains("wrong"));
    service("set payout.policy=random payout.games=4 --pin 4821").ok();
    assert!(service("settings payout").ok().contains("{ games = 4, policy = \"random\" } menu"));
    assert!(service("collect --pin 4821").ok().contains("2.00 USD"));
    let authored: Vec<_> = site.entries().into_iter().filter(|entry| entry["author"] == "collector 1").collect();
    assert_eq!(authored.iter().map(|entry| &entry["kind"]).collect::<Vec<_>>(), ["settings", "collection"]);
    service("unset payout --pin 4821").ok();
    assert_eq!(site.status()["policy"], "skill");
}

#[test]
fn a_fault_is_explained_recorded_for_replay_and_cleared() {
    let port = free_port();
    let site = Site::new(&format!("[metrics]\nlisten = \"127.0.0.1:{port}\"\n[settings]\nmotion.timeout_ms = 1500"));
    let _daemon = site.start();
    site.insert_coins(1);
    site.mock().step("mock dead = [\"limit_right\"]");
    site.mock().step("on right");
    site.wait_until("the fault", |status| status["state"] == "fault");
    let shown = site.cabinetd(&["status"]).ok();
    assert!(
        shown.contains("fault 12, motor_x_timeout: ran 1.5 s without reaching limit_right; check for a skewed"),
        "{shown}"
    );
    assert_eq!(get(port, "/healthz"), (503, "motor_x_timeout\n".to_owned()));
    let page = get(port, "/metrics").1;
    assert_eq!(metric(&page, "cabinet_fault{name=\"motor_x_timeout\"}"), 1);
    let manual = fs::read_to_string(repository().join("docs/reference/metrics.md")).unwrap();
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in docs/reference/metrics.md");
    }

    let saved = site.path("data/flight/0001-motor_x_timeout.scenario");
    wait_for("the flight record", || saved.exists().then_some(()));
    fs::write(site.path("asked.scenario"), site.cabinetd(&["service", "flight"]).ok()).unwrap();
    for record in [saved, site.path("asked.scenario")] {
        let replayed = run(Command::new(built("cabinetd")).arg("replay").arg(&record).arg("--json")).ok();
        let replayed: Value = serde_json::from_str(&replayed).unwrap();
        let record = fs::read_to_string(record).unwrap();
        assert_eq!((&replayed["faults"], &replayed["credits"]), (&json!(["motor_x_timeout"]), &json!(1)), "{record}");
    }

    site.mock().step("off right");
    assert_eq!(site.cabinetd(&["service", "clear", "12"]).ok(), "cleared motor_x_timeout\n");
    site.wait_until("service to resume", |status| status["state"] == "idle" && status["credits"] == 1);
}

#[test]
fn a_replay_that_fails_names_its_line() {
    let site = Site::new("");
    for (scenario, error) in [
        ("pulse coin1 50 50\nexpect credits = 2", "line 2: expected credits = 2, but it is 1"),
        ("\nset grip.weak_volts = 99", "line 2: grip.weak_volts is 99"),
        ("repeat 2\nexpect totals.kash = 0\nend", "line 2: the status has no field \"totals.kash\"; there are"),
        ("credit 1\non right\nwait 99\nset payout.policy = \"nosuch\"", "line 4: payout: "),
    ] {
        fs::write(site.path("a.scenario"), scenario).unwrap();
        let found = run(Command::new(built("cabinetd")).arg("replay").arg(site.path("a.scenario"))).failed();
        assert!(found.contains(&format!("a.scenario, {error}")), "{found}");
    }
}

#[test]
fn a_replay_ends_alike_on_a_machine_that_cannot_confine_the_policy_and_warns() {
    let scenario = repository().join("tests/scenarios/game-door.scenario");
    let native = run(Command::new(built("cabinetd")).args(["replay", "--json"]).arg(&scenario));
    let mut qemu = Command::new(format!("qemu-{}", std::env::consts::ARCH));
    let emulated = run(qemu.args(["-L", "/"]).arg(built("cabinetd")).args(["replay", "--json"]).arg(&scenario));
    assert!(emulated.stderr.starts_with("warning: the policy ran unconfined: no seccomp"), "{emulated:?}");
    assert_eq!(native.stderr, "");
    assert_eq!(emulated.ok(), native.ok());
}

#[test]
fn the_mocks_socket_answers_bad_lines_with_errors_and_shows_the_gate_toggling() {
    let site = Site::new("");
    let _daemon = site.start();
    let mut mock = site.mock();
    for line in ["on nothing", "pulse coin1", "wait 5", "mock prize = 3", "\u{0}"] {
        assert!(mock.ask(line).unwrap().starts_with("error "), "{line}");
    }
    let mut outputs = site.mock().watch_all();
    assert_eq!(outputs.next_of("power_gate"), "0");
    site.insert_coins(1);
    site.start_game();
    assert_eq!([(); 4].map(|()| outputs.next_of("power_gate")), ["1", "0", "1", "0"]);
    assert_eq!(outputs.find(|(name, text)| name == "display_player" && text.contains('.')).unwrap().1, "00.30");
}

#[test]
fn the_skill_only_build_has_no_policy_in_it_and_still_keeps_a_guarantee() {
    let program = built_skill_only();
    let names_a_policy = |program: &Path| {
        let bytes = fs::read(program).unwrap();
        ["clawfleet_plugin_feedback", "clawfleet_host6policy"]
            .map(|symbol| String::from_utf8_lossy(&bytes).contains(symbol))
    };
    assert_eq!((names_a_policy(&built("cabinetd")), names_a_policy(&program)), ([true; 2], [false; 2]));

    let site = Site::new("[settings]\npayout.policy = \"feedback\"");
    let command = |name: &str| {
        let mut command = Command::new(&program);
        command.args([name, "--config"]).arg(site.config());
        command
    };
    assert!(run(&mut command("check")).failed().contains("this build has no payout control"));
    site.configure("", "[settings]\nguarantee.amount = 200");
    site.install_plugin(&built("libclawfleet_feedback.so"), "skill.so");
    let _daemon = site.spawn(&mut command("run"));
    site.wait_until("the cabinet to be idle", |status| status["state"] == "idle");
    site.insert_coins(2);
    site.play();
    site.play();
    let starts = site.entries().into_iter().filter(|entry| entry["kind"] == "start");
    assert_eq!(
        starts.map(|start| json!([start["basis"], start["strong"]])).collect::<Vec<_>>(),
        [json!(["fixed", false]), json!(["guarantee", true])]
    );
}
