//! Monitor mode: the original board plays the game, and this part counts what it does.
//!
//! - here: the board's games, prizes and fault line, and the periods that were not observed.
//! - `credit_out`: passing remote credit and phone payments to the board, as pulses.

mod credit_out;

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, PrizeSource};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::trouble::Trouble;
pub use credit_out::report_doubt;
use credit_out::{CreditOut, require_board_takes_credit};

use crate::clock::{ms, secs};
use crate::context::Context;
use crate::faults;
use crate::inputs::Passage;

/// After this long without an entry, one is written. A power cut is then known to within this time.
const OBSERVING_EVERY: Duration = secs(15 * 60);
/// No game is shorter, so a signal that flickers counts once.
const SHORTEST_GAME: Duration = secs(2);
/// No meter clicks faster.
const SHORTEST_CLICK: Duration = ms(80);

#[derive(Debug, Default)]
pub struct Monitor {
    credit_out: CreditOut,
    /// What has been seen and has no entry yet, because the queue of entries is nearly full.
    games: u64,
    prizes: u64,
    last_game: Option<Uptime>,
    last_click: Option<Uptime>,
    inhibited_since: Option<Uptime>,
    /// How many entries had been written when their number last changed, and when that was.
    last_entry: (u64, Uptime),
}

/// Writes what a boot finds. It is called in either mode, because the cabinet may just have been converted.
pub fn on_boot(cx: &mut Context) {
    if cx.is_monitor() || cx.books().is_monitor() {
        cx.write(Event::Unobserved);
    }
    credit_out::report_interrupted_train(cx);
    if !cx.is_monitor() {
        faults::clear(cx, Trouble::BoardInhibit, "");
    }
}

/// Refuses a command that a monitored cabinet cannot carry out, and credit that its board cannot take now.
pub fn require_command_allowed(cx: &Context, action: &Action) -> Result<(), Refusal> {
    if !cx.setup().mode.takes_command(action.name()) {
        return Err(Refusal::new(RefusalCode::MonitorMode, Mode::BOARD_DECIDES));
    }
    if matches!(action, Action::Credit { .. } | Action::Pay { .. }) && cx.is_monitor() {
        require_board_takes_credit(cx)?;
    }
    Ok(())
}

impl Monitor {
    /// Takes an input that has gone active. What the board does while a technician tests it is not counted.
    pub fn on_pressed(&mut self, cx: &mut Context, input: Input, is_test: bool) {
        let now = cx.now();
        let is_new = |last: &mut Option<Uptime>, pause| last.replace(now).is_none_or(|last| now.since(last) >= pause);
        match input {
            Input::Game if is_new(&mut self.last_game, SHORTEST_GAME) => self.games += u64::from(!is_test),
            Input::PrizeMeter if is_new(&mut self.last_click, SHORTEST_CLICK) => self.count_prize(cx, is_test),
            _ => {}
        }
    }

    /// Where the board's prize meter is wired too, only that counts.
    pub fn on_passage(&mut self, cx: &mut Context, passage: Passage, is_test: bool) {
        if matches!(passage, Passage::Prize { .. }) && !cx.inputs().is_wired(Input::PrizeMeter) {
            self.count_prize(cx, is_test);
        }
    }

    pub fn advance(&mut self, cx: &mut Context, is_draining: bool, is_stopping: bool) {
        self.watch_board(cx);
        self.credit_out.advance(cx, is_draining, is_stopping);
        while self.prizes > 0 && cx.has_room() {
            self.prizes -= 1;
            write_prize(cx, PrizeSource::Game);
        }
        let derived = !cx.inputs().is_wired(Input::Game);
        let count = if derived { cx.books().board.uncounted } else { self.games };
        if count > 0 && cx.has_room() {
            self.games = 0;
            cx.write(Event::Games { count, derived });
        }
        if self.last_entry.0 != cx.pending().written() {
            self.last_entry = (cx.pending().written(), cx.now());
        }
        if !is_stopping && cx.has_room() && cx.clock().reached(self.last_entry.1 + OBSERVING_EVERY) {
            cx.write(Event::Observing);
        }
    }

    pub fn is_pulse_on(&self) -> bool {
        self.credit_out.is_on()
    }

    pub fn is_pulsing(&self) -> bool {
        self.credit_out.is_busy()
    }

    fn count_prize(&mut self, cx: &mut Context, is_test: bool) {
        if !is_test {
            self.prizes += 1;
        } else if cx.has_room() {
            write_prize(cx, PrizeSource::Test);
        }
    }

    /// Many boards refuse coins during a game, so only a refusal that lasts is a fault.
    fn watch_board(&mut self, cx: &mut Context) {
        let seconds = cx.settings().monitor.fault_after_s;
        self.inhibited_since = cx.inputs().is_on(Input::BoardInhibit).then(|| self.inhibited_since.unwrap_or(cx.now()));
        let has_lasted = |since| cx.has(Trouble::BoardInhibit) || cx.clock().reached(since + secs(seconds));
        let is_fault = self.inhibited_since.is_some_and(has_lasted);
        faults::track(cx, Trouble::BoardInhibit, is_fault, || format!("the board has refused coins for {seconds} s"));
    }
}

fn write_prize(cx: &mut Context, source: PrizeSource) {
    cx.write(Event::Prize { source, command: None, author: String::new(), policy_state: None, clicks: 0, in_hour: 0 });
}
