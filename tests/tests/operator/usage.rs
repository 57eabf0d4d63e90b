//! What needs no hub.

use std::process::Command;

use clawfleet_tests::{built, free_port, manual, run};

use crate::holds;

fn clawfleet(line: &str) -> Command {
    let mut command = Command::new(built("clawfleet"));
    command.args(line.split(' ')).env("CLAWFLEET_TOKEN", "cf_secret");
    command.env("CLAWFLEET_HUB", format!("http://127.0.0.1:{}", free_port()));
    command
}

#[test]
fn every_command_has_a_help_that_hides_the_token_and_a_place_in_the_manual_and_the_completions() {
    let (help, script) = (run(&mut clawfleet("--help")).ok(), run(&mut clawfleet("completions fish")).ok());
    let written = manual::pages().into_iter().filter(|page| !page.ends_with("reference/commands.md"));
    let manual: String = written.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let names = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| name.starts_with(char::is_alphabetic)).collect();
    assert!(names.len() > 35, "{help}");
    for name in names {
        assert!(!run(&mut clawfleet(&format!("{name} --help"))).ok().contains("cf_secret"), "{name}");
        assert!(script.contains(&format!("-a \"{name}\"")), "{name} is not completed");
        let is_named = [format!("`{name}"), format!("clawfleet {name}")].iter().any(|text| manual.contains(text));
        assert!(is_named, "{name} is not in docs/");
    }
}

#[test]
fn bad_usage_exits_2_and_says_what_to_type() {
    for (line, expected) in [
        ("set mall-07 pricing.price=1.50", "whole number of minor units"),
        ("set mall-07 pricing.price = 150", "KEY=VALUE"),
        ("set mall-07", "KEY=VALUE"),
        ("set zone:north game.seconds=20", "use fleet, site:NAME, tag:NAME or a cabinet"),
        ("edit mall-07", "--name"),
        ("rollout start fleet game.seconds=20 --soak soon", "90s, 10m, 2h or 7d"),
        ("rollout start fleet game.seconds=20 --max-win-rate nan", "from 0 to 1"),
        ("commands review 1", "--resend"),
        ("commands --cabinet mall-07 cancel 1", "cancel"),
        ("token add ann --role boss", "viewer, technician, manager or admin"),
    ] {
        let ran = run(&mut clawfleet(line));
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{line}");
        holds(&ran.stderr, expected);
    }
    holds(&run(clawfleet("cabinets").env_remove("CLAWFLEET_TOKEN")).failed(), "set CLAWFLEET_TOKEN");
}

#[test]
fn only_real_commands_are_offered_for_a_typo_and_in_completions() {
    let typo = run(&mut clawfleet("cabinet")).stderr;
    assert!(typo.contains("'cabinets'") && !typo.contains("demo-cabinet"), "{typo}");
    assert!(!run(&mut clawfleet("completions bash")).ok().contains("demo-cabinet"));
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = clawfleet("completions bash").stdout(writer).output().unwrap();
    assert_eq!((closed.status.code(), closed.stderr.len()), (Some(0), 0));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(clawfleet("completions bash").stdout(full).output().unwrap().status.code(), Some(1));
}
