//! One cabinet's folder, its config and its daemon.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::{MockSocket, Process, Ran, Watcher, built, run, wait_for};

/// A cabinet called `mall-07`, on a mock with a fast gantry.
#[derive(Debug)]
pub struct Site {
    folder: TempDir,
}

impl Site {
    /// `tables` is the rest of the config, after `[hardware]`. Keys before its first heading go to the mock.
    pub fn new(tables: &str) -> Self {
        let site = Self { folder: tempfile::tempdir().unwrap() };
        site.configure("", tables);
        site
    }

    /// As [`new`](Self::new), with another id.
    pub fn named(id: &str, tables: &str) -> Self {
        let site = Self::new(tables);
        site.edit("mall-07", id);
        site
    }

    /// Writes the config again. `top` is for top-level keys such as `rules`, and may replace `data_dir`.
    pub fn configure(&self, top: &str, tables: &str) {
        let hardware = "[hardware]\nplugin = \"mock\"\nsocket = \"mock.sock\"\ntravel_ms = 200";
        fs::write(self.config(), format!("id = \"mall-07\"\n{top}\n{hardware}\n{tables}\n")).unwrap();
    }

    /// Replaces some text of the config, which must be there.
    pub fn edit(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.config()).unwrap();
        assert!(text.contains(old), "{old:?} is not in {text}");
        fs::write(self.config(), text.replacen(old, new, 1)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn config(&self) -> PathBuf {
        self.path("cabinet.toml")
    }

    /// Copies a file into the plugin folder.
    pub fn install_plugin(&self, file: &Path, name: &str) {
        fs::create_dir_all(self.path("plugins")).unwrap();
        fs::copy(file, self.path("plugins").join(name)).unwrap();
    }

    /// `cabinetd ARGS --config FILE`, not yet run.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(built("cabinetd"));
        command.args(args).arg("--config").arg(self.config());
        command
    }

    #[track_caller]
    pub fn cabinetd(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    /// Starts the daemon, and waits until it is idle.
    #[track_caller]
    pub fn start(&self) -> Daemon {
        let mut daemon = self.spawn(&mut self.command(&["run"]));
        wait_for("the cabinet to be idle", || {
            assert_eq!(daemon.process.0.try_wait().unwrap(), None, "the daemon ended");
            self.try_status().filter(|status| status["state"] == "idle")
        });
        daemon
    }

    /// Starts a daemon with a command of the caller's, and does not wait.
    pub fn spawn(&self, command: &mut Command) -> Daemon {
        Daemon::spawn(command)
    }

    /// Asks at the daemon's socket, which is quicker than running `cabinetd status`.
    pub fn try_status(&self) -> Option<Value> {
        let mut stream = UnixStream::connect(self.path("control.sock")).ok()?;
        stream.write_all(b"\"status\"\n").ok()?;
        let line = BufReader::new(stream).lines().next()?.ok()?;
        serde_json::from_str::<Value>(&line).ok()?.get("Ok").cloned()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.wait_until("any status", |_| true)
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || self.try_status().filter(&holds))
    }

    #[track_caller]
    pub fn mock(&self) -> MockSocket {
        MockSocket::connect(&self.path("mock.sock"))
    }

    #[track_caller]
    pub fn watch(&self) -> Watcher {
        self.mock().watch()
    }

    /// Puts in coins, and waits until they are in the totals.
    #[track_caller]
    pub fn insert_coins(&self, count: u64) {
        self.mock().step(&format!("pulse coin1 20 30 {count}"));
        self.sync();
    }

    /// Waits until everything that has happened so far is durable.
    pub fn sync(&self) {
        let mut stream = UnixStream::connect(self.path("control.sock")).unwrap();
        // Like every request, one that changes nothing is answered only when the entries before it are durable.
        stream.write_all(b"{\"service\":{\"action\":{\"clear\":\"edges_lost\"}}}\n").unwrap();
        let answer = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(answer.starts_with("{\"Ok\""), "{answer}");
    }

    /// Starts a game, steers away from home, and leaves it aiming.
    #[track_caller]
    pub fn start_game(&self) {
        self.wait_until("the cabinet to be idle", |status| status["state"] == "idle");
        let mut mock = self.mock();
        mock.step("pulse right 20 10");
        self.wait_until("the game to start", |status| status["state"] == "aim");
        mock.step("pulse right 100 10");
    }

    /// Plays one game, and returns the status after it.
    #[track_caller]
    pub fn play(&self) -> Value {
        let plays = self.status()["totals"]["plays"].as_u64().unwrap();
        self.start_game();
        self.mock().step("pulse grab 20 10");
        self.wait_until("the game to end", |status| status["totals"]["plays"] == plays + 1)
    }

    /// The ledger's entries, as `cabinetd ledger export` gives them.
    #[track_caller]
    pub fn entries(&self) -> Vec<Value> {
        self.cabinetd(&["ledger", "export"]).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Everything in the folder, with each file's bytes.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut found, mut folders) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
                folders.extend(path.is_dir().then(|| path.clone()));
                found.insert(path.clone(), if path.is_file() { fs::read(path).unwrap() } else { Vec::new() });
            }
        }
        found
    }
}

/// Dropping it is SIGKILL. If its test is failing, its log is printed.
#[derive(Debug)]
pub struct Daemon {
    pub process: Process,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    pub fn spawn(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let stderr = File::options().append(true).open(&log).unwrap();
        Self { process: Process::spawn(command.stdin(Stdio::null()).stderr(stderr)), log }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.signal(Signal::TERM);
        self.process.wait()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the daemon's log\n{}", self.log());
        }
    }
}
