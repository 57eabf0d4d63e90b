//! Commands, from their arrival to their result.

use clawfleet_core::{Done, Request};
use clawfleet_protocol::message::{Action, Command, CommandResult, MAX_FLIGHT_BYTES};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::topic::Channel;
use tokio::sync::mpsc;

use super::inbound::ReceivedCommand;
use super::link::{CLOSED, Ended, Link};
use crate::daemon::control::Message;
use crate::daemon::restart;

/// Takes one queue's commands in order, each to its end.
pub async fn serve(link: &Link<'_>, mut received: mpsc::Receiver<ReceivedCommand>) -> Ended {
    loop {
        let ReceivedCommand { id, is_cancel, command } = received.recv().await.ok_or(CLOSED)?;
        let is_restart = command.as_ref().is_ok_and(|command| command.action == Action::Restart);
        let outcome = async { carry_out(link, command?).await }.await.unwrap_or_else(|refusal| {
            link.refuse("a command", &refusal.reason);
            CommandResult::refused(refusal)
        });
        let result = CommandResult { id, cancel: is_cancel, ..outcome };
        link.publish(Channel::CommandResult, &result).await?;
        if is_restart && result.ok && !result.duplicate {
            link.delivered().await;
            // If the control thread misses this, it restarts a few seconds later.
            let _ = link.control.to_control.try_send(Message::RestartAnswered);
        }
    }
}

async fn carry_out(link: &Link<'_>, command: Command) -> Result<CommandResult, Refusal> {
    let current = link.control.ledger.progress.borrow().span.map(|span| span.epoch);
    if let Some(named) = command.epoch.filter(|named| Some(*named) != current) {
        let reason = format!("it is for epoch {named}, which is not the ledger's current one");
        return Err(Refusal::new(RefusalCode::WrongEpoch, reason));
    }
    if command.action == Action::Restart {
        let config = link.control.config.path().to_owned();
        let checked = tokio::task::spawn_blocking(move || restart::check_config(&config)).await;
        let checked = checked.map_err(anyhow::Error::from).flatten();
        checked.map_err(|error| format!("the daemon would not start again: {error:#}"))?;
    }
    let recording = if command.action == Action::Flight { Some(link.control.flight().await?) } else { None };
    let done = link.control.request(Request::Command(Box::new(command))).await?;
    let flight = recording.map(|recording| recording.within(MAX_FLIGHT_BYTES));
    Ok(CommandResult { ok: true, duplicate: done == Done::Unchanged, flight, ..CommandResult::default() })
}
