//! The Unix stream socket on which a program is pressed, in the words of the mock's socket.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use clawfleet_tests::TIMEOUT;
use rustix::net::{RecvFlags, recv};

pub struct Wire {
    stream: UnixStream,
    /// It has no motor, and says the step again.
    is_echo: bool,
}

impl Wire {
    pub fn new(stream: UnixStream, is_echo: bool) -> Self {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self { stream, is_echo }
    }

    /// From pushing the joystick until the motor is told to run.
    pub fn press(&mut self) -> Duration {
        let echo = self.is_echo;
        self.ask("on right\n", |line| match line.strip_prefix("motor_x ") {
            Some(duty) => duty != "0",
            None => echo && line == "on right",
        })
    }

    pub fn release(&mut self) {
        let answer = if self.is_echo { "off right" } else { "motor_x 0" };
        self.ask("off right\n", |line| line == answer);
    }

    /// The time until a line has been read that is the answer. Nothing that was sent before the step can be it.
    pub fn ask(&mut self, step: &str, is_answer: impl Fn(&str) -> bool) -> Duration {
        while recv(&self.stream, &mut [0; 4096], RecvFlags::DONTWAIT).is_ok_and(|(count, _)| count > 0) {}
        let sent = Instant::now();
        self.stream.write_all(step.as_bytes()).unwrap();
        self.hear(is_answer) - sent
    }

    /// When the line was read. Each of these programs sends whole lines.
    pub fn hear(&mut self, is_answer: impl Fn(&str) -> bool) -> Instant {
        let (mut bytes, began) = ([0; 4096], Instant::now());
        loop {
            let count = match self.stream.read(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read.expect("no answer came"),
            };
            let heard = Instant::now();
            if str::from_utf8(&bytes[..count]).unwrap().lines().any(&is_answer) {
                return heard;
            }
            assert!(count > 0 && heard - began < TIMEOUT, "no answer came");
        }
    }
}
