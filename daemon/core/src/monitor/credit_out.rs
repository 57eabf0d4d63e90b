//! Passing games to the original board as a *train* of pulses on `credit_out`.
//!
//! The entry that begins a train is durable before its first pulse. A boot that finds a train without an end cannot
//! know how far it got. So it reports all of the train's games as in doubt, and pulses none of them again.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::text::clip;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::{MoneyInputs, SharedLine};
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{ms, secs};
use crate::context::Context;
use crate::faults::MAX_DETAIL_CHARS;

/// On a shared line a pulse waits for this much quiet. The pulses of one note are up to 300 ms apart.
const QUIET: Duration = ms(400);
/// The wait after a train that was cut short, so that an inhibit which comes and goes writes few entries.
const RETRY: Duration = secs(2);

#[derive(Debug, Default)]
pub struct CreditOut {
    train: Option<Train>,
    next_train_at: Uptime,
}

#[derive(Debug)]
struct Train {
    games: u64,
    pulses_per_game: u64,
    /// How many entries must be durable before the first pulse.
    entries: u64,
    sent: u64,
    in_doubt: u64,
    /// The pulses that have begun for the game under way, and whether the board may have missed one of them.
    pulses: u64,
    is_game_in_doubt: bool,
    is_on: bool,
    /// When the pulse, or the gap after it, ends.
    until: Uptime,
}

/// Refuses credit that the board could not take now.
pub fn require_board_takes_credit(cx: &Context) -> Result<(), Refusal> {
    if !cx.setup().wiring.outputs.contains(Output::CreditOut) {
        let reason = "credit_out is not wired, so the original board cannot be given games";
        return Err(Refusal::new(RefusalCode::NoCreditOutput, reason));
    }
    if cx.inputs().raw(Input::BoardInhibit) || cx.inputs().is_on(Input::BoardInhibit) {
        return Err(Refusal::new(RefusalCode::BoardInhibits, "the original board inhibits coins at present"));
    }
    let fault = cx.open_faults().find(|fault| *fault != Trouble::LedgerUnwritable);
    fault.map_or(Ok(()), |fault| Err(Refusal::new(RefusalCode::HasFault, format!("the cabinet has the fault {fault}"))))
}

pub fn report_interrupted_train(cx: &mut Context) {
    let games = cx.books().board.pulsing;
    if games > 0 {
        write_end(cx, 0, games, "the power failed or the daemon died while they were being pulsed");
    }
}

/// The alert comes first, so that no power cut can leave the end without it.
fn write_end(cx: &mut Context, sent: u64, in_doubt: u64, cause: &str) {
    let id = cx.books().board.orders.first().map(|order| order.id.as_str()).filter(|id| !id.is_empty());
    let command = id.map(|id| format!(" (command {id})")).unwrap_or_default();
    report_doubt(cx, in_doubt, &format!("{cause}{command}"));
    cx.write(Event::PulsesEnd { sent, in_doubt });
}

/// The alert is written even if it is open already, so that each doubt is on record.
pub fn report_doubt(cx: &mut Context, count: u64, cause: &str) {
    if count > 0 {
        let games = if count == 1 { "game" } else { "games" };
        let detail = format!("{count} {games} may not have reached the board, because {cause}");
        cx.write(Event::raise(Trouble::CreditInDoubt, clip(&detail, MAX_DETAIL_CHARS)));
    }
}

impl CreditOut {
    pub fn is_on(&self) -> bool {
        self.train.as_ref().is_some_and(|train| train.is_on)
    }

    pub fn is_busy(&self) -> bool {
        self.train.is_some()
    }

    pub fn advance(&mut self, cx: &mut Context, is_draining: bool, is_stopping: bool) {
        if let Some(train) = self.train.take_if(|train| train.advance(cx, is_draining, is_stopping)) {
            let cause = match is_stopping {
                true => "the daemon was stopped while they were being pulsed",
                false => "a coin, an inhibit or a fault came during their pulses",
            };
            write_end(cx, train.sent, train.in_doubt, cause);
            self.next_train_at = if train.is_complete() { cx.now() } else { cx.clock().after(RETRY) };
        }
        let games = cx.books().board.orders.first().map_or(0, |order| order.games);
        let may_begin = games > 0 && self.train.is_none() && !is_draining && !is_stopping;
        if may_begin
            && cx.require_ledger().and_then(|()| require_board_takes_credit(cx)).is_ok()
            && cx.clock().reached(self.next_train_at)
            && is_line_free(cx)
        {
            cx.write(Event::PulsesBegin { games });
            self.train = Some(Train::new(cx, games));
        }
    }
}

impl Train {
    fn new(cx: &Context, games: u64) -> Self {
        Self {
            games,
            pulses_per_game: cx.settings().monitor.pulses_per_game,
            entries: cx.pending().written(),
            sent: 0,
            in_doubt: 0,
            pulses: 0,
            is_game_in_doubt: false,
            is_on: false,
            until: cx.now(),
        }
    }

    fn is_complete(&self) -> bool {
        self.sent + self.in_doubt >= self.games
    }

    /// Returns whether the train is over. A drain lets the game under way have all its pulses.
    fn advance(&mut self, cx: &mut Context, is_draining: bool, is_stopping: bool) -> bool {
        let (now, is_refused) = (cx.now(), require_board_takes_credit(cx).is_err());
        if self.is_on {
            let is_whole = cx.clock().reached(self.until);
            self.is_game_in_doubt |= is_refused;
            if !is_whole && !is_stopping {
                return false;
            }
            self.is_game_in_doubt |= !is_whole;
            (self.is_on, self.until) = (false, now + ms(cx.settings().monitor.gap_ms));
            cx.own_pulses().end(now);
        }
        // The line is free only once any coin that ran into the last pulse has ended, so that is known by then too.
        let is_due = cx.clock().reached(self.until) && (is_refused || is_line_free(cx));
        if !is_due && !is_stopping {
            return false;
        }
        self.is_game_in_doubt |= cx.own_pulses().take_collision();
        let must_end = is_stopping || is_refused;
        if self.pulses >= self.pulses_per_game || (must_end && self.pulses > 0) {
            let is_sent = !std::mem::take(&mut self.is_game_in_doubt) && self.pulses >= self.pulses_per_game;
            *(if is_sent { &mut self.sent } else { &mut self.in_doubt }) += 1;
            self.pulses = 0;
        }
        if must_end || self.is_complete() || (is_draining && self.pulses == 0) {
            return true;
        }
        if cx.pending().is_durable(self.entries) {
            cx.own_pulses().begin(now, self.sent + self.in_doubt + self.pulses == 0);
            (self.is_on, self.until, self.pulses) = (true, now + ms(cx.settings().monitor.pulse_ms), self.pulses + 1);
            cx.clock().wake_in(ms(cx.settings().monitor.pulse_ms));
        }
        false
    }
}

/// Whether a pulse could begin now without running into a coin's.
fn is_line_free(cx: &Context) -> bool {
    let inputs = cx.inputs();
    let is_quiet = || inputs.own_pulses().last_other().is_none_or(|last| cx.clock().reached(last + QUIET));
    cx.settings().monitor.shared_line == SharedLine::None
        || (!MoneyInputs::INPUTS.into_iter().any(|input| inputs.raw(input)) && is_quiet())
}
