//! The one period that the 16 channels of a PCA9685 share.
//!
//! Linux 6.18's driver changes that period only while a single channel is exported. Otherwise it keeps the old period
//! and reports no error. It also takes a duty as nanoseconds of the chip's real period, so a wrong period can switch an
//! output fully on. The `period` file shows what was last written to it, and shows the driver's own value only in a
//! channel that has just been exported. The steps here are also right for the driver of Linux 6.12.

use std::io;
use std::path::Path;

use crate::pwm::Channel;

/// One period is 4,096 counts of a 25 MHz clock, multiplied by the prescaler.
const PERIOD_STEP_NS: u32 = 4096 * 40;
const MIN_PRESCALER: u32 = 4;
const MAX_PRESCALER: u32 = 256;
/// The driver's extra channel, which sets all the others at once.
const ALL_CHANNELS: u32 = 16;

/// The period that the chip can make and that is nearest to `period_ns`. Linux 6.12 rounds in the same way.
pub fn nearest_period_ns(period_ns: u32) -> u32 {
    let prescaler = period_ns.saturating_add(PERIOD_STEP_NS / 2) / PERIOD_STEP_NS;
    prescaler.clamp(MIN_PRESCALER, MAX_PRESCALER) * PERIOD_STEP_NS
}

/// Exports `wired`, which are the config's channels on one chip, and makes sure that the chip runs at their period.
///
/// A change of period switches every channel of the chip off, including those that the config does not name.
pub fn set_period(wired: &[Channel<'_>]) -> io::Result<()> {
    let Some(first) = wired.first() else { return Ok(()) };
    let exported = exported_channels(first.chip, first.period_ns);
    if exported.is_empty() || !exported.iter().all(has_its_period) {
        release(&exported)?;
        // The driver applies a period only to a channel that is enabled.
        Channel { active_low: false, ..*first }.open()?;
        if wired.len() == 1 {
            // No second channel will be exported, so this one has to read the period back.
            first.unexport()?;
        }
    }
    for channel in wired {
        channel.export()?;
    }
    let Some(wrong) = wired.iter().find(|channel| !has_its_period(channel)) else { return Ok(()) };
    let error = wrong_period(real_period_ns(wrong)?, wrong.period_ns);
    // No channel may go on showing a period that the chip does not have. The error above is the one to report.
    let _ = release(&exported_channels(first.chip, first.period_ns));
    Err(error)
}

/// Makes a channel inactive after [`set_period`] has failed.
pub fn stop(channel: &Channel<'_>) -> io::Result<()> {
    channel.stop()?;
    // Linux 6.12 accepts those writes from a channel that it exported while the chip did not answer.
    real_period_ns(channel).map(drop)
}

/// Linux 6.18 does not stop a channel when it is unexported, so none is unexported unless all have stopped.
fn release(exported: &[Channel<'_>]) -> io::Result<()> {
    let results: Vec<_> = exported.iter().map(Channel::switch_off).collect();
    results.into_iter().collect::<io::Result<()>>()?;
    exported.iter().try_for_each(Channel::unexport)
}

fn exported_channels(chip: &Path, period_ns: u32) -> Vec<Channel<'_>> {
    let channel = |number| Channel { chip, number, period_ns, active_low: false, on_pca9685: true };
    (0..=ALL_CHANNELS).map(channel).filter(Channel::is_exported).collect()
}

fn has_its_period(channel: &Channel<'_>) -> bool {
    channel.period_now() == Some(channel.period_ns)
}

/// If the driver cannot read the chip at export, the channel shows a period that the chip cannot make.
fn real_period_ns(channel: &Channel<'_>) -> io::Result<u32> {
    let no_answer = "the chip does not answer, so its frequency is unknown; check its supply and its I2C wires";
    let period_ns = channel.period_now().filter(|&period_ns| period_ns >= MIN_PRESCALER * PERIOD_STEP_NS);
    period_ns.ok_or_else(|| io::Error::other(no_answer))
}

fn wrong_period(found_ns: u32, wanted_ns: u32) -> io::Error {
    let [found_hz, wanted_hz] = [found_ns, wanted_ns].map(|period_ns| (1e9 / f64::from(period_ns)).round());
    io::Error::other(format!(
        "the PCA9685 runs at {found_hz} Hz and not at {wanted_hz} Hz, so its duties would be wrong; \
         stop any other program or overlay that uses one of its channels, check its wires, and reboot"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hz_that_the_config_accepts_gets_the_nearest_period_that_the_chip_can_make() {
        for hz in 24..=1526 {
            let asked_ns = 1_000_000_000 / hz;
            let period_ns = nearest_period_ns(asked_ns);
            assert!(period_ns.is_multiple_of(163_840) && (655_360..=41_943_040).contains(&period_ns), "{hz} Hz");
            assert!(period_ns.abs_diff(asked_ns) <= 163_840 / 2, "{hz} Hz");
        }
        assert_eq!([0, 1_000_000, u32::MAX].map(nearest_period_ns), [655_360, 983_040, 41_943_040]);
    }
}
