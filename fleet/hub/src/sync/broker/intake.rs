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

    /// Passes messages to `store` in the order of their turns. In a backlog, `received` waits for the next call. When
    /// the hub is caught up, nothing is left waiting, so that steady traffic cannot make a backlog last for ever.
    pub fn take<E>(
        &mut self,
        received: Vec<CabinetMessages>,
        is_caught_up: bool,
        mut store: impl FnMut(&[ParsedMessages]) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_backlog = !received.is_empty() && !is_caught_up;
        let read = || received.into_iter().map(ParsedMessages::read).collect::<Vec<_>>();
        if !is_backlog && self.is_empty() {
            return store(&read());
        }
        let last = std::mem::replace(&mut self.spent, std::mem::take(&mut self.read_ahead));
        let stored = std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                drop(last);
                read()
            });
            let stored = store(&self.spent);
            self.read_ahead = reader.join().unwrap_or_default();
            stored
        });
        if !is_caught_up {
            return stored;
        }
        let Self { read_ahead, .. } = std::mem::take(self);
        stored.and(store(&read_ahead))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_turn_that_ends_a_backlog_leaves_nothing_waiting() {
        let (mut intake, mut stored) = (Intake::default(), Vec::new());
        for (id, is_caught_up) in [("a", false), ("b", false), ("c", true), ("d", true)] {
            let store = |parsed: &[ParsedMessages]| -> Result<(), ()> {
                stored.extend(parsed.iter().map(|one| one.cabinet.to_string()));
                Ok(())
            };
            intake.take(vec![(id.parse().unwrap(), Vec::new())], is_caught_up, store).unwrap();
            assert_eq!(intake.is_empty(), is_caught_up);
        }
        assert_eq!(stored, ["a", "b", "c", "d"]);
    }
}
