//! The first and only process of the guest that `tests/kernel/run` boots: it runs each test on a fresh board.
//!
//! The guest's time says nothing about a Pi's, so tests wait for things to happen and assert on no timing.
//!
//! - `board`: the simulated chips, and the harness of `deploy/wiring` that connects them.
//! - `trace`: the kernel's own record of every write to a line or a PWM channel.
//! - `gantry`: motors and limit switches that follow the outputs.
//! - `plugin`, `daemon`: tests of the `gpio` plugin alone, and of `cabinetd` with it.
//! - `pca9685`: tests of the period that a PCA9685's channels share.
//! - `systemd`: tests of the Debian packages, for which `tests/packages/systemd` runs this program as a service.

// This whole program is a test.
#![allow(clippy::unwrap_used)]

mod board;
mod daemon;
mod gantry;
mod pca9685;
mod plugin;
mod systemd;
mod trace;

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use rustix::mount::{MountFlags, mount};
use rustix::system::{RebootCommand, reboot};

/// Lists test functions with their names.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
    ($argument:ty; $($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn($argument))] = &[$((stringify!($test), $test)),*];
    };
}
use tests;

fn main() -> ExitCode {
    let argument = std::env::args().nth(1).unwrap_or_default();
    let is_first = std::process::id() == 1;
    if !is_first && !board::read("/proc/cmdline").contains("rdinit=/bin/guest-init") {
        eprintln!("this loads kernel modules and reboots, so it runs only in the guest; use tests/kernel/run");
        return ExitCode::FAILURE;
    }
    let verdicts = match argument.as_str() {
        "--disk" => systemd::boot(),
        "--packages" => test_packages(),
        filter => test_kernel(filter),
    };
    let passed = verdicts.iter().filter(|ok| **ok).count();
    let failed = verdicts.len() - passed;
    println!("guest tests: {}; {passed} passed, {failed} failed", word(failed == 0 && passed > 0));
    rustix::termios::tcdrain(std::io::stdout()).unwrap();
    // QEMU ends at a restart. A kernel that build-guest has compiled lacks ACPI, and so cannot power off.
    reboot(RebootCommand::Restart).unwrap();
    ExitCode::SUCCESS
}

fn test_kernel(filter: &str) -> Vec<bool> {
    mount_kind("proc", "/proc");
    mount_kind("sysfs", "/sys");
    mount_kind("devtmpfs", "/dev");
    mount_kind("debugfs", "/sys/kernel/debug");
    mount_kind("tracefs", "/sys/kernel/tracing");
    println!("Linux {}", rustix::system::uname().release().to_string_lossy());
    load_drivers();
    let tests =
        plugin::TESTS.iter().chain(pca9685::TESTS).chain(daemon::TESTS).filter(|(name, _)| name.contains(filter));
    tests.map(|(name, test)| passes(name, test)).collect()
}

/// Ends at the first failure, and shows the journal.
fn test_packages() -> Vec<bool> {
    load_drivers();
    // Its chips cannot be taken away while a daemon has them.
    let route = &*Box::leak(Box::new(systemd::Route::new()));
    let passed = systemd::TESTS.iter().take_while(|(name, test)| passes(name, || test(route))).count();
    if passed < systemd::TESTS.len() {
        Command::new("journalctl").args(["--no-pager", "--lines=80", "--output=short-monotonic"]).status().unwrap();
    }
    (0..systemd::TESTS.len()).map(|index| index < passed).collect()
}

fn load_drivers() {
    // A kernel that build-guest has compiled has these drivers built in.
    if !std::path::Path::new("/sys/bus/platform/drivers/gpio-sim").exists() {
        for module in ["configfs", "irq_sim", "gpio-sim", "pwm-pca9685", "pinctrl-mcp23s08", "pinctrl-mcp23s08_i2c"] {
            board::load_module(module, "");
        }
    }
    mount_kind("configfs", "/config");
}

fn mount_kind(kind: &str, path: &str) {
    std::fs::create_dir_all(path).unwrap();
    mount(kind, path, kind, MountFlags::empty(), None).unwrap();
}

fn passes(name: &str, test: impl FnOnce() + Send) -> bool {
    let ok = std::thread::scope(|scope| scope.spawn(test).join().is_ok());
    println!("test {name} ... {}", word(ok));
    ok
}

fn word(ok: bool) -> &'static str {
    if ok { "ok" } else { "FAILED" }
}

/// Waits for something that is due at once, for far longer than it needs.
#[track_caller]
fn wait_until(what: &str, done: impl FnMut() -> bool) {
    wait_within(Duration::from_secs(20), what, done);
}

#[track_caller]
fn wait_within(limit: Duration, what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < limit, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
