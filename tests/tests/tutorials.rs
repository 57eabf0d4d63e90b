//! The commands of the manual's three tutorials and of its C example, as a reader runs them.
//!
//! The blocks in the language `console` only build the programs and put them on the path, so they are left out.

#![allow(clippy::unwrap_used, reason = "a panic in a helper is its test failing")]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clawfleet_tests::manual::{blocks, code, page};
use clawfleet_tests::{Process, Site, built, repository, wait_for};
use rustix::process::{Pid, Signal, kill_process_group};

fn path_with_programs() -> String {
    format!("{}:{}", built("cabinetd").parent().unwrap().display(), std::env::var("PATH").unwrap())
}

/// A shell that keeps its folder and its variables from one block of commands to the next.
struct Terminal {
    shell: Process,
    screen: PathBuf,
}

impl Terminal {
    const PROMPT: &str = "<prompt>";

    fn open(home: &Path, name: &str) -> Self {
        let (screen, mut bash) = (home.join(name), Command::new("bash"));
        let file = File::options().create(true).append(true).open(&screen).unwrap();
        bash.current_dir(home).env("HOME", home).env("TMPDIR", home).env("PATH", path_with_programs());
        bash.process_group(0).stdin(Stdio::piped()).stdout(file.try_clone().unwrap()).stderr(file);
        Self { shell: Process::spawn(&mut bash), screen }
    }

    /// Clears the screen, and does not wait for the commands to end.
    fn start(&mut self, commands: &str) {
        File::create(&self.screen).unwrap();
        writeln!(self.shell.0.stdin.as_ref().unwrap(), "{commands}\necho '{}'", Self::PROMPT).unwrap();
    }

    fn wait_for(&self, text: &str) -> String {
        wait_for(text, || fs::read_to_string(&self.screen).ok().filter(|screen| screen.contains(text)))
    }

    fn run(&mut self, commands: &str) -> String {
        self.start(commands);
        self.wait_for(Self::PROMPT)
    }

    fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.shell.0), Signal::INT).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.shell.0), Signal::KILL);
    }
}

/// Whether the screen has these lines, in this order. Columns may have other widths, and `…` stands for any text.
fn shows(screen: &str, expected: &str) -> bool {
    let squeeze = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let screen = squeeze(screen);
    let mut parts = expected.split(['\n', '…']).map(squeeze);
    parts.try_fold(screen.as_str(), |rest, part| Some(rest.split_once(&part)?.1)).is_some()
}

/// Runs each block of commands, and checks the output that the page shows after it. Returns how many outputs it checked.
fn follow(terminal: &mut Terminal, steps: &str) -> usize {
    let (mut commands, mut screen, mut checked) = ("", String::new(), 0);
    for (language, block) in blocks(steps) {
        match language {
            "sh" => (commands, screen) = (block, terminal.run(block)),
            // The page tells its reader to ask for the status again until it has changed.
            "text" if commands == "cabinetd status\n" => {
                wait_for(block, || shows(&terminal.run(commands), block).then_some(()));
            }
            "text" => assert!(shows(&screen, block), "{commands}\nshould show\n{block}\nbut shows\n{screen}"),
            _ => {}
        }
        checked += usize::from(language == "text");
    }
    checked
}

/// Splits a tutorial into its first step, which runs in the first terminal, and the steps for the second terminal.
fn first_step_and_the_rest(tutorial: &str) -> (&str, &str) {
    tutorial.split_once("\n## 2. ").unwrap()
}

#[test]
fn the_operators_tutorial_changes_a_price_and_reads_a_report() {
    let (home, tutorial) = (home(), page("operator/tutorial.md"));
    let [mut first, mut second] = ["first", "second"].map(|name| Terminal::open(home.path(), name));
    let (start, rest) = first_step_and_the_rest(&tutorial);
    let (steps, stop) = rest.split_once("Stop the demo\n").unwrap();
    first.start(&code(start, "sh"));
    let welcome = first.wait_for("game 1");
    assert!(shows(&welcome, &code(start, "text")), "{welcome}");
    second.run(&Vec::from_iter(welcome.lines().filter(|line| line.starts_with("  export "))).join("\n"));
    assert!(follow(&mut second, steps) >= 4);
    first.press_ctrl_c();
    let end = first.wait_for("Games played");
    assert!(shows(&end, &code(stop, "text")) && !end.contains("DIFFER"), "{end}");
}

