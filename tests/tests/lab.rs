//! `clawfleet sim` and `tune` as an operator runs them, and the unmodified daemon on the twin's plugin file.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use clawfleet_tests::{MockSocket, Process, Ran, Site, built, repository, run, wait_for};
use serde_json::{Value, json};

fn program(name: &str, folder: &Path, args: &str) -> Ran {
    run(Command::new(built(name)).current_dir(folder).args(args.split(' ')))
}

fn clawfleet(args: &str) -> Ran {
    program("clawfleet", Path::new("."), args)
}

fn parsed(ran: Ran) -> Value {
    serde_json::from_str(&ran.ok()).unwrap()
}

#[test]
fn two_settings_are_forecast_side_by_side_and_said_to_be_uncalibrated() {
    let args = "sim --set payout.policy=fixed --strong-hit 1 --weak-hit 0 --plays 2000 --prize-cost 300 --versus payout.games=5";
    let report = parsed(clawfleet(&format!("{args} --json")));
    assert_eq!([&report["plays"], &report["prizes"], &report["win_rate"]], [&json!(2000), &json!(200), &json!(0.1)]);
    assert_eq!((&report["versus"]["payout_percent"], &report["calibrated"]), (&json!(60.0), &json!(false)));
    let text = clawfleet(args).ok();
    let payout: Vec<_> = text.lines().find(|line| line.starts_with("payout")).unwrap().split_whitespace().collect();
    assert!(payout[1] == "30.0%" && payout[5] == "60.0%" && text.contains("UNCALIBRATED"), "{text}");
}

