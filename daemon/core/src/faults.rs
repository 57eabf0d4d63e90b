//! Raising and clearing faults and alerts. These functions write an entry and do nothing else.
//!
//! Some faults must also stop the crane and end the game. A part that finds one does not raise it. It returns a
//! [`Halt`], and the cabinet acts on that.

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::text::clip;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::trouble::{Clearing, Severity, Trouble};

use crate::context::Context;

/// A detail may quote a plugin or the kernel, so its length is bounded.
pub const MAX_DETAIL_CHARS: usize = 300;

/// A fault that must stop every movement at once, with what was seen.
#[derive(Debug)]
#[must_use = "give it to `Cabinet::halt`, which stops the crane and raises the fault"]
pub struct Halt {
    pub fault: Trouble,
    pub detail: String,
}

impl Halt {
    pub fn new(fault: Trouble, detail: impl Into<String>) -> Self {
        Self { fault, detail: detail.into() }
    }

    /// Writes the fault's entry. The caller has stopped the crane.
    pub fn raise(self, cx: &mut Context) {
        write_unless_open(cx, self.fault, &self.detail);
    }
}

/// Raises an alert, or a fault that lets the game under way finish.
pub fn raise(cx: &mut Context, trouble: Trouble, detail: &str) {
    debug_assert_ne!(trouble.severity(), Severity::Halt, "{trouble} must be returned as a `Halt`");
    write_unless_open(cx, trouble, detail);
}

fn write_unless_open(cx: &mut Context, trouble: Trouble, detail: &str) {
    if !cx.has(trouble) {
        cx.write(Event::raise(trouble, clip(detail, MAX_DETAIL_CHARS)));
    }
}

/// `author` is empty when the cabinet clears the trouble by itself.
pub fn clear(cx: &mut Context, trouble: Trouble, author: &str) {
    if cx.has(trouble) {
        cx.write(Event::Cleared { name: trouble, author: author.to_owned() });
    }
}

/// Clears a trouble whose cause has passed. While the queue of entries is nearly full the trouble stays open, so that
/// a cause which comes and goes cannot fill the queue.
pub fn resolve(cx: &mut Context, trouble: Trouble) {
    if cx.has_room() {
        clear(cx, trouble, "");
    }
}

/// Keeps a trouble open for as long as its cause is present.
pub fn track(cx: &mut Context, trouble: Trouble, is_present: bool, detail: impl FnOnce() -> String) {
    match (is_present, cx.has(trouble)) {
        (true, false) => raise(cx, trouble, &detail()),
        (false, true) => resolve(cx, trouble),
        _ => {}
    }
}

/// Refuses an open trouble that no person can clear, because it follows its cause.
pub fn require_clearable(cx: &Context, trouble: Trouble) -> Result<(), Refusal> {
    match trouble.clearing() {
        Clearing::WhileLive(until) if cx.has(trouble) => {
            Err(Refusal::new(RefusalCode::ClearsByItself, format!("{trouble} clears by itself when {until}")))
        }
        _ => Ok(()),
    }
}

/// Clears each wanted trouble that a person can clear, and returns those. One whose cause is still there comes back.
pub fn clear_by_hand(cx: &mut Context, is_wanted: impl Fn(Trouble) -> bool, author: &str) -> Vec<Trouble> {
    let open = cx.books().troubles.keys().copied();
    let cleared: Vec<_> =
        open.filter(|&trouble| require_clearable(cx, trouble).is_ok() && is_wanted(trouble)).collect();
    cleared.iter().for_each(|&trouble| clear(cx, trouble, author));
    cleared
}

pub fn watch_ledger(cx: &mut Context) {
    let problem = cx.pending().problem(cx.clock()).map(str::to_owned);
    track(cx, Trouble::LedgerUnwritable, problem.is_some(), || problem.unwrap_or_default());
}

pub fn watch_door(cx: &mut Context) {
    let open = cx.inputs().is_on(Input::Door);
    if open != cx.books().door_open && cx.has_room() {
        cx.write(Event::Door { open });
    }
    track(cx, Trouble::DoorOpen, open, String::new);
}

/// Clears the faults that only a controller raises, and that nothing would end once the original board is back.
pub fn clear_controller_faults(cx: &mut Context) {
    use Trouble::*;
    let is_of_controller = |trouble: &Trouble| match trouble {
        Tilt | CallAttendant | PrizeLimit | OutOfService | DoorBlocksHoming => true,
        PolicyFailed | PayoutDrift | TargetUnreachable | PrizeEyeSilent => true,
        _ => trouble.severity() == Severity::Halt && *trouble != HardwareFailed,
    };
    for trouble in Vec::from_iter(cx.books().troubles.keys().copied().filter(is_of_controller)) {
        clear(cx, trouble, "");
    }
}

pub fn report_sound(cx: &mut Context, result: Result<(), String>) {
    track(cx, Trouble::SoundFailed, result.is_err(), || result.err().unwrap_or_default());
}
