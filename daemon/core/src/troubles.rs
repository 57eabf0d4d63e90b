//! Raising and clearing faults and alerts, and the ones that come straight from the wires.

use clawfleet_plugin::hardware::{Display, Input, Output, Signals};
use clawfleet_plugin::schema::clip;
use clawfleet_protocol::event::{Event, Interruption};
use clawfleet_protocol::trouble::{Clearing, Severity, Trouble};

use crate::cabinet::Cabinet;
use crate::machine::AXES;
use crate::port::{Done, Reply};

/// A detail may quote a plugin or the kernel.
const MAX_DETAIL_CHARS: usize = 300;

/// The outputs and displays whose last write failed.
#[derive(Debug, Default)]
pub struct Failing {
    pub outputs: Signals<Output>,
    displays: Signals<Display>,
}

impl Cabinet {
    pub(crate) fn has(&self, trouble: Trouble) -> bool {
        self.books().troubles.contains_key(&trouble)
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = Trouble> {
        self.books().troubles.keys().copied().filter(|trouble| trouble.is_fault())
    }

    pub(crate) fn has_fault(&self) -> bool {
        self.faults().next().is_some()
    }

    pub(crate) fn raise(&mut self, trouble: Trouble, detail: &str) {
        // The game's end goes first: whoever sees the fault then also sees the credit returned.
        if trouble.severity() == Severity::Halt {
            self.interrupt(Interruption::Fault);
            self.homed = false;
        }
        if !self.has(trouble) {
            self.write(Event::raise(trouble, clip(detail, MAX_DETAIL_CHARS)));
        }
    }

    pub(crate) fn clear(&mut self, trouble: Trouble, author: &str) {
        if self.has(trouble) {
            self.write(Event::Cleared { name: trouble, author: author.to_owned() });
        }
    }

    /// Makes a trouble follow a condition. While the ledger is crowded it stays raised, so that it cannot flap.
    pub(crate) fn track(&mut self, trouble: Trouble, present: bool, detail: impl FnOnce() -> String) {
        match (present, self.has(trouble)) {
            (true, false) => self.raise(trouble, &detail()),
            (false, true) if !self.record.is_crowded() => self.clear(trouble, ""),
            _ => {}
        }
    }

    pub(crate) fn watch_ledger(&mut self) {
        let problem = self.record.problem(&mut self.clock).map(str::to_owned);
        self.track(Trouble::LedgerUnwritable, problem.is_some(), || problem.unwrap_or_default());
    }

    pub(crate) fn watch_wires(&mut self) {
        for spec in &AXES {
            if self.inputs.is_on(spec.home) && self.inputs.is_on(spec.far) && !self.has(spec.conflict) {
                self.raise(spec.conflict, &format!("{} and {} are both active", spec.home, spec.far));
            }
        }
        // The drivers sit behind the power gate, and many report a fault while they have no supply.
        if self.inputs.is_on(Input::DriverFault)
            && self.machine.is_powered(&mut self.clock, self.record.books.settings())
        {
            self.raise(Trouble::DriverFault, "the motor driver reports a fault");
        }
        let open = self.inputs.is_on(Input::Door);
        if open != self.books().door_open && !self.record.is_crowded() {
            self.write(Event::Door { open });
        }
        self.track(Trouble::DoorOpen, open, String::new);
        if self.failing.outputs.iter().all(is_vital) && self.failing.displays == Signals::default() {
            self.track(Trouble::OutputFailed, false, String::new);
        }
    }

    pub(crate) fn on_output(&mut self, output: Output, result: Result<(), String>) {
        self.failing.outputs.set(output, result.is_err());
        if let Err(reason) = result {
            let trouble = if is_vital(output) { Trouble::HardwareFailed } else { Trouble::OutputFailed };
            self.raise(trouble, &format!("{output}: {reason}"));
        }
    }

    pub(crate) fn on_display(&mut self, display: Display, result: Result<(), String>) {
        self.failing.displays.set(display, result.is_err());
        if let Err(reason) = result {
            self.raise(Trouble::OutputFailed, &format!("the {display} display: {reason}"));
        }
    }

    /// Clears one trouble, or all that a person can. One whose cause is still there comes straight back.
    pub(crate) fn clear_by_hand(&mut self, only: Option<Trouble>, author: &str) -> Reply {
        if let Some(trouble) = only.filter(|&trouble| self.has(trouble))
            && let Clearing::WhileLive(until) = trouble.clearing()
        {
            return Err(format!("{trouble} clears by itself when {until}"));
        }
        Ok(self.clear_each(|trouble| only.is_none_or(|only| only == trouble), author))
    }

    pub(crate) fn clear_each(&mut self, wanted: impl Fn(Trouble) -> bool, author: &str) -> Done {
        let by_hand = |trouble: &Trouble| !matches!(trouble.clearing(), Clearing::WhileLive(_));
        let open = self.books().troubles.keys().copied().filter(by_hand);
        let cleared: Vec<Trouble> = open.filter(|&trouble| wanted(trouble)).collect();
        for &trouble in &cleared {
            self.clear(trouble, author);
        }
        if cleared.contains(&Trouble::HardwareFailed) {
            self.write_outputs_again();
        }
        if cleared.is_empty() { Done::Unchanged } else { Done::Cleared(cleared) }
    }
}

/// Whether the cabinet must stop if this output cannot be set.
fn is_vital(output: Output) -> bool {
    output.is_power() || output == Output::CoinInhibit
}
