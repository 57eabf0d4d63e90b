//! `clawfleet revoke`: shuts a stolen Pi out of the broker and the hub.

use anyhow::{Context, Result, ensure};
use clawfleet_hub::management::cabinets::RevokeCabinet;
use clawfleet_hub::{ErrorKind, text};
use clawfleet_protocol::topic::Name;
use serde::Serialize;

use super::authority::Authority;
use super::mosquitto::{self, OFFICE};
use super::register::{Proof, Register};
use super::{CommonArgs, Report};
use crate::operator::Connection;
use crate::operator::output::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The cabinet's id; or a hub's name, such as @office-2
    #[arg(value_parser = holder)]
    id: String,
    /// For the audit log
    #[arg(long, default_value = "")]
    reason: String,
    #[command(flatten)]
    place: CommonArgs,
    #[command(flatten)]
    hub: Connection,
}

fn holder(text: &str) -> Result<String, String> {
    text.strip_prefix('@').unwrap_or(text).parse::<Name>().map(|_| text.to_owned())
}

#[derive(Debug, Serialize)]
struct Revoked {
    id: String,
    /// `certificate` or `password`; absent if this folder gave it neither.
    credential: Option<&'static str>,
    /// Whether the hub shuts it out.
    hub: bool,
    /// To run on the broker's machine.
    commands: Vec<String>,
    notes: Vec<String>,
}

/// To run it again does no harm, and finishes whatever the first run could not.
pub fn run(Args { id, reason, place, hub }: Args) -> Result<()> {
    let (data, is_hub) = (&place.data, id.starts_with(OFFICE));
    ensure!(data.is_dir(), "there is no folder {}; give --data the hub's", data.display());
    let reason = text::line("--reason", &reason)?;
    let _lock = place.lock()?;
    let mut register = Register::load(data)?;
    let mut credential = None;
    if let Some(newest) = register.revoke(&id)? {
        credential = Some(if matches!(newest, Proof::Password(_)) { "password" } else { "certificate" });
        if !place.dry_run {
            let authority = Authority::open(data, &register)?;
            register.save(data)?;
            mosquitto::write_access(data, &register, &authority)?;
        }
    }
    // The broker's part comes first, so that a hub that is down does not keep a thief in.
    let request = RevokeCabinet { cabinet: id.clone(), reason };
    let told = hub.client_if_any().and_then(|hub| {
        let Some(hub) = hub.filter(|_| !id.starts_with('@')) else { return Ok(None) };
        match if place.dry_run { hub.dry_run(&request) } else { hub.run(&request) } {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Some(false)),
            answer => Ok(answer.map(|_| Some(true))?),
        }
    });
    if credential.is_none() && !matches!(told, Ok(Some(true))) {
        let hub = if told?.is_some() { ", and the hub does not know it" } else { "" };
        anyhow::bail!("{id} was not enrolled from {}{hub}", data.display());
    }

    let (mut commands, mut notes) = (Vec::new(), Vec::new());
    let file = |name| mosquitto::folder(data).join(name).display().to_string();
    let install = register.mosquitto.as_ref().map(|setup| setup.install_command(data));
    match (credential, install) {
        (None, _) => {
            notes.push("It was not enrolled from this folder, so shut it out of the broker yourself.".to_owned())
        }
        (Some("password"), Some(install)) => commands = vec![install, "sudo systemctl reload mosquitto".to_owned()],
        (Some("password"), None) => notes.push(format!("Give the broker {}, and reload it.", file("passwords"))),
        (Some(_), None) => notes.push(format!("Give the broker {}, and restart it.", file("revoked.crl"))),
        (Some(_), Some(install)) => {
            commands = vec![install, "sudo systemctl restart mosquitto".to_owned()];
            notes.push("A reload is not enough: Mosquitto keeps the connections that it has.".to_owned());
        }
    }
    if is_hub {
        notes.push("`clawfleet broker-config` gives that hub a new certificate; run it first.".to_owned());
    } else if matches!(told, Ok(None)) {
        notes.push("The hub has not been told. Set CLAWFLEET_HUB and CLAWFLEET_TOKEN, and run this again.".to_owned());
    }
    place.print(&Revoked { id, credential, hub: matches!(told, Ok(Some(true))), commands, notes })?;
    told.map(drop).context("the hub has not been told; run this again once that is mended")
}

impl Report for Revoked {
    fn print_result(&self, place: &CommonArgs) -> Result<()> {
        let (id, verb) = (&self.id, if place.dry_run { "Would revoke" } else { "Revoked" });
        if self.hub {
            say(format!("{verb} {id} at the hub, which then takes nothing from it and signs nothing for it."))?;
        }
        if let Some(credential) = self.credential {
            say(format!("{verb} the {credential} of {id}. It can log in until the broker knows."))?;
        }
        super::print_broker_steps(&self.commands, &self.notes)
    }
}
