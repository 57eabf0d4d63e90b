//! Tests of the period that a PCA9685's channels share. The chip's driver was rewritten for Linux 6.18, so run these
//! tests with `--linux 6.18` too.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clawfleet_gpio::Gpio;
use clawfleet_plugin::hardware::{Hardware, Output};

use crate::board::*;
use crate::plugin::{drive_everything, leave_everything_on, now, open, setup};
use crate::trace::{Event, Trace};

crate::tests![
    a_pca9685_gives_the_right_duty_after_hz_is_lowered_or_raised,
    a_pca9685_with_one_channel_in_use_changes_its_frequency,
    a_pca9685_channel_of_an_earlier_wiring_is_stopped_and_does_not_hold_the_period,
    a_pca9685_that_release_0_1_left_at_the_wrong_period_is_corrected,
    a_pca9685_channel_that_was_unexported_while_fully_on_is_stopped_and_not_inverted,
    a_pca9685_that_keeps_its_old_period_is_refused_and_left_safe,
    a_pca9685_needs_the_right_to_unexport_only_for_a_new_frequency,
    a_pca9685_keeps_an_active_low_channel_high_through_a_restart,
    a_pca9685_that_was_dead_at_one_start_works_at_the_next,
    a_pca9685_keeps_its_period_when_safe_off_runs_beside_a_daemon,
    a_pca9685_that_has_reset_keeps_its_outputs_low,
];

