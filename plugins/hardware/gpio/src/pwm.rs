//! One channel of the kernel's pwm class.
//!
//! A channel stays enabled, and is stopped with a duty of zero: a disabled channel's level is up to its driver.
//! Polarity is applied here, since the PCA9685's driver has none before Linux 6.18.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::line::Driver;

/// udev gives a new channel's files to the gpio group a moment after they appear.
const UDEV_TRIES: u32 = 100;
const UDEV_PAUSE: Duration = Duration::from_millis(20);

/// A channel as configured, which need not be exported yet.
#[derive(Clone, Copy, Debug)]
pub struct Channel<'a> {
    pub chip: &'a Path,
    pub number: u32,
    pub period_ns: u32,
    pub active_low: bool,
    /// Whether it shares its period with the chip's other channels; see [`crate::pca9685`].
    pub on_pca9685: bool,
}

impl Channel<'_> {
    /// Stops whatever an earlier run left going, without waiting. [`open`](Self::open) reports any failure.
    ///
    /// It also disables the channel, because the kernel skips a write that it believes changes nothing, even if the
    /// last one never reached the chip.
    pub fn stop_leftover_output(&self) {
        let Some(period_ns) = self.period_now() else { return };
        if self.is_inverted() {
            let _ = self.write("enable", 0);
            return;
        }
        let _ = self.write("duty_cycle", duty_ns(0.0, period_ns, self.active_low));
        if !self.active_low || period_ns != self.period_ns {
            let _ = self.write("enable", 0);
        }
    }

    /// Exports the channel, and runs it inactive.
    pub fn open(&self) -> io::Result<Pwm> {
        self.export()?;
        let path = self.file("duty_cycle");
        let duty =
            with_retries(|| File::options().write(true).open(&path)).map_err(|error| explain_at(&path, error))?;
        if self.is_inverted() {
            set(&self.file("enable"), 0)?;
            set(&self.file("polarity"), "normal")?;
        }
        let rest_ns = duty_ns(0.0, self.period_ns, self.active_low);
        // The kernel refuses a duty above the period, and any write at all while there is no period.
        if let Some(period_ns) = self.period_now().filter(|&period_ns| period_ns != self.period_ns) {
            let _ = self.write("duty_cycle", rest_ns.min(period_ns));
        }
        for (name, value) in [("period", self.period_ns), ("duty_cycle", rest_ns), ("enable", 1)] {
            set(&self.file(name), value)?;
        }
        Ok(Pwm { duty, period_ns: self.period_ns, active_low: self.active_low })
    }

    /// Makes the channel inactive at the period that it has now, which other channels or a daemon may rely on.
    pub fn stop(&self) -> io::Result<()> {
        self.export()?;
        let period_ns = self.period_now().filter(|&period_ns| period_ns > 0).unwrap_or(self.period_ns);
        let unchanged = Self { period_ns, ..*self };
        unchanged.stop_leftover_output();
        unchanged.open().map(drop)
    }

    /// Sets an exported channel low, as it is at power-up, whichever level is its active one.
    pub fn switch_off(&self) -> io::Result<()> {
        // Linux 6.12 refuses this write if it could not read the chip at export. A duty of zero is enough then.
        let disabled = set(&self.file("enable"), 0);
        if self.is_inverted() { disabled } else { set(&self.file("duty_cycle"), 0) }
    }

    pub fn is_exported(&self) -> bool {
        self.file("duty_cycle").exists()
    }

    pub fn export(&self) -> io::Result<()> {
        if self.is_exported() { Ok(()) } else { set(&self.chip.join("export"), self.number) }
    }

    pub fn unexport(&self) -> io::Result<()> {
        set(&self.chip.join("unexport"), self.number)
    }

    pub fn period_now(&self) -> Option<u32> {
        fs::read_to_string(self.file("period")).ok()?.trim().parse().ok()
    }

    /// Linux 6.18 exports a PCA9685's channel that is fully on as an inverted channel with a duty of zero.
    fn is_inverted(&self) -> bool {
        self.on_pca9685 && fs::read_to_string(self.file("polarity")).is_ok_and(|text| text.trim() == "inversed")
    }

    fn file(&self, name: &str) -> PathBuf {
        self.chip.join(format!("pwm{}/{name}", self.number))
    }

    fn write(&self, name: &str, value: u32) -> io::Result<()> {
        write_value(&self.file(name), value)
    }
}

/// A running channel.
#[derive(Debug)]
pub struct Pwm {
    duty: File,
    period_ns: u32,
    active_low: bool,
}

impl Driver for Pwm {
    fn drive(&mut self, level: f32) -> io::Result<()> {
        let mut text = io::Cursor::new([0; 10]);
        write!(text, "{}", duty_ns(level, self.period_ns, self.active_low))?;
        self.duty.write_all_at(&text.get_ref()[..text.position() as usize], 0).map_err(explain)
    }
}

fn duty_ns(level: f32, period_ns: u32, active_low: bool) -> u32 {
    let active_ns = ((f64::from(level) * f64::from(period_ns)).round() as u32).min(period_ns);
    if active_low { period_ns - active_ns } else { active_ns }
}

fn write_value(path: &Path, value: impl Display) -> io::Result<()> {
    File::options().write(true).open(path)?.write_all(value.to_string().as_bytes())
}

/// Writes to a file that udev may not have handed over yet, and explains a failure.
fn set(path: &Path, value: impl Display) -> io::Result<()> {
    with_retries(|| write_value(path, &value)).map_err(|error| explain_at(path, error))
}

fn with_retries<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 1..UDEV_TRIES {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => std::thread::sleep(UDEV_PAUSE),
            result => return result,
        }
    }
    attempt()
}

fn explain_at(path: &Path, error: io::Error) -> io::Error {
    if error.kind() != ErrorKind::PermissionDenied {
        return explain(error);
    }
    let advice = "this user must be in the gpio group, and a udev rule must let that group write this file";
    io::Error::other(format!("{}: {error}; {advice}", path.display()))
}

fn explain(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        // Linux 6.12 reads a PCA9685's frequency back before each write, and says "busy" if it has changed.
        Some(libc::EBUSY) => {
            io::Error::other("the chip does not answer, has lost power, or runs another channel at another frequency")
        }
        // Linux 6.18 passes on the error of the I2C bus.
        Some(libc::ENXIO | libc::EREMOTEIO | libc::EIO | libc::ETIMEDOUT) => {
            io::Error::other(format!("the chip does not answer: {error}; check its supply and its I2C wires"))
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duty_is_a_share_of_the_period_counted_from_the_active_level() {
        assert_eq!([0.0, 0.25, 1.0].map(|level| duty_ns(level, 1_000_000, false)), [0, 250_000, 1_000_000]);
        assert_eq!([0.0, 0.25, 1.0].map(|level| duty_ns(level, 1_000_000, true)), [1_000_000, 750_000, 0]);
    }

    #[test]
    fn a_file_that_udev_has_yet_to_hand_over_is_waited_for_but_no_other_failure() {
        let mut answers = [Err(ErrorKind::PermissionDenied), Ok(7), Err(ErrorKind::NotFound), Ok(8)].into_iter();
        let mut attempt = || answers.next().unwrap().map_err(io::Error::from);
        assert_eq!(with_retries(&mut attempt).unwrap(), 7);
        assert_eq!(with_retries(&mut attempt).unwrap_err().kind(), ErrorKind::NotFound);
    }
}