#[test]
fn the_technicians_tutorial_plays_a_game_and_repairs_a_fault() {
    let (home, tutorial) = (home(), page("technician/tutorial.md"));
    let [mut first, mut second] = ["first", "second"].map(|name| Terminal::open(home.path(), name));
    let (start, steps) = first_step_and_the_rest(&tutorial);
    first.start(&code(start, "sh"));
    wait_for("the daemon to start", || shows(&first.wait_for(""), &code(start, "text")).then_some(()));
    assert!(follow(&mut second, steps) >= 6);
}

/// Runs commands from the docs, in a home folder that holds this checkout. It waits as long as a cold build takes.
fn shell(home: &Path, folder: &Path, script: &str) -> String {
    let script = script.replace("~/clawfleet", &home.join("clawfleet").to_string_lossy());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(folder).env("PATH", path_with_programs()).env("CARGO_NET_OFFLINE", "true");
    let output = shell.env_remove("CARGO_TARGET_DIR").env_remove("CABINETD_CONFIG").output().unwrap();
    assert!(output.status.success(), "{script}\n{output:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn home() -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository(), home.path().join("clawfleet")).unwrap();
    home
}

#[test]
fn the_template_and_the_tutorial_build_outside_the_workspace_and_play_in_a_cabinet() {
    let home = home();
    let (home, folder) = (home.path(), home.path().join("rising"));
    let tutorial = page("developer/tutorial.md");
    let commands = code(&tutorial, "sh");
    // The debug profile shares its dependencies with `cargo test`, which saves a second cold build.
    let commands = commands.replace(" --release", "").replace("release/", "debug/");
    let (setup, rest) = commands.split_once("\n\n").unwrap();
    let (build, play) = rest.split_once("\n\n").unwrap();
    shell(home, home, setup);
    // The workspace's versions of the SDK's dependencies are at hand, and their build is kept between runs.
    fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    fs::create_dir_all(&target).unwrap();
    std::os::unix::fs::symlink(target, folder.join("target")).unwrap();
    assert!(shell(home, &folder, "cargo test").contains("2 passed"));

    fs::write(folder.join("src/lib.rs"), code(&tutorial, "rust")).unwrap();
    let printed = shell(home, &folder, build);
    assert!(printed.contains("2 passed") && printed.ends_with("rising 0.1.0 conforms\n"), "{printed}");

    let config = code(&tutorial, "toml");
    fs::write(folder.join("cabinet.toml"), &config).unwrap();
    let printed = shell(home, &folder, play);
    assert!(printed.contains("strong (35/35/35 V) by rising") && printed.contains("a prize is won"), "{printed}");

    let settings = &config[config.find("[settings]").unwrap()..];
    let site = Site::new(&settings.replace("start = 5", "start = 100"));
    site.install_plugin(&folder.join("target/debug/librising.so"), "librising.so");
    let _daemon = site.start();
    site.insert_coins(1);
    assert_eq!(site.play()["totals"]["strong_plays"], 1);
    assert!(site.cabinetd(&["notice"]).ok().contains("A strong grip has a chance of 100%"));
    site.cabinetd(&["audit"]).ok();
}

#[test]
fn the_c_example_builds_and_conforms_as_the_docs_say() {
    let home = home();
    let text = page("developer/plugins.md");
    let part = text.split("\n## ").find(|part| part.starts_with("A policy in C")).unwrap();
    assert!(shell(home.path(), home.path(), &code(part, "sh")).ends_with("ladder 1.0.0 conforms\n"));
    let shown = shell(home.path(), home.path(), "cabinetd plugin inspect ladder.so");
    assert!(shown.contains("steps: a whole number from 1 to 200; default 10\n"), "{shown}");
}
