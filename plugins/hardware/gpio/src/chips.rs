//! Finds the kernel's GPIO and PWM chips. Their numbers change between kernels and boots, so a config names a chip by
//! its label or by its device.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clawfleet_plugin::text::excerpt;

/// A `gpiochip` or a `pwmchip`.
#[derive(Debug, Default)]
pub struct Chip {
    /// `/dev/gpiochip0`, or `/sys/class/pwm/pwmchip0`.
    pub path: PathBuf,
    /// `pinctrl-rp1`, `mcp23017` or `pca9685`; empty for a PWM chip that has none.
    pub label: String,
    /// `fe20c000.pwm`, or `1-0020` for address 0x20 on I2C bus 1.
    pub device: String,
    /// Whether it is reached over a bus such as I2C, which is slow and can fail.
    pub is_expander: bool,
    pub lines: u32,
    /// The lines that are in use, with their users.
    pub taken: BTreeMap<u32, String>,
}

impl Chip {
    pub fn is_pca9685(&self) -> bool {
        self.label.starts_with("pca9685")
    }

    fn describe(&self) -> String {
        if self.label.is_empty() || self.label == self.device {
            self.device.clone()
        } else {
            format!("{} ({})", self.label, self.device)
        }
    }

    fn on_device(path: PathBuf, device: &Path) -> Self {
        let bus = link_name(&device.join("subsystem"));
        let is_expander = matches!(bus.as_str(), "i2c" | "spi" | "usb" | "hid");
        Self { path, device: link_name(device), is_expander, ..Self::default() }
    }
}

/// Every chip of one kind.
#[derive(Debug, Default)]
pub struct ChipList {
    pub chips: Vec<Chip>,
    /// Why some could not be looked at.
    pub unreadable: Option<String>,
}

impl ChipList {
    /// The one chip with this label or device name. `kind` is for the error.
    pub fn named(&self, kind: &str, name: &str) -> Result<&Chip, String> {
        let list = |chips: &[&Chip]| chips.iter().map(|chip| chip.describe()).collect::<Vec<_>>().join(", ");
        let all: Vec<_> = self.chips.iter().collect();
        let matches = |chip: &&Chip| !name.is_empty() && (chip.label == name || chip.device == name);
        let name = excerpt(name);
        match all.iter().copied().filter(matches).collect::<Vec<_>>().as_slice() {
            [chip] => Ok(chip),
            [] => {
                let found = if all.is_empty() { "none".to_owned() } else { list(&all) };
                let hint =
                    self.unreadable.as_deref().unwrap_or("check the name, the overlay in config.txt and the wires");
                Err(format!("there is no {kind} chip {name:?}; found {found}; {hint}"))
            }
            several => Err(format!("{name:?} could be {}; give the name in brackets", list(several))),
        }
    }
}

#[derive(Debug, Default)]
pub struct Chips {
    pub gpio: ChipList,
    pub pwm: ChipList,
}

impl Chips {
    /// Looks at this machine, and changes nothing on it.
    pub fn find() -> Self {
        let mut found = Self::default();
        for path in gpiocdev::chip::chips().unwrap_or_default() {
            match gpio_chip(&path) {
                Ok(chip) => found.gpio.chips.push(chip),
                Err(error) => {
                    let hint = format!("cannot open {}: {error}; is this user in the gpio group?", path.display());
                    found.gpio.unreadable = Some(hint);
                }
            }
        }
        let entries = fs::read_dir("/sys/class/pwm").into_iter().flatten().flatten();
        found.pwm.chips = entries.filter_map(|entry| pwm_chip(entry.path())).collect();
        found.pwm.chips.sort_by(|a, b| a.device.cmp(&b.device));
        found
    }
}

fn gpio_chip(path: &Path) -> gpiocdev::Result<Chip> {
    let chip = gpiocdev::Chip::from_path(path)?;
    let info = chip.info()?;
    let lines = (0..info.num_lines).filter_map(|offset| chip.line_info(offset).ok());
    let taken = lines.filter(|line| line.used).map(|line| (line.offset, line.consumer)).collect();
    let device = Path::new("/sys/bus/gpio/devices").join(&info.name).join("..");
    Ok(Chip { label: info.label, lines: info.num_lines, taken, ..Chip::on_device(path.to_owned(), &device) })
}

fn pwm_chip(path: PathBuf) -> Option<Chip> {
    let lines = fs::read_to_string(path.join("npwm")).ok()?.trim().parse().ok()?;
    let device = path.join("device");
    let label = fs::read_to_string(device.join("name")).unwrap_or_default().trim().to_owned();
    let mut chip = Chip { label, lines, ..Chip::on_device(path, &device) };
    if chip.is_pca9685() {
        // The driver adds a seventeenth channel, which sets all the others at once.
        chip.lines = chip.lines.min(16);
    }
    Some(chip)
}

/// The name of what a sysfs link leads to, or nothing.
fn link_name(link: &Path) -> String {
    let target = fs::canonicalize(link).unwrap_or_default();
    target.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