/// The first eight channels after `drive_everything`.
const DRIVEN: [u16; 8] = [2048, FULL, 1024, 0, FULL, FULL, FULL, 0];
const TO_200_HZ: (&str, &str) = ("hz = 1000", "hz = 200");
const ACTIVE_LOW_LAMP: (&str, &str) = (r#""pca:6""#, r#"{ pin = "pca:6", active_low = true }"#);

fn chip(board: &Board) -> PathBuf {
    Path::new("/sys/class/pwm").join(board.pca_pwm_chip())
}

/// Writes to a channel's files as another program would, and exports the channel first if necessary.
fn write_channel(board: &Board, channel: u32, values: &[(&str, u32)]) {
    let folder = chip(board).join(format!("pwm{channel}"));
    if !folder.exists() {
        write(chip(board).join("export"), &channel.to_string());
    }
    values.iter().for_each(|(name, value)| write(folder.join(name), &value.to_string()));
}

#[track_caller]
fn assert_works(board: &Board, changes: &[(&str, &str)], chip_hz: u32) {
    let mut gpio = open(board, changes);
    board.assert_safe();
    drive_everything(&mut gpio);
    assert_eq!((board.pca_hz(), &board.pca()[..8]), (chip_hz, &DRIVEN[..]));
}

fn a_pca9685_gives_the_right_duty_after_hz_is_lowered_or_raised() {
    let board = Board::new(PI4);
    // Each run leaves its outputs on for the next, as a killed daemon does.
    for (hz, chip_hz) in [(1250, 1220), (200, 196), (1526, 1525), (24, 24), (1000, 1017), (1100, 1017), (50, 50)] {
        assert_works(&board, &[("hz = 1000", &format!("hz = {hz}"))], chip_hz);
    }
}

fn a_pca9685_with_one_channel_in_use_changes_its_frequency() {
    let board = Board::new(PI4);
    for (hz, chip_hz) in [("hz = 1000", 1017), ("hz = 100", 100), ("hz = 100", 100), ("hz = 1526", 1525)] {
        let only_x = [("hz = 1000", hz), ("pca:1", "pi:27"), ("\ny = ", "\n#"), ("\nz = ", "\n#"), ("\nlamp", "\n#")];
        open(&board, &only_x).set(Output::MotorX, 0.25, now()).unwrap();
        assert_eq!((board.pca_hz(), board.pca()[0]), (chip_hz, 1024));
    }
}

fn a_pca9685_channel_of_an_earlier_wiring_is_stopped_and_does_not_hold_the_period() {
    let board = Board::new(PI4);
    drive_everything(&mut open(&board, &[("pca:0", "pca:14"), ("pca:4", "pca:15")]));
    assert_eq!(board.pca()[14..], [2048, FULL]);
    assert_works(&board, &[TO_200_HZ], 196);
    assert_eq!(board.pca()[14..], [0, 0]);
}

fn a_pca9685_that_release_0_1_left_at_the_wrong_period_is_corrected() {
    let board = Board::new(PI4);
    // That release asked for exactly 1 / hz. These are its writes for 1000 Hz, and then for 200 Hz.
    for period_ns in [1_000_000, 5_000_000] {
        (0..7).for_each(|channel| write_channel(&board, channel, &[("period", period_ns), ("enable", 1)]));
        (0..7).for_each(|channel| write_channel(&board, channel, &[("enable", 0)]));
    }
    write_channel(&board, 0, &[("enable", 1), ("duty_cycle", 2_500_000)]);
    assert_works(&board, &[TO_200_HZ], 196);
}

/// Linux 6.18 leaves such a channel on, and then exports it as an inverted channel with a duty of zero.
fn a_pca9685_channel_that_was_unexported_while_fully_on_is_stopped_and_not_inverted() {
    let board = Board::new(PI4);
    for (unexported, changes, chip_hz) in [(4..5, &[][..], 1017), (0..7, &[TO_200_HZ], 196)] {
        let mut gpio = open(&board, &[]);
        drive_everything(&mut gpio);
        gpio.set(Output::MotorX, 1.0, now()).unwrap();
        drop(gpio);
        unexported.for_each(|channel| write(chip(&board).join("unexport"), &channel.to_string()));
        assert_works(&board, changes, chip_hz);
    }
}

/// Makes the chip keep its period in a way that sysfs does not show, for as long as the result is kept.
#[allow(unsafe_code)]
fn hold_the_period(board: &Board) -> Option<File> {
    const PWM_IOCTL_REQUEST: libc::c_ulong = 0x7501;
    // The newer driver has a character device, through which another program can take a channel.
    let Ok(device) = File::open(Path::new("/dev").join(board.pca_pwm_chip())) else {
        board.tell("pca_prescale_stuck", "1");
        return None;
    };
    // SAFETY: this request takes a channel's number and no pointer.
    assert_eq!(unsafe { libc::ioctl(device.as_raw_fd(), PWM_IOCTL_REQUEST, 12 as libc::c_ulong) }, 0);
    Some(device)
}

fn a_pca9685_that_keeps_its_old_period_is_refused_and_left_safe() {
    let board = Board::new(PI4);
    leave_everything_on(&board);
    let holder = hold_the_period(&board);
    let slower = setup(&board, &[TO_200_HZ]);
    // The second start must not trust what the first one wrote.
    for _ in 0..2 {
        let error = Gpio::open(&slower, now()).unwrap_err();
        assert!(error.starts_with("hardware.chips.pca: the PCA9685 runs at 1017 Hz and not at 197 Hz"), "{error}");
        board.assert_safe();
    }
    leave_everything_on(&board);
    Gpio::safe_off(&slower).unwrap();
    board.assert_safe();

    drop(holder);
    board.tell("pca_prescale_stuck", "0");
    assert_works(&board, &[TO_200_HZ], 196);
}

#[allow(unsafe_code)]
fn a_pca9685_needs_the_right_to_unexport_only_for_a_new_frequency() {
    let board = Board::new(PI4);
    leave_everything_on(&board);
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let channels = entries(Path::new("/sys/class/pwm")).flat_map(|chip| entries(&chip));
    let pwm_files = channels.flat_map(|channel| ["period", "duty_cycle", "enable"].map(|name| channel.join(name)));
    let gpio_files = entries(Path::new("/dev")).filter(|path| path.to_string_lossy().contains("gpiochip"));
    for file in pwm_files.chain(gpio_files).filter(|file| file.exists()) {
        fs::set_permissions(file, Permissions::from_mode(0o666)).unwrap();
    }
    let (same, slower) = (setup(&board, &[]), setup(&board, &[TO_200_HZ]));
    let unprivileged = || {
        // SAFETY: the call takes no pointer, and changes only this thread.
        unsafe { libc::setfsuid(1000) };
        drive_everything(&mut Gpio::open(&same, now()).unwrap());
        Gpio::safe_off(&slower).unwrap();
        Gpio::open(&slower, now()).unwrap_err()
    };
    let error = std::thread::scope(|scope| scope.spawn(unprivileged).join().unwrap());
    assert!(error.contains("/unexport: Permission denied") && error.contains("udev rule"), "{error}");
    board.assert_safe();
}

fn a_pca9685_keeps_an_active_low_channel_high_through_a_restart() {
    let board = Board::new(PI4);
    drop(open(&board, &[ACTIVE_LOW_LAMP]));
    let trace = Trace::start(&board);
    Gpio::safe_off(&setup(&board, &[ACTIVE_LOW_LAMP])).unwrap();
    drop(open(&board, &[ACTIVE_LOW_LAMP]));
    let events = trace.take();
    assert!(events.contains(&Event::PcaPwm { channel: 0, ticks: 0 }), "{events:?}");
    assert!(!events.iter().any(|event| matches!(event, Event::PcaPwm { channel: 6, ticks: ..FULL })), "{events:?}");
    drop(open(&board, &[ACTIVE_LOW_LAMP, TO_200_HZ]));
    assert_eq!((board.pca_hz(), board.pca()[LAMP]), (196, FULL));
}

fn a_pca9685_that_was_dead_at_one_start_works_at_the_next() {
    let board = Board::new(PI4);
    // The first round starts with no channel exported, and the second with every output left on.
    for (changes, chip_hz) in [(&[][..], 1017), (&[TO_200_HZ], 196)] {
        board.tell("dead_address", "0x40");
        let error = Gpio::open(&setup(&board, changes), now()).unwrap_err();
        assert!(error.contains("the chip does not answer"), "{error}");
        let error = Gpio::safe_off(&setup(&board, changes)).unwrap_err();
        for motor in ["x.pwm (pca:0)", "y.pwm (pca:2)", "z.pwm (pca:4)"] {
            assert!(error.contains(&format!("{motor}: the chip does not answer")), "{error}");
        }
        board.tell("dead_address", "0");
        assert_works(&board, changes, chip_hz);
    }
}

fn a_pca9685_keeps_its_period_when_safe_off_runs_beside_a_daemon() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    drive_everything(&mut gpio);
    let error = Gpio::safe_off(&setup(&board, &[TO_200_HZ, ("hz = 2000", "hz = 2500")])).unwrap_err();
    assert!(error.contains("only the PWM outputs were cut"), "{error}");
    assert_eq!((board.pi_pwm(COIL_CHANNEL).0, &board.pca()[..6]), (0, &[0, FULL, 0, 0, 0, FULL][..]));
    gpio.set(Output::MotorX, 0.25, now()).unwrap();
    gpio.set(Output::Coil, 0.5, now()).unwrap();
    assert_eq!((board.pca_hz(), board.pca()[0], board.pi_pwm(COIL_CHANNEL)), (1017, 1024, (250_000, 500_000)));
}

