use clawfleet_plugin::hardware::{Setup, Wiring};

use super::*;
use crate::chips::ChipList;

const PI4: &str = include_str!("../../../../../deploy/wiring/pi4.toml");
const PI5: &str = include_str!("../../../../../deploy/wiring/pi5.toml");

fn chip(label: &str, device: &str, lines: u32) -> Chip {
    let (path, is_expander) = (format!("/{label}/{device}").into(), device.starts_with("1-"));
    Chip { path, label: label.into(), device: device.into(), is_expander, lines, taken: BTreeMap::new() }
}

fn machine(gpio: Chip, pwm: Chip) -> Chips {
    let chip_list = |chips| ChipList { chips, unreadable: None };
    Chips {
        gpio: chip_list(vec![gpio, chip("mcp23017", "1-0020", 16), chip("1-0040", "1-0040", 16)]),
        pwm: chip_list(vec![pwm, chip("pca9685", "1-0040", 16)]),
    }
}

fn pi4() -> Chips {
    machine(chip("pinctrl-bcm2711", "fe200000.gpio", 58), chip("", "fe20c000.pwm", 2))
}

fn pi5() -> Chips {
    machine(chip("pinctrl-rp1", "1f000d0000.gpio", 54), chip("", "1f00098000.pwm", 4))
}

/// A shipped config with changes, each `table.key = value`, or `table.key` to remove it.
fn config(file: &str, changes: &[&str]) -> Result<Config, String> {
    let mut config = toml::from_str::<serde_json::Value>(file).unwrap()["hardware"].take();
    config.as_object_mut().unwrap().remove("plugin");
    for change in changes {
        let (table, line) = change.split_once('.').unwrap();
        let table = config[table].as_object_mut().unwrap();
        match toml::from_str::<serde_json::Map<_, _>>(line) {
            Ok(entry) => table.extend(entry),
            Err(_) => drop(table.remove(line).unwrap()),
        }
    }
    Setup { config, base_dir: "/".into() }.parse()
}

fn check(file: &str, changes: &[&str], chips: &Chips) -> Result<Wiring, String> {
    let config = config(file, changes)?;
    Plan::new(&config, chips)?.require_complete().map(|()| config.wiring())
}

#[track_caller]
fn assert_refused(changes: &[&str], expected: &str) {
    let error = check(PI4, changes, &pi4()).unwrap_err();
    assert!(error.contains(expected), "{changes:?}: {error}");
}

#[test]
fn the_shipped_configs_wire_every_signal() {
    assert_eq!(check(PI4, &[], &pi4()), Ok(Wiring::full()));
    assert_eq!(check(PI5, &[], &pi5()), Ok(Wiring::full()));
}

#[test]
fn the_shipped_configs_share_one_harness() {
    let wires = |file: &'static str| file.split_once("[hardware.inputs]").unwrap().1;
    assert_eq!(wires(PI4), wires(PI5));
}

#[test]
fn optional_signals_may_be_left_out() {
    let wiring = check(PI4, &["inputs.tilt", "outputs.lamp", "displays.service"], &pi4()).unwrap();
    assert!(!wiring.inputs.contains(Input::Tilt) && !wiring.outputs.contains(Output::Lamp));
    assert_eq!(wiring.displays.iter().count(), 1);
}

#[test]
fn a_pin_used_twice_is_refused_with_both_its_uses() {
    assert_refused(
        &["inputs.coin2 = 'pi:17'"],
        "hardware.inputs.coin2 (pi:17): this pin is used twice; it is also hardware.inputs.coin1",
    );
    assert_refused(&["inputs.tilt = 'pi:12'"], "it is also hardware.outputs.coil");
    assert_refused(&["inputs.tilt = 'pi:5'"], "it is also hardware.inputs.tilt");
    assert_refused(&["outputs.lamp = 'pca:0'"], "used twice");
    assert_refused(&["inputs.tilt = 'pi:3'"], "it is also the I2C bus of mcp");
}

#[test]
fn a_chip_cannot_be_used_twice_under_two_names() {
    assert_refused(&["chips.second = { gpio = 'mcp23017' }"], "is the same chip as mcp");
    assert_refused(&["chips.spare = { gpio = '1-0040' }"], "is the same chip as pca");
    assert_refused(&["chips.own = { pwm = 'fe20c000.pwm' }"], "in the same entry as its `gpio`");
}

