//! The keys of the config file and of a rule profile. `cabinetd check` lists a table's keys when it meets an unknown one.

use std::fs;

use clawfleet_tests::{Site, built};

use crate::fixture::{self, List};

#[test]
fn every_released_config_key_is_still_known() {
    let (site, mut list) = (Site::new(""), List::new());
    fs::write(site.path("own.toml"), "unknown = 1").unwrap();
    let twin = built("libclawfleet_twin.so").display().to_string();
    for (table, plugin, line) in [
        ("config", "mock", "unknown = 1"),
        ("config metrics", "mock", "metrics.unknown = 1"),
        ("config fleet", "mock", "fleet.unknown = 1"),
        ("config ledger", "mock", "ledger.unknown = 1"),
        ("config log", "mock", "log.unknown = 1"),
        ("config log.format value", "mock", "log.format = 'unknown'"),
        ("config log.level value", "mock", "log.level = 'unknown'"),
        ("config staff", "mock", "staff = [{ unknown = 1 }]"),
        ("rule profile", "mock", "rules = 'own.toml'"),
        ("mock hardware", "mock", "hardware.unknown = 1"),
        ("twin hardware", &twin, "hardware.unknown = 1"),
        ("gpio hardware", "gpio", "hardware.unknown = 1"),
        ("gpio hardware.chips.*", "gpio", "hardware.chips.a.unknown = 1"),
        ("gpio hardware.inputs", "gpio", "hardware.inputs.unknown = 'a:1'"),
        ("gpio hardware.inputs.*", "gpio", "hardware.inputs.coin1.unknown = 1"),
        ("gpio hardware.inputs.*.bias value", "gpio", "hardware.inputs.coin1.bias = 'unknown'"),
        ("gpio hardware.outputs", "gpio", "hardware.outputs.unknown = 'a:1'"),
        ("gpio hardware.outputs.*", "gpio", "hardware.outputs.coil.unknown = 1"),
        ("gpio hardware.motors", "gpio", "hardware.motors.unknown = { bridge = 'two-pwm', in1 = 'a:1', in2 = 'a:2' }"),
        ("gpio hardware.motors.*.bridge value", "gpio", "hardware.motors.x.bridge = 'unknown'"),
        ("gpio hardware.motors.* pwm-dir", "gpio", "hardware.motors.x = { bridge = 'pwm-dir', unknown = 1 }"),
        ("gpio hardware.motors.* two-pwm", "gpio", "hardware.motors.x = { bridge = 'two-pwm', unknown = 1 }"),
        (
            "gpio hardware.motors.* enable-inputs",
            "gpio",
            "hardware.motors.x = { bridge = 'enable-inputs', unknown = 1 }",
        ),
        ("gpio hardware.displays", "gpio", "hardware.displays.unknown = { clk = 'a:1', dio = 'a:2' }"),
        ("gpio hardware.displays.*", "gpio", "hardware.displays.player.unknown = 1"),
    ] {
        fs::write(site.config(), format!("id = 'a'\nhardware.plugin = '{plugin}'\n{line}\n")).unwrap();
        let error = site.cabinetd(&["check"]).failed();
        let (_, known) = error.split_once("`unknown`, expected").unwrap_or_else(|| panic!("{table}: {error}"));
        list.extend(known.split('`').skip(1).step_by(2).map(|key| format!("{table}: {key}")));
    }
    site.configure("rules = 'unknown'", "");
    let error = site.cabinetd(&["check"]).failed();
    let profiles = error.split_once("use one of ").and_then(|(_, rest)| rest.split_once(", or ")).expect(&error).0;
    list.extend(profiles.split(", ").map(|name| format!("config rules value: {name}")));
    fixture::check("config-keys", &list);
}