/// Linux 6.18 has the prescaler in a cache, and reports no error. Its writes no longer reach the registers that
/// switch a channel on, because a reset also turns off the chip's auto-increment.
fn a_pca9685_that_has_reset_keeps_its_outputs_low() {
    let board = Board::new(PI4);
    let mut gpio = open(&board, &[]);
    drive_everything(&mut gpio);
    board.tell("pca_reset", "1");
    let has_newer_driver = Path::new("/dev").join(board.pca_pwm_chip()).exists();
    assert_eq!(gpio.set(Output::MotorX, 0.75, now()).is_ok(), has_newer_driver);
    assert_eq!(board.pca(), [0; 16]);
    drop(gpio);

    for changes in [&[][..], &[TO_200_HZ]] {
        if let Ok(mut gpio) = Gpio::open(&setup(&board, changes), now()) {
            board.assert_safe();
            drive_everything(&mut gpio);
        }
        assert_eq!(board.pca(), [0; 16]);
    }
    // The driver sets the chip up again when it binds, as it does at boot.
    (0..7).for_each(|channel| write(chip(&board).join("unexport"), &channel.to_string()));
    ["unbind", "bind"]
        .iter()
        .for_each(|file| write(Path::new("/sys/bus/i2c/drivers/pca9685-pwm").join(file), "1-0040"));
    assert_works(&board, &[], 1017);
}
