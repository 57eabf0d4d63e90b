//! The simulated chips, and the harness that connects them to a cabinet.
//!
//! The harness is written out here as `docs/technician/wiring.md` draws it, and not read from the configs under test.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Wiring};

pub const COIL_CHANNEL: u32 = 0;
pub const ACCEPT_COINS: u32 = 13;
pub const POWER_GATE: u32 = 16;
/// Clock and data.
pub const PLAYER_DISPLAY: [u32; 2] = [5, 6];
pub const SERVICE_DISPLAY: [u32; 2] = [7, 8];
/// On the MCP23017.
pub const METER_COIN: u32 = 7;
pub const METER_PRIZE: u32 = 15;
/// On the PCA9685, after a PWM and a direction channel for each motor.
pub const LAMP: usize = 6;
/// A PCA9685 channel that is fully on.
pub const FULL: u16 = 4096;

enum Wire {
    Pi(u32),
    Mcp(u32),
}

/// An input's wire, and its level while active.
fn harness(input: Input) -> (Wire, bool) {
    use Wire::{Mcp, Pi};
    match input {
        Input::DriverFault => (Pi(9), false),
        Input::Prize => (Pi(10), false),
        Input::Grab => (Pi(11), false),
        Input::Coin1 => (Pi(17), false),
        Input::Coin2 => (Pi(18), false),
        Input::Bill => (Pi(19), false),
        Input::Cashless => (Pi(20), false),
        Input::LimitLeft => (Pi(21), true),
        Input::LimitRight => (Pi(22), true),
        Input::LimitFront => (Pi(23), true),
        Input::LimitBack => (Pi(24), true),
        Input::LimitTop => (Pi(25), true),
        Input::LimitBottom => (Pi(26), true),
        Input::Left => (Mcp(0), false),
        Input::Right => (Mcp(1), false),
        Input::Forward => (Mcp(2), false),
        Input::Back => (Mcp(3), false),
        Input::Tilt => (Mcp(4), false),
        Input::Door => (Mcp(5), true),
        Input::Service => (Mcp(6), false),
        Input::KeyMenu => (Mcp(8), false),
        Input::KeyMinus => (Mcp(9), false),
        Input::KeyPlus => (Mcp(10), false),
        Input::KeyTest => (Mcp(11), false),
        other => panic!("a controlled cabinet has no {other:?}"),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The shipped config.
    pub config: &'static str,
    pub label: &'static str,
    lines: u32,
    pwm_device: &'static str,
    pwm_channels: u32,
    /// Whether other chips take the first numbers, as they have after some kernel updates.
    renumbered: bool,
}

pub const PI4: Model = Model {
    config: "/wiring/pi4.toml",
    label: "pinctrl-bcm2711",
    lines: 58,
    pwm_device: "fe20c000.pwm",
    pwm_channels: 2,
    renumbered: false,
};

pub const PI4_RENUMBERED: Model = Model { renumbered: true, ..PI4 };

pub const PI5: Model = Model {
    config: "/wiring/pi5.toml",
    label: "pinctrl-rp1",
    lines: 54,
    pwm_device: "1f00098000.pwm",
    pwm_channels: 4,
    renumbered: true,
};

/// A Pi with its two expanders, as at power-up, with every input inactive.
#[derive(Debug)]
pub struct Board {
    pub model: Model,
    pi: SimChip,
    _decoy: Option<SimChip>,
    mcp_pins: Mutex<u16>,
    /// What the gantry reads all the time is kept open, since opening a file is slow under emulation.
    gate: File,
    pca: File,
}

impl Board {
    pub fn new(model: Model) -> Self {
        let decoy = model.renumbered.then(|| SimChip::new("decoy", "gpio-brcmstb@107d508500", 32));
        let pi = SimChip::new("pi", model.label, model.lines);
        let Model { pwm_device, pwm_channels, renumbered, .. } = model;
        load_module(
            "board",
            &format!("pwm_device={pwm_device} pwm_channels={pwm_channels} pwm_last={}", u8::from(renumbered)),
        );
        let (gate, pca) = (File::open(pi.line(POWER_GATE).join("value")).unwrap(), registers_of("pca9685"));
        let board = Self { model, pi, _decoy: decoy, mcp_pins: Mutex::new(0), gate, pca };
        Wiring::full().inputs.iter().for_each(|input| board.set(input, false));
        board
    }

    pub fn set(&self, input: Input, active: bool) {
        let (wire, active_level) = harness(input);
        let high = active == active_level;
        match wire {
            Wire::Pi(gpio) => self.pull(gpio, high),
            Wire::Mcp(pin) => {
                let mut pins = self.mcp_pins.lock().unwrap();
                *pins = *pins & !(1 << pin) | u16::from(high) << pin;
                self.tell("mcp_pins", &pins.to_string());
            }
        }
    }

    pub fn pulse(&self, input: Input, millis: u64) {
        for active in [true, false] {
            self.set(input, active);
            std::thread::sleep(Duration::from_millis(millis));
        }
    }

    /// Pulls one of the Pi's pins from outside.
    pub fn pull(&self, gpio: u32, high: bool) {
        write(self.pi.line(gpio).join("pull"), if high { "pull-up" } else { "pull-down" });
    }

    /// Sets a parameter of `board.c`.
    pub fn tell(&self, parameter: &str, value: &str) {
        write(Path::new("/sys/module/board/parameters").join(parameter), value);
    }

    pub fn unplug_mcp(&self) {
        write("/sys/bus/i2c/devices/1-0020/driver/unbind", "1-0020");
    }

    pub fn is_high(&self, gpio: u32) -> bool {
        read(self.pi.line(gpio).join("value")) == "1"
    }

    pub fn is_gate_high(&self) -> bool {
        let mut level = [0];
        self.gate.read_exact_at(&mut level, 0).unwrap();
        level == *b"1"
    }

    /// `gpiochip0`, say.
    pub fn gpio_chip(&self) -> String {
        read(self.pi.bank().join("chip_name"))
    }

    pub fn pi_pwm_chip(&self) -> String {
        only_entry(format!("/sys/devices/platform/{}/pwm", self.model.pwm_device))
    }

    pub fn pca_pwm_chip(&self) -> String {
        only_entry("/sys/bus/i2c/devices/1-0040/pwm")
    }

    /// The high time and the period of one of the Pi's PWM channels, in nanoseconds.
    pub fn pi_pwm(&self, channel: u32) -> (u32, u32) {
        let folder = PathBuf::from(format!("/sys/class/pwm/{}/pwm{channel}", self.pi_pwm_chip()));
        let [enable, duty, period] =
            ["enable", "duty_cycle", "period"].map(|name| read(folder.join(name)).parse().unwrap());
        (enable * duty, period)
    }

    /// How long each of the PCA9685's channels is high, out of [`FULL`], from its registers.
    pub fn pca(&self) -> [u16; 16] {
        let registers = registers(&self.pca);
        let asleep = registers[0] & 0x10 != 0;
        std::array::from_fn(|channel| {
            let [on, off] = [6, 8].map(|first| word(&registers, first + 4 * channel));
            if asleep { 0 } else { high_ticks(on, off) }
        })
    }

    pub fn pca_hz(&self) -> u32 {
        25_000_000 / 4096 / (u32::from(registers(&self.pca)[0xfe]) + 1)
    }

    /// The level of one of the MCP23017's pins, if it is an output.
    pub fn mcp_output(&self, pin: u32) -> Option<bool> {
        let registers = registers(&registers_of("mcp23017"));
        let [direction, latch] = [0x00, 0x14].map(|register| word(&registers, register) >> pin & 1 == 1);
        (!direction).then_some(latch)
    }

    #[track_caller]
    pub fn assert_safe(&self) {
        assert!(!self.is_high(POWER_GATE), "the gate is high");
        assert!(!self.is_high(ACCEPT_COINS), "coins are accepted");
        assert_eq!(self.pi_pwm(COIL_CHANNEL).0, 0, "the coil is on");
        let pca = self.pca();
        assert_eq!([pca[0], pca[2], pca[4], pca[LAMP]], [0; 4], "a motor or the lamp is on");
        assert!([METER_COIN, METER_PRIZE].iter().all(|&pin| self.mcp_output(pin) != Some(true)), "a meter is on");
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // An exported channel keeps its module loaded.
        for chip in fs::read_dir("/sys/class/pwm").unwrap() {
            let chip = chip.unwrap().path();
            for channel in (0..16).filter(|channel| chip.join(format!("pwm{channel}")).exists()) {
                write(chip.join("unexport"), &channel.to_string());
            }
        }
        rustix::system::delete_module(c"board", 0).unwrap();
    }
}

/// A chip of gpio-sim.
#[derive(Debug)]
struct SimChip {
    config: PathBuf,
    device: PathBuf,
}

impl SimChip {
    fn new(name: &str, label: &str, lines: u32) -> Self {
        let config = Path::new("/config/gpio-sim").join(name);
        let bank = config.join("bank0");
        // The MCP23017's overlay takes GPIO 4.
        fs::create_dir_all(bank.join("line4/hog")).unwrap();
        write(bank.join("line4/hog/name"), "interrupt");
        write(bank.join("line4/hog/direction"), "input");
        write(bank.join("label"), label);
        write(bank.join("num_lines"), &lines.to_string());
        write(config.join("live"), "1");
        let device =
            Path::new("/sys/devices/platform").join(read(config.join("dev_name"))).join(read(bank.join("chip_name")));
        Self { config, device }
    }

    fn bank(&self) -> PathBuf {
        self.config.join("bank0")
    }

    fn line(&self, offset: u32) -> PathBuf {
        self.device.join(format!("sim_gpio{offset}"))
    }
}

impl Drop for SimChip {
    fn drop(&mut self) {
        write(self.config.join("live"), "0");
        self.bank().join("line4/hog").ancestors().take(4).for_each(|folder| fs::remove_dir(folder).unwrap());
    }
}

/// The board's shipped config, with text replaced.
pub fn config_with(board: &Board, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(read(board.model.config), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

/// How long a PCA9685's channel is high, out of [`FULL`], from its two counter registers.
pub fn high_ticks(on: u16, off: u16) -> u16 {
    match (off & FULL != 0, on & FULL != 0) {
        (true, _) => 0,
        (false, true) => FULL,
        (false, false) => off.wrapping_sub(on) % FULL,
    }
}

pub fn load_module(name: &str, parameters: &str) {
    let file = File::open(format!("/modules/{name}.ko")).unwrap();
    rustix::system::finit_module(&file, &CString::new(parameters).unwrap(), 0).expect(name);
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())).trim().to_owned()
}

pub fn write(path: impl AsRef<Path>, text: &str) {
    let path = path.as_ref();
    fs::write(path, text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}

fn only_entry(folder: impl AsRef<Path>) -> String {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().file_name().into_string().unwrap()
}

fn registers_of(chip: &str) -> File {
    File::open(format!("/sys/kernel/debug/board/{chip}")).unwrap()
}

fn registers(chip: &File) -> [u8; 256] {
    let mut registers = [0; 256];
    chip.read_exact_at(&mut registers, 0).unwrap();
    registers
}

fn word(registers: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([registers[at], registers[at + 1]])
}
