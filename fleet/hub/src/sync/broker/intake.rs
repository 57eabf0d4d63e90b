//! Reading mail for the engine. In a backlog, one turn is read, and the last one freed, while the one between is stored.

use crate::sync::engine::{Mail, News};

#[derive(Default)]
pub struct Intake {
    read_ahead: Vec<News>,
    spent: Vec<News>,
}

impl Intake {
    /// Whether all that it was given has been stored.
    pub fn is_empty(&self) -> bool {
        self.read_ahead.is_empty()
    }

    /// Calls `store` once: with this mail, or in a backlog with the turn before it.
    pub fn take<T>(&mut self, mail: Vec<Mail>, is_caught_up: bool, store: impl FnOnce(&[News]) -> T) -> T {
        let is_backlog = !mail.is_empty() && !is_caught_up;
        let read = || mail.into_iter().map(News::read).collect::<Vec<_>>();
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