#[test]
fn gpio_12_and_18_are_one_pwm_channel_on_a_pi_4_but_not_on_a_pi_5() {
    let changes = ["inputs.coin2", "motors.x = { bridge = 'pwm-dir', pwm = 'pi:18', dir = 'pi:27' }"];
    assert_refused(&changes, "shares one PWM channel with hardware.outputs.coil (pi:12)");
    let (config, chips) = (config(PI5, &changes).unwrap(), pi5());
    let plan = Plan::new(&config, &chips).unwrap();
    let lead = plan.leads.iter().find(|lead| lead.key == "motors.x.pwm").unwrap();
    assert!(matches!(lead.port, Some(Port::Pwm { channel: 2, .. })), "{lead:?}");
}

#[test]
fn no_wire_of_a_power_output_may_be_on_a_pin_that_boots_high() {
    for pin in (0..=8).chain([14, 15]) {
        assert_refused(&[&format!("outputs.power_gate = 'pi:{pin}'")], "boots high, and must not switch power");
        let motor = format!("motors.z = {{ bridge = 'pwm-dir', pwm = 'pca:4', dir = 'pi:{pin}' }}");
        assert_refused(&[&motor], "boots high, and must not switch power");
    }
    assert!(check(PI5, &["outputs.coil = 'pi:14'"], &pi5()).unwrap_err().contains("boots high"));
    assert!(check(PI4, &["outputs.lamp = 'pi:14'"], &pi4()).is_ok());
}

#[test]
fn an_undriven_inhibit_must_inhibit() {
    assert_refused(&["outputs.coin_inhibit = { pin = 'pi:13', active_low = false }"], "an undriven line must inhibit");
    assert_refused(&["outputs.coin_inhibit = 'pi:14'"], "would swallow coins");
}

#[test]
fn an_active_low_power_output_needs_the_gate() {
    let coil = "outputs.coil = { pin = 'pi:12', active_low = true }";
    assert!(check(PI4, &[coil], &pi4()).is_ok());
    assert_refused(&[coil, "outputs.power_gate"], "is on while the Pi boots");
}

#[test]
fn money_limits_the_gate_and_displays_stay_on_the_pi() {
    for key in ["inputs.coin1", "inputs.cashless", "inputs.limit_top", "outputs.power_gate", "outputs.coin_inhibit"] {
        for pin in ["mcp:12", "pca:12"] {
            assert_refused(&[&format!("{key} = '{pin}'")], "must be on one of the Pi's own pins");
        }
    }
    assert_refused(&["displays.player = { clk = 'mcp:12', dio = 'mcp:13' }"], "must be on one of the Pi's own pins");
}

#[test]
fn a_missing_chip_lists_those_found_and_leaves_the_other_wires_usable() {
    let (config, mut chips) = (config(PI4, &[]).unwrap(), pi4());
    chips.gpio.chips.remove(1);
    let plan = Plan::new(&config, &chips).unwrap();
    let error = plan.require_complete().unwrap_err();
    let expected =
        "hardware.chips.mcp: there is no GPIO chip \"1-0020\"; found pinctrl-bcm2711 (fe200000.gpio), 1-0040;";
    assert!(error.starts_with(expected), "{error}");
    assert!(plan.leads.iter().all(|lead| lead.port.is_none() == (lead.pin.chip == "mcp")));
}

#[test]
fn a_label_that_two_chips_share_is_refused() {
    let mut chips = pi4();
    chips.gpio.chips.push(chip("mcp23017", "1-0021", 16));
    let error = check(PI4, &["chips.mcp = { gpio = 'mcp23017' }"], &chips).unwrap_err();
    assert!(error.contains("could be mcp23017 (1-0020), mcp23017 (1-0021)"), "{error}");
}

