//! Waiting for a command, and saying what became of it.

use std::time::Duration;

use anyhow::{Result, ensure};
use clawfleet_hub::control::commands::{Command, CommandDetail, CommandState, GetCommand};
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_hub::text::counted;
use clawfleet_protocol::message::Action as Request;
use clawfleet_protocol::release::Label;
use serde::Deserialize;

use super::output::say;
use super::{Session, words};

const SHORT_WAIT: Duration = Duration::from_secs(15);

const LONG_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub struct Waiting {
    /// Exit 0 only once it has acted. Otherwise it is enough that it is queued, as for a cabinet that is offline
    #[arg(long)]
    pub wait: bool,
    /// How long to wait for the cabinet [default: 15s, or 60s with --wait]
    #[arg(long, value_name = "TIME", value_parser = words::seconds)]
    timeout: Option<u32>,
}

impl Waiting {
    /// The command as it stands once it has ended, or once there is no more point in waiting.
    pub fn follow(&self, command: &Command, session: &Session) -> Result<CommandDetail> {
        let is_online = session.get(&GetCabinet { cabinet: command.cabinet.clone() })?.cabinet.online;
        let timeout = match (self.timeout, self.wait, is_online) {
            (Some(seconds), ..) => Duration::from_secs(seconds.into()),
            (None, true, _) => LONG_WAIT,
            (None, false, true) => SHORT_WAIT,
            (None, false, false) => Duration::ZERO,
        };
        // The ledger's entry can overtake the result that holds a flight record.
        let lacks_record = |now: &CommandDetail| {
            now.command.state == CommandState::Done && now.command.request["action"] == "flight" && now.flight.is_none()
        };
        session.follow(&GetCommand { number: command.number }, timeout, |now| {
            !now.command.state.is_open() && !now.command.is_checking && !lacks_record(now)
        })
    }

    /// A command that is queued is no failure, or a script would send it again and it would act twice.
    pub fn exit_status(&self, command: &Command, session: &Session) -> Result<()> {
        let line = outcome(command, session)?;
        let is_pending = command.state == CommandState::Queued || command.is_awaiting_boot();
        ensure!(if is_pending { !self.wait } else { command.state == CommandState::Done }, line);
        if session.is_json { Ok(()) } else { say(line) }
    }
}

/// What it asks for, as `credit of 2 games`.
pub fn describe(command: &Command) -> String {
    match Request::deserialize(&command.request) {
        Ok(Request::Credit { plays }) => format!("credit of {}", counted(plays, "game")),
        Ok(Request::Pay { amount, currency }) => format!("payment of {}", currency.format(amount)),
        Ok(Request::Install { offer }) => {
            format!("install {}", offer.map_or(Label::package(), |offer| offer.release.label))
        }
        Ok(Request::Broker { url }) => format!("the broker {url}"),
        Ok(Request::Clear { name: Some(name) }) => format!("clear {}", name.name()),
        _ => command.request["action"].as_str().unwrap_or_default().replace('_', "-"),
    }
}

/// How it has ended, or what it waits for.
pub fn outcome(command: &Command, session: &Session) -> Result<String> {
    let Command { number, cabinet, refusal, .. } = command;
    let standing = match command.state {
        CommandState::Done if !command.faults.is_empty() => {
            format!("has acted, but the cabinet still had {}", command.faults.join(", "))
        }
        CommandState::Done if command.is_awaiting_boot() => "has begun, but the cabinet is not back yet".to_owned(),
        CommandState::Done if command.request["action"] == "broker" && command.is_checking => {
            "has begun, and the cabinet is trying the address".to_owned()
        }
        CommandState::Done if command.is_unchecked => {
            "is done. The cabinet checks the repair when it is in service and has no other fault".to_owned()
        }
        CommandState::Done if command.is_checking => {
            format!("has begun. What it finds is a fault in `clawfleet show {cabinet}`")
        }
        CommandState::Done => "is done".to_owned(),
        CommandState::Queued => {
            let is_online = session.get(&GetCabinet { cabinet: cabinet.clone() })?.cabinet.online;
            let why = if is_online { "has yet to answer" } else { "is offline" };
            format!(
                "is queued, since the cabinet {why}. It is cancelled unless it acts by {}",
                words::time(command.expires_ms)
            )
        }
        CommandState::Cancelling if refusal.is_empty() => {
            "is withdrawn, which the cabinet has yet to confirm".to_owned()
        }
        CommandState::Cancelling | CommandState::Refused => format!("was refused: {refusal}"),
        CommandState::Cancelled => "was cancelled, and never acted".to_owned(),
        CommandState::Held => format!("is held for `clawfleet commands review {number}`: {refusal}"),
        CommandState::Dropped => "was dropped".to_owned(),
    };
    Ok(format!("{cabinet}: {} (command {number}) {standing}.", describe(command)))
}