#[test]
fn a_sweep_gives_a_table_and_both_kinds_of_plot() {
    let folder = tempfile::tempdir().unwrap();
    let args = "sim --plays 500 --sweep grip.weak_volts=9..21:6 --plot a.svg --plot a.png";
    let table = program("clawfleet", folder.path(), args).ok();
    assert_eq!(table.lines().skip(1).take(3).map(|line| &line[..2]).collect::<Vec<_>>(), ["9 ", "15", "21"]);
    assert!(table.contains("warning: at 9: even the best simulated player cannot win"), "{table}");
    assert!(fs::read_to_string(folder.path().join("a.svg")).unwrap().contains("Uncalibrated forecast"));
    assert!(fs::read(folder.path().join("a.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn tune_names_the_setting_and_fails_where_no_value_would_do() {
    let args = "tune --set payout.policy=feedback --plays 2000 --prize-cost 600 --strong-hit 0.5 --weak-hit 0";
    assert!(clawfleet(&format!("{args} --payout 30")).ok().starts_with("payout.games=20\n"));
    let error = clawfleet(&format!("{args} --win-rate 0.9")).failed();
    assert!(error.contains("no value of payout.games reaches a win rate of 90.0%; the nearest is"), "{error}");
    let text = clawfleet("tune --vary guarantee.amount --plays 2000 --cost-per-prize 6 --payout 30").ok();
    assert!(text.lines().nth(1).is_some_and(|line| line.starts_with("That is ") && line.ends_with(" USD.")), "{text}");
}

#[test]
fn a_forecast_with_a_bundle_states_its_assumption_and_shows_the_payout_if_all_buy_it() {
    let args = "sim --set payout.policy=fixed --strong-hit 1 --weak-hit 0 --plays 4200 --cost-per-prize 2.50 \
                --set pricing.bundles=[{pay=500,plays=7}]";
    let text = clawfleet(args).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "bonus 700",
        "payout 30.0%",
        "payout if all buy the best bundle 35.0%",
        "ASSUMED: half of the takings buy the best bundle",
        "The best bundle is 7 games for 5.00 USD.",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let folder = tempfile::tempdir().unwrap();
    let table = program("clawfleet", folder.path(), &format!("{args} --sweep payout.games=10,20 --plot a.svg")).ok();
    assert!(["35.0%", "17.5%", "ASSUMED", "2.50 USD"].iter().all(|part| table.contains(part)), "{table}");
    assert!(fs::read_to_string(folder.path().join("a.svg")).unwrap().contains("if all buy the best bundle"));
}

#[test]
fn one_prize_cost_is_enough_and_the_report_says_where_it_came_from() {
    let adaptive = "sim --plays 2000 --set payout.policy=adaptive --set payout.payout_percent=25";
    for (cost, source, said) in [
        ("--cost-per-prize 3.50", "given", "On a cabinet, set payout.prize_cost=350 for 3.50 USD."),
        ("--cost-per-prize 350 --set pricing.currency=JPY", "given", "350 JPY"),
        ("--prize-cost 350", "given", "given on the command line"),
        ("--set payout.prize_cost=350", "policy", "the policy's own"),
        ("--set prize.value=350", "prize_value", "the most valuable prize"),
    ] {
        let report = parsed(clawfleet(&format!("{adaptive} {cost} --json")));
        let found = [&report["prize_cost"], &report["policy_prize_cost"], &report["prize_cost_source"]];
        assert_eq!(found, [&json!(350), &json!(350), &json!(source)], "{cost}");
        let text = clawfleet(&format!("{adaptive} {cost}")).ok();
        assert!(text.contains(said), "{cost}: {text}");
    }
    let versus = |args: &str| parsed(clawfleet(&format!("{adaptive} {args} --json")))["versus"].take();
    assert_eq!(versus("--set prize.value=350 --versus prize.value=700")["policy_prize_cost"], 700);
    assert_eq!(versus("--set payout.prize_cost=350 --versus payout.policy=fixed")["prize_cost"], 350);
    let both = clawfleet(&format!("{adaptive} --set payout.prize_cost=350 --cost-per-prize 7")).ok();
    assert!(both.contains("7.00 USD") && both.contains("its own prize cost of 3.50 USD"), "{both}");

    let tuned = clawfleet("tune --plays 5000 --set payout.policy=adaptive --cost-per-prize 3.50 --payout 25").ok();
    assert!(tuned.starts_with("payout.payout_percent=2"), "{tuned}");
}

#[test]
fn a_question_that_makes_no_sense_is_refused_with_the_cause() {
    for (args, error) in [
        ("sim --set grip.weak_vots=9", "did you mean grip.weak_volts?"),
        ("sim --set payout.policy=adaptive", "set either payout.win_rate"),
        ("sim --set twin.claw.friction=1", "add --model physics"),
        ("sim --model physics --set twin.prizes.mass_g=0", "mass_g is 0; use 5 to 3000"),
        ("sim --model physics --twin ../plugins/hardware/twin/co-op.toml", "needs a cabinet with one claw"),
        ("sim --sweep grip.weak_volts=30..50:10", "--sweep: grip.weak_volts is 50"),
        ("sim --ledger Cargo.toml", "Cargo.toml:1: this is not a ledger entry"),
        ("tune --payout 30", "needs the cost of a prize, and none is set; give --cost-per-prize"),
        ("sim --set payout.policy=adaptive --set payout.payout_percent=30", "give --cost-per-prize"),
        (
            "sim --set payout.policy=adaptive --set payout.payout_percent=30 --prize-cost 3",
            "a game costs 1.00 USD and a prize 0.03 USD",
        ),
        ("sim --cost-per-prize 3.505", "--cost-per-prize: \"3.505\" is not an amount of USD"),
        ("sim --cost-per-prize 0", "a prize cannot cost 0.00 USD"),
        ("tune --payout 30 --cost-per-prize 3 --set pricing.free_play=true", "free play has no takings"),
        ("tune --win-rate 0.2 --weak-hit 0.1 --strong-hit 0.1 --plays 100", "apply at any voltage"),
    ] {
        let found = clawfleet(args).failed();
        assert!(found.contains(error), "{args}: {found}");
    }
    for args in ["sim --prize-cost 3.50", "sim --prize-cost 350 --cost-per-prize 3.50"] {
        let refused = clawfleet(args);
        assert!(refused.code == Some(2) && refused.stderr.contains("--cost-per-prize"), "{refused:?}");
    }
}

#[test]
fn the_daemon_plays_a_game_on_the_twins_plugin_file_and_the_lab_reads_its_ledger() {
    let folder = tempfile::tempdir().unwrap();
    let cabinetd = |args: &str| program("cabinetd", folder.path(), &format!("{args} --config cabinet.toml"));
    let configure = |plugin: &str| {
        // A loaded machine runs the twin slow, and that must not pass for a stalled motor.
        let settings =
            "payout.policy = \"skill\"\npayout.hold = \"strong\"\nmotion.timeout_ms = 60000\ngame.watch_ms = 1000";
        let hardware = format!("plugin = {plugin:?}\nsocket = \"twin.sock\"\nfile = \"twin.toml\"");
        let config = format!("id = \"twin\"\n[hardware]\n{hardware}\n[settings]\n{settings}");
        fs::write(folder.path().join("cabinet.toml"), config).unwrap();
    };
    fs::write(folder.path().join("twin.toml"), "cabinet.height_mm = 570\n[[prizes]]\n").unwrap();
    configure("twin");
    assert!(cabinetd("check").failed().contains("there is no hardware plugin named \"twin\""));

    configure(built("libclawfleet_twin.so").to_str().unwrap());
    let mut daemon = Command::new(built("cabinetd"));
    let _daemon =
        Process::spawn(daemon.args(["run", "--config"]).arg(folder.path().join("cabinet.toml")).stderr(Stdio::null()));
    let status = || serde_json::from_str::<Value>(&cabinetd("status --json").stdout).unwrap_or_default();
    wait_for("the cabinet to be idle", || (status()["state"] == "idle").then_some(()));
    let mut socket = BufReader::new(UnixStream::connect(folder.path().join("twin.sock")).unwrap());
    let mut ask = |step: &str| {
        writeln!(socket.get_mut(), "{step}").unwrap();
        socket.by_ref().lines().next().unwrap().unwrap()
    };
    assert_eq!(ask("pulse coin1 50 50"), "ok");
    wait_for("the credit", || (status()["credits"] == 1).then_some(()));
    assert_eq!(ask("play expert"), "ok");
    let frame = wait_for("the twin to rest", || {
        serde_json::from_str::<Value>(&ask("frame")).ok().filter(|frame| frame["moving"] == false)
    });
    let totals = wait_for("the game's end", || Some(status()["totals"].clone()).filter(|totals| totals["plays"] == 1));
    assert_eq!((&frame["counts"]["closings"], &frame["counts"]["delivered"]), (&json!(1), &totals["prizes"]));

    fs::write(folder.path().join("ledger.jsonl"), cabinetd("ledger export").ok().replace('\n', "\r\n")).unwrap();
    let report = parsed(program("clawfleet", folder.path(), "sim --ledger ledger.jsonl --plays 10 --json"));
    assert_eq!((&report["hit_rates"][0]["games"], &report["strong_plays"]), (&json!(1), &json!(10)));
    assert_eq!((&report["calibrated"], &report["interval"]), (&json!(false), &json!("prediction")));
}

#[test]
fn a_match_gives_its_scores_as_json_and_as_text_and_names_a_bad_option() {
    let report =
        parsed(clawfleet("match --mode co-op --players expert,expert --mechanism arm --rounds 1 --seed 1 --json"));
    assert_eq!((&report["scores"], &report["games"]), (&json!([5, 5]), &json!([1, 1])));
    assert!(clawfleet("match --players none,none --rounds 1").ok().ends_with("The match is a draw.\n"));
    for (args, error) in [
        ("--players expert", "give two"),
        ("--players expert,pro", "no player \"pro\""),
        ("--volts 35,60", "strong_volts is 60"),
        ("--rounds 0", "not in 1..=10000"),
    ] {
        let refused = clawfleet(&format!("match {args}"));
        assert!(refused.code != Some(0) && refused.stderr.contains(error), "{refused:?}");
    }
}

#[test]
fn two_unmodified_daemons_share_one_world_and_the_second_leaves_no_motor_running_when_it_dies() {
    let tables = "[settings]\npayout.policy = \"skill\"\npayout.hold = \"strong\"\nmotion.timeout_ms = 60000\ngame.watch_ms = 1000";
    let (sites, plugin) = (["left", "right"].map(|id| Site::named(id, tables)), built("libclawfleet_twin.so"));
    let (file, socket) = (repository().join("plugins/hardware/twin/co-op.toml"), sites[0].path("second.sock"));
    let keys =
        [format!("socket = \"mock.sock\"\nsecond_socket = {socket:?}\nfile = {file:?}"), format!("join = {socket:?}")];
    for (site, keys) in sites.iter().zip(keys) {
        site.edit(
            "plugin = \"mock\"\nsocket = \"mock.sock\"\ntravel_ms = 200",
            &format!("plugin = {plugin:?}\n{keys}"),
        );
    }
    let alone = sites[1].cabinetd(&["run"]).failed();
    assert!(alone.contains("that the other daemon is running"), "{alone}");
    let (_first, second) = (sites[0].start(), sites[1].start());
    let sockets = [sites[0].path("mock.sock"), socket];
    for (socket, refusal) in sockets.iter().zip(["join the second_socket", "already joined"]) {
        let third = Site::new("");
        third.edit(
            "plugin = \"mock\"\nsocket = \"mock.sock\"\ntravel_ms = 200",
            &format!("plugin = {plugin:?}\njoin = {socket:?}"),
        );
        assert!(third.cabinetd(&["run"]).failed().contains(refusal));
    }
    let ask = |claw: usize, step: &str| MockSocket::connect(&sockets[claw]).ask(step).unwrap();
    let frame = || serde_json::from_str::<Value>(&ask(0, "frame")).unwrap();
    assert!(ask(0, "drive coil 1").starts_with("error"));

    for (claw, site) in sites.iter().enumerate() {
        assert_eq!(ask(claw, "pulse coin1 60 60"), "ok");
        site.wait_until("the credit", |status| status["credits"] == 1);
    }
    assert_eq!([ask(0, "play expert"), ask(1, "play expert")], ["ok"; 2]);
    let last = wait_for("the twin to rest", || Some(frame()).filter(|frame| frame["moving"] == false));
    for (site, counts) in sites.iter().zip([&last["counts"], &last["other"]["counts"]]) {
        let totals =
            site.wait_until("the game's end", |it| it["totals"]["plays"] == 1 && it["state"] == "idle")["totals"]
                .clone();
        assert_eq!(
            (&counts["closings"], &counts["delivered"], &totals["cash"]),
            (&json!(1), &totals["prizes"], &json!(100))
        );
    }

    assert_eq!(ask(1, "pulse coin1 60 60"), "ok");
    sites[1].wait_until("the credit", |status| status["credits"] == 1);
    assert_eq!(ask(1, "on back"), "ok");
    wait_for("the second claw's power", || (frame()["other"]["powered"] == true).then_some(()));
    drop(second);
    wait_for("its power to end", || (frame()["other"]["powered"] == false).then_some(()));
    assert_eq!(sites[0].status()["state"], "idle");
}
