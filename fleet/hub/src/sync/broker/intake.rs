//! Parses messages for the engine. In a backlog, three steps run at the same time: the next turn is parsed, the
//! current turn is stored, and the previous turn is freed.

use crate::sync::engine::{CabinetMessages, ParsedMessages};

#[derive(Default)]
pub struct Intake {
    read_ahead: Vec<ParsedMessages>,
    spent: Vec<ParsedMessages>,
}

impl Intake {
    /// Whether all that it was given has been stored.
    pub fn is_empty(&self) -> bool {
        self.read_ahead.is_empty()
    }

    /// Calls `store` once. It gets these messages, or in a backlog the messages of the previous turn.
    pub fn take<T>(
        &mut self,
        received: Vec<CabinetMessages>,
        is_caught_up: bool,
        store: impl FnOnce(&[ParsedMessages]) -> T,
    ) -> T {
        let is_backlog = !received.is_empty() && !is_caught_up;
        let read = || received.into_iter().map(ParsedMessages::read).collect::<Vec<_>>();
        if !is_backlog && self.is_empty() {
            return store(&read());
        }
        let last = std::mem::replace(&mut self.spent, std::mem::take(&mut self.read_ahead));
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                drop(last);
                read()
            });
            let stored = store(&self.spent);
            self.read_ahead = reader.join().unwrap_or_default();
            stored
        })
    }
}
