//! A contact: its level now, and its level once spikes and bounce are filtered out.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning::InputView;

use crate::clock::ms;

#[derive(Clone, Copy, Debug)]
pub struct Switch {
    /// How long a level must last to count.
    hold: Duration,
    raw: bool,
    since: Uptime,
    confirmed: bool,
    count: u64,
    last_width: Option<Duration>,
}

impl Switch {
    pub fn new(input: Input, active: bool, now: Uptime) -> Self {
        let hold = match input {
            // These are big switches that bounce for long, and each change of one is a ledger entry.
            Input::Door => ms(100),
            Input::Service | Input::Game | Input::BoardInhibit => ms(20),
            Input::PrizeMeter => ms(10),
            _ => ms(5),
        };
        Self { hold, raw: active, since: now, confirmed: active, count: 0, last_width: None }
    }

    pub fn on_edge(&mut self, active: bool, at: Uptime) {
        if active == self.raw {
            return;
        }
        if active {
            self.count += 1;
        } else {
            self.last_width = Some(at.since(self.since));
        }
        (self.raw, self.since) = (active, at);
    }

    /// The new confirmed level, if it has changed by `until`.
    pub fn confirm(&mut self, until: Uptime) -> Option<bool> {
        self.confirms_at().filter(|&time| time <= until).map(|_| {
            self.confirmed = self.raw;
            self.confirmed
        })
    }

    pub fn confirms_at(&self) -> Option<Uptime> {
        (self.raw != self.confirmed).then(|| self.since + self.hold)
    }

    pub fn raw(&self) -> bool {
        self.raw
    }

    pub fn confirmed(&self) -> bool {
        self.confirmed
    }

    pub fn view(&self, input: Input) -> InputView {
        let last_width_us = self.last_width.map(|width| width.as_micros() as u64);
        InputView { input, active: self.raw, count: self.count, last_width_us }
    }
}
