//! The commands that have been handled, so that none acts twice.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bytes::Hex;
use crate::command::Action;
use crate::event::Event;

/// Digests of the ids of the last [`Commands::REMEMBERED`] commands, oldest first, each with a mark of what it did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Commands(VecDeque<(Hex<12>, u64)>);

/// No command that acts has this mark, since a credit gives at least one game.
const CANCELLED: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    Never,
    /// The same command again: it has acted, and its sender only missed the answer.
    Before,
    /// Its id was used for a different command, which is a mistake by the sender.
    WithOtherContent,
    /// Its id was cancelled before it could act.
    Cancelled,
}

impl Commands {
    pub const REMEMBERED: usize = 4096;

    pub fn seen(&self, id: &str, action: &Action) -> Seen {
        let digest = Hex::digest(id);
        match self.0.iter().find(|(known, _)| *known == digest) {
            None => Seen::Never,
            Some((_, CANCELLED)) => Seen::Cancelled,
            Some((_, known)) if *known == mark(action) => Seen::Before,
            Some(_) => Seen::WithOtherContent,
        }
    }

    /// Takes note of the command that an event stands for, if there is one.
    pub(super) fn note(&mut self, event: &Event) {
        let (id, mark) = match event {
            Event::Cancelled { id, .. } => (id, CANCELLED),
            Event::Credit { id, plays, .. } => (id, mark(&Action::Credit { plays: *plays })),
            Event::Command { id, action, .. } => (id, mark(action)),
            Event::Money { payment: Some(payment), amount, currency, .. } => {
                (&payment.id, mark(&Action::Pay { amount: *amount, currency: *currency }))
            }
            Event::Prize { command: Some(command), .. } => (&command.id, mark(&Action::BookPrize)),
            Event::Restore { id: Some(id), inheritance, .. } => {
                (id, mark(&Action::Restore { inheritance: inheritance.clone() }))
            }
            _ => return,
        };
        self.remember(id, mark);
    }

    /// Takes note of a command whose action is newer than this program, so that it cannot act again after an upgrade.
    pub(super) fn note_unknown(&mut self, id: &str, action: &Value) {
        self.remember(id, digest(action));
    }

    fn remember(&mut self, id: &str, mark: u64) {
        if self.0.len() >= Self::REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((Hex::digest(id), mark));
    }
}

/// A credit's games; for any other action, a digest above 2^52 that every JSON reader still holds exactly.
fn mark(action: &Action) -> u64 {
    match action {
        Action::Credit { plays } => *plays,
        _ => digest(&serde_json::json!(action)),
    }
}

fn digest(action: &Value) -> u64 {
    (Hex::digest(action.to_string()).to_u64() >> 12) | (1 << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_command_is_forgotten_first() {
        let mut commands = Commands::default();
        for id in (0..=Commands::REMEMBERED).map(|id| id.to_string()) {
            commands.note(&Event::Credit { id, plays: 1, author: String::new(), reason: String::new() });
        }
        assert_eq!(commands.seen("0", &Action::Credit { plays: 1 }), Seen::Never);
        assert_eq!(commands.seen("1", &Action::Credit { plays: 1 }), Seen::Before);
        assert_eq!(commands.seen("1", &Action::Credit { plays: 2 }), Seen::WithOtherContent);
        assert_eq!(commands.seen("1", &Action::Restart), Seen::WithOtherContent);
    }
}
