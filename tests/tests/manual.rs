//! The manual hangs together.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_tests::manual::{page, pages};
use clawfleet_tests::{built, repository, run};

/// All that is outside its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(|line| anchor(line.trim_start_matches('#'))).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages().into_iter().chain([repository().join("README.md")]) {
        let text = prose(&page);
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !anchor.is_empty() && !anchors(&file).iter().any(|it| it == anchor) {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links, these are broken: {broken:#?}");
}

#[test]
fn the_index_lists_every_page_and_no_page_has_more_than_2500_words() {
    let (index, docs) = (page("README.md"), repository().join("docs"));
    assert!(pages().len() > 50);
    for path in pages() {
        let name = path.strip_prefix(&docs).unwrap().to_str().unwrap();
        assert!(name == "README.md" || index.contains(&format!("({name})")), "docs/README.md lacks {name}");
        let words = page(name).split_whitespace().count();
        assert!(words <= 2500, "{name} has {words} words; split it");
    }
}

#[test]
fn the_page_of_commands_is_the_help_of_both_programs() {
    const MARKER: &str = "<!-- The rest of this page is generated: UPDATE_DOCS=1 cargo test --test manual -->\n";
    let help = |name| format!("\n## {name}\n\n```text\n{}```\n", run(Command::new(built(name)).arg("--help")).ok());
    let text = page("reference/commands.md");
    let generated = [text.split_once(MARKER).unwrap().0, MARKER, &help("clawfleet"), &help("cabinetd")].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository().join("docs/reference/commands.md"), generated).unwrap();
    } else {
        assert_eq!(text, generated, "docs/reference/commands.md is out of date");
    }
}

/// The manual and the campaigns build one package at a time, which does not compile if the feature reaches only some
/// of the daemon's crates. A build of the whole workspace hides that.
#[test]
fn a_package_that_is_built_alone_has_payout_in_all_of_the_daemons_crates() {
    for package in ["cabinetd", "clawfleet", "clawfleet-lab", "clawfleet-tests"] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["tree", "--locked", "--prefix=none", "--format={lib} {f}", "--package", package]);
        let tree = run(cargo.current_dir(repository())).ok();
        let crates = ["cabinetd ", "clawfleet_core ", "clawfleet_host ", "clawfleet_replay ", "clawfleet_runtime "];
        let lines: Vec<_> = tree.lines().filter(|line| crates.iter().any(|name| line.starts_with(name))).collect();
        assert!(!lines.is_empty() && lines.iter().all(|line| line.contains("payout")), "{package}: {lines:?}");
    }
}
