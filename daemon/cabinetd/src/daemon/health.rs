//! The Pi's temperature, its supply and its signal, where the system offers them.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::files;

/// Tests name a folder that stands in for `/`.
const ROOT_VARIABLE: &str = "CABINETD_SYSTEM_ROOT";
/// The driver `rpi_volt` shows its alarm for 2 s after a dip.
const SUPPLY_EVERY: Duration = Duration::from_secs(1);
const DIP_SHOWN_FOR: Duration = Duration::from_secs(3600);
const MODEM_EVERY: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Sensors {
    root: PathBuf,
    supply_alarm: Option<PathBuf>,
    last_dip: Cell<Option<Instant>>,
    modem_percent: Cell<Option<u8>>,
}

fn read(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

impl Sensors {
    pub fn find() -> Self {
        let root = std::env::var_os(ROOT_VARIABLE).map_or("/".into(), PathBuf::from);
        let is_supply = |chip: &PathBuf| read(&chip.join("name")).as_deref() == Some("rpi_volt");
        let supply_alarm =
            files::children(&root.join("sys/class/hwmon")).find(is_supply).map(|chip| chip.join("in0_lcrit_alarm"));
        Self { root, supply_alarm, last_dip: Cell::default(), modem_percent: Cell::default() }
    }

    pub fn temperature_c(&self) -> Option<i32> {
        Some(read(&self.root.join("sys/class/thermal/thermal_zone0/temp"))?.parse::<i32>().ok()? / 1000)
    }

    pub fn under_voltage(&self) -> Option<bool> {
        self.supply_alarm.as_ref().map(|_| self.last_dip.get().is_some_and(|dip| dip.elapsed() < DIP_SHOWN_FOR))
    }

    pub fn signal_percent(&self) -> Option<u8> {
        // The unit hides /proc/net, but not a process's own view of it.
        self.modem_percent.get().or_else(|| wifi_percent(&read(&self.root.join("proc/self/net/wireless"))?))
    }

    /// Follows what cannot be read at any moment. `changed` is notified when the supply first dips.
    pub async fn watch(&self, changed: &Notify) {
        tokio::join!(self.watch_supply(changed), self.watch_modem());
    }

    async fn watch_supply(&self, changed: &Notify) {
        while let Some(alarm) = &self.supply_alarm {
            if read(alarm).as_deref() == Some("1") {
                if self.under_voltage() == Some(false) {
                    tracing::warn!("the Pi's supply is too low; check its power supply and the cable");
                    changed.notify_one();
                }
                self.last_dip.set(Some(Instant::now()));
            }
            sleep(SUPPLY_EVERY).await;
        }
    }

    /// Only ModemManager knows a modem's signal.
    async fn watch_modem(&self) {
        let program = self.root.join("usr/bin/mmcli");
        while program.exists() {
            let mut command = Command::new(&program);
            command.args(["--modem=any", "--output-keyvalue", "--timeout=5"]).stdin(Stdio::null());
            let output = tokio::task::spawn_blocking(move || command.output()).await.ok().and_then(Result::ok);
            self.modem_percent.set(output.and_then(|output| modem_percent(&String::from_utf8_lossy(&output.stdout))));
            sleep(MODEM_EVERY).await;
        }
    }
}

/// The kernel gives a link's quality from 0 to 70. An interface that is not connected has 0.
fn wifi_percent(table: &str) -> Option<u8> {
    let quality = |line: &str| line.split_whitespace().nth(2)?.trim_end_matches('.').parse::<u16>().ok();
    let best = table.lines().skip(2).filter_map(quality).max().filter(|quality| *quality > 0)?;
    u8::try_from(best.min(70) * 100 / 70).ok()
}

fn modem_percent(fields: &str) -> Option<u8> {
    let value = |key: &str| {
        fields.lines().find_map(|line| Some(line.strip_prefix(key)?.trim_start().strip_prefix(':')?.trim()))
    };
    value("modem.generic.state").filter(|state| *state == "connected")?;
    value("modem.generic.signal-quality.value")?.parse().ok().filter(|percent| *percent <= 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_read_only_from_a_link_that_is_connected() {
        let headings = "Inter-| sta-|   Quality\n face | tus | link level noise\n";
        assert_eq!(wifi_percent(&format!("{headings} wlan0: 0000   49.  -61.  -256  0")), Some(70));
        assert_eq!(wifi_percent(&format!("{headings} wlan0: 0000    0     0      0  0")), None);
        assert_eq!(wifi_percent(headings), None);
        let modem = "modem.generic.state-failed-reason : --\nmodem.generic.state    : connected\n\
                     modem.generic.signal-quality.value : 67\n";
        assert_eq!(modem_percent(modem), Some(67));
        assert_eq!(modem_percent(&modem.replace("connected", "disabled")), None);
    }
}
