//! Commands, from their arrival to their result.

use clawfleet_core::{Done, Request, Stimulus};
use clawfleet_protocol::message::{Action, Command, CommandResult, MAX_FLIGHT_BYTES};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::staff::PinTable;
use clawfleet_protocol::topic::Channel;
use tokio::sync::mpsc;

use super::broker;
use super::inbound::ReceivedCommand;
use super::link::{CLOSED, Ended, Link};
use crate::daemon::control::Message;
use crate::daemon::part_file::{FetchError, on_disk, unwritable};
use crate::daemon::{restart, update};
use crate::{files, logging};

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

async fn carry_out(link: &Link<'_>, mut command: Command) -> Result<CommandResult, Refusal> {
    let current = link.control.ledger.progress.borrow().span.map(|span| span.epoch);
    if let Some(named) = command.epoch.filter(|named| Some(*named) != current) {
        let reason = format!("it is for epoch {named}, which is not the ledger's current one");
        return Err(Refusal::new(RefusalCode::WrongEpoch, reason));
    }
    command.action.check()?;
    let (control, mut result, mut pins) = (link.control, CommandResult { ok: true, ..CommandResult::default() }, None);
    match &mut command.action {
        Action::Restart => restart::check_config(control.config.path()).await?,
        Action::Flight => result.flight = Some(control.flight().await?.within(MAX_FLIGHT_BYTES)),
        Action::Logs { lines } => {
            let lines = *lines;
            let log = on_disk(&control.config.data_dir, move |data_dir| Ok(logging::file::tail(data_dir, lines))).await;
            return Ok(CommandResult { log: Some(log.map_err(FetchError::into_reason)?), ..result });
        }
        Action::Install { offer } => update::admit(&control.config.updates(), offer.as_deref()).await?,
        Action::Broker { url } => _ = broker::parse(url, link.fleet)?,
        // The hashes stay out of the ledger, which many people can read.
        Action::Staff { digest, table } => {
            pins = Some(
                table
                    .take()
                    .filter(|table| table.digest() == *digest)
                    .ok_or("it lacks the table that its digest names")?,
            );
        }
        _ => {}
    }
    let is_watch = matches!(command.action, Action::Watch { .. });
    result.duplicate = control.request(Request::Command(Box::new(command))).await? == Done::Unchanged;
    if is_watch {
        control.telemetry_due.notify_one();
    }
    // If the power fails before this, the status shows the old table, and the office sends the new one again.
    if let Some(table) = pins.filter(|_| !result.duplicate) {
        keep_staff(link, *table).await?;
    }
    Ok(result)
}

async fn keep_staff(link: &Link<'_>, table: PinTable) -> Result<(), String> {
    let (control, digest, path) = (link.control, table.digest(), link.control.config.staff_file());
    control.to_control.send(Message::Stimulus(Stimulus::Staff(table.clone())));
    let saved = on_disk(&path, move |path| files::save(path, &table, files::SECRET).map_err(unwritable)).await;
    saved.map(|()| _ = control.staff.send_replace(Some(digest))).map_err(FetchError::into_reason)
}
