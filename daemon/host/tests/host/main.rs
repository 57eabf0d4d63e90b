//! The host, with real plugin files and real child processes.
//!
//! - `loading`: finding and refusing files. `running`: children, faults and swaps. `golden`: bundled answers.
//! - `released`: plugins that are built against the released header.

#![allow(clippy::unwrap_used, reason = "clippy does not know these for tests, since they have their own harness")]

mod golden;
mod loading;
mod released;
mod running;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clawfleet_host::{Catalog, Policies};
use clawfleet_plugin::policy::{Context, Grip};
use clawfleet_protocol::event::PolicyId;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Payout;
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Lists a module's tests.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($name), $name)),*];
    };
}
use tests;

fn main() -> ExitCode {
    clawfleet_host::run_if_policy_child();
    running::run_if_parent();
    let tests = [golden::TESTS, loading::TESTS, released::TESTS, running::TESTS].concat().into_iter();
    let trials = tests.map(|(name, test)| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// A plugin folder, with a folder for kept copies inside it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Copies one of this workspace's plugins, in place, as `cp` does.
    fn install(&self, plugin: &str, name: &str) -> PathBuf {
        let built = std::env::current_exe().unwrap().with_file_name(format!("libclawfleet_{plugin}.so"));
        std::fs::copy(built, self.path(name)).unwrap();
        self.path(name)
    }

    fn compile(&self, source: &str, name: &str, options: &[&str]) -> PathBuf {
        let status = Command::new("cc")
            .args(["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-shared", "-fPIC", "-O2"])
            .args(["-I", "sdk/plugin/include", source, "-o"])
            .arg(self.path(name))
            .args(options)
            .current_dir(ROOT)
            .status()
            .expect("cc is installed");
        assert!(status.success());
        self.path(name)
    }

    fn catalog(&self) -> Catalog {
        Catalog::new(vec![self.0.path().to_owned()], &[])
    }

    fn policies(&self) -> Policies {
        Policies::new(self.catalog(), Some(self.path("kept")))
    }
}

/// A policy that has been prepared.
struct InForce(PolicyId, Payout);

impl InForce {
    fn prepare(policies: &mut Policies, payout: Value) -> Result<Self, String> {
        let payout = serde_json::from_value(payout).unwrap();
        Ok(Self(policies.prepare(&payout, Amount(100))?.policy.id, payout))
    }

    fn decide(&self, policies: &mut Policies) -> Result<Grip, String> {
        policies.decide(&self.0, &self.1, &[], &Context::EXAMPLE)
    }
}

const STRONG: Result<Grip, String> = Ok(Context::EXAMPLE.strong);
const WEAK: Result<Grip, String> = Ok(Context::EXAMPLE.weak);

#[track_caller]
fn assert_says(error: impl ToString, words: &str) {
    let error = error.to_string();
    assert!(error.contains(words), "{error:?} lacks {words:?}");
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}
