//! Commands, from their arrival to their result.

use clawfleet_core::{Done, Request};
use clawfleet_protocol::message::{Action, Command, CommandResult, MAX_FLIGHT_BYTES};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::topic::Channel;
use tokio::sync::mpsc;

use super::inbound::Order;
use super::link::{CLOSED, Ended, Link};
use crate::daemon::control::Message;
use crate::daemon::restart;

impl Link<'_> {
    /// Takes one queue's commands in order, each to its end.
    pub async fn obey(&self, mut orders: mpsc::Receiver<Order>) -> Ended {
        loop {
            let Order { id, is_cancel, command } = orders.recv().await.ok_or(CLOSED)?;
            let is_restart = command.as_ref().is_ok_and(|command| command.action == Action::Restart);
            let outcome = async { self.carry_out(command?).await }.await.unwrap_or_else(|refusal| {
                self.refuse("a command", &refusal.reason);
                CommandResult::refused(refusal)
            });
            let result = CommandResult { id, cancel: is_cancel, ..outcome };
            self.publish(Channel::CommandResult, &result).await?;
            if is_restart && result.ok && !result.duplicate {
                self.delivered().await;
                // If the control thread misses this, it restarts a few seconds later.
                let _ = self.board.to_control.try_send(Message::RestartAnswered);
            }
        }
    }

    async fn carry_out(&self, command: Command) -> Result<CommandResult, Refusal> {
        let current = self.board.ledger.progress.borrow().span.map(|span| span.epoch);
        if let Some(named) = command.epoch.filter(|named| Some(*named) != current) {
            let reason = format!("it is for epoch {named}, which is not the ledger's current one");
            return Err(Refusal::new(RefusalCode::WrongEpoch, reason));
        }
        if command.action == Action::Restart {
            let config = self.board.config.path().to_owned();
            let rehearsed = tokio::task::spawn_blocking(move || restart::rehearse(&config)).await;
            let rehearsed = rehearsed.map_err(anyhow::Error::from).flatten();
            rehearsed.map_err(|error| format!("the daemon would not start again: {error:#}"))?;
        }
        let recording = if command.action == Action::Flight { Some(self.board.flight().await?) } else { None };
        let done = self.board.request(Request::Command(Box::new(command))).await?;
        let flight = recording.map(|recording| recording.within(MAX_FLIGHT_BYTES));
        Ok(CommandResult { ok: true, duplicate: done == Done::Unchanged, flight, ..CommandResult::default() })
    }
}
