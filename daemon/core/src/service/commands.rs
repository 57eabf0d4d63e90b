//! The fleet's commands: which ones wait for rest, and which ones have acted before.

use std::collections::VecDeque;

use clawfleet_protocol::books::Seen;
use clawfleet_protocol::message::{Action, Command, MAX_TEXT_CHARS};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};

use super::text::entry_text;
use crate::context::Context;
use crate::port::Ticket;

const MAX_DEFERRED: usize = 8;

#[derive(Debug, Default)]
pub struct Commands {
    /// The commands that wait for the cabinet to come to rest.
    deferred: VecDeque<(Ticket, Command)>,
}

impl Commands {
    /// Returns the command if it is to run now. Otherwise [`next_deferred`](Self::next_deferred) returns it later.
    pub fn admit(&mut self, cx: &Context, ticket: Ticket, command: Command) -> Result<Option<Command>, Refusal> {
        if !command.action.waits_for_rest() || !is_new_command(cx, &command, false)? {
            return Ok(Some(command));
        }
        if self.deferred.len() >= MAX_DEFERRED {
            return Err(Refusal::new(
                RefusalCode::Busy,
                format!("{MAX_DEFERRED} commands are already waiting for the game to end"),
            ));
        }
        self.deferred.push_back((ticket, command));
        Ok(None)
    }

    pub fn next_deferred(&mut self) -> Option<(Ticket, Command)> {
        self.deferred.pop_front()
    }
}

/// Whether a command has yet to act. A command that must not act is an error.
pub fn is_new_command(cx: &Context, Command { id, action, .. }: &Command, is_stopping: bool) -> Result<bool, Refusal> {
    if id.is_empty() || entry_text(id) != *id {
        return Err(format!("the id must have 1 to {MAX_TEXT_CHARS} printable characters").into());
    }
    cx.require_ledger()?;
    match (cx.books().commands.seen(id, action), action) {
        (Seen::Never, _) if is_stopping => Err(Refusal::new(RefusalCode::Busy, "the cabinet is shutting down")),
        (Seen::Never, _) => Ok(action.check().map(|()| true)?),
        (Seen::Cancelled, Action::Cancel) | (Seen::Before, _) => Ok(false),
        (Seen::Cancelled, _) => Err("this command was cancelled".into()),
        (Seen::WithOtherContent, Action::Cancel) => Err("this command has already acted".into()),
        (Seen::WithOtherContent, _) => Err("this id has already been used for a different command".into()),
    }
}
