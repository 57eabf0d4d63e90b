//! The kernel's own record of every write to a line or a PWM channel, in order. It shows what sampling would miss.

use std::fs;
use std::ops::Range;

use crate::board::{Board, high_ticks, read, write};

const TRACING: &str = "/sys/kernel/tracing";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// One of the Pi's pins was written.
    Pin {
        gpio: u32,
        high: bool,
    },
    /// One of the Pi's pins became an input, or an output. That is also how an open-drain pin goes high, or low.
    Direction {
        gpio: u32,
        input: bool,
    },
    McpPin {
        pin: u32,
        high: bool,
    },
    /// The high time of one of the Pi's PWM channels was set.
    PiPwm {
        channel: u32,
        high_ns: u32,
    },
    /// The high time of a PCA9685's channel was set, in 4096ths of its period.
    PcaPwm {
        channel: u32,
        ticks: u16,
    },
}

/// Records from its start until it is dropped.
#[derive(Debug)]
pub struct Trace {
    pi: Range<u32>,
    mcp: Range<u32>,
    pi_pwm_chip: String,
}

impl Trace {
    pub fn start(board: &Board) -> Self {
        write(format!("{TRACING}/buffer_size_kb"), "8192");
        write(format!("{TRACING}/options/context-info"), "0");
        write(format!("{TRACING}/trace"), "");
        write(format!("{TRACING}/set_event"), "gpio:* pwm:pwm_apply");
        Self { pi: numbers(board.model.label), mcp: numbers("mcp23017"), pi_pwm_chip: board.pi_pwm_chip() }
    }

    /// What has happened since the start, or since this was last called.
    pub fn take(&self) -> Vec<Event> {
        use std::io::Read;
        use std::os::unix::fs::OpenOptionsExt;
        let pipe = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(format!("{TRACING}/trace_pipe"));
        let mut text = Vec::new();
        if let Err(error) = pipe.unwrap().read_to_end(&mut text) {
            assert_eq!(error.kind(), std::io::ErrorKind::WouldBlock);
        }
        String::from_utf8(text).unwrap().lines().filter_map(|line| self.parse(line)).collect()
    }

    fn parse(&self, line: &str) -> Option<Event> {
        let offset = |chip: &Range<u32>, number: &str| {
            Some(number.parse().unwrap()).filter(|number| chip.contains(number)).map(|number| number - chip.start)
        };
        let value = |field: &str| field.split_once('=').unwrap().1.parse::<u32>().unwrap();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["gpio_value:", _, "get", _] => None,
            ["gpio_value:", number, "set", level] => {
                let high = level == "1";
                let on_pi = offset(&self.pi, number).map(|gpio| Event::Pin { gpio, high });
                on_pi.or(offset(&self.mcp, number).map(|pin| Event::McpPin { pin, high }))
            }
            ["gpio_direction:", number, way, _] => {
                offset(&self.pi, number).map(|gpio| Event::Direction { gpio, input: way == "in" })
            }
            ["pwm_apply:", name, _, duty, _, enabled, error] => {
                let (chip, channel) = name.trim_end_matches(':').split_once('.').unwrap();
                let (channel, high_ns) = (channel.parse().unwrap(), value(duty) * value(enabled));
                (chip == self.pi_pwm_chip && error == "err=0").then_some(Event::PiPwm { channel, high_ns })
            }
            [_, "pca9685", channel, on, off] => {
                let ticks = high_ticks(on.parse().unwrap(), off.parse().unwrap());
                Some(Event::PcaPwm { channel: channel.parse().unwrap(), ticks })
            }
            _ => panic!("the trace has a line that is not understood: {line}"),
        }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        write(format!("{TRACING}/set_event"), "");
    }
}

/// The numbers by which the trace knows a chip's lines.
fn numbers(label: &str) -> Range<u32> {
    let mut chips = fs::read_dir("/sys/class/gpio").unwrap().map(|entry| entry.unwrap().path());
    // Linux 6.18 lists each chip a second time, without its `base`.
    let chip = chips.find(|chip| chip.join("base").exists() && read(chip.join("label")) == label).unwrap();
    let [base, lines] = ["base", "ngpio"].map(|name| read(chip.join(name)).parse::<u32>().unwrap());
    base..base + lines
}

/// A TM1637 that listens to a trace.
#[derive(Debug, Default)]
pub struct Tm1637 {
    /// Clock and data.
    pins: [u32; 2],
    /// Unknown at first, since a trace may begin in the middle of a transfer.
    levels: [Option<bool>; 2],
    /// The bits since a start.
    bits: Option<Vec<bool>>,
    /// Each set of digits that it was given.
    pub frames: Vec<Vec<u8>>,
    /// From 1 to 8, or 0 while it is off.
    pub brightness: u8,
}

impl Tm1637 {
    pub fn on(pins: [u32; 2]) -> Self {
        Self { pins, ..Self::default() }
    }

    pub fn hear(&mut self, events: &[Event]) {
        for &event in events {
            let Event::Direction { gpio, input: high } = event else { continue };
            let Some(wire) = self.pins.iter().position(|&pin| pin == gpio) else { continue };
            match (wire, high, self.levels) {
                (0, true, [Some(false), Some(data)]) => self.bits.iter_mut().for_each(|bits| bits.push(data)),
                (1, false, [Some(true), _]) => self.bits = Some(Vec::new()),
                (1, true, [Some(true), Some(false)]) => self.obey(),
                _ => {}
            }
            self.levels[wire] = Some(high);
        }
    }

    fn obey(&mut self) {
        let Some(bits) = self.bits.take() else { return };
        // Nine clocks to a byte, the last for the answer, and one more before the stop.
        assert_eq!(bits.len() % 9, 1, "{bits:?}");
        let byte = |bits: &[bool]| (0..8).map(|bit| u8::from(bits[bit]) << bit).sum();
        match bits.chunks_exact(9).map(byte).collect::<Vec<u8>>()[..] {
            [0x40] => {}
            [0xc0, ref digits @ ..] => self.frames.push(digits.to_vec()),
            [control @ 0x88..=0x8f] => self.brightness = (control & 7) + 1,
            ref bytes => panic!("a TM1637 does not know {bytes:02x?}"),
        }
    }
}