#[test]
fn mistakes_also_show_on_a_machine_without_chips() {
    let error = check(PI4, &["outputs.power_gate = 'pi:2'"], &Chips::default()).unwrap_err();
    for expected in ["boots high", "the I2C bus", "found none"] {
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_line_that_the_kernel_has_is_refused_but_not_one_that_the_daemon_has() {
    let mut chips = pi4();
    chips.gpio.chips[0].taken = [(4, "interrupt".into()), (17, CONSUMER.into()), (12, String::new())].into();
    assert!(check(PI4, &[], &chips).is_ok());
    assert!(check(PI4, &["inputs.tilt = 'pi:4'"], &chips).unwrap_err().contains("is in use by \"interrupt\""));
}

#[test]
fn other_mistakes_name_their_key_and_their_cause() {
    for (change, expected) in [
        ("inputs.coin1 = 17", "hardware.inputs.coin1: invalid type: integer `17`, expected a pin such as \"pi:17\""),
        ("inputs.coin1 = 'GPIO17'", "\"GPIO17\" is not a pin"),
        ("inputs.coin3 = 'pi:27'", "unknown variant `coin3`"),
        ("inputs.coin1 = { pin = 'pi:17', invert = true }", "unknown field `invert`"),
        ("inputs.coin1 = 'rpi:17'", "has no such chip; it has mcp, pca, pi"),
        ("inputs.coin1 = 'pi:36'", "not the place on the header"),
        ("inputs.tilt = 'mcp:16'", "only 0 to 15"),
        ("inputs.tilt = 'mcp:15'", "outputs only"),
        ("inputs.tilt = 'pca:9'", "cannot be an input"),
        ("inputs.tilt = { pin = 'mcp:4', bias = 'pull-up' }", "fit a resistor"),
        ("outputs.coil = 'pi:27'", "no hardware PWM"),
        ("outputs.coil = 'mcp:12'", "needs PWM"),
        ("motors.x = { bridge = 'two-pwm', in1 = 'pca:0' }", "hardware.motors.x: missing field `in2`"),
        ("chips.pca = { pwm = '1-0040', hz = 20000 }", "use 24 to 1526"),
        ("chips.pca = { pwm = '1-0040', hz = 0 }", "use 24 to 1526"),
        ("chips.pca = {}", "give the chip's label"),
        ("displays.player = { clk = 'pi:5', dio = 'pi:6', digits = 0 }", "1 to 6 digits"),
        ("displays.player = { clk = 'pi:5', dio = 'pi:6', brightness = 0 }", "use 1 to 8"),
        ("displays.player = { clk = 'pi:5', dio = 'pi:6', order = [0, 1, 1, 3] }", "each digit once"),
    ] {
        assert_refused(&[change], expected);
    }
}

const MONITOR: &str = include_str!("../../../../../deploy/wiring/monitor.toml");

fn zero() -> Chips {
    let gpio = ChipList { chips: vec![chip("pinctrl-bcm2835", "3f200000.gpio", 54)], unreadable: None };
    Chips { gpio, pwm: ChipList::default() }
}

#[test]
fn the_monitor_config_fits_a_pi_zero_with_no_expander_and_no_pin_gives_credit_at_boot() {
    assert!(check(MONITOR, &[], &zero()).unwrap().outputs.iter().eq([Output::CreditOut]));
    for (wire, mistake) in [("\"pi:5\"", "free game"), ("{ pin = \"pi:16\", active_low = true }", "no credit")] {
        let error = check(MONITOR, &[&format!("outputs.credit_out = {wire}")], &zero()).unwrap_err();
        assert!(error.contains(mistake), "{error}");
    }
}

#[test]
fn two_cabinets_share_no_pin_and_no_channel_and_one_frequency_whether_or_not_the_chips_are_there() {
    let wiring = |chips: &str, tables: &str| {
        let pi = "pi = { gpio = \"pinctrl-bcm2711\", pwm = \"fe20c000.pwm\" }";
        config(&format!("[hardware.chips]\n{pi}\n{chips}\n[hardware]\n{tables}"), &[]).unwrap()
    };
    let pca = |alias: &str, hz: u32| format!("{alias} = {{ pwm = \"1-0040\", hz = {hz} }}");
    let left = wiring(&pca("pca", 1000), "inputs.coin1 = \"pi:17\"\noutputs = { coil = \"pi:12\", lamp = \"pca:6\" }");
    for (chips, tables, conflict) in [
        (pca("p", 1000), "inputs.coin1 = \"pi:27\"\noutputs = { coil = \"pi:13\", lamp = \"p:7\" }", None),
        ("p = { pwm = \"1-0041\", hz = 200 }".to_owned(), "outputs.lamp = \"p:6\"", None),
        (String::new(), "inputs.door = \"pi:17\"", Some("already used by left, as hardware.inputs.coin1")),
        (String::new(), "inputs.door = \"pi:12\"", Some("already used by left, as hardware.outputs.coil")),
        (String::new(), "outputs.coil = \"pi:18\"", Some("shares one PWM channel")),
        (String::new(), "inputs.door = \"pi:2\"", Some("I2C bus")),
        (pca("p", 1000), "outputs.lamp = \"p:6\"", Some("as hardware.outputs.lamp")),
        (pca("p", 200), "outputs.lamp = \"p:7\"", Some("hz is 200, but left runs this chip at 1000 Hz")),
    ] {
        for machine in [pi4(), Chips::default()] {
            let right = wiring(&chips, tables);
            let [left, right] = [&left, &right].map(|config| Plan::new(config, &machine).unwrap());
            let found = right.conflicts_with(&left, "left");
            assert_eq!(found.len(), usize::from(conflict.is_some()), "{tables}: {found:?}");
            assert!(found.iter().zip(conflict).all(|(found, wanted)| found.contains(wanted)), "{found:?}");
            assert_eq!(left.conflicts_with(&right, "right").len(), found.len(), "{tables}");
        }
    }
}
